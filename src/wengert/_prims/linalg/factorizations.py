"""Factorizations with a triangular factor: Cholesky, LU and QR.

Each derivative splits one matrix into the changes of the two factors, by their triangular form.
The reverse rule is the transpose of that, written out. A wide matrix is left to `_ops.linalg`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.linalg import elimination
from wengert._prims.linalg.family import OnMatrices, adjoint, on_diagonal, stacked, underivable
from wengert._prims.linalg.solves import over_triangle, solve_triangular
from wengert._prims.pointwise.arithmetic import where
from wengert._prims.pointwise.complex import conj
from wengert._prims.shape.copies import cast_like, count_up, is_complex, joined, zeros
from wengert._prims.shape.triangular import lower_triangle, upper_triangle
from wengert._prims.shape.views import detach, swap_last

# The rule for a Cholesky factor of more rows works on blocks, with a quarter of the arithmetic.
_LARGEST_WHOLE = 128


def _lower_half(x: Value) -> Value:
    """The lower triangle with its diagonal halved: a Hermitian x is this plus its adjoint."""
    return where(on_diagonal(x), x / 2, lower_triangle(x, 0))


def _mirrored(x: Value) -> Value:
    """The Hermitian matrix that has x's lower triangle."""
    places = count_up(x, x.shape[-1])
    mirrored = where(places[:, None] >= places, x, adjoint(x))
    return (mirrored + adjoint(mirrored)) / 2 if is_complex(x) else mirrored


def _cholesky_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    inner = over_triangle(solve_triangular(out, tangents[0], True, False), adjoint(out), False)
    return out @ _lower_half(inner)


def _cholesky_vjp(v: Value, out: Value) -> Value:
    # Conjugating the factor does the work of conjugating v and the result.
    return _through_factor(v, conj(out))


def _through_factor(v: Value, factor: Value) -> Value:
    if factor.shape[-1] > _LARGEST_WHOLE:
        return _through_blocks(v, factor)
    upper = adjoint(factor)
    inner = _mirrored(upper @ v) / 2
    return over_triangle(solve_triangular(upper, inner, False, False), factor, True)


def _through_blocks(v: Value, factor: Value) -> Value:
    """Goes back through the factoring of a matrix of 2 by 2 blocks, which skips their zeros."""
    half = factor.shape[-1] // 2
    corner, below = factor[..., :half, :half], factor[..., half:, :half]
    last = _through_factor(v[..., half:, half:], factor[..., half:, half:])
    side = over_triangle(v[..., half:, :half] / 2 - last @ below, corner, True)
    first = _through_factor(v[..., :half, :half] - 2 * (adjoint(side) @ below), corner)
    dim = first.ndim - 1
    return stacked(joined([first, adjoint(side)], dim), joined([side, last], dim))


# As in PyTorch, the rules take the input to be Hermitian, though only one half is read.
cholesky = OnMatrices(
    "cholesky",
    elimination.cholesky,
    params=("reads_upper", "check_errors"),
    node_name="LinalgCholeskyExBackward0",
    jvp=_cholesky_jvp,
    a=_cholesky_vjp,
)

swap_rows: Op = OnMatrices(
    "swap_rows",
    elimination.swap_rows,
    params=("backwards",),
    jvp=lambda tangents, args, out, params: swap_rows(tangents[0], args[1], *params),
    x=lambda v, pivots, backwards: swap_rows(v, pivots, not backwards),
    pivots=None,
)


def unit_lower(x: Value) -> Value:
    """What is below the diagonal, with ones on it."""
    ones = count_up(x, x.shape[-2])[:, None] == count_up(x, x.shape[-1])
    return lower_triangle(x, -1) + cast_like(ones, x)


def _lu_parts(packed: Value) -> tuple[Value, Value, Value]:
    size, both = packed.shape[-2] - 1, swap_last(packed[..., :-1, :])
    upper = upper_triangle(both[..., :size, :], 0)
    return unit_lower(both), upper, detach(packed[..., -1:, :size])


