"""Turns each long run of arithmetic on a few numbers, as in an ODE solver, into a `ScalarBlock`.

That is a table with a row for each number computed, and is one node of the graph. It spares the
other passes thousands of nodes, and its repeated stretches can become loops.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wengert._compiler import ir
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.nodes import Access, Item, Node
from wengert._compiler.backend.passes.ops import POINTWISE, BackendOp, NodeOp
from wengert._compiler.ir import BOOL, FLOAT32, FLOAT64, DType, Opcode

# Values of up to this many elements are taken apart into numbers.
FEW_ELEMENTS = 4
# A shorter run gains more from the other passes than it costs them.
SHORTEST_BLOCK = 400
# The sources that a row can read. Those of the node's operands follow.
BLOCK, LITERALS = 0, 1
MAX_OPERANDS = 3

_DTYPES = frozenset({BOOL, FLOAT32, FLOAT64})  # a float64 holds each exactly
RENAMINGS = frozenset({Opcode.VIEW, Opcode.CONCATENATE, Opcode.UPDATE})
_OPS = POINTWISE | RENAMINGS | {Opcode.SUM}
_UNUSED = BLOCK, -1

Number = tuple[int, Any]  # a source, and a place in it or else the literal


class RowKind(NamedTuple):
    op: NodeOp
    operand_dtypes: tuple[DType, ...]
    dtype: DType


class ScalarBlock(NamedTuple):
    """Row i puts its result, as a float64, into element i of the node."""

    kinds: list[RowKind]
    rows: NDArray[np.int64]  # the number of a kind, then a source and a place for each operand
    literals: NDArray[np.float64]
    exported: list[int]  # the rows that other nodes read


class Run:
    """The values of one scalar block, in the order in which they were recorded."""

    def __init__(self, values: list[ir.Value]) -> None:
        self.values = values
        self.inputs: list[ir.Value] = []  # what they read of other values
        self.exported: set[ir.Value] = set()


def find_runs(graph: ir.Graph, values: list[ir.Value]) -> dict[ir.Value, Run]:
    """The run of each value that is in a scalar block and is needed outside it."""
    if len(values) < SHORTEST_BLOCK:
        return {}
    # A value's stage counts how often a path to it goes from a small value to a large one.
    # The small values of one stage need no large value that needs them, so they can be one node.
    stages: dict[ir.Value, int] = {}
    small: set[ir.Value] = set()
    by_stage: dict[int, list[ir.Value]] = defaultdict(list)
    for value in values:
        stage = 0
        if value.op in _OPS and _is_small(value, small):
            for source in value.inputs:
                if stages[source] > stage:
                    stage = stages[source]
            small.add(value)
            by_stage[stage].append(value)
        else:
            for source in value.inputs:
                stage = max(stage, stages[source] + (source in small))
        stages[value] = stage
    runs = [Run(members) for members in by_stage.values() if len(members) >= SHORTEST_BLOCK]
    return _connect(runs, values, graph.roots()) if runs else {}


def _is_small(value: ir.Value, small: set[ir.Value]) -> bool:
    if value.params and value.op is Opcode.VIEW and value.inputs[0] not in small:
        return False  # as an access pattern, it costs nothing
    return _fits(value) and (small.issuperset(value.inputs) or all(map(_fits, value.inputs)))


def _fits(value: ir.Value) -> bool:
    return value.dtype in _DTYPES and 0 < math.prod(value.shape) <= FEW_ELEMENTS


def _connect(runs: list[Run], values: list[ir.Value], roots: list[ir.Value]) -> dict[ir.Value, Run]:
    run_of = {value: run for run in runs for value in run.values}
    crossing = [root for root in roots if root in run_of]
    for value in values:
        home = run_of.get(value)
        for source in value.inputs:
            if (other := run_of.get(source)) is not home:
                if home is not None:
                    home.inputs.append(source)
                if other is not None:
                    crossing.append(source)
    for value in crossing:
        run_of[value].exported.add(value)
    return {value: run_of[value] for value in crossing}


def make_block(
    run: Run, accesses: Mapping[ir.Value, Access], algebra: Algebra
) -> dict[ir.Value, Access]:
    """Makes the node, and gives the run's exported values."""
    builder = _BlockBuilder()
    for value in dict.fromkeys(run.inputs):
        builder.take_in(value, accesses[value])
    starts = {}
    for value in run.values:
        builder.compute(value)
        if value in run.exported:
            starts[value] = builder.export(value)
    node = builder.finish()
    results = {}
    for value, start in starts.items():
        numbers = Access(node, access_patterns.dense(math.prod(value.shape)), start)
        results[value] = algebra.pointwise(Opcode.CAST, (numbers,), value.dtype)
    return results


