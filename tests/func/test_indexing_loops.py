"""A loop over n elements costs O(n) under every transform, though tangents are written in place."""

import numpy as np
import pytest

import wengert
from wengert._core.observers import Observer
from wengert.autograd import forward_ad

from support.derivative_checks import assert_same

WIDTH = 3


def recurrence(t, x):
    y = t.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = y[i - 1] * 0.5 + x[i].sin()
    return y


def saved_tangents(t, x):
    """The rule of `exp` saves no row of y, but its tangent's rule saves a row of y's tangent."""
    y = x * 0.1
    for i in range(1, len(x)):
        y[i] = y[i - 1].exp() * 0.1
    return y


def neighbours(t, x):
    return sum(x[i] * x[i + 1] for i in range(len(x) - 1))


def rows(t, x):
    return sum(row.sin() for row in x)


def updates_of_a_view(t, x):
    y = x.t().contiguous().t().clone()
    tail = y[1:]
    for i in range(len(tail)):
        tail[i] *= x[i]
        tail[i, 0] = 2.0
    return y


def index_tensors(t, x):
    y = x.t().contiguous().t().clone()
    first = y[0]
    for i in range(1, len(x)):
        index = t.tensor([i])
        y[index] += x[index - 1].sin() + first
        y.index_put_((t.tensor([i, i]),), x[i].cos(), accumulate=True)
    return y


LOOPS = [recurrence, saved_tangents, neighbours, rows, updates_of_a_view, index_tensors]


def total(f):
    return lambda x: f(x).sin().sum()


def gradient(t, f):
    return t.func.grad(total(f))


def tangent(t, f):
    return lambda x: t.func.jvp(f, (x,), (x.cos(),))[1]


def batched(t, f):
    return lambda x: t.vmap(f)(t.stack([x, x * 0.5]))


def of_two_numbers(transform):
    """A Jacobian whose number of rows and columns does not grow with x."""

    def jacobian(t, f):
        def at(x):
            def small(p):
                return f(x * p[0] + p[1]).sin().sum() * p

            return getattr(t.func, transform)(small)(t.tensor([0.9, 0.1], dtype=x.dtype))

        return at

    return jacobian


def dual(t, f):
    def at(x):
        ad = t.autograd.forward_ad
        with ad.dual_level():
            return ad.unpack_dual(f(ad.make_dual(x, x.cos()))).tangent

    return at


def backward(t, f):
    def at(x):
        x = x if x.requires_grad else x.clone().requires_grad_()
        return t.autograd.grad(total(f)(x), x, create_graph=True)[0]

    return at


TRANSFORMS = {
    "jvp": [tangent],
    "forward_ad": [dual],
    "jacfwd": [of_two_numbers("jacfwd")],
    "jacrev": [of_two_numbers("jacrev")],
    "hessian": [of_two_numbers("hessian")],
    "vmap(grad)": [batched, gradient],
    "vmap(jvp)": [batched, tangent],
    "grad(grad)": [gradient, gradient],
    "grad(vmap)": [gradient, batched],
    "grad(jvp)": [gradient, tangent],
    "jvp(grad)": [tangent, gradient],
    "jvp(jvp)": [tangent, tangent],
    "backward(forward_ad)": [backward, dual],
}


def transformed(t, name, loop):
    def f(x):
        return loop(t, x)

    for transform in reversed(TRANSFORMS[name]):
        f = transform(t, f)
    return f


def points(t, n):
    return t.tensor(np.random.RandomState(n).uniform(0.3, 1.2, (n, WIDTH)))


class Work(Observer):
    """Counts the elements that kernels produce."""

    elements = 0

    def computed(self, op, args, params, out):
        if out._view is None and not op.detaches:
            self.elements += out.numel()

    def wrote(self, op, args, params):
        self.elements += args[0 if op.overwrites else 1].numel()


def work(f, n):
    x = points(wengert, n)
    with Work() as counter:
        f(x)
    return counter.elements


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("name", TRANSFORMS)
def test_each_further_row_takes_the_same_work(name, loop):
    few, more, most = (work(transformed(wengert, name, loop), n) for n in (3, 4, 5))
    assert most - more == more - few > 0


@pytest.mark.parametrize("loop", [recurrence, neighbours, rows, index_tensors])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_values_match_pytorch(name, loop, torch):
    got, wanted = (transformed(t, name, loop)(points(t, 4)) for t in (wengert, torch))
    assert_same([got], [wanted])


def saved_tangents_without_writes(t, x):
    found = [x[0] * 0.1]
    for _ in range(1, len(x)):
        found.append(found[-1].exp() * 0.1)
    return t.stack(found)


@pytest.mark.parametrize("name", ["grad(jvp)", "backward(forward_ad)"])
def test_a_write_spoils_no_saved_tangent(name):
    loops = saved_tangents, saved_tangents_without_writes
    got, wanted = (transformed(wengert, name, loop)(points(wengert, 5)) for loop in loops)
    assert_same([got], [wanted])


