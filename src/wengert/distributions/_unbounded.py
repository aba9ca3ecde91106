"""Distributions on the whole line."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import atan2, empty, full_like, where
from wengert._ops.random.parametric import log_standard_gamma
from wengert.distributions import constraints
from wengert.distributions._bounded import Uniform
from wengert.distributions._composite import ClosedForm
from wengert.distributions._numerics import (
    EULER_GAMMA,
    exp_within_range,
    final_exp,
    log1p_ratio,
    log1p_square,
    log_beta,
    ratio,
    scaled_digamma,
)
from wengert.distributions._tails import in_float64, student_cdf, student_icdf
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.transforms import AffineTransform, ExpTransform, Transform
from wengert.distributions.utils import Parameter, _derived
from wengert.special import ndtr, ndtri

__all__ = ["Cauchy", "Gumbel", "Laplace", "Normal", "StudentT"]

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2
FAR = 40.0  # beyond so many standard deviations, a normal density is 0 in every dtype


def _nearer_tail(probability: Tensor) -> Tensor:
    """Not `minimum`, whose slope at 1/2 would be 0."""
    return where(probability < 0.5, probability, 1.0 - probability)


class _Shifted(Distribution):
    """A standard distribution, stretched by `scale` and moved to `loc`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, loc=loc, scale=scale)

    def _standard(self, value: Tensor) -> Tensor:
        return (self._checked(value) - self.loc) / self.scale

    def _saturating(self, value: Tensor) -> Tensor:
        """`_standard` for a `cdf`, whose slope is 0 far out, where a plain quotient's overflows."""
        return ratio(self._checked(value) - self.loc, self.scale)

    def _blank(self, sample_shape: SampleShape) -> Tensor:
        return empty(self._extended_shape(sample_shape), dtype=self.loc.dtype)

    @property
    def mode(self) -> Tensor:
        return self.loc


class Normal(_Shifted, ExponentialFamily):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    _mean_carrier_measure = 0

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.loc + self._blank(sample_shape).normal_() * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standard(value)
        return -0.5 * z * z - (self.scale.log() + _LOG_ROOT_TAU)

    def cdf(self, value: Tensor) -> Tensor:
        return ndtr(self._saturating(value).clamp(-FAR, FAR))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ndtri(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TAU)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        precision = self.scale**-2.0
        return self.loc * precision, -precision / 2

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return _LOG_ROOT_TAU - x * x / (4 * y) - (-2 * y).log() / 2


class Cauchy(_Shifted):
    """The ratio of two standard normals, with median `loc` and half-width `scale`."""

    @property
    def mean(self) -> Tensor:
        return full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return full_like(self.loc, math.inf)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.loc + self._blank(sample_shape).cauchy_() * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        spread = log1p_square(self._checked(value) - self.loc, self.scale)
        return -spread - (self.scale.log() + math.log(math.pi))

    def cdf(self, value: Tensor) -> Tensor:
        return atan2(self.scale, self.loc - self._checked(value)) / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        # The tangent of an angle near pi / 2 would magnify the rounding of that angle.
        sine, cosine = (math.pi * (value - 0.5)).sin(), (math.pi * _nearer_tail(value)).sin()
        return self.loc + ratio(self.scale * sine, cosine)

    def entropy(self) -> Tensor:
        return self.scale.log() + math.log(4 * math.pi)


class Laplace(_Shifted):
    """The density `exp(-|x - loc| / scale) / (2 * scale)`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale**2

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        u = self._blank(sample_shape).uniform_(dtypes.finfo(self.loc.dtype).eps - 1, 1)
        return self.loc - self.scale * u.sign() * (-u.abs()).log1p()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standard(value).abs() - (self.scale.log() + math.log(2))

    def cdf(self, value: Tensor) -> Tensor:
        z = self._saturating(value)
        tail = 0.5 * where(z < 0, z, -z).exp()
        return where(z < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        below = (2 * _nearer_tail(value)).log()
        return self.loc + self.scale * where(value < 0.5, below, -below)

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + math.log(2))


class Gumbel(_Shifted, ClosedForm):
    """The law of maxima, with the distribution function `exp(-exp((loc - x) / scale))`."""

    @_derived
    def base_dist(self) -> Distribution:
        limits = dtypes.finfo(self.loc.dtype)
        return Uniform(full_like(self.loc, limits.tiny), 1 - limits.eps, validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        log = ExpTransform().inv
        return [log, AffineTransform(0, -1), log, AffineTransform(self.loc, -self.scale)]

    @property
    def mean(self) -> Tensor:
        return self.loc + EULER_GAMMA * self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2 * (math.pi**2 / 6)

    @property
    def stddev(self) -> Tensor:
        return self.scale * (math.pi / math.sqrt(6))

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        limits = dtypes.finfo(self.loc.dtype)
        return self.icdf(self._blank(sample_shape).uniform_() * (1 - limits.eps) + limits.tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standard(value)
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Parameter) -> Tensor:
        z = self._saturating(self._as_tensor(value)).clamp_min(-10)  # or the slope 0 would be NaN
        return final_exp(-(-z).exp())

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-self._as_tensor(value).log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + EULER_GAMMA)


class StudentT(_Shifted):
    """Student's t with `df` degrees of freedom."""

    arg_constraints = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    df: Tensor
    loc: Tensor
    scale: Tensor

    def __init__(
        self,
        df: Parameter,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, df=df, loc=loc, scale=scale)

    @property
    def mean(self) -> Tensor:
        return where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return self._if_defined(self.scale**2 * self._inflation)

    @property
    def stddev(self) -> Tensor:
        return self._if_defined(self.scale * self._inflation.sqrt())

    @property
    def _inflation(self) -> Tensor:
        return 1 + ratio(2.0, where(self.df > 2, self.df, 3) - 2)

    def _if_defined(self, spread: Tensor) -> Tensor:
        return where(self.df > 2, spread, where(self.df > 1, math.inf, math.nan))

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        noise = self._blank(sample_shape).normal_()
        half = (self.df / 2).expand(noise.shape)
        stretch = exp_within_range((half.double().log() - log_standard_gamma(half)) / 2, half)
        limits = dtypes.finfo(noise.dtype)
        return (self.loc + self.scale * noise * stretch).clamp(limits.min, limits.max)

    @property
    def _log_divisor(self) -> Tensor:
        half = self.df / 2
        return self.scale.log() + self.df.log() / 2 + log_beta(half, full_like(half, 0.5))

    def log_prob(self, value: Tensor) -> Tensor:
        spread = log1p_square(self._checked(value) - self.loc, self.scale * self.df.sqrt())
        return -(self.df + 1) / 2 * spread - self._log_divisor

    def cdf(self, value: Tensor) -> Tensor:
        return in_float64(student_cdf, self._saturating(value), self.df)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * in_float64(student_icdf, self._as_tensor(value), self.df)

    def entropy(self) -> Tensor:
        half, above = self.df / 2, (self.df + 1) / 2
        # `above * (digamma(above) - digamma(half))`, in terms that do not cancel.
        rest = scaled_digamma(above) - ratio(above, half) * scaled_digamma(half)
        return above * log1p_ratio(1.0, self.df) + rest + self._log_divisor
