"""How a run ends, and that a run which fails changes no input."""

import gc
import threading

import numpy as np
import pytest

from wengert._compiler import ir
from wengert._compiler.backend import build
from wengert._compiler.backend.passes import matmul
from wengert._compiler.backend.runtime.check_inputs import FEW_MOVED
from wengert._compiler.ir import Status

from compiler.backend.reference import Builder, assert_same


def doubling(*arrays):
    """A graph that doubles its first input in place."""
    b = Builder()
    x, *_ = [b.input(array) for array in arrays]
    b.graph.writes[0] = b.op("add", x, x)
    return b


def read_only(array):
    array.flags.writeable = False
    return array


OTHER_LAYOUTS = {
    "list": [[1.0] * 3] * 2,
    "none": None,
    "scalar": np.float32(1),
    "wider dtype": np.ones((2, 3)),
    "other kind": np.ones((2, 3), np.int32),
    "byte order": np.ones((2, 3), np.dtype("f4").newbyteorder()),
    "shape": np.ones((3, 3), "f4"),
    "more axes": np.ones((2, 3, 1), "f4"),
    "fewer axes": np.ones(6, "f4"),
    "transposed": np.ones((3, 2), "f4").T,
    "reversed": np.ones((2, 3), "f4")[::-1],
    "unaligned": np.zeros(25, np.uint8)[1:].view("f4").reshape(2, 3),
}


@pytest.mark.parametrize("other", OTHER_LAYOUTS.values(), ids=OTHER_LAYOUTS)
def test_another_layout_is_refused_even_for_an_unused_input(other):
    b = doubling(np.ones(4), np.ones((2, 3), "f4"))
    assert b.run(arrays=[b.arrays[0], other])[0] == Status.OTHER_LAYOUT
    assert_same(b.arrays[0], np.ones(4))


def test_only_written_inputs_must_be_writeable():
    b = doubling(np.ones(4), np.ones(4))
    assert b.run(arrays=[read_only(np.ones(4)), np.ones(4)])[0] == Status.OTHER_LAYOUT
    assert b.run(arrays=[np.ones(4), read_only(np.ones(4))])[0] == Status.DONE


def test_equivalent_layouts_are_accepted():
    b = doubling(np.ones(2), np.ones((1, 3), np.int64), np.ones((0, 2)), np.ones(2))
    others = [np.ones((5, 7), "q")[:1, :3], np.ones((2, 0)).T, np.ones(2).view(np.recarray)]
    assert b.run(arrays=[np.ones(2), *others])[0] == Status.DONE


def test_wrong_arguments_are_refused():
    b = Builder()
    b.graph.outputs = [b.input(np.ones(4))]
    run = build(b.graph).run
    for arrays in [(), (np.ones(4),), [np.ones(4), np.ones(4)], (np.ones(4), np.ones(3)), None]:
        assert run(arrays) == Status.OTHER_LAYOUT


def test_overlap_is_found_whatever_ran_before():
    b, memory = doubling(*np.ones((3, 4))), np.zeros(16)
    run, random = build(b.graph).run, np.random.default_rng(0)
    starts, seen = [0, 4, 8], set()
    for _ in range(2000):
        starts[random.integers(3)] = random.integers(13)
        arrays = [memory[start : start + 4] for start in starts]
        if random.random() < 0.2:
            assert run((*arrays[:2], None)) == Status.OTHER_LAYOUT
            continue
        shared = any(np.shares_memory(arrays[0], other) for other in arrays[1:])
        memory[:] = 1
        assert run(tuple(arrays)) == (Status.OVERLAP if shared else Status.DONE)
        assert memory.sum() == (16 if shared else 20) == 12 + arrays[0].sum()
        seen.add(shared)
    assert seen == {True, False}


def test_overlap_is_found_among_many_inputs_that_all_move():
    count, random, memory = 3 * FEW_MOVED, np.random.default_rng(0), np.zeros(10_000)
    sizes, b = random.choice([0, 1, 3, 40], count), Builder()
    inputs = [b.input(np.ones(size)) for size in sizes]
    written = [i for i in range(0, count, 2) if sizes[i]]
    b.graph.writes = {i: b.op("neg", inputs[i]) for i in written}
    run, seen = build(b.graph).run, []
    for _ in range(300):
        order, starts = random.permutation(count), np.zeros(count, int)
        starts[order] = np.cumsum(sizes[order]) - sizes[order]  # each touches the next
        strays = random.integers(FEW_MOVED, count, 2)
        starts[strays] = random.integers(sizes.sum(), size=2)
        arrays = tuple(memory[at:][:size] for at, size in zip(starts, sizes, strict=True))
        pairs = [(i, j) for i in strays for j in range(count) if i != j]
        shared = [pair for pair in pairs if np.shares_memory(*(arrays[i] for i in pair))]
        overlaps = any(i in written or j in written for i, j in shared)
        for _ in range(2):  # the second time, none has moved
            assert run(arrays) == (Status.OVERLAP if overlaps else Status.DONE)
        seen.append((bool(shared), overlaps))
    assert set(seen) == {(False, False), (True, False), (True, True)}


