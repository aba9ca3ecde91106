"""Replaying a recording at lengths that it was not made for."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.lengths.matching import Affine, Match, evaluated, require
from wengert._compiler.lengths.padding import Padding
from wengert._core.shapes import Array, Shape, element_strides, extent, strided_view

if TYPE_CHECKING:
    from wengert._compiler.backend import Executable
    from wengert._compiler.lengths.outline import Outline

Run = Callable[[tuple[Array, ...]], int]

SMALLEST_CAPACITY = 16


def capacity_for(length: int) -> int:
    """A power of two or three quarters of one, so that few lengths need code of their own."""
    power = max(SMALLEST_CAPACITY, 1 << (length - 1).bit_length())
    return power * 3 // 4 if power > SMALLEST_CAPACITY and length <= power * 3 // 4 else power


class _Output(NamedTuple):
    position: int  # among all the arrays of a run
    shape: tuple[Affine, ...]
    rows: Affine
    row_size: int


class AnyLength:
    """Making one raises Mismatch unless the two recordings differ in nothing but a length."""

    def __init__(
        self, first: Outline, second: Outline, build: Callable[[ir.Graph], Executable | None]
    ) -> None:
        graphs = first.graph, second.graph
        require(first.reads.results == second.reads.results)
        parts = [(len(x.outputs), len(x.checks), [*x.writes], len(x.inputs)) for x in graphs]
        require(parts[0] == parts[1] and first.draws == second.draws)
        self._match = match = Match(*([*x.graph.roots(), *x.views] for x in (first, second)))
        self._graph, self._build = second.graph, build
        self._sizes = match.fit(first.sizes, second.sizes)
        self._inputs = match.fit(*(tuple(layout[:2] for layout in x.inputs) for x in graphs))
        require([x.dtype for x in first.graph.inputs] == [x.dtype for x in second.graph.inputs])
        padding = Padding(match, second.graph, self._inputs, max(match.lengths))
        self._shortest, self._longest = _range_of(first, second, match, padding.shortest)

        varying = [
            (position, axis)
            for position, (shape, _) in enumerate(self._inputs)
            for axis, size in enumerate(shape)
            if size.slope
        ]
        self._padded = [position for position, _ in varying]
        given = [each for each in varying if each[0] not in second.draws]
        require(given and second.graph.writes.keys().isdisjoint(self._padded))
        self._key = given[0]
        self._outputs = [
            _Output(len(self._inputs) + n, match.shapes[y], axis.rows, axis.row_size(y.shape))
            for n, y in enumerate(second.graph.outputs)
            if (axis := padding.axes.get(y))
        ]
        self._executables: dict[int, Executable | None] = {}
        self.latest: Executable | None = None

    def for_inputs(self, arrays: Sequence[Array]) -> tuple[Any, Run] | None:
        """The sizes that the replay uses and its run, unless that is the recording's own."""
        position, axis = self._key
        shape, (slope, intercept) = arrays[position].shape, self._inputs[position][0][axis]
        length = (shape[axis] - intercept) // slope if axis < len(shape) else 0
        # Two lengths, such as those of training and of testing, are better off without padding.
        is_recorded = length in self._match.lengths and not self._executables
        if is_recorded or not self._shortest <= length <= self._longest:
            return None
        return evaluated(self._sizes, length), functools.partial(self._run, length)

    def _run(self, length: int, arrays: tuple[Array, ...]) -> int:
        capacity, given = capacity_for(length), list(arrays)
        for position in self._padded:
            array, numbers = arrays[position], self._inputs[position]
            if not _has_layout(
                array, evaluated(numbers, length), self._graph.inputs[position].dtype
            ):
                return ir.Status.OTHER_LAYOUT
            if any(np.may_share_memory(array, arrays[each]) for each in self._graph.writes):
                return ir.Status.OVERLAP
            shape, strides = evaluated(numbers, capacity)
            given[position] = strided_view(
                np.zeros(extent(shape, strides), array.dtype), shape, strides
            )
            given[position][tuple(map(slice, array.shape))] = array
        for position, shape, _, _ in self._outputs:
            given[position] = np.empty(evaluated(shape, capacity), arrays[position].dtype)
        given.insert(len(self._inputs), np.array(length, ir.INT64))
        if capacity not in self._executables:
            padding = Padding(self._match, self._graph, self._inputs, capacity)
            self._executables[capacity] = self._build(padding.graph)
        executable = self.latest = self._executables[capacity]
        status = ir.Status.OTHER_LAYOUT if executable is None else executable.run(tuple(given))
        for position, _, rows, size in () if status else self._outputs:
            padded = given[position + 1].reshape(-1, rows.at(capacity), size)
            arrays[position].reshape(-1, rows.at(length), size)[...] = padded[:, : rows.at(length)]
        return status


def _has_layout(array: Array, layout: tuple[Shape, Shape], dtype: ir.DType) -> bool:
    shape, strides = layout
    if (array.shape, array.dtype) != (shape, dtype):
        return False
    steps = zip(shape, element_strides(array), strides, strict=True)
    return all(size < 2 or found == wanted for size, found, wanted in steps)


def _range_of(first: Outline, second: Outline, match: Match, shortest: int) -> tuple[float, float]:
    """The lengths at which no extent has passed a limit that it had not at either recording."""
    lower, upper = float(shortest), math.inf
    require(len(first.reads.comparisons) == len(second.reads.comparisons))
    for a, b in zip(first.reads.comparisons, second.reads.comparisons, strict=True):
        require((a.limits, a.divisors) == (b.limits, b.divisors))
        # Lengths that are closer than a divisor may not show that it divides them.
        gaps = [abs(x - y) for x, y in zip(a.extents, b.extents, strict=False) if x != y]
        require(min(gaps, default=math.inf) >= max(a.divisors, default=0))
        for slope, intercept in match.fit(tuple(a.extents), tuple(b.extents)):
            for limit in a.limits if slope else ():
                length = (limit - intercept) / slope
                if length >= max(match.lengths):
                    upper = min(upper, length)
                elif length <= min(match.lengths):
                    lower = max(lower, length)
    return lower, upper
