"""`tensor[key]` and `tensor[key] = value`.

Where the key holds a mask or a 0-d tensor, a step that is being compiled takes another way to the
same result, on which Python reads no value.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, Self

from wengert._core import dtypes
from wengert._core.dispatch import apply_to
from wengert._core.levels import batch_levels
from wengert._core.shapes import may_overlap
from wengert._core.state import thread
from wengert._core.tensor import Tensor
from wengert._core.torch_function import NO_OVERRIDE
from wengert._core.writes import write
from wengert._ops.indexing.key_parsing import (
    EVERYTHING,
    Selection,
    check_mask,
    is_mask,
    is_reversed,
    mirrored,
    plain_key,
    plain_slice,
    read,
    resolve,
    simple_view,
    store,
    without_leading_ones,
)
from wengert._ops.pointwise.comparison import where
from wengert._ops.shape.reshape import SELECT
from wengert._ops.support.inplace import check_distinct_elements, overwrite
from wengert._ops.support.promotion import as_operand, as_tensor_of
from wengert._ops.support.registry import method, shown_as
from wengert._ops.tensors.conversion import same_elements
from wengert._ops.tensors.creation import fitted
from wengert._prims.shape import copies, views

__all__: list[str] = []


def _is_position(item: Any) -> bool:
    return isinstance(item, Tensor) and not item._shape and item.dtype is dtypes.int64


def _picks(item: Any) -> bool:
    return isinstance(item, (Tensor, bool)) and not _is_position(item)


def _with_ints(items: list[Any]) -> list[Any]:
    """A 0-d index acts as an int, and so gives a view, unless it differs between samples."""
    return [
        operator.index(item) if _is_position(item) and not _is_batched([item]) else item
        for item in items
    ]


def _is_batched(items: list[Any]) -> bool:
    """Whether a tensor differs between samples, or is in a body that is staged for any values."""
    tensors = [item for item in items if isinstance(item, Tensor)]
    return bool(tensors) and (thread.stage is not None or any(map(batch_levels, tensors)))


def _must_stay_unread(x: Tensor, items: list[Any]) -> bool:
    """Whether a recording, or `vmap`, forbids Python to read some tensor of the key."""
    if thread.recorder is None or thread.stage is not None:
        return _is_batched(items)
    has_tensors = any(isinstance(item, Tensor) for item in items)
    return has_tensors and not may_overlap(x._shape, x._strides)


def _with_copies(items: list[Any]) -> list[Any]:
    """What is otherwise read at once may change before the backward pass, as a counter does."""
    return [item.clone() if _is_position(item) or is_mask(item) else item for item in items]


def _masked_view(x: Tensor, items: list[Any]) -> tuple[Tensor, Tensor, int] | None:
    """If one mask is all that picks: the view that it picks from, the mask shaped to broadcast
    with that, and the number of dims behind the mask."""
    found = [place for place, item in enumerate(items) if isinstance(item, (Tensor, bool))]
    if len(found) != 1 or not is_mask(mask := items[found[0]]):
        return None
    before, after = items[: found[0]], items[found[0] + 1 :]
    check_mask(mask, x._shape, sum(item is not None for item in before))
    view: Any = x
    if any(item != EVERYTHING for item in (*before, *after)):
        view = resolve(x, [*before, *[EVERYTHING] * mask.ndim, *after])
    behind = view.ndim - mask.ndim - sum(not isinstance(item, int) for item in before)
    return view, mask.reshape(mask._shape + (1,) * behind) if behind else mask, behind


def _fill_where(view: Tensor, mask: Tensor, source: Tensor) -> None:
    check_distinct_elements(view)
    write(copies.copy, (view, shown_as(where(mask, source, view), "IndexPutBackward0")), adopt=True)


def _read(x: Tensor, items: list[Any]) -> Tensor:
    found = resolve(x, items)
    return read(found) if isinstance(found, Selection) else found


def _read_reversed(x: Tensor, items: list[Any]) -> Tensor:
    """Strides are never negative, so this is a view of a flipped copy."""
    dims, key = mirrored(items)
    picked = x.flip(dims)[key]
    if picked._view is not None:
        picked._view.restriction = "has a negative step, which makes it a copy"
    return picked


def _versions(x: Tensor, key: Any) -> list[tuple[int, int]]:
    items = key if isinstance(key, (tuple, list)) else ()
    return [(id(each), getattr(each, "_version", 0)) for each in (x, key, *items)]


class _MaskedUpdate(Tensor):
    """Stands for `x[mask]` in `x[mask] op= y`. With a single number as y, no shape has to vary.

    Under `vmap`, every `x[mask]` gives one, and any other use of it raises.
    """

    __torch_function__ = NO_OVERRIDE

    def __new__(cls, *args: Any) -> Self:
        return object.__new__(cls)

    def __init__(self, x: Tensor, key: Any, view: Tensor, mask: Tensor, behind: int) -> None:
        self._source, self._versions = (x, key), _versions(x, key)  # kept, so the ids stay theirs
        self._mask, self._behind = mask, behind
        # What is not selected becomes 1, so that no NaN can reach a gradient from there.
        self._whole = where(mask, view, view.new_ones(()))

    def _selected(self) -> Tensor:
        mask = self._mask.reshape(self._mask._shape[: self._mask.ndim - self._behind])
        return _read(self._whole, [EVERYTHING] * (self._whole.ndim - self._mask.ndim) + [mask])

    def __getattr__(self, name: str) -> Any:  # no slot is filled, so each op comes here
        return getattr(self._selected(), name)

    def _updated(self, update: Callable[[Any, Any], Any], other: Any) -> Any:
        operand = as_operand(other)
        if operand is None or (isinstance(operand, Tensor) and operand.ndim):
            return update(self._selected(), other)
        self._whole = update(self._whole, other)
        return self


_AUGMENTED = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul"
for _name in _AUGMENTED.split():
    _update = functools.partialmethod(_MaskedUpdate._updated, getattr(operator, "i" + _name))
    setattr(_MaskedUpdate, f"__i{_name}__", _update)


@method
def __getitem__(self: Tensor, key: Any) -> Tensor:
    shape, kind = self._data.shape if self._level is None else self._shape, type(key)
    if kind is int and shape and -shape[0] <= key < shape[0]:
        return apply_to(SELECT, self, ((key, ...),))
    if kind is slice and shape and ((key := plain_slice(key)).step is None or key.step > 0):
        return apply_to(views.subscript, self, ((key, ...),))
    if kind is tuple and (view := simple_view(self, key)) is not None:
        return view
    if kind is Tensor and shape and key._shape and key.dtype is dtypes.int64:
        return read(Selection(self, [key], 0))

    items = plain_key(self, key)
    if any(map(is_reversed, items)):
        return _read_reversed(self, items)
    if not _must_stay_unread(self, items):
        items = _with_ints(items)
    elif _is_batched(items) or (thread.recorder and thread.recorder.is_augmented_read()):
        items = _with_copies(items)
        if masked := _masked_view(self, items):
            return _MaskedUpdate(self, key, *masked)
        is_augmented = thread.recorder is None or thread.recorder.is_augmented_read()
        if thread.stage is not None and not is_augmented and not any(map(_picks, items)):
            return thread.stage.in_place_of_view(_read(self, items), self)
    else:
        items = _with_copies(items) if any(map(_picks, items)) else _with_ints(items)
    return _read(self, items)


def _assign(view: Tensor, source: Tensor) -> None:
    if _is_same_view(view, source):  # `x[i] += y` ends by assigning x[i] to itself
        return
    if source._shape:
        check_distinct_elements(view)
    if source._writes is view._writes and source._numel < view._numel:
        source = source.clone()  # a part of the target may be spread over it
    overwrite(view, without_leading_ones(source, view.ndim))


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    if a._view is None or b._view is None or b._view.restriction is not None:
        return False
    return a._view.base is b._view.base and same_elements(a, b)


@method
def __setitem__(self: Tensor, key: Any, value: Any) -> None:
    is_update = type(value) is _MaskedUpdate and value._versions == _versions(self, key)
    if type(value) is _MaskedUpdate:
        value = value._whole if is_update else value._selected()
    given = as_operand(value)
    if given is None:
        raise TypeError(
            f"can't assign a {type(value).__name__} to a tensor; use stack() or tensor()"
        )
    dtype = self.dtype
    source = as_tensor_of(given if isinstance(given, Tensor) else fitted(given, dtype), dtype)
    if (view := simple_view(self, key if type(key) is tuple else (key,))) is not None:
        _assign(view, source)
        return

    items = plain_key(self, key)
    if any(map(is_reversed, items)):
        dims, key = mirrored(items)
        flipped = self.flip(dims)
        flipped[key] = source
        _assign(self, flipped.flip(dims))
        return
    unread = _must_stay_unread(self, items)
    items = _with_copies(items) if unread else _with_ints(items)
    is_single = source._numel == 1
    is_cast = isinstance(value, Tensor) and value.dtype is not dtype
    if is_cast and not is_single and any(map(_picks, items)):
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {dtype} for the "
            f"destination and {value.dtype} for the source."
        )
    if (is_single or unread) and (masked := _masked_view(self, items)):
        view, mask, behind = masked
        row = without_leading_ones(source, behind)
        if is_update or (row.ndim <= behind and _spreads_over(row, view)):
            _fill_where(view, mask, source if is_update else row)
            return
    found = resolve(self, items)
    if isinstance(found, Selection):
        store(found, source, accumulate=False)
    else:
        _assign(found, source)


def _spreads_over(row: Tensor, view: Tensor) -> bool:
    return all(n in (1, size) for n, size in zip(row._shape[::-1], view._shape[::-1], strict=False))


@method
def __delitem__(self: Tensor, key: Any) -> None:
    raise TypeError("Tensor does not support deleting items")
