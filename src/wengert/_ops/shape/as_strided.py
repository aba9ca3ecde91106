"""Views that are described by their strides, and may overlap themselves."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from wengert._core import memory_formats
from wengert._core.dispatch import apply
from wengert._core.shapes import (
    Shape,
    Sizes,
    as_ints,
    as_shape,
    extent,
    is_dense,
    may_overlap,
    row_major_strides,
    wrap_dim,
    wrap_dims,
)
from wengert._core.tensor import Tensor, has_derivative
from wengert._core.views import ViewGeometry, geometry_of
from wengert._core.writes import base_of, note_write, replace_memory
from wengert._ops.support.inplace import in_place_view
from wengert._ops.support.registry import attach, function_and_method, method, require_tensor
from wengert._prims.shape import as_strided as as_strided_prims, copies

__all__ = ["as_strided", "diagonal"]


def _strided_view(
    tensor: Tensor, shape: Shape, strides: Shape, offset: int, node_name: str
) -> Tensor:
    geometry = ViewGeometry(tensor._shape, tensor._strides, shape, strides, offset)
    return apply(as_strided_prims.as_strided.shown_as(node_name), (tensor,), (geometry,))


def _restrided(
    tensor: Tensor, describe: Callable[[Shape], tuple[Shape, Shape, int]], node_name: str
) -> Tensor:
    """The view whose shape, strides and offset `describe` gives from the tensor's strides."""
    tracked = has_derivative(tensor)
    if not (tracked and may_overlap(tensor._shape, tensor._strides)):
        return _strided_view(tensor, *describe(tensor._strides), node_name)
    # Elements that share memory still have gradients of their own, so the history cannot go by it.
    copy = apply(copies.contiguous, (tensor,))
    return _strided_view(copy, *describe(copy._strides), node_name)


@function_and_method
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the diagonals over two dimensions, as the last one. `offset` moves it up."""
    rows, columns = wrap_dims((dim1, dim2), input.ndim)
    shape = input._shape
    others = [dim for dim in range(len(shape)) if dim not in (rows, columns)]
    down, right = max(-offset, 0), max(offset, 0)
    length = max(min(shape[rows] - down, shape[columns] - right), 0)

    def describe(strides: Shape) -> tuple[Shape, Shape, int]:
        return (
            (*[shape[dim] for dim in others], length),
            (*[strides[dim] for dim in others], strides[rows] + strides[columns]),
            down * strides[rows] + right * strides[columns] if length else 0,
        )

    return _restrided(input, describe, "DiagonalBackward0")


@method
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of all windows of `size` along a dimension, `step` apart, in a new last dimension."""
    dim, shape = wrap_dim(dimension, self.ndim), self._shape
    length = shape[dim] if shape else 1
    if not 0 <= size <= length or step <= 0:
        raise RuntimeError(
            f"unfold() needs 0 <= size <= {length} and step > 0, but got {size} and {step}"
        )
    if not shape:
        return self.unsqueeze(0)[:size]

    def describe(strides: Shape) -> tuple[Shape, Shape, int]:
        return (
            (*shape[:dim], (length - size) // step + 1, *shape[dim + 1 :], size),
            (*strides[:dim], strides[dim] * step, *strides[dim + 1 :], strides[dim]),
            0,
        )

    return _restrided(self, describe, "UnfoldBackward0")


@function_and_method
def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A view of the base's memory with any shape and strides that stay within it."""
    shape, strides, base = as_shape([size]), as_ints([stride]), base_of(input)
    offset = geometry_of(input, base).offset if storage_offset is None else storage_offset
    if len(shape) != len(strides) or min((offset, *strides)) < 0:
        raise RuntimeError("as_strided() needs one stride per size, and nothing negative")
    available = extent(base._shape, base._strides)
    if not is_dense(base._shape, base._strides):
        raise NotImplementedError("as_strided() needs a base without gaps or overlap in memory")
    if 0 not in shape and offset + extent(shape, strides) > available:
        raise RuntimeError(
            f"sizes {list(shape)}, strides {list(strides)} and offset {offset} are out of bounds "
            f"for storage of {available} elements"
        )
    tracked = base if input.requires_grad or not base.requires_grad else base.detach()
    return _strided_view(tracked, shape, strides, offset, "AsStridedBackward0")


@method
def resize_(
    self: Tensor,
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """Read the memory from this tensor's first element on in another shape, row by row by default.

    If that memory is too short, the tensor moves to a longer copy, which its views do not follow.
    """
    if sizes and size is not None:
        raise TypeError("resize_() got multiple values for argument 'size'")
    shape, base = as_shape(sizes if size is None else [size]), base_of(self)
    strides = row_major_strides(shape)
    if memory_format is not None:
        order = memory_formats.order_in(memory_format, len(shape))
        strides = memory_formats.strides_in(shape, order)
    if shape == self._shape and (memory_format is None or strides == self._strides):
        return self
    if has_derivative(self):
        raise RuntimeError("cannot resize variables that require grad, or those of a transform")
    left = max(extent(base._shape, base._strides) - geometry_of(self, base).offset, 0)
    if math.prod(shape) > left:
        longer = self.new_zeros(shape)
        longer.view(-1)[:left] = as_strided(self, (left,), (1,))
        replace_memory(self, longer)
        note_write(self)
        if memory_format is None:
            return self
    return self.as_strided_(shape, strides)


@method
def resize_as_(
    self: Tensor, the_template: Tensor, *, memory_format: memory_formats.Format = None
) -> Tensor:
    """`resize_` to the shape of another tensor."""
    require_tensor(the_template, "resize_as_", "the_template")
    if memory_format is memory_formats.preserve_format:
        formats = (memory_formats.contiguous_format, *memory_formats.RANKS)
        memory_format = next(filter(the_template.is_contiguous, formats), formats[0])
    return resize_(self, the_template._shape, memory_format=memory_format)


attach("as_strided_", in_place_view(as_strided))
