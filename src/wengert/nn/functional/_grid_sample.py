"""Sampling images at arbitrary points. Coordinates run from -1 to 1, and x comes first."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from wengert._core import dtypes
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert._ops import linspace, meshgrid, ones_like, stack, where
from wengert._ops.support.half import in_float32
from wengert._ops.support.promotion import require_floating
from wengert._ops.support.registry import checked, shown_as
from wengert.nn.functional._interpolate import cubic_weights

_MODES, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


class _Tap(NamedTuple):
    """Along one dimension, a neighbour of every point."""

    place: Tensor
    inside: Tensor
    weight: Tensor


def _corners(align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn(
            "align_corners is not given, and is taken as False.", stacklevel=depth_of_user()
        )
    return bool(align_corners)


def _folded(point: Tensor, size: int, padding: str, corners: bool) -> Tensor:
    """A coordinate in pixels, brought into the image as the padding says."""
    if padding == "zeros":
        return point
    low, length = (0, size - 1) if corners else (-0.5, size)
    if padding == "reflection" and length:
        point = (point - low).abs().fmod(2 * length)
        point = where(point < length, point, 2 * length - point) + low
    return where((point > 0) & (point < size - 1), point, point.detach().clamp(0, size - 1))


def _taps(coordinate: Tensor, size: int, mode: str, padding: str, corners: bool) -> list[_Tap]:
    point = (coordinate + 1) / 2 * (size - 1) if corners else ((coordinate + 1) * size - 1) / 2
    if mode != "bicubic":
        point = _folded(point, size, padding, corners)
    below = point.detach().floor()
    t = point - below
    if mode == "nearest":
        places, weights = [point.detach().round()], [ones_like(t)]
    elif mode == "bilinear":
        places, weights = [below, below + 1], [1 - t, t]
    else:
        places = [_folded(below + offset, size, padding, corners) for offset in (-1, 0, 1, 2)]
        weights = cubic_weights(t)
    taps = []
    for place, weight in zip(places, weights, strict=True):
        inside = (place >= 0) & (place < size)
        taps.append(_Tap(where(inside, place, 0).long(), inside, weight))
    return taps


@checked
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """The values of images (N, C, [D,] H, W) at the points in `grid`, (N, [D,] H, W, 2 or 3)."""
    if mode not in _MODES or padding_mode not in _PADDINGS:
        raise ValueError(
            f"grid_sample(): expected mode to be one of {_MODES} and padding_mode one of "
            f"{_PADDINGS}, but got {mode!r} and {padding_mode!r}"
        )
    sizes, rank = input._shape[2:], input.ndim - 2
    fits = grid.ndim == input.ndim and grid._shape[:1] + grid._shape[-1:] == (len(input), rank)
    if not fits or rank not in (2, 3) or 0 in sizes or (mode == "bicubic" and rank == 3):
        raise RuntimeError(
            f"grid_sample(): a {mode} sample cannot be taken from input of size "
            f"{list(input._shape)} with grid of size {list(grid._shape)}"
        )
    if require_floating(input, "grid_sample").dtype is not grid.dtype:
        raise RuntimeError(f"input and grid must have one dtype, not {input.dtype}, {grid.dtype}")
    if input.dtype is dtypes.float16:
        return in_float32(grid_sample, input, grid, mode, padding_mode, align_corners)
    corners, pixels = _corners(align_corners), input.flatten(2)
    coordinates = grid.flatten(1, -2)[:, None].unbind(-1)[::-1]
    along = [
        _taps(c, n, mode, padding_mode, corners) for c, n in zip(coordinates, sizes, strict=True)
    ]
    terms = []
    for taps in itertools.product(*along):
        index = taps[0].place
        for tap, size in zip(taps[1:], sizes[1:], strict=True):
            index = index * size + tap.place
        inside = functools.reduce(operator.and_, [tap.inside for tap in taps])
        values = pixels.gather(2, index.expand(-1, input._shape[1], -1))
        terms.append(math.prod([tap.weight for tap in taps], start=where(inside, values, 0)))
    result = functools.reduce(operator.add, terms).unflatten(2, grid._shape[1:-1])
    return shown_as(result, f"GridSampler{rank}DBackward0")


@checked
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid with which `grid_sample` applies the affine maps `theta`, (N, 2, 3) or (N, 3, 4)."""
    rank = len(size) - 2
    if rank not in (2, 3) or theta._shape[1:] != (rank, rank + 1) or min(size) < 1:
        raise ValueError(
            "Expected a batch of affine matrices of shape Nx2x3 for 4 positive sizes, or Nx3x4 for "
            f"5, but got {list(theta._shape)} and {list(size)}"
        )
    corners, dtype = _corners(align_corners), require_floating(theta, "affine_grid").dtype
    reaches = [1 if corners and count > 1 else 1 - 1 / count for count in size[2:]]
    axes = [linspace(-r, r, n, dtype=dtype) for r, n in zip(reaches, size[2:], strict=True)]
    planes = meshgrid(*axes, indexing="ij")[::-1]
    points = stack([*planes, ones_like(planes[0])], -1).flatten(0, -2)
    return (points @ theta.mT).unflatten(1, list(size[2:]))
