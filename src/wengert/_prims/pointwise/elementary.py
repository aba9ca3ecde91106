"""The less common elementary functions, which a composite would get wrong at some edge."""

from __future__ import annotations

import math

import numpy as np

from wengert._core.op import Op, Value
from wengert._prims.families import Elementwise, Holomorphic
from wengert._prims.pointwise.arithmetic import absolute, keep, maximum, minimum, where
from wengert._prims.pointwise.complex import magnitude
from wengert._prims.pointwise.math import (
    LN2,
    cos,
    exp,
    log,
    log1p,
    pow_tensor,
    rsqrt,
    sigmoid,
    sin,
    sqrt,
)
from wengert._prims.shape.copies import is_complex
from wengert._prims.special.decompositions import polynomial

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


def _acosh_rule(v: Value, x: Value) -> Value:
    # One root of the product would take the wrong branch in the left half-plane.
    return v / (sqrt(x - 1) * sqrt(x + 1)) if is_complex(x) else v * rsqrt((x - 1) * (x + 1))


asinh: Op = Holomorphic("asinh", np.arcsinh, lower=_asinh, x=lambda v, x: v * rsqrt(x * x + 1))
acosh: Op = Holomorphic("acosh", np.arccosh, lower=_acosh, x=_acosh_rule)
atanh: Op = Holomorphic("atanh", np.arctanh, lower=_atanh, x=lambda v, x: v / ((1 - x) * (1 + x)))

exp2: Op = Holomorphic(
    "exp2", np.exp2, lower=lambda x: pow_tensor(2.0, x), x=lambda v, out: v * out * LN2
)

logaddexp2 = Elementwise(
    "logaddexp2",
    np.logaddexp2,
    lower=lambda a, b: where(
        a == b, a + 1, maximum(a, b) + log1p(exp(-LN2 * absolute(a - b))) / LN2
    ),
    a=lambda v, a, b: v * sigmoid((a - b) * LN2),
    b=lambda v, a, b: v * sigmoid((b - a) * LN2),
)


def _hypot(a: Value, b: Value) -> Value:
    a, b = absolute(a), absolute(b)
    longer = maximum(a, b)
    ratio = keep(minimum(a, b) / longer, longer != 0)
    return where((a == math.inf) | (b == math.inf), math.inf, longer * sqrt(1 + ratio * ratio))


hypot = Elementwise(
    "hypot",
    np.hypot,
    lower=_hypot,
    a=lambda v, a, out: v * (a / out),
    b=lambda v, b, out: v * (b / out),
)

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
    "sine_ratio", _sine_ratio, node_name="SincBackward0", lower=_sine_ratio, x=_sine_ratio_rule
)


def _logit(x: Value) -> Value:
    return log(x / (1 - x))


logit: Op = Elementwise(
    "logit",
    _logit,
    lower=_logit,
    x=lambda v, x, out: where(out == out, v / (x * (1 - x)), math.nan),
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
        lower=product,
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
    lower=_entropy,
    x=lambda v, x: -v * (1 + log(x)),
)
