"""Maps from unconstrained numbers into the set of a constraint."""

from __future__ import annotations

from typing import Any

from wengert.distributions import constraints, transforms
from wengert.distributions.transforms import AffineTransform, ComposeTransform, Transform

__all__ = ["biject_to", "transform_to"]


def biject_to(constraint: Any) -> Transform:
    """A bijection with a log-determinant, as samplers need."""
    if constraint is constraints.simplex:
        return transforms.StickBreakingTransform()
    if isinstance(constraint, constraints.independent):
        inner = biject_to(constraint.base_constraint)
        return transforms.IndependentTransform(inner, constraint.reinterpreted_batch_ndims)
    if constraint is constraints.real:
        return transforms.identity_transform
    if isinstance(constraint, constraints.greater_than):
        return ComposeTransform(
            [transforms.ExpTransform(), AffineTransform(constraint.lower_bound, 1)]
        )
    if isinstance(constraint, constraints.less_than):
        return ComposeTransform(
            [transforms.ExpTransform(), AffineTransform(constraint.upper_bound, -1)]
        )
    if isinstance(constraint, constraints.interval) and not constraint.is_discrete:
        low, high = constraint.lower_bound, constraint.upper_bound
        return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])
    raise NotImplementedError(f"Cannot transform {constraint} constraints")


def transform_to(constraint: Any) -> Transform:
    """A cheap map that need not be a bijection, as optimizers need."""
    if constraint is constraints.simplex:
        return transforms.SoftmaxTransform()
    if constraint is constraints.lower_cholesky:
        return transforms.LowerCholeskyTransform()
    if isinstance(constraint, constraints.independent):
        inner = transform_to(constraint.base_constraint)
        return transforms.IndependentTransform(inner, constraint.reinterpreted_batch_ndims)
    return biject_to(constraint)
