"""The memory under a tensor, and pointing a tensor at other memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.levels import current
from wengert._core.raw_memory import bytes_under, offset_in, typed_view
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array, Shape, as_ints, as_shape, extent, row_major_strides
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor, wrap
from wengert._core.writes import note_write, replace_memory
from wengert._ops.support.registry import method, require_tensor
from wengert._ops.tensors.storage_types import Storage, TypedStorage, UntypedStorage

__all__: list[str] = []


def _plain(tensor: Tensor, name: str) -> Tensor:
    tensor = current(tensor)
    if tensor._level is not None:
        raise RuntimeError(f"{name}() is not supported on a tensor inside a transform")
    return tensor


@method
def untyped_storage(self: Tensor) -> UntypedStorage:
    """The whole stretch of memory that this tensor lies in."""
    cannot_replay("it looks at a tensor's storage")
    return UntypedStorage._on(bytes_under(_plain(self, "untyped_storage")._memory()))


@method
def storage(self: Tensor) -> TypedStorage:
    """As `untyped_storage`, but with elements of this tensor's dtype."""
    memory, dtype = untyped_storage(self)._bytes, self.dtype._numpy
    return TypedStorage._on(memory[: memory.size - memory.size % dtype.itemsize].view(dtype))


@method
def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Whether the two are the same elements of the same memory, arranged alike."""
    require_tensor(tensor, "is_set_to", "tensor")
    mine, theirs = ((t.data_ptr(), t._shape, t._strides) for t in (self, tensor))
    return mine == theirs


def _point_at(tensor: Tensor, source: Tensor, name: str) -> Tensor:
    if _plain(tensor, name)._tangent is not None:
        raise RuntimeError(f"{name}() is not supported on a dual tensor")
    replace_memory(tensor, source)
    note_write(tensor)
    return tensor


@method
def set_(
    self: Tensor,
    source: Tensor | Storage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Share the memory of `source`: as it is laid out there, or as the other arguments say."""
    if not isinstance(source, Tensor | Storage | None):
        raise TypeError(f"set_() takes a Tensor or a storage, not {type(source).__name__}")
    tracked = self.requires_grad or (isinstance(source, Tensor) and source.requires_grad)
    if tracked and thread.grad_depth != NO_GRAD:
        raise RuntimeError("set_() cannot be differentiated; call it under no_grad()")
    cannot_replay("it points a tensor at other memory with set_()", "Use copy_()")
    if source is None:
        return _point_at(self, self.new_zeros(0), "set_")
    if isinstance(source, Storage):
        memory = source._bytes
    elif source.dtype is not self.dtype:
        raise RuntimeError(f"Could not set tensor of type {source.dtype} to one of {self.dtype}")
    elif size is None and not storage_offset:
        return _point_at(self, _plain(source, "set_"), "set_")
    else:
        memory = bytes_under(array := _plain(source, "set_")._memory())
        memory = memory[offset_in(memory, array) :]
    laid_out = _within(memory, self.dtype._numpy, storage_offset, size, stride)
    return _point_at(self, wrap(laid_out), "set_")


def _within(
    memory: Array,
    dtype: np.dtype[Any],
    offset: int,
    size: Sequence[int] | None,
    stride: Sequence[int] | None,
) -> Array:
    available = memory.size // dtype.itemsize
    shape: Shape = as_shape([available - offset if size is None else size])
    strides = as_ints([stride]) if stride else row_major_strides(shape)
    if len(strides) != len(shape) or min((offset, *strides)) < 0:
        raise RuntimeError("set_() needs one stride per size, and nothing negative")
    if offset + extent(shape, strides) > available:
        raise RuntimeError(
            f"sizes {list(shape)}, strides {list(strides)} and offset {offset} are out of bounds "
            f"for storage of {available} elements"
        )
    return typed_view(memory, dtype, shape, strides, offset * dtype.itemsize)
