"""Turns an `ir.Graph` into native code. docs/backend.md describes the stages."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wengert._compiler import ir
    from wengert._compiler.backend.runtime.executable import Executable as Executable
    from wengert._compiler.backend.target import Target


def build(
    graph: ir.Graph, target: Target | None = None, borrows_memory: bool = False
) -> Executable:
    """Compile the graph, by default for this CPU.

    If it `borrows_memory`, it holds none for its temporaries between runs.
    """
    # These load llvmlite. Recording imports `custom_calls` from this package, and must not.
    from wengert._compiler.backend.passes.loops import optimize_loops
    from wengert._compiler.backend.plan import ExecutionPlan
    from wengert._compiler.backend.runtime.executable import Executable
    from wengert._compiler.backend.target import host

    plan = ExecutionPlan(optimize_loops(graph), target or host())
    if borrows_memory:
        plan.borrow_memory()
    return Executable(plan)
