"""Finds the stretches of a graph that a Python loop has left: the same ops, again and again.

Views count as part of the operand that reads them. So an operand is a *root*, a *form* that stands
for the chain of views on it, and the offset of the first view. In a repeat, the ops and forms are
the same in each iteration, and each root and offset moves by a fixed step.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wengert._compiler import ir
from wengert._compiler.backend.passes.common_values import key_of
from wengert._compiler.ir import Opcode, Value

# A shorter loop gains more from being unrolled than the passes lose on it.
FEWEST_ITERATIONS, FEWEST_OPS = 8, 200
LONGEST_BODY = 20_000
# How many iterations back a value may come from, and still be carried.
LONGEST_LAG = 8
# A root that no rolled loop has stacked must be copied into a sequence, if it is this small.
JOINED_BYTES = 16_384
# A stack has a row for each iteration, though later ops may read only a few.
UNREAD_BYTES = 64 << 20
_PERIODS_TRIED, _PROBE = 32, 8
# Roots from 0 up are ops. Inputs count down from -1, and constants from here.
FIRST_CONSTANT = -(2**40)

Ints = NDArray[np.int64]


class Trace:
    """The ops of a graph in the order of their making, as arrays of numbers."""

    def __init__(self, graph: ir.Graph, values: list[Value]) -> None:
        self.ops: list[Value] = []
        self.sources: dict[int, Value] = {}  # the inputs and constants, by root
        self.reads: dict[Value, tuple[int, int, int]] = {}  # as an operand: root, form, offset
        reads, ops = self.reads, self.ops
        roles = dict.fromkeys(graph.fallible, 1) | dict.fromkeys(graph.checks, 2)
        forms: dict[Hashable, int] = {}
        constants: dict[Hashable, int] = {}
        kinds, starts, roots, offsets = [], [], [], []
        for value in values:
            op, params, inputs = value.op, value.params, value.inputs
            own: tuple[int, ...] = ()
            if op is Opcode.VIEW:
                (root, form, offset), (strides, start) = reads[inputs[0]], params  # type: ignore[misc]
                is_first = inputs[0].op is not Opcode.VIEW or (root >= 0 and ops[root] is inputs[0])
                key: Hashable = form, value.shape, strides, None if is_first else start
                if not (is_first and _is_slice_of_buffer(value)):
                    reads[value] = (
                        root,
                        forms.setdefault(key, len(forms)),
                        start if is_first else offset,
                    )
                    continue
                params, own = strides, (start,)
            elif op is Opcode.UPDATE:
                params, own = params[0], params[1:]  # type: ignore[assignment, index]
            elif params is not None and not isinstance(params, (ir.Axes, ir.Input)):
                params = key_of(params)  # type: ignore[assignment]
            whole = forms.setdefault((value.shape, value.dtype, op is Opcode.CONSTANT), len(forms))
            if not inputs and op is not Opcode.CALL:
                if isinstance(params, ir.Input):
                    root = -1 - params.position
                else:
                    root = constants.setdefault((whole, params), FIRST_CONSTANT - len(constants))
                reads[value], self.sources[root] = (root, whole, 0), value
                continue
            kind = [op, whole, params, roles.get(value)]
            starts.append(len(roots))
            for each in inputs:
                root, form, offset = reads[each]
                kind.append(form)
                roots.append(root)
                offsets.append(offset)
            if own:  # an op's own offset comes after its operands, with no root
                roots.append(FIRST_CONSTANT)
                offsets.append(own[0])
            kinds.append(forms.setdefault(tuple(kind), len(forms)))
            reads[value] = len(ops), whole, 0
            ops.append(value)
        self.kinds, self.starts = np.array(kinds), np.array([*starts, len(roots)])
        self.roots, self.offsets = np.array(roots, np.int64), np.array(offsets, np.int64)
        results = [*graph.outputs, *graph.writes.values()]
        results += [each for each in roles if each.op is Opcode.VIEW]
        self.final_roots = np.array([reads[each][0] for each in results], np.int64)

    def value_of(self, root: int) -> Value:
        return self.ops[root] if root >= 0 else self.sources[root]

    def roots_after(self, end: int) -> Ints:
        """What the ops from `end` on, and the graph's results, read."""
        return np.concatenate([self.roots[self.starts[end] :], self.final_roots])


def _is_slice_of_buffer(view: Value) -> bool:
    """Such a view is an op, so that a loop stacks it, and not each version of the buffer."""
    buffer = view.inputs[0]
    is_written = buffer.op is Opcode.UPDATE or buffer.op is Opcode.SCATTER
    return is_written and 4 * math.prod(view.shape) <= math.prod(buffer.shape)


class Repeat(NamedTuple):
    start: int
    period: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.length

    def table(self, trace: Trace, stream: Ints) -> Ints:
        """A row for each iteration, and a column for each operand."""
        return stream[trace.starts[self.start] : trace.starts[self.end]].reshape(self.length, -1)


