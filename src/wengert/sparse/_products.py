"""Matrix products in which a factor is sparse."""

from __future__ import annotations

import math
from typing import Any

from wengert._core.memory_formats import sparse_csr
from wengert._core.tensor import Tensor
from wengert._ops import arange, repeat_interleave, stack
from wengert._ops.linalg.matmul import _added, _check, _check_ranks
from wengert._ops.support.registry import require_tensor
from wengert._prims.sparse import sparse_mm
from wengert.sparse._layouts import added_up, coalesce, in_layout
from wengert.sparse._tensor import SparseTensor, implements, is_sparse, refuse
from wengert.sparse._unstored import plus_zeros, stored, unstored

_EXTREMES = {"amax": "amax", "max": "amax", "amin": "amin", "min": "amin"}


def _times_dense(matrix: SparseTensor, dense: Tensor, transposed: bool = False) -> Tensor:
    """The product along the first dim of `dense`, whatever others it has."""
    first, second = (1, 0) if transposed else (0, 1)
    height, others = matrix._shape[first], dense._shape[1:]
    indices = matrix._coordinates[first], matrix._coordinates[second]
    flat = dense if len(others) == 1 else dense.reshape(len(dense), math.prod(others))
    product: Tensor = sparse_mm(matrix._entries, flat, *indices, height)
    return product if len(others) == 1 else product.reshape(height, *others)


def _times_sparse(a: SparseTensor, b: SparseTensor) -> SparseTensor:
    """Each of a's values meets those in one row of b."""
    b = in_layout(b, sparse_csr)
    starts, inner = b.crow_indices().long(), a._coordinates[1]
    counts = starts.diff()[inner]
    of_a = repeat_interleave(counts)
    of_b = arange(len(of_a)) + (starts[inner] + counts - counts.cumsum(0))[of_a]
    coordinates = stack([a._coordinates[0][of_a], b._coordinates[1][of_b]])
    shape = a._shape[0], b._shape[1]
    terms = SparseTensor(coordinates, a._entries[of_a] * b._entries[of_b], shape, False)
    return in_layout(coalesce(terms), a._layout)


@implements("__matmul__")
def matmul(input: Any, other: Any) -> Any:
    require_tensor(input, "matmul", "input")
    require_tensor(other, "matmul", "other")
    for each in (input, other):
        if is_sparse(each) and (each.sparse_dim(), each.ndim) != (2, 2):
            refuse("A product whose sparse factor is no matrix of numbers")
    _check(input, other)
    if unstored(input) is not None:
        return plus_zeros(matmul(stored(input), other), matmul(input._unstored, other))
    if unstored(other) is not None:
        return plus_zeros(matmul(input, stored(other)), matmul(input, other._unstored))
    if not is_sparse(input):
        if not is_sparse(other):
            return input.matmul(other)
        return (
            _times_dense(other, input.movedim(-1, 0), transposed=True).movedim(0, -1).contiguous()
        )
    if is_sparse(other):
        return _times_sparse(input, other)
    if other.ndim <= 2:
        return _times_dense(input, other)
    return _times_dense(input, other.movedim(-2, 0)).movedim(0, -2).contiguous()


@implements()
def mm(input: Any, mat2: Any) -> Any:
    require_tensor(input, "mm", "input")
    require_tensor(mat2, "mm", "mat2")
    _check_ranks("mm", input, mat2, 2, 2)
    return matmul(input, mat2)


@implements()
def mv(input: Any, vec: Any) -> Any:
    require_tensor(vec, "mv", "vec")
    _check_ranks("mv", input, vec, 2, 1)
    return matmul(input, vec)


@implements()
def addmm(input: Any, mat1: Any, mat2: Any, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    if is_sparse(input) or (is_sparse(mat1) and is_sparse(mat2)):
        refuse("addmm() with a sparse result")
    return _added("addmm", mm, input, mat1, mat2, beta, alpha)


@implements(is_method=False)
def linear(input: Any, weight: Any, bias: Any = None) -> Any:
    product = matmul(input, weight.t())
    return product if bias is None else product + bias


def reduced_mm(matrix: Any, dense: Tensor, reduce: str) -> Tensor:
    """As a product, with another way than the sum to combine the terms of a row."""
    if reduce not in ("mean", *_EXTREMES):
        raise ValueError(f"reduce must be 'sum', 'mean', 'amax' or 'amin', not {reduce!r}")
    if not is_sparse(matrix) or is_sparse(dense):
        raise NotImplementedError(f"reduce={reduce!r} takes a sparse and then a dense matrix")
    matrix = in_layout(matrix, sparse_csr)
    product: Tensor = mm(matrix, dense)
    rows, columns = matrix._coordinates.unbind()
    if reduce == "mean":
        return (
            product / added_up(rows.new_ones(len(rows)), rows, len(product)).clamp(min=1)[:, None]
        )
    terms = matrix._entries[:, None] * dense[columns]
    places, result = rows[:, None].expand_as(terms), product.new_zeros(product._shape)
    return result.scatter_reduce(0, places, terms, _EXTREMES[reduce], include_self=False)
