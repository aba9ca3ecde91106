"""Factors small matrices and solves with the factors, where that beats a call of LAPACK.

Whether a nearly singular matrix raises is a matter of rounding, so LAPACK must decide it, as in
eager mode. A native factoring therefore fails on any pivot that is not safe.
"""

from __future__ import annotations

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import Code, Term, Variable, register_type
from wengert._compiler.backend.custom_calls import CodeGenerator, Matrix, custom_call, implements
from wengert._compiler.ir import Value
from wengert._core.shapes import Array, row_major_strides
from wengert._prims.linalg import elimination, factorizations, solves

MAX_ROWS = 16
# Multiplications in one solve. With more, LAPACK's vectors repay the call.
_MAX_SOLVE_WORK = 8192
# A tile's columns of the solution must stay in the cache, and fill a vector.
_TILE_ROWS, _MAX_TILED_ROWS, _FEW_COLUMNS = 6, 2048, 4
# A pivot is safe above this share of its column of U, or of its element of a Cholesky's input.
# It has then kept half of its digits.
_SAFE_PIVOT = {ir.FLOAT32: 2.0**-12, ir.FLOAT64: 2.0**-26}
# A recording's pivots must be this much safer than a replay's, which rounds in its own way.
_MARGIN = 4


class _Elimination(CodeGenerator):
    def work(self, rows: int) -> float:
        return 10 + 2 * rows


class Cholesky(_Elimination):
    can_fail = True

    def __init__(self, reads_upper: bool) -> None:
        self.reads_upper = reads_upper

    def write(self, code: Code, rows: Term, size: Term, matrices: list[Matrix]) -> Term:
        factor, a = matrices
        a = a.transposed if self.reads_upper else a
        upper, safe = factor.transposed, Variable(code.literal("i1", 1, 1))
        with code.loop(size, [safe]) as j:
            pivot = _less_products(a(j, j), factor, upper, j, j, j)
            safe.value &= pivot > a(j, j) * _SAFE_PIVOT[a.dtype]
            factor.set(j, j, root := pivot.intrinsic("sqrt"))
            with code.loop_if_any(size - j - 1) as below:
                i = j + below + 1
                factor.set(i, j, _less_products(a(i, j), factor, upper, i, j, j) / root)
                factor.set(j, i, root.like(0))
        return safe.value

    def would_succeed(self, result: Array) -> bool:
        return _has_safe_diagonal(result * np.abs(result))


class LU(_Elimination):
    """Works a column at a time. The result is L and U transposed, above a row of pivots."""

    can_fail = True

    def write(self, code: Code, rows: Term, size: Term, matrices: list[Matrix]) -> Term:
        x, a = matrices[0].transposed, matrices[1]
        zero, safe = code.literal(register_type(x.dtype), 1, 0), Variable(code.literal("i1", 1, 1))
        _copy(x, a, size, size)
        with code.loop(size, [safe]) as j:
            above, largest, chosen = Variable(zero), Variable(zero), Variable(j)
            with code.loop(size, [above, largest, chosen]) as i:
                x.set(i, j, value := _less_products(x(i, j), x, x, i, j, i.at_most(j)))
                magnitude, is_above = value.intrinsic("fabs"), i < j
                above.value += is_above.select(magnitude, 0)
                is_better = (magnitude > largest.value) & ~is_above
                largest.value = is_better.select(magnitude, largest.value)
                chosen.value = is_better.select(i, chosen.value)
            safe.value &= largest.value > (above.value + largest.value) * _SAFE_PIVOT[x.dtype]
            x.set(j, size, chosen.value.convert("sitofp", zero.element))
            _swap_rows(x, j, chosen.value, size)
            with code.loop_if_any(size - j - 1) as below:
                i = j + below + 1
                x.set(i, j, x(i, j) / x(j, j))
        return safe.value

    def would_succeed(self, result: Array) -> bool:
        return _has_safe_diagonal(np.abs(np.tril(result[..., :-1, :])))


class UncheckedLU(_Elimination):
    def write(self, code: Code, rows: Term, size: Term, matrices: list[Matrix]) -> None:
        LU().write(code, rows, size, matrices)


class Substitution(_Elimination):
    name, kernel = "substitute", elimination.solve_triangular

    def __init__(self, lower: bool, unit: bool) -> None:
        self.lower, self.unit = lower, unit

    def write(self, code: Code, size: Term, columns: Term, matrices: list[Matrix]) -> None:
        x, a, b = matrices
        _copy(x, b, size, columns)
        _substitute(x, a, size, columns, self.lower, self.unit)


class TiledSubstitution(Substitution):
    """For large systems. A tile of the solution stays in registers, as in a matrix product."""

    has_independent_columns = is_tiled = True

    def work(self, rows: int) -> float:
        return 10 + rows / 2

    def write(self, code: Code, size: Term, columns: Term, matrices: list[Matrix]) -> None:
        x, a, b = matrices
        a = a._replace(lanes=1)
        if not self.lower:
            a, x, b = _from_far_corner(a, size), _upside_down(x, size), _upside_down(b, size)
        odd_rows = size.binary("urem", _TILE_ROWS)
        with code.tiles(columns, x.lanes) as column:
            with code.loop_if_any(odd_rows) as row:
                self._tile(x, a, b, [row], column)
            with code.loop_if_any(size.binary("udiv", _TILE_ROWS)) as tile:
                first = odd_rows + tile * _TILE_ROWS
                self._tile(x, a, b, [first + row for row in range(_TILE_ROWS)], column)

    def _tile(self, x: Matrix, a: Matrix, b: Matrix, rows: list[Term], column: Term) -> None:
        rests = [Variable(b(row, column)) for row in rows]

        def subtract(k: Term, solved: Term, first: int) -> None:
            for row, rest in zip(rows[first:], rests[first:], strict=True):
                rest.value = (-a(row, k).splat(x.lanes)).multiply_add(solved, rest.value)

        with column.code.loop_if_any(rows[0], rests) as k:
            subtract(k, x(k, column), 0)
        for number, (row, rest) in enumerate(zip(rows, rests, strict=True)):
            solved = rest.value if self.unit else rest.value / a(row, row).splat(x.lanes)
            x.set(row, column, solved)
            subtract(row, solved, number + 1)


