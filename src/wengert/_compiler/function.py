"""A compiled function: it replays a recording that fits, makes a new one, or runs eagerly."""

from __future__ import annotations

import functools
import inspect
import types
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar, overload

from wengert._compiler.refusal import CompileWarning, Refusal
from wengert._compiler.source import Miss, Replay
from wengert._core.sites import depth_of_user, user_site
from wengert._core.state import process, thread

if TYPE_CHECKING:
    from wengert._compiler.replay import Recording

P = ParamSpec("P")
R = TypeVar("R")

MAX_RECORDINGS = 16
# Each refusal is remembered with the state that led to it. After this many, nothing is recorded.
MAX_REFUSALS = 4

_FIRST_CALL = Miss("it has not been called before")
_REFUSED = Miss("a call like this one could not be replayed")


class Report(NamedTuple):
    """How the calls of a compiled function went. Each counts once, among the first three."""

    replays: int
    recordings: int
    eager_calls: int
    numpy_calls: int  # in each replay of the recording used last
    reasons: tuple[str, ...]  # for the eager calls

    def __str__(self) -> str:
        counts = (
            f"replays: {self.replays}, recordings: {self.recordings}, "
            f"eager calls: {self.eager_calls}, NumPy calls per replay: {self.numpy_calls}"
        )
        return "\n".join([counts, *[f"eager because, {reason}" for reason in self.reasons]])


class CompiledFunction(Generic[P, R]):
    """What `compile` returns. Attributes that it lacks are the wrapped function's or module's."""

    _guarded_parts = ("_function",)  # inside another compiled step, it is just that function

    def __init__(self, function: Callable[P, R], fullgraph: bool, disable: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph, self._disabled = function, fullgraph, disable
        self._latest: Replay = lambda args, kwargs: _FIRST_CALL
        self._kept: list[Recording] = []  # the last used first
        self._verdicts: list[tuple[Replay, Refusal]] = []
        self._reasons: dict[str, str] = {}
        self._replays = self._recordings = self._eager_calls = 0

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if process.watchers and (
            thread.recorder or thread.witness or thread.levels or process.dual_level
        ):
            return self._call_in_transform(args, kwargs)  # type: ignore[no-any-return]
        result = self._latest(args, kwargs)
        if type(result) is Miss:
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
        options = {"fullgraph": self._fullgraph, "disable": self._disabled}
        return functools.partial(compile, **options), (self._function,)

    def report(self) -> Report:
        """Counts of replays, recordings and eager calls so far, and the reasons for the last."""
        numpy_calls = self._kept[0].numpy_calls() if self._kept else 0
        counts = self._replays, self._recordings, self._eager_calls
        return Report(*counts, numpy_calls, tuple(self._reasons.values()))

    def _call_in_transform(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if thread.recorder is not None:
            return self._function(*args, **kwargs)
        if thread.witness is not None:  # which wants to see every op
            return self._eagerly(args, kwargs, None)
        reason = "it is called inside a transform or a dual level"
        return self._eagerly(args, kwargs, _here(reason, "Compile the outer function instead"))

    def _call_after(self, miss: Miss, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The recording that was used last does not fit."""
        if self._disabled:
            return self._eagerly(args, kwargs, None)
        from wengert._compiler import replay

        first_miss = miss
        for recording in [None, *self._kept]:
            if recording is not None and recording.replay is not self._latest:
                result = recording.replay(args, kwargs)
                if type(result) is not Miss:
                    self._use(recording)
                    self._replays += 1
                    return result
                miss = result
            if miss is replay.OP_FAILED:
                return self._eagerly(args, kwargs, None)  # to raise what eager raises
            if miss is replay.OVERLAP:
                return self._eagerly(args, kwargs, _here(miss.cause, "Pass a clone()"))
            if miss is replay.NO_BACKEND:
                reason = f"{miss.cause} ({(recording or self._kept[0]).failure})"
                return self._eagerly(args, kwargs, _here(reason, "Install llvmlite, or update it"))
        for verdict, refusal in self._verdicts:
            if verdict(args, kwargs) is _REFUSED:
                return self._eagerly(args, kwargs, refusal)
        if len(self._verdicts) >= MAX_REFUSALS:
            return self._eagerly(args, kwargs, self._verdicts[-1][1])
        if self._recordings >= MAX_RECORDINGS:
            reason = f"it has been recorded {MAX_RECORDINGS} times, and now {first_miss.cause}"
            cure = "Pass numbers that keep changing as tensors, and keep to a few shapes"
            return self._eagerly(args, kwargs, _here(reason, cure), topic="limit")
        return self._record(args, kwargs)

    def _use(self, recording: Recording) -> None:
        self._kept = [recording, *[other for other in self._kept if other is not recording]]
        self._latest = recording.replay

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from wengert._compiler import replay
        from wengert._compiler.recorder import Recorder

        with Recorder(self._function) as recorder:
            try:
                result = recorder.run(args, kwargs)
            except BaseException:
                self._eager_calls += 1
                raise
            recording = recorder.safely(replay.finish, recorder, result)
            if (refusal := recorder.refusal) is not None:
                self._verdicts.append((replay.eager_verdict(recorder, _REFUSED), refusal))
                self._eager_calls += 1
                self._complain(refusal)
                return result
        self._recordings += 1
        if recording is not None:
            self._use(recording)
        return result

    def _eagerly(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], why: Refusal | None, topic: str = ""
    ) -> Any:
        if why is not None and not self._disabled:
            self._complain(why, topic)
        self._eager_calls += 1
        return self._function(*args, **kwargs)

    def _complain(self, refusal: Refusal, topic: str = "") -> None:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        if self._fullgraph:
            raise RuntimeError(f"{name} cannot be compiled with fullgraph=True: {refusal}")
        topic = topic or refusal.reason
        if topic not in self._reasons:
            self._reasons[topic] = text = str(refusal)
            warnings.warn(
                f"compiled function {name} runs eagerly: {text}",
                CompileWarning,
                stacklevel=depth_of_user(),
            )


def _here(reason: str, cure: str) -> Refusal:
    return Refusal(reason, cure, user_site())


@overload
def compile(
    model: Callable[P, R], *, fullgraph: bool = False, disable: bool = False
) -> CompiledFunction[P, R]: ...
@overload
def compile(
    model: None = None, *, fullgraph: bool = False, disable: bool = False
) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(model: Any = None, *, fullgraph: bool = False, disable: bool = False) -> Any:
    """Run a function as native code: a whole step, with its `backward()` and optimizer update.

    The first call runs eagerly and is recorded. Later calls replay the recording while all that it
    depends on is unchanged, and record again if not. A call that cannot be replayed faithfully
    runs eagerly with one `CompileWarning`, or with `fullgraph` raises RuntimeError. With `disable`,
    every call is eager. `report()` on the result tells how the calls went.
    """
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile() takes a function or a module, not {type(model).__name__}")
    return CompiledFunction(model, fullgraph, disable)


compile.__module__ = "wengert"  # pickles name the public place
