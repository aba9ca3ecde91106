"""Distributions of whole numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.shapes import Size
from wengert._core.tensor import Tensor
from wengert._ops import arange, bernoulli, binomial, poisson, where, xlogy, zeros_like
from wengert._ops.random.parametric import _standard_gamma
from wengert.distributions import constraints
from wengert.distributions._numerics import (
    EULER_GAMMA,
    clamp_certainty,
    final_exp,
    log_beta,
    ratio,
    refine_beta,
    refine_gamma,
)
from wengert.distributions._tails import beta_below
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.utils import Parameter, _derived, broadcast_all
from wengert.nn.functional import binary_cross_entropy_with_logits, logsigmoid
from wengert.special import gammaincc

__all__ = ["Bernoulli", "Binomial", "Geometric", "NegativeBinomial", "Poisson"]


def one_of(probs: Any, logits: Any) -> dict[str, Any]:
    if (probs is None) == (logits is None):
        raise ValueError("Either `probs` or `logits` must be specified, but not both.")
    return {"probs": probs} if logits is None else {"logits": logits}


def _count_cdf(
    law: Distribution, value: Tensor, top: Parameter, cdf: Callable[[Tensor], Tensor]
) -> Tensor:
    """At any real value, given `cdf` for the counts from 0 to below `top`."""
    k = law._as_tensor(value).detach()
    k = k.floor() if k.is_floating_point() else k.to(law.mean.dtype)
    is_outside = (k < 0) | (k >= top)
    return where(is_outside, k >= 0, cdf(where(is_outside, 0, k)))


class Trials(Distribution):
    """Made of trials that each succeed with the chance `probs`, or the log-odds `logits`."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}

    def __init__(
        self,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs, logits))

    @_derived
    def probs(self) -> Tensor:
        return vars(self)["logits"].sigmoid()  # type: ignore[no-any-return]

    @_derived
    def logits(self) -> Tensor:
        probs = clamp_certainty(vars(self)["probs"])
        return probs.log() - (-probs).log1p()

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return self._batch_shape

    @property
    def _has_logits(self) -> bool:
        return "probs" not in vars(self)

    @_derived
    def _param(self) -> Tensor:
        return self.logits if self._has_logits else self.probs

    def _chances(self) -> tuple[Tensor, Tensor]:
        """Of a success and a failure. Each keeps its digits and its slope as the other nears 1."""
        if self._has_logits:
            return logsigmoid(self.logits).exp(), logsigmoid(-self.logits).exp()
        return self.probs, 1 - self.probs

    def _trial_variance(self) -> Tensor:
        probs = self.probs
        return probs * ((-self.logits).sigmoid() if self._has_logits else 1 - probs)

    def _trial_stddev(self) -> Tensor:
        if self._has_logits:
            return self._log_chance(0.5, 0.5).exp()
        return self._trial_variance().sqrt()

    def _log_chance(self, successes: Parameter, failures: Parameter) -> Tensor:
        logits = self.logits
        return successes * logsigmoid(logits) + failures * logsigmoid(-logits)

    def _log_count(
        self, ways: Tensor, successes: Tensor, failures: Tensor, divisor: Tensor
    ) -> Tensor:
        """`ways` is the logarithm of `1 / beta(successes, failures) / divisor`."""
        logits = self.logits
        log_p, log_q = logsigmoid(logits), logsigmoid(-logits)
        textbook = ways + (successes * log_p + failures * log_q)
        gap = failures * log_p.exp() - successes * log_q.exp()
        return refine_beta(textbook, successes, failures, gap, divisor)


