"""Compiled steps with sparse matrices replay, and are never stale."""

import copy

import pytest

import wengert
from wengert import nn
from wengert.nn import functional as F
from wengert.utils.checkpoint import checkpoint

from support.derivative_checks import assert_same
from support.sparse_product import Product


def graph(seed, size=6, count=12):
    generator = wengert.Generator().manual_seed(seed)
    indices = wengert.randint(size, (2, count), generator=generator)
    return wengert.sparse_coo_tensor(
        indices, wengert.rand(count, generator=generator), (size, size)
    )


def close(got, wanted):
    assert_same(got, wanted, 1e-4, 1e-5)


def trainer(model):
    optimizer = wengert.optim.SGD(model.parameters(), 0.1)

    def step(x, labels):
        optimizer.zero_grad()
        hidden = wengert.spmm(model.adjacency, model[0](x)).relu()
        loss = F.cross_entropy(model.adjacency @ model[1](hidden), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def test_a_training_step_follows_a_matrix_that_is_changed_or_swapped():
    model = nn.Sequential(nn.Linear(4, 19), nn.Linear(19, 3))
    model.register_buffer("adjacency", graph(0))
    twin, x, labels = copy.deepcopy(model), wengert.randn(6, 4), wengert.arange(6) % 3
    compiled, eager = wengert.compile(trainer(model), fullgraph=True), trainer(twin)
    changes = [
        lambda m: None,
        lambda m: None,
        lambda m: m.adjacency.mul_(2),
        lambda m: m.adjacency._indices()[0].fill_(1),
        lambda m: m.adjacency._indices().numpy()[1, :6].fill(2),
        lambda m: setattr(m, "adjacency", graph(1)),
        lambda m: m.adjacency.copy_(graph(2)),
    ]
    for change in changes:
        change(model), change(twin)
        close([compiled(x, labels), *model.parameters()], [eager(x, labels), *twin.parameters()])
    report = compiled.report()
    assert (report.recordings, report.replays, report.numpy_calls) == (1, 6, 0)

    model.adjacency._indices()[1, 3] = -1
    with pytest.raises(RuntimeError, match="index -1 is out of bounds"):
        compiled(x, labels)
    close([*model.parameters()], [*twin.parameters()])


def test_a_matrix_of_another_size_or_layout_is_noticed():
    compiled, x = wengert.compile(lambda a, x: a @ x, fullgraph=True), wengert.randn(3, 2)
    for height in (2, 2, 4, 5, 5):
        a = wengert.sparse_coo_tensor([[0, 1], [2, 0]], [1.0, 2.0], (height, 3))
        assert compiled(a, x).tolist() == (a @ x).tolist()
    a = wengert.ones(5, 3).to_sparse_csr()
    close([compiled(a, x)], [a @ x])


@pytest.mark.parametrize(
    "function",
    [
        lambda a, v, x: wengert.sparse_coo_tensor(a._indices(), v.softmax(0), a.shape) @ x,
        lambda a, v, x: (x.T @ a if isinstance(a, wengert.Tensor) and a.is_sparse else x) * v[0],
        lambda a, v, x: Product.apply(a, x) * v[0],
        lambda a, v, x: checkpoint(lambda a, x: (a @ x).sin(), a, x, use_reentrant=False) * v[0],
    ],
)
def test_values_and_gradients_are_those_of_eager_mode(function):
    def step(a, v, x):
        y = function(a, v, x)
        return [y.detach(), *wengert.autograd.grad(y.square().sum(), (v, x))]

    compiled = wengert.compile(step, fullgraph=True)
    for seed in range(2):
        v, x = wengert.randn(12, requires_grad=True), wengert.randn(3, 6).T.requires_grad_()
        close(compiled(graph(seed), v, x), step(graph(seed), v, x))
    assert compiled.report().replays == 1


def test_a_sparse_result_keeps_its_history():
    def scaled(a, weight):
        return (a * weight).t()

    compiled, weight = wengert.compile(scaled, fullgraph=True), wengert.tensor(2.0)
    for seed in range(2):
        got, wanted = (f(graph(seed), weight.requires_grad_()) for f in (compiled, scaled))
        close([got.to_dense()], [wanted.to_dense()])
        close(*[wengert.autograd.grad(each.sum(), weight) for each in (got, wanted)])
    assert compiled.report().replays == 1
