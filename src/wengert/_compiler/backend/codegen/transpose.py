"""Transposes matrices in square tiles, with shuffles in registers."""

from __future__ import annotations

from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Code, Term
from wengert._compiler.backend.codegen.kernel import Launch, Words, in_parts, part_count, ranges
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.layouts import unit_stride_axis
from wengert._compiler.backend.passes.matmul import BATCH_LOOPS
from wengert._compiler.backend.passes.nodes import Node
from wengert._core.shapes import row_major_strides

LARGEST_SIDE = 8


class Transpose(NamedTuple):
    """Its words are the source and the result, then four axes: two of the batch, the result's rows,
    and its columns. Each axis is an extent, and its strides in bytes in the source and the result.
    """

    item_bytes: int
    side: int

    def write(self, code: Code) -> None:
        side = self.side
        axes = [[code.word(2 + 3 * axis + i) for i in range(3)] for axis in range(4)]
        outer, inner, rows, columns = (extent for extent, _, _ in axes)
        source, result = code.word(0, "ptr"), code.word(1, "ptr")
        with (
            code.loop(outer) as i,
            code.loop(inner) as j,
            code.tiles(rows, side) as row,
            code.tiles(columns, side) as column,
        ):
            for position, (_, in_source, in_result) in zip((i, j, row, column), axes, strict=True):
                source = code.advance(source, position * in_source)
                result = code.advance(result, position * in_result)
            element = "float" if self.item_bytes == 4 else "double"
            places = code.rows(source, axes[3][1], side)
            tile = self._transposed([code.load(place, element, side) for place in places])
            for place, vector in zip(code.rows(result, axes[2][2], side), tile, strict=True):
                code.store(place, vector)

    def _transposed(self, tile: list[Term]) -> list[Term]:
        """Each round swaps one bit of the row number with that bit of the lane number."""
        side = self.side
        for bit in (1 << power for power in range(side.bit_length() - 1)):
            low = [lane - bit + side if lane & bit else lane for lane in range(side)]
            high = [lane + side if lane & bit else lane + bit for lane in range(side)]
            tile = [
                tile[row & ~bit].shuffle(high if row & bit else low, tile[row | bit])
                for row in range(side)
            ]
        return tile


def launch_transpose(node: Node, memory: Memory, vector_bytes: int) -> Launch:
    (source,), size = node.operands, node.dtype.itemsize
    in_result = row_major_strides(tuple(extent for extent, _ in source.pattern))
    axes = [(n, s * size, t * size) for (n, s), t in zip(source.pattern, in_result, strict=True)]
    row_axis = unit_stride_axis(source)
    assert row_axis is not None
    columns, rows = axes.pop(), axes.pop(row_axis)
    axes = [*[(1, 0, 0)] * (BATCH_LOOPS - len(axes)), *axes, rows, columns]
    side = 1 << min(LARGEST_SIDE, vector_bytes // size, rows[0], columns[0]).bit_length() - 1
    # Threads share the first axis that is long enough.
    count, units = part_count(node.size), (1, 1, side, side)
    cuts = [ranges(axis[0], count, unit) for axis, unit in zip(axes, units, strict=True)]
    shared = max(range(len(axes)), key=lambda i: len(cuts[i]))
    parts = []
    for part in cuts[shared]:
        axes[shared] = (len(part), *axes[shared][1:])
        starts = zip((memory.start_of(source), memory.address(node)), axes[shared][1:], strict=True)
        words: Words = [start.plus(part.start * stride) for start, stride in starts]
        parts.append(words + [word for axis in axes for word in axis])
    return in_parts(Transpose(size, side), parts, node.size)
