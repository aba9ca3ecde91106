"""Jacobians and Hessians, by `func` and by `autograd.functional`."""

import importlib
import itertools
from collections import deque

import numpy as np
import pytest

import wengert
from wengert._support.pytree import leaves, tree_map
from wengert.autograd import functional


def grid(t, *shape):
    return t.tensor(np.sin(np.arange(1.0, np.prod(shape) + 1)).reshape(shape))


def assert_same_tree(got, wanted):
    def compare(a, b):
        assert (tuple(a.shape), a.requires_grad) == (tuple(b.shape), b.requires_grad)
        np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), 1e-11, 1e-13)

    assert type(got).__name__ == type(wanted).__name__
    tree_map(compare, got, wanted)


def nested(m, p, scale=2):
    y = (m @ p["v"]).tanh()
    y = y.clone()
    y[0] *= p["s"]
    return {"y": y * scale, "rest": (m.sum(), m[:0], p["v"].detach())}


def nested_args(t):
    return grid(t, 2, 3), {"v": grid(t, 3), "s": grid(t, 1)[0]}


def cubic(a, b):
    return (a[:, None] * b**2).sin().sum()


def pair(a, b):
    return a[:, None] * b**2, a.exp().sum()


CALLS = """
    t.func.jacrev(nested, (1, 0))(*nested_args(t))
    t.func.jacrev(nested, -1, chunk_size=2)(*nested_args(t))
    t.func.jacrev(pair, (0,), chunk_size=1)(a, b)
    t.func.jacfwd(nested, (1, 0))(*nested_args(t))
    t.func.jacrev(pair, has_aux=True)(a, b)
    t.func.jacfwd(pair, 1, has_aux=True)(a, b)
    t.func.jacrev(t.sum)(a[:0]), t.func.jacfwd(t.sum)(a[:0]), t.func.jacrev(t.sin)(a[0])
    t.func.hessian(cubic, (0, 1))(a, b)
    t.func.hessian(pair, 1)(a, b)
    t.func.jacrev(t.func.jacfwd(t.func.jacrev(cubic), 1))(a, b)
    t.vmap(t.func.hessian(cubic), (0, None))(grid(t, 4, 2), b)
    t.func.grad(lambda a: t.func.jacfwd(pair)(a, b)[0].square().sum())(a)
    t.autograd.grad(t.func.jacrev(cubic)(a.requires_grad_(), b).prod(), a)
    t.func.grad(lambda d: (d[0] * d[1].sum()).sum())(deque([a, b]))
    t.func.grad(lambda z: (z * z.exp()).imag.sum())(a * (1 + 2j))
    t.vmap(pair, (1, None), (2, 0), chunk_size=2)(grid(t, 2, 5), b)
    t.func.linearize(pair, a, b)[1](a * 2, b + 1)
    A.jacobian(pair, (a, b))
    A.jacobian(pair, (a, b), vectorize=True)
    tuple(A.jacobian(pair, (a, b), vectorize=True, strategy="forward-mode"))
    A.jacobian(lambda x: (x.sin(), x.argmax()), (a,))
    A.jacobian(t.sin, a.requires_grad_()), a.requires_grad_(False)
    t.autograd.grad(A.jacobian(t.sin, a.requires_grad_(), create_graph=True).sum(), a)
    t.autograd.grad(A.jacobian(t.sin, a.requires_grad_(), True, vectorize=True).sum(), a)
    A.jacobian(lambda x, y: x * y * y, (a.requires_grad_(), a), create_graph=True)
    t.no_grad()(A.jacobian)(t.sin, a)
    A.hessian(cubic, (a, b), strict=True)
    A.hessian(cubic, (a, b), vectorize=True)
    A.hessian(lambda x: x.sum()[None], a)
    t.autograd.grad(A.hessian(t.prod, b.requires_grad_(), create_graph=True)[0, 1], b)
    A.vjp(pair, (a, b), (grid(t, 2, 3), a[0]))
    A.vjp(t.sum, a), A.jvp(t.sin, a[:1]), A.hvp(t.sum, a, a)
    A.jvp(pair, (a, b), (a + 1, b * 2), strict=True)
    A.jvp(lambda x: (x, b), a, a)
    A.jvp(t.sin, a * (1 + 2j), a * (3 - 1j))
    t.autograd.grad(A.jvp(t.exp, a.requires_grad_(), a, create_graph=True)[1].sum(), a)
    A.hvp(cubic, (a, b), (a + 1, b * 2)), A.vhp(cubic, (a, b), (a + 1, b * 2))
    t.autograd.grad(A.hvp(t.prod, b.requires_grad_(), b, create_graph=True)[1].sum(), b)
"""


def run(text, t):
    module = importlib.import_module(t.__name__ + ".autograd.functional")
    return eval(
        text, {**globals(), "deque": deque, "t": t, "A": module, "a": grid(t, 2), "b": grid(t, 3)}
    )


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr Node")  # PyTorch's linearize
@pytest.mark.parametrize("text", [line.strip() for line in CALLS.strip().splitlines()])
def test_matches_pytorch(text, torch):
    assert_same_tree(run(text, wengert), run(text, torch))


