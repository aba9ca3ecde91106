"""Powers, exponentials, logarithms, and the trigonometric and hyperbolic functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise, Holomorphic
from wengert._prims.pointwise.arithmetic import absolute, flat, keep, maximum, where
from wengert._prims.pointwise.complex import magnitude
from wengert._prims.reduce.kernels import out_of_range
from wengert._prims.shape.copies import clone, full, is_complex, numpy_dtype, real

LN2, LN10 = math.log(2), math.log(10)


sqrt: Op = Holomorphic("sqrt", np.sqrt, x=lambda v, out: v / (2 * out))
# These two rules take one factor at a time, since a power of `out` may be out of range.
rsqrt: Op = Holomorphic(
    "rsqrt",
    lambda x: 1 / np.sqrt(x),
    decompose=lambda x: 1 / sqrt(x),
    x=lambda v, out: -0.5 * v * out * out * out,
)
reciprocal: Op = Holomorphic(
    "reciprocal", lambda x: 1 / x, decompose=lambda x: 1 / x, x=lambda v, out: -v * out * out
)

exp: Op = Holomorphic("exp", np.exp, x=lambda v, out: v * out)
expm1: Op = Holomorphic("expm1", np.expm1, x=lambda v, out: v * (out + 1))
log: Op = Holomorphic("log", np.log, x=lambda v, x: v / x)


def _log1p(x: Array) -> Any:
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy's loses the real part near 0, which is half the logarithm of |1 + x|**2.
    result = np.log(1 + x)
    near_zero = np.log1p(x.real * (2 + x.real) + x.imag * x.imag) / 2 + 1j * result.imag
    return np.where(np.abs(x) < 0.5, near_zero, result)


log1p: Op = Holomorphic("log1p", _log1p, node_name="Log1PBackward0", x=lambda v, x: v / (x + 1))
log2: Op = Holomorphic("log2", np.log2, x=lambda v, x: v / (x * LN2))
log10: Op = Holomorphic("log10", np.log10, x=lambda v, x: v / (x * LN10))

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
tan: Op = Holomorphic(
    "tan", np.tan, decompose=lambda x: sin(x) / cos(x), x=lambda v, out: v * (1 + out * out)
)


def _one_minus_square(x: Value) -> Value:
    return (1 - x) * (1 + x)


# The factors keep its digits near 1, and a rule of its own keeps those of its slope near 0.
one_minus_square = Elementwise(
    "one_minus_square", _one_minus_square, decompose=_one_minus_square, x=lambda v, x: -2 * v * x
)


# The square of a complex number turns to NaN where it overflows, so these two never form it.
def _asin_rule(v: Value, x: Value) -> Value:
    return v / (sqrt(1 - x) * sqrt(1 + x)) if is_complex(x) else v / sqrt(one_minus_square(x))


def _atanh_rule(v: Value, x: Value) -> Value:
    return v / (1 - x) / (1 + x) if is_complex(x) else v / one_minus_square(x)


def _atan_rule(v: Value, x: Value) -> Value:
    return _atanh_rule(v, x * 1j) if is_complex(x) else v / (1 + x * x)


def _half_exp(size: Value) -> Value:
    root = exp(size * 0.5)  # `exp(size)` overflows a little before its half does
    return root * 0.5 * root


def _sinh(x: Value) -> Value:
    size = absolute(x)
    grown = expm1(size)
    return _with_sign_of(x, where(size > 80, _half_exp(size), (grown + grown / (grown + 1)) * 0.5))


def _cosh(x: Value) -> Value:
    size = absolute(x)
    grown = exp(size)
    return where(size > 80, _half_exp(size), grown * 0.5 + 0.5 / grown)


asin: Op = Holomorphic(
    "asin", np.arcsin, decompose=lambda x: atan2(x, sqrt(one_minus_square(x))), x=_asin_rule
)
acos: Op = Holomorphic(
    "acos",
    np.arccos,
    decompose=lambda x: atan2(sqrt(one_minus_square(x)), x),
    x=lambda v, x: _asin_rule(-v, x),
)
atan: Op = Holomorphic("atan", np.arctan, decompose=lambda x: atan2(x, 1.0), x=_atan_rule)
sinh: Op = Holomorphic("sinh", np.sinh, decompose=_sinh, x=lambda v, x: v * cosh(x))
cosh: Op = Holomorphic("cosh", np.cosh, decompose=_cosh, x=lambda v, x: v * sinh(x))
tanh: Op = Holomorphic("tanh", np.tanh, x=lambda v, out: v * (1 - out * out))


def _hypot_kernel(a: Any, b: Any) -> Any:
    """NumPy's takes five times as long as the plain formula, so it gets only what that loses."""
    if np.size(a) <= 8 * _SHORT:
        return np.hypot(a, b)
    squares = a * a + b * b
    result, doubtful = np.sqrt(squares), out_of_range(squares, small=True)
    return result if doubtful is None else np.hypot(a, b, result, where=doubtful)


