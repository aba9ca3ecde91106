"""Chooses who computes each matrix product: BLAS, a loop nest, or the tiled kernel."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.access_patterns import AccessPattern, length, merged
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.nodes import Access, Node, Sizes
from wengert._compiler.backend.passes.ops import BackendOp
from wengert._compiler.ir import Opcode
from wengert._core.shapes import row_major_strides

# From this many multiplications in one product, BLAS gets what our own kernels do not suit.
BLAS_WORK = 6_000_000
# From this many, it gets all: its blocking for every cache and all its threads then pay.
HUGE_WORK = 1 << 31
# A longer product is taken in parts, if their results have no more elements than this in all.
TERMS_PER_PART = 2048
PARTIAL_ELEMENTS = 1 << 21
BATCH_LOOPS = 2


class Matrices(NamedTuple):
    """An access pattern, read as a batch of matrices."""

    batch: AccessPattern
    row_stride: int
    column_stride: int


@lru_cache(maxsize=1024)
def as_matrices(pattern: AccessPattern, rows: int, columns: int) -> Matrices | None:
    cuts = frozenset(cut // (rows * columns) for cut in access_patterns.cuts_of(pattern)) - {0}
    count = length(pattern) // (rows * columns)
    if not access_patterns.nestable(cuts | {count}):
        return None
    batch = access_patterns.extents_of(cuts, count)
    strides = access_patterns.strides_along(pattern, (*batch, rows, columns))
    if strides is None:
        return None
    return Matrices(merged(zip(batch, strides, strict=False)), *strides[-2:])


class Windows(NamedTuple):
    """An access pattern, read as a batch of matrices whose rows and columns have several axes."""

    batch: AccessPattern
    rows: AccessPattern
    columns: AccessPattern


def as_windows(pattern: AccessPattern, rows: int, columns: int) -> Windows | None:
    cuts = access_patterns.cuts_of(pattern) | {columns, rows * columns}
    if not access_patterns.nestable(cuts | {length(pattern)}):
        return None
    extents = access_patterns.extents_of(cuts, length(pattern))
    axes = list(zip(extents, access_patterns.strides_of(pattern, extents), strict=True))
    inner = row_major_strides(extents)
    batch, row = (sum(count >= size for count in inner) for size in (rows * columns, columns))
    return Windows(merged(axes[:batch]), merged(axes[batch:row]), merged(axes[row:]))


def windows_of(product: Node) -> Windows | None:
    """A product's a, if the kernel has to find its elements by tables of offsets."""
    (_, m, k, _), pattern = product.sizes, product.operands[0].pattern
    return None if as_matrices(pattern, m, k) else as_windows(pattern, m, k)


def matrices_of(access: Access, rows: int, columns: int) -> Matrices:
    """Like `as_matrices`, for an access that is known to fit."""
    matrices = as_matrices(access.pattern, rows, columns)
    assert matrices is not None
    return matrices


def operands_of(product: Node) -> list[Matrices]:
    """A product's a and b, and its addend if it has one. Windows have strides of 0."""
    (_, m, k, n), (a, *others), windows = product.sizes, product.operands, windows_of(product)
    first = Matrices(windows.batch, 0, 0) if windows else matrices_of(a, m, k)
    return [first, *map(matrices_of, others, (k, m), (n, n))]


def batch_loops(product: Node) -> tuple[int, ...]:
    extents = batch_extents(*operands_of(product))
    assert extents is not None
    return extents


def batch_extents(*operands: Matrices) -> tuple[int, ...] | None:
    """The loops that visit all these batches, if the kernel has enough of them."""
    cuts = access_patterns.cuts_of(*[each.batch for each in operands])
    if len(cuts) >= BATCH_LOOPS or not access_patterns.nestable(cuts):
        return None
    return access_patterns.extents_of(cuts, length(operands[0].batch))


def lanes_across(columns: int, widest: int) -> int:
    """The widest vector that fits into a row."""
    return min(widest, 1 << columns.bit_length() - 1)


def by_dots(product: Node) -> bool:
    """Whether b's rows are not contiguous, so that the kernel of dot products computes it."""
    return operands_of(product)[1].column_stride != 1


