"""That work is fused, shared and done in place. Every graph's results are checked as well."""

import numpy as np
import pytest

from wengert._compiler import ir
from wengert._compiler.backend import build, listing
from wengert._compiler.backend.passes import scalar_blocks
from wengert._compiler.backend.passes.buffers import ARENA
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.target import host

from compiler.backend.reference import Builder, assert_close


def normal(*shape, dtype="f4"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def checked_plan(b, *outputs):
    b.check(*outputs, compare=assert_close)
    return ExecutionPlan(b.graph, host())


def nodes(plan, *ops):
    return [node for group in plan.groups for node in group.nodes if node.op in ops]


def row(b, x, i):
    return b.like(x, lambda a: a[i, ...])


def test_pointwise_ops_and_sums_across_a_reshape_are_one_kernel():
    b = Builder()
    x = b.input(normal(6, 20))
    y = b.op("tanh", b.op("mul", x, b.broadcast(b.input(normal(20)), (6, 20))))
    z = b.op("exp", b.like(y, lambda a: a.reshape(6, 4, 5)))
    plan = checked_plan(b, z, b.reduce("sum", z, 2), b.reduce("amax", y, 0, 1))
    assert (len(plan.steps), plan.region_bytes[ARENA]) == (1, 0)


def test_dead_code_duplicates_and_constants_cost_nothing():
    b = Builder()
    x = b.input(normal(9))
    b.op("sin", x)
    one = b.op("exp", b.full((9,), 0, "f4"))
    plan = checked_plan(b, b.op("add", b.op("cos", b.op("mul", x, one)), b.op("cos", x)))
    assert [node.op for node in nodes(plan, *ir.ELEMENTWISE)] == ["cos", "add"]


def test_work_under_a_broadcast_is_done_once():
    b = Builder()
    scale = b.op("exp", b.broadcast(b.input(normal(7)), (100, 7)))
    plan = checked_plan(b, b.op("mul", b.input(normal(100, 7)), scale))
    assert [node.count for node in nodes(plan, "exp")] == [7]


def test_cheap_expansion_is_computed_again_rather_than_stored():
    b, shape = Builder(), (50, 40, 8)
    points, centres = b.input(normal(50, 1, 8, dtype="f8")), b.input(normal(40, 8, dtype="f8"))
    apart = b.op("sub", b.broadcast(points, shape), b.broadcast(centres, shape))
    weights = b.like(b.reduce("sum", apart, 2), lambda a: np.broadcast_to(a[..., None], shape))
    plan = checked_plan(b, b.reduce("sum", b.op("mul", apart, weights), 0))
    assert plan.region_bytes[ARENA] == 50 * 40 * 8


def test_optimizer_step_is_one_loop_for_each_parameter_with_shared_code():
    b = Builder()
    for size in (4096, 8192):
        gradient, weight, moment = (b.input(normal(size) * k) for k in (1, 2, 3))
        rate = b.broadcast(b.op("cast", b.input(np.array(0.1)), dtype="f4"), (size,))
        new_moment = b.op("add", b.op("mul", moment, b.full((size,), 0.9, "f4")), gradient)
        b.graph.writes[weight.params.position] = b.op("sub", weight, b.op("mul", new_moment, rate))
        b.graph.writes[moment.params.position] = new_moment
    plan = checked_plan(b)
    assert [group.kind for group in plan.groups] == ["scalars", "nest", "nest"]
    assert plan.steps[1].kernel == plan.steps[2].kernel
    assert plan.region_bytes[ARENA] == 0


@pytest.mark.parametrize("shape", [(600,), (600, 12)])
def test_chain_of_updates_fills_the_output_itself(shape, monkeypatch):
    monkeypatch.setattr(scalar_blocks, "SHORTEST_BLOCK", 10**6)
    b = Builder()
    x, y = b.input(normal(*shape)), b.full(shape, 0, "f4")
    for i in range(600):
        y = b.update(y, row(b, y, i), b.op("add", row(b, y, i), b.op("sin", row(b, x, i))))
    plan = checked_plan(b, y)
    assert plan.region_bytes[ARENA] == 0
    assert len(nodes(plan, "copy")) == 1
    assert len({step.kernel for step in plan.steps}) <= 12


@pytest.mark.parametrize(
    ("columns", "is_read_between", "copies"),
    [((0, 4, 8), False, 0), ((0, 4, 8), True, 1), ((0, 8), False, 1), ((0, 2, 8), False, 1)],
)
def test_array_is_not_filled_if_updates_replace_all_of_it(columns, is_read_between, copies):
    b = Builder()
    x, y, totals = b.input(normal(5, 4)), b.full((5, 12), 7, "f4"), []
    for start in columns:
        x = b.op("sin", x)
        y = b.update(y, b.like(y, lambda a, start=start: a[:, start : start + 4]), x)
        if is_read_between and start == 0:
            totals.append(b.reduce("sum", y, 0))
    plan = checked_plan(b, *totals, y)
    assert len(nodes(plan, "copy")) == copies


def test_reading_an_old_version_copies_only_what_is_read():
    b = Builder()
    y, saved = b.op("neg", b.input(normal(200, 4))), []
    for i in range(200):
        saved.append(row(b, y, 199 - i))
        y = b.update(y, row(b, y, i), b.op("abs", saved[-1]))
    plan = checked_plan(b, y, b.concatenate(*saved))
    assert sum(node.size for node in nodes(plan, "copy")) <= 200 * 4


def test_write_to_part_of_an_input_touches_only_that_part():
    b = Builder()
    x = b.input(normal(1000, 8))
    b.graph.writes[0] = b.update(x, row(b, x, 5), b.op("neg", row(b, x, 5)))
    assert [group.count for group in checked_plan(b).groups] == [8]


def test_dead_buffers_are_reused():
    b = Builder()
    x, w = b.input(normal(16, 16)), b.input(normal(16, 16) / 8)
    for _ in range(50):
        x = b.op("tanh", b.op("matmul", x, w))
    plan = checked_plan(b, x)
    assert plan.region_bytes[ARENA] == 2 * 16 * 16 * 4
    assert len({step.kernel for step in plan.steps}) == 2


def test_distinct_kernels_are_counted_even_if_they_are_loaded_already():
    b = Builder()
    x, w = b.input(normal(16, 16)), b.input(normal(16, 16))
    for _ in range(3):
        x = b.op("tanh", b.op("matmul", x, w))
    b.graph.outputs = [x]
    first, second = build(b.graph), build(b.graph)
    assert (first.kernels, first.distinct_kernels, second.distinct_kernels) == (6, 2, 2)


def test_products_take_in_their_bias_and_share_one_packing():
    b = Builder()
    x, bias = b.input(normal(24, 16)), b.broadcast(b.input(normal(16)), (24, 16))
    w = b.like(b.input(normal(16, 16) / 8), np.transpose)
    for _ in range(3):
        x = b.op("add", b.op("matmul", x, w), bias)
    plan = checked_plan(b, x)
    ops = [node.op for group in plan.groups for node in group.nodes]
    assert ops == ["transpose", "matmul", "matmul", "matmul"]


def test_product_that_is_read_transposed_is_computed_so():
    b = Builder()
    product = b.op("matmul", b.like(b.input(normal(9, 16)), np.transpose), b.input(normal(9, 24)))
    assert len(checked_plan(b, b.like(product, np.transpose)).steps) == 1


def test_large_transposed_operand_is_copied_in_tiles():
    b = Builder()
    x = b.input(normal(130, 130))
    assert len(nodes(checked_plan(b, b.op("sub", x, b.like(x, np.transpose))), "transpose")) == 1


@pytest.mark.parametrize(("shape", "depth"), [((), 30_000), ((3,), 3000)])
def test_deep_graph_is_cut_into_bounded_functions(shape, depth):
    b = Builder()
    x = y = b.input(normal(*shape, dtype="f8"))
    for i in range(depth):
        x, y = y, b.op("sub" if i % 7 else "minimum", x, y) if i % 2 else b.op("neg", y)
    plan = checked_plan(b, y)
    assert max(len(group.nodes) for group in plan.groups) <= 500
    assert len(plan.groups) <= depth / 50


def test_stages_can_be_printed():
    b = Builder()
    x = b.input(normal(4, 6))
    half = b.op("mul", b.like(x, lambda a: a[:, 3:]), b.full((4, 3), 0.5, "f4"))
    plan = checked_plan(b, b.reduce("sum", half, 1))
    assert listing.list_groups(plan).splitlines() == [
        "nest of 12 steps",
        "   v1: float32[12] = mul(input0[3 + 4:6 + 3:1], 0.5)",
        " * v2: float32[4] = sum(v1) into [0 + 4:1 + 3:0]",
    ]
    assert listing.list_llvm(plan).count("define ") == 1
    assert "kernel0:" in listing.list_assembly(plan)


def test_a_graph_can_be_printed():
    b = Builder()
    x = b.input(normal(2, 3))
    total = b.call(np.cosh, b.reduce("sum", b.op("mul", x, b.full((2, 3), 0.5, "f4")), 1))
    b.op("neg", x)  # dead
    b.graph.checks, b.graph.outputs = [b.op("eq", x, x)], [total, x]
    b.graph.writes[0] = b.op("abs", x)
    assert str(b.graph).splitlines() == [
        "v0: float32[2, 3] = input(position=0)",
        "v1: float32[] = constant([0.5])",
        "v2: float32[2, 3] = view(v1, strides=(0, 0), offset=0)",
        "v3: float32[2, 3] = mul(v0, v2)",
        "v4: float32[2] = sum(v3, axes=(1,))",
        "v5: float32[2] = call(v4, name=call)",
        "v6: bool[2, 3] = eq(v0, v0)",
        "v7: float32[2, 3] = abs(v0)",
        "check v6",
        "write v7 to input 0",
        "return v5, v0",
    ]
