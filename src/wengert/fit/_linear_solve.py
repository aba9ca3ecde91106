"""Solving with a square Jacobian: by its factors if it is small or sparse, and else by GMRES."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, gmres, splu

from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert._ops import tensor, zeros_like
from wengert.fit._steps import as_sparse
from wengert.fit._sweeps import Planner, dense_jacobian, recording, sparse_jacobian, vjp

# With more unknowns than the first, GMRES is tried. With more than the second, nothing else is.
FEW_UNKNOWNS, _MOST_DENSE = 400, 3000
_RESTART, _RESTARTS = 100, 10


class Singular(RuntimeError):
    """The linear system has no solution that can be trusted."""


def generic_vector(size: int) -> Array:
    """One that no structure in a problem is orthogonal to, and the same each time."""
    return np.random.default_rng(0).standard_normal(size)


class Linearization:
    """The Jacobian of `y` by the leaf `x`, taken from their graph when it is first needed."""

    def __init__(self, x: Tensor, y: Tensor, eps: float, planner: Planner | None) -> None:
        self.x, self.y, self.eps, self._planner = x, y, eps, planner
        self.is_direct = planner is not None or len(x) <= FEW_UNKNOWNS

    def solve(self, right: Array, transposed: bool = False, rtol: float | None = None) -> Array:
        """Along the last axis. `rtol` is all that GMRES need reach."""
        rows = right.reshape(-1, len(self.x)).astype(np.float64)
        with recording():
            return self._solve_rows(rows, transposed, rtol).reshape(right.shape)

    def _solve_rows(self, rows: Array, transposed: bool, rtol: float | None) -> Array:
        can_be_dense = len(self.x) <= _MOST_DENSE
        if not self.is_direct and (len(rows) < _RESTARTS or not can_be_dense):
            with contextlib.suppress(*[Singular] if can_be_dense else []):
                return np.array([self._iterate(row, transposed, rtol) for row in rows])
        self.is_direct = True
        return self._factors(rows.T, transposed).T

    def product(self, vector: Array, transposed: bool) -> Array:
        x, y = (self.x, self.y) if transposed else self._pullback
        found = vjp(y, x, tensor(vector, dtype=y.dtype))
        return found.numpy(force=True).astype(np.float64)

    @functools.cached_property
    def _pullback(self) -> tuple[Tensor, Tensor]:
        """A pullback is linear in its seed, so a sweep of its graph is a forward product."""
        seed = zeros_like(self.y, requires_grad=True)
        return seed, vjp(self.y, self.x, seed, create_graph=True)

    def _iterate(self, right: Array, transposed: bool, rtol: float | None) -> Array:
        if not np.isfinite(right).all():
            return np.full_like(right, np.nan)
        times = functools.partial(self.product, transposed=transposed)
        operator = LinearOperator((len(right),) * 2, times, dtype=np.float64)
        rtol = rtol or self.eps ** (3 / 4)
        found, size = np.zeros_like(right), np.linalg.norm(right)
        left = size
        for _ in range(_RESTARTS):
            found = gmres(operator, right, found, rtol=rtol, restart=_RESTART, maxiter=1)[0]
            before, left = left, np.linalg.norm(times(found) - right)
            if not rtol * size < left < before / 2:
                break
        if not left <= max(rtol, math.sqrt(self.eps)) * size:
            raise Singular("is singular, or too ill-conditioned for GMRES")
        return found

    @functools.cached_property
    def _factors(self) -> Callable[[Array, bool], Array]:
        size = len(self.x)
        if self._planner is None:
            matrix = dense_jacobian(self.x, self.y).parts[0].numpy(force=True)
        else:
            parts = sparse_jacobian(self.x, self.y, "auto", self._planner).parts
            matrix = as_sparse(parts, size, size)
        matrix, scales = matrix.astype(np.float64), []
        # Equilibrated, so that the units of the unknowns do not count as ill-conditioning.
        for axis in (1, 0):
            sums = np.expand_dims(abs(matrix).sum(axis), axis)
            if not (np.isfinite(sums).all() and sums.all()):
                raise Singular("is singular" if np.isfinite(sums).all() else "is not finite")
            matrix = matrix * (1 / sums)
            scales.append(sums.reshape(-1, 1))
        inverse = _sparse_lu(matrix) if sparse.issparse(matrix) else _dense_lu(matrix)
        # One round of inverse iteration finds the smallest singular value well enough.
        weakest = inverse(generic_vector(size), False)
        with np.errstate(all="ignore"):
            growth = np.linalg.norm(inverse(weakest / np.linalg.norm(weakest), True))
        if not 4 * self.eps * growth < 1:
            raise Singular("is singular")

        def solve(columns: Array, transposed: bool) -> Array:
            first, last = scales[::-1] if transposed else scales
            return inverse(columns / first, transposed) / last  # type: ignore[no-any-return]

        return solve


def _dense_lu(matrix: Array) -> Callable[[Array, bool], Array]:
    *factors, zero_pivot = linalg.lapack.dgetrf(matrix)
    if zero_pivot:
        raise Singular("is singular")
    return lambda right, transposed: linalg.lu_solve(
        factors, right, int(transposed), check_finite=False
    )


def _sparse_lu(matrix: sparse.sparray) -> Callable[[Array, bool], Array]:
    try:
        factors = splu(matrix.tocsc())
    except RuntimeError:
        raise Singular("is singular") from None
    return lambda right, transposed: factors.solve(right, "T" if transposed else "N")
