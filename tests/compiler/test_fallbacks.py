"""What cannot be replayed runs eagerly, with one warning that says why."""

import contextlib
import io
import random
import subprocess
import sys
import time
import types
import warnings

import numpy as np
import pytest

import wengert
from wengert._compiler import api
from wengert.utils.checkpoint import checkpoint

from compiler.scenarios import data, held, network, run_compiled

EAGER = []


def eager(reason):
    """It must fall back, and give this reason."""
    return lambda scenario: EAGER.append((scenario, reason))


@eager("goes on after an operation failed")
def an_error_that_is_caught(compile):
    @compile
    def f(x, index):
        try:
            return x[index]
        except IndexError:
            return -x

    return [f(data(0, 2), wengert.tensor([i])) for i in held(5, 1)]


@eager("puts a hook or retain_grad() on an outside tensor")
def a_hook_that_piles_up(compile):
    weight = data(0, 2).requires_grad_()

    @compile
    def f(x):
        weight.register_hook(lambda gradient: gradient * 2)
        return wengert.autograd.grad(weight @ x, weight)

    return [f(data(1, 2)) for _ in range(4)]


@eager("changes `calls`")
def a_counter(compile):
    calls = 0

    @compile
    def f(x):
        nonlocal calls
        calls += 1
        return x * calls

    return [f(data(i, 2)) for i in range(8)], calls


@eager("changes `log`")
def a_list_that_grows(compile):
    log = []
    note = log.append
    f = compile(lambda x: log.append(1) or note(x + 1))
    return [f(data(i, 2)) for i in range(8)], log


@eager("changes `state.seen`")
def a_store_of_the_same_value_at_first(compile):
    state, seen = types.SimpleNamespace(seen=True), []

    @compile
    def f(x):
        state.seen = True
        return x + 1

    for i, state.seen in enumerate(held(True, False)):
        seen.append([f(data(i, 2)), state.seen])
    return seen


@eager("changes `net")
def a_tensor_kept_in_a_module(compile):
    net = network().requires_grad_(False)

    @compile
    def f(x):
        net.last = net(x)

    return [f(data(i, 1, 3)) or net.last for i in range(6)]


@eager("changes `table`")
def a_numpy_array_that_is_written(compile):
    table = np.zeros(1)
    f = compile(lambda x: x + table.__iadd__(1)[0])
    return [f(data(i, 2)) for i in range(6)], table.tolist()


@eager("shares a NumPy array")
def a_numpy_array_written_through_a_tensor(compile):
    table = np.zeros(2)
    f = compile(lambda x: wengert.from_numpy(table).add_(x).sum())
    return [f(data(0, 2) * i) for i in (0, 0, 0, 1, 2)], table.tolist()


@eager("`print`")
def printing(compile):
    f = compile(lambda x: print("step") or x + 1)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        return [f(data(i, 2)) for i in range(4)], out.getvalue()


@eager("`np.random.rand`")
def numpys_random_numbers(compile):
    np.random.seed(0)
    f = compile(lambda x: x * np.random.rand())
    return [f(data(0, 2)) for _ in range(4)]


@eager("random")
def pythons_random_numbers(compile):
    random.seed(0)
    f = compile(lambda x: x * random.gauss(0, 1))
    return [f(data(0, 2)) for _ in range(4)]


@eager("`time.monotonic`")
def a_clock(compile):
    f = compile(lambda x: x * (time.monotonic() > 0))
    return [f(data(0, 2)) for _ in range(4)]


@eager("`batches`")
def an_iterator(compile):
    batches = iter([data(i, 2) for i in range(4)])
    f = compile(lambda: next(batches) * 2)
    return [f() for _ in range(4)]


@eager("seeds a random generator")
def seeding(compile):
    f = compile(lambda: wengert.rand(2, generator=wengert.manual_seed(0)))
    return [f() for _ in range(4)]


@eager("numpy()")
def leaving_for_numpy(compile):
    f = compile(lambda x: np.sin(x.numpy()).tolist())
    return [f(data(i, 3)) for i in range(4)]


