"""Random numbers whose parameters are tensors, as pure functions of those and of a drawn seed.

They are sampled by rejection, which takes an unknown count of numbers. A seed has a known count,
so a compiled step can draw it before the parameters are computed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise, all_batched
from wengert._prims.pointwise.arithmetic import flat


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


def _gamma(seed: Array, alpha: Array) -> Array:
    if (alpha < 0).any():
        raise RuntimeError("the concentration of a gamma distribution must not be negative")
    values = np.asarray(_seeded(seed).standard_gamma(np.abs(alpha)), alpha.dtype)
    return np.maximum(values, np.finfo(alpha.dtype).tiny)  # type: ignore[no-any-return]


def _seeded(seed: Array) -> np.random.Generator:
    return np.random.default_rng(int(seed) % 2**64)


def _gamma_slope(alpha: Array, sample: Array) -> Array:
    """How a sample moves with alpha at a fixed quantile: `-(d cdf / d alpha) / density`."""
    from scipy import special

    a, x = alpha.astype(np.float64), sample.astype(np.float64)
    step = 1e-5 * np.minimum(a, np.sqrt(a))
    # SciPy has no derivative in alpha. The smaller tail keeps a difference accurate.
    lower = special.gammainc(a + step, x) - special.gammainc(a - step, x)
    upper = special.gammaincc(a - step, x) - special.gammaincc(a + step, x)
    density = np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))
    return (-np.where(x < a, lower, upper) / (2 * step * density)).astype(alpha.dtype)  # type: ignore[no-any-return]


def _no_second_order(v: Value) -> Any:
    raise NotImplementedError("the second derivative of a gamma sample is not implemented")


gamma_slope = Elementwise(
    "gamma_slope", _gamma_slope, alpha=_no_second_order, sample=_no_second_order
)

# The seed is 0-d, and the other inputs have one shape and dtype.
poisson: Op = Elementwise("poisson", _poisson, batch=_batch, seed=None, rate=flat)
binomial: Op = Elementwise("binomial", _binomial, batch=_batch, seed=None, count=flat, chance=flat)
gamma: Op = Elementwise(
    "standard_gamma",
    _gamma,
    batch=_batch,
    seed=None,
    alpha=lambda v, alpha, out: v * gamma_slope(alpha, out),
)
