"""The expected value of `-q.log_prob` under a p of another family.

q's log-density is a sum of a few statistics, such as x and `log(x)`, whose means under p suffice.
Each formula starts from the log-density at p's mean, which keeps its digits where q is narrow.
"""

from __future__ import annotations

import math
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import full_like, where
from wengert._prims.pointwise.math import polynomial
from wengert.distributions._bounded import Beta, Uniform
from wengert.distributions._numerics import log1p_ratio, log_exprel, ratio, scaled_digamma
from wengert.distributions._positive import Exponential, Gamma, Pareto
from wengert.distributions._unbounded import Gumbel, Normal
from wengert.distributions._unit_interval import ContinuousBernoulli
from wengert.distributions.distribution import Distribution
from wengert.special import xlog1py

FAMILIES = Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Normal, Pareto, Uniform

_UNIFORM_GAP_SERIES = (*[1 / (n * (n + 1)) for n in range(16, 0, -2)], 0)


def ends(law: Distribution) -> tuple[Any, Any]:
    """The bounds of the support, with None for one that is missing."""
    support = law.support
    return getattr(support, "lower_bound", None), getattr(support, "upper_bound", None)


def _uniform_log_gap(width: Tensor, middle: Tensor) -> Tensor:
    reach = ratio(width / 2, middle).clamp_max(1)  # beyond, the supports differ
    is_narrow = reach < 0.1
    t = where(is_narrow, 0.5, reach)
    inner = where(t == 1, 0, t)  # the slope at 1 is infinite
    wide = 1 - (xlog1py(1 + t, t) - (1 - t) * (-inner).log1p()) / (2 * t)
    return where(is_narrow, polynomial(reach * reach, _UNIFORM_GAP_SERIES), wide)


def _log_gap(p: Distribution, mean: Tensor) -> Tensor | None:
    """`log(mean) - E[log(x)]`, if it is known."""
    if isinstance(p, Uniform):
        return _uniform_log_gap(p.high - p.low, mean)
    if isinstance(p, Beta):
        a, total = p.concentration1, p.concentration1 + p.concentration0
        return ratio(scaled_digamma(total), total) - ratio(scaled_digamma(a), a)
    if isinstance(p, Pareto):
        index = 1 / where(p.alpha > 1, p.alpha, 2)
        return -(-index).log1p() - index
    return None


def _log_mean_decay(p: Distribution, loc: Tensor, scale: Tensor) -> Tensor | None:
    """`log(E[exp((loc - x) / scale)])`, if it is known."""
    if isinstance(p, Normal):
        return (loc - p.loc) / scale + (p.scale / scale) ** 2 / 2
    if isinstance(p, Uniform):
        return (loc - p.low) / scale + log_exprel((p.low - p.high) / scale)
    if isinstance(p, (Gamma, Exponential)):
        concentration = p.concentration if isinstance(p, Gamma) else 1
        return loc / scale - concentration * log1p_ratio(1 / scale, p.rate)
    return None


def cross_entropy(p: Distribution, q: Distribution) -> Tensor | None:
    """None if there is no formula. It means nothing where p's support is not within q's."""
    if isinstance(q, Uniform):
        return q.entropy()
    mean = p.mean
    if isinstance(q, Normal):
        spread = p.stddev / q.scale
        return 0.5 * spread * spread - Normal(q.loc, q.scale, validate_args=False).log_prob(mean)
    if isinstance(q, Exponential):
        return q.rate * mean - q.rate.log()
    if isinstance(q, ContinuousBernoulli):
        return -ContinuousBernoulli(logits=q.logits, validate_args=False).log_prob(mean)
    if isinstance(q, Gumbel):
        decay = _log_mean_decay(p, q.loc, q.scale)
        return None if decay is None else (mean - q.loc) / q.scale + decay.exp() + q.scale.log()
    return _of_logarithms(p, q, mean)


def _of_logarithms(p: Distribution, q: Any, mean: Tensor) -> Tensor | None:
    """For a q whose log-density has a term in `log(x)`."""
    if isinstance(q, Pareto) and not isinstance(p, Uniform):
        return full_like(q.alpha, math.inf)  # the other families come near 0, and q never does
    is_inside = (mean > 0) & (mean < (1 if isinstance(q, Beta) else math.inf))
    x = where(is_inside, mean, 0.5)
    if (gap := _log_gap(p, x)) is None:
        return None
    if isinstance(q, Gamma):
        at_mean = Gamma(q.concentration, q.rate, validate_args=False).log_prob(x)
        gaps = (q.concentration - 1) * gap
    elif isinstance(q, Pareto):
        at_mean = Pareto(q.scale, q.alpha, validate_args=False).log_prob(x)
        gaps = -(q.alpha + 1) * gap
    else:
        assert isinstance(p, Uniform)
        a, b = q.concentration1, q.concentration0
        at_mean = Beta(a, b, validate_args=False).log_prob(x)
        gaps = (a - 1) * gap + (b - 1) * _uniform_log_gap(p.high - p.low, 1 - x)
    return where(is_inside, gaps - at_mean, math.inf)
