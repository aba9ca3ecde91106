"""The indices and values of each layout, and the ways from one layout to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert._core import memory_formats
from wengert._core.memory_formats import sparse_coo, sparse_csc, sparse_csr, strided
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor, has_derivative
from wengert._ops import arange, searchsorted
from wengert._ops.support.registry import shown_as
from wengert.sparse._tensor import SparseTensor, implements, is_sparse, refuse
from wengert.sparse._unstored import passed_on, stored

_KINDS = {sparse_coo: "coordinate", sparse_csr: "row compressed", sparse_csc: "column compressed"}


def linear_index(coordinates: Tensor, shape: Sequence[int]) -> Tensor:
    """The number of each place, in row-major order."""
    numbers = coordinates.new_zeros(coordinates._shape[1])
    for dim in range(len(coordinates)):
        numbers = numbers * shape[dim] + coordinates[dim]
    return numbers


def grouped(coordinates: Tensor, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """For each distinct place in order, a column that has it; and for each column, its place."""
    places, groups = linear_index(coordinates, shape).unique(return_inverse=True)
    return places.index_put((groups,), arange(len(groups))), groups


def added_up(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """The sum of each group's values."""
    return values.new_zeros((count, *values._shape[1:])).index_put((groups,), values, True)


def elements_at(dense: Tensor, coordinates: Tensor) -> Tensor:
    if not len(coordinates):
        return dense.expand(coordinates._shape[1], *dense._shape).clone()
    return dense[coordinates.unbind()]


def _expect(tensor: Any, name: str, *layouts: memory_formats.layout) -> None:
    if tensor.layout not in layouts:
        raise RuntimeError(
            f"{name} expected sparse {_KINDS[layouts[0]]} tensor layout but got {tensor.layout}"
        )


def _expect_coalesced(tensor: SparseTensor, name: str) -> None:
    if not tensor._coalesced:
        raise RuntimeError(
            f"Cannot get {name} on an uncoalesced tensor, please call .coalesce() first"
        )


@implements()
def sparse_dim(self: SparseTensor) -> int:
    return len(self._coordinates)


@implements()
def dense_dim(self: SparseTensor) -> int:
    return self._entries.ndim - 1


@implements()
def _nnz(self: SparseTensor) -> int:
    return len(self._entries)


@implements()
def _indices(self: SparseTensor) -> Tensor:
    _expect(self, "indices", sparse_coo)
    return self._coordinates.detach()


@implements()
def indices(self: SparseTensor) -> Tensor:
    _expect_coalesced(self, "indices")
    return _indices(self)


@implements()
def _values(self: SparseTensor) -> Tensor:
    return self._entries.detach()


@implements()
def values(self: SparseTensor) -> Tensor:
    _expect_coalesced(self, "values")
    return self._entries[...]


def _convert_indices_from_coo_to_csr(
    input: Tensor, size: int, *, out_int32: bool = False
) -> Tensor:
    """Where each of `size` rows starts among these sorted row indices, and where the last ends."""
    return searchsorted(input, arange(size + 1), out_int32=out_int32)


def _starts(self: SparseTensor, dim: int) -> Tensor:
    starts = _convert_indices_from_coo_to_csr(self._coordinates[dim], self._shape[dim])
    return starts.to(self._index_dtype)


@implements()
def crow_indices(self: SparseTensor) -> Tensor:
    _expect(self, "crow_indices", sparse_csr)
    return _starts(self, 0)


@implements()
def col_indices(self: SparseTensor) -> Tensor:
    _expect(self, "col_indices", sparse_csr)
    return self._coordinates[1].to(self._index_dtype)


@implements()
def ccol_indices(self: SparseTensor) -> Tensor:
    _expect(self, "ccol_indices", sparse_csc)
    return _starts(self, 1)


@implements()
def row_indices(self: SparseTensor) -> Tensor:
    _expect(self, "row_indices", sparse_csc)
    return self._coordinates[0].to(self._index_dtype)


def named_indices(self: SparseTensor) -> dict[str, Tensor]:
    """As the layout's constructor takes them."""
    if self._layout is sparse_csr:
        return {"crow_indices": crow_indices(self), "col_indices": col_indices(self)}
    if self._layout is sparse_csc:
        return {"ccol_indices": ccol_indices(self), "row_indices": row_indices(self)}
    return {"indices": self._coordinates}


@implements()
def is_coalesced(self: SparseTensor) -> bool:
    _expect(self, "is_coalesced", sparse_coo)
    return self._coalesced


@implements()
def _coalesced_(self: SparseTensor, coalesced: bool) -> SparseTensor:
    _expect(self, "_coalesced_", sparse_coo)
    self._coalesced = bool(coalesced)
    return self


@implements()
def coalesce(self: SparseTensor) -> SparseTensor:
    _expect(self, "coalesce", sparse_coo)
    if self._coalesced:
        return self
    chosen, groups = grouped(self._coordinates, self._shape)
    entries = shown_as(added_up(self._entries, groups, len(chosen)), "CoalesceBackward0")
    return passed_on(SparseTensor(self._coordinates[:, chosen], entries, self._shape, True), self)


