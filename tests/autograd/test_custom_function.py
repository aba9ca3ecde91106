"""Functions of the user's own, hooks, checkpoints and inference mode, beside PyTorch."""

import gc
import importlib
import itertools
import weakref

import numpy as np
import pytest

import wengert

from support.derivative_checks import assert_same


def leaf(t, *values):
    return t.tensor(values, dtype=t.float64, requires_grad=True)


def function(t, **methods):
    members = {name: staticmethod(method) for name, method in methods.items()}
    if "setup_context" in methods:
        members["generate_vmap_rule"] = "vmap" not in methods
    return type("Custom", (t.autograd.Function,), members).apply


def scaled_exp_and_product(t, old_style=False):
    """(exp(a) * k, a * b), which saves inputs and an output."""

    def forward(a, k, b):
        return a.exp() * k, a * b

    def setup_context(ctx, inputs, outputs):
        ctx.save_for_backward(inputs[0], inputs[2], outputs[0])
        ctx.save_for_forward(inputs[0], inputs[2], outputs[0])

    def with_ctx(ctx, *inputs):
        outputs = forward(*inputs)
        setup_context(ctx, inputs, outputs)
        return outputs

    def backward(ctx, g, h):
        a, b, y = ctx.saved_tensors
        return g * y + h * b, None, h * a

    def jvp(ctx, da, dk, db):
        a, b, y = ctx.saved_tensors
        return da * y, da * b + db * a

    if old_style:
        return function(t, forward=with_ctx, backward=backward, jvp=jvp)
    return function(t, forward=forward, setup_context=setup_context, backward=backward, jvp=jvp)


TRANSFORMS = {
    "grad": lambda f: lambda x: wengert.func.grad(lambda v: f(v).sin().sum())(x),
    "jvp": lambda f: lambda x: wengert.func.jvp(f, (x,), (x.cos(),))[1],
    "vmap": lambda f: lambda x: wengert.vmap(f)(wengert.stack([x, x / 2])).prod(0),
}


@pytest.mark.parametrize("old_style", [False, True])
@pytest.mark.parametrize("names", [*itertools.product(TRANSFORMS, repeat=3)], ids="-".join)
def test_a_function_under_nested_transforms_equals_its_formula(names, old_style):
    weights = leaf(wengert, 0.3, -0.7)

    def result(op):
        def f(x):
            y, z = op(x, 0.5, weights)
            return y * z + op(weights, 2, x)[1]

        for name in names:
            f = TRANSFORMS[name](f)
        x = leaf(wengert, 0.2, 0.4)
        out = f(x)
        return [out, *wengert.autograd.grad(out.sum(), [x, weights])]

    custom = scaled_exp_and_product(wengert, old_style)
    assert_same(result(custom), result(lambda a, k, b: (a.exp() * k, a * b)))


def test_several_outputs_share_one_node(t):
    a, b = leaf(t, 1.0), leaf(t, 2.0)
    y, z = scaled_exp_and_product(t)(a, 3, b)
    assert y.grad_fn is z.grad_fn
    assert y.grad_fn.name() == "CustomBackward"
    assert [number for _, number in (y * z).grad_fn.next_functions] == [0, 1]
    assert y.grad_fn.saved_tensors[1].item() == 2
    z.backward()
    assert (a.grad.item(), b.grad.item()) == (2, 1)
    with pytest.raises(RuntimeError, match="a second time"):
        y.backward()


def test_a_function_in_numpy_is_mapped_by_its_own_rule(t):
    def vmap(info, in_dims, x):
        assert (info.batch_size, in_dims) == (2, (0,))
        return square(x).T, 1

    square = function(
        t,
        forward=lambda x: t.from_numpy(x.detach().numpy() ** 2),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
        backward=lambda ctx, g: 2 * g * ctx.saved_tensors[0],
        vmap=vmap,
    )
    x = t.tensor([[1.0, 2, 3], [4, 5, 6]])
    assert t.vmap(square)(x).tolist() == (x * x).tolist()
    assert t.vmap(t.func.grad(lambda v: square(v).sum()))(x).tolist() == (2 * x).tolist()


def test_unused_outputs_come_as_zeros_or_none(t):
    def forward(ctx, x, materialize):
        outputs = x * 2, x * 3, x.sign(), "label"
        ctx.mark_non_differentiable(outputs[2])
        ctx.set_materialize_grads(materialize)
        return outputs

    seen = []
    f = function(t, forward=forward, backward=lambda ctx, *g: seen.append(g) or (g[0], None))
    for materialize in (True, False):
        *outputs, label = f(leaf(t, 1.0), materialize)
        assert ([y.requires_grad for y in outputs], label) == ([True, True, False], "label")
        outputs[0].backward()
    assert [[g if g is None else g.item() for g in each] for each in seen] == [
        [1, 0, 0, None],
        [1, None, None, None],
    ]


