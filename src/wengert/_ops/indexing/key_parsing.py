"""What the key in `tensor[key]` selects, and reading and writing that.

Ints, slices, None and Ellipsis make a view. Tensors and lists then pick from that view.
"""

from __future__ import annotations

import operator
import warnings
from typing import Any, NamedTuple

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply, apply_to
from wengert._core.op import Op
from wengert._core.shapes import Shape, broadcast
from wengert._core.tensor import Tensor
from wengert._core.writes import write
from wengert._ops.shape.reshape import SELECT, movedim
from wengert._ops.support.inplace import check_distinct_elements
from wengert._ops.support.promotion import converted, is_pandas
from wengert._ops.tensors.creation import tensor
from wengert._prims.indexing import gather_scatter
from wengert._prims.shape import copies, views

EVERYTHING = slice(None)
_BOUNDS = (int, type(None))
_NEW_AXIS = views.subscript.shown_as("UnsqueezeBackward0")
_ALIAS = views.subscript.shown_as("AliasBackward0")
_KEY_ITEMS = (Tensor, list, tuple, range, np.ndarray, slice, type(None), type(...))
# PyTorch reads a list shorter than this as a tuple, unless it holds only numbers.
_SHORT_LIST = 32


class Selection(NamedTuple):
    """`source[indices]`, whose leading `indices[0].ndim` dims then move to `place`."""

    source: Tensor
    indices: list[Tensor]
    place: int

    @property
    def shape(self) -> Shape:
        picked, rest = self.indices[0]._shape, self.source._shape[len(self.indices) :]
        return (*rest[: self.place], *picked, *rest[self.place :])

    def moves(self) -> tuple[Shape, Shape]:
        count = self.indices[0].ndim
        return tuple(range(count)), tuple(range(self.place, self.place + count))


def plain_slice(item: slice) -> slice:
    start, stop, step = item.start, item.stop, item.step
    if step is None and type(start) in _BOUNDS and type(stop) in _BOUNDS:
        return item
    item = slice(*[None if each is None else operator.index(each) for each in (start, stop, step)])
    if item.step == 0:
        raise ValueError("slice step cannot be zero")
    return item


def is_reversed(item: Any) -> bool:
    return type(item) is slice and item.step is not None and item.step < 0


def mirrored(items: list[Any]) -> tuple[list[int], tuple[Any, ...]]:
    """The dims that have a negative step, and the key that picks the same once they are flipped."""
    dims, key, dim = [], [], 0
    for item in items:
        if is_reversed(item):
            dims.append(dim)
            start, stop = [None if each is None else -1 - each for each in (item.start, item.stop)]
            item = slice(start, stop, -item.step)
        key.append(item)
        dim += _dims_taken(item)
    return dims, tuple(key)


def simple_view(x: Tensor, key: tuple[Any, ...]) -> Tensor | None:
    """The short way for a key of valid ints, slices and None, as in `x[i, j]` and `x[:, None]`."""
    shape, op, items = x._shape, _ALIAS, []
    sizes = iter(shape)
    for item in key:
        if item is None:
            op = _NEW_AXIS
        elif (size := next(sizes, None)) is None:
            return None
        elif type(item) is int and -size <= item < size:
            op = SELECT
        elif type(item) is slice and not is_reversed(item := plain_slice(item)):
            op = op if item == EVERYTHING and len(key) > 1 else views.subscript
        else:
            return None
        items.append(item)
    return apply_to(op, x, ((*items, ...),))


def _plain_item(item: Any) -> Any:
    """An int, bool, slice, None, Ellipsis, or a tensor of int64 or bool."""
    if type(item) is slice:
        return plain_slice(item)
    if item is None or item is Ellipsis or isinstance(item, int):
        return item
    if isinstance(item, (list, tuple, range, np.ndarray)) or is_pandas(item):
        item = tensor(item)
        item = item if item._numel else converted(item, dtypes.int64)
    elif not isinstance(item, Tensor):
        if isinstance(item, np.bool_):
            return bool(item)
        if hasattr(item, "__index__"):
            return operator.index(item)
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), None and long or bool tensors are "
            f"valid indices (got {type(item).__name__})"
        )
    if item.dtype._differentiable:
        raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    return converted(
        item, dtypes.bool if item.dtype in (dtypes.bool, dtypes.uint8) else dtypes.int64
    )


def is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype is dtypes.bool


