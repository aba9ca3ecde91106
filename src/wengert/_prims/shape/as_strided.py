"""Reading and overwriting a strided window of a base: the history of views and of their writes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.engine_ops import Piece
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
from wengert._core.views import Window
from wengert._core.writes import write
from wengert._prims.families import ViewOp
from wengert._prims.indexing.gather_scatter import scatter
from wengert._prims.shape.copies import clone, copy, zeros


def laid_out(x: Value, window: Window) -> Value:
    """x with the strides of the window's base; a copy unless it has them."""
    strides = x._strides if isinstance(x, Tensor) else element_strides(x)
    if isinstance(x, np.generic) or not same_strides(
        window.base_shape, strides, window.base_strides
    ):
        return clone(x, window.base_strides)
    return x


def read_window(x: Value, window: Window) -> Value:
    return strided(laid_out(x, window), window)


def _overwrite(target: Value, source: Value) -> None:
    if isinstance(target, Tensor):
        write(copy, (target, source))
    else:
        target[...] = source


def with_window(whole: Value, window: Window, part: Value) -> Value:
    # Adding zero gives the result any batch axis that only the part has.
    result = laid_out(whole + zeros(part, ()), window)
    _overwrite(strided(result, window), part)
    return result


def _place(v: Value, window: Window) -> Piece:
    def add(buffer: Value, value: Value) -> Value:
        if may_overlap(window.shape, window.strides):
            return buffer + _gathered_back(value, window)
        buffer = laid_out(buffer, window)
        part = strided(buffer, window)
        part += value
        return buffer

    return Piece(v, add)


def _gathered_back(v: Value, window: Window) -> Value:
    """Sum, for each element of the base, the elements of `v` that lie on it."""
    span = extent(window.base_shape, window.base_strides)
    places = strided_view(np.arange(span), window.shape, window.strides, window.offset).flatten()
    index = from_python(places) if isinstance(v, Tensor) else places
    memory = scatter(zeros(v, (span,)), v.reshape(math.prod(window.shape)), index, True)
    return read_window(memory, Window((span,), (1,), window.base_shape, window.base_strides, 0))


def _batch_strided(call: Rule, batched: Sequence[bool], x: Tensor, window: Window) -> Value:
    size, step = x._shape[0], x._strides[0]
    base_shape, base_strides, shape, strides, offset = window
    return call(
        x,
        Window(
            (size, *base_shape), (step, *base_strides), (size, *shape), (step, *strides), offset
        ),
    )


class _Strided(ViewOp):
    # A loop that reads and writes elements of a view makes one of these nodes in each round.
    def relay(self, piece: Piece, *params: Any) -> Piece | None:
        (window,) = params
        in_transform = isinstance(piece.value, Tensor) and piece.value._level is not None
        if in_transform or may_overlap(window.shape, window.strides):
            return None

        def add(buffer: Value, value: Value) -> Value:
            buffer = laid_out(buffer, window)
            part = strided(buffer, window)
            total = piece.add(part, value)
            return buffer if total is part else with_window(buffer, window, total)

        return Piece(piece.value, add)


# The input must have the base's strides; `read_window` sees to that.
strided: Op = _Strided(
    "strided",
    lambda x, window: strided_view(x, window.shape, window.strides, window.offset),
    params=("window",),
    node_name="AsStridedBackward0",
    push=lambda tangents, args, out, params: read_window(tangents[0], *params),
    batch=_batch_strided,
    x=_place,
)


def _clear_window(v: Value, window: Window) -> Value:
    v = laid_out(v, window)
    _overwrite(strided(v, window), zeros(v, ()))
    return v


def _written_part(v: Value, window: Window) -> Value:
    part = read_window(v, window)
    if 0 in window.strides:  # a fill of an expanded view writes each element once, not many times
        key = [slice(None) if stride else slice(1) for stride in window.strides]
        return _first_only(part, tuple(key), window.shape)
    return clone(part, None)


def _first_only(part: Value, key: tuple[Any, ...], shape: Shape) -> Value:
    result = zeros(part, shape)
    _overwrite(result[key], part[key])
    return result


class _WriteWindow(Op):
    consumes_vector = True


# The engine makes these nodes itself, around a write through a view.
write_window = _WriteWindow(
    "write_window",
    lambda whole, part, window: with_window(whole, window, part),
    params=("window",),
    node_name="CopySlices",
    whole=_clear_window,
    part=_written_part,
)