def test_a_gradient_of_none_reaches_nothing(t):
    x = leaf(t, 1.0)
    stop = function(t, forward=lambda ctx, x: x * 1, backward=lambda ctx, g: None)
    stop(x).backward()
    assert x.grad is None
    with pytest.raises(RuntimeError, match="not have been used"):
        t.autograd.grad(stop(x), x)


@pytest.mark.parametrize(
    ("rule", "phrase"),
    [
        (lambda g: (g.new_ones(3), None), "invalid gradient at index 0"),
        (lambda g: g, "incorrect number of gradients"),
        (lambda g: (g, g), "different than None at position 2"),
    ],
)
def test_wrong_gradients_are_refused(t, rule, phrase):
    f = function(t, forward=lambda ctx, x, k: x * k, backward=lambda ctx, g: rule(g))
    with pytest.raises(RuntimeError, match=phrase):
        f(leaf(t, 1.0, 2.0), 3).sum().backward()


def test_a_dirty_view_rewrites_its_base(t):
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.exp_())
        return x

    exp_ = function(t, forward=forward, backward=lambda ctx, g: g * ctx.saved_tensors[0])
    x = leaf(t, 0.0, 1.0)
    y = x * 1
    view = y[1:]
    assert exp_(view) is view
    (y.sum() + view.sum()).backward()
    assert x.grad.tolist() == pytest.approx([1, 2 * np.e])
    with pytest.raises(RuntimeError, match="leaf Variable"):
        exp_(x)


def test_an_input_returned_as_it_is_cannot_be_written(t):
    reverse, x = function(t, forward=lambda ctx, x: x, backward=lambda ctx, g: -g), leaf(t, 1.0)
    h = x * 1
    y = reverse(h)
    (3 * y + h).backward()
    assert x.grad.item() == -2
    with pytest.raises(RuntimeError, match="custom Function"):
        y.mul_(2)


def test_a_complex_function_sees_pytorchs_gradients(t):
    z = t.tensor([1 + 2j], requires_grad=True)
    turn = function(t, forward=lambda ctx, z: z * 1j, backward=lambda ctx, g: g * -1j)
    seen = []
    y = turn(z)
    y.register_hook(seen.append)
    (y * (2 + 1j)).real.sum().backward()
    assert (seen[0].item(), z.grad.item()) == (2 - 1j, -1 - 2j)


def test_once_differentiable_refuses_a_second_derivative(t):
    rule = t.autograd.function.once_differentiable(lambda ctx, g: 2 * g)
    x = leaf(t, 1.0)
    y = function(t, forward=lambda ctx, x: 2 * x, backward=rule)(x)
    (g,) = t.autograd.grad(y * y, x, create_graph=True)
    assert g.item() == 8
    with pytest.raises(RuntimeError, match="once_differentiable"):
        g.backward()


def test_a_function_makes_no_reference_cycle():
    gc.disable()
    try:
        outputs = scaled_exp_and_product(wengert)(leaf(wengert, 1.0), 2, leaf(wengert, 2.0))
        context = weakref.ref(outputs[0].grad_fn.op._ctx)
        del outputs
        assert context() is None
    finally:
        gc.enable()


def test_a_function_in_tensor_ops_compiles():
    f, x = scaled_exp_and_product(wengert), leaf(wengert, 1.0, 2.0)

    def step(b):
        y, z = f(x, 2, b)
        return wengert.autograd.grad((y * z).sum(), x)

    compiled = wengert.compile(step, fullgraph=True)
    for b in wengert.rand(3, 2).double():
        assert_same(compiled(b), step(b))
    assert compiled.report().replays == 2


def test_node_hooks_see_and_replace_gradients(t):
    a, b, seen = leaf(t, 2.0, 3.0), leaf(t, 5.0), []
    y = a * b
    assert y.grad_fn._saved_self is not None
    y.grad_fn.register_prehook(lambda outputs: (outputs[0] * 10,))
    y.grad_fn.register_hook(lambda ins, outs: seen.append(outs) or (ins[0], ins[1] + 1))
    y.grad_fn.register_hook(lambda ins, outs: (ins[0] * 0, ins[1])).remove()
    y[1].backward()
    assert (seen[0][0].tolist(), a.grad.tolist(), b.grad.tolist()) == ([0, 10], [0, 50], [31])


