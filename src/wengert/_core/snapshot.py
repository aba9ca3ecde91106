"""A copy of the autograd graph that later writes and sweeps cannot change.

The explainer shows one, a compiled forward pass rebuilds its nodes from one, and `fit` finds a
Jacobian's sparsity in one. They differ in what they keep of the saved tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from wengert._core.node import Edge, Node, new_node
from wengert._core.op import Op
from wengert._core.shapes import Shape
from wengert._core.source_location import Site
from wengert._core.sweep import check_saved

# Why a sweep would refuse a node: where and when the sweep began that freed it, or the message.
Spent = tuple[Site, int] | str


@dataclass(slots=True, eq=False, repr=False)
class NodeSnapshot:
    """A node's fields. With no op, it is a value that the graph starts from."""

    shape: Shape
    op: Op | None = None
    sources: tuple[Self | None, ...] = ()  # None for an input that is constant
    saved: tuple[Any, ...] = ()
    params: tuple[Any, ...] = ()
    site: Site | None = None
    spent: Spent | None = None

    @classmethod
    def of(
        cls, node: Node, source_of: Callable[[Edge], Self | None], keep: Callable[[int, Any], Any]
    ) -> Self:
        """`keep(position, value)` gives what to hold in place of each saved value."""
        sources = tuple([None if edge is None else source_of(edge) for edge in node.edges])
        saved = tuple([keep(position, value) for position, value in enumerate(node.saved or ())])
        return cls(node.shape, node.op, sources, saved, node.params, node.site, why_spent(node))

    def rebuild(self, edges: Iterable[Edge | None], restore: Callable[[Any], Any]) -> Node:
        """A new node on these edges. `restore` turns what was kept back into a saved value."""
        assert self.op is not None
        saved = None if self.spent else tuple(map(restore, self.saved))
        node = new_node(self.op, tuple(edges), saved, self.params, self.shape)
        node.site = self.site or node.site
        if self.spent:
            node.freed_by = self.spent
        return node


def why_spent(node: Node) -> Spent | None:
    if node.saved is None:
        return node.freed_by
    try:
        check_saved(node, [node])
    except RuntimeError as error:
        return str(error)
    return None
