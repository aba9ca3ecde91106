"""Random graphs with loops, and with the repeats that Python loops leave, compared exactly.

In `tests`, run `python -m compiler.backend.loop_fuzzer FIRST LAST`.

No iteration may round, so all numbers are whole, and signs alone are multiplied.
"""

import math

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.target import GENERIC

from compiler.backend.fuzzer import BINARY, NATIVE, Fuzzer, limits_for, main

EXACT = sorted(ir.ANY_DTYPE | ir.NUMBERS_ONLY | ir.INTEGERS_ONLY)
BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)


class LoopFuzzer(Fuzzer):
    def __init__(self, seed, depth=0):
        super().__init__(seed)
        self.depth = depth
        self.extents = self.random.choices([0] + [1, 2, 2, 3, 3, 4, 5, 9, 17] * 5, k=3)

    def moves(self):
        moves = [move for move in super().moves() if move != self.scan]
        if self.depth < 2:
            moves += [self.scan_loop, self.while_loop, self.repeat] * (6 - 5 * self.depth)
        return moves

    def data(self, shape, dtype):
        return np.array(np.nan_to_num(super().data(shape, dtype), posinf=3, neginf=-3))

    def tamed(self, x):
        return self.op("sign", x) if x.dtype.kind == "f" and x.dtype in NATIVE else x

    def pointwise(self):
        x = self.pick()
        ops = [op for op in EXACT if ir.is_native(op, x.dtype) and op not in ir.DIVISIONS]  # no NaN
        if not ops:
            return None
        op = self.random.choice(ops + ["add"] * 4)
        operands = [x, self.fitting(x.shape, x.dtype)] if op in BINARY else [x]
        return self.op(op, *(map(self.tamed, operands) if op == "mul" else operands))

    def cast(self):
        x = self.pick()
        if x.dtype not in NATIVE:
            return None
        return self.op("cast", self.bounded(x), dtype=self.random.choice(NATIVE))

    def bounded(self, x):
        if x.dtype not in NATIVE or x.dtype == BOOL:
            return x
        low = self.op("maximum", x, self.full(x.shape, 0 if x.dtype.kind == "u" else -9, x.dtype))
        return self.op("minimum", low, self.full(x.shape, 9, x.dtype))

    def reduction(self):
        self.pool.append(self.tamed(self.pick()))
        x, op = self.pool[-1], self.random.choice(["sum", "sum", "prod", "amax", "amin"])
        if x.dtype not in NATIVE or not x.shape or 0 in x.shape:
            return None
        return self.reduce(op, x, self.random.randrange(len(x.shape)))

    def matmul(self, shape=None, dtype=None):
        dtype = dtype or self.pick().dtype
        *batch, m, n = shape or (*self.shape()[:1], *self.random.choices(self.extents, k=2))
        if dtype.char not in "fd":
            return None
        k = self.random.choice(self.extents)
        a, b = (self.tamed(self.fitting((*batch, *each), dtype)) for each in ((m, k), (k, n)))
        return self.op("matmul", a, b)

    def body(self, carries, rows):
        """A graph of these arrays, and the arrays of the invariants that it has made up."""
        body = LoopFuzzer(self.random.getrandbits(32), self.depth + 1)
        body.dtypes, body.extents = self.dtypes, self.extents
        inputs = [body.input(np.array(each, order="C")) for each in (*carries, *rows)]
        # Some carries are only added to.
        body.pool += [x for x in inputs if body.chance(0.7)] or [body.fresh()]
        body.grow(self.random.choice([1, 4, 12]))
        body.graph.outputs = [body.next_carry(x) for x in inputs[: len(carries)]]
        body.graph.outputs += body.random.choices(body.pool, k=self.random.randint(0, 3))
        if self.chance(0.2) and (x := body.pick()).dtype in NATIVE:
            body.graph.checks.append(body.op("eq", x, x))
        return body, inputs

    def next_carry(self, carry):
        shape, dtype = carry.shape, carry.dtype
        if dtype in NATIVE and self.chance(0.5):  # as gradients are added up
            product = len(shape) == 2 and self.matmul(shape, dtype)
            return self.op("add", carry, product or self.scattered(shape, dtype))
        if self.chance(0.3):
            region = self.region(carry)
            return self.update(carry, region, self.bounded(self.fitting(region.shape, dtype)))
        return self.bounded(self.fitting(shape, dtype))

    def scattered(self, shape, dtype):
        """Zeros with one part added in at several places."""
        total, size = self.full(shape, 0, dtype), math.prod(shape)
        width = self.random.randint(0, size)
        part = self.bounded(self.fitting((width,), dtype))
        for _ in range(self.random.randint(1, 4)):
            region = self.view(total, (width,), (1,), self.random.randint(0, size - width))
            total = self.update(total, region, self.op("add", region, part))
        return self.like(total, lambda a: a[::-1]) if shape and self.chance(0.5) else total

    def fresh(self, shape=None, dtype=None):
        """An input of a body must be row-major."""
        if not self.depth or self.chance(0.3):
            shape = self.shape() if shape is None else shape
            dtype = self.random.choice(self.dtypes) if dtype is None else dtype
            return (
                self.constant(self.data(shape, dtype))
                if self.depth
                else super().fresh(shape, dtype)
            )
        shape = self.shape() if shape is None else shape
        return self.input(
            self.data(shape, self.random.choice(self.dtypes) if dtype is None else dtype)
        )

    def invariants(self, body, inputs):
        arrays = body.arrays[len(inputs) :]
        return [self.constant(x) if self.chance(0.2) else self.input(x.copy()) for x in arrays]

    def some(self, most):
        found = [self.pick() for _ in range(self.random.randint(0, most))]
        return [x for x in found if math.prod(x.shape) <= 400]

    def scan_loop(self):
        length, init = self.random.choice([1, 2, 5]), self.some(3)
        init += [self.fresh(tuple(self.extents[:2]), np.dtype("f8"))] * self.chance(0.3)
        xs = [self.fitting((length, *x.shape), x.dtype) for x in self.some(2)]
        body, inputs = self.body([self.known[x] for x in init], [self.known[x][0] for x in xs])
        given = [*init, *xs, *self.invariants(body, inputs)]
        loop = ir.Loop(body.graph, len(init), len(xs), length, self.chance(0.5))
        if self.chance(0.3) and all(x.dtype in NATIVE for x in xs):
            count = self.random.randint(1, length)
            given[len(init) : len(init) + len(xs)] = [self.cleared(x, count) for x in xs]
            loop, given = loop.with_count(length), [*given, self.input(np.array(count, INT64))]
        return self.keep(self.loop(loop.body, given, *loop[1:]))

    def cleared(self, x, count):
        rest = self.like(x, lambda a: a[count:])
        return self.update(x, rest, self.full(rest.shape, 0, x.dtype)) if 0 not in rest.shape else x

    def keep(self, results):
        self.pool += [x for x in results if ir.UNKNOWN not in x.shape and math.prod(x.shape) < 3000]

    def while_loop(self):
        """It counts down, and another loop may read its stacks."""
        left = self.random.randint(0, 4)
        counters = [
            self.constant(np.array([False, left > 0])),
            self.constant(np.array(left, INT64)),
        ]
        init = counters + self.some(3)
        body, inputs = self.body([self.known[x] for x in init], [])
        after = body.op("sub", inputs[1], body.full((), 1, INT64))
        goes_on = body.broadcast(body.op("gt", after, body.full((), 0, INT64)), (2,))
        body.graph.outputs[:2] = goes_on, after
        body.graph.outputs.insert(len(init), inputs[0])
        given = [*init, *self.invariants(body, inputs)]
        results = self.loop(
            body.graph, given, len(init), 0, None, False, left < 2 and self.chance(0.5)
        )
        self.keep(results)
        for _ in range(self.random.randint(0, 2)):
            stacks, init = [x for x in results if ir.UNKNOWN in x.shape], self.some(2)
            rows = [np.zeros(x.shape[1:], x.dtype) for x in stacks]
            body, inputs = self.body([self.known[x] for x in init], rows)
            body.graph.outputs.insert(len(init), inputs[len(init)])
            given = [*init, *stacks, *self.invariants(body, inputs)]
            results = self.loop(body.graph, given, len(init), len(stacks), None, self.chance(0.5))
            self.keep(results)

    def repeat(self):
        """A body written out, and perhaps a second one that reads what the first has made."""
        length, like = self.random.choice([6, 11, 40]), self.some(2)
        xs = [self.fitting((length, *x.shape), x.dtype) for x in like]
        xs = [self.like(x, np.flip) if self.chance(0.3) else x for x in xs]
        sequences = [[self.like(x, lambda a, i=i: a[i, ...]) for i in range(length)] for x in xs]
        if like and self.chance(0.3):
            sequences.append(
                [self.constant(self.data(like[0].shape, like[0].dtype)) for _ in range(length)]
            )
        for _ in range(self.random.randint(1, 2)):
            columns = self.written_out(sequences, length)
            sequences = [column[:: self.random.choice([1, -1])] for column in columns]
            for column in columns:
                self.keep([self.random.choice(column)])
                if column[0].shape and self.chance(0.5):
                    self.keep(
                        [
                            self.concatenate(
                                *column, axis=self.random.randrange(len(column[0].shape))
                            )
                        ]
                    )

    def written_out(self, sequences, length):
        carries = self.some(3)
        body, inputs = self.body(
            [self.known[x] for x in carries], [self.known[x[0]] for x in sequences]
        )
        invariants, values, rows = self.invariants(body, inputs), body.graph.live_values(), []
        lag, axis = self.random.randint(0, 2), self.random.choice([0, -1])
        buffer = None
        if carries and math.prod(carries[0].shape) < 30:
            shape = list(carries[0].shape)
            shape.insert(axis and len(shape), length + 2)
            buffer = self.fresh(tuple(shape), carries[0].dtype)
        for i in range(length):
            given, new = [*carries, *[x[i] for x in sequences], *invariants], {}
            for value in values:
                new[value] = self.copied(value, given, new)
            self.graph.checks += [new[each] for each in body.graph.checks]
            outputs = [new[each] for each in body.graph.outputs]
            carries = outputs[: len(carries)]
            rows.append(outputs[len(carries) :])
            if buffer is not None:
                region = self.like(buffer, lambda a, i=i: np.moveaxis(a, axis, 0)[i + 2, ...])
                buffer = self.update(buffer, region, carries[0])
                carries[0] = self.like(
                    buffer, lambda a, i=i: np.moveaxis(a, axis, 0)[i + 2 - lag, ...]
                )
        self.keep([*carries, *[buffer] * (buffer is not None)])
        return [
            list(column) for column in zip(*rows, strict=True) if math.prod(column[0].shape) < 400
        ]

    def copied(self, value, given, new):
        inputs = [new[each] for each in value.inputs]
        if value.op is ir.Opcode.INPUT:
            return given[value.params.position]
        if value.op is ir.Opcode.LOOP:
            return self.loop(value.params.body, inputs, *value.params[1:])
        if value.op is ir.Opcode.RESULT:
            return inputs[0][value.params.number]
        return self.op(value.op, *inputs, params=value.params, shape=value.shape, dtype=value.dtype)


def check(seed):
    with limits_for(seed):
        fuzzer = LoopFuzzer(seed)
        fuzzer.pool.append(fuzzer.fresh())
        for move in fuzzer.random.choices(
            [fuzzer.scan_loop, fuzzer.while_loop, fuzzer.repeat], k=2
        ):
            fuzzer.grow(fuzzer.random.randint(0, 2))
            move()
        fuzzer.check(*fuzzer.pool[-6:], target=GENERIC if seed % 4 == 3 else None)


if __name__ == "__main__":
    main(check)
