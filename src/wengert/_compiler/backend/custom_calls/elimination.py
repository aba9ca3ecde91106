"""Factors small matrices and solves with the factors, one number at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import Code, FunctionBody, Term, Variable
from wengert._compiler.backend.codegen.kernel import Launch, part_count
from wengert._compiler.backend.codegen.custom_call import (
    BATCH,
    COLUMNS,
    ROWS,
    Matrix,
    matrices,
    words_in_parts,
)
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.nodes import DType, Node


def _less_products(value: Term, a: Matrix, b: Matrix, row: Term, column: Term, count: Term) -> Term:
    """The value minus the first `count` terms of an element of `a @ b`."""
    rest = Variable(value)
    with value.code.loop_if_any(count, [rest]) as k:
        rest.value = (-a(row, k)).multiply_add(b(k, column), rest.value)
    return rest.value


def _copy(target: Matrix, source: Matrix, rows: Term, columns: Term) -> None:
    with rows.code.loop(rows) as row, rows.code.loop(columns) as column:
        target.set(row, column, source(row, column))


def _swap_rows(x: Matrix, row: Term, other: Term, columns: Term) -> None:
    with row.code.only_if(row.compare("ne", other)), row.code.loop(columns) as column:
        kept = x(row, column)
        x.set(row, column, x(other, column))
        x.set(other, column, kept)


class Factoring(NamedTuple):
    op: str
    options: tuple[Any, ...]
    dtype: DType

    def source(self) -> FunctionBody:
        code = Code()
        batch, size = code.word(BATCH), code.word(COLUMNS)
        safe = Variable(code.literal("i1", 1, 1))
        with code.loop(batch, [safe]) as sample:
            result, a = matrices(code, sample, 2, self.dtype)
            if self.op == "lu":
                self._lu(result.transposed, a, size, safe)
            else:
                self._cholesky(result, a.transposed if self.options[0] else a, size, safe)
        (beyond,) = matrices(code, batch, 1, self.dtype)
        code.store(beyond.start, safe.value.convert("uitofp", beyond.element))
        return code.finish()

    def _cholesky(self, factor: Matrix, a: Matrix, size: Term, safe: Variable) -> None:
        code, upper = size.code, factor.transposed
        with code.loop(size, [safe]) as j:
            pivot = _less_products(a(j, j), factor, upper, j, j, j)
            safe.value &= pivot > a(j, j) * ir.SAFE_PIVOT[self.dtype]
            factor.set(j, j, root := pivot.intrinsic("sqrt"))
            with code.loop_if_any(size - j - 1) as below:
                i = j + below + 1
                factor.set(i, j, _less_products(a(i, j), factor, upper, i, j, j) / root)
                factor.set(j, i, root.like(0))

    def _lu(self, x: Matrix, a: Matrix, size: Term, safe: Variable) -> None:
        """A column at a time. The pivots go into the column after the last."""
        code = size.code
        _copy(x, a, size, size)
        with code.loop(size, [safe]) as j:
            zero = code.literal(x.element, 1, 0)
            above, largest, chosen = Variable(zero), Variable(zero), Variable(j)
            with code.loop(size, [above, largest, chosen]) as i:
                x.set(i, j, value := _less_products(x(i, j), x, x, i, j, i.at_most(j)))
                magnitude, is_above = value.intrinsic("fabs"), i < j
                above.value += is_above.select(magnitude, 0)
                is_better = (magnitude > largest.value) & (is_above ^ -1)
                largest.value = is_better.select(magnitude, largest.value)
                chosen.value = is_better.select(i, chosen.value)
            safe.value &= largest.value > (above.value + largest.value) * ir.SAFE_PIVOT[self.dtype]
            x.set(j, size, chosen.value.convert("sitofp", x.element))
            _swap_rows(x, j, chosen.value, size)
            with code.loop_if_any(size - j - 1) as below:
                i = j + below + 1
                x.set(i, j, x(i, j) / x(j, j))


class Solver(NamedTuple):
    op: str
    options: tuple[Any, ...]
    dtype: DType

    def source(self) -> FunctionBody:
        code = Code()
        size, columns = code.word(ROWS), code.word(COLUMNS)
        with code.loop(code.word(BATCH)) as sample:
            x, a, b = matrices(code, sample, 3, self.dtype)
            _copy(x, b, size, columns)
            if self.op == "substitute":
                _substitute(x, a, size, columns, *self.options)
            elif self.options[0]:
                _substitute(x, a, size, columns, lower=True, unit=False)
                _substitute(x, a, size, columns, lower=False, unit=True)
                _permute(x, a, size, columns, backwards=True)
            else:
                _permute(x, a, size, columns, backwards=False)
                _substitute(x, a.transposed, size, columns, lower=True, unit=True)
                _substitute(x, a.transposed, size, columns, lower=False, unit=False)
        return code.finish()


def _substitute(x: Matrix, a: Matrix, size: Term, columns: Term, lower: bool, unit: bool) -> None:
    if not lower:  # read from its far corner, an upper triangle is a lower one
        last = size - 1
        a = Matrix(a.place(last, last), -a.row_stride, -a.column_stride, a.element)
        x = x._replace(start=x.place(last, last.like(0)), row_stride=-x.row_stride)
    with size.code.loop(size) as i, size.code.loop(columns) as j:
        rest = _less_products(x(i, j), a, x, i, j, i)
        x.set(i, j, rest if unit else rest / a(i, i))


def _permute(x: Matrix, packed: Matrix, size: Term, columns: Term, backwards: bool) -> None:
    with size.code.loop(size) as step:
        row = size - step - 1 if backwards else step
        pivot = packed(size, row)
        # Whatever the factors hold, no row outside the matrix is touched.
        is_inside = (pivot > 0) & (pivot < size.convert("sitofp", pivot.element))
        _swap_rows(x, row, is_inside.select(pivot, 0).convert("fptosi", "i64"), columns)


def launch_elimination(node: Node, memory: Memory) -> Launch:
    op, options, shapes = node.detail
    work = node.size * (10 + 2 * shapes[0][ROWS])
    if op in ir.FACTORINGS:  # in one part, for there is one verdict on the pivots
        (words,) = words_in_parts(node, memory, BATCH, 1)
        return Launch(Factoring(op, options, node.dtype), words, work)
    calls = words_in_parts(node, memory, BATCH, part_count(work))
    words = [word for call in calls for word in call]
    return Launch(Solver(op, options, node.dtype), words, work, len(calls) * (len(calls) > 1))
