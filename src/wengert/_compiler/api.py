"""`wengert.compile`. A compiled function replays a recording, makes one, or runs eagerly."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import os
import sys
import types
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from wengert._compiler.errors import CompileWarning, FallbackReason
from wengert._compiler.gc_pause import no_collection
from wengert._compiler.python_source import GuardFailure, Replay
from wengert._compiler.report import Report
from wengert._core.source_location import depth_of_user, user_site
from wengert._core.state import process, thread

if TYPE_CHECKING:
    from wengert._compiler.replay.writer import Recording

P = ParamSpec("P")
R = TypeVar("R")

# So many recordings are kept, and may be made at once. Replays earn more, which replace old ones.
MAX_RECORDINGS = 32
REPLAYS_PER_RECORDING = 100
MAX_KEPT_BYTES = 1 << 30
# Each fallback is remembered with the state that led to it. After this many, nothing is recorded.
MAX_FALLBACKS = 4
# With so many recordings that hold for one value only and never saw it again, no more are made.
MAX_UNUSED_SPECIALIZED = 8
# A run that ends at a branch is lost time. Once calls run eagerly, such recordings are dropped.
MAX_WASTED_RUNS = 32
# How many values of an argument make it a run-time input. An int more often picks what to do.
_VALUES_TO_CHANGE = {"float": 2, "float64": 2, "int": 4}

_FIRST_CALL = GuardFailure("it had not been called before")
_SET_UP = GuardFailure("the call before set up an optimizer's state")

_DEBUGGED = (
    "a debugger or coverage tool is following Python's lines, which native code would skip",
    "Run without that tool to compile it",
)

_MODES = (None, "default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
_BACKENDS = (None, "inductor", "eager", "aot_eager", "cudagraphs")


if sys.version_info >= (3, 12):

    def _is_debugged() -> object:
        return sys.gettrace() or sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID)

else:
    _is_debugged = sys.gettrace


@overload
def compile(
    model: Callable[P, R],
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> CompiledFunction[P, R]: ...
@overload
def compile(
    model: None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Run a function or a module as native code: at best a whole step, with its `backward()`.

    The first call runs eagerly and is recorded. Later calls replay the recording while all that it
    depends on is unchanged, and record again if not. A call that cannot be replayed faithfully
    runs eagerly with one `CompileWarning`, or with `fullgraph` raises RuntimeError. With `disable`,
    every call is eager. `report()` on the result tells how the calls went.

    There is one backend with one way of working, and each shape gets a recording of its own,
    whatever `backend`, `mode`, `options` and `dynamic` say.
    """
    if mode not in _MODES:
        raise RuntimeError(f"Unrecognized mode={mode}, should be one of: {_listed(_MODES)}")
    if backend not in _BACKENDS:
        raise RuntimeError(
            f"Invalid backend: {backend!r}. wengert has only its own, which answers to the names "
            f"{_listed(_BACKENDS)}."
        )
    if mode is not None and options is not None:
        raise RuntimeError("Either mode or options can be specified, but not both.")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile() takes a function or a module, not {type(model).__name__}")
    # A module, which this layer does not know, wraps itself in another module.
    wrap = getattr(type(model), "_as_compiled", CompiledFunction)
    return wrap(model, fullgraph, disable)


def _listed(names: tuple[str | None, ...]) -> str:
    return ", ".join(filter(None, names))


