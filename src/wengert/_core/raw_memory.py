"""The raw memory behind NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core.shapes import Array, Shape, address


class _Exposed:
    """Shows NumPy some memory that `base` keeps alive."""

    def __init__(self, base: Array, interface: dict[str, Any]) -> None:
        self.base = base
        self.__array_interface__ = interface


def owner_of(array: Array) -> Array:
    """The last array in the chain that `array` borrows its memory from."""
    link: object = array
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, np.ndarray):
            array = link
    return array


def bytes_under(array: Array) -> Array:
    """All the memory of the array's owner, as uint8, in the order of addresses."""
    owner = owner_of(array)
    if not owner.size:
        return np.empty(0, np.uint8)
    start, end = np.lib.array_utils.byte_bounds(owner)
    data = (start, not array.flags.writeable)
    interface = {"version": 3, "typestr": "|u1", "shape": (end - start,), "data": data}
    return np.asarray(_Exposed(owner, interface))


def offset_in(memory: Array, array: Array) -> int:
    """How many bytes into `bytes_under(array)` the array starts."""
    return min(max(address(array) - address(memory), 0), memory.size)


def typed_view(
    memory: Array, dtype: np.dtype[Any], shape: Shape, strides: Shape, offset: int
) -> Array:
    """An array on the bytes of `memory` from `offset` on. Strides count elements."""
    byte_strides = [stride * dtype.itemsize for stride in strides]
    return np.ndarray(shape, dtype, memory, offset, byte_strides)


def made_writable(array: Array) -> Array:
    """For memory that NumPy locked only because it was not told that writing is allowed."""
    interface = array.__array_interface__ | {"data": (address(array), False)}
    return np.asarray(_Exposed(array, interface))
