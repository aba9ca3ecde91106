"""Optimizers, eager and compiled, against PyTorch's trajectories."""

import copy
import sys

import numpy as np
import pytest

import wengert

from support.derivative_checks import array, assert_same
from support.optimizer_settings import each_setting


def training(t, name, options, dtype="float64"):
    random = np.random.RandomState(0)
    starts = [np.asarray(random.randn(*shape), dtype) for shape in [(3, 2), (), (2,)]]
    w, b, unused = parameters = [t.tensor(start, requires_grad=True) for start in starts]
    groups = [{"params": [w, unused]}, {"params": b, "lr": 0.01}]
    optimizer = getattr(t.optim, name)(groups, **options)

    def step(x):
        optimizer.zero_grad()
        loss = (x * w + b).sin().sum()
        loss.backward()
        optimizer.step()
        return loss

    return step, optimizer, parameters


def trajectory(t, step, optimizer, parameters, count=8):
    losses = []
    for i in range(count):
        losses.append(array(step(t.tensor([1.0, 0.1 * i], dtype=parameters[0].dtype))))
        group = optimizer.param_groups[0]
        group["lr"] *= 0.9
        if "momentum" in group:
            group["momentum"] *= 0.95
        if "betas" in group:
            group["betas"] = (group["betas"][0] * 0.95, group["betas"][1])
    return losses + [array(each) for each in parameters]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-5)])
@each_setting
def test_matches_pytorch(torch, name, options, dtype, tolerance):
    got, wanted = (trajectory(t, *training(t, name, options, dtype)) for t in (wengert, torch))
    assert_same(got, wanted, tolerance, tolerance)


@each_setting
def test_compiled_matches_eager_and_follows_the_learning_rate(name, options):
    step, *rest = training(wengert, name, options)
    compiled = wengert.compile(step, fullgraph=True)
    assert_same(
        trajectory(wengert, compiled, *rest), trajectory(wengert, *training(wengert, name, options))
    )
    report = compiled.report()
    assert (report.replays >= 6, report.eager_calls, report.numpy_calls) == (True, 0, 0)


def test_the_first_steps_by_hand():
    x = wengert.tensor([1.0, -2.0], requires_grad=True)
    x.grad = wengert.tensor([0.5, -4.0])
    wengert.optim.SGD([x], lr=0.5).step()
    assert x.tolist() == [0.75, 0]
    wengert.optim.Adam([x], lr=0.25).step()  # moves each element by lr
    assert x.tolist() == pytest.approx([0.5, 0.25])


@each_setting
def test_a_loaded_state_continues_exactly(name, options):
    first, second = training(wengert, name, options), training(wengert, name, options)
    trajectory(wengert, *first, count=3)
    second[1].load_state_dict(first[1].state_dict())
    for source, target in zip(first[2], second[2], strict=True):
        target.data.copy_(source.detach())
    assert_same(trajectory(wengert, *second), trajectory(wengert, *first), 0, 0)


@each_setting
def test_state_dicts_have_pytorchs_form(torch, name, options):
    forms = []
    for t in (wengert, torch):
        _, optimizer, _ = run = training(t, name, options)
        trajectory(t, *run, count=1)
        state = optimizer.state_dict()
        groups = [list(group.items()) for group in state["param_groups"]]
        forms.append((groups, list(state["state"].get(0, ())), repr(optimizer)))
    assert forms[0] == forms[1]


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop"])
def test_complex_parameters_match_pytorch(torch, name):
    def trained(t):
        z = t.tensor([1 + 2j, -1j], requires_grad=True)
        optimizer = getattr(t.optim, name)([z], lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            (z * z - 1).abs().sum().backward()
            optimizer.step()
        return array(z)

    np.testing.assert_allclose(trained(wengert), trained(torch), 1e-5)


@pytest.mark.parametrize("start", [-1.2, 0.3, 4.0])
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.05, "max_iter": 4},
        {"line_search_fn": "strong_wolfe", "max_iter": 8, "history_size": 3},
        {"line_search_fn": "strong_wolfe", "lr": 30, "max_iter": 5, "max_eval": 7},
        {"line_search_fn": "strong_wolfe", "lr": 0.001, "max_eval": 3},
    ],
)
def test_lbfgs_tries_the_points_that_pytorch_tries(torch, options, start):
    def points(t):
        x, seen = t.tensor([start, 1.0, 0.5], dtype=t.float64, requires_grad=True), []
        optimizer = t.optim.LBFGS([x], **options)

        def closure():
            optimizer.zero_grad()
            seen.append(array(x))
            loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
            loss.backward()
            return loss

        losses = [optimizer.step(closure).item() for _ in range(3)]
        return [np.array(seen), np.array(losses), array(x)]

    assert_same(points(wengert), points(torch), 1e-6, 1e-9)


