"""A copy of the engine's graph that later writes and sweeps cannot change."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._core.node import Edge, Node
from wengert._core.op import Op
from wengert._core.shapes import Array, Shape
from wengert._core.source_location import Site
from wengert._core.state import process, tick
from wengert._core.tensor import Tensor
from wengert._prims.shape import views

if TYPE_CHECKING:
    from wengert._explain.capture.calls import Call

FREED, OVERWRITTEN = "freed", "overwritten"
# Their kernels do not depend on strides, so a view of a copy is a copy of the view.
_PLAIN_VIEWS = (views.expand, views.permute, views.reshape, views.subscript)


@dataclass(slots=True, eq=False, repr=False)
class Entry:
    """A node of the engine's, or with no op a value that the graph starts from."""

    time: int
    shape: Shape
    dtype: np.dtype[Any]
    value: Array | None = None
    op: Op | None = None
    params: tuple[Any, ...] = ()
    sources: tuple[Entry | None, ...] = ()
    # Laid out as the node's own. If `complete`, every input and the output is there.
    saved: tuple[Any, ...] = ()
    complete: bool = False
    labels: tuple[str | None, ...] = ()  # the variables that hold its constant inputs
    site: Site | None = None
    call: Call | None = None
    gone: str | None = None  # why its rules can no longer run
    tensor: Tensor | None = None  # for a leaf or a constant


def plain(tensor: Tensor) -> Tensor:
    """The tensor below all transforms."""
    while tensor._level is not None:
        tensor = tensor._data
    return tensor


def without_hooks(op: Op) -> Op:
    return getattr(op.vjp_all, "op", op)


def _same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and a.tobytes() == b.tobytes()


class Tape:
    """Entries in the order of evaluation. History from before the time `start` is left out."""

    def __init__(self, start: int) -> None:
        self.start = start
        self.entries: list[Entry] = []
        self.by_time: dict[int, Entry] = {}
        self.leaves: dict[int, Entry] = {}  # by the tensor's id, as it was when last used
        self.bytes_copied = 0
        self._copies: dict[int, tuple[weakref.ref[Array], int, Array]] = {}

    def close(self) -> None:
        self._copies.clear()
        self.entries.sort(key=lambda entry: entry.time)

    def copy(self, tensor: Tensor, glance: bool = False) -> Array:
        """The values as they are now; the same array again if they have not changed.

        NumPy can write unseen, so they are compared. A `glance` trusts the engine's clock instead,
        which keeps a loop over the elements of a large tensor linear.
        """
        memory = tensor._memory()
        known = self._copies.get(id(memory))
        if known is None or known[0]() is not memory:
            copy = None
        elif glance and memory.size > 1024 and known[1] == process.last_write:
            return known[2]
        else:
            copy = known[2] if _same(memory, known[2]) else None
        if copy is None:
            copy = np.array(memory)
            self.bytes_copied += copy.nbytes
        return self._keep(memory, copy)

    def copy_result(self, op: Op, source: Any, params: tuple[Any, ...], out: Tensor) -> Array:
        if op.primitive in _PLAIN_VIEWS:
            return self._keep(out._memory(), op.kernel(source, *params))
        return self.copy(out)

    def _keep(self, memory: Array, copy: Array) -> Array:
        copy.flags.writeable = False
        self._copies[id(memory)] = weakref.ref(memory), process.last_write, copy
        return copy

    def add(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        self.by_time[entry.time] = entry
        return entry

    def of_tensor(self, tensor: Tensor, glance: bool = False) -> Entry:
        """The entry for the tensor as it is now, which learns its value if it had none."""
        if tensor._node is None:
            return self._of_leaf(tensor, glance)
        entry = self.by_time.get(tensor._node.time)
        if entry is None:
            base = tensor._base
            if base is not None and base._node is not None:
                self.of_tensor(base, glance)
            entry = self.of_node(tensor._node, tensor._data.dtype)
        if entry.value is None:
            entry.value, entry.dtype = self.copy(tensor), tensor._data.dtype
        return entry

    def _of_leaf(self, tensor: Tensor, glance: bool) -> Entry:
        value, entry = self.copy(tensor, glance), self.leaves.get(id(tensor))
        if entry is None or entry.value is not value:  # after an update, it is a new input
            entry = self.add(Entry(tick(), value.shape, value.dtype, value, tensor=tensor))
            self.leaves[id(tensor)] = entry
        return entry

    def _of_edge(self, edge: Edge | None) -> Entry | None:
        if isinstance(edge, Tensor):
            return self._of_leaf(edge, glance=True)
        return None if edge is None else self.by_time[edge.time]

    def of_node(self, root: Node, dtype: np.dtype[Any]) -> Entry:
        """Take in nodes whose making was not reported, with what they have saved."""
        for node in self.unknown_behind(root):
            entry = Entry(node.time, node.shape, dtype, site=node.site)
            if node.time > self.start:
                entry.op, entry.params = without_hooks(node.op), node.params
                entry.sources = tuple(map(self._of_edge, node.edges))
                self._take_saved(entry, node)
            self.add(entry)
        return self.by_time[root.time]

    def unknown_behind(self, root: Node) -> list[Node]:
        nodes = [] if root.time in self.by_time else [root]
        seen = set(nodes)
        for node in nodes:  # grows as it goes
            for edge in node.edges if node.time > self.start else ():
                if isinstance(edge, Node) and edge not in seen and edge.time not in self.by_time:
                    seen.add(edge)
                    nodes.append(edge)
        return sorted(nodes, key=lambda node: node.time)

    def _take_saved(self, entry: Entry, node: Node) -> None:
        if node.saved is None:
            entry.gone = FREED
            return
        saved, last = [], len(node.saved) - 1
        for position, value in enumerate(node.saved):
            if not isinstance(value, Tensor):
                saved.append(value)
            elif value._writes and value._writes.written_at > node.time + (position == last):
                entry.gone = OVERWRITTEN
                saved.append(None)
            else:
                saved.append(self.copy(value))
                made_by = node if position == last else value._node
                owner = entry if made_by is node else made_by and self.by_time.get(made_by.time)
                if owner and owner.value is None and owner.shape == saved[-1].shape:
                    owner.value, owner.dtype = saved[-1], saved[-1].dtype
        entry.saved = tuple(saved)
