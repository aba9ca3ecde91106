"""Turns an `ir.Graph` into native code. docs/backend.md describes the stages."""

from __future__ import annotations

from wengert._compiler import ir
from wengert._compiler.backend.plan import make_plan
from wengert._compiler.backend.runtime.executable import Executable
from wengert._compiler.backend.target import Target, host

__all__ = ["Executable", "build"]


def build(graph: ir.Graph, target: Target | None = None) -> Executable:
    """Compile the graph, by default for this CPU."""
    return Executable(make_plan(graph, target or host()))
