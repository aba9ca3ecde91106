"""Picking elements by index tensors and masks, and finding such indices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import Shape, Sizes, as_ints, as_shape, broadcast, wrap_dim
from wengert._core.tensor import Tensor, from_python
from wengert._ops.indexing.key_parsing import Selection, read
from wengert._ops.shape.cat import stack
from wengert._ops.shape.reshape import broadcast_tensors
from wengert._ops.support.promotion import converted
from wengert._ops.support.registry import checked, function_and_method, shown_as
from wengert._ops.tensors.creation import arange
from wengert._prims.indexing import gather_scatter
from wengert._prims.shape import views

__all__ = [
    "argwhere",
    "gather",
    "index_select",
    "masked_select",
    "nonzero",
    "nonzero_static",
    "take",
    "take_along_dim",
    "unravel_index",
]


def as_index(index: Tensor, name: str, error: type[Exception] = RuntimeError) -> Tensor:
    if index.dtype is dtypes.int64:
        return index
    if index.dtype is not dtypes.int32 and index._numel:
        raise error(f"{name}(): Expected dtype int32 or int64 for index, not {index.dtype}")
    return converted(index, dtypes.int64)  # type: ignore[no-any-return]


def from_the_front(index: Tensor, dim: int, size: int, error: type[Exception]) -> Tensor:
    """Unlike a subscript, the index of most functions may not count from the end."""
    apply(gather_scatter.require_within, (index,), (0, size, error, f"dimension {dim}"))
    return index


def index_grid(index: Tensor, dim: int) -> list[Tensor]:
    """For each dim, every element's own position; but `index` along `dim`."""
    shape = index._shape

    def positions(d: int) -> Tensor:
        line = np.arange(shape[d], dtype=np.int64).reshape(-1, *[1] * (len(shape) - d - 1))
        return apply(views.expand, (from_python(line),), (shape,))

    return [index if d == dim else positions(d) for d in range(len(shape))]


