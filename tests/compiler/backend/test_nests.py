"""The orders of loops, the orders in memory and the branches that nests choose."""

import numpy as np
import pytest

from wengert._compiler.backend import listing
from wengert._compiler.backend.codegen.loop_nest import Nest
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.target import GENERIC

from compiler.backend.reference import Builder

on_every_target = pytest.mark.parametrize("target", [None, GENERIC], ids=["host", "generic"])


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-9, 9, shape).astype("f4")


def nests(b):
    return [s.kernel for s in ExecutionPlan(b.graph, GENERIC).steps if isinstance(s.kernel, Nest)]


@on_every_target
@pytest.mark.parametrize("rows", [301, 40_003])
def test_temporaries_with_short_rows_are_stored_by_columns(rows, target):
    b = Builder()
    x = b.input(whole_numbers(rows, 3))
    for _ in range(4):
        sums = b.like(b.reduce("sum", x, 1), lambda a: a[:, None])
        x = b.op("sub", b.like(x, lambda a: a[:, ::-1]), b.broadcast(sums, x.shape))
    b.check(b.reduce("amax", x, 1), b.reduce("amin", x, 0), target=target)
    across_rows = [nest for nest in nests(b) if nest.vector_depth == 0 and len(nest.loops) == 2]
    assert any(all(access.lane_stride == 1 for access in nest.accesses) for nest in across_rows)


@on_every_target
@pytest.mark.parametrize("taken", [[], [0], [500], [1002], range(1003)])
def test_a_costly_arm_is_computed_wherever_it_is_taken(taken, target):
    b, mask = Builder(), np.zeros(1003, bool)
    mask[list(taken)] = True
    x, divisor = b.input(whole_numbers(1003)), b.input(np.full(1003, 4, "f4"))
    condition = b.input(mask)
    inner = b.op("where", b.op("lt", x, divisor), b.op("fmod", x, divisor), x, dtype=x.dtype)
    outer = b.op("where", condition, inner, b.op("remainder", x, divisor), dtype=x.dtype)
    b.check(outer, target=target)
    assert "bitcast <4 x i1>" in listing.list_llvm(ExecutionPlan(b.graph, GENERIC))
