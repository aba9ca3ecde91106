"""A compiled forward pass, whose backward pass is called outside it."""

import copy
import itertools
import pickle
import traceback

import pytest

import wengert
from wengert import nn
from wengert._compiler.replay import compiled_backward
from wengert._support.pytree import tree_map
from wengert.autograd import grad
from wengert.utils.checkpoint import checkpoint

from compiler.scenarios import data, network, run_compiled

SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def leaf(i, *shape):
    return data(i, *shape).requires_grad_()


@scenario
def training_with_statistics_and_dropout(compile):
    net = network(nn.BatchNorm1d(2), nn.Dropout(0.25))
    model, optimizer, seen = compile(net), wengert.optim.Adam(net.parameters(), lr=0.1), []
    for i in range(12):
        model.train(i % 4 < 3)
        optimizer.zero_grad()
        seen.append(model(data(i, 5, 3)))
        seen[-1].pow(2).mean().backward()
        optimizer.step()
    return seen, dict(net.state_dict())


@scenario
def several_calls_before_one_sweep(compile):
    w, h = leaf(0, 2, 2), data(1, 2)
    cell = compile(lambda h: (w @ h).tanh())
    for _ in range(8):
        h = cell(h)
    h.sum().backward()
    return h, w.grad


@scenario
def results_that_are_swept_one_by_one(compile):
    f, seen = compile(lambda a, b: (a.sin(), (a * b).exp(), b.cos(), a.argmax())), []
    for i in range(4):
        a, b = leaf(i, 3), leaf(i + 1, 3)
        results = f(a, b)
        for result in results[:3]:
            result.sum().backward()
            seen.append([a.grad.clone(), b.grad is None or b.grad.clone()])
        with pytest.raises(RuntimeError, match="a second time"):
            results[1].sum().backward()
    return seen


@scenario
def a_result_that_leads_to_another(compile):
    @compile
    def f(x):
        hidden = x.sin()
        return hidden, hidden.exp().sum()

    seen = []
    for i in range(4):
        hidden, y = f(x := leaf(i, 3))
        hidden.register_hook(lambda g: g * 2)
        seen.append(grad(y, [hidden, x]))
    return seen


@scenario
def higher_derivatives(compile):
    f, seen = compile(lambda x: (x.sin() * x).exp()), []
    for i in range(4):
        (first,) = grad(f(x := leaf(i, 3)).pow(2).sum(), x, create_graph=True)
        (second,) = grad(first.pow(2).sum(), x, create_graph=True)
        seen.append([first.detach(), second.detach(), grad(second.sum(), x)])
    return seen


@scenario
def a_slope_taken_inside(compile):
    net = network()
    f = compile(lambda x: grad(net(x).sum(), x, create_graph=True)[0].pow(2).sum())
    for i in range(4):
        f(leaf(i, 2, 3)).backward()
    return [each.grad for each in net.parameters()]


@scenario
def a_retained_graph_and_batched_seeds(compile):
    f, seen = compile(lambda x: x.exp() * x.sum()), []
    for i in range(4):
        y = f(x := leaf(i, 3))
        seen.append([grad(each, x, retain_graph=True) for each in y])
        seen.append(grad(y, x, wengert.eye(3, dtype=y.dtype), is_grads_batched=True))
    return seen


class Cube(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x, gain):
        ctx.save_for_backward(x)
        ctx.gain = gain
        return x**3

    @staticmethod
    def backward(ctx, v):
        return ctx.gain * v.clamp(-1, 1) * ctx.saved_tensors[0] ** 2, None


@scenario
def a_function_and_a_checkpoint(compile):
    def block(x):
        return nn.functional.dropout(x.sin(), 0.5) * x

    wengert.manual_seed(0)
    f = compile(lambda x: checkpoint(block, Cube.apply(x, 2.0), use_reentrant=False))
    return [grad(f(x := leaf(i, 6)).sum() * 3, x) for i in range(4)], wengert.rand(1)


@scenario
def a_changing_number(compile):
    f = compile(lambda x, p: (x * p).sin() / p)
    return [grad(f(x := leaf(i, 3), 1.0 + i).sum(), x) for i in range(12)]


@scenario
def writes_after_the_call(compile):
    f, seen = compile(lambda x, w: ((x * w).exp(), x + w)), []
    for i in range(4):
        for spoil in (lambda x, y: x.mul_(2), lambda x, y: y.mul_(2)):
            x, w = data(i, 3), leaf(0, 3)
            y, z = f(x, w)
            spoil(x, y)
            with pytest.raises(RuntimeError, match="modified by an inplace operation"):
                y.sum().backward()
            seen.append(grad(z.mul_(3).sum(), w))
    return seen


@scenario
def a_write_inside_the_call(compile):
    f = compile(lambda x: x.exp().mul_(2))
    for i in range(4):
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            f(leaf(i, 3)).sum().backward()


