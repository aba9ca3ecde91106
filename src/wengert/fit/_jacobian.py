"""Jacobians as matrices, dense or sparse, by the cheaper mode."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._ops import tensor
from wengert.fit import _steps as steps
from wengert.fit._flatten import Layout
from wengert.fit._sweeps import Matrix, Planner


class Jacobian:
    """What `jacobian` returns: call it as you would the function.

    After a call, `mode` is "forward" or "reverse", and `sweeps` is how many it took.
    """

    def __init__(self, fn: Callable[..., Any], sparse: bool, mode: str, compile: bool) -> None:
        if mode not in ("auto", "forward", "reverse"):
            raise ValueError(f'mode must be "auto", "forward" or "reverse", not {mode!r}')
        self.mode: str | None = None
        self.sweeps: int | None = None
        self._fn, self._asked = fn, mode
        self._planner, self._run = Planner() if sparse else None, steps.Runner(compile)

    def __call__(self, x: Any, *args: Any) -> Any:
        layout = Layout(x)
        problem, point = (
            steps.Problem(self._fn, layout, args),
            tensor(layout.start, dtype=layout.dtype),
        )
        parts = self._run(steps.jacobian_matrix, problem, point, self._asked, self._planner)
        matrix = Matrix(*parts)
        self.mode, self.sweeps = "forward" if matrix.forward else "reverse", matrix.sweeps
        if self._planner is None:
            return matrix.parts[0]
        return steps.as_sparse(matrix.parts, matrix.height, layout.size)

    @property
    def eager_reason(self) -> str | None:
        """Why a call ran eagerly and not as native code, or None."""
        return self._run.eager_reason

    def __repr__(self) -> str:
        kind = "dense" if self._planner is None else "sparse"
        how = "not called yet" if self.mode is None else f"{self.mode} mode, sweeps: {self.sweeps}"
        return f"<{kind} Jacobian of {getattr(self._fn, '__name__', self._fn)}: {how}>"


def jacobian(
    fn: Callable[..., Any], *, sparse: bool = False, mode: str = "auto", compile: bool = True
) -> Jacobian:
    """The function that gives the derivative of `fn(x, *args)` by `x`, as a matrix.

    It has a row for each element of what `fn` returns, and a column for each element of `x`: a
    tensor, nested tensors or a module. It is a tensor without history, or with `sparse` a
    `scipy.sparse.csr_array`, whose pattern comes from the graph and is kept up to date. Unless
    `mode` is "forward" or "reverse", the one that takes fewer sweeps is used.
    """
    return Jacobian(fn, sparse, mode, compile)
