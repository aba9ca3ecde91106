"""Placing values by index tensors, masks and views.

Each function is its in-place form on a copy, so that the in-place form touches only what it sets.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._core.views import geometry_of
from wengert._core.writes import base_of
from wengert._ops.indexing.gather import (
    as_index,
    in_range,
    require_mask,
    slices_along,
    unravel_index,
    with_a_dim,
)
from wengert._ops.indexing.key_parsing import Selection, plain_key, resolve, store
from wengert._ops.shape.reshape import broadcast_tensors, sliced
from wengert._ops.support.promotion import Operand, Scalar, as_tensor_of, operand
from wengert._ops.support.registry import (
    checked,
    function_and_method,
    method,
    shown_as,
    with_in_place,
)
from wengert._ops.tensors.creation import fitted
from wengert._prims.indexing import gather_scatter

__all__ = [
    "as_strided_scatter",
    "diagonal_scatter",
    "fill",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_put_",
    "masked_scatter",
    "put",
    "select_scatter",
    "slice_scatter",
]


def copy_for(target: Tensor, *others: object) -> Tensor:
    """A copy of `target` that, under `vmap`, has the batch axes of the others too."""
    for other in others:
        if isinstance(other, Tensor) and other._level is not None:
            target = target.where(other.new_ones((), dtype=dtypes.bool), target)
    return target.clone()


def check_dtypes(target: Tensor, source: Tensor, name: str) -> None:
    if target.dtype is not source.dtype:
        raise RuntimeError(
            f"{name}() requires the source and destination dtypes match, but got {source.dtype} "
            f"and {target.dtype}"
        )


def filling(value: Operand, target: Tensor, name: str) -> Tensor:
    """A number or a 0-d tensor, as a 0-d tensor of the target's dtype."""
    value = operand(value)
    if not isinstance(value, Tensor):
        value = fitted(value, target.dtype)
    elif value.ndim:
        raise RuntimeError(
            f"{name} only supports a 0-dimensional value tensor, but got shape {list(value._shape)}"
        )
    return as_tensor_of(value, target.dtype)


def slices_for(
    target: Tensor, dim: int, index: Tensor, source: Tensor, name: str, miscount: type[Exception]
) -> Selection:
    """The slices of `target` at `index`, if `source` has one for each."""
    check_dtypes(target, source, name)
    slices = slices_along(target, dim, index, name)
    given, wanted, dim = source._shape or (1,), slices.shape, slices.place
    if given != wanted:
        error = miscount if given[dim : dim + 1] != wanted[dim : dim + 1] else RuntimeError
        raise error(
            f"{name}(): expected a source of shape {list(wanted)}, one slice for each index, "
            f"but got {list(source._shape)}"
        )
    return slices