class SolveByLU(_Elimination):
    name, kernel = "solve_by_lu", elimination.solve_by_lu

    def __init__(self, transposed: bool) -> None:
        self.transposed = transposed

    def write(self, code: Code, size: Term, columns: Term, matrices: list[Matrix]) -> None:
        x, packed, b = matrices
        _copy(x, b, size, columns)
        if self.transposed:
            _substitute(x, packed, size, columns, lower=True, unit=False)
            _substitute(x, packed, size, columns, lower=False, unit=True)
            _permute(x, packed, size, columns, backwards=True)
        else:
            _permute(x, packed, size, columns, backwards=False)
            _substitute(x, packed.transposed, size, columns, lower=True, unit=True)
            _substitute(x, packed.transposed, size, columns, lower=False, unit=False)


def _has_safe_diagonal(terms: Array) -> bool:
    bounds = np.abs(terms).sum(-1) * (_MARGIN * _SAFE_PIVOT[terms.dtype])
    return bool((terms.diagonal(0, -2, -1) > bounds).all())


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


def _upside_down(x: Matrix, rows: Term) -> Matrix:
    return x._replace(start=x.place(rows - 1, rows.like(0)), row_stride=-x.row_stride)


def _from_far_corner(a: Matrix, size: Term) -> Matrix:
    """Read so, an upper triangle is a lower one."""
    return _upside_down(_upside_down(a, size).transposed, size).transposed


def _substitute(x: Matrix, a: Matrix, size: Term, columns: Term, lower: bool, unit: bool) -> None:
    if not lower:
        a, x = _from_far_corner(a, size), _upside_down(x, size)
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


def _is_small(x: Value) -> bool:
    return x.dtype in _SAFE_PIVOT and 0 not in x.shape and x.shape[-2] <= MAX_ROWS


def _factored(call: Value, generator: CodeGenerator) -> Value | None:
    (a,) = call.inputs
    suits = _is_small(a) and a.shape[-2] == a.shape[-1]
    return custom_call(call, generator, len(a.shape) - 2) if suits else None


def _solved(call: Value, a: Value, b: Value, solver: Substitution | SolveByLU) -> Value | None:
    """The solution for `a` and `b`, with the shape of `call`."""
    *batch, rows, columns = call.shape
    is_quick = _is_small(call) and rows * rows * columns <= _MAX_SOLVE_WORK
    can_tile = (
        isinstance(solver, Substitution) and call.dtype in _SAFE_PIVOT and 0 not in call.shape
    )
    if can_tile and not is_quick and columns >= _FEW_COLUMNS and rows <= _MAX_TILED_ROWS:
        solver = TiledSubstitution(**vars(solver))
    elif not is_quick:
        return None
    operands = ir.expanded(a, (*batch, *a.shape[-2:])), ir.expanded(b, call.shape)
    arguments = [*operands, *vars(solver).values()]
    solve = ir.call(type(solver).kernel, arguments, call.shape, call.dtype, solver.name)
    return custom_call(solve, solver, len(batch))


@implements(factorizations.cholesky)
def _cholesky(call: Value, reads_upper: bool, check_errors: bool) -> Value | None:
    return _factored(call, Cholesky(reads_upper))


# Not `factorizations.lu`: users see its pivots, and rounding breaks ties between them.
@implements(solves.lu_factors)
def _lu(call: Value, complaint: object) -> Value | None:
    return _factored(call, LU())


@implements(solves.unchecked_lu)
def _unchecked_lu(call: Value) -> Value | None:
    return _factored(call, UncheckedLU())


@implements(solves.solve_triangular)
def _solve_triangular(call: Value, lower: bool, unit: bool) -> Value | None:
    a, b = call.inputs
    return _solved(call, a, b, Substitution(lower, unit))


@implements(solves.solve_cholesky)
def _solve_cholesky(call: Value) -> Value | None:
    lower, b = call.inputs
    upper = ir.view(lower, lower.shape, (*row_major_strides(lower.shape)[:-2], 1, call.shape[-2]))
    halfway = _solved(call, lower, b, Substitution(lower=True, unit=False))
    return halfway and _solved(call, upper, halfway, Substitution(lower=False, unit=False))


@implements(solves.solve)
def _solve(call: Value, transposed: bool) -> Value | None:
    _, b, factors = call.inputs
    return _solved(call, factors, b, SolveByLU(transposed))


@implements(solves.inverse)
def _inverse(call: Value) -> Value | None:
    if not _is_small(call):  # before a large identity is made in vain
        return None
    identity = ir.constant(np.eye(call.shape[-1], dtype=call.dtype))
    return _solved(call, call.inputs[1], identity, SolveByLU(transposed=False))
