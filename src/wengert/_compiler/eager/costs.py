"""Estimates how long NumPy takes for a graph, which decides whether it gets a kernel."""

from __future__ import annotations

import math

from wengert._compiler import ir
from wengert._compiler.backend.passes.matmul import HUGE_WORK
from wengert._compiler.ir import Opcode, Value
from wengert._core.shapes import row_major_strides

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
_FREE = ir.ON_PARTS | {Opcode.INPUT, Opcode.CONSTANT, Opcode.VIEW, Opcode.RESULT, Opcode.BARRIER}


def is_worth_a_kernel(graph: ir.Graph) -> bool:
    return numpy_nanoseconds(graph) >= LEAST_NANOSECONDS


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
    if m * k * n >= HUGE_WORK and not _repeats_elements(product.inputs[0]):
        return math.nan
    elements = m * k * n / _TERMS_PER_PASS + max(m * k, k * n, m * n)
    each = elements * product.dtype.itemsize / _BYTES_PER_NANOSECOND + _NANOSECONDS_PER_MATRIX
    # Once BLAS has woken its threads, they spin on the cores that ours need.
    return math.prod(batch) * max(each, LEAST_NANOSECONDS if m * k * n > _SERIAL_PRODUCT else 0)


def _repeats_elements(x: Value) -> bool:
    """As the windows of a convolution do."""
    base = x
    while base.op is Opcode.VIEW:
        base = base.inputs[0]
    return math.prod(x.shape[-2:]) > math.prod(base.shape)


def _is_strided(x: Value) -> bool:
    if x.op is not Opcode.VIEW:
        return False
    strides, dense = x.params_as(ir.Strided).strides, row_major_strides(x.shape)
    steps = [(step, plain) for n, step, plain in zip(x.shape, strides, dense, strict=True) if n > 1]
    return any(step for step, _ in steps) and any(step != plain for step, plain in steps)
