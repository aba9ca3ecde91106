"""Rolls each repeat of a graph into a loop, so that the other passes see its body only once."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes import repeats
from wengert._compiler.backend.passes.regions import OpenLoop, argument, with_replacements
from wengert._compiler.backend.passes.repeats import FIRST_CONSTANT, Ints, Repeat, Trace
from wengert._compiler.backend.passes.scalar_blocks import places_of
from wengert._compiler.ir import INT64, Opcode, Value
from wengert._core.shapes import Shape, row_major_strides


def roll_loops(graph: ir.Graph, values: list[Value]) -> ir.Graph:
    """`values` are the graph's live values."""
    if len(values) < repeats.FEWEST_OPS:
        return graph
    trace = Trace(graph, values)
    found = repeats.find_repeats(trace)
    return _Roller(graph, trace, found).rolled() if found else graph


class _Roller:
    def __init__(self, graph: ir.Graph, trace: Trace, found: list[Repeat]) -> None:
        self.graph, self.trace, self.repeats = graph, trace, found
        self.checks, self.fallible = set(graph.checks), set(graph.fallible)
        self.replacements = dict(trace.duplicates)
        self.loops: dict[Repeat, _Loop] = {}
        for repeat in found:
            self.loops[repeat] = _Loop(self, repeat)

    def outside(self, root: int) -> Value:
        """The root as ops after its loop get it, if it is in one."""
        value, repeat = self.trace.value_of(root), repeats.repeat_at(self.repeats, root)
        if repeat is not None and value not in self.replacements:
            self.replacements[value] = self.loops[repeat].result(
                *divmod(root - repeat.start, repeat.period)
            )
        return value

    def rows(self, roots: Ints) -> Value:
        """The roots, which have one shape, as one array."""
        first, last = int(roots[0]), int(roots[-1])
        like, repeat = self.trace.value_of(first), repeats.repeat_at(self.repeats, first)
        step, size = int(roots[1]) - first, math.prod(like.shape)
        if repeat is not None and repeat.start <= last < repeat.end and step % repeat.period == 0:
            trip, place = divmod(first - repeat.start, repeat.period)
            strides = step // repeat.period * size, *row_major_strides(like.shape)
            return ir.view(
                self.loops[repeat].stack(place), (len(roots), *like.shape), strides, trip * size
            )
        parts = list(map(self.outside, roots.tolist()))
        if first <= FIRST_CONSTANT:
            return ir.constant(np.array([each.params for each in parts]))
        rows = tuple(ir.reshaped(each, (1, *like.shape)) for each in parts)
        return Value(Opcode.CONCATENATE, rows, ir.Axes((0,)), (len(rows), *like.shape), like.dtype)

    def rolled(self) -> ir.Graph:
        trace, graph = self.trace, copy.copy(self.graph)
        bounds = [
            0,
            *[end for each in self.repeats for end in (each.start, each.end)],
            len(trace.ops),
        ]
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            for value in trace.ops[start:end]:
                self._connect(value)
        for root in trace.final_roots.tolist():
            self.outside(root)
        closed = {repeat: loop.close(self.replacements) for repeat, loop in self.loops.items()}

        def loop_of(value: Value) -> Value | None:
            repeat = repeats.repeat_at(self.repeats, trace.reads[value][0])
            return None if repeat is None or value.op is Opcode.VIEW else closed[repeat]

        graph.fallible = [
            *[loop_of(x) or x for x in graph.fallible],
            *filter(None, map(loop_of, graph.checks)),
        ]
        graph.checks = [each for each in graph.checks if loop_of(each) is None]
        return with_replacements(graph, self.replacements)

    def _connect(self, value: Value) -> None:
        """For an op outside the loops."""
        inputs = list(value.inputs)
        if value.op is Opcode.CONCATENATE and len(inputs) >= repeats.FEWEST_ITERATIONS:
            (axis,), inputs = value.params_as(ir.Axes).axes, []
            for key, group in itertools.groupby(value.inputs, self._column_of):
                parts = list(group)
                roots = np.array([self.trace.reads[each][0] for each in parts])
                if key is not None and len(parts) > 2 and not np.diff(roots, 2).any():
                    inputs.append(self._joined(parts[0], roots, axis))
                else:
                    inputs += parts
            if len(inputs) < len(value.inputs):
                self.replacements[value] = Value(
                    value.op, tuple(inputs), value.params, value.shape, value.dtype
                )
        for each in inputs:
            if each in self.trace.reads:
                self.outside(self.trace.reads[each][0])

    def _column_of(self, part: Value) -> tuple[object, ...] | None:
        root, form, offset = self.trace.reads[part]
        repeat = repeats.repeat_at(self.repeats, root)
        return (
            None
            if repeat is None
            else (repeat, (root - repeat.start) % repeat.period, form, offset)
        )

    def _joined(self, first: Value, roots: Ints, axis: int) -> Value:
        """Parts of a concatenation that are all read as `first` is, as one view of a stack."""
        joined, count = self.rows(roots), len(roots)
        for view in _views_between(self.trace.value_of(int(roots[0])), first):
            strides, offset = view.params_as(ir.Strided)
            joined = ir.view(
                joined, (count, *view.shape), (math.prod(joined.shape[1:]), *strides), offset
            )
        shape, (step, *inner) = first.shape, row_major_strides(joined.shape)
        joined = ir.view(
            joined, (*shape[:axis], count, *shape[axis:]), (*inner[:axis], step, *inner[axis:])
        )
        return ir.reshaped(joined, (*shape[:axis], count * shape[axis], *shape[axis + 1 :]))


