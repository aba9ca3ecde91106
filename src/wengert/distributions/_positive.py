"""Distributions on a half-line."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Mapping

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import as_tensor, empty, full_like, mul, where, xlogy, zeros_like
from wengert._ops.random.parametric import _standard_gamma, log_standard_gamma
from wengert._ops.support.promotion import floating
from wengert._prims.pointwise.math import polynomial
from wengert._prims.special.gamma_erf import scipy_special
from wengert.distributions import constraints
from wengert.distributions._composite import ClosedForm
from wengert.distributions._numerics import (
    EULER_GAMMA,
    Binary,
    exp_within_range,
    final_exp,
    gamma_entropy,
    log_beta,
    log_ratio,
    ratio,
    refine_beta,
    refine_gamma,
)
from wengert.distributions._tails import beta_below, beta_quantile, in_float64, with_ends
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.transforms import (
    AffineTransform,
    ExpTransform,
    PowerTransform,
    Transform,
)
from wengert.distributions.utils import ArrayLike, Parameter, _derived
from wengert.nn.functional import logsigmoid
from wengert.special import gammainc, gammaincc, gammainccinv, gammaincinv

__all__ = [
    "Chi2",
    "Exponential",
    "FisherSnedecor",
    "Gamma",
    "InverseGamma",
    "Pareto",
    "Weibull",
]


def _cdf_from_zero(law: Distribution, value: Tensor, cdf: Callable[[Tensor], Tensor]) -> Tensor:
    """Where 0 is not in the support, the distribution function still has its limit there."""
    if not law._validate_args:
        value = law._as_tensor(value)
    is_zero = value == 0
    return where(is_zero, 0, cdf(law._checked(where(is_zero, 1, value))))


def _on_half_line(cdf: Callable[..., Tensor], x: Tensor, *parameters: Tensor) -> Tensor:
    is_end = (x == 0) | (x == math.inf)
    return in_float64(functools.partial(with_ends, cdf, is_end), x, *parameters)


class Exponential(ExponentialFamily):
    """The density `rate * exp(-rate * x)`."""

    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _mean_carrier_measure = 0
    rate: Tensor

    def __init__(self, rate: Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, rate=rate)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def mode(self) -> Tensor:
        return zeros_like(self.rate)

    @property
    def variance(self) -> Tensor:
        return self.rate**-2.0

    @property
    def stddev(self) -> Tensor:
        return self.mean

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return (
            empty(self._extended_shape(sample_shape), dtype=self.rate.dtype).exponential_()
            / self.rate
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * self._checked(value)

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * self._checked(value)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return ratio(-(-value).log1p(), self.rate)

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (-self.rate,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return -(-x).log()


class _GammaFamily(Distribution):
    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    has_rsample = True
    concentration: Tensor
    rate: Tensor

    def __init__(
        self, concentration: Parameter, rate: Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, concentration=concentration, rate=rate)

    def _tail(self, incomplete: Binary, scaled: Binary, x: Tensor) -> Tensor:
        def tail(x: Tensor, a: Tensor, rate: Tensor) -> Tensor:
            return incomplete(a, scaled(rate, x).clamp_max(sys.float_info.max))

        return _on_half_line(tail, x, self.concentration, self.rate)


class Gamma(_GammaFamily, ExponentialFamily):
    """The density in proportion to `x ** (concentration - 1) * exp(-rate * x)`."""

    support = constraints.nonnegative
    _mean_carrier_measure = 0

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).clamp_min(0) / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    @property
    def stddev(self) -> Tensor:
        return self.concentration.sqrt() / self.rate

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        sample = _standard_gamma(self.concentration.expand(shape)) / self.rate
        return sample + (dtypes.finfo(sample.dtype).tiny - sample.detach()).clamp_min(0)

    def log_prob(self, value: ArrayLike) -> Tensor:
        if isinstance(value, (list, tuple)):
            value = as_tensor(value, dtype=self.rate.dtype)
        a, x = self.concentration, self._checked(self._as_tensor(value))
        scaled = self.rate * x
        textbook = xlogy(a, self.rate) + xlogy(a - 1, x) - scaled - a.lgamma()
        return refine_gamma(textbook, a, scaled, x)

    def cdf(self, value: Tensor) -> Tensor:
        return self._tail(gammainc, mul, self._checked(value))

    def icdf(self, value: Tensor) -> Tensor:
        return ratio(gammaincinv(self.concentration, value), self.rate)

    def entropy(self) -> Tensor:
        return gamma_entropy(self.concentration, 1) - self.rate.log()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return (x + 1).lgamma() - (x + 1) * (-y).log()


class Chi2(Gamma):
    """The sum of `df` squared standard normals."""

    arg_constraints = {"df": constraints.positive}

    def __init__(self, df: Parameter, validate_args: bool | None = None) -> None:
        super().__init__(0.5 * df, 0.5, validate_args)

    @property
    def _stored(self) -> Mapping[str, constraints.Constraint]:
        return Gamma.arg_constraints

    @property
    def df(self) -> Tensor:
        return 2 * self.concentration


class InverseGamma(_GammaFamily, ClosedForm):
    """The reciprocal of a `Gamma`."""

    support = constraints.positive

    @_derived
    def base_dist(self) -> Distribution:
        return Gamma(self.concentration, self.rate, validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        return [PowerTransform(self.rate.new_tensor(-1))]

    @property
    def mean(self) -> Tensor:
        a = self.concentration
        return where(a > 1, self.rate / (where(a > 1, a, 2) - 1), math.inf)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        a = where(self.concentration > 2, self.concentration, 3)
        mean = self.rate / (a - 1)
        return where(self.concentration > 2, mean * (mean / (a - 2)), math.inf)

    @property
    def stddev(self) -> Tensor:
        a = where(self.concentration > 2, self.concentration, 3)
        return where(self.concentration > 2, self.rate / (a - 1) / (a - 2).sqrt(), math.inf)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        divisor = log_standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        return exp_within_range(self.rate.double().log() - divisor, self.concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        a, x = self.concentration, self._checked(value)
        scaled = self.rate / x
        textbook = a * log_ratio(self.rate, x) - x.log() - scaled - a.lgamma()
        return refine_gamma(textbook, a, scaled, x)

    def cdf(self, value: Tensor) -> Tensor:
        return _cdf_from_zero(self, value, lambda x: self._tail(gammaincc, ratio, x))

    def icdf(self, value: Tensor) -> Tensor:
        return ratio(self.rate, gammainccinv(self.concentration, value))

    def entropy(self) -> Tensor:
        return gamma_entropy(self.concentration, -1) + self.rate.log()


class FisherSnedecor(Distribution):
    """The F distribution: a ratio of two `Chi2`, each over its degrees of freedom."""

    arg_constraints = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True
    df1: Tensor
    df2: Tensor

    def __init__(self, df1: Parameter, df2: Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, df1=df1, df2=df2)

    @property
    def mean(self) -> Tensor:
        return where(self.df2 > 2, self.df2 / (self.df2 - 2), math.nan)

    @property
    def mode(self) -> Tensor:
        return where(self.df1 > 2, (1 - 2 / self.df1) / (1 + 2 / self.df2), math.nan)

    @property
    def variance(self) -> Tensor:
        return self.stddev**2

    @property
    def stddev(self) -> Tensor:
        m, n = self.df1, where(self.df2 > 4, self.df2, 5)
        spread = ratio((2 * ratio(m + n - 2, n - 4)).sqrt(), m.sqrt())
        return where(self.df2 > 4, (1 + ratio(2.0, n - 2)) * spread, math.nan)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        halves = self.df1 / 2, self.df2 / 2
        top, bottom = (log_standard_gamma(a.expand(shape)) - a.double().log() for a in halves)
        return exp_within_range(top - bottom, halves[0])

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, x = self.df1 / 2, self.df2 / 2, floating(self._checked(value))
        logarithm = x.log()
        odds = log_ratio(a, b) + logarithm  # those of the beta variable `a * x / (a * x + b)`
        log_rest = logsigmoid(-odds)
        textbook = a * logsigmoid(odds) + b * log_rest - logarithm - log_beta(a, b)
        return refine_beta(textbook, a, b, a * log_rest.exp() * (x - 1), x)

    def cdf(self, value: Tensor) -> Tensor:
        def below(x: Tensor, df1: Tensor, df2: Tensor) -> Tensor:
            odds = (df1 / df2 * x).clamp_max(sys.float_info.max)
            return beta_below(df1 / 2, df2 / 2, ratio(odds, 1 + odds), ratio(1.0, 1 + odds))

        return _cdf_from_zero(self, value, lambda x: _on_half_line(below, x, self.df1, self.df2))

    def icdf(self, value: Tensor) -> Tensor:
        def quantile(probability: Tensor, df1: Tensor, df2: Tensor) -> Tensor:
            return df2 / df1 * ratio(*beta_quantile(df1 / 2, df2 / 2, probability))

        return in_float64(quantile, self._as_tensor(value), self.df1, self.df2)


def _log_weibull_variation(concentration: Tensor) -> Tensor:
    """The logarithm of a Weibull distribution's variance over its squared mean."""
    is_narrow = concentration > 16
    u = 1 / concentration.clamp(1e-3, 16)  # below, the moments overflow in any case
    wide = (1 + 2 * u).lgamma() - 2 * (1 + u).lgamma()
    # For a small u, that difference cancels down to `u**2` times this power series.
    k = where(is_narrow, concentration, 16)
    terms = [(-1) ** n * float(scipy_special().zeta(n)) * (2**n - 2) / n for n in range(19, 1, -1)]
    series = polynomial(1 / k, terms)
    small = series / k / k
    narrow = series.log() - 2 * k.log() + polynomial(small, [-1 / 2880, 0, 1 / 24, 1 / 2, 0])
    return where(is_narrow, narrow, wide + (-(-wide).expm1()).log())  # of `expm1(difference)`


