"""What the engine tells a recorder, such as the compiler's. It sees plain tensors only."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from wengert._core.state import process, thread

if TYPE_CHECKING:
    from wengert._core.node import Node
    from wengert._core.op import Op
    from wengert._core.rng import Generator
    from wengert._core.shapes import Array
    from wengert._core.tensor import Tensor


class Recorder(Protocol):
    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        """`op` gave `out`, which may be a view."""

    def unfollowed(self, action: Callable[..., Any], *args: Any) -> Any:
        """Call `action`, which runs no code of the user's. Ops are still reported."""

    def will_write(self, tensor: Tensor) -> None:
        """`tensor` is about to be changed in place."""

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        """`op` changed `args[0]` in place."""

    def wrote_older_memory(self, since: int) -> bool:
        """Whether, after this time, memory from before it was written to."""

    def applied(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        """An `autograd.Function` gave `outputs`, on the memory that its `forward` computed."""

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        """`tensor` was made from Python data; a borrowed one shares a NumPy array's memory."""

    def will_draw(self, generator: Generator) -> None:
        """Numbers are about to be taken from `generator`."""

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[[], Array]) -> None:
        """`tensor` holds random numbers, and `draw` makes the next ones."""

    def reads_grad(self, tensor: Tensor) -> None:
        """`tensor.grad` is about to be read."""

    def sets_grad(self, tensor: Tensor) -> None:
        """`tensor.grad` is about to be replaced."""

    def observes(self, tensor: Tensor) -> None:
        """`tensor` gets a hook, or is to retain its gradient."""

    def branched(self, condition: Tensor, outcome: bool) -> None:
        """Python went on by the truth of `condition`, which has one element."""

    def reads(self, tensor: Tensor, values: Any, how: str, follow: bool) -> Any:
        """Python gets `values`, the tensor's `tolist()`. With `follow`, stand-ins will do too."""

    def sweeps(self, nodes: list[Node]) -> None:
        """A reverse sweep is about to run these nodes, newest first."""

    def depends_on(self, owner: object, name: str, live_keys: frozenset[str] | None) -> None:
        """Library code reads `owner.name`, and floats under `live_keys` by `live_option` alone."""

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        """Library code may call these attributes of the user's class."""

    def is_outside(self, owner: object) -> bool:
        """Whether `owner` was there before the recording began."""

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        """Whether two tensors that share memory now will do so in every replay."""

    def live_option(self, table: dict[str, Any], key: str) -> Any:
        """`table[key]`, where it can be with 0-d float64 tensors that each replay reads afresh."""

    def refuse(self, reason: str, cure: str) -> None:
        """Something happened that a replay would not repeat."""


def active_recorder() -> Recorder | None:
    return thread.recorder if process.watchers else None


@contextmanager
def unrecorded() -> Iterator[None]:
    outer, thread.recorder = thread.recorder, None
    try:
        yield
    finally:
        thread.recorder = outer


def kernel_failed() -> None:
    """If the step catches the error and goes on, its path depends on values unseen."""
    cannot_replay("it goes on after an operation failed", "Test for the cause with `if`")


def cannot_replay(reason: str, cure: str = "Move it out of the compiled function") -> None:
    if process.watchers and thread.recorder is not None:
        thread.recorder.refuse(reason, cure)
