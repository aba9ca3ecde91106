"""What a rewritten loop calls as it runs, and the choice of whether to compile it.

The choice rests on counts and never on a clock, so a seeded script gives the same bits each time.
"""

from __future__ import annotations

import contextlib
import operator
import sys
import threading
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, TypeVar

from wengert._compiler.interpreter.frames import hide_compiler_frames
from wengert._compiler.loops.step import Step
from wengert._core.state import tick

T = TypeVar("T")

# What a body function returns, unless it is the value of a `return`, in a tuple.
CONTINUE, BREAK = 0, 1
RETURN = 2

# Compiling costs so many seconds, and as much again as so many eager iterations.
COMPILE_SECONDS, COMPILE_ITERATIONS = 0.1, 40
NODE_SECONDS = 8e-6  # an eager op, and its rule in the sweep
ELEMENT_SECONDS = 3e-9  # what fusing saves for each number that gets a gradient
UNKNOWN_LENGTH = 8  # a loop with no length is taken to run this many times what it has so far
INLINE_ITERATIONS = 2  # these set up state, such as an optimizer's
IDLE_ITERATIONS = 100  # after so many without a training event, a loop is no longer watched
# The most training events in an iteration that is compiled whole: in its inner loops, and in all.
MAX_INNER_EVENTS, MAX_EVENTS = 16, 100

_SEQUENCES: tuple[Any, ...] = (range(0), [], ())
_SIZED = (*map(type, _SEQUENCES), *(type(iter(each)) for each in _SEQUENCES))
_returned = threading.local()


class Loop:
    """One loop of the source, over all the times that it runs. It is a constant of that code."""

    _is_inert_when_recorded = True  # a step that is being recorded finds `is_watched` False

    def __init__(self, file: str, line: int, body_lines: range, obstacle: str | None) -> None:
        self.is_watched = True  # while False, the loop calls nothing here
        self.file, self.line, self.body_lines = file, line, body_lines
        self.obstacle = obstacle  # why it cannot be compiled
        self.step: Step | None = None
        self.iterations = 0  # since it first trained, if it has
        self.has_own_events = False
        self._outers: Sequence[Loop] = ()  # around its last own event, the innermost first
        self._remaining = self._training_iterations = self._nodes = self._last_tick = 0
        self._is_sized, self._elements = False, 0
        self._events = self._inner_events = 0  # in this iteration

    def __reduce__(self) -> tuple[Any, ...]:
        return Loop, (self.file, self.line, self.body_lines, self.obstacle), {"is_watched": False}

    def begin(self, iterable: T) -> T:
        self._remaining = _known_length(iterable)
        self._is_sized = self._remaining > 0
        return iterable

    def next_is_compiled(self) -> bool:
        """Count the iteration that starts, and tell whether it should go to `run`."""
        self.iterations += 1
        if self.step is not None:
            return not self.step.has_given_up
        self._remaining = max(self._remaining - 1, 0)
        self._last_tick = tick()
        if self._events:
            self._events = self._inner_events = 0
            self._training_iterations += 1
            if self._should_compile():
                self.step = Step(f"the loop at {self.file}:{self.line}")
                for outer in self._outers:  # which will see no more of its events
                    outer.obstacle = outer.obstacle or "a loop inside it is compiled instead"
        elif not self._training_iterations and self.iterations > IDLE_ITERATIONS:
            self.is_watched, self._remaining = False, 0
        return self.step is not None

    def run(self, body: Callable[[], Any]) -> object:
        """CONTINUE, BREAK or RETURN. With anything else, the loop must run its own body."""
        assert self.step is not None
        try:
            outcome = self.step.run(body)
        except NameError as error:
            if not _is_unbound_local(error, body.__code__, sys._getframe(1).f_code):
                raise
            message = f"cannot access local variable {error.name!r} where it is not associated "
            unbound = UnboundLocalError(message + "with a value")
            try:
                raise unbound.with_traceback(error.__traceback__)
            finally:
                unbound.__context__ = error.__context__
        if type(outcome) is tuple:
            _returned.value = outcome[0]
            return RETURN
        return outcome

    def take_returned(self) -> object:
        return vars(_returned).pop("value")

    def trim_traceback(self) -> None:
        """Make the error that has just left `run` look as if the loop's own body had raised it."""
        error = sys.exception()
        assert error is not None
        hide_compiler_frames(error)
        first = error.__traceback__
        second = first and first.tb_next
        if first and second and _has_same_name(first.tb_frame.f_code, second.tb_frame.f_code):
            error.__traceback__ = second

    def note_event(self, outers: Sequence[Loop], elements: int) -> None:
        """A training event on so many numbers has happened, with this as the innermost loop."""
        self.has_own_events, self._outers = True, outers
        now = tick()
        for loop in (self, *outers):
            if loop.step is None:
                loop._elements += elements
                loop._count_event(now, is_own=loop is self)

    def covering_loop(self) -> Loop | None:
        """The outer loop that is compiled whole, or will be if that pays."""
        for outer in self._outers:
            has_given_up = outer.step is not None and outer.step.has_given_up
            if outer.has_own_events and outer.obstacle is None and not has_given_up:
                return outer
        return None

    def _count_event(self, now: int, is_own: bool) -> None:
        if not self._events and not self._training_iterations:
            self.iterations = 1
        if self.is_watched:
            self._nodes += (now - self._last_tick) // 2
        self.is_watched, self._last_tick = True, now
        self._events += 1
        self._inner_events += not is_own
        if self._inner_events > MAX_INNER_EVENTS or self._events > MAX_EVENTS:
            self.obstacle = self.obstacle or "one iteration takes too many training steps"

    def _should_compile(self) -> bool:
        if self.obstacle or not self.has_own_events or self.covering_loop():
            return False
        if self._training_iterations < INLINE_ITERATIONS:
            return False
        expected: float = self.iterations + self._remaining
        for outer in self._outers:
            if outer.obstacle is None and outer.step is None and not outer._training_iterations:
                return False  # the rest of its first iteration may have events of its own
            expected *= 1 + outer._remaining / outer.iterations
        if not self._is_sized and all(outer.iterations == 1 for outer in self._outers):
            expected *= UNKNOWN_LENGTH
        seconds = NODE_SECONDS * self._nodes / (self.iterations - 1)
        streaming = ELEMENT_SECONDS * self._elements / (self.iterations - 1)
        saved = (expected - COMPILE_ITERATIONS) * seconds + (expected - self.iterations) * streaming
        return saved > COMPILE_SECONDS and expected > COMPILE_ITERATIONS


def _known_length(iterable: Any) -> int:
    """0 where it is unknown. No code of the user's may run, which rules out a DataLoader."""
    kind = type(iterable)
    if kind is enumerate:
        return _known_length(iterable.__reduce__()[1][0])
    if kind is zip:
        return min(map(_known_length, iterable.__reduce__()[1]), default=0)
    if kind in _SIZED:
        with contextlib.suppress(OverflowError):
            return operator.length_hint(iterable)
    if kind.__name__.startswith("tqdm") and type(total := vars(iterable).get("total")) is int:
        return total
    return 0


def _has_same_name(code: CodeType, other: CodeType) -> bool:
    return (code.co_filename, code.co_qualname) == (other.co_filename, other.co_qualname)


def _is_unbound_local(error: NameError, body: CodeType, enclosing: CodeType) -> bool:
    """A local variable of the enclosing function is a free one in the body, with another error."""
    last = error.__traceback__
    assert last is not None
    while last.tb_next is not None:
        last = last.tb_next
    return error.name in enclosing.co_cellvars and _has_same_name(last.tb_frame.f_code, body)
