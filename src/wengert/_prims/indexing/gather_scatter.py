"""Reading and writing elements chosen by arrays of indices.

The indices are int64 arrays of one shape, and address the leading dims.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core.eager_kernels import LARGE, natively
from wengert._core.engine_ops import SparseCotangent
from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array, element_strides, extent, strided_view
from wengert._core.tensor import Tensor
from wengert._core.writes import has_levels_of, write
from wengert._prims.families import Linear, all_batched, total, with_params
from wengert._prims.shape.copies import count_up, zeros
from wengert._prims.shape.views import expand, reshape

# `ufunc.at` gets this many elements at a time, so that their addresses stay in the cache.
_BLOCK = 1 << 15
# A row this long repays a Python call of its own.
_LONG_ROW = 512
# Up to this many elements, working out their addresses costs more than it saves.
_FEW = 128


def _gather(x: Array, *indices: Array) -> Array:
    if len(indices) == 1 and x.size and x.flags.c_contiguous:  # `take` would copy any other x
        return np.asarray(x.take(indices[0], 0))
    return np.asarray(x[indices] if indices[0].ndim else np.array(x[indices]), order="C")


def _with_sample_index(
    indices: Sequence[Tensor], batched: Sequence[bool], size: int
) -> list[Value]:
    """The indices with a batch axis, after one more that picks each sample."""
    sample_shape = indices[0]._shape[int(batched[0]) :]
    samples = reshape(count_up(indices[0], size), (size,) + (1,) * len(sample_shape))
    return [expand(index, (size, *sample_shape)) for index in (samples, *indices)]


def _batch_gather(call: Rule, batched: Sequence[bool], x: Tensor, *indices: Tensor) -> Value:
    if not batched[0]:
        return call(x, *all_batched(indices, batched[1:]))
    return call(x, *_with_sample_index(indices, batched[1:], x._shape[0]))


def _scatter_into(buffer: Value, part: Value, indices: Sequence[Value], accumulate: bool) -> Value:
    """In place where that is safe. Under `vmap`, the buffer may lack the indices' batch axis."""
    if not isinstance(buffer, Tensor):
        scatter.write(buffer, part, *indices, accumulate)
    elif not has_levels_of(buffer, part, *indices):
        return scatter(buffer, part, *indices, accumulate)
    else:
        write(scatter, (buffer, part, *indices), (accumulate,))
    return buffer


gather = Linear(
    "gather",
    _gather,
    moves_elements=True,
    rest="indices",
    node_name="IndexBackward0",
    batch=_batch_gather,
    x=lambda v, indices: SparseCotangent(
        v, lambda buffer, part: _scatter_into(buffer, part, indices, True)
    ),
)


def _without_repeats(index: Array) -> Array:
    """An index that was expanded, as it was before."""
    if 0 not in index.strides:
        return index
    return index[tuple([slice(None if stride else 1) for stride in index.strides])]


def _from_the_front(index: Array, dim: int, size: int) -> Array:
    lowest, highest = index.min(), index.max()
    if lowest < -size or highest >= size:
        bad = highest if highest >= size else lowest
        raise IndexError(f"index {bad} is out of bounds for dimension {dim} with size {size}")
    return index + (index < 0) * size if lowest < 0 else index


