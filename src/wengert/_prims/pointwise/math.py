"""Powers and the transcendental functions, element by element."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise, Holomorphic
from wengert._prims.pointwise.arithmetic import absolute, flat, keep, maximum, where
from wengert._prims.shape.copies import clone, is_complex, real

LN2, LN10 = math.log(2), math.log(10)

sqrt = Holomorphic("sqrt", np.sqrt, x=lambda v, out: v / (2 * out))
rsqrt = Holomorphic(
    "rsqrt",
    lambda x: 1 / np.sqrt(x),
    lower=lambda x: 1 / sqrt(x),
    x=lambda v, out: -0.5 * v * (out * out * out),
)
reciprocal: Op = Holomorphic(
    "reciprocal", lambda x: 1 / x, lower=lambda x: 1 / x, x=lambda v, out: -v * (out * out)
)

exp = Holomorphic("exp", np.exp, x=lambda v, out: v * out)
expm1 = Holomorphic("expm1", np.expm1, x=lambda v, out: v * (out + 1))
log = Holomorphic("log", np.log, x=lambda v, x: v / x)


def _log1p(x: Array) -> Any:
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy's loses the real part near 0, which is half the logarithm of |1 + x|**2.
    result = np.log(1 + x)
    near_zero = np.log1p(x.real * (2 + x.real) + x.imag * x.imag) / 2 + 1j * result.imag
    return np.where(np.abs(x) < 0.5, near_zero, result)


log1p = Holomorphic("log1p", _log1p, node_name="Log1PBackward0", x=lambda v, x: v / (x + 1))
# No lowering: log(x) / ln 2 would not be exact at powers of the base.
log2 = Holomorphic("log2", np.log2, x=lambda v, x: v / (x * LN2))
log10 = Holomorphic("log10", np.log10, x=lambda v, x: v / (x * LN10))

_SHORT = 64


def _rounded_once(function: np.ufunc) -> Rule:
    """NumPy's float32 form is often a bit off. For a few elements, float64 costs little more."""

    def kernel(x: Array) -> Any:
        if x.size <= _SHORT and x.dtype.char == "f":
            return function(x.astype(np.float64)).astype(np.float32)
        return function(x)

    return kernel


sin: Op = Holomorphic("sin", _rounded_once(np.sin), x=lambda v, x: v * cos(x))
cos: Op = Holomorphic("cos", _rounded_once(np.cos), x=lambda v, x: v * -sin(x))
tan = Holomorphic(
    "tan", np.tan, lower=lambda x: sin(x) / cos(x), x=lambda v, out: v * (1 + out * out)
)
asin = Holomorphic("asin", np.arcsin, x=lambda v, x: v * rsqrt(1 - x * x))
acos = Holomorphic("acos", np.arccos, x=lambda v, x: v * -rsqrt(1 - x * x))
atan = Holomorphic("atan", np.arctan, x=lambda v, x: v / (1 + x * x))
sinh: Op = Holomorphic("sinh", np.sinh, x=lambda v, x: v * cosh(x))
cosh: Op = Holomorphic("cosh", np.cosh, x=lambda v, x: v * sinh(x))
tanh = Holomorphic("tanh", np.tanh, x=lambda v, out: v * (1 - out * out))


def _over_squared_radius(v: Value, a: Value, b: Value) -> Value:
    squared = a * a + b * b
    return v * keep(1 / squared, squared != 0)  # the origin passes no gradient


atan2 = Elementwise(
    "atan2",
    np.arctan2,
    a=lambda v, a, b: _over_squared_radius(v * b, a, b),
    b=lambda v, a, b: _over_squared_radius(-v * a, a, b),
)


def _erf(x: Array) -> Array:
    from scipy import special

    return special.erf(x).astype(x.dtype, copy=False)  # type: ignore[no-any-return]


erf = Elementwise("erf", _erf, x=lambda v, x: v * (2 / math.sqrt(math.pi)) * exp(-(x * x)))


sigmoid = Holomorphic(
    "sigmoid",
    lambda x: 1.0 / (1.0 + np.exp(-x)),
    lower=lambda x: 1 / (1 + exp(-x)),
    x=lambda v, out: v * (1.0 - out) * out,
)

logaddexp = Elementwise(
    "logaddexp",
    np.logaddexp,
    # Equal infinities would make a - b NaN, so ties take their own branch.
    lower=lambda a, b: where(a == b, a + LN2, maximum(a, b) + log1p(exp(-absolute(a - b)))),
    a=lambda v, a, b: v * sigmoid(a - b),
    b=lambda v, a, b: v * sigmoid(b - a),
)


def _pow(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind in "fc":
        return np.power(a, b)
    # NumPy refuses negative integer powers. Rounded toward zero, only those of 1 and -1 are not 0.
    negative = np.less(b, 0)
    return np.power(a, np.where(negative, b & 1, b).astype(np.result_type(a, b))) * (
        ~negative | (np.abs(a) == 1)
    )


def _is_not_negative(x: Value) -> Value:
    return (real(x) >= 0) & (x == real(x)) if is_complex(x) else x >= 0


# Neither 0 * 0**-1 nor 0 * log(0) may leak into a derivative that exists.
pow_tensor: Op = Holomorphic(
    "pow",
    _pow,
    node_name="PowBackward1",
    a=lambda v, a, b: keep(v * (b * pow_tensor(a, b - 1)), b != 0),
    b=lambda v, a, b, out: v * keep(out * log(a), (a != 0) | ~_is_not_negative(b)),
)


def _power(x: Value, exponent: float) -> Value:
    """The usual exponents cost far less than `pow`."""
    if exponent == 2:
        return x * x
    if exponent == 1:
        return clone(x, None)
    if exponent == 3:
        return x * x * x
    if exponent == 4:
        return _power(x * x, 2)
    if exponent == 0.5:
        return sqrt(x)
    if exponent in (-0.5, -1, -2, -3, -4):
        return 1 / (x if exponent == -1 else _power(x, -exponent))
    return pow_tensor(x, exponent)


def _power_rule(v: Value, x: Value, exponent: float) -> Value:
    if exponent == 0:
        return flat(v)
    return v * (exponent * (x if exponent == 2 else power(x, exponent - 1)))


power: Op = Holomorphic(
    "power", _power, params=("exponent",), node_name="PowBackward0", lower=_power, x=_power_rule
)
