"""Gathers nodes into groups that run one after the other, each as one kernel or NumPy call.

A pointwise node waits until something needs it, and then enters that reader's loop. The reader
joins the loop that makes its operands, or one that reads the same memory, or else opens a new one.
A node only ever joins a group that comes no earlier than those of its operands, so no cycle forms.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from typing import Literal

from wengert._compiler.backend.passes import access_patterns, ops
from wengert._compiler.backend.passes.nodes import (
    Access,
    Barrier,
    Node,
    dependencies_first,
    only_needed_for,
    streams,
)
from wengert._compiler.backend.passes.ops import BackendOp
from wengert._compiler.backend.passes.schedule import Ordered, may_share_loop
from wengert._compiler.ir import Opcode

# LLVM's time grows faster than the size of a block.
NEST_NODES = 96
ARM_NODES = 64
SCALAR_NODES = 500
# A CPU overlaps the steps of a loop only if no chain of instructions in them costs more than this.
NEST_DEPTH = 80
# Shorter loops find their operands in the cache anyway, and apart they more often share code.
SIBLING_COUNT = 512
# A result far larger than its operands is computed again by each reader, up to this cost.
RECOMPUTED_COST = 6

GroupKind = Literal["scalars", "nest", "standalone"]


class Group:
    def __init__(self, kind: GroupKind, index: int, count: int = 1) -> None:
        self.kind = kind
        self.index = index
        self.count = count
        self.cuts: access_patterns.Cuts = frozenset()
        self.nodes: dict[Node, None] = {}  # in order
        self.depths: dict[Node, int] = {}  # the costliest chain in the group that leads to each
        self.stored: set[Node] = set()
        # The accesses to memory that some update overwrites, by owner. None is a gather's or
        # a scatter's, which may reach any element.
        self.accesses: dict[Node, list[Access | None]] = defaultdict(list)


def fuse(ordered: Ordered) -> list[Group]:
    fuser = _Fuser(ordered)
    since = 0
    for place, node in enumerate(ordered.nodes):
        if node.op in ops.SOURCES:
            continue
        if type(node.params) is Barrier:
            fuser.close_groups(ordered.nodes[since:place])
            since = place
        if node.op in ops.STANDALONE:
            fuser.place_standalone(node)
        elif node.count == 1:
            fuser.place_scalar(node)
        elif node not in fuser.waiting:
            fuser.place_in_nest(node)
    return fuser.finish()


class _Fuser:
    def __init__(self, ordered: Ordered) -> None:
        self.outputs, self.owners = ordered.outputs, ordered.owners
        self.groups = [Group("scalars", 0)]
        self.scalar_groups = [0]
        self.home: dict[Node, int] = {}  # the group that computes each node
        self.last_fallible = 0
        self.first_open = 0  # no loop may join a group before this one
        self.last_to_load: dict[Access, int] = {}
        # For each base of an update: its pointwise readers, and the last group that reads it.
        self.readers: dict[Node, list[Node]] = {u.operands[0].node: [] for u in self.owners}
        self.last_read = dict.fromkeys(self.readers, 0)
        self.waiting: set[Node] = set()
        self.recomputed: dict[Node, int] = {}  # with the cost of doing so
        self.cuts: dict[Node, access_patterns.Cuts] = {}
        self.reads = Counter(access[0] for node in ordered.nodes for access in node.operands)
        self._find_waiting(ordered.nodes)

    def _find_waiting(self, nodes: list[Node]) -> None:
        in_memory = set(self.outputs)
        for node in nodes:
            for position, access in enumerate(node.operands):
                if access[0].size > 1 and not streams(node, position):
                    in_memory.add(access[0])
        looping = [node for node in nodes if node.count > 1 and node.operands]
        for node in looping:
            if node.op in ops.STANDALONE:
                continue
            cuts = access_patterns.cuts_of(node.pattern, *[each.pattern for each in _read(node)])
            for source, _, _ in node.operands:
                if source in self.readers and node.op in ops.STREAMED:
                    self.readers[source].append(node)
                if source in self.waiting:
                    if access_patterns.nestable(cuts | self.cuts[source]):
                        cuts |= self.cuts[source]
                    else:
                        self.waiting.remove(source)
                        self.recomputed.pop(source, None)
            self.cuts[node] = cuts
            if node.op in ops.STREAMED and node not in in_memory:
                self.waiting.add(node)
                self._consider_recomputing(node)

    def _consider_recomputing(self, node: Node) -> None:
        cost = ops.COSTS.get(node.op, 1)
        for source, pattern, _ in node.operands:
            if source in self.recomputed:
                cost += self.recomputed[source]
            elif all(stride for _, stride in pattern):
                return
        if node.op in ops.POINTWISE and cost <= RECOMPUTED_COST:
            self.recomputed[node] = cost

    def _open(self, kind: GroupKind, count: int = 1) -> Group:
        self.groups.append(Group(kind, len(self.groups), count))
        return self.groups[-1]

    def _note_reads(self, node: Node, index: int) -> None:
        for source, _, _ in node.operands:
            if source in self.last_read and self.last_read[source] < index:
                self.last_read[source] = index

    def close_groups(self, nodes: list[Node]) -> None:
        """At a barrier, the nodes before it wait no longer, and those after it start afresh."""
        for node in reversed(nodes):
            if node in self.waiting and node not in self.recomputed:
                self.place_in_nest(node)
        self.first_open = len(self.groups)

    def place_standalone(self, node: Node) -> None:
        if node.op is Opcode.RESULT:
            self.home[node] = self.home[node.operands[0].node]
            return
        group = self._open("standalone")
        group.nodes[node] = None
        self.home[node] = group.index
        self._note_reads(node, group.index)
        if node.op in ops.IN_PYTHON or node.op is Opcode.LOOP:
            self.last_fallible = group.index

    def place_scalar(self, node: Node) -> None:
        """Scalars run as early as they can, so that they do not come between loops."""
        earliest, home = 0, self.home
        if node.op in ops.IN_PLACE:
            self._place_readers_of_base(node, set())
            earliest = self._earliest_overwrite(node)
        elif node.op is BackendOp.CHECK:
            earliest = self.last_fallible
        for access in node.operands:
            index = home.get(access[0], 0)
            if index > earliest:
                earliest = index
        if earliest > self.scalar_groups[-1]:
            self.scalar_groups.append(self._open("scalars").index)
        index = home[node] = self.scalar_groups[bisect_left(self.scalar_groups, earliest)]
        self.groups[index].nodes[node] = None
        self._note_reads(node, index)
        if node.op is BackendOp.CHECK:
            self.last_fallible = index

    def _cluster(self, root: Node) -> list[Node]:
        """The root, after the waiting nodes that it needs."""
        waiting = self.waiting
        return dependencies_first([root], lambda n: [a[0] for a in n.operands if a[0] in waiting])

    def _place_readers_of_base(self, update: Node, cluster: set[Node]) -> None:
        """Place the waiting readers of the base, except those that can run in the update's loop."""
        base = update.operands[0].node
        for reader in self.readers[base]:
            if reader in self.waiting:
                accesses = [access for source, access in _loads(reader) if source is base]
                fits = reader in cluster and reader not in self.recomputed
                if not (fits and _may_share_loop(update, accesses)):
                    self.place_in_nest(reader)

    def _earliest_overwrite(self, update: Node) -> int:
        base = update.operands[0].node
        earliest = max(self.last_read[base], self.home.get(base, 0))
        is_input = self.owners[update].op is Opcode.INPUT
        return max(earliest, self.last_fallible) if is_input else earliest

    def place_in_nest(self, root: Node) -> None:
        self.recomputed.pop(root, None)
        cluster = self._cluster(root)
        if root.op in ops.IN_PLACE:
            self._place_readers_of_base(root, set(cluster))
            cluster = self._cluster(root)
        if len(cluster) <= NEST_NODES and max(_depths(cluster, {}).values()) <= NEST_DEPTH:
            self._join(cluster)
            return
        previous, in_arms = 0, self._in_costly_arms(cluster)
        for node in cluster:
            if node not in self.recomputed and node not in in_arms:
                previous = self._join(self._cluster(node), previous)

    def _in_costly_arms(self, cluster: list[Node]) -> set[Node]:
        """These stay in the loop of their WHERE, which can then skip them."""

        def operands(node: Node) -> list[Node] | None:
            is_free = node in self.waiting and node not in found
            return [access.node for access in node.operands] if is_free else None

        found: set[Node] = set()
        for where in cluster:
            for access in where.operands[1:] if where.op is Opcode.WHERE else ():
                arm = only_needed_for(access.node, operands, self.reads)
                cost = sum(ops.COSTS.get(node.op, 1) for node in arm)
                if cost >= ops.SKIPPED_COST and len(arm) <= ARM_NODES:
                    found.update(arm)
        return found

    def _join(self, cluster: list[Node], suggested: int = 0) -> int:
        root, inside = cluster[-1], set(cluster)
        earliest = self._earliest_overwrite(root) if root.op in ops.IN_PLACE else 0
        earliest = max(earliest, self.first_open)
        candidates, loads = {suggested}, []
        for node in cluster:
            for position, access in enumerate(node.operands):
                source = access.node
                is_base = position == 0 and node.op in ops.IN_PLACE
                if source in inside or (is_base and source.op in ops.IN_PLACE):
                    continue
                index = self.home.get(source, 0)
                is_streamed = streams(node, position)
                if is_streamed:
                    candidates.add(index)
                earliest = max(earliest, index if is_streamed else index + 1)
                if root.count >= SIBLING_COUNT and source.size > 1:
                    loads.append(access)
        candidates.update(self.last_to_load.get(access, 0) for access in loads)
        fitting = (self.groups[index] for index in sorted(candidates) if index >= earliest)
        group = next((g for g in fitting if self._fits(g, cluster)), None)
        group = group or self._open("nest", root.count)

        group.cuts |= self.cuts[root]
        group.depths |= _depths(cluster, group.depths)
        self.last_to_load.update(dict.fromkeys(loads, group.index))
        for node in cluster:
            group.nodes[node] = None
            self._note_reads(node, group.index)
            for source, load in _loads(node):
                if source in self.readers:
                    group.accesses[self.owners.get(source, source)].append(load)
            if node not in self.recomputed:
                self.home[node] = group.index
                self.waiting.discard(node)
        if root.op in ops.IN_PLACE:
            store = Access(root, root.pattern, root.offset) if root.op is Opcode.UPDATE else None
            group.accesses[self.owners[root]].append(store)
        return group.index

    def _fits(self, group: Group, cluster: list[Node]) -> bool:
        root = cluster[-1]
        if group.kind != "nest" or group.count != root.count:
            return False
        if len(group.nodes) + len(cluster) > NEST_NODES:
            return False
        if root.op in ops.STREAMED and _depths(cluster, group.depths)[root] > NEST_DEPTH:
            return False
        if root.op in ops.IN_PLACE and not _may_share_loop(root, group.accesses[self.owners[root]]):
            return False
        return access_patterns.nestable(group.cuts | self.cuts[root])

    def finish(self) -> list[Group]:
        """Split long runs of scalars, find what has to be stored, and drop what nothing needs."""
        result = []
        needed = set(self.outputs)  # in memory, by a later group
        for whole in reversed(self.groups):
            for group in reversed(_pieces(whole)):
                used: set[Node] = set()
                kept = []
                for node in reversed(group.nodes):
                    at_home = self.home.get(node) == group.index
                    if node.op not in ops.STREAMED or (at_home and node in needed):
                        group.stored.add(node)
                    elif node not in used:
                        continue
                    kept.append(node)
                    for position, (source, _, _) in enumerate(node.operands):
                        inline = source in group.nodes and streams(node, position)
                        (used if inline else needed).add(source)
                group.nodes = dict.fromkeys(reversed(kept))
                if kept:
                    result.append(group)
        return result[::-1]


