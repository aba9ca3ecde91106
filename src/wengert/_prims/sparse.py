"""The product of a sparse and a dense matrix, and its transpose in the sparse one's values.

`rows` and `columns` are int64 vectors that say where each value lies. They may come in any order,
and values in one place add up.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Bilinear, all_batched
from wengert._prims.indexing.gather_scatter import require_within
from wengert._prims.shape.copies import count_up

# So many elements are gathered at a time, so that they stay in the cache.
_BLOCK = 1 << 15


def _check_indices(rows: Value, columns: Value, height: int, width: int) -> None:
    require_within(rows, 0, height, RuntimeError, "dimension 0")
    require_within(columns, 0, width, RuntimeError, "dimension 1")


def _spmm(values: Array, dense: Array, rows: Array, columns: Array, height: int) -> Array:
    from scipy.sparse import coo_array

    if dense.dtype == np.float16:
        wide = values.astype(np.float32), dense.astype(np.float32)
        return _spmm(*wide, rows, columns, height).astype(np.float16)
    # This copies and sorts nothing. It checks the indices, which a write may have changed.
    try:
        matrix = coo_array((values, (rows, columns)), (height, len(dense)))
    except ValueError:
        _check_indices(rows, columns, height, len(dense))
        raise
    return np.reshape(matrix @ dense, (height, dense.shape[1]))


def _sddmm(a: Array, b: Array, rows: Array, columns: Array) -> Array:
    _check_indices(rows, columns, len(a), len(b))
    result, step = np.empty(len(rows), a.dtype), _BLOCK // (a.shape[1] + 1) + 1
    wide = np.promote_types(a.dtype, np.float32)
    a, b = np.ascontiguousarray(a, wide), np.ascontiguousarray(b, wide)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        result[block] = np.einsum("ij,ij->i", a.take(rows[block], 0), b.take(columns[block], 0))
    return result


def _block_diagonal(args: Sequence[Value], height: int, width: int) -> list[Value]:
    """A batch of products as one, whose sparse matrix has the samples' along its diagonal."""
    first, second, rows, columns = args
    _check_indices(rows, columns, height, width)
    samples = count_up(rows, len(rows))[:, None]
    moved = first, second, rows + samples * height, columns + samples * width
    return [each.flatten(0, 1) for each in moved]


def _batch_spmm(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
    args, height = all_batched(values[:4], batched), values[4]
    size, inner, width = args[1].shape
    product = call(*_block_diagonal(args, height, inner), size * height)
    return product.reshape(size, height, width)


def _batch_sddmm(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
    a, b, rows, _ = args = all_batched(values, batched)
    return call(*_block_diagonal(args, a.shape[1], b.shape[1])).reshape(rows.shape)


# The sparse matrix has `height` rows.
spmm: Op = Bilinear(
    "spmm",
    _spmm,
    params=("height",),
    node_name="SparseAddmmBackward0",
    batch=_batch_spmm,
    values=lambda v, dense, rows, columns: sddmm(v, dense, rows, columns),
    dense=lambda v, values, rows, columns, input_shape: spmm(
        values, v, columns, rows, input_shape[0]
    ),
    rows=None,
    columns=None,
)

# The sampled dense-dense product: `(a @ b.T)[rows, columns]`, without the other elements.
sddmm: Op = Bilinear(
    "sddmm",
    _sddmm,
    batch=_batch_sddmm,
    a=lambda v, b, rows, columns, input_shape: spmm(v, b, rows, columns, input_shape[0]),
    b=lambda v, a, rows, columns, input_shape: spmm(v, a, columns, rows, input_shape[0]),
    rows=None,
    columns=None,
)


def sparse_mm(values: Value, dense: Value, rows: Value, columns: Value, height: int) -> Value:
    """`spmm` as a function, whose name and arguments `explain` can show."""
    return spmm(values, dense, rows, columns, height)
