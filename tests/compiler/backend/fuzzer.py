"""Random graphs, compared exactly with the reference.

In `tests`, run `python -m compiler.backend.fuzzer FIRST LAST`.

Sums and products are taken only of numbers that make them exact in any order, and the elementary
functions are rounded coarsely, so no tolerance is needed and none can hide an error.
"""

import contextlib
import math
import random
import sys
from unittest import mock

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen import (
    column_major,
    inline_body,
    kernel,
    loop_nest,
    loop_nest_plan,
    matmul_plan,
)
from wengert._compiler.backend.passes import (
    algebra,
    fusion,
    layouts,
    loops,
    matmul,
    repeats,
    reroll,
    scalar_blocks,
)
from wengert._compiler.backend.runtime import jit
from wengert._compiler.backend.target import GENERIC
from wengert._prims.reduce import cumulative

from compiler.backend.reference import Builder

NATIVE = sorted(ir.NATIVE_DTYPES, key=str)
DTYPES = NATIVE + [np.dtype(name) for name in ("f4", "f8") * 5 + ("f2", "c8", "c16")]
EXTENTS = [0] + [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 33] * 3 + [70, 150, 300, 1100]
SPECIAL = [math.nan, math.inf, -math.inf, -0.0, 0.0]
INEXACT = ir.ELEMENTARY | {"pow", "erf"}
BINARY = ir.ANY_DTYPE | {"sub", "div", "pow", "bitwise_and", "bitwise_or", "bitwise_xor"}
BINARY |= ir.DIVISIONS | ir.ON_DIGITS | {"arctan2", "copysign", "nextafter"}
LARGEST = 6000
TINY_LIMITS = [
    (fusion, "NEST_NODES", 5),
    (fusion, "SCALAR_NODES", 3),
    (fusion, "SIBLING_COUNT", 2),
    (matmul, "BLAS_WORK", 100),
    (matmul, "HUGE_WORK", 20_000),
    (matmul, "TERMS_PER_PART", 32),
    (kernel, "PART_WORK", 4),
    (loop_nest_plan, "_STEPS_PER_PARTIAL", 1),
    (loop_nest, "SKIPPED_COST", 1),
    (fusion.ops, "SKIPPED_COST", 2),
    (column_major, "MANY_ROWS", 2),
    (column_major, "WORTHWHILE_SHARE", 100),
    (matmul_plan, "CACHED_BYTES", 0),
    (matmul_plan, "PACKING_TILES", 1),
    (layouts, "UNCACHED_COUNT", 16),
    (layouts, "SPREAD_BYTES", 64),
    (layouts, "REREAD_BYTES", 32),
    (algebra, "LONG_SUM", 3),
    (scalar_blocks, "SHORTEST_BLOCK", 1),
    (scalar_blocks, "FEW_ELEMENTS", 12),
    (reroll, "SHORTEST_STRETCH", 2),
    (reroll, "STRAIGHT_ROWS", 7),
    (repeats, "FEWEST_ITERATIONS", 4),
    (repeats, "FEWEST_OPS", 4),
    (loops, "SMALLEST_SUNK_PRODUCT", 1),
    (loops, "SMALLEST_KEPT_BUFFER", 1),
    (loop_nest_plan, "SHARED_IN_LOOPS", 8),
    (inline_body, "LARGEST_VALUE", 6),
    (jit, "NEGLIGIBLE_WORK", 0.5),
]


