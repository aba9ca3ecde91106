"""A loop's body of small values, as code on single numbers, with the carries in registers."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen import operations
from wengert._compiler.backend.codegen.builder import Term, Variable, register_type
from wengert._compiler.backend.codegen.loop import Words
from wengert._compiler.backend.custom_calls import Matrix
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.nodes import LoopSite, Node
from wengert._compiler.backend.passes.ops import COSTS, POINTWISE, REDUCTIONS
from wengert._compiler.backend.passes.scalar_blocks import RENAMINGS, places_of, renamed
from wengert._compiler.ir import DType, Opcode, Value
from wengert._core.shapes import row_major_strides

LARGEST_VALUE = 64
# LLVM's time grows faster than the size of a block.
MOST_INSTRUCTIONS = 6000
# What a kernel of its own costs an op, in instructions on single numbers.
KERNEL_COST = 16
# Memory for the operands and the result of one op that needs them there.
SCRATCH_BYTES = 8 * 8 * LARGEST_VALUE

_OPS = {*POINTWISE, *RENAMINGS, *REDUCTIONS, *ir.INDEXED}
_OPS |= {Opcode.INPUT, Opcode.CONSTANT, Opcode.MATMUL, Opcode.CUSTOM_CALL}


def inline_work(loop: ir.Loop) -> float | None:
    """The instructions of one iteration, if the body is best run inline."""
    carries = [math.prod(shape) for shape, _, _ in loop.body.inputs[: loop.carries]]
    instructions = work = by_kernels = sum(carries) + 1
    for value in loop.body.live_values():
        size = math.prod(value.shape)
        if value.op not in _OPS or value.dtype not in ir.NATIVE_DTYPES or not size:
            return None
        if value.op is Opcode.INPUT:
            continue
        sizes = [size, *[math.prod(each.shape) for each in value.inputs]]
        if max(sizes[:1] + sizes[1 + (value.op in (Opcode.VIEW, Opcode.GATHER)) :]) > LARGEST_VALUE:
            return None
        if value.op in RENAMINGS or value.op is Opcode.CONSTANT:
            continue
        if value.op is Opcode.MATMUL:
            size *= value.inputs[0].shape[-1]
        elif value.op in REDUCTIONS:
            size = sizes[1]
        cost = COSTS.get(value.op, 1) if value.op is not Opcode.GATHER else 4
        instructions, work = instructions + size, work + size * cost
        by_kernels += KERNEL_COST + cost * math.ceil(size / 4)
    is_small = instructions <= MOST_INSTRUCTIONS and max(carries, default=0) <= LARGEST_VALUE
    rows_fit = all(math.prod(each.shape) <= LARGEST_VALUE for each in loop.body.outputs)
    return work if is_small and rows_fit and work <= by_kernels else None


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
            list(map(Variable, _InMemory(start, each.size, each.dtype)))
            for start, each in self._homes
        ]
        self.variables = [variable for carry in self._carries for variable in carry]
        self._known: dict[tuple[object, ...], Term] = {}

    def goes_on(self) -> Term:
        return functools.reduce(Term.__or__, [each.value for each in self._carries[0]])

    def iterate(self, rows: list[Term]) -> None:
        body, count, sequences = self._loop.body, self._loop.carries, self._loop.sequences
        inputs: list[Sequence[Term]] = [[each.value for each in carry] for carry in self._carries]
        for start, (shape, _, dtype) in zip(
            rows[:sequences] + self._invariants, body.inputs[count:], strict=True
        ):
            inputs.append(_InMemory(start, math.prod(shape), dtype))
        numbers: dict[Value, Sequence[Term]] = {}
        checks = set(body.checks)
        for value in body.live_values():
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
            for variable, term in zip(carry, numbers[after], strict=True):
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

    def _indexed(self, value: Value, operands: list[Sequence[Term]]) -> list[Term]:
        code, x, shape, dtype = self._code, operands[0], value.inputs[0].shape, value.dtype
        is_gather = value.op is Opcode.GATHER
        indices = operands[1 if is_gather else 2 :]
        start = x.start if is_gather and isinstance(x, _InMemory) else self._spilled(0, x, dtype)
        pointers = []
        for chosen in zip(*indices, strict=True):
            row = start
            for index, extent, stride in zip(chosen, shape, row_major_strides(shape), strict=False):
                index = (index < 0).select(index + extent, index)
                code.return_unless(index.compare("ult", extent), ir.Status.OP_FAILED)
                row = code.advance(row, index, stride * dtype.itemsize)
            width = math.prod(shape[len(indices) :])
            pointers += [code.advance(row, place, dtype.itemsize) for place in range(width)]
        element = register_type(dtype)
        if is_gather:
            return [code.load(pointer, element) for pointer in pointers]
        for pointer, term in zip(pointers, operands[1], strict=True):
            if value.params_as(ir.Scatter).accumulate:
                term = operations.apply(
                    Opcode.ADD, (code.load(pointer, element), term), dtype, dtype
                )
            code.store(pointer, term)
        return list(_InMemory(start, len(x), dtype))
