"""Stores temporary arrays of many short rows column by column, where that speeds up their nests.

Rows of three coordinates fill a vector badly, and a sum over each takes shuffles. With the columns
apart, every lane has a row of its own. This is the change from an array of structures to a
structure of arrays. Only nests can follow it, so what any other kernel touches stays as it is.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from wengert._compiler.backend.codegen.loop_nest_plan import SHORT_ROW, Describer
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.buffers import ARENA, Memory
from wengert._compiler.backend.passes.fusion import Group
from wengert._compiler.backend.passes.nodes import Access, Node, dependencies_first
from wengert._compiler.ir import INDEXED

MANY_ROWS = 256
# The estimated work must fall to this share.
WORTHWHILE_SHARE = 0.8
# A nest whose innermost axis has this many vectors is well off already.
_FULL_VECTORS = 4


def store_by_columns(
    groups: Sequence[Group], nests: Sequence[Describer], memory: Memory, vector_bytes: int
) -> None:
    """Rewrites the accesses of the nests."""
    row_counts = {rows for nest in nests for rows in _row_counts(nest, vector_bytes)}
    if not row_counts:
        return
    users: dict[Node, list[Describer]] = defaultdict(list)
    for nest in nests:
        for owner in dict.fromkeys(memory.owner_of(access.node) for access in nest.accesses):
            if memory.address(owner).region == ARENA:
                users[owner].append(nest)
    for node in _fixed_nodes(groups):
        users.pop(memory.owner_of(node), None)

    for rows in sorted(row_counts):
        movable = {x for x in users if x.size % rows == 0 and 1 < x.size // rows <= SHORT_ROW}
        while (found := _rewritten(movable, users, rows, memory)) is None:
            pass
        for owners in _connected(movable, users):
            affected = dict.fromkeys(nest for owner in owners for nest in users[owner])
            before = sum(nest.plan(nest.accesses, vector_bytes)[2] for nest in affected)
            after = sum(nest.plan(found[nest], vector_bytes)[2] for nest in affected)
            if after < WORTHWHILE_SHARE * before:
                for nest in affected:
                    nest.accesses = found[nest]
                for owner in owners:
                    del users[owner]


def _row_counts(nest: Describer, vector_bytes: int) -> Iterator[int]:
    """Of each way to see the nest's steps as many short rows."""
    count = nest.group.count
    cuts = access_patterns.cuts_of(*[access.pattern for access in nest.accesses])
    size = max((access.node.dtype.itemsize for access in nest.accesses), default=1)
    if min(cuts, default=math.inf) * size < _FULL_VECTORS * vector_bytes:
        yield from (count // cut for cut in cuts if cut <= SHORT_ROW and count >= cut * MANY_ROWS)


def _fixed_nodes(groups: Sequence[Group]) -> Iterator[Node]:
    """Those that an index or another kind of kernel finds its way in."""
    for group in groups:
        for node in group.nodes:
            if group.kind != "nest":
                yield from (node, *(access.node for access in node.operands))
                yield from getattr(node.params, "results", ())
            elif node.op in INDEXED:
                yield node.operands[0].node


def _rewritten(
    movable: set[Node], users: dict[Node, list[Describer]], rows: int, memory: Memory
) -> dict[Describer, list[Access]] | None:
    """The new accesses of each nest. If a nest has none, its arrays are dropped from `movable`."""
    found, count = {}, len(movable)
    for nest in dict.fromkeys(nest for owner in movable for nest in users[owner]):
        owners = [memory.owner_of(access.node) for access in nest.accesses]
        moved = [
            _by_columns(access, owner.size // rows) if owner in movable else access
            for access, owner in zip(nest.accesses, owners, strict=True)
        ]
        accesses = found[nest] = [access for access in moved if access is not None]
        cuts = access_patterns.cuts_of(*[access.pattern for access in accesses])
        if len(accesses) < len(moved) or not access_patterns.nestable(cuts):
            movable.difference_update(owners)
    return found if len(movable) == count else None


def _by_columns(access: Access, columns: int) -> Access | None:
    rows = access.node.size // columns
    composed = access_patterns.compose(((rows, 1), (columns, rows)), *access[1:])
    return composed and Access(access.node, *composed)


def _connected(movable: set[Node], users: dict[Node, list[Describer]]) -> list[list[Node]]:
    """The arrays, in groups that share no nest."""
    arrays: dict[Describer, list[Node]] = defaultdict(list)
    left = dict.fromkeys(owner for owner in users if owner in movable)
    for owner in left:
        for nest in users[owner]:
            arrays[nest].append(owner)
    found = []
    while left:
        first = [next(iter(left))]
        found.append(
            dependencies_first(first, lambda x: [y for n in users[x] for y in arrays.pop(n, ())])
        )
        for owner in found[-1]:
            del left[owner]
    return found
