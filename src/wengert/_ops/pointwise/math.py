"""Transcendental functions and activations. They take integers as floats."""

from __future__ import annotations

from wengert._core import dtypes
from wengert._core.dispatch import apply, unary_entry
from wengert._core.op import Op
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import (
    broadcasting,
    converted,
    floating_unary,
    promoted_tensors,
    require_floating,
)
from wengert._ops.support.registry import also_named, function_and_method, with_in_place
from wengert._prims.pointwise import activations, math as analytic

__all__ = [
    "acos",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "asin",
    "atan",
    "atan2",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_softmax",
    "logaddexp",
    "relu",
    "rsqrt",
    "sigmoid",
    "sin",
    "sinh",
    "softmax",
    "sqrt",
    "tan",
    "tanh",
]

_sqrt = floating_unary(analytic.sqrt)
_rsqrt = floating_unary(analytic.rsqrt)
_exp = floating_unary(analytic.exp)
_expm1 = floating_unary(analytic.expm1)
_log = floating_unary(analytic.log)
_log1p = floating_unary(analytic.log1p)
_log2 = floating_unary(analytic.log2)
_log10 = floating_unary(analytic.log10)
_sin = floating_unary(analytic.sin)
_cos = floating_unary(analytic.cos)
_tan = floating_unary(analytic.tan)
_asin = floating_unary(analytic.asin)
_acos = floating_unary(analytic.acos)
_atan = floating_unary(analytic.atan)
_sinh = floating_unary(analytic.sinh)
_cosh = floating_unary(analytic.cosh)
_tanh = floating_unary(analytic.tanh)
_erf = floating_unary(analytic.erf)
_sigmoid = floating_unary(analytic.sigmoid)


@with_in_place
def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    return _sqrt(input)


@with_in_place
def rsqrt(input: Tensor) -> Tensor:
    """`1 / sqrt(input)`."""
    return _rsqrt(input)


@with_in_place
def exp(input: Tensor) -> Tensor:
    """e to the power of each element."""
    return _exp(input)


@with_in_place
def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near 0."""
    return _expm1(input)


@with_in_place
def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return _log(input)


@with_in_place
def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near 0."""
    return _log1p(input)


@with_in_place
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return _log2(input)


@with_in_place
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return _log10(input)


@with_in_place
def sin(input: Tensor) -> Tensor:
    """The sine, of radians."""
    return _sin(input)


@with_in_place
def cos(input: Tensor) -> Tensor:
    """The cosine, of radians."""
    return _cos(input)


@with_in_place
def tan(input: Tensor) -> Tensor:
    """The tangent, of radians."""
    return _tan(input)


@with_in_place
def asin(input: Tensor) -> Tensor:
    """The inverse sine, in radians."""
    return _asin(input)


@with_in_place
def acos(input: Tensor) -> Tensor:
    """The inverse cosine, in radians."""
    return _acos(input)


@with_in_place
def atan(input: Tensor) -> Tensor:
    """The inverse tangent, in radians."""
    return _atan(input)


@with_in_place
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return _sinh(input)


@with_in_place
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return _cosh(input)


@with_in_place
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return _tanh(input)


@with_in_place
def erf(input: Tensor) -> Tensor:
    """The error function."""
    return _erf(input)


@with_in_place
def sigmoid(input: Tensor) -> Tensor:
    """The logistic function, `1 / (1 + exp(-input))`."""
    return _sigmoid(input)


@with_in_place
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of the point (`other`, `input`), in radians."""
    return broadcasting(analytic.atan2, promoted_tensors((input, other), to_float=True))


@function_and_method
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    a, b = promoted_tensors((input, other), to_float=True)
    if not a.dtype.is_complex:
        return broadcasting(analytic.logaddexp, (a, b))
    is_larger = a.real > b.real
    larger, smaller = a.where(is_larger, b), b.where(is_larger, a)
    return larger + log1p(exp(smaller - larger))


def _rectify(x: Tensor) -> Tensor:
    if x.dtype is dtypes.bool:
        raise RuntimeError("Boolean inputs not supported for relu")
    return broadcasting(activations.relu, (x,))


_relu = unary_entry(activations.relu, _rectify)


@with_in_place
def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`. Its slope at 0 counts as 0."""
    return _relu(input)


def _normalized(op: Op, x: Tensor, dim: int, dtype: dtypes.dtype | None) -> Tensor:
    x = require_floating(converted(x, dtypes.as_dtype(dtype, x.dtype)), op.name)
    ndim = x.ndim
    dims = (wrap_dim(dim, ndim),)
    return apply(op, (x,), (dims if ndim else (),))


@function_and_method
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    return _normalized(activations.softmax, input, dim, dtype)


@function_and_method
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _normalized(activations.log_softmax, input, dim, dtype)


arccos = also_named(acos, "arccos")
arcsin = also_named(asin, "arcsin")
arctan = also_named(atan, "arctan")
arctan2 = also_named(atan2, "arctan2")
