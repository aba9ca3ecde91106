"""Taking numbers from a generator, in a way that `vmap` and the compiler can follow."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core import dtypes, rng as streams
from wengert._core.levels import BatchLevel
from wengert._core.rng import Generator, default_generator
from wengert._core.shapes import Array, Shape
from wengert._core.state import quiet, thread
from wengert._core.tensor import Tensor, wrap
from wengert._ops.tensors.creation import DType

Sampler = Callable[[Generator, Shape], Array]


def draw(generator: Generator | None, shape: Shape, sampler: Sampler) -> Tensor:
    source = default_generator if generator is None else generator
    if not isinstance(source, Generator):
        raise TypeError(f"generator must be a wengert.Generator, not {type(source).__name__}")
    batches = [level for level in thread.levels if isinstance(level, BatchLevel)]
    if any(level.randomness == "error" for level in batches):
        raise RuntimeError(
            "vmap: called random operation while in randomness error mode. Pass "
            'randomness="different" or randomness="same" to vmap.'
        )
    batches = [level for level in batches if level.randomness == "different"]
    whole = (*[level.size for level in batches], *shape)
    if thread.stage is not None:
        return thread.stage.draw(source, whole, sampler, batches)
    for observer in thread.observers:
        observer.will_draw(source)
    drawn = wrap(sampler(source, whole))
    for observer in thread.observers:
        observer.drew(drawn, source, lambda shape=whole: sampler(source, shape))
    if thread.inferring:
        drawn._versioned().inference = True
    for level in batches:
        drawn = level.wrap(drawn)
    return drawn


def _continuous(dtype: DType, stream: Callable[..., Array], *params: Any) -> Sampler:
    """A complex number takes two draws in a row."""
    chosen = dtypes.as_dtype(dtype, dtypes.get_default_dtype())
    if not chosen._differentiable:
        raise NotImplementedError(f"these random numbers are not defined for {chosen}; see randint")
    part = chosen.to_real()._numpy
    if not chosen.is_complex:
        return lambda source, shape: stream(source, shape, part, *params)

    def in_pairs(source: Generator, shape: Shape) -> Array:
        pairs = stream(source, (*shape, 2), part, *params)
        return pairs.view(chosen._numpy)[..., 0].copy()

    return in_pairs


def uniform(dtype: DType, low: float = 0.0, high: float = 1.0) -> Sampler:
    return _continuous(dtype, streams.uniform, low, high)


def normal(dtype: DType, mean: float = 0.0, std: float = 1.0, contiguous: bool = True) -> Sampler:
    if dtypes.as_dtype(dtype, dtypes.float32).is_complex:
        std *= math.sqrt(0.5)  # the two parts share the variance
    return _continuous(dtype, streams.normal, mean, std, contiguous)


def integers(dtype: dtypes.dtype, low: int, high: int) -> Sampler:
    return lambda source, shape: streams.integers(source, shape, dtype._numpy, low, high)


def transformed(sampler: Sampler, formula: Callable[[Array], Any], dtype: dtypes.dtype) -> Sampler:
    def rounded(values: Array) -> Array:
        return np.asarray(formula(values), dtype._numpy)

    return lambda source, shape: quiet().run(rounded, sampler(source, shape))


def by_inversion(quantile: Callable[[Array], Any], dtype: dtypes.dtype) -> Sampler:
    """PyTorch puts one float64 uniform number through the formula, whatever the dtype."""
    return transformed(uniform(dtypes.float64), quantile, dtype)


def exponential(dtype: dtypes.dtype, rate: float = 1.0) -> Sampler:
    return by_inversion(lambda u: -1 / rate * np.log1p(-u), dtype)