@method
def index_add_(
    self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """As `index_add`, but in place."""
    slices = slices_for(self, dim, index, source, "index_add", RuntimeError)
    scaled = source if alpha == 1 else source * fitted(alpha, self.dtype)
    error = RuntimeError if self.ndim > 1 else IndexError
    store(in_range(slices, error), scaled, True, "IndexAddBackward0")
    return self


@function_and_method
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """`input` with `alpha * source` added to the slices at `index` along `dim`."""
    result = index_add_(copy_for(input, index, source), dim, index, source, alpha=alpha)
    return shown_as(result, "IndexAddBackward0")


@method
def index_copy_(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """As `index_copy`, but in place."""
    slices = slices_for(self, dim, index, source, "index_copy", IndexError)
    store(in_range(slices, IndexError), source, False, "IndexCopyBackward0")
    return self


@function_and_method
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """`input` with the slices of `source` at `index` along `dim`."""
    result = index_copy_(copy_for(input, index, source), dim, index, source)
    return shown_as(result, "IndexCopyBackward0")


@method
def index_fill_(self: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """As `index_fill`, but in place."""
    if index.ndim > 1:
        raise RuntimeError(f"Index has to be a vector/scalar, but has shape {list(index._shape)}")
    slices = slices_along(self, dim, as_index(index, "index_fill", IndexError), "index_fill")
    source, (places,), size = filling(value, self, "index_fill"), slices.indices, len(slices.source)
    apply(gather_scatter.require_within, (places,), (-size, size, IndexError, f"dimension {dim}"))
    if not isinstance(value, Tensor):
        store(slices, source, False, "IndexFillBackward0")
        return self
    # By way of a mask, the value gets the gradient of a repeated index only once.
    chosen = places.new_zeros(size, dtype=dtypes.bool)
    chosen[places] = True
    slices.source[chosen] = source
    return self


@function_and_method
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """`input` with `value`, a number or a 0-d tensor, in the slices at `index` along `dim`."""
    result = index_fill_(copy_for(input, index, value), dim, index, value)
    return shown_as(result, "IndexFillBackward0")


@function_and_method
def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """As `index_put`, but in place."""
    check_dtypes(input, values, "index_put")
    if not (isinstance(indices, (tuple, list)) and indices):
        raise TypeError("index_put(): indices must be a tuple of one or more Tensors")
    if not all(isinstance(index, Tensor) for index in indices):
        raise TypeError("index_put(): each index must be a Tensor; for slices, use x[key] = values")
    if not accumulate and any(index.dtype is dtypes.bool for index in indices):
        input[tuple(indices)] = values  # which can do without the number of true elements
        return input
    found = resolve(input, plain_key(input, tuple(indices)))
    assert isinstance(found, Selection)
    store(found, values, accumulate)
    return input


@function_and_method
def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`input` with `values` at `indices`, or added there. Repeated indices add up."""
    return index_put_(copy_for(input, values, *indices), indices, values, accumulate)


@method
def put_(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """As `put`, but in place."""
    check_dtypes(self, source, "put")
    if index._numel != source._numel:
        raise IndexError(
            "put(): Expected source and index to have the same number of elements, but got shapes "
            f"{list(source._shape)} and {list(index._shape)}"
        )
    places, size = as_index(index, "put").reshape(-1), self._numel
    apply(gather_scatter.require_within, (places,), (-size, size, IndexError, "a tensor"))
    if self.ndim > 1 and not self.is_contiguous():
        chosen = Selection(self, list(unravel_index(places, self._shape)), 0)
    else:
        chosen = Selection(with_a_dim(self.flatten()), [places], 0)
    store(chosen, source.reshape(-1), accumulate, "PutBackward0")
    return self


@function_and_method
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """`input` with `source` at, or added at, `index`, which counts as if it were flattened."""
    result = put_(copy_for(input, index, source), index, source, accumulate)
    return shown_as(result, "PutBackward0")


@with_in_place
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`input` with the first elements of `source`, in order, where `mask` is true."""
    require_mask(mask, "masked_scatter")
    check_dtypes(input, source, "masked_scatter")
    x, mask = broadcast_tensors(input, mask)
    supply, taken = source.reshape(-1), mask.reshape(-1).cumsum(0)
    message = f"Number of elements of source ({len(supply)}) < number of ones in mask"
    gather_scatter.require(taken[-1:] <= len(supply), lambda: RuntimeError(message))
    spread = supply[(taken - 1).view(x._shape)] if len(supply) and x.ndim else supply[:1].sum()
    return shown_as(spread.to(x.dtype).where(mask, x), "MaskedScatterBackward0")


@checked
def fill(input: Tensor, value: Operand) -> Tensor:
    """A tensor like `input` with `value`, a number or a 0-d tensor, everywhere."""
    return copy_for(input, value).fill_(value)


def _with_view_set(
    input: Tensor, src: Tensor, view_of: Callable[[Tensor], Tensor], node_name: str
) -> Tensor:
    result = copy_for(input, src)
    view = view_of(result)
    if view._shape != src._shape:
        raise RuntimeError(
            "expected src to have a size equal to the slice of self. "
            f"src size = {list(src._shape)}, slice size = {list(view._shape)}"
        )
    view.copy_(src)
    return shown_as(result, node_name)


@function_and_method
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """`input` with `src` in place of `input.select(dim, index)`."""
    return _with_view_set(input, src, lambda x: x.select(dim, index), "SelectScatterBackward0")


@function_and_method
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """`input` with `src` in place of the slice `start:end:step` along `dim`."""
    name = "SliceScatterBackward0"
    return _with_view_set(input, src, lambda x: sliced(x, dim, start, end, step), name)


@function_and_method
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """`input` with `src` in place of `input.diagonal(offset, dim1, dim2)`."""
    name = "DiagonalScatterBackward0"
    return _with_view_set(input, src, lambda x: x.diagonal(offset, dim1, dim2), name)


@function_and_method
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    """`input` with `src` in place of `input.as_strided(size, stride, storage_offset)`."""
    base, name = base_of(input), "AsStridedScatterBackward0"
    own = geometry_of(input, base)
    offset = own.offset if storage_offset is None else storage_offset
    memory = base.as_strided(base._shape, base._strides, 0)  # which refuses a base with gaps
    whole = _with_view_set(memory, src, lambda x: x.as_strided(size, stride, offset), name)
    if base is input:
        return whole
    return shown_as(whole.as_strided(own.shape, own.strides, own.offset).clone(), name)
