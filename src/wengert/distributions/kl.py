"""The Kullback-Leibler divergence: the expected value under p of `log p - log q`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops import as_tensor, full, where, xlogy
from wengert.distributions import _cross_entropy
from wengert.distributions._bounded import Beta, Dirichlet
from wengert.distributions._choices import Categorical, OneHotCategorical
from wengert.distributions._composite import Independent, TransformedDistribution
from wengert.distributions._counts import Bernoulli, Binomial, Geometric, Poisson, Trials
from wengert.distributions._multivariate import (
    LowRankMultivariateNormal,
    MultivariateNormal,
    half_log_det,
)
from wengert.distributions._numerics import (
    EULER_GAMMA,
    above_tangent,
    log1p_square,
    log_exprel,
    log_ratio,
    log_shares,
    ratio,
    scaled_digamma,
    scaled_lgamma,
)
from wengert.distributions._positive import Exponential, Gamma, Pareto
from wengert.distributions._unbounded import FAR, Cauchy, Gumbel, Laplace, Normal
from wengert.distributions._unit_interval import ContinuousBernoulli
from wengert.distributions.distribution import Distribution
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.utils import _sum_rightmost
from wengert.linalg import solve_triangular
from wengert.nn.functional import logsigmoid

__all__ = ["kl_divergence", "register_kl"]

Rule = TypeVar("Rule", bound=Callable[[Any, Any], Tensor])
_RULES: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}
_registrations = 0  # a compiled step checks this far more quickly than the table
_GUARDED_GLOBALS = ("_registrations",)


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """A decorator for the function that gives the divergence between these types."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):
            raise TypeError(f"Expected a Distribution subclass but got {kind}")

    def register(rule: Rule) -> Rule:
        global _registrations
        _RULES[type_p, type_q] = rule
        _registrations += 1
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q), by the most specific rule that is registered."""
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if (first, second) in _RULES:
                return _RULES[first, second](p, q)
    raise _no_rule(p, q)


def _no_rule(p: Distribution, q: Distribution) -> NotImplementedError:
    return NotImplementedError(
        f"No KL(p || q) is implemented for p type {type(p).__name__} and q type {type(q).__name__}"
    )


def _outcome_term(p: Tensor, log_p: Tensor, log_q: Tensor, q_excludes: Tensor) -> Tensor:
    occurs = p > 0
    return where(occurs & q_excludes, math.inf, p * where(occurs & ~q_excludes, log_p - log_q, 0))


def _one_trial(p: Trials, q: Trials) -> Tensor:
    own, other = p.logits, q.logits
    # Finite logits exclude no outcome, even where its probability rounds to 0.
    given, never, always = (other, -math.inf, math.inf) if q._has_logits else (q.probs, 0, 1)
    success, failure = p._chances()
    successes = _outcome_term(success, logsigmoid(own), logsigmoid(other), given == never)
    return successes + _outcome_term(failure, logsigmoid(-own), logsigmoid(-other), given == always)


def _between_shapes(a: Tensor, b: Tensor) -> Tensor:
    """The divergence between gamma distributions of the same mean and these concentrations."""
    return scaled_lgamma(b) - scaled_lgamma(a) + ratio(a - b, a) * scaled_digamma(a)


def _between_dirichlets(a: Tensor, b: Tensor) -> Tensor:
    shapes = _between_shapes(a, b).sum(-1) - _between_shapes(a.sum(-1), b.sum(-1))
    gaps = log_shares(a) - log_shares(b)
    # `(b * expm1(gaps)).sum(-1)` is 0 but for the rounding of the gaps, which it takes out again.
    rounding = where((gaps.abs() < 1).all(-1, keepdim=True), gaps.expm1(), 0).detach()
    return shapes + (b.detach() * rounding - b * gaps).sum(-1)


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    return full(broadcast(p.batch_shape, q.batch_shape), math.inf, dtype=p.mean.dtype)


def _by_cross_entropy(p: Distribution, q: Distribution) -> Tensor:
    """Between families of numbers. It is infinite where p has samples that q has not."""
    (low, high), (least, most) = _cross_entropy.ends(p), _cross_entropy.ends(q)
    if (low is None and least is not None) or (high is None and most is not None):
        return _infinite(p, q)
    expected = _cross_entropy.cross_entropy(p, q)
    if expected is None:
        raise _no_rule(p, q)
    is_outside: Any = False if least is None else low < least
    is_outside = is_outside if most is None else is_outside | (high > most)
    return where(as_tensor(is_outside), math.inf, expected - p.entropy())


@register_kl(ExponentialFamily, ExponentialFamily)
def _exponential_family(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    """The Bregman divergence of the log-normalizer: how far it lies above its tangent."""
    if type(p) is not type(q):
        raise _no_rule(p, q)
    natural = q._natural_params
    return q._log_normalizer(*natural) - p._tangent_plane(natural)


# The rules below replace this one for some pairs.
for _first in (*_cross_entropy.FAMILIES, Laplace):
    for _second in _cross_entropy.FAMILIES:
        register_kl(_first, _second)(_by_cross_entropy)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    excess, gap = (p.scale - q.scale) / q.scale, (p.loc - q.loc) / q.scale
    return 0.5 * (excess**2 + gap**2) + (excess - log_ratio(p.scale, q.scale))


@register_kl(Normal, Laplace)
def _normal_laplace(p: Normal, q: Laplace) -> Tensor:
    gap = p.loc - q.loc
    z = ratio(gap, p.scale).clamp(-FAR, FAR) * math.sqrt(0.5)
    distance = (
        p.scale / q.scale * (math.sqrt(2 / math.pi) * (-z * z).exp()) + gap / q.scale * z.erf()
    )
    return distance + log_ratio(q.scale, p.scale) + (math.log(2 / math.pi) - 1) / 2


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    overlap = p.scale / q.scale * (-ratio(gap, p.scale)).expm1()
    return gap / q.scale + overlap + above_tangent(p.scale, q.scale)


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    scales = log1p_square((p.scale - q.scale) / 2, p.scale.sqrt() * q.scale.sqrt())
    return scales + log1p_square(p.loc - q.loc, p.scale + q.scale)


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Tensor:
    stretch, gap = p.scale / q.scale, (p.loc - q.loc) / q.scale
    scales = EULER_GAMMA * (stretch - 1) - log_ratio(p.scale, q.scale)
    return gap + scales + ((1 + stretch).lgamma() - gap).expm1()


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _continuous_bernoulli(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    (p_rises, own), (q_rises, other) = p._mirrored(), q._mirrored()
    distance = log_exprel(own, 1)  # of the mean from the peak, which `1 - p.mean` would lose
    distance = where(p_rises == q_rises, distance, 1 - distance)
    return log_exprel(other) - other * distance - p.entropy()


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    return above_tangent(q.rate, p.rate)


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    rates = log_ratio(q.rate, p.rate)
    means = log_ratio(a, b) + rates  # the logarithm of their ratio
    near = b * (means.clamp(-1, 1).expm1() - means)
    far = (a.log() + rates).exp() - b * (1 + means)
    return _between_shapes(a, b) + where(means.abs() < 1, near, far)


@register_kl(Exponential, Gamma)
def _exponential_gamma(p: Exponential, q: Gamma) -> Tensor:
    return _gamma(Gamma(1.0, p.rate, validate_args=False), q)


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    finite = q.alpha * log_ratio(p.scale, q.scale) + above_tangent(q.alpha, p.alpha)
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
    return ratio(_one_trial(p, q), p._chances()[0])


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("KL between Binomials where q has more trials than p")
    return where(p.total_count > q.total_count, math.inf, p.total_count * _one_trial(p, q))


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    own, other = (where(p.rate == 0, 1, law.rate) for law in (p, q))
    return p.rate * log_ratio(own, other) - (p.rate - q.rate)


register_kl(Poisson, Bernoulli)(_infinite)
register_kl(Poisson, Binomial)(_infinite)


@register_kl(Bernoulli, Poisson)
def _bernoulli_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - xlogy(p.probs, q.rate) - p.entropy()


@register_kl(OneHotCategorical, OneHotCategorical)
@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    excludes = q.probs == 0 if "probs" in vars(q) else q.logits == -math.inf
    return _outcome_term(p.probs, p.logits, q.logits, excludes).sum(-1)


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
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