class Fuzzer(Builder):
    def __init__(self, seed):
        super().__init__()
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.dtypes = self.random.sample(DTYPES, self.random.randint(1, 3))
        self.extents = self.random.choices(EXTENTS, k=3)
        self.pool, self.writable = [], []

    def moves(self):
        moves = [self.pointwise] * 6 + [self.some_view, self.some_update, self.reduction] * 2
        moves += [
            self.where,
            self.cast,
            self.complex_part,
            self.matmul,
            self.windows_product,
            self.scan,
            self.join,
            self.indexed,
            self.some_call,
            self.barrier,
            self.fresh,
        ]
        return moves

    def grow(self, count):
        moves = self.random.choices(self.moves(), k=self.random.randint(2, 12))
        for _ in range(count):
            value = self.random.choice(moves)()
            if value is not None and math.prod(value.shape) <= LARGEST:
                self.pool.append(value)

    def fill(self):
        self.pool.append(self.fresh())
        self.grow(self.random.choice([3, 10, 20, 40]))
        self.graph.outputs = [
            self.pool[-1],
            *self.random.choices(self.pool, k=self.random.randint(0, 5)),
        ]
        for value in self.writable:
            if self.chance(0.5):
                self.graph.writes[value.params.position] = self.new_content(value)
        if self.chance(0.3):
            x = self.pick()
            if x.dtype in ir.NATIVE_DTYPES:
                self.graph.checks.append(self.op("bitwise_not", self.op("lt", x, x)))
        return self

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self):
        return self.random.choice(self.pool[-3:] if self.chance(0.6) else self.pool)

    def shape(self):
        while True:
            shape = tuple(
                self.random.choices(self.extents, k=self.random.choice([0, 1, 1, 2, 2, 2, 3, 4]))
            )
            if math.prod(shape) <= LARGEST:
                return shape

    def data(self, shape, dtype):
        array = np.array(self.numbers.integers(-4, 5, shape))
        if dtype.kind == "b":
            return np.array(array > 0)
        array = array.astype(dtype)
        if dtype.kind == "f" and array.size and self.chance(0.2):
            array.flat[self.numbers.integers(array.size, size=2)] = self.random.choices(
                SPECIAL, k=2
            )
        return array

    def fresh(self, shape=None, dtype=None):
        shape = self.shape() if shape is None else shape
        dtype = self.random.choice(self.dtypes) if dtype is None else dtype
        if self.chance(0.15):
            return self.full(shape, self.data((), dtype), dtype)
        if self.chance(0.15):
            return self.constant(self.data(shape, dtype))
        array = self.data(shape, dtype)
        if shape and self.chance(0.3):
            array = self.data((*shape[::-1], self.random.choice([1, 2])), dtype)[..., 0].T
        value = self.input(array)
        self.writable.append(value)
        if array.flags.c_contiguous:
            return value
        return self.view(value, shape, self.graph.inputs[-1].strides)

    def fitting(self, shape, dtype):
        """Some value of this shape and dtype, if possible made from an existing one."""
        size = math.prod(shape)
        for x in self.random.sample(self.pool, len(self.pool)):
            have = math.prod(x.shape)
            if x.dtype != dtype or self.chance(0.2):
                continue
            if have == size and self.chance(0.8):
                if self.chance(0.2):
                    return self.like(x, lambda a: a.reshape(shape[::-1]).T)
                return x if x.shape == shape else self.like(x, lambda a: a.reshape(shape))
            kept = tuple(n if self.chance(0.6) else 1 for n in shape)
            if 0 < math.prod(kept) <= have:
                start = self.random.choice([0, self.random.randint(0, have - math.prod(kept))])
                part = self.view(x, kept, np.empty(kept, np.int8).strides, start)
                return self.broadcast(part, shape)
        return self.fresh(shape, dtype)

    def new_content(self, target):
        if self.chance(0.4):
            for _ in range(self.random.randint(1, 3)):
                target = self.some_update(target)
                if self.chance(0.2):
                    self.graph.outputs.append(target)
                self.pool.append(target)
            return target
        other = self.fitting(target.shape, target.dtype)
        return (
            self.op("add", target, other) if other.dtype in NATIVE and self.chance(0.5) else other
        )

    def region(self, x):
        def change(a):
            if a.size and self.chance(0.3):
                rows = self.random.choice([n for n in range(1, 40) if a.size % n == 0])
                a = a.reshape(rows, -1)
            index = []
            for n in a.shape:
                start, stop = sorted(self.random.randint(0, n) for _ in range(2))
                choices = [slice(None), slice(start, stop + 1), slice(start % 2, None, 2)]
                choices += [slice(None), slice(None, None, -1), start % n if n else slice(None)]
                index.append(self.random.choice(choices))
            a = a[(*index, ...)]
            return a.transpose(self.random.sample(range(a.ndim), a.ndim)) if self.chance(0.4) else a

        return self.like(x, change)

    def some_view(self):
        x = self.pick()
        if self.chance(0.8) or not math.prod(x.shape):
            return self.region(x)
        width = self.random.randint(1, min(5, math.prod(x.shape)))
        return self.view(x, (math.prod(x.shape) - width + 1, width), (1, 1))

    def some_update(self, x=None):
        x = x or self.pick()
        region = self.region(x)
        part = self.fitting(region.shape, x.dtype)
        if x.dtype in NATIVE and self.chance(0.5):
            part = self.op("add", region, part)
        return self.update(x, region, part)

    def pointwise(self):
        x = self.pick()
        ops = [op for op in sorted(ir.ELEMENTWISE) if ir.is_native(op, x.dtype)]
        if not ops:
            return None
        op = self.random.choice(ops + ["add", "mul"] * 4)
        operands = [x, self.fitting(x.shape, x.dtype)] if op in BINARY else [x]
        self.random.shuffle(operands)
        result = self.op(op, *operands)
        if op in INEXACT:
            return self.coarse(result)
        if op == "mul" and x.dtype.kind == "f" and not all(self.small(x, 2**11) for x in operands):
            return None  # it might be fused with an addition
        return result

    def coarse(self, x):
        """x in steps of 1/8, unless it comes so near to a step's edge that rounding could tell."""
        eighths = self.op("mul", x, self.full(x.shape, 8, x.dtype))
        eighths = self.op("minimum", self.op("abs", eighths), self.full(x.shape, 99, x.dtype))
        return (
            None
            if (np.abs(self.known[eighths] % 1 - 0.5) < 1e-3).any()
            else self.op("round", eighths)
        )

    def small(self, x, limit):
        array = self.known[x][np.isfinite(self.known[x])]
        return (array == np.rint(array)).all() and (np.abs(array) <= limit).all()

    def unsigned_zeros(self, x):
        """The sign of a zero that a reduction gives depends on its order."""
        return self.op("add", x, self.full(x.shape, 0, x.dtype)) if x.dtype.kind == "f" else x

    def where(self):
        x = self.pick()
        if x.dtype not in NATIVE:
            return None
        return self.op(
            "where", self.fitting(x.shape, np.dtype(bool)), x, self.fitting(x.shape, x.dtype)
        )

    def cast(self):
        x = self.pick()
        return self.op("cast", x, dtype=self.random.choice(NATIVE)) if x.dtype in NATIVE else None

    def reduction(self):
        x, op = self.pick(), self.random.choice(sorted(ir.REDUCTIONS) + ["sum"] * 4)
        if x.dtype not in NATIVE or not x.shape:
            return None
        count = 1 if op.startswith("arg") else self.random.randint(1, len(x.shape))
        axes = sorted(self.random.sample(range(len(x.shape)), count))
        if op not in ("sum", "prod"):
            if any(x.shape[axis] == 0 for axis in axes):
                return None
        elif x.dtype.kind == "f":
            x = self.op("sign", x) if op == "prod" else x
            if not self.small(x, 2**10):
                return None
        return self.unsigned_zeros(self.reduce(op, x, *axes))

    def scan(self):
        x, scan = self.pick(), self.random.choice([cumulative.cumprod, cumulative.cumsum])
        if x.shape and x.dtype in NATIVE and x.dtype.kind != "b":
            return self.custom_call(scan, x, self.random.randrange(len(x.shape)))
        return None

    def matmul(self):
        a = self.pick()
        if a.dtype.char not in "fd" or len(a.shape) < 2:
            return None
        b = self.fitting((*a.shape[:-2], a.shape[-1], self.random.choice(self.extents)), a.dtype)
        if (
            not (self.small(a, 64) and self.small(b, 64))
            or math.prod(a.shape) * b.shape[-1] > 10**6
        ):
            return None
        product = self.op("matmul", a, b)
        if self.chance(0.4):
            product = self.op("add", product, self.fitting(product.shape, a.dtype))
        return self.unsigned_zeros(product)

    def windows_product(self):
        """As in a convolution: the rows and the columns of the first factor have two axes each."""
        image, taps = self.pick(), (self.random.randint(1, 3), self.random.randint(1, 3))
        if image.dtype.char not in "fd" or len(image.shape) != 2 or not self.small(image, 64):
            return None
        if min(image.shape) < 3:
            return None
        windows = self.like(image, lambda a: np.lib.stride_tricks.sliding_window_view(a, taps))
        a = self.like(windows, lambda a: a.reshape(-1, math.prod(taps)))
        a = self.like(a, np.transpose) if self.chance(0.4) else a
        b = self.fitting((a.shape[1], self.random.choice(self.extents)), a.dtype)
        fits = self.small(b, 64) and math.prod(a.shape) * b.shape[1] <= 10**6
        return self.unsigned_zeros(self.op("matmul", a, b)) if fits else None

    def complex_part(self):
        x = self.pick()
        for whole, part in ir.PARTS.items():
            if x.dtype == whole:
                return self.op(self.random.choice(["real", "imag"]), x, dtype=part)
            if x.dtype == part:
                return self.op("complex", x, self.fitting(x.shape, part), dtype=whole)
        return None

    def join(self):
        x = self.pick()
        if not x.shape:
            return None
        axis = self.random.randrange(len(x.shape))
        shapes = [(*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in (x.shape[axis], 1, 0, 2)]
        parts = [
            self.fitting(s, x.dtype) for s in self.random.sample(shapes, self.random.randint(0, 3))
        ]
        return self.concatenate(x, *parts, axis=axis)

    def indexed(self):
        x = self.pick()
        if not x.shape:
            return None
        axes, shape = self.random.randint(1, len(x.shape)), self.shape()[:2]
        shape = (0,) if 0 in x.shape[:axes] else shape
        if math.prod(shape + x.shape[axes:]) > LARGEST:
            return None
        indices = []
        for n in x.shape[:axes]:
            kept = tuple(extent if self.chance(0.8) else min(extent, 1) for extent in shape)
            array = np.array(self.numbers.integers(-n, max(n, 1), kept))
            index = self.constant(array) if self.chance(0.3) else self.input(array)
            indices.append(self.broadcast(index, shape))
        if self.chance(0.5):
            return self.op("gather", x, *indices)
        part = self.fitting(shape + x.shape[axes:], x.dtype)
        accumulate = x.dtype in NATIVE and self.chance(0.5)
        return self.op("scatter", x, part, *indices, params=ir.Scatter(accumulate))

    def barrier(self):
        return self.op("barrier", self.pick())

    def some_call(self):
        return self.call(lambda x, _: np.flip(x), self.pick(), self.pick())


def assert_same_bits(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)
    if found.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(found)[found == 0], np.signbit(wanted)[found == 0])


@contextlib.contextmanager
def limits_for(seed):
    """Every third graph meets tiny limits, so that it takes the paths of a large one."""
    with contextlib.ExitStack() as stack:
        for module, name, limit in TINY_LIMITS if seed % 3 == 2 else []:
            stack.enter_context(mock.patch.object(module, name, limit))
        yield


def check(seed):
    with limits_for(seed):
        Fuzzer(seed).fill().check(
            target=GENERIC if seed % 4 == 3 else None, compare=assert_same_bits
        )


def main(check):
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            check(seed)
        except Exception as error:
            print(f"seed {seed}: {error!r:.300}", flush=True)


if __name__ == "__main__":
    main(check)
