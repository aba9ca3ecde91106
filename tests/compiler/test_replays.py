"""A compiled function does what the eager one does, whatever changes between calls."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import gc
import io
import operator
import pickle
import random
import subprocess
import sys
import threading
import time
import types
import warnings
import weakref

import numpy as np
import pytest

import wengert
from wengert import nn
from wengert._compiler import api

from compiler.scenarios import data, held, network, run_compiled, training_step

SCALE = 1.0
NATIVE, EAGER = [], []


def native(scenario):
    """It must replay, and never fall back."""
    NATIVE.append(scenario)
    return scenario


def eager(reason):
    """It must fall back, and give this reason."""
    return lambda scenario: EAGER.append((scenario, reason))


# Python state


@native
def global_read_by_a_called_function(compile):
    global SCALE

    def scaled(x):
        return x * SCALE

    f, seen = compile(lambda x: scaled(x) + 1), []
    for i, scale in enumerate(held(1.0, 2.5, 0.0)):
        SCALE = scale
        seen.append(f(data(i, 3)))
    return seen


@native
def closure_cell_and_nested_containers(compile):
    power, config, seen = 2, {"terms": [1.0, {"absolute": False}]}, []

    @compile
    def f(x):
        return sum(
            (x.abs() if config["terms"][1]["absolute"] else x) ** power for _ in config["terms"]
        )

    for i, change in enumerate(held(0, 1, 2, 3)):
        power = 2 + (change == 1)
        config["terms"][1]["absolute"] = change != 1
        config["terms"][2:] = [None] * (change == 3)
        seen.append(f(data(i, 3)))
    return seen


@native
def equal_numbers_of_other_types_and_signs(compile):
    f = compile(lambda x, k=7: (x * k, 1 / (x * k)))
    return [f(wengert.tensor([True]), k=k) for k in held(1, 1.0, True, 0.0, -0.0, np.float32(2))]


@native
def attributes_of_every_kind(compile):
    class Base:
        shift = 1.0

        @property
        def doubled(self):
            return 2 * self.shift

        @staticmethod
        def bend(x):
            return x.sin()

        def __call__(self, x):
            return self.bend(x) * self.doubled

    class Model(Base):
        pass

    @dataclasses.dataclass(slots=True)
    class Options:
        gain: float

    model, options, space, seen = Model(), Options(1.0), types.SimpleNamespace(a=0.0), []
    f = compile(lambda x: model(x) * options.gain + space.a)
    changes = [
        lambda: setattr(Base, "shift", 2.0),
        lambda: setattr(Model, "shift", 3.0),
        lambda: setattr(model, "shift", 4.0),
        lambda: setattr(Base, "bend", staticmethod(wengert.cos)),
        lambda: setattr(options, "gain", 5.0),
        lambda: setattr(space, "a", 6.0),
        lambda: setattr(Model, "__call__", lambda self, x: -x),
    ]
    for change in changes:
        seen += [f(data(i, 2)) for i in range(3)]
        change()
    return [*seen, f(data(0, 2))]


@native
def attribute_names_that_are_computed(compile):
    layers, seen = types.SimpleNamespace(gain0=1.0, gain1=2.0), []
    f = compile(lambda x: sum(x * getattr(layers, f"gain{i}", 0.0) for i in range(3)))
    for name in ("gain1", "gain2"):
        seen += [f(data(i, 2)) for i in range(3)]
        setattr(layers, name, 7.0)
    return [*seen, f(data(0, 2))]


@native
def attribute_of_a_module_a_function_and_a_tensor(compile):
    settings, w, seen = types.ModuleType("settings"), data(0, 2), []

    def helper():
        pass

    settings.gain = helper.gain = w.gain = 1.0
    f = compile(lambda x: x * w * settings.gain * helper.gain * w.gain)
    for owner in (settings, helper, w):
        seen += [f(data(i, 2)) for i in range(3)]
        owner.gain = 2.0
    return [*seen, f(data(0, 2))]


@native
def wrappers_defaults_generators_and_local_classes(compile):
    weights, seen = [1.0, 2.0], []
    Pair = collections.namedtuple("Pair", "first second")
    Mode = enum.Enum("Mode", "UP DOWN")

    def terms(x, weights=weights):
        for weight in weights:
            yield weight * x

    @contextlib.contextmanager
    def untracked():
        with wengert.no_grad():
            yield

    total = functools.partial(functools.reduce, operator.add)

    @compile
    @wengert.no_grad()
    def f(x, mode):
        import math as local_math

        with untracked():
            return Pair(total(terms(x)) * local_math.pi, {"up": mode is Mode.UP})

    for i, (weight, mode) in enumerate(held((2.0, Mode.UP), (3.0, Mode.UP), (3.0, Mode.DOWN))):
        weights[1] = weight
        seen.append(f(data(i, 2), mode))
    return seen


@native
def functions_as_arguments_and_compiled_methods(compile):
    class Solver:
        def __init__(self, rate):
            self.rate = rate

        @compile
        def advance(self, x, field):
            return x + self.rate * field(x)

    settings = held((1.0, 1), (1.0, 2), (0.5, 2))
    return [Solver(rate).advance(data(0, 2), lambda x, k=k: x**k) for rate, k in settings]


@native
def contents_of_a_numpy_array(compile):
    table, seen = np.ones(2), []
    f = compile(lambda x: x.squeeze() * wengert.from_numpy(table) + np.linalg.norm(table))
    for i, table[0] in enumerate(held(1.0, 3.0)):
        seen.append(f(data(i, 2)))
    return seen


@native
def tensors_that_are_rebound_need_no_new_recording(compile):
    batch, seen = None, []
    f = compile(lambda: batch["x"] * 2)
    for i in range(30):
        batch = {"x": data(i, 2)}
        seen.append(f())
    return seen


@native
def a_print_on_a_line_that_does_not_run(compile):
    @compile
    def f(x, verbose=False):
        if verbose:
            print(x)
        return x + 1

    return [f(data(i, 2)) for i in range(3)]


@native
def modes(compile):
    w, seen = data(0, 2).requires_grad_(), []
    f = compile(lambda: ((w * 2).requires_grad, wengert.ones(1)))
    for enabled, dtype in held(
        (True, wengert.float32), (False, wengert.float32), (True, wengert.float64)
    ):
        wengert.set_default_dtype(dtype)
        with wengert.set_grad_enabled(enabled):
            seen.append(f())
    return seen


@native
def results_in_a_dataclass(compile):
    @dataclasses.dataclass(frozen=True)
    class Result:
        values: object
        extra: object

    Extra = types.SimpleNamespace
    f = compile(lambda x: Result(x * 2, Extra(total=x.argmax().item())))
    return [[each.values, vars(each.extra)] for each in [f(data(i, 3)) for i in range(4)]]


# Modules and optimizers


@native
def a_layers_class_is_patched(compile):
    layer, seen = nn.ReLU(), []
    f = compile(lambda x: layer(x))
    with pytest.MonkeyPatch.context() as patch:
        seen += [f(data(i, 5)) for i in range(3)]
        patch.setattr(nn.ReLU, "forward", nn.Tanh.forward)
        return seen, f(data(0, 5))


@native
def distributions_begin_to_validate(compile):
    f = compile(lambda x: wengert.distributions.Normal(0.0, x).variance)
    wengert.distributions.Distribution.set_default_validate_args(False)
    seen = [f(-wengert.ones(1)) for _ in range(3)]
    wengert.distributions.Distribution.set_default_validate_args(True)
    seen += [f(wengert.ones(1)) for _ in range(3)]
    assert not hasattr(f, "report") or f.report().recordings == 2
    return seen


@native
def a_schedule_clipping_and_accumulation(compile):
    net, seen = network(), []
    optimizer = wengert.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    schedule = wengert.optim.lr_scheduler.OneCycleLR(optimizer, 0.5, total_steps=30)

    @compile
    def step(x, update):
        net(x).pow(2).mean().backward()
        if update:
            nn.utils.clip_grad_norm_(net.parameters(), 0.1)
            optimizer.step()
            optimizer.zero_grad()

    for i in range(60):
        seen.append(step(data(i, 4, 3), i % 3 == 2))
        if i % 3 == 2:
            schedule.step()
    assert not hasattr(step, "report") or step.report().recordings == 4
    return list(net.parameters())


@native
def a_module_changes_in_every_way(compile):
    net, seen = network(nn.BatchNorm1d(2), nn.LeakyReLU(0.1)), []
    optimizer = wengert.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    step = compile(training_step(net, optimizer))
    changes = [
        net.eval,
        lambda: setattr(net[2], "negative_slope", 0.5),
        lambda: net[0].weight.requires_grad_(False),
        lambda: setattr(net[4], "bias", nn.Parameter(data(9, 1))),
        lambda: setattr(net[4].weight, "data", data(8, 1, 2)),
        lambda: net[3].register_forward_hook(lambda module, args, out: out * 2),
        lambda: net[4].weight.register_hook(lambda g: g * 3),
        lambda: net.append(nn.Sigmoid()),
        lambda: optimizer.param_groups[0].update(momentum=0.5),
    ]
    for change in changes:
        seen += [step(data(i, 4, 3)) for i in range(3)]
        change()
    return seen, step(data(0, 4, 3)), dict(net.state_dict()), net[4].bias.grad


@native
def state_is_loaded(compile):
    net, seen = network(), []
    optimizer = wengert.optim.Adam(net.parameters(), lr=0.1)
    step = compile(training_step(net, optimizer))
    for i in range(10):
        if i == 4:
            saved = copy.deepcopy([net.state_dict(), optimizer.state_dict()])
        if i == 7:
            net.load_state_dict(saved[0])
            optimizer.load_state_dict(saved[1])
        seen.append(step(data(i, 4, 3)))
    return seen, optimizer.state_dict()["state"]


@native
def the_step_reads_the_learning_rate_itself(compile):
    w, seen = data(0, 2).requires_grad_(), []
    optimizer = wengert.optim.SGD([w], lr=0.1)

    @compile
    def step():
        optimizer.zero_grad()
        (w * w).sum().backward()
        optimizer.step()
        return w.detach() * optimizer.param_groups[0]["lr"]

    for optimizer.param_groups[0]["lr"] in held(0.1, 0.2):
        seen.append(step())
    return seen


@native
def updates_by_hand(compile):
    a, b, c = (data(i, 2).requires_grad_() for i in range(3))

    @compile
    def step():
        nonlocal a
        (a * b * c).sum().backward()
        with wengert.no_grad():
            a -= 0.1 * a.grad
        b.data -= 0.1 * b.grad.data
        c.data = c.data - 0.1 * c.grad
        a.grad = None
        b.grad.zero_()

    old = []
    for _ in range(6):
        old.append(c.data)
        step()
    return a, b, c, a.grad, b.grad, c.grad, old, a._version


@native
def writes_spoil_graphs_made_outside(compile):
    w, seen = data(0, 2).requires_grad_(), []
    shrink = compile(wengert.no_grad()(lambda: w.mul_(0.5)))
    for _ in range(3):
        y = (w * w).sum()
        seen.append(shrink() is w)
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            y.backward()
    return seen, w


@native
def a_returned_loss_refuses_a_second_sweep(compile):
    net = network()
    step = compile(training_step(net, wengert.optim.SGD(net.parameters(), lr=0.1)))
    for i in range(3):
        with pytest.raises(RuntimeError, match="a second time"):
            step(data(i, 4, 3)).backward()
    return list(net.parameters())


# Tensors


@native
def layouts_of_arguments(compile):
    f, big = compile(lambda x: (x.reshape(-1) * 2, x.sum(0), x.shape)), data(0, 4, 4)
    inputs = data(1, 2, 2), data(1, 2, 2).t(), big[2:, 1:3], big[0, :2].expand(2, 2), big[:0]
    return [f(x) for x in held(*inputs, big.float(), big.half(), (big * 9).long())]


@native
def a_tensor_used_for_its_shape_alone(compile):
    f = compile(lambda x, model: x * len(model))
    return [f(data(0, 2), data(0, n)) for n in held(1, 2)]


@native
def one_tensor_twice_and_then_two(compile):
    f = compile(lambda a, b: wengert.autograd.grad((a * b * b).sum(), a))
    x, y = data(0, 2).requires_grad_(), data(1, 2).requires_grad_()
    return [f(a, b) for a, b in held((x, y), (x, x), (x, x.detach()))]


@native
def results_are_fresh_and_alias_as_in_eager(compile):
    @compile
    def f(x):
        y = x * 2
        return x, x[1:], x.detach(), y, y[:1], y.t(), x * 1, wengert.zeros(1)

    seen = []
    for i in range(4):
        x = data(i, 2, 2)
        results = f(x)
        seen.append([results[0] is x, [each.add_(10**k) for k, each in enumerate(results)]])
        results[4].mul_(data(0, 2).requires_grad_())
    return seen


@native
def a_view_of_an_argument_that_is_a_view(compile):
    f, seen = compile(lambda x: x[1:]), []
    for i in range(3):
        base = data(i, 2, 2)
        f(base[1]).mul_(data(0, 1).requires_grad_())
        seen.append(base)
    return seen


@native
def second_order_transforms_and_flags_inside(compile):
    @compile
    def f(x):
        x.requires_grad_()
        (slope,) = wengert.autograd.grad(x.sin().sum(), x, create_graph=True)
        slope.pow(2).sum().backward()
        each = wengert.vmap(wengert.func.grad(wengert.tanh))(x.detach())
        return each, wengert.func.jvp(wengert.exp, (each,), (each,))

    xs = [data(i, 3) for i in range(4)]
    return [f(x) for x in xs], xs, [x.grad for x in xs]


@native
def branches_on_values(compile):
    @compile
    def f(x, calls):
        calls += 1
        noise = wengert.rand(())
        while x.sum() > 1:
            x = x / 2
        return x + noise

    wengert.manual_seed(1)
    calls = wengert.zeros(())
    return [f(wengert.tensor([v]), calls) for v in held(0.5, 3.0, 9.0)], calls, wengert.rand(1)


@native
def random_draws(compile):
    wengert.manual_seed(2)
    own = wengert.Generator().manual_seed(3)
    f = compile(
        lambda x: (x + wengert.randn(3), x[wengert.randperm(3, generator=own)], x.normal_())
    )
    return [f(data(i, 3)) for i in range(4)], wengert.rand(1), wengert.rand(1, generator=own)


@native
def one_api_calls_another(compile):
    gain, seen = 1.0, []
    inner = compile(lambda x: x * gain)
    outer = compile(lambda x: inner(x) + 1)
    for i, gain in enumerate(held(1.0, 2.0)):  # noqa: B007
        seen.append(outer(data(i, 2)))
    return seen


@native
def assignments_that_change_nothing_at_first(compile):
    @compile
    def f(a, b, c, d):
        a[:] = b
        c.data = d

    x, seen = data(0, 2), []
    f(x[:1], x[:1], x.detach(), x.detach())
    for i in range(3):
        seen.append([data(i, 2)[:1], data(i + 1, 2)[:1], data(i + 2, 2), data(i + 3, 2)])
        f(*seen[-1])
    return seen


# What cannot be replayed


@eager("goes on after an operation failed")
def an_error_that_is_caught(compile):
    @compile
    def f(x, index):
        try:
            return x[index]
        except IndexError:
            return -x

    return [f(data(0, 2), wengert.tensor([i])) for i in held(5, 1)]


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


@native
def reading_a_value(compile):
    f = compile(lambda x: x / x.abs().max().item())
    return [f(data(i, 3)) for i in range(4)]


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


@pytest.mark.parametrize("scenario", NATIVE)
def test_replays_and_matches_eager(scenario):
    report = run_compiled(scenario, fullgraph=True)
    assert report.replays >= report.recordings > 0
    assert report.eager_calls == 0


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


def test_an_op_without_a_lowering_is_a_counted_numpy_call():
    f = wengert.compile(lambda x: (x * 8).log2() + 1, fullgraph=True)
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


def test_the_users_trace_function_is_put_back():
    def tracer(frame, event, arg):
        return None

    outer = sys.gettrace()
    sys.settrace(tracer)
    try:
        wengert.compile(wengert.sin)(wengert.ones(1))
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(outer)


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


def test_threads_share_one_api():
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
