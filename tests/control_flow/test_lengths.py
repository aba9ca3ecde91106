"""A recording with a scan serves other lengths, or else is not used for them."""

import copy
import random
import warnings

import pytest

import wengert
from wengert import func, integrate, nn
from wengert.nn import functional as F
from wengert.testing import assert_close


def smoothed(xs, w, **options):
    def step(h, x):
        h = (h @ w + x).tanh()
        return h, h * 2

    return wengert.scan(step, xs.new_zeros(4, 3), xs, **options)[1]


def with_batch_first(xs, w):
    return smoothed(xs.transpose(0, 1).contiguous(), w, dim=1)


def labels(xs):
    return (xs[..., 0] > 0).long() + (xs[..., 1] > 0)


def written_in_place(xs, w):
    ys = smoothed(xs, w).clone()
    ys[0], ys[-1] = 1.0, ys[1] * 2
    ys[1:-1] += xs[2:]
    return ys


def two_scans(xs, w):
    return smoothed(smoothed(xs[1:], w) + xs[:-1], w, reverse=True)


def with_a_while_loop(xs, w):
    def step(total, x):  # it would never end on a row of padding
        (grown,) = wengert.while_loop(lambda y: y < 2, lambda y: (y * 3,), (x.abs().sum(),))
        return total + grown * w.sum(), total

    return wengert.scan(step, xs.new_zeros(()), xs)[1]


def solved(method):
    def solve(xs, w):
        times = xs[:, 0, 0].sigmoid() * 0.1
        times = wengert.scan(lambda t, dt: (t + dt, t), times.new_zeros(()), times)[1]
        return integrate.odeint(lambda t, y: -y * y * w[0].abs(), w[1].abs(), times, method=method)

    return solve


SHARED = {
    "stack": smoothed,
    "reverse": lambda xs, w: smoothed(xs, w, reverse=True),
    "batch first": with_batch_first,
    "last row": lambda xs, w: smoothed(xs, w)[-1],
    "last row of each": lambda xs, w: with_batch_first(xs, w)[:, -1],
    "last rows": lambda xs, w: smoothed(xs, w)[-2:],
    "row by a tensor": lambda xs, w: smoothed(xs, w)[wengert.tensor([-1, 0, -2])],
    "differences": lambda xs, w: smoothed(xs, w).diff(dim=0),
    "after the start": lambda xs, w: wengert.cat([w.sum() * xs[:1], smoothed(xs, w)]),
    "mean": lambda xs, w: smoothed(xs - xs.mean(0), w).mean(),
    "maximum": lambda xs, w: (-smoothed(xs, w).abs() - 1).max(0).values,
    "product": lambda xs, w: smoothed(xs, w).amin(0) * xs.detach().cos().prod(0),
    "softmax over time": lambda xs, w: smoothed(xs, w).softmax(0),
    "logarithm of padding": lambda xs, w: smoothed(xs.abs().log(), w) / xs,
    "product over time": lambda xs, w: wengert.einsum("tbi,tbj->ij", smoothed(xs, w), xs),
    "squared error": lambda xs, w: F.mse_loss(smoothed(xs[:-1], w), xs[1:]),
    "cross entropy": lambda xs, w: F.cross_entropy(
        with_batch_first(xs, w).reshape(-1, 3), labels(xs).T.reshape(-1)
    ),
    "embedding": lambda xs, w: smoothed(F.embedding(labels(xs), w), w),
    "dropout": lambda xs, w: smoothed(F.dropout(xs, 0.3), w),
    "other extents": lambda xs, w: smoothed(xs, w) * xs.shape[1] * xs.size(2) * xs.shape[1:][0],
    "written in place": written_in_place,
    "equal indices": lambda xs, w: (
        (ys := with_batch_first(xs, w).flatten()) * w[0][wengert.ones_like(ys).long()]
    ),
    "two scans": two_scans,
    "while loop": with_a_while_loop,
    "rk4": solved("rk4"),
    "dopri5": solved("dopri5"),
}
# These depend on the length in ways that two lengths may not show.
SEPARATE = {
    "len": lambda xs, w: smoothed(xs, w) * (1 + (len(xs) > 14)),
    "shape": lambda xs, w: smoothed(xs, w) * (1 + (xs.shape[0] > 14)),
    "kept shape": lambda xs, w: smoothed(xs, w) * (s := xs.shape)[1] * (1 + (s[0] > 14)),
    "numel": lambda xs, w: smoothed(xs, w) * (1 + (xs.numel() > 170)),
    "iteration": lambda xs, w: smoothed(xs, w) * (1 + (sum(1 for _ in xs) > 14)),
    "count": lambda xs, w: smoothed(xs, w) * (1 + ((xs == xs).sum().tolist() > 170)),
    "clipped slice": lambda xs, w: smoothed(xs, w)[:14],
    "clipped flat slice": lambda xs, w: smoothed(xs, w).flatten()[-170:],
    "length of a slice": lambda xs, w: smoothed(xs, w) * len(xs[:9]),
    "first part": lambda xs, w: smoothed(xs, w).split(14)[0],
    "last part": lambda xs, w: smoothed(xs, w).split(7)[-1],
    "every seventh": lambda xs, w: smoothed(xs, w)[::7],
    "pooled": lambda xs, w: F.avg_pool1d(smoothed(xs, w).movedim(0, 2), 7),
    "scaled": lambda xs, w: F.interpolate(smoothed(xs, w).movedim(0, 2), scale_factor=0.13),
    "every other": lambda xs, w: smoothed(xs, w)[::2],
    "flip": lambda xs, w: smoothed(xs, w).flip(0),
    "running sum": lambda xs, w: smoothed(xs, w).cumsum(0),
    "variance": lambda xs, w: smoothed(xs, w).var(dim=(0, 1)),
    "all pairs": lambda xs, w: smoothed(xs, w)[:, 0] @ xs[:, 0].T,
    "checkpoints": lambda xs, w: smoothed(xs, w, checkpoint=True),
    "binary search": lambda xs, w: (
        smoothed(xs, w) * wengert.searchsorted(xs[:, 0, 0].detach() * 0, 1.0)
    ),
    "dropout of merged dimensions": lambda xs, w: F.dropout(with_batch_first(xs, w).flatten()),
}


