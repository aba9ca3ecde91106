"""Distributions on an interval or a simplex."""

from __future__ import annotations

import math

from wengert._core.tensor import Tensor
from wengert._ops import rand, stack, where, xlogy
from wengert._ops.random.parametric import _sample_dirichlet
from wengert.distributions import constraints
from wengert.distributions._numerics import (
    gamma_entropy,
    log_beta,
    ratio,
    refine_beta,
    refine_dirichlet,
    sum_of_others,
)
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.utils import Parameter
from wengert.nn.functional import one_hot
from wengert.special import betainc, betaincinv, xlog1py

__all__ = ["Beta", "Dirichlet", "Uniform"]


def dirichlet_entropy(concentration: Tensor) -> Tensor:
    whole = gamma_entropy(concentration.sum(-1), concentration.shape[-1])
    return gamma_entropy(concentration, 1).sum(-1) - whole


def _share_variance(own: Tensor, others: Tensor) -> Tensor:
    total = own + others
    return ratio(ratio(own, total) * ratio(others, total), total + 1)


def _share_stddev(own: Tensor, others: Tensor) -> Tensor:
    total = own + others
    root = total.sqrt()
    return ratio(ratio(own.sqrt(), root) * ratio(others.sqrt(), root), (total + 1).sqrt())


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

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return self.low / 2 + self.high / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def variance(self) -> Tensor:
        width = self.high - self.low
        return width * (width / 12)

    @property
    def stddev(self) -> Tensor:
        return (self.high - self.low) / math.sqrt(12)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.icdf(rand(self._extended_shape(sample_shape), dtype=self.low.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._checked(value)
        inside = (x >= self.low) & (x < self.high)
        return inside.to(self.low).log() - self.entropy()

    def cdf(self, value: Tensor) -> Tensor:
        return ratio(self._checked(value) - self.low, self.high - self.low).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class Beta(ExponentialFamily):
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
        return ratio(self.concentration1, self.concentration1 + self.concentration0)

    @property
    def mode(self) -> Tensor:
        return _dirichlet_mode(self._pair)[..., 0]

    @property
    def variance(self) -> Tensor:
        return _share_variance(self.concentration1, self.concentration0)

    @property
    def stddev(self) -> Tensor:
        return _share_stddev(self.concentration1, self.concentration0)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return _sample_dirichlet(self._pair.expand(*self._extended_shape(sample_shape), 2))[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, x = self.concentration1, self.concentration0, self._checked(value)
        textbook = xlogy(a - 1, x) + xlog1py(b - 1, -x) - log_beta(a, b)
        rest = 1 - x
        return refine_beta(textbook, a, b, b * x - a * rest, x * rest)

    def cdf(self, value: Tensor) -> Tensor:
        return betainc(self.concentration1, self.concentration0, self._checked(value))

    def icdf(self, value: Tensor) -> Tensor:
        return betaincinv(self.concentration1, self.concentration0, value)

    def entropy(self) -> Tensor:
        return dirichlet_entropy(self._pair)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.concentration1, self.concentration0

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return log_beta(x, y)


class Dirichlet(ExponentialFamily):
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
        return _share_variance(self.concentration, sum_of_others(self.concentration))

    @property
    def stddev(self) -> Tensor:
        return _share_stddev(self.concentration, sum_of_others(self.concentration))

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return _sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        a, x = self.concentration, self._checked(value)
        textbook = (xlogy(a - 1, x) - a.lgamma()).sum(-1, True) + a.sum(-1, True).lgamma()
        return refine_dirichlet(textbook, a, x).squeeze(-1)

    def entropy(self) -> Tensor:
        return dirichlet_entropy(self.concentration)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.lgamma().sum(-1) - x.sum(-1).lgamma()
