"""Describes a fused group as loops and statements, and chooses the loops' order and width."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen import loop_nest
from wengert._compiler.backend.codegen.kernel import Launch, Words, in_parts, part_count, ranges
from wengert._compiler.backend.codegen.loop_nest import SCATTERS, LoopAccess, Nest, Statement
from wengert._compiler.backend.passes import access_patterns, nodes
from wengert._compiler.backend.passes.access_patterns import AccessPattern, dense
from wengert._compiler.backend.passes.algebra import literal
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.fusion import Group
from wengert._compiler.backend.passes.nodes import Access, Node
from wengert._compiler.backend.passes.ops import ADDRESSING, COSTS, REDUCTIONS, BackendOp, NodeOp
from wengert._compiler.ir import DType, Opcode
from wengert._core.shapes import Shape

# For each element that is not next to the one before. A reduction loads and stores.
_LANE_CYCLES: dict[NodeOp, float] = {BackendOp.LOAD: 1.5, Opcode.GATHER: 1.5, BackendOp.STORE: 2.5}
_BYTES_PER_CYCLE = 24
# Partial results must be few beside the steps that make them.
_STEPS_PER_PARTIAL = 8
# In a loop's body, all nests of this many steps are shared. Each thread's half of the arrays then
# stays in its cache, where sharing only the costly nests would move them back and forth.
SHARED_IN_LOOPS = 4000
# Vectors may run across rows of up to this many elements, with the loops over a row inside.
SHORT_ROW = 64
_Patterns = tuple[tuple[DType, AccessPattern], ...]


def launch_nest(describer: Describer, vector_bytes: int, is_body: bool) -> list[Launch]:
    group, memory = describer.group, describer.memory
    nest, trips, work = describer.plan(describer.accesses, vector_bytes)
    addresses = list(map(memory.start_of, describer.accesses))
    reductions = {nest.statements[i]: node for i, node in describer.reductions.items()}
    # Each part needs a result of its own for a reduction over the outermost loop.
    across = {s: node for s, node in reductions.items() if nest.access_of(s).strides[:1] == (0,)}
    least = 2 if is_body and group.count >= SHARED_IN_LOOPS else 1
    parts = ranges(trips, _part_count(nest, work, group.count, across.values(), least))
    if len(parts) == 1:
        across = {}
    reserved = memory.partial_results([*across.values()], len(parts))
    partials = dict(zip(across, reserved, strict=True))

    before, after = [], []
    for statement, node in reductions.items():
        places = partials.get(statement, [memory.address(node)])
        if nest.combines_in_memory(statement):
            count = (places[-1].offset - places[0].offset) // node.dtype.itemsize + node.size
            before.append(_fill(node.op, node.dtype, places[0], count, vector_bytes))
        if statement in partials:
            after += launch_combination(node.op, node, places, memory, vector_bytes)
    own_places = {statement.access: places for statement, places in partials.items()}
    calls = []
    for number, part in enumerate(parts):
        words: Words = [len(part), part.stop == trips]
        for i, (address, access) in enumerate(zip(addresses, nest.accesses, strict=True)):
            if i in own_places:
                address = own_places[i][number]
            elif number:
                address = address.plus(part.start * access.strides[0] * access.dtype.itemsize)
            words.append(address)
        calls.append(words)
    return [*before, in_parts(nest, calls, work), *after]


def _part_count(nest: Nest, work: float, steps: int, partial: Iterable[Node], least: int) -> int:
    if any(statement.op in SCATTERS for statement in nest.statements):
        return 1
    moved = sum(access.dtype.itemsize for access in nest.accesses if access.lane_stride) * steps
    count = max(least, part_count(work + moved / _BYTES_PER_CYCLE))
    results = sum(node.size for node in partial)
    return min(count, steps // (_STEPS_PER_PARTIAL * results)) if results else count


def launch_combination(
    op: NodeOp, node: Node, partials: list[Address], memory: Memory, vector_bytes: int
) -> list[Launch]:
    """Reduces evenly spaced partial results to the node's."""
    dtype, count, place = node.dtype, len(partials), memory.address(node)
    step = (partials[1].offset - partials[0].offset) // dtype.itemsize
    read, written = (access_patterns.merged([(count, s), (node.size, 1)]) for s in (step, 0))
    statements = (Statement(BackendOp.LOAD, dtype, access=0), Statement(op, dtype, (0,), 1))
    patterns = (dtype, read), (dtype, written)
    nest, trips, work = _plan(count * node.size, patterns, statements, vector_bytes)
    launches = [Launch(nest, [trips, 1, partials[0], place], work)]
    if nest.combines_in_memory(statements[1]):
        launches.insert(0, _fill(op, dtype, place, node.size, vector_bytes))
    return launches