def _hypot(a: Value, b: Value) -> Value:
    a, b = absolute(a), absolute(b)
    longer, far = maximum(a, b), 2.0 ** (48 if a.dtype.itemsize == 4 else 384)

    def by_size(if_large: float, if_small: float) -> Value:
        one = full(longer, longer.shape, 1, numpy_dtype(a))
        return where(longer > far, if_large, where(longer < 1 / far, if_small, one))

    # Powers of two, which scale exactly, bring the squares into range.
    scale, unit = by_size(far**-2, far**2), by_size(far**2, far**-2)
    result = sqrt(power(a * scale, 2) + power(b * scale, 2)) * unit
    return where((a == math.inf) | (b == math.inf), math.inf, result)  # even beside a NaN


hypot = Elementwise(
    "hypot",
    _hypot_kernel,
    decompose=_hypot,
    a=lambda v, a, out: v * (a / out),
    b=lambda v, b, out: v * (b / out),
)


def _over_squared_radius(side: Value, a: Value, b: Value) -> Value:
    radius = hypot(a, b)
    return keep(side / radius / radius, radius != 0)  # the origin passes no gradient


atan2: Op = Elementwise(
    "atan2",
    np.arctan2,
    a=lambda v, a, b: v * _over_squared_radius(b, a, b),
    b=lambda v, a, b: -v * _over_squared_radius(a, a, b),
)


sigmoid: Op = Holomorphic(
    "sigmoid",
    lambda x: 1.0 / (1.0 + np.exp(-x)),
    decompose=lambda x: 1 / (1 + exp(-x)),
    x=lambda v, out: v * (1.0 - out) * out,
)

# The sigmoid for rules. Its own rule takes `1 - out` from x, so curvature survives in both tails.
logistic: Op = Elementwise(
    "sigmoid",
    sigmoid.kernel,
    decompose=sigmoid.decompose,
    x=lambda v, x, out: v * out * logistic(-x),
)

logaddexp = Elementwise(
    "logaddexp",
    np.logaddexp,
    # Equal infinities would make a - b NaN, so ties take their own branch.
    decompose=lambda a, b: where(a == b, a + LN2, maximum(a, b) + log1p(exp(-absolute(a - b)))),
    a=lambda v, a, b: v * logistic(a - b),
    b=lambda v, a, b: v * logistic(b - a),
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
    symbol="**",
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
    "power", _power, params=("exponent",), node_name="PowBackward0", decompose=_power, x=_power_rule
)

_HUGE = 2.0**28  # from here on, 1 is lost beside a square, which may overflow


def _with_sign_of(x: Value, size: Value) -> Value:
    return where(x > 0, size, where(x < 0, -size, x))


def _asinh(x: Value) -> Value:
    size = absolute(x)
    moderate = log1p(size + x * x / (1 + sqrt(1 + x * x)))
    return _with_sign_of(x, where(size > _HUGE, log(size) + LN2, moderate))


def _acosh(x: Value) -> Value:
    return where(x > _HUGE, log(x) + LN2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))


def _atanh(x: Value) -> Value:
    size = absolute(x)
    return _with_sign_of(x, 0.5 * log1p(2 * size / (1 - size)))


