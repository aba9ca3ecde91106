"""Eigenvalues and singular values, with their vectors. The values are a row of the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Rule, Value
from wengert._core.shapes import Array
from wengert._prims.linalg.family import OnMatrices, adjoint, on_diagonal, stacked
from wengert._prims.linalg.lapack import LinAlgError, failure
from wengert._prims.linalg.solves import lu_factors, solve
from wengert._prims.pointwise.arithmetic import keep, where
from wengert._prims.pointwise.complex import conj
from wengert._prims.reduce.reductions import any_true, sum_over
from wengert._prims.shape.copies import is_complex, real
from wengert._prims.shape.triangular import diagonal_matrix, main_diagonal
from wengert._prims.shape.views import swap_last

_NOT_FINITE = (
    "The algorithm failed to converge because the input matrix contained non-finite values."
)


def _iterate(caller: str, function: Rule, a: Array, message: str = _NOT_FINITE) -> Any:
    """Run one of LAPACK's iterations, which might not end on inf or NaN."""
    finite = np.isfinite(a)
    if not finite.all():
        raise failure(caller, ~np.all(finite, (-2, -1))[..., None], message)
    try:
        return function(a)
    except np.linalg.LinAlgError:
        raise LinAlgError(
            f"{caller}: The algorithm failed to converge because the input matrix is "
            "ill-conditioned or has too many repeated values."
        ) from None


def _hermitian(function: Rule, a: Array, half: str) -> Any:
    if not np.isfinite(a).all():  # the other half may hold anything
        a = np.tril(a) if half == "L" else np.triu(a)
    return _iterate("linalg.eigh", lambda a: function(a, half), a)


def _general(function: Rule, a: Array, is_real: bool) -> Any:
    # The real routine gives exact conjugate pairs.
    message = "input tensor should not contain infs or NaNs."
    return _iterate("linalg.eig", function, a.real if is_real else a, message)


def _vectors_above_values(pair: tuple[Array, Array], like: Array) -> Array:
    return np.concatenate((pair[1], pair[0][..., None, :]), -2, dtype=like.dtype)


def _svd(a: Array) -> Array:
    u, s, vh = _iterate("linalg.svd", lambda a: np.linalg.svd(a, full_matrices=False), a)
    return np.concatenate((u, s[..., None, :], vh.mT.conj()), -2)


# These give the values alone, as a vector, for where no derivative can be asked for.
eigvalsh = OnMatrices(
    "eigvalsh", lambda a, half: _hermitian(np.linalg.eigvalsh, a, half), params=("half",), a=None
)
eigvals = OnMatrices(
    "eigvals",
    lambda a, is_real: _general(np.linalg.eigvals, a, is_real).astype(a.dtype),
    params=("is_real",),
    a=None,
)
svdvals = OnMatrices("svdvals", lambda a: _iterate("linalg.svd", np.linalg.svdvals, a), a=None)


def _unused(cotangents: Value) -> Value:
    """A row that marks the vectors which nothing depends on.

    A tie leaves vectors undetermined, and their derivative is then rightly inf or NaN. This mask
    keeps that from spreading through 0 / 0 to the values and to the other vectors.
    """
    return ~any_true(cotangents != 0, (cotangents.ndim - 2,), True)


def _quotient(x: Value, divisor: Value, left_out: Value) -> Value:
    return keep(x / where(left_out, 1.0, divisor), ~left_out)


def _over_gaps(x: Value, values: Value, unused: Value = None) -> Value:
    """`x[i, j] / (values[j] - values[i])`, with a diagonal of zeros."""
    gaps, left_out = values - swap_last(values), on_diagonal(x)
    if unused is not None:
        left_out = left_out | ((gaps == 0) & unused & swap_last(unused))
    return _quotient(x, gaps, left_out)


def _diagonal_row(x: Value) -> Value:
    return main_diagonal(x)[..., None, :]


def _from_row(row: Value) -> Value:
    return diagonal_matrix(row[..., 0, :])


def _skew(x: Value) -> Value:
    return (x - adjoint(x)) / 2


def _eigen_parts(packed: Value) -> tuple[Value, Value]:
    return packed[..., :-1, :], packed[..., -1:, :]


def _eigh_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    vectors, values = _eigen_parts(out)
    inner = adjoint(vectors) @ tangents[0] @ vectors
    return stacked(vectors @ _over_gaps(inner, real(values)), real(_diagonal_row(inner)))


