"""Making a recording of one segment. Its effects count only once all of it is known to replay."""

from __future__ import annotations

import functools
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from wengert._compiler.capture.recorder import StepRecorder
from wengert._compiler.capture.rollback import Rollback
from wengert._compiler.errors import (
    FallbackReason,
    GraphBreak,
    Restart,
    StepFailed,
    Stop,
    Unsupported,
)
from wengert._compiler.gc_pause import no_collection
from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import LIVES, SeenValues, SymFloat
from wengert._compiler.interpreter.frames import CallPath, Frame, call_through
from wengert._compiler.interpreter.machine import Unread
from wengert._compiler.interpreter.operations import NULL
from wengert._compiler.python_source import GuardFailure, Replay, listed
from wengert._compiler.replay import verify
from wengert._compiler.replay.objects import ObjectWriter
from wengert._compiler.replay.recording import Recording, Request
from wengert._compiler.replay.writer import ReplayWriter
from wengert._compiler.segments import Break, Start
from wengert._compiler.tracing import polyfills
from wengert._compiler.tracing.tracer import Tracer
from wengert._core import dtypes
from wengert._core.source_location import line_of, user_site
from wengert._core.state import NO_GRAD, modes_changed, process, thread
from wengert._core.tensor import Tensor

REFUSED = GuardFailure("a call like this one could not be replayed")
MAX_RESTARTS = 24
# After so many recordings that held for one value and never saw it again, the operation that
# needs the value becomes opaque. Where it cannot, the step runs eagerly after so many.
_SPECIALIZED_TO_BREAK, _MAX_SPECIALIZED = 3, 8
# The interpreter has about so many real frames for each one of the step's.
_FRAMES_PER_CALL, _USUAL_DEPTH = 6, 1000
_FEW_BREAKS, _OPS_PER_BREAK = 3, 10

# A segment may leave these changed. Other modes, such as a transform, must end within it.
_GRAD_MODES = ("grad_depth", "grad_floor", "inferring", "overrides_disabled")


def request_for(
    function: Any, title: str, compile_backward: Any, checks: bool, limits: bool
) -> Request:
    root = CallPath(None, None, 0)
    return Request(function, title, root, SeenValues(), compile_backward, checks, limits, 0)


class Attempt(NamedTuple):
    """With a fallback, nothing has happened, and the caller must run the segment eagerly."""

    result: Any = None
    computed: tuple[Any, ...] = ()  # the new tensors and their numbers, which a check compares
    recording: Recording | None = None
    fallback: FallbackReason | None = None
    verdict: Replay | None = None  # gives REFUSED for calls that would be refused as this one was
    opaque_call: FallbackReason | None = None  # why the segment ends in a break
    steps: int = 0
    has_failed: bool = False  # whether the fallback is for an error, which the eager run may repeat
    outdates: bool = False  # whether the recordings that lead here should be made anew


def attempt(
    request: Request,
    start: Start,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    partly_eager: list[FallbackReason],
) -> Attempt:
    """`partly_eager` gets the reasons why tensor ops will run in opaque calls."""
    steps = 0
    opaque: dict[tuple[CallPath, int], str] = {}
    for restarts in range(MAX_RESTARTS + 1):
        with (
            _deeper_recursion(),
            no_collection(),  # a collection could also run anybody's code in mid-step
            closing(StepRecorder(request.seen)) as recorder,
            closing(Tracer(recorder, request.root, opaque, request.limits_python)) as tracer,
        ):
            try:
                if restarts == MAX_RESTARTS:
                    raise Unsupported("too much of it is opaque")
                segment = _Segment(request, start, tracer, partly_eager)
                found = _with_room_for_frames(segment.record, args, kwargs)
                return found._replace(steps=steps + tracer.steps, outdates=segment.is_outdated)
            except Restart:
                recorder.rollback.restore()
            except (Stop, Exception) as error:
                if recorder.is_committed:
                    raise
                recorder.rollback.restore()
                return _refusal(recorder, error)._replace(steps=steps + tracer.steps)
            except BaseException:
                recorder.rollback.restore()
                raise
            steps += tracer.steps
    raise AssertionError


