"""Maps from unconstrained numbers into the set of a constraint."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from wengert.distributions import constraints, transforms
from wengert.distributions.constraints import Constraint
from wengert.distributions.transforms import AffineTransform, ComposeTransform, Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Called with a constraint, it gives the transform that is registered for its class."""

    def __init__(self) -> None:
        self._registry: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Let `factory` make the transforms for a class of constraints, or that of an instance.

        Without `factory`, it is a decorator.
        """
        kind = type(constraint) if isinstance(constraint, Constraint) else constraint
        if not (isinstance(kind, type) and issubclass(kind, Constraint)):
            raise TypeError(
                "Expected constraint to be either a Constraint subclass or instance, "
                f"but got {constraint}"
            )
        if factory is None:
            return partial(self.register, kind)
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: Any) -> Transform:
        for kind in type(constraint).__mro__:
            if kind in self._registry:
                return self._registry[kind](constraint)
        raise NotImplementedError(f"Cannot transform {constraint} constraints")


biject_to = ConstraintRegistry()  # bijections with a log-determinant, as samplers need
transform_to = ConstraintRegistry()  # cheap maps that need not be bijections, as optimizers need


def _to_real(constraint: Constraint) -> Transform:
    return transforms.identity_transform


def _to_above(constraint: constraints.greater_than) -> Transform:
    return ComposeTransform([transforms.ExpTransform(), AffineTransform(constraint.lower_bound, 1)])


def _to_below(constraint: constraints.less_than) -> Transform:
    return ComposeTransform(
        [transforms.ExpTransform(), AffineTransform(constraint.upper_bound, -1)]
    )


def _to_interval(constraint: constraints.interval) -> Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if all(isinstance(each, (int, float)) for each in (low, high)) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])


def _to_independent(to: ConstraintRegistry, constraint: constraints.independent) -> Transform:
    inner = to(constraint.base_constraint)
    return transforms.IndependentTransform(inner, constraint.reinterpreted_batch_ndims)


def _to_mixture(to: ConstraintRegistry, constraint: Any) -> Transform:
    return to(constraint.base_constraint)


def _to_cat(to: ConstraintRegistry, constraint: constraints.cat) -> Transform:
    parts = [to(each) for each in constraint.cseq]
    return transforms.CatTransform(parts, constraint.dim, constraint.lengths)


def _to_stack(to: ConstraintRegistry, constraint: constraints.stack) -> Transform:
    return transforms.StackTransform([to(each) for each in constraint.cseq], constraint.dim)


def _plain(kind: type[Transform], constraint: Constraint) -> Transform:
    return kind()


for _to in (biject_to, transform_to):
    _to.register(constraints.real, _to_real)
    _to.register(constraints.greater_than, _to_above)
    _to.register(constraints.greater_than_eq, _to_above)
    _to.register(constraints.less_than, _to_below)
    _to.register(constraints.interval, _to_interval)
    _to.register(constraints.half_open_interval, _to_interval)
    _to.register(constraints.independent, partial(_to_independent, _to))
    _to.register(constraints.MixtureSameFamilyConstraint, partial(_to_mixture, _to))
    _to.register(constraints.cat, partial(_to_cat, _to))
    _to.register(constraints.stack, partial(_to_stack, _to))
    _to.register(constraints.corr_cholesky, partial(_plain, transforms.CorrCholeskyTransform))
biject_to.register(constraints.simplex, partial(_plain, transforms.StickBreakingTransform))
transform_to.register(constraints.simplex, partial(_plain, transforms.SoftmaxTransform))
transform_to.register(
    constraints.lower_cholesky, partial(_plain, transforms.LowerCholeskyTransform)
)
for _matrices in (constraints.positive_definite, constraints.positive_semidefinite):
    transform_to.register(_matrices, partial(_plain, transforms.PositiveDefiniteTransform))
