"""Fitting models: SciPy's optimizers, fed with exact and compiled derivatives."""

from wengert._support import exports as _exports
from wengert.fit import _steps, _sweeps
from wengert.fit._jacobian import Jacobian, jacobian
from wengert.fit._least_squares import least_squares
from wengert.fit._minimize import minimize
from wengert.fit._result import Result

__all__ = ["Jacobian", "Result", "jacobian", "least_squares", "minimize"]

_exports.publish(__name__, _steps.Runner, _steps.jacobian_matrix, _sweeps.Planner)
