"""Writes a loop nest with explicit vectors along one of its axes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from wengert._compiler.backend.codegen import operations
from wengert._compiler.backend.codegen.builder import Code, Term, Variable, register_type
from wengert._compiler.backend.codegen.math import any_lane
from wengert._compiler.backend.passes.nodes import only_needed_for
from wengert._compiler.backend.passes.ops import (
    COSTS,
    POINTWISE,
    REDUCTIONS,
    SKIPPED_COST,
    BackendOp,
    NodeOp,
)
from wengert._compiler.ir import DType, Opcode

# A long float32 sum moves its partial sums to float64 after this many additions.
PARTIAL_TERMS = 128
# Loads with these strides from lane to lane read whole vectors, and shuffle them.
SHUFFLED_STRIDES = (-1, 2)
SCATTERS = frozenset({Opcode.SCATTER, BackendOp.SCATTER_ADD})


class LoopAccess(NamedTuple):
    """How the pointer of one memory access moves: with each loop, and from lane to lane."""

    dtype: DType
    strides: tuple[int, ...]  # in elements
    lane_stride: int


class Statement(NamedTuple):
    """A pointwise op, a reduction, or LITERAL, LOAD, GATHER, STORE, SCATTER or SCATTER_ADD."""

    op: NodeOp
    dtype: DType
    values: tuple[int, ...] = ()  # earlier statements
    access: int | None = None
    number: float = 0


class Nest(NamedTuple):
    """Its words are the trips of the outermost loop, whether the leftover lanes are to follow
    them, and a pointer for each access."""

    loops: tuple[int, ...]  # trips, outermost first
    vector_depth: int | None  # the loop that steps from vector to vector
    lanes: int
    last_lanes: int  # how many lanes count in the vector that follows that loop, or replaces it
    accesses: tuple[LoopAccess, ...]
    statements: tuple[Statement, ...]

    def write(self, code: Code) -> None:
        _NestEmitter(self, code)

    def with_open_trips(self) -> Nest:
        """The outermost trips come at run time, so nests of all lengths can share code."""
        if not self.loops or any(map(self.is_widened, self.statements)):
            return self
        return self._replace(loops=(0, *self.loops[1:]))

    def is_widened(self, statement: Statement) -> bool:
        """Whether this is a sum with a wider total than its terms."""
        return statement.op is Opcode.SUM and statement.dtype != self.terms_of(statement).dtype

    def terms_of(self, reduction: Statement) -> Statement:
        return self.statements[reduction.values[0]]

    def access_of(self, statement: Statement) -> LoopAccess:
        assert statement.access is not None
        return self.accesses[statement.access]

    def resting_depth(self, statement: Statement) -> int:
        """From this loop inwards, the statement's pointer stays where it is."""
        strides = self.access_of(statement).strides
        return max((depth + 1 for depth, stride in enumerate(strides) if stride), default=0)

    def blocked_depth(self) -> int:
        """The loop that has to run in blocks to keep partial sums short, or -1."""
        depths = range(len(self.loops))
        return max((d for d in depths if math.prod(self.loops[d:]) > PARTIAL_TERMS), default=-1)

    def runs_in_blocks(self, reduction: Statement) -> bool:
        return self.is_widened(reduction) and self.resting_depth(reduction) <= self.blocked_depth()

    def combines_in_memory(self, reduction: Statement) -> bool:
        """Whether each result is reached more than once, and so needs a starting value."""
        outer_strides = self.access_of(reduction).strides[: self.resting_depth(reduction)]
        return 0 in outer_strides or self.runs_in_blocks(reduction)


