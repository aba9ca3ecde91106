"""Square linear systems, inverses and determinants."""

from __future__ import annotations

from typing import NamedTuple

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import (
    check_square,
    check_system,
    first_marked,
    holds_vectors,
    separate,
    transposed,
)
from wengert._ops.support.promotion import converted
from wengert._ops.support.registry import checked, shown_as
from wengert._ops.support.return_types import named_result
from wengert._prims.linalg import determinants, solves
from wengert._prims.shape.copies import real

_INVERTING = (
    "linalg.inv",
    "The diagonal element {} is zero, the inversion could not be completed because the input "
    "matrix is singular.",
)
_SOLVING = "linalg.solve", "The solver failed because the input matrix is singular."


@named_result("linalg_solve_ex")
class SolutionAndInfo(NamedTuple):
    """A solution, and for each matrix the position of the first zero pivot, or 0."""

    result: Tensor
    info: Tensor


@named_result("linalg_inv_ex")
class InverseAndInfo(NamedTuple):
    """An inverse, and for each matrix the position of the first zero pivot, or 0."""

    inverse: Tensor
    info: Tensor


@named_result("linalg_slogdet")
class SignAndLogarithm(NamedTuple):
    """A determinant as `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


def _factors(a: Tensor, complaint: tuple[str, str] | None = None) -> Tensor:
    return apply(solves.lu_factors, (a,), (complaint,))


def _first_zero_pivot(factors: Tensor) -> Tensor:
    return first_marked(factors.diagonal(0, -2, -1) == 0)


def _solve(a: Tensor, b: Tensor, left: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    vectors = holds_vectors(a, b)
    columns = b[..., None] if vectors else b
    check_system("linalg.solve", a, columns, left)
    factors = _factors(a, _SOLVING if check_errors else None)
    if left:
        x = apply(solves.solve, (a, columns, factors), (False,))
    else:
        x = apply(solves.solve, (a.mT, columns.mT, factors), (True,)).mT
    return shown_as(x[..., 0] if vectors else x, solves.solve.node_name), factors


@checked
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X with `A @ X == B`, or with `X @ A == B` if not `left`. A singular A raises.

    B counts as vectors if it has one dimension, or the shape of A without its last.
    """
    return _solve(A, B, left, True)[0]


@checked
def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False
) -> SolutionAndInfo:
    """As `solve`, but a singular A shows in `info`, and raises only with `check_errors`."""
    x, factors = _solve(A, B, left, check_errors)
    return SolutionAndInfo(x, _first_zero_pivot(factors))


@checked
def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """As `solve`, for the upper or lower triangle of `input` and a matrix B.

    With `unitriangular` the diagonal counts as ones. A zero on it gives inf or NaN.
    """
    b = converted(B, input.dtype) if dtypes.can_cast(B.dtype, input.dtype) else B
    check_system("linalg.solve_triangular", input, b, left)
    op, unit = solves.solve_triangular, bool(unitriangular)
    if left:
        return apply(op, (input, b), (not upper, unit))
    return transposed(apply(op, (input.mT, b.mT), (bool(upper), unit)), op.node_name)


@checked
def inv(A: Tensor) -> Tensor:
    """The inverse. A singular A raises. To multiply by it, `solve` is faster and more accurate."""
    check_square("linalg.inv", A)
    return apply(solves.inverse, (A, _factors(A, _INVERTING)))


@checked
def inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    """As `inv`, but a singular A shows in `info`, and raises only with `check_errors`."""
    check_square("linalg.inv", A)
    factors = _factors(A, _INVERTING if check_errors else None)
    return InverseAndInfo(apply(solves.inverse, (A, factors)), _first_zero_pivot(factors))


@checked
def det(A: Tensor) -> Tensor:
    """The determinant. Its derivatives of every order are right at a singular A too."""
    check_square("linalg.det", A)
    return apply(determinants.det, (A, _factors(A)))


@checked
def slogdet(A: Tensor) -> SignAndLogarithm:
    """The determinant's sign and the logarithm of its size, which cannot overflow as it does."""
    check_square("linalg.slogdet", A)
    pair, name = apply(determinants.slogdet, (A, _factors(A))), "LinalgSlogdetBackward0"
    return SignAndLogarithm(separate(pair[..., 0], name), separate(real(pair[..., 1]), name))
