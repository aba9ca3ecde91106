"""Singular values, and what is computed from them: ranks, pseudo-inverses and least squares."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import (
    check_matrix,
    check_same_dtype,
    check_square_shape,
    holds_vectors,
    identity,
    may_be_differentiated,
    separate,
    transposed,
)
from wengert._ops.support.promotion import as_tensor_of, operand
from wengert._ops.support.registry import checked, shown_as
from wengert._ops.support.return_types import named_result
from wengert._prims.linalg import eig_svd, factorizations, solves
from wengert._prims.linalg.family import adjoint
from wengert._prims.pointwise.complex import squared_magnitude
from wengert._prims.shape.copies import joined, real

Tolerance = float | Tensor | None
_SVD_NODE = "LinalgSvdBackward0"


@named_result("linalg_svd")
class SingularFactors(NamedTuple):
    """A matrix as `U @ diag(S) @ Vh`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


@named_result("linalg_lstsq")
class LeastSquaresFit(NamedTuple):
    """A solution, and what the driver tells about it. The rest is empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _check_svd(a: Tensor, driver: str | None) -> None:
    check_matrix("linalg.svd", a)
    if driver is not None:
        raise RuntimeError(
            "linalg.svd: keyword argument `driver=` is only supported on CUDA inputs"
        )


def _thin_svd(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and V, as views."""
    packed, rows = apply(eig_svd.svd, (a,)), a._shape[-2]
    return packed[..., :rows, :], real(packed[..., rows, :]), packed[..., rows + 1 :, :]


def _completed(columns: Tensor) -> Tensor:
    if columns._shape[-2] == columns._shape[-1]:
        return columns
    return joined([columns, factorizations.complement(columns)], columns.ndim - 1)  # type: ignore[no-any-return]


@checked
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> SingularFactors:
    """The singular value decomposition, with the values in descending order.

    With `full_matrices`, U and Vh are square. Vectors that belong to equal values are not unique,
    so a gradient that flows through them is not finite.
    """
    _check_svd(A, driver)
    left, values, right = _thin_svd(A)
    if full_matrices:
        left, right = _completed(left), _completed(right)
    return SingularFactors(*[separate(part, _SVD_NODE) for part in (left, values, adjoint(right))])


@checked
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, in descending order. Their gradient is finite at ties."""
    _check_svd(A, driver)
    if may_be_differentiated(A):
        return separate(_thin_svd(A)[1], _SVD_NODE)
    return apply(eig_svd.svdvals, (A,))


def _significant(a: Tensor, values: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Which of a's singular values or eigenvalues are above the tolerances."""

    def as_column(tolerance: float | Tensor) -> Tensor:
        given = operand(tolerance)
        if isinstance(given, complex) or (isinstance(given, Tensor) and given.dtype.is_complex):
            raise RuntimeError("a tolerance of complex type is not supported")
        return as_tensor_of(given, values.dtype).detach()[..., None]

    sizes = values.abs()
    largest = sizes.amax(-1, True) if sizes._shape[-1] else sizes
    rounding = float(np.finfo(values.dtype._numpy).eps) * max(a._shape[-2:])
    relative = largest * (rounding if rtol is None else as_column(rtol))
    if atol is None:
        return sizes > relative.clamp_min(0)
    absolute = as_column(atol)
    if rtol is None:
        relative = relative.masked_fill(absolute > 0, 0)
    return sizes > relative.maximum(absolute).clamp_min(0)


def _check_spectral(caller: str, a: Tensor, hermitian: bool) -> None:
    check_matrix(caller, a)
    if hermitian:
        check_square_shape(caller, a)


