"""Newton's method and Anderson's, for equations with as many values as unknowns."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wengert._core.shapes import Array
from wengert._ops import tensor
from wengert.fit._function import Function
from wengert.fit._linear_solve import Linearization, Singular
from wengert.fit._sweeps import Planner, recording

_HALVINGS = 30
_KRYLOV_RTOL = 1e-4
ANDERSON_MEMORY = 8


class Stopping(NamedTuple):
    """`tol` is relative to the largest unknown."""

    tol: float
    maxiter: int
    callback: Callable[[Array], object]

    def is_negligible(self, change: Array, x: Array, start: Array) -> bool:
        scale = max(abs(x).max(), self.tol * abs(start).max())  # the solution may be zero
        return bool(abs(change).max() <= self.tol * scale < math.inf)


_MESSAGES = (
    "The solution converged.",
    "The maximum number of iterations was reached.",
    "No step reduces the residual.",
    "The Jacobian is singular, ill-conditioned or not finite.",
    "The iteration diverged.",
)
_CONVERGED, _EXHAUSTED, _STALLED, _SINGULAR, _DIVERGED = range(len(_MESSAGES))


def _report(status: int, x: Array, nit: int, nfev: int) -> dict[str, Any]:
    outcome = {"success": status == _CONVERGED, "status": status, "message": _MESSAGES[status]}
    return {**outcome, "x": x, "nit": nit, "nfev": nfev}


def newton(function: Function, x: Array, stop: Stopping, sparse: bool) -> dict[str, Any]:
    """Each step is halved until it reduces the residual."""
    layout, planner = function.problem.layout, Planner() if sparse else None
    residual, nfev, precision = function.values(x), 1, math.sqrt(function.eps)
    for nit in range(stop.maxiter):
        if not residual.any():
            return _report(_CONVERGED, x, nit, nfev)
        with recording():
            graph = function.problem.record(tensor(x, dtype=layout.dtype))
        try:
            step = -Linearization(*graph, function.eps, planner).solve(residual, rtol=_KRYLOV_RTOL)
        except Singular:  # which a root may be
            is_root = abs(residual).max() <= function.eps ** (3 / 4) * abs(function.first).max()
            return _report(_CONVERGED if is_root else _SINGULAR, x, nit, nfev)
        if stop.is_negligible(step, x, layout.start):
            return _report(_CONVERGED, x + step, nit + 1, nfev)
        for halvings in range(_HALVINGS):
            trial = layout.rounded(x + step / 2**halvings)
            there, nfev = function.values(trial), nfev + 1
            if np.linalg.norm(there) < np.linalg.norm(residual):
                break
            if abs(step).max() <= precision * max(abs(x).max(), abs(layout.start).max()):
                return _report(_CONVERGED, x, nit, nfev)  # only rounding is left in the residual
        else:
            return _report(_STALLED, x, nit, nfev)
        x, residual = trial, there
        stop.callback(x)
    return _report(_EXHAUSTED, x, stop.maxiter, nfev)


def anderson(function: Function, x: Array, stop: Stopping, memory: int) -> dict[str, Any]:
    """Iterate `x += function(x)`, extrapolating from the last `memory` steps where that helps."""
    start, residual, nfev = x, function.first, 1
    past: collections.deque[tuple[Array, Array]] = collections.deque(maxlen=memory)
    for nit in range(stop.maxiter):
        if stop.is_negligible(residual, x, start):
            return _report(_CONVERGED, x, nit, nfev)
        trial = x + residual
        if past:
            moves, changes = (np.array(each) for each in zip(*past, strict=True))
            trial = trial - np.linalg.lstsq(changes.T, residual)[0] @ (moves + changes)
        there, nfev = function.values(trial), nfev + 1
        if past and not np.linalg.norm(there) < np.linalg.norm(residual):
            trial = x + residual
            there, nfev = function.values(trial), nfev + 1
        if not np.isfinite(np.linalg.norm(there)):
            return _report(_DIVERGED, x, nit, nfev)
        past.append((trial - x, there - residual))
        x, residual = trial, there
        stop.callback(x)
    return _report(_EXHAUSTED, x, stop.maxiter, nfev)
