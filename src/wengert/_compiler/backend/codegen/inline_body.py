"""A loop's body of small values, as code on single numbers, with the carries in registers."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen import operations
from wengert._compiler.backend.codegen.builder import Term, Variable, register_type
from wengert._compiler.backend.codegen.loop import Words
from wengert._compiler.backend.custom_calls import Matrix
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.nodes import LoopSite, Node, dependencies_first
from wengert._compiler.backend.passes.ops import COSTS, IN_PLACE, POINTWISE, REDUCTIONS
from wengert._compiler.backend.passes.scalar_blocks import RENAMINGS, places_of, renamed
from wengert._compiler.ir import BOOL, DType, Opcode, Value
from wengert._core.shapes import row_major_strides

LARGEST_VALUE = 64
# LLVM's time grows faster than the size of a block.
MOST_INSTRUCTIONS = 6000
# What a kernel of its own costs an op, in instructions on single numbers.
KERNEL_COST = 16
# Memory for the operands and the result of one op that needs them there.
SCRATCH_BYTES = 8 * 8 * LARGEST_VALUE

_OPS = {*POINTWISE, *RENAMINGS, *REDUCTIONS, *ir.INDEXED}
_OPS |= {Opcode.INPUT, Opcode.CONSTANT, Opcode.MATMUL, Opcode.CUSTOM_CALL, Opcode.BARRIER}


def _size(value: Value) -> int:
    return math.prod(value.shape)


def _is_large(value: Value) -> bool:
    """Such a value stays in memory. Only views, gathers and writes to a carry can use it."""
    return _size(value) > LARGEST_VALUE


def _memory_of(value: Value) -> Value:
    """The input or write whose memory a large value reshapes."""
    while value.op is Opcode.VIEW and _is_large(value):
        value = value.inputs[0]
    return value


def _in_order(body: ir.Graph) -> list[Value]:
    """Checks come first, and what reads a large carry comes before the write to it."""
    values, readers = body.live_values(), defaultdict(list)
    for value in values:
        if value.inputs and not _is_large(value) and _is_large(value.inputs[0]):
            readers[_memory_of(value.inputs[0])].append(value)

    def needs(value: Value) -> Sequence[Value]:
        is_write = value.op in IN_PLACE and _is_large(value)
        return (*value.inputs, *readers[_memory_of(value.inputs[0])]) if is_write else value.inputs

    return dependencies_first([*body.checks, *body.roots()], needs)


def _suits_memory(loop: ir.Loop, values: list[Value]) -> bool:
    """Whether each large value is an input, or the one current version of a carry."""
    current: dict[Value, int] = {}  # with the position of its input
    seen: set[Value] = set()
    for value in values:
        large = [each for each in value.inputs if _is_large(each)]
        if not seen.issuperset(value.inputs) or large not in ([], [*value.inputs[:1]]):
            return False
        seen.add(value)
        if isinstance(value.params, ir.Input):
            current[value] = value.params.position
        elif large:
            (source,), memory = large, _memory_of(large[0])
            is_reshaped = _is_reshape_of(source, memory)
            if value.op is Opcode.GATHER and not _is_large(value):
                fits = is_reshaped or _is_reshape_of(source.inputs[0], memory)
            else:
                fits = is_reshaped and value.op in (Opcode.VIEW, *IN_PLACE)
            if not fits or memory not in current:
                return False
            if value.op in IN_PLACE:
                current[value] = current.pop(memory)
                if current[value] >= loop.carries:
                    return False
        elif _is_large(value):
            return False
    return all(
        not _is_large(y)
        or (_is_reshape_of(y, _memory_of(y)) and current.get(_memory_of(y)) == n < loop.carries)
        for n, y in enumerate(loop.body.outputs)
    ) and not any(map(_is_large, loop.body.checks))


def _is_reshape_of(value: Value, memory: Value) -> bool:
    while value is not memory:
        if value.params != (row_major_strides(value.shape), 0) or _size(value) != _size(memory):
            return False
        value = value.inputs[0]
    return True


def inline_work(loop: ir.Loop) -> float | None:
    """The instructions of one iteration, if the body is best run inline."""
    values = _in_order(loop.body)
    if not all(x.op in _OPS and x.dtype in ir.NATIVE_DTYPES and _size(x) for x in values):
        return None
    instructions = work = by_kernels = 1
    for value in values:
        if value.op in RENAMINGS or not value.inputs:
            continue
        size, cost = _size(value), COSTS.get(value.op, 1)
        if value.op is Opcode.MATMUL:
            size *= value.inputs[0].shape[-1]
        elif value.op in REDUCTIONS or value.op is Opcode.SCATTER:
            size = _size(value.inputs[value.op is Opcode.SCATTER])
        cost = 4 if value.op in ir.INDEXED else cost
        instructions, work = instructions + size, work + size * cost
        by_kernels += KERNEL_COST + cost * math.ceil(size / 4)
    is_quicker = instructions <= MOST_INSTRUCTIONS and work <= by_kernels
    return work if is_quicker and _suits_memory(loop, values) else None


class _InMemory(Sequence[Term]):
    """The elements of an array, each loaded when it is first needed."""

    def __init__(self, start: Term, size: int, dtype: DType) -> None:
        self.start, self._size, self._dtype = start, size, dtype
        self._loaded: dict[int, Term] = {}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, place: int) -> Term:  # type: ignore[override]
        if place >= self._size:
            raise IndexError
        if place not in self._loaded:
            code, dtype = self.start.code, self._dtype
            pointer = code.advance(self.start, place, dtype.itemsize)
            self._loaded[place] = code.load(pointer, register_type(dtype))
        return self._loaded[place]


class InlineBody:
    def __init__(self, node: Node, memory: Memory, words: Words) -> None:
        self._code, (self._loop, results) = words.code, node.params_as(LoopSite)
        count = self._loop.carries
        self._scratch = words(memory.address(node))
        self._homes = [(words(memory.address(each)), each) for each in results[:count]]
        self._invariants = [
            words(memory.start_of(x)) for x in node.operands[count + self._loop.sequences :]
        ]
        self._carries = [
            []
            if each.size > LARGEST_VALUE
            else [*map(Variable, _InMemory(start, each.size, each.dtype))]
            for start, each in self._homes
        ]
        self.variables = [variable for carry in self._carries for variable in carry]
        self._known: dict[tuple[object, ...], Term] = {}

    def goes_on(self) -> Term:
        start, first = self._homes[0]
        terms = [each.value for each in self._carries[0]] or _InMemory(start, first.size, BOOL)
        return functools.reduce(Term.__or__, terms)

    def iterate(self, rows: list[Term]) -> None:
        body, count, sequences = self._loop.body, self._loop.carries, self._loop.sequences
        inputs: list[Sequence[Term]] = [
            [each.value for each in carry] or _InMemory(start, home.size, home.dtype)
            for carry, (start, home) in zip(self._carries, self._homes, strict=True)
        ]
        for start, (shape, _, dtype) in zip(
            rows[:sequences] + self._invariants, body.inputs[count:], strict=True
        ):
            inputs.append(_InMemory(start, math.prod(shape), dtype))
        numbers: dict[Value, Sequence[Term]] = {}
        checks = set(body.checks)
        for value in _in_order(body):
            if isinstance(value.params, ir.Input):
                numbers[value] = inputs[value.params.position]
            else:
                numbers[value] = self._computed(value, [numbers[each] for each in value.inputs])
            if value in checks:
                holds = functools.reduce(Term.__and__, numbers[value])
                self._code.return_unless(holds, ir.Status.CHECK_FAILED)
        for start, row in zip(rows[sequences:], body.outputs[count:], strict=True):
            self._store(start, numbers[row], row.dtype)
        for carry, after in zip(self._carries, body.outputs, strict=False):
            for variable, term in zip(carry, numbers[after], strict=False):
                variable.value = term

    def finish(self) -> None:
        for (start, result), carry in zip(self._homes, self._carries, strict=True):
            self._store(start, [each.value for each in carry], result.dtype)

    def _store(self, start: Term, terms: Sequence[Term], dtype: DType) -> None:
        for place, term in enumerate(terms):
            self._code.store(self._code.advance(start, place, dtype.itemsize), term)

    def _computed(self, value: Value, operands: list[Sequence[Term]]) -> Sequence[Term]:
        op, dtype = value.op, value.dtype
        if isinstance(value.params, np.ndarray):
            return [self._code.literal(register_type(dtype), 1, x) for x in value.params.flat]
        if op is Opcode.BARRIER:
            return operands[0]
        if op is Opcode.VIEW and _is_large(value):
            return operands[0]  # a gather applies its strides
        if op is Opcode.UPDATE and isinstance(x := operands[0], _InMemory) and _is_large(value):
            strides, offset = value.params_as(ir.Strided)
            places = places_of(zip(value.inputs[1].shape, strides, strict=True), offset)
            for place, term in zip(places, list(operands[1]), strict=True):
                self._code.store(self._code.advance(x.start, place, dtype.itemsize), term)
            return _InMemory(x.start, len(x), dtype)
        if op in RENAMINGS:
            return renamed(value, operands)
        if op in POINTWISE:
            source = value.inputs[-1].dtype
            return [self._apply(op, each, source, dtype) for each in zip(*operands, strict=True)]
        if op in REDUCTIONS:
            return self._reduced(value, operands[0])
        if op is Opcode.MATMUL:
            return self._product(value, *operands)
        if op is Opcode.CUSTOM_CALL:
            return self._custom_call(value, operands)
        return self._indexed(value, operands)

    def _apply(self, op: Opcode, terms: Sequence[Term], source: DType, dtype: DType) -> Term:
        names = [term.name for term in terms]
        if op is Opcode.MUL and (one := terms[0].like(1).name) in names:
            return terms[names[0] == one]
        if op is Opcode.POW and names[1] == terms[0].like(2).name:
            return self._apply(Opcode.MUL, (terms[0], terms[0]), source, dtype)
        key = op, source, dtype, *names
        if key not in self._known:
            self._known[key] = operations.apply(op, terms, source, dtype)
        return self._known[key]

    def _reduced(self, value: Value, terms: Sequence[Term]) -> list[Term]:
        shape, axes, dtype = value.inputs[0].shape, value.params_as(ir.Axes).axes, value.dtype
        places = places_of(
            access_patterns.packed(shape, [a not in axes for a in range(len(shape))]), 0
        )
        totals: dict[int, Term] = {}
        for place, term in zip(places, terms, strict=True):
            if place in totals:
                term = self._apply(REDUCTIONS[value.op], (totals[place], term), dtype, dtype)
            totals[place] = term
        return [totals[place] for place in range(len(totals))]

    def _product(self, value: Value, a: Sequence[Term], b: Sequence[Term]) -> list[Term]:
        *_, m, k = value.inputs[0].shape
        n, results = value.shape[-1], []
        for row in range(len(a) // k):
            for column in range(row // m * k * n, row // m * k * n + n):
                total = a[row * k] * b[column]
                for i in range(1, k):
                    total = a[row * k + i].multiply_add(b[column + i * n], total)
                results.append(total)
        return results

    def _spilled(self, slot: int, terms: Sequence[Term], dtype: DType) -> Term:
        start = self._code.advance(self._scratch, slot, 8 * LARGEST_VALUE)
        self._store(start, terms, dtype)
        return start

    def _custom_call(self, value: Value, operands: list[Sequence[Term]]) -> list[Term]:
        code, (_, _, generator, axis) = self._code, value.params_as(ir.CustomCall)
        values = value, *value.inputs
        starts = [self._spilled(n, x, values[n].dtype) for n, x in enumerate([[], *operands])]
        rows, columns = value.shape[axis], math.prod(value.shape[axis + 1 :])
        with code.loop(math.prod(value.shape[:axis])) as sample:
            matrices = []
            for start, each in zip(starts, values, strict=True):
                size = each.dtype.itemsize
                row_bytes = math.prod(each.shape[axis + 1 :]) * size
                first = code.advance(start, sample, each.shape[axis] * row_bytes)
                matrices.append(
                    Matrix(first, code.integer(row_bytes), code.integer(size), each.dtype, 1)
                )
            if verdict := generator.write(
                code, code.integer(rows), code.integer(columns), matrices
            ):
                code.return_unless(verdict, ir.Status.CHECK_FAILED)
        return list(_InMemory(starts[0], math.prod(value.shape), value.dtype))

    def _indexed(self, value: Value, operands: list[Sequence[Term]]) -> Sequence[Term]:
        code, x, source, dtype = self._code, operands[0], value.inputs[0], value.dtype
        is_gather, size = value.op is Opcode.GATHER, dtype.itemsize
        indices = operands[1 if is_gather else 2 :]
        strides, offset = row_major_strides(source.shape), 0
        if isinstance(x, _InMemory) and _is_large(source):
            start = x.start
            if source.op is Opcode.VIEW:
                strides, offset = source.params_as(ir.Strided)
        else:
            start = self._spilled(0, x, dtype)
        axes, pointers = list(zip(source.shape, strides, strict=True)), []
        for chosen in zip(*indices, strict=True):
            row = start
            for index, (extent, stride) in zip(chosen, axes, strict=False):
                index = (index < 0).select(index + extent, index)
                code.return_unless(index.compare("ult", extent), ir.Status.OP_FAILED)
                row = code.advance(row, index, stride * size)
            pointers += [
                code.advance(row, n, size) for n in places_of(axes[len(indices) :], offset)
            ]
        element = register_type(dtype)
        if is_gather:
            return [code.load(pointer, element) for pointer in pointers]
        for pointer, term in zip(pointers, list(operands[1]), strict=True):
            if value.params_as(ir.Scatter).accumulate:
                old = code.load(pointer, element)
                term = operations.apply(Opcode.ADD, (old, term), dtype, dtype)
            code.store(pointer, term)
        written = _InMemory(start, len(x), dtype)
        return written if _is_large(value) else list(written)