class CompiledFunction(Generic[P, R]):
    """What `compile` returns. Attributes that it lacks are the wrapped function's."""

    _guarded_parts = ("_function",)  # inside another compiled step, it is just that function

    def __init__(self, function: Callable[P, R], fullgraph: bool, disable: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph, self._disable = function, fullgraph, disable
        self._title: str = getattr(function, "__name__", type(function).__name__)
        setting = _setting()
        self._is_off, self._checks = disable or setting == "off", setting == "check"
        self._latest: Replay = _never_called
        self._kept: list[Recording] = []  # the last used first
        self._verdicts: list[tuple[Replay, FallbackReason]] = []
        self._reasons: dict[str, str] = {}
        self._causes: collections.deque[str] = collections.deque(maxlen=2 * MAX_RECORDINGS)
        self._numbers: dict[int | str, set[str]] = collections.defaultdict(set)
        self._replays = self._recordings = self._eager_calls = self._credited = 0
        self._has_warned_debugger = False

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if process.modes and (thread.observers or thread.levels or process.dual_level):
            return self._call_in_mode(args, kwargs)  # type: ignore[no-any-return]
        if _is_debugged() and self._yields_to_debugger():
            return self._eagerly(args, kwargs, _here(*_DEBUGGED))  # type: ignore[no-any-return]
        result = self._latest(args, kwargs)
        if type(result) is GuardFailure:
            return self._call_after(result, args, kwargs)  # type: ignore[no-any-return]
        self._replays += 1
        return result  # type: ignore[no-any-return]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        is_method = instance is not None and inspect.isfunction(self._function)
        return types.MethodType(self, instance) if is_method else self

    def __getattr__(self, name: str) -> Any:
        if name == "_function":
            raise AttributeError(name)
        return getattr(self._function, name)

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"fullgraph": self._fullgraph, "disable": self._disable}
        return functools.partial(compile, **options), (self._function,)

    def report(self) -> Report:
        """How the calls so far went and why, and what a replay spends its time on."""
        numpy_calls, kernels, times = self._kept[0].work() if self._kept else (0, 0, ())
        counts = self._replays, self._recordings, self._eager_calls, numpy_calls
        return Report(*counts, tuple(self._reasons.values()), tuple(self._causes), kernels, times)

    def _call_in_mode(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if thread.recorder is not None:
            return self._function(*args, **kwargs)
        if thread.observers:  # which want to see every op
            return self._eagerly(args, kwargs, None)
        reason = "it is called inside a transform or a dual level"
        return self._eagerly(args, kwargs, _here(reason, "Compile the outer function instead"))

    def _yields_to_debugger(self) -> bool:
        """With `fullgraph`, running eagerly is an error, and a debugger should cause none."""
        if self._fullgraph and not self._is_off and not self._has_warned_debugger:
            self._has_warned_debugger = True
            warnings.warn(
                f"compiled function {self._title} has fullgraph=True, so a debugger or coverage "
                "tool does not see its lines, and its breakpoints do not fire. Set "
                "WENGERT_COMPILE=off to run it eagerly.",
                CompileWarning,
                stacklevel=depth_of_user(),
            )
        return not self._fullgraph

    def _call_after(
        self, failure: GuardFailure, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """The recording that was used last does not fit."""
        if self._is_off:
            return self._eagerly(args, kwargs, None)
        with no_collection() if self._latest is _never_called else contextlib.nullcontext():
            from wengert._compiler.record import REFUSED
            from wengert._compiler.replay import writer

        cause, latest = failure, self._latest
        self._credit_replays()
        for recording in self._kept:
            found = failure if recording.replay is latest else recording.replay(args, kwargs)
            if type(found) is not GuardFailure:
                self._use(recording)
                self._replays += 1
                return found
            if found is writer.OP_FAILED:
                return self._eagerly(args, kwargs, None)  # to raise what eager raises
            if found is writer.OVERLAP:
                return self._eagerly(args, kwargs, _here(found.cause, "Pass a clone()"))
            if found is writer.NO_BACKEND:
                from wengert._compiler.backend.target import cure_for_missing_backend

                reason = f"{found.cause} ({recording.failure})"
                return self._eagerly(args, kwargs, _here(reason, cure_for_missing_backend()))
            if found is writer.OTHER_BRANCH:
                recording.wasted_runs += 1
                cause = found
        for verdict, fallback in self._verdicts:
            if verdict(args, kwargs) is REFUSED:
                return self._give_up(args, kwargs, fallback)
        if len(self._verdicts) >= MAX_FALLBACKS:
            return self._give_up(args, kwargs, self._verdicts[-1][1])
        if self._recordings >= MAX_RECORDINGS + self._replays // REPLAYS_PER_RECORDING:
            reason = f"it has been recorded {self._recordings} times, and now {cause.cause}"
            cure = "Pass what keeps changing as a tensor, and keep to a few shapes and branches"
            return self._give_up(args, kwargs, _here(reason, cure), topic="limit")
        return self._record(cause, args, kwargs)

    def _credit_replays(self) -> None:
        """The quick way through `__call__` only counts the first recording's replays."""
        if self._replays != self._credited and self._kept:
            self._kept[0].was_replayed, self._kept[0].wasted_runs = True, 0
        self._credited = self._replays

    def _use(self, recording: Recording) -> None:
        kept, size = [recording], recording.size
        for other in self._kept:
            if other is not recording and size + other.size <= MAX_KEPT_BYTES:
                kept.append(other)
                size += other.size
        self._kept, self._latest = kept[:MAX_RECORDINGS], recording.replay

    def _record(self, cause: GuardFailure, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from wengert._compiler.capture.recorder import Request
        from wengert._compiler.record import attempt

        unused = sum(each.is_specialized and not each.was_replayed for each in self._kept)
        changing, may_specialize = (
            self._changing_numbers(args, kwargs),
            unused < MAX_UNUSED_SPECIALIZED,
        )
        backward = functools.partial(_compile_backward, self._title, self._fullgraph)
        request = Request(
            self._function, self._title, backward, self._checks, changing, may_specialize
        )
        try:
            result, recording, fallback, verdict = attempt(request, args, kwargs)
        except BaseException:
            self._eager_calls += 1
            raise
        if fallback is not None and verdict is not None:
            self._verdicts.append((verdict, fallback))
            self._eager_calls += 1
            self._warn(fallback)
            return result
        self._recordings += 1
        self._causes.append(cause.cause)
        if recording is not None:
            self._use(recording)
        elif not self._kept:
            self._latest = lambda args, kwargs: _SET_UP
        return result

    def _changing_numbers(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> frozenset[int | str]:
        """The positions and keywords of numbers that have differed from recording to recording."""
        from wengert._compiler.capture.sym_numbers import can_be_symbolic

        changing = []
        given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        for place, value in given:
            if can_be_symbolic(value):
                seen, enough = self._numbers[place], _VALUES_TO_CHANGE[type(value).__name__]
                if len(seen) < enough:
                    seen.add(repr(value))
                changing += [place] * (len(seen) >= enough)
        return frozenset(changing)

    def _give_up(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], why: FallbackReason, topic: str = ""
    ) -> Any:
        kept = [each for each in self._kept if each.wasted_runs < MAX_WASTED_RUNS]
        if len(kept) < len(self._kept):
            self._kept = kept
            self._latest = kept[0].replay if kept else _never_called
        return self._eagerly(args, kwargs, why, topic)

    def _eagerly(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        why: FallbackReason | None,
        topic: str = "",
    ) -> Any:
        if why is not None and not self._is_off:
            self._warn(why, topic)
        self._eager_calls += 1
        return self._function(*args, **kwargs)

    def _warn(self, fallback: FallbackReason, topic: str = "") -> None:
        if self._fullgraph:
            raise RuntimeError(f"{self._title} cannot be compiled with fullgraph=True: {fallback}")
        topic = topic or fallback.reason
        if topic not in self._reasons:
            self._reasons[topic] = text = str(fallback)
            warnings.warn(
                f"compiled function {self._title} runs eagerly: {text}",
                CompileWarning,
                stacklevel=depth_of_user(),
            )


def _compile_backward(title: str, fullgraph: bool, sweep: Callable[..., R]) -> Callable[..., R]:
    compiled = CompiledFunction(sweep, fullgraph, disable=False)
    compiled._title = f"the backward pass of {title}"
    return compiled


def _never_called(args: tuple[Any, ...], kwargs: dict[str, Any]) -> GuardFailure:
    return _FIRST_CALL


def _here(reason: str, cure: str) -> FallbackReason:
    return FallbackReason(reason, cure, user_site())


def _setting() -> str:
    given = os.environ.get("WENGERT_COMPILE", "")
    setting = given.strip().lower() or "on"
    if setting not in ("on", "off", "check"):
        raise ValueError(f"WENGERT_COMPILE must be on, off or check, not {given!r}")
    return setting
