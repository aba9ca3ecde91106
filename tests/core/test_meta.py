"""The meta device, on which a module is only a template."""

import copy

import pytest

import wengert
from wengert import nn


def network(t):
    t.manual_seed(0)
    return t.nn.Sequential(t.nn.Linear(2, 3), t.nn.BatchNorm1d(3)).eval()


def test_a_meta_tensor_tells_its_outline(t):
    x = t.ones(2, 3, dtype=t.float64).to("meta")
    assert (x.shape, x.ndim, x.numel(), x.stride()) == ((2, 3), 2, 6, (3, 1))
    assert (x.is_meta, x.device.type, x.float().dtype) == (True, "meta", t.float32)
    assert repr(x) == f"tensor(..., device='meta', size=(2, 3), dtype={t.float64})"
    assert x.new_empty(4).zero_().clone().is_meta
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor"):
        x.cpu()


def test_a_template_computes_with_the_parameters_that_it_is_given(t):
    model, x = network(t), t.randn(4, 2)
    template = copy.deepcopy(copy.deepcopy(model).to("meta"))
    weight = template[0].weight
    assert repr(weight).startswith("Parameter containing:\ntensor(..., device='meta', size=(3, 2)")
    assert isinstance(weight, t.nn.Parameter)
    assert t.func.functional_call(template, model.state_dict(), x).equal(model(x))
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor"):
        template.to("cpu")


def test_a_template_gets_values_again(t):
    model, x = network(t), t.randn(4, 2)
    assigned, emptied = (network(t).to("meta") for _ in range(2))
    assigned.load_state_dict(model.state_dict(), assign=True)
    emptied.to_empty(device="cpu").load_state_dict(model.state_dict())
    assert assigned(x).equal(model(x))
    assert emptied(x).equal(model(x))
    assert t.nn.Conv1d(1, 2, 3, device="meta").bias.is_meta


@pytest.mark.parametrize("text", ["x + 1", "x.sum()", "x.item()", "x.numpy()", "x[0]", "y * x"])
def test_nothing_computes_with_a_meta_tensor(text):
    with pytest.raises(NotImplementedError, match="no data"):
        eval(text, {"x": wengert.empty(1, device="meta"), "y": wengert.ones(1)})


def test_meta_as_the_default_device_is_refused_with_the_cure():
    with pytest.raises(RuntimeError, match=r"call its to\('meta'\)"), wengert.device("meta"):
        nn.Linear(2, 3)


def test_a_compiled_function_may_use_a_template():
    model, templates = network(wengert), [network(wengert).to("meta")]

    @wengert.compile(fullgraph=True)
    def run(state, x):
        return wengert.func.functional_call(templates[0], state, x), len(templates[0][0].weight)

    for _ in range(3):
        x = wengert.randn(4, 2)
        wengert.testing.assert_close(run(dict(model.state_dict()), x)[0], model(x).detach())
    assert run.report().replays == 2
    templates[0][0].weight = nn.Parameter(wengert.empty(5, 2, device="meta"))
    assert run(dict(model.state_dict()), x)[1] == 5


def test_an_empty_tensor_tells_the_size_of_a_dtype_that_numpy_lacks(t):
    assert t.empty(0, dtype=t.bfloat16).element_size() == 2