def test_a_hook_after_accumulation_sees_the_sum(t):
    x, seen = leaf(t, 1.0), []
    handle = x.register_post_accumulate_grad_hook(lambda p: seen.append(p.grad.item()))
    for _ in range(2):
        (3 * x).backward()
    t.autograd.grad(3 * x, x)
    handle.remove()
    (3 * x).backward()
    assert seen == [3, 6]
    with pytest.raises(RuntimeError, match="non-leaf"):
        (3 * x).register_post_accumulate_grad_hook(print)


def test_batched_seeds_give_the_rows_of_the_jacobian(t):
    x, unused = leaf(t, 1.0, 2.0), leaf(t, 0.0)
    rows, nothing = t.autograd.grad(
        x * x[0], [x, unused], t.eye(2).double(), is_grads_batched=True, allow_unused=True
    )
    assert (rows.tolist(), nothing) == ([[2, 0], [2, 1]], None)


def test_saved_tensor_hooks_keep_history_and_allow_writes(t):
    x = leaf(t, 0.5)
    with t.autograd.graph.saved_tensors_hooks(lambda v: v.detach().numpy().copy(), t.from_numpy):
        h = x * x
        y = h.sin() * x.exp()
    h.add_(1)
    (first,) = t.autograd.grad(y, x, create_graph=True)
    (wanted,) = t.autograd.grad((x * x).sin() * x.exp(), x, create_graph=True)
    assert first.item() == pytest.approx(wanted.item())
    assert t.autograd.grad(first, x)[0].item() == pytest.approx(
        t.autograd.grad(wanted, x)[0].item()
    )


def checkpointing(t):
    return importlib.import_module(f"{t.__name__}.utils.checkpoint")


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_numbers_again(t, reentrant):
    x, w, calls = leaf(t, 1.0, 2.0), leaf(t, 3.0), []

    def block(v, power):
        calls.append(1)
        return t.rand(2) * w * v**power

    t.manual_seed(0)
    y = checkpointing(t).checkpoint(block, x, 2, use_reentrant=reentrant)
    t.rand(1)
    y.sum().backward()
    assert len(calls) == 2
    assert x.grad.tolist() == pytest.approx((2 * y / x).tolist())
    assert w.grad.item() == pytest.approx(y.sum().item() / 3)
    after = t.rand(1).item()
    t.manual_seed(0)
    assert after == t.rand(4)[3].item()


def test_nested_checkpoints_give_second_derivatives(t):
    def through(wrap):
        x = leaf(t, 0.3, 0.6)
        y = wrap(lambda a: wrap(lambda b: (b * x).cos().exp_(), a.tanh()) * a, x * 2)
        (first,) = t.autograd.grad(y.sum(), x, create_graph=True)
        return first.tolist() + t.autograd.grad(first.prod(), x)[0].tolist()

    got = through(lambda f, v: checkpointing(t).checkpoint(f, v, use_reentrant=False))
    assert got == pytest.approx(through(lambda f, v: f(v)))


def test_a_checkpoint_frees_its_activations_and_notices_changes():
    module, seen, x = checkpointing(wengert), [], leaf(wengert, 1.0, 2.0)

    def block(v):
        h = v[: 2 - len(seen)] * 2
        seen.append(weakref.ref(h))
        return h.sin()

    y = module.checkpoint(block, x)
    assert seen[0]() is None
    with pytest.raises(module.CheckpointError):
        y.sum().backward()
    h = x * 1
    y = module.checkpoint(lambda v: (v + 1).sin(), h)
    h.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_checkpoint_sequential_equals_the_plain_pass(t):
    net = t.nn.Sequential(*[layer for _ in range(3) for layer in (t.nn.Linear(2, 2), t.nn.Tanh())])
    x = t.ones(1, 2)
    y = checkpointing(t).checkpoint_sequential(net, 4, x, use_reentrant=False)
    got, wanted = (t.autograd.grad(each.sum(), net[0].weight)[0] for each in (y, net(x)))
    assert got.tolist() == wanted.tolist()


def test_inference_tensors_are_neither_saved_nor_written(t):
    x = leaf(t, 1.0, 2.0)
    with t.inference_mode():
        made = [x * 3, t.ones(2), t.rand(2), (x * 3)[:1]]
        made[0].add_(1)
        assert t.is_inference_mode_enabled()
        assert not x[:1].is_inference()
        with t.inference_mode(False):
            assert (x * 2).requires_grad
    for each in made:
        assert each.is_inference()
        with pytest.raises(RuntimeError, match="cannot be saved for backward"):
            x.to(each.dtype) * each
        with pytest.raises(RuntimeError, match="Inplace update to inference tensor"):
            each.add_(1)
    assert made[0].tolist() == [5, 8]  # the refused write has landed
    assert not t.inference_mode()(lambda: x * 2)().requires_grad
    (x * made[0].clone() + made[0]).sum().backward()
    assert x.grad.tolist() == made[0].tolist()