def _eigh_vjp(v: Value, out: Value) -> Value:
    (vectors, values), (of_vectors, of_values) = _eigen_parts(conj(out)), _eigen_parts(v)
    turn = _over_gaps(_skew(adjoint(vectors) @ of_vectors), real(values), _unused(of_vectors))
    return vectors @ (turn + _from_row(real(of_values))) @ adjoint(vectors)


# As in PyTorch, the rules take the input to be Hermitian, though only one half is read.
eigh = OnMatrices(
    "eigh",
    lambda a, half: _vectors_above_values(_hermitian(np.linalg.eigh, a, half), a),
    params=("half",),
    jvp=_eigh_jvp,
    a=_eigh_vjp,
)


def _keeping_length(change: Value, vectors: Value) -> Value:
    return change - vectors * sum_over(real(conj(vectors) * change), (change.ndim - 2,), True)


def _divide_left(a: Value, b: Value) -> Value:
    return solve(a, b, lu_factors(a, None), False)


def _eig_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    vectors, values = _eigen_parts(out)
    inner = _divide_left(vectors, tangents[0] @ vectors)
    turn = _keeping_length(vectors @ _over_gaps(inner, values), vectors)
    return stacked(turn, _diagonal_row(inner))


def _eig_vjp(v: Value, out: Value) -> Value:
    (vectors, values), (of_vectors, of_values) = _eigen_parts(out), _eigen_parts(v)
    rows = swap_last(vectors)
    turn = rows @ _keeping_length(of_vectors, conj(vectors))
    inner = _over_gaps(turn, values, _unused(of_vectors)) + _from_row(of_values)
    return _divide_left(rows, inner @ rows)


# The input is complex; `is_real` says that it was cast from a real one.
eig = OnMatrices(
    "eig",
    lambda a, is_real: _vectors_above_values(_general(np.linalg.eig, a, is_real), a),
    params=("is_real",),
    jvp=_eig_jvp,
    a=_eig_vjp,
)


def _svd_parts(packed: Value, rows: int) -> tuple[Value, Value, Value]:
    return packed[..., :rows, :], real(packed[..., rows : rows + 1, :]), packed[..., rows + 1 :, :]


def _over_sums(x: Value, values: Value, unused: Value = None) -> Value:
    """`x[i, j] / (values[i] + values[j])` for a skew x, whose diagonal is zero if it is real."""
    sums = values + swap_last(values)
    left_out = on_diagonal(x) & (not is_complex(x))
    if unused is not None:
        left_out = left_out | ((sums == 0) & unused & swap_last(unused))
    return _quotient(x, sums, left_out)


def _svd_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    da = tangents[0]
    rows, columns = da.shape[-2:]
    left, values, right = _svd_parts(out, rows)
    inner = adjoint(left) @ da @ right
    # The Hermitian part turns both sets of vectors together, and the skew part turns them apart.
    skew = _skew(inner)
    together, apart = _over_gaps(inner - skew, values), _over_sums(skew, values)
    d_left, d_right = left @ (together + apart), right @ (together - apart)
    if rows > columns:
        d_left = d_left + (da @ right - left @ inner) / values
    elif rows < columns:
        d_right = d_right + (adjoint(da) @ left - right @ adjoint(inner)) / values
    return stacked(d_left, real(_diagonal_row(inner)), d_right)


def _svd_vjp(v: Value, out: Value, input_shape: Sequence[int]) -> Value:
    rows, columns = input_shape[-2:]
    left, values, right = _svd_parts(conj(out), rows)
    of_left, of_values, of_right = _svd_parts(v, rows)
    unused = _unused(of_left) & _unused(of_right)
    on_left, on_right = adjoint(left) @ of_left, adjoint(right) @ of_right
    inner = _over_gaps(_skew(on_left + on_right), values, unused) + _from_row(of_values)
    inner = inner + _over_sums(_skew(on_left - on_right), values, unused)
    idle = unused & (values == 0)
    if rows < columns:
        outside = _quotient(of_right - right @ on_right, values, idle)
        return left @ adjoint(right @ adjoint(inner) + outside)
    product = left @ inner
    if rows > columns:
        product = product + _quotient(of_left - left @ on_left, values, idle)
    return product @ adjoint(right)


# U above the values above V, each with as many columns as there are values.
svd = OnMatrices("svd", _svd, jvp=_svd_jvp, a=_svd_vjp)
