"""A structured primitive becomes native through its code generator alone."""

import subprocess
import sys

import numpy as np
import pytest

import wengert
from wengert._compiler.backend import custom_calls
from wengert._compiler.backend.codegen.builder import Variable, register_type
from wengert._compiler.backend.custom_calls import CodeGenerator, custom_call, implements
from wengert._prims.families import Linear
from wengert._prims.shape.copies import flip

from compiler.backend.reference import Builder, assert_close
from support.derivative_checks import assert_same


def _decayed_sum(x, dim, decay):
    out = np.array(x, order="C")
    rows = np.moveaxis(out, dim, 0)
    for i in range(1, len(rows)):
        rows[i] += decay * rows[i - 1]
    return out


decayed_sum = Linear(
    "decayed_sum",
    _decayed_sum,
    params=("dim", "decay"),
    x=lambda v, dim, decay: flip(decayed_sum(flip(v, (dim,)), dim, decay), (dim,)),
)


class DecayedSum(CodeGenerator):
    has_independent_columns = True

    def __init__(self, decay):
        self.decay = decay

    def write(self, code, rows, columns, matrices):
        result, x = matrices
        with code.tiles(columns, x.lanes) as column:
            total = Variable(code.literal(register_type(x.dtype), x.lanes, 0))
            with code.loop(rows, [total]) as row:
                total.value = total.value * self.decay + x(row, column)
                result.set(row, column, total.value)


@pytest.fixture
def generator():
    @implements(decayed_sum)
    def lower(call, dim, decay):
        return custom_call(call, DecayedSum(decay), dim)

    yield
    del custom_calls.LOWERINGS[decayed_sum]


def replayed(shape, dim, dtype=wengert.float64):
    """The report of a step with a gradient, whose replays are compared with eager calls."""

    def step(x):
        y = decayed_sum(x, dim, 0.5)
        return y.detach(), wengert.autograd.grad((y * y).sum(), x)[0]

    compiled = wengert.compile(step, fullgraph=True)
    for seed in range(3):
        x = wengert.tensor(np.random.RandomState(seed).randn(*shape)).to(dtype).requires_grad_()
        assert_same(compiled(x), step(x), 1e-14, 0)
    assert compiled.report().replays == 2
    return compiled.report()


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("shape", [(3, 5, 7), (1, 1, 1), (2, 0, 3), (30, 50, 67)], ids=str)
def test_it_runs_natively(generator, shape, dim):
    assert replayed(shape, dim).numpy_calls == 0


def test_the_report_names_it(generator):
    assert ("decayed_sum of 3x5x7", 2) in [each[:2] for each in replayed((3, 5, 7), 1).times]


def test_without_a_generator_it_is_a_numpy_call():
    assert replayed((3, 5, 7), 1).numpy_calls == 2


def test_a_dtype_that_is_not_native_is_declined(generator):
    times = replayed((3, 5), 0, wengert.float16).times
    assert ("NumPy: decayed_sum", 2) in [each[:2] for each in times]


def test_a_changing_param_is_never_stale(generator):
    compiled, x = wengert.compile(lambda x, decay: decayed_sum(x, 0, decay)), wengert.ones(2)
    for decay in (0.25, 0.5, 0.75, 1.25, 1.5, 1.25, 1.5):
        assert compiled(x, decay).tolist() == [1, 1 + decay]


def test_the_reference_interpreter_needs_no_case_for_it(generator):
    b = Builder()
    x = b.like(b.input(np.arange(60.0).reshape(3, 4, 5)), np.transpose)
    y = b.custom_call(decayed_sum, x, 1, 0.25)
    assert b.check(y, compare=assert_close).numpy_calls == 0


def test_recording_a_custom_call_does_not_load_llvmlite():
    code = """if True:
        import sys, wengert
        print("wengert._compiler.backend" in sys.modules)
        f = wengert.compile(lambda x: x.cumsum(0), fullgraph=True)
        for _ in range(2):
            f(wengert.ones(3))
            print("llvmlite" in sys.modules)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "False", "True"]