def _refusal(recorder: StepRecorder, error: BaseException) -> Attempt:
    is_deep = isinstance(error, RecursionError)
    reason = "its objects nest too deep" if is_deep else f"recording it failed with {error!r}"
    stop = error if isinstance(error, Stop) else Unsupported(reason)
    recorder.state.finish()
    recorder.source.body = [f"return {recorder.source.constant(REFUSED)}"]
    verdict, has_failed = recorder.source.function(), isinstance(stop, StepFailed)
    return Attempt(fallback=_reason_of(stop), verdict=verdict, has_failed=has_failed)


class _Segment:
    def __init__(
        self, request: Request, start: Start, tracer: Tracer, partly_eager: list[FallbackReason]
    ) -> None:
        self.request, self.start, self.tracer = request, start, tracer
        self.recorder, self.state, self.source = tracer.recorder, tracer.state, tracer.source
        self.partly_eager = partly_eager
        self.is_outdated = False
        self.modes = {name: getattr(thread, name) for name in _GRAD_MODES}

    def record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Attempt:
        tracer, recorder, request = self.tracer, self.recorder, self.request
        recorder.site = lambda: user_site() if tracer.frame is None else tracer.frame.site()
        recorder.breaks_to_specialize = lambda: (
            request.unused_specialized >= _SPECIALIZED_TO_BREAK and tracer.is_at_own_op()
        )
        recorder.guard_modes()
        other_modes, result, stop = _other_modes(), None, None
        try:
            recorder.start()
            thread.recorder = tracer
            result = self._run(args, kwargs)
        except GraphBreak as raised:
            stop = raised.with_traceback(None)
        except BaseException as error:
            if not tracer.is_expected(error):
                raise
            raise StepFailed(f"it raised {error!r} only while it was recorded") from None
        finally:
            recorder.stop()
            thread.recorder, tracer.frame = None, None
        if tracer.lost is not None:
            raise Unsupported(f"a generator ends, and {tracer.lost.reason}", site=tracer.lost.site)
        if stop is not None:
            self._settle(stop)
        for frame in tracer.suspended:  # Python must run it, to end it at the right time
            caller, what = frame.path.caller, "a generator stays suspended"
            place = caller, frame.path.called_at
            if caller is None or caller.program is None or place in tracer.opaque:
                raise Unsupported(what, site=frame.site())
            tracer.opaque[caller, frame.path.called_at] = what
            raise Restart
        if other_modes != _other_modes():
            if stop is not None:
                raise Unsupported(f"{stop.reason} while a mode is on", stop.cure, stop.site)
            raise Unsupported("it leaves a mode or the default dtype changed", "Set that outside")
        if recorder.specialization is not None and request.unused_specialized >= _MAX_SPECIALIZED:
            raise Unsupported(*recorder.specialization)

        with closing(ReplayWriter(tracer, request)) as writer:
            return self._write(writer, result, stop)

    def _write(self, writer: ReplayWriter, result: Any, stop: GraphBreak | None) -> Attempt:
        objects, tracer, recorder, request = (
            writer.objects,
            self.tracer,
            self.recorder,
            self.request,
        )
        returned = objects.expression(result) if stop is None else self._break(stop, objects)
        self._write_modes(objects)
        recording, is_break = None, stop is not None
        writer.write(returned, is_entry=self.start.frames is None, is_break=is_break)
        if self.start.recordings or not self.state.adds_keys():  # or it will hardly fit again
            recording = Recording(recorder, tracer.steps, writer.outline())
        if recording is not None and request.checks:
            paths = [each.path for each in recorder.outside.values()]
            has_effects = is_break or bool(objects.stores)
            eagerly = functools.partial(_reference, request, self.start, has_effects)
            recording.replay = verify.checked(recording.replay, eagerly, request.title, paths)
        recorder.rollback, recorder.is_committed = Rollback(), True  # nothing is taken back now
        result, computed = objects.commit(returned, is_break)
        call = None if stop is None else _reason_of(stop)
        return Attempt(result, computed, recording, opaque_call=call)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.start.frames is not None:
            return self._resume(self.start.frames(args), args)
        source, state, function = self.source, self.state, self.request.function
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        names = () if code is None else code.co_varnames[: code.co_argcount]
        names = names[hasattr(function, "__self__") :]
        paths = [*names[: len(args)], *[f"args[{n}]" for n in range(len(names), len(args))]]
        source.fail_if(f"len(args) != {len(args)}", "the number of arguments")
        keywords = f"[*kwargs] != {source.constant([*kwargs])}" if kwargs else "kwargs"
        source.fail_if(keywords, "the keywords")
        given = [state.read(f"args[{n}]", each, paths[n]) for n, each in enumerate(args)]
        named = {k: state.read(f"kwargs[{source.constant(k)}]", v, k) for k, v in kwargs.items()}
        if type(function) is types.FunctionType:
            state.constant(function, self.request.title)
        else:
            state.read(source.constant(function), function, self.request.title)
        return self.tracer.apply(function, tuple(given), named)

    def _resume(self, frames: list[Frame], values: tuple[Any, ...]) -> Any:
        state = self.state
        places = (f"args[{number}]" for number in range(len(values)))
        for frame in frames:
            state.scope(frame.globals)
            state.pin(next(places), frame.globals, "the globals")
            names, line = frame.program.names, line_of(frame.site())
            frame.locals = [Unread(next(places), x, names[n]) for n, x in enumerate(frame.locals)]
            frame.stack = [
                state.read(next(places), x, f"a value of line {line}") for x in frame.stack
            ]
        self.tracer.frame = frames[-1]
        value = state.read(next(places), values[-1], f"the result of a call in line {line}")
        if type(value) is SymFloat:
            value._changes = True
        error = None
        for frame in reversed(frames):
            frame.stack.append(value)
            try:
                value, error = self.tracer.enter(frame, error), None
            except BaseException as raised:
                if frame is frames[0] or not self.tracer.is_expected(raised):
                    raise
                error = raised  # its caller may have a handler
            self._reconsider(frame)
        return value

    def _reconsider(self, frame: Frame) -> None:
        """A function that has turned out to be mostly breaks is better called whole."""
        path, caller = frame.path, frame.caller
        ops = path.ops + self.recorder.builder.ops
        is_scattered = path.breaks >= _FEW_BREAKS and ops < _OPS_PER_BREAK * path.breaks
        if (
            is_scattered
            and not path.has_graph
            and caller is not None
            and caller.at not in caller.path.opaque
        ):
            caller.path.opaque[caller.at] = f"it calls {frame.program.code.co_qualname}()"
            self.is_outdated = True

    def _settle(self, stop: GraphBreak) -> None:
        """Unless the operation can run as it stands, start again with one marked as opaque."""
        frame, must_restart = stop.frame, stop.has_begun
        while frame is not None and frame.caller is not None and self._is_foreign(frame):
            frame, must_restart = frame.caller, True
        if frame is None:
            raise Unsupported(stop.reason, stop.cure, stop.site)
        if stop.skips_ops:
            self.partly_eager.append(_reason_of(stop))
        if frame is not stop.frame:
            callee = stop.frame
            while callee.caller is not frame:
                callee = callee.caller
            stop.reason = f"it calls {callee.program.code.co_qualname}()"
        if frame is not stop.frame or stop.lasts:
            frame.path.opaque[frame.at] = stop.reason
        elif must_restart:
            self.tracer.opaque[frame.path, frame.at] = stop.reason
        if must_restart:
            raise Restart

    def _is_foreign(self, frame: Frame) -> bool:
        """Such as logging. It has nothing to gain from being followed, and so is opaque whole."""
        if frame.ops_before != self.recorder.builder.ops or not frame.path.is_users:
            return False
        has_tensors = any(issubclass(type(each), Tensor) for each in frame.locals)
        return not has_tensors and not kinds.uses_wengert(frame.globals)

    def _break(self, stop: GraphBreak, objects: ObjectWriter) -> str:
        frames, constant = [stop.frame], self.source.constant
        while frames[0].caller is not None:
            frames.insert(0, frames[0].caller)
        values = []
        for frame in frames:
            values.append(constant(frame.globals))
            program = frame.program
            live = program.live_locals[frame.at]
            for slot, value in enumerate(frame.locals):
                is_kept = live >> slot & 1 or not _can_be_dropped(value, self.tracer)
                values.append(objects.expression(value if is_kept else NULL))
            values += map(objects.expression, frame.stack)
        last = frames[-1]
        if last.at not in last.path.resumptions:
            for each in frames:
                each.path.breaks += 1
                each.path.ops += self.recorder.builder.ops - max(each.ops_before, 0)
            layout = [(each.path, each.at, len(each.stack)) for each in frames]
            last.path.resumptions[last.at] = Start(functools.partial(_frames, layout))
        function, args, kwargs = stop.call
        named = listed(f"{constant(k)}: {objects.expression(v)}" for k, v in kwargs.items())
        parts = (
            *(constant(last.path.resumptions[last.at]), f"({listed(values)})"),
            *(constant(_trampoline(frames, function)), objects.expression(function)),
            *(f"({objects.listed(args)})", f"{{{named}}}"),
        )
        return f"{constant(Break)}({listed(parts)})"

    def _write_modes(self, objects: ObjectWriter) -> None:
        constant = self.source.constant
        for name, before in self.modes.items():
            if (now := getattr(thread, name)) != before:
                objects.stores.append(f"{constant(thread)}.{name} = {now}")
        if thread.inferring != self.modes["inferring"]:
            objects.stores.append(f"{constant(modes_changed)}()")
        if self.modes["grad_depth"] == NO_GRAD:  # `enable_grad` goes by it
            test = f"{constant(thread)}.grad_floor != {self.modes['grad_floor']}"
            self.source.fail_if(test, "grad mode")


