"""What the engine tells a witness, which looks for lost gradients and for the origin of NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from wengert._core.node import Edge, Node
    from wengert._core.op import Op
    from wengert._core.tensor import Tensor


class Witness(Protocol):
    """Unlike a recorder, it hears of an op after its node is made, and of each rule's result."""

    def computed(self, op: Op, args: tuple[Any, ...], out: Tensor) -> None:
        """`op` gave `out`, or was written to it."""

    def escaped(self, tensor: Tensor, how: str) -> None:
        """Python read the values of `tensor`."""

    def sweep_begins(self, roots: list[Edge]) -> None:
        """Until `sweep_ends`, the ops that run are those of rules."""

    def pulled(self, node: Node, position: int, v: Any, part: Any) -> None:
        """The rule for an input of `node` turned the gradient `v` into `part`."""

    def sweep_ends(self, found: dict[Any, Any] | None) -> None:
        """`found` holds the gradients, unless the sweep failed."""
