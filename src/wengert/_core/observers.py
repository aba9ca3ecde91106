"""Observers are told what the engine does in their thread.

The compiler, the explainer and anomaly detection are observers. They hear of an op once, on the
plain tensors below all transforms.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from wengert._core.state import modes_changed, thread

if TYPE_CHECKING:
    from wengert._core.node import Node
    from wengert._core.op import Op
    from wengert._core.rng import Generator
    from wengert._core.shapes import Array
    from wengert._core.tensor import Tensor


class Observer:
    """Override the events that matter, and observe with a `with` block or `start` and `stop`."""

    # An op's fast paths report `computed`, but not `finished`.
    needs_slow_path = True

    def start(self) -> None:
        thread.observers = (*thread.observers, self)
        modes_changed()

    def stop(self) -> None:
        """Observers that started later go on."""
        thread.observers = tuple([each for each in thread.observers if each is not self])
        modes_changed()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def will_compute(self, op: Op) -> None:
        """The kernel of `op` is about to run. Only the slow path reports this."""

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        """The kernel of `op` gave `out`, which may be a view, and has no node yet."""

    def will_write(self, tensor: Tensor) -> None:
        """`tensor` is about to be changed in place."""

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        """`op` changed the values of `args[0]`, which still has its old node."""

    def finished(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        """`out` now has its node, if it gets one. After a write, `out` is `args[0]`."""

    def function_applied(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        """An `autograd.Function` gave `outputs`, on the memory that its `forward` computed."""

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        """`tensor` was made from Python data; a borrowed one shares a NumPy array's memory."""

    def will_draw(self, generator: Generator) -> None:
        """Numbers are about to be taken from `generator`."""

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[..., Array]) -> None:
        """`tensor` holds random numbers, and `draw` makes the next ones."""

    def will_read_values(self, tensor: Tensor, how: str) -> Array | None:
        """Python is about to read the values of `tensor`, as with "item()". Return others to
        have it read those."""

    def will_read_grad(self, tensor: Tensor) -> None:
        """`tensor.grad` is about to be read."""

    def will_set_grad(self, tensor: Tensor) -> None:
        """`tensor.grad` is about to be replaced."""

    def will_hook(self, tensor: Tensor) -> None:
        """`tensor` is about to get a hook, or to retain its gradient."""

    def will_sweep(self, nodes: list[Node]) -> None:
        """A reverse sweep is about to run the rules of these nodes, newest first."""

    def vjp_computed(self, node: Node, position: int, v: Any, part: Any) -> None:
        """The rule for an input of `node` turned the gradient `v` into `part`."""

    def swept(self, found: dict[Any, Any] | None) -> None:
        """The sweep has ended. `found` holds the gradients, unless it failed."""
