"""Which loops are compiled, and from which iteration on."""

import textwrap

import pytest

import wengert
from wengert._compiler.loops import loop, training
from wengert._compiler.loops.rewrite import compile_with_loops
from wengert._core.state import process


@pytest.fixture
def summary(fake_step, monkeypatch):
    """Runs a script, in which each `train()` makes one node. 100 iterations of one just pay."""
    monkeypatch.setattr(loop, "COMPILE_SECONDS", 59.5 * 2 * loop.NODE_SECONDS)
    monkeypatch.setattr(loop, "ELEMENT_SECONDS", loop.NODE_SECONDS / 1e4)
    w = wengert.tensor(1.0, requires_grad=True)

    def run(source, **variables):
        variables.update(wengert=wengert, w=w, train=lambda: w.sin().backward())
        variables.update(optimizer_step=lambda: process.on_training(()))
        source = textwrap.dedent(source).lstrip("\n")
        exec(compile_with_loops(source.encode(), "file.py", is_script=True), variables)
        text = training.summary(training.training_loops(), here="file.py")
        return text.replace("wengert: ", "").replace(" iterations ran natively", "").splitlines()

    return run


TOO_SHORT = "  it is too short to pay for compiling"


@pytest.mark.parametrize(
    "event",
    ["train()", "wengert.autograd.grad(w.sin(), w)", "wengert.func.grad(wengert.sin)(w.detach())"],
)
def test_a_long_loop_is_compiled_from_its_third_iteration(summary, event):
    assert summary(f"for i in range(200): {event}") == ["line 1: 198 of 200"]


def test_a_short_loop_stays_eager(summary):
    assert summary("for i in range(60): train()") == ["line 1: 0 of 60", TOO_SHORT]


def test_more_work_in_an_iteration_pays_sooner(summary):
    assert summary("for i in range(60): sum([w] * 20).backward()") == ["line 1: 58 of 60"]


def test_large_tensors_pay_sooner(summary):
    assert summary("for i in range(60): w.expand(10**5).sum().backward()") == ["line 1: 58 of 60"]


def test_loops_that_do_not_train(summary):
    found = summary("train()\nfor i in range(200): w.sin()")
    assert found == ["no training loop was found, so none was compiled"]


@pytest.mark.parametrize(
    "iterable", ["[0] * 200", "enumerate((0,) * 200)", "enumerate(zip(range(999), [0] * 200))"]
)
def test_known_lengths(summary, iterable):
    assert summary(f"for i in {iterable}: train()") == ["line 1: 198 of 200"]


def test_the_length_of_a_progress_bar(summary):
    bar = pytest.importorskip("tqdm").trange(200, disable=True)
    assert summary("for i in bar: train()", bar=bar) == ["line 1: 198 of 200"]


def test_the_users_objects_are_not_asked_for_a_length(summary):
    class Data(list):
        def __len__(self):
            pytest.fail("it was asked")

        def __iter__(self):
            yield from range(200)

    assert summary("for i in enumerate(data): train()", data=Data()) == ["line 1: 188 of 200"]


def test_the_batch_loop_is_compiled_and_the_epochs_count_toward_its_length(summary):
    source = """
        def epoch():
            for batch in (i for i in range(30)):
                train()
        for i in range(50):
            epoch()
    """
    assert summary(source) == ["line 2: 1,483 of 1,500"]


def test_an_epoch_loop_with_an_event_of_its_own(summary):
    source = """
        for epoch in range(50):
            train()
            for batch in range(30):
                train()
    """
    too_many = "  one iteration takes too many training steps"
    assert summary(source) == ["line 1: 0 of 50", too_many, "line 3: 1,483 of 1,500"]


def test_an_epoch_whose_batch_loop_is_not_rewritten(summary):
    found = summary("for epoch in range(50): [train() for _ in range(101)]")
    assert found == ["line 1: 0 of 50", "  one iteration takes too many training steps"]


def test_a_short_inner_loop_is_compiled_if_the_outer_has_no_events(summary):
    source = """
        for epoch in range(100):
            for batch in range(4):
                train()
    """
    assert summary(source) == ["line 2: 396 of 400"]


ACCUMULATION = """
    def accumulate():
        for part in range(4):
            train()
    for step in range(100):
        accumulate()
        optimizer_step()
"""


def test_gradient_accumulation_is_compiled_whole(summary):
    part = "line 2: counted as part of the loop at line 4"
    assert summary(ACCUMULATION) == [part, "line 4: 98 of 100"]


def test_the_inner_loop_takes_over_when_the_outer_gives_up(summary, fake_step):
    fake_step.limit = 5
    found = summary(ACCUMULATION)
    assert found == ["line 2: 5 of 400", "  it gave up", "line 4: 5 of 100", "  it gave up"]


def test_a_loop_that_begins_to_train_late(summary):
    source = """
        n = 0
        while n < 5300:
            n += 1
            if n > 5000:
                train()
    """
    assert summary(source) == ["line 2: 287 of 300"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f():\n for i in range(200): yield train()\nlist(f())", "its body has a `yield`"),
        ("\nfor i in range(200): train(), locals()", "its body uses `locals`"),
        ("class C:\n for i in range(200): train()", "it is in the body of a class"),
    ],
)
def test_a_loop_that_cannot_be_compiled_says_why(summary, source, reason):
    assert summary(f"pass\n{source.lstrip()}")[1:] == [f"  {reason}"]


def test_the_real_step_replays_and_trains_as_plain_code_does():
    pytest.importorskip("llvmlite")
    source = b"""if True:
        for i in range(5000):
            loss = ((w * x - 1) ** 2).sum()
            (gradient,) = wengert.autograd.grad(loss, w)
            w.data.sub_(1e-4 * gradient)
    """
    results = []
    for code in (source, compile_with_loops(source, "file.py", is_script=True)):
        w = wengert.zeros(3, dtype=wengert.float64, requires_grad=True)
        exec(code, {"wengert": wengert, "w": w, "x": wengert.arange(3.0)})
        results.append(w.detach())
    wengert.testing.assert_close(*results)
    (found,) = training.training_loops()
    assert found.step.report().replays > 4990
