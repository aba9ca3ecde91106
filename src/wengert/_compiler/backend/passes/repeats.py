"""Finds the stretches of a graph that a Python loop has left: the same ops, again and again.

Views count as part of the operand that reads them. So an operand is a *root*, a *form* that stands
for the chain of views on it, and the offset of the first view. In a repeat, the ops and forms are
the same in each iteration, and each root and offset moves by a fixed step.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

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
UNREAD_BYTES = 4 << 20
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
        self.duplicates: dict[Value, Value] = {}  # each with the earlier op that it equals
        reads, ops = self.reads, self.ops
        roles = dict.fromkeys(graph.fallible, 1) | dict.fromkeys(graph.checks, 2)
        forms: dict[Hashable, int] = defaultdict(itertools.count().__next__)
        constants: dict[Hashable, int] = defaultdict(itertools.count(FIRST_CONSTANT, -1).__next__)
        known: dict[Hashable, tuple[int, int, int]] = {}
        wholes, buffers = set(), set()  # the forms of roots, and the roots that are written to
        kinds, starts, operands = [], [], list[tuple[int, int, int]]()
        view, update, scatter = Opcode.VIEW, Opcode.UPDATE, Opcode.SCATTER
        # Two kinds of view count as ops. One is itself sliced, perhaps at a moving offset. The
        # other is a slice of a buffer, which a loop should stack in place of the whole buffer.
        sliced = {x.inputs[0] for x in values if x.op is view and x.params_as(ir.Strided).offset}
        for value in values:
            op, inputs = value.op, value.inputs
            params: Any = value.params
            if op is view:
                root, form, offset = reads[inputs[0]]
                if form not in wholes and value not in sliced:
                    reads[value] = root, forms[form, value.shape, params], offset
                    continue
                is_part = root in buffers and 4 * math.prod(value.shape) <= math.prod(
                    inputs[0].shape
                )
                if not is_part and value not in sliced:
                    reads[value] = root, forms[form, value.shape, params[0]], params[1]
                    continue
            given = list(map(reads.__getitem__, inputs))
            if op is view or op is update:  # its own offset counts as one more operand
                given.append((FIRST_CONSTANT, 0, params[1]))
                params = params[0]
            elif params is not None:
                params = key_of(params)
            wholes.add(whole := forms[value.shape, value.dtype, op if not inputs else None])
            if op is Opcode.CONSTANT or op is Opcode.INPUT:
                root = constants[whole, params] if op is Opcode.CONSTANT else -1 - params.position
                reads[value], self.sources[root] = (root, whole, 0), value
                continue
            head, own = (op, whole, params, len(given), roles.get(value)), (len(ops), whole, 0)
            reads[value] = first = own if op is view else known.setdefault((head, *given), own)
            if first is not own:
                self.duplicates[value] = ops[first[0]]
                continue
            if op is update or op is scatter:
                buffers.add(len(ops))
            kinds.append(forms[head])
            starts.append(len(operands))
            operands += given
            ops.append(value)
        flat = np.fromiter(itertools.chain.from_iterable(operands), np.int64, 3 * len(operands))
        self.roots, operand_forms, self.offsets = flat.reshape(-1, 3).T.copy()
        self.starts = np.array([*starts, len(operands)])
        # Equal kinds are only likely to have equal forms, which a repeat then checks.
        mixed = np.cumsum(np.append(0, operand_forms * (operand_forms * 7919 + 1)))
        self.kinds = np.array(kinds, np.int64) + (np.diff(mixed[self.starts]) << 32)
        self.forms = operand_forms
        results = [*graph.outputs, *graph.writes.values()]
        results += [each for each in roles if each.op is Opcode.VIEW]
        self.final_roots = np.array([reads[each][0] for each in results], np.int64)

    def value_of(self, root: int) -> Value:
        return self.ops[root] if root >= 0 else self.sources[root]

    def roots_after(self, end: int) -> Ints:
        """What the ops from `end` on, and the graph's results, read."""
        return np.concatenate([self.roots[self.starts[end] :], self.final_roots])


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
            best = _up_to_a_rare_read(trace, _with_least_carried(trace, best, found))
            found += [best] if _is_long(best) else []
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
    forms = run.table(trace, trace.forms)
    fits &= forms == forms[middle]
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
    return repeat if _is_long(repeat) else None


def _with_least_carried(trace: Trace, repeat: Repeat, earlier: list[Repeat]) -> Repeat:
    """A repeat may start in the middle of the Python loop's body, where more values are live."""
    start, period, length = repeat
    roots, counts = (
        repeat.table(trace, trace.roots),
        np.diff(trace.starts[start : start + period + 1]),
    )
    last = start + (length - 1) * period
    distances = last + np.repeat(np.arange(period), counts) - roots[-1]
    is_inner = (roots[-1] - roots[-2] == period) & (roots[-1] >= start)
    lives = np.zeros(period, np.int64)
    np.maximum.at(lives, (roots[-1, is_inner] - start) % period, distances[is_inner])
    # For each place, the bytes that a loop which started there would carry.
    changes = np.zeros((LONGEST_LAG + 3) * period, np.int64)
    sizes = np.array([_bytes(each) + 64 for each in trace.ops[start : start + period]])
    np.add.at(changes, np.arange(period) + 1, sizes)
    np.add.at(changes, np.minimum(np.arange(period) + lives + 1, len(changes) - 1), -sizes)
    carried = changes.cumsum().reshape(-1, period).sum(0)
    shift = int(carried.argmin())
    if carried[shift] < 0.7 * carried[0]:
        for count in (length, length - 1):
            shifted = Repeat(start + shift, period, count)
            kinds = trace.kinds[shifted.start : shifted.end]
            if len(kinds) == count * period and (kinds[period:] == kinds[:-period]).all():
                return _regular_part(trace, shifted, earlier) or repeat
    return repeat


def repeat_at(repeats: list[Repeat], root: int) -> Repeat | None:
    return next((each for each in repeats if each.start <= root < each.end), None)


def _up_to_a_rare_read(trace: Trace, repeat: Repeat) -> Repeat:
    """If a stack would be mostly unread, the loop ends with the first row that is read."""
    later = trace.roots_after(repeat.end)
    is_read = np.zeros((repeat.length, repeat.period), np.bool_)
    is_read.flat[later[(later >= repeat.start) & (later < repeat.end)] - repeat.start] = True
    length, reads = repeat.length, is_read.sum(0)
    for place in np.flatnonzero(is_read[:-1].any(0) & (3 * reads < length)).tolist():
        if repeat.length * _bytes(trace.ops[repeat.start + place]) > UNREAD_BYTES:
            length = min(length, int(is_read[:, place].argmax()) + 1)
    return repeat._replace(length=length)


def _bytes(value: Value) -> int:
    return math.prod(value.shape) * value.dtype.itemsize
