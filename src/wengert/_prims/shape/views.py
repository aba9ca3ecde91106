"""Primitives whose result shares its input's memory."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.engine_ops import SparseCotangent
from wengert._core.op import Op, Rule, Value, unchanged
from wengert._core.shapes import Array, Shape, address, element_strides, strided_view
from wengert._prims.families import ViewOp, shifted, with_params

# Ints, slices, None and exactly one Ellipsis, which makes NumPy give a view even of one element.
Key = tuple[Any, ...]


detach = Op("detach", lambda x: x, detaches=True, batch=with_params(lambda size: ()), x=None)


class _Reshape(ViewOp):
    def shares_memory(self, source: Array, result: Array) -> bool:
        return source.flags.c_contiguous or address(source) == address(result)


# Copies where the strides allow no view.
reshape: Op = _Reshape(
    "reshape",
    lambda x, shape: x.reshape(shape),
    params=("shape",),
    node_name="ViewBackward0",
    moves_elements=True,
    batch=with_params(lambda size, shape: ((size, *shape),)),
    x=lambda v, input_shape: reshape(v, tuple(input_shape)),
)


@functools.lru_cache(256)
def inverse_order(order: Shape) -> Shape:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


permute: Op = ViewOp(
    "permute",
    lambda x, order: x.transpose(order),
    params=("order",),
    moves_elements=True,
    batch=with_params(lambda size, order: ((0, *shifted(order)),)),
    x=lambda v, order: permute(v, inverse_order(order)),
)


def swap_last(x: Value) -> Value:
    if isinstance(x, np.ndarray):
        return x.mT
    rank = x.ndim
    return permute(x, (*range(rank - 2), rank - 1, rank - 2))


def _expand(x: Array, shape: Shape) -> Array:
    if not x.ndim:
        return np.ndarray(shape, x.dtype, np.asarray(x), 0, (0,) * len(shape))
    if x.flags.c_contiguous and 0 not in shape:
        return np.ndarray(shape, x.dtype, x, 0, _stretched(x.shape, x.strides, shape))
    return strided_view(x, shape, _stretched(x.shape, element_strides(x), shape))


@functools.lru_cache(256)
def _stretched(old_shape: Shape, strides: Shape, shape: Shape) -> Shape:
    added = len(shape) - len(old_shape)
    kept = zip(old_shape, shape[added:], strides, strict=True)
    return (0,) * added + tuple([stride if old == new else 0 for old, new, stride in kept])


def _batch_expand(call: Rule, batched: Sequence[bool], x: Value, shape: Shape) -> Value:
    size, *sample = x.shape
    return call(reshape(x, (size, *[1] * (len(shape) - len(sample)), *sample)), (size, *shape))


expand = ViewOp(
    "expand", _expand, params=("shape",), is_identity=True, batch=_batch_expand, x=unchanged
)


def _place(v: Value, key: Key, input_shape: Shape) -> Value:
    if type(v) is np.ndarray and v.size == math.prod(input_shape):  # as for `x[:, None]`
        return v.reshape(input_shape)

    def add(buffer: Value, value: Value) -> Value:
        part = buffer[key] if type(buffer) is np.ndarray else subscript(buffer, key)
        part += value
        return buffer

    return SparseCotangent(v, add)


subscript: Op = ViewOp(
    "subscript",
    operator.getitem,
    params=("key",),
    node_name="SliceBackward0",
    moves_elements=True,
    batch=with_params(lambda size, key: ((slice(None), *key),)),
    x=_place,
)
