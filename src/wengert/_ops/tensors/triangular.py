"""Triangles and diagonals of matrices."""

from __future__ import annotations

import operator

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import check_device
from wengert._core.shapes import as_shape, wrap_dims
from wengert._core.tensor import Tensor, from_python
from wengert._ops.shape.cat import cat
from wengert._ops.support.promotion import Number
from wengert._ops.support.registry import function_and_method, method, shown_as, with_in_place
from wengert._ops.tensors.creation import DType
from wengert._prims.shape import triangular

__all__ = [
    "diag",
    "diag_embed",
    "diagflat",
    "trace",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
]


def _matrices(x: Tensor, name: str) -> Tensor:
    if x.ndim < 2:
        raise RuntimeError(
            f"{name}: input tensor must have at least 2 dimensions, but has shape {list(x._shape)}"
        )
    return x


@with_in_place
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy of each matrix with zeros above a diagonal. The main one is 0, and 1 is above it."""
    kept = triangular.lower_triangle(_matrices(input, "tril"), operator.index(diagonal))
    return shown_as(kept, "TrilBackward0")


@with_in_place
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy of each matrix with zeros below a diagonal. The main one is 0, and 1 is above it."""
    kept = triangular.upper_triangle(_matrices(input, "triu"), operator.index(diagonal))
    return shown_as(kept, "TriuBackward0")


def _places(row: int, col: int, offset: int, upper: bool, dtype: DType, device: object) -> Tensor:
    check_device(device)
    chosen = dtypes.as_dtype(dtype, dtypes.int64)
    if chosen not in (dtypes.int32, dtypes.int64):
        raise NotImplementedError(f"the indices of a triangle are int32 or int64, not {chosen}")
    rows, columns = as_shape([row, col])
    find = np.triu_indices if upper else np.tril_indices
    return from_python(np.array(find(rows, operator.index(offset), columns), chosen._numpy))


def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType = None, device: object = None
) -> Tensor:
    """The row numbers and, below them, the column numbers of what `tril` keeps."""
    return _places(row, col, offset, False, dtype, device)


def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType = None, device: object = None
) -> Tensor:
    """The row numbers and, below them, the column numbers of what `triu` keeps."""
    return _places(row, col, offset, True, dtype, device)


@function_and_method
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices over `dim1` and `dim2`, with the last dimension on a diagonal."""
    if not input.ndim:
        raise IndexError("Dimension specified as -1 but tensor has no dimensions")
    rank, offset = input.ndim + 1, operator.index(offset)
    dims = wrap_dims((dim1, dim2), rank)
    if offset:
        input = cat([input, input.new_zeros(*input._shape[:-1], abs(offset))], -1)
    result = triangular.diagonal_matrix(input, offset)
    if dims != (rank - 2, rank - 1):
        result = result.movedim((-2, -1), dims).contiguous()
    return shown_as(result, "DiagEmbedBackward0")


@function_and_method
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A square matrix with all the elements of `input` on a diagonal."""
    return diag_embed(input.reshape(-1), offset)


@function_and_method
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A square matrix with a vector on a diagonal, or a copy of a matrix's diagonal."""
    if input.ndim == 1:
        return diag_embed(input, diagonal)
    if input.ndim != 2:
        raise RuntimeError(f"diag(): Supports 1D or 2D tensors. Got shape {list(input._shape)}")
    return shown_as(input.diagonal(diagonal).clone(), "DiagonalCopyBackward0")


@function_and_method
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got shape {list(input._shape)}")
    return shown_as(input.diagonal().sum(), "TraceBackward0")


@method
def fill_diagonal_(self: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Set the elements whose indices are all equal. `wrap` starts over down a tall matrix."""
    if self.ndim < 2:
        raise RuntimeError("fill_diagonal_(): dimensions must larger than 1")
    if self.ndim > 2 and len(set(self._shape)) > 1:
        raise RuntimeError(
            f"all dimensions of input must be of equal length, but got {list(self._shape)}"
        )
    rows, columns = self._shape[:2]
    for start in range(0, rows, columns + 1) if wrap else (0,):
        line = self[start:]
        while line.ndim > 1:
            line = line.diagonal()
        line.fill_(fill_value)
    return self
