"""Reading and overwriting a strided view of a base: the history of views and of their writes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.engine_ops import SparseCotangent
from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import (
    Shape,
    element_strides,
    extent,
    may_overlap,
    same_strides,
    strided_view,
)
from wengert._core.tensor import Tensor, from_python
from wengert._core.views import ViewGeometry
from wengert._core.writes import write
from wengert._prims.families import ViewOp
from wengert._prims.indexing.gather_scatter import scatter
from wengert._prims.shape.copies import clone, copy, zeros


def laid_out(x: Value, geometry: ViewGeometry) -> Value:
    """x with the strides of the view's base; a copy unless it has them."""
    strides = x._strides if isinstance(x, Tensor) else element_strides(x)
    if isinstance(x, np.generic) or not same_strides(
        geometry.base_shape, strides, geometry.base_strides
    ):
        return clone(x, geometry.base_strides)
    return x


def read_view(x: Value, geometry: ViewGeometry) -> Value:
    return as_strided(laid_out(x, geometry), geometry)


def _overwrite(target: Value, source: Value) -> None:
    if isinstance(target, Tensor):
        write(copy, (target, source))
    else:
        target[...] = source


def with_view(whole: Value, geometry: ViewGeometry, part: Value) -> Value:
    # Adding zero gives the result any batch axis that only the part has.
    result = laid_out(whole + zeros(part, ()), geometry)
    _overwrite(as_strided(result, geometry), part)
    return result


def _place(v: Value, geometry: ViewGeometry) -> SparseCotangent:
    def add(buffer: Value, value: Value) -> Value:
        if may_overlap(geometry.shape, geometry.strides):
            return buffer + _gathered_back(value, geometry)
        buffer = laid_out(buffer, geometry)
        part = as_strided(buffer, geometry)
        part += value
        return buffer

    return SparseCotangent(v, add)


def _gathered_back(v: Value, geometry: ViewGeometry) -> Value:
    """Sum, for each element of the base, the elements of `v` that lie on it."""
    base_shape, base_strides, shape, strides, offset = geometry
    span = extent(base_shape, base_strides)
    places = strided_view(np.arange(span), shape, strides, offset).flatten()
    index = from_python(places) if isinstance(v, Tensor) else places
    memory = scatter(zeros(v, (span,)), v.reshape(math.prod(shape)), index, True)
    return read_view(memory, ViewGeometry((span,), (1,), base_shape, base_strides, 0))


def _batch_strided(call: Rule, batched: Sequence[bool], x: Tensor, geometry: ViewGeometry) -> Value:
    size, step = x._shape[0], x._strides[0]
    base_shape, base_strides, shape, strides, offset = geometry
    return call(
        x,
        ViewGeometry(
            (size, *base_shape), (step, *base_strides), (size, *shape), (step, *strides), offset
        ),
    )


class _AsStrided(ViewOp):
    # A loop that reads and writes elements of a view makes one of these nodes in each round.
    def sparse_vjp(self, sparse: SparseCotangent, *params: Any) -> SparseCotangent | None:
        (geometry,) = params
        if may_overlap(geometry.shape, geometry.strides):
            return None

        def add(buffer: Value, value: Value) -> Value:
            buffer = laid_out(buffer, geometry)
            part = as_strided(buffer, geometry)
            total = sparse.add(part, value)
            return buffer if total is part else with_view(buffer, geometry, total)

        return SparseCotangent(sparse.value, add)


# The input must have the base's strides; `read_view` sees to that.
as_strided: Op = _AsStrided(
    "as_strided",
    lambda x, geometry: strided_view(x, geometry.shape, geometry.strides, geometry.offset),
    params=("geometry",),
    node_name="AsStridedBackward0",
    moves_elements=True,
    jvp=lambda tangents, args, out, params: read_view(tangents[0], *params),
    batch=_batch_strided,
    x=_place,
)


def _clear_view(v: Value, geometry: ViewGeometry) -> Value:
    v = laid_out(v, geometry)
    _overwrite(as_strided(v, geometry), zeros(v, ()))
    return v


def _written_part(v: Value, geometry: ViewGeometry) -> Value:
    part = read_view(v, geometry)
    if 0 in geometry.strides:  # a fill of an expanded view writes each element once, not many times
        key = [slice(None) if stride else slice(1) for stride in geometry.strides]
        return _first_only(part, tuple(key), geometry.shape)
    return clone(part, None)


def _first_only(part: Value, key: tuple[Any, ...], shape: Shape) -> Value:
    result = zeros(part, shape)
    _overwrite(result[key], part[key])
    return result


# The engine makes these nodes itself, around a write through a view.
as_strided_scatter = Op(
    "as_strided_scatter",
    lambda whole, part, geometry: with_view(whole, geometry, part),
    params=("geometry",),
    node_name="CopySlices",
    consumes_vector=True,
    moves_elements=True,
    whole=_clear_view,
    part=_written_part,
)
