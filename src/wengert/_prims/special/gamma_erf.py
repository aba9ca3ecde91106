"""The gamma and error functions and their kin, on SciPy's kernels."""

from __future__ import annotations

import functools
import importlib
import math
from typing import Any, NoReturn

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise
from wengert._prims.pointwise.arithmetic import where
from wengert._prims.pointwise.math import exp
from wengert._prims.special import decompositions
from wengert._prims.special.decompositions import SQRT_HALF

_SQRT_PI, _SQRT_2PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)


@functools.cache
def scipy_special() -> Any:
    return importlib.import_module("scipy.special")


def _from_scipy(name: str) -> Rule:
    """SciPy's function of arrays of one dtype, which the result keeps."""

    def kernel(*arrays: Array) -> Any:
        # Some of its float32 loops lose digits.
        function = getattr(scipy_special(), name)
        return function(*arrays, dtype=np.float64).astype(arrays[0].dtype, copy=False)

    return kernel


def missing_slope(name: str, argument: str) -> NoReturn:
    raise NotImplementedError(
        f"the derivative for '{name}' in its {argument} is not implemented. "
        "Pass that as a constant."
    )


# Error functions

erf = Elementwise(
    "erf",
    lambda x: scipy_special().erf(x).astype(x.dtype, copy=False),
    x=lambda v, x: v * (2 / _SQRT_PI) * exp(-(x * x)),
)
erfc = Elementwise(
    "erfc",
    _from_scipy("erfc"),
    decompose=decompositions.erfc,
    x=lambda v, x: v * (-2 / _SQRT_PI) * exp(-(x * x)),
)
erfinv = Elementwise(
    "erfinv",
    _from_scipy("erfinv"),
    decompose=decompositions.erfinv,
    spares=("out",),
    x=lambda v, out: v * (_SQRT_PI / 2) * exp(out * out),
)
ndtr = Elementwise(
    "ndtr",
    _from_scipy("ndtr"),
    node_name="SpecialNdtrBackward0",
    decompose=decompositions.ndtr,
    spares=("x",),
    x=lambda v, x: v / _SQRT_2PI * exp(-0.5 * x * x),
)
ndtri = Elementwise(
    "ndtri",
    _from_scipy("ndtri"),
    node_name="SpecialNdtriBackward0",
    decompose=decompositions.ndtri,
    x=lambda v, out: v * _SQRT_2PI * exp(0.5 * out * out),
)

# From here on, so many steps of the continued fraction give every digit.
_FAR, _STEPS = 8.0, 16


def _hazard_excess(x: Value) -> Value:
    """`hazard(x) - x` from `_FAR` on, where that difference would cancel."""
    denominator = x = where(x > _FAR, x, _FAR)
    for step in range(_STEPS, 1, -1):
        denominator = x + step / denominator
    return 1 / denominator


def _erfcx_rule(v: Value, x: Value, out: Value) -> Value:
    scaled = x / SQRT_HALF
    far = out * _hazard_excess(scaled) / -SQRT_HALF
    return v * where(scaled > _FAR, far, 2 * x * out - 2 / _SQRT_PI)


erfcx = Elementwise(
    "erfcx",
    _from_scipy("erfcx"),
    node_name="SpecialErfcxBackward0",
    decompose=decompositions.erfcx,
    x=_erfcx_rule,
)


def _hazard(x: Value) -> Value:
    return 2 / _SQRT_2PI / erfcx(x * SQRT_HALF)


# The normal density over the probability above x. Neither is formed, as both underflow.
hazard = Elementwise(
    "hazard",
    _hazard,
    decompose=_hazard,
    x=lambda v, x, out: v * out * where(x > _FAR, _hazard_excess(x), out - x),
)
log_ndtr = Elementwise(
    "log_ndtr",
    _from_scipy("log_ndtr"),
    node_name="SpecialLogNdtrBackward0",
    decompose=decompositions.log_ndtr,
    x=lambda v, x: v * hazard(-x),
)

# Gamma functions

_gammaln = _from_scipy("gammaln")


def _polygamma(x: Array, order: int) -> Any:
    special = scipy_special()
    factor = (-1) ** (order + 1) * special.gamma(order + 1)
    return (factor * special.zeta(order + 1, x.astype(np.float64))).astype(x.dtype)


polygamma: Op = Elementwise(
    "polygamma",
    _polygamma,
    params=("order",),
    decompose=lambda x, order: decompositions.trigamma(x) if order == 1 else None,
    x=lambda v, x, order: v * polygamma(x, order + 1),
)
digamma = Elementwise(
    "digamma",
    _from_scipy("psi"),
    decompose=decompositions.digamma,
    x=lambda v, x: v * polygamma(x, 1),
)
lgamma = Elementwise(
    "lgamma",
    lambda x: _gammaln(np.where(x == -math.inf, math.inf, x)),
    decompose=decompositions.lgamma,
    x=lambda v, x: v * digamma(x),
)


def _zeta(power: Array, shift: Array) -> Any:
    wide = [each.astype(np.float64) for each in (power, shift)]
    return scipy_special().zeta(*wide).astype(power.dtype)


zeta: Op = Elementwise(
    "zeta",
    _zeta,
    node_name="SpecialZetaBackward0",
    power=lambda v: missing_slope("zeta", "first argument"),
    shift=lambda v, power, shift: -v * power * zeta(power + 1, shift),
)
