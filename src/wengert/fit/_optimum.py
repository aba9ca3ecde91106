"""The curvature of an objective at the point that a solver found."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from wengert._core.shapes import Array
from wengert.fit import _covariance as covariance
from wengert.fit._bounds import Box
from wengert.fit._constraints import Constraint
from wengert.fit._function import Function

_NEWTON_STEPS = 5


def uncertainty(
    objective: Function, x: Array, box: Box, constraints: list[Constraint]
) -> covariance.Uncertainty:
    """The inverse Hessian of the Lagrangian, along the constraints that hold the solution."""
    if objective.is_constant:
        return covariance.unknown(len(x))
    hessian = objective.hessian(x)
    reach = covariance.reach(x, hessian.diagonal(), objective.eps)
    free = box.slack(x) > reach
    jacobians = [each.function.jacobian(x) for each in constraints]
    active = [
        each.slack(x) <= abs(jacobian) @ reach
        for each, jacobian in zip(constraints, jacobians, strict=True)
    ]
    normals = np.concatenate(
        [np.zeros((0, len(x))), *map(np.ndarray.__getitem__, jacobians, active)]
    )[:, free]
    if normals.size and np.isfinite(normals).all():
        gradient = objective.value_and_gradient(x)[1][free]
        multipliers = np.linalg.lstsq(normals.T, -gradient)[0]
        for each, rows in zip(constraints, active, strict=True):
            weights = np.zeros(len(rows))
            weights[rows], multipliers = np.split(multipliers, [rows.sum()])
            if weights.any():
                hessian = hessian + each.function.hessian(x, weights)
    inverse = covariance.inverse_of_hessian(hessian[np.ix_(free, free)], normals, objective.eps)
    return covariance.Uncertainty(inverse, free)


def settled(objective: Function, x: Array, box: Box) -> Array | None:
    """A minimum near `x` to within rounding, or None if that cannot be shown.

    A line search stalls where rounding hides the objective's decrease. The gradient still shows it,
    so Newton's steps go on, until the decrease that they promise is below rounding too.
    """
    eps, layout = objective.eps, objective.problem.layout
    stalled_at = objective.values(x)[0]
    for _ in range(_NEWTON_STEPS):
        value, gradient = objective.value_and_gradient(x)
        free = (box.lower < x) | (gradient < 0)
        free &= (x < box.upper) | (gradient > 0)
        hessian = objective.hessian(x)[np.ix_(free, free)]
        try:
            step = -linalg.cho_solve(linalg.cho_factor(hessian), gradient[free])
        except (linalg.LinAlgError, ValueError):  # not positive definite, or not finite
            return None
        rounding = 4 * eps * abs(value) + hessian.diagonal() @ (4 * eps * x[free]) ** 2
        if not value <= stalled_at + 1000 * rounding:
            return None
        if -gradient[free] @ step / 2 <= rounding:
            return x
        x = x.copy()
        x[free] += step
        x = layout.rounded(np.clip(x, *box))
    return None
