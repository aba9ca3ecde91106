"""One hook for the gradients of several tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.hooks import RemovableHandle
from wengert._core.node import Edge
from wengert._core.recorder import cannot_replay
from wengert._core.sweep import Sweep, SweepHook
from wengert._core.tensor import Tensor
from wengert.autograd._methods import hooks_of


class _MultiGradHook(SweepHook):
    def __init__(self, edges: list[Edge], hook: Callable[[Any], object], mode: str) -> None:
        self.edges, self.hook, self.mode = edges, hook, mode

    def hear(self, sweep: Sweep, edge: Edge, gradient: Tensor | None) -> None:
        cannot_replay("it runs a hook of register_multi_grad_hook")
        arrived = sweep.hook_states.setdefault(self, {})
        arrived[edge] = gradient
        if self.mode == "any":
            if len(arrived) == 1:
                self.hook(gradient)
        elif len(arrived) == len(sweep.needed.intersection(self.edges)):
            self.hook([arrived.get(each) for each in self.edges])


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[[Any], object], *, mode: str = "all"
) -> RemovableHandle:
    """Call `fn` once in each sweep that reaches some of `tensors`.

    In mode "all" it gets their gradients when the last is ready, with None for each that the sweep
    does not compute. In mode "any" it gets the first gradient alone.
    """
    cannot_replay("it calls register_multi_grad_hook")
    if mode not in ("all", "any"):
        raise ValueError(f"Expects mode to be one of ('all', 'any') but got {mode}")
    tensors = [each for each in tensors if mode == "all" or each.requires_grad]
    tables = [hooks_of(each) for each in tensors]
    hook = _MultiGradHook([each._node or each for each in tensors], fn, mode)
    handle = RemovableHandle({}, extra_dict=tables)
    for table in tables:
        table[handle.id] = hook
    return handle
