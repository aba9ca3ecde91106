"""The steps that native code calls Python for: calls, and products for BLAS."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes import access_patterns, matmul
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.nodes import Access, CallSite, Node
from wengert._core.shapes import Array, Shape

# In instructions, for deciding how often a loop looks for Ctrl-C.
CALL_WORK = 5000


class ArrayLayout(NamedTuple):
    """An array to be made over the memory of a run. Strides are in bytes."""

    shape: Shape
    strides: Shape
    dtype: ir.DType

    def opener(self) -> Callable[[int], Array]:
        """A function from the address of the first element to the array."""
        shape, strides, dtype = self
        if 0 in shape:
            return lambda _: np.empty(shape, dtype)
        reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        memory: Any = ctypes.c_char * (sum(map(abs, reaches)) + dtype.itemsize)
        return lambda at: np.ndarray(
            shape, dtype, memory.from_address(at - before), before, strides
        )


class NumpyStep(NamedTuple):
    """Its arrays are the result, and then the arguments. Its words are their addresses."""

    function: Callable[..., Any] | None  # None for a matrix product
    layouts: list[ArrayLayout]
    words: list[Address | int]
    work: float


class BoundStep:
    """A step over the memory of one workspace. Native code calls it, and gets a status."""

    def __init__(self, step: NumpyStep) -> None:
        self._function, self._openers = step.function, [each.opener() for each in step.layouts]
        self._addresses = [-1] * len(step.layouts)
        self._arrays: list[Any] = [None] * len(step.layouts)

    def bind(self, table: Array) -> None:
        """The table starts with its words."""
        self._words = table[: len(self._arrays)]

    def __call__(self) -> int:
        addresses = self._words.tolist()
        if addresses != self._addresses:
            for place, address in enumerate(addresses):
                if address != self._addresses[place]:
                    self._arrays[place] = self._openers[place](address)
                    self._addresses[place] = address
        result, *arguments = self._arrays
        if self._function is None:
            np.matmul(arguments[0], arguments[1], out=result)
            return 0
        try:
            returned = self._function(*arguments)
        except Exception:
            return ir.Status.OP_FAILED.value
        if np.shape(returned) != result.shape:  # as when `nonzero` finds another count
            return ir.Status.CHECK_FAILED.value
        result[...] = returned
        return 0


def numpy_step(node: Node, memory: Memory) -> NumpyStep:
    def layout_of(access: Access, shape: Shape) -> ArrayLayout:
        dtype = access.node.dtype
        steps = () if 0 in shape else access_patterns.strides_of(access.pattern, shape)
        return ArrayLayout(shape, tuple(step * dtype.itemsize for step in steps), dtype)

    if isinstance(node.params, CallSite):
        function, shapes, work = node.params.call.function, node.params.shapes, node.size
    else:
        (_, m, k, n), batch = node.sizes, matmul.batch_loops(node)
        function, shapes = None, ((*batch, m, n), (*batch, m, k), (*batch, k, n))
        work = node.size * k // 8
    accesses = node.read(), *node.operands
    words = [0 if 0 in s else memory.start_of(x) for x, s in zip(accesses, shapes, strict=True)]
    return NumpyStep(function, list(map(layout_of, accesses, shapes)), words, CALL_WORK + work)
