"""Reductions. `dim` is one dimension, several, or None for all."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from wengert._core import dtypes
from wengert._core.dispatch import apply, apply_to
from wengert._core.op import Op
from wengert._core.shapes import Shape, wrap_dim, wrap_dims
from wengert._core.tensor import Tensor
from wengert._ops.reduce.sorting import found_along
from wengert._ops.support.half import in_float32
from wengert._ops.support.promotion import converted, floating, refuse_complex
from wengert._ops.support.registry import function_and_method, shown_as
from wengert._ops.support.return_types import ValuesAndIndices, named_result, values_and_indices
from wengert._prims.reduce import reductions

__all__ = [
    "all",
    "amax",
    "amin",
    "aminmax",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "prod",
    "sum",
]

Dims = int | Sequence[int] | None

_SUM_ALONG = reductions.sum_over.shown_as("SumBackward1")
_MEAN_ALONG = reductions.mean.shown_as("MeanBackward1")
_PROD_ALONG = reductions.prod.shown_as("ProdBackward1")
_MAX, _MIN = values_and_indices("max"), values_and_indices("min")


@named_result("aminmax")
class Extremes(NamedTuple):
    """The smallest and the largest values."""

    min: Tensor
    max: Tensor


def reduced_dims(x: Tensor, dim: Dims) -> Shape:
    ndim = len(x._shape)
    if dim is None:
        return tuple(range(ndim))
    if type(dim) is int and -ndim <= dim < ndim:
        return (dim % ndim,)
    dims = wrap_dims(dim, ndim)
    return tuple(sorted(dims) if dims and ndim else range(ndim))


def _reduce(op: Op, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    return apply_to(op, x, (reduced_dims(x, dim), bool(keepdim)))


def _reduce_in_float(op: Op, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    if x.dtype is dtypes.float16:
        return in_float32(_reduce, op, x, dim, keepdim)
    return apply_to(op, x, (reduced_dims(x, dim), bool(keepdim)))


def accumulable(x: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    if dtype is None and x.dtype._differentiable:
        return x
    return converted(x, dtypes.as_dtype(dtype, dtypes.int64))  # type: ignore[no-any-return]


def require_inexact(x: Tensor, name: str) -> Tensor:
    if not x.dtype._differentiable:
        raise RuntimeError(
            f"{name}() needs a floating point or complex dtype, but got {x.dtype}. "
            "Convert it with .float()."
        )
    return x


@function_and_method
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The sum. Integers and bools add up as int64."""
    op = reductions.sum_over if dim is None else _SUM_ALONG
    return _reduce(op, accumulable(input, dtype), dim, keepdim)


@function_and_method
def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The product. Integers and bools multiply as int64."""
    op = reductions.prod if dim is None else _PROD_ALONG
    return _reduce_in_float(op, accumulable(input, dtype), dim, keepdim)


@function_and_method
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The arithmetic mean."""
    x = input if dtype is None else input.to(dtype=dtype)
    op = reductions.mean if dim is None else _MEAN_ALONG
    return _reduce_in_float(op, require_inexact(x, "mean"), dim, keepdim)


@function_and_method
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not zero."""
    return sum(input.bool(), dim)


@function_and_method
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))`, without overflow."""
    return _reduce_in_float(reductions.logsumexp, floating(input), dim, keepdim)


def require_elements(x: Tensor, dim: Dims, name: str) -> None:
    """For reductions that have no result for no elements."""
    if 0 not in x._shape:
        return
    if dim is None or dim in ((), []):
        raise RuntimeError(
            f"{name}(): Expected reduction dim to be specified for input.numel() == 0."
        )
    for each in reduced_dims(x, dim):
        if not x._shape[each]:
            raise IndexError(f"{name}(): Expected reduction dim {each} to have non-zero size.")


def _extreme(op: Op, x: Tensor, dim: Dims, keepdim: bool, name: str) -> Tensor:
    if x.dtype.is_complex:
        refuse_complex(name, x)
    require_elements(x, dim, name)
    return _reduce(op, x, dim, keepdim)


@function_and_method
def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """The largest value. NaN wins, and ties share the gradient."""
    return _extreme(reductions.amax, input, dim, keepdim, "amax")


@function_and_method
def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """The smallest value. NaN wins, and ties share the gradient."""
    return _extreme(reductions.amin, input, dim, keepdim, "amin")


@function_and_method
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Extremes:
    """`amin` and `amax`."""
    ops = reductions.amin, reductions.amax
    found = [_extreme(op, input, dim, keepdim, "aminmax") for op in ops]
    return Extremes(*[shown_as(each, "AminmaxBackward0") for each in found])


def _position(op: Op, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is not None and x.ndim:
        return _extreme(op, x, wrap_dim(dim, x.ndim), keepdim, op.name)
    wrap_dim(dim or 0, x.ndim)
    found = _extreme(op, x.detach().reshape(x._numel), 0, False, op.name)
    return found.reshape((1,) * x.ndim) if keepdim else found


@function_and_method
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest value along `dim`, or in the flattened tensor."""
    return _position(reductions.argmax, input, dim, keepdim)


@function_and_method
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest value along `dim`, or in the flattened tensor."""
    return _position(reductions.argmin, input, dim, keepdim)


def _winners(
    kind: type[ValuesAndIndices], op: Op, x: Tensor, dim: int, keepdim: bool
) -> ValuesAndIndices:
    require_elements(x, dim, kind.__name__)
    return found_along(kind, x, dim, lambda x, dim: apply(op, (x,), ((dim,), True)), keepdim)


def _rival(dim: int | Tensor | None, other: Tensor | None, keepdim: bool) -> Tensor | None:
    """The second tensor of `max` or `min`, which may stand in `dim`'s place."""
    if other is None and isinstance(dim, Tensor):
        dim, other = None, dim
    if other is not None and (dim is not None or keepdim):
        raise TypeError("give either a second tensor or dim and keepdim, not both")
    return other


@function_and_method
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The largest value; along `dim`, values and indices; with a second tensor, `maximum`."""
    if (other := _rival(dim, other, keepdim)) is not None:
        return input.maximum(other)
    if dim is None:
        return shown_as(_extreme(reductions.largest, input, None, keepdim, "max"), "MaxBackward1")
    return _winners(_MAX, reductions.argmax, input, operator.index(dim), keepdim)


@function_and_method
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The smallest value; along `dim`, values and indices; with a second tensor, `minimum`."""
    if (other := _rival(dim, other, keepdim)) is not None:
        return input.minimum(other)
    if dim is None:
        return shown_as(_extreme(reductions.smallest, input, None, keepdim, "min"), "MinBackward1")
    return _winners(_MIN, reductions.argmin, input, operator.index(dim), keepdim)


def _of_truths(op: Op, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    dims = () if dim in ((), []) else reduced_dims(x, dim)
    found = apply(op, (x.bool(),), (dims, bool(keepdim)))
    return found.byte() if x.dtype is dtypes.uint8 else found


@function_and_method
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether any element is not zero."""
    return _of_truths(reductions.any_true, input, dim, keepdim)


@function_and_method
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _of_truths(reductions.all_true, input, dim, keepdim)
