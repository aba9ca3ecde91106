"""Side effects are replayed once each and in order, and opaque calls run between segments."""

import contextlib
import functools
import io
import itertools
import logging
import random
import sys
import time
import traceback
import types
import warnings
import weakref
from unittest import mock

import numpy as np
import pytest

import wengert
from wengert import nn
from wengert._compiler.gc_pause import no_collection

from compiler.scenarios import data, held, network, run_compiled, training_step

NATIVE, BROKEN = [], []
native, broken = NATIVE.append, BROKEN.append


@broken
def a_hook_that_piles_up(compile):
    weight = data(0, 2).requires_grad_()

    @compile
    def f(x):
        weight.register_hook(lambda gradient: gradient * 2)
        return wengert.autograd.grad(weight @ x, weight)

    return [f(data(1, 2)) for _ in range(4)]


@broken
def a_hook_that_is_added_and_removed(compile):
    net, kept = network(), []

    @compile
    def f(x):
        handle = net[0].register_forward_hook(lambda module, given, result: kept.append(result))
        result = net(x)
        handle.remove()
        return result.detach(), kept.pop().detach()

    with wengert.no_grad():
        return [f(data(i, 4, 3)) for i in range(8)], kept, len(net[0]._forward_hooks)


@native
def parameters_swapped_under_transforms(compile):
    net = network()
    weights = {name: each.detach() for name, each in net.named_parameters()}

    def loss(weights, x):
        return wengert.func.functional_call(net, weights, (x,)).sum()

    f = compile(wengert.func.vmap(wengert.func.grad(loss), in_dims=(None, 0)))
    return [f(weights, data(i, 4, 3)) for i in range(8)], [*net.parameters()]


@native
def a_lazy_module(compile):
    wengert.manual_seed(0)
    net = nn.LazyLinear(1).double()
    net(data(0, 4, 3))
    f = compile(training_step(net, wengert.optim.SGD(net.parameters(), lr=0.1)))
    return [f(data(i, 4, 3)) for i in range(8)]


@native
def a_distribution_that_caches_its_inverse(compile):
    kinds = wengert.distributions

    @compile
    def f(x):
        made = kinds.TransformedDistribution(kinds.Normal(x, 1.0), [kinds.ExpTransform()])
        return made.log_prob(x.exp() + 1)

    return [f(data(i, 3)) for i in range(8)]


@broken
def a_window_that_is_added_to_while_tensor_is_patched(compile):
    counts = wengert.zeros(16)

    @compile
    def f(i):
        counts[i] += 1

    with mock.patch.object(wengert.Tensor, "doubled", lambda x: x * 2, create=True):
        return [(f(i), counts._version) for i in range(16)], counts


@native
def a_counter(compile):
    calls = 0

    @compile
    def f(x):
        nonlocal calls
        calls += 1
        return x * calls

    return [f(data(i, 2)) for i in range(8)], calls


@native
def a_list_that_grows(compile):
    log = []
    note = log.append
    f = compile(lambda x: log.append(1) or note(x + 1))
    return [f(data(i, 2)) for i in range(8)], log


@native
def a_store_of_the_same_value_at_first(compile):
    state, seen = types.SimpleNamespace(seen=True), []

    @compile
    def f(x):
        state.seen = True
        return x + 1

    for i, state.seen in enumerate(held(True, False)):
        seen.append([f(data(i, 2)), state.seen])
    return seen


@native
def a_tensor_kept_in_a_module(compile):
    net = network().requires_grad_(False)

    @compile
    def f(x):
        net.last = net(x)

    return [f(data(i, 1, 3)) or net.last for i in range(6)]


@broken
def a_numpy_array_that_is_written(compile):
    table = np.zeros(1)
    f = compile(lambda x: x + table.__iadd__(1)[0])
    return [f(data(i, 2)) for i in range(6)], table.tolist()


@native
def a_numpy_array_written_through_a_tensor(compile):
    table = np.zeros(2)
    f = compile(lambda x: wengert.from_numpy(table).add_(x).sum())
    return [f(data(0, 2) * i) for i in (0, 0, 0, 1, 2)], table.tolist()


@broken
def printing(compile):
    f = compile(lambda x: print("step") or x + 1)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        return [f(data(i, 2)) for i in range(4)], out.getvalue()


@broken
def numpys_random_numbers(compile):
    np.random.seed(0)
    f = compile(lambda x: x * np.random.rand())
    return [f(data(0, 2)) for _ in range(4)]


