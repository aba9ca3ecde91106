"""Backward hooks and state dicts at their corners. The runs on PyTorch check the expectations."""

import pytest

import wengert

pytestmark = pytest.mark.filterwarnings("ignore:Using.* non-full backward hook")


def calling(t, forward):
    module = t.nn.Module()
    module.forward = forward
    return module


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda y: {"scores": y, "name": "head"}, lambda out: out["scores"]),
        (lambda y: [y], lambda out: out[0]),
        (lambda y: y, lambda out: out.relu_()),
    ],
    ids=["dict", "list", "overwritten"],
)
def test_an_old_style_hook_finds_the_output(t, pack, unpack):
    module, x, seen = calling(t, lambda x: pack(-x)), t.tensor([-1.0], requires_grad=True), []
    module.register_backward_hook(lambda _, i, o: seen.append((i[0].item(), o[0].item())))
    (unpack(module(x)) * 3).backward()
    assert (seen, x.grad) == ([(-3, 3)], -3)


def test_guided_backpropagation_through_a_relu_in_place(t):
    relu, x = t.nn.ReLU(inplace=True), t.tensor([-1.0, 1.0, 1.0], requires_grad=True)
    relu.register_backward_hook(lambda _, grad_input, __: (grad_input[0].clamp(min=0),))
    hidden = x * 2
    relu(hidden).backward(t.tensor([1.0, 1.0, -1.0]))
    assert (hidden.tolist(), x.grad.tolist()) == ([0, 2, 2], [0, 2, 0])


def test_an_old_style_hook_runs_though_the_input_is_unused(t):
    w, seen = t.ones(1, requires_grad=True), []
    module = calling(t, lambda x: x.detach() * w)
    module.register_backward_hook(lambda _, __, grad_output: seen.append(grad_output[0].item()))
    module(t.ones(1, requires_grad=True)).backward()
    assert seen == [1]


def test_a_backward_hook_sees_the_gradient_of_the_weight(t):
    layer, seen = t.nn.Linear(2, 1), []
    layer.register_full_backward_hook(lambda layer, *_: seen.append(layer.weight.grad.tolist()))
    layer(t.tensor([1.0, 2.0], requires_grad=True)).backward()
    assert seen == [layer.weight.grad.tolist()] == [[[1, 2]]]


def sized_by_extra_state(t, size):
    class Sized(t.nn.Module):
        def get_extra_state(self):
            return self.size

        def set_extra_state(self, size):
            self.size, self.layer = size, t.nn.Linear(size, 1)

    module = Sized()
    module.set_extra_state(size)
    return module


@pytest.mark.parametrize("size", [2, 3])
def test_extra_state_is_set_before_the_children_load(t, size):
    source, target = sized_by_extra_state(t, size), sized_by_extra_state(t, 2)
    target.load_state_dict(source.state_dict())
    assert t.equal(target.layer.weight, source.layer.weight)


def test_a_refused_load_undoes_extra_state_and_leaves_a_layer_lazy():
    def model(size, last):
        return wengert.nn.Sequential(sized_by_extra_state(wengert, size), last)

    target = model(2, wengert.nn.LazyLinear(1))
    layer, state = target[0].layer, model(3, wengert.nn.Linear(4, 1)).state_dict()
    with pytest.raises(RuntimeError, match="Unexpected key"):
        target.load_state_dict(state | {"more": wengert.ones(1)})
    assert (target[0].size, target[0].layer) == (2, layer)
    assert target[1](wengert.ones(5)).shape == (1,)


def test_a_wrapper_does_not_repeat_the_extra_state_of_its_child(t):
    class Wrapper(t.nn.Sequential):
        def __getattr__(self, name):
            return getattr(self._modules["0"], name)

    wrapper = Wrapper()
    wrapper._modules["0"] = sized_by_extra_state(t, 2)
    assert list(wrapper.state_dict()) == ["0._extra_state", "0.layer.weight", "0.layer.bias"]
    assert not any(wrapper.load_state_dict(wrapper.state_dict()))


def test_a_state_dict_carries_each_modules_version_and_notes(t):
    class Revised(t.nn.Linear):
        _version = 2

    model, seen = t.nn.Sequential(Revised(1, 1)), {}
    model[0].register_state_dict_post_hook(lambda *args: args[3].update(note="a"))
    model[0].register_load_state_dict_pre_hook(lambda *args: seen.update(args[3]))
    model.load_state_dict(model.state_dict(), assign=True)
    assert (seen["version"], seen["note"], seen["assign_to_params_buffers"]) == (2, "a", True)


@pytest.mark.filterwarnings("ignore:Positional args")
def test_state_dict_takes_its_arguments_by_position(t):
    assert list(t.nn.PReLU().state_dict({}, "a.", True)) == ["a.weight"]


def test_a_load_hook_sees_a_lazy_layer_filled(t):
    layer, seen = t.nn.LazyLinear(1), []
    layer.register_load_state_dict_post_hook(lambda layer, _: seen.append(layer.weight.shape))
    layer.load_state_dict(t.nn.Linear(2, 1).state_dict())
    assert seen == [(1, 2)]


def test_expanded_buffers_and_removed_children_load(t):
    model = t.nn.Module()
    model.register_buffer("positions", t.arange(3).expand(2, -1))
    model.head = t.nn.Linear(1, 1)
    state = model.state_dict()
    model.head = None
    assert not any(model.load_state_dict(state))
