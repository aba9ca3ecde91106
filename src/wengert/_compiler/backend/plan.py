"""Runs the stages that come before machine code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from wengert._compiler import ir
from wengert._compiler.backend.custom_calls.cumulative import launch_scan
from wengert._compiler.backend.custom_calls.elimination import launch_elimination
from wengert._compiler.backend.codegen.kernel import Launch
from wengert._compiler.backend.codegen.loop_nest_plan import launch_nest
from wengert._compiler.backend.codegen.matmul_plan import Product, choose_kernels, launch_matmul
from wengert._compiler.backend.codegen.scalar_block import launch_scalar_block
from wengert._compiler.backend.codegen.scalars import launch_scalars
from wengert._compiler.backend.codegen.transpose import launch_transpose
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.buffers import Memory
from wengert._compiler.backend.passes.fusion import Group, fuse
from wengert._compiler.backend.passes.layouts import choose_layouts, mark_transpositions
from wengert._compiler.backend.passes.nodes import Node
from wengert._compiler.backend.passes.schedule import put_in_order
from wengert._compiler.backend.passes.simplify import simplify
from wengert._compiler.backend.runtime.numpy_steps import NumpyStep, numpy_step
from wengert._compiler.backend.target import Target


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
    tiled = choose_kernels([n for group in groups for n in group.nodes if n.op == "matmul"], target)
    for group in groups:
        steps += (added := _steps(group, tiled, memory, target))
        descriptions += [_describe(group)] * len(added)
    outputs = [
        ir.Layout(x.shape, access_patterns.row_major(x.shape), x.dtype) for x in graph.outputs
    ]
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
    if node.op == "tape":
        return list(launch_scalar_block(node, memory))
    if node.op == "matmul":
        return launch_matmul(node, tiled[node], memory, target.vector_bytes)
    if node.op == "transpose":
        return [launch_transpose(node, memory, target.vector_bytes)]
    if node.op == "routine" and node.detail.op in ir.SCANS:
        return [launch_scan(node, memory, target.vector_bytes)]
    if node.op == "routine":
        return [launch_elimination(node, memory)]
    return [numpy_step(node, memory)]


def _describe(group: Group) -> str:
    node = next(iter(group.nodes))
    if group.kind == "scalars" or node.op == "tape":
        return "operations on single numbers"
    if group.kind == "nest":
        return f"loop of {group.count}: {', '.join({each.op: None for each in group.nodes})}"
    if node.op == "call":
        return f"NumPy: {getattr(node.detail.function, '__name__', 'call')}"
    if node.op == "transpose":
        return f"transpose of {node.size}"
    if node.op == "routine":
        return f"{node.detail.op} of {'x'.join(map(str, node.detail.shapes[-1]))}"
    batch, m, k, n = node.detail
    product = f"matmul {m}x{k} @ {k}x{n}" + f", batch of {batch}" * (batch > 1)
    return f"NumPy: {product}" if node.op == "blas" else product
