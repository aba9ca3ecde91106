"""The two halves of a normalization layer. Each has a symmetric Jacobian, and so one rule."""

from __future__ import annotations

from wengert._core.op import Op, Value
from wengert._core.shapes import Shape
from wengert._prims.families import Linear, shifted, with_params
from wengert._prims.pointwise.math import rsqrt
from wengert._prims.reduce.kernels import count_of
from wengert._prims.reduce.reductions import mean, sum_of_products

_batch_dims = with_params(lambda size, dims, *others: (shifted(dims), *others))


def _centre(x: Value, dims: Shape) -> Value:
    return x - mean(x, dims, True)


centre: Op = Linear(
    "centre",
    _centre,
    params=("dims",),
    batch=_batch_dims,
    decompose=_centre,
    x=lambda v, dims: centre(v, dims),
)


def _mean_product(a: Value, b: Value, dims: Shape) -> Value:
    return sum_of_products(a, b, dims) / count_of(a.shape, dims)


def _inverse_rms(x: Value, dims: Shape, eps: float) -> Value:
    return rsqrt(_mean_product(x, x, dims) + eps)


def _unit_rms(x: Value, dims: Shape, eps: float) -> Value:
    return x * _inverse_rms(x, dims, eps)


def _unit_rms_rule(v: Value, x: Value, out: Value, dims: Shape, eps: float) -> Value:
    return (v - out * _mean_product(v, out, dims)) * _inverse_rms(x, dims, eps)


unit_rms = Op(
    "unit_rms",
    _unit_rms,
    params=("dims", "eps"),
    mixes=lambda dims, eps: dims,
    jvp=lambda tangents, args, out, params: _unit_rms_rule(tangents[0], args[0], out, *params),
    batch=_batch_dims,
    decompose=_unit_rms,
    x=_unit_rms_rule,
)
