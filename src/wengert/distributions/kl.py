"""The Kullback-Leibler divergence: the expected value under p of `log p - log q`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

from wengert._core.tensor import Tensor
from wengert._ops import where, xlogy
from wengert.distributions._bounded import Beta, Dirichlet, Uniform
from wengert.distributions._choices import Categorical, OneHotCategorical
from wengert.distributions._composite import Independent, TransformedDistribution
from wengert.distributions._counts import Bernoulli, Binomial, Geometric, Poisson, Trials
from wengert.distributions._multivariate import _Gaussian, half_log_det
from wengert.distributions._positive import Exponential, Gamma, HalfNormal, LogNormal, Pareto
from wengert.distributions._unbounded import EULER_GAMMA, Cauchy, Gumbel, Laplace, Normal
from wengert.distributions.distribution import Distribution
from wengert.distributions.utils import _sum_rightmost
from wengert.linalg import solve_triangular

__all__ = ["kl_divergence", "register_kl"]

Rule = TypeVar("Rule", bound=Callable[[Any, Any], Tensor])
_RULES: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """A decorator for the function that gives the divergence between these types."""

    def register(rule: Rule) -> Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q), by the most specific rule that is registered."""
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if (first, second) in _RULES:
                return _RULES[first, second](p, q)
    raise NotImplementedError(
        f"No KL(p || q) is implemented for p type {type(p).__name__} and q type {type(q).__name__}"
    )


def _outcome_term(p: Tensor, log_p: Tensor, q: Tensor, log_q: Tensor) -> Tensor:
    possible = (p > 0) & (q > 0)
    return where((p > 0) & (q == 0), math.inf, p * where(possible, log_p - log_q, 0))


def _one_trial(p: Trials, q: Trials) -> Tensor:
    success = _outcome_term(p.probs, p._log_chance(1, 0), q.probs, q._log_chance(1, 0))
    return success + _outcome_term(
        1 - p.probs, p._log_chance(0, 1), 1 - q.probs, q._log_chance(0, 1)
    )


def _between_dirichlets(a: Tensor, b: Tensor) -> Tensor:
    log_shares = a.digamma() - a.sum(-1, keepdim=True).digamma()
    parts = (a - b) * log_shares - a.lgamma() + b.lgamma()
    return parts.sum(-1) + a.sum(-1).lgamma() - b.sum(-1).lgamma()


def _from_normal(p: Distribution, q: Normal) -> Tensor:
    """A normal's log-density is a parabola, so two moments of p give its expected value."""
    return p.variance / (2 * q.variance) - q.log_prob(p.mean) - p.entropy()


def _from_exponential(p: Distribution, q: Exponential) -> Tensor:
    return q.rate * p.mean - q.rate.log() - p.entropy()


for _kind in (Beta, Exponential, Gamma, Gumbel, Laplace, Uniform):
    register_kl(_kind, Normal)(_from_normal)
for _kind in (Beta, Gamma):
    register_kl(_kind, Exponential)(_from_exponential)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale) ** 2
    return 0.5 * (ratio - 1 - ratio.log() + ((p.loc - q.loc) / q.scale) ** 2)


@register_kl(LogNormal, LogNormal)
@register_kl(HalfNormal, HalfNormal)
def _of_bases(p: LogNormal | HalfNormal, q: LogNormal | HalfNormal) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(Normal, Laplace)
def _normal_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    distance = p.scale * math.sqrt(2) * ((-z * z).exp() / math.sqrt(math.pi) + z * z.erf())
    return distance / q.scale + (2 * q.scale).log() - p.entropy()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale + (q.scale / p.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log()


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, gap = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return gap + EULER_GAMMA * (ratio - 1) - ratio.log() - 1 + ((1 + ratio).lgamma() - gap).exp()


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return where((q.low > p.low) | (q.high < p.high), math.inf, q.entropy() - p.entropy())


@register_kl(Beta, Uniform)
def _beta_uniform(p: Beta, q: Uniform) -> Tensor:
    return where((q.low > 0) | (q.high < 1), math.inf, q.entropy() - p.entropy())


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    return _from_exponential(p, q)


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    shapes = (a - b) * a.digamma() - a.lgamma() + b.lgamma()
    return shapes + b * (p.rate / q.rate).log() + a * (q.rate / p.rate - 1)


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    ratio = q.alpha / p.alpha
    finite = q.alpha * (p.scale / q.scale).log() + ratio - ratio.log() - 1
    return where(p.scale < q.scale, math.inf, finite)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _between_dirichlets(p._pair, q._pair)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    return _between_dirichlets(p.concentration, q.concentration)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    return _one_trial(p, q)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("KL between Binomials where q has more trials than p")
    return where(p.total_count > q.total_count, math.inf, p.total_count * _one_trial(p, q))


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return xlogy(p.rate, p.rate / q.rate) - p.rate + q.rate


@register_kl(OneHotCategorical, OneHotCategorical)
@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _outcome_term(p.probs, p.logits, q.probs, q.logits).sum(-1)


@register_kl(_Gaussian, _Gaussian)
def _multivariate_normal(p: Any, q: Any) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"the event shapes differ: {list(p.event_shape)}, {list(q.event_shape)}")
    own, (distance, half_volume) = p.scale_tril, q._whitened(p.loc - q.loc)
    spread = solve_triangular(q.scale_tril, own, upper=False).square().sum((-2, -1))
    return (spread + distance - p.event_shape[0]) / 2 + half_volume - half_log_det(own)  # type: ignore[no-any-return]


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("KL between Independents of different event dimensions")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed_distribution(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("KL between distributions with different transforms")
    return kl_divergence(p.base_dist, q.base_dist)
