"""What a compiled loop does that a Python loop need not."""

import _thread
import itertools
import signal
import threading

import pytest

import wengert
from wengert import func, nn
from wengert.testing import assert_close

from compiler.scenarios import assert_replays, data, run_compiled


def test_a_long_loop_is_as_small_as_a_short_one():
    def kernels(length):
        def loss(w):
            return wengert.scan(lambda h, x: ((h * w + x).sin(), h), w, wengert.ones(length))[
                1
            ].sum()

        gradient = wengert.compile(func.grad(loss), fullgraph=True)
        gradient(wengert.ones(3)), gradient(wengert.ones(3))
        return gradient.report().kernels

    assert kernels(1_000_000) <= kernels(300) + 3 < 15


def test_a_stack_grows_as_far_as_the_loop_runs():
    def total(x, count):
        return wengert.while_loop(
            lambda s, n: n < count, lambda s, n: (s + (s * 0).cos() * x, n + 1), (x, 0)
        )[0]

    gradient = wengert.compile(func.grad(total), fullgraph=True)
    for count in (2, 0, 300_000, 5):
        assert gradient(wengert.tensor(1.0).double(), wengert.tensor(count)) == count + 1
    assert gradient.report().recordings == 1


def test_draws_are_those_of_the_python_loop():
    def scenario(compile):
        wengert.manual_seed(0)
        own = wengert.Generator().manual_seed(5)

        @compile
        def step(w):
            def body(h, x):
                def retry(z):
                    return (wengert.randn(()) + wengert.rand((), generator=own),)

                (z,) = wengert.while_loop(lambda z: z < 0.8, retry, (wengert.rand(()),))
                return nn.functional.dropout(h * w * z, 0.3).sin() + x, h

            before = wengert.randn(3)
            loss = wengert.scan(body, w * before, wengert.ones(4))[1].sum()
            noise = wengert.cond(loss > 4, lambda: wengert.rand(2), lambda: wengert.zeros(2))
            return wengert.autograd.grad(loss, w)[0], noise, wengert.randn(3)

        results = [step(data(i, 3).requires_grad_()) for i in range(5)]
        return results, wengert.rand(2), wengert.rand(2, generator=own)

    assert_replays(scenario)


def test_what_the_body_reads_is_guarded():
    def scenario(compile):
        layer, settings = nn.Linear(2, 2).double(), {"gain": 1.0}
        nn.init.eye_(layer.weight), nn.init.ones_(layer.bias)

        @compile
        def step(xs):
            last = wengert.scan(
                lambda h, x: (layer(h + x).tanh() * settings["gain"], None), xs[0], xs
            )[0]
            last.sum().backward()
            return last.detach()

        results = []
        for i in range(8):
            settings["gain"] += i > 1
            results += step(data(i, 4, 2)), layer.weight.grad.clone()
        return results

    assert_replays(scenario)


def appends(own, outside, x):
    own.append(len(own))


def counts(own, outside, x):
    outside["calls"] += 1


def prints(own, outside, x):
    print(outside["calls"])


def branches(own, outside, x):
    return 1 if x > 0 else 2


def writes(own, outside, x):
    outside["total"].add_(x)


def takes_next(own, outside, x):
    return next(own[0])


def writes_through_view(own, outside, x):
    rows = wengert.zeros(2, 2)
    rows[(x > 0).long()][0] = 5
    return rows.sum()


@pytest.mark.parametrize(
    ("effect", "reason"),
    [
        (appends, "changes a variable"),
        (counts, "changes a variable"),
        (takes_next, "changes a variable"),
        (prints, "print"),
        (branches, "reads a tensor's values"),
        (writes, "in place that it did not make"),
        (writes_through_view, "a view shares"),
    ],
)
def test_a_body_with_effects_runs_as_python(effect, reason):
    def scenario(compile):
        outside = {"calls": 0, "total": wengert.zeros(())}

        @compile
        def step(xs):
            own = [iter(range(9))] if effect is takes_next else []

            def body(carry, x):
                return carry + x + (effect(own, outside, x) or 0), None

            return wengert.scan(body, xs[0], xs)[0], len(own)

        return [step(data(i, 4) - 0.5) for i in range(3)], outside

    with pytest.warns(wengert.CompileWarning, match=reason):
        run_compiled(scenario)


def test_a_body_may_change_what_it_has_made():
    def scenario(compile):
        def body(carry, x):
            parts, counter = [], itertools.count()
            for each in x:
                parts.append(each * next(counter))
            return carry + sum(parts), None

        step = compile(lambda xs: wengert.scan(body, xs[0, 0], xs)[0])
        return [step(data(i, 4, 3)) for i in range(3)]

    assert_replays(scenario)


