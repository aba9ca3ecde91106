"""When hooks run and what they see. The runs on PyTorch check the expectations."""

import pytest

import wengert
import wengert.utils.checkpoint


def leaf(t):
    return t.tensor([1.0, 2.0], requires_grad=True)


def function(t, forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (t.autograd.Function,), methods).apply


def slope(t, y, x, **options):
    return t.autograd.grad(y.sum(), x, **options)[0]


def checkpoint(t, *args, **options):
    return pytest.importorskip(f"{t.__name__}.utils.checkpoint").checkpoint(*args, **options)


SEVERAL_OUTPUTS = {
    "unbind": lambda t, x: x.unbind(),
    "split": lambda t, x: x.split(1),
    "Function": lambda t, x: function(t, lambda _, x: (x * 1, x * 1), lambda _, a, b: a + b)(x),
}


@pytest.mark.parametrize("kind", SEVERAL_OUTPUTS)
def test_a_hook_on_an_output_without_gradient_gets_none(t, kind):
    x, seen = leaf(t), []
    SEVERAL_OUTPUTS[kind](t, x)[0].register_hook(lambda g: seen.append("another call"))
    left, right = SEVERAL_OUTPUTS[kind](t, x)
    left.register_hook(seen.append)
    right.register_hook(seen.append)
    del left
    right.sum().backward()
    assert sorted(gradient is None for gradient in seen) == [False, True]


def test_a_hook_that_cannot_take_none_is_passed_over():
    x = leaf(wengert)
    left, right = x.unbind()
    left.register_hook(lambda g: g.clamp(-1, 1))
    left.register_hook(lambda g: g * 2)
    right.backward()
    assert x.grad.tolist() == [0, 1]


def test_what_lies_behind_a_gradient_of_none_still_runs(t):
    x, w, seen = leaf(t), leaf(t), []
    first = function(t, lambda _, x: x * 2, lambda _, g: seen.append(g.tolist()) or g)
    w.register_hook(seen.append)
    function(t, lambda _, a, b: a + b, lambda _, g: (None, None))(first(x), w).sum().backward()
    assert sorted(seen, key=str) == [None, [0, 0]]
    assert (x.grad.tolist(), w.grad) == ([0, 0], None)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.filterwarnings("ignore:Using backward.. with create_graph")
def test_a_hook_sees_the_gradients_that_are_complete(t, create_graph):
    late, shared, seen = leaf(t), leaf(t), []
    late.register_hook(lambda g: g * 10)
    hidden = shared * 2
    y = hidden * late + shared
    y.retain_grad()
    hidden.register_hook(lambda g: seen.extend([late.grad.tolist(), y.grad.tolist(), shared.grad]))
    y.sum().backward(create_graph=create_graph)
    assert seen == [[20, 40], [1, 1], None]
    assert [each.grad.tolist() for each in (late, y, shared)] == [[20, 40], [1, 1], [3, 5]]


def test_a_tensor_that_is_returned_twice_is_one_tensor(t):
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y, y

    def backward(ctx, first, second):
        assert not first.any()
        return second * ctx.saved_tensors[0]

    x = leaf(t)
    a, b = function(t, forward, backward)(x)
    assert a is b
    assert t.allclose(slope(t, slope(t, 2 * a + b, x, create_graph=True), x), 3 * x.exp())
    a, b = function(t, lambda _, x: (x * 5,) * 2, lambda _, first, second: second * 5)(x)
    a.mul_(2)
    assert slope(t, b, x).tolist() == [10, 10]


def test_an_output_kept_on_ctx_has_its_history(t):
    def forward(ctx, x):
        ctx.y = x.exp()
        return ctx.y

    x = leaf(t)
    y = function(t, forward, lambda ctx, g: g * ctx.y)(x)
    assert t.allclose(slope(t, slope(t, y, x, create_graph=True), x), x.exp())


