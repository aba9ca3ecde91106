"""Joining tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.shape.reshape import atleast_1d, atleast_2d, atleast_3d, tensors_of, unsqueeze
from wengert._ops.support.promotion import converted
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.shape import copies, views

__all__ = [
    "cat",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "row_stack",
    "stack",
    "vstack",
]


def _tensor_list(tensors: Sequence[Tensor], name: str) -> Sequence[Tensor]:
    if not isinstance(tensors, (tuple, list)):
        raise TypeError(f"{name}() takes a tuple or list of Tensors, not {type(tensors).__name__}")
    return tensors_of([tensors], name)


def _common_dtype(tensors: Sequence[Tensor]) -> dtypes.dtype:
    return functools.reduce(dtypes.promote_types, [tensor.dtype for tensor in tensors])


def _some(tensors: Sequence[Tensor], name: str) -> Sequence[Tensor]:
    if not _tensor_list(tensors, name):
        raise RuntimeError(f"{name} expects a non-empty TensorList")
    return tensors


def _bounds_if_alike(tensors: Sequence[Tensor], dim: int) -> tuple[int, ...] | None:
    """Where each tensor starts along `dim`, if they can be joined just as they are."""
    bounds, model = [0], None
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            return None
        sizes = list(tensor._shape)
        if not -len(sizes) <= dim < len(sizes):
            return None
        bounds.append(bounds[-1] + sizes.pop(dim))
        if model is None:
            model = sizes, tensor._data.dtype
        elif sizes != model[0] or tensor._data.dtype is not model[1]:
            return None
    return tuple(bounds) if model else None


@checked
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have."""
    plain = type(tensors) in (list, tuple) and type(dim) is int
    if plain and (bounds := _bounds_if_alike(tensors, dim)):
        return apply(copies.concatenate, tuple(tensors), (dim % tensors[0].ndim, bounds))
    if not _tensor_list(tensors, "cat"):
        raise ValueError("cat(): expected a non-empty list of Tensors")
    dtype = _common_dtype(tensors)
    if not all(tensor._shape for tensor in tensors):
        raise RuntimeError("zero-dimensional tensor cannot be concatenated; use stack()")
    model = next((t._shape for t in tensors if t._shape != (0,)), (0,))
    dim = 0 if model == (0,) else wrap_dim(dim, len(model))
    parts = []
    for tensor in tensors:
        shape = tensor._shape
        if shape == (0,):  # an empty vector goes with any shape
            tensor = tensor.reshape(*model[:dim], 0, *model[dim + 1 :])
        elif len(shape) != len(model) or any(
            d != dim and size != model[d] for d, size in enumerate(shape)
        ):
            raise RuntimeError(
                f"Sizes of tensors must match except in dimension {dim}, "
                f"but got {list(model)} and {list(shape)}"
            )
        parts.append(converted(tensor, dtype))
    return copies.joined(parts, dim)  # type: ignore[no-any-return]


concat = concatenate = cat


@checked
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    shape = _some(tensors, "stack")[0]._shape
    for position, tensor in enumerate(tensors):
        if tensor._shape != shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(shape)} at entry 0 "
                f"and {list(tensor._shape)} at entry {position}"
            )
    dim = wrap_dim(dim, len(shape) + 1)
    # Joining along a dim that is there, and then splitting it, needs no view of each tensor.
    parts = tensors if dim < len(shape) else [unsqueeze(tensor, dim) for tensor in tensors]
    dtype = _common_dtype(tensors)
    result = copies.joined([converted(part, dtype) for part in parts], dim)
    if parts is tensors:
        result = apply(views.reshape, (result,), ((*shape[:dim], len(parts), *shape[dim:]),))
    return shown_as(result, "StackBackward0")


@checked
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the first dimension, with each vector as a row."""
    return cat(atleast_2d(_some(tensors, "vstack")))


row_stack = vstack


@checked
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the second dimension, or vectors end to end."""
    parts = atleast_1d(_some(tensors, "hstack"))
    return cat(parts, 0 if parts[0].ndim == 1 else 1)


@checked
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the third dimension, after `atleast_3d`."""
    return cat(atleast_3d(_some(tensors, "dstack")), 2)


@checked
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the second dimension, with each vector as a column."""
    parts = _some(tensors, "column_stack")
    return cat([x if x.ndim > 1 else x.reshape(x._numel, 1) for x in parts], 1)