def term_parts(sizes: Sizes) -> int:
    batch, m, k, n = sizes
    parts = -(-k // TERMS_PER_PART)
    return parts if parts * batch * m * n <= PARTIAL_ELEMENTS else 1


def _is_for_blas(sizes: Sizes, vector_bytes: int) -> bool:
    _, m, k, n = sizes
    if m * k * n < BLAS_WORK or 1 in (m, k, n):
        return False
    is_too_long = k > TERMS_PER_PART * term_parts(sizes)
    return is_too_long or m * k * n >= HUGE_WORK or vector_bytes < 32


def matmul(algebra: Algebra, a: Access, b: Access, sizes: Sizes) -> Access:
    batch, m, k, n = sizes
    if _reads_windows(a, sizes):
        operands = (a, algebra.copy(b))
        return algebra.node(Opcode.MATMUL, operands, batch * m * n, a.node.dtype, sizes)
    a, b = _in_matrices(algebra, a, m, k), _in_matrices(algebra, b, k, n)
    if batch_extents(matrices_of(a, m, k), matrices_of(b, k, n)) is None:
        a, b = algebra.copy(a), algebra.copy(b)
    shares_b = matrices_of(b, k, n).batch == access_patterns.repeated(batch)
    if batch > 1 and shares_b and as_matrices(a.pattern, batch * m, k):
        b = algebra.view(b, access_patterns.dense(k * n), 0)
        sizes = batch, m, k, n = Sizes(1, batch * m, k, n)

    if _is_for_blas(sizes, algebra.vector_bytes):
        operands = (_for_blas(algebra, a, m, k), _for_blas(algebra, b, k, n))
        return algebra.node(BackendOp.BLAS, operands, batch * m * n, a.node.dtype, sizes)
    if 1 in (m, k, n):
        return _as_sum(algebra, a, b, sizes)
    return algebra.node(Opcode.MATMUL, (a, b), batch * m * n, a.node.dtype, sizes)


def _reads_windows(a: Access, sizes: Sizes) -> bool:
    """Whether a copy of a would be larger than the array that it is a view of."""
    _, m, k, n = sizes
    if 1 in (m, k, n) or length(a.pattern) <= a.node.size or as_matrices(a.pattern, m, k):
        return False
    windows = as_windows(a.pattern, m, k)
    return windows is not None and len(windows.batch) < BATCH_LOOPS


def _in_matrices(algebra: Algebra, x: Access, rows: int, columns: int) -> Access:
    """x as matrices. A copy keeps the order of x's memory, so that x's transpose can share it."""
    if as_matrices(x.pattern, rows, columns):
        return x
    count = length(x.pattern) // (rows * columns)
    swapped = merged([(count, rows * columns), (columns, 1), (rows, columns)])
    other = access_patterns.compose(x.pattern, swapped, 0)
    if other is None or other[0][-1][1] != 1 or x.pattern[-1][1] == 1:
        return algebra.copy(x)
    return transposed(algebra.copy(Access(x.node, other[0], x.offset + other[1])), columns, rows)


def transposed(x: Access, rows: int, columns: int) -> Access:
    batch, row_stride, column_stride = matrices_of(x, rows, columns)
    pattern = merged([*batch, (columns, column_stride), (rows, row_stride)])
    return Access(x.node, pattern, x.offset)


def packed(algebra: Algebra, x: Access, rows: int, columns: int) -> Access:
    """A row-major copy of each distinct matrix."""
    batch, row_stride, column_stride = matrices_of(x, rows, columns)
    distinct, restoring = access_patterns.without_repeats(batch)
    pattern = merged([*distinct, (rows, row_stride), (columns, column_stride)])
    copy = algebra.copy(Access(x.node, pattern, x.offset))
    size = rows * columns
    return Access(copy.node, merged([*((n, s * size) for n, s in restoring), (size, 1)]), 0)


def _for_blas(algebra: Algebra, x: Access, rows: int, columns: int) -> Access:
    _, row_stride, column_stride = matrices_of(x, rows, columns)
    by_rows = (column_stride == 1 or columns == 1) and (row_stride >= columns or rows == 1)
    by_columns = (row_stride == 1 or rows == 1) and column_stride >= rows
    return x if by_rows or by_columns else packed(algebra, x, rows, columns)


def _as_sum(algebra: Algebra, a: Access, b: Access, sizes: Sizes) -> Access:
    """A product with a vector reuses nothing, so a loop nest does as well, and can be fused."""
    batch, m, k, n = sizes
    a = algebra.view(a, merged([(batch, m * k), (m, k), (k, 1), (n, 0)]), 0)
    b = algebra.view(b, merged([(batch, k * n), (m, 0), (k, n), (n, 1)]), 0)
    terms = algebra.pointwise(Opcode.MUL, (a, b), a.node.dtype)
    return algebra.reduce(Opcode.SUM, terms, (batch * m, k, n), (1,))
