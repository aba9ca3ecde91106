"""Large eager work runs in native kernels, and does all that it does on NumPy."""

import subprocess
import sys

import numpy as np
import pytest

import wengert
from wengert._core import eager_kernels


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    """Counts those built since the test began."""
    monkeypatch.setattr(eager_kernels, "_by_formula", found := {})
    return lambda: sum(k is not None for each in found.values() for k in each.values())


def normal(t, *shape, seed=0):
    return t.tensor(np.random.default_rng(seed).normal(size=shape), requires_grad=True)


def seeded(module):
    for seed, parameter in enumerate(module.double().parameters()):
        values = np.random.default_rng(seed).normal(size=parameter.shape) / 8
        parameter.data.copy_(parameter.new_tensor(values))
    return module


def assert_all_close(found, wanted):
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 1e-8, 1e-9)


def with_gradients(t, y, inputs, **options):
    return [y, *t.autograd.grad(y, inputs, normal(t, *y.shape, seed=9).detach(), **options)]


OPS = {
    "chain": lambda t, x: (x * 0.3).tanh() * x.mT.exp().mT + 2,
    "gelu": lambda t, x: t.nn.functional.gelu(x),
    "softmax": lambda t, x: x.log_softmax(1) + x.logsumexp(-1, keepdim=True),
    "special": lambda t, x: t.lgamma(x * 3),
    "sort": lambda t, x: x.sort(1).values,
    "rows": lambda t, x: t.zeros_like(x).index_add(0, t.arange(6) // 2, x),
    "product": lambda t, x: x @ x.mT,
    "convolution": lambda t, x: t.nn.functional.conv2d(
        x[:, None], x[0, :9, :72].reshape(72, 1, 3, 3)[:8]
    ),
}


@pytest.mark.parametrize("name", OPS)
def test_ops_and_their_rules(name, torch, kernels):
    found = []
    for t in (wengert, torch):
        x = normal(t, 6, 130, 90)
        found.append(with_gradients(t, OPS[name](t, x), x))
    assert_all_close(*found)
    assert kernels()


LAYERS = {
    "lstm": (lambda nn: nn.LSTM(40, 12, 2, bidirectional=True), (30, 16, 40)),
    "gru": (lambda nn: nn.GRU(40, 12, batch_first=True), (16, 30, 40)),
    "batch_norm": (lambda nn: nn.BatchNorm2d(5), (8, 5, 33, 31)),
    "frozen_batch_norm": (lambda nn: nn.BatchNorm2d(5).eval(), (8, 5, 33, 31)),
    "instance_norm": (lambda nn: nn.InstanceNorm1d(5, affine=True), (8, 5, 999)),
    "layer_norm": (lambda nn: nn.LayerNorm(70), (600, 70)),
    "attention": (lambda nn: nn.TransformerEncoderLayer(24, 3, 8, 0.0), (40, 20, 24)),
}


def run_layer(t, name):
    make, shape = LAYERS[name]
    layer, x = seeded(make(t.nn)), normal(t, *shape)
    y = layer(x)
    return layer, [x, *layer.parameters()], y[0] if isinstance(y, tuple) else y


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.slow
def test_layers_swept_twice(name, torch, kernels):
    found = []
    for t in (wengert, torch):
        layer, inputs, y = run_layer(t, name)
        first = with_gradients(t, y, inputs, retain_graph=True)
        found.append([*first, *with_gradients(t, y, inputs), *layer.buffers()])
    assert_all_close(*found)
    assert kernels()


@pytest.mark.parametrize("name", ["gru", "batch_norm", "layer_norm"])
@pytest.mark.slow
def test_second_derivatives_of_layers(name, torch):
    found = []
    for t in (wengert, torch):
        _, inputs, y = run_layer(t, name)
        (slope,) = t.autograd.grad(y.sin().sum(), inputs[0], create_graph=True)
        found.append(t.autograd.grad(slope.square().sum(), inputs))
    assert_all_close(*found)


def test_a_layer_is_one_node_that_frees_and_checks_what_it_saved():
    _, (x, weight, _), y = run_layer(wengert, "layer_norm")
    assert y.grad_fn.name() == "NativeLayerNormBackward0"
    assert y.grad_fn.next_functions[0][0].variable is x
    y.sum().backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.sum().backward()
    _, (_, weight, _), y = run_layer(wengert, "layer_norm")
    with wengert.no_grad():
        weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_the_input_and_the_result_of_a_layer_may_be_overwritten():
    layer, x = seeded(wengert.nn.LayerNorm(70)), normal(wengert, 600, 70)
    wanted = with_gradients(wengert, layer(x * 2).relu(), x)
    y = layer(doubled := x * 2).relu_()
    doubled.zero_()
    assert_all_close(with_gradients(wengert, y, x), wanted)


def test_the_explainer_and_a_compiled_step_can_sweep_a_layer():
    _, inputs, y = run_layer(wengert, "layer_norm")
    wanted = wengert.autograd.grad(y.square().sum(), inputs, retain_graph=True)
    assert "layer_norm" in str(wengert.explain(y.square().sum())).lower()
    loss = wengert.compile(lambda y: y.square().sum())
    for _ in range(3):
        assert_all_close(wengert.autograd.grad(loss(y), inputs, retain_graph=True), wanted)


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "NAdam"])
def test_updates_with_a_changing_rate(name, torch, kernels):
    found, options = [], {"momentum": 0.9} if name == "SGD" else {}
    for t in (wengert, torch):
        p = normal(t, 300, 400)
        optimizer = getattr(t.optim, name)([p], lr=0.1, weight_decay=0.1, **options)
        for step in range(4):
            p.grad = normal(t, 300, 400, seed=step + 1).detach()
            optimizer.param_groups[0]["lr"] /= 2
            optimizer.step()
        found.append([p])
    assert_all_close(*found)
    assert 1 <= kernels() <= 2