@implements("swapaxes", "swapdims")
def transpose(input: SparseTensor, dim0: int, dim1: int) -> SparseTensor:
    first, second = wrap_dim(dim0, input.ndim), wrap_dim(dim1, input.ndim)
    if first == second:
        return input
    order = [{first: second, second: first}.get(dim, dim) for dim in range(input.ndim)]
    if max(first, second) >= sparse_dim(input):
        refuse("transpose() of a dense dimension")
    coordinates = input._coordinates[order[: sparse_dim(input)]]
    shape = [input._shape[dim] for dim in order]
    if input.is_sparse:
        entries = shown_as(input._entries.clone(), "TBackward0")
        result = SparseTensor(coordinates, entries, shape, False)
    else:
        layout = sparse_csc if input.is_sparse_csr else sparse_csr
        result = SparseTensor(coordinates, values(input), shape, True, layout, input._index_dtype)
    return passed_on(result, input, lambda zeros: zeros.transpose(first, second))


@implements()
def t(input: SparseTensor) -> SparseTensor:
    if input.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {input.ndim}D")
    return transpose(input, 0, -1)


SparseTensor.T = property(t)  # type: ignore[attr-defined]
SparseTensor.mT = property(lambda self: transpose(self, -2, -1))  # type: ignore[attr-defined]


@implements()
def to_dense(self: SparseTensor, *, masked_grad: bool = True) -> Tensor:
    if not masked_grad:
        refuse("to_dense(masked_grad=False)")
    entries = self._entries
    if sparse_dim(self):
        whole = entries.new_zeros(self._shape).index_put(self._coordinates.unbind(), entries, True)
    else:
        whole = entries.sum(0).to(entries.dtype)
    return shown_as(whole, "ToDenseBackward0")


def _from_dense(dense: Tensor, sparse_dim: int) -> SparseTensor:
    if not min(1, dense.ndim) <= sparse_dim <= dense.ndim:
        raise RuntimeError(f"sparse_dim must be from 1 to {dense.ndim}, but got {sparse_dim}")
    is_kept = dense != 0
    if sparse_dim < dense.ndim:
        is_kept = is_kept.flatten(sparse_dim).any(-1)
    coordinates = is_kept.nonzero().t().contiguous()
    entries = shown_as(elements_at(dense, coordinates), "ToSparseBackward0")
    result = SparseTensor(coordinates, entries, dense._shape, True)
    if sparse_dim and has_derivative(entries):
        result._unstored = dense.index_put(coordinates.unbind(), dense.new_zeros(()))
    return result


def in_layout(tensor: SparseTensor, layout: memory_formats.layout) -> SparseTensor:
    if tensor._layout is layout:
        return tensor
    if layout is sparse_coo:
        parts = tensor._coordinates.clone(), values(tensor), tensor._shape
        return passed_on(SparseTensor(*parts, tensor.is_sparse_csr), tensor)
    if sparse_dim(tensor) != 2:
        raise NotImplementedError(
            f"{layout.name} is supported for 2 sparse dimensions only, not {sparse_dim(tensor)}"
        )
    if layout is sparse_csc:
        return transpose(in_layout(transpose(tensor, 0, 1), sparse_csr), 0, 1)
    ordered = coalesce(in_layout(stored(tensor), sparse_coo))
    entries = shown_as(values(ordered), "ToSparseCsrBackward0")
    options = ordered._shape, True, layout, tensor._index_dtype
    return passed_on(SparseTensor(ordered._coordinates.clone(), entries, *options), tensor)


@implements()
def to_sparse(
    self: Any,
    sparse_dim: int | None = None,
    *,
    layout: memory_formats.layout | None = None,
    blocksize: Sequence[int] | None = None,
    dense_dim: int | None = None,
) -> SparseTensor:
    layout = layout or sparse_coo
    if layout not in _KINDS or blocksize is not None:
        raise NotImplementedError(f"to_sparse() cannot give {layout}, or blocks: use COO or CSR")
    if dense_dim is not None:
        if sparse_dim is not None:
            raise TypeError("to_sparse() takes sparse_dim or dense_dim, but not both")
        sparse_dim = self.ndim - dense_dim
    if self.layout is strided:
        self = _from_dense(self, self.ndim if sparse_dim is None else sparse_dim)
    elif sparse_dim not in (None, len(self._coordinates)):
        refuse("Changing the number of sparse dimensions")
    return in_layout(self, layout)


@implements()
def to_sparse_coo(self: Any) -> SparseTensor:
    return to_sparse(self)


@implements()
def to_sparse_csr(self: Any, dense_dim: int | None = None) -> SparseTensor:
    return to_sparse(self, layout=sparse_csr, dense_dim=dense_dim)


@implements()
def to_sparse_csc(self: Any, dense_dim: int | None = None) -> SparseTensor:
    return to_sparse(self, layout=sparse_csc, dense_dim=dense_dim)


@implements()
def sparse_mask(self: Any, mask: SparseTensor) -> SparseTensor:
    if is_sparse(self):
        refuse("sparse_mask()")
    if not is_sparse(mask):
        raise TypeError("sparse_mask(): the mask must be a sparse tensor")
    if self._shape != mask._shape:
        raise RuntimeError(
            f"sparse_mask(): operands have incompatible sizes; self has size {list(self._shape)} "
            f"but mask has size {list(mask._shape)}"
        )
    return mask._with_values(elements_at(self, mask._coordinates))
