"""Counting values into bins. Weights get gradients; the counted values do not."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops.reduce.searching import searchsorted
from wengert._ops.support.promotion import as_tensor_of, number, require_floating
from wengert._ops.support.registry import checked, function_and_method
from wengert._ops.support.return_types import named_result
from wengert._prims.indexing import gather_scatter
from wengert._prims.shape import copies

__all__ = ["bincount", "histc", "histogram", "histogramdd"]


@named_result("histogram")
class Histogram(NamedTuple):
    """What each bin holds, and the edges, of which there is one more."""

    hist: Tensor
    bin_edges: Tensor


@named_result("histogramdd")
class JointHistogram(NamedTuple):
    """What each bin holds, and the edges along each dimension."""

    hist: Tensor
    bin_edges: tuple[Tensor, ...]


def _tally(places: Tensor, weights: Tensor | None, size: int) -> Tensor:
    amounts = places.new_ones(()).expand(places._shape) if weights is None else weights
    return apply(gather_scatter.scatter, (amounts.new_zeros(size), amounts, places), (True,))


@function_and_method
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, ... occurs, or its `weights` summed, in `minlength` bins or more."""
    if input.dtype._category != dtypes.INTEGER:
        raise NotImplementedError(
            f"\"bincount\" not implemented for '{input.dtype._legacy_name}': it counts integers"
        )
    refusal = "bincount only supports 1-d non-negative integral inputs."
    if input.ndim != 1:
        raise RuntimeError(refusal)
    if minlength < 0:
        raise RuntimeError(f"minlength should be >= 0, but got {minlength}")
    if weights is not None:
        if weights._shape != input._shape:
            raise RuntimeError(
                "weights should be 1-d and have the same length as input, but got shapes "
                f"{list(weights._shape)} and {list(input._shape)}"
            )
        weights = weights if weights.dtype is dtypes.float32 else weights.double()
    places = input.long()
    gather_scatter.require(places >= 0, lambda: RuntimeError(refusal))
    # The compiler can guard a branch, so a `minlength` that suffices lets a step compile.
    size = int(places.max()) + 1 if (places >= minlength).any() else minlength
    return _tally(places, weights if input._numel else None, size)


def _limits(x: Tensor, given: Sequence[float] | None, margin: float) -> tuple[Tensor, Tensor]:
    """The range to cover, in x's dtype. One of no width grows by `margin` each way."""
    if given is None and x._numel:
        low, high = x.min(), x.max()
    else:
        ends = (0, 1) if given is None else [number(end) for end in given]
        if ends[0] > ends[1]:
            raise RuntimeError(f"histogram: max must be larger than min, but got {list(ends)}")
        low, high = (as_tensor_of(end, x.dtype) for end in ends)
    message = "histogram: the range is not finite. Give one that is, to leave out NaN and inf."
    gather_scatter.require(low.isfinite() & high.isfinite(), lambda: RuntimeError(message))
    return low.where(low != high, low - margin), high.where(low != high, high + margin)


def _bin_count(bins: int) -> int:
    if operator.index(bins) <= 0:
        raise RuntimeError(f"histogram: bins must be > 0, but got {bins}")
    return operator.index(bins)


@function_and_method
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """The counts in equal bins from `min` to `max`, or if those are equal, over all the values."""
    x, bins = require_floating(input, "histc").detach().reshape(input._numel), _bin_count(bins)
    low, high = _limits(x, None if min == max else (min, max), margin=1)
    places = ((x - low) * bins / (high - low)).long().clamp_max(bins - 1)
    places = places.where((x >= low) & (x <= high), bins)
    return _tally(places, None, bins + 1)[:-1].to(x.dtype)


def _edges(x: Tensor, bins: int | Tensor, limits: Sequence[float] | None) -> Tensor:
    if isinstance(bins, Tensor):
        if limits is not None:
            raise TypeError("histogram: give either the bins' edges or a range, not both")
        if bins.ndim != 1 or bins.dtype is not x.dtype:
            raise RuntimeError(
                f"histogram: the edges should have one dimension and the same dtype as the input, "
                f"{x.dtype}, but got shape {list(bins._shape)} and {bins.dtype}"
            )
        _bin_count(len(bins) - 1)
        return bins.detach().clone()
    bins, (low, high) = _bin_count(bins), _limits(x, limits, margin=0.5)
    steps, width = copies.count_up(x, bins + 1).double(), (high - low) / bins
    # Each half counts from its own end, so that both ends are exact.
    edges = (low + width * steps).where(steps < (bins + 1) // 2, high - width * (bins - steps))
    return edges.to(x.dtype)  # type: ignore[no-any-return]


def _counted(
    columns: Sequence[Tensor], edges: Sequence[Tensor], weight: Tensor | None, density: bool
) -> Tensor:
    shape = [len(each) - 1 for each in edges]
    size, dtype = math.prod(shape), columns[0].dtype
    places = columns[0].new_zeros((), dtype=dtypes.int64)
    inside = places == 0
    for x, bounds, bins in zip(columns, edges, shape, strict=True):
        places = places * bins + searchsorted(bounds[1:-1], x, right=True)
        inside = inside & (x >= bounds[0]) & (x <= bounds[-1])
    counts = _tally(places.where(inside, size), weight, size + 1)[:-1].to(dtype).reshape(shape)
    if density:
        counts = counts / counts.sum()
        for dim, bounds in enumerate(edges):
            counts = counts / bounds.diff().reshape(-1, *[1] * (len(shape) - dim - 1))
    return counts


def _flat_weights(
    weight: Tensor | None, shape: Sequence[int], dtype: dtypes.dtype
) -> Tensor | None:
    if weight is None:
        return None
    if weight._shape != shape or weight.dtype is not dtype:
        raise RuntimeError(
            f"histogram: weight should have the same shape and dtype as the points, {list(shape)} "
            f"and {dtype}, but got {list(weight._shape)} and {weight.dtype}"
        )
    return weight.reshape(weight._numel)


def _check_range(range: Sequence[float] | None, dimensions: int) -> None:
    if range is not None and len(range) != 2 * dimensions:
        raise RuntimeError(f"histogram: range should have {2 * dimensions} elements, not {range}")


@function_and_method
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """The counts, or sums of `weight`, in so many equal bins over `range`, or between given edges.

    A bin holds its left edge, and the last holds both. With `density`, the integral is 1.
    """
    _check_range(range, 1)
    x = require_floating(input, "histogram").detach().reshape(input._numel)
    edges, weight = _edges(x, bins, range), _flat_weights(weight, input._shape, x.dtype)
    return Histogram(_counted([x], [edges], weight, density), edges)


@checked
def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> JointHistogram:
    """As `histogram`, for points along the last dimension. `range` lists both ends of each."""
    if require_floating(input, "histogramdd").ndim < 2 or not input._shape[-1]:
        raise RuntimeError(f"histogramdd: expected rows of points, not shape {list(input._shape)}")
    *leading, width = input._shape
    each_bins = bins if isinstance(bins, Sequence) else [bins] * width
    if len(each_bins) != width:
        raise RuntimeError(
            f"histogramdd: expected bins for {width} dimensions, not {len(each_bins)}"
        )
    _check_range(range, width)
    columns = input.detach().reshape(math.prod(leading), width).unbind(1)
    edges = tuple(
        _edges(columns[d], each_bins[d], None if range is None else range[2 * d : 2 * d + 2])
        for d in builtins.range(width)
    )
    weight = _flat_weights(weight, tuple(leading), input.dtype)
    return JointHistogram(_counted(columns, edges, weight, density), edges)
