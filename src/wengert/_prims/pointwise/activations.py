"""Activations and losses that are primitives for speed, or for a right slope at their seams."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array, Shape
from wengert._prims.families import Elementwise, shifted, with_params
from wengert._prims.pointwise.arithmetic import absolute, clamp_max, keep, maximum, minimum, where
from wengert._prims.pointwise.math import exp, expm1, log, log1p, logistic, sigmoid
from wengert._prims.reduce.reductions import amax, softmax_by, sum_over
from wengert._prims.shape.copies import cast_like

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


def _celu(x: Value, alpha: float) -> Value:
    return where(x > 0, x, alpha * expm1(x / alpha))


celu = Elementwise(
    "celu",
    _celu,
    params=("alpha",),
    decompose=_celu,
    x=lambda v, x, alpha: v * exp(keep(x, ~(x > 0)) / alpha),
)


def _softplus(x: Value, beta: float, threshold: float) -> Value:
    # Long before `exp` overflows, the result rounds to x.
    limit = min(threshold, 80.0)
    if beta == 1:
        return where(x > limit, x, log1p(exp(x)))
    return where(x * beta > limit, x, log1p(exp(x * beta)) / beta)


def _softplus_rule(v: Value, x: Value, beta: float, threshold: float) -> Value:
    scaled = x if beta == 1 else x * beta
    return where(scaled > threshold, v, v * logistic(scaled))


softplus = Elementwise(
    "softplus", _softplus, params=("beta", "threshold"), decompose=_softplus, x=_softplus_rule
)


def _log_sigmoid(x: Value) -> Value:
    return minimum(x, 0) - log1p(exp(-absolute(x)))


log_sigmoid = Elementwise(
    "log_sigmoid", _log_sigmoid, decompose=_log_sigmoid, x=lambda v, x: v * logistic(-x)
)


def _softsign(x: Value) -> Value:
    return x / (1 + absolute(x))


def _softsign_rule(v: Value, x: Value) -> Value:
    divisor = 1 + absolute(x)
    return v / divisor / divisor


# The quotient rule would take its slope as a difference, which cancels.
softsign = Elementwise(
    "softsign", _softsign, node_name="DivBackward0", decompose=_softsign, x=_softsign_rule
)

_GELU_SLOPE, _GELU_BEND = math.sqrt(8 / math.pi), math.sqrt(8 / math.pi) * 0.044715


def _gelu_gate(x: Value) -> Value:
    return sigmoid(x * (_GELU_SLOPE + _GELU_BEND * (x * x)))


def _gelu_gate_rule(v: Value, x: Value, out: Value) -> Value:
    square = clamp_max(x * x, 1e3)  # the gate is flat there, and 0 * inf would be NaN
    return v * (out * (1 - out) * (_GELU_SLOPE + 3 * _GELU_BEND * square))


# What multiplies x in the "tanh" form of `gelu`, since `(1 + tanh(y)) / 2` is `sigmoid(2 * y)`.
gelu_gate = Elementwise("gelu_gate", _gelu_gate, decompose=_gelu_gate, x=_gelu_gate_rule)


def _weighed(total: Value, x: Value) -> Value:
    return x if type(total) is float and total == 1 else total * x


def _line_and_tail(x: Value, positive: Value, total: Value) -> tuple[Value, Value, Value]:
    """The asymptote's slope, the sign that turns x negative, and `exp(-abs(x))` without a kink."""
    step = cast_like(x > 0, x)
    to_left = 1 - 2 * step
    return _weighed(total, step) - positive, to_left, exp(to_left * x)


def _logistic_loss(x: Value, positive: Value, total: Value) -> Value:
    slope, _, tail = _line_and_tail(x, positive, total)
    return slope * x + _weighed(total, log1p(tail))


def _logistic_loss_rule(v: Value, x: Value, positive: Value, total: Value) -> Value:
    slope, to_left, tail = _line_and_tail(x, positive, total)
    return v * (slope + _weighed(total, to_left * tail / (1 + tail)))


# `total * softplus(x) - positive * x`: the loss of a logit whose outcomes weigh `total`, of which
# `positive` are 1. It and its slope are a line plus a tail, so that a small loss does not cancel.
logistic_loss: Op = Elementwise(
    "logistic_loss",
    _logistic_loss,
    decompose=_logistic_loss,
    spares=("positive",),
    x=_logistic_loss_rule,
    positive=lambda v, x: -v * x,
    total=lambda v, x: -v * log_sigmoid(-x),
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


softmax = softmax_by(_softmax)

log_softmax = Op(
    "log_softmax",
    lambda x, dims: np.asarray(_log_softmax(x, dims), order="C"),
    params=("dims",),
    mixes=lambda dims: dims,
    # The Jacobian, I - 1 p^T, is not symmetric, so each mode has its own form.
    jvp=lambda tangents, args, out, params: (
        tangents[0] - sum_over(tangents[0] * exp(out), *params, True)
    ),
    batch=with_params(lambda size, dims: (shifted(dims),)),
    decompose=_log_softmax,
    x=lambda v, out, dims: v - exp(out) * sum_over(v, dims, True),
)