def _dims_taken(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.ndim if item.dtype is dtypes.bool else 1
    return 0 if item is None or item is Ellipsis or type(item) is bool else 1


def _as_tuple(key: Any) -> tuple[Any, ...]:
    if isinstance(key, tuple):
        return key
    if type(key) is list and len(key) < _SHORT_LIST and any(isinstance(i, _KEY_ITEMS) for i in key):
        warnings.warn(
            "Using a non-tuple sequence for multidimensional indexing is deprecated: x[seq] is "
            "read as x[tuple(seq)]. Write that, or x[tensor(seq)] to index one dimension.",
            UserWarning,
            stacklevel=4,
        )
        return tuple(key)
    return (key,)


def plain_key(x: Tensor, key: Any) -> list[Any]:
    """The key's items, with slices in place of an Ellipsis."""
    items = [_plain_item(item) for item in _as_tuple(key)]
    spare = x.ndim - sum(map(_dims_taken, items))
    if spare < 0:
        raise IndexError(f"too many indices for tensor of dimension {x.ndim}")
    gaps = [position for position, item in enumerate(items) if item is Ellipsis]
    if len(gaps) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if gaps:
        items[gaps[0] : gaps[0] + 1] = [EVERYTHING] * spare
    return items


def check_mask(mask: Tensor, shape: Shape, dim: int) -> None:
    if mask._shape != shape[dim : dim + mask.ndim]:
        raise IndexError(
            f"The shape of the mask {list(mask._shape)} does not match the shape of the indexed "
            f"tensor {list(shape)} at index {dim}"
        )


def resolve(x: Tensor, items: list[Any]) -> Tensor | Selection:
    """The view that the items describe, or what they pick from it."""
    shape = x._shape
    basic: list[Any] = []
    picks: dict[int, Tensor] = {}  # by dim of the view
    op: Op = _ALIAS
    dim = view_dim = 0
    for item in items:
        if is_mask(item) and not item._shape:
            item = bool(item)
        if isinstance(item, Tensor):
            indices: tuple[Tensor, ...] = (item,)
            if item.dtype is dtypes.bool:
                check_mask(item, shape, dim)
                indices = apply(gather_scatter.nonzero, (item,)).unbind()
            for index in indices:
                picks[view_dim] = index
                basic.append(EVERYTHING)
                dim, view_dim = dim + 1, view_dim + 1
        elif item is None or type(item) is bool:
            if item is not None:
                picks[view_dim] = tensor([0] * item, dtype=dtypes.int64)
            basic.append(None)
            op, view_dim = _NEW_AXIS, view_dim + 1
        elif type(item) is slice:
            basic.append(item)
            op = op if item == EVERYTHING and len(items) > 1 else views.subscript
            dim, view_dim = dim + 1, view_dim + 1
        else:
            if not -shape[dim] <= item < shape[dim]:
                raise IndexError(
                    f"index {item} is out of bounds for dimension {dim} with size {shape[dim]}"
                )
            basic.append(item)
            op, dim = SELECT, dim + 1
    if not picks or op is not _ALIAS:
        x = apply(op, (x,), ((*basic, ...),))
    return _selection(x, picks) if picks else x


def _selection(x: Tensor, picks: dict[int, Tensor]) -> Selection:
    dims, indices = list(picks), list(picks.values())
    place = dims[0]
    if len(indices) > 1:
        try:
            shape = broadcast(*[index._shape for index in indices])
        except RuntimeError:
            shapes = ", ".join(str(list(index._shape)) for index in indices if index._shape)
            raise IndexError(
                f"shape mismatch: indexing tensors could not be broadcast together with shapes "
                f"{shapes}"
            ) from None
        # The picked dims stay in place if no other dim parts them. A 0-d index counts as an int.
        places = {dim - count for count, dim in enumerate(dims) if indices[count]._shape}
        place = places.pop() if len(places) == 1 else 0
        indices = [index if index._shape == shape else index.expand(shape) for index in indices]
    if dims[-1] != len(dims) - 1:
        x = movedim(x, dims, range(len(dims)))
    return Selection(x, indices, place if indices[0]._shape else 0)


def read(selection: Selection) -> Tensor:
    try:
        picked = apply(gather_scatter.gather, (selection.source, *selection.indices))
    except IndexError as error:
        raise IndexError(str(error).replace("axis", "dimension")) from None
    if selection.place:
        moved = movedim(picked, *selection.moves())
        picked = apply(copies.contiguous.shown_as("IndexBackward0"), (moved,))
    return picked


def store(
    selection: Selection, value: Tensor, accumulate: bool, node_name: str = "IndexPutBackward0"
) -> None:
    shape = selection.shape
    value = without_leading_ones(value, len(shape))
    try:
        value = value if value._shape == shape else value.expand(shape)
    except RuntimeError:
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(value._shape)} cannot be broadcast to "
            f"indexing result of shape {list(shape)}"
        ) from None
    if selection.place:
        value = movedim(value, *reversed(selection.moves()))
    check_distinct_elements(selection.source)
    args = (selection.source, value, *selection.indices)
    write(gather_scatter.scatter.shown_as(node_name), args, (accumulate,))


def without_leading_ones(value: Tensor, rank: int) -> Tensor:
    extra = value.ndim - rank
    if extra > 0 and value._shape[:extra] == (1,) * extra:
        return value.reshape(value._shape[extra:])
    return value
