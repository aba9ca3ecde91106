"""Solving linear systems.

Some of these take a factorization beside the matrix. The kernel reads only the former and the
derivative goes only to the latter, so no order of differentiation factors a matrix again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert._core.op import Op, Rule, Value
from wengert._prims.families import total
from wengert._prims.linalg import elimination
from wengert._prims.linalg.family import OnMatrices, adjoint
from wengert._prims.pointwise.complex import conj
from wengert._prims.shape.triangular import lower_triangle, upper_triangle
from wengert._prims.shape.views import detach, swap_last


class _Solve(OnMatrices):
    """`x = solve(a, b)` is defined by `M(a) x = b`, so that `dx = solve(a, db - dM x)`.

    `change(da, a, x, *params)` is `dM x`.
    """

    def __init__(self, name: str, kernel: Rule, change: Rule, **options: Any) -> None:
        super().__init__(name, kernel, **options)
        self.change = change

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        (da, residual, *_), (a, _b, *factors) = tangents, args
        if da is not None:
            change = self.change(da, a, out, *params)
            residual = -change if residual is None else residual - change
        return self(a, residual, *factors, *params)


def _part_read(a: Value, lower: bool, unit: bool) -> Value:
    return lower_triangle(a, -int(unit)) if lower else upper_triangle(a, int(unit))


def _solve_transposed_triangle(v: Value, a: Value, lower: bool, unit: bool) -> Value:
    return solve_triangular(swap_last(a), v, not lower, unit)


# With `unit`, the diagonal is taken to be ones.
solve_triangular: Op = _Solve(
    "solve_triangular",
    elimination.solve_triangular,
    lambda da, a, x, lower, unit: _part_read(da, lower, unit) @ x,
    params=("lower", "unit"),
    node_name="LinalgSolveTriangularBackward0",
    a=lambda v, a, out, lower, unit: _part_read(
        -_solve_transposed_triangle(v, a, lower, unit) @ swap_last(out), lower, unit
    ),
    b=_solve_transposed_triangle,
)


def over_triangle(b: Value, a: Value, lower: bool) -> Value:
    """`b` times the inverse of the triangular `a`."""
    return swap_last(_solve_transposed_triangle(swap_last(b), a, lower, False))


def _without_upper(factor: Value) -> Value:
    """As in PyTorch, the upper triangle has the derivative that it would have if it held zeros."""
    return factor - detach(upper_triangle(factor, 1))


def _cholesky_change(da: Value, a: Value, x: Value) -> Value:
    factor = _without_upper(a)
    return da @ (adjoint(factor) @ x) + factor @ (adjoint(da) @ x)


def _cholesky_solve_vjp(v: Value, a: Value, out: Value) -> Value:
    factor, solved = _without_upper(a), -solve_cholesky(a, conj(v))
    return conj(solved @ (adjoint(out) @ factor) + out @ (adjoint(solved) @ factor))


# `a` is the lower factor of the system's matrix.
solve_cholesky: Op = _Solve(
    "cholesky_solve",
    elimination.solve_cholesky,
    _cholesky_change,
    a=_cholesky_solve_vjp,
    b=lambda v, a: conj(solve_cholesky(a, conj(v))),
)

# The `factors` of the ops below. `factorizations.lu` is the same with a derivative.
lu_factors = OnMatrices("lu", elimination.lu, params=("complaint",), a=None)
# For a caller that neither raises nor tells of a singular matrix, whose solutions are inf or NaN.
unchecked_lu = OnMatrices("lu", lambda a: elimination.lu(a, None), a=None)


def _solve_transposed(v: Value, a: Value, factors: Value, transposed: bool) -> Value:
    return solve(swap_last(a), v, factors, not transposed)


# With `transposed`, the factors are those of a's transpose.
solve: Op = _Solve(
    "solve",
    lambda a, b, factors, transposed: elimination.solve_by_lu(factors, b, transposed),
    lambda da, a, x, transposed: da @ x,
    params=("transposed",),
    node_name="LinalgSolveExBackward0",
    a=lambda v, a, factors, out, transposed: (
        -_solve_transposed(v, a, factors, transposed) @ swap_last(out)
    ),
    b=_solve_transposed,
    factors=None,
)

inverse = OnMatrices(
    "inverse",
    lambda a, factors: elimination.invert_by_lu(factors),
    node_name="LinalgInvExBackward0",
    jvp=lambda tangents, args, out, params: -(out @ tangents[0] @ out),
    a=lambda v, out: -(swap_last(out) @ v @ swap_last(out)),
    factors=None,
)


def _pseudo_inverses(a: Value, left: Value, right: Value) -> tuple[Rule, Rule]:
    """The functions that multiply by a's pseudo-inverse, and by the adjoint of that."""
    flipped = adjoint(a), adjoint(right), adjoint(left)
    return (
        lambda b: least_squares(a, b, left, right),
        lambda b: least_squares(flipped[0], b, *flipped[1:]),
    )


def _least_squares_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    (da, db, *_), (a, b, left, right) = tangents, args
    fit, fit_adjoint = _pseudo_inverses(a, left, right)
    if da is None:
        return fit(db)
    # The row space turns, which moves the solution of least norm into what was the null space.
    turn = adjoint(da) @ fit_adjoint(out)
    terms = [fit_adjoint(adjoint(da) @ (b - a @ out)) - da @ out - a @ turn]
    return fit(total(terms if db is None else [*terms, db])) + turn


def _least_squares_vjp(
    v: Value, a: Value, b: Value, left: Value, right: Value, out: Value
) -> Value:
    fit, fit_adjoint = _pseudo_inverses(a, left, right)
    g = conj(v)
    cotangent = fit_adjoint(g)
    misfit = (b - a @ out) @ adjoint(fit(cotangent))
    turn = fit_adjoint(out) @ (adjoint(g) - adjoint(cotangent) @ a)
    return conj(misfit + turn - cotangent @ adjoint(out))


def _apply_in_turn(a: Value, b: Value, left: Value, right: Value) -> Value:
    # Unlike the product of the two, this leaves a small residual however ill-conditioned a is.
    return left @ (right @ b)


# `left @ right` is the pseudo-inverse of a. The rules hold for changes that keep a's rank.
least_squares: Op = OnMatrices(
    "least_squares",
    _apply_in_turn,
    node_name="LinalgLstsqBackward0",
    jvp=_least_squares_jvp,
    decompose=_apply_in_turn,
    a=_least_squares_vjp,
    b=lambda v, a, left, right: least_squares(swap_last(a), v, swap_last(right), swap_last(left)),
    left=None,
    right=None,
)
