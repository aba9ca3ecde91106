"""Matrix products that keep a tile of the result in registers.

Sizes and strides come at run time, so a few kernels serve every product. A tile that would cross
the edge of the result is moved back inside, and computes some elements a second time.
"""

from __future__ import annotations

from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Code, Term, Variable, register_type
from wengert._compiler.backend.codegen.operands import WORDS, Operand, each_matrix
from wengert._compiler.backend.passes.nodes import Sizes
from wengert._compiler.ir import DType

BLOCK_TERMS = 128


class _Panel(NamedTuple):
    """The columns of b that a tile reads."""

    vectors: list[Term]
    row_stride: Term


class Tiled(NamedTuple):
    """Its words are those of `each_matrix`, and whether to pack b into the thread's scratch memory.

    The rows of b, the addend and the result are contiguous. If a `has_tables`, its two strides are
    instead the addresses of tables, with the offset of each row and of each column.
    """

    dtype: DType
    rows: int
    vectors: int
    lanes: int
    is_long: bool  # whether blocks of terms are added up in float64
    has_tables: bool = False
    can_pack: bool = False
    is_batched: bool = False

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    def write(self, code: Code) -> None:
        with (
            each_matrix(code, self.is_batched) as (m, k, n, matrices),
            code.loop(n.blocks_of(self.columns)) as i,
        ):
            starts = [i * self.columns + vector * self.lanes for vector in range(self.vectors)]
            columns, b = [start.at_most(n - self.lanes) for start in starts], matrices[2]
            vectors = [code.advance(b.start, at, self.dtype.itemsize) for at in columns]
            panel = _Panel(vectors, b.row_stride)
            if self.can_pack:
                panel = self._packed(code, panel, k)
            with code.tiles(m, self.rows) as first:
                self._tile(matrices, panel, first, columns, k)

    def _packed(self, code: Code, panel: _Panel, k: Term) -> _Panel:
        """Copies the panel together, since rows that lie far apart evict each other in caches."""
        element, size = register_type(self.dtype), self.lanes * self.dtype.itemsize
        variables = list(map(Variable, [*panel.vectors, panel.row_stride]))
        with code.only_if(code.word(WORDS) > 0, variables):
            places = code.rows(code.argument("arrays"), code.integer(size), self.vectors)
            with code.loop(k) as row:
                for place, start in zip(places, panel.vectors, strict=True):
                    source = code.advance(start, row * panel.row_stride)
                    vector = code.load(source, element, self.lanes)
                    code.store(code.advance(place, row, size * self.vectors), vector)
            packed = [*places, code.integer(size * self.vectors)]
            for variable, value in zip(variables, packed, strict=True):
                variable.value = value
        return _Panel([variable.value for variable in variables[:-1]], variables[-1].value)

    def _offset(self, stride: Term, position: Term) -> Term:
        """Of a row or a column of a."""
        if self.has_tables:
            return stride.code.load_field(stride.convert("inttoptr", "ptr"), position)
        return position * stride

    def _tile(
        self, matrices: list[Operand], b: _Panel, first: Term, columns: list[Term], k: Term
    ) -> None:
        code, (c, a, _, addend) = k.code, matrices
        element, lanes = register_type(self.dtype), self.lanes

        def tile_of(x: Operand) -> list[Term]:
            rows = x.rows(first, self.rows)
            return [code.advance(row, at, self.dtype.itemsize) for row in rows for at in columns]

        def zeros(element: str) -> list[Variable]:
            zero = code.literal(element, lanes, 0)
            return [Variable(zero) for _ in range(self.rows * self.vectors)]

        def sums_from(start: Term, terms: Term) -> list[Variable]:
            sums = zeros(element)
            if self.has_tables:
                offsets = [self._offset(a.row_stride, first + row) for row in range(self.rows)]
                a_rows = [code.advance(a.start, offset) for offset in offsets]
            else:
                a_rows = a.rows(first, self.rows)
            with code.loop(terms, sums) as step:
                along_a = self._offset(a.column_stride, start + step)
                along_b = (start + step) * b.row_stride
                right = [code.load(code.advance(v, along_b), element, lanes) for v in b.vectors]
                for row, pointer in enumerate(a_rows):
                    left = code.load(code.advance(pointer, along_a), element).splat(lanes)
                    for total, vector in zip(sums[row * self.vectors :], right, strict=False):
                        total.value = left.multiply_add(vector, total.value)
            return sums

        if self.is_long:
            results = zeros("double")
            with code.loop(k.blocks_of(BLOCK_TERMS), results) as block:
                start = block * BLOCK_TERMS
                partial = sums_from(start, (k - start).at_most(BLOCK_TERMS))
                for result, term in zip(results, partial, strict=True):
                    result.value += term.value.convert("fpext", "double")
            results = [Variable(result.value.convert("fptrunc", element)) for result in results]
        else:
            results = sums_from(code.integer(0), k)
        with code.only_if(addend.column_stride > 0, results):
            for result, place in zip(results, tile_of(addend), strict=True):
                result.value += code.load(place, element, lanes)
        for result, place in zip(results, tile_of(c), strict=True):
            code.store(place, result.value)

    def cycles(self, sizes: Sizes) -> float:
        """A step issues two multiply-adds or two loads a cycle, and waits for the step before."""
        batch, m, k, n = sizes
        step = max(self.rows * self.vectors / 2, (self.rows + self.vectors) / 2, 4) + 0.5
        return batch * -(-m // self.rows) * -(-n // self.columns) * k * step
