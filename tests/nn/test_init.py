import math

import pytest
from numpy.testing import assert_allclose

import wengert
from wengert import nn
from wengert.nn import init

# For a weight of shape (200, 50, 4): fan_in is 200 and fan_out is 800.
SCHEMES = [
    ("uniform_", {"a": -3, "b": 3}, math.sqrt(3)),
    ("normal_", {"std": 0.5}, 0.5),
    ("xavier_uniform_", {}, math.sqrt(2 / 1000)),
    ("xavier_normal_", {"gain": 3}, 3 * math.sqrt(2 / 1000)),
    ("kaiming_uniform_", {}, math.sqrt(2 / 200)),
    ("kaiming_uniform_", {"a": 1, "mode": "fan_out"}, math.sqrt(1 / 800)),
    ("kaiming_normal_", {"nonlinearity": "tanh", "mode": "FAN_IN"}, 5 / 3 / math.sqrt(200)),
]


@pytest.mark.parametrize(("name", "options", "std"), SCHEMES)
def test_spread(name, options, std):
    wengert.manual_seed(0)
    weight = nn.Parameter(wengert.empty(200, 50, 4))
    assert getattr(init, name)(weight, **options) is weight
    assert (weight.requires_grad, weight.grad_fn) == (True, None)
    drawn = weight.detach().numpy()
    assert drawn.std() == pytest.approx(std, rel=0.02)
    assert (abs(drawn).max() < 2 * std) == ("uniform" in name)


@pytest.mark.parametrize(("name", "options", "std"), SCHEMES)
def test_draws_match_torch(name, options, std):
    def draw(t):
        generator = t.Generator().manual_seed(3)
        return getattr(t.nn.init, name)(t.empty(200, 50, 4), **options, generator=generator).numpy()

    assert_allclose(draw(wengert), draw(pytest.importorskip("torch")), rtol=0, atol=2e-6 * std)


def test_constants():
    weight = nn.Parameter(wengert.empty(2))
    assert init.constant_(weight, 2.5).tolist() == [2.5, 2.5]
    assert init.zeros_(weight).tolist() == [0, 0]
    assert init.ones_(weight).tolist() == [1, 1]


def test_gains():
    kinds = ["linear", "conv_transpose2d", "sigmoid", "tanh", "relu", "leaky_relu", "selu"]
    expected = [1, 1, 1, 5 / 3, math.sqrt(2), 1.4141428569978354, 0.75]
    assert [init.calculate_gain(kind) for kind in kinds] == expected
    assert init.calculate_gain("leaky_relu", 1) == 1


@pytest.mark.parametrize(
    ("action", "phrase"),
    [
        (lambda: init.calculate_gain("gelu"), "Unsupported nonlinearity gelu"),
        (lambda: init.calculate_gain("leaky_relu", True), "not a valid number"),
        (lambda: init.xavier_normal_(wengert.ones(3)), "fewer than 2 dimensions"),
        (lambda: init.kaiming_normal_(wengert.ones(3, 3), mode="both"), "Mode both not supported"),
    ],
)
def test_bad_arguments_raise(action, phrase):
    with pytest.raises(ValueError, match=phrase):
        action()


def test_a_layer_without_inputs_warns_and_has_zero_bias():
    with pytest.warns(UserWarning, match="zero-element"):
        assert nn.Linear(0, 2).bias.tolist() == [0, 0]


def test_default_initialization_has_pytorchs_values():
    wengert.manual_seed(0)
    layer = nn.Linear(2, 1)
    assert_allclose(layer.weight.tolist(), [[-0.0053, 0.3793]], atol=5e-5)
    assert_allclose(layer.bias.tolist(), [-0.5820], atol=5e-5)
