"""Linear algebra as top-level functions and methods, most of them older forms of `linalg`'s."""

from __future__ import annotations

import math
from typing import NamedTuple

from wengert._core.dispatch import apply
from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops.linalg import factorizations, solve
from wengert._ops.linalg.common import (
    check_matrix,
    check_rank,
    check_square,
    check_system,
    identity,
    separate,
)
from wengert._ops.linalg.svd import pinv, svd as linalg_svd, svdvals
from wengert._ops.support.registry import checked, function_and_method, shown_as
from wengert._ops.support.return_types import named_result
from wengert._prims.indexing.gather_scatter import require
from wengert._prims.linalg import solves
from wengert._prims.linalg.factorizations import reflectors
from wengert._prims.linalg.family import adjoint
from wengert._prims.linalg.lapack import LinAlgError

__all__ = [
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "det",
    "geqrf",
    "inverse",
    "logdet",
    "lu",
    "lu_solve",
    "lu_unpack",
    "orgqr",
    "ormqr",
    "pinverse",
    "qr",
    "slogdet",
    "svd",
    "triangular_solve",
]


@named_result("slogdet")
class Slogdet(solve.SignAndLogarithm):
    """A determinant as `sign * exp(logabsdet)`."""


@named_result("qr")
class Qr(factorizations.QRFactors):
    """A matrix as `Q @ R`."""


@named_result("lu_unpack")
class UnpackedLU(factorizations.LUFactors):
    """A matrix as `P @ L @ U`."""


@named_result("svd")
class Svd(NamedTuple):
    """A matrix as `U @ diag(S) @ V.mH`."""

    U: Tensor
    S: Tensor
    V: Tensor


@named_result("triangular_solve")
class TriangularSolution(NamedTuple):
    """A solution, and a copy of the system's matrix."""

    solution: Tensor
    cloned_coefficient: Tensor


@named_result("geqrf")
class Reflectors(NamedTuple):
    """R with the Householder vectors below its diagonal, and their scales."""

    a: Tensor
    tau: Tensor


@function_and_method
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """See `linalg.cholesky`."""
    return factorizations.cholesky(input, upper=upper)


@function_and_method
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The X with `A @ X == input`, where `input2` is A's lower or upper Cholesky factor."""
    check_system("cholesky_solve", input2, input)
    return apply(solves.solve_cholesky, (adjoint(input2) if upper else input2, input))


def _singular_factor() -> LinAlgError:
    return LinAlgError(
        "cholesky_inverse: A diagonal element is zero, the inversion could not be completed "
        "because the input matrix is singular."
    )


@function_and_method
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose lower or upper Cholesky factor is `input`."""
    check_square("cholesky_inverse", input)
    apply(require, (input.detach().diagonal(0, -2, -1) != 0,), (_singular_factor,))
    solved = cholesky_solve(identity(input._shape[-1], input), input, upper)
    return shown_as((solved + adjoint(solved)) / 2, "CholeskyInverseBackward0")  # exactly Hermitian


@function_and_method
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> TriangularSolution:
    """The X with `A @ X == input`, or with `A.mT` for A. See `linalg.solve_triangular`."""
    check_system("triangular_solve", A, input)
    op = solves.solve_triangular.shown_as("TriangularSolveBackward0")
    lower = bool(upper) == bool(transpose)
    x = apply(op, (A.mT if transpose else A, input), (lower, bool(unitriangular)))
    batch = broadcast(A._shape[:-2], input._shape[:-2])
    return TriangularSolution(x, separate(A.expand(batch + A._shape[-2:]), op.node_name))


@function_and_method
def inverse(input: Tensor) -> Tensor:
    """See `linalg.inv`."""
    return solve.inv(input)


@function_and_method
def det(input: Tensor) -> Tensor:
    """See `linalg.det`."""
    return solve.det(input)


@function_and_method
def slogdet(input: Tensor) -> Slogdet:
    """See `linalg.slogdet`."""
    return Slogdet(*solve.slogdet(input))


@function_and_method
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant, which for a negative one is NaN."""
    sign, logarithm = solve.slogdet(input)
    if sign.dtype.is_complex:
        return sign.log() + logarithm
    return logarithm.where(sign != -1, math.nan)


@function_and_method
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """See `linalg.pinv`."""
    return pinv(input, rcond)


@function_and_method
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Svd:
    """As `linalg.svd`, but with V for its adjoint, and full matrices only if not `some`.

    Without `compute_uv`, U and V are square and zero.
    """
    if compute_uv:
        left, values, right = linalg_svd(input, not some)
        return Svd(left, values, shown_as(adjoint(right), "TransposeBackward0"))
    values, (*batch, rows, columns) = svdvals(input), input._shape
    left, right = (input.new_zeros((*batch, size, size)) for size in (rows, columns))
    return Svd(left, values, right)


@function_and_method
def qr(input: Tensor, some: bool = True) -> Qr:
    """As `linalg.qr`, in mode "reduced" if `some` and otherwise "complete"."""
    return Qr(*factorizations.qr(input, "reduced" if some else "complete"))


@function_and_method
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """As `linalg.lu_factor_ex`, with its third result only if `get_infos`."""
    return tuple(factorizations.lu_factor_ex(A, pivot=pivot))[: 3 if get_infos else 2]


@function_and_method
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """As `linalg.lu_solve`, with the right-hand side first."""
    return factorizations.lu_solve(LU_data, LU_pivots, input)


@checked
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> UnpackedLU:
    """The results of `linalg.lu` from those of `linalg.lu_factor`. Any not asked for are empty."""
    check_rank("lu_unpack", LU_data, "LU_data")
    permutation, lower, upper = (LU_data.new_zeros(0) for _ in range(3))
    if unpack_pivots:
        factorizations.check_pivots("lu_unpack", LU_data, LU_pivots)
        permutation = factorizations.permutation_matrix(LU_data, LU_pivots)
    if unpack_data:
        lower, upper = factorizations.lower_and_upper(LU_data, "LuUnpackBackward0")
    return UnpackedLU(permutation, lower, upper)


@function_and_method
def geqrf(input: Tensor) -> Reflectors:
    """The QR factorization as Householder reflections, for `orgqr` and `ormqr`. No derivative."""
    check_matrix("geqrf", input)
    packed, size = apply(reflectors, (input,)), min(input._shape[-2:])
    parts = packed[..., :-1, :], packed[..., -1, :size]
    return Reflectors(*[separate(part, reflectors.node_name) for part in parts])


@function_and_method
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """See `linalg.householder_product`."""
    return factorizations.householder_product(input, input2)


@function_and_method
def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """`Q @ input3`, or `input3 @ Q` if not `left`, for the square Q that `geqrf` described.

    With `transpose`, `Q.mH` takes Q's place.
    """
    check_rank("ormqr", input3, "other")
    if left:
        product = factorizations.reflect("ormqr", input, input2, input3, bool(transpose))
    else:
        product = factorizations.reflect("ormqr", input, input2, adjoint(input3), not transpose)
        product = adjoint(product)
    return shown_as(product, "OrmqrBackward0")