class Saves(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x, reads):
        ctx.save_for_backward(x)
        ctx.reads = reads
        return x * 2

    @staticmethod
    def backward(ctx, v):
        return v * (ctx.saved_tensors[0] if ctx.reads else 2), None


@scenario
def a_function_minds_a_write_only_if_it_reads_what_it_saved(compile):
    @compile
    def f(x, reads, writes):
        saved = x * 3
        y = Saves.apply(saved, reads)
        saved.mul_(2) if writes else None
        return y + y.sin().sin(), saved

    seen = []
    for reads, inside, i in itertools.product((False, True), (False, True), range(4)):
        y, saved = f(x := leaf(i, 3), reads, inside)
        with wengert.no_grad():
            saved.add_(1)
        try:
            seen.append(grad(y.sum(), x))
        except RuntimeError as error:
            seen.append((str(error)[:50], "backward" in traceback.format_exc().split()))
    return seen


@scenario
def a_sweep_that_is_refused_has_changed_nothing(compile):
    f, seen = compile(lambda x, w: ((x * w).exp(), w.sin())), []
    for i, is_freed in itertools.product(range(4), (False, True)):
        x, w = data(i, 3), leaf(0, 3)
        y, _ = f(x, w)
        y.sum().backward() if is_freed else x.mul_(2)
        later = w.cos()
        later.register_hook(lambda v: seen.append(v))
        with pytest.raises(RuntimeError, match="a second time" if is_freed else "inplace"):
            (y + later).sum().backward()
        seen.append(grad(later.sum(), w))
    return seen


@scenario
def a_view_that_cannot_follow_its_base(compile):
    @compile
    def f(x):
        base = x * 2
        first = base.unbind()[0]
        base.mul_(3)
        return first

    results = [f(leaf(i, 3)) for i in range(4)]
    for each in results:
        with pytest.raises(RuntimeError, match="returns multiple views"):
            each.sin()
    return results


def without_names(scenario):
    """Several results share one node, whose name is its own."""

    def detached(leaf):
        return leaf.detach() if isinstance(leaf, wengert.Tensor) else leaf

    return lambda compile: tree_map(detached, scenario(compile))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_replays_and_matches_eager(scenario):
    report = run_compiled(without_names(scenario), fullgraph=True)
    assert report.replays >= report.recordings > 0


def test_the_backward_pass_is_native_too(monkeypatch):
    model, built = wengert.compile(network(), fullgraph=True), []
    build = compiled_backward.CompiledOp.build
    for i in range(3):
        model(data(i, 4, 3)).sum().backward()
    monkeypatch.setattr(
        compiled_backward.CompiledOp, "build", lambda *a: built.append(1) or build(*a)
    )
    y = model(data(3, 4, 3))
    assert y.grad_fn.name() == network()(data(3, 4, 3)).grad_fn.name()
    y.sum().backward()
    assert not built


def test_a_compiled_module_is_a_module():
    net = network()
    model = wengert.compile(net)
    assert isinstance(model, nn.Module)
    assert list(model.state_dict()) == [f"_orig_mod.{key}" for key in net.state_dict()]
    assert (model._orig_mod, model[0], len(model)) == (net, net[0], 3)
    model.gain = 2
    assert (net.gain, model.eval().training, net.training) == (2, False, False)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), wengert.compile(model)):
        for _ in range(3):
            wengert.testing.assert_close(twin(data(0, 1, 3)), net(data(0, 1, 3)))
        assert twin.report().replays == 2


def test_a_module_compiled_in_place_keeps_its_keys_and_follows_its_hooks():
    net, plain = network(), network()
    net.compile(fullgraph=True)
    for gain in (1, 1, 1, 2, 1, 1):
        for each in (net, plain) if gain > 1 else ():
            each.register_forward_hook(lambda module, args, out: out * 2)
        wengert.testing.assert_close(net(data(0, 1, 3)), plain(data(0, 1, 3)))
    assert list(net.state_dict()) == list(plain.state_dict())
    wengert.testing.assert_close(copy.deepcopy(net)(data(0, 1, 3)), plain(data(0, 1, 3)))


def test_a_result_leads_only_to_the_inputs_that_it_has_eagerly():
    a, b = data(0, 3).requires_grad_(), data(1, 3).requires_grad_()
    f = wengert.compile(lambda: (a.sin(), b.sin()), fullgraph=True)
    for _ in range(4):
        of_a, of_b = f()
        y = of_a.exp()
        wengert.autograd.grad((y + of_b).sum(), b)  # must not free what `exp` saved
        wengert.testing.assert_close(wengert.autograd.grad(y.sum(), a)[0], y.detach() * a.cos())
    assert f.report().replays == 3
