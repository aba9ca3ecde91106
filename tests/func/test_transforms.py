"""Forward mode and the transforms. Tests that take `t` run on wengert and on PyTorch."""

import importlib
import itertools

import pytest

import wengert

from support.derivative_checks import assert_same


def vector(t, *values):
    return t.tensor(values, dtype=t.float64)


@pytest.fixture
def fw(t):
    return importlib.import_module(t.__name__ + ".autograd.forward_ad")


def test_tangents_live_only_inside_their_level(t, fw):
    x = vector(t, 1.0, 2.0)
    with fw.dual_level():
        dual = fw.make_dual(x, vector(t, 1.0, 10.0))
        with t.no_grad():
            y = dual * dual
        assert fw.unpack_dual(y).tangent.tolist() == [2, 40]
        assert fw.unpack_dual(x).tangent is fw.unpack_dual(y.detach()).tangent is None
    with fw.dual_level():
        assert fw.unpack_dual(y).tangent is None


def test_a_write_gives_the_base_and_its_other_views_a_tangent(t, fw):
    with fw.dual_level():
        base = t.ones(2, 2, dtype=t.float64)
        column = base[:, 1]
        base[0].mul_(fw.make_dual(vector(t, 2.0, 3.0), vector(t, 1.0, 10.0)))
        assert fw.unpack_dual(base).tangent.tolist() == [[1, 10], [0, 0]]
        assert fw.unpack_dual(column).tangent.tolist() == [10, 0]


def test_dual_tensors_and_backward_nest_both_ways(t, fw):
    x, v = vector(t, 0.0, 2.0).requires_grad_(), vector(t, 1.0, 10.0)
    with fw.dual_level():
        dual = fw.make_dual(x, v)
        y = (dual**3 + dual.exp()).sum()
        (gradient,) = t.autograd.grad(y, dual, retain_graph=True)
        forward_over_reverse, slope = fw.unpack_dual(gradient).tangent, fw.unpack_dual(y).tangent
    wanted = (6 * x + x.exp()) * v
    assert_same([forward_over_reverse, *t.autograd.grad(slope, x)], [wanted, wanted])


def test_make_dual_checks_its_arguments(t, fw):
    x = vector(t, 1.0, 2.0)
    with pytest.raises(RuntimeError, match="level"):
        fw.make_dual(x, x)
    with fw.dual_level():
        with pytest.raises(RuntimeError, match="different size"):
            fw.make_dual(x, t.ones(3))
        with pytest.raises(ValueError, match="floating point"):
            fw.make_dual(x.long(), x)


def forward(t, function):
    return lambda x: t.func.jvp(function, (x,), (t.ones_like(x),))[1]


def reverse(t, function):
    return t.func.grad(function)


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product([forward, reverse], repeat=2)))
def test_nested_derivatives_keep_their_variables_apart(t, outer, inner):
    result = outer(t, lambda p: p * inner(t, lambda q: p * q**2 + p * p * q)(p))(t.tensor(2.0))
    assert result.item() == 36


@pytest.mark.parametrize("modes", list(itertools.product([forward, reverse], repeat=3)))
def test_third_derivative_through_a_plain_buffer(modes):
    def function(x):
        buffer = wengert.ones(2)
        last = buffer[1]
        buffer[1] = x * x
        buffer[0] = x * x
        return buffer[0] * last

    for mode in modes:
        function = mode(wengert, function)
    assert function(wengert.tensor(2.0)).item() == 48


def test_vmap_and_grad_nest_both_ways(t):
    def loss(w, x):
        return (w * x).sum() ** 2

    w, xs = vector(t, 1.0, 2.0), t.tensor([[1.0, 0.0], [3.0, 4.0]], dtype=t.float64)
    each = t.func.vmap(t.func.grad(loss), in_dims=(None, 0))(w, xs)
    total = t.func.grad(lambda w: t.func.vmap(loss, in_dims=(None, 0))(w, xs).sum())(w)
    assert (each.tolist(), total.tolist()) == ([[2, 0], [66, 88]], [68, 88])


