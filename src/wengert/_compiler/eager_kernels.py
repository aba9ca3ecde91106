"""Traces a formula of eager mode, and builds its kernel if that will be quicker than NumPy."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wengert._compiler import backend, ir
from wengert._compiler.capture.graph_builder import GraphBuilder
from wengert._compiler.capture.loops import LoopRecorder
from wengert._compiler.errors import Stop, Unsupported
from wengert._compiler.gc_pause import no_collection
from wengert._compiler.ir import Opcode, Value
from wengert._control_flow.loop import without_modes
from wengert._core.eager_kernels import Formula
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.shapes import Array, element_strides, extent, may_overlap, row_major_strides
from wengert._core.state import thread
from wengert._core.tensor import Tensor, wrap

# Work that NumPy does in less time than this would hardly repay the loading of LLVM.
LEAST_NANOSECONDS = 25_000
# NumPy's speed in a plain pass over arrays, and how many such passes other ops are worth.
_BYTES_PER_NANOSECOND = 32
_PASSES: dict[Opcode, float] = dict.fromkeys([*ir.ELEMENTARY, Opcode.WHERE], 5)
_PASSES |= {Opcode.POW: 20, Opcode.ERF: 50}
_PASSES |= {Opcode.GATHER: 2, Opcode.SCATTER: 16, Opcode.CUSTOM_CALL: 32}
_NANOSECONDS_PER_ROW, _NANOSECONDS_PER_MATRIX, _NANOSECONDS_PER_STEP = 4, 100, 10_000
_TERMS_PER_PASS = 12
_SERIAL_PRODUCT = 1_000_000  # multiplications
_FREE = {Opcode.INPUT, Opcode.CONSTANT, Opcode.VIEW, Opcode.RESULT, Opcode.BARRIER}


class Tracer(GraphBuilder, Observer):
    """Observes a formula, and is the recorder that the library's code sees meanwhile."""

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
                if x.dtype not in ir.NATIVE_DTYPES or not x.flags.aligned or not x.size:
                    raise Unsupported
                self.contents(self.add_input(array, "an operand"))
                given[position] = wrap(array)
        return given

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.add_constant(tensor._memory(), borrowed=False)

    def will_compute(self, op: Op) -> None:
        if op.touches_generator:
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

    def op_failed(self, reason: str, cure: str) -> None:
        """The error passes on, and ends the trace."""


@contextlib.contextmanager
def tracing() -> Iterator[Tracer]:
    """The block ends early if it cannot be traced, or raises what its caller will raise again."""
    with no_collection(), without_modes(), Tracer() as tracer, contextlib.suppress(Stop, Exception):
        thread.recorder = tracer  # type: ignore[assignment]
        yield tracer


class Kernel:
    """It gives arrays with the layouts of the `examples`."""

    def __init__(self, graph: ir.Graph, examples: Sequence[Array], nanoseconds: float) -> None:
        self.nanoseconds = nanoseconds
        self._layouts = [(x.shape, x.dtype, None, 0, x.strides) for x in examples]
        self._orders = [None if x.flags.c_contiguous else _memory_order(x) for x in examples]
        for position, order in enumerate(self._orders):
            if order is not None:
                value = graph.outputs[position]
                shape, steps = value.shape, row_major_strides(value.shape)
                graph.outputs[position] = ir.view(
                    value, tuple(shape[dim] for dim in order), tuple(steps[dim] for dim in order)
                )
        self._run = backend.build(graph, borrows_memory=True).run

    def __call__(self, arrays: list[Array]) -> list[Array] | None:
        results = []
        for layout, order in zip(self._layouts, self._orders, strict=True):
            results.append(result := np.ndarray(*layout))
            arrays.append(result if order is None else result.transpose(order))
        return None if self._run(tuple(arrays)) else results


def _memory_order(x: Array) -> list[int]:
    return sorted(range(x.ndim), key=lambda dim: -x.strides[dim])


