"""Traces a formula of eager mode, and builds its kernel if that will be quicker than NumPy."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from wengert._compiler import backend, ir
from wengert._compiler.capture.graph_builder import GraphBuilder
from wengert._compiler.capture.loops import LoopRecorder
from wengert._compiler.capture.lowering import may_be_native
from wengert._compiler.eager.costs import is_worth_a_kernel, numpy_nanoseconds
from wengert._compiler.errors import Stop, Unsupported
from wengert._compiler.gc_pause import no_collection
from wengert._control_flow.loop import without_modes
from wengert._core.eager_kernels import Computed, Formula
from wengert._core.memory_formats import order_of
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.shapes import Array, element_strides, is_dense
from wengert._core.state import thread
from wengert._core.tensor import Tensor, wrap

_DTYPES = ir.NATIVE_DTYPES.union(ir.PARTS)


class Tracer(GraphBuilder, Observer):
    """Observes a formula, and is the recorder that the library's code sees meanwhile.

    It lacks the methods for Python's own control flow, so a formula that has any is not traced.
    """

    def __init__(self) -> None:
        super().__init__()
        self.run_loop = LoopRecorder(self, runs_loops=False).run

    def add_inputs(self, values: Sequence[Any], written: int = 0) -> list[Any]:
        """The values, with a tensor for each array. Those that may be written are on copies."""
        given = list(values)
        for position, x in enumerate(values):
            if type(x) is np.ndarray:
                array = np.array(x, order="K") if position < written else x.view()
                if array.strides != x.strides or min(x.strides, default=0) < 0:
                    raise Unsupported
                if x.dtype not in _DTYPES or not x.flags.aligned or not x.size:
                    raise Unsupported
                self.contents(self.add_input(array, "an operand"))
                given[position] = wrap(array)
        return given

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.add_constant(tensor._memory(), borrowed=False)

    def will_compute(self, op: Op) -> None:
        """It gives up before a costly op, such as an SVD, has run in vain."""
        if op.touches_generator or not (op.is_view or op.detaches or may_be_native(op.primitive)):
            raise Unsupported

    def will_draw(self, generator: Generator) -> None:
        raise Unsupported

    def will_read_values(self, tensor: Tensor, how: str) -> None:
        raise Unsupported

    def relies_on(self, size: int, limit: int) -> None:
        """A kernel is for one size."""

    def has_scans(self) -> bool:
        return False

    def is_outside(self, owner: object) -> bool:
        return False

    def watch_effects(self, function: Any) -> Callable[[], bool]:
        """A formula is the library's, and has none."""
        return lambda: False

    def op_failed(self, reason: str, cure: str) -> None:
        """The error passes on, and ends the trace."""


@contextlib.contextmanager
def tracing() -> Iterator[Tracer]:
    """Any failure ends the block, and leaves the work to NumPy: llvmlite may be missing, and an
    error of the user's is raised there again."""
    with (
        no_collection(),
        without_modes(),
        Tracer() as tracer,
        contextlib.suppress(Stop, Exception),
    ):
        thread.recorder = tracer  # type: ignore[assignment]
        yield tracer


class Kernel:
    """It gives arrays with the layouts of the `examples`."""

    def __init__(self, graph: ir.Graph, examples: Sequence[Array]) -> None:
        self.nanoseconds = numpy_nanoseconds(graph)
        self._layouts = [(x.shape, x.dtype, None, 0, x.strides) for x in examples]
        self._orders = [None if x.flags.c_contiguous else order_of(x.strides) for x in examples]
        for position, order in enumerate(self._orders):
            if order is not None:
                graph.outputs[position] = ir.permuted(graph.outputs[position], order)
        self._run = backend.build(graph, borrows_memory=True).run

    def __call__(self, arrays: list[Array]) -> list[Array] | None:
        results = []
        for layout, order in zip(self._layouts, self._orders, strict=True):
            results.append(result := np.ndarray(*layout))
            arrays.append(result if order is None else result.transpose(order))
        return None if self._run(tuple(arrays)) else results


def build(formula: Formula, values: list[Any], options: tuple[Any, ...]) -> Any:
    """The formula gives a sequence of tensors. The first option counts the values it may write."""
    written, *others = options
    with tracing() as tracer:
        results = formula(tracer.add_inputs(values, written), *others)
        if not all(isinstance(each, Tensor) for each in results):  # as a sparse cotangent is not
            return None
        tracer.graph.outputs += map(tracer.read, results)
        for position, block in enumerate(tracer.inputs):
            if block.written:
                tracer.graph.writes[position] = tracer.contents(block)
        examples = [each._memory() for each in results]
        # A view costs NumPy nothing, and has to stay one.
        is_new = all(tracer.place_of(each).block.source is None for each in results)
        if is_new and all(map(_is_dense, examples)) and is_worth_a_kernel(tracer.graph):
            return Kernel(tracer.graph, examples)
        if not written and math.isnan(numpy_nanoseconds(tracer.graph)):
            return Computed(examples)
    return None


def _is_dense(x: Array) -> bool:
    strides = element_strides(x)
    is_plain = x.size and x.dtype in _DTYPES and min(strides, default=0) >= 0
    return bool(is_plain) and is_dense(x.shape, strides)
