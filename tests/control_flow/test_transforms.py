"""Loops under every transform, eager and compiled, against plain Python loops."""

import functools

import pytest
from control_flow.programs import PLAIN, PROGRAMS, nested, newton, unsafe_branches

import wengert
from wengert import func
from wengert.autograd import forward_ad, grad
from wengert.testing import assert_close

W = wengert.tensor([0.6, -0.9, 1.2], dtype=wengert.float64)


def samples(w):
    return wengert.stack([w, -1.3 * w, 0.2 * w])


def one_by_one(f):
    return lambda ws: wengert.stack([f(w) for w in ws])


def backward_twice(f, vmap):
    def run(w):
        w = w.clone().requires_grad_()
        (first,) = grad(f(w), w, create_graph=True)
        return first.detach(), grad(first.square().sum(), w)[0]

    return run


def dual_backward(f, vmap):
    def run(w):
        with forward_ad.dual_level():
            x = forward_ad.make_dual(w.clone().requires_grad_(), w.cos())
            y = f(x)
            return [forward_ad.unpack_dual(each).tangent.detach() for each in (y, *grad(y, x))]

    return run


def again(f):
    return func.grad(lambda w: f(w).sin().sum())


TRANSFORMS = {
    "grad": lambda f, vmap: func.grad(f),
    "hessian": lambda f, vmap: func.hessian(f),
    "vmap of grad": lambda f, vmap: lambda w: vmap(func.grad(f))(samples(w)),
    "grad of vmap": lambda f, vmap: again(lambda w: vmap(f)(samples(w))),
    "backward twice": backward_twice,
    "dual backward": dual_backward,
    "jacrev of jacfwd": lambda f, vmap: func.jacrev(func.jacfwd(f)),
    "third": lambda f, vmap: again(again(func.grad(f))),
    "vmap twice": lambda f, vmap: lambda w: vmap(vmap(func.grad(f)))(samples(samples(w))),
    "grad of vmap of grad": lambda f, vmap: again(lambda w: vmap(func.grad(f))(samples(w))),
}
# Each program meets a few of the transforms, and those without a length meet all.
CASES = [
    (program, name)
    for number, program in enumerate(PROGRAMS)
    for place, name in enumerate(TRANSFORMS)
    if place == 0 or (number + place) % 3 == 0 or program in (newton, nested, unsafe_branches)
]


@pytest.mark.parametrize(("program", "name"), CASES)
def test_a_loop_equals_plain_python(program, name):
    ours = TRANSFORMS[name](functools.partial(program, wengert), func.vmap)
    plain = TRANSFORMS[name](functools.partial(program, PLAIN), one_by_one)
    assert_close(ours(W), plain(W))
    compiled = wengert.compile(ours, fullgraph=True)
    for w in (W, -0.4 * W, 0.3 * W):
        assert_close(compiled(w), plain(w))
    assert compiled.report().recordings == 1


@pytest.mark.parametrize("program", PROGRAMS)
def test_backward_after_a_compiled_forward_pass(program):
    compiled = wengert.compile(functools.partial(program, wengert), fullgraph=True)
    for scale in (1, -0.4, 0.3):
        w = (scale * W).requires_grad_()
        assert_close(grad(compiled(w), w), grad(program(PLAIN, w), w))


def test_samples_that_have_left_a_loop_give_no_nan():
    def f(x, rate):
        def advance(x):
            return (x - rate * x.sqrt(),)

        return wengert.while_loop(lambda x: x > 0, advance, (x,))[0]

    xs, rate = wengert.tensor([0.1, 9.0, -1.0]), wengert.tensor(0.7)
    batched = func.grad(lambda rate: func.vmap(f, (0, None))(xs, rate).sum())
    wanted = sum(func.grad(f, 1)(x, rate) for x in xs)
    assert_close(batched(rate), wanted)
    assert_close(wengert.compile(batched, fullgraph=True)(rate), wanted)


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_draws_under_vmap(randomness):
    def walk(limit):
        def advance(x):
            return (x + wengert.rand(()),)

        return wengert.while_loop(lambda x: x < limit, advance, (limit * 0,))[0]

    batched, limits = func.vmap(walk, randomness=randomness), wengert.tensor([3.0, 3.0, 1.0])
    compiled = wengert.compile(batched, fullgraph=True)
    for seed in range(3):
        wengert.manual_seed(seed)
        wanted, following = batched(limits), wengert.rand(2)
        wengert.manual_seed(seed)
        assert_close((compiled(limits), wengert.rand(2)), (wanted, following))
        assert bool(wanted[0] == wanted[1]) == (randomness == "same")
        assert ((wanted >= limits) & (wanted < limits + 1)).all()
