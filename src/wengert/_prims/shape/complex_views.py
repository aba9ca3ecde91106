"""Views between complex numbers and pairs of real ones, and the history of writes through them."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._core.views import PartsWindow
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


def _pull_pairs(v: Value) -> Value:
    return from_parts(v[..., 0], -v[..., 1])


def _pull_complex(v: Value) -> Value:
    return as_pairs(conjugate(v))


_unchanged = with_params(lambda size: ())

as_pairs: Op = ViewOp("view_as_real", _split, batch=_unchanged, x=_pull_pairs)
as_complex = ViewOp(
    "view_as_complex",
    _joined,
    push=lambda tangents, args, out, params: _from_pairs(tangents[0]),
    batch=_unchanged,
    x=_pull_complex,
)


# One of base and view is complex. Seen as pairs, both are real, and an ordinary window serves.


def read_window(x: Value, window: PartsWindow) -> Value:
    if window.base_is_complex:
        return as_strided.read_window(as_pairs(x), window.inner)
    return _from_pairs(as_strided.read_window(x, window.inner))


def with_window(whole: Value, window: PartsWindow, part: Value) -> Value:
    if window.base_is_complex:
        return _from_pairs(as_strided.with_window(as_pairs(whole), window.inner, part))
    return as_strided.with_window(whole, window.inner, as_pairs(part))


def _pull_window(v: Value, window: PartsWindow) -> Value:
    part = v if window.base_is_complex else _pull_complex(v)
    piece = _pull(as_strided.strided, 0, part, window)
    whole = piece.add(zeros(part, window.inner.base_shape), piece.value)
    return _pull_pairs(whole) if window.base_is_complex else whole


def _pull_whole(v: Value, window: PartsWindow) -> Value:
    if window.base_is_complex:
        return _pull_pairs(_pull(as_strided.write_window, 0, _pull_complex(v), window))
    return _pull(as_strided.write_window, 0, v, window)


def _pull_part(v: Value, window: PartsWindow) -> Value:
    if window.base_is_complex:
        return _pull(as_strided.write_window, 1, _pull_complex(v), window)
    return _pull_pairs(_pull(as_strided.write_window, 1, v, window))


def _pull(op: Op, position: int, v: Value, window: PartsWindow) -> Any:
    return op.pulls[position](v, (window.inner,), position, ())


# The engine makes these nodes itself, as it does those of `windows`.
window_op = Op(
    "parts_window", read_window, params=("window",), node_name="AsStridedBackward0", x=_pull_window
)
write_window_op = type(as_strided.write_window)(
    "write_parts_window",
    lambda whole, part, window: with_window(whole, window, part),
    params=("window",),
    node_name="CopySlices",
    whole=_pull_whole,
    part=_pull_part,
)
