"""Pooling to a given output size, by windows that may differ in length."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.shapes import Array, Shape
from wengert._core.tensor import Tensor, from_python
from wengert._ops.support.half import in_float32
from wengert._ops.support.registry import checked, shown_as
from wengert.nn.functional._geometry import has_batch
from wengert.nn.functional._pooling import earliest_first, largest

# None keeps a dimension's size.
OutputSize = int | Sequence[int | None] | None


def _target(x: Tensor, output_size: OutputSize, rank: int) -> Shape:
    wanted = output_size if isinstance(output_size, Sequence) else [output_size] * rank
    if len(wanted) != rank or x.ndim < rank or 0 in x._shape[-rank:]:
        raise RuntimeError(
            f"adaptive pooling needs {rank} output sizes, and an input that ends in as many "
            f"non-empty dimensions, but got {output_size} and {list(x._shape)}"
        )
    pairs = zip(wanted, x._shape[-rank:], strict=True)
    sizes = tuple([old if new is None else operator.index(new) for new, old in pairs])
    if min(sizes) < 0:
        raise RuntimeError(f"elements of output_size must not be negative, but got {output_size}")
    return sizes


def _members(size: int, count: int) -> tuple[Array, Array]:
    """A column of indices for each window, and its length. Short ones repeat their last index."""
    numbers = np.arange(count)
    starts, stops = numbers * size // max(count, 1), -(-(numbers + 1) * size // max(count, 1))
    lengths = stops - starts
    return np.minimum(starts + np.arange(lengths.max(initial=1))[:, None], stops - 1), lengths


def _means_along(x: Tensor, dim: int, count: int) -> Tensor:
    size = x._shape[dim]
    if count and not size % count:
        return x.unflatten(dim, (count, size // count)).mean(dim)
    members, lengths = _members(size, count)
    repeats = from_python(np.arange(len(members))[:, None] >= lengths)
    sums = x.movedim(dim, -1)[..., from_python(members)].masked_fill(repeats, 0).sum(-2)
    return (sums / from_python(lengths)).movedim(-1, dim)


def adaptive_mean(x: Tensor, output_size: OutputSize, rank: int) -> Tensor:
    if x.dtype is dtypes.float16:
        return in_float32(adaptive_mean, x, output_size, rank)
    sizes = _target(x, output_size, rank)
    if set(sizes) == {1}:
        return x.mean(tuple(range(-rank, 0)), keepdim=True)
    for dim, count in enumerate(sizes, -rank):
        x = _means_along(x, dim, count)
    return shown_as(x.contiguous(), f"AdaptiveAvgPool{max(rank, 2)}DBackward0")


def _adaptive_max(x: Tensor, output_size: OutputSize, rank: int, return_indices: bool) -> Any:
    has_batch(x, rank, f"adaptive_max_pool{rank}d")
    sizes, positions = _target(x, output_size, rank), np.zeros((1, 1), np.int64)
    for size, count in zip(x._shape[-rank:], sizes, strict=True):
        members = _members(size, count)[0]
        combined = positions[:, None, :, None] * size + members[:, None, :]
        positions = combined.reshape(len(positions) * len(members), positions.shape[1] * count)
    return largest(
        x.flatten(-rank)[..., from_python(positions)],
        earliest_first(len(positions)),
        sizes,
        positions if return_indices else None,
        f"AdaptiveMaxPool{max(rank, 2)}DBackward0",
    )


@checked
def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Means of windows that cover the last dimension evenly, as many as `output_size`."""
    return adaptive_mean(input, output_size, 1)


@checked
def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Maxima of windows that cover the last dimension evenly, and on request their indices."""
    return _adaptive_max(input, output_size, 1, return_indices)


@checked
def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Means of windows that cover the last 2 dimensions evenly, as many as `output_size`."""
    return adaptive_mean(input, output_size, 2)


@checked
def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Maxima of windows that cover the last 2 dimensions evenly, and on request their indices."""
    return _adaptive_max(input, output_size, 2, return_indices)


@checked
def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Means of windows that cover the last 3 dimensions evenly, as many as `output_size`."""
    return adaptive_mean(input, output_size, 3)


@checked
def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Maxima of windows that cover the last 3 dimensions evenly, and on request their indices."""
    return _adaptive_max(input, output_size, 3, return_indices)
