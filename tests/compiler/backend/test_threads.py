"""Large kernels run in parts, whose results depend on no thread's timing."""

import subprocess
import sys
import time

import numpy as np
import pytest

import wengert
from wengert._compiler.backend.codegen.dots import Dots
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime.threads import pool
from wengert._compiler.backend.target import GENERIC, host

from compiler.backend.reference import Builder, assert_close


@pytest.fixture(autouse=True)
def thread_count():
    before = wengert.get_num_threads()
    yield
    wengert.set_num_threads(before)


def whole_numbers(*shape, dtype="f4"):
    """Their sums and products are exact in any order."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def launches(b, target=None):
    return [
        step for step in ExecutionPlan(b.graph, target or host()).steps if hasattr(step, "parts")
    ]


@pytest.mark.parametrize("target", [None, GENERIC])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
@pytest.mark.parametrize("sizes", [(131, 301, 149), (5, 9001, 27), (7, 33, 5003), (2003, 17, 35)])
def test_products_of_odd_sizes(sizes, transposed, dtype, target):
    def matrix(name, rows, columns):
        if name in transposed:
            return b.like(b.input(whole_numbers(columns, rows, dtype=dtype)), np.transpose)
        return b.input(whole_numbers(rows, columns, dtype=dtype))

    b, (m, k, n) = Builder(), sizes
    product = b.op("matmul", matrix("a", m, k), matrix("b", k, n))
    bias = b.broadcast(b.input(whole_numbers(n, dtype=dtype)), (m, n))
    b.check(b.op("add", product, bias), target=target)
    assert any(launch.parts for launch in launches(b, target))


def test_dot_products_take_an_infinite_term_once():
    b, left = Builder(), whole_numbers(4, 1001)
    left[0, 990] = np.inf
    right = b.like(b.input(np.abs(whole_numbers(8, 1001)) + 1), np.transpose)
    b.check(b.op("matmul", b.input(left), right))
    assert [type(launch.kernel) for launch in launches(b)] == [Dots]


@pytest.mark.parametrize("shape", [(300_007,), (37, 10_007), (4001, 77), (41, 59, 131)])
def test_loops_with_writes_and_reductions(shape):
    b = Builder()
    x = b.input(whole_numbers(*shape))
    y = b.op("add", b.op("mul", x, x), x)
    b.graph.writes[0] = y
    axes = {(0,), (len(shape) - 1,), tuple(range(len(shape)))}
    b.check(*[b.reduce(op, y, *each) for op in ("sum", "amax") for each in axes])
    assert any(launch.parts for launch in launches(b))


def test_results_do_not_depend_on_the_number_of_threads():
    b = Builder()
    x = b.input(np.random.default_rng(0).standard_normal((600, 300)).astype("f4"))
    product = b.op("matmul", b.like(x, np.transpose), b.op("tanh", x))
    outputs = (
        b.reduce("sum", b.op("exp", x), 0, 1),
        b.op("mul", product, b.full((300, 300), 1e-3, "f4")),
    )
    executable, seen = b.check(*outputs, compare=assert_close), set()
    for threads in (1, 2, 3, 7, 40):
        wengert.set_num_threads(threads)
        for _ in range(30):
            seen.add(b"".join(each.tobytes() for each in b.run(executable)[1]))
    assert len(seen) == 1


def test_workers_come_for_work_and_leave_after_it():
    def most_workers():
        return max((b.run(executable), pool().workers)[1] for _ in range(100))

    def wait_for_none():
        deadline = time.monotonic() + 30
        while pool().workers:
            assert time.monotonic() < deadline
            time.sleep(0.005)

    b = Builder()
    executable = b.check(b.op("neg", b.input(whole_numbers(2_000_000))))
    wengert.set_num_threads(1)
    wait_for_none()
    assert most_workers() == 0
    wengert.set_num_threads(2)
    assert most_workers() == 1
    wait_for_none()


def test_a_program_may_end_while_workers_wait():
    code = """if True:
        import wengert
        wengert.set_num_threads(4)
        f, x = wengert.compile(lambda x: x.exp().sum()), wengert.zeros(1_000_000)
        print({f(x).item() for _ in range(20)})
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("{1000000.0}\n", "")
