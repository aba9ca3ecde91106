"""An option that is given as text or None gets an error that names it."""

import inspect

import pytest

import wengert
from wengert import optim
from wengert.optim import lr_scheduler


def options_of(module, *but):
    classes = [c for c in vars(module).values() if inspect.isclass(c) and c.__name__ not in but]
    classes = list(dict.fromkeys(classes))
    return [
        pytest.param(each, option.name, wrong, id=f"{each.__name__}-{option.name}-{wrong}")
        for each in classes
        for option in list(inspect.signature(each).parameters.values())[1:]
        for wrong in ("1e-3", None)
        if option.name not in ("optimizer", "schedulers", "scale_mode", "adjust_lr_fn")
        and (wrong or not (option.default is None or isinstance(option.default, bool)))
    ]


def train(make):
    x = wengert.ones(1, 2, requires_grad=True)
    optimizer = make(x)

    def closure():
        optimizer.zero_grad()
        loss = x.square().sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    return x[0].tolist()


@pytest.mark.parametrize(("kind", "name", "wrong"), options_of(optim, "Optimizer", "FirstOrder"))
def test_optimizers(kind, name, wrong):
    def in_group(x):
        return kind([{"params": [x], name: wrong and "fast"}])

    for make in (lambda x: kind([x], **{name: wrong}), in_group):
        if wrong is None and name in ("weight_decay", "momentum", "dampening"):
            assert train(make) == train(lambda x: kind([x], **{name: 0}))
        else:
            with pytest.raises((TypeError, RuntimeError), match=rf"\b{name}\b"):
                train(make)


SCHEDULE = {
    "step_size": 2,
    "milestones": [2],
    "gamma": 0.5,
    "T_max": 3,
    "lr_lambda": abs,
    "T_0": 2,
    "base_lr": 0.1,
    "max_lr": 0.2,
    "epochs": 2,
    "steps_per_epoch": 5,
}


@pytest.mark.parametrize(("kind", "name", "wrong"), options_of(lr_scheduler, "ChainedScheduler"))
def test_schedulers(kind, name, wrong):
    optimizer = optim.SGD([wengert.ones(1, requires_grad=True)], 0.1)
    options = {n: SCHEDULE[n] for n in inspect.signature(kind).parameters if n in SCHEDULE}
    if kind is lr_scheduler.CyclicLR:
        options["mode"] = "exp_range"
    if kind is lr_scheduler.SequentialLR:
        options["schedulers"] = [lr_scheduler.ConstantLR(optimizer)] * 2
    if (kind, name, wrong) == (lr_scheduler.MultiStepLR, "milestones", None):
        assert kind(optimizer, None).get_last_lr() == [0.1]
        return
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        kind(optimizer, **options | {name: wrong and "fast"})


def test_the_rate_of_a_group_may_be_a_number_in_text():
    with pytest.warns(UserWarning, match="option 'lr' is the text '25e-2'"):
        assert train(lambda x: optim.SGD([{"params": [x], "lr": "25e-2"}])) == [0.5, 0.5]


def test_the_rate_may_be_set_after_the_optimizer_is_made():
    def make(x):
        optimizer = optim.SGD([x], lr=None)
        optimizer.param_groups[0]["lr"] = 0.25
        return optimizer

    assert train(make) == [0.5, 0.5]
