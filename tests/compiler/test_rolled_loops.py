"""Plain Python loops become native loops, and checkpoints save memory."""

import pytest

import wengert
from wengert import nn
from wengert.nn import functional as F
from wengert.testing import assert_close
from wengert.utils.checkpoint import checkpoint

from compiler.scenarios import data


def filter_with_matrices(w, xs):
    p, terms = wengert.eye(4).double(), []
    for x in xs:
        p = wengert.linalg.inv(w[:4, :4] @ p @ w[:4, :4].T + wengert.eye(4))
        terms.append(p @ x[:4])
    return wengert.stack(terms, 1).square().sum()


def stencil(w, xs):
    u = w
    for x in xs:
        v = F.pad(u, (1, 1, 1, 1))
        u = 0.2 * (v[2:, 1:-1] + v[:-2, 1:-1] + v[1:-1, 2:] + v[1:-1, :-2]) + x[0] * w
    return u.square().sum()


def recurrent_network(w, xs):
    h, loss = w[:2], 0
    for t in range(len(xs)):
        h = (h @ w.T / 9 + xs.T[:, t]).tanh()
        loss = loss + h.mean() / (t + 1)
    return loss


def second_order_recurrence(w, xs):
    y = wengert.zeros(len(xs), 3).double()
    for i in range(2, len(xs)):
        y[i] = w[0, :3] * y[i - 1].tanh() - y[i - 2] / 3 + xs[i, 0]
    return y.square().sum()


def columns_and_checks(w, xs):
    out, h = wengert.zeros(20, len(xs)).double(), w[0]
    for i in reversed(range(len(xs))):
        if h.abs().max() < 100:
            h = (h * w[1] + xs[i]).cos()
        out[:, i] = h
    return (out * xs.T).sum()


@pytest.mark.parametrize(
    "loop",
    [filter_with_matrices, stencil, recurrent_network, second_order_recurrence, columns_and_checks],
)
def test_a_longer_loop_has_no_more_kernels(loop):
    def kernels(length):
        def step(w, xs):
            loss = loop(w, xs)
            return loss.detach(), wengert.autograd.grad(loss, (w, xs))

        compiled = wengert.compile(step, fullgraph=True)
        for i in range(3):
            given = data(i, 20, 20).requires_grad_(), data(i, length, 20).requires_grad_()
            assert_close(compiled(*given), step(*given))
        assert compiled.report().replays == 2
        return compiled.report().kernels

    assert kernels(120) <= kernels(80) + 8 < 200


def test_a_python_loop_in_a_staged_body_is_rolled_too():
    def run(xs):
        def body(h, x):
            for each in x:
                h = (h @ h.T / 50 + each).sin()
            return h, None

        return wengert.scan(body, wengert.ones(20, 20).double(), xs)[0]

    compiled = wengert.compile(run, fullgraph=True)
    for i in range(2):
        assert_close(compiled(data(i, 3, 100)), run(data(i, 3, 100)))
    assert compiled.report().kernels < 30


def test_states_that_are_seldom_kept_are_not_all_stacked():
    def run(u):
        kept = []
        for i in range(700):
            u = u.roll(1) * 0.5 + 1
            if i == 350:
                kept.append(u)
        return kept, u

    compiled, u = wengert.compile(run, fullgraph=True), wengert.ones(100_000)
    compiled(u), compiled(u)
    assert compiled._entry.kept[0].size < 20 * u.nbytes


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize(
    "layer", [lambda: nn.Linear(16, 16), nn.PReLU], ids=["linear", "pointwise"]
)
def test_checkpoint_saves_memory_when_compiled(use_reentrant, layer):
    parts = [nn.Sequential(*[m for _ in range(6) for m in (layer(), nn.Tanh())]) for _ in range(6)]
    x = wengert.randn(4096, 16, requires_grad=True)

    def measure(call):
        def step(x):
            nn.ModuleList(parts).zero_grad()
            for part in parts:
                x = call(part, x)
            x.square().sum().backward()
            return [each.grad for each in parts[0].parameters()]

        compiled = wengert.compile(step, fullgraph=True)
        return [compiled(x) for _ in range(4)][-1], compiled._entry.kept[0].size

    wanted, whole = measure(lambda part, x: part(x))
    found, size = measure(lambda part, x: checkpoint(part, x, use_reentrant=use_reentrant))
    assert_close(found, wanted, rtol=1e-4, atol=1e-6)
    assert size < whole / 2
