"""The reverse sweep. Tests that take `t` run on wengert and on PyTorch."""

import gc
import sys
import threading
import weakref

import numpy as np
import pytest

import wengert
from wengert._core import engine_ops

MODIFIED = "modified by an inplace operation"
SECOND_TIME = "backward through the graph a second time"


def leaf(t, *values):
    return t.tensor(values, dtype=t.float64, requires_grad=True)


def two_outputs_of_three(t):
    x = t.autograd.Variable(t.FloatTensor([[2, 4, 5]]), requires_grad=True)
    y = t.autograd.Variable(t.zeros(1, 2))
    y[0, 0] = x[0, 0] ** 2 + 2 * x[0, 1] + 4 * x[0, 2]
    y[0, 1] = 2 * x[0, 0] + 3 * x[0, 1] ** 2 + x[0, 2] ** 2
    return x, y


@pytest.mark.parametrize(
    ("seed", "gradient"),
    [([1, 1], [6, 26, 14]), ([2, 2], [12, 52, 28]), ([1, 0], [4, 2, 4]), ([0, 1], [2, 24, 10])],
)
def test_a_seed_weights_the_rows_of_the_jacobian(t, seed, gradient):
    x, y = two_outputs_of_three(t)
    y.backward(t.FloatTensor([seed]))
    assert x.grad.tolist() == [gradient]
    assert repr(y) == "tensor([[32., 77.]], grad_fn=<CopySlices>)"


def test_both_modes_on_three_nodes(t):
    def e(a, b):
        return (a + b) * (b + 1)

    a, b = t.tensor(2.0, requires_grad=True), t.tensor(3.0, requires_grad=True)
    e(a, b).backward()
    assert (a.grad.item(), b.grad.item()) == (4, 9)
    one, zero = t.tensor(1.0), t.tensor(0.0)
    results = [slope(t, e, (a, b), v) for v in ((one, zero), (zero, one))]
    assert results == [(20, 4), (20, 9)]


def slope(t, function, primals, tangents):
    return tuple(each.item() for each in t.func.jvp(function, primals, tangents))


def test_the_graph_can_be_walked(t):
    x = leaf(t, 1.0, 2.0)
    y = (x * 2).sum()
    assert type(y.grad_fn).__name__ == y.grad_fn.name() == "SumBackward0"
    ((product, _),) = y.grad_fn.next_functions
    (accumulator, _), constant = product.next_functions
    assert repr(product).startswith("<MulBackward0 object at 0x")
    assert (accumulator.variable is x, accumulator.next_functions, constant) == (
        True,
        (),
        (None, 0),
    )
    assert (x + 1).grad_fn.next_functions[0][0] is accumulator
    assert (x.is_leaf, y.is_leaf, x.grad_fn, x.grad) == (True, False, None, None)


NAMED = """
    x+1 1-x x/2 -x x**2 x**x 2**x x.sum(0) x.mean() x.mean(0) x.max() x.max(0)[0] x.prod(0) x@x
    x@x[0] x[0]@x[0] x.t() x.T x.view(4) x[0] x[:1] x[:,0] x[0,:1] x[None] x[...] x[[0]] x.clone()
    x.float() x.exp() x.log1p() x.relu() x.clamp(0,1) x.softmax(0) x.log_softmax(0) x.unbind()[0]
    t.cat([x,x]) t.stack([x,x]) (x*1).add_(1) (x*1).copy_(x) x.unsqueeze(0) x.expand(1,2,2)
    t.nn.functional.linear(x,x,x[0]) t.nn.functional.mse_loss(x,x)
    t.nn.functional.cross_entropy(x,t.tensor([0,1]))
"""


@pytest.mark.parametrize("text", NAMED.split())
def test_nodes_have_pytorchs_names(torch, text):
    def name(t):
        return type(
            eval(text, {"t": t, "x": leaf(t, 1.0, 2.0, 3.0, 4.0).view(2, 2)}).grad_fn
        ).__name__

    assert name(wengert) == name(torch)


def test_gradients_accumulate_in_place_and_share_no_memory(t):
    a, b, seed = leaf(t, 1.0, 2.0), leaf(t, 3.0, 4.0), t.tensor([1.0, 10.0], dtype=t.float64)
    (a + b).backward(seed)
    first = a.grad
    (a * 2).backward(seed)
    assert a.grad is first
    assert (a.grad.tolist(), b.grad.tolist(), seed.tolist()) == ([3, 30], [1, 10], [1, 10])
    a.grad.data.zero_()
    a.sum().backward()
    assert a.grad.tolist() == [1, 1]


def test_a_gradient_lies_in_memory_as_its_tensor_does(t):
    x, y = t.ones(2, 3).t().requires_grad_(), t.ones(3, 2, requires_grad=True)
    (x * 2 + y.t().contiguous().t()).sum().backward()
    assert (x.grad.stride(), y.grad.stride()) == ((1, 3), (2, 1))


def test_a_graph_that_saved_nothing_can_be_swept_again(t):
    x = leaf(t, 1.0, 2.0)
    y = (x + 1).sum()
    y.backward()
    y.backward()
    assert x.grad.tolist() == [2, 2]


