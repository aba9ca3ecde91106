"""Code for a scalar block: a loop for each stretch that repeats, and straight code for the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wengert._compiler.backend.codegen import operations
from wengert._compiler.backend.codegen.builder import Code, Term, register_type
from wengert._compiler.backend.codegen.kernel import Launch
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.nodes import Node
from wengert._compiler.backend.passes.reroll import Stretch, Table, stretches
from wengert._compiler.backend.passes.scalar_blocks import BLOCK, LITERALS, ScalarBlock
from wengert._compiler.ir import FLOAT64, DType


def launch_scalar_block(node: Node, memory: Memory) -> list[Launch]:
    block = node.params_as(ScalarBlock)
    parts = list(stretches(block.rows))
    stored = np.zeros(len(block.rows), np.bool_)
    stored[block.exported] = True
    for part in parts:
        rows = _by_trip(block.rows, part)
        places = rows[..., 2::2]
        loaded = (rows[..., 1::2] == BLOCK) & (places >= 0) & ~_in_registers(rows, part)
        stored[places[loaded]] = True
    return [_StretchEmitter(node, memory, part).launch(stored) for part in parts]


def _by_trip(table: NDArray[Any], part: Stretch) -> Any:
    return table[part.start : part.end].reshape(part.trips, part.period, *table.shape[1:])


def _steps(rows: Table, part: Stretch) -> Table:
    """How far each operand's place moves with each trip."""
    places = rows[..., 2::2]
    steps: Table = places[1] - places[0] if part.trips > 1 else np.full_like(places[0], part.period)
    return steps


def _in_registers(rows: Table, part: Stretch) -> NDArray[np.bool_]:
    """For each operand, whether the same trip computes it."""
    in_block = (rows[0, :, 1::2] == BLOCK) & (rows[0, :, 2::2] >= part.start)
    found: NDArray[np.bool_] = in_block & (_steps(rows, part) == part.period)
    return found


class _StretchEmitter:
    """The kernel's words are its trips, and a pointer for each source and step."""

    def __init__(self, node: Node, memory: Memory, part: Stretch) -> None:
        self.node, self.memory, self.part = node, memory, part
        self.code, self.block = Code(), node.params_as(ScalarBlock)
        self.pointers: dict[tuple[int, int], tuple[int, Term]] = {}
        self.addresses: list[Address] = []
        self.loaded: dict[tuple[int, int, int], Term] = {}

    def launch(self, stored: NDArray[np.bool_]) -> Launch:
        code, part, block = self.code, self.part, self.block
        rows = _by_trip(block.rows, part)
        stored = np.any(_by_trip(stored, part), axis=0)
        columns = [c.tolist() for c in (rows[0], _steps(rows, part), _in_registers(rows, part))]
        results: list[Term] = []
        with code.loop(code.word(0)) as self.trip:
            for row, steps, in_register, is_stored in zip(*columns, stored, strict=True):
                kind, operands = block.kinds[row[0]], []
                for i, dtype in enumerate(kind.operand_dtypes):
                    source, place = row[2 * i + 1], row[2 * i + 2]
                    if in_register[i]:
                        operands.append(results[place - part.start])
                    else:
                        operands.append(self._load(source, place, steps[i], dtype))
                result = operations.apply(kind.op, operands, kind.operand_dtypes[-1], kind.dtype)
                if is_stored:
                    pointer = self._pointer(BLOCK, part.start + len(results), part.period)
                    code.store(pointer, operations.cast(result, kind.dtype, FLOAT64))
                results.append(result)
        work = part.period * part.trips
        return Launch(code.finish(), [part.trips, *self.addresses], work)

    def _load(self, source: int, place: int, step: int, dtype: DType) -> Term:
        if source == LITERALS:
            numbers = self.block.literals[place::step][: self.part.trips]
            if numbers.tobytes() == numbers[:1].tobytes() * len(numbers):
                return self.code.literal(register_type(dtype), 1, numbers[0])
        if (source, place, step) not in self.loaded:
            held = self._access(source)[0].dtype
            value = self.code.load(self._pointer(source, place, step), register_type(held))
            self.loaded[source, place, step] = operations.cast(value, held, dtype)
        return self.loaded[source, place, step]

    def _access(self, source: int) -> tuple[Node, int]:
        if source == BLOCK:
            return self.node, 0
        access = self.node.operands[source - LITERALS]
        return access.node, access.offset

    def _pointer(self, source: int, place: int, step: int) -> Term:
        code, (node, offset) = self.code, self._access(source)
        size = node.dtype.itemsize
        if (source, step) not in self.pointers:
            self.addresses.append(self.memory.address(node, offset + place))
            start = code.word(len(self.addresses), "ptr")
            self.pointers[source, step] = place, code.advance(start, self.trip, step * size)
        first, pointer = self.pointers[source, step]
        return code.advance(pointer, place - first, size)
