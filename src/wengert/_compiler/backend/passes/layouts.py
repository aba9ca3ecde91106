"""Choices of layout that depend on who reads a node: which way round a product is computed, what
is packed for it, which addition it takes in, and which copies are transpositions."""

from __future__ import annotations

import math
from collections import Counter

from wengert._compiler.backend.passes import matmul
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.matmul import as_matrices, matrices_of, transposed
from wengert._compiler.backend.passes.nodes import Access, Node, Program, Sizes
from wengert._compiler.backend.passes.ops import POINTWISE, PRODUCTS, STREAMED, BackendOp
from wengert._compiler.ir import Opcode

SMALLEST_TRANSPOSED_SIDE = 4
# From this many elements, reading down the columns of a matrix misses the nearest cache.
UNCACHED_COUNT = 16_384
# From this many, a transposition misses the second cache too.
_FAR_COUNT = 1 << 19
# A transposed a is packed if a row of it spans more bytes than this, and a row of b has so many.
SPREAD_BYTES, REREAD_BYTES = 1 << 18, 512


def choose_layouts(program: Program, algebra: Algebra) -> list[Node]:
    """Rewrites the program, and returns its live nodes."""
    nodes = program.live_nodes()
    if any(node.op in PRODUCTS for node in nodes):
        _arrange_products(program, nodes, algebra)
        nodes = program.live_nodes()
    changed = [_transpose_operands_first(n, algebra) for n in nodes if n.count >= UNCACHED_COUNT]
    return program.live_nodes() if any(changed) else nodes


def _transpose_operands_first(node: Node, algebra: Algebra) -> bool:
    """No loop order suits a transposed operand beside a row-major one."""
    before = node.operands
    if node.op in POINTWISE and any(access.pattern == node.whole for access in before):
        node.operands = tuple(a if unit_stride_axis(a) is None else algebra.copy(a) for a in before)
    return node.operands != before