def test_saved_tensors_are_checked_only_if_they_are_read(t):
    def forward(ctx, x, factor=1):
        ctx.save_for_backward(x)
        return x * factor

    x = leaf(t)
    hidden = x * 1
    straight = function(t, forward, lambda ctx, g: (g, None))(hidden, factor=3)
    reading = function(t, forward, lambda ctx, g: g * ctx.saved_tensors[0])(hidden)
    hidden += 1
    assert straight.tolist() == [3, 6]
    assert slope(t, straight, x, retain_graph=True).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        slope(t, reading, x)


@pytest.mark.parametrize(("op", "name"), [("sin", "_saved_self"), ("exp", "_saved_result")])
def test_reading_a_saved_value_unpacks_it_once(t, op, name):
    calls = []
    hooks = t.Tensor.detach, lambda x: calls.append(x) or x
    x = leaf(t)
    with t.autograd.graph.saved_tensors_hooks(*hooks):
        y = getattr(x, op)()
    saved = getattr(y.grad_fn, name)
    assert len(calls) == 1
    assert (saved + saved).tolist() == (2 * (x if op == "sin" else y)).tolist()
    assert (type(saved), saved.requires_grad, len(calls)) == (t.Tensor, True, 1)


def test_reading_an_overwritten_value_is_refused(t):
    y = leaf(t).exp()
    node = y.grad_fn
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        node._saved_result  # noqa: B018


def test_what_a_checkpoint_computes_may_be_overwritten(t):
    x = leaf(t)
    y = checkpoint(t, lambda x: x.exp().mul_(2), x, use_reentrant=False)
    z = checkpoint(t, t.exp, x, use_reentrant=False)
    z += y
    assert t.allclose(slope(t, z, x), 3 * x.exp())


@pytest.mark.parametrize("inside", [False, True])
def test_the_result_of_a_compiled_checkpoint_may_be_overwritten(inside):
    @wengert.compile(fullgraph=True)
    def forward(x):
        y = wengert.utils.checkpoint.checkpoint(lambda x: x.sin().exp(), x, use_reentrant=False)
        return y.mul_(2) if inside else y

    x = leaf(wengert)
    for _ in range(3):
        y = forward(x) if inside else forward(x).mul_(2)
        assert wengert.allclose(slope(wengert, y, x), 2 * x.sin().exp() * x.cos())
    assert forward.report().replays


@pytest.mark.parametrize("requires_grad", [False, True])
def test_what_a_checkpoint_closes_over_may_not_be_overwritten(requires_grad):
    x, w = leaf(wengert), wengert.ones(2, requires_grad=requires_grad)
    y = checkpoint(wengert, lambda x: x * w, x, use_reentrant=False)
    w.detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("decorator", [lambda f: f, wengert.compile], ids=["eager", "compiled"])
def test_a_write_to_a_saved_input_of_a_checkpoint_is_refused_before_any_rule_runs(decorator):
    w = wengert.ones(2, requires_grad=True)

    @decorator
    def forward():
        x = w * 2
        y = wengert.utils.checkpoint.checkpoint(wengert.sin, x, use_reentrant=False)
        x += 1
        return y

    for _ in range(3):
        with pytest.raises(RuntimeError, match="SinBackward0 needs its input"):
            forward().sum().backward()


def test_a_checkpoint_may_take_gradients_itself(t):
    x = leaf(t)
    y = checkpoint(t, lambda x: slope(t, x.sin(), x, create_graph=True) * x, x, use_reentrant=False)
    assert t.allclose(slope(t, y, x), x.cos() - x * x.sin())


def test_a_reentrant_checkpoint_fills_no_grad_outside_backward():
    x, w = (wengert.tensor(each, requires_grad=True) for each in (2.0, 3.5))
    y = checkpoint(wengert, lambda x: x * w, x, use_reentrant=True)
    assert str(wengert.explain(y)).splitlines()[-1].split()[-1] == "3.5"
    assert (slope(wengert, y, x), w.grad) == (3.5, None)
