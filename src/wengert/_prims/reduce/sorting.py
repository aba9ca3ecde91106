"""Primitives that find places by order. NaN counts as the largest value."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.recorder import relies_on
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor
from wengert._prims.families import all_batched, with_params
from wengert._prims.indexing.gather_scatter import gather
from wengert._prims.pointwise.arithmetic import minimum, where
from wengert._prims.shape.copies import count_up, full
from wengert._prims.shape.views import reshape

# Selecting takes about ten passes, so it pays for a small part of a long row only.
_LONG_ROW, _SMALL_PART = 512, 8


def _stable_order(rows: Array, descending: bool) -> Array:
    if descending:  # sorting the reversed rows keeps equal elements in their order
        return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], stable=True)[..., ::-1]  # type: ignore[no-any-return]
    return np.argsort(rows, stable=True)


def _among_first(rows: Array, count: int) -> Array:
    """Which elements a stable sort would put in the first `count` places."""
    last = np.partition(rows, count - 1)[..., count - 1 : count]
    below, tied = rows < last, rows == last
    room = count - below.sum(-1, keepdims=True)
    chosen: Array = below | (tied & (tied.cumsum(-1) <= room))
    return chosen


def _selected_order(rows: Array, descending: bool, start: int, stop: int) -> Array:
    if descending:
        rows = -rows if rows.dtype.kind == "f" else ~rows
    chosen = _among_first(rows, stop)
    if start:
        chosen &= ~_among_first(rows, start)
    places = np.nonzero(chosen)[-1].reshape(*rows.shape[:-1], stop - start)
    order = np.argsort(np.take_along_axis(rows, places, -1), stable=True)
    return np.take_along_axis(places, order, -1)


def _argsort(x: Array, dim: int, descending: bool, start: int, stop: int) -> Array:
    rows, length = x.swapaxes(dim, -1), x.shape[dim]
    if length >= _LONG_ROW and 0 < (stop - start) * _SMALL_PART <= length and (x == x).all():
        order = _selected_order(rows, descending, start, stop)
    else:
        order = _stable_order(rows, descending)[..., start:stop]
    return np.array(order.swapaxes(dim, -1), np.int64, order="C")


# The places from `start` to `stop` of the stable order along `dim`.
argsort = Op(
    "argsort",
    _argsort,
    params=("dim", "descending", "start", "stop"),
    batch=with_params(lambda size, dim, *others: (dim + 1, *others)),
    x=None,
)


def _bisect(sequence: Value, values: Value, right: bool) -> Value:
    """A binary search of all rows at once, whose steps do not depend on the values."""
    *leading, length = sequence.shape
    rows = math.prod(leading)
    flat = reshape(sequence, (rows * length,))
    padding = (1,) * (values.ndim - len(leading))
    before_row = reshape(count_up(values, rows) * length - 1, (*leading, *padding))
    found = full(values, tuple(values.shape), 0, np.dtype(np.int64))
    is_nan = values != values
    relies_on(length, 2 ** length.bit_length() - 1)
    for bit in reversed(range(length.bit_length())):
        further = minimum(found + (1 << bit), length)
        met = gather(flat, before_row + further)
        passed = (met <= values) | is_nan if right else (met < values) | (is_nan & (met == met))
        found = where(passed, further, found)
    return found


def _searchsorted(sequence: Array, values: Array, right: bool) -> Array:
    if sequence.ndim > 1:
        return np.asarray(_bisect(sequence, values, right), order="C")
    found = np.searchsorted(sequence, values, "right" if right else "left")
    return np.asarray(found, np.int64, order="C")


def _batch_search(
    call: Rule, batched: Sequence[bool], sequence: Tensor, values: Tensor, right: bool
) -> Value:
    if not batched[0] and sequence.ndim == 1:
        return call(sequence, values, right)
    return call(*all_batched((sequence, values), batched), right)


# The shape of `values` starts with that of `sequence` less its last dim, which is sorted.
searchsorted = Op(
    "searchsorted",
    _searchsorted,
    params=("right",),
    batch=_batch_search,
    decompose=_bisect,
    sequence=None,
    values=None,
)