@pytest.mark.parametrize("first", [True, False], ids=["recorded", "replayed"])
@pytest.mark.parametrize("width", [2, 100], ids=["inline", "kernels"])
def test_an_error_in_a_late_iteration_is_eager_modes(first, width):
    table, total = wengert.ones(5, width), wengert.zeros(width)

    @wengert.compile
    def step(indices):
        last = wengert.scan(lambda h, i: (h + table[i], None), total, indices)[0]
        total.add_(last)

    good = wengert.zeros(6000, dtype=wengert.int64)
    for _ in range(0 if first else 2):
        step(good)
    before, bad = total.clone(), good.clone()
    bad[70] = 9
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        step(bad)
    assert_close(total, before)


def test_lapack_decides_on_a_nearly_singular_matrix_in_a_loop():
    def run(scales):
        def body(total, scale):
            matrix = wengert.ones(2, 2).double() + wengert.eye(2) * scale
            return total + wengert.linalg.inv(matrix)[0, 0] * scale, None

        return wengert.scan(body, scales[0], scales)[0]

    compiled = wengert.compile(run, fullgraph=True)
    for small in (1.0, 1.0, 1e-10, 1e-10, 1e-11):
        scales = wengert.tensor([1, 2, small], dtype=wengert.float64)
        assert_close(compiled(scales), run(scales))
    assert compiled.report().recordings == 2


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("first", [True, False], ids=["recorded", "replayed"])
def test_ctrl_c_stops_a_native_loop_and_changes_nothing(first):
    calls = wengert.zeros(())

    @wengert.compile(fullgraph=True)
    def step(x):
        calls.add_(1)

        def advance(x):
            return wengert.scan(lambda x, y: (x * y, None), x, wengert.ones(3) / 2)[:1]

        return wengert.while_loop(lambda x: x > 1, advance, (x,))[0]

    for _ in range(0 if first else 2):
        step(wengert.tensor(50.0))
    before = calls.item()
    threading.Timer(1.0 if first else 0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        step(wengert.tensor(wengert.inf))
    assert calls == before
    assert step(wengert.tensor(16.0)) == 0.25


def test_threads_that_run_one_loop_keep_apart():
    def count_down(x):
        return wengert.while_loop(lambda x, n: x > 0, lambda x, n: (x - 1, n + 1), (x, 0))[1]

    compiled, found = wengert.compile(count_down, fullgraph=True), {}
    compiled(wengert.tensor(1)), compiled(wengert.tensor(1))

    def work(count):
        found[count] = compiled(wengert.tensor(count)).item()

    threads = [threading.Thread(target=work, args=(10**8 + i,)) for i in range(2)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert found == {10**8: 10**8, 10**8 + 1: 10**8 + 1}


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_recurrent_layers_are_loops(kind):
    def kernels(length):
        def scenario(compile):
            wengert.manual_seed(0)
            layer = kind(3, 20, bidirectional=True, batch_first=True).double()

            @compile
            def step(x):
                output = layer(x)[0]
                return output.detach(), wengert.autograd.grad(output.sum(), [*layer.parameters()])

            return [step(data(i, 2, length, 3)) for i in range(2)]

        return run_compiled(scenario, fullgraph=True).kernels

    assert kernels(7) == kernels(5)


def test_explain_shows_each_as_a_box(tmp_path):
    from wengert._explain.render.boxes import Nesting

    def f(w):
        h = wengert.scan(
            lambda h, x: ((h * w + x).tanh(), None), w, wengert.ones(5), checkpoint=True
        )[0]
        (h,) = wengert.while_loop(lambda h: h > 0.1, lambda h: (h / 2,), (h,))
        h = wengert.cond(h > 0, wengert.sqrt, wengert.exp, (h,))
        return wengert.integrate.odeint(lambda t, y: -w * y, h, [0, 1], method="rk4")[1]

    w = wengert.tensor(0.5)
    graph = wengert.explain(f, w)
    boxes = [each for each in Nesting(graph).root.steps if hasattr(each, "title")]
    assert [box.title for box in boxes] == ["scan", "while_loop", "cond", "odeint"]
    assert boxes[0].subtitle.startswith("5 \N{MULTIPLICATION SIGN} test_compiled.py:")
    graph.save(tmp_path / "loops.svg")
    assert "while_loop" in (tmp_path / "loops.svg").read_text("utf-8")