@broken
def pythons_random_numbers(compile):
    random.seed(0)
    f = compile(lambda x: x * random.gauss(0, 1))
    return [f(data(0, 2)) for _ in range(4)]


@broken
def a_clock(compile):
    f = compile(lambda x: x * (time.monotonic() > 0))
    return [f(data(0, 2)) for _ in range(4)]


@broken
def an_iterator(compile):
    batches = iter([data(i, 2) for i in range(4)])
    f = compile(lambda: next(batches) * 2)
    return [f() for _ in range(4)]


@broken
def seeding(compile):
    f = compile(lambda: wengert.rand(2, generator=wengert.manual_seed(0)))
    return [f() for _ in range(4)]


@broken
def leaving_for_numpy(compile):
    f = compile(lambda x: np.sin(x.numpy()).tolist())
    return [f(data(i, 3)) for i in range(4)]


@broken
def history_from_outside(compile):
    w = data(0, 2).requires_grad_()
    f = compile(lambda h: h.pow(2).sum().backward())
    return [f(w * i) for i in range(4)], w.grad


@broken
def a_hook_on_an_outside_node(compile):
    y, calls = data(0, 2).requires_grad_() * 2, []
    f = compile(lambda: y.grad_fn.register_prehook(lambda grads: calls.append(1)) and None)
    for _ in range(3):
        f()
    y.sum().backward()
    return calls


def trainer(make=lambda parameters: wengert.optim.SGD(parameters, lr=0.1, momentum=0.5)):
    net = network()
    optimizer = make(net.parameters())
    return net, optimizer, training_step(net, optimizer)


@native
def running_statistics_and_a_scheduler(compile):
    net, optimizer, update = trainer()
    scheduler = wengert.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=100)
    state = types.SimpleNamespace(total=0, losses=[], step=0, last=None)

    @compile
    def f(x):
        state.last = update(x)
        scheduler.step()
        state.total += state.last.item() * len(x)
        state.losses.append(float(state.last.detach()))
        state.step += 1

    for i in range(20):
        f(data(i, 4, 3))
    numbers = wengert.tensor([state.total, *state.losses, *scheduler.get_last_lr()])
    return numbers, state.step, state.last, dict(net.state_dict())


@native
def every_option_of_an_optimizer_changes(compile):
    net, optimizer, update = trainer(wengert.optim.AdamW)
    group = optimizer.param_groups[0]

    @compile
    def f(x, i):
        group.update(lr=0.1 / i, betas=(0.9 - i / 99, 0.99), eps=i * 1e-6, weight_decay=i / 50)
        return update(x)

    return [f(data(i, 4, 3), i) for i in range(1, 20)], dict(net.state_dict())


@native
def an_optimizer_of_the_users(compile):
    class SignMomentum(wengert.optim.Optimizer):
        @wengert.no_grad()
        def step(self):
            for group in self.param_groups:
                for parameter in group["params"]:
                    state = self.state[parameter]
                    state["step"] = state.get("step", 0) + 1
                    state["mean"] = 0.9 * state.get("mean", 0) + parameter.grad
                    parameter.sub_(state["mean"].tanh(), alpha=group["lr"] / state["step"] ** 0.5)

    net, _, update = trainer(lambda parameters: SignMomentum(parameters, {"lr": 0.1}))
    f = compile(update)
    return [f(data(i, 4, 3)) for i in range(12)], dict(net.state_dict())


@native
def hooks_that_keep_activations_and_gradients(compile):
    (net, _, update), kept = trainer(), {"gradients": []}
    net[1].register_forward_hook(lambda layer, inputs, output: kept.update(out=output.detach()))
    net[0].weight.register_hook(lambda gradient: kept["gradients"].append(gradient.norm()))
    f = compile(update)
    return [(f(data(i, 4, 3)), kept["out"]) for i in range(8)], kept["gradients"]


@native
def a_buffer_that_is_rebound(compile):
    layer = nn.Identity()
    layer.register_buffer("mean", data(0, 2))

    @compile
    def f(x):
        layer.mean = 0.9 * layer.mean + 0.1 * x

    return [f(data(i, 2)) or layer.mean for i in range(6)], dict(layer.state_dict())


@native
def two_names_for_one_object(compile):
    one, other = types.SimpleNamespace(k=1, log=[]), types.SimpleNamespace(k=1, log=[])

    @compile
    def f(x, a, b):
        a.k += 1
        a.log.append(0)
        return x * b.k * len(b.log)

    return [f(data(0, 2), a, b) for a, b in held((one, other), (one, one))]


