"""Shapes, dimensions and strides."""

from __future__ import annotations

import ctypes
import math
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, SupportsIndex, overload

import numpy as np

from wengert._support import exports

Shape = tuple[int, ...]
Sizes = int | Sequence[int]  # as users give them
Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]

_DATA_FIELD = object.__basicsize__  # NumPy's C struct has the data pointer after the object header
_pointer_at = ctypes.c_size_t.from_address


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of ints."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        return Size(found) if isinstance(found, tuple) else found

    def __add__(self, other: Any) -> Any:
        return Size(tuple.__add__(self, other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"{exports.shown_name}.Size({list(self)})"


def as_ints(values: Sequence[Any]) -> Shape:
    """The ints of `f(2, 3)` or of `f((2, 3))`."""
    if len(values) == 1 and isinstance(values[0], (tuple, list)):
        values = values[0]
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(f"expected ints or one tuple of ints, but got {values!r}") from None


def as_shape(values: Sequence[Any]) -> Shape:
    shape = as_ints(values)
    if shape and min(shape) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension: {list(shape)}")
    return shape


def wrap_dim(dim: int, ndim: int) -> int:
    """`dim` counted from the front. A 0-d tensor accepts 0 and -1."""
    dim, rank = operator.index(dim), ndim or 1
    if not -rank <= dim < rank:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], "
            f"but got {dim})"
        )
    return dim % rank


def wrap_dims(dims: int | Iterable[int], ndim: int) -> Shape:
    if not isinstance(dims, (tuple, list, range)):
        return (wrap_dim(dims, ndim),)  # type: ignore[arg-type]
    wrapped = tuple(wrap_dim(dim, ndim) for dim in dims)
    if len(set(wrapped)) < len(wrapped):
        raise RuntimeError(f"a dim appears multiple times in the list of dims {list(dims)}")
    return wrapped


def broadcast(*shapes: Shape) -> Shape:
    result: Shape = ()
    for shape in shapes:
        if shape == result or not result:
            result = shape
            continue
        rank = max(len(shape), len(result))
        pairs = list(zip(padded(result, rank), padded(shape, rank), strict=True))
        for dim, (a, b) in reversed(list(enumerate(pairs))):
            if a != b and 1 not in (a, b):
                raise RuntimeError(
                    f"The size of tensor a ({a}) must match the size of tensor b ({b}) at "
                    f"non-singleton dimension {dim}: shapes {list(result)} and {list(shape)} "
                    "do not broadcast"
                )
        result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + tuple(shape)


def row_major_strides(shape: Shape) -> Shape:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def element_strides(array: Array) -> Shape:
    if not array.size:
        return row_major_strides(array.shape)
    itemsize = array.itemsize
    return tuple([stride // itemsize for stride in array.strides])


def same_strides(shape: Shape, first: Shape, second: Shape) -> bool:
    """Strides along a dimension of size 1 are never followed, so they do not count."""
    if first == second or 0 in shape:
        return True
    return all(size == 1 or a == b for size, a, b in zip(shape, first, second, strict=True))


def extent(shape: Shape, strides: Shape) -> int:
    """The number of elements from a layout's first to its last, gaps included."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


@lru_cache(maxsize=1024)
def may_overlap(shape: Shape, strides: Shape) -> bool:
    """False only where no two elements of the layout can share a place."""
    reach = 1
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1:
            if stride < reach:
                return 0 not in shape
            reach += (size - 1) * stride
    return False


def is_dense(shape: Shape, strides: Shape) -> bool:
    """Whether the elements fill a stretch of memory, in some order."""
    return extent(shape, strides) == math.prod(shape) and not may_overlap(shape, strides)


def address(array: Array) -> int:
    """Where the first element is. `array.ctypes.data` gives the same at five times the cost."""
    return _pointer_at(id(array) + _DATA_FIELD).value


def strided_view(array: Array, shape: Shape, strides: Shape, offset: int = 0) -> Array:
    """A view of `array`'s memory, counted in elements from its first. The caller checks bounds."""
    if 0 in shape:
        return np.empty(shape, array.dtype)
    itemsize = array.itemsize
    if not array.flags.c_contiguous:
        span = extent(array.shape, element_strides(array))
        array = np.lib.stride_tricks.as_strided(array, (span,), (itemsize,))
    byte_strides = [stride * itemsize for stride in strides]
    return np.ndarray(shape, array.dtype, array, offset * itemsize, byte_strides)
