"""The functions that only `wengert.sparse` has, or that mean something else there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert.sparse import _arithmetic, _products
from wengert.sparse._creation import decompressed
from wengert.sparse._tensor import is_sparse
from wengert.sparse._unstored import stored


def mm(mat1: Tensor, mat2: Tensor, reduce: str = "sum") -> Any:
    """The product of two matrices, either of which may be sparse. It is sparse if both are.

    `reduce` may also be "mean", "amax" or "amin", over the terms that a row of `mat1` stores.
    Unlike `@`, it gives a sparse factor a gradient for its stored values alone.
    """
    mat1, mat2 = stored(mat1), stored(mat2)
    return _products.mm(mat1, mat2) if reduce == "sum" else _products.reduced_mm(mat1, mat2, reduce)


def spmm(input: Tensor, mat2: Tensor) -> Any:
    """An older name of `wengert.mm`, for a sparse factor."""
    return _products.mm(input, mat2)


dsmm = spmm


def addmm(mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`beta * mat + alpha * (mat1 @ mat2)`, where one of the factors is sparse."""
    return _products.addmm(mat, stored(mat1), stored(mat2), beta=beta, alpha=alpha)


def _sparse(input: Any, name: str) -> Any:
    if not is_sparse(input):
        raise TypeError(f"sparse.{name}() takes a sparse tensor. For a dense one, use {name}()")
    return stored(input)


def sum(
    input: Tensor, dim: int | Sequence[int] | None = None, dtype: dtypes.dtype | None = None
) -> Any:
    """The sum over `dim`, or over all. It is dense if no sparse dimension remains."""
    if dim is not None:  # as in PyTorch, integers keep their dtype
        dtype = dtype or input.dtype
    return _arithmetic.sum(_sparse(input, "sum"), dim, dtype=dtype)


def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Any:
    """The softmax of the stored values along `dim`, as if the others were minus infinity."""
    return _arithmetic.softmax_of(_sparse(input, "softmax"), dim, dtype, log=False)


def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Any:
    """The logarithm of `softmax`, at the stored values."""
    return _arithmetic.softmax_of(_sparse(input, "log_softmax"), dim, dtype, log=True)


def _segment_reduce(
    data: Tensor, reduce: str, *, offsets: Tensor, initial: float | None = None
) -> Tensor:
    """Reduce the rows from each offset up to the next. torch_geometric calls this."""
    neutral = {"sum": 0, "mean": 0, "prod": 1, "amax": -math.inf, "amin": math.inf}
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in neutral:
        raise ValueError(f"reduce must be one of {list(neutral)}, not {reduce!r}")
    column = -1, *[1] * (data.ndim - 1)
    places = decompressed(offsets.long(), len(data)).view(column).expand_as(data)
    start = neutral[reduce] if initial is None else initial
    result = data.new_full((len(offsets) - 1, *data.shape[1:]), start)
    result = result.scatter_reduce(0, places, data, "sum" if reduce == "mean" else reduce)
    if reduce != "mean":
        return result
    counts = offsets.diff().view(column)
    return result / (counts if initial is None else counts.clamp(min=1))
