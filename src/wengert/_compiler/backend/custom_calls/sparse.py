"""Sparse products, one stored value at a time. An index that is out of range fails the call."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from wengert._compiler.backend.codegen.builder import Code, Term, Variable, register_type
from wengert._compiler.backend.custom_calls import CodeGenerator, Matrix, custom_call, implements
from wengert._compiler.ir import Value
from wengert._core.shapes import Array
from wengert._prims import sparse

_LANES = 16


class _OverStoredValues(CodeGenerator):
    """The sparse matrix has this `shape` and `count` values, and the dense ones `width` columns."""

    can_fail = True

    def __init__(self, shape: tuple[int, int], count: int, width: int) -> None:
        self.shape, self.count, self.width = shape, count, width

    def would_succeed(self, result: Array) -> bool:
        return True

    @contextmanager
    def each_value(
        self, code: Code, indices: list[Matrix], succeeded: Variable
    ) -> Iterator[tuple[Term, Term, Term]]:
        """Loops over the number, row and column of those that lie within the matrix."""
        with code.loop(self.count, [succeeded]) as number:
            row, column = [each(number, code.integer(0)) for each in indices]
            # As an unsigned number, a negative index is too large.
            is_inside = row.compare("ult", self.shape[0]) & column.compare("ult", self.shape[1])
            succeeded.value &= is_inside
            with code.only_if(is_inside):
                yield number, row, column

    def blocks(self, code: Code, lanes: int) -> Iterator[tuple[Term, int]]:
        """The first column and the width of each block: in a loop, and then for the remainder."""
        count, remainder = divmod(self.width, lanes)
        if count:
            with code.loop(count) as block:
                yield block * lanes, lanes
        if remainder:
            yield code.integer(count * lanes), remainder


class Spmm(_OverStoredValues):
    def write(self, code: Code, rows: Term, columns: Term, matrices: list[Matrix]) -> Term:
        result, values, dense, *indices = matrices
        with code.loop(rows) as row:
            for start, lanes in self.blocks(code, _LANES):
                zeros = code.literal(register_type(result.dtype), lanes, 0)
                result.set(row, start, zeros)

        succeeded = Variable(code.literal("i1", 1, 1))
        is_contiguous = dense.column_stride.compare("eq", dense.dtype.itemsize)
        for applies, most_lanes in ((is_contiguous, _LANES), (~is_contiguous, 1)):
            with (
                code.only_if(applies, [succeeded]),
                self.each_value(code, indices, succeeded) as (number, row, column),
            ):
                value = values(number, code.integer(0))
                for start, lanes in self.blocks(code, most_lanes):
                    term, so_far = dense._replace(lanes=lanes), result._replace(lanes=lanes)
                    total = term(column, start).multiply_add(value.splat(lanes), so_far(row, start))
                    result.set(row, start, total)
        return succeeded.value


class Sddmm(_OverStoredValues):
    def write(self, code: Code, rows: Term, columns: Term, matrices: list[Matrix]) -> Term:
        result, a, b, *indices = matrices
        succeeded = Variable(code.literal("i1", 1, 1))
        with self.each_value(code, indices, succeeded) as (number, row, column):
            total = Variable(code.literal(register_type(result.dtype), 1, 0))
            with code.loop(self.width, [total]) as inner:
                total.value = a(row, inner).multiply_add(b(column, inner), total.value)
            result.set(number, code.integer(0), total.value)
        return succeeded.value


def _suits(call: Value) -> bool:
    return call.dtype.kind == "f" and 0 not in call.shape


@implements(sparse.spmm)
def _spmm(call: Value, height: int) -> Value | None:
    values, dense, _, _ = call.inputs
    generator = Spmm((height, dense.shape[0]), values.shape[0], dense.shape[1])
    return custom_call(call, generator, 0) if _suits(call) else None


@implements(sparse.sddmm)
def _sddmm(call: Value) -> Value | None:
    a, b, rows, _ = call.inputs
    generator = Sddmm((a.shape[0], b.shape[0]), rows.shape[0], a.shape[1])
    return custom_call(call, generator, 0) if _suits(call) else None