def compare(function, lengths):
    """The report, once results and gradients have been eager mode's at each length."""

    def step(xs, w):
        y = function(xs, w)
        return y.detach(), wengert.autograd.grad(y.sin().sum(), (xs, w), materialize_grads=True)

    compiled = wengert.compile(step, fullgraph=True)
    for seed, length in enumerate(lengths):
        wengert.manual_seed(seed)
        given = [
            wengert.randn(s, dtype=wengert.float64, requires_grad=True)
            for s in ((length, 4, 3), (3, 3))
        ]
        results = []
        for each in (step, compiled):
            wengert.manual_seed(seed)
            results.append(each(*given))
        assert_close(*results, equal_nan=True, msg=lambda text: f"at {length}: {text}")  # noqa: B023
    return compiled.report()


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.slow
def test_the_second_recording_serves_every_length(name):
    report = compare(SHARED[name], (9, 12, 7, 16, 17, 12, 9, 4))
    assert (report.recordings, report.eager_calls) == (2, 0)


@pytest.mark.parametrize("name", SEPARATE)
@pytest.mark.slow
def test_a_step_that_depends_on_the_length_is_right_at_each(name):
    assert compare(SEPARATE[name], (9, 12, 10, 17, 30, 8)).recordings > 2


def test_a_number_that_rounds_alike_at_two_lengths_still_depends_on_the_length():
    def normalized(xs, w):
        mean, variance = xs.new_zeros(3), xs.new_zeros(3)
        F.batch_norm(smoothed(xs, w).flatten(0, 1), mean, variance, training=True, momentum=1.0)
        return variance + w[0]

    compiled = wengert.compile(normalized, fullgraph=True)
    for length in (5000, 5001, 3):
        xs, w = wengert.randn(length, 4, 3), wengert.randn(3, 3) * 0.1
        found = compiled(xs, w)
    assert_close(found, normalized(xs, w))


def test_an_index_past_the_length_raises():
    compiled = wengert.compile(lambda xs, w, index: smoothed(xs, w)[index])
    for length in (7, 12, 9):
        compiled(wengert.randn(length, 4, 3), wengert.eye(3), wengert.tensor([6]))
    with pytest.raises(IndexError):
        compiled(wengert.randn(5, 4, 3), wengert.eye(3), wengert.tensor([6]))


def test_other_shapes_and_layouts_are_not_taken_for_other_lengths():
    def total(xs, ys):
        return wengert.scan(lambda s, x: (s + x, s), xs.new_zeros(2), xs)[1] + ys.sum()

    compiled, data = wengert.compile(total, fullgraph=True), wengert.randn(40, 4)
    whole = data[:, :2].contiguous()
    for xs, ys in [
        *[(whole[:n], whole[:n] * 2) for n in (5, 8, 11)],
        (whole[:11], whole[:12]),
        (data[:11, :2], whole[:11]),
        (whole[:11].double(), whole[:11]),
        (whole[:1], whole[:1] * 2),
    ]:
        assert_close(compiled(xs, ys), total(xs, ys))


