"""Nonlinear least squares."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert.fit import _covariance as covariance, _losses as losses
from wengert.fit._bounds import Box, read_bounds
from wengert.fit._flatten import Layout
from wengert.fit._function import Function
from wengert.fit._kkt import Minimum, differentiable_minimum
from wengert.fit._result import Result, finished
from wengert.fit._solution_tensor import as_solution, is_in_transform
from wengert.fit._steps import Problem

# With exact Jacobians, the last digits cost few steps.
_TIGHT = 1e-15
_NOT_PASSED_ON = ("jac", "jac_sparsity", "diff_step", "kwargs", "workers")


def _uncertainty(
    jacobian: Any, x: Array, box: Box, scatter: float | None, eps: float
) -> covariance.Uncertainty:
    """`scatter` is None if the residuals are known to have variance 1."""
    height = jacobian.shape[0]
    rough = 1.0 if scatter is None else scatter / max(height, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        curvatures = covariance.column_norms(jacobian) ** 2 / rough
    free = box.slack(x) > covariance.reach(x, curvatures, eps)
    inverse = covariance.inverse_of_gram(jacobian[:, np.flatnonzero(free)], eps)
    if scatter is None:
        return covariance.Uncertainty(inverse, free)
    freedom = height - inverse.rank
    return covariance.Uncertainty(inverse, free, scatter / freedom if freedom > 0 else math.nan)


def _inside(layout: Layout, box: Box) -> Array:
    start = np.clip(layout.start, *box)
    rounding = max(np.finfo(dtype._numpy).eps for dtype in layout.dtypes) * abs(start)
    for number in np.flatnonzero(abs(start - layout.start) > rounding)[:1]:
        raise ValueError(
            f"the initial value of {layout.name(number)}, {layout.start[number]:g}, is outside its "
            f"bounds, {box.lower[number]:g} to {box.upper[number]:g}"
        )
    return start


def _solve(
    function: Function, start: Array, box: Box, method: str, options: dict[str, Any]
) -> tuple[Any, Array]:
    """SciPy's result and the whole solution. SciPy sees only what the bounds leave free."""
    varied = np.flatnonzero(box.lower < box.upper)
    if not len(varied):
        raise ValueError("the bounds fix every parameter")

    def whole(part: Array) -> Array:
        x = start.copy()
        x[varied] = part
        return x

    def jacobian(part: Array) -> Any:
        matrix = function.jacobian(whole(part))
        matrix = matrix if len(varied) == len(start) else matrix[:, varied]
        for number in varied[~np.isfinite(abs(matrix).sum(0))][:1]:
            name, value = function.problem.layout.name(number), whole(part)[number]
            raise ValueError(f"the derivative by {name} is not finite where it is {value:g}")
        return matrix

    # The other methods' gtol has the gradient's units, so any default would stop some too soon.
    options = {
        "ftol": _TIGHT,
        "xtol": _TIGHT,
        "gtol": _TIGHT if method == "lm" else np.finfo(np.float64).tiny,
        "x_scale": "jac",
        "max_nfev": max(1000, 100 * len(varied)),
        **options,
    }
    if np.ndim(options["x_scale"]):
        options["x_scale"] = np.broadcast_to(options["x_scale"], start.shape)[varied]
    if (callback := options.get("callback")) is not None:
        options["callback"] = lambda part: callback(function.problem.layout.structured(whole(part)))
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Setting `gtol` below the machine epsilon")
        found = optimize.least_squares(
            lambda part: function.values(whole(part)),
            start[varied],
            jacobian,
            (box.lower[varied], box.upper[varied]),
            method,
            **options,
        )
    for name in ("grad", "active_mask"):
        spread = np.zeros(len(start), found[name].dtype)
        spread[varied], found[name] = found[name], spread
    return found, whole(found.x)


def least_squares(
    fn: Callable[..., Any],
    x0: Any,
    *,
    args: tuple[Any, ...] = (),
    bounds: Any = None,
    method: str = "trf",
    loss: Any = "linear",
    f_scale: float | Tensor = 1.0,
    sparse: bool = False,
    absolute_sigma: bool = False,
    compile: bool = True,
    **options: Any,
) -> Result:
    """Find the parameters for which the residuals `fn(x, *args)` have the least sum of squares.

    `x0` and `bounds` are as in `minimize`. `method`, `loss`, `f_scale` and further options are
    those of `scipy.optimize.least_squares`. With `sparse`, the Jacobians are sparse.

    The covariance is `s**2 * inverse(J.T @ J)`, with `s**2` estimated from the residuals. If they
    are already divided by known standard deviations, `absolute_sigma` takes it to be 1.
    The solution is differentiable in the tensors that `fn`, the bounds and `f_scale` hold.
    """
    for name in options.keys() & _NOT_PASSED_ON:
        raise TypeError(
            f"least_squares() takes no `{name}`: it differentiates `fn(x, *args)` itself, and with "
            "sparse=True finds the pattern too"
        )
    if absolute_sigma and loss != "linear":
        raise ValueError("with a robust loss, errors come from the residuals: omit absolute_sigma")
    layout = Layout(x0)
    box = read_bounds(layout, bounds, prefer_pairs=False)
    start = _inside(layout, box)
    function = Function(Problem(fn, layout, args), start, compile, sparse)
    function.require_usable("a residual")
    scale = f_scale.item() if isinstance(f_scale, Tensor) else f_scale
    found, x = _solve(function, start, box, method, {"loss": loss, "f_scale": scale, **options})

    x = layout.rounded(x)
    jacobian = function.jacobian(x)  # SciPy's is weighted by a robust loss
    scatter = None if absolute_sigma else losses.scatter(found.fun, loss, scale)
    factor = "" if absolute_sigma else "s^2 " if loss == "linear" else "Huber's robust s^2 times "
    fields = dict(
        found,
        jac=jacobian,
        method=method,
        mode=function.mode,
        sweeps=function.sweeps,
        error_method=f"{factor}inverse(J^T J)",
        eager_reason=function.eager_reason,
    )
    estimate = functools.partial(_uncertainty, jacobian, x, box, scatter, function.eps)
    residuals = function.problem.call
    minimum = Minimum(lambda at: losses.cost(residuals(at), loss, f_scale), layout, x, bounds, box)
    solution = differentiable_minimum(
        minimum, fields, function.eps, prefer_pairs=False, sparse=sparse
    )
    if solution is not None and is_in_transform():
        fields["fun"] = as_solution(residuals(solution).clone())
        fields["cost"] = as_solution(losses.cost(residuals(solution), loss, f_scale).sum())
    return finished(fields, layout, x, functools.cache(estimate), solution)
