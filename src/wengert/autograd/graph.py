"""The graph's nodes, and hooks on what they save and on their gradients."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from wengert._core.node import Node
from wengert._core.recorder import cannot_replay
from wengert._core.saved_tensors import SavingHooks
from wengert._core.state import process, thread
from wengert._core.tensor import Tensor
from wengert._core.writes import note_write
from wengert.autograd._gradient_edge import GradientEdge, get_gradient_edge
from wengert.autograd._multi_grad_hook import register_multi_grad_hook

__all__ = [
    "GradientEdge",
    "Node",
    "allow_mutation_on_saved_tensors",
    "disable_saved_tensors_hooks",
    "get_gradient_edge",
    "increment_version",
    "register_multi_grad_hook",
    "save_on_cpu",
    "saved_tensors_hooks",
]


class saved_tensors_hooks:
    """A block in which each tensor saved for `backward` is replaced by `pack_hook(tensor)`.

    The sweep gets it back from `unpack_hook`, and does not check the original for writes.
    """

    _refusal = threading.local()  # has a `message` under `disable_saved_tensors_hooks`

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook
        self._outer: list[SavingHooks | None] = []

    def _minds_writes(self, tensor: Tensor) -> bool:
        return False

    def __enter__(self) -> None:
        if (message := getattr(self._refusal, "message", None)) is not None:
            raise RuntimeError(message)
        self._outer.append(thread.saving_hooks)
        thread.saving_hooks = SavingHooks(self.pack_hook, self.unpack_hook, self._minds_writes)
        process.packs_saved = True

    def __exit__(self, *exception: object) -> None:
        thread.saving_hooks = self._outer.pop()


class save_on_cpu(saved_tensors_hooks):
    """A block that changes nothing, since all tensors are on the CPU already."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(Tensor.detach, Tensor.detach)

    def _minds_writes(self, tensor: Tensor) -> bool:
        return True


class allow_mutation_on_saved_tensors(saved_tensors_hooks):
    """A block in which `backward` gets a copy of each saved tensor, so that writes do no harm."""

    def __init__(self) -> None:
        super().__init__(Tensor.clone, Tensor.detach)


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """A block in which saved tensor hooks raise RuntimeError with this message."""
    cannot_replay("it disables saved tensor hooks")
    if thread.saving_hooks is not None:
        raise RuntimeError(error_message)
    refusal = saved_tensors_hooks._refusal
    outer, refusal.message = getattr(refusal, "message", None), error_message
    try:
        yield
    finally:
        refusal.message = outer


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Declare a write that wengert could not see, such as one through NumPy."""
    for each in [tensor] if isinstance(tensor, Tensor) else tensor:
        note_write(each)