def _heightened(x: Value, model: Value) -> Value:
    """x with rows of zeros below, to be as tall as `model`."""
    missing = model.shape[-2] - x.shape[-2]
    return stacked(x, zeros(x, (*x.shape[:-2], missing, x.shape[-1]))) if missing else x


def _lu_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    lower, upper, pivots = _lu_parts(out)
    size = upper.shape[-1]
    divided = over_triangle(swap_rows(tangents[0], pivots, False), upper, False)
    inner = solve_triangular(lower[..., :size, :], divided[..., :size, :], True, True)
    inner = upper_triangle(inner, 0)
    both = lower_triangle(divided - lower @ inner, -1) + _heightened(inner @ upper, lower)
    return _heightened(swap_last(both), out)


def _lu_vjp(v: Value, out: Value) -> Value:
    lower, upper, pivots = _lu_parts(out)
    size, both = upper.shape[-1], swap_last(v[..., :-1, :])
    below, above = lower_triangle(both, -1), upper_triangle(both[..., :size, :], 0)
    inner = upper_triangle(above @ swap_last(upper) - swap_last(lower) @ below, 0)
    inner = solve_triangular(swap_last(lower[..., :size, :]), inner, False, True)
    divided = over_triangle(below + _heightened(inner, lower), swap_last(upper), True)
    return swap_rows(divided, pivots, True)


lu = OnMatrices("lu", elimination.lu, params=("complaint",), jvp=_lu_jvp, a=_lu_vjp)


def _qr_parts(packed: Value) -> tuple[Value, Value]:
    rows = packed.shape[-2] - packed.shape[-1]
    return packed[..., :rows, :], packed[..., rows:, :]


def _qr_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    q, r = _qr_parts(out)
    divided = over_triangle(tangents[0], r, False)
    inner = adjoint(q) @ divided
    growth = adjoint(_lower_half(inner + adjoint(inner)))
    return stacked(divided - q @ growth, growth @ r)


def _qr_vjp(v: Value, out: Value) -> Value:
    (q, r), (vq, vr) = _qr_parts(conj(out)), _qr_parts(v)
    inner = _mirrored(r @ adjoint(vr) - adjoint(vq) @ q)
    return over_triangle(vq + q @ inner, adjoint(r), True)


# Q above R.
qr = OnMatrices("qr", lambda a: np.concatenate(np.linalg.qr(a), -2), jvp=_qr_jvp, a=_qr_vjp)


def _complement(a: Array) -> Array:
    return np.array(np.linalg.qr(a, "complete").Q[..., a.shape[-1] :], order="C")


# The columns that make orthonormal ones into a basis. They may turn among themselves at will, and
# the rules say that they do not. That is exact for a result that depends on their span alone.
complement = OnMatrices(
    "complement",
    _complement,
    jvp=lambda tangents, args, out, params: -(args[0] @ (adjoint(tangents[0]) @ out)),
    a=lambda v, a, out: -(conj(out) @ (adjoint(v) @ conj(a))),
)

qr_complement = OnMatrices(
    "complement",
    _complement,
    **underivable(
        "The QR decomposition is not differentiable when mode='complete' and nrows > ncols."
    ),
)


def _reflectors(a: Array) -> Array:
    transposed, scales = np.linalg.qr(a, "raw")
    packed = np.zeros((*a.shape[:-2], a.shape[-2] + 1, a.shape[-1]), a.dtype)
    packed[..., :-1, :], packed[..., -1, : scales.shape[-1]] = transposed.mT, scales
    return packed


# R and the Householder vectors in one matrix, above a row that starts with their scales.
reflectors = OnMatrices(
    "geqrf",
    _reflectors,
    **underivable("the derivative for 'geqrf' is not implemented. Use linalg.qr."),
)
