"""Means of squares, and their roots. Each is right wherever it fits, even if the squares do not.

They take float32 or float64. Norms, variances and normalizations are built on them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array, Shape
from wengert._prims.families import Reduction
from wengert._prims.pointwise.arithmetic import absolute, keep, maximum, where
from wengert._prims.pointwise.math import reciprocal, sqrt
from wengert._prims.reduce.kernels import SMALL_SQUARES, add_up_products, out_of_range
from wengert._prims.reduce.reductions import sum_over
from wengert._prims.shape.copies import cast, cast_like, numpy_dtype

# The units in which float64 elements are measured if their squares overflow, or underflow.
_LARGE_UNIT, _SMALL_UNIT = 2.0**640, 2.0**-768
# In the large unit, this has the smallest square that is not subnormal, and so not slow.
_FLOOR = 2.0**129


def _squares_in_units(x: Value, dims: Shape, keepdim: bool, small: bool) -> tuple[Value, Value]:
    """The sum of squares as `total * unit**2`, in float64. A `small` sum keeps its digits.

    All the candidates are summed in one pass over x, since native code does not branch.
    """

    def total_of(terms: Value) -> Value:
        return sum_over(terms * terms, dims, keepdim)

    if x.dtype.itemsize == 4:
        return total_of(cast(x, np.dtype(np.float64))), 1.0
    total = total_of(x)
    overflows = total == math.inf
    large = total_of(maximum(absolute(x), _FLOOR) * (1 / _LARGE_UNIT))
    unit = maximum(cast_like(overflows, x) * _LARGE_UNIT, 1.0)
    if small:
        underflows = total < SMALL_SQUARES[8]
        total = where(underflows, total_of(x * (1 / _SMALL_UNIT)), total)
        unit = where(underflows, _SMALL_UNIT, unit)
    return where(overflows, large, total), unit


def _mean_square(x: Value, dims: Shape, keepdim: bool, divisor: float) -> Value:
    total, unit = _squares_in_units(x, dims, keepdim, small=False)
    return cast_like(total / divisor * unit * unit, x)


def _root_mean_square(x: Value, dims: Shape, keepdim: bool, divisor: float, eps: float) -> Value:
    total, unit = _squares_in_units(x, dims, keepdim, small=abs(eps) < SMALL_SQUARES[8])
    mean = total / divisor
    return cast_like(sqrt(mean + eps / unit / unit if eps else mean) * unit, x)


def _mended(result: Any, doubtful: Any, x: Array, dims: Shape, careful: Rule, *params: Any) -> Any:
    """The result of plain squares, but that of `careful` where it is doubtful."""
    others = [dim for dim in range(x.ndim) if dim not in dims]
    rows = x.transpose(*others, *dims)[doubtful.reshape([x.shape[dim] for dim in others])]
    if rows.any():  # most often they hold only zeros
        result = np.asarray(result)
        result[doubtful] = careful(rows, tuple(range(1, rows.ndim)), False, *params)
    return result


def _mean_square_kernel(x: Array, dims: Shape, keepdim: bool, divisor: float) -> Any:
    mean = add_up_products(x, x, dims, keepdim) / divisor
    doubtful = out_of_range(mean, small=False)
    return mean if doubtful is None else _mended(mean, doubtful, x, dims, _mean_square, divisor)


def _root_kernel(x: Array, dims: Shape, keepdim: bool, divisor: float, eps: float) -> Any:
    mean = add_up_products(x, x, dims, keepdim)
    if divisor != 1:
        mean /= divisor
    if eps:
        mean += eps
    root, doubtful = np.sqrt(mean), out_of_range(mean, small=eps < SMALL_SQUARES[x.itemsize])
    if doubtful is None:
        return root
    return _mended(root, doubtful, x, dims, _root_mean_square, divisor, eps)


def _root_rule(v: Value, x: Value, out: Value, divisor: float) -> Value:
    # The slope counts as 0 at the kink, and so close to it that the reciprocal could overflow.
    at_kink = out < float(np.finfo(numpy_dtype(out)).tiny)
    direction = x * reciprocal(where(at_kink, 1.0, out))
    return keep(v if divisor == 1 else v / divisor, ~at_kink) * direction


# `sum(x**2) / divisor`
mean_square = Reduction(
    "mean_square",
    _mean_square_kernel,
    params=("divisor",),
    decompose=_mean_square,
    x=lambda v, x, divisor: v / (divisor / 2) * x,
)
# `sqrt(sum(x**2) / divisor + eps)`
root_mean_square = Reduction(
    "root_mean_square",
    _root_kernel,
    params=("divisor", "eps"),
    decompose=_root_mean_square,
    x=_root_rule,
)


def _mean_squared_error(a: Value, b: Value, count: int) -> Value:
    return mean_square(a - b, tuple(range(a.ndim)), False, count)


def _error_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    (of_a, of_b), (a, b) = tangents, args
    change = -of_b if of_a is None else of_a if of_b is None else of_a - of_b
    return sum_over(change / (params[0] / 2) * (a - b), tuple(range(a.ndim)), False)


# Of two tensors of one shape. It is one node, as in PyTorch, whose first tutorial walks its graph.
mean_squared_error = Op(
    "mse_loss",
    _mean_squared_error,
    params=("count",),
    decompose=_mean_squared_error,
    jvp=_error_jvp,
    spares=("a", "b"),
    a=lambda v, a, b, count: v / (count / 2) * (a - b),
    b=lambda v, a, b, count: v / (count / 2) * (b - a),
)
