"""Tensors in memory that other processes can map, and how `multiprocessing` sends them."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

from wengert._core.levels import current
from wengert._core.raw_memory import bytes_under, offset_in, owner_of
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array, Shape
from wengert._core.tensor import Tensor
from wengert._core.writes import move_memory, tensor_classes
from wengert._ops.support.registry import method

__all__: list[str] = []


class _Segment:
    """Shows NumPy the memory of an `Arena`, which `multiprocessing` pickles as a handle."""

    def __init__(self, arena: Any) -> None:
        self.arena = arena
        self.__array_interface__ = np.frombuffer(arena.buffer, np.uint8).__array_interface__
        _register_reducer()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Segment, (self.arena,)


def _array_in(
    segment: _Segment, dtype: np.dtype[Any], shape: Shape, strides: Shape, offset: int
) -> Array:
    return np.ndarray(shape, dtype, np.asarray(segment), offset, strides)


def _segment_of(array: Array) -> _Segment | None:
    source: object = owner_of(array).base
    return source if isinstance(source, _Segment) else None


class _ByHandle:
    """An array in a segment. It is unpickled as an array on the same memory."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        array = self.array
        offset = offset_in(bytes_under(array), array)
        return _array_in, (_segment_of(array), array.dtype, array.shape, array.strides, offset)


def _reduce(tensor: Tensor) -> tuple[Any, ...]:
    parts: Any = tensor.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    args = [_ByHandle(x) if type(x) is np.ndarray and _segment_of(x) else x for x in parts[1]]
    return parts[0], tuple(args), *parts[2:]


def _register_reducer() -> None:
    from multiprocessing.reduction import ForkingPickler

    for kind in tensor_classes():  # it goes by the exact class
        ForkingPickler.register(kind, _reduce)


@method
def is_shared(self: Tensor) -> bool:
    """Whether the tensor is in memory that other processes can map."""
    cannot_replay("it asks whether a tensor is shared")
    return _segment_of(self._memory()) is not None


@method
def share_memory_(self: Tensor) -> Tensor:
    """Move the tensor and its views to memory that other processes can map, and return it.

    A NumPy array that was on the old memory stays there.
    """
    from multiprocessing.heap import Arena

    cannot_replay("it moves a tensor to shared memory")
    if current(self)._level is not None:
        raise RuntimeError("share_memory_() is not supported on a tensor inside a transform")
    if not is_shared(self):
        old = bytes_under(self._memory())
        segment = _Segment(Arena(max(old.size, 1)))  # nothing maps 0 bytes
        np.asarray(segment)[: old.size] = old
        move_memory(
            self, lambda x: _array_in(segment, x.dtype, x.shape, x.strides, offset_in(old, x))
        )
    return self
