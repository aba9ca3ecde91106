"""Fractional max pooling (Graham, 2014): windows whose strides vary at random."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops import arange, rand
from wengert._ops.support.registry import checked, shown_as
from wengert.nn.functional._geometry import Sizes, has_batch, per_dim

Ratios = float | Sequence[float]


def _target(size: Shape, output_size: Sizes | None, output_ratio: Ratios | None) -> Shape:
    if output_size is None:
        if output_ratio is None:
            raise ValueError("fractional pooling requires either an output_size or an output_ratio")
        ratios = output_ratio if isinstance(output_ratio, Sequence) else [output_ratio] * len(size)
        output_size = [int(length * ratio) for length, ratio in zip(size, ratios, strict=True)]
    return per_dim(output_size, len(size), "output_size")


def _starts(sample: Tensor, size: int, kernel: int, count: int) -> Tensor:
    """Where each window begins. The first and the last touch the ends."""
    if count + kernel - 1 > size:
        raise RuntimeError(
            f"pool size {kernel} is too large for {count} outputs from an input of size {size}"
        )
    stride, numbers = (size - kernel) / max(count - 1, 1), arange(count)
    starts = ((numbers + sample[..., None]) * stride).long() - (sample[..., None] * stride).long()
    return starts.masked_fill(numbers == count - 1, size - kernel)


def _fractional_max(
    rank: int,
    x: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None,
    output_ratio: Ratios | None,
    return_indices: bool,
    samples: Tensor | None,
) -> Any:
    batch = x if has_batch(x, rank, f"fractional_max_pool{rank}d") else x[None]
    size, kernel = x._shape[-rank:], per_dim(kernel_size, rank, "kernel_size")
    target = _target(size, output_size, output_ratio)
    if samples is None:
        samples = rand(*batch._shape[:2], rank, dtype=x.dtype)
    # PyTorch takes the samples of an image from its last dim back, and a volume's in order.
    by_dim = samples[: len(batch)].unbind(-1)[:: -1 if rank == 2 else 1]
    positions = arange(1).expand(*batch._shape[:2], 1, 1)  # by window, and by place within it
    for sample, length, span, count in zip(by_dim, size, kernel, target, strict=True):
        along = _starts(sample, length, span, count)[..., None] + arange(span)
        combined = positions[..., :, None, :, None] * length + along[..., None, :, None, :]
        positions = combined.flatten(-2).flatten(2, 3)
    flat = batch.flatten(2)
    windows = flat.detach().gather(2, positions.flatten(2)).view(positions.shape)
    indices = positions.gather(3, windows.argmax(3, keepdim=True))[..., 0]
    shape = *x._shape[:-rank], *target
    values = shown_as(flat.gather(2, indices).view(shape), f"FractionalMaxPool{rank}DBackward0")
    return (values, indices.view(shape)) if return_indices else values


@checked
def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Pool the last 2 dimensions to `output_size`, or to that share of their size."""
    sizes = kernel_size, output_size, output_ratio
    return _fractional_max(2, input, *sizes, return_indices, _random_samples)


@checked
def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Pool the last 3 dimensions to `output_size`, or to that share of their size."""
    sizes = kernel_size, output_size, output_ratio
    return _fractional_max(3, input, *sizes, return_indices, _random_samples)
