"""The constructors that name a type: `Tensor(...)`, `FloatTensor(...)` and its siblings."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import check_device
from wengert._core.memory_formats import strided
from wengert._core.shapes import Size
from wengert._core.tensor import Tensor
from wengert._ops.support.registry import attach, method
from wengert._ops.tensors.creation import as_tensor, empty, tensor
from wengert._support import exports

__all__ = [
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "set_default_tensor_type",
]


def _construct(dtype: dtypes.dtype, args: tuple[Any, ...], device: object) -> Tensor:
    """Ints are sizes, and anything else is data."""
    check_device(device)
    if all(isinstance(arg, (int, np.integer)) for arg in args):
        return empty(args or (0,), dtype=dtype)
    (data, *extra) = args
    if extra or isinstance(data, float):
        raise TypeError("give either sizes as ints, or one sequence of data; or use tensor()")
    if isinstance(data, Size):
        return empty(data, dtype=dtype)
    if isinstance(data, Tensor):
        if data.dtype is not dtype:
            raise TypeError(f"expected a tensor of {dtype}, but got {data.dtype}; use .to()")
        return data[...]
    return as_tensor(data, dtype) if isinstance(data, np.ndarray) else tensor(data, dtype=dtype)


def _new(cls: type[Tensor], *args: Any, device: object = None) -> Tensor:
    """A tensor of the default dtype, from sizes or from data. Prefer `wengert.tensor`."""
    is_alias = len(args) == 1 and isinstance(args[0], Tensor)
    made = _construct(args[0].dtype if is_alias else dtypes.get_default_dtype(), args, device)
    made.__class__ = cls
    return made


class TensorType(type):
    """A class such as `FloatTensor`. Calling it makes a Tensor, and `isinstance` asks the dtype."""

    dtype: dtypes.dtype

    def __call__(cls, *args: Any, device: object = None) -> Tensor:
        return _construct(cls.dtype, args, device)

    def __instancecheck__(cls, instance: object) -> bool:
        is_dense = isinstance(instance, Tensor) and instance.layout is strided
        return is_dense and instance.dtype is cls.dtype  # type: ignore[attr-defined]


def _tensor_type(dtype: dtypes.dtype) -> TensorType:
    doc = f"Makes a tensor of {dtype}, from sizes or from data."
    members = {"dtype": dtype, "__doc__": doc, "__module__": "wengert"}
    return TensorType(dtype._legacy_name + "Tensor", (), members)


BoolTensor = _tensor_type(dtypes.bool)
ByteTensor = _tensor_type(dtypes.uint8)
CharTensor = _tensor_type(dtypes.int8)
ShortTensor = _tensor_type(dtypes.int16)
IntTensor = _tensor_type(dtypes.int32)
LongTensor = _tensor_type(dtypes.int64)
HalfTensor = _tensor_type(dtypes.float16)
FloatTensor = _tensor_type(dtypes.float32)
DoubleTensor = _tensor_type(dtypes.float64)


def _type(
    self: Tensor, dtype: dtypes.dtype | TensorType | str | None = None, non_blocking: bool = False
) -> Any:
    """The name of the tensor's type, or the tensor converted to the given one."""
    if dtype is None:
        return f"{exports.shown_name}.{self.dtype._legacy_name}Tensor"
    return self.to(dtype=_dtype_named(dtype))


def _dtype_named(kind: dtypes.dtype | TensorType | str) -> dtypes.dtype:
    if not isinstance(kind, str):
        return kind.dtype if isinstance(kind, TensorType) else kind
    for dtype in dtypes.BY_NUMPY.values():
        if kind.removeprefix("torch.").removeprefix("wengert.") == f"{dtype._legacy_name}Tensor":
            return dtype
    raise ValueError(f"invalid type: {kind!r}")


def set_default_tensor_type(t: TensorType | str) -> None:
    """As `set_default_dtype`, from a type such as `DoubleTensor` or from its name."""
    dtypes.set_default_dtype(_dtype_named(t))


@method
def new(self: Tensor, *args: Any, device: object = None) -> Tensor:
    """A tensor of this one's dtype, from sizes or from data."""
    return _construct(self.dtype, args, device)


attach("__new__", staticmethod(_new))
attach("type", _type)
