"""Reports, switches, limits, and life among threads, signals and forks."""

import itertools
import os
import subprocess
import sys
import threading
import tracemalloc
from inspect import CO_GENERATOR

import pytest

import wengert
from wengert._compiler import segments
from wengert._compiler.backend.passes import simplify
from wengert._compiler.capture import graph_builder
from wengert._compiler.guards import state
from wengert._compiler.interpreter import bytecode
from wengert._compiler.ir import Opcode
from wengert._compiler.replay.writer import ReplayWriter
from wengert._core.source_location import LIBRARY_ROOT

from compiler.scenarios import data, network, run_compiled, training_step


def test_the_report_gives_causes_kernels_and_times():
    gain = 2

    @wengert.compile
    def f(x):
        return (x.exp() * gain).logcumsumexp(0) @ x.T

    for rows, gain in [(4, 2), (5, 2), (5, 3), (5, 3)]:  # noqa: B007
        f(data(0, rows, 4))
    report = f.report()
    assert report.causes == (
        "it had not been called before",
        "a tensor's shape, dtype or strides changed",
        "`gain` changed",
    )
    times = {each.description: each for each in report.times}
    assert {"loop of 20: exp, mul", "NumPy: logcumsumexp", "matmul 5x4 @ 4x5"} < times.keys()
    assert sum(each.calls for each in report.times) == report.kernels + report.numpy_calls + 1
    assert times["NumPy: logcumsumexp"].seconds > 0
    assert [each.seconds for each in report.times] == sorted(
        (each.seconds for each in report.times), reverse=True
    )
    assert "recording 3: `gain` changed" in str(report)
    assert "1 x NumPy: logcumsumexp" in str(report)


def test_the_environment_switches_it_off(monkeypatch):
    monkeypatch.setenv("WENGERT_COMPILE", " Off")
    f = wengert.compile(lambda x: print or x, fullgraph=True)
    assert ([f(1), f(1)], f.report()[:3]) == ([print, print], (0, 0, 2))
    monkeypatch.setenv("WENGERT_COMPILE", "of")
    with pytest.raises(ValueError, match="on, off or check, not 'of'"):
        wengert.compile(abs)


def test_checked_steps_happen_once(monkeypatch):
    def scenario(compile):
        net = network(wengert.nn.BatchNorm1d(2), wengert.nn.Dropout())
        step = compile(training_step(net, wengert.optim.Adam(net.parameters(), lr=0.1)))
        return [step(data(i, 8, 3)) for i in range(6)], dict(net.state_dict()), wengert.rand(1)

    monkeypatch.setenv("WENGERT_COMPILE", "check")
    assert run_compiled(scenario, fullgraph=True).replays == 4


def test_a_check_names_what_differs(monkeypatch):
    translate = simplify._Translator.translate

    def wrongly(self, value):
        value.op = {Opcode.SUB: Opcode.ADD}.get(value.op, value.op)
        return translate(self, value)

    monkeypatch.setenv("WENGERT_COMPILE", "check")
    monkeypatch.setattr(simplify._Translator, "translate", wrongly)
    f, total = wengert.compile(lambda total: total.sub_(1).ndim), wengert.zeros(2)
    f(total)
    with pytest.raises(RuntimeError, match="differs from the eager call in `total`"):
        f(total)
    assert total.tolist() == [-2, -2]


def test_pytorchs_keywords():
    for options in ({"dynamic": True, "mode": "max-autotune"}, {"backend": "eager", "options": {}}):
        f = wengert.compile(**options)(wengert.neg)
        assert ([f(wengert.ones(1)).item() for _ in "ab"], f.report().replays) == ([-1, -1], 1)
    for options, message in [({"mode": "fast"}, "mode=fast"), ({"backend": "tvm"}, "backend")]:
        with pytest.raises(RuntimeError, match=message):
            wengert.compile(abs, **options)


