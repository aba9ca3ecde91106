"""Bessel and Airy functions. Each derivative is made of the same function at other orders."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise
from wengert._prims.pointwise.arithmetic import sign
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
    large = abs(x) > _LARGE
    if not large.any():
        return result
    lower, middle = (_wide_bessel(x, kind, order - step) for step in (2, 1))
    return np.where(large, kind.above * (kind.below * lower - 2 * (order - 1) / x * middle), result)


def _bessel_rule(v: Value, x: Value, out: Value, kind: Kind, order: int) -> Value:
    slope = kind.above * bessel(x, kind, order + 1)
    if order:  # at order 0, the two terms are equal
        slope = (slope + kind.below * bessel(x, kind, order - 1)) / 2
    return v * (slope + kind.growth * sign(x) * out if kind.growth else slope)


bessel: Op = Elementwise(
    "bessel",
    lambda x, kind, order: _wide_bessel(x.astype(np.float64), kind, order).astype(x.dtype),
    params=("kind", "order"),
    x=_bessel_rule,
)

# Ai, or its derivative. They are linked by Ai'' = x Ai.
airy: Op = Elementwise(
    "airy",
    lambda x, slope: scipy_special().airy(x.astype(np.float64))[slope].astype(x.dtype),
    params=("slope",),
    x=lambda v, x, slope: v * (x * airy(x, False) if slope else airy(x, True)),
)
