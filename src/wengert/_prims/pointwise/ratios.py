"""Functions of ratios and probabilities, whose values and slopes survive at extreme sizes."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from wengert._core.op import Value
from wengert._prims.families import Elementwise
from wengert._prims.pointwise.arithmetic import absolute, keep, maximum, minimum, where
from wengert._prims.pointwise.math import log1p, sqrt
from wengert._prims.shape.copies import numpy_dtype


def where_rarely(condition: Value, rare: Callable[[], Value], usual: Value) -> Value:
    """`where(condition, rare(), usual)`. On bare arrays, `rare` runs only if it is needed."""
    if isinstance(condition, (np.ndarray, np.bool_)) and not np.count_nonzero(condition):
        return usual
    return where(condition, rare(), usual)


# A division whose rule for b multiplies before it divides. The product is the slope in `log(b)`,
# which stays moderate where `a / b / b` does not, and is 0 where the result has saturated. A finite
# `out` is never masked, because the rule must keep its own slope in v at v = 0.
ratio = Elementwise(
    "ratio",
    lambda a, b: a / b,
    node_name="DivBackward0",
    decompose=lambda a, b: a / b,
    spares=("out",),
    a=lambda v, b: v / b,
    b=lambda v, b, out: -(v * keep(out, (v != 0) | (absolute(out) < math.inf))) / b,
)


def _log_ratio(a: Value, b: Value) -> Value:
    gap, low = a - b, minimum(a, b)
    excess = absolute(gap) / low
    overflows = excess == math.inf  # then the ratio of the roots does not
    size = log1p(where(overflows, sqrt(absolute(gap)) / sqrt(low), excess))
    size = where(overflows, 2 * size, size)
    return where(gap < 0, -size, size)


def _log_ratio_kernel(a: Value, b: Value) -> Value:
    gap = a - b
    size = np.log1p(abs(gap) / np.minimum(a, b))
    return _log_ratio(a, b) if np.count_nonzero(size == math.inf) else np.copysign(size, gap)


# `log(a / b)`, which also keeps its digits where a and b are close.
log_ratio = Elementwise(
    "log_ratio",
    _log_ratio_kernel,
    decompose=_log_ratio,
    a=lambda v, a: v / a,
    b=lambda v, b: -v / b,
)


def _log1p_square(a: Value, b: Value) -> Value:
    z = a / b
    square = z * z
    overflows = square == math.inf  # then its fourth root does not
    size = log1p(where_rarely(overflows, lambda: sqrt(absolute(a)) / sqrt(b), square))
    return where_rarely(overflows, lambda: 4 * size, size)


def _rescaled(a: Value, b: Value) -> tuple[Value, Value, Value]:
    """`a` and `a**2 + b**2` in units of the longer side, and that side."""
    longer = maximum(absolute(a), b)
    x, y = a / longer, b / longer
    return x, x * x + y * y, longer


def _log1p_square_in_a(v: Value, a: Value, b: Value) -> Value:
    x, square, longer = _rescaled(a, b)
    return v * x * (2 / square) / longer


def _log1p_square_in_b(v: Value, a: Value, b: Value) -> Value:
    x, square, _ = _rescaled(a, b)
    return v * x * x * (-2 / square) / b


# `log(1 + (a / b)**2)` for a positive b.
log1p_square = Elementwise(
    "log1p_square",
    _log1p_square,
    decompose=_log1p_square,
    a=_log1p_square_in_a,
    b=_log1p_square_in_b,
)


def _clamp_certainty(p: Value) -> Value:
    limits = np.finfo(numpy_dtype(p))
    eps, raised = float(limits.eps), maximum(p, float(limits.tiny))  # or 1 / p might overflow
    return where_rarely((p <= 0) | (p >= 1), lambda: minimum(maximum(p, eps), 1 - eps), raised)


# Moves the probabilities 0 and 1 inwards by a rounding error, and leaves those between them.
clamp_certainty = Elementwise(
    "clamp_certainty",
    _clamp_certainty,
    node_name="ClampBackward1",
    decompose=_clamp_certainty,
    p=lambda v, p, out: keep(v, out == p),
)
