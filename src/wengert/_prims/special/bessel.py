"""Bessel and Airy functions. Each derivative is made of the same function at other orders."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from wengert._core.op import Op
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise
from wengert._prims.special.gamma_erf import scipy_special


class Kind(NamedTuple):
    """SciPy's names for a family, and the signs in `2 f'(n) = below f(n - 1) + above f(n + 1)`."""

    low_orders: tuple[str, str]
    any_order: str
    below: int
    above: int
    growth: int = 0  # the function is scaled by `exp(growth * abs(x))`


FIRST = Kind(("j0", "j1"), "jv", 1, -1)
SECOND = Kind(("y0", "y1"), "yn", 1, -1)
MODIFIED_FIRST = Kind(("i0", "i1"), "iv", 1, 1)
MODIFIED_SECOND = Kind(("k0", "k1"), "kv", -1, -1)
SCALED_FIRST = Kind(("i0e", "i1e"), "ive", 1, 1, growth=-1)
SCALED_SECOND = Kind(("k0e", "k1e"), "kve", -1, -1, growth=1)

# SciPy gives up on general orders at large x. Going up from the low orders is stable there.
_LARGE = 1e3


def _wide_bessel(x: Array, kind: Kind, order: int) -> Any:
    if order < 2:
        return getattr(scipy_special(), kind.low_orders[order])(x)
    result = getattr(scipy_special(), kind.any_order)(order, x)
    if kind.below == 1 == kind.above:  # SciPy gives NaN where these underflow
        result = np.where(abs(x) < 1e-200, 0.0, result)
    large = abs(x) > _LARGE
    if not large.any():
        return result
    lower, middle = (_wide_bessel(x, kind, order - step) for step in (2, 1))
    return np.where(large, kind.above * (kind.below * lower - 2 * (order - 1) / x * middle), result)


# From here on, so many terms of a scaled function's asymptotic series give every digit.
_FAR, _TERMS = 25.0, 30


def _asymptotic(x: Array, kind: Kind, order: int, derivative: int) -> Any:
    size, total = abs(x), np.zeros_like(x)
    term = math.sqrt(math.pi**kind.growth / 2) * size ** (-0.5 - derivative)
    for k in range(_TERMS):
        total = total + term * math.prod(-0.5 - k - step for step in range(derivative))
        term = term * (kind.growth * (4 * order**2 - (2 * k + 1) ** 2) / (8 * k + 8)) / size
    return total * np.sign(x) ** (order + derivative)


def _wide_derivative(x: Array, kind: Kind, order: int, derivative: int) -> Any:
    if not derivative:
        return _wide_bessel(x, kind, order)
    slope = kind.above * _wide_derivative(x, kind, order + 1, derivative - 1)
    if order:  # at order 0, the two terms are equal
        slope = (slope + kind.below * _wide_derivative(x, kind, order - 1, derivative - 1)) / 2
    if not kind.growth:
        return slope
    return slope + kind.growth * np.sign(x) * _wide_derivative(x, kind, order, derivative - 1)


def _bessel(x: Array, kind: Kind, order: int, derivative: int) -> Any:
    wide = np.asarray(x, np.float64)
    result = np.asarray(_wide_derivative(wide, kind, order, derivative))
    # Far out, the two terms of a scaled function's slope cancel.
    if derivative and kind.growth and (far := (abs(wide) > _FAR) & (result == result)).any():
        result[far] = _asymptotic(wide[far], kind, order, derivative)
    return result.astype(x.dtype)


bessel: Op = Elementwise(
    "bessel",
    _bessel,
    params=("kind", "order", "derivative"),
    x=lambda v, x, kind, order, derivative: v * bessel(x, kind, order, derivative + 1),
)


def _airy(x: Array, slope: bool) -> Any:
    # Both are 0 from 200 on, but SciPy gives NaN beyond a million.
    wide = np.where((x > 200) & (x < math.inf), 200.0, x).astype(np.float64)
    return scipy_special().airy(wide)[slope].astype(x.dtype)


# Ai, or its derivative. They are linked by Ai'' = x Ai.
airy: Op = Elementwise(
    "airy",
    _airy,
    params=("slope",),
    x=lambda v, x, slope: v * (x * airy(x, False) if slope else airy(x, True)),
)
