"""Filling a tensor with random numbers, in the order that its elements have in memory."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from wengert._core import dtypes, rng as streams
from wengert._core.memory_formats import order_of
from wengert._core.rng import Generator
from wengert._core.tensor import Tensor
from wengert._ops.random import draws
from wengert._ops.random.parametric import coin_tosses
from wengert._ops.support.inplace import check_distinct_elements, overwrite
from wengert._ops.support.promotion import number, refuse_complex, require_floating
from wengert._ops.support.registry import method
from wengert._prims.shape.views import inverse_order

__all__: list[str] = []


def _draw_for(target: Tensor, generator: Generator | None, sampler: draws.Sampler) -> Tensor:
    check_distinct_elements(target)
    order = order_of(target._strides)
    drawn = draws.draw(generator, tuple(target._shape[dim] for dim in order), sampler)
    return drawn.permute(inverse_order(order))


def _fill(target: Tensor, generator: Generator | None, sampler: draws.Sampler, name: str) -> Tensor:
    overwrite(target, _draw_for(target, generator, sampler), f"{name}Backward0")
    return target


def _positive(value: float, function_name: str, name: str) -> float:
    if not number(value) > 0:
        raise RuntimeError(f"{function_name} expects {name} > 0.0, but found {name}={value}")
    return float(value)


def _lower_bound(given: Any, keywords: dict[str, Any], function_name: str) -> Any:
    """PyTorch calls this argument `from`, which only `**` can pass."""
    if unknown := keywords.keys() - {"from"}:
        raise TypeError(f"{function_name}() got an unexpected keyword argument {unknown.pop()!r}")
    return keywords.get("from", given)


@method
def uniform_(
    self: Tensor,
    from_: float = 0,
    to: float = 1,
    *,
    generator: Generator | None = None,
    **from_keyword: float,
) -> Tensor:
    """Fill with uniform numbers from `from_` up to but not including `to`."""
    low = float(_lower_bound(from_, from_keyword, "uniform_"))
    return _fill(self, generator, draws.uniform(self.dtype, low, float(to)), "Uniform")


@method
def normal_(
    self: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with normal numbers."""
    sampler = draws.normal(self.dtype, float(mean), float(std), self.is_contiguous())
    return _fill(self, generator, sampler, "Normal")


@method
def log_normal_(
    self: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers whose logarithm is normal, with that mean and standard deviation."""
    dtype = require_floating(self, "log_normal_").dtype
    spread = _positive(std, "log_normal_", "std")
    logarithms = draws.normal(dtypes.float64, float(mean), spread, contiguous=False)
    return _fill(self, generator, draws.transformed(logarithms, np.exp, dtype), "LogNormal")


@method
def exponential_(self: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with exponential numbers of rate `lambd`, whose mean is `1 / lambd`."""
    dtype = require_floating(self, "exponential_").dtype
    sampler = draws.exponential(dtype, _positive(lambd, "exponential_", "lambda"))
    return _fill(self, generator, sampler, "Exponential")


@method
def cauchy_(
    self: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with Cauchy numbers. Half of them lie within `sigma` of the median."""
    dtype = require_floating(self, "cauchy_").dtype
    middle, scale = float(median), _positive(sigma, "cauchy_", "sigma")
    sampler = draws.by_inversion(lambda u: middle + scale * np.tan(math.pi * (u - 0.5)), dtype)
    return _fill(self, generator, sampler, "Cauchy")


@method
def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, each of probability `p`."""
    refuse_complex("geometric_", self)
    if not 0 < number(p) < 1:
        raise RuntimeError(f"geometric_ expects p to be in (0, 1), but got p={p}")
    log_failure = math.log1p(-p)
    sampler = draws.by_inversion(lambda u: np.ceil(np.log(u) / log_failure), self.dtype)
    return _fill(self, generator, sampler, "Geometric")


@method
def bernoulli_(
    self: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with 1 at probability `p`, a number or a tensor that broadcasts, and else with 0."""
    outcomes = coin_tosses(self, p, lambda sampler: _draw_for(self, generator, sampler))
    overwrite(self, outcomes, "BernoulliBackward0")
    return self


@method
def random_(
    self: Tensor,
    from_: int | None = None,
    to: Any = ...,
    *,
    generator: Generator | None = None,
    **from_keyword: int,
) -> Tensor:
    """Fill with uniform whole numbers: `random_(to)` or `random_(from_, to)`, without `to` itself.

    With no `to`, they go as far as the dtype holds every whole number.
    """
    low = _lower_bound(from_, from_keyword, "random_")
    dtype = self.dtype._numpy
    if to is ... and low is None:
        return _fill(self, generator, lambda g, shape: streams.naturals(g, shape, dtype), "Random")
    if to is ...:
        low, to = 0, low
    high = streams.whole_numbers_of(dtype)[1] + 1 if to is None else operator.index(to)
    sampler = draws.integers(self.dtype, operator.index(low or 0), high)
    return _fill(self, generator, sampler, "Random")
