"""Minimizing a number, with bounds and constraints."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from wengert._core.shapes import Array
from wengert.fit import _optimum as optimum
from wengert.fit._bounds import Box, read_bounds
from wengert.fit._constraints import Constraint, read_constraints
from wengert.fit._covariance import Uncertainty
from wengert.fit._flatten import Layout
from wengert.fit._function import Function
from wengert.fit._kkt import Minimum, differentiable_minimum
from wengert.fit._result import FEW_PARAMETERS, Result, finished
from wengert.fit._solution_tensor import as_solution, is_in_transform
from wengert.fit._steps import Problem
from wengert.integrate._adaptive import SolveError


class _Method(NamedTuple):
    name: str
    takes: str  # SciPy's keywords, for which it would only warn if they were ignored
    stalled: int | None = None  # its status when rounding stops it


_METHODS = {
    method.name.lower(): method
    for method in (
        _Method("BFGS", "jac", 2),
        _Method("CG", "jac", 2),
        _Method("L-BFGS-B", "jac bounds", 2),
        _Method("TNC", "jac bounds", 4),
        _Method("SLSQP", "jac bounds constraints", 8),
        _Method("Newton-CG", "jac hessp", 2),
        _Method("trust-ncg", "jac hessp", 2),
        _Method("trust-krylov", "jac hessp", 2),
        _Method("trust-exact", "jac hess", 2),
        _Method("dogleg", "jac hess", 2),
        _Method("trust-constr", "jac hessp bounds constraints"),
        _Method("Nelder-Mead", "bounds"),
        _Method("Powell", "bounds"),
        _Method("COBYLA", "bounds constraints"),
        _Method("COBYQA", "bounds constraints"),
    )
}


def _method(name: str | None, size: int, bounded: bool, constrained: bool) -> _Method:
    if name is None:
        large = size > FEW_PARAMETERS  # BFGS keeps a whole matrix
        name = "SLSQP" if constrained else "L-BFGS-B" if bounded or large else "BFGS"
    if not isinstance(name, str) or name.lower() not in _METHODS:
        known = ", ".join(each.name for each in _METHODS.values())
        raise ValueError(f"Unknown solver {name!r}; the methods are {known}")
    method = _METHODS[name.lower()]
    for what, given in (("bounds", bounded), ("constraints", constrained)):
        if given and what not in method.takes.split():
            able = ", ".join(each.name for each in _METHODS.values() if what in each.takes.split())
            raise ValueError(f"Method {method.name} cannot handle {what}; these can: {able}")
    return method


class _Walled:
    """The objective, but high and flat where it is not finite, so that solvers step back."""

    def __init__(self, objective: Function) -> None:
        self._objective, self._highest = objective, float(objective.first[0])

    def _finite(self, value: float, usable: bool = True) -> float:
        if not (usable and math.isfinite(value)):
            return self._highest + abs(self._highest) + 1
        self._highest = max(self._highest, value)
        return value

    def value(self, x: Array) -> float:
        return self._finite(self._objective.values(x)[0])

    def value_and_gradient(self, x: Array) -> tuple[float, Array]:
        value, gradient = self._objective.value_and_gradient(x)
        usable = math.isfinite(value) and bool(np.isfinite(gradient).all())
        return self._finite(value, usable), gradient if usable else np.zeros_like(gradient)

    def hessian(self, x: Array) -> Array:
        try:
            return np.nan_to_num(self._objective.hessian(x), nan=0, posinf=0, neginf=0)
        except SolveError:
            return np.zeros((len(x), len(x)))


def _solve(
    objective: Function,
    start: Array,
    method: _Method,
    box: Box,
    constraints: list[Constraint],
    keywords: dict[str, Any],
) -> Any:
    walled, takes = _Walled(objective), method.takes.split()
    if "jac" in takes:
        gradient = objective.uncompiled().value_and_gradient(start)[1]
        for number in np.flatnonzero(~np.isfinite(gradient))[:1]:
            name = objective.problem.layout.name(number)
            raise ValueError(f"the derivative by {name} is not finite at the initial point")
    keep_feasible = keywords.pop("keep_feasible")
    available = {
        "jac": True,
        "hess": walled.hessian,
        "hessp": objective.hessian_product,
        "bounds": optimize.Bounds(*box, keep_feasible) if box.limits else None,
        "constraints": [each.for_scipy("hessp" in takes) for each in constraints],
    }
    fun = walled.value_and_gradient if "jac" in takes else walled.value
    keywords.update({name: available[name] for name in takes})
    return optimize.minimize(fun, start, method=method.name, **keywords)


def _concluded(found: Any, objective: Function, method: _Method, box: Box, polish: bool) -> Array:
    """The solution as the parameters can hold it, with `found` brought in line."""
    x = objective.problem.layout.rounded(np.clip(found.x, *box))
    if polish and not found.success and found.status == method.stalled:
        better = optimum.settled(objective, x, box)
        if better is not None:
            message = "Converged as far as the precision of the function allows."
            x, gradient = better, objective.value_and_gradient(better)[1]
            found.update(success=True, status=0, message=message, jac=gradient)
    found.fun = float(objective.values(x)[0])
    if not math.isfinite(found.fun):
        found.update(success=False, message="The solver ended where the objective is not finite.")
    found.success = bool(found.success)
    return x


def minimize(
    fn: Callable[..., Any],
    x0: Any,
    args: tuple[Any, ...] = (),
    method: str | None = None,
    *,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[[Any], object] | None = None,
    options: dict[str, Any] | None = None,
    compile: bool = True,
) -> Result:
    """Find the parameters for which `fn(x, *args)`, one number, is least.

    `x0` is a tensor, or tensors and numbers in nested dicts, lists and tuples, and is left as it
    is. Or it is a module, whose parameters that require grad take the solution at the end.

    `bounds` is `(lower, upper)`, or holds pairs `(low, high)` in the parameters' structure, or has
    one of SciPy's forms. `constraints` are SciPy's dicts or objects, with functions written like
    `fn`. `method`, `tol` and `options` are those of `scipy.optimize.minimize`, and `callback` gets
    the parameters after each iteration.

    The covariance is the inverse Hessian, which is right if `fn` is a negative log-likelihood.
    The solution is differentiable in the tensors that `fn`, the bounds and the constraints hold.
    """
    layout = Layout(x0)
    box = read_bounds(layout, bounds, prefer_pairs=True)
    chosen = _method(method, layout.size, box.limits, bool(constraints))
    start, uses_gradient = np.clip(layout.start, *box), "jac" in chosen.takes
    objective = Function(Problem(fn, layout, args), start, compile)
    if len(objective.first) != 1:
        raise ValueError(
            f"the objective must be one real number, but has {len(objective.first)}. Sum them, or "
            "use least_squares if they are residuals."
        )
    objective.require_usable("the objective", uses_gradient)
    limits = read_constraints(constraints, layout, start, compile, uses_gradient)
    keywords = {
        "tol": tol,
        "options": options,
        "callback": callback and (lambda x, *state: callback(layout.structured(x))),
        "keep_feasible": getattr(bounds, "keep_feasible", False),
    }
    found = _solve(objective, start, chosen, box, limits, keywords)

    reasons = [objective.eager_reason, *[each.function.eager_reason for each in limits]]
    objective = objective.uncompiled()
    x = _concluded(found, objective, chosen, box, not limits and layout.size <= FEW_PARAMETERS)

    @functools.cache
    def estimate() -> Uncertainty:
        if layout.size > FEW_PARAMETERS and not math.isclose(
            objective.values(x)[0], found.fun, rel_tol=1000 * objective.eps
        ):
            raise RuntimeError("the objective has changed since the fit, so its errors are unknown")
        return optimum.uncertainty(objective, x, box, limits)

    how = "" if objective.has_exact_hessian else ", by differences of the gradient"
    fields = dict(
        found,
        method=chosen.name,
        error_method=f"inverse Hessian{how}",
        eager_reason=next(filter(None, reasons), None),
    )
    minimum = Minimum(objective.problem.call, layout, x, bounds, box, limits)
    solution = differentiable_minimum(minimum, fields, objective.eps, prefer_pairs=True)
    if solution is not None and is_in_transform():
        fields["fun"] = as_solution(minimum.objective(solution).sum())
    return finished(fields, layout, x, estimate, solution)