class _BlockBuilder:
    def __init__(self) -> None:
        self.numbers: dict[ir.Value, list[Number]] = {}
        self.kinds: dict[tuple[NodeOp, DType, DType, int], int] = {}
        self.sources: dict[Node, int] = {}
        self.words: list[int] = []
        self.literals: list[float] = []
        self.exported: list[int] = []
        self.count = 0

    def take_in(self, value: ir.Value, access: Access) -> None:
        node, pattern, offset = access
        places = places_of(pattern, offset)
        if isinstance(node.params, np.ndarray):
            self.numbers[value] = [(LITERALS, float(node.params[place])) for place in places]
        else:
            source = self.sources.setdefault(node, LITERALS + 1 + len(self.sources))
            self.numbers[value] = [(source, place) for place in places]

    def compute(self, value: ir.Value) -> None:
        op, inputs, numbers = value.op, value.inputs, self.numbers
        if op in POINTWISE:
            key = op, value.dtype, inputs[-1].dtype, len(inputs)
            kind = self.kinds.setdefault(key, len(self.kinds))
            results = numbers[value] = []
            for operands in zip(*map(numbers.__getitem__, inputs), strict=True):
                results.append(self._row(kind, operands))
        elif op in RENAMINGS:
            numbers[value] = renamed(value, [numbers[each] for each in inputs])
        else:
            numbers[value] = self._sums(value)

    def _row(self, kind: int, operands: tuple[Number, ...]) -> Number:
        words = self.words
        words.append(kind)
        for source, place in operands:
            if source == LITERALS:  # one for each use, so that their places advance evenly
                self.literals.append(place)
                place = len(self.literals) - 1
            words += source, place
        words += _UNUSED * (MAX_OPERANDS - len(operands))
        self.count += 1
        return BLOCK, self.count - 1

    def _kind(self, op: NodeOp, dtype: DType, operands: int) -> int:
        return self.kinds.setdefault((op, dtype, dtype, operands), len(self.kinds))

    def _sums(self, value: ir.Value) -> list[Number]:
        (x,), axes = value.inputs, value.params_as(ir.Axes).axes
        kept = [axis not in axes for axis in range(len(x.shape))]
        places = places_of(access_patterns.packed(x.shape, kept), 0)
        add = self._kind(Opcode.ADD, x.dtype, 2)
        totals: dict[int, Number] = {}
        for place, term in zip(places, self.numbers[x], strict=True):
            totals[place] = self._row(add, (totals[place], term)) if place in totals else term
        return [totals[place] for place in range(len(totals))]

    def export(self, value: ir.Value) -> int:
        """The first of the adjacent rows that hold the value."""
        numbers = self.numbers[value]
        start = numbers[0][1]
        if numbers != [(BLOCK, start + i) for i in range(len(numbers))]:
            start = self.count
            for number in numbers:
                self._row(self._kind(BackendOp.COPY, value.dtype, 1), (number,))
        self.exported += range(start, start + len(numbers))
        return int(start)

    def finish(self) -> Node:
        kinds = [
            RowKind(op, (BOOL, source, source) if op is Opcode.WHERE else (source,) * count, dtype)
            for op, dtype, source, count in self.kinds
        ]
        rows = np.fromiter(self.words, np.int64, len(self.words)).reshape(self.count, -1)
        literals = np.array(self.literals or [0.0])
        pool = Node(Opcode.CONSTANT, (), literals.size, FLOAT64, literals)
        operands = tuple(node.read() for node in (pool, *self.sources))
        block = ScalarBlock(kinds, rows, literals, self.exported)
        return Node(BackendOp.SCALAR_BLOCK, operands, self.count, FLOAT64, block)


def places_of(axes: Iterable[tuple[int, int]], offset: int) -> list[int]:
    places = [offset]
    for extent, stride in axes:
        places = [place + step * stride for place in places for step in range(extent)]
    return places


def renamed(value: ir.Value, inputs: Sequence[Sequence[Item]]) -> list[Item]:
    """The elements of a view, an update or a concatenation, from those of its inputs."""
    if value.op is Opcode.CONCATENATE:
        outer = math.prod(value.shape[: value.params_as(ir.Axes).axes[0]])
        return [
            part[place]
            for i in range(outer)
            for part in inputs
            for place in range(i * len(part) // outer, (i + 1) * len(part) // outer)
        ]
    strides, offset = value.params_as(ir.Strided)
    shape = value.shape if value.op is Opcode.VIEW else value.inputs[1].shape
    places = places_of(zip(shape, strides, strict=True), offset)
    if value.op is Opcode.VIEW:
        return [inputs[0][place] for place in places]
    numbers = list(inputs[0])
    for place, number in zip(places, inputs[1], strict=True):
        numbers[place] = number
    return numbers
