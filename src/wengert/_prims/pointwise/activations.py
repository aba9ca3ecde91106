"""Activations and losses that are primitives for speed, or for a right slope at their seams."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array, Shape
from wengert._prims.families import Elementwise, shifted, with_params
from wengert._prims.pointwise.arithmetic import absolute, keep, maximum, minimum, where
from wengert._prims.pointwise.math import exp, expm1, log, log1p, sigmoid
from wengert._prims.reduce.reductions import amax, sum_of_products, sum_over

# `clip` is the slower call, but twice as quick for each element.
_WORTH_CLIPPING = 8192


def _relu(x: Array) -> Any:
    if x.size > _WORTH_CLIPPING and x.dtype.char in "fd":
        return x.clip(0.0, np.inf)
    return np.maximum(x, 0)


relu = Elementwise(
    "relu",
    _relu,
    decompose=lambda x: maximum(x, 0),
    x=lambda v, out: keep(v, out != 0),
)


def _leaky(x: Value, slope: float) -> Value:
    return where(x > 0, x, x * slope)


leaky_relu = Elementwise(
    "leaky_relu",
    _leaky,
    params=("slope",),
    decompose=_leaky,
    x=lambda v, x, slope: where(x > 0, v, v * slope),
)


def _elu(x: Value, alpha: float) -> Value:
    return where(x > 0, x, alpha * expm1(x))


elu = Elementwise(
    "elu",
    _elu,
    params=("alpha",),
    decompose=_elu,
    # The unused branch is kept finite, or it would put NaN into second derivatives.
    x=lambda v, x, alpha: where(x > 0, v, v * alpha * exp(keep(x, ~(x > 0)))),
)


def _softplus(x: Value, beta: float, threshold: float) -> Value:
    if beta == 1:
        return where(x > threshold, x, log1p(exp(x)))
    return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta)


def _softplus_rule(v: Value, x: Value, beta: float, threshold: float) -> Value:
    scaled = x if beta == 1 else x * beta
    return where(scaled > threshold, v, v * sigmoid(scaled))


softplus = Elementwise(
    "softplus", _softplus, params=("beta", "threshold"), decompose=_softplus, x=_softplus_rule
)


def _log_sigmoid(x: Value) -> Value:
    return minimum(x, 0) - log1p(exp(-absolute(x)))


log_sigmoid = Elementwise(
    "log_sigmoid", _log_sigmoid, decompose=_log_sigmoid, x=lambda v, x: v * sigmoid(-x)
)


def _binary_cross_entropy(p: Value, target: Value) -> Value:
    return (target - 1) * maximum(log1p(-p), -100) - target * maximum(log(p), -100)


binary_cross_entropy = Elementwise(
    "binary_cross_entropy",
    _binary_cross_entropy,
    decompose=_binary_cross_entropy,
    # The floors are PyTorch's. They keep a saturated sigmoid from giving inf or NaN.
    p=lambda v, p, target: v * (p - target) / maximum(p * (1 - p), 1e-12),
    target=lambda v, p: v * (log1p(-p) - log(p)),
)


def _below_max(x: Value, dims: Shape) -> Value:
    return x if 0 in x.shape else x - amax(x, dims, True)


def _softmax(x: Value, dims: Shape) -> Value:
    weights = exp(_below_max(x, dims))
    return weights / sum_over(weights, dims, True)


def _log_softmax(x: Value, dims: Shape) -> Value:
    shifted_down = _below_max(x, dims)
    return shifted_down - log(sum_over(exp(shifted_down), dims, True))


def _softmax_rule(v: Value, out: Value, dims: Shape) -> Value:
    return out * (v - sum_of_products(v, out, dims))


def _row_major(formula: Rule) -> Rule:
    return lambda x, dims: np.asarray(formula(x, dims), order="C")


_batch_dims = with_params(lambda size, dims: (shifted(dims),))

softmax = Op(
    "softmax",
    _row_major(_softmax),
    params=("dims",),
    mixes=lambda dims: dims,
    # The Jacobian is symmetric, so the rule serves forward mode too.
    jvp=lambda tangents, args, out, params: _softmax_rule(tangents[0], out, *params),
    batch=_batch_dims,
    decompose=_softmax,
    x=_softmax_rule,
)

log_softmax = Op(
    "log_softmax",
    _row_major(_log_softmax),
    params=("dims",),
    mixes=lambda dims: dims,
    # The Jacobian, I - 1 p^T, is not symmetric, so each mode has its own form.
    jvp=lambda tangents, args, out, params: (
        tangents[0] - sum_over(tangents[0] * exp(out), *params, True)
    ),
    batch=_batch_dims,
    decompose=_log_softmax,
    x=lambda v, out, dims: v - exp(out) * sum_over(v, dims, True),
)
