"""Observers, and the other modes that belong to one thread."""

import contextlib
import threading

import pytest

import wengert
from wengert._core import dispatch, sweep
from wengert._core.observers import Observer
from wengert._core.state import process


class Log(Observer):
    def __init__(self):
        self.events = []

    def computed(self, op, args, params, out):
        self.events.append(f"{op.name} gave {out.grad_fn and out.grad_fn.name()}")

    def wrote(self, op, args, params):
        self.events.append(f"{op.name} wrote")

    def finished(self, op, args, params, out):
        self.events.append(f"{op.name} finished {out.grad_fn and out.grad_fn.name()}")

    def will_read_values(self, tensor, how):
        self.events.append(how)


def test_an_op_is_reported_before_it_has_its_node_and_after():
    x, y = wengert.ones((), requires_grad=True), wengert.zeros(())
    with Log() as log:
        y.copy_(x.sin()).item()
    x.cos()
    assert log.events == [
        "sin gave None",
        "sin finished SinBackward0",
        "copy wrote",
        "copy finished CopyBackwards",
        "item()",
    ]


def test_observers_may_stop_in_any_order():
    x, first, second = wengert.ones(()), Log(), Log()
    first.start()
    second.start()
    x.sin()
    first.stop()
    x.cos()
    second.stop()
    assert (len(first.events), len(second.events)) == (2, 4)
    assert not process.modes


def test_each_observer_hears_that_a_sweep_has_ended_even_if_another_raises():
    class Ending(Observer):
        def swept(self, found):
            ended.append(self)
            raise KeyError

    ended, loss = [], wengert.ones((), requires_grad=True).sin()
    with Ending() as outer, Ending() as inner, pytest.raises(KeyError):
        loss.backward()
    assert ended == [outer, inner]


def inside(context):
    def run(wait):
        with context():
            wait()

    return run


def in_a_transform(wait):
    wengert.vmap(lambda x: (wait(), x)[1])(wengert.ones(2))


def in_a_recording(wait):
    with contextlib.suppress(RuntimeError):  # waiting cannot be replayed
        wengert.compile(wait, fullgraph=True)()


MODES = {
    "inference_mode": inside(wengert.inference_mode),
    "detect_anomaly": inside(wengert.autograd.detect_anomaly),
    "record": inside(wengert.record),
    "observer": inside(Log),
    "vmap": in_a_transform,
    "compile": in_a_recording,
}


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_in_another_thread_leaves_this_one_on_the_fast_paths(mode, monkeypatch):
    entered, done = threading.Barrier(2), threading.Barrier(2)
    other = threading.Thread(target=MODES[mode], args=(lambda: (entered.wait(), done.wait()),))
    w = wengert.ones(3, requires_grad=True)
    optimizer, compiled = wengert.optim.SGD([w], lr=0.25), wengert.compile(lambda x: x * 2)
    other.start()
    entered.wait()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(dispatch, "_slow_path", None)
            patch.setattr(sweep, "rule_values", None)  # which a sweep on tensors calls
            patch.setattr(optimizer, "_step_on_tensors", None)
            (w * w).relu().view(3, 1).sum().backward()
            optimizer.step()
        assert w.tolist() == [0.5] * 3
        assert not (w * 2).is_inference()
        assert [compiled(w.detach()).tolist() for _ in range(2)] == [[1] * 3] * 2
        assert compiled.report().replays == 1
    finally:
        done.wait()
        other.join()
    assert not process.modes


def test_a_dual_level_holds_in_every_thread(t):
    forward_ad, found = t.autograd.forward_ad, []
    with forward_ad.dual_level():
        x = forward_ad.make_dual(t.tensor(3.0), t.tensor(1.0))
        other = threading.Thread(target=lambda: found.append(x * x))
        other.start()
        other.join()
        assert forward_ad.unpack_dual(found[0]).tangent.item() == 6
