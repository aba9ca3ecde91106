"""Euclidean lengths and distances."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise, all_batched, total
from wengert._prims.linalg.matmul import matmul
from wengert._prims.pointwise.arithmetic import keep, where
from wengert._prims.pointwise.math import sqrt
from wengert._prims.reduce.reductions import sum_over
from wengert._prims.shape.views import swap_last


def _length_rule(v: Value, out: Value) -> Value:
    positive = out != 0
    return keep(v / where(positive, 2 * out, 1.0), positive)


# The root of a sum of squares. At 0 its slope is infinite, and counts as 0.
length = Elementwise("length", np.sqrt, decompose=lambda x: sqrt(x), x=_length_rule)

_BLOCK = 1 << 18  # elements of differences to hold at once


def _squared_distances(a: Array, b: Array) -> Array:
    """By a float64 matrix product, and again by differences for the pairs where that cancels."""
    dtype, a, b = a.dtype, a.astype(np.float64), b.astype(np.float64)
    origin = np.nan_to_num(b.mean(-2, keepdims=True), posinf=0, neginf=0)
    near_a, near_b = a - origin, b - origin
    sizes = np.vecdot(near_a, near_a)[..., :, None] + np.vecdot(near_b, near_b)[..., None, :]
    result: Array = np.matmul(-2 * near_a, near_b.mT, order="C")
    result += sizes
    sizes *= 1e-3
    doubtful = np.argwhere(~(result > sizes))
    step = _BLOCK // a.shape[-1] + 1
    for start in range(0, len(doubtful), step):
        *batch, row, column = doubtful[start : start + step].T
        differences = a[(*batch, row)] - b[(*batch, column)]
        result[(*batch, row, column)] = np.vecdot(differences, differences)
    return result.astype(dtype, copy=False)


def _row_sums(x: Value) -> Value:
    return sum_over(x, (x.ndim - 1,), True)


def _points_vjp(v: Value, moved: Value, fixed: Value) -> Value:
    return 2 * (moved * _row_sums(v) - matmul(v, fixed))


def _points_jvp(tangent: Value, moved: Value, fixed: Value) -> Value:
    return 2 * (_row_sums(tangent * moved) - matmul(tangent, swap_last(fixed)))


def _distances_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    (of_a, of_b), (a, b) = tangents, args
    terms = [] if of_a is None else [_points_jvp(of_a, a, b)]
    return total(terms if of_b is None else [*terms, swap_last(_points_jvp(of_b, b, a))])


# From each row of a to each row of b. Neither is empty, and their leading dims are the same.
# No array of all the differences is formed, in any mode.
squared_distances = Op(
    "squared_distances",
    _squared_distances,
    jvp=_distances_jvp,
    batch=lambda call, batched, a, b: call(*all_batched((a, b), batched)),
    a=lambda v, a, b: _points_vjp(v, a, b),
    b=lambda v, a, b: _points_vjp(swap_last(v), b, a),
)
