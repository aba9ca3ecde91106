"""Recording a staged loop: its body becomes a graph, and the loop runs natively at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._compiler import backend, ir
from wengert._compiler.capture.graph_builder import GraphBuilder, Kernel
from wengert._compiler.errors import StepFailed, Unsupported
from wengert._compiler.ir import Value
from wengert._control_flow.loop import Loop, without_modes
from wengert._control_flow.program import Instruction, Kind
from wengert._core.observers import Observer
from wengert._core.shapes import Array, row_major_strides
from wengert._core.tensor import Tensor, wrap

# Up to this many ops, Python runs a loop sooner than native code for it is built.
FEW_OPS = 10_000
_USUAL_ITERATIONS = 100


class _BodyBuilder(GraphBuilder, Observer):
    """It is told of a body's instructions, and observes the ops that they decompose into."""

    def __init__(self, uses_lapack: bool) -> None:
        super().__init__()
        self._custom_call_failed = uses_lapack
        self.may_need_lapack = self.has_while = False
        self.total_ops = 0  # of one iteration, with those of inner loops

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.add_constant(tensor._memory(), borrowed=False)

    def add(self, instruction: Instruction) -> None:
        kind, op, args, params, results, _ = instruction
        self.total_ops += 1
        if kind is Kind.CONSTANT:
            self.bind(results[0]._memory(), ir.constant_like(op))
        elif kind is Kind.APPLY:
            self.computed(op, args, params, results[0])
        elif kind is Kind.WRITE:
            self.wrote(op, args, params[:-1])
        elif kind is Kind.FUNCTION:
            for result, source in zip(results, params, strict=True):
                if isinstance(result, Tensor):
                    self.add_view(result._memory(), source)
        else:
            lowered, inner = _lower(op, self._custom_call_failed)
            self.may_need_lapack |= inner.may_need_lapack
            self.has_while |= inner.has_while
            self.total_ops += inner.total_ops
            _add_loop(self, lowered, list(map(self.read, args)), [y._memory() for y in results])

    def _decomposed(
        self, formula: Kernel, args: Sequence[Any], params: Sequence[Any]
    ) -> Value | None:
        try:
            return super()._decomposed(formula, args, params)
        except Exception:  # on the examples of a branch that is not taken
            return None

    def _would_succeed(self, call: ir.CustomCall, result: Array) -> bool:
        """The examples say nothing of later iterations. A run of the loop finds out."""
        self.may_need_lapack = True
        return True


def _lower(loop: Loop, uses_lapack: bool) -> tuple[ir.Loop, _BodyBuilder]:
    builder = _BodyBuilder(uses_lapack)
    with without_modes(), builder:
        for variable in loop.body.inputs:
            builder.contents(builder.add_input(variable._memory(), "an argument"))
        for instruction in loop.body.instructions:
            builder.add(instruction)
        builder.graph.outputs += map(builder.read, loop.body.outputs)
    builder.has_while |= loop.length is None
    builder.total_ops *= 1 if loop.runs_once else loop.length or _USUAL_ITERATIONS
    counts = loop.carries, loop.sequences, loop.length, loop.reverse, loop.runs_once
    return ir.Loop(builder.graph, *counts), builder


def _add_loop(
    builder: GraphBuilder, loop: ir.Loop, inputs: list[Value], results: Sequence[Array]
) -> Value:
    value = ir.loop(loop, inputs)
    if loop.body.checks or loop.body.fallible:
        builder.graph.fallible.append(value)
    for array, result in zip(results, ir.results_of(value), strict=True):
        builder.bind(array, result)
    return value


class LoopRecorder:
    def __init__(self, builder: GraphBuilder, runs_loops: bool = True) -> None:
        """Unless it `runs_loops`, their results hold zeros, for a step that reads no values."""
        self._builder, self._runs_loops = builder, runs_loops
        # A stack without a length never leaves native code. Its loop runs again for each reader.
        self._arguments: dict[Value, list[Array]] = {}

    def run(self, loop: Loop, args: Sequence[Tensor]) -> list[Tensor]:
        builder = self._builder
        inputs, arrays = list(map(builder.read, args)), [each._memory() for each in args]
        lowered, body = _lower(loop, uses_lapack=False)
        if not self._runs_loops:
            results = [np.zeros(*each) for each in loop.result_types()]
        elif body.total_ops <= FEW_OPS and not (body.has_while or body.may_need_lapack):
            results = self._in_python(loop, arrays)
        else:
            results = [np.empty(*each) for each in loop.result_types()]
            status = self._natively(ir.loop(lowered, inputs), arrays, results)
            if status == ir.Status.CHECK_FAILED and body.may_need_lapack:
                lowered = _lower(loop, uses_lapack=True)[0]
                status = self._natively(ir.loop(lowered, inputs), arrays, results)
            if status:
                raise _failure()
        value = _add_loop(builder, lowered, inputs, results)
        if loop.length is None and len(results) > loop.carries:
            self._arguments[value] = list(map(np.array, arrays))
        builder.has_run_scan |= loop.length is not None
        builder.ops += body.ops
        builder.ops_in_loops += body.total_ops
        return list(map(wrap, results))

    def _in_python(self, loop: Loop, arrays: list[Array]) -> list[Array]:
        try:
            return loop.run_in_python(arrays)
        except Exception:
            raise _failure() from None

    def _natively(self, loop: Value, arrays: list[Array], results: list[Array]) -> int:
        graph, given = ir.Graph(), []
        copies: dict[Value, list[Value]] = {}

        def input_for(value: Value, array: Array) -> Value:
            if ir.UNKNOWN in value.shape:
                maker = value.inputs[0]
                if maker not in copies:
                    copies[maker] = ir.results_of(alone(maker, self._arguments[maker]))
                return copies[maker][value.params_as(ir.Result).number]
            if ir.constant_behind(value) is not None:  # so that the step's kernels are the same
                return value
            given.append(np.require(array, requirements=["C", "A"]))
            graph.inputs.append(ir.Layout(array.shape, row_major_strides(array.shape), array.dtype))
            return ir.input_value(len(given) - 1, array.shape, array.dtype)

        def alone(value: Value, arrays: list[Array]) -> Value:
            return ir.loop(value.params_as(ir.Loop), list(map(input_for, value.inputs, arrays)))

        graph.fallible.append(alone(loop, arrays))
        pairs = zip(ir.results_of(graph.fallible[0]), results, strict=True)
        wanted = {value: array for value, array in pairs if ir.UNKNOWN not in value.shape}
        graph.outputs += wanted
        try:
            executable = backend.build(graph)
        except Exception as error:
            from wengert._compiler.backend.platforms import cure_for_missing_backend

            reason = f"no native code could be made ({type(error).__name__}: {error})"
            raise Unsupported(reason, cure_for_missing_backend()) from error
        self._builder.loaded_code.append(executable.code)
        return executable.run((*given, *wanted.values()))


def _failure() -> StepFailed:
    return StepFailed("an operation failed in a loop", "Test for the cause with `cond`")