@pytest.mark.parametrize("size", [1, 5, 100])
def test_failed_check_comes_before_any_write(size):
    b = doubling(np.ones(size), np.ones(size))
    b.graph.checks = [b.op("gt", b.graph.writes[0], b.input(np.zeros(size)))]
    b.arrays[2][-1] = 3
    assert b.run()[0] == Status.CHECK_FAILED
    assert_same(b.arrays[0], np.ones(size))


@pytest.mark.parametrize("index", [5, -6, 2**62, -(2**63)])
@pytest.mark.parametrize("count", [1, 11])
@pytest.mark.parametrize("op", ["gather", "unused gather", "scatter"])
def test_index_out_of_range_fails_the_run(op, count, index):
    b = Builder()
    x, indices = b.input(np.ones((5, 3))), b.input(np.zeros(count, np.int64))
    if op == "scatter":
        part = b.full((count, 3), 7, "f8")
        b.graph.writes[0] = b.op(op, x, part, indices, params=ir.Scatter(accumulate=False))
    else:
        b.graph.writes[0] = b.op("neg", x)
        (b.graph.outputs if op == "gather" else b.graph.fallible).append(b.op("gather", x, indices))
    b.arrays[1][-1] = index
    assert b.run()[0] == Status.OP_FAILED
    assert_same(b.arrays[0], np.ones((5, 3)))


def test_any_index_into_an_empty_axis_fails():
    b = Builder()
    x, index = b.input(np.ones((0, 2))), b.input(np.zeros(3, np.int64))
    b.graph.outputs = [ir.Value(ir.Opcode.GATHER, (x, index), None, (3, 2), x.dtype)]
    assert b.run()[0] == Status.OP_FAILED


def test_failed_check_hides_the_failures_that_it_guards_against():
    b = Builder()
    x, index = b.input(np.ones(3)), b.input(np.array(0))
    b.graph.checks = [b.op("lt", index, b.constant(3))]
    b.graph.fallible = b.graph.outputs = [b.op("gather", x, index)]
    b.arrays[1][...] = 3
    assert b.run()[0] == Status.CHECK_FAILED


def test_call_that_raises_fails_the_run():
    b = doubling(np.eye(2))
    b.graph.fallible = [b.call(np.linalg.inv, b.graph.writes[0])]
    b.arrays[0][...] = 1
    assert b.run()[0] == Status.OP_FAILED
    assert_same(b.arrays[0], np.ones((2, 2)))


def test_calls_run_once_each_in_the_order_listed():
    b, log = Builder(), []

    def draw(name):
        return b.call(lambda: np.array(log.append(name) is None), dtype=bool)

    b.graph.fallible = [draw("first"), draw("second"), draw("third")]
    b.graph.checks = [b.graph.fallible[2]]
    log.clear()
    assert b.check(b.graph.fallible[1]).numpy_calls == 3
    assert log == ["first", "second", "third"]


@pytest.mark.parametrize("values", [[0, 0, 1], [1, 1, 1]])
def test_a_call_that_gives_another_shape_is_a_failed_check(values):
    b = Builder()
    b.graph.outputs = [b.call(np.flatnonzero, b.input(np.array([1, 0, 1])))]
    assert b.run(arrays=[np.array(values)])[0] == ir.Status.CHECK_FAILED


def test_numpy_steps_raise_no_floating_point_error(monkeypatch):
    monkeypatch.setattr(matmul, "HUGE_WORK", 0)
    b = Builder()
    x = b.input(np.full((200, 200), 1e30, "f4"))
    outputs = b.op("matmul", x, x), b.call(np.cosh, x)
    with np.errstate(all="raise"):
        assert b.check(*outputs).numpy_calls == 2


def test_runs_in_two_threads_keep_their_own_memory():
    b, meeting = Builder(), threading.Barrier(1)
    doubled = b.op("add", *[b.input(np.ones(50))] * 2)
    waited = b.call(lambda x: x + 0 * meeting.wait(10), doubled)
    b.graph.outputs = [b.op("mul", doubled, waited)]
    executable, meeting, results = build(b.graph), threading.Barrier(2), {}

    def work(number):
        results[number] = b.run(executable, [np.full(50, number)])[1][0]

    threads = [threading.Thread(target=work, args=(number,)) for number in (1.0, 3.0)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(results[1.0], np.full(50, 4.0))
    assert_same(results[3.0], np.full(50, 36.0))


def test_run_outlives_its_executable():
    b = doubling(np.ones(77, np.int16))
    run = build(b.graph).run
    gc.collect()
    assert run(tuple(b.arrays)) == Status.DONE
    assert_same(b.arrays[0], np.full(77, 2, np.int16))
