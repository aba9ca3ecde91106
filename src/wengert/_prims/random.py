"""Random numbers whose parameters are tensors, as pure functions of those and of a drawn seed.

They are sampled by rejection, which takes an unknown count of numbers. A seed has a known count,
so a compiled step can draw it before the parameters are computed.

A continuous draw has the slope that keeps its quantile fixed, `-(d cdf / d parameter) / density`
(implicit reparameterization). That depends on its value alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise, all_batched
from wengert._prims.pointwise.arithmetic import flat
from wengert._prims.pointwise.math import log
from wengert._prims.reduce.reductions import sum_over
from wengert._prims.special.gamma_erf import scipy_special

_TINY = np.finfo(np.float64).tiny
# From this concentration on, an expansion is more accurate than a difference of SciPy's values.
_LARGE = 1e5
# Below this, the distribution function is a power of x.
_NEAR_ZERO = 1e-10


def _batch(call: Rule, batched: Sequence[bool], seed: Value, *params: Value) -> Value:
    if not batched[0]:
        raise RuntimeError(
            'vmap: this draw does not support randomness="same" with parameters that differ '
            'between samples. Pass randomness="different".'
        )
    seed, *rest = all_batched((seed, *params), batched)
    return call(seed.sum(0), *rest)


def _poisson(seed: Array, rate: Array) -> Array:
    if not (rate >= 0).all():
        raise RuntimeError("invalid Poisson rate, expected rate to be non-negative")
    source, wide = _seeded(seed), rate.astype(np.float64)
    is_huge = wide > 1e18  # past int64, where the spread is a billionth of the mean
    counts = source.poisson(np.where(is_huge, 0, wide))
    return np.where(is_huge, wide, counts).astype(rate.dtype)


def _binomial(seed: Array, count: Array, chance: Array) -> Array:
    unknown = np.isnan(count) | np.isnan(chance)
    trials = np.where(unknown, 0, np.maximum(count, 0)).astype(np.int64)
    successes = _seeded(seed).binomial(trials, np.where(unknown, 0, np.clip(chance, 0, 1)))
    return np.where(unknown, np.nan, successes).astype(count.dtype)


def _seeded(seed: Array) -> np.random.Generator:
    return np.random.default_rng(int(seed) % 2**64)


def _gammas(source: np.random.Generator, alpha: Array) -> Array:
    if (alpha < 0).any():
        raise RuntimeError("the concentration of a gamma distribution must not be negative")
    return np.asarray(source.standard_gamma(np.abs(alpha)))


def _logarithms(source: np.random.Generator, alpha: Array, gammas: Array) -> Array:
    """Draws that underflowed are drawn again, from the power law that holds so near to 0."""
    result, lost = np.array(np.log(gammas)), gammas < _TINY
    rate = np.maximum(alpha[lost], 1e-300, dtype=np.float64)  # which keeps the result finite
    result[lost] = np.log(_TINY) - source.standard_exponential(rate.shape) / rate
    return result


def _gamma(seed: Array, alpha: Array) -> Any:
    values = _gammas(_seeded(seed), alpha).astype(alpha.dtype)
    return np.maximum(values, np.finfo(alpha.dtype).tiny)


def _log_gamma(seed: Array, alpha: Array) -> Array:
    source = _seeded(seed)
    return _logarithms(source, alpha, _gammas(source, alpha)).astype(alpha.dtype)


def _dirichlet(seed: Array, alpha: Array, dim: int) -> Any:
    source, limits = _seeded(seed), np.finfo(alpha.dtype)
    weights = _gammas(source, alpha)
    if (lost := (weights < _TINY).any(dim, keepdims=True)).any():
        logarithms = _logarithms(source, alpha, weights)
        weights = np.where(lost, np.exp(logarithms - logarithms.max(dim, keepdims=True)), weights)
    shares = (weights / weights.sum(dim, keepdims=True)).astype(alpha.dtype)
    return shares.clip(limits.tiny, 1 - limits.eps / 2)


def _cdf_decline(
    cdf: Callable[..., Array], tail: Callable[..., Array], a: Array, *rest: Array
) -> Any:
    """`-d cdf / d a`, which SciPy lacks, by a central difference. `tail` is `1 - cdf`."""
    step = 1e-5 * np.minimum(a, np.sqrt(a))
    before = cdf(a - step, *rest)
    change = before - cdf(a + step, *rest)
    if (high := before > 0.99).any():
        at, by, others = a[high], step[high], [each[high] for each in rest]
        change[high] = tail(at + by, *others) - tail(at - by, *others)
    return change / (2 * step)


def _flattened(*arrays: Array) -> list[Array]:
    return [each.astype(np.float64).ravel() for each in np.broadcast_arrays(*arrays)]


def _rounded(slope: Array, *like: Array) -> Any:
    """It stays finite, so that a cotangent of 0 gives 0."""
    most = np.finfo(like[0].dtype).max
    return slope.clip(-most, most).astype(like[0].dtype).reshape(np.broadcast(*like).shape)


def _gamma_slope(alpha: Array, log_sample: Array) -> Any:
    """The slope of a gamma draw's logarithm."""
    special, (a, log_x) = scipy_special(), _flattened(alpha, log_sample)
    x = np.exp(log_x)
    decline = _cdf_decline(special.gammainc, special.gammaincc, np.minimum(a, _LARGE), x)
    slope = decline / np.exp(a * log_x - x - special.gammaln(a))
    if (near := x < _NEAR_ZERO).any():
        slope[near] = (special.psi(a[near] + 1) - log_x[near]) / a[near]
    if (large := a > _LARGE).any():
        a, x = a[large], x[large]
        slope[large] = (1 / special.exprel(np.log(x / a)) + 1 / 6 / a) / a
    return _rounded(slope, alpha, log_sample)


