"""Resizing, one dimension at a time: each new element is a weighted sum of a few old ones."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.shapes import Array
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor, from_python
from wengert._ops.shape.cat import cat
from wengert._ops.support.half import in_float32
from wengert._ops.support.promotion import require_floating
from wengert._ops.support.registry import checked, shown_as
from wengert.nn.functional._adaptive import adaptive_mean
from wengert.nn.functional._geometry import Sizes

Factors = float | Sequence[float] | None

_ANY_RANK = ("nearest", "nearest-exact", "area")
_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


def cubic_weights(t: Any, a: float = -0.75) -> list[Any]:
    """Keys' kernel at the four neighbours of a point that lies `t` past the second."""
    return [_cubic_tail(t + 1, a), _cubic_core(t, a), _cubic_core(1 - t, a), _cubic_tail(2 - t, a)]


def _cubic_core(distance: Any, a: float) -> Any:
    return 1 + distance * distance * ((a + 2) * distance - (a + 3))


def _cubic_tail(distance: Any, a: float) -> Any:
    return a * (distance - 1) * (distance - 2) * (distance - 2)


def _nearest(x: Tensor, dim: int, count: int, step: float, exact: bool) -> Tensor:
    size, numbers = x._shape[dim], np.arange(count, dtype=np.float32)
    # PyTorch finds these in float32 whatever the dtype, which decides the ties.
    chosen = np.minimum(((numbers + exact / 2) * np.float32(step)).astype(np.int64), size - 1)
    if not exact and count in (size, 2 * size) and x.ndim == 4:
        chosen = np.arange(count) * size // count
    times = count // size
    if not count % size and (chosen == np.arange(count) // times).all():
        copies = x.unsqueeze(dim + 1).expand(*x._shape[: dim + 1], times, *x._shape[dim + 1 :])
        return cat([copies]).flatten(dim, dim + 1)
    return x.index_select(dim, from_python(chosen))


def _neighbours(
    size: int, count: int, step: float, cubic: bool, corners: bool
) -> tuple[Array, Array]:
    numbers = np.arange(count)
    points: Array = numbers * step if corners else (numbers + 0.5) * step - 0.5
    if not cubic:
        points = numbers if size == count else points.clip(0, size - 1)
    below = np.floor(points)
    t = points - below
    offsets, weights = ([-1, 0, 1, 2], cubic_weights(t)) if cubic else ([0, 1], [1 - t, t])
    return np.add.outer(offsets, below.astype(np.int64)).clip(0, size - 1), np.array(weights)


def _smoothed_neighbours(size: int, count: int, step: float, cubic: bool) -> tuple[Array, Array]:
    """When shrinking, the kernel widens so that every old element counts."""
    width, centres = max(step, 1), (np.arange(count) + 0.5) * step
    reach = width * (2 if cubic else 1)
    starts = np.maximum(centres - reach + 0.5, 0).astype(np.int64)
    stops = np.minimum((centres + reach + 0.5).astype(np.int64), size)
    members = starts + np.arange((stops - starts).max())[:, None]
    distance = abs(members + 0.5 - centres) / width
    if cubic:
        tail = _cubic_tail(distance, -0.5) * (distance < 2)
        weights = np.where(distance < 1, _cubic_core(distance, -0.5), tail)
    else:
        weights = np.maximum(1 - distance, 0)
    weights *= members < stops
    return np.minimum(members, stops - 1), weights / weights.sum(0)


def _blended(x: Tensor, dim: int, members: Array, weights: Array) -> Tensor:
    taken = x.index_select(dim, from_python(members.ravel())).unflatten(dim, members.shape)
    factors = weights.reshape(weights.shape + (1,) * (x.ndim - dim - 1)).astype(x.dtype._numpy)
    return (taken * from_python(factors)).sum(dim)


def _fixed_point(members: Array, weights: Array) -> Array:
    """PyTorch weighs the bytes of an image by 16-bit integers, with as many places as fit."""
    weights = weights.copy()
    for tap in range(len(weights) - 1):  # at an edge, several taps read one element
        repeats = members[tap] == members[tap + 1]
        weights[tap + 1, repeats] += weights[tap, repeats]
        weights[tap, repeats] = 0
    places = next((n for n in range(22) if weights.max() * 2 ** (n + 1) + 0.5 >= 2**15), 22)
    rounded: Array = np.trunc(weights * 2**places + np.copysign(0.5, weights))
    return rounded / float(2**places)


def _spread(given: Any, rank: int, name: str) -> list[Any]:
    items = [*given] if isinstance(given, Sequence) else [given] * rank
    if len(items) != rank:
        raise ValueError(
            f"Input and output must have the same number of spatial dimensions, but the input has "
            f"{rank} after its batch and channels, and {name} is {given}"
        )
    return items


def _sizes_and_steps(
    old: Sequence[int], size: Sizes | None, scale_factor: Factors, recompute: bool | None
) -> tuple[list[int], list[float]]:
    if (size is None) == (scale_factor is None):
        raise ValueError("either size or scale_factor should be defined, and only one of them")
    if size is not None:
        if recompute:
            raise ValueError("recompute_scale_factor is not meaningful with an explicit size.")
        new = list(map(operator.index, _spread(size, len(old), "size")))
    else:
        factors = list(map(float, _spread(scale_factor, len(old), "scale_factor")))
        new = [math.floor(length * factor) for length, factor in zip(old, factors, strict=True)]
    if min(*old, *new) < 1:
        raise RuntimeError(f"Input and output sizes should be greater than 0: {list(old)}, {new}")
    if size is None and not recompute:
        return new, [1 / factor for factor in factors]
    return new, list(map(operator.truediv, old, new))


def _check_mode(x: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    if mode in _ANY_RANK and align_corners is not None:
        raise ValueError(f"align_corners option can only be set with the modes {list(_RANKS)}")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError("Anti-alias option is restricted to bilinear and bicubic modes")
    if x.ndim - 2 not in ((1, 2, 3) if mode in _ANY_RANK else (_RANKS.get(mode),)):
        raise NotImplementedError(
            f"Got {x.ndim}D input with mode {mode!r}. After the batch and the channels, "
            f"{', '.join(_ANY_RANK)} take 1 to 3 dimensions, and the others take {_RANKS}."
        )


@checked
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after the batch and the channels, to `size` or by `scale_factor`.

    `mode` is "nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic" or "trilinear".
    With `align_corners`, the centres of the outermost elements stay in place, not their edges.
    """
    _check_mode(input, mode, align_corners, antialias)
    if input.dtype is dtypes.float16:
        options = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
        return in_float32(interpolate, input, *options)
    x, old = input, input._shape[2:]
    new, steps = _sizes_and_steps(old, size, scale_factor, recompute_scale_factor)
    if mode == "area":
        return adaptive_mean(x, new, len(new))
    is_image = x.dtype is dtypes.uint8 and mode in ("bilinear", "bicubic")
    passes = list(enumerate(zip(old, new, steps, strict=True), 2))
    # An image is rounded after each pass, and PyTorch does its rows first.
    for dim, (length, count, step) in reversed(passes) if is_image else passes:
        if align_corners:
            step = (length - 1) / (count - 1) if count > 1 else 0
        if mode in _ANY_RANK:
            x = _nearest(x, dim, count, step, mode == "nearest-exact")
            continue
        if antialias:
            taps = _smoothed_neighbours(length, count, step, mode == "bicubic")
        else:
            taps = _neighbours(length, count, step, mode == "bicubic", bool(align_corners))
        if is_image:
            x = _blended(x.double(), dim, taps[0], _fixed_point(*taps))
            x = (x + 0.5).clamp(0, 255).to(dtypes.uint8)
        else:
            x = _blended(require_floating(x, "interpolate"), dim, *taps)
    return shown_as(x, f"Upsample{mode.partition('-')[0].title()}{len(new)}DBackward0")


def _deprecated(name: str) -> None:
    warnings.warn(f"`{name}` is deprecated. Use `interpolate` instead.", stacklevel=depth_of_user())


def upsample(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: Factors = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The old name of `interpolate`."""
    _deprecated("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: Sizes | None = None, scale_factor: Factors = None
) -> Tensor:
    """The old name of `interpolate` with its default mode."""
    _deprecated("upsample_nearest")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Sizes | None = None, scale_factor: Factors = None
) -> Tensor:
    """The old name of bilinear `interpolate` with `align_corners`."""
    _deprecated("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", True)
