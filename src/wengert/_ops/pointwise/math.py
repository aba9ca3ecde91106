"""Roots, exponentials, logarithms, trigonometry and their kin. They take integers as floats."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.op import Op
from wengert._core.tensor import Tensor
from wengert._ops.pointwise.arithmetic import pow, sub, trunc
from wengert._ops.pointwise.comparison import where
from wengert._ops.support.half import float_function, half_as_float
from wengert._ops.support.promotion import (
    Number,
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
from wengert._ops.support.registry import (
    also_named,
    checked,
    function_and_method,
    method,
    shown_as,
    with_in_place,
)
from wengert._prims.pointwise import arithmetic, math as math_prims

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "exp",
    "exp2",
    "expm1",
    "float_power",
    "fmax",
    "fmin",
    "frac",
    "heaviside",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logit",
    "positive",
    "rad2deg",
    "rsqrt",
    "rsub",
    "sigmoid",
    "sin",
    "sinc",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "xlogy",
]

_sqrt = float_function(math_prims.sqrt)
_rsqrt = float_function(math_prims.rsqrt)
_exp = float_function(math_prims.exp)
_expm1 = float_function(math_prims.expm1)
_log = float_function(math_prims.log)
_log1p = float_function(math_prims.log1p)
_log2 = float_function(math_prims.log2)
_log10 = float_function(math_prims.log10)
_sin = float_function(math_prims.sin)
_cos = float_function(math_prims.cos)
_tan = float_function(math_prims.tan)
_asin = float_function(math_prims.asin)
_acos = float_function(math_prims.acos)
_atan = float_function(math_prims.atan)
_sinh = float_function(math_prims.sinh)
_cosh = float_function(math_prims.cosh)
_tanh = float_function(math_prims.tanh)
_sigmoid = float_function(math_prims.sigmoid)
_acosh = float_function(math_prims.acosh)
_asinh = float_function(math_prims.asinh)
_atanh = float_function(math_prims.atanh)
_exp2 = float_function(math_prims.exp2)
_logit = float_function(math_prims.logit)
_sine_ratio = float_function(math_prims.sine_ratio)


@with_in_place
def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    return _sqrt(input)


@with_in_place
def rsqrt(input: Tensor) -> Tensor:
    """`1 / sqrt(input)`."""
    return _rsqrt(input)


@with_in_place
def exp(input: Tensor) -> Tensor:
    """e to the power of each element."""
    return _exp(input)


@with_in_place
def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near 0."""
    return _expm1(input)


@with_in_place
def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return _log(input)


@with_in_place
def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near 0."""
    return _log1p(input)


@with_in_place
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return _log2(input)


@with_in_place
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return _log10(input)


@with_in_place
def sin(input: Tensor) -> Tensor:
    """The sine, of radians."""
    return _sin(input)


@with_in_place
def cos(input: Tensor) -> Tensor:
    """The cosine, of radians."""
    return _cos(input)


@with_in_place
def tan(input: Tensor) -> Tensor:
    """The tangent, of radians."""
    return _tan(input)


@with_in_place
def asin(input: Tensor) -> Tensor:
    """The inverse sine, in radians."""
    return _asin(input)


@with_in_place
def acos(input: Tensor) -> Tensor:
    """The inverse cosine, in radians."""
    return _acos(input)


@with_in_place
def atan(input: Tensor) -> Tensor:
    """The inverse tangent, in radians."""
    return _atan(input)


@with_in_place
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return _sinh(input)


@with_in_place
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return _cosh(input)


@with_in_place
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return _tanh(input)


@with_in_place
def sigmoid(input: Tensor) -> Tensor:
    """The logistic function, `1 / (1 + exp(-input))`."""
    return _sigmoid(input)


@half_as_float
def _of_pair(op: Op, a: Tensor, b: Tensor) -> Tensor:
    return broadcasting(op, (a, b))


@with_in_place
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of the point (`other`, `input`), in radians."""
    return _of_pair(math_prims.atan2, *promoted_tensors((input, other), to_float=True))


@function_and_method
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    a, b = promoted_tensors((input, other), to_float=True)
    if not a.dtype.is_complex:
        return _of_pair(math_prims.logaddexp, a, b)
    is_larger = a.real > b.real
    larger, smaller = a.where(is_larger, b), b.where(is_larger, a)
    return larger + log1p(exp(smaller - larger))


