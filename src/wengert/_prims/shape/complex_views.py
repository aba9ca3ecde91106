"""Views between complex numbers and pairs of real ones, and the history of writes through them."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._core.views import ComplexViewGeometry
from wengert._prims.families import ViewOp, with_params
from wengert._prims.pointwise.complex import conjugate, from_parts
from wengert._prims.shape import as_strided
from wengert._prims.shape.copies import zeros


def _split(z: Array) -> Array:
    return np.asarray(z)[..., None].view(z.real.dtype)


def _joined(pairs: Array) -> Array:
    return pairs.view(np.promote_types(pairs.dtype, np.complex64))[..., 0]


def _from_pairs(pairs: Value) -> Value:
    """As `as_complex`, but a copy, which any strides allow."""
    return from_parts(pairs[..., 0], pairs[..., 1])


def _pairs_vjp(v: Value) -> Value:
    return from_parts(v[..., 0], -v[..., 1])


def _complex_vjp(v: Value) -> Value:
    return as_pairs(conjugate(v))


_unchanged = with_params(lambda size: ())

as_pairs: Op = ViewOp("view_as_real", _split, batch=_unchanged, x=_pairs_vjp)
as_complex = ViewOp(
    "view_as_complex",
    _joined,
    jvp=lambda tangents, args, out, params: _from_pairs(tangents[0]),
    batch=_unchanged,
    x=_complex_vjp,
)


# One of base and view is complex. Seen as pairs, both are real, and an ordinary geometry serves.


def read_view(x: Value, geometry: ComplexViewGeometry) -> Value:
    if geometry.base_is_complex:
        return as_strided.read_view(as_pairs(x), geometry.inner)
    return _from_pairs(as_strided.read_view(x, geometry.inner))


def with_view(whole: Value, geometry: ComplexViewGeometry, part: Value) -> Value:
    if geometry.base_is_complex:
        return _from_pairs(as_strided.with_view(as_pairs(whole), geometry.inner, part))
    return as_strided.with_view(whole, geometry.inner, as_pairs(part))


def _as_strided_vjp(v: Value, geometry: ComplexViewGeometry) -> Value:
    part = v if geometry.base_is_complex else _complex_vjp(v)
    sparse = _inner_vjp(as_strided.as_strided, 0, part, geometry)
    whole = sparse.add(zeros(part, geometry.inner.base_shape), sparse.value)
    return _pairs_vjp(whole) if geometry.base_is_complex else whole


def _whole_vjp(v: Value, geometry: ComplexViewGeometry) -> Value:
    if geometry.base_is_complex:
        return _pairs_vjp(_inner_vjp(as_strided.as_strided_scatter, 0, _complex_vjp(v), geometry))
    return _inner_vjp(as_strided.as_strided_scatter, 0, v, geometry)


def _part_vjp(v: Value, geometry: ComplexViewGeometry) -> Value:
    if geometry.base_is_complex:
        return _inner_vjp(as_strided.as_strided_scatter, 1, _complex_vjp(v), geometry)
    return _pairs_vjp(_inner_vjp(as_strided.as_strided_scatter, 1, v, geometry))


def _inner_vjp(op: Op, position: int, v: Value, geometry: ComplexViewGeometry) -> Any:
    return op.vjps[position](v, (geometry.inner,), position, ())


# The engine makes these nodes itself, as it does those of `as_strided`.
complex_as_strided = Op(
    "complex_as_strided",
    read_view,
    params=("geometry",),
    node_name="AsStridedBackward0",
    x=_as_strided_vjp,
)
complex_as_strided_scatter = Op(
    "complex_as_strided_scatter",
    lambda whole, part, geometry: with_view(whole, geometry, part),
    params=("geometry",),
    node_name="CopySlices",
    consumes_vector=True,
    whole=_whole_vjp,
    part=_part_vjp,
)
