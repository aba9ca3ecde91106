"""The observer behind both profilers."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter_ns
from types import FrameType
from typing import Any, NamedTuple

from wengert._core.node import Node
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.source_location import LIBRARY_ROOT
from wengert._core.tensor import Tensor
from wengert._prims.linalg import matmul
from wengert._prims.nn import convolution
from wengert.autograd.profiler_util import FunctionEvent, Interval

_ORIGIN = perf_counter_ns()  # one for all timers, so that the cycles of a profile line up

# The multiplications of a product, from its factors and its result. Each comes with an addition.
_PRODUCTS: dict[Op, Callable[[Tensor, Tensor, Tensor], int]] = {
    matmul.matmul: lambda a, b, out: out._numel * a._shape[-1],
    matmul.linear: lambda x, weight, out: out._numel * x._shape[-1],
    matmul.matrix_vector: lambda a, b, out: a._numel,
    convolution.convolve: lambda x, weight, y: y._numel * math.prod(weight._shape[1:]),
    convolution.spread: lambda y, weight, x: y._numel * math.prod(weight._shape[1:]),
    convolution.correlate: lambda x, y, weight: y._numel * math.prod(weight._shape[1:]),
}


class Mark(NamedTuple):
    """The start of an event that may have children."""

    time: float
    ended: int  # the count of the events that had ended by then, and had no parent


@dataclass
class _SweepState:
    mark: Mark
    node: Node | None = None  # the last whose rule has run
    event: FunctionEvent | None = None


class OpTimer(Observer):
    """Collects an event for each op, for each node that a sweep runs, and for each `close`."""

    def __init__(
        self, record_shapes: bool, profile_memory: bool, with_stack: bool, with_flops: bool
    ) -> None:
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.with_stack, self.with_flops = with_stack, with_flops
        self._roots: list[FunctionEvent] = []
        self._sweeps: list[_SweepState] = []
        self._op_start = self._now()

    def events(self) -> list[FunctionEvent]:
        """Each before its children."""
        found, waiting = [], self._roots[::-1]
        while waiting:
            found.append(waiting.pop())
            waiting += reversed(found[-1].cpu_children)
        return found

    def _now(self) -> float:
        return (perf_counter_ns() - _ORIGIN) / 1000

    def open(self) -> Mark:
        self._op_start = self._now()
        return Mark(self._op_start, len(self._roots))

    def close(self, name: str, mark: Mark) -> FunctionEvent:
        event = FunctionEvent(name, Interval(mark.time, mark.time))
        self._extend(event, mark)
        self._roots.append(event)
        return event

    def _extend(self, event: FunctionEvent, mark: Mark) -> None:
        """It lasts until now, and adopts the events since `mark`."""
        self._op_start = self._now()
        event.time_range = Interval(event.time_range.start, self._op_start)
        for child in self._roots[mark.ended :]:
            child.cpu_parent = event
            event.cpu_children.append(child)
        del self._roots[mark.ended :]

    def _add_op(self, name: str, args: tuple[Any, ...], made: Tensor | None) -> FunctionEvent:
        event = self.close(name, Mark(self._op_start, len(self._roots)))
        if self.record_shapes:
            event.input_shapes = [list(x._shape) if isinstance(x, Tensor) else [] for x in args]
        if self.profile_memory and made is not None:
            event.self_cpu_memory_usage = made._data.nbytes
        if self.with_stack:
            event.stack = _user_calls()
        return event

    def will_compute(self, op: Op) -> None:
        self._op_start = self._now()

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        is_new = out._view is None and not op.detaches
        event = self._add_op(f"aten::{op.name}", args, out if is_new else None)
        if self.with_flops and op.primitive in _PRODUCTS:
            event.flops = 2 * _PRODUCTS[op.primitive](args[-2], args[-1], out)

    def will_write(self, tensor: Tensor) -> None:
        self._op_start = self._now()

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        self._add_op(f"aten::{op.name}_", args, None)

    def will_draw(self, generator: Generator) -> None:
        self._op_start = self._now()

    def drew(self, tensor: Tensor, generator: Generator, draw: Callable[..., Any]) -> None:
        self._add_op("aten::random", (), tensor)

    def will_sweep(self, nodes: list[Node]) -> None:
        self._sweeps.append(_SweepState(self.open()))

    def vjp_computed(self, node: Node, position: int, v: Any, part: Any) -> None:
        if not self._sweeps or node.op.is_output_node:
            return
        sweep = self._sweeps[-1]
        if sweep.node is node and sweep.event is not None:  # for another of its inputs
            self._extend(sweep.event, sweep.mark)
        else:
            sweep.node, sweep.event = node, self.close(node.name(), sweep.mark)
        sweep.mark = self.open()

    def swept(self, found: dict[Any, Any] | None) -> None:
        del self._sweeps[-1:]


def _user_calls() -> list[str]:
    calls = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(LIBRARY_ROOT):
            calls.append(f"{code.co_filename}({frame.f_lineno}): {code.co_name}")
        frame = frame.f_back
    return calls
