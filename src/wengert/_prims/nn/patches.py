"""Windows that slide over the last dims of an array: the stuff of convolution and pooling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Shape, may_overlap, row_major_strides
from wengert._core.views import ViewGeometry
from wengert._prims.families import Linear, with_params
from wengert._prims.pointwise.arithmetic import keep
from wengert._prims.reduce.reductions import amax, sum_over
from wengert._prims.shape.as_strided import read_view
from wengert._prims.shape.copies import cast, cast_like, contiguous, numpy_dtype, zeros
from wengert._prims.shape.views import reshape


class Sliding(NamedTuple):
    """Each field has an entry per dim. What a window covers outside of `size` is zero."""

    size: Shape
    kernel: Shape
    stride: Shape
    dilation: Shape
    before: Shape  # how far outside the first window starts
    places: Shape  # how many windows there are

    @property
    def padded_size(self) -> Shape:
        return tuple(
            max(before + size, (places - 1) * stride + (kernel - 1) * dilation + 1)
            for size, kernel, stride, dilation, before, places in zip(*self, strict=True)
        )

    @property
    def inside(self) -> tuple[Any, ...]:
        """The index of the input within its padding."""
        spans = zip(self.before, self.size, strict=True)
        return (..., *[slice(before, before + size) for before, size in spans])

    def with_last(self, size: int) -> Sliding:
        """With one more dim, of which each element is a window of its own."""
        extras = size, 1, 1, 1, 0, size
        return Sliding(*[(*old, new) for old, new in zip(self, extras, strict=True)])


@functools.lru_cache(256)
def _all_windows(lead: Shape, sliding: Sliding) -> ViewGeometry:
    """A padded row-major array, seen with the shape (*lead, *kernel, *places)."""
    shape = (*lead, *sliding.padded_size)
    strides = row_major_strides(shape)
    steps = strides[len(lead) :]
    within = [step * dilation for step, dilation in zip(steps, sliding.dilation, strict=True)]
    between = [step * stride for step, stride in zip(steps, sliding.stride, strict=True)]
    seen = (*lead, *sliding.kernel, *sliding.places)
    return ViewGeometry(shape, strides, seen, (*strides[: len(lead)], *within, *between), 0)


def _patches(x: Value, sliding: Sliding) -> Value:
    lead = tuple(x.shape[: x.ndim - len(sliding.size)])
    window = _all_windows(lead, sliding)
    if window.base_shape != x.shape:
        padded = zeros(x, window.base_shape)
        padded[sliding.inside] = x
        x = padded
    flat = (*lead, math.prod(sliding.kernel), math.prod(sliding.places))
    return reshape(contiguous(read_view(x, window)), flat)


def _overlap_add(parts: Value, sliding: Sliding) -> Value:
    if (dtype := numpy_dtype(parts)) == np.float16:  # its running sums would overflow
        return cast(_overlap_add(cast(parts, np.dtype(np.float32)), sliding), dtype)
    lead = tuple(parts.shape[:-2])
    window = _all_windows(lead, sliding)
    padded = zeros(parts, window.base_shape)
    targets, parts = read_view(padded, window), reshape(parts, window.shape)
    if may_overlap(window.shape, window.strides):
        for offset in itertools.product(*map(range, sliding.kernel)):
            key = (*[slice(None)] * len(lead), *offset)
            target = targets[key]
            target += parts[key]
    elif type(parts) is np.ndarray and sliding.kernel[-1] < sliding.places[-1]:
        # NumPy would follow memory, and so start its loop afresh for each window's short row.
        for last in range(sliding.kernel[-1]):
            column: Any = (..., last, *[slice(None)] * len(sliding.places))
            targets[column] = parts[column]
    else:
        targets[...] = parts
    return padded if sliding.padded_size == sliding.size else contiguous(padded[sliding.inside])


_same_params = with_params(lambda size, *params: params)

# From (..., *size) to (..., elements of a window, windows).
patches: Op = Linear(
    "patches",
    _patches,
    params=("sliding",),
    node_name="Im2ColBackward0",
    batch=_same_params,
    decompose=_patches,
    x=lambda v, sliding: overlap_add(v, sliding),
)

overlap_add: Op = Linear(
    "overlap_add",
    _overlap_add,
    params=("sliding",),
    node_name="Col2ImBackward0",
    batch=_same_params,
    decompose=_overlap_add,
    parts=lambda v, sliding: patches(v, sliding),
)


def winners(x: Value, out: Value, priority: Value) -> Value:
    """One element of each window: of those that are largest or NaN, the one of top priority."""
    claims = cast_like((x == out[..., None, :]) | (x != x), priority) * priority
    return claims == amax(claims, (x.ndim - 2,), True)


def _window_max(x: Value, priority: Value) -> Value:
    return amax(x, (x.ndim - 2,), False)


def _window_max_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    x, priority = args
    return sum_over(keep(tangents[0], winners(x, out, priority)), (x.ndim - 2,), False)


# x is laid out as patches are. `priority` holds positive integers, distinct within a window.
window_max = Op(
    "window_max",
    _window_max,
    jvp=_window_max_jvp,
    batch=lambda call, batched, x, priority: call(x, priority),
    decompose=_window_max,
    spares=("out",),
    x=lambda v, x, priority, out: keep(v[..., None, :], winners(x, out, priority)),
    priority=None,
)
