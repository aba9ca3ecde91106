"""A graph for every length up to a capacity. The length is its last input.

Each array whose extent depends on the length is padded to the capacity. Loops run only the real
rows. Other ops compute the padding too, and it is masked wherever it could reach a real result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.ir import BOOL, FLOAT64, INT64, Opcode, Value
from wengert._compiler.lengths.matching import (
    Affine,
    Match,
    Mismatch,
    evaluated,
    has_same_params,
    quotient,
    require,
)
from wengert._core.shapes import Shape

_ALONG_ANY_AXIS = ir.ELEMENTWISE | {Opcode.WHERE, Opcode.CAST, Opcode.BARRIER, Opcode.RESULT}


class PaddedAxis(NamedTuple):
    """It may be a merger of three: (outer, rows, inner). The padding follows the rows."""

    position: int
    slope: int  # outer * inner
    rows: Affine
    inner: int | None  # None if the array does not change along the axis, so that any will do

    def row_size(self, shape: Shape) -> int:
        return (self.inner or self.slope) * math.prod(shape[self.position + 1 :])


class _Window(NamedTuple):
    """How a view lies in a padded array."""

    source: PaddedAxis
    inner: int | None  # of the view's own padded axis
    is_at_end: bool  # whether it is of the last rows, whose place is known only at run time


class Padding:
    def __init__(self, match: Match, graph: ir.Graph, inputs: Sequence[Any], capacity: int) -> None:
        """`inputs` has the `Affine` shape and strides of each input."""
        self._match, self._inputs, self._capacity = match, inputs, capacity
        self._length = ir.input_value(len(inputs), (), INT64)
        self._new: dict[Value, Value] = {}
        self._masks: dict[tuple[int, Affine, int], Value] = {}
        self.axes: dict[Value, PaddedAxis] = {}
        self.shortest = 2  # an extent of 1 broadcasts, and is squeezed
        for value in match.twins:
            self._new[value] = self._padded(value)
        require(self.shortest <= max(2, min(match.lengths)))
        require(not any(each in self.axes for each in graph.writes.values()))
        self.graph = ir.Graph()
        for layout, numbers in zip(graph.inputs, inputs, strict=True):
            self.graph.inputs.append(ir.Layout(*evaluated(numbers, capacity), layout.dtype))  # type: ignore[call-arg]
        self.graph.inputs.append(ir.Layout((), (), INT64))
        self.graph.outputs = [self._new[each] for each in graph.outputs]
        self.graph.writes = {place: self._new[each] for place, each in graph.writes.items()}
        self.graph.checks = [self._masked(each, True) for each in graph.checks]
        self.graph.fallible = [self._new[each] for each in graph.fallible]

    def _padded(self, value: Value) -> Value:
        op, varying = value.op, [n for n, x in enumerate(self._match.shapes[value]) if x.slope]
        require(len(varying) < 2)
        for position in varying:
            slope, intercept = self._match.shapes[value][position]
            rows = Affine(1, quotient(intercept, slope))
            self.axes[value] = PaddedAxis(position, slope, rows, None if slope > 1 else 1)
            self.shortest = max(self.shortest, min(2 - rows.intercept, min(self._match.lengths)))
        if op is Opcode.CONSTANT:
            return self._constant(value)
        if op in (Opcode.VIEW, Opcode.UPDATE) and value.inputs[0] in self.axes:
            return self._view(value) if op is Opcode.VIEW else self._update(value)
        require(has_same_params(self._match.twins[value], value))
        if op is Opcode.LOOP:
            return self._loop(value, value.params_as(ir.Loop))
        inputs = [self._new[each] for each in value.inputs]
        padded = [each for each in value.inputs if each in self.axes]
        if not varying and not padded:
            pass
        elif op is Opcode.INPUT:
            self._input(value)
        elif op is Opcode.VIEW:
            require(not value.params_as(ir.Strided).strides[varying[0]])
        elif op in ir.INDEXED:
            inputs = self._indexed(value)
        elif op in ir.REDUCTIONS and not varying:
            require(op not in (Opcode.ARGMAX, Opcode.ARGMIN) or self._is_in_order(padded[0]))
            inputs = [self._masked(padded[0], _identity(op, padded[0].dtype))]
        elif op is Opcode.MATMUL and not varying:
            inner = self._common_inner(padded)
            inputs = [self._masked(each, 0, inner) for each in value.inputs]
        elif op is Opcode.CONCATENATE and value.params_as(ir.Axes).axes == (*varying,):
            require(padded == [value.inputs[-1]] and self._is_in_order(padded[0]))
            self._set_inner(value, self.axes[value].slope)
        else:
            require(op in {*_ALONG_ANY_AXIS, *ir.REDUCTIONS, Opcode.MATMUL, Opcode.CONCATENATE})
            self._set_inner(value, self._common_inner(padded))
        return self._like(value, inputs, value.params)

    def _like(self, value: Value, inputs: Sequence[Value], params: ir.Params) -> Value:
        return Value(value.op, tuple(inputs), params, self._shape(value), value.dtype)

    def _shape(self, value: Value) -> Shape:
        return evaluated(self._match.shapes[value], self._capacity)  # type: ignore[no-any-return]

    def _set_inner(self, value: Value, inner: int | None) -> None:
        if value in self.axes and inner is not None:
            require(inner > 0 and self.axes[value].slope % inner == 0)
            self.axes[value] = self.axes[value]._replace(inner=inner)

    def _common_inner(self, values: Sequence[Value]) -> int | None:
        found = {self.axes[each].inner for each in values if each in self.axes} - {None}
        require(len(found) < 2)
        return next(iter(found), None)

    def _is_in_order(self, value: Value) -> bool:
        """Whether all the padding comes after all that is real."""
        return self.axes[value].inner in (None, self.axes[value].slope)

    def _at_run_time(self, number: Affine, shape: Shape = ()) -> Value:
        scaled = _apply(Opcode.MUL, self._length, number.slope)
        return ir.expanded(_apply(Opcode.ADD, scaled, number.intercept), shape)

    def _masked(self, value: Value, filling: Any, inner: int | None = None) -> Value:
        """With `filling`, a number or a value, in its padding."""
        new, axis = self._new[value], self.axes.get(value)
        if axis is None:
            return new
        extent, inner = new.shape[axis.position], inner or axis.inner or axis.slope
        if (key := (extent, axis.rows, inner)) not in self._masks:
            rows = ir.constant(
                np.arange(extent, dtype=INT64) // inner % axis.rows.at(self._capacity)
            )
            self._masks[key] = _apply(Opcode.LT, rows, self._at_run_time(axis.rows, rows.shape))
        strides = tuple(int(each == axis.position) for each in range(len(new.shape)))
        return _where(ir.view(self._masks[key], new.shape, strides), new, filling)

    def _input(self, value: Value) -> None:
        shape, strides = self._inputs[value.params_as(ir.Input).position]
        steps = [(x.slope, stride) for x, stride in zip(shape, strides, strict=True) if x.slope]
        require(len(steps) == 1 and not steps[0][1].slope)
        slope, stride = steps[0]
        # Its padding follows all that is real. The value of a strided input is its memory, flat.
        self._set_inner(value, slope * stride.intercept if len(value.shape) == 1 else slope)

    def _constant(self, value: Value) -> Value:
        twin = self._match.twins[value]
        if value in self.axes:  # only the positions along the axis can be told for other lengths
            for each in (twin, value):
                array, extent = each.params_as(np.ndarray), each.shape[self.axes[value].position]
                require(np.array_equal(array.ravel(), np.arange(extent)))
            self._set_inner(value, self.axes[value].slope)
            shape = self._shape(value)
            return ir.constant(np.arange(math.prod(shape)).astype(value.dtype).reshape(shape))
        if has_same_params(twin, value):
            return value
        factor, count, op = self._match.count_in(value)
        require(value.dtype.kind == "f" or (op is Opcode.MUL and factor.is_integer()))
        self.shortest = max(self.shortest, -count.intercept // count.slope + 1)
        size = ir.converted(self._at_run_time(count), FLOAT64)
        return ir.converted(_apply(op, ir.filled(factor, (), FLOAT64), size), value.dtype)

    def _strided(self, value: Value) -> tuple[tuple[Affine, ...], Affine]:
        return self._match.fit(self._match.twins[value].params, value.params)  # type: ignore[no-any-return]

    def _window(self, value: Value, part: Value) -> _Window:
        axis = self.axes[value.inputs[0]]
        for inner in (axis.inner,) if axis.inner else (axis.slope, 1):
            try:
                return self._window_in(axis._replace(inner=inner), value, part)
            except Mismatch:
                continue
        raise Mismatch

    def _window_in(self, source: PaddedAxis, value: Value, part: Value) -> _Window:
        """The source is a series of blocks, each of real rows and then padding. A view may step
        from block to block, and must keep to the real rows within one."""
        row = source.row_size(value.inputs[0].shape)
        block = Affine(row, source.rows.intercept * row)

        def within_block(number: Affine) -> int:
            return number.intercept - quotient(number.slope, row) * block.intercept

        strides, offset = self._strided(value)
        first = last = within_block(offset)
        along = None
        for extent, stride in zip(self._match.shapes[part], strides, strict=True):
            require(stride.slope or stride.intercept >= 0)
            if extent == (0, 1) or stride == (0, 0):
                continue
            if stride.slope:
                require(not extent.slope and not within_block(stride))
            elif extent.slope:
                along = extent, stride.intercept
            else:
                last += (extent.intercept - 1) * stride.intercept
        if along is None:
            require(first >= 0 or last < 0)
            rows = -(min(first, -last - 1) // row)
            self.shortest = max(self.shortest, rows - source.rows.intercept)
            return _Window(source, None, first < 0)
        (extent, step), inner = along, quotient(row, along[1])
        if quotient(extent.slope, inner) == 1:
            require(first >= 0 and last + (extent.intercept - 1) * step < block.intercept)
        else:
            require(first >= 0 and last < step and self.axes[part].rows == source.rows)
        return _Window(source, inner, False)

    def _places_at_end(self, value: Value, shape: Shape, window: _Window) -> Value:
        """The indices of a view's elements in its flat source."""
        strides, offset = evaluated(self._strided(value), self._capacity)
        places = np.full((), offset, INT64)
        for extent, stride in zip(shape, strides, strict=True):
            places = np.add.outer(places, np.arange(extent if stride else 1) * stride)
        row = window.source.row_size(value.inputs[0].shape)
        shift = self._at_run_time(Affine(row, -row * self._capacity), places.shape)
        return _apply(Opcode.ADD, ir.constant(places), shift)

    def _view(self, value: Value) -> Value:
        source, window = self._new[value.inputs[0]], self._window(value, value)
        self._set_inner(value, window.inner)
        shape = self._shape(value)
        if not window.is_at_end:
            return ir.view(source, shape, *evaluated(self._strided(value), self._capacity))
        places = self._places_at_end(value, shape, window)
        rows = Value(Opcode.GATHER, (_flat(source), places), None, places.shape, value.dtype)
        return ir.expanded(rows, shape)

    def _update(self, value: Value) -> Value:
        (base, part), window = value.inputs, self._window(value, value.inputs[1])
        self._set_inner(value, window.source.inner)
        old, new = self._new[base], self._new[part]
        if window.is_at_end:
            inputs = _flat(old), new, self._places_at_end(value, new.shape, window)
            flat = Value(Opcode.SCATTER, inputs, ir.Scatter(False), inputs[0].shape, value.dtype)
            return ir.reshaped(flat, old.shape)
        strided = ir.Strided(*evaluated(self._strided(value), self._capacity))
        if part in self.axes:
            require(window.inner and self.axes[part].inner in (None, window.inner))
            if self.axes[part].rows != window.source.rows:
                new = self._masked(part, ir.view(old, new.shape, *strided), window.inner)
        return self._like(value, (old, new), strided)

    def _indexed(self, value: Value) -> list[Value]:
        x, count = value.inputs[0], 1 if value.op is Opcode.GATHER else 2
        part, indices = value.inputs[1:count], value.inputs[count:]
        inner = self._common_inner([*part, *indices])
        inputs = [self._new[each] for each in (x, *part)]
        is_safe = inner is None and not part  # the padding repeats real indices
        inputs += [self._new[each] if is_safe else self._masked(each, 0, inner) for each in indices]
        if part and indices[0] in self.axes:
            require(value.params_as(ir.Scatter).accumulate)
            inputs[1] = self._masked(part[0], 0, inner)
        axis = self.axes.get(x)
        if axis is not None and axis.position >= len(indices):
            require(indices[0] not in self.axes)
            inner = self._common_inner([x, *part])
        elif axis is not None:
            require(self._is_in_order(x))
            index = inputs[count + axis.position]
            extent = self._at_run_time(self._match.shapes[x][axis.position], index.shape)
            index = _where(_apply(Opcode.LT, index, 0), _apply(Opcode.ADD, index, extent), index)
            inside = _apply(Opcode.GE, index, 0), _apply(Opcode.LT, index, extent)
            beyond = inputs[0].shape[axis.position]
            inputs[count + axis.position] = _where(
                _apply(Opcode.BITWISE_AND, *inside), index, beyond
            )
            inner = axis.slope if part else inner
        self._set_inner(value, inner)
        return inputs

    def _loop(self, value: Value, loop: ir.Loop) -> Value:
        first = self._match.twins[value].params_as(ir.Loop).length
        sequences = range(loop.carries, loop.carries + loop.sequences)
        padded = {n for n, each in enumerate(value.inputs) if each in self.axes}
        inputs = [self._new[each] for each in value.inputs]
        if first == loop.length:
            require(not padded)
            return ir.loop(loop, inputs)
        require(first and loop.length and padded == set(sequences))
        length = self._match.fit(first, loop.length)
        require(length.slope == 1)
        self.shortest = max(self.shortest, 1 - length.intercept)
        for n in sequences:
            if value.inputs[n].op is not Opcode.RESULT:  # whose padding is zero already
                inputs[n] = self._masked(value.inputs[n], 0)
        counted = loop.with_count(length.at(self._capacity))
        return ir.loop(counted, [*inputs, self._at_run_time(length)])


def _operand(x: Any, like: Value) -> Value:
    return x if isinstance(x, Value) else ir.filled(x, like.shape, like.dtype)


def _apply(op: Opcode, a: Value, b: Any) -> Value:
    return Value(op, (a, _operand(b, a)), None, a.shape, BOOL if op in ir.COMPARISONS else a.dtype)


def _where(condition: Value, a: Value, b: Any) -> Value:
    require(a.dtype in ir.NATIVE_DTYPES)
    return Value(Opcode.WHERE, (condition, a, _operand(b, a)), None, a.shape, a.dtype)


def _flat(x: Value) -> Value:
    return ir.reshaped(x, (math.prod(x.shape),))


def _identity(op: Opcode, dtype: ir.DType) -> Any:
    if op in (Opcode.SUM, Opcode.PROD):
        return int(op is Opcode.PROD)
    is_maximum = op in (Opcode.AMAX, Opcode.ARGMAX)
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if is_maximum else np.iinfo(dtype).max
    return not is_maximum if dtype.kind == "b" else -math.inf if is_maximum else math.inf
