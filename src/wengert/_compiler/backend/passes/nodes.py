"""The backend's own graph: flat arrays, with every view moved onto the edge that reads it.

A node runs `count` steps. Each step reads one element through each operand, and puts its result
where the node's own `pattern` and `offset` say.

============  =====================  ==============  ==============================================
op            operands               params          result
============  =====================  ==============  ==============================================
INPUT                                ir.Input        that input's memory
CONSTANT                             an array        that flat array
EMPTY                                                memory that updates will fill
POINTWISE     one for each argument                  one element a step
GATHER        source, shifts                         the source's element, `shift` elements on
REDUCTIONS    x                                      steps that share a place are combined
UPDATE        base, part                             the base, with the part stored into it
SCATTER       base, part, shifts     ir.Scatter      likewise, `shift` elements on
CHECK         condition              ir.Status       nothing; ends the run with the status if false
MATMUL        a, b, [addend]         Sizes           a matrix product, in native code
BLAS          a, b                   Sizes           the same, by NumPy
TRANSPOSE     x                                      a copy, made tile by tile
SCALAR_BLOCK  literals, sources      ScalarBlock     a number for each row of the block
CALL          arguments              CallSite        what the Python function returns
CUSTOM_CALL   stacks of matrices     CustomCallSite  the result; if it can fail, then 1 for success
LOOP          as in the IR           LoopSite        the memory that its body works in
RESULT        a loop                                 what the loop leaves there
============  =====================  ==============  ==============================================
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes.access_patterns import AccessPattern, dense
from wengert._compiler.backend.passes.ops import ADDRESSING, STANDALONE, STREAMED, NodeOp
from wengert._compiler.ir import DType
from wengert._core.shapes import Array, Shape

if TYPE_CHECKING:
    from wengert._compiler.backend.custom_calls import CodeGenerator
    from wengert._compiler.backend.passes.scalar_blocks import ScalarBlock


_next_serial = itertools.count().__next__


class Node:
    """One flat array and how it is computed. Compared by identity."""

    __slots__ = (
        *("count", "dtype", "offset", "op", "operands", "params", "pattern", "serial", "size"),
        "whole",
    )

    def __init__(
        self,
        op: NodeOp,
        operands: tuple[Access, ...],
        size: int,
        dtype: DType,
        params: Params = None,
    ) -> None:
        self.op = op
        self.operands = operands
        self.size = self.count = size
        self.dtype = dtype
        self.params = params
        self.pattern = self.whole = dense(size)
        self.offset = 0
        self.serial = _next_serial()

    def params_as(self, kind: type[ir.P]) -> ir.P:
        assert isinstance(self.params, kind)
        return self.params

    @property
    def sizes(self) -> Sizes:
        return self.params_as(Sizes)

    @property
    def array(self) -> Array:
        return self.params_as(np.ndarray)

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


class Sizes(NamedTuple):
    """Of a batch of products of an m by k with a k by n matrix."""

    batch: int
    m: int
    k: int
    n: int


class CallSite(NamedTuple):
    call: ir.Call
    shapes: tuple[Shape, ...]  # of the result, then of the operands
    previous: Node | None  # calls keep their order, since they may draw random numbers


class CustomCallSite(NamedTuple):
    name: str
    generator: CodeGenerator
    shapes: tuple[Shape, ...]  # likewise, each as (batch, rows, columns)


class LoopSite(NamedTuple):
    """The operand for a carry is a copy for the loop alone, which lies in the result's memory."""

    loop: ir.Loop
    results: list[Node]


class Barrier:
    """Marks a copy that no loop may reach across."""


_Site = CallSite | CustomCallSite | LoopSite | Barrier
Params: TypeAlias = "ir.Input | Array | ir.Scatter | ir.Status | Sizes | ScalarBlock | _Site | None"


class Program(NamedTuple):
    """A simplified `ir.Graph`. `fallible` holds its checks and calls."""

    inputs: list[Node]
    outputs: list[Access]
    writes: dict[int, Access]
    fallible: list[Node]
    # A loop's gathers. One that came after the update of its carry would need a copy of all that.
    early: list[Node]
    is_body: bool
    keeps_order: bool  # whether nodes run in the order of their making, where they can

    def live_nodes(self) -> list[Node]:
        """Each after its operands, and first those that a failure depends on."""
        results = [access.node for access in (*self.outputs, *self.writes.values())]
        first = self.early + self.fallible
        nodes = dependencies_first(first + results, _prerequisites)
        if self.keeps_order:
            nodes = dependencies_first(
                first + sorted(nodes, key=attrgetter("serial")), _prerequisites
            )
        return nodes

    def fallible_nodes(self) -> list[Node]:
        """Those that a failure depends on. A loop's carries are thrown away if it fails."""
        return [] if self.is_body else dependencies_first(self.fallible, _prerequisites)


def streams(reader: Node, position: int) -> bool:
    """Whether this operand could arrive in a register, from the same step of the same loop."""
    source, pattern, _ = reader.operands[position]
    if source.op not in STREAMED or pattern != source.whole or reader.op in STANDALONE:
        return False
    return position > 0 or reader.op not in ADDRESSING


Item = TypeVar("Item")


def dependencies_first(
    roots: Iterable[Item], dependencies: Callable[[Item], Sequence[Item]]
) -> list[Item]:
    """Everything that the roots depend on, depth first and without recursion."""
    order: list[Item] = []
    seen: set[Item] = set()
    path: list[tuple[Item, Iterator[Item]]] = []  # each with the siblings that come after it
    pending = iter(roots)
    while True:
        for item in pending:
            if item not in seen:
                seen.add(item)
                path.append((item, pending))
                pending = iter(dependencies(item))
                break
        else:
            if not path:
                return order
            item, pending = path.pop()
            order.append(item)


def only_needed_for(
    root: Item, operands: Callable[[Item], Sequence[Item] | None], reads: Mapping[Item, int]
) -> list[Item]:
    """What falls away with one read of the root. An item whose `operands` are None stays."""
    found, pending, met = [], [root], Counter[Item]()
    while pending:
        met[item := pending.pop()] += 1
        if met[item] == reads[item] and (sources := operands(item)) is not None:
            found.append(item)
            pending += sources
    return found


def _prerequisites(node: Node) -> list[Node]:
    nodes = [access[0] for access in node.operands]
    if type(node.params) is CallSite and node.params.previous:
        nodes.append(node.params.previous)
    return nodes