def _with_room_for_frames(function: Callable[..., Attempt], *args: Any) -> Attempt:
    """CPython maps a small block of memory for its frames whenever one is full, and unmaps it on
    return. A loop whose calls cross that line would take twice as long. This frame is so large that
    it gets a block with room for all that follow."""
    return function(*args)


_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=70_000)


@contextmanager
def _deeper_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    if limit > _USUAL_DEPTH:  # the program has raised it, or another recording
        yield
        return
    sys.setrecursionlimit(limit * _FRAMES_PER_CALL)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _reason_of(stop: Stop) -> FallbackReason:
    return FallbackReason(stop.reason, stop.cure, stop.site or user_site())


def _trampoline(frames: list[Frame], function: Any) -> Any:
    """Python code and warnings can look further up the stack than the innermost frame."""
    if len(frames) == 1 or (
        type(function) is types.BuiltinFunctionType and function is not warnings.warn
    ):
        return frames[-1].trampoline()
    callers = [each for each in frames[:-1] if each.globals is not vars(polyfills)]
    return functools.partial(call_through, [each.trampoline() for each in (*callers, frames[-1])])


def _can_be_dropped(value: Any, tracer: Tracer) -> bool:
    """Of a local that is not read again. Others stay, as they may hold a file open."""
    kind = type(value)
    is_data = kind in LIVES or kind in kinds.ATOMS or issubclass(kind, Tensor)
    is_new = kind is not Unread and not tracer.is_outside(value)
    return is_data or (is_new and kind in (tuple, list, dict))


def _other_modes() -> tuple[object, ...]:
    observers = [each for each in thread.observers if type(each) is not StepRecorder]
    own = thread.levels, thread.saving_hooks, thread.tangents_muted, observers
    return *own, dtypes.get_default_dtype(), process.dual_level


def _frames(layout: list[tuple[CallPath, int, int]], values: tuple[Any, ...]) -> list[Frame]:
    frames: list[Frame] = []
    start = 0
    for path, at, depth in layout:
        assert path.program is not None
        end = start + 1 + len(path.program.names)
        frame = Frame(
            path, values[start], [*values[start + 1 : end]], frames[-1] if frames else None
        )
        frame.at, frame.stack, start = at, [*values[end : end + depth]], end + depth
        frames.append(frame)
    return frames


def _reference(
    request: Request, start: Start, has_effects: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    """What a replay is checked against: the function itself, or else a new recording."""
    if start.frames is None and not has_effects:
        return (result := request.function(*args, **kwargs)), result
    found = attempt(request._replace(unused_specialized=0), start, args, kwargs, [])
    if found.fallback is not None:
        raise RuntimeError(f"WENGERT_COMPILE=check: {request.title} replays, but {found.fallback}")
    return found.result, found.computed