def build(formula: Formula, values: list[Any], options: tuple[Any, ...], written: int) -> Any:
    """The formula gives a sequence of tensors."""
    with tracing() as tracer:
        results = formula(tracer.add_inputs(values, written), *options)
        tracer.graph.outputs += map(tracer.read, results)
        for position, block in enumerate(tracer.inputs):
            if block.written:
                tracer.graph.writes[position] = tracer.contents(block)
        examples = [each._memory() for each in results]
        # A view costs NumPy nothing, and has to stay one.
        is_new = all(tracer.place_of(each).block.source is None for each in results)
        if is_new and all(map(_is_dense, examples)):
            return kernel_if_quicker(tracer.graph, examples)
    return None


def _is_dense(x: Array) -> bool:
    strides = element_strides(x)
    is_plain = x.size and x.dtype in ir.NATIVE_DTYPES and min(strides, default=0) >= 0
    return (
        bool(is_plain) and extent(x.shape, strides) == x.size and not may_overlap(x.shape, strides)
    )


def kernel_if_quicker(graph: ir.Graph, examples: Sequence[Array]) -> Kernel | None:
    """Without llvmlite, it raises."""
    nanoseconds = numpy_nanoseconds(graph)
    return Kernel(graph, examples, nanoseconds) if nanoseconds >= LEAST_NANOSECONDS else None


def numpy_nanoseconds(graph: ir.Graph) -> float:
    """A rough estimate, which is NaN if the kernel itself would have to call NumPy."""
    total = sum(
        _passes_over(x, 1, x) for x in graph.outputs if x.op is Opcode.VIEW and _is_strided(x)
    )
    for value in graph.live_values():
        if value.op is Opcode.CALL:
            return math.nan
        if isinstance(loop := value.params, ir.Loop):
            total += (loop.length or 1) * (numpy_nanoseconds(loop.body) + _NANOSECONDS_PER_STEP)
        elif value.op is Opcode.MATMUL:
            total += _product_nanoseconds(value)
        elif value.op in ir.REDUCTIONS:
            total += _passes_over(value.inputs[0], 2, None)
        elif value.op in (Opcode.UPDATE, Opcode.SCATTER):
            total += _passes_over(value.inputs[1], _PASSES.get(value.op, 1), None)
        elif value.op not in _FREE:
            total += _passes_over(value, _PASSES.get(value.op, 1), *value.inputs)
    return total


def _passes_over(x: Value, passes: float, *operands: Value | None) -> float:
    """For a strided operand, or one of None, NumPy starts its loop afresh in each row."""
    size = math.prod(x.shape)
    if any(each is None or _is_strided(each) for each in operands):
        row = next((n for n in reversed(x.shape) if n > 1), 1)
        return _passes_over(x, passes + 1) + size / row * _NANOSECONDS_PER_ROW
    return passes * size * x.dtype.itemsize / _BYTES_PER_NANOSECOND


def _product_nanoseconds(product: Value) -> float:
    (*batch, m, n), k = product.shape, product.inputs[0].shape[-1]
    elements = m * k * n / _TERMS_PER_PASS + max(m * k, k * n, m * n)
    each = elements * product.dtype.itemsize / _BYTES_PER_NANOSECOND + _NANOSECONDS_PER_MATRIX
    # Once BLAS has woken its threads, they spin on the cores that ours need.
    return math.prod(batch) * max(each, LEAST_NANOSECONDS if m * k * n > _SERIAL_PRODUCT else 0)


def _is_strided(x: Value) -> bool:
    if x.op is not Opcode.VIEW:
        return False
    strides, dense = x.params_as(ir.Strided).strides, row_major_strides(x.shape)
    steps = [(step, plain) for n, step, plain in zip(x.shape, strides, dense, strict=True) if n > 1]
    return any(step for step, _ in steps) and any(step != plain for step, plain in steps)
