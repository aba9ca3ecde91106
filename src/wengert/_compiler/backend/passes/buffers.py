"""Gives every stored node a place, and reuses the places of those that are dead."""

from __future__ import annotations

import itertools
from bisect import bisect_left, insort
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wengert._compiler.backend.passes.access_patterns import AccessPattern, visited
from wengert._compiler.backend.passes.fusion import Group
from wengert._compiler.backend.passes.nodes import Access, LoopSite, Node
from wengert._compiler.backend.passes.ops import READ_ONLY, STREAMED, BackendOp
from wengert._compiler.backend.passes.schedule import Ordered
from wengert._compiler.ir import Input

# Regions from 0 up are the arrays of a run: its inputs, then its outputs.
ARENA, SCALARS, CONSTANTS, PARTIALS, STACKS = -1, -2, -3, -4, -5
# Each further one is a row that a loop moves along, and that only the loop's kernel can find.
new_row_region = itertools.count(-6, -1).__next__
# The region STACKS has one of these for each loop that grows a buffer, and keeps it between runs.
StackHeader = IntEnum("StackHeader", "DATA BYTES COUNT", start=0)
CACHE_LINE = 64
SCALAR_BYTES = 8


class Address(NamedTuple):
    region: int
    offset: int  # in bytes

    def plus(self, offset: int) -> Address:
        return Address(self.region, self.offset + offset)


class Arena:
    """Best-fit allocation of offsets, merging free neighbours."""

    def __init__(self) -> None:
        self.size = 0
        self._free: list[tuple[int, int]] = []  # (size, start), sorted
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}

    def allocate(self, size: int) -> int:
        position = bisect_left(self._free, (size, 0))
        if position < len(self._free):
            start = self._free[position][1]
        else:
            start = self._start_of.get(self.size, self.size)
        end = self._take(start) if start in self._end_of else start
        if end > start + size:
            self.release(start + size, end - start - size)
        self.size = max(self.size, start + size)
        return start

    def release(self, start: int, size: int) -> None:
        end = start + size
        if end in self._end_of:
            end = self._take(end)
        if start in self._start_of:
            start = self._start_of[start]
            self._take(start)
        self._end_of[start], self._start_of[end] = end, start
        insort(self._free, (end - start, start))

    def _take(self, start: int) -> int:
        end = self._end_of.pop(start)
        del self._start_of[end], self._free[bisect_left(self._free, (end - start, start))]
        return end


class Memory:
    """Where each node lies. Scalars are packed together, and all else starts on a cache line."""

    def __init__(self, ordered: Ordered, groups: list[Group], input_count: int) -> None:
        self.constants = bytearray()
        self.arena = Arena()
        self.scalar_bytes = self.partial_bytes = self._stack_bytes = 0
        self._stack_headers: dict[Node, Address] = {}
        self._tables: dict[tuple[AccessPattern, int], Address] = {}
        self._free_scalars: list[int] = []
        self._owners = owners = dict(ordered.owners)
        for node in ordered.nodes:
            if type(node.params) is LoopSite:
                carries = node.operands[: node.params.loop.carries]
                owners |= {x.node: y for x, y in zip(carries, node.params.results, strict=False)}
        self._places = {
            owners.get(node, node): Address(input_count + position, 0)
            for node, position in ordered.outputs.items()
        }
        touched = list(map(self._touched, groups))
        last_use = {owner: index for index, each in enumerate(touched) for owner in each}
        dying: dict[int, list[Node]] = defaultdict(list)
        for index, each in enumerate(touched):
            for owner in each:
                if owner not in self._places:
                    self._places[owner] = self._allocate(owner)
                    dying[last_use[owner]].append(owner)
            for owner in dying.pop(index, ()):
                self._release(owner)

    def _touched(self, group: Group) -> list[Node]:
        """The owners of the temporary memory that a group reads or writes."""
        inside = group.nodes
        nodes = [node for node in inside if node in group.stored and node.op is not BackendOp.CHECK]
        for node in inside:
            nodes += [x for x, _, _ in node.operands if x not in inside or x.op not in STREAMED]
            if type(node.params) is LoopSite:
                nodes += node.params.results
        owners = map(self.owner_of, nodes)
        return [o for o in owners if o.op not in READ_ONLY and o not in self._places]

    def _allocate(self, node: Node) -> Address:
        if _bytes(node) > SCALAR_BYTES:
            return Address(ARENA, self.arena.allocate(whole_lines(_bytes(node))))
        if not self._free_scalars:
            self._free_scalars.append(self.scalar_bytes)
            self.scalar_bytes += SCALAR_BYTES
        return Address(SCALARS, self._free_scalars.pop())

    def _release(self, node: Node) -> None:
        region, offset = self._places[node]
        if region == ARENA:
            self.arena.release(offset, whole_lines(_bytes(node)))
        else:
            self._free_scalars.append(offset)

    def region_bytes(self) -> dict[int, int]:
        """What each run in progress needs of its own."""
        return {
            ARENA: self.arena.size,
            SCALARS: self.scalar_bytes,
            PARTIALS: self.partial_bytes,
            STACKS: self._stack_bytes,
        }

    def address(self, node: Node, element: int = 0) -> Address:
        owner = self.owner_of(node)
        place = self._places.get(owner)
        if place is None:
            place = self._places[owner] = self._place_source(owner)
        return Address(place[0], place[1] + element * node.dtype.itemsize) if element else place

    def owner_of(self, node: Node) -> Node:
        """The node whose memory this one has."""
        return self._owners.get(node, node)

    def start_of(self, access: Access) -> Address:
        return self.address(access.node, access.offset)

    def partial_results(self, nodes: list[Node], count: int) -> list[list[Address]]:
        """For each node, evenly spaced memory for `count` partial results of the node's size."""
        found, end = [], 0
        for node in nodes:
            step = whole_lines(_bytes(node))
            found.append([Address(PARTIALS, end + i * step) for i in range(count)])
            end += count * step
        self.partial_bytes = max(self.partial_bytes, end)
        return found

    def _place_source(self, node: Node) -> Address:
        if isinstance(node.params, Input):
            return Address(node.params.position, 0)
        alignment = CACHE_LINE if node.size > 1 else node.dtype.itemsize
        return self.add_constants(np.ascontiguousarray(node.array).tobytes(), alignment)

    def add_constants(self, data: bytes, alignment: int = CACHE_LINE) -> Address:
        self.constants += bytes(-len(self.constants) % alignment)
        address = Address(CONSTANTS, len(self.constants))
        self.constants += data
        return address

    def offset_table(self, pattern: AccessPattern, item_bytes: int) -> Address:
        """A word for each step of the pattern, which says how many bytes it has come."""
        if (key := (pattern, item_bytes)) not in self._tables:
            self._tables[key] = self.add_constants((visited(pattern) * item_bytes).tobytes())
        return self._tables[key]

    def add_stack_headers(self, size: int) -> Address:
        self._stack_bytes += size
        return Address(STACKS, self._stack_bytes - size)

    def stack_header(self, loop: Node) -> Address:
        if loop not in self._stack_headers:
            self._stack_headers[loop] = self.add_stack_headers(len(StackHeader) * SCALAR_BYTES)
        return self._stack_headers[loop]


def aligned(size: int) -> NDArray[np.uint8]:
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size]


def _bytes(node: Node) -> int:
    return node.size * node.dtype.itemsize


def whole_lines(size: int) -> int:
    return size + -size % CACHE_LINE
