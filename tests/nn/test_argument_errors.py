"""An array or a list in a Tensor's place either works, or gets an error that names the argument."""

import inspect
import sys

import numpy as np
import pytest
from nn.test_layers import ROWS, Trial

import wengert
from wengert import nn
from wengert._support.pytree import leaves, with_leaves

ONE_INPUT = """
    Linear(3,2) LazyLinear(2) LazyConv1d(2,1) Flatten() Unflatten(1,(3,1)) ReLU() Tanh() Sigmoid()
    GELU() Softmax(1) LogSoftmax(1) ELU() LeakyReLU() Softplus() LogSigmoid() RReLU()
"""
MORE_ROWS = [
    *[f"{layer} | m(x(2, 3))" for layer in ONE_INPUT.split()],
    *[f"{name}Loss() | m(x(2), x(2))" for name in ("MSE", "L1", "BCEWithLogits")],
    *[f"{name}Loss() | m(x(2, 3), T.tensor([0, 1]))" for name in ("CrossEntropy", "NLL")],
]
FUNCTIONS = {
    inspect.unwrap(function).__code__: function
    for name, function in vars(nn.functional).items()
    if inspect.isfunction(function) and not name.startswith("_")
    if name != "triplet_margin_with_distance_loss"  # its distance function gets the arguments
}


def calls_in(row):
    """The row's first call of its layer and of each function, with the arguments by name."""
    trial, calls = Trial(wengert, row), {}

    def layer(*args, **kwargs):
        bound = inspect.signature(trial.m.forward).bind(*args, **kwargs)
        calls.setdefault(trial.m, bound.arguments)
        return trial.m(*args, **kwargs)

    layer.log_prob = getattr(trial.m, "log_prob", None)

    def watch(frame, event, arg):
        if event == "call" and (function := FUNCTIONS.get(frame.f_code)):
            names = inspect.signature(function).parameters
            calls.setdefault(function, {name: frame.f_locals[name] for name in names})

    outer = sys.getprofile()
    sys.setprofile(watch)
    try:
        trial.call(layer, trial.new_input)
    finally:
        sys.setprofile(outer)
    return calls


def spoiled(value):
    """Each way to put an array or a list in the place of one tensor in `value`."""
    parts = [] if isinstance(value, nn.utils.rnn.PackedSequence) else leaves(value)
    for place, part in enumerate(parts):
        if isinstance(part, wengert.Tensor):
            for wrong in (part.numpy(force=True).copy(), part.tolist()):
                yield with_leaves(value, [*parts[:place], wrong, *parts[place + 1 :]])


@pytest.mark.parametrize("row", ROWS + MORE_ROWS)
@pytest.mark.slow
def test_the_error_names_the_argument(row):
    for function, arguments in calls_in(row).items():
        for name, value in arguments.items():
            for wrong in spoiled(value):
                try:
                    result = function(**arguments | {name: wrong})
                except TypeError as error:
                    result = str(error)
                if isinstance(result, str):
                    assert f"argument '{name}' must be Tensor" in result


@pytest.mark.parametrize("name", [name for name in nn.init.__all__ if name.endswith("_")])
def test_an_initializer_names_it(name):
    others = [0.5] if name in ("constant_", "sparse_") else []
    with pytest.raises(TypeError, match=f"{name}.*argument 'tensor' must be Tensor, not ndarray"):
        getattr(nn.init, name)(np.ones((2, 2)), *others)


@pytest.mark.parametrize("join", [nn.utils.rnn.pad_sequence, nn.utils.rnn.pack_sequence])
def test_a_sequence_among_others_is_named(join):
    with pytest.raises(TypeError, match=r"argument 'sequences\[1\]' must be Tensor, not list"):
        join([wengert.ones(2), [1.0]])


def test_a_lazy_layer_names_it_and_stays_lazy():
    layer = nn.LazyLinear(1)
    with pytest.raises(TypeError, match=r"LazyLinear\.forward\(\): argument 'input'"):
        layer(np.ones(3))
    assert layer(wengert.ones(2)).shape == (1,)


def test_it_is_named_through_a_subclass_a_container_and_hooks():
    class Logged(nn.GRU):
        def forward(self, steps):
            return super().forward(steps)

    model = nn.Sequential(Logged(3, 2))
    model[0].register_forward_hook(lambda *_: None)
    with pytest.raises(TypeError, match=r"Logged\.forward\(\): argument 'input' .* not ndarray"):
        model(np.ones((4, 3)))


def test_errors_of_the_users_own_code_pass_unchanged():
    class Own(nn.Module):
        def forward(self, input: wengert.Tensor, *args, **kwargs):
            return input.missing

    stack = nn.TransformerEncoder(nn.TransformerEncoderLayer(2, 1), 1)
    stack.layers[0].forward = Own().forward
    for model in (Own(), nn.Sequential(Own()), stack):
        with pytest.raises(AttributeError, match="missing"):
            model(np.ones((3, 2)))
