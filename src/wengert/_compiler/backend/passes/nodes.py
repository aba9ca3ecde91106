"""The backend's own graph: flat arrays, with every view moved onto the edge that reads it.

A node runs `count` steps. Each step reads one element through each operand, and puts its result
where the node's own `pattern` and `offset` say.

===========  =====================  ==============================================================
op           operands               result
===========  =====================  ==============================================================
input                               the memory of input number `detail`
constant                            the flat array `detail`
empty                               memory that updates will fill
POINTWISE    one for each argument  one element a step
gather       source, shifts         the source's element, `shift` elements further on
REDUCTIONS   x                      steps that share a place are combined
update       base, part             the base, with the part stored into it
scatter      base, part, shifts     likewise, `shift` elements further on; added if `detail`
check        condition              nothing; ends the run with status `detail` if false
matmul       a, b, [addend]         a product of the sizes in `detail`, in native code
blas         a, b                   the same, by NumPy
transpose    x                      a copy, made tile by tile
routine      stacks of matrices     a scan, factoring or solve; `detail` is a `routines.Routine`
tape         literals, sources      a number for each row of the `tapes.ScalarBlock` in `detail`
call         arguments              what the Python function in `detail` returns
===========  =====================  ==============================================================
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes.access_patterns import AccessPattern, dense

DType = np.dtype[Any]
BOOL, INT32, INT64 = np.dtype("bool"), np.dtype("int32"), np.dtype("int64")
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")

POINTWISE = ir.ELEMENTWISE | {"where", "cast", "copy"}
# These can hand their result to a reader in the same loop, without storing it.
STREAMED = POINTWISE | {"gather"}
REDUCTIONS = {"sum": "add", "prod": "mul", "amax": "maximum", "amin": "minimum"}
IN_PLACE = frozenset({"update", "scatter"})
SOURCES = frozenset({"input", "constant", "empty"})
IN_PYTHON = frozenset({"blas", "call"})
STANDALONE = IN_PYTHON | {"matmul", "transpose", "routine", "tape"}

# Rough instruction counts; any other op counts as one.
COSTS = {"div": 5, "sqrt": 7, "gather": 16, "pow": 200, "erf": 45}
COSTS |= dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh", "sin", "cos"), 25)


class Node:
    """One flat array and how it is computed. Compared by identity."""

    __slots__ = ("count", "detail", "dtype", "offset", "op", "operands", "pattern", "size", "whole")

    def __init__(
        self, op: str, operands: tuple[Access, ...], size: int, dtype: DType, detail: Any = None
    ) -> None:
        self.op = op
        self.operands = operands
        self.size = self.count = size
        self.dtype = dtype
        self.detail = detail
        self.pattern = self.whole = dense(size)
        self.offset = 0

    def read(self) -> Access:
        return Access(self, self.whole, 0)

    def replace_operand(self, position: int, access: Access) -> None:
        self.operands = (*self.operands[:position], access, *self.operands[position + 1 :])


class Access(NamedTuple):
    """A read of a node's elements, along an access pattern that starts at `offset`."""

    node: Node
    pattern: AccessPattern
    offset: int

    @property
    def is_whole(self) -> bool:
        return self.pattern == self.node.whole


class CallSite(NamedTuple):
    function: Callable[..., Any]
    argument_shapes: tuple[ir.Shape, ...]
    shape: ir.Shape
    previous: Node | None  # calls keep their order, since they may draw random numbers


@dataclass
class Program:
    """A simplified `ir.Graph`. `fallible` holds its checks and calls."""

    inputs: list[Node]
    outputs: list[Access]
    writes: dict[int, Access]
    fallible: list[Node]

    def live_nodes(self) -> list[Node]:
        """Each after its operands, and first those that a failure depends on."""
        results = [access.node for access in (*self.outputs, *self.writes.values())]
        return dependencies_first(self.fallible + results, prerequisites)


def streams(reader: Node, position: int) -> bool:
    """Whether this operand could arrive in a register, from the same step of the same loop."""
    source, pattern, _ = reader.operands[position]
    if source.op not in STREAMED or pattern != source.whole or reader.op in STANDALONE:
        return False
    return position > 0 or (reader.op not in IN_PLACE and reader.op != "gather")


Item = TypeVar("Item")


def dependencies_first(
    roots: Iterable[Item], dependencies: Callable[[Item], Sequence[Item]]
) -> list[Item]:
    """Everything that the roots depend on, depth first and without recursion."""
    order: list[Item] = []
    seen: set[Item] = set()
    path: list[Item] = []
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in seen:
                seen.add(item)
                path.append(item)
                pending.append(iter(dependencies(item)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def prerequisites(node: Node) -> list[Node]:
    nodes = [access[0] for access in node.operands]
    if node.op == "call" and node.detail.previous:
        nodes.append(node.detail.previous)
    return nodes