def test_retain_grad_follows_writes_and_hooks_stay_behind(t):
    x, seen = leaf(t, 1.0, 2.0), []
    h = x.clone()
    h.retain_grad()
    h.register_hook(lambda g: seen.append(g.tolist()))
    h.register_hook(lambda g: g * 0).remove()
    x.register_hook(lambda g: g + 1)
    h.mul_(3).sum().backward()
    assert (h.grad.tolist(), seen, x.grad.tolist()) == ([1, 1], [[3, 3]], [4, 4])


def test_retain_grad_holds_in_every_kind_of_sweep(t):
    x = leaf(t, 1.0, 2.0)
    h = x * 2
    h.retain_grad()
    y = (h * h).sum()
    t.autograd.grad(y, x, retain_graph=True)
    y.backward(inputs=[x])
    assert (h.grad.tolist(), x.grad.tolist()) == ([8, 16], [8, 16])


def test_reading_grad_of_a_non_leaf_warns():
    with pytest.warns(UserWarning, match="retain_grad"):
        assert (leaf(wengert, 1.0) * 2).grad is None


def test_inputs_and_grad_choose_what_is_differentiated(t):
    a, b, unused = leaf(t, 1.0, 2.0), leaf(t, 3.0, 4.0), leaf(t, 5.0)
    h = a * a
    y = (h * b).sum()
    found = t.autograd.grad(y, [h, a, unused], retain_graph=True, allow_unused=True)
    assert [g if g is None else g.tolist() for g in found] == [[3, 4], [6, 16], None]
    y.backward(inputs=[b, h])
    assert (a.grad, b.grad.tolist(), h.grad.tolist()) == (None, [1, 4], [3, 4])


def test_third_derivative(t):
    x = leaf(t, 2.0)
    y = x**4
    for _ in range(3):
        (y,) = t.autograd.grad(y, x, create_graph=True)
    assert y.item() == 48


def overwritten(t, x):
    h = x * 1
    y = h.sin()
    h += 1
    return y.sum()


def swept(t, x):
    y = x.exp().sum()
    t.autograd.grad(y, x)
    return y


@pytest.mark.parametrize(
    ("act", "kind", "phrase", "cure"),
    [
        (
            lambda t, x, y: (y * x).backward(),
            RuntimeError,
            "only for scalar outputs",
            r"\[2\].*sum.*ones_like",
        ),
        (
            lambda t, x, y: (y * x).backward(t.ones(3)),
            RuntimeError,
            "Mismatch in shape",
            "ones_like",
        ),
        (
            lambda t, x, y: (swept(t, x) + y).backward(),
            RuntimeError,
            SECOND_TIME,
            "retain_graph=True",
        ),
        (
            lambda t, x, y: (overwritten(t, x) + y).backward(),
            RuntimeError,
            MODIFIED,
            r"(?s)\.py:\d+.*clone",
        ),
        (
            lambda t, x, y: y.backward(retain_variables=True),
            TypeError,
            "retain_variables",
            "retain_graph",
        ),
        (
            lambda t, x, y: y.detach().backward(),
            RuntimeError,
            "does not require grad",
            "requires_grad=True",
        ),
        (
            lambda t, x, y: t.autograd.grad(y * 1, leaf(t, 1.0)),
            RuntimeError,
            "not have been used",
            "allow_unused",
        ),
        (lambda t, x, y: x.add_(1), RuntimeError, "leaf Variable that requires grad", "no_grad"),
        (lambda t, x, y: x[0].zero_(), RuntimeError, "view of a leaf Variable", "no_grad"),
        (
            lambda t, x, y: y.requires_grad_(False),
            RuntimeError,
            "flags of leaf variables",
            "detach",
        ),
        (lambda t, x, y: x.numpy(), RuntimeError, "Can't call numpy", "detach"),
    ],
)
def test_refusals_keep_pytorchs_phrase_give_a_cure_and_change_nothing(t, act, kind, phrase, cure):
    x = leaf(t, 1.0, 2.0)
    y = (x * x).sum()
    with pytest.raises(kind, match=phrase) as raised:
        act(t, x, y)
    if t is wengert:
        raised.match(cure)
        assert (x.grad, x.tolist()) == (None, [1, 2])
        y.backward()
        assert x.grad.tolist() == [2, 4]


@pytest.mark.parametrize("alias", [lambda y: y, lambda y: y[1:], lambda y: y.detach()])
def test_a_saved_output_is_guarded_under_any_name(t, alias):
    x = leaf(t, 1.0, 2.0, 3.0)
    for y in (x.exp(), (x * 1).exp_(), (x * 1)[1:].exp_()):
        alias(y)[-1] = 5.0
        with pytest.raises(RuntimeError, match=MODIFIED):
            y.sum().backward()


def test_data_is_not_guarded(t):
    x = leaf(t, 1.0, 2.0)
    y = x.exp()
    y.data.fill_(5)
    y.sum().backward()
    assert x.grad.tolist() == [5, 5]