@checked
def matrix_rank(
    input: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """How many singular values exceed both `atol` and `rtol` times the largest.

    Unless `atol` is positive, `rtol` defaults to the dtype's epsilon times the longer side. `tol`
    is NumPy's name for `atol`. With `hermitian`, only the lower triangle is read.
    """
    _check_spectral("linalg.matrix_rank", input, hermitian)
    if tol is not None:
        if atol is not None or rtol is not None:
            raise TypeError("matrix_rank() takes either tol, or atol and rtol")
        atol, rtol = tol, 0.0
    values = eig_svd.eigvalsh(input, "L") if hermitian else eig_svd.svdvals(input)
    return _significant(input, values, atol, rtol).sum(-1)


class _PseudoInverse(NamedTuple):
    """The product `left @ right`, of constants, with the values that it was made from."""

    left: Tensor
    right: Tensor
    values: Tensor
    kept: Tensor


def _pseudo_inverse(a: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> _PseudoInverse:
    if hermitian:
        packed = apply(eig_svd.eigh, (a.detach(),), ("L",))
        u, values, v = packed[..., :-1, :], real(packed[..., -1, :]), packed[..., :-1, :]
    else:
        u, values, v = _thin_svd(a.detach())
    kept = _significant(a, values, atol, rtol)
    left = v * values.reciprocal().where(kept, 0)[..., None, :]
    return _PseudoInverse(left, adjoint(u), values, kept)


@checked
def pinv(
    input: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """The Moore-Penrose pseudo-inverse. Its derivative is for changes that keep the rank.

    The options are those of `matrix_rank`, and `rcond` is NumPy's name for `rtol`.
    """
    _check_spectral("linalg.pinv", input, hermitian)
    if rcond is not None:
        if atol is not None or rtol is not None:
            raise TypeError("pinv() takes either rcond, or atol and rtol")
        rtol = rcond
    left, right, *_ = _pseudo_inverse(input, atol, rtol, hermitian)
    (rows, columns), op = input._shape[-2:], solves.least_squares.shown_as("LinalgPinvBackward0")
    if rows <= columns:
        return apply(op, (input, identity(rows, input), left, right))
    # The identity is to be the smaller of the two.
    flipped = apply(op, (input.mT, identity(columns, input), right.mT, left.mT))
    return transposed(flipped, op.node_name)


@checked
def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> LeastSquaresFit:
    """The X of least norm among those that make `input @ X - b` smallest.

    Singular values up to `rcond` times the largest count as zero; see `matrix_rank` for the
    default. Every driver uses the SVD, and they differ in what they report: "gelsy" (the default)
    the rank, "gels" the squared residuals of a tall system, "gelsd" and "gelss" both and the
    singular values. "gels" assumes full rank unless `rcond` is given.
    """
    caller, driver = "linalg.lstsq", "gelsy" if driver is None else driver.lower()
    check_matrix(caller, input)
    check_same_dtype(caller, input, b, "input and b")
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(
            f"{caller}: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)"
        )
    vectors = holds_vectors(input, b)
    targets, (rows, columns) = b[..., None] if vectors else b, input._shape[-2:]
    if targets._shape[-2:-1] != (rows,):
        raise RuntimeError(
            f"{caller}: input.size(-2) should match other.size({-1 if vectors else -2}), but the "
            f"shapes are {list(input._shape)} and {list(b._shape)}"
        )
    broadcast(input._shape[:-2], targets._shape[:-2])
    if rcond is None and driver == "gels":
        rcond = 0.0
    elif rcond is not None and rcond < 0:  # LAPACK's way to ask for the machine's precision
        rcond = float(np.finfo(input.dtype._numpy).eps)

    left, right, values, kept = _pseudo_inverse(input, None, rcond, False)
    x = apply(solves.least_squares, (input, targets, left, right))
    name, residuals = solves.least_squares.node_name, values.new_zeros(0)
    if rows > columns and driver != "gelsy":
        residuals = shown_as(squared_magnitude(input @ x - targets).sum(-2), name)
    return LeastSquaresFit(
        shown_as(x[..., 0], name) if vectors else x,
        residuals,
        kept.new_zeros(0, dtype=dtypes.int64) if driver == "gels" else kept.sum(-1),
        values.clone() if driver in ("gelsd", "gelss") else values.new_zeros(0),
    )
