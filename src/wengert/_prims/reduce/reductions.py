"""Reductions. `dims` is a sorted tuple, and results are row-major."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value, unchanged
from wengert._core.recorder import relies_on
from wengert._core.shapes import Shape
from wengert._core.state import thread
from wengert._prims.families import Reduction, shifted, with_params
from wengert._prims.pointwise.arithmetic import absolute, keep, where
from wengert._prims.pointwise.math import exp, log
from wengert._prims.reduce.kernels import (
    add_up,
    add_up_products,
    all_finite,
    average,
    count_of,
    extreme,
    in_order,
    shrinking,
)
from wengert._prims.shape.copies import cast, cast_like, full, joined, numpy_dtype, real
from wengert._prims.shape.views import inverse_order, permute, reshape


def _reducing(function: Any) -> Rule:
    return lambda x, dims, keepdim: in_order(function.reduce(x, dims, x.dtype, None, keepdim))


sum_over: Op = Reduction("sum", add_up, x=unchanged)

# Shrinking so many terms costs at most 8 bits, and only of those that are nearly subnormal.
_FEW_TERMS, _MANY_TERMS = 255, 2**32 - 1


def shrunk_mean(x: Value, dims: Shape, keepdim: bool) -> Value:
    """Its sum cannot overflow. Native code multiplies as it adds, at no cost."""
    count = count_of(x.shape, dims)
    relies_on(count, 2 ** count.bit_length())
    return sum_over(x * shrinking(count), dims, keepdim) / (count * shrinking(count))


def _mean(x: Value, dims: Shape, keepdim: bool) -> Value:
    return sum_divided(x, dims, keepdim, count_of(x.shape, dims))


def sum_divided(x: Value, dims: Shape, keepdim: bool, divisor: Any) -> Value:
    """It is finite even where the sum is not. Its factors hold for a range of sizes."""
    count, recorder = count_of(x.shape, dims), thread.recorder
    is_few = count <= _FEW_TERMS and not (recorder is not None and recorder.has_scans())
    limit = _FEW_TERMS if is_few else _MANY_TERMS
    relies_on(count, limit)
    shrink = shrinking(limit)
    shrunk = sum_over(x * shrink, dims, keepdim) / (divisor * shrink)
    if is_few:
        return shrunk
    total = sum_over(x, dims, keepdim)
    return where(absolute(total) < math.inf, total / divisor, shrunk)


mean: Op = Reduction(
    "mean",
    average,
    decompose=_mean,
    x=lambda v, input_shape, dims: v / count_of(input_shape, dims),
)


def sum_of_products(a: Value, b: Value, dims: Shape) -> Value:
    """The sum of `a * b`, with its dims kept."""
    if type(a) is np.ndarray and type(b) is np.ndarray:
        return add_up_products(a, b, dims, True)
    return sum_over(a * b, dims, True)


@functools.lru_cache(1024)
def _broadcast_dims(larger: Shape, shape: Shape) -> tuple[Shape, bool]:
    """The dims along which `shape` was broadcast, and whether it has any of them itself."""
    added = len(larger) - len(shape)
    stretched = [added + dim for dim, size in enumerate(shape) if size != larger[added + dim]]
    return (*range(added), *stretched), bool(stretched)


def sum_to_shape(x: Value, shape: Shape) -> Value:
    """Undo broadcasting."""
    dims, stretched = _broadcast_dims(x.shape, shape)
    if stretched:
        return reshape(sum_over(x, dims, True), tuple(shape))
    if not dims:
        return x
    return add_up(x, dims, False) if type(x) is np.ndarray else sum_over(x, dims, False)


def _shared(v: Value, winners: Value, dims: Shape) -> Value:
    ones = cast_like(winners, v)
    return v / sum_over(ones, dims, True) * ones


def _extreme(name: str, function: np.ufunc) -> tuple[Op, Op]:
    """Ties share the gradient. NaN makes it NaN in `amax`, but takes it in `max`, as in PyTorch."""
    kernel = functools.partial(extreme, function)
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
    decompose=lambda x, dims, keepdim: _count_true(x, dims, keepdim) != 0,
    x=None,
)
all_true = Reduction(
    "all",
    _reducing(np.logical_and),
    decompose=lambda x, dims, keepdim: _count_true(~x, dims, keepdim) == 0,
    x=None,
)


def _position_of(function: Rule) -> Rule:
    return lambda x, dims, keepdim: in_order(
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
    rows = reshape(moved, (*moved.shape[: x.ndim - len(dims)], count_of(x.shape, dims)))
    return permute(reshape(_others_along_last(rows), tuple(moved.shape)), inverse_order(order))


prod: Op = Reduction(
    "prod", _reducing(np.multiply), x=lambda v, x, dims: v * _product_of_others(x, dims)
)


def _softmax_rule(v: Value, out: Value, dims: Shape) -> Value:
    return out * (v - sum_of_products(v, out, dims))


def softmax_by(formula: Rule) -> Op:
    return Op(
        "softmax",
        lambda x, dims: np.asarray(formula(x, dims), order="C"),
        params=("dims",),
        mixes=lambda dims: dims,
        # The Jacobian is symmetric, so the rule serves forward mode too.
        jvp=lambda tangents, args, out, params: _softmax_rule(tangents[0], out, *params),
        batch=with_params(lambda size, dims: (shifted(dims),)),
        decompose=formula,
        x=_softmax_rule,
    )


def _finite_top(x: Value, dims: Shape) -> Value:
    top = amax(real(x), dims, True)
    return keep(top, absolute(top) != math.inf)  # inf - inf would be NaN


def _logsumexp(x: Value, dims: Shape, keepdim: bool) -> Value:
    if 0 in x.shape:
        return log(sum_over(x, dims, keepdim))
    top = _finite_top(x, dims)
    logarithm = log(sum_over(exp(x - top), dims, keepdim))
    return logarithm + reshape(top, tuple(logarithm.shape))


def _logsumexp_kernel(x: Any, dims: Shape, keepdim: bool) -> Any:
    """`_logsumexp` in fewer calls, for the usual case."""
    if type(x) is np.ndarray and x.size and x.dtype.char in "fd":
        top = extreme(np.maximum, x, dims, True)
        if all_finite(top):
            logarithm = np.log(add_up(np.exp(x - top), dims, keepdim))
            return logarithm + top.reshape(logarithm.shape)
    return _logsumexp(x, dims, keepdim)


def _shares(x: Value, dims: Shape) -> Value:
    weights = exp(x - _finite_top(x, dims))
    return weights * (1 / sum_over(weights, dims, True))


# Unlike in `softmax` itself, an element beside an infinite one has the share 0. Native code takes
# the weights and their sum from the forward pass.
shares = softmax_by(_shares)


def _largest_size(x: Any) -> Any:
    sizes = np.abs(x)
    return sizes.item(sizes.argmax())  # three times as quick as `max`, and it finds NaN too


def _logsumexp_rule(v: Value, x: Value, out: Value, dims: Shape) -> Value:
    if 0 in x.shape:
        return v * exp(x - out)
    if type(x) is not np.ndarray or not (size := _largest_size(out)) < math.inf:
        return v * shares(x, dims)
    weights = np.exp(x - out)
    # A large `out` has lost the digits of its logarithm, so the weights need not add up to 1.
    return (v if size < 256 else v / add_up(weights, dims, True)) * weights


logsumexp = Reduction("logsumexp", _logsumexp_kernel, decompose=_logsumexp, x=_logsumexp_rule)