@pytest.mark.parametrize(
    ("layer", "options"),
    [
        (nn.RNN, {}),
        (nn.GRU, {"batch_first": True, "num_layers": 2, "dropout": 0.2}),
        (nn.LSTM, {"batch_first": True, "bidirectional": True}),
    ],
)
@pytest.mark.slow
def test_recurrent_layers_train_on_sequences_of_varying_length(layer, options):
    def train(model, compile):
        embed, recurrent, head = model
        optimizer = wengert.optim.Adam(model.parameters(), 0.01)

        @compile
        def step(tokens, targets):
            optimizer.zero_grad()
            scores = head(recurrent(embed(tokens))[0])
            loss = F.cross_entropy(scores.view(-1, 5), targets.view(-1))
            loss.backward()
            optimizer.step()
            return loss

        wengert.manual_seed(1)
        shapes = [(3, n) if options else (n, 3) for n in (5, 9, 6, 14, 2, 30, 8, 3)]
        return [step(*wengert.randint(5, (2, *shape))).item() for shape in shapes], step

    width = 16 * (1 + ("bidirectional" in options))
    model = nn.Sequential(nn.Embedding(5, 4), layer(4, 16, **options), nn.Linear(width, 5)).double()
    expected, _ = train(copy.deepcopy(model), lambda step: step)
    losses, step = train(model, wengert.compile)
    assert losses == pytest.approx(expected, rel=1e-9)
    assert (step.report().recordings, step.report().eager_calls) == (3, 0)  # one sets up Adam


def test_transforms_share_a_recording_too():
    def loss(w, xs):
        return smoothed(xs, w).square().mean()

    function = func.vmap(func.hessian(loss), in_dims=(None, 0))
    compiled, w = wengert.compile(function, fullgraph=True), wengert.randn(3, 3).double()
    for length in (5, 8, 3, 11):
        xs = wengert.randn(2, length, 4, 3).double()
        assert_close(compiled(w, xs), function(w, xs))
    assert compiled.report().recordings == 2


def random_function(seed):
    """A chain of ops on the rows of a scan, which may or may not hold for all lengths."""
    rng = random.Random(seed)

    def op():
        k, dim = rng.choice([-3, -2, -1, 0, 1, 2, 3, 9, -9]), rng.randrange(3)

        def along(function):
            return lambda y: function(y.movedim(dim % y.ndim, 0))

        return rng.choice(
            [
                along(lambda y: y[k:]),
                along(lambda y: y[:k]),
                along(lambda y: y * y[k]),
                along(lambda y: y + y[-1:].expand_as(y)),
                along(lambda y: y[1:] * y[:-1]),
                along(lambda y: y.contiguous()),
                along(lambda y: y - y.mean(0)),
                along(lambda y: y * y.amax(0) + y.argmin(0)),
                along(lambda y: y.log_softmax(0)),
                along(lambda y: y.std(0, keepdim=True) + y),
                along(lambda y: wengert.cat([y[:1] * 2, y])),
                along(lambda y: wengert.stack([y, y * y], 1).flatten(0, 1)),
                along(lambda y: wengert.cat([y, y * y])),
                along(lambda y: y.flatten(0, 1) if y.ndim > 1 else y),
                along(lambda y: y.reshape(-1, 2)),
                along(lambda y: y.index_select(0, wengert.tensor([1, 0]))),
                along(lambda y: y.index_add(0, wengert.tensor([0]), y[-1:])),
                along(lambda y: y.gather(0, (y > 0).long())),
                along(lambda y: y.slice_scatter(y[:-1] * 3, 0, 1)),
                along(lambda y: y.slice_scatter(y[1:] * 3, 0, 0, -1)),
                along(lambda y: y.select_scatter(y[0] * 3, 0, k)),
                along(lambda y: wengert.tensordot(y, y, ([0], [0])).sum() * 0.01 + y),
                along(lambda y: F.pad(y, (1, 0))),
                along(lambda y: y.roll(k, 0)),
                along(lambda y: F.dropout(y)),
                along(lambda y: y.flatten()),
                along(lambda y: y * y.sum().expand(2)[wengert.ones_like(y).long()]),
                along(lambda y: y.split(abs(k) + 1)[-1]),
                along(lambda y: y[:: abs(k) + 1]),
                along(lambda y: wengert.ones_like(y).sum(0) + y),
                along(lambda y: wengert.scan(lambda s, x: ((s + x).sin(), s), y[0], y)[1]),
                along(
                    lambda y: wengert.scan(lambda s, x: (s * 0.5 + x, s), y[0], y, reverse=True)[0][
                        None
                    ]
                ),
            ]
        )

    ops = [op() for _ in range(rng.randint(1, 4))]

    def function(xs, w):
        y = smoothed(xs, w)
        for each in ops:
            y = each(y)
        return y

    return function, [rng.randint(2, 20) for _ in range(6)]


def check_seed(seed):
    function, lengths = random_function(seed)
    valid = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a variance with no degrees of freedom
        for length in lengths:
            try:
                function(wengert.ones(length, 4, 3), wengert.ones(3, 3))
                valid.append(length)
            except (IndexError, RuntimeError, ValueError):
                continue
        return compare(function, valid), len(set(valid))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_random_ops_on_rows_are_right_at_each_length(seed):
    assert check_seed(seed)[0].eager_calls == 0
