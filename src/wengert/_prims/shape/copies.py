"""Primitives that make, copy or convert whole arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array, Shape, extent, strided_view
from wengert._core.tensor import Tensor, from_python
from wengert._prims.families import Elementwise, Linear, all_batched, shifted, with_params
from wengert._support import casts


def numpy_dtype(x: Value) -> np.dtype[Any]:
    return x.dtype._numpy if isinstance(x, Tensor) else x.dtype


def _filled(like: Array, shape: Shape, number: complex, dtype: np.dtype[Any]) -> Array:
    return (
        np.zeros(shape, dtype)
        if number == 0 and type(number) is int
        else np.full(shape, number, dtype)
    )


# The input lends only its batch axes, so that the result can take that input's samples in place.
full = Op(
    "full",
    _filled,
    params=("shape", "number", "dtype"),
    batch=with_params(lambda size, shape, number, dtype: ((size, *shape), number, dtype)),
    like=None,
)


def zeros(like: Value, shape: Shape, dtype: np.dtype[Any] | None = None) -> Value:
    if type(like) is np.ndarray:
        return np.zeros(shape, like.dtype if dtype is None else dtype)
    return full(like, tuple(shape), 0, numpy_dtype(like) if dtype is None else dtype)


def count_up(like: Value, count: int) -> Value:
    """0, 1, ... as int64, as the same kind of value as `like`."""
    numbers = np.arange(count, dtype=np.int64)
    return from_python(numbers) if isinstance(like, Tensor) else numbers


def _clone(x: Array, strides: Shape | None) -> Array:
    if strides is None:
        return np.array(x, order="K")
    copy = strided_view(np.zeros(extent(x.shape, strides), x.dtype), x.shape, strides)
    copy[...] = x
    return copy


def _batch_clone(call: Rule, batched: Sequence[bool], x: Tensor, strides: Shape | None) -> Value:
    return call(x, None if strides is None else (extent(x._shape[1:], strides), *strides))


# With strides of None, the dims keep their order in memory.
clone = Linear(
    "clone", _clone, params=("strides",), is_identity=True, batch=_batch_clone, x=lambda v: v
)

contiguous = Linear(
    "contiguous",
    lambda x: np.array(x, order="C"),
    node_name="CloneBackward0",
    is_identity=True,
    batch=with_params(lambda size: ()),
    x=lambda v: v,
)


def _astype(x: Array, dtype: np.dtype[Any], source: np.dtype[Any]) -> Array:
    drops_imaginary_part = source.kind == "c" and dtype.kind not in "cb"
    return casts.astype(x.real if drops_imaginary_part else x, dtype)


float_cast: Op = Linear(
    "cast",
    _astype,
    params=("dtype", "source"),
    node_name="ToCopyBackward0",
    is_identity=True,
    batch=with_params(lambda size, *dtypes: dtypes),
    x=lambda v, dtype, source: float_cast(v, source, dtype),
)
integer_cast = Elementwise("cast", _astype, params=("dtype", "source"), is_identity=True, x=None)


def cast(x: Value, dtype: np.dtype[Any]) -> Value:
    source = numpy_dtype(x)
    if source == dtype:
        return x
    return (float_cast if dtype.kind in "fc" else integer_cast)(x, dtype, source)


def cast_like(x: Value, model: Value) -> Value:
    return cast(x, numpy_dtype(model))


def is_complex(x: Value) -> bool:
    return numpy_dtype(x).kind == "c"


def real(x: Value) -> Value:
    """A copy of a complex x's real part; any other x itself."""
    return cast(x, np.finfo(numpy_dtype(x)).dtype) if is_complex(x) else x


class _Copy(Elementwise):
    def write(self, *values: Any) -> None:
        values[0][...] = values[1]

    def family_jvp(
        self, tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
    ) -> Value:
        return zeros(out, out.shape) if tangents[1] is None else tangents[1]


# Only ever run in place: every in-place op is its plain form followed by this.
copy = _Copy(
    "copy",
    lambda target, source: np.broadcast_to(source, target.shape).astype(target.dtype),
    node_name="CopyBackwards",
    overwrites=True,
    moves_elements=True,
    target=lambda v: zeros(v, v.shape),
    source=lambda v: v,
)

flip: Op = Linear(
    "flip",
    lambda x, dims: np.array(np.flip(x, dims), order="K"),
    params=("dims",),
    moves_elements=True,
    batch=with_params(lambda size, dims: (shifted(dims),)),
    x=lambda v, dims: flip(v, dims),
)


def _concatenate(*values: Any) -> Array:
    *parts, dim, bounds = values
    shape = list(parts[0].shape)
    shape[dim] = bounds[-1]
    return np.concatenate(parts, dim, out=np.empty(shape, parts[0].dtype))


def _batch_concatenate(call: Rule, batched: Sequence[bool], *values: Any) -> Value:
    *parts, dim, bounds = values
    return call(*all_batched(parts, batched), dim + 1, bounds)


concatenate = Linear(
    "concatenate",
    _concatenate,
    params=("dim", "bounds"),
    rest="parts",
    node_name="CatBackward0",
    moves_elements=True,
    batch=_batch_concatenate,
    parts=lambda v, position, dim, bounds: v[along(dim, bounds[position], bounds[position + 1])],
)


def along(dim: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    """The index that slices `dim` alone."""
    return (slice(None),) * dim + (slice(start, stop),)


def joined(parts: Sequence[Value], dim: int) -> Value:
    bounds = [0]
    for part in parts:
        bounds.append(bounds[-1] + part.shape[dim])
    return concatenate(*parts, dim, tuple(bounds))
