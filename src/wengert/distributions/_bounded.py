"""Distributions on an interval or a simplex."""

from __future__ import annotations

import math

from wengert._core.tensor import Tensor
from wengert._ops import rand, stack, where, xlogy
from wengert._ops.random.parametric import _sample_dirichlet
from wengert.distributions import constraints
from wengert.distributions._unbounded import log_beta
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import Parameter
from wengert.nn.functional import one_hot

__all__ = ["Beta", "Dirichlet", "Uniform"]


def dirichlet_entropy(concentration: Tensor) -> Tensor:
    total = concentration.sum(-1)
    parts = concentration.lgamma() - (concentration - 1) * concentration.digamma()
    return parts.sum(-1) - total.lgamma() + (total - concentration.shape[-1]) * total.digamma()


def _dirichlet_mode(concentration: Tensor) -> Tensor:
    excess = (concentration - 1).clamp_min(0)
    corner = one_hot(concentration.argmax(-1), concentration.size(-1)).to(excess)
    return where(
        (concentration < 1).all(-1, keepdim=True), corner, excess / excess.sum(-1, keepdim=True)
    )


class Uniform(Distribution):
    """Every number from `low` to below `high` alike."""

    arg_constraints = {"low": constraints.dependent, "high": constraints.dependent}
    has_rsample = True
    low: Tensor
    high: Tensor

    def __init__(self, low: Parameter, high: Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, low=low, high=high)
        if self._validate_args:
            self._require(
                constraints.positive, self.high - self.low, "parameters high - low", "satisfy"
            )

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.icdf(rand(self._extended_shape(sample_shape), dtype=self.low.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        inside = (self._checked(value) >= self.low) & (value < self.high)
        return inside.to(self.low).log() - self.entropy()

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._checked(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class Beta(Distribution):
    """The density `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`, normalized."""

    arg_constraints = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True
    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self,
        concentration1: Parameter,
        concentration0: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, concentration1=concentration1, concentration0=concentration0)

    @property
    def _pair(self) -> Tensor:
        return stack([self.concentration1, self.concentration0], -1)

    @property
    def mean(self) -> Tensor:
        return self.concentration1 / (self.concentration1 + self.concentration0)

    @property
    def mode(self) -> Tensor:
        return _dirichlet_mode(self._pair)[..., 0]

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration1 + self.concentration0 + 1)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return _sample_dirichlet(self._pair.expand(*self._extended_shape(sample_shape), 2))[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return xlogy(a - 1, self._checked(value)) + xlogy(b - 1, 1 - value) - log_beta(a, b)

    def entropy(self) -> Tensor:
        return dirichlet_entropy(self._pair)


class Dirichlet(Distribution):
    """Vectors of shares, of a density in proportion to `prod(x ** (concentration - 1))`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if not concentration.ndim:
            raise ValueError("`concentration` parameter must be at least one-dimensional.")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Tensor:
        return _dirichlet_mode(self.concentration)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return _sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        a = self.concentration
        return (xlogy(a - 1, self._checked(value)) - a.lgamma()).sum(-1) + a.sum(-1).lgamma()

    def entropy(self) -> Tensor:
        return dirichlet_entropy(self.concentration)