def test_a_jacobian_by_vmap_over_either_mode(t):
    def function(x):
        y = x.clone()
        y[1:] *= x[:1]
        return y

    x, basis = vector(t, 2.0, 3.0), t.eye(2, dtype=t.float64)
    (rows,) = t.func.vmap(t.func.vjp(function, x)[1])(basis)
    columns = t.func.vmap(lambda v: t.func.jvp(function, (x,), (v,))[1], out_dims=1)(basis)
    assert rows.tolist() == columns.tolist() == [[1, 0], [3, 2]]


def test_trees_argnums_and_aux(t):
    def function(tree, unused, power):
        product = tree["w"][0] * tree["b"]
        return (product**power).sum(), {"product": product}

    args = {"w": [vector(t, 1.0, 2.0)], "b": vector(t, 3.0)}, vector(t, 5.0), 2
    (none, tree), (value, aux) = t.func.grad_and_value(function, (1, 0), has_aux=True)(*args)
    assert (none.tolist(), tree["w"][0].tolist(), tree["b"].tolist()) == ([0], [18, 36], [30])
    assert (value.item(), aux["product"].tolist(), value.requires_grad) == (45, [3, 6], False)


def test_no_grad_counts_inside_grad_and_stays_outside_of_it(t):
    def function(x):
        with t.no_grad():
            constant = x * x
        return (x * constant).sum()

    x = vector(t, 1.0, 2.0).requires_grad_()
    with t.no_grad():
        gradient = t.func.grad(function)(x)
    assert (gradient.tolist(), gradient.requires_grad) == ([1, 4], False)
    t.func.grad(lambda v: (v**3).sum())(x).sum().backward()
    assert x.grad.tolist() == [6, 12]


def test_nested_vmap_keeps_its_levels_apart(t):
    a, b = vector(t, 1.0, 2.0), vector(t, 10.0, 20.0, 30.0)
    table = t.vmap(lambda x: t.vmap(lambda y: y - x)(b), out_dims=1)(a)
    assert table.tolist() == [[9, 8], [19, 18], [29, 28]]


def test_vmap_draws_as_it_is_told(t):
    def noisy(x):
        return x + t.rand(())

    counts = [
        len(set(t.vmap(noisy, randomness=how)(t.zeros(4)).tolist()))
        for how in ("same", "different")
    ]
    assert counts == [1, 4]


@pytest.mark.parametrize(
    ("act", "kind"),
    [
        (lambda t, x: t.vmap(lambda v: v * v[0].item())(x), RuntimeError),
        (lambda t, x: t.vmap(lambda v: v if v[0] > 0 else -v)(x), RuntimeError),
        (lambda t, x: t.vmap(lambda v: t.zeros(2).add_(v))(x), RuntimeError),
        (lambda t, x: t.vmap(lambda v: v[v > 0])(x), RuntimeError),
        (lambda t, x: t.vmap(lambda v: v + t.rand(2))(x), RuntimeError),
        (lambda t, x: t.vmap(t.add)(x, x[:1]), ValueError),
        (lambda t, x: t.vmap(t.sin, in_dims=2)(x), ValueError),
        (lambda t, x: t.vmap(t.sin, in_dims=(0, 0))(x), ValueError),
        (lambda t, x: t.vmap(lambda v: 3)(x), ValueError),
        (lambda t, x: t.func.grad(t.sin)(x), RuntimeError),
        (lambda t, x: t.func.grad(t.sum)(x.long()), RuntimeError),
        (lambda t, x: t.func.grad(t.sum, argnums=1)(x), RuntimeError),
        (lambda t, x: t.func.grad(t.sum, has_aux=True)(x), RuntimeError),
        (lambda t, x: t.func.grad(lambda v: v.sum().backward())(x), RuntimeError),
        (lambda t, x: t.func.jvp(t.sin, x, x), RuntimeError),
        (lambda t, x: t.func.jvp(t.sin, (x,), (x[0],)), RuntimeError),
        (lambda t, x: t.func.jvp(lambda v: v.numpy(), (x,), (x,)), RuntimeError),
        (lambda t, x: t.func.jvp(lambda v: x + 1, (x,), (x,), strict=True), RuntimeError),
    ],
)
def test_bad_arguments_raise(t, act, kind):
    with pytest.raises(kind):
        act(t, t.ones(3, 2))
    assert t.func.grad(t.sum)(t.ones(1)).tolist() == [1]
