"""Matrix products as dot products, for operands whose terms both lie side by side in memory.

Vectors run along the terms. That needs no transposed copy, and suits a small result of many terms.
"""

from __future__ import annotations

from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Code, Term, Variable, register_type
from wengert._compiler.backend.codegen.operands import Operand, each_matrix
from wengert._compiler.backend.passes.nodes import Sizes
from wengert._compiler.ir import DType


class Dots(NamedTuple):
    """Its words are those of `each_matrix`, with no addend. The terms fill a vector at least."""

    dtype: DType
    rows: int
    columns: int
    lanes: int
    is_batched: bool = False

    def write(self, code: Code) -> None:
        with (
            each_matrix(code, self.is_batched) as (m, k, n, matrices),
            code.tiles(n, self.columns) as column,
            code.tiles(m, self.rows) as row,
        ):
            self._tile(code, matrices, row, column, k)

    def _tile(self, code: Code, matrices: list[Operand], row: Term, column: Term, k: Term) -> None:
        c, a, b, _ = matrices
        element, lanes, size = register_type(self.dtype), self.lanes, self.dtype.itemsize
        lefts = a.rows(row, self.rows)
        first = code.advance(b.start, column * b.column_stride)
        rights = code.rows(first, b.column_stride, self.columns)

        def vectors(pointers: list[Term], start: Term) -> list[Term]:
            return [code.load(code.advance(p, start, size), element, lanes) for p in pointers]

        # The last vector comes first. It overlaps the one before, and those lanes are dropped.
        before_last = (k - 1).binary("udiv", lanes)
        overlap = ((before_last + 1) * lanes - k).convert("trunc", "i32").splat(lanes)
        is_new = code.lane_numbers(lanes).compare("sge", overlap)
        last = [[is_new.select(v, 0) for v in vectors(side, k - lanes)] for side in (lefts, rights)]
        sums = [Variable(left * right) for left in last[0] for right in last[1]]
        with code.loop_if_any(before_last, sums) as step:
            start = step * lanes
            right_vectors = vectors(rights, start)
            for i, left in enumerate(vectors(lefts, start)):
                for total, right in zip(sums[i * self.columns :], right_vectors, strict=False):
                    total.value = left.multiply_add(right, total.value)
        for i, place in enumerate(c.rows(row, self.rows)):
            totals = [total.value for total in sums[i * self.columns : (i + 1) * self.columns]]
            code.store(code.advance(place, column, size), _across_lanes(totals))

    def cycles(self, sizes: Sizes) -> float:
        batch, m, k, n = sizes
        step = max(self.rows * self.columns, self.rows + self.columns, 8) / 2 + 0.5
        return batch * -(-m // self.rows) * -(-n // self.columns) * (k / self.lanes + 8) * step


def _across_lanes(vectors: list[Term]) -> Term:
    """Lane i of the result is the sum of vector i. There is a power of two of them."""
    count = len(vectors)
    while len(vectors) > 1 or vectors[0].lanes > count:
        if len(vectors) > 1:
            pairs, lanes = zip(vectors[::2], vectors[1::2], strict=True), 2 * vectors[0].lanes
        else:
            pairs, lanes = zip(vectors, vectors, strict=True), vectors[0].lanes
        even, odd = range(0, lanes, 2), range(1, lanes, 2)
        vectors = [x.shuffle(even, y) + x.shuffle(odd, y) for x, y in pairs]
    return vectors[0]
