"""The objects that stand for the memory under tensors."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from wengert._core import devices, dtypes
from wengert._core.shapes import Array, address
from wengert._support import exports

__all__ = ["TypedStorage", "UntypedStorage", "is_storage"]


class _Storage:
    __slots__ = ("__dict__", "__weakref__", "_array")
    _array: Array
    device = devices.CPU
    is_cuda = False

    @classmethod
    def _on(cls, array: Array) -> Self:
        storage = object.__new__(cls)
        storage._array = array
        return storage

    @property
    def _bytes(self) -> Array:
        return self._array.view(np.uint8)

    @_bytes.setter
    def _bytes(self, array: Array) -> None:  # pickles have the array under this name
        self._array = array

    def data_ptr(self) -> int:
        """The address of the first byte."""
        return address(self._array) if self._array.size else 0

    def nbytes(self) -> int:
        """The number of bytes."""
        return self._array.nbytes

    def size(self) -> int:
        """The number of elements."""
        return self._array.size

    __len__ = size

    def element_size(self) -> int:
        """The number of bytes in one element."""
        return self._array.itemsize

    def tolist(self) -> list[Any]:
        """The elements, as Python numbers."""
        return self._array.tolist()  # type: ignore[no-any-return]

    def clone(self) -> Self:
        """A copy in new memory."""
        return self._on(self._array.copy())

    def untyped(self) -> UntypedStorage:
        """The same memory, as bytes."""
        return UntypedStorage._on(self._bytes)

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._array[index].item()
        if index.step not in (None, 1):
            raise RuntimeError("a storage can only be sliced with a step of 1")
        return self._on(self._array[index])

    def __setitem__(self, index: int | slice, value: complex) -> None:
        self._array[index] = value

    def __repr__(self) -> str:
        dtype = f"dtype={self.dtype}, " if isinstance(self, TypedStorage) else ""
        title = f"{exports.shown_name}.storage.{type(self).__name__}({dtype}device=cpu)"
        return "".join(f" {each}\n" for each in self) + f"[{title} of size {len(self)}]"


class UntypedStorage(_Storage):
    """The bytes that a tensor and its views share. Get one with `tensor.untyped_storage()`."""

    __slots__ = ()
    size = __len__ = _Storage.nbytes

    def __init__(self, size_or_bytes: int | Sequence[int] = 0) -> None:
        is_size = isinstance(size_or_bytes, int)
        self._array = (np.zeros if is_size else np.array)(size_or_bytes, np.uint8)

    @classmethod
    def from_file(
        cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
    ) -> Self:
        """Map the first `nbytes` of a file. Writes reach the file only if it is `shared`."""
        if not nbytes:
            return cls()
        if shared:
            open(filename, "ab").close()  # NumPy extends a file, but does not create it
        elif (size := os.path.getsize(filename)) < nbytes:
            raise RuntimeError(f"file <{filename}> has {size} bytes, fewer than the {nbytes} asked")
        return cls._on(np.asarray(np.memmap(filename, mode="r+" if shared else "c", shape=nbytes)))


class TypedStorage(_Storage):
    """The same memory, as elements of one dtype. Get one with `tensor.storage()`."""

    __slots__ = ()

    def __init__(
        self, size_or_data: int | Sequence[complex] = 0, *, dtype: dtypes.dtype | None = None
    ) -> None:
        chosen = dtypes.as_dtype(dtype, dtypes.get_default_dtype())._numpy
        data = [0] * size_or_data if isinstance(size_or_data, int) else size_or_data
        self._array = np.array(data, chosen)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.BY_NUMPY[self._array.dtype]


Storage = TypedStorage | UntypedStorage


def is_storage(obj: object) -> bool:
    """Whether `obj` is a storage."""
    return isinstance(obj, _Storage)