@broken
def a_cache(compile):
    mask = functools.lru_cache(lambda size: wengert.ones(size))
    f = compile(lambda x: x * mask(2))
    return [f(data(i, 2)) for i in range(6)], mask.cache_info().hits


@broken
def a_generator_that_sees_the_step_so_far(compile):
    (net, _, update), state = trainer(), types.SimpleNamespace(step=0, epoch=0)

    def batches():
        while True:
            state.epoch += state.step % 2
            yield data(state.step, 4, 3) * net[0].bias.detach().sum()

    source = batches()

    @compile
    def f():
        state.step += 1
        update(next(source))
        return update(next(source)) * state.epoch

    return [f() for _ in range(12)]


@pytest.mark.parametrize("scenario", NATIVE)
def test_effects_are_replayed_with_no_graph_break(scenario):
    report = run_compiled(scenario, fullgraph=True)
    assert (report.graph_breaks, report.eager_calls) == ((), 0)
    assert report.replays > report.recordings


@pytest.mark.parametrize("scenario", BROKEN)
def test_an_opaque_call_runs_between_segments(scenario):
    report = run_compiled(scenario, fullgraph=True)
    assert report.graph_breaks[0].startswith(f"at {__file__}:")
    assert f"graph break {report.graph_breaks[0]}" in str(report)
    assert report.eager_calls == 0


def test_logs_and_warnings_name_the_users_line(caplog):
    @wengert.compile(fullgraph=True)
    def f(x):
        logging.getLogger("test").warning("loss %.1f", x.sum().item())
        warnings.warn("careful")  # noqa: B028
        return x * 2

    with pytest.warns(UserWarning, match="careful") as caught:
        [f(wengert.full((2,), float(i))) for i in range(4)]
    first = f.__code__.co_firstlineno
    records = [(each.getMessage(), each.funcName, each.lineno) for each in caplog.records]
    assert records == [(f"loss {2.0 * i}", "f", first + 2) for i in range(4)]
    assert {(each.filename, each.lineno) for each in caught} == {(__file__, first + 3)}
    assert f.report().replays == 3


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_in_an_opaque_call_leaves_what_eager_leaves(error):
    def scenario(compile):
        log, total = [], wengert.zeros(())

        def source():
            yield from range(4)
            raise error("no more")

        def draw(numbers):
            with wengert.no_grad():
                total.add_(1)
                return next(numbers)

        @compile
        def f(numbers):
            log.append("before")
            try:
                total.add_(draw(numbers))
            finally:
                log.append("finally")
            log.append("after")

        numbers = source()
        with pytest.raises(error) as caught:
            [f(numbers) for _ in range(5)]
        frames = traceback.extract_tb(caught.value.__traceback__)
        places = [
            (x.name, x.lineno, x.colno, x.end_colno) for x in frames if x.filename == __file__
        ]
        return log, total, places, wengert.is_grad_enabled()

    assert run_compiled(scenario).replays == 2


def test_ctrl_c_among_the_effects_waits_until_all_are_done():
    log, total = [], wengert.zeros(())

    @wengert.compile(fullgraph=True)
    def f():
        log.append("before")
        total.add_(1)
        other.append(total * 2)

    def interrupt(frame, event, arg):
        if frame.f_code.co_name == "replay" and event == "c_return" and next(calls) == moment:
            raise KeyboardInterrupt

    other, interrupted = [], 0
    f(), f()
    for moment in range(12):  # noqa: B007
        calls = itertools.count()
        sys.setprofile(interrupt)
        try:
            f()
        except KeyboardInterrupt:
            interrupted += 1
        finally:
            sys.setprofile(None)
        assert len(log) == len(other) == total.item()
    assert 3 < interrupted < 12


def test_a_value_overwritten_before_a_break_stops_a_gradient_behind_it():
    weight = data(0, 3).requires_grad_()

    @wengert.compile
    def f(x):
        y = weight.tanh().copy_(x)
        print()
        return wengert.autograd.grad(y.sum() + weight.sum(), weight)

    for i in range(6):
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            f(data(i, 3))


def test_a_caught_error_keeps_none_of_the_callers_objects_alive():
    @functools.lru_cache
    def fail(x):
        raise KeyError

    @wengert.compile
    def f(x):
        with contextlib.suppress(KeyError):
            fail(1)
        return x + 1

    def caller():
        x = data(0, 2)
        f(x)
        return weakref.ref(x)

    with no_collection():
        assert [caller()() for _ in range(4)] == [None] * 4