def _arrange_products(program: Program, nodes: list[Node], algebra: Algebra) -> None:
    if _flip_for_readers(program, nodes):
        nodes = program.live_nodes()
    tiled = [node for node in nodes if node.op is Opcode.MATMUL and not matmul.windows_of(node)]
    sharers = Counter(access for node in tiled for access in node.operands)
    for node in tiled:
        _prepare_for_tiles(node, algebra, algebra.vector_bytes // node.dtype.itemsize, sharers)
    _take_in_additions(program, program.live_nodes())


def mark_transpositions(nodes: list[Node]) -> None:
    for node in nodes:
        if node.op is BackendOp.COPY and unit_stride_axis(node.operands[0]) is not None:
            node.op = BackendOp.TRANSPOSE


def unit_stride_axis(access: Access) -> int | None:
    """If copying this access is a batch of transpositions, the axis to swap with the last."""
    axes, side = access.pattern, SMALLEST_TRANSPOSED_SIDE
    if access.node.dtype.itemsize not in (4, 8) or not 2 <= len(axes) <= 2 + matmul.BATCH_LOOPS:
        return None
    if axes[-1][0] < side or axes[-1][1] in (0, 1):
        return None
    return next((i for i, (n, stride) in enumerate(axes) if stride == 1 and n >= side), None)


def _reads_of_products(program: Program, nodes: list[Node]) -> dict[Node, list[Access]]:
    reads: dict[Node, list[Access]] = {node: [] for node in nodes if node.op in PRODUCTS}
    for accesses in (program.outputs, program.writes.values(), *(node.operands for node in nodes)):
        for access in accesses:
            if access.node in reads:
                reads[access.node].append(access)
    return reads


def _flipped(product: Node) -> Node:
    """The product whose result is this one's transposed."""
    (batch, m, k, n), (a, b) = product.sizes, product.operands
    operands = (transposed(b, k, n), transposed(a, m, k))
    return Node(product.op, operands, product.size, product.dtype, Sizes(batch, n, k, m))


def _flip_for_readers(program: Program, nodes: list[Node]) -> bool:
    """A product that is only ever read transposed is computed that way. Whether there was one."""
    turned = set()
    for node, reads in _reads_of_products(program, nodes).items():
        _, m, _, n = node.sizes
        if 1 in (m, n) or matmul.windows_of(node):
            continue
        if set(reads) == {transposed(node.read(), m, n)}:
            turned.add(node)
    if not turned:
        return False
    flipped: dict[Node, Access] = {}

    def renewed(access: Access) -> Access:
        return flipped.get(access.node, access)

    for node in nodes:
        node.operands = tuple(map(renewed, node.operands))
        if node in turned:
            flipped[node] = _flipped(node).read()
    program.outputs[:] = map(renewed, program.outputs)
    program.writes.update({position: renewed(value) for position, value in program.writes.items()})
    return True


def _cycles(product: Node, lanes: int, sharers: int) -> float:
    """Roughly, for one matrix. The `sharers` products that read the same b pack it only once."""
    _, m, k, n = product.sizes
    width = matmul.lanes_across(n, lanes)
    packing = k * n * (0.5 if k * n < _FAR_COUNT else 2) / sharers
    return m * k * -(-n // width) / 2 + (packing if matmul.by_dots(product) else 0)


def _dot_cycles(product: Node, lanes: int) -> float:
    (_, m, k, n), (a, b) = product.sizes, matmul.operands_of(product)
    is_short = k <= matmul.TERMS_PER_PART * matmul.term_parts(product.sizes)
    if not (b.row_stride == 1 and b.column_stride != 1 and is_short and k >= lanes):
        return math.inf
    packing = 0 if a.column_stride == 1 else m * k
    return float(m * n * (k / lanes * 0.6 + 5) + packing)


def _prepare_for_tiles(node: Node, algebra: Algebra, lanes: int, sharers: Counter[Access]) -> None:
    product, (_, m, k, n) = _flipped(node), node.sizes
    a, b = node.operands
    flipped, plain = _cycles(product, lanes, sharers[a]) + m * n, _cycles(node, lanes, sharers[b])
    if _dot_cycles(node, lanes) < min(flipped, plain):
        if matrices_of(a, m, k).column_stride != 1:
            node.replace_operand(0, matmul.packed(algebra, a, m, k))
        return
    if flipped < plain:
        node.op, node.params = BackendOp.COPY, None
        node.operands = (transposed(product.read(), n, m),)
    else:
        product = node
    (_, m, k, n), (a, b), size = product.sizes, product.operands, product.dtype.itemsize
    if matmul.by_dots(product):
        product.replace_operand(1, matmul.packed(algebra, b, k, n))
    is_spread = k * matrices_of(a, m, k).column_stride * size > SPREAD_BYTES
    if is_spread and n * size >= REREAD_BYTES:
        product.replace_operand(0, matmul.packed(algebra, a, m, k))


def _take_in_additions(program: Program, nodes: list[Node]) -> None:
    """A product adds a bias, or an earlier sum of products, while its tile is in registers."""
    reads = _reads_of_products(program, nodes)
    for node in nodes:
        if node.op is not Opcode.ADD:
            continue
        for addend, result in (node.operands, node.operands[::-1]):
            product = result.node
            alone = product.op is Opcode.MATMUL and reads.get(product) == [product.read()]
            in_memory = addend.node.op not in STREAMED or not addend.is_whole
            if alone and in_memory and _can_add(product, addend):
                node.op, node.operands = Opcode.MATMUL, (*product.operands, addend)
                node.params = product.params
                break


def _can_add(product: Node, addend: Access) -> bool:
    added = as_matrices(addend.pattern, product.sizes.m, product.sizes.n)
    if added is None or added.column_stride != 1 or matmul.by_dots(product):
        return False
    return matmul.batch_extents(*matmul.operands_of(product), added) is not None
