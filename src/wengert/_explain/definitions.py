"""Primitives as a textbook defines them.

Their decompositions guard against overflow and cancellation, which a formula has no need to.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from wengert._core.op import Op, Value
from wengert._core.shapes import Shape
from wengert._prims.nn.normalization import centre, half_deviations, unit_rms
from wengert._prims.pointwise import activations, ratios
from wengert._prims.pointwise.math import exp, log, logaddexp, sigmoid, sqrt
from wengert._prims.reduce import reductions, squares
from wengert._prims.reduce.kernels import count_of
from wengert._prims.reduce.reductions import mean, sum_over
from wengert._prims.special import gamma_erf, normal_cdf


def _softmax(x: Value, dims: Shape) -> Value:
    return exp(x) / sum_over(exp(x), dims, True)


def _logsumexp(x: Value, dims: Shape, keepdim: bool) -> Value:
    return log(sum_over(exp(x), dims, keepdim))


def _mean_square(x: Value, dims: Shape, keepdim: bool, divisor: float) -> Value:
    return sum_over(x * x, dims, keepdim) / divisor


def _normal_cdf(x: Value) -> Value:
    return (1 + gamma_erf.erf(x * math.sqrt(0.5))) / 2


DEFINITIONS: dict[Op, Callable[..., Value]] = {
    mean: lambda x, dims, keepdim: sum_over(x, dims, keepdim) / count_of(x.shape, dims),
    centre: lambda x, dims: x - mean(x, dims, True),
    half_deviations: lambda x, dims: centre(x, dims) / 2,
    squares.mean_square: _mean_square,
    squares.root_mean_square: lambda x, dims, keepdim, divisor, eps: sqrt(
        _mean_square(x, dims, keepdim, divisor) + eps
    ),
    unit_rms: lambda x, dims, eps: x / sqrt(mean(x * x, dims, True) + eps),
    activations.softmax: _softmax,
    reductions.shares: _softmax,
    activations.log_softmax: lambda x, dims: x - _logsumexp(x, dims, True),
    reductions.logsumexp: _logsumexp,
    logaddexp: lambda a, b: log(exp(a) + exp(b)),
    activations.log_sigmoid: lambda x: log(sigmoid(x)),
    activations.logistic_loss: lambda x, positive, total: total * log(1 + exp(x)) - positive * x,
    ratios.ratio: lambda a, b: a / b,
    ratios.log_ratio: lambda a, b: log(a / b),
    ratios.log1p_square: lambda a, b: log(1 + (a / b) * (a / b)),
    gamma_erf.ndtr: _normal_cdf,
    gamma_erf.log_ndtr: lambda x: log(gamma_erf.ndtr(x)),
    gamma_erf.erfcx: lambda x: exp(x * x) * gamma_erf.erfc(x),
    gamma_erf.hazard: lambda x: exp(-0.5 * x * x) / math.sqrt(2 * math.pi) / gamma_erf.ndtr(-x),
    normal_cdf.normal_cdf: _normal_cdf,
}
