"""How the kernels of matrix products are told of their sizes and operands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from wengert._compiler.backend.codegen.builder import Code, Term

SIZE_WORDS, OPERANDS = 5, 4


class Operand(NamedTuple):
    """The words that describe one batch of matrices. Strides are in bytes."""

    start: Term
    outer_stride: Term
    inner_stride: Term
    row_stride: Term
    column_stride: Term

    def rows(self, first: Term, count: int) -> list[Term]:
        code = self.start.code
        return code.rows(code.advance(self.start, first * self.row_stride), self.row_stride, count)


WORDS = SIZE_WORDS + OPERANDS * len(Operand._fields)


@contextmanager
def each_matrix(code: Code, is_batched: bool) -> Iterator[tuple[Term, Term, Term, list[Operand]]]:
    """The words are two batch extents, m, k and n, and an `Operand` for c, a, b and the addend.

    A missing addend is all zero words.
    """
    outer, inner, m, k, n = map(code.word, range(SIZE_WORDS))
    length = len(Operand._fields)
    operands = [
        Operand(code.word(first, "ptr"), *(code.word(first + i) for i in range(1, length)))
        for first in range(SIZE_WORDS, WORDS, length)
    ]
    if not is_batched:  # the two loops would take a quarter of LLVM's time
        yield m, k, n, operands
        return
    with code.loop(outer) as i, code.loop(inner) as j:
        starts = [code.advance(x.start, i * x.outer_stride + j * x.inner_stride) for x in operands]
        yield m, k, n, [x._replace(start=start) for x, start in zip(operands, starts, strict=True)]
