"""A tensor's sizes, and how it lies in memory."""

from __future__ import annotations

import importlib
from typing import Any

from wengert._core import memory_formats
from wengert._core.dispatch import apply
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Shape, address, same_strides, wrap_dim
from wengert._core.tensor import Tensor
from wengert._core.writes import base_of
from wengert._ops.support.registry import also_named, attach, function_and_method, method
from wengert._prims.shape import copies

__all__ = ["get_device", "is_same_size", "numel"]


def size(self: Tensor, dim: int | None = None) -> Any:
    """The shape, or the size of one dimension."""
    return self.shape if dim is None else self._shape[existing_dim(dim, self)]


@method
def stride(self: Tensor, dim: int | None = None) -> Any:
    """How many elements apart neighbours are in memory, along each dimension or along one."""
    return self._strides if dim is None else self._strides[existing_dim(dim, self)]


@method
def storage_offset(self: Tensor) -> int:
    """How many elements into its base's memory this view starts."""
    cannot_replay("it reads a storage offset")
    memory = self._memory()
    start = address(base_of(self)._memory())
    return (address(memory) - start) // memory.itemsize if memory.size else 0


@method
def data_ptr(self: Tensor) -> int:
    """The address of the first element."""
    cannot_replay("it reads an address")
    return address(self._memory())


@method
def dim(self: Tensor) -> int:
    """The number of dimensions."""
    return len(self._shape)


@function_and_method
def numel(input: Tensor) -> int:
    """The number of elements."""
    return input._numel


@method
def __len__(self: Tensor) -> int:
    if not self._shape:
        raise TypeError("len() of a 0-d tensor")
    return self._shape[0]


def existing_dim(dim: int, tensor: Tensor) -> int:
    if not tensor._shape:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    return wrap_dim(dim, len(tensor._shape))


@method
def is_contiguous(
    self: Tensor, memory_format: memory_formats.memory_format = memory_formats.contiguous_format
) -> bool:
    """Whether the elements lie in memory without gaps, by default in row-major order."""
    if memory_format is memory_formats.preserve_format:
        memory_format = memory_formats.contiguous_format
    if memory_format is memory_formats.contiguous_format and self._level is None:
        return self._data.flags.c_contiguous  # type: ignore[no-any-return]
    if memory_formats.RANKS.get(memory_format, self.ndim) != self.ndim:
        return False
    return same_strides(self._shape, self._strides, _strides_in_format(self, memory_format))


def _strides_in_format(tensor: Tensor, memory_format: memory_formats.memory_format) -> Shape:
    order = memory_formats.order_in(memory_format, tensor.ndim)
    return memory_formats.strides_in(tensor._shape, order)


def copy_in_format(tensor: Tensor, memory_format: memory_formats.memory_format) -> Tensor:
    if memory_format is memory_formats.contiguous_format:
        return apply(copies.contiguous, (tensor,))
    return apply(copies.clone, (tensor,), (_strides_in_format(tensor, memory_format),))


@method
def contiguous(
    self: Tensor, *, memory_format: memory_formats.memory_format = memory_formats.contiguous_format
) -> Tensor:
    """This tensor if it is contiguous, and otherwise a copy that is."""
    return self if is_contiguous(self, memory_format) else copy_in_format(self, memory_format)


@method
def dim_order(self: Tensor) -> Shape:
    """The dimensions in the order that they have in memory, from the outermost in."""
    return (
        tuple(range(self.ndim)) if is_contiguous(self) else memory_formats.order_of(self._strides)
    )


@function_and_method
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the two have one shape."""
    return input._shape == other._shape


@function_and_method
def get_device(input: Tensor) -> int:
    """Always -1, which stands for the CPU."""
    return -1


@method
def _is_view(self: Tensor) -> bool:
    return self._base is not None


@method
def is_pinned(self: Tensor) -> bool:
    """Always False: only memory for an accelerator is pinned."""
    return False


@method
def to_dense(self: Tensor) -> Tensor:
    """This tensor, which is dense already."""
    return self


@method
def sparse_dim(self: Tensor) -> int:
    """How many dimensions are sparse: none, in a dense tensor."""
    return 0


@method
def dense_dim(self: Tensor) -> int:
    """How many dimensions are dense: all, in a dense tensor."""
    return self.ndim


def _sparse_layouts() -> Any:
    return importlib.import_module("wengert.sparse._layouts")  # a higher layer, loaded on first use


@method
def to_sparse(
    self: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: memory_formats.layout | None = None,
    blocksize: Shape | None = None,
    dense_dim: int | None = None,
) -> Any:
    """The elements that are not zero, or the slices after `sparse_dim` dims that hold one."""
    options = {"layout": layout, "blocksize": blocksize, "dense_dim": dense_dim}
    return _sparse_layouts().to_sparse(self, sparse_dim, **options)


@method
def to_sparse_coo(self: Tensor) -> Any:
    """The elements that are not zero, each with its indices."""
    return to_sparse(self)


@method
def to_sparse_csr(self: Tensor, dense_dim: int | None = None) -> Any:
    """The elements of a matrix that are not zero, row by row."""
    return to_sparse(self, layout=memory_formats.sparse_csr, dense_dim=dense_dim)


@method
def to_sparse_csc(self: Tensor, dense_dim: int | None = None) -> Any:
    """The elements of a matrix that are not zero, column by column."""
    return to_sparse(self, layout=memory_formats.sparse_csc, dense_dim=dense_dim)


@method
def sparse_mask(self: Tensor, mask: Tensor) -> Any:
    """A sparse tensor with the indices of `mask`, and this tensor's elements there."""
    return _sparse_layouts().sparse_mask(self, mask)


@method
def element_size(self: Tensor) -> int:
    """The number of bytes in one element."""
    return self.dtype.itemsize


def _nbytes(self: Tensor) -> int:
    """The number of bytes in all elements."""
    return self._numel * self.dtype.itemsize


def _layout(self: Tensor) -> memory_formats.layout:
    """`strided`, for a dense tensor."""
    return memory_formats.strided


def _always(answer: bool) -> property:
    def query(self: Tensor) -> bool:
        return answer

    return property(query, doc=f"{answer}, for a dense tensor on the CPU.")


attach("size", size)  # too hot to pay for `axis=`
attach("itemsize", property(element_size))
attach("nbytes", property(_nbytes))
attach("layout", property(_layout))
attach("is_cpu", _always(True))
for _kind in ("meta", "mkldnn", "mps", "nested", "quantized", "sparse", "sparse_csr", "xla", "xpu"):
    attach(f"is_{_kind}", _always(False))
also_named(numel, "nelement")
also_named(dim, "ndimension")
