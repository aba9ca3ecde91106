"""What a solver asks of the user's function, as steps on tensors that can be compiled whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from scipy import sparse

from wengert._compiler.api import CompiledFunction
from wengert._compiler.errors import FallbackReason
from wengert._core.tensor import Tensor
from wengert._ops import ones_like
from wengert.fit._flatten import Layout
from wengert.fit._sweeps import (
    Planner,
    below_transforms,
    dense_jacobian,
    recording,
    sparse_jacobian,
    vjp,
)


class Problem:
    """The user's function, from a vector to a vector."""

    def __init__(self, fn: Callable[..., Any], layout: Layout, args: Any) -> None:
        if not callable(fn):
            raise TypeError(f"expected a function, but got {type(fn).__name__}")
        self.fn, self.layout = fn, layout
        self.args = args if isinstance(args, tuple) else (args,)

    def call(self, x: Tensor) -> Tensor:
        return self.layout.call(self.fn, x, self.args)

    def record(self, point: Tensor) -> tuple[Tensor, Tensor]:
        """A leaf with the values of `point`, and the function of it."""
        x = point.detach().requires_grad_()
        return x, below_transforms(self.call(x))


def values(problem: Problem, point: Tensor) -> Tensor:
    # With a graph all the same: the function may take derivatives itself.
    return problem.record(point)[1].detach()


def value_and_gradient(problem: Problem, point: Tensor) -> tuple[Tensor, Tensor]:
    x, y = problem.record(point)
    return y.detach(), vjp(y, x, ones_like(y))


def hessian_product(problem: Problem, point: Tensor, direction: Tensor) -> Tensor:
    x, y = problem.record(point)
    return vjp(vjp(y, x, ones_like(y), create_graph=True), x, direction)


def hessian(problem: Problem, point: Tensor, weights: Tensor) -> Tensor:
    """That of the weighted sum of the function's values."""
    x, y = problem.record(point)
    gradient = vjp(y, x, weights.to(y.dtype), create_graph=True)
    return dense_jacobian(x, gradient).parts[0]


def jacobian_matrix(problem: Problem, point: Tensor, mode: str, planner: Planner | None) -> Any:
    """The fields of a `Matrix`, which is sparse if there is a planner."""
    x, y = problem.record(point)
    return tuple(
        dense_jacobian(x, y, mode) if planner is None else sparse_jacobian(x, y, mode, planner)
    )


def as_sparse(parts: tuple[Tensor, ...], height: int, width: int) -> Any:
    return sparse.csr_array(tuple(part.numpy() for part in parts), (height, width))


jacobian = jacobian_matrix  # its name in pickles from version 0.1


class _Quiet(CompiledFunction[..., Any]):
    """Nobody asked for this function to be compiled, so running eagerly deserves no warning."""

    reason: str | None = None

    def _warn(self, fallback: FallbackReason, how: str = "") -> None:
        self.reason = self.reason or str(fallback)


class Runner:
    """Runs steps, each compiled on its own."""

    def __init__(self, compile: bool) -> None:
        self._compile = compile
        self._compiled: dict[Callable[..., Any], _Quiet] = {}

    def __call__(self, step: Callable[..., Any], *args: Any) -> Any:
        if self._compile:
            if step not in self._compiled:
                self._compiled[step] = _Quiet(step, fullgraph=False, disable=False)
            step = self._compiled[step]
        with recording():
            return step(*args)

    @property
    def eager_reason(self) -> str | None:
        """Why some step did not run as native code, if so."""
        if not self._compile:
            return "compile=False"
        return next((each.reason for each in self._compiled.values() if each.reason), None)