def _sum_of_others(alpha: Array, dim: int) -> Any:
    """Not the total less each, which would cancel for one that outweighs the others."""
    moved = np.moveaxis(alpha, dim, 0).astype(np.float64)
    others = np.zeros_like(moved)
    others[1:] += moved[:-1].cumsum(0)
    others[:-1] += moved[:0:-1].cumsum(0)[::-1]
    return np.moveaxis(others, 0, dim)


def _dirichlet_slope(alpha: Array, sample: Array, dim: int) -> Any:
    """The slope of each share x in its own concentration, over `1 - x`.

    By itself a share has a beta distribution. The others make room for it in proportion.
    """
    special, (a, b, x) = scipy_special(), _flattened(alpha, _sum_of_others(alpha, dim), sample)
    total, log_x = a + b, np.log(x)
    large = total > _LARGE
    decline = _cdf_decline(special.betainc, special.betaincc, np.where(large, 1, a), b, x)
    slope = decline / np.exp((a - 1) * log_x + b * np.log1p(-x) - special.betaln(a, b))
    if large.any():  # the share is a gamma draw over a sum that hardly varies
        slope[large] = x[large] * _gamma_slope(a[large], log_x[large] + np.log(total[large]))
    if (near := x * (1 + b) < _NEAR_ZERO).any():
        gap = special.psi(a[near] + 1) - special.psi(total[near]) - log_x[near]
        slope[near] = x[near] * gap / a[near]
    return _rounded(np.where(b == 0, 0, slope), alpha, sample)


def _no_second_order(v: Value) -> Any:
    raise NotImplementedError(
        "the second derivative of a gamma, beta or Dirichlet sample is not implemented"
    )


gamma_slope = Elementwise(
    "gamma_slope", _gamma_slope, alpha=_no_second_order, log_sample=_no_second_order
)
dirichlet_slope = Op(
    "dirichlet_slope",
    _dirichlet_slope,
    params=("dim",),
    mixes=lambda dim: (dim,),
    jvp=lambda tangents, args, out, params: _no_second_order(tangents),
    batch=lambda call, batched, alpha, x, dim: call(*all_batched((alpha, x), batched), dim + 1),
    alpha=_no_second_order,
    sample=_no_second_order,
)

# The seed is 0-d, and the other inputs have one shape and dtype.
poisson: Op = Elementwise("poisson", _poisson, batch=_batch, seed=None, rate=flat)
binomial: Op = Elementwise("binomial", _binomial, batch=_batch, seed=None, count=flat, chance=flat)
gamma: Op = Elementwise(
    "standard_gamma",
    _gamma,
    batch=_batch,
    seed=None,
    alpha=lambda v, alpha, out: v * out * gamma_slope(alpha, log(out)),
)
log_gamma: Op = Elementwise(
    "log_standard_gamma",
    _log_gamma,
    batch=_batch,
    seed=None,
    alpha=lambda v, alpha, out: v * gamma_slope(alpha, out),
)


def _dirichlet_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    growth = tangents[1] * dirichlet_slope(args[1], out, *params)
    return growth - out * sum_over(growth, tuple(params), True)


dirichlet: Op = Op(
    "dirichlet",
    _dirichlet,
    params=("dim",),
    node_name="_DirichletBackward",
    mixes=lambda dim: (dim,),
    spares=("out",),
    jvp=_dirichlet_jvp,
    batch=lambda call, batched, seed, alpha, dim: _batch(
        lambda *args: call(*args, dim + 1), batched, seed, alpha
    ),
    seed=None,
    alpha=lambda v, alpha, out, dim: (
        dirichlet_slope(alpha, out, dim) * (v - sum_over(v * out, (dim,), True))
    ),
)