@eager("a shape depends on")
def a_mask_that_keeps_selecting_other_counts(compile):
    f = compile(lambda x, k: x[wengert.arange(30) < k])
    return [f(data(i, 30), wengert.tensor(i)) for i in range(12)]


@eager("history began outside")
def history_from_outside(compile):
    w = data(0, 2).requires_grad_()
    f = compile(lambda h: h.pow(2).sum().backward())
    return [f(w * i) for i in range(4)], w.grad


@eager("saved by a hook")
def an_overwritten_input_of_a_checkpoint(compile):
    w, seen = data(0, 2).requires_grad_(), []

    @compile
    def f():
        x = w * 2
        y = checkpoint(lambda x: (x + 1).sin(), x, use_reentrant=False)
        x += 1
        return y

    for y in [f() for _ in range(3)]:
        with pytest.raises(RuntimeError, match="modified by an inplace") as caught:
            y.sum().backward()
        seen.append(str(caught.value))
    return seen


@eager("history began outside")
def a_hook_on_an_outside_node(compile):
    y, calls = data(0, 2).requires_grad_() * 2, []
    f = compile(lambda: y.grad_fn.register_prehook(lambda grads: calls.append(1)) and None)
    for _ in range(3):
        f()
    y.sum().backward()
    return calls


@eager("shares memory")
def overlapping_arguments(compile):
    @compile
    def f(a, b):
        a.mul_(0.5).add_(1)
        return b * 2

    x, y = data(0, 4), data(1, 4)
    return [f(a, b) for a, b in held((x[:3], x[1:]), (x[:3], y[1:]), (y, y.detach()))], x, y


@eager("recorded 32 times, and now `name` changed")
def an_argument_that_keeps_changing(compile):
    f = compile(lambda x, name: x * len(name))
    return [f(data(0, 2), "a" * i) for i in range(api.MAX_RECORDINGS + 4)]


@eager("inside a transform")
def under_a_transform(compile):
    f = compile(lambda x: x.sin().sum())
    return [[f(data(i, 2)), wengert.func.grad(f)(data(i, 2))] for i in range(4)]


@pytest.mark.parametrize(("scenario", "reason"), EAGER)
def test_falls_back_with_one_warning_that_names_the_line(scenario, reason):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = run_compiled(scenario)
    (warning,) = caught
    assert (warning.category, warning.filename) == (wengert.CompileWarning, __file__)
    assert reason in str(warning.message)
    assert f"at {__file__}:" in str(warning.message)
    assert report.eager_calls > 0
    assert reason in str(report)
    with pytest.raises(RuntimeError, match="fullgraph=True"):
        run_compiled(scenario, fullgraph=True)


def test_the_warning_names_the_very_line():
    state = types.SimpleNamespace(count=0)

    @wengert.compile
    def f(x):
        y = x * state.count
        state.count += 1
        return y

    with pytest.warns(wengert.CompileWarning, match=f":{f.__code__.co_firstlineno + 3},"):
        f(data(0, 2))


def test_state_that_is_set_up_once_costs_one_eager_call():
    cache = {}

    @wengert.compile
    def f(x):
        if "table" not in cache:
            cache["table"] = wengert.arange(2.0)
        return x * cache["table"]

    with pytest.warns(wengert.CompileWarning, match="changes `cache`"):
        results = [f(wengert.ones(2)).tolist() for _ in range(5)]
    assert (results, f.report()[:3]) == ([[0, 1]] * 5, (3, 1, 1))


def test_without_llvmlite_it_runs_eagerly_and_says_so_once():
    code = """if True:
        import sys
        sys.modules["llvmlite"] = None
        import wengert
        f, x = wengert.compile(lambda x: x.add_(1)), wengert.zeros(1)
        print([f(x).item() for _ in range(3)], f.report()[:4])
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "[1.0, 2.0, 3.0] (0, 1, 2, 0)\n"
    assert done.stderr.count("Install llvmlite") == 1
