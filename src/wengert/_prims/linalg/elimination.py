"""The kernels of Gaussian elimination: Cholesky and LU factors, and solving with them.

LAPACK wants columns contiguous, so these hand it the transpose of a row-major array where they can.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.shapes import Array, Shape
from wengert._prims.linalg import batched_small
from wengert._prims.linalg.lapack import SERIAL_SIZES, failure, routine, serially

_INDEFINITE = (
    "The factorization could not be completed because the input is not positive-definite "
    "(the leading minor of order {} is not positive-definite)."
)


def flat_batch(x: Array, batch: Shape) -> Array:
    """x broadcast to `batch`, with those dims merged into one."""
    return np.broadcast_to(x, batch + x.shape[-2:]).reshape(math.prod(batch), *x.shape[-2:])


def for_each(function: Callable[..., Array], *operands: Array) -> Array:
    """Stack the results for each matrix of a batch that is not empty."""
    batch = np.broadcast_shapes(*[x.shape[:-2] for x in operands])
    groups = zip(*[flat_batch(x, batch) for x in operands], strict=True)
    size = max(math.prod(x.shape[-2:]) for x in operands)
    results: Array = serially(size, lambda: np.array([function(*group) for group in groups]))
    return results.reshape(batch + results.shape[1:])


def _one_cholesky(a: Array) -> Array:
    return routine("potrf", a.dtype)(a.T)[0].T  # type: ignore[no-any-return]


def _adjoint(a: Array) -> Array:
    return a.mT.conj() if a.dtype.kind == "c" else a.mT


def cholesky(a: Array, reads_upper: bool, check_errors: bool) -> Array:
    """The lower factor. Where it fails, its diagonal is not positive."""
    factor: Array
    if not a.size:
        return np.zeros_like(a)
    if reads_upper:
        a = _adjoint(a)
    if a.ndim == 2:
        factor = serially(a.size, _one_cholesky, a)
    else:
        try:
            factor = np.linalg.cholesky(a)
        except np.linalg.LinAlgError:  # NumPy does not tell where
            factor = for_each(_one_cholesky, a)
    if check_errors:
        diagonal = factor.diagonal(0, -2, -1).real
        if not diagonal.min() > 0:  # OpenBLAS lets NaN through
            raise failure("linalg.cholesky", ~(diagonal > 0), _INDEFINITE)
    return factor


def _one_lu(a: Array) -> Array:
    rows, columns = a.shape
    packed = np.zeros((columns + 1, rows), a.dtype)
    work = packed[:columns].T
    work[...] = a
    packed[columns, :columns] = routine("getrf", a.dtype)(work, True)[1]
    return packed


def lu(a: Array, complaint: tuple[str, str] | None) -> Array:
    """The transpose of L and U in one matrix, above a row that starts with the 0-based pivots.

    `a` is not wide. If `complaint` gives a caller and a message, a zero pivot raises.
    """
    batch, (rows, columns) = a.shape[:-2], a.shape[-2:]
    packed: Array
    if not a.size:
        return np.zeros((*batch, columns + 1, rows), a.dtype)
    if not batch:
        packed = serially(a.size, _one_lu, a)
    elif batched_small.is_crowd(math.prod(batch), rows, columns):
        packed = batched_small.lu(flat_batch(a, batch)).reshape(*batch, columns + 1, rows)
    else:
        packed = for_each(_one_lu, a)
    if complaint is not None and not (diagonal := lu_diagonal(packed)).all():
        raise failure(complaint[0], diagonal == 0, complaint[1])
    return packed


def lu_diagonal(packed: Array) -> Array:
    return packed[..., :-1, :].diagonal(0, -2, -1)


def swap_rows(x: Array, pivots: Array, backwards: bool) -> Array:
    """Exchange each row i in turn with row `pivots[..., 0, i]`, or undo that."""
    rows, steps = x.shape[-2], pivots.shape[-1]
    targets = pivots.real.astype(np.intp).reshape(math.prod(pivots.shape[:-2]), steps)
    if targets.size and not 0 <= targets.min() <= targets.max() < rows:
        raise RuntimeError(
            f"Pivots must all be between 1 and {rows}. Did you properly pass the result of "
            "lu_factor?"
        )
    turns = range(steps)[:: -1 if backwards else 1]
    if pivots.ndim == 2:  # a list is far quicker to permute than an array
        places, partners = list(range(rows)), targets[0].tolist()
        for i in turns:
            places[i], places[partners[i]] = places[partners[i]], places[i]
        return x.take(places, -2)
    order, samples = np.tile(np.arange(rows), (len(targets), 1)), np.arange(len(targets))
    for i in turns:
        there = samples, targets[:, i]
        order[there], order[:, i] = order[:, i].copy(), order[there]
    batch = np.broadcast_shapes(x.shape[:-2], pivots.shape[:-2])
    order = np.broadcast_to(order.reshape(*pivots.shape[:-2], rows, 1), (*batch, rows, 1))
    return np.take_along_axis(np.broadcast_to(x, batch + x.shape[-2:]), order, -2)


def _solver(one: Callable[..., Array], many: Callable[..., Array]) -> Callable[..., Array]:
    """A kernel for any batch, from a solver for one system and a solver for a crowd."""

    def solve(a: Array, b: Array, *options: Any) -> Any:
        if a.ndim == b.ndim == 2 and b.size:
            return serially(max(a.size, b.size), one, a, b, *options)
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        count, (rows, columns) = math.prod(batch), b.shape[-2:]
        if not count * rows * columns:
            return np.zeros((*batch, rows, columns), b.dtype)
        if math.prod(a.shape[:-2]) == 1:  # a single system with many columns
            side_by_side = np.moveaxis(b, -2, 0).reshape(rows, -1)
            x = solve(a.reshape(a.shape[-2:]), side_by_side, *options)
            return np.asarray(np.moveaxis(x.reshape(rows, *batch, columns), 0, -2), order="C")
        if batched_small.is_crowd(count, rows, columns):
            x = many(flat_batch(a, batch), flat_batch(b, batch), *options)
            return x.reshape(*batch, rows, columns)
        return for_each(lambda a, b: one(a, b, *options), a, b)

    return solve


def _one_triangular(a: Array, b: Array, lower: bool, unit: bool) -> Any:
    flipped = not a.flags.f_contiguous
    if flipped:
        a, lower = a.T, not lower
    if b.shape[1] == 1:
        return routine("trsv", a.dtype)(a, b[:, 0], 1, 0, lower, flipped, unit)[:, None]
    return routine("trsm", a.dtype)(1, a, b.T, 1, lower, not flipped, unit).T


solve_triangular = _solver(_one_triangular, batched_small.substitute)


def solve_cholesky(factor: Array, b: Array) -> Array:
    return solve_triangular(
        _adjoint(factor), solve_triangular(factor, b, True, False), False, False
    )


def _one_by_lu(packed: Array, b: Array, transposed: bool) -> Array:
    pivots = packed[-1].real.astype(np.int32)
    # OpenBLAS shares out the columns of even the smallest system.
    size = max(packed.size, b.size, SERIAL_SIZES.start if b.shape[1] > 1 else 0)
    x = serially(size, routine("getrs", b.dtype), packed[:-1].T, pivots, b, transposed)[0]
    return np.asarray(x, order="C")


def _many_by_lu(packed: Array, b: Array, transposed: bool) -> Array:
    factors, pivots = packed[:, :-1], packed[:, -1:]
    if transposed:
        x = batched_small.substitute(factors, b, True, False)
        x = batched_small.substitute(factors, x, False, True)
        return swap_rows(x, pivots, True)
    x = batched_small.substitute(factors.mT, swap_rows(b, pivots, False), True, True)
    return batched_small.substitute(factors.mT, x, False, False)


solve_by_lu = _solver(_one_by_lu, _many_by_lu)


def invert_by_lu(packed: Array) -> Array:
    return solve_by_lu(packed, np.eye(packed.shape[-1], dtype=packed.dtype), False)
