"""The user's function and its derivatives as SciPy sees them: on float64 arrays."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert._ops import tensor
from wengert.fit import _steps as steps
from wengert.fit._sparsity.structure import is_opaque
from wengert.fit._sweeps import Matrix, Planner, nodes_between, recording
from wengert.integrate._adaptive import SolveError


def _array(values: Tensor) -> Array:
    return values.numpy(force=True).astype(np.float64)


class Function:
    """Making it evaluates the function once at `start`, to check it and learn its size."""

    def __init__(
        self, problem: steps.Problem, start: Array, compile: bool, sparse: bool = False
    ) -> None:
        self.problem, self._start = problem, start
        self._run, self._planner = steps.Runner(compile), Planner() if sparse else None
        with recording():
            x, y = problem.record(self._tensor(start))
        nodes = nodes_between(x, y)
        self.first = _array(y.detach())
        self.is_constant = nodes is None
        # A custom backward may leave the graph unseen, so that its own derivative would be wrong.
        self.has_exact_hessian = not any(map(is_opaque, nodes or ()))
        self.eps = max(
            float(np.finfo(dtype._numpy).eps) for dtype in (*problem.layout.dtypes, y.dtype)
        )
        self.mode, self.sweeps = "reverse", 0  # of the last Jacobian

    def require_usable(self, what: str, needs_gradient: bool = True) -> None:
        if not np.isfinite(self.first).all():
            raise ValueError(f"{what} is not finite at the initial point")
        if needs_gradient and self.is_constant:
            raise ValueError(
                f"{what} does not depend on the parameters through tensor operations. Look for "
                "item(), float(), detach(), no_grad() or tensor(...) of a result on the way."
            )

    @property
    def eager_reason(self) -> str | None:
        return self._run.eager_reason

    def uncompiled(self) -> Function:
        """For a few calls, which would not repay compiling."""
        other = copy.copy(self)
        other._run = steps.Runner(compile=False)
        return other

    def _tensor(self, x: Array) -> Tensor:
        return tensor(x, dtype=self.problem.layout.dtype)

    def _sized(self, count: int) -> None:
        if count != len(self.first):
            raise ValueError(
                f"the function returned {len(self.first)} values at first, and now {count}"
            )

    def values(self, x: Array) -> Array:
        try:
            result = _array(self._run(steps.values, self.problem, self._tensor(x)))
        except SolveError:  # solvers step back from a trial point that gives NaN
            return np.full_like(self.first, np.nan)
        self._sized(len(result))
        return result

    def value_and_gradient(self, x: Array) -> tuple[float, Array]:
        try:
            value, gradient = self._run(steps.value_and_gradient, self.problem, self._tensor(x))
        except SolveError:
            return np.nan, np.full(len(x), np.nan)
        self._sized(len(value))
        return value.item(), _array(gradient)

    def jacobian(self, x: Array) -> Any:
        point = self._tensor(x)
        parts = self._run(steps.jacobian_matrix, self.problem, point, "auto", self._planner)
        matrix = Matrix(*parts)
        self._sized(matrix.height)
        self.mode, self.sweeps = "forward" if matrix.forward else "reverse", matrix.sweeps
        if self._planner is None:
            return _array(matrix.parts[0])
        return steps.as_sparse(matrix.parts, matrix.height, len(x)).astype(np.float64)

    def hessian_product(self, x: Array, direction: Array) -> Array:
        if not self.has_exact_hessian:
            return self._slope(lambda at: self.value_and_gradient(at)[1], x, direction)
        tensors = self._tensor(x), self._tensor(direction)
        return _array(self._run(steps.hessian_product, self.problem, *tensors))

    def hessian(self, x: Array, weights: Any = (1.0,)) -> Array:
        """That of the weighted sum of the values."""
        weights = np.asarray(weights, np.float64)
        if self.has_exact_hessian:
            found = _array(self._run(steps.hessian, self.problem, self._tensor(x), tensor(weights)))
        else:
            units = np.eye(len(x))
            found = np.array(
                [self._slope(lambda at: weights @ self.jacobian(at), x, unit) for unit in units]
            )
        return (found + found.T) / 2  # type: ignore[no-any-return]

    def _slope(self, gradient: Callable[[Array], Array], x: Array, direction: Array) -> Array:
        """A central difference, with a step in proportion to the parameters' sizes."""
        sizes = np.maximum(abs(x), abs(self._start))
        reach = np.max(abs(direction) / np.where(sizes > 0, sizes, 1))
        step = self.eps ** (1 / 3) / (reach or 1)
        return (gradient(x + step * direction) - gradient(x - step * direction)) / (2 * step)  # type: ignore[no-any-return]
