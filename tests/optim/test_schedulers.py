"""Schedules against PyTorch's, also when resumed from either library's state."""

import copy

import pytest

import wengert

pytestmark = pytest.mark.filterwarnings("ignore:::torch", "ignore:Detected call of")

SCHEDULES = [
    "StepLR(o, 3, 0.5)",
    "MultiStepLR(o, [2, 5, 5])",
    "ExponentialLR(o, 0.9)",
    "ConstantLR(o, 0.5, 3)",
    "LinearLR(o, 0.2, 0.8, 4)",
    "PolynomialLR(o, 9, 2)",
    "CosineAnnealingLR(o, 4, 0.01)",
    "CosineAnnealingWarmRestarts(o, 2, 2, 0.01)",
    "LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: e])",
    "MultiplicativeLR(o, lambda e: 0.9)",
    "CyclicLR(o, 0.1, [0.5, 0.9], 2, 3, 'triangular2')",
    "CyclicLR(o, 0.1, 0.5, 2, mode='exp_range', gamma=0.9, cycle_momentum=False)",
    "CyclicLR(o, 0.1, 0.5, 2, scale_fn=lambda cycle: 1 / cycle)",
    "OneCycleLR(o, [1.0, 0.5], 14)",
    "OneCycleLR(o, 1.0, epochs=3, steps_per_epoch=5, anneal_strategy='linear', three_phase=True)",
    "ChainedScheduler([LinearLR(o), ExponentialLR(o, 0.9), StepLR(o, 4)])",
    "SequentialLR(o, [LinearLR(o, 0.1, 1, 3), CosineAnnealingLR(o, 5), StepLR(o, 2)], [3, 8])",
    "swa.SWALR(o, [0.05, 0.5], 8)",
    "swa.SWALR(o, 0.05, 3, 'linear')",
    "swa.SWALR(o, 0.05, 0)",
    "ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=[0.002, 0])",
    "ReduceLROnPlateau(o, 'max', 0.5, 0, 0.3, 'abs')",
]


def made(t, text, kind):
    groups = [{"params": t.ones(1, requires_grad=True), "lr": lr} for lr in (0.1, 0.3)]
    optimizer = t.optim.SGD(groups, momentum=0.5) if kind == "SGD" else t.optim.Adam(groups)
    return optimizer, eval(
        text, {**vars(t.optim.lr_scheduler), "swa": t.optim.swa_utils, "o": optimizer}
    )


def course(optimizer, scheduler, epochs):
    seen = []
    for epoch in epochs:
        for group in optimizer.param_groups:
            seen += [group["lr"], group.get("momentum") or group["betas"][0]]
        optimizer.step()
        scheduler.step(*[abs(epoch - 3) / 4] * ("Plateau" in type(scheduler).__name__))
        seen += scheduler.get_last_lr()
    return seen


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("text", SCHEDULES)
def test_schedules_match_pytorch_and_resume_across_libraries(torch, text, kind):
    wanted = course(*made(torch, text, kind), range(13))
    for first, second in ((wengert, wengert), (torch, wengert), (wengert, torch)):
        before, after = made(first, text, kind), made(second, text, kind)
        seen = course(*before, range(6))
        for old, new in zip(before, after, strict=True):
            new.load_state_dict(copy.deepcopy(old.state_dict()))
        assert seen + course(*after, range(6, 13)) == pytest.approx(wanted, 1e-12, 1e-15)


def test_a_subclass_and_fractional_epochs(t):
    class Halving(t.optim.lr_scheduler._LRScheduler):
        def get_lr(self):
            return [base / 2**self.last_epoch for base in self.base_lrs]

    optimizer, restarts = made(t, "CosineAnnealingWarmRestarts(o, 2, 2)", "SGD")
    restarts.step(4.0)
    assert restarts.get_last_lr() == pytest.approx([0.05, 0.15])
    Halving(optimizer).step()
    assert optimizer.param_groups[1]["lr"] == 0.15


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("StepLR(None, 2)", TypeError),
        ("StepLR(o, 2, last_epoch=3)", KeyError),
        ("OneCycleLR(o, 1.0)", ValueError),
        ("LambdaLR(o, [abs])", ValueError),
        ("SequentialLR(o, [ConstantLR(o)], [2])", ValueError),
        ("ReduceLROnPlateau(o, factor=2)", ValueError),
    ],
)
def test_bad_arguments_raise(t, text, error):
    with pytest.raises(error):
        made(t, text, "SGD")


def test_a_step_before_the_optimizers_gets_one_warning(t):
    _, early = made(t, "StepLR(o, 2)", "SGD")
    optimizer, in_order = made(t, "StepLR(o, 2)", "SGD")
    optimizer.step()
    with pytest.warns(UserWarning, match="before `optimizer.step") as caught:
        [scheduler.step() for scheduler in (early, early, in_order)]
    assert [each.filename for each in caught] == [__file__]
