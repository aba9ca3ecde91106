"""What library code may ask of the compiler, or declare to it, while a step is being recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from types import CodeType
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from wengert._core.state import thread

if TYPE_CHECKING:
    from wengert._core.tensor import Tensor

T = TypeVar("T")

FOLLOWED_FUNCTIONS: set[CodeType] = set()


class Recorder(Protocol):
    """`thread.recorder` is one, or None."""

    def call_back(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call a function of the user's, and follow what it does."""

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        """Library code may call these attributes of the user's class."""

    def may_not_repeat(self, since: int) -> bool:
        """Whether what has run after this time had effects, or used a symbolic number."""

    def branched(self, condition: Tensor, outcome: bool) -> None:
        """Python went on by the truth of `condition`, which has one element."""

    def reads(self, tensor: Tensor, values: Any, how: str, symbolic: bool) -> Any:
        """What Python gets for `values`, the tensor's `tolist()`: perhaps `symbolic` numbers."""

    def is_augmented_read(self) -> bool:
        """Whether the step is at the read in `x[key] op= y`, whose result goes back into x."""

    def is_outside(self, owner: object) -> bool:
        """Whether `owner` was there before the recording began."""

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        """Whether two tensors that share memory now will do so in every replay."""

    def recomputing(self, inputs: Sequence[Tensor]) -> AbstractContextManager[None]:
        """A block that repeats work on these tensors to save memory, and must really run."""

    def values_of(self, tensor: Tensor) -> object:
        """What stands in the recording for the tensor's values now. It holds no memory."""

    def run_loop(self, loop: Any, args: Sequence[Tensor]) -> list[Tensor]:
        """Record a staged loop on plain tensors, and give its results."""

    def has_scans(self) -> bool:
        """Whether the step has run one, so that sizes may differ in a replay."""

    def relies_on(self, size: int, limit: int) -> None:
        """The ops that follow are right only while `size <= limit`."""

    def watch_effects(self, function: Any) -> Callable[[], bool]:
        """A test of whether Python state that `function` can reach has changed since this call."""

    def run_eagerly(self, reason: str, cure: str) -> None:
        """As `graph_break`, for a call that has tensor ops of the user's to run."""

    def graph_break(self, reason: str, cure: str) -> None:
        """Raise, so that the call in progress runs as plain Python instead."""

    def op_failed(self, reason: str, cure: str) -> None:
        """Raise, so that the step runs eagerly instead."""


@contextmanager
def unrecorded() -> Iterator[None]:
    """A block whose `cannot_replay` calls do not count. It must run no op."""
    outer, thread.recorder = thread.recorder, None
    try:
        yield
    finally:
        thread.recorder = outer


def relies_on(size: int, limit: int) -> None:
    """For a rule or decomposition whose ops depend on a size other than through their shapes."""
    if thread.recorder is not None:
        thread.recorder.relies_on(size, limit)


def followed(function: T) -> T:
    """Have a recording interpret this function, as it does the user's, and not just observe it."""
    codes = [function.__code__]  # type: ignore[attr-defined]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    FOLLOWED_FUNCTIONS.update(codes)
    return function


def call_back(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function of the user's that the library did not get as an argument, such as a hook."""
    recorder = thread.recorder
    return function(*args) if recorder is None else recorder.call_back(function, args, {})


def keeps_changing(number: T) -> T:
    """Have a recording take `number` as an input, without waiting to see it change."""
    return number


def kernel_failed() -> None:
    """If the step catches the error and goes on, its path depends on values unseen."""
    if thread.recorder is not None:
        reason = "it goes on after an operation failed"
        thread.recorder.op_failed(reason, "Test for the cause with `if`")


def cannot_replay(reason: str, cure: str = "Move it out of the compiled function") -> None:
    """Call this before doing anything that a recording could not take back."""
    if thread.recorder is not None:
        thread.recorder.graph_break(reason, cure)
