"""Triangles and diagonals of the matrices in the last two dims."""

from __future__ import annotations

import functools

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import Linear, with_params
from wengert._prims.pointwise.arithmetic import where
from wengert._prims.shape.copies import count_up, zeros
from wengert._prims.shape.views import expand, reshape, subscript


@functools.lru_cache(maxsize=64)
def _band_mask(rows: int, columns: int, low: int, high: int) -> Array:
    """One flag per diagonal, seen as a matrix, so that a cached mask takes no room."""
    offsets = np.arange(-rows, columns)
    flags = (low <= offsets) & (offsets <= high)
    return np.ndarray((rows, columns), np.bool_, flags, rows, (-1, 1))


def _band(x: Array, low: int, high: int) -> Array:
    result = np.zeros(x.shape, x.dtype)
    if result.size:
        np.copyto(result, x, where=_band_mask(*x.shape[-2:], low, high))
    return result


def _band_decomposition(x: Value, low: int, high: int) -> Value:
    rows, columns = x.shape[-2:]
    offsets = count_up(x, columns) - reshape(count_up(x, rows), (rows, 1))
    return where((offsets >= low) & (offsets <= high), x, zeros(x, ()))


# x on the diagonals from `low` to `high`, and 0 elsewhere. The main diagonal is number 0.
band: Op = Linear(
    "band",
    _band,
    params=("low", "high"),
    batch=with_params(lambda size, low, high: (low, high)),
    decompose=_band_decomposition,
    x=lambda v, low, high: band(v, low, high),
)


def lower_triangle(x: Value, diagonal: int = 0) -> Value:
    return band(x, -x.shape[-2], diagonal)


def upper_triangle(x: Value, diagonal: int = 0) -> Value:
    return band(x, diagonal, x.shape[-1])


def diagonal_matrix(x: Value, offset: int = 0) -> Value:
    """Square matrices with x on a diagonal. Off the main one, the end of x is left over."""
    *batch, size = x.shape
    line = reshape(x, (*batch, size, 1) if offset > 0 else (*batch, 1, size))
    return band(expand(line, (*batch, size, size)), offset, offset)


def main_diagonal(x: Value) -> Value:
    *batch, rows, columns = x.shape
    step = columns + 1
    flat = reshape(x, (*batch, rows * columns))
    return subscript(flat, (..., slice(0, min(rows, columns) * step, step)))
