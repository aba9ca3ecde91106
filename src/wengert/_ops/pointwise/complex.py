"""Making complex tensors, and taking them apart."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.raw_memory import owner_of
from wengert._core.shapes import address, element_strides
from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import Operand, broadcasting, floating
from wengert._ops.support.registry import (
    attach,
    checked,
    function_and_method,
    shown_as,
    with_in_place,
)
from wengert._prims.pointwise import arithmetic, complex as complex_prims, math as math_prims
from wengert._prims.shape import complex_views, copies

__all__ = [
    "adjoint",
    "angle",
    "complex",
    "conj",
    "conj_physical",
    "imag",
    "is_complex",
    "is_conj",
    "is_neg",
    "isreal",
    "polar",
    "real",
    "resolve_conj",
    "resolve_neg",
    "sgn",
    "view_as_complex",
    "view_as_real",
]


def _check_parts(first: Tensor, second: Tensor) -> None:
    if {first.dtype, second.dtype} - {dtypes.float32, dtypes.float64}:
        raise RuntimeError(
            "Expected both inputs to be Float or Double tensors but got "
            f"{first.dtype._legacy_name} and {second.dtype._legacy_name}"
        )
    if first.dtype is not second.dtype:
        raise RuntimeError(
            f"Expected object of scalar type {first.dtype._legacy_name} but got scalar type "
            f"{second.dtype._legacy_name} for second argument"
        )


@checked
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """The complex numbers with these real and imaginary parts."""
    _check_parts(real, imag)
    return broadcasting(complex_prims.from_parts, (real, imag))


@checked
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with these absolute values and angles, in radians."""
    _check_parts(abs, angle)
    abs, angle = abs.clone(), angle.clone()  # as in PyTorch, the caller may overwrite both
    return shown_as(complex(abs * angle.cos(), abs * angle.sin()), "PolarBackward0")


@checked
def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor with one more dimension, for the real and imaginary parts."""
    if not input.dtype.is_complex:
        raise RuntimeError("view_as_real is only supported for complex tensors")
    return apply(complex_views.as_pairs, (input,))


@checked
def view_as_complex(input: Tensor) -> Tensor:
    """A complex view of a tensor whose last dimension holds real and imaginary parts."""
    if input.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(
            f"view_as_complex is only supported for float and double tensors, but got {input.dtype}"
        )
    if input._shape[-1:] != (2,):
        raise RuntimeError(
            f"Tensor must have a last dimension of size 2, not shape {list(input._shape)}"
        )
    memory = input._memory()
    *strides, last = element_strides(memory)
    cure = "Pass a clone(memory_format=contiguous_format), or use complex(real, imag)."
    if last != 1:
        raise RuntimeError(f"Tensor must have a last dimension with stride 1. {cure}")
    if any(size > 1 and stride % 2 for size, stride in zip(memory.shape, strides, strict=False)):
        raise RuntimeError(
            f"Tensor must have a stride divisible by 2 for all but last dimension. {cure}"
        )
    if memory.size and (address(memory) - address(owner_of(memory))) // memory.itemsize % 2:
        raise RuntimeError(f"Tensor must have a storage_offset divisible by 2. {cure}")
    return apply(complex_views.as_complex, (input,))


@checked
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor gives itself."""
    return view_as_real(input).select(-1, 0) if input.dtype.is_complex else input


@checked
def imag(input: Tensor) -> Tensor:
    """A view of a complex tensor's imaginary parts."""
    if not input.dtype.is_complex:
        raise RuntimeError("imag is not implemented for tensors with non-complex dtypes.")
    return view_as_real(input).select(-1, 1)


@function_and_method
def conj(input: Tensor) -> Tensor:
    """The complex conjugate, in new memory. A real tensor gives itself."""
    return complex_prims.conj(input)  # type: ignore[no-any-return]


@with_in_place
def conj_physical(input: Tensor) -> Tensor:
    """The same as `conj`."""
    return conj(input)


@function_and_method
def resolve_conj(input: Tensor) -> Tensor:
    """The tensor itself, since `conj` is never put off until later."""
    return input


@function_and_method
def resolve_neg(input: Tensor) -> Tensor:
    """The tensor itself, since negation is never put off until later."""
    return input


@function_and_method
def is_conj(input: Tensor) -> bool:
    """Always False, since `conj` is never put off until later."""
    return False


@function_and_method
def is_neg(input: Tensor) -> bool:
    """Always False, since negation is never put off until later."""
    return False


@function_and_method
def is_complex(input: Tensor) -> bool:
    """Whether the dtype is a complex one."""
    return input.dtype.is_complex


@function_and_method
def isreal(input: Tensor) -> Tensor:
    """Which elements have no imaginary part."""
    return complex_prims.imag(input.detach()) == 0  # type: ignore[no-any-return]


@function_and_method
def angle(input: Tensor) -> Tensor:
    """The angle in radians, from -pi to pi. Of a real number it is 0 or pi."""
    x = floating(input)
    if x.dtype.is_complex:
        result = math_prims.atan2(complex_prims.imag(x), copies.real(x))
    else:
        half_turns = arithmetic.where(x != x, x.detach(), arithmetic.keep(-x.sign(), x < 0))
        result = half_turns * math.pi
    return shown_as(result, "AngleBackward0")


@with_in_place
def sgn(input: Tensor) -> Tensor:
    """`input / abs(input)`, and 0 at 0. For real numbers this is `sign`."""
    result = complex_prims.sgn(input) if input.dtype.is_complex else input.sign()
    return shown_as(result, "SgnBackward0")


@function_and_method
def adjoint(input: Tensor) -> Tensor:
    """The conjugate, with the last two dimensions swapped."""
    if input.ndim == 1:
        raise RuntimeError(
            "tensor.adjoint() and tensor.mH are only supported on matrices or batches of "
            "matrices. Got 1-D tensor."
        )
    return conj(input.mT if input.ndim else input)


def _hermitian_transpose(self: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if self.ndim not in (0, 2):
        raise RuntimeError(
            f"tensor.H is only supported on matrices (2-D tensors). Got {self.ndim}-D tensor. "
            "For batches of matrices, use tensor.mH."
        )
    return adjoint(self)


def _set_real(self: Tensor, value: Operand) -> None:
    real(self).copy_(value)


def _set_imag(self: Tensor, value: Operand) -> None:
    imag(self).copy_(value)


attach("real", property(real, _set_real))
attach("imag", property(imag, _set_imag))
attach("H", property(_hermitian_transpose))
attach("mH", property(adjoint))