def test_an_optimizer_step_spoils_the_saved_parameters(t):
    x = leaf(t, 1.0)
    y = (x * x).sum()
    y.backward(retain_graph=True)
    t.optim.SGD([x], lr=0.1).step()
    with pytest.raises(RuntimeError, match=MODIFIED):
        y.backward()


def test_views_that_cannot_follow_a_write_refuse_it(t):
    y, w = leaf(t, 1.0, 2.0) * 1, leaf(t, 3.0)
    with t.no_grad():
        blind = y[:1]
    parts = y.unbind()
    for write in (lambda: blind.mul_(w), lambda: parts[0].mul_(2)):
        with pytest.raises(RuntimeError, match="modified inplace"):
            write()
    y.mul_(2)
    with pytest.raises(RuntimeError, match="modified inplace"):
        parts[1] * 2


def test_grad_modes_nest_decorate_and_belong_to_the_thread(t):
    x, seen = leaf(t, 1.0), []

    @t.no_grad()
    def produce():
        yield (x * 2).requires_grad
        with t.enable_grad():
            seen.append((x * 2).requires_grad)
        yield (x * 2).requires_grad

    for inside in produce():
        seen += [inside, t.is_grad_enabled()]
    with t.set_grad_enabled(False):
        other = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        other.start()
        other.join()
    assert seen == [False, True, True, False, True, True]


def test_threads_accumulate_into_one_leaf():
    w = wengert.ones(5000, requires_grad=True)

    def work():
        for _ in range(50):
            (w * w).sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(w.grad.tolist()) == {400}


def test_deep_and_branching_graphs_need_no_recursion():
    x = y = leaf(wengert, 1.0)
    for _ in range(30_000):
        y = 0.5 * y + 0.5 * y  # 2**30000 paths
    y.backward()
    del y
    assert x.grad.item() == 1


@pytest.mark.slow
def test_a_chain_of_a_million_ops_is_swept_and_freed():
    x = y = leaf(wengert, 1.0)
    for _ in range(1_000_000):
        y = -y
    y.backward()
    first = weakref.ref(x)
    assert x.grad.item() == 1
    del x, y
    assert first() is None


@pytest.mark.slow
def test_memory_is_flat_over_many_steps_without_the_cycle_collector():
    net = wengert.nn.Sequential(wengert.nn.Linear(2, 3), wengert.nn.Tanh())
    optimizer, x, blocks = wengert.optim.Adam(net.parameters()), wengert.ones(4, 2), []
    gc.disable()
    try:
        for step in range(10_000):
            optimizer.zero_grad()
            y = net(x).clone()
            y[0] *= 2
            y.square().mean().backward()
            optimizer.step()
            if step in (1_000, 9_999):
                blocks.append(sys.getallocatedblocks())
    finally:
        gc.enable()
    assert blocks[1] - blocks[0] < 1_000  # one leaked object a step would be 9,000


def test_saved_values_are_freed_without_the_cycle_collector():
    gc.disable()
    try:
        array = np.ones(2)
        alive = weakref.ref(array)
        y = (leaf(wengert, 1.0, 2.0) * wengert.from_numpy(array)).exp().sum()
        del array
        y.backward(retain_graph=True)
        assert alive() is not None
        y.backward()
        assert alive() is None
    finally:
        gc.enable()


def reads(x):
    return sum(x[i] * x[i] for i in range(len(x)))


def writes(x):
    y = wengert.zeros_like(x)
    for i in range(len(x)):
        y[i] = x[i] * x[i]
    return y.sum()


def updates(x):
    y = wengert.zeros_like(x).view(-1, 2)
    for i, value in enumerate(x):
        y[i // 2][i % 2] += value * value
    return y.sum()


def picks(x):
    y = wengert.zeros_like(x)
    for i in range(len(x)):
        y[[i]] = x[[i]] ** 2
    return y.sum()


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("loop", [reads, writes, updates, picks])
def test_an_indexing_loop_is_swept_in_linear_space_and_work(loop, create_graph, monkeypatch):
    """Work is counted, not timed: the elements of all the whole arrays that the sweep makes."""
    n, made = 500, []

    def counting(function):
        def counted(*args):
            made.append(int(np.prod((result := function(*args)).shape)))
            return result

        return counted

    x = wengert.arange(float(n), requires_grad=True)
    total = loop(x)
    for name in ("copy", "zeros", "expand"):
        monkeypatch.setattr(
            engine_ops.engine_ops, name, counting(getattr(engine_ops.engine_ops, name))
        )
    (gradient,) = wengert.autograd.grad(total, x, create_graph=create_graph)
    assert gradient.tolist() == [2 * i for i in range(n)]
    assert n <= sum(made) <= 10 * n


@pytest.mark.parametrize("transform", ["jacrev", "jacfwd"])
def test_a_derivative_that_does_not_exist_is_refused_alike_in_both_modes(transform):
    def complete(a):
        return wengert.linalg.qr(a, mode="complete").Q.sum()

    with pytest.raises(NotImplementedError, match="QR decomposition is not differentiable"):
        getattr(wengert.func, transform)(complete)(wengert.eye(3, 2))