def test_a_bad_index_raises_as_on_numpy_and_changes_nothing():
    x, places = wengert.zeros(100, 64), wengert.arange(2000) % 100
    x.index_add_(0, places, wengert.ones(2000, 64))
    places[-1] = 100
    with pytest.raises(RuntimeError, match="index 100 is out of bounds"):
        x.index_add_(0, places, wengert.ones(2000, 64))
    assert x.unique().tolist() == [20]


def test_equal_calls_round_alike_and_keep_numpys_layout(kernels):
    x = wengert.randn(300, 400).T
    first = x.tanh()
    assert (first.stride(), kernels()) == (x.stride(), 1)
    assert all(x.tanh().equal(first) for _ in range(3))


def test_ever_new_shapes_stop_getting_kernels(kernels, monkeypatch):
    monkeypatch.setattr(eager_kernels, "FREE_SIGNATURES", 3)
    for size in range(60_000, 60_010):
        assert wengert.ones(size).tanh()[-1].item() == pytest.approx(np.tanh(1))
    assert 3 <= kernels() <= 4


def test_the_switch(kernels, monkeypatch):
    monkeypatch.setenv("WENGERT_EAGER_KERNELS", "off")
    x = wengert.randn(100_000)
    np.testing.assert_array_equal(x.tanh().numpy(), np.tanh(x.numpy()))
    assert not kernels()
    monkeypatch.setenv("WENGERT_EAGER_KERNELS", "maybe")
    with pytest.raises(ValueError, match="must be on or off, not 'maybe'"):
        x.sin()


PROGRAM = """
import sys, wengert
net = wengert.nn.Sequential(wengert.nn.Linear(64, 64), wengert.nn.LayerNorm(64), wengert.nn.Tanh())
net(wengert.randn({rows}, 64)).sum().backward()
wengert.optim.Adam(net.parameters()).step()
print(net[1].bias.grad.isfinite().all().item(), sys.modules.get("llvmlite") is not None)
"""


@pytest.mark.parametrize(
    ("start", "rows", "loads"),
    [
        ("", 128, False),
        ("", 4000, True),
        ("import sys; sys.modules['llvmlite'] = None", 4000, False),
    ],
)
def test_only_large_work_loads_llvm_and_none_needs_it(start, rows, loads):
    command = [sys.executable, "-W", "error", "-c", start + PROGRAM.format(rows=rows)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True", str(loads)]