@pytest.mark.parametrize(
    ("text", "kind", "phrase"),
    [
        ("t.func.jacrev(t.sin)(a * 1j)", RuntimeError, "inputs to be real"),
        ("t.func.jacfwd(t.sin)(a * 1j)", RuntimeError, "inputs to be real"),
        ("t.func.jacrev(lambda x: x * 1j)(a)", RuntimeError, "outputs to be real"),
        ("t.func.jacfwd(lambda x: x * 1j)(a)", RuntimeError, "outputs to be real"),
        ("t.func.grad(t.sum)(a * 1j)", RuntimeError, "real scalar outputs"),
        ("t.func.grad(t.sum, [0])(a)", RuntimeError, "argnums must be int"),
        ("t.func.grad(lambda d: d[0].sum())([a, None])", ValueError, "must be Tensor"),
        ("t.func.jacrev(t.argmax)(a)", RuntimeError, "floating-point or complex"),
        ("t.func.vjp(t.argmax, a)", RuntimeError, "floating-point or complex"),
        ("t.func.jacrev(t.sin, chunk_size=0)", ValueError, "greater than 0"),
        ("t.vmap(t.sin, chunk_size=0)", ValueError, "greater than 0"),
        ("t.func.jacfwd(lambda x: x * t.rand(2))(a)", RuntimeError, "randomness"),
        ("A.jacobian(t.sin, [a])", TypeError, "either a Tensor or a tuple"),
        ("A.jacobian(lambda x: [x], a)", TypeError, "either a Tensor or a tuple"),
        ("A.jacobian(t.sin, a, strategy='forward')", AssertionError, "forward-mode"),
        ("A.jacobian(t.sin, a, strategy='forward-mode')", NotImplementedError, "vectorize=True"),
        ("A.jacobian(t.sin, a, strict=True, vectorize=True)", RuntimeError, "together"),
        ("A.jacobian(lambda x: b, a, strict=True)", RuntimeError, "does not require gradients"),
        ("A.jacobian(pair, (a, b), strict=True)", RuntimeError, "independent of input 1"),
        ("A.jacobian(t.neg, a, True, True)", RuntimeError, "jacobian of the user-provided"),
        ("A.hessian(t.sin, a)", RuntimeError, "single element"),
        ("A.hessian(lambda x: (x.sum(),), a)", RuntimeError, "single Tensor"),
        ("A.hessian(t.sum, a, strict=True)", RuntimeError, "independent of the input"),
        ("A.vhp(t.sum, a, a, strict=True)", RuntimeError, "independent of the input"),
        ("A.vjp(t.sin, a)", RuntimeError, "can only be None"),
        ("A.vjp(t.sin, a, b)", RuntimeError, "invalid size"),
        ("A.jvp(lambda x, y: x, (a, b), (a, b), strict=True)", RuntimeError, "of input 1"),
    ],
)
def test_bad_arguments_raise(t, text, kind, phrase):
    with pytest.raises(kind, match=phrase):
        run(text, t)


def test_forward_mode_hessians_have_a_history_only_if_asked():
    b, options = grid(wengert, 3).requires_grad_(), (False, True, "forward-mode")
    plain = functional.hessian(wengert.prod, b, False, *options)
    assert_same_tree(plain, functional.hessian(wengert.prod, b))
    tracked = functional.hessian(wengert.prod, b, True, *options)
    assert wengert.autograd.grad(tracked[0, 1], b)[0].tolist() == [0, 0, 1]


def test_chunks_limit_the_batch_and_share_random_numbers_if_told(t):
    calls = []

    def noisy(x):
        calls.append(x)
        return x + t.rand(())

    counts = [
        len(set(t.vmap(noisy, randomness=how, chunk_size=2)(t.zeros(5)).tolist()))
        for how in ("same", "different")
    ]
    assert (counts, len(calls)) == ([1, 5], 6)


def test_jacfwd_draws_as_it_is_told(t):
    def scaled(x):
        noise = t.rand(())
        return x * noise, noise

    for how, count in (("same", 1), ("different", 3)):
        jacobian, noise = t.func.jacfwd(scaled, has_aux=True, randomness=how)(t.ones(3))
        assert len(set(jacobian.diagonal().tolist())) == count
        assert noise.item() == jacobian[0, 0].item()


def test_linearize_runs_the_function_once():
    calls = []

    def function(x):
        calls.append(x)
        return {"square": x * x, "best": x.argmax()}

    x = wengert.tensor([1.0, 3.0])
    output, jvp = wengert.func.linearize(function, x)
    columns = wengert.vmap(jvp)(wengert.eye(2))
    assert (output["best"].item(), jvp(x)["square"].tolist()) == (1, [2, 18])
    assert (columns["square"].tolist(), columns["best"].tolist()) == ([[2, 0], [0, 6]], [0, 0])
    assert len(calls) == 1
    with pytest.raises(RuntimeError, match=r"tangent of shape \[2\]"):
        jvp(x[:1])


@pytest.mark.parametrize(
    "derivative",
    [
        wengert.func.hessian(cubic, (0, 1)),
        wengert.func.jacrev(pair, (0, 1), chunk_size=3),
        wengert.func.jacrev(pair, chunk_size=1),
        lambda a, b: wengert.func.linearize(pair, a, b)[1](a, b),
        lambda a, b: functional.jacobian(pair, (a, b)),
        lambda a, b: functional.hessian(cubic, (a, b), vectorize=True),
        lambda a, b: functional.hvp(cubic, (a, b), (a, b)),
    ],
    ids=itertools.count(),
)
def test_compiles_whole(derivative):
    compiled = wengert.compile(derivative, fullgraph=True)
    for shift in range(3):
        args = grid(wengert, 2) + shift, grid(wengert, 3) - shift
        assert_same_tree(leaves(compiled(*args)), leaves(derivative(*args)))
    assert compiled.report().replays == 2
