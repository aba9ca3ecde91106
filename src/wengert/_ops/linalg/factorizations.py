"""The Cholesky, LU and QR factorizations, and what is computed from their factors."""

from __future__ import annotations

from typing import NamedTuple

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import (
    check_matrix,
    check_rank,
    check_same_dtype,
    check_square,
    check_system,
    first_marked,
    identity,
    separate,
    transposed,
)
from wengert._ops.support.registry import checked, shown_as
from wengert._ops.support.return_types import named_result
from wengert._prims.linalg import factorizations, solves
from wengert._prims.linalg.family import adjoint
from wengert._prims.pointwise.complex import conj
from wengert._prims.shape.copies import joined, real
from wengert._prims.shape.triangular import upper_triangle

_SINGULAR_FACTOR = (
    "linalg.lu_factor",
    "U[{0},{0}] is zero and using it on lu_solve would result in a division by zero. To factor "
    "the matrix all the same, call linalg.lu or linalg.lu_factor_ex.",
)


@named_result("linalg_cholesky_ex")
class FactorAndInfo(NamedTuple):
    """A Cholesky factor, and the order of the first leading minor that is not positive, or 0."""

    L: Tensor
    info: Tensor


@named_result("linalg_lu_factor")
class PackedLU(NamedTuple):
    """L below the diagonal and U from it up, and the row that each row was exchanged with."""

    LU: Tensor
    pivots: Tensor


@named_result("linalg_lu_factor_ex")
class PackedLUAndInfo(NamedTuple):
    """The results of `lu_factor`, and the position of the first zero on U's diagonal, or 0."""

    LU: Tensor
    pivots: Tensor
    info: Tensor


@named_result("linalg_lu")
class LUFactors(NamedTuple):
    """A matrix as `P @ L @ U`."""

    P: Tensor
    L: Tensor
    U: Tensor


@named_result("linalg_qr")
class QRFactors(NamedTuple):
    """A matrix as `Q @ R`."""

    Q: Tensor
    R: Tensor


def _cholesky(a: Tensor, upper: bool, check_errors: bool) -> Tensor:
    check_square("linalg.cholesky", a)
    lower = apply(factorizations.cholesky, (a,), (upper, check_errors))
    return shown_as(adjoint(lower), factorizations.cholesky.node_name) if upper else lower


