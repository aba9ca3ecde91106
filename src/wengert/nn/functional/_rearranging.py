"""Padding, and shuffles between channels and pixels."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from wengert._core.tensor import Tensor
from wengert._ops.shape.cat import cat
from wengert._ops.shape.flip_repeat import constant_pad_nd
from wengert._ops.support.registry import checked

_MODES = ("constant", "reflect", "replicate", "circular")


def _border(x: Tensor, dim: int, width: int, mode: str, at_start: bool) -> Tensor:
    size = x._shape[dim]
    if mode == "replicate":
        shape = [*x._shape[:dim], width, *x._shape[dim + 1 :]]
        return x.narrow(dim, 0 if at_start else size - 1, 1).expand(shape)
    if mode == "reflect":
        if width >= size:
            raise RuntimeError(
                "Padding size should be less than the corresponding input dimension, but got "
                f"{width} at dimension {dim} of input {list(x._shape)}"
            )
        return x.narrow(dim, 1 if at_start else size - 1 - width, width).flip(dim)
    if width > size:
        raise RuntimeError(f"Padding value causes wrapping around more than once: {width} > {size}")
    return x.narrow(dim, size - width if at_start else 0, width)


def _extended(x: Tensor, dim: int, before: int, after: int, mode: str) -> Tensor:
    length = x._shape[dim] + before + after
    if length < (mode != "circular"):
        raise RuntimeError(f"input {list(x._shape)} is too small to pad by {before} and {after}")
    cut = max(-before, 0)
    if mode == "circular":  # which wraps around what is left after cutting
        x, cut = x.narrow(dim, cut, x._shape[dim] - cut + min(after, 0)), 0
    first = [_border(x, dim, before, mode, True)] if before > 0 else []
    last = [_border(x, dim, after, mode, False)] if after > 0 else []
    whole = cat([*first, x, *last], dim)
    return whole if whole._shape[dim] == length else whole.narrow(dim, cut, length).contiguous()


@checked
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Extend the last dimensions. `pad` holds a pair of widths for each, from the last one back.

    `mode` is "constant", "reflect", "replicate" or "circular". A negative width cuts.
    """
    if mode not in _MODES:
        raise NotImplementedError(f"Unrecognised padding mode {mode!r}: use {', '.join(_MODES)}")
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if value:
        raise RuntimeError(f'Padding mode "{mode}" doesn\'t take in value argument')
    widths = list(map(operator.index, pad))
    if len(widths) % 2:
        raise RuntimeError(f"Padding length must be divisible by 2, but got {widths}")
    if len(widths) > 6 or input.ndim - len(widths) // 2 not in (1, 2):
        raise NotImplementedError(
            f"Padding size {len(widths)} is not supported for {input.ndim}D input tensor: {mode} "
            "padding leaves out just the channels, or the batch and the channels"
        )
    for back, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True), 1):
        input = _extended(input, input.ndim - back, before, after, mode)
    return input


def _check_shuffle(name: str, x: Tensor, factor: int, dims: Sequence[int], divisor: int) -> None:
    if x.ndim < 3 or factor < 1 or any(x._shape[dim] % divisor for dim in dims):
        raise RuntimeError(
            f"{name} expects a positive factor, and 3 or more dimensions of which {list(dims)} are "
            f"divisible by {divisor}, but got {factor} and size {list(x._shape)}"
        )


def _reordered(x: Tensor, split: Sequence[int], order: Sequence[int], *merged: int) -> Tensor:
    lead = x._shape[:-3]
    parts = x.reshape(*lead, *split).permute(*range(len(lead)), *[len(lead) + d for d in order])
    return cat([parts]).reshape(*lead, *merged)  # always a fresh row-major copy


@checked
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """From (..., C*r*r, H, W) to (..., C, H*r, W*r), by turning channels into r-by-r blocks."""
    r = upscale_factor
    _check_shuffle("pixel_shuffle", input, r, [-3], r * r)
    c, (h, w) = input._shape[-3] // (r * r), input._shape[-2:]
    return _reordered(input, (c, r, r, h, w), (0, 3, 1, 4, 2), c, h * r, w * r)


@checked
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    r = downscale_factor
    _check_shuffle("pixel_unshuffle", input, r, [-2, -1], r)
    c, h, w = input._shape[-3], input._shape[-2] // r, input._shape[-1] // r
    return _reordered(input, (c, h, r, w, r), (0, 2, 4, 1, 3), c * r * r, h, w)


@checked
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Split the channels into `groups`, and interleave those."""
    _check_shuffle("channel_shuffle", input, groups, [1], groups)
    parts = input.unflatten(1, (groups, input._shape[1] // groups)).transpose(1, 2)
    return cat([parts]).flatten(1, 2)
