"""The steps that Python runs between native segments: calls, and products for BLAS."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes import access_patterns, matmul
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.nodes import Access, CallSite, Node
from wengert._core.shapes import Array, Shape

NEVER_TIMED = 2**62  # in place of the least nanoseconds so far
Arrays = tuple[Array, ...]


class ArrayView(NamedTuple):
    """An array to be made over the memory of a run. Strides are in bytes."""

    address: Address
    shape: Shape
    strides: Shape
    dtype: ir.DType

    def over(self, memory: Array) -> Array:
        if not memory.flags.c_contiguous:
            last = sum((n - 1) * s for n, s in zip(memory.shape, memory.strides, strict=True))
            size = memory.itemsize
            memory = np.lib.stride_tricks.as_strided(memory, (last // size + 1,), (size,))
        return np.ndarray(self.shape, self.dtype, memory.data, self.address.offset, self.strides)

    def opener(self, regions: Mapping[int, Array]) -> Callable[[Arrays], Array]:
        region = self.address.region
        if 0 in self.shape:
            return lambda _: np.empty(self.shape, self.dtype)
        if region >= 0:
            return lambda arrays: self.over(arrays[region])
        fixed = self.over(regions[region])
        return lambda _: fixed


class NumpyStep(NamedTuple):
    function: Callable[..., Any] | None  # None for a matrix product
    arguments: list[ArrayView]
    result: ArrayView


class BoundStep:
    """A step over the memory of one workspace."""

    def __init__(self, step: NumpyStep, regions: Mapping[int, Array]) -> None:
        self._function, self._result = step.function, step.result.opener(regions)
        self._arguments = [view.opener(regions) for view in step.arguments]
        self.least_nanoseconds = NEVER_TIMED

    def __call__(self, arrays: Arrays) -> int:
        start = time.perf_counter_ns()
        arguments = [argument(arrays) for argument in self._arguments]
        if self._function is None:
            np.matmul(arguments[0], arguments[1], out=self._result(arrays))
        else:
            try:
                returned = self._function(*arguments)
            except Exception:
                return ir.Status.OP_FAILED.value
            result = self._result(arrays)
            if np.shape(returned) != result.shape:  # as when `nonzero` finds another count
                return ir.Status.CHECK_FAILED.value
            result[...] = returned
        if (taken := time.perf_counter_ns() - start) < self.least_nanoseconds:
            self.least_nanoseconds = taken
        return 0


def numpy_step(node: Node, memory: Memory) -> NumpyStep:
    def view_of(access: Access, shape: Shape) -> ArrayView:
        dtype = access.node.dtype
        if 0 in shape:
            return ArrayView(Address(0, 0), shape, (), dtype)
        steps = access_patterns.strides_of(access.pattern, shape)
        strides = tuple(step * dtype.itemsize for step in steps)
        return ArrayView(memory.start_of(access), shape, strides, dtype)

    if isinstance(node.params, CallSite):
        function, shapes = node.params.call.function, node.params.shapes
    else:
        (_, m, k, n), batch = node.sizes, matmul.batch_loops(node)
        function, shapes = None, ((*batch, m, n), (*batch, m, k), (*batch, k, n))
    result, *arguments = map(view_of, (node.read(), *node.operands), shapes)
    return NumpyStep(function, arguments, result)
