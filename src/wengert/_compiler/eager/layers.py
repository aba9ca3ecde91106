"""Traces a layer with its backward pass, and cuts that graph into a kernel for each direction."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes.nodes import dependencies_first
from wengert._compiler.backend.passes.regions import with_replacements
from wengert._compiler.eager.costs import is_worth_a_kernel
from wengert._compiler.eager.kernels import Kernel, Tracer, tracing
from wengert._compiler.ir import Opcode, Value
from wengert._core.eager_kernels import LARGE, Formula
from wengert._core.shapes import Array, row_major_strides
from wengert._core.state import thread
from wengert._core.tensor import Tensor, as_leaf
from wengert.autograd._engine import grad

# A large result of one of these is computed again sooner than it is stored and loaded.
_CHEAP = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.NEG, Opcode.CAST, Opcode.WHERE}
_CHEAP |= ir.COMPARISONS


class LayerKernel(Kernel):
    """It gives the layer's results, and then the *residuals*: what else `backward` needs."""

    def __init__(self, tracer: Tracer, results: Sequence[Tensor], inputs: list[Tensor]) -> None:
        forward, examples = ir.Graph(), [each._memory() for each in results]
        forward.inputs, forward.outputs = [*tracer.graph.inputs], list(map(tracer.read, results))
        forward.fallible, tracer.graph.fallible = tracer.graph.fallible, []
        forward.checks, tracer.graph.checks = tracer.graph.checks, []
        self.shapes, self._dtype = [x.shape for x in examples], examples[0].dtype
        if inputs:
            seeds = tracer.add_inputs([np.zeros(x.shape, x.dtype) for x in examples])
            first_seed = tracer.read(seeds[0])
            gradients = grad(results, inputs, seeds)
            tracer.graph.outputs += map(tracer.read, gradients)
            backward, residuals = _cut(tracer.graph, first_seed)
            self._backward = Kernel(backward, [np.empty(x._shape, self._dtype) for x in gradients])
            forward.outputs += residuals
            examples += [np.empty(x.shape, x.dtype) for x in residuals]
        super().__init__(forward, examples)

    def backward(
        self, arrays: list[Array], parts: dict[int, Any], residuals: Sequence[Array]
    ) -> list[Array] | None:
        """`parts` has the gradients of some of the results, by their number."""
        for number, shape in enumerate(self.shapes):
            part = parts.get(number)
            is_missing = part is None
            arrays.append(
                np.zeros(shape, self._dtype) if is_missing else np.asarray(part, order="C")
            )
        return self._backward([*arrays, *residuals])


def _cut(graph: ir.Graph, start: Value) -> tuple[ir.Graph, list[Value]]:
    """The graph with further inputs for what it reads from before `start`, and those values."""

    def is_residual(value: Value) -> bool:
        if value.serial >= start.serial:
            return False
        if value.op in _CHEAP:
            return LARGE >= math.prod(value.shape) > 1
        return value.op not in (Opcode.INPUT, Opcode.CONSTANT, Opcode.VIEW)

    reached = dependencies_first(graph.roots(), lambda x: () if is_residual(x) else x.inputs)
    inputs = {}
    for value in filter(is_residual, reached):
        inputs[value] = ir.input_value(len(graph.inputs), value.shape, value.dtype)
        graph.inputs.append(ir.Layout(value.shape, row_major_strides(value.shape), value.dtype))
    return with_replacements(graph, inputs), list(inputs)


def build(layer: Formula, values: list[Any], options: tuple[Any, ...]) -> LayerKernel | None:
    """The first option says which of the values need a gradient."""
    tracked, *others = options
    with tracing() as tracer:
        tensors = tracer.add_inputs(values)
        inputs = [as_leaf(x) for x, flag in zip(tensors, tracked, strict=True) if flag]
        thread.grad_depth = 0
        results = layer(tensors, *others)
        outputs = ir.Graph()
        outputs.outputs += map(tracer.read, results)
        is_uniform = len({x.dtype for x in (*results, *inputs)}) == 1
        if is_uniform and is_worth_a_kernel(outputs):
            return LayerKernel(tracer, results, inputs)
    return None
