"""`scatter`, and the scatters that combine values which meet at one place."""

from __future__ import annotations

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import row_major_strides, wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.indexing.gather import (
    as_index,
    fits,
    from_the_front,
    in_range,
    index_grid,
    with_a_dim,
)
from wengert._ops.indexing.index_put import check_dtypes, copy_for, filling, slices_for
from wengert._ops.indexing.key_parsing import Selection, store
from wengert._ops.support.half import in_float32
from wengert._ops.support.promotion import Operand, refuse_complex
from wengert._ops.support.registry import function_and_method, method, shown_as, with_in_place
from wengert._prims.families import total
from wengert._prims.indexing import gather_scatter
from wengert._prims.indexing.scatter_reduce import combine

__all__ = ["index_reduce", "scatter", "scatter_add", "scatter_reduce"]

_COMBINERS = {
    "prod": np.multiply,
    "amax": np.maximum,
    "amin": np.minimum,
    "max": np.maximum,
    "min": np.minimum,
}


def _destinations(
    target: Tensor, dim: int, index: Tensor, src: Operand, name: str
) -> tuple[Selection, Tensor]:
    """Where each value goes, and the values, in the shape of the index."""
    dim, x = wrap_dim(dim, target.ndim), with_a_dim(target)
    places = with_a_dim(as_index(index, name))
    if isinstance(src, Tensor):
        check_dtypes(target, src, name)
        values = with_a_dim(src)
    else:
        values = filling(src, target, name).expand(places._shape)
    if not index._numel:  # which may have any shape
        return Selection(x, [places.reshape(0)] * x.ndim, 0), values.reshape(-1)[:0]
    if not (fits(places._shape, x._shape, dim) and fits(places._shape, values._shape, None)):
        raise RuntimeError(
            f"{name}(): Expected index {list(index._shape)} to have the same number of dimensions "
            f"as self {list(target._shape)} and src {list(values._shape)}, to be no larger than "
            f"self apart from dimension {dim}, and to be no larger than src"
        )
    if values._shape != places._shape:
        values = values[tuple(map(slice, places._shape))]
    from_the_front(places, dim, x._shape[dim], RuntimeError)
    return Selection(x, index_grid(places, dim), 0), values


def _reduced(x: Tensor, part: Tensor, index: Tensor, reduce: str, include_self: bool) -> Tensor:
    """x, with row i of `part` reduced into row `index[i]`."""
    if x.dtype is dtypes.float16:
        return in_float32(_reduced, x, part, index, reduce, include_self)
    if reduce in _COMBINERS and len(index):
        if reduce != "prod":
            refuse_complex(reduce, x)
        return apply(combine, (x, part, index), (_COMBINERS[reduce], bool(include_self)))
    if not include_self:
        x = gather_scatter.scatter(x, x.new_zeros(()).expand(part._shape), index, False)
    sums: Tensor = gather_scatter.scatter(x, part, index, True)
    if reduce != "mean":
        return sums
    if x.dtype is dtypes.bool:
        raise NotImplementedError("the mean of bool tensors is not implemented")
    counts = index.new_full((len(x),), int(include_self))
    counts = gather_scatter.scatter(counts, index.new_ones(()).expand(index._shape), index, True)
    counts = counts.clamp(min=1).view(len(x), *[1] * (x.ndim - 1))
    return sums / counts if x.dtype._differentiable else (sums // counts).to(x.dtype)  # type: ignore[no-any-return]


def _scatter_reduced(
    input: Tensor, dim: int, index: Tensor, src: Operand, reduce: str, include_self: bool
) -> Tensor:
    (x, grid, _), values = _destinations(input, dim, index, src, "scatter_reduce")
    steps = row_major_strides(x._shape)
    flat = total([each if n == 1 else each * n for each, n in zip(grid, steps, strict=True)])
    result = _reduced(x.reshape(-1), values.reshape(-1), flat.reshape(-1), reduce, include_self)
    return shown_as(result.reshape(input._shape), "ScatterReduceBackward0")


@with_in_place
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """As `scatter`, but values that meet give their "sum", "prod", "mean", "amax" or "amin".

    Without `include_self`, the input counts only where nothing else arrives.
    """
    if reduce not in ("sum", "mean", *_COMBINERS):
        raise RuntimeError(
            f"reduce argument must be either sum, prod, mean, amax or amin, got {reduce}"
        )
    return _scatter_reduced(input, dim, index, src, reduce, include_self)


@with_in_place
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """As `index_add`, but slices that meet give their "prod", "mean", "amax" or "amin".

    Without `include_self`, the input counts only where nothing else arrives.
    """
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(
            "index_reduce(): Expected reduce to be one of prod, mean, amax or amin but got "
            f"{reduce}"
        )
    slices = slices_for(input, dim, index, source, "index_reduce", RuntimeError)
    x, (places,), dim = in_range(slices, IndexError)
    result = _reduced(x, with_a_dim(source).movedim(dim, 0), places, reduce, include_self)
    result = result.movedim(0, dim).contiguous() if dim else result.reshape(input._shape)
    return shown_as(result, "IndexReduceBackward0")


@method
def scatter_(
    self: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Operand | None = None,
    reduce: str | None = None,
) -> Tensor:
    """As `scatter`, but in place."""
    given = value if src is None else src
    if given is None or (src is not None and value is not None):
        raise TypeError("scatter() takes either a tensor `src` or a number `value`")
    if reduce == "multiply":
        return self.copy_(_scatter_reduced(self.clone(), dim, index, given, "prod", True))
    if reduce not in (None, "add"):
        raise RuntimeError(f"reduce argument must be either add or multiply, got {reduce}")
    node_name = "ScatterBackward0" if isinstance(given, Tensor) else "ScatterBackward1"
    store(*_destinations(self, dim, index, given, "scatter"), reduce == "add", node_name)
    return self


@function_and_method
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Operand | None = None,
    reduce: str | None = None,
) -> Tensor:
    """`input` with each element of `src` at its own place, but at `index` along `dim`.

    `src` may be one number. `reduce` may "add" or "multiply" instead of overwriting.
    """
    return scatter_(copy_for(input, index, src), dim, index, src, value=value, reduce=reduce)


@method
def scatter_add_(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """As `scatter_add`, but in place."""
    store(*_destinations(self, dim, index, src, "scatter_add"), True, "ScatterAddBackward0")
    return self


@function_and_method
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """As `scatter`, but adding. Values that meet at one place add up."""
    return scatter_add_(copy_for(input, index, src), dim, index, src)