def on_floats(op: Op, a: object, b: object) -> Tensor:
    """Apply an op of two inputs that takes integers as floats."""
    return _of_pair(op, *promoted_tensors((operand(a), operand(b)), to_float=True))


@with_in_place
def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""
    return _acosh(input)


@with_in_place
def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""
    return _asinh(input)


@with_in_place
def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""
    return _atanh(input)


@with_in_place
def exp2(input: Tensor) -> Tensor:
    """2 to the power of each element."""
    return _exp2(input)


@with_in_place
@half_as_float
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at 0."""
    return _sine_ratio(input * math.pi)


@with_in_place
@half_as_float
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """`log(input / (1 - input))`, the inverse of `sigmoid`. `eps` first keeps it from 0 and 1."""
    if eps is None or eps < 0:
        return _logit(input)
    x = floating(input)
    return _logit(where(x < eps, eps, where(x > 1 - eps, 1 - eps, x)))


@with_in_place
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    refuse_complex("deg2rad", input)
    return shown_as(floating(input) * (math.pi / 180), "Deg2RadBackward0")


@with_in_place
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    refuse_complex("rad2deg", input)
    return shown_as(floating(input) * (180 / math.pi), "Rad2DegBackward0")


@with_in_place
def frac(input: Tensor) -> Tensor:
    """The part after the point, which has the sign of `input`."""
    return shown_as(input - trunc(require_floating(input, "frac").detach()), "FracBackward0")


@with_in_place
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, without overflow."""
    return on_floats(math_prims.hypot, input, other)


@function_and_method
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
    return on_floats(math_prims.logaddexp2, input, other)


@with_in_place
def xlogy(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, but 0 wherever `input` is 0 and `other` is not NaN."""
    return on_floats(math_prims.xlogy, input, other)


@function_and_method
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """The greater of each pair. NaN loses, and `input` takes a tie's gradient."""
    a, b = promoted_tensors((input, operand(other)))
    return shown_as(where((a >= b) | (b != b), a, b), "FmaxBackward0")


@function_and_method
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair. NaN loses, and `input` takes a tie's gradient."""
    a, b = promoted_tensors((input, operand(other)))
    return shown_as(where((a <= b) | (b != b), a, b), "FminBackward0")


@with_in_place
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 below zero, 1 above it, and `values` at it."""
    if input.dtype is not values.dtype:
        raise RuntimeError(
            f"heaviside() takes no tensors with different dtypes: {input.dtype} and {values.dtype}"
        )
    return broadcasting(arithmetic.where, (input == 0, values, converted(input > 0, input.dtype)))


def _widest(*operands: Operand) -> dtypes.dtype:
    return dtypes.complex128 if common_dtype(operands).is_complex else dtypes.float64


@function_and_method
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`, in double precision."""
    operands = operand(input), operand(exponent)
    dtype = _widest(*operands)
    return pow(*[converted(each, dtype) for each in operands])


@method
def float_power_(self: Tensor, exponent: Operand) -> Tensor:
    """As `float_power`, but in place."""
    dtype = _widest(self, operand(exponent))
    if self.dtype is not dtype:
        raise RuntimeError(
            f"the base given to float_power_ has dtype {self.dtype._legacy_name} but the "
            f"operation's result requires dtype {dtype._legacy_name}"
        )
    return self.pow_(converted(operand(exponent), dtype))


@function_and_method
def positive(input: Tensor) -> Tensor:
    """`input` itself."""
    if input.dtype is dtypes.bool:
        raise RuntimeError("The `+` operator, on a bool tensor is not supported.")
    return input


@checked
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    return shown_as(sub(other, input, alpha=alpha), "RsubBackward1")


@method
def __rdiv__(self: Tensor, other: Operand) -> Tensor:
    return self.__rtruediv__(other)


arccosh = also_named(acosh, "arccosh")
arcsinh = also_named(asinh, "arcsinh")
arctanh = also_named(atanh, "arctanh")
arccos = also_named(acos, "arccos")
arcsin = also_named(asin, "arcsin")
arctan = also_named(atan, "arctan")
arctan2 = also_named(atan2, "arctan2")
