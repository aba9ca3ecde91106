import itertools

import pytest

from wengert._compiler.loops import loop, training
from wengert._compiler.loops.step import NOT_RUN
from wengert._compiler.report import Report
from wengert._core.state import process


@pytest.fixture(autouse=True)
def no_loops_left(monkeypatch):
    monkeypatch.setattr(training, "_loops", {})
    monkeypatch.setattr(process, "on_training", None)


@pytest.fixture
def fake_step(monkeypatch):
    """A `Step` that calls the body, or declines to, as its `pattern` says."""

    class FakeStep:
        pattern, limit, all_calls = (True,), float("inf"), 0

        def __init__(self, title):
            self.has_given_up, self.calls, self.runs = False, 0, itertools.cycle(self.pattern)

        def run(self, body):
            assert not self.has_given_up
            if not next(self.runs):
                return NOT_RUN
            self.calls += 1
            FakeStep.all_calls += 1
            self.has_given_up = self.calls >= self.limit
            return body()

        def report(self):
            return Report(self.calls, 0, 0, 0, ("it gave up",) * self.has_given_up, (), 0, ())

    # Like the real one, it is left out of tracebacks for the place of its file.
    FakeStep.run.__code__ = FakeStep.run.__code__.replace(co_filename=loop.__file__)
    monkeypatch.setattr(loop, "Step", FakeStep)
    return FakeStep
