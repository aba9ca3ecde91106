"""Sorting. It is always stable, and NaN counts as the largest value."""

from __future__ import annotations

import operator
from collections.abc import Callable

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.indexing.gather import take_along
from wengert._ops.support.promotion import refuse_complex
from wengert._ops.support.registry import function_and_method, shown_as
from wengert._ops.support.return_types import ValuesAndIndices, values_and_indices
from wengert._prims.reduce import sorting

__all__ = ["argsort", "msort", "sort", "topk"]

_SORT, _TOPK = values_and_indices("sort"), values_and_indices("topk")


def found_along(
    kind: type[ValuesAndIndices],
    x: Tensor,
    dim: int,
    find: Callable[[Tensor, int], Tensor],
    keepdim: bool = True,
) -> ValuesAndIndices:
    """The indices `find(x, dim)`, which have x's rank, and the elements that they name."""
    name, dim = kind.__name__, wrap_dim(dim, x.ndim)
    refuse_complex(name, x)
    if x.ndim:
        places = find(x, dim)
        values = take_along(x, dim, places)
        if not keepdim:
            values, places = values.squeeze(dim), places.squeeze(dim)
    else:
        values, places = x.clone(), x.new_zeros((), dtype=dtypes.int64)
    return kind(shown_as(values, f"{name.title()}Backward0"), places)


def order_of(
    x: Tensor, dim: int, descending: bool = False, start: int = 0, stop: int | None = None
) -> Tensor:
    """The indices of the elements that a sort along `dim` would put from `start` to `stop`."""
    stop = x._shape[dim] if stop is None else stop
    return apply(sorting.argsort, (x,), (dim, bool(descending), start, stop))


def length_along(x: Tensor, dim: int) -> int:
    return (x._shape or (1,))[wrap_dim(dim, x.ndim)]


@function_and_method
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> Tensor:
    """The indices that sort along `dim`. NaN counts as largest. The sort is always stable."""
    refuse_complex("argsort", input)
    dim = wrap_dim(dim, input.ndim)
    if not input.ndim:
        return input.new_zeros((), dtype=dtypes.int64)
    return order_of(input, dim, descending)


@function_and_method
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> ValuesAndIndices:
    """The values sorted along `dim`, and `argsort`."""
    return found_along(_SORT, input, dim, lambda x, dim: order_of(x, dim, descending))


@function_and_method
def msort(input: Tensor) -> Tensor:
    """The values sorted along the first dimension."""
    return sort(input, 0).values


@function_and_method
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The `k` largest or smallest values along `dim`. They always come as `sort` gives them."""
    k, length = operator.index(k), length_along(input, dim)
    if not 0 <= k <= length:
        raise RuntimeError(f"topk(): selected index k out of range: {k} of {length} elements")
    return found_along(_TOPK, input, dim, lambda x, dim: order_of(x, dim, largest, 0, k))
