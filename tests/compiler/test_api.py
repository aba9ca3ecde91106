"""What `compile` returns: its report, its errors, its options, and what it leaves alone."""

import contextlib
import gc
import pickle
import subprocess
import sys
import threading
import weakref

import pytest

import wengert
from wengert import nn

from compiler.scenarios import data, network


def test_a_whole_training_step_is_one_native_call():
    net = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3))
    optimizer = wengert.optim.Adam(net.parameters())

    @wengert.compile
    def step(x, y):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss

    x, y = wengert.randn(4, 8), wengert.tensor([0, 1, 2, 1])
    for _ in range(10):
        step(x, y)
    # The first call makes Adam's state, and the second is the recording that stays.
    assert step.report()[:4] == (8, 2, 0, 0)


def test_an_op_without_a_decomposition_is_a_counted_numpy_call():
    f = wengert.compile(lambda x: wengert.special.bessel_j0(x - 1) + 3, fullgraph=True)
    assert [f(wengert.ones(3)).tolist() for _ in range(2)] == [[4, 4, 4]] * 2
    assert f.report()[:4] == (1, 1, 0, 1)


@pytest.mark.parametrize(
    "fallible",
    [
        lambda x, i: x[0][i],
        lambda x, i: nn.functional.cross_entropy(x, i),
        lambda x, i: 1 // (i - 3),
    ],
)
def test_an_error_in_mid_step_leaves_what_eager_leaves(fallible):
    before, after = wengert.zeros(()), wengert.zeros(())

    @wengert.compile
    def f(x, index):
        before.add_(1)
        fallible(x, index)
        after.add_(1)

    for label in (0, 1, 2):
        f(data(0, 1, 3), wengert.tensor([label]))
    with pytest.raises((IndexError, RuntimeError), match=r"out of bounds|ZeroDivision"):
        f(data(0, 1, 3), wengert.tensor([3]))
    f(data(0, 1, 3), wengert.tensor([0]))
    assert (before.item(), after.item(), f.report().replays) == (5, 4, 3)


@contextlib.contextmanager
def traced():
    """As under a debugger or coverage. Gives the names of the functions that are seen to run."""
    seen, outer = [], sys.gettrace()

    def tracer(frame, event, arg):
        seen.append(frame.f_code.co_name)

    sys.settrace(tracer)
    try:
        yield seen
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(outer)


def doubled(x):
    return x * 2


def test_a_debugger_sees_every_call_and_replays_go_on_after_it():
    f, x = wengert.compile(doubled), wengert.ones(1)
    f(x), f(x)
    with pytest.warns(wengert.CompileWarning, match="debugger") as caught, traced() as seen:
        f(x), f(x)
    f(x)
    assert (seen.count("doubled"), len(caught), f.report()[:3]) == (2, 1, (2, 1, 2))


def test_with_fullgraph_a_debugger_is_told_why_breakpoints_do_not_fire():
    f, x = wengert.compile(doubled, fullgraph=True), wengert.ones(1)
    with pytest.warns(wengert.CompileWarning, match="breakpoints") as caught, traced():
        results = [f(x).item() for _ in range(3)]
    assert (results, len(caught), f.report().replays) == ([2, 2, 2], 1, 2)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="platform: no sys.monitoring")
def test_a_debugger_that_uses_monitoring_sees_every_call():
    f, x = wengert.compile(doubled), wengert.ones(1)
    f(x), f(x)
    sys.monitoring.use_tool_id(sys.monitoring.DEBUGGER_ID, "debugger")
    try:
        with pytest.warns(wengert.CompileWarning, match="debugger"):
            f(x)
    finally:
        sys.monitoring.free_tool_id(sys.monitoring.DEBUGGER_ID)
    assert f.report()[:3] == (1, 1, 1)


def test_a_debugger_that_the_step_starts_stays_on(tmp_path):
    program = """if True:
        import wengert
        step = wengert.compile(lambda x: breakpoint() or x + 1)
        step(wengert.ones(1))
        after = 42
        pass
    """
    (script := tmp_path / "script.py").write_text(program)
    commands = f"break {script}:6\ncontinue\np 'after is', after\ncontinue\n"
    done = subprocess.run([sys.executable, script], input=commands, capture_output=True, text=True)
    assert "('after is', 42)" in done.stdout


def test_a_recording_keeps_no_tensor_alive():
    f, x = wengert.compile(lambda x: x * 2), wengert.ones(3)
    alive = weakref.ref(x)
    gc.disable()
    try:
        f(x)
        del x
        assert alive() is None
    finally:
        gc.enable()


def test_threads_share_one_compiled_function():
    f, results = wengert.compile(lambda x: (x * x).sum(), fullgraph=True), {}

    def work(k):
        results[k] = {f(wengert.full((100,), float(k))).item() for _ in range(200)}

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: {100.0 * k * k} for k in range(4)}


def test_disable_pickling_and_bad_arguments():
    off = wengert.compile(disable=True, fullgraph=True)(wengert.neg)
    assert (off(wengert.ones(1)).item(), off.report()[:3]) == (-1, (0, 0, 1))
    net = network().requires_grad_(False)
    twin = pickle.loads(pickle.dumps(wengert.compile(net)))
    assert wengert.equal(twin(data(0, 1, 3)), net(data(0, 1, 3)))
    with pytest.raises(TypeError, match="function or a module"):
        wengert.compile(3)
