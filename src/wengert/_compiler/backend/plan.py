"""Runs the stages that come before machine code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from wengert._compiler import ir
from wengert._compiler.backend.codegen.custom_call import launch_custom_call
from wengert._compiler.backend.codegen.kernel import Launch
from wengert._compiler.backend.codegen.loop_nest_plan import launch_nest
from wengert._compiler.backend.codegen.matmul_plan import Product, choose_kernels, launch_matmul
from wengert._compiler.backend.codegen.scalar_block import launch_scalar_block
from wengert._compiler.backend.codegen.scalars import launch_scalars
from wengert._compiler.backend.codegen.transpose import launch_transpose
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.fusion import Group, fuse
from wengert._compiler.backend.passes.layouts import choose_layouts, mark_transpositions
from wengert._compiler.backend.passes.nodes import BackendOp, CallSite, CustomCallSite, Node
from wengert._compiler.backend.passes.schedule import put_in_order
from wengert._compiler.backend.passes.simplify import simplify
from wengert._compiler.backend.runtime.numpy_steps import NumpyStep, numpy_step
from wengert._compiler.backend.target import Target
from wengert._compiler.ir import Opcode
from wengert._core.shapes import row_major_strides


@dataclass
class ExecutionPlan:
    """Everything about a step but its machine code and its addresses."""

    target: Target
    layouts: list[ir.Layout]  # of the inputs, then of the outputs
    input_count: int
    written: frozenset[int]
    groups: list[Group]
    steps: list[Launch | NumpyStep]
    descriptions: list[str]  # of the steps, for users
    constants: bytes
    arena_bytes: int
    scalar_bytes: int
    partial_bytes: int


def make_plan(graph: ir.Graph, target: Target) -> ExecutionPlan:
    algebra = Algebra(target.vector_bytes)
    program = simplify(graph, algebra)
    ordered = put_in_order(program, choose_layouts(program, algebra))
    mark_transpositions(ordered.nodes)
    groups = fuse(ordered)
    inputs = len(graph.inputs)
    memory = Memory(ordered, groups, inputs)
    steps: list[Launch | NumpyStep] = []
    descriptions = []
    alone = [node for group in groups if group.kind == "standalone" for node in group.nodes]
    tiled = choose_kernels([node for node in alone if node.op is Opcode.MATMUL], target)
    for group in groups:
        steps += (added := _steps(group, tiled, memory, target))
        descriptions += [_describe(group)] * len(added)
    outputs = [ir.Layout(x.shape, row_major_strides(x.shape), x.dtype) for x in graph.outputs]
    return ExecutionPlan(
        target,
        graph.inputs + outputs,
        inputs,
        frozenset({*graph.writes, *range(inputs, inputs + len(outputs))}),
        groups,
        steps,
        descriptions,
        bytes(memory.constants),
        memory.arena.size,
        memory.scalar_bytes,
        memory.partial_bytes,
    )


def _steps(
    group: Group, tiled: dict[Node, Product], memory: Memory, target: Target
) -> Sequence[Launch | NumpyStep]:
    node = next(iter(group.nodes))
    if group.kind == "scalars":
        return [launch_scalars(group, memory)]
    if group.kind == "nest":
        return launch_nest(group, memory, target.vector_bytes)
    if node.op is BackendOp.SCALAR_BLOCK:
        return list(launch_scalar_block(node, memory))
    if node.op is Opcode.MATMUL:
        return launch_matmul(node, tiled[node], memory, target.vector_bytes)
    if node.op is BackendOp.TRANSPOSE:
        return [launch_transpose(node, memory, target.vector_bytes)]
    if node.op is Opcode.CUSTOM_CALL:
        return [launch_custom_call(node, memory, target.vector_bytes)]
    return [numpy_step(node, memory)]


def _describe(group: Group) -> str:
    node = next(iter(group.nodes))
    if group.kind == "scalars" or node.op is BackendOp.SCALAR_BLOCK:
        return "operations on single numbers"
    if group.kind == "nest":
        return f"loop of {group.count}: {', '.join({each.op: None for each in group.nodes})}"
    if isinstance(node.params, CallSite):
        return f"NumPy: {node.params.call.name}"
    if node.op is BackendOp.TRANSPOSE:
        return f"transpose of {node.size}"
    if isinstance(node.params, CustomCallSite):
        return f"{node.params.name} of {'x'.join(map(str, node.params.shapes[-1]))}"
    batch, m, k, n = node.sizes
    product = f"matmul {m}x{k} @ {k}x{n}" + (f", batch of {batch}" if batch > 1 else "")
    return f"NumPy: {product}" if node.op is BackendOp.BLAS else product
