"""A recorder that does nothing, and so lets all code run as it would without one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._core.node import Node
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor


class Listener:
    """`_core.recording.Recorder` describes the methods."""

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        pass

    def unfollowed(self, action: Callable[..., Any], *args: Any) -> Any:
        return action(*args)

    def wrote_older_memory(self, since: int) -> bool:
        return True

    def will_write(self, tensor: Tensor) -> None:
        pass

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        pass

    def applied(self, name: str, args: tuple[Any, ...], outputs: list[Tensor]) -> None:
        pass

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        pass

    def will_draw(self, generator: Generator) -> None:
        pass

    def reads(self, tensor: Tensor, values: Any, how: str, follow: bool) -> Any:
        return values

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[[], Array]) -> None:
        pass

    def reads_grad(self, tensor: Tensor) -> None:
        pass

    def sets_grad(self, tensor: Tensor) -> None:
        pass

    def observes(self, tensor: Tensor) -> None:
        pass

    def branched(self, condition: Tensor, outcome: bool) -> None:
        pass

    def sweeps(self, nodes: list[Node]) -> None:
        pass

    def depends_on(self, owner: object, name: str, live_keys: frozenset[str] | None) -> None:
        pass

    def calls_methods(self, cls: type, names: tuple[str, ...]) -> None:
        pass

    def refuse(self, reason: str, cure: str) -> None:
        pass

    def is_outside(self, owner: object) -> bool:
        return False

    def always_alias(self, a: Tensor, b: Tensor) -> bool:
        return True

    def live_option(self, table: dict[str, Any], key: str) -> Any:
        return table[key]