class Weibull(ClosedForm):
    """The distribution function `1 - exp(-(x / scale) ** concentration)`."""

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive
    scale: Tensor
    concentration: Tensor

    def __init__(
        self, scale: Parameter, concentration: Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, scale=scale, concentration=concentration)

    @_derived
    def base_dist(self) -> Distribution:
        return Exponential(full_like(self.scale, 1), validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        return [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)]

    @_derived
    def concentration_reciprocal(self) -> Tensor:
        return 1 / self.concentration

    @property
    def mean(self) -> Tensor:
        return final_exp(self._log_mean)

    @property
    def _log_mean(self) -> Tensor:
        return self.scale.log() + (1 + 1 / self.concentration).lgamma()

    @property
    def mode(self) -> Tensor:
        return self.scale * (1 - 1 / self.concentration).clamp_min(0) ** (1 / self.concentration)

    @property
    def variance(self) -> Tensor:
        return self.stddev**2

    @property
    def stddev(self) -> Tensor:
        return (self._log_mean + _log_weibull_variation(self.concentration) / 2).exp()

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        noise = empty(self._extended_shape(sample_shape), dtype=self.scale.dtype).exponential_()
        return self._from_exponential(noise)

    def _from_exponential(self, x: Tensor) -> Tensor:
        return final_exp(self.scale.log() + ratio(x.log(), self.concentration))

    def log_prob(self, value: Tensor) -> Tensor:
        k, logarithm = self.concentration, log_ratio(self._checked(value), self.scale)
        return log_ratio(k, self.scale) + (k - 1) * logarithm - (k * logarithm).exp()

    def cdf(self, value: Parameter) -> Tensor:
        def positive(x: Tensor) -> Tensor:
            exponent = self.concentration * log_ratio(x, self.scale)
            return -(-exponent.clamp_max(10).exp()).expm1()  # 1 from there on

        return _cdf_from_zero(self, self._as_tensor(value), positive)

    def icdf(self, value: Tensor) -> Tensor:
        return self._from_exponential(-(-self._as_tensor(value)).log1p())

    def entropy(self) -> Tensor:
        k = self.concentration
        return EULER_GAMMA * (1 - 1 / k) + log_ratio(self.scale, k) + 1


