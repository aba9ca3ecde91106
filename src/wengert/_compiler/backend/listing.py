"""Prints the stages of the backend, for people who work on it."""

from __future__ import annotations

from collections.abc import Iterable

from wengert._compiler.backend.codegen.kernel import Launch
from wengert._compiler.backend.passes.access_patterns import AccessPattern
from wengert._compiler.backend.passes.algebra import literal
from wengert._compiler.backend.passes.nodes import Access, Node
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime.jit import module_text


class _Names(dict[Node, str]):
    def __missing__(self, node: Node) -> str:
        self[node] = f"input{node.detail}" if node.op == "input" else f"v{len(self)}"
        return self[node]

    def operand(self, access: Access) -> str:
        if literal(access) is not None:
            return str(access.node.detail[0])
        return self[access.node] + (
            "" if access.is_whole else _pattern_text(access.pattern, access.offset)
        )

    def line(self, node: Node) -> str:
        operands = ", ".join(map(self.operand, node.operands))
        place = (
            ""
            if node.pattern == node.whole
            else " into " + _pattern_text(node.pattern, node.offset)
        )
        return f"{self[node]}: {node.dtype}[{node.size}] = {node.op}({operands}){place}"


def _pattern_text(pattern: AccessPattern, offset: int) -> str:
    return "[" + " + ".join([str(offset), *(f"{n}:{stride}" for n, stride in pattern)]) + "]"


def list_nodes(nodes: Iterable[Node]) -> str:
    """A line for each node. A walk reads `[offset + extent:stride + ...]`."""
    return "\n".join(map(_Names().line, nodes))


def list_groups(plan: ExecutionPlan) -> str:
    """The nodes by kernel, with a star on each that is stored."""
    names, lines = _Names(), []
    for group in plan.groups:
        lines.append(f"nest of {group.count} steps" if group.kind == "nest" else group.kind)
        lines += [f" {'*' if n in group.stored else ' '} {names.line(n)}" for n in group.nodes]
    return "\n".join(lines)


def list_llvm(plan: ExecutionPlan) -> str:
    """The LLVM IR of each distinct kernel."""
    kernels = dict.fromkeys(step.kernel for step in plan.steps if isinstance(step, Launch))
    return module_text([kernel.source() for kernel in kernels])