class Bernoulli(Trials, ExponentialFamily):
    """1 with the chance `probs`, and else 0."""

    support = constraints.boolean
    has_enumerate_support = True
    _mean_carrier_measure = 0

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return where(self.probs == 0.5, math.nan, (self.probs > 0.5).to(self.probs))

    @property
    def variance(self) -> Tensor:
        return self._trial_variance()

    @property
    def stddev(self) -> Tensor:
        return self._trial_stddev()

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        return bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        logits, outcomes = broadcast_all(self.logits, self._checked(value))
        return -binary_cross_entropy_with_logits(logits, outcomes, reduction="none")

    def entropy(self) -> Tensor:
        if not self._has_logits:
            return -self._log_chance(*self._chances())
        logits = self.logits
        size = where(logits < 0, -logits, logits)  # `abs` would lose the curvature at 0
        return size * (-size).sigmoid() - logsigmoid(size)

    def _outcomes(self) -> Tensor:
        return arange(2, dtype=self.probs.dtype)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return -logsigmoid(-x)


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    @property
    def mean(self) -> Tensor:
        return final_exp(-self.logits) if self._has_logits else ratio(1 - self.probs, self.probs)

    @property
    def mode(self) -> Tensor:
        return zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        mean = self.mean
        return mean * (1 + mean)

    @property
    def stddev(self) -> Tensor:
        if self._has_logits:
            return self._log_chance(-1, 0.5).exp()
        return ratio((1 - self.probs).sqrt(), self.probs)

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        probs = self.probs.detach()
        u = probs.new_empty(self._extended_shape(sample_shape)).uniform_(
            dtypes.finfo(probs.dtype).tiny, 1
        )
        return (u.log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        k = self._checked(value)
        if self._has_logits:
            logits = self.logits
            certain = (logits == math.inf) & (k == 0)
            return logsigmoid(logits) + k * logsigmoid(-where(certain, 0, logits))
        certain = (self.probs == 1) & (k == 0)
        return k * (-where(certain, 0, self.probs)).log1p() + self.probs.log()

    def cdf(self, value: Tensor) -> Tensor:
        return _count_cdf(self, value, math.inf, lambda k: beta_below(1.0, k + 1, *self._chances()))

    def entropy(self) -> Tensor:
        logits = self.logits
        # The failures' part tends to 1, as the product of a mean that overflows and a tiny factor.
        bounded = logits.clamp_min(math.log(dtypes.finfo(logits.dtype).eps))
        failures = -(-bounded).exp() * logsigmoid(-bounded)
        return where(self._chances()[1] == 0, 0, failures) - logsigmoid(logits)


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    arg_constraints = {
        "total_count": constraints.nonnegative_integer,
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    has_enumerate_support = True
    total_count: Tensor

    def __init__(
        self,
        total_count: Parameter = 1,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs, logits), total_count=total_count)
        self.total_count = self.total_count.to(self.probs)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.total_count * self._trial_variance()

    @property
    def stddev(self) -> Tensor:
        return self.total_count.sqrt() * self._trial_stddev()

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return binomial(self.total_count.expand(shape), self.probs.expand(shape)).detach()

    def log_prob(self, value: Tensor) -> Tensor:
        n, k = self.total_count, self._checked(value)
        failures = n - k
        ways = -log_beta(k + 1, failures + 1) - n.log1p()
        return self._log_count(ways, k, failures, k * (failures / n))

    def cdf(self, value: Tensor) -> Tensor:
        n, (p, q) = self.total_count, self._chances()
        return _count_cdf(
            self, value, n, lambda k: beta_below(where(n == 0, 1, n - k), k + 1, q, p)
        )

    def entropy(self) -> Tensor:
        logarithms = self.log_prob(self.enumerate_support(expand=False))
        return -(logarithms.exp() * logarithms).sum(0)

    def _outcomes(self) -> Tensor:
        if self.total_count.min() != self.total_count.max():
            raise NotImplementedError("Inhomogeneous total count is not supported here")
        return arange(int(self.total_count.max()) + 1, dtype=self.probs.dtype)


class NegativeBinomial(Trials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    total_count: Tensor

    def __init__(
        self,
        total_count: Parameter,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs, logits), total_count=total_count)
        self.total_count = self.total_count.to(self.probs)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp_min(0)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 + self.logits.exp())

    @property
    def stddev(self) -> Tensor:
        return self.total_count.sqrt() * self._log_chance(0.5, -1).exp()

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        rates = (
            _standard_gamma(self.total_count.expand(self._extended_shape(sample_shape)))
            * self.logits.exp()
        )
        return poisson(rates).detach()

    def log_prob(self, value: Tensor) -> Tensor:
        r, k = self.total_count, self._checked(value)
        some = where(k == 0, 1, k)
        # There is one way to have no success. This 0 still has the right slope in k.
        slope = r.detach().clamp_min(dtypes.finfo(r.dtype).tiny).digamma() + EULER_GAMMA
        return self._log_count(where(k == 0, k * slope, -log_beta(some, r) - some.log()), k, r, k)

    def cdf(self, value: Tensor) -> Tensor:
        r, (p, q) = self.total_count, self._chances()
        return _count_cdf(self, value, math.inf, lambda k: beta_below(r, k + 1, q, p))


class Poisson(ExponentialFamily):
    """The number of events that come independently, `rate` of them on average."""

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    rate: Tensor

    def __init__(self, rate: Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, rate=rate)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        return poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        k = self._checked(value)
        return refine_gamma(xlogy(k, self.rate) - self.rate - (k + 1).lgamma(), k, self.rate, k)

    def cdf(self, value: Tensor) -> Tensor:
        return _count_cdf(self, value, math.inf, lambda k: gammaincc(k + 1, self.rate))

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.rate.log(),)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.exp()