class _NestEmitter:
    """Hoists loads out of the loops that do not move them, and keeps totals in registers."""

    def __init__(self, nest: Nest, code: Code) -> None:
        self.nest, self.code = nest, code
        self.values: dict[int, Term] = {}
        self.totals: dict[int, Variable] = {}
        self.reductions = {i: s for i, s in enumerate(nest.statements) if s.op in REDUCTIONS}
        self.depth = len(nest.loops)
        self.hoisted = {
            i: nest.resting_depth(s)
            for i, s in enumerate(nest.statements)
            if s.op is BackendOp.LOAD and nest.resting_depth(s) < self.depth
        }
        self.arms = _costly_arms(nest.statements)
        pointers = [self.code.word(2 + i, "ptr") for i in range(len(nest.accesses))]
        self._loop(0, pointers, nest.last_lanes if nest.vector_depth is None else nest.lanes)

    def _loop(self, depth: int, pointers: list[Term], active: int) -> None:
        nest, code = self.nest, self.code
        if depth == self.depth:
            self._body(pointers, active)
            return
        for position in (i for i, level in self.hoisted.items() if level == depth):
            self.values[position] = self._load(nest.statements[position], pointers, active)
        in_blocks = [i for i, s in self.reductions.items() if nest.runs_in_blocks(s)]
        resting = [i for i, s in self.reductions.items() if nest.resting_depth(s) == depth]
        trips = code.word(0) if depth == 0 else code.integer(nest.loops[depth])

        with self._totals([i for i in resting if i not in in_blocks], pointers, active):
            if in_blocks and depth == nest.blocked_depth():
                block = PARTIAL_TERMS // math.prod(nest.loops[depth + 1 :])
                with code.loop(trips.blocks_of(block), list(self.totals.values())) as counter:
                    start = counter * block
                    starts = self._moved(pointers, depth, start)
                    with self._totals(in_blocks, starts, active):
                        self._repeat(depth, starts, (trips - start).at_most(block), active)
            else:
                self._repeat(depth, pointers, trips, active)
            if depth == nest.vector_depth and nest.last_lanes:
                totals = list(self.totals.values())
                with code.only_if(code.word(1) > 0, totals) if depth == 0 else nullcontext():
                    self._loop(depth + 1, self._moved(pointers, depth, trips), nest.last_lanes)

    def _repeat(self, depth: int, pointers: list[Term], trips: Term, active: int) -> None:
        with self.code.loop(trips, list(self.totals.values())) as counter:
            self._loop(depth + 1, self._moved(pointers, depth, counter), active)

    def _moved(self, pointers: list[Term], depth: int, steps: Term) -> list[Term]:
        return [
            self.code.advance(pointer, steps, access.strides[depth] * access.dtype.itemsize)
            for pointer, access in zip(pointers, self.nest.accesses, strict=True)
        ]

    @contextmanager
    def _totals(self, positions: list[int], pointers: list[Term], active: int) -> Iterator[None]:
        """Keep these reductions in registers meanwhile."""
        for position in positions:
            reduction = self.reductions[position]
            dtype = self.nest.terms_of(reduction).dtype
            start = identity(reduction.op, dtype) + 0
            total = self.code.literal(register_type(dtype), self.nest.lanes, start)
            self.totals[position] = Variable(total)
        yield
        for position in positions:
            total = self.totals.pop(position).value
            self._finish(self.reductions[position], total, pointers, active)

    def _body(self, pointers: list[Term], active: int) -> None:
        """One vector of every statement. Lanes past `active` compute on padding and go nowhere."""
        self._statements(range(len(self.nest.statements)), pointers, active)

    def _statements(self, positions: Sequence[int], pointers: list[Term], active: int) -> None:
        deferred = {i for at in positions for arm in self.arms.get(at, {}).values() for i in arm}
        for position in positions:
            if position not in deferred:
                for side, arm in self.arms.get(position, {}).items():
                    self._arm(self.nest.statements[position], side, arm, pointers, active)
                self._statement(position, pointers, active)

    def _arm(
        self, where: Statement, side: int, arm: list[int], pointers: list[Term], active: int
    ) -> None:
        """It is skipped if no lane takes it."""
        condition, last = self.values[where.values[0]], where.values[side]
        is_taken = (condition if side == 1 else ~condition).resized(self.nest.lanes, active)
        result = Variable(self.code.literal(register_type(where.dtype), self.nest.lanes, 0))
        with self.code.only_if(any_lane(is_taken), [result]):
            self._statements(arm, pointers, active)
            result.value = self.values[last]
        self.values[last] = result.value

    def _statement(self, position: int, pointers: list[Term], active: int) -> None:
        nest, values, statement = self.nest, self.values, self.nest.statements[position]
        op, dtype = statement.op, statement.dtype
        operands = [values[i] for i in statement.values]
        if op is BackendOp.LITERAL:
            element = register_type(dtype)
            values[position] = self.code.literal(element, nest.lanes, statement.number)
        elif op is BackendOp.LOAD:
            if position not in self.hoisted:
                values[position] = self._load(statement, pointers, active)
        elif op is BackendOp.STORE:
            self._store(statement, pointers, operands[0], active)
        elif op is Opcode.GATHER:
            values[position] = self._gather(statement, pointers, operands[0], active)
        elif op in SCATTERS:
            self._scatter(statement, pointers, operands[0], operands[1], active)
        elif position in self.totals:
            self._accumulate(statement, self.totals[position], active)
        elif op in REDUCTIONS:
            self._finish(statement, operands[0], pointers, active)
        else:
            source = nest.statements[statement.values[-1]].dtype
            values[position] = operations.apply(op, operands, source, dtype)

    def _accumulate(self, reduction: Statement, total: Variable, active: int) -> None:
        nest, op = self.nest, reduction.op
        origin, term = nest.terms_of(reduction), self.values[reduction.values[0]]
        if nest.vector_depth is not None and active < nest.lanes:
            term = term.resized(nest.lanes, active, identity(op, origin.dtype))
        elif op is Opcode.SUM and origin.op is Opcode.MUL and term.is_float:
            # Only here, where the order is free anyway: sqrt(x * x - y * y) must not turn to NaN.
            left, right = (self.values[i] for i in origin.values)
            total.value = left.multiply_add(right, total.value)
            return
        total.value = _combine(op, total.value, term, origin.dtype)

    def _finish(self, reduction: Statement, total: Term, pointers: list[Term], active: int) -> None:
        nest, op = self.nest, reduction.op
        across_lanes = nest.access_of(reduction).lane_stride == 0
        if across_lanes:
            terms = nest.terms_of(reduction).dtype
            total = total.resized(nest.lanes, active, identity(op, terms))
            while total.lanes > 1:
                half = total.lanes // 2
                halves = total.shuffle(range(half)), total.shuffle(range(half, 2 * half))
                total = _combine(op, *halves, terms)
            active = 1
        total = total.convert("fpext", register_type(reduction.dtype))
        if nest.combines_in_memory(reduction):
            old = self._load(reduction, pointers, active, total.lanes)
            # In the other order, LLVM makes a masked store of a maximum, which is slow.
            total = _combine(op, total, old, reduction.dtype)
        self._store(reduction, pointers, total, active)

    def _places(self, statement: Statement, pointers: list[Term]) -> tuple[Term, int, int]:
        """The first lane's address, and the elements and bytes from lane to lane."""
        assert statement.access is not None
        stride = self.nest.accesses[statement.access].lane_stride
        return pointers[statement.access], stride, stride * statement.dtype.itemsize

    def _load(
        self, statement: Statement, pointers: list[Term], active: int, lanes: int = 0
    ) -> Term:
        code, element, lanes = self.code, register_type(statement.dtype), lanes or self.nest.lanes
        pointer, stride, step = self._places(statement, pointers)
        if stride == 0:
            return code.load(pointer, element).splat(lanes)
        if stride == 1:
            return code.load(pointer, element, active).resized(lanes, active)
        if stride in SHUFFLED_STRIDES and active > 1:
            # Two vectors, from the first element to the last, and nothing beyond.
            starts = (0, active - 1) if stride > 0 else (1 - active, 1 - active)
            low, high = (
                code.load(code.advance(pointer, start, statement.dtype.itemsize), element, active)
                for start in starts
            )
            picked = [lane * stride - starts[0] for lane in range(active)]
            return low.shuffle([i + (i >= active) for i in picked], high).resized(lanes, active)
        return self._load_each([code.advance(pointer, i, step) for i in range(active)], element)

    def _load_each(self, places: list[Term], element: str) -> Term:
        vector = self.code.literal(element, self.nest.lanes, 0)
        for lane, place in enumerate(places):
            vector = vector.with_lane(lane, self.code.load(place, element))
        return vector

    def _store(self, statement: Statement, pointers: list[Term], value: Term, active: int) -> None:
        pointer, stride, step = self._places(statement, pointers)
        if stride == 1:
            self.code.store(pointer, value.resized(active, active))
            return
        for lane in range(active):
            self.code.store(self.code.advance(pointer, lane, step), value.lane(lane))

    def _shifted_together(
        self, statement: Statement, pointers: list[Term], shifts: Term
    ) -> list[Term] | None:
        """The pointers with this statement's shifted, if all its lanes have the same shift."""
        origin = self.nest.statements[statement.values[-1]]
        if origin.op is not BackendOp.LOAD or self.nest.access_of(origin).lane_stride:
            return None
        pointer = self._places(statement, pointers)[0]
        shifted = self.code.advance(pointer, shifts.lane(0), statement.dtype.itemsize)
        return [shifted] * len(pointers)

    def _shifted_apart(
        self, statement: Statement, pointers: list[Term], shifts: Term, active: int
    ) -> list[Term]:
        code, (pointer, _, step) = self.code, self._places(statement, pointers)
        size = statement.dtype.itemsize
        return [
            code.advance(code.advance(pointer, lane, step), shifts.lane(lane), size)
            for lane in range(active)
        ]

    def _gather(self, gather: Statement, pointers: list[Term], shifts: Term, active: int) -> Term:
        if together := self._shifted_together(gather, pointers, shifts):
            return self._load(gather, together, active)
        places = self._shifted_apart(gather, pointers, shifts, active)
        return self._load_each(places, register_type(gather.dtype))

    def _scatter(
        self, scatter: Statement, pointers: list[Term], part: Term, shifts: Term, active: int
    ) -> None:
        adds, dtype = scatter.op is BackendOp.SCATTER_ADD, scatter.dtype
        together = self._shifted_together(scatter, pointers, shifts)
        if together and self.nest.access_of(scatter).lane_stride:
            if adds:
                part = _combine(Opcode.SUM, self._load(scatter, together, active), part, dtype)
            self._store(scatter, together, part, active)
            return
        for lane, place in enumerate(self._shifted_apart(scatter, pointers, shifts, active)):
            value = part.lane(lane)
            if adds:
                value = _combine(Opcode.SUM, self.code.load(place, value.element), value, dtype)
            self.code.store(place, value)


def _costly_arms(statements: Sequence[Statement]) -> dict[int, dict[int, list[int]]]:
    """For each WHERE, by the number of the operand: the statements that only that one needs."""
    reads = Counter(i for statement in statements for i in statement.values)

    def operands(position: int) -> Sequence[int] | None:  # a load must precede later stores
        return statements[position].values if statements[position].op in POINTWISE else None

    found: dict[int, dict[int, list[int]]] = {}
    for position, where in enumerate(statements):
        for side in (1, 2) if where.op is Opcode.WHERE else ():
            arm = only_needed_for(where.values[side], operands, reads)
            if sum(COSTS.get(statements[i].op, 1) for i in arm) >= SKIPPED_COST:
                found.setdefault(position, {})[side] = sorted(arm)
    return found


def identity(reduction: NodeOp, dtype: DType) -> float:
    return operations.identity(REDUCTIONS[reduction], dtype)


def _combine(reduction: NodeOp, total: Term, term: Term, dtype: DType) -> Term:
    return operations.apply(REDUCTIONS[reduction], (total, term), dtype, dtype)
