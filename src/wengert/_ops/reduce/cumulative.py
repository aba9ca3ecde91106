"""Running sums, products and extremes along a dimension."""

from __future__ import annotations

import math
from collections.abc import Callable

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.reduce.reductions import accumulable, require_inexact
from wengert._ops.reduce.sorting import found_along
from wengert._ops.support.inplace import in_place_form
from wengert._ops.support.registry import function_and_method, method, shown_as
from wengert._ops.support.return_types import ValuesAndIndices, values_and_indices
from wengert._prims.reduce import cumulative
from wengert._prims.shape import copies

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "logcumsumexp"]

_CUMMAX, _CUMMIN = values_and_indices("cummax"), values_and_indices("cummin")


def _scan(op: Op, x: Tensor, dim: int) -> Tensor:
    dim = wrap_dim(dim, x.ndim)
    return apply(op, (x,), (dim,)) if x.ndim else x.clone()


@function_and_method
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running sum along `dim`. Integers and bools add up as int64."""
    return _scan(cumulative.cumsum, accumulable(input, dtype), dim)


@function_and_method
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running product along `dim`. Integers and bools multiply as int64."""
    return _scan(cumulative.cumprod, accumulable(input, dtype), dim)


def _in_place(scan: Callable[..., Tensor], x: Tensor, dim: int, dtype: object) -> Tensor:
    if dtype not in (None, x.dtype):
        raise RuntimeError(f"Bad in-place call: a tensor of {x.dtype} cannot become {dtype}")
    return in_place_form(scan)(x, dim)


@method
def cumsum_(self: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """As `cumsum`, but in place."""
    return _in_place(cumsum, self, dim, dtype)


@method
def cumprod_(self: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """As `cumprod`, but in place."""
    return _in_place(cumprod, self, dim, dtype)


@function_and_method
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """`log(cumsum(exp(input)))`, without overflow."""
    if not (require_inexact(input, "logcumsumexp").dtype.is_complex and input.ndim):
        return _scan(cumulative.logcumsumexp, input, dim)
    # NumPy has no complex kernel. The real parts' result is a scale that keeps the sum in range.
    dim = wrap_dim(dim, input.ndim)
    level = cumulative.logcumsumexp(copies.real(input.detach()), dim).nan_to_num(neginf=0)
    drop = cumulative.previous(level, dim, -math.inf) - level
    carried = drop.clamp_max(0).exp().to(input.dtype)
    total = apply(cumulative.recurrence, (carried, (input - level).exp()), (dim,))
    return shown_as(total.log() + level, "LogcumsumexpBackward0")


def _records(kind: type[ValuesAndIndices], x: Tensor, dim: int, largest: bool) -> ValuesAndIndices:
    return found_along(kind, x, dim, lambda x, dim: cumulative.record_holders(x, dim, largest))


@function_and_method
def cummax(input: Tensor, dim: int) -> ValuesAndIndices:
    """The largest value so far along `dim`, and its index: the last of equals. NaN wins."""
    return _records(_CUMMAX, input, dim, largest=True)


@function_and_method
def cummin(input: Tensor, dim: int) -> ValuesAndIndices:
    """The smallest value so far along `dim`, and its index: the last of equals. NaN wins."""
    return _records(_CUMMIN, input, dim, largest=False)