def take_along(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather` without its checks."""
    return read(Selection(x, index_grid(index, dim), 0))


def with_a_dim(x: Tensor) -> Tensor:
    return x if x._shape else x[None]


def fits(index: Shape, shape: Shape, but_for: int | None) -> bool:
    return len(index) == len(shape) and all(
        dim == but_for or count <= size
        for dim, (count, size) in enumerate(zip(index, shape, strict=True))
    )


@function_and_method
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """For each place in `index`, the input's element at that place, but at `index` along `dim`."""
    if sparse_grad:
        raise NotImplementedError("gather(): wengert has no sparse gradients")
    dim, x = wrap_dim(dim, input.ndim), with_a_dim(input)
    places = with_a_dim(as_index(index, "gather"))
    if not index._numel:  # which may have any shape
        result = read(Selection(x, [places] * x.ndim, 0))
    elif fits(places._shape, x._shape, dim):
        result = take_along(x, dim, from_the_front(places, dim, x._shape[dim], RuntimeError))
    else:
        raise RuntimeError(
            f"gather(): an index of shape {list(index._shape)} does not fit an input of shape "
            f"{list(input._shape)}: it must have the same number of dimensions, and be no larger "
            f"apart from dimension {dim}"
        )
    return shown_as(result if index.ndim else result[0], "GatherBackward0")


def slices_along(x: Tensor, dim: int, index: Tensor, name: str) -> Selection:
    dim, x = wrap_dim(dim, x.ndim), with_a_dim(x)
    if index.ndim > 1:
        raise IndexError(
            f"{name}(): Index is supposed to be a vector, but has shape {list(index._shape)}"
        )
    return Selection(x.movedim(dim, 0) if dim else x, [with_a_dim(as_index(index, name))], dim)


def in_range(slices: Selection, error: type[Exception]) -> Selection:
    from_the_front(slices.indices[0], slices.place, slices.source._shape[0], error)
    return slices


@function_and_method
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices at `index` along `dim`."""
    slices = slices_along(input, dim, index, "index_select")
    if not input.ndim and index._numel != 1:
        raise RuntimeError(
            f"index_select(): Index to scalar can have only 1 value, not {len(index)}"
        )
    result = read(in_range(slices, RuntimeError if slices.place else IndexError))
    return shown_as(result if input.ndim else result.reshape(()), "IndexSelectBackward0")


@function_and_method
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at `index` of the flattened input, in the shape of `index`."""
    flat = input.reshape(-1)
    return shown_as(read(Selection(flat, [as_index(index, "take")], 0)), "TakeBackward0")


@function_and_method
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """As `gather`, but the other dimensions broadcast. Without `dim`, both are flattened."""
    index = as_index(indices, "take_along_dim")
    if dim is None:
        return gather(input.reshape(-1), 0, index.reshape(-1))
    if input.ndim != index.ndim:
        raise RuntimeError(
            "take_along_dim(): input and indices should have the same number of dimensions, but "
            f"have shapes {list(input._shape)} and {list(index._shape)}"
        )
    dim = wrap_dim(dim, input.ndim)
    if not input.ndim:
        return gather(input, 0, index)
    shape = broadcast(*[(*x._shape[:dim], 1, *x._shape[dim + 1 :]) for x in (input, index)])
    if input._requires_grad:
        index = index.clone()  # as in PyTorch, the caller's may be overwritten before backward
    x, index = (each.expand(*shape[:dim], -1, *shape[dim + 1 :]) for each in (input, index))
    size = x._shape[dim]
    apply(gather_scatter.require_within, (index,), (-size, size, RuntimeError, f"dimension {dim}"))
    return shown_as(take_along(x, dim, index), "GatherBackward0")


def require_mask(mask: Tensor, name: str) -> None:
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"{name} only supports boolean masks, but got one of {mask.dtype}")


@function_and_method
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where `mask` is true. The two broadcast."""
    require_mask(mask, "masked_select")
    x, mask = broadcast_tensors(input, mask)
    return shown_as(x[mask], "MaskedSelectBackward0")


@function_and_method
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The indices of the elements that are not zero: a row each, or a vector per dimension."""
    found = apply(gather_scatter.nonzero, (with_a_dim(input),))
    if as_tuple:
        return found.unbind()
    return found[: input.ndim].t().contiguous()


@function_and_method
def argwhere(input: Tensor) -> Tensor:
    """The indices of the elements that are not zero, a row each."""
    return nonzero(input)  # type: ignore[no-any-return]


@function_and_method
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """As `nonzero`, cut or padded to `size` rows, so that it can be compiled and batched."""
    (size,), found = as_shape([size]), input.reshape(-1) != 0
    if not (input._numel and input.ndim):
        return input.new_full((size, input.ndim), fill_value, dtype=dtypes.int64)
    # One spare row takes the zeros, and all that does not fit.
    rows = (found.cumsum(0) - 1).where(found, size).clamp(max=size)
    unfilled = rows.new_full((size + 1,), -1)
    flat = gather_scatter.scatter(unfilled, arange(len(rows)), rows, False)[:size]
    return stack(unravel_index(flat, input._shape), 1).where(flat[:, None] >= 0, fill_value)


@checked
def unravel_index(indices: Tensor, shape: Sizes) -> tuple[Tensor, ...]:
    """For positions in a flattened tensor of this shape, the index along each dimension."""
    if indices.dtype._category != dtypes.INTEGER:
        raise TypeError(f"expected 'indices' to be integer dtype, but got {indices.dtype}")
    sizes, flat = as_ints([shape]), converted(indices, dtypes.int64)
    if sizes and min(sizes) < 0:
        raise ValueError(f"'shape' cannot have negative values, but got {sizes}")
    return tuple(flat // math.prod(sizes[d + 1 :]) % size for d, size in enumerate(sizes))