def _views_between(root: Value, value: Value) -> list[Value]:
    views = []
    while value is not root and value.op is Opcode.VIEW:
        views.append(value)
        value = value.inputs[0]
    return views[::-1]


class _Loop:
    """One repeat. Its body is made from the first iteration. A *place* is that of an op in it."""

    def __init__(self, roller: _Roller, repeat: Repeat) -> None:
        self._roller, self._repeat, trace = roller, repeat, roller.trace
        self._loop = OpenLoop(repeat.length)
        self._body: list[Value] = []
        self._carries: dict[tuple[int, int], Value] = {}  # by place and lag
        self._sequences: dict[tuple[object, ...], Value] = {}
        self._stacks: dict[int, Value] = {}  # these two hold placeholders, by place
        self._finals: dict[int, Value] = {}
        self._roots, offsets = repeat.table(trace, trace.roots), repeat.table(trace, trace.offsets)
        steps, columns = (offsets[1] - offsets[0]).tolist(), itertools.count()
        for value in trace.ops[repeat.start : repeat.start + repeat.period]:
            inputs = []
            for each, column in zip(value.inputs, columns, strict=False):
                views = _views_between(trace.value_of(int(self._roots[0, column])), each)
                step = steps[next(columns)] if value.op is Opcode.VIEW else 0
                if step and not views:
                    inputs.append(self._operand(column, [value], step))
                else:
                    inputs.append(self._operand(column, views, steps[column]))
            if value.op is Opcode.VIEW and step:
                new = self._moving_view(inputs[0], value, step) if views else inputs[0]
            elif value.op is Opcode.UPDATE and (step := steps[next(columns)]):
                new = self._moving_update(inputs[0], inputs[1], value.params_as(ir.Strided), step)
            else:
                new = Value(value.op, tuple(inputs), value.params, value.shape, value.dtype)
            if value.op is not Opcode.VIEW:
                self._loop.checks += [new] if value in roller.checks else []
                self._loop.fallible += [new] if value in roller.fallible else []
            self._body.append(new)

    def _operand(self, column: int, views: list[Value], step: int) -> Value:
        """`step` is how far the first view moves in each iteration."""
        roots, (start, period, _) = self._roots[:, column], self._repeat
        first = int(roots[0])
        is_invariant = bool((roots == first).all())
        if is_invariant and step:
            value, views = self._moving_window(first, views[0], step), views[1:]
        elif is_invariant:
            outer = self._roller.outside(first)
            value = self._loop.invariant(outer)
        elif roots[1] - first == period and roots[-1] >= start:
            lag, place = divmod(first - start, period)
            value = self._carry(place, -lag) if lag else self._body[place]
        else:
            value = self._row(("roots", roots.tobytes()), lambda: self._roller.rows(roots))
        if step and not is_invariant:
            value, views = self._moving_view(value, views[0], step), views[1:]
        for view in views:
            value = ir.view(value, view.shape, *view.params_as(ir.Strided))
        return value

    def _moving_view(self, value: Value, view: Value, step: int) -> Value:
        strides, offset = view.params_as(ir.Strided)
        windows = ir.view(value, (self._repeat.length, *view.shape), (step, *strides), offset)
        return Value(Opcode.GATHER, (windows, self._counter(0, 1)), None, view.shape, view.dtype)

    def _row(self, key: tuple[object, ...], make: Callable[[], Value]) -> Value:
        if key not in self._sequences:
            outer = make()
            self._sequences[key] = argument(outer.shape[1:], outer.dtype)
            self._loop.sequences[self._sequences[key]] = outer
        return self._sequences[key]

    def _moving_window(self, root: int, view: Value, step: int) -> Value:
        """If it has few gaps, the row is all the memory that the view spans, and needs no copy."""
        (strides, offset), length = view.params_as(ir.Strided), self._repeat.length
        reaches = [(n - 1) * stride for n, stride in zip(view.shape, strides, strict=True)]
        before, span = -sum(r for r in reaches if r < 0), sum(map(abs, reaches)) + 1
        has_gaps = span > 2 * math.prod(view.shape)
        layout: tuple[Shape, Shape, int] = (length, span), (step, 1), offset - before
        layout = ((length, *view.shape), (step, *strides), offset) if has_gaps else layout
        row = self._row((root, *layout), lambda: ir.view(self._roller.outside(root), *layout))
        return row if has_gaps else ir.view(row, view.shape, strides, before)

    def _counter(self, first: int, step: int) -> Value:
        numbers = first + step * np.arange(self._repeat.length, dtype=INT64)
        return self._row(("counter", first, step), lambda: ir.constant(numbers))

    def _moving_update(self, buffer: Value, part: Value, place: ir.Strided, step: int) -> Value:
        """A scatter of the longest pieces that lie alike in every iteration."""
        size, run = math.prod(buffer.shape), 1
        axes = [axis for axis in zip(part.shape, place.strides, strict=True) if axis[0] > 1]
        while axes and axes[-1][1] == run:
            run *= axes.pop()[0]
        width = math.gcd(run, size, step, place.offset, *[stride for _, stride in axes])
        if not math.prod(part.shape):
            return buffer
        starts = np.array(places_of([*axes, (run // width, width)], 0), INT64) // width
        index = ir.expanded(self._counter(place.offset // width, step // width), starts.shape)
        if len(starts) > 1:
            index = Value(Opcode.ADD, (index, ir.constant(starts)), None, starts.shape, INT64)
        inputs = (
            ir.reshaped(buffer, (size // width, width)),
            ir.reshaped(part, (len(starts), width)),
            index,
        )
        scattered = Value(Opcode.SCATTER, inputs, ir.Scatter(False), inputs[0].shape, buffer.dtype)
        return ir.reshaped(scattered, buffer.shape)

    def _carry(self, place: int, lag: int) -> Value:
        """The op at this place, so many iterations ago."""
        start, period, _ = self._repeat
        if (place, lag) not in self._carries:
            like, root = self._roller.trace.ops[start + place], start + place - lag * period
            self._carries[place, lag] = carry = argument(like.shape, like.dtype)
            before = self._roller.trace.ops[root] if root >= 0 else None
            is_alike = before is not None and (before.shape, before.dtype) == (
                like.shape,
                like.dtype,
            )
            self._loop.init[carry] = (
                self._roller.outside(root) if is_alike else ir.filled(0, like.shape, like.dtype)
            )
            if lag > 1:
                self._carry(place, lag - 1)
        return self._carries[place, lag]

    def stack(self, place: int) -> Value:
        like = self._body[place]
        return self._stacks.setdefault(
            place, argument((self._repeat.length, *like.shape), like.dtype)
        )

    def result(self, trip: int, place: int) -> Value:
        like = self._body[place]
        if trip == self._repeat.length - 1:
            return self._finals.setdefault(place, argument(like.shape, like.dtype))
        return _row_of(self.stack(place), trip)

    def close(self, replacements: dict[Value, Value]) -> Value:
        """The loop's value. Its results go into `replacements`."""
        loop, last = self._loop, self._repeat.length - 1
        for place in self._finals.keys() - self._stacks.keys():
            if (place, 1) not in self._carries:
                like = self._body[place]
                self._carries[place, 1] = carry = argument(like.shape, like.dtype)
                loop.init[carry] = ir.filled(0, like.shape, like.dtype)
        for (place, lag), carry in self._carries.items():
            loop.next[carry] = self._body[place] if lag == 1 else self._carries[place, lag - 1]
        loop.stacked = [self._body[place] for place in self._stacks]
        closed = loop.close()
        for place, stack in self._stacks.items():
            replacements[stack] = closed.stacks[self._body[place]]
        for place, final in self._finals.items():
            latest = self._carries.get((place, 1))
            replacements[final] = (
                closed.finals[latest] if latest else _row_of(self._stacks[place], last)
            )
        return closed.loop


def _row_of(stack: Value, number: int) -> Value:
    shape: Shape = stack.shape[1:]
    return ir.view(stack, shape, row_major_strides(shape), number * math.prod(shape))
