"""What library code may ask of the compiler, or declare to it, while a step is being recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any, Protocol

from wengert._core.state import thread

if TYPE_CHECKING:
    from wengert._core.tensor import Tensor


class Recorder(Protocol):
    """`thread.recorder` is one, or None."""

    def untraced(self, action: Callable[..., Any], *args: Any) -> Any:
        """Call `action`, which runs no code of the user's. Ops are still reported."""

    def wrote_older_memory(self, since: int) -> bool:
        """Whether, after this time, memory from before it was written to."""

    def branched(self, condition: Tensor, outcome: bool) -> None:
        """Python went on by the truth of `condition`, which has one element."""

    def reads(self, tensor: Tensor, values: Any, how: str, symbolic: bool) -> Any:
        """What Python gets for `values`, the tensor's `tolist()`: perhaps `symbolic` numbers."""

    def is_augmented_read(self, frame: FrameType) -> bool:
        """Whether `frame` is at the read in `x[key] op= y`, whose result goes back into x alone."""

    def depends_on(self, owner: object, name: str, live_keys: frozenset[str] | None) -> None:
        """Library code reads `owner.name`, and floats under `live_keys` by `live_option` alone."""

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        """Library code may call these attributes of the user's class."""

    def uses_attributes(self, owner: object, names: tuple[str, ...]) -> None:
        """Library code is about to read or set attributes by names that it has computed."""

    def is_outside(self, owner: object) -> bool:
        """Whether `owner` was there before the recording began."""

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        """Whether two tensors that share memory now will do so in every replay."""

    def live_option(self, table: dict[str, Any], key: str) -> Any:
        """`table[key]`, where it can be with 0-d float64 tensors that each replay reads afresh."""

    def fall_back(self, reason: str, cure: str) -> None:
        """Something happened that a replay would not repeat."""


@contextmanager
def unrecorded() -> Iterator[None]:
    """A block whose `cannot_replay` calls do not count. It must run no op."""
    outer, thread.recorder = thread.recorder, None
    try:
        yield
    finally:
        thread.recorder = outer


def guard_attributes(owner: object, *names: str) -> None:
    """Call this before `getattr` or `setattr` with names that are not in the caller's code."""
    if thread.recorder is not None:
        thread.recorder.uses_attributes(owner, names)


def kernel_failed() -> None:
    """If the step catches the error and goes on, its path depends on values unseen."""
    cannot_replay("it goes on after an operation failed", "Test for the cause with `if`")


def cannot_replay(reason: str, cure: str = "Move it out of the compiled function") -> None:
    if thread.recorder is not None:
        thread.recorder.fall_back(reason, cure)
