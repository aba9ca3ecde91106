"""Finding values among others, and the distinct ones among them."""

from __future__ import annotations

import math
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops.indexing.gather import take_along
from wengert._ops.shape.cat import cat
from wengert._ops.shape.strides import existing_dim
from wengert._ops.support.promotion import Operand, operand, promoted_tensors, refuse_complex
from wengert._ops.support.registry import checked, function_and_method
from wengert._prims.indexing import gather_scatter
from wengert._prims.reduce import sorting

__all__ = ["bucketize", "isin", "searchsorted", "unique", "unique_consecutive"]


def _arranged(sequence: Tensor, sorter: Tensor) -> Tensor:
    if sorter._shape != sequence._shape:
        raise RuntimeError(
            "searchsorted(): boundary and sorter must have the same size, but got "
            f"{list(sequence._shape)} and {list(sorter._shape)}"
        )
    if sorter.dtype is not dtypes.int64:
        raise RuntimeError(f"searchsorted(): sorter must be of long dtype, not {sorter.dtype}")
    inside = (sorter >= 0) & (sorter < sequence._shape[-1])
    gather_scatter.require(
        inside, lambda: RuntimeError("searchsorted(): sorter index out of range")
    )
    return take_along(sequence.detach(), sequence.ndim - 1, sorter)


@checked
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in the last dimension: before its equals, or `right` of them.

    A sequence of several dimensions has a row for each row of values. `sorter` holds the indices
    that sort a sequence that is not sorted.
    """
    if side not in (None, "left", "right"):
        raise RuntimeError(f"searchsorted(): side can only be 'left' or 'right' but got {side}")
    if right and side == "left":
        raise RuntimeError("searchsorted(): side and right can't be set to opposites")
    refuse_complex("searchsorted", sorted_sequence, input)
    sequence, values = promoted_tensors((sorted_sequence, operand(input)))
    if not sequence.ndim or (sequence.ndim > 1 and sequence._shape[:-1] != values._shape[:-1]):
        raise RuntimeError(
            "searchsorted(): boundaries tensor should be 1 dimension or the first N-1 dimensions "
            f"of boundaries and values must match, but got {list(sequence._shape)} and "
            f"{list(values._shape)}"
        )
    if sorter is not None:
        sequence = _arranged(sequence, sorter)
    found = apply(sorting.searchsorted, (sequence, values), (bool(right) or side == "right",))
    return found.int() if out_int32 else found


@checked
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """How many of the sorted `boundaries` lie below each value; with `right`, or at it."""
    if boundaries.ndim != 1:
        raise RuntimeError(f"boundaries tensor must be 1 dimension, not {list(boundaries._shape)}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@checked
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Which `elements` equal one of `test_elements`. The search needs no `assume_unique`."""
    refuse_complex("isin", elements, test_elements)
    values, members = promoted_tensors((operand(elements), operand(test_elements)))
    if members._numel:
        members = members.detach().reshape(-1).msort()
        nearest = apply(gather_scatter.gather, (members, searchsorted(members[:-1], values)))
        found = nearest == values
    else:
        found = values.new_zeros(values._shape, dtype=dtypes.bool)
    return ~found if invert else found


def _distinct(
    x: Tensor, dim: int | None, return_inverse: bool, return_counts: bool, consecutive: bool
) -> Any:
    refuse_complex("unique", x)
    items = x.reshape(x._numel) if dim is None else x.movedim(existing_dim(dim, x), 0)
    count, width = len(items), math.prod(items._shape[1:])
    if not width:
        raise RuntimeError(
            "There are 0 sized dimensions, and they aren't selected, so unique cannot be applied"
        )
    rows, order = items.detach().reshape(count, width), None
    if not consecutive:
        order = rows[:, -1].argsort()
        for column in reversed(range(width - 1)):  # a stable sort keeps the later columns' order
            order = order[rows[:, column][order].argsort()]
        rows = rows[order]
    changes = (rows[1:] != rows[:-1]).any(1)
    is_first = cat([changes.new_ones(min(count, 1)), changes])
    (starts,) = is_first.nonzero(as_tuple=True)
    values = items[starts if order is None else order[starts]]
    results = [values if dim is None else values.movedim(0, dim).contiguous()]
    if return_inverse:
        groups = is_first.cumsum(0) - 1
        inverse = groups if order is None else groups.index_put((order,), groups)
        results.append(inverse.reshape(x._shape) if dim is None else inverse)
    if return_counts:
        results.append(starts.diff(append=starts.new_full((1,), count)))
    return tuple(results) if len(results) > 1 else results[0]


@function_and_method
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always sorted. No NaN equals another.

    On request, also each element's index among them, and how often each occurs.
    """
    return _distinct(input, dim, return_inverse, return_counts, consecutive=False)


@function_and_method
def unique_consecutive(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """As `unique`, but merging only equal neighbours, and keeping their order."""
    return _distinct(input, dim, return_inverse, return_counts, consecutive=True)