@pytest.mark.parametrize(("limit", "text"), [("MAX_OPS", "operations"), ("MAX_BYTES", "GiB")])
def test_a_trace_past_its_limit_runs_eagerly(monkeypatch, limit, text):
    def scenario(compile):
        f = compile(lambda x: sum(x * i for i in range(100)))
        return [f(data(i, 2)) for i in range(3)]

    monkeypatch.setattr(graph_builder, limit, 50)
    with pytest.warns(wengert.CompileWarning, match=f"more than .*{text}"):
        assert run_compiled(scenario)[:3] == (0, 0, 3)


def test_a_step_that_reads_too_much_runs_eagerly(monkeypatch):
    def scenario(compile):
        gains = [[float(i)] for i in range(100)]
        net = network()
        f = compile(lambda x: x * net[0].in_features * sum(each[0] for each in gains))
        return [f(data(i, 2)) for i in range(3)]

    monkeypatch.setattr(state, "MAX_GUARDS", 50)
    with pytest.warns(wengert.CompileWarning, match="more than 50 Python values"):
        assert run_compiled(scenario)[:3] == (0, 0, 3)


def test_a_fault_in_writing_a_recording_leaves_the_call_to_eager_mode(monkeypatch):
    monkeypatch.setattr(ReplayWriter, "write", None)
    total = wengert.zeros(1)
    with pytest.warns(wengert.CompileWarning, match="recording it failed"):
        wengert.compile(lambda x: x.add_(1))(total)
    assert total.item() == 1


def test_recordings_that_hold_too_much_memory_are_dropped(monkeypatch):
    monkeypatch.setattr(segments, "MAX_KEPT_BYTES", 1)
    f = wengert.compile(lambda x: x * 2)
    for size in (1, 1, 2, 2, 1):
        assert f(wengert.ones(size)).tolist() == [2] * size
    assert f.report()[:2] == (2, 3)


def test_a_loop_of_too_many_paths_is_still_right():
    def scenario(compile):
        @compile
        def f(x):
            while x > 1:
                x = x - 1
            return x

        return [f(wengert.tensor(i % 40 + 0.5)) for i in range(80)]

    with pytest.warns(wengert.CompileWarning, match="took another branch") as caught:
        assert run_compiled(scenario).recordings < segments.MAX_RECORDINGS
    assert len(caught) == 1


def test_unknown_bytecode_runs_eagerly(monkeypatch):
    monkeypatch.delitem(bytecode._FIXED, "UNARY_NEGATIVE")
    f = wengert.compile(lambda x: -x + 3)
    with pytest.warns(wengert.CompileWarning, match="bytecode UNARY_NEGATIVE"):
        assert [f(wengert.ones(1)).item() for _ in "ab"] == [2, 2]
    assert f.report().replays == 0


def test_a_singular_matrix_raises_between_the_writes():
    before, after = wengert.zeros(()), wengert.zeros(())

    @wengert.compile(fullgraph=True)
    def f(a):
        before.add_(1)
        inverse = wengert.linalg.inv(a)
        after.add_(1)
        return inverse

    for _ in range(3):
        f(wengert.eye(2))
    with pytest.raises(wengert.linalg.LinAlgError, match="singular"):
        f(wengert.ones(2, 2))
    assert (before.item(), after.item()) == (4, 3)


