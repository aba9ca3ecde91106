"""Element types, and PyTorch's rules for mixing them."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from wengert._support import exports

BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)
_CATEGORIES = {"b": BOOLEAN, "f": FLOATING, "c": COMPLEX}


class dtype:
    """The type of a tensor's elements. There is one instance per type, such as `float32`."""

    __slots__ = (
        "_category",
        "_differentiable",
        "_legacy_name",
        "_name",
        "_numpy",
        "is_complex",
        "is_floating_point",
    )

    def __init__(self, name: str, legacy_name: str, stand_in: str | None = None) -> None:
        self._name = name
        self._numpy = np.dtype(stand_in or name)
        self._legacy_name = legacy_name
        self._category = _CATEGORIES.get(self._numpy.kind, INTEGER)
        self._differentiable = self._category >= FLOATING
        self.is_floating_point = self._category == FLOATING
        self.is_complex = self._category == COMPLEX

    def to_real(self) -> dtype:
        """The dtype of a complex number's two parts. Any other dtype gives itself."""
        return BY_NUMPY[np.finfo(self._numpy).dtype] if self.is_complex else self

    def to_complex(self) -> dtype:
        """The complex dtype whose parts hold this floating-point one."""
        if not self._differentiable:
            raise RuntimeError(f"Unknown Complex ScalarType: {self} has no complex counterpart")
        return complex128 if self is float64 or self is complex128 else complex64

    @property
    def is_signed(self) -> builtins.bool:
        return self._numpy.kind in "ifc"

    @property
    def itemsize(self) -> int:
        return 4 if self is complex32 else self._numpy.itemsize

    @property
    def __numpy_dtype__(self) -> np.dtype[Any]:
        """With it, NumPy 2.4 and later take `np.zeros(3, dtype=x.dtype)`."""
        return as_dtype(self, self)._numpy

    def __repr__(self) -> str:
        return f"{exports.shown_name}.{self._name}"

    def __reduce__(self) -> str:
        return self._name


bool = dtype("bool", "Bool")
uint8 = dtype("uint8", "Byte")
int8 = dtype("int8", "Char")
int16 = dtype("int16", "Short")
int32 = dtype("int32", "Int")
int64 = dtype("int64", "Long")
float16 = dtype("float16", "Half")
float32 = dtype("float32", "Float")
float64 = dtype("float64", "Double")
complex64 = dtype("complex64", "ComplexFloat")
complex128 = dtype("complex128", "ComplexDouble")

uint16 = dtype("uint16", "UInt16")
uint32 = dtype("uint32", "UInt32")
uint64 = dtype("uint64", "UInt64")

# NumPy lacks these. Programs can name them and compare with them, but no tensor has one.
bfloat16 = dtype("bfloat16", "BFloat16", stand_in="float16")
complex32 = dtype("complex32", "ComplexHalf", stand_in="complex64")

LEGACY_DTYPES = (bool, uint8, int8, int16, int32, int64, float16, float32, float64)
_WIDE_UNSIGNED = (uint16, uint32, uint64)
BY_NUMPY: dict[np.dtype[Any], dtype] = {
    each._numpy: each for each in (*LEGACY_DTYPES, *_WIDE_UNSIGNED, complex64, complex128)
}
_BY_PYTHON_TYPE: dict[object, dtype] = {
    builtins.bool: bool,
    int: int64,
    float: float64,
    complex: complex128,
}
_default = float32


def get_default_dtype() -> dtype:
    """The dtype that Python floats and the factory functions give."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Set the dtype that Python floats and the factory functions give."""
    global _default
    if not isinstance(d, dtype) or not d.is_floating_point:
        raise TypeError(f"only floating-point types are supported as the default type, not {d!r}")
    _default = as_dtype(d, d)


def as_dtype(requested: object, default: dtype) -> dtype:
    """The dtype that a user's `dtype=` argument means."""
    if requested is None:
        return default
    if isinstance(requested, dtype):
        if requested is bfloat16 or requested is complex32:
            instead = complex64 if requested.is_complex else float32
            raise NotImplementedError(
                f"{requested} is not supported, as NumPy lacks it; use {instead}"
            )
        return requested
    if isinstance(requested, type) and requested in _BY_PYTHON_TYPE:
        return _BY_PYTHON_TYPE[requested]
    raise TypeError(f"dtype must be a wengert.dtype such as wengert.float32, not {requested!r}")


def from_numpy_dtype(numpy_dtype: np.dtype[Any]) -> dtype:
    found = BY_NUMPY.get(numpy_dtype)
    if found is None:
        supported = ", ".join(each.name for each in BY_NUMPY)
        raise TypeError(
            f"can't convert np.ndarray of type {numpy_dtype}. The supported types are {supported}, "
            "in native byte order; convert it with .astype() first."
        )
    return found


def of_number(number: complex) -> dtype:
    if isinstance(number, float):
        return _default
    if isinstance(number, complex):
        return _default.to_complex()
    return bool if isinstance(number, builtins.bool) else int64


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The smallest dtype that both fit. An integer type never widens a floating-point one."""
    if type1 is type2:
        return type1
    if type1._category != type2._category and not (type1._differentiable and type2._differentiable):
        return type1 if type1._category > type2._category else type2
    if type1 in _WIDE_UNSIGNED or type2 in _WIDE_UNSIGNED:
        raise RuntimeError(
            f"Promotion for uint16, uint32, uint64 types is not supported, attempted to promote "
            f"{type1._legacy_name} and {type2._legacy_name}. Convert with .long()."
        )
    return BY_NUMPY[np.promote_types(type1._numpy, type2._numpy)]


def can_cast(from_: dtype, to: dtype) -> builtins.bool:
    """Whether an in-place operation may store a result of type `from_` in a tensor of type `to`."""
    return from_._category <= to._category


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype | None = None) -> None:
        chosen = as_dtype(type, _default).to_real()
        if not chosen.is_floating_point:
            raise TypeError("finfo() requires a floating point input type; use iinfo for integers")
        limits = np.finfo(chosen._numpy)
        self.bits: int = limits.bits
        self.eps = float(limits.eps)
        self.max = float(limits.max)
        self.min = float(limits.min)
        self.tiny = self.smallest_normal = float(limits.smallest_normal)
        self.resolution = 10.0**-limits.precision
        self.dtype = chosen._numpy.name


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        chosen = as_dtype(type, _default)
        if chosen._category != INTEGER:
            raise TypeError("iinfo() requires an integer input type; use finfo for floating point")
        limits = np.iinfo(chosen._numpy)
        self.bits: int = limits.bits
        self.max: int = limits.max
        self.min: int = limits.min
        self.dtype = chosen._numpy.name
