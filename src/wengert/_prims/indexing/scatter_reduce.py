"""Scatters that combine by something other than a sum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import all_batched, total
from wengert._prims.indexing.gather_scatter import combine_at, gather, scatter
from wengert._prims.pointwise.arithmetic import keep, where
from wengert._prims.reduce.sorting import argsort
from wengert._prims.shape.copies import cast_like, count_up, flip, full, joined, numpy_dtype, zeros
from wengert._prims.shape.views import reshape


def _filled_like(x: Value, number: float) -> Value:
    return full(x, tuple(x.shape), number, numpy_dtype(x))


def _combine(x: Array, part: Array, index: Array, function: np.ufunc, include_self: bool) -> Array:
    result = np.array(x, order="C")
    if not include_self:
        result[index] = 1 if function is np.multiply else part
    combine_at(function, result, [index], part)
    return result


def _batch_combine(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
    """The samples' slots are laid end to end."""
    x, part, index = all_batched(values[:3], batched)
    size, slots = x._shape[:2]
    index = index + reshape(count_up(index, size) * slots, (size, 1))
    merged = [each.flatten(0, 1) for each in (x, part, index)]
    return reshape(call(*merged, *values[3:]), x._shape)


def _products_before(rows: Value, slots: Value) -> Value:
    """For each row, the product of the earlier ones in its run of equal slots.

    Doubling the reach needs no division, so zeros are no special case at any order.
    """

    def from_behind(x: Value, reach: int) -> Value:
        same = reshape(slots[reach:] == slots[:-reach], (-1, *[1] * (x.ndim - 1)))
        ones = _filled_like(x, 1)
        return joined([ones[:reach], where(same, x[:-reach], ones[reach:])], 0)

    result, reach = from_behind(rows, 1), 1
    while reach < rows.shape[0] - 1:
        result, reach = result * from_behind(result, reach), 2 * reach
    return result


def _products_of_others(part: Value, index: Value) -> Value:
    order = argsort(index, 0, False, 0, index.shape[0])
    rows, slots = gather(part, order), gather(index, order)
    after = flip(_products_before(flip(rows, (0,)), flip(slots, (0,))), (0,))
    return scatter(zeros(part, part.shape), _products_before(rows, slots) * after, order, False)


def _own_slope(
    x: Value, part: Value, index: Value, out: Value, function: np.ufunc, include_self: bool
) -> Value:
    if not include_self:
        return scatter(_filled_like(x, 1), zeros(part, part.shape), index, False)
    if function is np.multiply:
        return combine(_filled_like(x, 1), part, index, function, True)
    own = cast_like(x == out, x)
    return own / scatter(own, cast_like(part == gather(out, index), x), index, True)


def _part_slope(
    x: Value, part: Value, index: Value, out: Value, function: np.ufunc, include_self: bool
) -> Value:
    if function is np.multiply:
        others = _products_of_others(part, index)
        return others * gather(x, index) if include_self else others
    own = cast_like(x == out, x) if include_self else zeros(x, x.shape)
    winners = cast_like(part == gather(out, index), x)
    return winners / gather(scatter(own, winners, index, True), index)


def _scaled(v: Value, slope: Value, function: np.ufunc) -> Value:
    """A loser gets zero even of an infinite `v`."""
    return v * slope if function is np.multiply else keep(v * slope, slope != 0)


def _combine_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    values, terms = (*args, out, *params), []
    if tangents[0] is not None:
        terms.append(_scaled(tangents[0], _own_slope(*values), params[0]))
    if tangents[1] is not None:
        moved = _scaled(tangents[1], _part_slope(*values), params[0])
        terms.append(scatter(zeros(out, out.shape), moved, args[2], True))
    return total(terms)


# Row i of `part` joins row `index[i]` of x by np.multiply, np.maximum or np.minimum. The index is
# a vector, in range and not negative. Ties share the gradient.
combine: Op = Op(
    "combine",
    _combine,
    params=("function", "include_self"),
    node_name="ScatterReduceBackward0",
    jvp=_combine_jvp,
    batch=_batch_combine,
    x=lambda v, x, part, index, out, function, include_self: _scaled(
        v, _own_slope(x, part, index, out, function, include_self), function
    ),
    part=lambda v, x, part, index, out, function, include_self: _scaled(
        gather(v, index), _part_slope(x, part, index, out, function, include_self), function
    ),
    index=None,
)
