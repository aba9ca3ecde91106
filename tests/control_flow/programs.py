"""Loops, each as a function of a vector of three numbers, and plain Python to hold them to."""

import types

import wengert
from wengert import func
from wengert._support.pytree import leaves, tree_map


def _scan(fn, carry, xs, reverse=False, checkpoint=False):
    ys, order = [], -1 if reverse else 1
    for i in range(len(leaves(xs)[0]))[::order]:
        carry, y = fn(carry, tree_map(lambda x, i=i: x[i], xs))
        ys.append(y)
    return carry, None if y is None else tree_map(lambda *rows: wengert.stack(rows), *ys[::order])


def _while_loop(goes_on, advance, carried):
    while goes_on(*carried):
        carried = advance(*carried)
    return carried


PLAIN = types.SimpleNamespace(
    scan=_scan,
    while_loop=_while_loop,
    cond=lambda pred, a, b, operands=(): (a if pred else b)(*operands),
)


def waves(*shape):
    return wengert.arange(wengert.Size(shape).numel()).double().mul(0.7).sin().reshape(shape)


def containers(api, w):
    def body(carry, x):
        h = (w * carry["h"] + x[0]).tanh()
        return {"n": carry["n"] + 1, "h": h}, [h * x[1], h.sum()]

    xs = waves(5, 3) * w, waves(5)
    last, ys = api.scan(body, {"h": w.sin(), "n": wengert.tensor(0)}, xs, reverse=True)
    return last["h"].sum() * last["n"] + ys[0].square().sum() + ys[1][0]


def large_values(api, w):
    weight = waves(24, 24) * w[0] / 9

    def body(h, x):
        h = (h @ weight.T + x * w[1]).sigmoid()
        return h, h

    return api.scan(body, waves(2, 24) * w[2], waves(6, 2, 24))[1].square().sum()


def checkpoints(api, w):
    def body(h, x):
        return (h * w + x).sin(), h.prod()

    last, ys = api.scan(body, w, waves(11, 3), reverse=True, checkpoint=True)
    return last.sum() + (ys * waves(11)).sum()


def newton(api, w):
    def advance(x):
        return ((x + w.square() / x) / 2,)

    (x,) = api.while_loop(lambda x: (x * x - w * w).abs().max() > 1e-3, advance, (w.exp(),))
    return x.sin().sum()


def nested(api, w):
    def body(h, x):
        def halve(h):
            return (api.cond(h[0] > 0, lambda: h * w[0].sigmoid(), lambda: h.flip(0) / 2),)

        (h,) = api.while_loop(lambda h: h.square().sum() > 0.3, halve, (h + x * w,))
        return h, None

    return api.scan(body, w, waves(3, 3))[0].sin().sum()


def scan_in_while(api, w):
    def advance(h, size):
        h = api.scan(lambda h, x: ((h * x).sin() * w, None), h, waves(2, 3) + 1)[0]
        return h, size * w[0].sigmoid()

    return api.while_loop(lambda h, size: size > 0.2, advance, (w, w[1].exp()))[0].sum()


def unsafe_branches(api, w):
    index = (w[0] * 10).long()
    root = api.cond(w[0] > 0, lambda: w[0].sqrt() * w[1], lambda: (-w[0]).log())
    return root + api.cond(index.abs() < 3, lambda w: w[index] ** 2, lambda w: w.sum(), (w,))


def writes_and_indices(api, w):
    table = waves(70, 3) * w

    def body(h, i):
        h = h.clone()
        h[1:] *= table[i, :2]
        h[i % 3] += table[7].sum()
        return h.sin(), None

    return api.scan(body, w, wengert.tensor([4, 69, 4, -1]))[0].prod()


def stopped_gradients(api, w):
    def body(h, x):
        return (h * w.detach() + h.detach() * w + x).sin(), None

    return api.scan(body, w, waves(3, 3))[0].sum()


def inner_gradient(api, w):
    def body(q, x):
        return q - 0.1 * func.grad(lambda q: (q * w + x).cos().prod())(q), None

    return api.scan(body, w, waves(3, 3))[0].sum()


def linear_algebra(api, w):
    def body(a, x):
        a = wengert.linalg.inv(a @ a.T + x.outer(w).square() + 4 * wengert.eye(3))
        return a, a.cumsum(0).sort(1).values[0, 0]

    last, ys = api.scan(body, w.diag(), waves(3, 3))
    return last.sum() + ys.sum()


def complex_numbers(api, w):
    z = wengert.complex(w, w.flip(0))
    (h,) = api.while_loop(
        lambda h: h.abs().sum() < 9, lambda h: (h * (z / 9 + 2) + z.conj(),), (z,)
    )
    return (api.scan(lambda h, x: (h * x / 2, h), h, z.expand(2, 3))[1] * z).real.sum()


class Cube(wengert.autograd.Function):
    """Its slope is wrong on purpose."""

    generate_vmap_rule = True

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x**3

    @staticmethod
    def backward(ctx, v):
        return v * ctx.saved_tensors[0].cos()

    jvp = backward


def own_function(api, w):
    return api.scan(lambda h, x: (Cube.apply(h * w + x).sin(), None), w, waves(3, 3))[0].sum()


PROGRAMS = [
    *(containers, large_values, checkpoints, newton, nested, scan_in_while, unsafe_branches),
    *(writes_and_indices, stopped_gradients, inner_gradient, linear_algebra, complex_numbers),
    own_function,
]
