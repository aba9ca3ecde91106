"""Euclidean distances between many points, with no array of all their differences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import all_batched, total
from wengert._prims.linalg.matmul import matmul
from wengert._prims.pointwise.arithmetic import keep, where
from wengert._prims.reduce.kernels import SMALL_SQUARES
from wengert._prims.reduce.reductions import sum_over
from wengert._prims.reduce.squares import root_mean_square
from wengert._prims.shape.views import swap_last

_BLOCK = 1 << 18  # elements of differences to hold at once


def _distances(a: Array, b: Array) -> Array:
    """By a float64 matrix product, and again by differences for the pairs where that cancels."""
    dtype, a, b = a.dtype, a.astype(np.float64), b.astype(np.float64)
    origin = np.nan_to_num(b.mean(-2, keepdims=True), posinf=0, neginf=0)
    near_a, near_b = a - origin, b - origin
    sizes = np.vecdot(near_a, near_a)[..., :, None] + np.vecdot(near_b, near_b)[..., None, :]
    result: Array = np.matmul(-2 * near_a, near_b.mT, order="C")
    result += sizes
    sizes *= 1e-3
    sizes += SMALL_SQUARES[8]
    doubtful = np.argwhere(~(result > sizes))
    np.sqrt(result, result)
    step = _BLOCK // a.shape[-1] + 1
    for start in range(0, len(doubtful), step):
        *batch, row, column = doubtful[start : start + step].T
        differences = a[(*batch, row)] - b[(*batch, column)]
        result[(*batch, row, column)] = root_mean_square(differences, (1,), False, 1, 0.0)
    return result.astype(dtype, copy=False)


def _row_sums(x: Value) -> Value:
    return sum_over(x, (x.ndim - 1,), True)


def _over_distances(v: Value, out: Value) -> Value:
    apart = out != 0  # at 0 there is a kink, where the slope counts as 0
    return keep(v / where(apart, out, 1.0), apart)


def _points_vjp(weights: Value, moved: Value, fixed: Value) -> Value:
    return moved * _row_sums(weights) - matmul(weights, fixed)


def _points_jvp(tangent: Value, moved: Value, fixed: Value) -> Value:
    return _row_sums(tangent * moved) - matmul(tangent, swap_last(fixed))


def _distances_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    (of_a, of_b), (a, b) = tangents, args
    terms = [] if of_a is None else [_points_jvp(of_a, a, b)]
    if of_b is not None:
        terms.append(swap_last(_points_jvp(of_b, b, a)))
    return _over_distances(total(terms), out)


# From each row of a to each row of b. Neither is empty, and their leading dims are the same.
distances = Op(
    "distances",
    _distances,
    jvp=_distances_jvp,
    batch=lambda call, batched, a, b: call(*all_batched((a, b), batched)),
    a=lambda v, a, b, out: _points_vjp(_over_distances(v, out), a, b),
    b=lambda v, a, b, out: _points_vjp(swap_last(_over_distances(v, out)), b, a),
)