def combine_at(function: np.ufunc, x: Array, indices: Sequence[Array], part: Array) -> None:
    """`function.at(x, indices, part)`, which NumPy does quickly only where all three are vectors.

    The indices are in range, not negative, and broadcast to the leading dims of `part`.
    """
    if x.dtype == np.float16:
        _combine_in_float32(function, x, indices, part)
        return
    if part.size <= _FEW:
        lead = part.shape[: part.ndim - x.ndim + len(indices)]
        if indices[0].shape != lead:
            indices = [np.broadcast_to(index, lead) for index in indices]
        function.at(x, tuple(indices), part)
        return
    if np.may_share_memory(x, part):
        part = part.copy()
    count, strides = len(indices), element_strides(x)
    row_shape, row_strides = x.shape[count:], strides[count:]
    memory, width = strided_view(x, (extent(x.shape, strides),), (1,)), math.prod(row_shape)
    scaled = [i if step == 1 else i * step for i, step in zip(indices, strides, strict=False)]
    starts = np.broadcast_to(total(scaled), part.shape[: part.ndim - len(row_shape)]).reshape(-1)
    rows = part.reshape(-1, *row_shape)
    if width == 1:
        function.at(memory, starts, rows.reshape(-1))
    elif width >= _LONG_ROW:
        shape = (int(starts.max()) + 1, *row_shape)
        rows_from = strided_view(memory, shape, (1, *row_strides))
        for start, row in zip(starts.tolist(), rows, strict=True):
            target = rows_from[start]
            function(target, row, out=target)
    else:
        within = np.dot(row_strides, np.indices(row_shape).reshape(-1, width))
        for first in range(0, len(starts), _BLOCK // width):
            block = slice(first, first + _BLOCK // width)
            function.at(memory, (starts[block, None] + within).ravel(), rows[block].ravel())


def _combine_in_float32(
    function: np.ufunc, x: Array, indices: Sequence[Array], part: Array
) -> None:
    """A float16 running sum would overflow, or stop growing. Only the rows that change widen."""
    lead, sizes = part.shape[: part.ndim - x.ndim + len(indices)], x.shape[: len(indices)]
    flat = np.ravel_multi_index([np.broadcast_to(index, lead) for index in indices], sizes)
    places, numbers = np.unique(flat, return_inverse=True)
    key = np.unravel_index(places, sizes)
    rows = x[key].astype(np.float32)
    combine_at(function, rows, [numbers.reshape(lead)], part.astype(np.float32))
    x[key] = rows


class _Scatter(Linear):
    def write(self, *values: Any) -> None:
        x, part, *indices, accumulate = values
        if not indices[0].size:
            return
        if part.size > LARGE and natively(_scattered, values[:-1], (accumulate,), 1) is not None:
            return
        # NumPy may stop half way at a bad index.
        checked = [
            _from_the_front(_without_repeats(index), dim, x.shape[dim])
            for dim, index in enumerate(indices)
        ]
        if accumulate:
            combine_at(np.add, x, checked, part)
        else:
            x[tuple(indices)] = part


def _scattered(args: list[Tensor], accumulate: bool) -> list[Tensor]:
    write(scatter, tuple(args), (accumulate,))
    return []


def _scatter(x: Array, *others: Any) -> Array:
    result = np.array(x, order="C")
    scatter.write(result, *others)
    return result


def _batch_scatter(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
    *args, accumulate = values
    x, part = all_batched(args, batched)[:2]
    return call(x, part, *_with_sample_index(args[2:], batched[2:], x._shape[0]), accumulate)


def _unwritten(v: Value, indices: Sequence[Value], accumulate: bool) -> Value:
    if accumulate:
        return v
    return _scatter_into(v, zeros(v, (*indices[0].shape, *v.shape[len(indices) :])), indices, False)


# `part` has the shape of `gather(x, *indices)`.
scatter: Op = _Scatter(
    "scatter",
    _scatter,
    params=("accumulate",),
    consumes_vector=True,
    moves_elements=True,
    rest="indices",
    node_name="IndexPutBackward0",
    batch=_batch_scatter,
    x=_unwritten,
    part=lambda v, indices: gather(v, *indices),
)

# One row per dim, one column per element that is not zero.
nonzero = Op("nonzero", lambda x: np.array(np.nonzero(x), np.int64), x=None)


def _require(valid: Array, error: Callable[[], Exception]) -> Array:
    if not valid.all():
        raise error()
    return np.array(valid)


# Raises unless all of a bool array is true. Unlike `if`, this can be batched and compiled.
require = Op(
    "require", _require, params=("error",), batch=with_params(lambda size, e: (e,)), x=None
)


def demand(valid: Tensor, message: str, kind: type[Exception] = RuntimeError) -> None:
    require(valid, functools.partial(kind, message))


def _within(index: Array, low: int, size: int, error: type[Exception], where: str) -> Array:
    valid = (index >= low) & (index < size)
    if not valid.all():
        bad = np.asarray(index)[~valid][0]
        raise error(f"index {bad} is out of bounds for {where} with size {size}")
    return valid


# Raises unless low <= index < size throughout. It is `require` in one eager call, naming the index.
require_within = Op(
    "require_within",
    _within,
    params=("low", "size", "error", "where"),
    batch=with_params(lambda count, *params: params),
    decompose=lambda index, low, size, error, where: require(
        (index >= low) & (index < size), error
    ),
    index=None,
)