def test_a_subclass_has_groups_state_hooks_and_names(t):
    class Signs(t.optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        @t.no_grad()
        def step(self, closure=None):
            for group in self.param_groups:
                for p in group["params"]:
                    self.state[p]["count"] = self.state[p].get("count", 0) + 1
                    p.sub_(p.grad.sign(), alpha=group["lr"])

    x, seen = t.ones(1, requires_grad=True), []
    x.grad = t.ones(1)
    optimizer = Signs([("x", x)], 0.25)
    optimizer.register_step_pre_hook(lambda *_: seen.append(x.item()))
    with optimizer.register_step_post_hook(lambda *_: seen.append(-x.item())):
        optimizer.step()
    optimizer.step()
    assert seen == [1, -0.75, 0.75]
    assert optimizer.state_dict() == {
        "state": {0: {"count": 2}},
        "param_groups": [{"param_names": ["x"], "lr": 0.25, "params": [0]}],
    }


def test_a_refused_load_changes_nothing():
    _, optimizer, parameters = training(wengert, "Adam", {"lr": 0.5})
    before = copy.deepcopy(optimizer.state_dict())
    with pytest.raises(ValueError, match="parameter groups"):
        optimizer.load_state_dict(wengert.optim.Adam(parameters).state_dict())
    assert optimizer.state_dict() == before


def test_closure_and_zeroing_in_place(t):
    x = t.ones(2, requires_grad=True)
    optimizer = t.optim.SGD([x], lr=1.0)
    with t.no_grad():
        assert optimizer.step(lambda: x.sum().backward() or "loss") == "loss"
    gradient = x.grad
    optimizer.zero_grad(set_to_none=False)
    assert (x.tolist(), x.grad is gradient, gradient.tolist()) == ([0, 0], True, [0, 0])


@pytest.mark.parametrize(
    ("act", "kind"),
    [
        (lambda t, x: t.optim.SGD(x), TypeError),
        (lambda t, x: t.optim.SGD([]), ValueError),
        (lambda t, x: t.optim.SGD([1.0]), TypeError),
        (lambda t, x: t.optim.SGD([x * 2]), ValueError),
        (lambda t, x: t.optim.SGD([{"params": x}, {"params": x}]), ValueError),
        (lambda t, x: t.optim.SGD([x], lr=-1), ValueError),
        (lambda t, x: t.optim.SGD([x], nesterov=True), ValueError),
        (lambda t, x: t.optim.Adam([x], betas=(0.9, 1.0)), ValueError),
    ],
)
def test_bad_arguments_raise(t, act, kind):
    with pytest.raises(kind):
        act(t, t.ones(2, requires_grad=True))


def test_the_base_classes_have_no_update_rule(t):
    optimizer = t.optim.Optimizer([t.ones(1, requires_grad=True)], {"lr": 0.1})
    with pytest.raises(NotImplementedError):
        optimizer.step()
    with pytest.raises(NotImplementedError):
        t.optim.lr_scheduler.LRScheduler(optimizer)


def test_a_flag_given_as_text_is_refused_only_where_it_would_be_misread():
    parameters = [wengert.ones(1, requires_grad=True)]
    assert wengert.optim.Adam(parameters, amsgrad="True").defaults["amsgrad"]
    with pytest.raises(TypeError, match="'amsgrad' must be True or False"):
        wengert.optim.Adam(parameters, amsgrad="False")


def test_hooks_run_once_around_a_step_that_calls_its_bases(t):
    class Logged:
        def step(self, closure=None):
            seen.append("step")
            return super().step(closure)

    class Mixed(Logged, t.optim.Adamax):
        pass

    module, seen = sys.modules[f"{t.__name__}.optim.optimizer"], []
    optimizer = Mixed([t.ones(1)])
    optimizer.register_step_pre_hook(lambda *_: seen.append("own pre"))
    optimizer.register_step_post_hook(lambda *_: seen.append("own post"))
    with (
        module.register_optimizer_step_pre_hook(lambda *_: seen.append("pre")),
        module.register_optimizer_step_post_hook(lambda *_: seen.append("post")),
    ):
        optimizer.step()
    if t is not wengert:  # there they run again if the base has had an instance of its own
        seen = sorted(set(seen), key=seen.index)
    assert seen == ["pre", "own pre", "step", "own post", "post"]


def test_a_compiled_step_follows_a_global_hook():
    step, seen = wengert.compile(training(wengert, "SGD", {})[0], fullgraph=True), []
    x = wengert.ones(2, dtype=wengert.float64)
    for _ in range(2):
        step(x)
        with wengert.optim.optimizer.register_optimizer_step_post_hook(lambda *_: seen.append(1)):
            step(x)
        step(x)
    assert (seen, step.report().replays >= 3) == ([1, 1], True)


def test_hooks_and_setstate_see_a_state_dict_pass(t):
    module, seen = sys.modules[f"{t.__name__}.optim.optimizer"], []

    class Custom(t.optim.Optimizer):
        def __setstate__(self, state):
            super().__setstate__(state)
            seen.append(self.param_groups[0]["lr"])

        @module._use_grad_for_differentiable
        def step(self):
            return t.is_grad_enabled()

    optimizer = Custom([t.ones(1)], {"lr": 1, "differentiable": False})
    optimizer.register_state_dict_pre_hook(lambda _: seen.append("second"))
    optimizer.register_state_dict_pre_hook(lambda _: seen.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda _, state: {"inner": state})
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state["inner"])
    optimizer.register_load_state_dict_post_hook(lambda _: seen.append("loaded"))
    optimizer.load_state_dict(optimizer.state_dict())
    assert (seen, optimizer.step()) == (["first", "second", 1, "loaded"], False)


