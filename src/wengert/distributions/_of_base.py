"""Functions of a normal or a Cauchy variable, whose parameters are that variable's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import atan2, full_like, where, zeros_like
from wengert.distributions import constraints
from wengert.distributions._composite import ClosedForm, Independent, TransformedDistribution
from wengert.distributions._numerics import final_exp, ratio
from wengert.distributions._positive import _cdf_from_zero
from wengert.distributions._unbounded import FAR, Cauchy, Normal
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.transforms import (
    AbsTransform,
    ExpTransform,
    StickBreakingTransform,
    Transform,
)
from wengert.distributions.utils import Parameter, _derived, lazy_property
from wengert.special import erfinv

__all__ = ["HalfCauchy", "HalfNormal", "LogNormal", "LogisticNormal"]


def _base_parameter(name: str) -> Any:
    """It is stored in `base_dist`, to which libraries write."""

    def read(self: TransformedDistribution) -> Any:
        return getattr(self.base_dist, name)

    def write(self: TransformedDistribution, value: Tensor) -> None:
        setattr(self.base_dist, name, value)

    return property(read, write)


class _OfBase(ClosedForm):
    _whole: type[Normal | Cauchy]
    scale: Tensor = _base_parameter("scale")

    def _take_base(self, loc: Parameter, scale: Parameter, validate_args: bool | None) -> None:
        self.base_dist = self._whole(loc, scale, validate_args=False)
        Distribution.__init__(self, self.base_dist.batch_shape, (), validate_args)

    @lazy_property
    def base_dist(self) -> Distribution:
        """The variable's distribution."""
        held = vars(self)  # an instance from an older pickle holds the parameters itself
        if "scale" not in held:
            raise AttributeError(f"{type(self).__name__} has no base_dist before its __init__")
        return self._whole(held.get("loc", 0.0), held["scale"], validate_args=False)

    def _held(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._stored}


class LogNormal(_OfBase):
    """The exponential of `Normal(loc, scale)`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.positive
    loc: Tensor = _base_parameter("loc")
    _whole = Normal

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        self._take_base(loc, scale, validate_args)

    @_derived
    def transforms(self) -> list[Transform]:
        return [ExpTransform()]

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale**2 / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale**2).exp()

    @property
    def variance(self) -> Tensor:
        return self.stddev**2

    @property
    def stddev(self) -> Tensor:
        square = self.scale**2
        wide = square.clamp_min(dtypes.finfo(square.dtype).eps)  # the square may underflow
        log_share = where(square < wide, self.scale.log(), (-(-wide).expm1()).log() / 2)
        return (self.loc + square + log_share).exp()

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return final_exp(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        logarithm = self._checked(value).log()
        return self.base_dist.log_prob(logarithm) - logarithm

    def cdf(self, value: Tensor) -> Tensor:
        return _cdf_from_zero(self, value, lambda x: self.base_dist.cdf(x.log()))

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf(value).exp()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class _Folded(_OfBase):
    """The absolute value of a distribution that is symmetric about 0."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    # Going by the whole distribution's, which are near 1/2, would lose small values.
    _cdf: Callable[[Tensor], Tensor]
    _icdf: Callable[[Tensor], Tensor]

    def __init__(self, scale: Parameter, validate_args: bool | None = None) -> None:
        self._take_base(0.0, scale, validate_args)

    @_derived
    def transforms(self) -> list[Transform]:
        return [AbsTransform()]

    @property
    def mode(self) -> Tensor:
        return zeros_like(self.scale)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape).abs()

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._checked(value)
        return where(x >= 0, self.base_dist.log_prob(x) + math.log(2), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return self._cdf(self._checked(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._icdf(value)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Folded):
    """The absolute value of `Normal(0, scale)`."""

    _whole = Normal

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale * (self.scale * (1 - 2 / math.pi))

    @property
    def stddev(self) -> Tensor:
        return self.scale * math.sqrt(1 - 2 / math.pi)

    def _cdf(self, value: Tensor) -> Tensor:
        return (ratio(value, self.scale).clamp_max(FAR) * math.sqrt(0.5)).erf()

    def _icdf(self, value: Tensor) -> Tensor:
        return self.scale * math.sqrt(2) * erfinv(value)


class HalfCauchy(_Folded):
    """The absolute value of `Cauchy(0, scale)`."""

    _whole = Cauchy

    @property
    def mean(self) -> Tensor:
        return full_like(self.scale, math.inf)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def _cdf(self, value: Tensor) -> Tensor:
        return atan2(value, self.scale) * (2 / math.pi)

    def _icdf(self, value: Tensor) -> Tensor:
        sine, cosine = ((math.pi / 2 * share).sin() for share in (value, 1.0 - value))
        return ratio(self.scale * sine, cosine)


class LogisticNormal(TransformedDistribution):
    """The n + 1 shares that a `StickBreakingTransform` makes of n normal variables."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.simplex
    has_rsample = True
    base_dist: Independent

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        normal = Normal(loc, scale, validate_args=False)
        normal = normal if normal.batch_shape else normal.expand((1,))
        super().__init__(normal, StickBreakingTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The means of the normal variables."""
        return self.base_dist.mean

    @property
    def scale(self) -> Tensor:
        """Their standard deviations."""
        return self.base_dist.stddev
