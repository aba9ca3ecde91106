"""Distributions on the whole line."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import empty, full_like, where
from wengert._ops.random.parametric import _standard_gamma
from wengert.distributions import constraints
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import Parameter
from wengert.special import ndtr, ndtri

__all__ = ["Cauchy", "Gumbel", "Laplace", "Normal", "StudentT"]

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2
EULER_GAMMA = 0.5772156649015329


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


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

    def _blank(self, sample_shape: SampleShape) -> Tensor:
        return empty(self._extended_shape(sample_shape), dtype=self.loc.dtype)

    @property
    def mode(self) -> Tensor:
        return self.loc


class Normal(_Shifted):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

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
        return -0.5 * self._standard(value) ** 2 - (self.scale.log() + _LOG_ROOT_TAU)

    def cdf(self, value: Tensor) -> Tensor:
        return ndtr(self._standard(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ndtri(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TAU)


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
        return -(self._standard(value) ** 2).log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standard(value).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()


class Laplace(_Shifted):
    """The density `exp(-|x - loc| / scale) / (2 * scale)`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale**2

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        u = self._blank(sample_shape).uniform_(dtypes.finfo(self.loc.dtype).eps - 1, 1)
        return self.loc - self.scale * u.sign() * (-u.abs()).log1p()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standard(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standard(value)
        return 0.5 - 0.5 * z.sign() * (-z.abs()).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (value - 0.5).sign() * (-(2 * value - 1).abs()).log1p()

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


class Gumbel(_Shifted):
    """The law of maxima, with the distribution function `exp(-exp((loc - x) / scale))`."""

    @property
    def mean(self) -> Tensor:
        return self.loc + EULER_GAMMA * self.scale

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale) ** 2 / 6

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        limits = dtypes.finfo(self.loc.dtype)
        return self.icdf(self._blank(sample_shape).uniform_() * (1 - limits.eps) + limits.tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standard(value)
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standard(value)).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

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
        finite = self.scale**2 * self.df / (where(self.df > 2, self.df, 3) - 2)
        return where(self.df > 2, finite, where(self.df > 1, math.inf, math.nan))

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        noise = self._blank(sample_shape).normal_()
        half = (self.df / 2).expand(noise.shape)
        return self.loc + self.scale * noise * (half / _standard_gamma(half)).sqrt()

    @property
    def _log_normalizer(self) -> Tensor:
        return self.scale.log() + self.df.log() / 2 + log_beta(self.df / 2, full_like(self.df, 0.5))

    def log_prob(self, value: Tensor) -> Tensor:
        return (
            -(self.df + 1) / 2 * (self._standard(value) ** 2 / self.df).log1p()
            - self._log_normalizer
        )

    def entropy(self) -> Tensor:
        above = (self.df + 1) / 2
        return above * (above.digamma() - (self.df / 2).digamma()) + self._log_normalizer
