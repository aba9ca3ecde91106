"""Long runs of arithmetic on few numbers give NumPy's bits, in code of a fixed size."""

import random

import numpy as np
import pytest

from wengert._compiler.backend import listing
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.target import GENERIC, host

from compiler.backend.reference import Builder


def recurrence(seed, steps):
    """A random step over a small state, and then a second pass that reads the states in reverse."""
    b, chance = Builder(), random.Random(seed)
    dtype, shape = chance.choice(["f4", "f8"]), chance.choice([(), (1,), (2,), (3,), (2, 2)])
    data = b.input(np.random.default_rng(seed).standard_normal((steps, *shape)).astype(dtype))
    gain = b.input(np.full(shape, 0.75, dtype))
    moves = [
        chance.choice(["add", "sub", "mul", "div", "where", "turn", "widen"]) for _ in range(12)
    ]
    picks = [(chance.random(), chance.random()) for _ in moves]
    odd_steps = chance.sample(range(steps), chance.choice([0, 0, 2]))

    def step(i, *values):
        values = [*values, gain, b.full(shape, 0.1 * i, dtype), b.full(shape, -0.0, dtype)]
        for move, pick in zip(moves, picks, strict=True):
            x, y = (values[int(each * len(values))] for each in pick)
            if move == "where":
                x = b.op("where", b.op("gt", x, y), x, b.op("neg", y))
            elif move == "turn" and shape:
                parts = [b.like(x, lambda a, key=key: a[key]) for key in (np.s_[1:], np.s_[:1])]
                x = b.concatenate(*[p for p in parts if p.shape[0]])
            elif move == "widen":
                x = b.op(
                    "cast", b.op("sqrt", b.op("abs", b.op("cast", x, dtype="f8"))), dtype=dtype
                )
            elif move != "turn":
                x = b.op(move, x, y)
            values.append(x)
        total = values[0]
        for value in values[1:2] + values[-6:]:
            total = b.op(
                "add", total, b.op("where", b.op("lt", b.op("abs", value), gain), value, gain)
            )
        return b.op("mul", b.op("neg", total) if i in odd_steps else total, gain)

    states = [gain]
    for i in range(steps):
        states.append(step(i, states[-1], b.like(data, lambda a, i=i: a[i, ...])))
    back = gain
    for i in range(steps):
        back = step(i, back, states[-1 - i])
    kept = [b.like(state, lambda a: a.reshape(1, -1)) for state in states[:: chance.randint(1, 9)]]
    b.graph.outputs += [back, b.concatenate(*kept)]
    return b


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.slow
def test_random_recurrences(seed):
    b = recurrence(seed, 20 + 3 * seed)
    b.check(target=GENERIC if seed % 3 == 0 else None)
    assert "scalar_block" in listing.list_groups(ExecutionPlan(b.graph, host()))


def test_code_does_not_grow_with_the_steps():
    def lines(steps):
        b = Builder()
        data = b.input(np.linspace(0, 1, steps))
        x = [b.input(np.array(0.5))]
        for i in range(steps):
            term = b.op(
                "mul", b.like(data, lambda a, i=i: a[i, ...]), b.full((), 1 / (i + 1), "f8")
            )
            x.append(b.op("sub", b.op("mul", x[-1], x[0]), term))
        total = x[-1]
        for earlier in reversed(x):
            total = b.op("add", b.op("mul", total, earlier), x[0])
        b.check(total)
        return listing.list_llvm(ExecutionPlan(b.graph, host())).count("\n")

    assert lines(3000) == lines(300) < 200