def _fill(op: NodeOp, dtype: DType, place: Address, count: int, vector_bytes: int) -> Launch:
    start = loop_nest.identity(op, dtype) + 0  # a sum starts from 0.0, not -0.0
    number = Statement(BackendOp.LITERAL, dtype, number=start)
    statements = (number, Statement(BackendOp.STORE, dtype, (0,), 0))
    nest, trips, work = _plan(count, ((dtype, dense(count)),), statements, vector_bytes)
    return Launch(nest, [trips, 1, place], work)


class Describer:
    """A group's statements, and its distinct accesses to memory."""

    def __init__(self, group: Group, memory: Memory) -> None:
        self.group, self.memory = group, memory
        self.accesses: list[Access] = []
        self.statements: list[Statement] = []
        self.reductions: dict[int, Node] = {}
        self._pointers: dict[tuple[Address, DType, AccessPattern], int] = {}
        self._loaded: dict[Access, int] = {}
        self._computed: dict[Node, int] = {}
        for node in group.nodes:
            self._describe(node, node in group.stored)

    def plan(self, accesses: Sequence[Access], vector_bytes: int) -> tuple[Nest, int, float]:
        patterns = tuple([(access.node.dtype, access.pattern) for access in accesses])
        return _plan(self.group.count, patterns, tuple(self.statements), vector_bytes)

    def _describe(self, node: Node, stored: bool) -> None:
        op, dtype = node.op, node.dtype
        first = 1 if op in ADDRESSING else 0
        values = tuple([self._value(node, i) for i in range(first, len(node.operands))])
        if op in REDUCTIONS:
            self.reductions[self._add(Statement(op, dtype, values, self._place(node)))] = node
        elif op is Opcode.UPDATE:
            self._add(Statement(BackendOp.STORE, dtype, values, self._place(node)))
        elif isinstance(node.params, ir.Scatter):
            op = BackendOp.SCATTER_ADD if node.params.accumulate else Opcode.SCATTER
            self._add(Statement(op, dtype, values, self._place(node)))
        else:
            source = self._access(node.operands[0]) if op is Opcode.GATHER else None
            result = self._computed[node] = self._add(Statement(op, dtype, values, source))
            if stored:
                self._add(Statement(BackendOp.STORE, dtype, (result,), self._place(node)))

    def _place(self, node: Node) -> int:
        return self._access(Access(node, node.pattern, node.offset))

    def _add(self, statement: Statement) -> int:
        self.statements.append(statement)
        return len(self.statements) - 1

    def _value(self, node: Node, position: int) -> int:
        access = node.operands[position]
        if access.node in self._computed and nodes.streams(node, position):
            return self._computed[access.node]
        if access not in self._loaded:
            dtype = access.node.dtype
            number = literal(access) if dtype in ir.NATIVE_DTYPES else None
            # Other constants are loaded, so that nests which differ only in them share code.
            if number in (0, 1) and not np.signbit(number):
                statement = Statement(BackendOp.LITERAL, dtype, number=number)
            else:
                statement = Statement(BackendOp.LOAD, dtype, access=self._access(access))
            self._loaded[access] = self._add(statement)
        return self._loaded[access]

    def _access(self, access: Access) -> int:
        address, dtype = self.memory.start_of(access), access.node.dtype
        position = self._pointers.setdefault((address, dtype, access.pattern), len(self.accesses))
        if position == len(self.accesses):
            self.accesses.append(access)
        return position


