"""The normal distribution function as `gelu` needs it: quickly, and with a small absolute error."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wengert._core.op import Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise
from wengert._prims.pointwise.math import exp, polynomial
from wengert._prims.shape.copies import numpy_dtype
from wengert._prims.special.gamma_erf import erf

# The function is 1 / (1 + exp(x * P(x * x))), where a minimax fit of P leaves an error of 3e-8.
# P falls steadily beyond the range of the fit, 0 to 6.5, so the tails need no clamp.
_FIT = (
    -3.51234123e-09,
    2.64526671e-07,
    -7.92948875e-06,
    1.10612387e-04,
    6.51899517e-05,
    -7.26661691e-02,
    -1.59576988,
)
_HIGHEST, *_MIDDLE, _CONSTANT = (np.array(coefficient, np.float32) for coefficient in _FIT)
_BLOCK = 1 << 16  # elements, which stay in the cache through all the passes


def _by_erf(x: Value) -> Value:
    return 0.5 * (1 + erf(x * math.sqrt(0.5)))


def _decomposition(x: Value) -> Value:
    if numpy_dtype(x).char != "f":
        return _by_erf(x)
    return 1 / (exp(polynomial(x * x, _FIT) * x) + 1)


def _fill(result: Array, x: Array) -> None:
    square = np.square(x)
    np.multiply(square, _HIGHEST, result)
    for coefficient in _MIDDLE:
        result += coefficient
        result *= square
    result += _CONSTANT
    result *= x
    np.exp(result, result)
    result += 1.0
    np.reciprocal(result, result)


def _normal_cdf(x: Array) -> Any:
    """SciPy's `erf` takes one element at a time. These passes take a sixth as long in all."""
    if x.dtype.char != "f":
        return _by_erf(x)
    result = np.empty_like(x)
    # Both follow the order of x's memory, and the first is a view.
    target, source = result.ravel("K"), x.ravel("K")
    if result.strides != x.strides:
        result[...] = x
        source = target.copy()
    for start in range(0, x.size, _BLOCK):
        _fill(target[start : start + _BLOCK], source[start : start + _BLOCK])
    return result


normal_cdf = Elementwise(
    "normal_cdf",
    _normal_cdf,
    decompose=_decomposition,
    x=lambda v, x: v * (exp(-0.5 * (x * x)) * (1 / math.sqrt(2 * math.pi))),
)
