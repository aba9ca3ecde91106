"""Special values, long sums, and products of every layout."""

import itertools

import numpy as np
import pytest

from wengert._compiler import ir
from wengert._compiler.backend import build
from wengert._compiler.backend.target import GENERIC, host

from compiler.backend.fuzzer import BINARY, INEXACT, NATIVE, assert_same_bits
from compiler.backend.reference import Builder, assert_close

# The last makes the emitters write what they would for AVX-512; LLVM splits it for this CPU.
TARGETS = {
    "host": None,
    "generic": GENERIC,
    "wide": host()._replace(vector_bytes=64, vector_registers=32),
}
on_every_target = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind != "f":
        info = np.iinfo(dtype)
        return np.array([0, 1, 2, -1, 100, info.min, info.max]).astype(dtype)
    info = np.finfo(dtype)
    sizes = np.array(
        [0, 0.5, 1, 2.5, 300, 2.0**31, 1e19, info.smallest_subnormal, info.max, np.inf], dtype
    )
    return np.concatenate([sizes, -sizes, [np.nan]], dtype=dtype)


def every_op(b, x, y):
    ops = [op for op in sorted(ir.ELEMENTWISE - INEXACT) if ir.is_native(op, x.dtype)]
    results = [b.op(op, x, y) if op in BINARY else b.op(op, x) for op in ops]
    return results + [b.op("cast", x, dtype=dtype) for dtype in NATIVE]


@on_every_target
@pytest.mark.parametrize("dtype", NATIVE, ids=str)
def test_exact_ops_on_every_pair_of_edge_values(dtype, target):
    b = Builder()
    x, y = (b.input(grid.flatten()) for grid in np.meshgrid(edges(dtype), edges(dtype)))
    b.check(*every_op(b, x, y), target=target, compare=assert_same_bits)


@pytest.mark.parametrize("known", ["neither", "left", "right", "both"])
@pytest.mark.parametrize("dtype", NATIVE, ids=str)
@pytest.mark.slow
def test_scalars_and_constants_give_the_same_bits(dtype, known):
    b, outputs = Builder(), []
    for left, right in itertools.product(edges(dtype)[::2], edges(dtype)[::2]):
        x = (b.constant if known in ("left", "both") else b.input)(np.array(left))
        y = (b.constant if known in ("right", "both") else b.input)(np.array(right))
        outputs += every_op(b, x, y)
    b.check(*outputs, compare=assert_same_bits)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_inexact_algebra_is_not_applied(dtype):
    b = Builder()
    x = b.input(np.append(edges(np.dtype(dtype)), np.array([0.1, 1 / 3], dtype)))
    y, (zero, big, three) = (
        b.input(b.arrays[0].copy()),
        (b.full(x.shape, n, dtype) for n in (0, 1e8, 3)),
    )
    outputs = [b.op(op, x, x) for op in ("sub", "div", "eq")]
    outputs += [
        b.op("mul", x, zero),
        b.op("add", x, zero),
        b.op("sub", zero, x),
        b.op("div", x, three),
    ]
    outputs += [
        b.op("sub", b.op("add", x, big), big),
        b.op("sub", b.op("mul", x, x), b.op("mul", y, y)),
    ]
    b.check(*outputs, compare=assert_same_bits)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_pow_and_scalar_functions_at_the_edges(dtype):
    b, values = Builder(), edges(np.dtype(dtype))
    x, y = (b.input(grid.flatten()) for grid in np.meshgrid(values, values))
    outputs = [b.op("pow", x, e) for e in (y, *(b.full(x.shape, n, dtype) for n in (0, 1, 2, -1)))]
    scalars = [b.input(np.array(value)) for value in values]
    outputs += [b.op(op, scalar) for op in sorted(INEXACT - BINARY) for scalar in scalars]
    b.check(*outputs, compare=assert_close)


@on_every_target
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((300_000,), (0,)),
        ((300_007, 3), (0,)),
        ((3, 300_007), (1,)),
        ((30_011, 70), (0,)),
        ((3001, 2, 101), (0, 2)),
        ((50_021, 2, 3), (0, 2)),
    ],
)
def test_long_float32_sums_stay_accurate(shape, axes, target):
    b = Builder()
    b.graph.outputs = [b.reduce("sum", b.input(np.full(shape, 0.1, "f4")), *axes)]
    terms = np.prod([shape[axis] for axis in axes])
    np.testing.assert_allclose(b.run(build(b.graph, target))[1][0], terms * 0.1, rtol=1e-5)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 3), (2, 3)])
def test_long_float32_products_stay_accurate(m, n):
    b = Builder()
    left, right = b.input(np.full((m, 300_000), 0.1, "f4")), b.input(np.ones((300_000, n), "f4"))
    b.graph.outputs = [b.op("matmul", left, right)]
    np.testing.assert_allclose(b.run()[1][0], 30_000, rtol=1e-5)


SINGLE = [(2, 2, 2), (7, 5, 3), (13, 31, 17), (33, 600, 9), (70, 9, 5), (1, 9, 7), (9, 1, 7)]
BATCHED = [(3, 5, 7, 9), (2, 3, 5, 4, 11), (2, 2, 3, 4, 5, 6), (2, 190, 180, 181)]
LAYOUTS = [
    lambda a: a[..., ::2, ::2].copy(),
    lambda a: a[..., ::2, ::2].swapaxes(-1, -2).copy().swapaxes(-1, -2),
    lambda a: a[..., ::2, ::2],
    lambda a: np.broadcast_to(a[..., :1, ::2], a[..., ::2, ::2].shape),
    lambda a: np.broadcast_to(a[..., ::2, ::2][:1], a[..., ::2, ::2].shape),
]


@pytest.mark.parametrize(
    ("dtype", "target"), [("f4", "host"), ("f8", "host"), ("f4", "generic"), ("f8", "wide")]
)
@pytest.mark.parametrize("sizes", SINGLE + BATCHED, ids=str)
@pytest.mark.slow
def test_products_of_every_layout(sizes, dtype, target):
    b, random, outputs = Builder(), np.random.default_rng(0), []
    *batch, m, k, n = sizes

    def operands(rows, columns):
        for layout in LAYOUTS:
            array = layout(random.integers(-9, 9, (*batch, 2 * rows, 2 * columns)).astype(dtype))
            yield b.view(b.input(array), array.shape, b.graph.inputs[-1].strides)

    pairs = itertools.product(operands(m, k), operands(k, n))
    for (left, right), addend in zip(pairs, itertools.cycle([*operands(m, n), None, None])):
        product = b.op("matmul", left, right)
        outputs.append(b.op("add", product, addend) if addend else b.like(product, lambda a: a.mT))
    b.check(*outputs, target=TARGETS[target])


@on_every_target
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "c8", "i2"])
def test_every_permutation_of_axes(dtype, target):
    b = Builder()
    x = b.input(np.arange(3 * 5 * 9 * 19).astype(dtype).reshape(3, 5, 9, 19))
    orders = itertools.permutations(range(4))
    b.check(
        *[b.like(x, lambda a, order=order: a.transpose(order)) for order in orders], target=target
    )
