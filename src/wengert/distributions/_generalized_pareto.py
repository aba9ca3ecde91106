"""The law of the excesses over a high threshold."""

from __future__ import annotations

import math

from wengert._core.tensor import Tensor
from wengert._ops import rand, where
from wengert.distributions import constraints
from wengert.distributions._numerics import expm1_over, log1mexp, log1p_over, ratio
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import Parameter

__all__ = ["GeneralizedPareto"]


class GeneralizedPareto(Distribution):
    """A sample is above `loc + scale * z` with the chance `(1 + k * z) ** (-1 / k)`.

    k is the `concentration`. At 0 that chance is `exp(-z)`, and below 0 there is an upper bound.
    """

    arg_constraints = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    has_rsample = True
    loc: Tensor
    scale: Tensor
    concentration: Tensor

    def __init__(
        self,
        loc: Parameter,
        scale: Parameter,
        concentration: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, loc=loc, scale=scale, concentration=concentration)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.loc, self._top)

    @property
    def _top(self) -> Tensor:
        k = self.concentration
        return where(k < 0, self.loc - self.scale / where(k < 0, k, -1), math.inf)

    @property
    def mean(self) -> Tensor:
        k = self.concentration
        return where(k < 1, self.loc + self.scale / (1 - where(k < 1, k, 0)), math.nan)

    @property
    def mode(self) -> Tensor:
        return where(self.concentration < -1, self._top, self.loc)

    @property
    def variance(self) -> Tensor:
        return where(self.concentration < 0.5, self._spread**2, math.nan)

    @property
    def stddev(self) -> Tensor:
        return where(self.concentration < 0.5, self._spread, math.nan)

    @property
    def _spread(self) -> Tensor:
        k = where(self.concentration < 0.5, self.concentration, 0)
        return self.scale / (1 - k) / (1 - 2 * k).sqrt()

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.icdf(rand(self._extended_shape(sample_shape), dtype=self.loc.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        power, log_survival = 1 + self.concentration, self.log_survival_function(value)
        is_flat_end = (power == 0) & (log_survival == -math.inf)
        return power * where(is_flat_end, 0, log_survival) - self.scale.log()

    def log_survival_function(self, value: Tensor) -> Tensor:
        """`log(1 - cdf(value))`."""
        return -log1p_over(self.concentration, ratio(self._checked(value) - self.loc, self.scale))

    def log_cdf(self, value: Tensor) -> Tensor:
        """`log(cdf(value))`."""
        return log1mexp(self.log_survival_function(value))

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * expm1_over(self.concentration, -(-value).log1p())

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
