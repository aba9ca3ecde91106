"""How numbers are stored: sign bits, exponents, neighbours, infinities and integer factors."""

from __future__ import annotations

import math
from typing import NamedTuple

from wengert._core import dtypes
from wengert._core.op import Op
from wengert._core.tensor import Tensor
from wengert._ops.pointwise.comparison import where
from wengert._ops.pointwise.math import exp2, on_floats
from wengert._ops.support.promotion import (
    Operand,
    broadcasting,
    common_dtype,
    converted,
    floating,
    operand,
    promoted_tensors,
    refuse_complex,
    require_floating,
)
from wengert._ops.support.registry import function_and_method, shown_as, with_in_place
from wengert._ops.support.return_types import named_result
from wengert._prims.pointwise import complex as complex_prims, float_bits
from wengert._prims.shape import copies

__all__ = [
    "copysign",
    "frexp",
    "gcd",
    "isneginf",
    "isposinf",
    "lcm",
    "ldexp",
    "nan_to_num",
    "nextafter",
    "signbit",
]


@named_result("frexp")
class MantissaAndExponent(NamedTuple):
    """The parts of `mantissa * 2 ** exponent`."""

    mantissa: Tensor
    exponent: Tensor


@function_and_method
def signbit(input: Tensor) -> Tensor:
    """Which elements are negative, counting -0.0."""
    return broadcasting(float_bits.signbit, (input,))


@with_in_place
def copysign(input: Tensor, other: Operand) -> Tensor:
    """The magnitude of `input` with the sign of `other`."""
    return on_floats(float_bits.copysign, input, other)


@with_in_place
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The next floating-point number from `input` toward `other`."""
    a, b = promoted_tensors((input, operand(other)))
    return broadcasting(float_bits.nextafter, (require_floating(a, "nextafter"), b))


@function_and_method
def frexp(input: Tensor) -> MantissaAndExponent:
    """A mantissa of magnitude from 0.5 up to 1, and an int32 exponent of 2."""
    exponent = float_bits.binary_exponent(require_floating(input, "frexp"))
    mantissa = shown_as(float_bits.ldexp(input, -exponent), "FrexpBackward0")
    return MantissaAndExponent(mantissa, exponent)


@with_in_place
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`."""
    if other.dtype._differentiable or input.dtype.is_complex:
        scale = exp2(converted(other, common_dtype((input, other))))
        return shown_as(input.clone() * scale, "LdexpBackward0")
    return broadcasting(float_bits.ldexp, (floating(input), other))


@function_and_method
def isposinf(input: Tensor) -> Tensor:
    """Which elements are positive infinity."""
    refuse_complex("isposinf", input)
    return input == math.inf


@function_and_method
def isneginf(input: Tensor) -> Tensor:
    """Which elements are negative infinity."""
    refuse_complex("isneginf", input)
    return input == -math.inf


@with_in_place
def nan_to_num(
    input: Tensor,
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN and the infinities: by default, with 0 and the dtype's largest numbers."""
    if input.dtype.is_complex:
        parts = copies.real(input), complex_prims.imag(input)
        result = complex_prims.from_parts(*[nan_to_num(x, nan, posinf, neginf) for x in parts])
    elif input.dtype.is_floating_point:
        largest = dtypes.finfo(input.dtype).max
        result = where(input != input, 0.0 if nan is None else nan, input)
        result = where(input == math.inf, largest if posinf is None else posinf, result)
        result = where(input == -math.inf, -largest if neginf is None else neginf, result)
    else:
        result = input.clone()
    return shown_as(result, "NanToNumBackward0")


def _on_integers(op: Op, a: Tensor, b: Tensor) -> Tensor:
    operands = promoted_tensors((a, operand(b)))
    dtype = operands[0].dtype
    if dtype._category != dtypes.INTEGER:
        raise NotImplementedError(
            f"\"{op.name}\" not implemented for '{dtype._legacy_name}': it takes integers only"
        )
    return broadcasting(op, operands)


@with_in_place
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor, which is never negative."""
    return _on_integers(float_bits.gcd, input, other)


@with_in_place
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple, which is never negative."""
    return _on_integers(float_bits.lcm, input, other)
