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
_LONG_ROW, SMALL_PART = 512, 8
# Up to this many elements, or so many in a row, NumPy's stable sort is quicker than packing keys.
_FEW_ELEMENTS, _SHORT_ROW = 512, 4
_PLACE_BITS = 32


def _stable_order(rows: Array, descending: bool) -> Array:
    if descending:  # sorting the reversed rows keeps equal elements in their order
        return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], stable=True)[..., ::-1]  # type: ignore[no-any-return]
    return np.argsort(rows, stable=True)


def _integer_keys(rows: Array, descending: bool) -> Array:
    """Integers in the order that is wanted. All NaNs are equal, and so are the two zeros."""
    if rows.dtype.kind == "f":
        bits = np.abs(rows, order="C").view(f"i{rows.itemsize}")
        signs = (rows < 0).view(np.int8)
        np.minimum(bits, np.array(np.inf, rows.dtype).view(bits.dtype) + 1, out=bits)
        rows = np.multiply(bits, 1 - 2 * signs, out=bits)
    return ~rows if descending else rows


def _sorted_places(keys: Array, places: Array, start: int, stop: int) -> Array:
    """NumPy's vector instructions sort fast but not stably. With its place, each key is unique."""
    packed = np.left_shift(keys, _PLACE_BITS, dtype=np.int64, order="C")
    packed |= places
    if (stop - start) * SMALL_PART <= packed.shape[-1]:
        packed.partition(stop - 1)
        packed = packed[..., :stop]
    packed.sort()
    packed &= (1 << _PLACE_BITS) - 1
    return packed[..., start:stop]


def _order_of_wide(keys: Array) -> Array:
    """For keys that leave no room for their places: a second sort mends any ties."""
    order = np.argsort(keys)
    ordered = np.take_along_axis(keys, order, -1)
    rises = ordered[..., 1:] != ordered[..., :-1]
    if rises.all():
        return order
    ranks = np.zeros(keys.shape, np.int64)
    np.cumsum(rises, -1, out=ranks[..., 1:])
    return _sorted_places(ranks, order, 0, keys.shape[-1])


def _among_first(rows: Array, count: int) -> Array:
    """Which elements a stable sort would put in the first `count` places."""
    last = np.partition(rows, count - 1)[..., count - 1 : count]
    below, tied = rows < last, rows == last
    room = count - below.sum(-1, keepdims=True)
    chosen: Array = below | (tied & (tied.cumsum(-1) <= room))
    return chosen


def _selected_order(rows: Array, start: int, stop: int) -> Array:
    chosen = _among_first(rows, stop)
    if start:
        chosen &= ~_among_first(rows, start)
    places = np.nonzero(chosen)[-1].reshape(*rows.shape[:-1], stop - start)
    order = np.argsort(np.take_along_axis(rows, places, -1), stable=True)
    return np.take_along_axis(places, order, -1)


def _argsort(x: Array, dim: int, descending: bool, start: int, stop: int) -> Array:
    rows, length = x.swapaxes(dim, -1), x.shape[dim]
    is_small = x.size <= _FEW_ELEMENTS or length <= _SHORT_ROW or start == stop
    if is_small or x.itemsize == 1 or length >= 1 << _PLACE_BITS - 1:  # bytes get a radix sort
        order = _stable_order(rows, descending)[..., start:stop]
    elif x.itemsize < 8 and x.dtype != np.uint32:
        order = _sorted_places(_integer_keys(rows, descending), np.arange(length), start, stop)
    elif length >= _LONG_ROW and (stop - start) * SMALL_PART <= length:
        order = _selected_order(_integer_keys(rows, descending), start, stop)
    else:
        order = _order_of_wide(_integer_keys(rows, descending))[..., start:stop]
    order = order.swapaxes(dim, -1)
    return (np.asarray if stop - start == length else np.array)(order, np.int64, order="C")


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
