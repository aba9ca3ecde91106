"""Running sums and products down the columns of a matrix, with floats carried in float64."""

from __future__ import annotations

from wengert._compiler.backend.codegen.builder import Code, Term, Variable, register_type
from wengert._compiler.backend.codegen.operations import apply, cast, identity
from wengert._compiler.backend.custom_calls import CodeGenerator, Matrix, custom_call, implements
from wengert._compiler.ir import FLOAT64, Opcode, Value
from wengert._prims.reduce import cumulative


class Scan(CodeGenerator):
    has_independent_columns = True

    def __init__(self, combine: Opcode) -> None:
        self.combine = combine

    def write(self, code: Code, rows: Term, columns: Term, matrices: list[Matrix]) -> None:
        result, x = matrices
        wide = FLOAT64 if x.dtype.kind == "f" else x.dtype
        start = code.literal(register_type(wide), x.lanes, identity(self.combine, wide))
        with code.tiles(columns, x.lanes) as column:
            total = Variable(start)
            with code.loop(rows, [total]) as row:
                term = cast(x(row, column), x.dtype, wide)
                total.value = apply(self.combine, [total.value, term], wide, wide)
                result.set(row, column, cast(total.value, wide, x.dtype))


@implements(cumulative.cumsum)
def _cumsum(call: Value, dim: int) -> Value | None:
    return None if call.dtype.kind == "b" else custom_call(call, Scan(Opcode.ADD), dim)


@implements(cumulative.cumprod)
def _cumprod(call: Value, dim: int) -> Value | None:
    return None if call.dtype.kind == "b" else custom_call(call, Scan(Opcode.MUL), dim)
