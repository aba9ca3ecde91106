"""Puts nodes in an order in which every update may overwrite its base, and adds the copies for it.

The order is: checks and calls, outputs, and last the writes to inputs.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from wengert._compiler.backend.passes.access_patterns import AccessPattern, disjoint, length
from wengert._compiler.backend.passes.algebra import UPDATES_SEARCHED
from wengert._compiler.backend.passes.nodes import Access, Node, Program
from wengert._compiler.backend.passes.ops import IN_PLACE, READ_ONLY, SOURCES, BackendOp
from wengert._compiler.ir import Opcode


class Ordered(NamedTuple):
    nodes: list[Node]
    # The node to compute straight into each output. An empty output has none.
    outputs: dict[Node, int]
    # For each update, the node whose memory it overwrites.
    owners: dict[Node, Node]


def put_in_order(program: Program, nodes: list[Node]) -> Ordered:
    """`nodes` are the program's live nodes."""
    before_last_failure = set(program.fallible_nodes())
    in_inputs: set[Node] = set()
    writes = []
    for position, value in program.writes.items():
        target = program.inputs[position]
        chain = _updates_between(target, value)
        if chain is not None and before_last_failure.isdisjoint(chain):
            in_inputs.update(chain)
        elif target.size:
            writes.append(Node(Opcode.UPDATE, (target.read(), value), target.size, target.dtype))
    in_inputs.update(writes)

    bases = {node.operands[0].node for node in nodes if node.op in IN_PLACE}
    outputs: dict[Node, int] = {}
    copies = []
    for position, value in enumerate(program.outputs):
        node = value.node
        if length(value.pattern) == 0:
            continue
        taken = node in outputs or node in bases or node in in_inputs
        if taken or node.op in SOURCES or not value.is_whole:
            node = _copy(value)
            copies.append(node)
        outputs[node] = position
    return _Overwriter(nodes + copies + writes, in_inputs).run(outputs)


def _updates_between(start: Node, end: Access) -> list[Node] | None:
    """The chain of updates that makes `end` out of `start`, if it is one."""
    chain = []
    while end.is_whole and end.node.op in IN_PLACE:
        chain.append(end.node)
        end = end.node.operands[0]
    return chain if end == start.read() else None


def _copy(access: Access) -> Node:
    return Node(BackendOp.COPY, (access,), length(access.pattern), access.node.dtype)


def may_share_loop(update: Node, pattern: AccessPattern, offset: int) -> bool:
    """Whether a loop may read along this pattern in the memory that it also updates."""
    if update.op is Opcode.SCATTER:
        return False
    same = (update.pattern, update.offset) == (pattern, offset)
    return same or disjoint(update.pattern, update.offset, pattern, offset)


class _Overwriter:
    """Sees to it that nothing reads a base after its update."""

    def __init__(self, nodes: list[Node], in_inputs: set[Node]) -> None:
        self.nodes = nodes
        self.in_inputs = in_inputs
        self.result: list[Node] = []
        bases = {node.operands[0].node for node in nodes if node.op in IN_PLACE}
        # For each base, who reads it: their place in the order, and through which operand.
        self.reads: dict[Node, list[tuple[int, int]]] = defaultdict(list)
        for place, node in enumerate(nodes):
            for position, access in enumerate(node.operands):
                if access[0] in bases:
                    self.reads[access[0]].append((place, position))

    def run(self, outputs: dict[Node, int]) -> Ordered:
        owners: dict[Node, Node] = {}
        for place, node in enumerate(self.nodes):
            if node.op in IN_PLACE:
                if not self._free_base(node, place):
                    if self._replaces_all(node):
                        self.result.append(Node(BackendOp.EMPTY, (), node.size, node.dtype))
                    else:
                        self._add_copy(node.operands[0])
                    node.replace_operand(0, self.result[-1].read())
                base = node.operands[0].node
                owners[node] = owners.get(base, base)
            self.result.append(node)
        return Ordered(self.result, outputs, owners)

    def _add_copy(self, access: Access) -> Node:
        self.result.append(_copy(access))
        return self.result[-1]

    def _replaces_all(self, update: Node) -> bool:
        """Whether this update and the next few replace every element before any is read."""
        chain: list[Node] = []
        while update.op is Opcode.UPDATE and len(chain) < UPDATES_SEARCHED:
            if not all(disjoint(x.pattern, x.offset, update.pattern, update.offset) for x in chain):
                break
            chain.append(update)
            if sum(each.count for each in chain) == update.size:
                return True
            if len(self.reads[update]) != 1:
                break
            reader = self.nodes[self.reads[update][0][0]]
            if reader.operands[0] != update.read():
                break
            update = reader
        return False

    def _free_base(self, update: Node, place: int) -> bool:
        """Give later readers of the base copies of what they read, unless one copy is cheaper."""
        base = update.operands[0].node
        must = update in self.in_inputs
        lasting = base.op in READ_ONLY or base in self.in_inputs
        if not update.operands[0].is_whole or (lasting and not must):
            return False
        late, cost = [], 0
        for reader_place, position in reversed(self.reads[base]):
            if reader_place < place:
                break
            reader = self.nodes[reader_place]
            access = reader.operands[position]
            if reader is update and (position == 0 or may_share_loop(update, *access[1:])):
                continue
            late.append((reader, position))
            anywhere = position == 0 and reader.op is Opcode.GATHER
            cost += base.size if anywhere else length(access.pattern)
            if cost >= base.size and not must:
                return False
        whole_copy = self._add_copy(base.read()) if cost >= base.size else None
        if whole_copy:
            self.reads[whole_copy] = self.reads[base]
        for reader, position in late:
            _, pattern, offset = access = reader.operands[position]
            if whole_copy:
                reader.replace_operand(position, Access(whole_copy, pattern, offset))
            else:
                reader.replace_operand(position, self._add_copy(access).read())
        return True
