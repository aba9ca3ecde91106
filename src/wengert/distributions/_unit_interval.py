"""Distributions between 0 and 1 whose quantiles have a closed form."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import arange, logaddexp, rand, where, xlogy, zeros_like
from wengert.distributions import constraints
from wengert.distributions._bounded import Uniform
from wengert.distributions._composite import ClosedForm
from wengert.distributions._counts import Trials
from wengert.distributions._numerics import (
    EULER_GAMMA,
    SERIES_RADIUS,
    final_exp,
    log1mexp,
    log1p_over,
    log_beta,
    log_exprel,
    ratio,
)
from wengert.distributions._tails import in_float64, with_ends
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.transforms import (
    AffineTransform,
    PowerTransform,
    Transform,
    _inside_unit_interval,
)
from wengert.distributions.utils import Parameter, _derived
from wengert.special import zeta

__all__ = ["ContinuousBernoulli", "Kumaraswamy"]


class ContinuousBernoulli(Trials, ExponentialFamily):
    """The density in proportion to `probs ** x * (1 - probs) ** (1 - x)` between 0 and 1.

    In PyTorch, `lims` bounds the `probs` for which an approximation is used. Here none is needed.
    """

    support = constraints.unit_interval
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self._lims = lims

    def _mirrored(self) -> tuple[Tensor, Tensor]:
        """Whether the density rises; and the logits, or those of `1 - x` if it does."""
        logits = self.logits
        return logits > 0, where(logits > 0, -logits, logits)

    @property
    def mean(self) -> Tensor:
        rises, slope = self._mirrored()
        distance = log_exprel(slope, 1)
        return where(rises, 1 - distance, distance)

    @property
    def variance(self) -> Tensor:
        return log_exprel(self._mirrored()[1], 2)

    @property
    def stddev(self) -> Tensor:
        slope = self._mirrored()[1]
        is_steep = slope < -50  # and so exponential, with a variance that may underflow
        gentle = log_exprel(where(is_steep, 0, slope), 2).sqrt()
        return where(is_steep, -1 / where(is_steep, slope, -1), gentle)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.icdf(rand(self._extended_shape(sample_shape), dtype=self._param.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        x, (rises, slope) = self._checked(value), self._mirrored()
        return slope * where(rises, 1 - x, x) - log_exprel(slope)

    def cdf(self, value: Tensor) -> Tensor:
        x, (rises, slope) = self._checked(value).clamp(0, 1), self._mirrored()
        exponent = where(rises, slope * (1 - x), 0) + log_exprel(slope * x) - log_exprel(slope)
        return (x * exponent.exp()).clamp_max(1)

    def icdf(self, value: Tensor) -> Tensor:
        """`log1p(value * expm1(logits)) / logits`."""
        logits = self.logits
        is_gentle = logits.abs() < SERIES_RADIUS
        gentle, steep = where(is_gentle, logits, 0), where(is_gentle, SERIES_RADIUS, logits)
        near = log1p_over(gentle.expm1(), value) * log_exprel(gentle).exp()
        rise = value * steep.clamp_max(math.log(dtypes.finfo(logits.dtype).max) - 1).expm1()
        is_low = rise.abs() < 0.5
        high = where(is_low, 0.5, value)
        logarithm = logaddexp((-high).log1p(), high.log() + steep)
        logarithm = where(is_low, where(is_low, rise, 0).log1p(), logarithm)
        return where(is_gentle, near, ratio(logarithm, steep)).clamp_max(1)

    def entropy(self) -> Tensor:
        slope = self._mirrored()[1]
        return log_exprel(slope) - slope * log_exprel(slope, 1)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return where(x > 0, x, 0) + log_exprel(where(x > 0, -x, x))


def _log_moment(order: Tensor, b: Tensor) -> Tensor:
    """That of `Beta(1, b)`, which is `Kumaraswamy(a, b)` to the power a."""
    return b.log() + log_beta(1 + order, b)


def _kumaraswamy_stddev(a: Tensor, b: Tensor) -> Tensor:
    """From the logarithm of the second moment over the squared mean, in float64."""
    # For a tiny b, that logarithm is in proportion to b, and its terms cancel.
    is_narrow, least_b = a > 16, b.clamp_min(1e-7)
    order = ratio(1.0, where(is_narrow, 16, a))
    wide = _log_moment(2 * order, least_b) - 2 * _log_moment(order, least_b)
    # For a large a, the difference cancels down to this power series in 1 / a.
    n, k = arange(2, 20, dtype=a.dtype), where(is_narrow, a, 16)
    terms = (zeta(n, 1) - zeta(n, 1 + least_b[..., None])) * (2**n - 2) / n
    series = (terms * (-1 / k[..., None]) ** (n - 2)).sum(-1)
    log_gap = where(is_narrow, series.log() - 2 * k.log(), wide.log()) + b.log() - least_b.log()
    gap = log_gap.exp()
    log_variation = log_gap + gap + log_exprel(-gap)  # of `expm1(gap)`
    return (_log_moment(ratio(1.0, a), b) + log_variation / 2).exp()


class Kumaraswamy(ClosedForm):
    """The distribution function `1 - (1 - x ** concentration1) ** concentration0`."""

    arg_constraints = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self,
        concentration1: Parameter,
        concentration0: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, concentration1=concentration1, concentration0=concentration0)

    @_derived
    def base_dist(self) -> Distribution:
        return Uniform(zeros_like(self.concentration0), 1, validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        a, b = self.concentration1, self.concentration0
        return [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]

    @property
    def mean(self) -> Tensor:
        return final_exp(_log_moment(ratio(1.0, self.concentration1), self.concentration0))

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        has_peak = (a >= 1) & (b >= 1) & (a * b > 1)
        a, b = where(has_peak, a, 2), where(has_peak, b, 2)
        return where(has_peak, ((1 - 1 / a) / (b - 1 / a)) ** (1 / a), math.nan)

    @property
    def variance(self) -> Tensor:
        return self.stddev**2

    @property
    def stddev(self) -> Tensor:
        return in_float64(_kumaraswamy_stddev, self.concentration1, self.concentration0)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        dtype = self.concentration0.dtype
        survival = rand(self._extended_shape(sample_shape), dtype=dtype)
        logarithm = survival.clamp_min(dtypes.finfo(dtype).tiny).log()
        # The density may be infinite at the ends.
        return _inside_unit_interval(_quantile(logarithm, self.concentration1, self.concentration0))

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, x = self.concentration1, self.concentration0, self._checked(value)
        is_flat_end = (x == 0) | ((x == 1) & (b == 1))
        log_rest = where(is_flat_end, 0, log1mexp(a * where(is_flat_end, 0.5, x).log()))
        return a.log() + b.log() + xlogy(a - 1, x) + (b - 1) * log_rest

    def cdf(self, value: Tensor) -> Tensor:
        def below(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
            return -(b * log1mexp(a * x.log())).expm1()

        x = self._checked(value)
        return with_ends(below, (x == 0) | (x == 1), x, self.concentration1, self.concentration0)

    def icdf(self, value: Tensor) -> Tensor:
        log_survival = (-self._as_tensor(value)).log1p()
        return _quantile(log_survival, self.concentration1, self.concentration0)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = (b + 1).digamma() + EULER_GAMMA
        return 1 - 1 / b + harmonic - ratio(harmonic, a) - a.log() - b.log()


def _quantile(log_survival: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return final_exp(ratio(log1mexp(ratio(log_survival, b)), a))