@lru_cache(maxsize=1024)
def _plan(
    count: int, patterns: _Patterns, statements: tuple[Statement, ...], vector_bytes: int
) -> tuple[Nest, int, float]:
    """The nest, the trips of its outermost loop, and its work."""
    cuts = access_patterns.cuts_of(*[pattern for _, pattern in patterns])
    extents = access_patterns.extents_of(cuts, count) or (1,)
    strides = [access_patterns.strides_of(pattern, extents) for _, pattern in patterns]
    sizes = [s.dtype.itemsize for s in statements if s.dtype.kind == "f"]
    sizes = sizes or [max(4, s.dtype.itemsize) for s in statements]
    native = max(2, vector_bytes // max(4, min(sizes)))
    free = BackendOp.LITERAL, BackendOp.COPY
    weight = sum(COSTS.get(s.op, 1) for s in statements if s.op not in free)

    def cycles(axis: int) -> float:
        vectors = -(-extents[axis] // native)
        per_row = 2.0 + vectors * weight
        for statement in statements:
            stride = 1 if statement.access is None else strides[statement.access][axis]
            if _by_lane(statement, stride):
                per_row += extents[axis] * _LANE_CYCLES.get(statement.op, 4)
            elif stride == 0 and statement.op in REDUCTIONS:
                per_row += 2 * math.log2(native) + 2
        return per_row / extents[axis]

    # Of repeated indices the last must win, so a scatter keeps the order of its steps.
    in_order = any(s.op in SCATTERS for s in statements)
    axes = list(range(len(extents)))
    inner = axes[-1] if in_order else min(reversed(axes), key=cycles)
    work = cycles(inner) * count
    accessing = [(s, strides[s.access]) for s in statements if s.access is not None]
    by_lane = any(_by_lane(statement, steps[inner]) for statement, steps in accessing)
    by_lane = by_lane or any(s.op is Opcode.POW for s in statements)
    shifted_apart = any(_shifts_vary(s, statements, strides, inner) for s in statements)
    lanes = _lanes(extents[inner], native, math.inf if by_lane or shifted_apart else weight, count)

    trips, rest = divmod(extents[inner], lanes)
    has_vector_loop = extents[inner] > lanes
    # A sum across lanes is cheap only once in a long while.
    sums_across = any(
        s.op in REDUCTIONS and not steps[inner] and any(steps[inner:]) for s, steps in accessing
    )
    if not has_vector_loop:
        axes.remove(inner)
    elif sums_across or math.prod(extents[inner + 1 :]) > SHORT_ROW:
        axes.append(axes.pop(inner))
    loops = tuple(trips if axis == inner else extents[axis] for axis in axes)
    accesses = []
    for (dtype, _), each in zip(patterns, strides, strict=True):
        steps = tuple(each[axis] * lanes if axis == inner else each[axis] for axis in axes)
        accesses.append(LoopAccess(dtype, steps, each[inner]))
    last, depth = (rest, axes.index(inner)) if has_vector_loop else (extents[inner], None)
    nest = Nest(loops, depth, lanes, last, tuple(accesses), statements)
    return nest.with_open_trips(), loops[0] if loops else 1, work


def _shifts_vary(
    statement: Statement, statements: Sequence[Statement], strides: list[Shape], axis: int
) -> bool:
    """Whether this is a gather or a scatter whose index changes along the axis."""
    if statement.op is not Opcode.GATHER and statement.op not in SCATTERS:
        return False
    shifts = statements[statement.values[-1]]
    return shifts.op is not BackendOp.LOAD or strides[shifts.access or 0][axis] != 0


def _by_lane(statement: Statement, stride: int) -> bool:
    is_shuffled = stride in loop_nest.SHUFFLED_STRIDES and statement.op is BackendOp.LOAD
    return stride not in (0, 1) and not is_shuffled


def _lanes(extent: int, native: int, weight: float, count: int) -> int:
    """Several registers a step hide latency and loop overhead, but take longer to compile."""
    registers = 8 if weight <= 8 else 4 if weight <= 20 else 2 if weight <= 100 else 1
    if count < 2048:
        registers = min(registers, 2)
    if extent <= registers * native:
        return 1 << (extent - 1).bit_length()
    return native * (min(registers, 4) if count >= 2048 else 1)
