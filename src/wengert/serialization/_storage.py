"""The tensors of a checkpoint: flat storages, and strided views of them."""

from __future__ import annotations

import sys
from typing import IO, Any

import numpy as np

from wengert._core import dtypes
from wengert._core.raw_memory import typed_view
from wengert._core.shapes import Array, extent
from wengert._core.tensor import Tensor, Version, set_version, wrap
from wengert.nn.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter
from wengert.serialization import _allowed
from wengert.serialization._checks import expect, is_plain_attribute
from wengert.serialization._errors import Unreadable
from wengert.serialization._sparse import rebuild_sparse

_BLOCK = 1 << 24
# The dtypes for which PyTorch has a class of storage. The others lie in an untyped one.
STORAGE_NAMES = {
    each: f"{each._legacy_name}Storage"
    for each in (*dtypes.LEGACY_DTYPES, dtypes.bfloat16, dtypes.complex64, dtypes.complex128)
}
# A subclass is stored as its name in this attribute, so the values load where it is unknown.
CLASS_ATTRIBUTE = "_wengert_class"
_OWN_CLASSES = {
    _allowed.stored_name(it): it for it in (Buffer, UninitializedBuffer, UninitializedParameter)
}


def widen_bfloat16(bits: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return (bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 62


class Storage:
    """Its tensors may be made before its content has been read."""

    def __init__(self, dtype: object, count: Any, limit: int) -> None:
        """`limit` is the most bytes that the file can hold for it."""
        if not isinstance(dtype, dtypes.dtype) or not _is_count(count):
            raise Unreadable("a storage has no valid type or size")
        self.dtype, self.count, self.nbytes = dtype, count, count * dtype._numpy.itemsize
        if self.nbytes > limit:
            raise Unreadable(f"a storage needs {self.nbytes:,} bytes, but has {limit:,} at most")
        self.values = np.empty(count, np.float32 if dtype is dtypes.bfloat16 else dtype._numpy)
        self.version = Version()

    def fill(self, stream: IO[bytes], byteorder: str) -> None:
        is_narrow = self.dtype is dtypes.bfloat16
        stored = np.empty(self.count, np.uint16) if is_narrow else self.values
        memory = stored.view(np.uint8)
        for start in range(0, self.nbytes, _BLOCK):
            part = memory[start : start + _BLOCK]
            if len(content := stream.read(len(part))) != len(part):
                raise Unreadable("it ends in the middle of a tensor")
            part[:] = np.frombuffer(content, np.uint8)
        if byteorder != sys.byteorder:
            stored.byteswap(inplace=True)
        if is_narrow:
            self.values[:] = widen_bfloat16(stored)
        elif self.dtype is dtypes.bool:  # native code relies on bools that are 0 or 1
            np.minimum(memory, 1, out=memory)


def _laid_out(
    storage: Any, dtype: np.dtype[Any] | None, offset: Any, shape: Any, strides: Any
) -> Tensor:
    numbers = [offset, *expect(shape, (tuple, list)), *expect(strides, (tuple, list))]
    if (
        type(storage) is not Storage
        or len(shape) != len(strides)
        or not all(map(_is_count, numbers))
    ):
        raise Unreadable("a tensor has no valid storage, sizes or strides")
    dtype, shape, strides = dtype or storage.values.dtype, tuple(shape), tuple(strides)
    if 0 in shape:
        return wrap(np.empty(shape, dtype))
    available = storage.values.nbytes // dtype.itemsize
    if offset + extent(shape, strides) > available:
        raise Unreadable(
            f"a tensor's sizes {list(shape)}, strides {list(strides)} and offset {offset} are out "
            f"of bounds for its storage of {available} elements"
        )
    tensor = wrap(typed_view(storage.values, dtype, shape, strides, offset * dtype.itemsize))
    set_version(tensor, storage.version)
    return tensor


def rebuild_tensor(
    storage: Any,
    offset: Any,
    shape: Any,
    strides: Any,
    requires_grad: Any = False,
    hooks: Any = None,
    flags: Any = None,
) -> Tensor:
    tensor = _laid_out(storage, None, offset, shape, strides)
    flags = expect(flags or {}, dict)  # PyTorch conjugates and negates lazily
    tensor = tensor.conj() if flags.get("conj") else tensor
    return (-tensor if flags.get("neg") else tensor).requires_grad_(bool(requires_grad))


def rebuild_untyped(
    storage: Any,
    offset: Any,
    shape: Any,
    strides: Any,
    requires_grad: Any,
    hooks: Any,
    dtype: Any,
    flags: Any = None,
) -> Tensor:
    if dtype not in dtypes.BY_NUMPY.values() or dtype in STORAGE_NAMES:
        raise Unreadable("an untyped storage holds a dtype that wengert lacks")
    return _laid_out(storage, dtype._numpy, offset, shape, strides)


def tensor_class(name: str) -> type[Tensor] | None:
    """The subclass of this name, if a file may have tensors of it."""
    found = _OWN_CLASSES.get(name) or _allowed.find(name)
    return found if isinstance(found, type) and issubclass(found, Tensor) else None


def _with_state(tensor: Tensor, kind: Any, state: Any) -> Tensor:
    parts = state if isinstance(state, tuple) else [state]  # the second has the slots
    attributes = {name: it for part in parts for name, it in expect(part or {}, dict).items()}
    if CLASS_ATTRIBUTE in attributes:
        kind = tensor_class(expect(attributes.pop(CLASS_ATTRIBUTE), str)) or kind
    tensor.__class__ = kind
    vars(tensor).update(item for item in attributes.items() if is_plain_attribute(Tensor, *item))
    return tensor


def rebuild_parameter(data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
    parameter = Parameter(expect(data, Tensor), bool(requires_grad))
    return _with_state(parameter, Parameter, state) if state else parameter


def rebuild_with_attributes(rebuild: Any, kind: Any, arguments: Any, state: Any) -> Tensor:
    is_known = rebuild in (rebuild_tensor, rebuild_untyped, rebuild_sparse)
    if not is_known or not issubclass(kind, Tensor):
        raise Unreadable("a tensor is rebuilt in an unknown way")
    return _with_state(rebuild(*expect(arguments, tuple)), kind, state)
