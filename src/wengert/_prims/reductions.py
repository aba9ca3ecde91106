"""Reductions. `dims` is a sorted tuple, and results are row-major."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.sizes import Array, Shape
from wengert._prims.analytic import exp, log
from wengert._prims.arithmetic import absolute, keep
from wengert._prims.copies import cast, cast_like, full, joined, numpy_dtype, real
from wengert._prims.families import Reduction
from wengert._prims.views import inverse_order, permute, reshape

# NumPy sums pairwise only along memory. Across it, float32 loses digits beyond this many terms.
_LONG_SUM = 512
_add_up: Any = np.add.reduce


def _count(shape: Shape, dims: Shape) -> int:
    count = 1
    for dim in dims:
        count *= shape[dim]
    return count


def _in_order(result: Any) -> Any:
    return result if result.ndim < 2 else np.asarray(result, order="C")


def _loses_digits(x: Array, dims: Shape) -> bool:
    if x.dtype.char not in "fF":
        return x.dtype.char == "e"
    along_memory = x.flags.c_contiguous and dims == tuple(range(x.ndim - len(dims), x.ndim))
    return not along_memory and _count(x.shape, dims) > _LONG_SUM


def _sum(x: Value, dims: Shape, keepdim: bool, divisor: int | None = None) -> Any:
    widen = (x.size > _LONG_SUM or x.itemsize == 2) and _loses_digits(x, dims)
    dtype = np.promote_types(x.dtype, np.float64) if widen else x.dtype
    result = _add_up(x, dims, dtype, None, keepdim)
    if divisor is not None:
        result = result / divisor
    if widen:
        result = result.astype(x.dtype)
    return _in_order(result)


def _reducing(function: Any) -> Rule:
    return lambda x, dims, keepdim: _in_order(function.reduce(x, dims, x.dtype, None, keepdim))


sum_over: Op = Reduction("sum", _sum, x=lambda v: v)

mean: Op = Reduction(
    "mean",
    lambda x, dims, keepdim: _sum(x, dims, keepdim, _count(x.shape, dims)),
    lower=lambda x, dims, keepdim: sum_over(x, dims, keepdim) / _count(x.shape, dims),
    x=lambda v, input_shape, dims: v / _count(input_shape, dims),
)


def sum_to_shape(x: Value, shape: Shape) -> Value:
    """Undo broadcasting."""
    added = x.ndim - len(shape)
    if x.shape[added:] == shape:
        return sum_over(x, tuple(range(added)), False) if added else x
    stretched = [added + dim for dim, size in enumerate(shape) if size != x.shape[added + dim]]
    return reshape(sum_over(x, (*range(added), *stretched), True), tuple(shape))


def _shared(v: Value, winners: Value, dims: Shape) -> Value:
    shares = cast_like(winners, v)
    return v / sum_over(shares, dims, True) * shares


def _extreme(name: str, function: np.ufunc) -> tuple[Op, Op]:
    """Ties share the gradient. NaN makes it NaN in `amax`, but takes it in `max`, as in PyTorch."""
    kernel = _reducing(function)
    return (
        Reduction(name, kernel, x=lambda v, x, out, dims: _shared(v, x == out, dims)),
        Reduction(name, kernel, x=lambda v, x, out, dims: _shared(v, (x == out) | (x != x), dims)),
    )


amax, largest = _extreme("amax", np.maximum)
amin, smallest = _extreme("amin", np.minimum)


def _count_true(x: Value, dims: Shape, keepdim: bool) -> Value:
    return sum_over(cast(x, np.dtype(np.int64)), dims, keepdim)


any_true = Reduction(
    "any",
    _reducing(np.logical_or),
    lower=lambda x, dims, keepdim: _count_true(x, dims, keepdim) != 0,
    x=None,
)
all_true = Reduction(
    "all",
    _reducing(np.logical_and),
    lower=lambda x, dims, keepdim: _count_true(~x, dims, keepdim) == 0,
    x=None,
)


def _position_of(function: Rule) -> Rule:
    return lambda x, dims, keepdim: _in_order(
        function(x, dims[0], keepdims=keepdim).astype(np.int64, copy=False)
    )


argmax = Reduction("argmax", _position_of(np.argmax), x=None)
argmin = Reduction("argmin", _position_of(np.argmin), x=None)


def _others_along_last(x: Value) -> Value:
    """For each element, the product of the others in its row.

    Halving the row needs no division, so zeros are no special case at any order.
    """
    count = x.shape[-1]
    if count < 2:
        return full(x, tuple(x.shape), 1, numpy_dtype(x))
    last, half = x.ndim - 1, (count + 1) // 2
    if count % 2:
        x = joined([x, full(x, (*x.shape[:-1], 1), 1, numpy_dtype(x))], last)
    left, right = x[..., :half], x[..., half:]
    outside = _others_along_last(left * right)
    return joined([outside * right, outside * left], last)[..., :count]


def _product_of_others(x: Value, dims: Shape) -> Value:
    order = (*[dim for dim in range(x.ndim) if dim not in dims], *dims)
    moved = permute(x, order)
    rows = reshape(moved, (*moved.shape[: x.ndim - len(dims)], _count(x.shape, dims)))
    return permute(reshape(_others_along_last(rows), tuple(moved.shape)), inverse_order(order))


prod: Op = Reduction(
    "prod", _reducing(np.multiply), x=lambda v, x, dims: v * _product_of_others(x, dims)
)


def _logsumexp(x: Value, dims: Shape, keepdim: bool) -> Value:
    if 0 in x.shape:
        return log(sum_over(x, dims, keepdim))
    top = amax(real(x), dims, True)
    top = keep(top, absolute(top) != math.inf)  # inf - inf would be NaN
    logarithm = log(sum_over(exp(x - top), dims, keepdim))
    return logarithm + reshape(top, tuple(logarithm.shape))


logsumexp = Reduction(
    "logsumexp", _logsumexp, lower=_logsumexp, x=lambda v, x, out: v * exp(x - out)
)
