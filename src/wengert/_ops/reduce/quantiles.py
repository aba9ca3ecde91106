"""Selecting elements by their rank: medians, quantiles and the mode."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.indexing.gather import take_along
from wengert._ops.reduce.reductions import require_elements
from wengert._ops.reduce.sorting import found_along, length_along, order_of
from wengert._ops.support.promotion import as_tensor_of, converted, number, refuse_complex
from wengert._ops.support.registry import function_and_method, shown_as
from wengert._ops.support.return_types import (  # pickles look for it here
    ValuesAndIndices,
    values_and_indices,
)
from wengert._prims.indexing import gather_scatter
from wengert._prims.reduce import cumulative
from wengert._prims.shape import copies

__all__ = ["kthvalue", "median", "mode", "nanmedian", "nanquantile", "quantile"]

_KTHVALUE, _MODE = values_and_indices("kthvalue"), values_and_indices("mode")
_MEDIAN, _NANMEDIAN = values_and_indices("median"), values_and_indices("nanmedian")

Finder = Callable[[Tensor, int], Tensor]


@function_and_method
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The `k`th smallest value along `dim`, counting from 1, and its index."""
    require_elements(input, dim, "kthvalue")
    k, length = operator.index(k), length_along(input, dim)
    if not 1 <= k <= length:
        raise RuntimeError(f"kthvalue(): selected number k out of range: {k} of {length} elements")
    return found_along(
        _KTHVALUE, input, dim, lambda x, dim: order_of(x, dim, False, k - 1, k), keepdim
    )


def _most_frequent(x: Tensor, dim: int) -> Tensor:
    order = order_of(x, dim)
    ordered = take_along(x.detach(), dim, order)
    places = copies.count_up(x, x._shape[dim]).view(-1, *[1] * (x.ndim - dim - 1))
    run_starts = (places * (ordered != cumulative.previous(ordered, dim, 0))).cummax(dim).values
    return take_along(order, dim, (places - run_starts).argmax(dim, True))


@function_and_method
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The most frequent value along `dim`, or the smallest of several, and its last index."""
    require_elements(input, dim, "mode")
    return found_along(_MODE, input, dim, _most_frequent, keepdim)


def _middle(x: Tensor, dim: int) -> Tensor:
    rank, is_nan = (x._shape[dim] - 1) // 2, x != x
    first_nan = is_nan.argmax(dim, True)
    return first_nan.where(is_nan.any(dim, True), order_of(x, dim, False, rank, rank + 1))


def _last_rank_of_a_number(x: Tensor, dim: int) -> Tensor:
    return ((x == x).sum(dim, True) - 1).clamp_min(0)


def _middle_of_numbers(x: Tensor, dim: int) -> Tensor:
    return take_along(order_of(x, dim), dim, _last_rank_of_a_number(x, dim) // 2)


def _median(
    kind: type[ValuesAndIndices], find: Finder, x: Tensor, dim: int | None, keepdim: bool
) -> Any:
    name = kind.__name__
    if dim is not None:
        require_elements(x, dim, name)
        return found_along(kind, x, dim, find, keepdim)
    if keepdim:
        raise TypeError(f"{name}(): keepdim needs a dim")
    if not x._numel:
        refuse_complex(name, x)
        is_float = x.dtype.is_floating_point
        return x.sum() * math.nan if is_float else x.new_full((), dtypes.iinfo(x.dtype).min)
    value = found_along(kind, x.detach().reshape(-1), 0, find, False).values
    if not x.dtype.is_floating_point:
        return value
    # `min` shares the gradient among the elements that equal the median, or that are NaN.
    is_median = (x == value) | (value != value)
    return shown_as(x.where(is_median, math.inf).min(), f"{name.title()}Backward0")


@function_and_method
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value, or the lower of two; along `dim`, values and indices. NaN wins."""
    return _median(_MEDIAN, _middle, input, dim, keepdim)


@function_and_method
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """As `median`, but leaving out NaN."""
    return _median(_NANMEDIAN, _middle_of_numbers, input, dim, keepdim)


_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}


def _probabilities(q: float | Tensor, dtype: dtypes.dtype) -> Tensor:
    if not isinstance(q, Tensor):
        if not 0 <= number(q) <= 1:
            raise RuntimeError(f"quantile() q must be in the range [0, 1] but got {q}")
        return as_tensor_of(q, dtype)
    if q.ndim > 1:
        raise RuntimeError(f"quantile() q must be a scalar or 1D tensor, not {list(q._shape)}")
    if q.dtype is not dtype:
        raise RuntimeError(f"quantile() q tensor must be same dtype as the input tensor, {dtype}")
    message = "quantile() q values must be in the range [0, 1]"
    gather_scatter.require((q >= 0) & (q <= 1), lambda: RuntimeError(message))
    return q


def _quantile(
    x: Tensor, q: float | Tensor, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool
) -> Tensor:
    if x.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(f"quantile() input tensor must be either float or double, not {x.dtype}")
    if not x._numel:
        raise RuntimeError("quantile() input tensor must be non-empty")
    if interpolation not in ("linear", "midpoint", *_ROUNDINGS):
        raise RuntimeError(
            "quantile() interpolation must be one of linear, lower, higher, midpoint or nearest, "
            f"but got {interpolation}"
        )
    q = _probabilities(q, x.dtype)
    dims = range(x.ndim) if dim is None else [wrap_dim(dim, x.ndim)]
    shape = [1 if d in dims else n for d, n in enumerate(x._shape) if keepdim or d not in dims]
    # Each column is one sample, and the quantiles come out in rows.
    columns = (x if dim is None else x.movedim(dim, 0)).reshape(-1, math.prod(shape))
    ordered, last = columns.sort(0).values, len(columns) - 1
    if skip_nan:
        last_ranks = _last_rank_of_a_number(columns, 0)
        ranks = q.reshape(-1, 1) * last_ranks
    else:
        last_ranks = x.new_full((), last, dtype=dtypes.int64)
        ranks = (q.reshape(-1, 1) * last).where(ordered[-1] == ordered[-1], last)

    def at(rounding: str) -> Tensor:
        places = converted(getattr(ranks.detach(), rounding)(), dtypes.int64)
        return take_along(ordered, 0, places.minimum(last_ranks))  # float32 may round a rank up

    if interpolation in _ROUNDINGS:
        result = at(_ROUNDINGS[interpolation])
    else:
        result = at("floor").lerp(at("ceil"), ranks.frac() if interpolation == "linear" else 0.5)
    return result.reshape((*q._shape, *shape))


@function_and_method
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value that a share `q` of the elements lie below. Several `q` make a first dimension.

    Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
    """
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=False)


@function_and_method
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """As `quantile`, but leaving out NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=True)
