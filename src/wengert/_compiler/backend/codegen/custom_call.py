"""Wraps the code of a custom call's generator in a loop over its stacks, and cuts that in parts."""

from __future__ import annotations

from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Code, Variable
from wengert._compiler.backend.codegen.kernel import Launch, Words, in_parts, part_count, ranges
from wengert._compiler.backend.codegen.operations import cast
from wengert._compiler.backend.custom_calls import CodeGenerator, Matrix
from wengert._compiler.backend.passes.access_patterns import strides_of
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.matmul import lanes_across
from wengert._compiler.backend.passes.nodes import CustomCallSite, Node
from wengert._compiler.ir import BOOL, DType
from wengert._core.shapes import row_major_strides

BATCH, ROWS, COLUMNS = range(3)


class CustomKernel(NamedTuple):
    """Its words are the result's three extents, and then for the result and each operand an
    address and three strides in bytes."""

    generator: CodeGenerator
    dtypes: tuple[DType, ...]
    lanes: int

    def write(self, code: Code) -> None:
        rows, columns, batch = code.word(ROWS), code.word(COLUMNS), code.word(BATCH)
        succeeded = Variable(code.literal("i1", 1, 1))
        with code.loop(batch, [succeeded] if self.generator.can_fail else []) as sample:
            matrices = []
            for position, dtype in enumerate(self.dtypes):
                first = 3 + 4 * position
                start = code.advance(code.word(first, "ptr"), sample * code.word(first + 1))
                strides = code.word(first + 2), code.word(first + 3)
                matrices.append(Matrix(start, *strides, dtype, self.lanes))
            if verdict := self.generator.write(code, rows, columns, matrices):
                succeeded.value &= verdict
        if self.generator.can_fail:
            beyond = code.advance(code.word(3, "ptr"), batch * code.word(4))
            code.store(beyond, cast(succeeded.value, BOOL, self.dtypes[0]))


def launch_custom_call(node: Node, memory: Memory, vector_bytes: int) -> Launch:
    _, generator, shapes = node.params_as(CustomCallSite)
    batch, rows, columns = shapes[0]
    dtypes = (node.dtype, *(each.node.dtype for each in node.operands))
    starts = [memory.address(node), *map(memory.start_of, node.operands)]
    strides = [row_major_strides(shapes[0])]
    strides += map(strides_of, [each.pattern for each in node.operands], shapes[1:])

    lanes, shared_axis, unit = 1, BATCH, 1
    widest = vector_bytes // node.dtype.itemsize
    if generator.has_independent_columns:
        if generator.is_tiled:
            lanes = lanes_across(columns, widest * (4 if vector_bytes > 32 else 2))
        elif all(each[COLUMNS] == 1 for each in strides):
            lanes = lanes_across(columns, widest)
        if batch < columns // lanes:
            shared_axis, unit = COLUMNS, lanes
    work = generator.work(rows) * node.size / min(lanes, widest)
    count = 1 if generator.can_fail else part_count(work)  # there is room for one verdict
    parts = []
    for part in ranges(shapes[0][shared_axis], count, unit):
        words: Words = [*shapes[0]]
        words[shared_axis] = len(part)
        for position, (start, steps) in enumerate(zip(starts, strides, strict=True)):
            in_bytes = [step * dtypes[position].itemsize for step in steps]
            stays = generator.is_tiled and position == 1 and shared_axis == COLUMNS
            words += [start if stays else start.plus(part.start * in_bytes[shared_axis]), *in_bytes]
        parts.append(words)
    launch = in_parts(CustomKernel(generator, dtypes, lanes), parts, work)
    return launch._replace(parts=len(parts)) if generator.needs_scratch else launch
