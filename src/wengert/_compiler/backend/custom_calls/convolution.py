"""Direct convolution: products that read their windows where they lie, with no matrix of patches.

The windows are a view of the padded input. The backend's product finds the elements of such a view
by tables of offsets, and its vectors run along the filters. With one filter in each group there is
nothing to share, so a depthwise convolution is a sum over taps, with vectors along the rows.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wengert._compiler import ir
from wengert._compiler.backend.custom_calls import implements
from wengert._compiler.ir import Opcode, Value
from wengert._core.shapes import row_major_strides
from wengert._prims.nn import convolution
from wengert._prims.nn.patches import Sliding

# Fewer filters in a group leave vectors so empty that patches are quicker.
_FEW_FILTERS = 8
_MOST_DEPTHWISE_TAPS = 49
# A transposed convolution is a plain one for each remainder of its strides.
_MOST_PHASES = 16

_Axis = tuple[int, int]  # an extent and a stride


def _view(x: Value, axes: Sequence[_Axis], offset: int = 0) -> Value:
    return ir.view(x, tuple(n for n, _ in axes), tuple(step for _, step in axes), offset)


def _axes(x: Value) -> list[_Axis]:
    return list(zip(x.shape, row_major_strides(x.shape), strict=True))


def _stored(base: Value, part: Value, starts: Sequence[int], steps: Sequence[int]) -> Value:
    """The base, with the part at these starts and steps along the dims after the channels."""
    first, second, *rest = row_major_strides(base.shape)
    strides = (first, second, *map(math.prod, zip(rest, steps, strict=True)))
    place = ir.Strided(strides, sum(map(math.prod, zip(rest, starts, strict=True))))
    return Value(Opcode.UPDATE, (base, part), place, base.shape, base.dtype)


class _Windows(NamedTuple):
    """A view of an input in its padding, by the kinds of its axes."""

    padded: Value
    samples: _Axis
    channels: _Axis
    taps: list[_Axis]
    places: list[_Axis]
    offset: int

    def matrices(self, groups: int) -> Value:
        """For each group, a row for each window."""
        count, step = self.channels
        rows, terms = [self.samples, *self.places], [(count // groups, step), *self.taps]
        seen = _view(self.padded, [(groups, count // groups * step), *rows, *terms], self.offset)
        return ir.reshaped(seen, (groups, *(math.prod(n for n, _ in x) for x in (rows, terms))))

    def each_tap(self) -> Iterator[Value]:
        for shifts in itertools.product(*[[i * step for i in range(n)] for n, step in self.taps]):
            axes = [self.samples, self.channels, *self.places]
            yield _view(self.padded, axes, self.offset + sum(shifts))


def _windows(x: Value, sliding: Sliding, padding: Sliding | None = None) -> _Windows:
    """The input is padded as for `padding`, which several calls can share."""
    padding = padding or sliding
    if padding.padded_size != padding.size:
        zeros = ir.filled(0, (*x.shape[:2], *padding.padded_size), x.dtype)
        x = _stored(zeros, x, padding.before, [1] * len(padding.size))
    samples, channels, *rest = _axes(x)
    taps, places, offset = [], [], 0
    for dim, (_, step) in enumerate(rest):
        taps.append((sliding.kernel[dim], sliding.dilation[dim] * step))
        places.append((sliding.places[dim], sliding.stride[dim] * step))
        offset += (padding.before[dim] - sliding.before[dim]) * step
    return _Windows(x, samples, channels, taps, places, offset)


def _pointwise(op: Opcode, a: Value, b: Value) -> Value:
    return Value(op, (a, b), None, a.shape, a.dtype)


def _product(a: Value, b: Value) -> Value:
    return Value(Opcode.MATMUL, (a, b), None, (*a.shape[:2], b.shape[2]), a.dtype)


def _convolved(windows: _Windows, weight: Value, groups: int) -> Value:
    filters, places = weight.shape[0], tuple(n for n, _ in windows.places)
    samples, terms = windows.samples[0], math.prod(weight.shape[1:])
    if filters == groups:
        along_channels = [(samples, 0), (groups, terms), *[(n, 0) for n in places]]
        products = [
            _pointwise(Opcode.MUL, tap, _view(weight, along_channels, number))
            for number, tap in enumerate(windows.each_tap())
        ]
        return functools.reduce(functools.partial(_pointwise, Opcode.ADD), products)
    columns = ir.permuted(ir.reshaped(weight, (groups, filters // groups, terms)), (0, 2, 1))
    result = _product(windows.matrices(groups), columns)
    result = ir.reshaped(result, (groups, samples, math.prod(places), filters // groups))
    return ir.reshaped(ir.permuted(result, (1, 0, 3, 2)), (samples, filters, *places))


def _suits(call: Value, sliding: Sliding, groups: int, channels: int, filters: int) -> bool:
    if call.dtype not in (ir.FLOAT32, ir.FLOAT64):
        return False
    if any(0 in each.shape for each in (call, *call.inputs)):
        return False
    if channels == filters == groups:
        return math.prod(sliding.kernel) <= _MOST_DEPTHWISE_TAPS
    return filters >= _FEW_FILTERS * groups and math.prod(sliding.kernel) > 1


@implements(convolution.convolve)
def _convolve(call: Value, sliding: Sliding, groups: int) -> Value | None:
    x, weight = call.inputs
    if not _suits(call, sliding, groups, x.shape[1], call.shape[1]):
        return None
    return _convolved(_windows(x, sliding), weight, groups)


@implements(convolution.correlate)
def _correlate(call: Value, sliding: Sliding, groups: int) -> Value | None:
    x, y = call.inputs
    samples, filters, *places = y.shape
    if not _suits(call, sliding, groups, x.shape[1], filters):
        return None
    windows = _windows(x, sliding)
    if filters == groups:
        axes = ir.Axes((0, *range(2, len(y.shape))))
        products = [_pointwise(Opcode.MUL, tap, y) for tap in windows.each_tap()]
        sums = [Value(Opcode.SUM, (each,), axes, (groups,), y.dtype) for each in products]
        columns = tuple(ir.reshaped(each, (groups, 1)) for each in sums)
        joined = Value(Opcode.CONCATENATE, columns, ir.Axes((1,)), (groups, len(sums)), y.dtype)
        return ir.reshaped(joined, call.shape)
    split = ir.reshaped(y, (samples, groups, filters // groups, math.prod(places)))
    rows = ir.reshaped(
        ir.permuted(split, (1, 0, 3, 2)), (groups, samples * math.prod(places), filters // groups)
    )
    result = _product(ir.permuted(windows.matrices(groups), (0, 2, 1)), rows)
    return ir.reshaped(ir.permuted(result, (0, 2, 1)), call.shape)


class _Phase(NamedTuple):
    """Along one dim, the elements of a transposed convolution that the same taps reach."""

    start: int
    places: int
    taps: range  # from the last
    dilation: int
    before: int


def _phases(size: int, kernel: int, stride: int, dilation: int, before: int) -> Iterator[_Phase]:
    shared = math.gcd(stride, dilation)
    for start in range(min(stride, size)):
        taps = [tap for tap in range(kernel) if (start + before - tap * dilation) % stride == 0]
        if taps:
            reach = (taps[-1] * dilation - start - before) // stride
            backwards = range(taps[-1], -1, -stride // shared)
            yield _Phase(
                start, len(range(start, size, stride)), backwards, dilation // shared, reach
            )


@implements(convolution.spread)
def _spread(call: Value, sliding: Sliding, groups: int) -> Value | None:
    y, weight = call.inputs
    channels, filters = call.shape[1], y.shape[1]
    if not _suits(call, sliding, groups, filters, channels):
        return None
    by_dim = [list(_phases(*each[:5])) for each in zip(*sliding, strict=True)]
    if not 0 < math.prod(map(len, by_dim)) <= _MOST_PHASES:
        return None
    ones = (1,) * len(by_dim)
    before = tuple(max(0, *[x.before for x in phases]) for phases in by_dim)
    ends = [max(x.places + (len(x.taps) - 1) * x.dilation - x.before for x in p) for p in by_dim]
    covered = tuple(map(sum, zip(before, ends, strict=True)))
    padding = Sliding(sliding.places, ones, ones, ones, before, covered)
    (_, filter_step), channel_axis, *tap_axes = _axes(weight)
    each_group = filters // groups
    swapped = [(groups, each_group * filter_step), channel_axis, (each_group, filter_step)]

    result = ir.filled(0, call.shape, call.dtype)
    for phase in itertools.product(*by_dim):
        starts, places, taps, dilation, reach = zip(*phase, strict=True)
        kernel = tuple(map(len, taps))
        pairs = [(chosen, step) for chosen, (_, step) in zip(taps, tap_axes, strict=True)]
        flipped = [(len(chosen), chosen.step * step) for chosen, step in pairs]
        chosen_weight = _view(weight, swapped + flipped, sum(x.start * step for x, step in pairs))
        windows = _windows(
            y, Sliding(sliding.places, kernel, ones, dilation, reach, places), padding
        )
        part = _convolved(
            windows, ir.reshaped(chosen_weight, (channels, each_group, *kernel)), groups
        )
        result = _stored(result, part, starts, sliding.stride)
    return result
