"""The arguments, results and errors of `scan`, `while_loop` and `cond`."""

import collections
import re
import tracemalloc

import pytest

import wengert
from wengert import func
from wengert.testing import assert_close

modes = pytest.mark.parametrize("mode", [lambda f: f, wengert.compile], ids=["eager", "compiled"])


@modes
@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.slow
def test_scan_stacks_along_its_dim(mode, dim, reverse):
    def body(carry, x):
        return carry + x, (carry * 1, carry.sum())

    def run(xs):
        return wengert.scan(body, xs.sum(dim), xs, dim=dim, reverse=reverse)

    xs = wengert.arange(6.0).reshape(2, 3)
    carry, ys = xs.sum(dim), []
    for x in xs.unbind(dim)[:: -1 if reverse else 1]:
        carry, y = body(carry, x)
        ys.insert(0 if reverse else len(ys), y)
    wanted = carry, wengert.stack([y[0] for y in ys], dim), wengert.stack([y[1] for y in ys])
    last, (rows, sums) = mode(run)(xs)
    assert [each.tolist() for each in (last, rows, sums)] == [each.tolist() for each in wanted]


@modes
def test_containers_keep_their_kinds_and_numbers_become_tensors(mode):
    Point = collections.namedtuple("Point", "x n")

    def run(x):
        def advance(point, table):
            return [Point(point.x * 2, point.n + 1), {"b": None, "a": table["a"] + 1}]

        start = [Point(x, 0), {"a": x, "b": None}]
        return wengert.while_loop(lambda point, _: point.n < 3, advance, start)

    point, table = found = mode(run)(wengert.tensor(1.0))
    assert (type(found), type(point)) == (list, Point)
    assert (point.x, point.n, table) == (8, 3, {"a": 4, "b": None})


@modes
@pytest.mark.parametrize(("max_steps", "wanted"), [(0, 1), (3, 8), (50, 128)])
def test_max_steps_ends_a_loop(mode, max_steps, wanted):
    def run(x):
        return wengert.while_loop(lambda x: x < 100, lambda x: x * 2, (x,), max_steps=max_steps)

    assert mode(run)(wengert.tensor(1.0)) == (wanted,)


@modes
def test_results_share_no_memory_with_arguments(mode):
    def run(x):
        kept = wengert.scan(lambda carry, _: (carry, None), x, x)[0]
        never = wengert.while_loop(lambda x: x[0] < 0, lambda x: (x,), (x,))[0]
        return kept, never, wengert.cond(x[0] > 0, lambda: x, lambda: -x)

    x = wengert.ones(2)
    for each in mode(run)(x):
        each += 1
    assert x.tolist() == [1, 1]


@modes
def test_one_carry_does_not_lead_back_to_another(mode):
    def run(q):
        def body(carry, _):
            q, p = carry
            (force,) = wengert.autograd.grad(q * q * p, q, create_graph=True)
            return (q + 1, p + force), None

        return wengert.scan(body, (q, q * 1), wengert.arange(2))[0][1].detach()

    assert mode(run)(wengert.tensor(1.0, requires_grad=True)) == 15


X = wengert.ones(3)
BAD_CALLS = {
    "carry['h'] has changed from shape [3] and dtype torch.float32 to shape [6]": lambda: (
        wengert.scan(lambda c, x: ({"h": c["h"].repeat(2)}, x), {"h": X}, X)
    ),
    "carried[1] has changed from shape [] and dtype torch.int64 to shape []": (
        lambda: wengert.while_loop(lambda x, n: n < 3, lambda x, n: (x, n + 0.5), (X, 0))
    ),
    "carry has changed from a tuple of 2 to a tuple of 1": lambda: wengert.scan(
        lambda c, x: (c[:1], x), (X, X), X
    ),
    "fn must return a pair": lambda: wengert.scan(lambda c, x: c, X, X),
    "they have [3, 2]": lambda: wengert.scan(lambda c, x: (c, x), X, (X, X[1:])),
    "they have [0]": lambda: wengert.scan(lambda c, x: (c, x), X, X[:0]),
    "pass wengert.arange(n)": lambda: wengert.scan(lambda c, x: (c, x), X, None),
    "init must hold tensors": lambda: wengert.scan(lambda c, x: (c, x), "a", X),
    "fn must be a function": lambda: wengert.scan(X, X, X),
    "as in (x,)": lambda: wengert.while_loop(bool, bool, X),
    "max_steps must be": lambda: wengert.while_loop(bool, bool, (X,), max_steps=-1),
    "one element, not shape [3]": lambda: wengert.while_loop(lambda x: x > 0, lambda x: x, (X,)),
    "pred must be a tensor or a bool": lambda: wengert.cond("a", bool, bool),
    "operands must be a tuple": lambda: wengert.cond(True, abs, abs, X),
    "result is shape [] and dtype torch.float32 from true_fn, but shape [3]": lambda: func.vmap(
        lambda x: wengert.cond(x > 0, lambda: x, lambda: X)
    )(X),
    "staged once for all, but it reads a tensor's values with item()": lambda: func.vmap(
        lambda x: wengert.cond(x > 0, lambda: x * (x + 1).item(), lambda: x)
    )(X),
    "but it changes a tensor in place that it did not make": lambda: wengert.scan(
        lambda c, x: (c.add_(x), None), X, X * 2, checkpoint=True
    ),
}


@modes
@pytest.mark.parametrize("message", BAD_CALLS)
@pytest.mark.filterwarnings("ignore::wengert.CompileWarning")
def test_a_bad_call_says_what_is_wrong(mode, message):
    pattern = re.escape(message).replace("torch", r"\w+")
    with pytest.raises((TypeError, ValueError, RuntimeError), match=pattern):
        mode(BAD_CALLS[message])()
    assert X.tolist() == [1, 1, 1]


def test_a_tensor_cannot_leave_a_staged_body():
    seen = []
    wengert.scan(lambda c, x: (seen.append(c) or c, None), X, X, checkpoint=True)
    with pytest.raises(RuntimeError, match="escaped from the body"):
        seen[0] + 1


@pytest.mark.parametrize("length", [1, 2, 7, 12, 23])
@pytest.mark.parametrize("reverse", [False, True])
def test_checkpoints_change_no_value_and_no_draw(length, reverse):
    def loss(w, checkpoint):
        def body(h, x):
            return (h * w + x + wengert.randn(3)).sin(), h * x

        wengert.manual_seed(1)
        xs = wengert.arange(length).double()
        last, ys = wengert.scan(body, w, xs, reverse=reverse, checkpoint=checkpoint)
        return last.sum() + ys.square().sum() + wengert.randn(())

    w = wengert.tensor([0.3, 0.5, 0.9]).double()
    assert_close(func.grad_and_value(loss)(w, True), func.grad_and_value(loss)(w, False))


@modes
@pytest.mark.slow
def test_checkpoints_keep_the_root_of_the_steps(mode):
    def peak(length):
        def loss(w):
            steps = wengert.ones(length)
            return wengert.scan(lambda h, x: ((h * w).sin(), None), w, steps, checkpoint=True)[
                0
            ].sum()

        gradient, w = mode(func.grad(loss)), wengert.ones(20_000)
        tracemalloc.start()
        gradient(w), gradient(w)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(4)  # loads the modules
    assert peak(900) < min(4 * peak(90), 900 * 80_000 / 4)