def _depths(cluster: list[Node], known: dict[Node, int]) -> dict[Node, int]:
    depths: dict[Node, int] = {}
    for node in cluster:
        deepest = 0
        for source, _, _ in node.operands:
            if (depth := depths.get(source) or known.get(source, 0)) > deepest:
                deepest = depth
        depths[node] = deepest + min(ops.COSTS.get(node.op, 1), NEST_DEPTH // 2)
    return depths


def _read(node: Node) -> tuple[Access, ...]:
    """The operands without the base of an update, which is only written."""
    return node.operands[1:] if node.op in ops.IN_PLACE else node.operands


def _loads(node: Node) -> list[tuple[Node, Access | None]]:
    """What the node reads, each with its access. A gather has None: it may read anywhere."""
    loads: list[tuple[Node, Access | None]] = [(access.node, access) for access in _read(node)]
    if node.op is Opcode.GATHER:
        loads[0] = (loads[0][0], None)
    return loads


def _may_share_loop(update: Node, accesses: list[Access | None]) -> bool:
    return all(each and may_share_loop(update, each.pattern, each.offset) for each in accesses)


def _pieces(group: Group) -> list[Group]:
    if group.kind != "scalars":
        return [group]
    nodes, pieces = list(group.nodes), []
    for start in range(0, len(nodes), SCALAR_NODES):
        pieces.append(Group("scalars", group.index))
        pieces[-1].nodes = dict.fromkeys(nodes[start : start + SCALAR_NODES])
    return pieces
