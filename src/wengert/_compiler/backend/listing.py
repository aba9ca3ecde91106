"""Prints the stages of the backend, for people who work on it."""

from __future__ import annotations

from wengert._compiler.backend.codegen.kernel import Launch, body_of
from wengert._compiler.backend.passes.access_patterns import AccessPattern
from wengert._compiler.backend.passes.algebra import literal
from wengert._compiler.backend.passes.nodes import Access, Node
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime import jit
from wengert._compiler.ir import Input


class _Names(dict[Node, str]):
    def __missing__(self, node: Node) -> str:
        params = node.params
        self[node] = f"input{params.position}" if isinstance(params, Input) else f"v{len(self)}"
        return self[node]

    def operand(self, access: Access) -> str:
        if literal(access) is not None:
            return str(access.node.array[0])
        pattern = "" if access.is_whole else _pattern_text(access.pattern, access.offset)
        return self[access.node] + pattern

    def line(self, node: Node) -> str:
        operands = ", ".join(map(self.operand, node.operands))
        place = ""
        if node.pattern != node.whole:
            place = " into " + _pattern_text(node.pattern, node.offset)
        return f"{self[node]}: {node.dtype}[{node.size}] = {node.op}({operands}){place}"


def _pattern_text(pattern: AccessPattern, offset: int) -> str:
    """As `[offset + extent:stride + ...]`."""
    return "[" + " + ".join([str(offset), *(f"{n}:{stride}" for n, stride in pattern)]) + "]"


def list_groups(plan: ExecutionPlan) -> str:
    """The nodes by kernel. A star marks those that are stored to memory."""
    names, lines = _Names(), []
    for group in plan.groups:
        lines.append(f"nest of {group.count} steps" if group.kind == "nest" else group.kind)
        lines += [f" {'*' if n in group.stored else ' '} {names.line(n)}" for n in group.nodes]
    return "\n".join(lines)


def list_llvm(plan: ExecutionPlan) -> str:
    """The LLVM IR of each distinct kernel."""
    kernels = dict.fromkeys(step.kernel for step in plan.steps if isinstance(step, Launch))
    return jit.module_text([body_of(kernel) for kernel in kernels])


def list_assembly(plan: ExecutionPlan) -> str:
    """The machine code of those kernels, from LLVM's careful code generator."""
    return jit.assembly(list_llvm(plan), plan.target)
