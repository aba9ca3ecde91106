"""Running sums and products down the columns of matrices, with floats carried in float64."""

from __future__ import annotations

from typing import NamedTuple

from wengert._compiler import ir
from wengert._compiler.backend.codegen import operations
from wengert._compiler.backend.codegen.builder import Code, FunctionBody, Variable, register_type
from wengert._compiler.backend.codegen.kernel import Launch, part_count
from wengert._compiler.backend.codegen.custom_call import BATCH, COLUMNS, ROWS, matrices, words_in_parts
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.nodes import FLOAT64, DType, Node

_WORK_PER_STEP = 3


class Scan(NamedTuple):
    combine: str
    dtype: DType
    lanes: int

    def source(self) -> FunctionBody:
        code, dtype, lanes = Code(), self.dtype, self.lanes
        wide = FLOAT64 if dtype.kind == "f" else dtype
        rows, columns = code.word(ROWS), code.word(COLUMNS)
        with code.loop(code.word(BATCH)) as sample:
            result, x = matrices(code, sample, 2, dtype)
            with code.tiles(columns, lanes) as column:
                start = operations.identity(self.combine, wide)
                total = Variable(code.literal(register_type(wide), lanes, start))
                with code.loop(rows, [total]) as row:
                    term = operations.apply("cast", [x(row, column, lanes)], dtype, wide)
                    total.value = operations.apply(self.combine, [total.value, term], wide, wide)
                    result.set(row, column, operations.apply("cast", [total.value], wide, dtype))
        return code.finish()


def launch_scan(node: Node, memory: Memory, vector_bytes: int) -> Launch:
    shape = node.detail.shapes[0]
    is_adjacent = access_patterns.strides_of(node.operands[0].pattern, shape)[COLUMNS] == 1
    widest = min(vector_bytes // node.dtype.itemsize, shape[COLUMNS]) if is_adjacent else 1
    lanes = 1 << widest.bit_length() - 1
    work = _WORK_PER_STEP * node.size / lanes
    axis, unit = (BATCH, 1) if shape[BATCH] >= shape[COLUMNS] // lanes else (COLUMNS, lanes)
    calls = words_in_parts(node, memory, axis, part_count(work), unit)
    words = [word for call in calls for word in call]
    kernel = Scan(ir.SCANS[node.detail.op], node.dtype, lanes)
    return Launch(kernel, words, work, len(calls) * (len(calls) > 1))
