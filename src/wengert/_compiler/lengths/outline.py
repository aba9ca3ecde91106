"""The parts of a recording that may depend on the length of a scan."""

from __future__ import annotations

from typing import Any, NamedTuple

from wengert._compiler import ir
from wengert._compiler.lengths.size_reads import SizeReads


class Outline(NamedTuple):
    graph: ir.Graph
    views: list[ir.Value]  # that the replay takes in Python, of inputs and outputs
    sizes: tuple[Any, ...]  # the shapes and layouts that the replay uses
    draws: list[int]  # the positions of the inputs that are random
    reads: SizeReads
