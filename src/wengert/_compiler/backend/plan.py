"""Runs the stages that come before machine code."""

from __future__ import annotations

from collections.abc import Sequence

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
from wengert._compiler.backend.passes.nodes import CallSite, CustomCallSite, Node
from wengert._compiler.backend.passes.ops import BackendOp
from wengert._compiler.backend.passes.schedule import put_in_order
from wengert._compiler.backend.passes.simplify import simplify
from wengert._compiler.backend.runtime.numpy_steps import NumpyStep, numpy_step
from wengert._compiler.backend.target import Target
from wengert._compiler.ir import Opcode
from wengert._core.shapes import row_major_strides

_ON_SCALARS = "operations on single numbers"


class ExecutionPlan:
    """Everything about a step but its machine code and its addresses."""

    def __init__(self, graph: ir.Graph, target: Target) -> None:
        algebra = Algebra(target.vector_bytes)
        program = simplify(graph, algebra)
        ordered = put_in_order(program, choose_layouts(program, algebra))
        mark_transpositions(ordered.nodes)
        self.groups = fuse(ordered)
        self.target, self.input_count = target, len(graph.inputs)
        memory = Memory(ordered, self.groups, self.input_count)

        alone = [node for each in self.groups if each.kind == "standalone" for node in each.nodes]
        products = choose_kernels([node for node in alone if node.op is Opcode.MATMUL], target)
        self.steps: list[Launch | NumpyStep] = []
        self.descriptions: list[str] = []  # of the steps, for users
        for group in self.groups:
            description, steps = _generate(group, products, memory, target.vector_bytes)
            self.steps += steps
            self.descriptions += [description] * len(steps)

        outputs = [ir.Layout(x.shape, row_major_strides(x.shape), x.dtype) for x in graph.outputs]
        self.layouts = graph.inputs + outputs
        self.written = {*graph.writes, *range(self.input_count, len(self.layouts))}
        self.constants, self.region_bytes = bytes(memory.constants), memory.region_bytes()


def _generate(
    group: Group, products: dict[Node, Product], memory: Memory, vector_bytes: int
) -> tuple[str, Sequence[Launch | NumpyStep]]:
    """The group's description, and its steps."""
    node = next(iter(group.nodes))
    if group.kind == "nest":
        ops = ", ".join({each.op: None for each in group.nodes})
        return f"loop of {group.count}: {ops}", launch_nest(group, memory, vector_bytes)
    if group.kind == "scalars":
        return _ON_SCALARS, [launch_scalars(group, memory)]
    if node.op is BackendOp.SCALAR_BLOCK:
        return _ON_SCALARS, launch_scalar_block(node, memory)
    if node.op is BackendOp.TRANSPOSE:
        return f"transpose of {node.size}", [launch_transpose(node, memory, vector_bytes)]
    if isinstance(node.params, CallSite):
        return f"NumPy: {node.params.call.name}", [numpy_step(node, memory)]
    if isinstance(node.params, CustomCallSite):
        shape = "x".join(map(str, node.params.shapes[-1]))
        return f"{node.params.name} of {shape}", [launch_custom_call(node, memory, vector_bytes)]
    batch, m, k, n = node.sizes
    product = f"matmul {m}x{k} @ {k}x{n}" + (f", batch of {batch}" if batch > 1 else "")
    if node.op is BackendOp.BLAS:
        return f"NumPy: {product}", [numpy_step(node, memory)]
    return product, launch_matmul(node, products[node], memory, vector_bytes)
