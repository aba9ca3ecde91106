"""Distributions of angles."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import atan2, hypot, ones_like, rand, where, zeros
from wengert._ops.support.promotion import floating
from wengert._prims.pointwise.math import polynomial
from wengert.distributions import constraints
from wengert.distributions._tails import in_float64
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import Parameter
from wengert.special import i0e, i1e

__all__ = ["VonMises"]

# From this concentration k on, `1 - i1(k) / i0(k)` is a series in 1 / k. These are its
# coefficients, by the power. The Bessel functions would cancel there, and so would their slopes.
_NARROW = 500
_SERIES = {6: 1073 / 1024, 5: 13 / 32, 4: 25 / 128, 3: 1 / 8, 2: 1 / 8}
_VARIANCE_SERIES = (*_SERIES.values(), 1 / 2, 0)
_LOG_I0E_SERIES = (*[it / (n - 1) for n, it in _SERIES.items()], 0)


def _circular_variance(k: Tensor) -> Tensor:
    narrow = polynomial(1 / where(k < _NARROW, _NARROW, k), _VARIANCE_SERIES)
    return where(k < _NARROW, 1 - i1e(k) / i0e(k), narrow)


def _log_i0e(k: Tensor) -> Tensor:
    large = where(k < _NARROW, _NARROW, k)
    narrow = polynomial(1 / large, _LOG_I0E_SERIES) - (large.log() + math.log(2 * math.pi)) / 2
    return where(k < _NARROW, i0e(k).log(), narrow)


class VonMises(Distribution):
    """Angles of a density in proportion to `exp(concentration * cos(x - loc))`."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    loc: Tensor
    concentration: Tensor

    def __init__(
        self, loc: Parameter, concentration: Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, loc=loc, concentration=concentration)

    @property
    def mean(self) -> Tensor:
        """The circular mean."""
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        """The circular variance: the expected value of `1 - cos(x - loc)`."""
        return in_float64(_circular_variance, self.concentration)

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        """Angles from -pi to pi, by Best and Fisher's rejection of wrapped Cauchy draws."""
        shape, k = self._extended_shape(sample_shape), self.concentration.detach().double()
        # The proposals have a density in proportion to `1 / (1 - peak * cos(x))`.
        divisor = 0.5 + hypot(k, ones_like(k) / 2)
        peak = k / divisor
        slack = 1 / divisor / (1 + peak)  # 1 - peak
        angles, is_done = zeros(shape, dtype=dtypes.float64), zeros(shape, dtype=dtypes.bool)
        while not is_done.all():
            turn, chance, side = rand((3, *shape), dtype=dtypes.float64)
            sine, cosine = (math.pi / 2 * turn).sin(), (math.pi / 2 * turn).cos()
            angle = 2 * atan2(slack.sqrt() * sine, (1 + peak).sqrt() * cosine)
            odds = 1 / (slack + 2 * peak * cosine * cosine)
            is_accepted = ~(chance > odds * (1 - odds).exp())  # NaN must end the loop too
            # As in PyTorch, the last accepted draw counts.
            angles = where(is_accepted, where(side < 0.5, -angle, angle), angles)
            is_done = is_done | is_accepted
        angles = angles + self.loc.detach()
        wrapped = (angles + math.pi) % (2 * math.pi) - math.pi
        return where(angles.abs() < math.pi, angles, wrapped).to(floating(self.loc).dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        k, sine = self.concentration, ((self._checked(value) - self.loc) / 2).sin()
        return -2 * (k * sine * sine) - in_float64(_log_i0e, k) - math.log(2 * math.pi)
