"""Chooses the kernel of each matrix product, and cuts large products into parts for threads."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from typing import NamedTuple

from wengert._compiler.backend.codegen import operands
from wengert._compiler.backend.codegen.builder import WORD_BYTES
from wengert._compiler.backend.codegen.dots import Dots
from wengert._compiler.backend.codegen.kernel import SCRATCH_BYTES, Launch, part_count, ranges
from wengert._compiler.backend.codegen.loop_nest_plan import launch_combination
from wengert._compiler.backend.codegen.matmul import Tiled
from wengert._compiler.backend.passes import access_patterns, matmul
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.nodes import Node, Sizes
from wengert._compiler.backend.target import Target
from wengert._compiler.ir import FLOAT32, DType, Opcode

# A float32 product over more terms than this adds up blocks of them in float64.
LONG_PRODUCT = 512
# Rows and vectors.
TILES = ((6, 2), (4, 3), (4, 2), (6, 4), (3, 3), (2, 5), (2, 4), (8, 1), (4, 1), (2, 2), (2, 1))
# Rows and columns.
DOT_TILES = ((4, 4), (6, 4), (3, 4), (2, 4), (4, 2), (2, 2))
# One more kernel is compiled only if it saves this share of the time of all products.
WORTHWHILE_SAVING = 0.03
# A panel of b is packed if it is spread over more bytes than this, and so many tiles read it.
CACHED_BYTES = 32 << 10
PACKING_TILES = 8

Product = Tiled | Dots
_OUTER, _INNER, _M, _K, _N = range(operands.SIZE_WORDS)
# The sizes along which c, a, b and the addend move.
_AXES = [(_OUTER, _INNER, *pair) for pair in ((_M, _N), (_M, _K), (_K, _N), (_M, _N))]


class _Problem(NamedTuple):
    sizes: Sizes
    dtype: DType
    by_dots: bool
    has_tables: bool


def choose_kernels(nodes: list[Node], target: Target) -> dict[Node, Product]:
    """For each product the fastest kernel, or one that a larger product needs anyway."""
    problems = {
        node: _Problem(node.sizes, node.dtype, matmul.by_dots(node), bool(matmul.windows_of(node)))
        for node in nodes
    }
    times = {
        problem: {k: count * k.cycles(problem.sizes) for k in _candidates(problem, target)}
        for problem, count in Counter(problems.values()).items()
    }
    best = {problem: min(options.values()) for problem, options in times.items()}
    penalty = WORTHWHILE_SAVING * sum(best.values())
    chosen: dict[_Problem, Product] = {}
    for problem in sorted(best, key=best.__getitem__, reverse=True):
        needed = set(chosen.values())
        costs = {k: t if k in needed else t + penalty for k, t in times[problem].items()}
        chosen[problem] = min(costs, key=costs.__getitem__)
    kernels = {node: chosen[problem] for node, problem in problems.items()}
    packing = {kernel for node, kernel in kernels.items() if _packs(node, kernel)}
    batched = {kernel for node, kernel in kernels.items() if node.sizes.batch > 1}
    for node, kernel in kernels.items():
        full = kernel._replace(can_pack=kernel in packing) if isinstance(kernel, Tiled) else kernel
        kernels[node] = full._replace(is_batched=kernel in batched)
    return kernels


def _candidates(problem: _Problem, target: Target) -> list[Product]:
    (sizes, dtype, by_dots, has_tables), registers = problem, target.vector_registers
    widest = target.vector_bytes // dtype.itemsize
    if by_dots:
        most_columns = min(sizes.n, widest)
        return [
            Dots(dtype, rows, columns, widest)
            for rows, columns in DOT_TILES
            if rows <= sizes.m and columns <= most_columns and (rows + 1) * columns <= registers
        ]
    lanes = matmul.lanes_across(sizes.n, widest)
    is_long = dtype == FLOAT32 and sizes.k > LONG_PRODUCT
    return [
        Tiled(dtype, rows, vectors, lanes, is_long, has_tables)
        for rows, vectors in TILES
        if rows <= sizes.m and (rows + 1) * vectors < registers
    ]


def _packs(node: Node, kernel: Product) -> bool:
    _, m, k, _ = sizes = node.sizes
    if isinstance(kernel, Dots) or m < PACKING_TILES * kernel.rows:
        return False
    stride, size = matmul.operands_of(node)[1].row_stride, node.dtype.itemsize
    terms = -(-k // matmul.term_parts(sizes))
    is_spread = stride > kernel.columns and terms * stride * size > CACHED_BYTES
    return is_spread and 2 * terms * kernel.columns * size <= SCRATCH_BYTES


def launch_matmul(node: Node, kernel: Product, memory: Memory, vector_bytes: int) -> list[Launch]:
    _, m, k, n = node.sizes
    accesses, size = [node.read(), *node.operands], node.dtype.itemsize
    batch = (1, 1, *matmul.batch_loops(node))[-matmul.BATCH_LOOPS :]
    strides = []
    for x in (matmul.matrices_of(node.read(), m, n), *matmul.operands_of(node)):
        strides.append([s * size for s in (*access_patterns.strides_of(x.batch, batch), *x[1:])])
    starts = list(map(memory.start_of, accesses))

    work, packs = 2 * kernel.cycles(node.sizes), _packs(node, kernel)
    cuts = _cuts((*batch, m, k, n), kernel, work, matmul.term_parts(node.sizes), packs)
    results, after = [starts[0]], []
    if len(cuts[_K]) > 1:
        results = memory.partial_results([node], len(cuts[_K]))[0]
        after = launch_combination(Opcode.SUM, node, results, memory, vector_bytes)
    result_of = dict(zip(cuts[_K], results, strict=True))

    words: list[int | Address] = []
    windows = matmul.windows_of(node)
    for part in itertools.product(*cuts):
        starts[0] = result_of[part[_K]]
        used = len(accesses) if part[_K].start == 0 else 3  # the addend counts once
        words += map(len, part)
        for start, steps, axes in zip(starts[:used], strides, _AXES, strict=False):
            shift = sum(part[axis].start * step for axis, step in zip(axes, steps, strict=True))
            words += [start.plus(shift), *steps]
            if windows and axes is _AXES[1]:
                for place, pattern, axis in ((-2, windows.rows, _M), (-1, windows.columns, _K)):
                    table = memory.offset_table(pattern, size)
                    words[place] = table.plus(part[axis].start * WORD_BYTES)
        if used < operands.OPERANDS:
            words += [0] * len(operands.Operand._fields)
        words.append(packs)
    count = math.prod(map(len, cuts))
    return [Launch(kernel, words, work, count if count > 1 or packs else 0), *after]


def _cuts(
    extents: tuple[int, ...], kernel: Product, work: float, term_parts: int, packs: bool
) -> list[list[range]]:
    """The ranges into which each size is cut. If b is packed, rows come last: each part packs."""
    cuts = [[range(extent)] for extent in extents]
    cuts[_K] = ranges(extents[_K], term_parts, kernel.lanes)
    wanted = part_count(work) // len(cuts[_K])
    units = {_OUTER: 1, _INNER: 1, _M: kernel.rows * (PACKING_TILES if packs else 1)}
    units[_N] = kernel.columns
    is_tall = extents[_M] // units[_M] >= wanted and extents[_M] >= extents[_N] and not packs
    for axis in (_OUTER, _INNER, *((_M, _N) if is_tall else (_N, _M))):
        if wanted > 1:
            cuts[axis] = ranges(extents[axis], wanted, units[axis])
            wanted //= len(cuts[axis])
    return cuts
