"""Maxima and means over sliding windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import Array, Shape
from wengert._core.tensor import Tensor, from_python
from wengert._ops.shape.flip_repeat import constant_pad_nd
from wengert._ops.support.half import in_float32
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.indexing.gather_scatter import require_within
from wengert._prims.nn.patches import Sliding, patches, window_max, winners
from wengert.nn.functional._geometry import Sizes, has_batch, per_dim, sliding_over, spans


def _windows(
    name: str,
    rank: int,
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Sliding:
    has_batch(x, rank, f"{name}{rank}d")
    kernel, gaps = per_dim(kernel_size, rank, "kernel_size"), per_dim(dilation, rank, "dilation")
    pads = per_dim(padding, rank, "padding", 0)
    if any(2 * pad > span for pad, span in zip(pads, spans(kernel, gaps), strict=True)):
        raise RuntimeError(
            "pad should be at most half of effective kernel size, but got "
            f"padding={list(pads)}, kernel_size={list(kernel)} and dilation={list(gaps)}"
        )
    is_default = stride is None or (isinstance(stride, Sequence) and not stride)
    steps = kernel if is_default else per_dim(stride or 0, rank, "stride")
    return sliding_over(x._shape[-rank:], kernel, steps, gaps, pads, ceil_mode)


def _positions(sliding: Sliding) -> Array:
    """The number of the input element at each place of each window, or -1 in the padding."""
    numbers = np.arange(1, math.prod(sliding.size) + 1).reshape(sliding.size)
    return patches(numbers, sliding) - 1  # type: ignore[no-any-return]


def earliest_first(count: int) -> Array:
    return np.arange(count, 0, -1, dtype=np.uint8 if count < 255 else np.int32)[:, None]


@functools.lru_cache(64)
def _priority(sliding: Sliding) -> Array:
    """Of equal elements the first wins, but padding never does, even among -inf."""
    priority = earliest_first(math.prod(sliding.kernel))
    return priority * (_positions(sliding) >= 0) if any(sliding.before) else priority


def largest(
    windows: Tensor, priority: Array, places: Shape, positions: Array | None, node_name: str
) -> Any:
    """The maxima of windows that are laid out as patches; with `positions`, their indices too."""
    order, shape = from_python(priority), (*windows._shape[:-2], *places)
    maxima = apply(window_max, (windows, order))
    values = shown_as(maxima.reshape(shape), node_name)
    if positions is None:
        return values
    chosen = winners(windows.detach(), maxima.detach(), order)
    return values, (from_python(positions) * chosen).sum(-2).reshape(shape)


def _max_pool(rank: int, x: Tensor, return_indices: bool, *geometry: Any) -> Any:
    sliding = inner = _windows("max_pool", rank, x, *geometry)
    if (padded := sliding.padded_size) != sliding.size:
        dims = zip(sliding.before, sliding.size, padded, strict=True)
        pads = [(before, whole - size - before) for before, size, whole in dims]
        lowest = -math.inf if x.is_floating_point() else int(np.iinfo(x.dtype._numpy).min)
        x = constant_pad_nd(x, [pad for pair in reversed(pads) for pad in pair], lowest)
        inner = sliding._replace(size=padded, before=(0,) * rank)
    return largest(
        apply(patches, (x,), (inner,)),
        _priority(sliding),
        sliding.places,
        _positions(sliding) if return_indices else None,
        f"MaxPool{max(rank, 2)}DWithIndicesBackward0",
    )


def _counts(sliding: Sliding, with_padding: bool) -> Array:
    """How many elements each window covers. What `ceil_mode` adds never counts."""
    counts = np.ones((), np.int64)
    for size, kernel, stride, _, pad, places in zip(*sliding, strict=True):
        starts, margin = np.arange(places) * stride - pad, pad * with_padding
        covered = np.minimum(starts + kernel, size + margin) - np.maximum(starts, -margin)
        counts = counts[..., None] * covered
    return counts


def _avg_pool(
    rank: int,
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    if x.dtype is dtypes.float16:
        options = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
        return in_float32(_avg_pool, rank, x, *options)
    sliding = _windows("avg_pool", rank, x, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override == 0:
        raise RuntimeError("divisor must be not zero")
    divisor: Any = divisor_override or math.prod(sliding.kernel)
    if not divisor_override and (ceil_mode or not count_include_pad):
        divisor = from_python(_counts(sliding, count_include_pad).astype(x.dtype._numpy))
    sums = apply(patches, (x,), (sliding,)).sum(-2).unflatten(-1, sliding.places)
    means = sums.div(divisor, rounding_mode=None if x.dtype._differentiable else "trunc")
    return shown_as(means, f"AvgPool{max(rank, 2)}DBackward0")


def _lp_pool(
    rank: int, x: Tensor, power: float, kernel_size: Sizes, stride: Sizes | None, ceil_mode: bool
) -> Tensor:
    if x.dtype is dtypes.float16:
        return in_float32(_lp_pool, rank, x, power, kernel_size, stride, ceil_mode)
    if math.isinf(power):
        sign = math.copysign(1, power)
        return sign * _max_pool(rank, sign * x.abs(), False, kernel_size, stride, 0, 1, ceil_mode)  # type: ignore[no-any-return]
    means = _avg_pool(rank, x**power, kernel_size, stride, 0, ceil_mode, True, None)
    sums = means * math.prod(per_dim(kernel_size, rank, "kernel_size"))
    # The root's infinite slope at 0 counts as 0, as in PyTorch.
    return sums.masked_fill(sums == 0, 0) ** (1 / power)


def _max_unpool(
    rank: int,
    x: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    has_batch(x, rank, f"max_unpool{rank}d")
    if indices._shape != x._shape:
        raise RuntimeError(
            f"Expected indices of the input's shape {list(x._shape)}, not {list(indices._shape)}"
        )
    kernel = per_dim(kernel_size, rank, "kernel_size")
    steps = kernel if stride is None else per_dim(stride, rank, "stride")
    dims = zip(x._shape[-rank:], steps, kernel, per_dim(padding, rank, "padding", 0), strict=True)
    size = usual = [(places - 1) * step + span - 2 * pad for places, step, span, pad in dims]
    if output_size is not None:
        size = list(output_size)[2 * (len(output_size) == rank + 2) :]
        triples = zip(size, usual, steps, strict=False)
        if len(size) != rank or any(abs(new - old) >= step for new, old, step in triples):
            raise ValueError(
                f"invalid output_size {list(output_size)}: it must be within a stride of {usual}"
            )
    length = math.prod(size)
    apply(require_within, (indices,), (0, length, RuntimeError, "the unpooled input"))
    flat = x.new_zeros(*x._shape[:-rank], length)
    return flat.scatter(-1, indices.flatten(-rank), x.flatten(-rank)).unflatten(-1, size)


@checked
def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window over the last dimension, and on request its flat index."""
    return _max_pool(1, input, return_indices, kernel_size, stride, padding, dilation, ceil_mode)


@checked
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window over the last dimension."""
    return _avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


@checked
def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` of each window over the last dimension."""
    return _lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


@checked
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back at the `indices` that `max_pool1d` gave, with zeros elsewhere."""
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


@checked
def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window over the last 2 dimensions, and on request its flat index."""
    return _max_pool(2, input, return_indices, kernel_size, stride, padding, dilation, ceil_mode)


@checked
def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over the last 2 dimensions."""
    return _avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@checked
def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` of each window over the last 2 dimensions."""
    return _lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


@checked
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back at the `indices` that `max_pool2d` gave, with zeros elsewhere."""
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


@checked
def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window over the last 3 dimensions, and on request its flat index."""
    return _max_pool(3, input, return_indices, kernel_size, stride, padding, dilation, ceil_mode)


@checked
def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over the last 3 dimensions."""
    return _avg_pool(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@checked
def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` of each window over the last 3 dimensions."""
    return _lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


@checked
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back at the `indices` that `max_pool3d` gave, with zeros elsewhere."""
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