def _asinh_rule(v: Value, x: Value) -> Value:
    return _asin_rule(v, x * 1j) if is_complex(x) else v / hypot(x, 1.0)


def _acosh_rule(v: Value, x: Value) -> Value:
    # One root of the product would overflow, and take the wrong branch in the left half-plane.
    x = x if is_complex(x) else absolute(x)  # as in PyTorch, the slope is finite below -1
    return v / (sqrt(x - 1) * sqrt(x + 1))


asinh: Op = Holomorphic("asinh", np.arcsinh, decompose=_asinh, x=_asinh_rule)
acosh: Op = Holomorphic("acosh", np.arccosh, decompose=_acosh, x=_acosh_rule)
atanh: Op = Holomorphic("atanh", np.arctanh, decompose=_atanh, x=_atanh_rule)

exp2: Op = Holomorphic(
    "exp2", np.exp2, decompose=lambda x: pow_tensor(2.0, x), x=lambda v, out: v * out * LN2
)

logaddexp2 = Elementwise(
    "logaddexp2",
    np.logaddexp2,
    decompose=lambda a, b: where(
        a == b, a + 1, maximum(a, b) + log1p(exp(-LN2 * absolute(a - b))) / LN2
    ),
    a=lambda v, a, b: v * logistic((a - b) * LN2),
    b=lambda v, a, b: v * logistic((b - a) * LN2),
)


def polynomial(x: Value, highest_first: Sequence[float]) -> Value:
    if len(highest_first) > 8:  # a CPU overlaps short chains
        even, odd = highest_first[::-2][::-1], highest_first[-2::-2][::-1]
        square = x * x
        return polynomial(square, odd) * x + polynomial(square, even)
    result = highest_first[0]
    for coefficient in highest_first[1:]:
        result = result * x + coefficient
    return result


# The derivative of sin(x) / x, over x, as a polynomial in x * x. It serves for abs(x) < 1.
_SLOPE_SERIES = [(-1) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(10, 0, -1)]


def _sine_ratio(x: Value) -> Value:
    return where(x == 0, 1.0, sin(x) / x)


def _sine_ratio_rule(v: Value, x: Value, out: Value) -> Value:
    near = magnitude(x) < 1  # where the closed form cancels
    small = keep(x, near)
    series = small * polynomial(small * small, _SLOPE_SERIES)
    return v * where(near, series, (cos(x) - out) / where(near, 1.0, x))


sine_ratio: Op = Holomorphic(
    "sine_ratio",
    _sine_ratio,
    node_name="SincBackward0",
    spares=("out",),
    decompose=_sine_ratio,
    x=_sine_ratio_rule,
)


def _logit(x: Value) -> Value:
    return log(x / (1 - x))


logit: Op = Elementwise(
    "logit",
    _logit,
    decompose=_logit,
    x=lambda v, x: where((x >= 0) & (x <= 1), v / (x * (1 - x)), math.nan),
)


def _times_logarithm(name: str, logarithm: Op, pole: float, node_name: str) -> Op:
    """`x * logarithm(y)`, which is 0 wherever x is, and has a slope of 0 in y there."""

    def product(x: Value, y: Value) -> Value:
        return keep(x * logarithm(y), (x != 0) | (y != y))

    def usable(x: Value, y: Value) -> Value:
        return where((x == 0) & (y <= pole), pole + 1, y)

    return Elementwise(
        name,
        product,
        node_name=node_name,
        decompose=product,
        x=lambda v, x, y: v * logarithm(usable(x, y)),
        y=lambda v, x, y: v * x / (usable(x, y) - pole),
    )


xlogy = _times_logarithm("xlogy", log, 0.0, "XlogyBackward0")
xlog1py = _times_logarithm("xlog1py", log1p, -1.0, "SpecialXlog1PyBackward0")


def _entropy(x: Value) -> Value:
    return where(x < 0, -math.inf, keep(-x * log(x), x != 0))


entr = Elementwise(
    "entr",
    _entropy,
    node_name="SpecialEntrBackward0",
    decompose=_entropy,
    x=lambda v, x: -v * (1 + log(x)),
)