class Pareto(ClosedForm):
    """The power law from `scale` on, with the distribution function `1 - (scale / x) ** alpha`."""

    arg_constraints = {"scale": constraints.positive, "alpha": constraints.positive}
    scale: Tensor
    alpha: Tensor

    def __init__(
        self, scale: Parameter, alpha: Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, scale=scale, alpha=alpha)

    @_derived
    def base_dist(self) -> Distribution:
        return Exponential(self.alpha, validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        return [ExpTransform(), AffineTransform(0, self.scale)]

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        a = self.alpha.clamp_min(1)
        return self.scale * (1 + ratio(1.0, a - 1))

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        a = self.alpha.clamp_min(2)
        return (self.scale / (a - 1)) ** 2 * (1 + ratio(2.0, a - 2))

    @property
    def stddev(self) -> Tensor:
        a = self.alpha.clamp_min(2)
        return self.scale / (a - 1) * (1 + ratio(2.0, a - 2)).sqrt()

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        noise = empty(self._extended_shape(sample_shape), dtype=self.scale.dtype).exponential_()
        return self.scale * (noise / self.alpha).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._checked(value)
        return log_ratio(self.alpha, x) + self.alpha * log_ratio(self.scale, x)

    def cdf(self, value: Parameter) -> Tensor:
        x = self._checked(self._as_tensor(value))
        return -(self.alpha * log_ratio(self.scale, x)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.scale * ratio(-(-self._as_tensor(value)).log1p(), self.alpha).exp()

    def entropy(self) -> Tensor:
        return log_ratio(self.scale, self.alpha) + 1 + 1 / self.alpha