def find_repeats(trace: Trace) -> list[Repeat]:
    """They are in order, and do not overlap."""
    kinds = trace.kinds
    found: list[Repeat] = []
    done = probe = 0
    while probe < len(kinds):
        best = None
        for run in _runs_through(kinds, done, probe):
            if best is None or _saving(run) > 1.1 * _saving(best):
                repeat = _regular_part(trace, run, found)
                if repeat is not None and (best is None or _saving(repeat) > _saving(best)):
                    best = repeat
        if best is None:
            probe += max(FEWEST_OPS // 4, (probe - done) // 8)
        else:
            found.append(best)
            done = probe = best.end
    return found


def _saving(repeat: Repeat) -> int:
    return repeat.period * (repeat.length - 1)


def _is_long(repeat: Repeat) -> bool:
    return repeat.length >= FEWEST_ITERATIONS and repeat.period * repeat.length >= FEWEST_OPS


def _runs_through(kinds: Ints, earliest: int, probe: int) -> Iterator[Repeat]:
    """The long stretches with repeating kinds that hold the probe, by rising period."""
    longest = min(LONGEST_BODY, (len(kinds) - earliest) // FEWEST_ITERATIONS)
    periods = np.arange(1, min(longest, (len(kinds) - probe - _PROBE) // 3) + 1)
    for place in range(probe, probe + _PROBE if len(periods) else 0):
        for trip in (1, 2, 3):
            periods = periods[kinds[place + trip * periods] == kinds[place]]
    last_end = 0
    for number, period in enumerate(periods.tolist()):
        # Multiples of a short period find the same stretch, unless an outer loop makes it longer.
        if number >= _PERIODS_TRIED and probe + 3 * period < last_end:
            continue
        differs = np.flatnonzero(kinds[earliest:-period] != kinds[earliest + period :]) + earliest
        after = int(np.searchsorted(differs, probe))
        start = int(differs[after - 1]) + 1 if after else earliest
        end = int(differs[after]) + period if after < len(differs) else len(kinds)
        last_end = max(last_end, end)
        if _is_long(run := Repeat(start, period, (end - start) // period)):
            yield run
        if number >= 8 * _PERIODS_TRIED:
            return


def _regular_part(trace: Trace, run: Repeat, earlier: list[Repeat]) -> Repeat | None:
    """The iterations around the middle that can be one loop."""
    roots, offsets = run.table(trace, trace.roots), run.table(trace, trace.offsets)
    middle, period = run.length // 2, run.period
    trips = (np.arange(run.length) - middle)[:, None]
    steps = roots[middle] - roots[middle - 1]
    is_constant = roots[middle] <= FIRST_CONSTANT
    fits = (roots == roots[middle] + trips * steps) | is_constant
    fits &= offsets == offsets[middle] + trips * (offsets[middle] - offsets[middle - 1])
    lags = (run.start + (middle + 1) * period - 1 - roots[middle]) // period
    is_inner = (roots[middle] >= 0) & (steps == period) & (lags <= min(LONGEST_LAG, middle - 1))
    joined = is_constant & (roots != roots[middle]).any(0)
    for column in np.flatnonzero((steps != 0) & ~is_inner & ~is_constant).tolist():
        maker = repeat_at(earlier, int(roots[middle, column]))
        if maker is not None and steps[column] % maker.period == 0:
            fits[:, column] &= (roots[:, column] >= maker.start) & (roots[:, column] < maker.end)
        else:
            joined[column] = True
    copied = {root: trace.value_of(root) for root in roots[middle, joined].tolist()}
    if any(_bytes(each) > JOINED_BYTES for each in copied.values()):
        return None
    if 4 * sum(root > FIRST_CONSTANT for root in copied) > period:
        return None

    unfit = np.flatnonzero(~fits.all(1))
    first = int(unfit[unfit <= middle].max(initial=-1)) + 1
    end = int(unfit[unfit > middle].min(initial=run.length))
    # All but the carries must be there before the loop.
    latest = int(roots[first:end][:, ~is_inner].max(initial=-1))
    first = max(first, (latest - run.start) // period + 1)
    repeat = Repeat(run.start + first * period, period, end - first)
    return repeat if _is_long(repeat) and _unread_bytes(trace, repeat) <= UNREAD_BYTES else None


def repeat_at(repeats: list[Repeat], root: int) -> Repeat | None:
    return next((each for each in repeats if each.start <= root < each.end), None)


def _unread_bytes(trace: Trace, repeat: Repeat) -> int:
    later = trace.roots_after(repeat.end)
    is_read = np.zeros((repeat.length, repeat.period), np.bool_)
    is_read.flat[later[(later >= repeat.start) & (later < repeat.end)] - repeat.start] = True
    return sum(
        int((~is_read[:, place]).sum()) * _bytes(trace.ops[repeat.start + place])
        for place in np.flatnonzero(is_read[:-1].any(0)).tolist()
    )


def _bytes(value: Value) -> int:
    return math.prod(value.shape) * value.dtype.itemsize