@checked
def cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with `L @ L.mH == input`, or with `upper` its adjoint.

    Only that half of the input is read. It must be positive definite, or this raises.
    """
    return _cholesky(input, upper, True)


@checked
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> FactorAndInfo:
    """As `cholesky`, but a failure shows in `info`, and raises only with `check_errors`."""
    factor = _cholesky(input, upper, check_errors)
    return FactorAndInfo(factor, first_marked(~(real(factor.detach().diagonal(0, -2, -1)) > 0)))


def _lu_factor(a: Tensor, pivot: bool, check_errors: bool, node_name: str) -> PackedLU:
    check_matrix("linalg.lu_factor", a)
    if not pivot:
        raise RuntimeError("linalg.lu_factor: LU without pivoting is not implemented on the CPU")
    rows, columns = a._shape[-2:]
    size, complaint = min(rows, columns), _SINGULAR_FACTOR if check_errors else None
    packed = apply(factorizations.lu, (a[..., :size],), (complaint,))
    both, pivots = packed[..., :-1, :].mT, real(packed.detach()[..., -1:, :size]).to(dtypes.int32)
    if rows < columns:  # the first columns settle L and the pivots
        rest = factorizations.swap_rows(a[..., size:], pivots, False)
        both = joined([both, solves.solve_triangular(both, rest, True, True)], a.ndim - 1)
    return PackedLU(separate(both, node_name), pivots[..., 0, :] + 1)


@checked
def lu_factor(A: Tensor, *, pivot: bool = True) -> PackedLU:
    """The LU factorization in the compact form that `lu_solve` takes. A singular A raises.

    The pivots count from 1.
    """
    return _lu_factor(A, pivot, True, "LinalgLuFactorExBackward0")


@checked
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> PackedLUAndInfo:
    """As `lu_factor`, but a singular A shows in `info`, and raises only with `check_errors`."""
    both, pivots = _lu_factor(A, pivot, check_errors, "LinalgLuFactorExBackward0")
    return PackedLUAndInfo(both, pivots, first_marked(both.detach().diagonal(0, -2, -1) == 0))


def check_pivots(caller: str, factors: Tensor, pivots: Tensor) -> None:
    if pivots.dtype is not dtypes.int32:
        raise RuntimeError(
            f"{caller}: pivots should be a Tensor of dtype int32, not {pivots.dtype}"
        )
    wanted = (*factors._shape[:-2], min(factors._shape[-2:]))
    if pivots._shape != wanted:
        raise RuntimeError(
            f"{caller}: Expected pivots of shape {list(wanted)} for factors of shape "
            f"{list(factors._shape)}, but got {list(pivots._shape)}"
        )


def _exchanged(x: Tensor, pivots: Tensor, backwards: bool) -> Tensor:
    return apply(factorizations.swap_rows, (x, pivots[..., None, :] - 1), (backwards,))


def permutation_matrix(both: Tensor, pivots: Tensor) -> Tensor:
    return _exchanged(identity(both._shape[-2], both), pivots, True)


def lower_and_upper(both: Tensor, node_name: str) -> tuple[Tensor, Tensor]:
    size = min(both._shape[-2:])
    lower, upper = factorizations.unit_lower(both[..., :size]), upper_triangle(both[..., :size, :])
    return shown_as(lower, node_name), shown_as(upper, node_name)


@checked
def lu(A: Tensor, *, pivot: bool = True) -> LUFactors:
    """A permutation, a lower triangular matrix with a diagonal of ones, and an upper one."""
    name = "LinalgLuBackward0"
    both, pivots = _lu_factor(A, pivot, False, name)
    return LUFactors(permutation_matrix(both, pivots), *lower_and_upper(both, name))


@checked
def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """As `solve`, from the results of `lu_factor`. With `adjoint`, the matrix is `A.mH`."""
    check_system("linalg.lu_solve", LU, B, left)
    check_pivots("linalg.lu_solve", LU, pivots)
    factors, x = conj(LU) if adjoint else LU, B if left else B.mT
    divide, name = solves.solve_triangular, "LinalgLuSolveBackward0"
    if bool(left) != bool(adjoint):
        x = divide(factors, divide(factors, _exchanged(x, pivots, False), True, True), False, False)
    else:
        factors = factors.mT
        x = _exchanged(divide(factors, divide(factors, x, True, False), False, True), pivots, True)
    return shown_as(x, name) if left else transposed(x, name)


@checked
def qr(A: Tensor, mode: str = "reduced") -> QRFactors:
    """Orthonormal columns Q and an upper triangular R.

    Mode "complete" makes Q square, and mode "r" leaves it empty.
    """
    check_matrix("linalg.qr", A)
    if mode not in ("reduced", "r", "complete"):
        raise RuntimeError(
            f"qr received unrecognized mode {mode!r} but expected one of 'reduced' (default), "
            "'r', or 'complete'"
        )
    (*batch, rows, columns), last, name = A._shape, A.ndim - 1, "LinalgQrBackward0"
    packed = apply(factorizations.qr, (A[..., :rows],))
    q, r = packed[..., :rows, :], packed[..., rows:, :]
    if rows < columns:  # the first columns settle Q
        r = joined([r, adjoint(q) @ A[..., rows:].clone()], last)
    elif rows > columns and mode == "complete":
        q = joined([q, factorizations.qr_complement(q)], last)
        r = joined([r, r.new_zeros((*batch, rows - columns, columns))], last - 1)
    return QRFactors(A.new_zeros(0) if mode == "r" else separate(q, name), separate(r, name))


def reflect(caller: str, reflectors: Tensor, tau: Tensor, x: Tensor, backwards: bool) -> Tensor:
    """`x` times the product of Householder reflections from the left, or times its adjoint."""
    check_matrix(caller, reflectors)
    check_rank(caller, x, "other")
    check_same_dtype(caller, reflectors, tau, "input and tau")
    check_same_dtype(caller, reflectors, x, "input and other")
    shape = reflectors._shape
    if tau._shape[:-1] != shape[:-2] or not tau.ndim or tau._shape[-1] > min(shape[-2:]):
        raise RuntimeError(
            f"{caller}: tau of shape {list(tau._shape)} does not fit an input of shape "
            f"{list(shape)}: input.shape[-1] must be greater than or equal to tau.shape[-1], and "
            "the batch dimensions must be equal"
        )
    broadcast(shape[:-2], x._shape[:-2])
    # The product is I - Y T Y^H, with T the inverse of triu(Y^H Y, 1) + diag(1 / tau).
    vectors = factorizations.unit_lower(reflectors[..., : tau._shape[-1]])
    rows = (conj(tau) if backwards else tau)[..., None] * adjoint(vectors)
    weights: Tensor = solves.solve_triangular(rows @ vectors, rows @ x, backwards, True)
    return x - vectors @ weights  # type: ignore[no-any-return]


@checked
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of a product of Householder reflections, as `geqrf` describes them."""
    caller = "linalg.householder_product"
    check_matrix(caller, input)
    rows, columns = input._shape[-2:]
    if rows < columns:
        raise RuntimeError(
            f"{caller}: input.shape[-2] must be greater than or equal to input.shape[-1], but the "
            f"shape is {list(input._shape)}"
        )
    product = reflect(caller, input, tau, identity(rows, input, columns), False)
    return shown_as(product, "LinalgHouseholderProductBackward0")
