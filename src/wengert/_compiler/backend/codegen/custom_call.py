"""How a routine's kernel is told of its stacks of matrices, and how it reaches their elements.

Its words are the result's three extents, and then for the result and each operand an address and
three strides in bytes.
"""

from __future__ import annotations

from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Code, Term, register_type
from wengert._compiler.backend.codegen.kernel import ranges
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.nodes import DType, Node

BATCH, ROWS, COLUMNS = range(3)


class Matrix(NamedTuple):
    start: Term
    row_stride: Term
    column_stride: Term
    element: str

    @property
    def transposed(self) -> Matrix:
        return self._replace(row_stride=self.column_stride, column_stride=self.row_stride)

    def place(self, row: Term, column: Term) -> Term:
        return self.start.code.advance(
            self.start, row * self.row_stride + column * self.column_stride
        )

    def __call__(self, row: Term, column: Term, lanes: int = 1) -> Term:
        return self.start.code.load(self.place(row, column), self.element, lanes)

    def set(self, row: Term, column: Term, value: Term) -> None:
        self.start.code.store(self.place(row, column), value)


def matrices(code: Code, sample: Term, count: int, dtype: DType) -> list[Matrix]:
    """One matrix of the result, and of each of the first `count - 1` operands."""
    found = []
    for first in range(3, 3 + 4 * count, 4):
        start = code.advance(code.word(first, "ptr"), sample * code.word(first + 1))
        strides = code.word(first + 2), code.word(first + 3)
        found.append(Matrix(start, *strides, register_type(dtype)))
    return found


def words_in_parts(
    node: Node, memory: Memory, axis: int, count: int, unit: int = 1
) -> list[list[int | Address]]:
    """The words of up to `count` calls, which divide an axis in whole units."""
    shapes, size = node.detail.shapes, node.dtype.itemsize
    starts = [memory.address(node), *map(memory.start_of, node.operands)]
    steps = [access_patterns.row_major(shapes[0])]
    steps += map(access_patterns.strides_of, [each.pattern for each in node.operands], shapes[1:])
    calls = []
    for part in ranges(shapes[0][axis], count, unit):
        words: list[int | Address] = [*shapes[0]]
        words[axis] = len(part)
        for start, strides in zip(starts, steps, strict=True):
            words += [start.plus(part.start * strides[axis] * size), *(s * size for s in strides)]
        calls.append(words)
    return calls