def muon_steps(t, gradient, compiled=False, **options):
    weight = t.ones(gradient.shape, requires_grad=True)
    optimizer = t.optim.Muon([weight], 0.5, **options)
    step = t.compile(optimizer.step, fullgraph=True) if compiled else optimizer.step
    for scale in (1, -0.2, 3, 1):
        weight.grad = t.tensor(gradient * scale)
        step()
    return array(weight)


@pytest.mark.parametrize(
    "options", [{}, {"nesterov": False, "momentum": 0.1, "adjust_lr_fn": "match_rms_adamw"}]
)
def test_muon_matches_pytorch_to_the_digits_of_its_bfloat16(torch, options):
    gradient = np.random.RandomState(0).randn(6, 3).astype("float32")
    ours = muon_steps(wengert, gradient, **options)
    np.testing.assert_allclose(ours, muon_steps(torch, gradient, **options), atol=0.05)
    np.testing.assert_allclose(muon_steps(wengert, gradient, True, **options), ours, atol=1e-5)


def test_muon_applies_its_polynomial_to_the_singular_values():
    gradient = np.random.RandomState(0).randn(3, 6).astype("float32")
    u, s, vh = np.linalg.svd(gradient / np.linalg.norm(gradient), full_matrices=False)
    for _ in range(5):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    found = muon_steps(wengert, gradient, weight_decay=0, momentum=0)
    np.testing.assert_allclose(found, 1 - u * s @ vh, atol=1e-4)  # two of the steps cancel
    with pytest.raises(ValueError, match="only supports 2D"):
        wengert.optim.Muon([wengert.ones(2)])
