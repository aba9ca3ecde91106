"""Making sparse tensors from their indices and values."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from wengert._core import dtypes, memory_formats
from wengert._core.memory_formats import sparse_csc, sparse_csr
from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops import as_tensor, stack, zeros
from wengert._ops.support.registry import shown_as
from wengert._prims.indexing.gather_scatter import demand, require_within
from wengert.sparse._layouts import linear_index
from wengert.sparse._tensor import SparseTensor, is_sparse


def _own_values(values: Any, dtype: Any, device: Any, pin_memory: bool) -> Tensor:
    """They share the caller's memory and history, but `requires_grad_` must not reach back."""
    if pin_memory:
        raise RuntimeError("pin_memory=True needs an accelerator, and wengert runs on the CPU")
    given = as_tensor(values, dtype, device)
    view = given[...] if given.ndim else given[None]
    return shown_as(view, "SparseCooTensorWithDimsAndTensorsBackward0")


def _checked_shape(coordinates: Tensor, values: Tensor, size: Sequence[int] | None) -> Shape:
    (sparse_dim, count), dense_shape = coordinates._shape, values._shape[1:]
    if count != len(values):
        raise RuntimeError(
            f"indices and values must have same nnz, but got nnz from indices: {count}, nnz from "
            f"values: {len(values)}"
        )
    if size is None:
        ends = (coordinates.amax(1).clamp(min=0) + 1).tolist() if count else [0] * sparse_dim
        size = (*ends, *dense_shape)
    shape = tuple([operator.index(each) for each in size])
    if len(shape) != sparse_dim + len(dense_shape) or shape[sparse_dim:] != dense_shape:
        raise RuntimeError(
            f"a size of {list(shape)} does not fit indices of shape {list(coordinates._shape)} and "
            f"values of shape {list(values._shape)}: it needs one number for each row of the "
            "indices, and then the values' shape without its first"
        )
    if any(each < 0 for each in shape) or math.prod(shape) >= 1 << 63:
        raise RuntimeError(f"the size {list(shape)} is negative or overflows int64")
    for dim in range(sparse_dim):
        require_within(coordinates[dim], 0, shape[dim], RuntimeError, f"dimension {dim}")
    return shape


def _check_order(coordinates: Tensor, shape: Shape) -> None:
    places = linear_index(coordinates, shape)
    demand(places[1:] > places[:-1], "the indices must be sorted and distinct")


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    device: object = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Any:
    """A tensor that is zero but for `values[k]` at `indices[:, k]`. Repeated places add up.

    Shapes and bounds are always checked, and `check_invariants` also checks `is_coalesced`.
    """
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("sparse_coo_tensor() takes indices and values, or a size alone")
        size = indices if size is None else size
        indices, values = zeros(len(size), 0), zeros(0)
    coordinates = as_tensor(indices, dtypes.int64)
    if coordinates.ndim != 2:
        raise RuntimeError(f"indices must be sparse_dim x nnz, but got: {list(coordinates._shape)}")
    entries = _own_values(values, dtype, device, pin_memory)
    shape = _checked_shape(coordinates, entries, size)
    if check_invariants and is_coalesced:
        _check_order(coordinates, shape)
    if requires_grad:
        entries.requires_grad_()
    return SparseTensor(coordinates.detach(), entries, shape, bool(is_coalesced))


def decompressed(starts: Tensor, count: int) -> Tensor:
    """The row of each of `count` values, given where each row's begin and the last one's end."""
    message = f"compressed indices must start at 0, never fall, and end at nnz, which is {count}"
    demand((starts[0] == 0) & (starts[-1] == count) & (starts[1:] >= starts[:-1]).all(), message)
    ends = starts[1:]
    return starts.new_zeros(count + 1).index_add(0, ends, ends.new_ones(len(ends))).cumsum(0)[:-1]


def _compressed_tensor(
    layout: memory_formats.layout,
    indices: tuple[Any, Any],
    entries: Tensor,
    size: Sequence[int] | None,
    check_invariants: bool | None,
) -> SparseTensor:
    starts, plain = [as_tensor(each) for each in indices]
    if starts.ndim > 1:
        raise NotImplementedError(f"{layout.name} tensors with batch dimensions are not supported")
    index_dtypes = {starts.dtype, plain.dtype if plain._numel else starts.dtype}
    if index_dtypes not in ({dtypes.int32}, {dtypes.int64}):
        raise RuntimeError(
            f"the indices must both be int32 or both int64, not {starts.dtype} and {plain.dtype}"
        )
    if (starts.ndim, plain.ndim) != (1, 1) or not len(starts):
        raise RuntimeError("the indices must be two vectors, and the compressed one not empty")
    step, lines = 1 if layout is sparse_csr else -1, len(starts) - 1
    if size is None:
        other = max(plain.max().item(), 0) + 1 if len(plain) else 0
        size = (*(lines, other)[::step], *entries._shape[1:])
    elif tuple(size)[:2][::step][:1] != (lines,):
        raise RuntimeError(f"{lines + 1} compressed indices do not fit a size of {list(size)}")
    pair = [decompressed(starts.long(), len(plain)), plain.long()]
    coordinates = stack(pair[::step])
    shape = _checked_shape(coordinates, entries, size)
    if check_invariants:
        _check_order(stack(pair), shape[:2][::step])
    return SparseTensor(coordinates, entries, shape, True, layout, starts.dtype)


def sparse_csr_tensor(
    crow_indices: Any,
    col_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    device: object = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Any:
    """A matrix whose row r has the columns and values from `crow_indices[r]` up to the next.

    Shapes and bounds are always checked, and `check_invariants` also checks the columns' order.
    """
    entries, indices = _own_values(values, dtype, device, pin_memory), (crow_indices, col_indices)
    matrix = _compressed_tensor(sparse_csr, indices, entries, size, check_invariants)
    return matrix.requires_grad_() if requires_grad else matrix


def sparse_csc_tensor(
    ccol_indices: Any,
    row_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    device: object = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Any:
    """As `sparse_csr_tensor`, with the columns in the place of the rows."""
    entries, indices = _own_values(values, dtype, device, pin_memory), (ccol_indices, row_indices)
    matrix = _compressed_tensor(sparse_csc, indices, entries, size, check_invariants)
    return matrix.requires_grad_() if requires_grad else matrix


class SparseType(type):
    """A class such as `FloatTensor`, which takes indices, values and a size, or sizes alone."""

    dtype: dtypes.dtype

    def __call__(cls, *args: Any, device: object = None) -> Any:
        if args and isinstance(args[0], Tensor):  # as in PyTorch, the values keep their dtype
            return sparse_coo_tensor(*args, device=device)
        size = args[0] if args and isinstance(args[0], tuple) else args
        return sparse_coo_tensor(size=size or (0,), dtype=cls.dtype, device=device)

    def __instancecheck__(cls, instance: Any) -> bool:
        return is_sparse(instance) and instance.is_sparse and instance.dtype is cls.dtype


def sparse_type(dtype: dtypes.dtype) -> SparseType:
    doc = f"The older way to make a sparse tensor of {dtype}. Prefer `sparse_coo_tensor`."
    members = {"dtype": dtype, "__doc__": doc, "__module__": "wengert.sparse"}
    return SparseType(dtype._legacy_name + "Tensor", (), members)
