"""The activations that are methods too. `nn.functional` has the rest."""

from __future__ import annotations

from wengert._core import dtypes
from wengert._core.dispatch import apply_to, unary_entry
from wengert._core.op import Op
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.support.half import in_float32
from wengert._ops.support.promotion import broadcasting, converted, require_floating
from wengert._ops.support.registry import function_and_method, with_in_place_options
from wengert._prims.pointwise import activations

__all__ = ["log_softmax", "relu", "softmax"]


def _rectify(x: Tensor) -> Tensor:
    if x.dtype is dtypes.bool:
        raise RuntimeError("Boolean inputs not supported for relu")
    return broadcasting(activations.relu, (x,))


_relu = unary_entry(activations.relu, _rectify)


@with_in_place_options(saves_input=False)
def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`. Its slope at 0 counts as 0."""
    return _relu(input)


def _normalized(op: Op, x: Tensor, dim: int, dtype: dtypes.dtype | None) -> Tensor:
    x = require_floating(converted(x, dtypes.as_dtype(dtype, x.dtype)), op.name)
    if x.dtype is dtypes.float16:
        return in_float32(_normalized, op, x, dim, None)
    ndim = x.ndim
    dims = (wrap_dim(dim, ndim),)
    return apply_to(op, x, (dims if ndim else (),))


@function_and_method
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    return _normalized(activations.softmax, input, dim, dtype)


@function_and_method
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _normalized(activations.log_softmax, input, dim, dtype)
