"""Sharing memory with other libraries: NumPy arrays, DLPack and Python's buffers."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.copy_on_write import copy_spared
from wengert._core.devices import check_device
from wengert._core.levels import current
from wengert._core.raw_memory import made_writable
from wengert._core.shapes import Array
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor
from wengert._ops.support.registry import checked, method
from wengert._ops.tensors.conversion import bare_values
from wengert._ops.tensors.creation import DType, finished, from_numpy, tensor
from wengert._ops.tensors.storage_types import Storage

__all__ = ["asarray", "from_dlpack", "frombuffer", "to_dlpack"]

_DLPACK_CPU = (1, 0)


def _is_transformed(tensor: Tensor) -> bool:
    tensor = current(tensor, strict=False)
    return tensor._tangent is not None or tensor._level is not None


@method
def numpy(self: Tensor, *, force: bool = False) -> Array:
    """A NumPy array on the same memory. A tensor that requires grad needs `force`."""
    if not force and self.requires_grad and thread.grad_depth != NO_GRAD:
        raise RuntimeError(
            "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead."
        )
    if not force and _is_transformed(self):
        raise RuntimeError(
            "Can't call numpy() on a dual tensor or inside a transform: NumPy would drop the "
            "derivative. Use numpy(force=True) if that is what you want."
        )
    memory, shown = self._memory(), bare_values(self, "numpy()")
    copy_spared(self)  # writes through the array will go unseen
    return self._memory().view() if shown is memory else shown


@method
def __dlpack__(self: Tensor, **options: Any) -> Any:
    if self.requires_grad or _is_transformed(self):
        raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
    return numpy(self).__dlpack__(**options)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return _DLPACK_CPU


@checked
def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule on the tensor's memory, which one `from_dlpack` call can take."""
    return numpy(tensor.detach()).__dlpack__()


class _CapsuleOffer:
    """Hands a bare capsule to NumPy, which only asks objects for one."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> object:
        return self.capsule


def _is_capsule(value: object) -> bool:
    return type(value).__name__ == "PyCapsule"


def from_dlpack(ext_tensor: Any, *, device: object = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of another library's array, or of a DLPack capsule."""
    check_device(device)
    if _is_capsule(ext_tensor):
        try:
            array = np.from_dlpack(_CapsuleOffer(ext_tensor))  # type: ignore[arg-type]
        except ValueError:
            raise RuntimeError(
                "from_dlpack received an invalid capsule. A capsule can be consumed only once."
            ) from None
        if "versioned" not in repr(ext_tensor):  # the older kind has no flag for read-only memory
            array = made_writable(array)
    elif hasattr(ext_tensor, "__dlpack__"):
        array = np.from_dlpack(ext_tensor)
    else:
        raise TypeError(f"from_dlpack() needs an object with __dlpack__, not {type(ext_tensor)}")
    if copy:
        return tensor(array)
    return ext_tensor.detach() if isinstance(ext_tensor, Tensor) else from_numpy(array)


def frombuffer(
    buffer: Any,
    *,
    dtype: dtypes.dtype,
    count: int = -1,
    offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:
    """A vector on a buffer's memory: `count` elements, or all, from byte `offset` on."""
    chosen = dtypes.as_dtype(dtype, dtypes.get_default_dtype())._numpy
    array = np.frombuffer(buffer, chosen, count, offset)
    if not array.size:
        raise ValueError("frombuffer() found no elements: buffer length and count must not be 0")
    return finished(from_numpy(array), None, requires_grad)


def _sharing(source: Any, dtype: DType) -> Tensor | None:
    """A tensor on the memory of `source`, if it offers any."""
    if isinstance(source, Tensor):
        return source
    if isinstance(source, np.ndarray):
        return from_numpy(source)
    if isinstance(source, Storage):
        return _sharing(source._bytes.data, getattr(source, "dtype", dtype))
    if _is_capsule(source) or hasattr(source, "__dlpack__"):
        return from_dlpack(source)
    if isinstance(source, np.generic):
        return None
    try:
        buffer = memoryview(source)
    except TypeError:
        return None
    chosen = dtype or dtypes.get_default_dtype()
    return frombuffer(buffer, dtype=chosen) if buffer.nbytes else tensor([], dtype=chosen)


def asarray(
    obj: Any,
    *,
    dtype: DType = None,
    device: object = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor: a tensor, an array of any library, a buffer of raw bytes, or numbers.

    Memory is shared where it can be. `copy=True` never shares, and `copy=False` refuses to copy.
    """
    check_device(device)
    shared = _sharing(np.array(obj) if copy and isinstance(obj, np.ndarray) else obj, dtype)
    if shared is None:
        if copy is False:
            raise ValueError("can't alias arbitrary sequence into a tensor.")
        return tensor(obj, dtype=dtype, requires_grad=bool(requires_grad))
    chosen = dtypes.as_dtype(dtype, shared.dtype)
    if copy is False and chosen is not shared.dtype:
        raise ValueError(f"can't alias tensor with dtype {shared.dtype} into dtype {chosen}.")
    if requires_grad is False and shared.requires_grad:
        shared = shared.detach()
    return finished(shared.to(chosen, copy=bool(copy)), None, bool(requires_grad))
