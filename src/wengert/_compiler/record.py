"""Making a recording of one call, and finding out whether it can be replayed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

from wengert._compiler.capture.recorder import Request, StepRecorder
from wengert._compiler.capture.sym_numbers import unwrapped
from wengert._compiler.errors import FallbackReason, Unsupported
from wengert._compiler.gc_pause import no_collection
from wengert._compiler.python_source import GuardFailure, Replay
from wengert._compiler.replay.writer import Recording

REFUSED = GuardFailure("a call like this one could not be replayed")


class Attempt(NamedTuple):
    """With neither a recording nor a fallback, the call set up state, such as an optimizer's."""

    result: Any
    recording: Recording | None = None
    fallback: FallbackReason | None = None
    verdict: Replay | None = None  # gives REFUSED for calls that would be refused as this one was


@no_collection()  # a collection could also run anybody's code in the middle of the step
def attempt(request: Request, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Attempt:
    """Symbolic numbers must never get out into the user's variables, files or libraries.

    So the call first runs on plain numbers. Only if that changed nothing but tensors is it taken
    back, and run again on symbolic ones.
    """
    with closing(StepRecorder(request)) as recorder:
        result = recorder.run(args, kwargs)
        is_pure = recorder.safely(_is_pure, recorder)
        wants_symbols = request.changing or recorder.has_read_numbers
        if not (is_pure and wants_symbols) or recorder.tracer.asks_types:
            return _conclude(recorder, result, is_pure)
        recorder.rollback.restore()
    with closing(StepRecorder(request, symbolic=True)) as recorder:
        try:
            result = recorder.run(args, kwargs)
        except Exception:
            pass  # something needed a plain number
        else:
            if recorder.safely(_is_pure, recorder):
                concluded = _conclude(recorder, result, True)
                if concluded.fallback in (None, recorder.specialization):
                    return concluded._replace(result=unwrapped(result))
        recorder.rollback.restore()
        # The first run may have stored numbers equal to the old ones, and so this one symbols.
        for watch in recorder.guards.changes():
            if watch.restore is not None:
                watch.restore()
    with closing(StepRecorder(request)) as recorder:
        result = recorder.run(args, kwargs)
        return _conclude(recorder, result, recorder.safely(_is_pure, recorder))


def _is_pure(recorder: StepRecorder) -> bool:
    """False if the call set up the library's state. Any other change to Python's is refused."""
    changed = recorder.guards.changes()
    for watch in changed:
        if watch.owner not in recorder.guards.declared:
            raise Unsupported(
                f"it changes `{watch.path}`, which lives outside it",
                "Return the value and store it outside, or keep it in a tensor changed in place",
                recorder.tracer.stores.get(watch.path.rpartition(".")[2], watch.site),
            )
    return not changed


def _conclude(recorder: StepRecorder, result: Any, is_pure: bool) -> Attempt:
    if recorder.specialization is not None and not recorder.request.may_specialize:
        recorder.fall_back(*recorder.specialization)
    recorder.safely(recorder.tracer.finish)
    make: Callable[..., Recording] = Recording
    recording = recorder.safely(make, recorder, result) if is_pure else None
    if recorder.fallback is None:
        return Attempt(result, recording)
    recorder.source.body = [f"return {recorder.source.constant(REFUSED)}"]
    return Attempt(result, None, recorder.fallback, recorder.source.function())