class Exp(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_forward(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, v):
        return v * ctx.saved_tensors[0]

    @staticmethod
    def jvp(ctx, v):
        return v * ctx.saved_tensors[0].exp()


def test_a_write_spoils_no_tangent_that_a_custom_rule_saved():
    def loop(t, x):
        y = x * 0.1
        for i in range(1, len(x)):
            y[i] = Exp.apply(y[i - 1]) * 0.1
        return y

    got, wanted = (
        transformed(wengert, "backward(forward_ad)", each)(points(wengert, 5))
        for each in (loop, saved_tangents)
    )
    assert_same([got], [wanted])


def test_an_overwritten_value_that_a_tangent_needs_is_still_refused():
    def loop(t, x):
        y = x.clone()
        for i in range(1, len(x)):
            y[i] = y[i - 1] * x[i]
        return y

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        transformed(wengert, "grad(jvp)", loop)(points(wengert, 4))


def written_twice(direction):
    """A dual tensor whose tangent is by now changed in place."""
    y = forward_ad.make_dual(wengert.ones(4), direction)
    y[0] = 0.0
    y[1] = 0.0
    return y


def test_writes_change_no_tangent_that_the_caller_holds():
    direction = wengert.ones(4)
    with forward_ad.dual_level():
        y = written_twice(direction)
        unpacked = forward_ad.unpack_dual(y[1:]).tangent
        y[2] = 0.0
        assert forward_ad.unpack_dual(y).tangent.tolist() == [0, 0, 0, 1]
    assert (direction.tolist(), unpacked.tolist()) == ([1, 1, 1, 1], [0, 1, 1])


def test_a_view_that_was_let_go_keeps_its_tangent():
    with forward_ad.dual_level():
        y = written_twice(wengert.ones(4))
        old = y[2:]
        y.data = wengert.ones(4)
        y[2] = 0.0
        assert forward_ad.unpack_dual(old).tangent.tolist() == [1, 1]


def test_a_value_that_a_hook_packed_keeps_its_tangent():
    weight = wengert.ones(4, requires_grad=True)
    with forward_ad.dual_level():
        y = written_twice(wengert.ones(4))
        with wengert.autograd.graph.saved_tensors_hooks(wengert.clone, lambda x: x):
            loss = (weight * y).sum()
        y[2] = 0.0
        (found,) = wengert.autograd.grad(loss, weight)
        assert forward_ad.unpack_dual(found).tangent.tolist() == [0, 0, 1, 1]


def test_a_tangent_gains_a_batch_axis_halfway():
    x = points(wengert, 6)

    def f(a, b):
        y = wengert.zeros_like(a)
        for i in range(1, len(y)):
            y[i] = y[i - 1] + (a if i < 3 else b)[i]
        return y

    def along(direction):
        return wengert.func.jvp(f, (x, x), (x, direction))[1]

    directions = wengert.stack([x.sin(), x.cos()])
    assert_same(wengert.vmap(along)(directions), [along(each) for each in directions])


def test_a_cotangent_gains_a_batch_axis_halfway():
    _, pullback = wengert.func.vjp(lambda x: (x[0], x[1], x[2]), wengert.ones(3))
    one = wengert.tensor(1.0)
    (found,) = wengert.vmap(lambda seed: pullback((one, seed, one)))(wengert.tensor([2.0, 3.0]))
    assert found.tolist() == [[1, 2, 1], [1, 3, 1]]


def test_a_cotangent_gains_the_batch_axis_of_an_index():
    def f(x, index):
        return x[0].sum() + x[index].sum() + x[1].sum() + x[2].sum()

    found = wengert.vmap(wengert.func.grad(f), (None, 0))(
        wengert.ones(3), wengert.tensor([[0], [2]])
    )
    assert found.tolist() == [[2, 1, 1], [1, 1, 2]]


@pytest.mark.parametrize("name", ["hessian", "grad(jvp)"])
@pytest.mark.parametrize("loop", [recurrence, index_tensors])
def test_a_replay_matches_eager(name, loop):
    f, x = transformed(wengert, name, loop), points(wengert, 4)
    compiled = wengert.compile(f, fullgraph=True)
    compiled(x)
    assert_same([compiled(x * 0.7)], [f(x * 0.7)])
    assert compiled.report().replays == 1


def test_a_value_saved_by_an_in_place_op_keeps_its_tangent():
    def in_place(t, x):
        y = x.clone()
        for i in range(len(x)):
            y[i] *= x[i]
        return y

    got, wanted = (
        transformed(wengert, "jvp(grad)", loop)(points(wengert, 4))
        for loop in (in_place, lambda t, x: x * x)
    )
    assert_same([got], [wanted])


def test_a_write_under_no_grad_leaves_no_false_history_on_the_tangent():
    with forward_ad.dual_level():
        y = written_twice(wengert.ones(4, requires_grad=True))
        with wengert.no_grad():
            y[2] = 0.0
        assert not forward_ad.unpack_dual(y).tangent.requires_grad


def test_a_tangent_written_in_inference_mode_can_be_written_after_it():
    with forward_ad.dual_level():
        y = forward_ad.make_dual(wengert.ones(3), wengert.ones(3))
        with wengert.inference_mode():
            y[0] = 0.0
        y[1] = 0.0
        assert forward_ad.unpack_dual(y).tangent.tolist() == [0, 0, 1]