def test_a_step_may_be_the_first_to_load_scipy():
    code = """if True:
        import wengert
        @wengert.compile(fullgraph=True)
        def f(a):
            return wengert.linalg.cholesky(a).cholesky_inverse().lgamma()
        for _ in range(2):
            f(wengert.eye(200))
        assert f.report().replays == 1
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_threads_train_their_own_models_through_one_function():
    def step(net, optimizer, x):
        return training_step(net, optimizer)(x.logcumsumexp(0)).item()

    def train(f, net, losses):
        optimizer = wengert.optim.SGD(net.parameters(), lr=0.01)
        losses += [f(net, optimizer, data(i, 4, 3)) for i in range(60)]

    wanted, found, compiled = [], [[] for _ in range(4)], wengert.compile(step, fullgraph=True)
    train(step, network(), wanted)
    threads = [threading.Thread(target=train, args=(compiled, network(), each)) for each in found]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert found == [pytest.approx(wanted)] * 4
    assert compiled.report().replays > 200


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in finalizers
def test_an_interrupt_at_any_call_leaves_it_usable():
    def step(x):
        return (x.fmod(9) * x.sum().item()).sum() * 2

    x, wanted = wengert.ones(3), 18

    def interrupt(frame, event, arg):
        code = frame.f_code  # a generator may be resumed only to be closed, where errors are lost
        counts = code.co_filename.startswith(LIBRARY_ROOT) and not code.co_flags & CO_GENERATOR
        if event == "call" and counts and next(calls) == moment:
            raise KeyboardInterrupt

    for moment in itertools.count(0, 37):  # noqa: B007
        f, calls = wengert.compile(step, fullgraph=True), itertools.count()
        sys.setprofile(interrupt)
        try:
            for _ in range(3):
                f(x)
        except KeyboardInterrupt:
            pass
        else:
            break
        finally:
            sys.setprofile(None)
        assert [f(x).item() for _ in range(3)] == [wanted] * 3
        assert f.report().replays > 0
        assert (wengert.is_grad_enabled(), sys.gettrace()) == (True, None)
    assert moment > 500


def test_an_interrupt_at_an_instruction_without_a_line_stays_an_interrupt():
    def interrupted():
        raise KeyboardInterrupt

    # A signal may land on a jump that Python made up. This table gives no instruction a line.
    table = b"\xf8" * (len(interrupted.__code__.co_code) // 2)
    interrupted.__code__ = interrupted.__code__.replace(co_linetable=table)
    with pytest.raises(KeyboardInterrupt):
        wengert.compile(lambda x: wengert.compiler.disable(interrupted)())(wengert.ones(1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="platform: needs fork")
def test_a_child_of_a_fork_replays_and_compiles():
    code = """if True:
        import faulthandler, os, threading, wengert
        f, x = wengert.compile(lambda x: (x * x).sum(), fullgraph=True), wengert.ones(300_000)
        assert [f(x).item() for _ in range(3)] == [300_000] * 3
        def compile_meanwhile():
            for size in range(2, 12):
                g = wengert.compile(lambda x: x.exp().sum(0))
                g(wengert.ones(size, size)), g(wengert.ones(size, size))
        busy = threading.Thread(target=compile_meanwhile)
        busy.start()
        for _ in range(5):
            if not (child := os.fork()):
                faulthandler.dump_traceback_later(20, exit=True)
                g = wengert.compile(lambda x: (x - 3).abs().sum(), fullgraph=True)
                right = [h(x).item() for h in (f, g, g)] == [300_000, 600_000, 600_000]
                os._exit(0 if right and g.report().replays == 1 else 1)
            assert os.waitpid(child, 0)[1] == 0
        busy.join()
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_recording_frees_large_tensors_as_eager_mode_does():
    def f(x):
        for _ in range(100):
            x = (x * 1.001)[:].flip(0)
        return x

    x, compiled = data(0, 100_000), wengert.compile(f, fullgraph=True)
    wengert.compile(f)(data(0, 2))  # so that the imports do not count
    tracemalloc.start()
    try:
        recorded = compiled(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * x.nbytes
    assert recorded.equal(f(x))
    assert (compiled(x + 1).equal(f(x + 1)), compiled.report().replays) == (True, 1)


@pytest.mark.parametrize(
    "package", [wengert.nn, wengert.nn.utils, wengert.optim, wengert.autograd, wengert.utils]
)
def test_a_step_may_ask_a_package_with_lazy_submodules_for_a_missing_name(package):
    @wengert.compile(fullgraph=True)
    def f(x):
        return x if hasattr(package, "missing") else x * 2

    assert [f(wengert.ones(1)).item() for _ in range(2)] == [2.0, 2.0]
    assert f.report().replays == 1
