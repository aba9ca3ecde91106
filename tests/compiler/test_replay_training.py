"""A compiled step does what the eager one does, as its modules and optimizers change."""

import copy

import pytest

import wengert
from wengert import nn

from compiler.scenarios import assert_replays, data, held, network, training_step

NATIVE = []
native = NATIVE.append


@native
def a_layers_class_is_patched(compile):
    layer, seen = nn.ReLU(), []
    f = compile(lambda x: layer(x))
    with pytest.MonkeyPatch.context() as patch:
        seen += [f(data(i, 5)) for i in range(3)]
        patch.setattr(nn.ReLU, "forward", nn.Tanh.forward)
        return seen, f(data(0, 5))


@native
def distributions_begin_to_validate(compile):
    f = compile(lambda x: wengert.distributions.Normal(0.0, x).variance)
    wengert.distributions.Distribution.set_default_validate_args(False)
    seen = [f(-wengert.ones(1)) for _ in range(3)]
    wengert.distributions.Distribution.set_default_validate_args(True)
    seen += [f(wengert.ones(1)) for _ in range(3)]
    assert not hasattr(f, "report") or f.report().recordings == 2
    return seen


@native
def a_schedule_clipping_and_accumulation(compile):
    net, seen = network(), []
    optimizer = wengert.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    schedule = wengert.optim.lr_scheduler.OneCycleLR(optimizer, 0.5, total_steps=30)

    @compile
    def step(x, update):
        net(x).pow(2).mean().backward()
        if update:
            nn.utils.clip_grad_norm_(net.parameters(), 0.1)
            optimizer.step()
            optimizer.zero_grad()

    for i in range(60):
        seen.append(step(data(i, 4, 3), i % 3 == 2))
        if i % 3 == 2:
            schedule.step()
    assert not hasattr(step, "report") or step.report().recordings == 4
    return list(net.parameters())


@native
def a_module_changes_in_every_way(compile):
    net, seen = network(nn.BatchNorm1d(2), nn.LeakyReLU(0.1)), []
    optimizer = wengert.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    step = compile(training_step(net, optimizer))
    changes = [
        net.eval,
        lambda: setattr(net[2], "negative_slope", 0.5),
        lambda: net[0].weight.requires_grad_(False),
        lambda: setattr(net[4], "bias", nn.Parameter(data(9, 1))),
        lambda: setattr(net[4].weight, "data", data(8, 1, 2)),
        lambda: net[3].register_forward_hook(lambda module, args, out: out * 2),
        lambda: net[4].weight.register_hook(lambda g: g * 3),
        lambda: net.append(nn.Sigmoid()),
        lambda: optimizer.param_groups[0].update(momentum=0.5),
    ]
    for change in changes:
        seen += [step(data(i, 4, 3)) for i in range(3)]
        change()
    return seen, step(data(0, 4, 3)), dict(net.state_dict()), net[4].bias.grad


@native
def state_is_loaded(compile):
    net, seen = network(), []
    optimizer = wengert.optim.Adam(net.parameters(), lr=0.1)
    step = compile(training_step(net, optimizer))
    for i in range(10):
        if i == 4:
            saved = copy.deepcopy([net.state_dict(), optimizer.state_dict()])
        if i == 7:
            net.load_state_dict(saved[0])
            optimizer.load_state_dict(saved[1])
        seen.append(step(data(i, 4, 3)))
    return seen, optimizer.state_dict()["state"]


@native
def the_step_reads_the_learning_rate_itself(compile):
    w, seen = data(0, 2).requires_grad_(), []
    optimizer = wengert.optim.SGD([w], lr=0.1)

    @compile
    def step():
        optimizer.zero_grad()
        (w * w).sum().backward()
        optimizer.step()
        return w.detach() * optimizer.param_groups[0]["lr"]

    for optimizer.param_groups[0]["lr"] in held(0.1, 0.2):
        seen.append(step())
    return seen


@native
def updates_by_hand(compile):
    a, b, c = (data(i, 2).requires_grad_() for i in range(3))

    @compile
    def step():
        nonlocal a
        (a * b * c).sum().backward()
        with wengert.no_grad():
            a -= 0.1 * a.grad
        b.data -= 0.1 * b.grad.data
        c.data = c.data - 0.1 * c.grad
        a.grad = None
        b.grad.zero_()

    old = []
    for _ in range(6):
        old.append(c.data)
        step()
    return a, b, c, a.grad, b.grad, c.grad, old, a._version


@native
def writes_spoil_graphs_made_outside(compile):
    w, seen = data(0, 2).requires_grad_(), []
    shrink = compile(wengert.no_grad()(lambda: w.mul_(0.5)))
    for _ in range(3):
        y = (w * w).sum()
        seen.append(shrink() is w)
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            y.backward()
    return seen, w


@native
def a_returned_loss_refuses_a_second_sweep(compile):
    net = network()
    step = compile(training_step(net, wengert.optim.SGD(net.parameters(), lr=0.1)))
    for i in range(3):
        with pytest.raises(RuntimeError, match="a second time"):
            step(data(i, 4, 3)).backward()
    return list(net.parameters())


@native
def a_checkpoint_draws_the_same_dropout_mask_again(compile):
    @compile
    def f(x):
        y = wengert.utils.checkpoint.checkpoint(nn.functional.dropout, x * x, use_reentrant=False)
        return y.detach(), wengert.autograd.grad(y.sum(), x)

    wengert.manual_seed(0)
    return [f(data(i, 20).requires_grad_()) for i in range(4)]


@pytest.mark.parametrize("scenario", NATIVE)
def test_replays_and_matches_eager(scenario):
    assert_replays(scenario)
