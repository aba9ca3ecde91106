"""Which nodes are in trouble, and which of them caused it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._explain.model import Node
from wengert._explain.render.layers import (
    EXPLODING,
    INFINITE_GRADIENT,
    NAN_GRADIENT,
    VANISHING,
    Layers,
    unless_finite,
)
from wengert._explain.render.sweeps import Sweep

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

FIRST_NAN, NAN_VALUE = "✕ first NaN", "✕ NaN"
MADE_NAN, MADE_INFINITY = "✕ made NaN gradient", "✕ made inf gradient"
CAUSES = (FIRST_NAN, MADE_NAN, MADE_INFINITY)
# A box that holds several kinds of trouble is labelled with the earliest of these.
GRAVITY = (*CAUSES, NAN_VALUE, NAN_GRADIENT, INFINITE_GRADIENT, EXPLODING, VANISHING)


class Health:
    """`troubles` are those of nodes, by their index. `causes` has where NaN or inf arose."""

    def __init__(self, graph: Graph, layers: Layers, sweep: Sweep | None) -> None:
        self.troubles = {layer.node.index: layer.trouble for layer in layers.layers}
        self.causes: dict[Node, str] = {}
        for node in graph.nodes:
            if sweep and (trouble := unless_finite(sweep.norm(node))):
                self.troubles[node.index] = trouble
        spoiled = [node for node in graph.nodes if _has(np.isnan, node.value)]
        self.troubles |= {node.index: NAN_VALUE for node in spoiled}
        if graph.anomaly is not None and graph.outputs:
            if maker := _maker(graph, np.isnan):
                self._blame(maker, MADE_NAN, "made the NaN gradient")
            elif maker := _maker(graph, np.isinf):
                self._blame(maker, MADE_INFINITY, "made the infinite gradient")
        if spoiled:
            self._blame(spoiled[0], FIRST_NAN, "is the first NaN value")
        elif graph.anomaly is not None:
            infinite = (node for node in graph.nodes if _has(np.isinf, node.value))
            if first := next(infinite, None):
                self.causes.setdefault(first, "is the first infinite value")

    def _blame(self, node: Node, tag: str, what: str) -> None:
        self.troubles[node.index] = tag
        self.causes.setdefault(node, what)

    def trouble_in(self, nodes: list[Node]) -> str:
        found = {self.troubles.get(node.index) for node in nodes}
        return next((trouble for trouble in GRAVITY if trouble in found), "")


def _has(test: Callable[[Any], Any], value: Any) -> bool:
    return value is not None and bool(np.any(test(value)))


def _maker(graph: Graph, test: Callable[[Any], Any]) -> Node | None:
    """The first step of the reverse sweep whose rule, or whose sum, gives such a gradient."""
    found = graph.reverse()._found
    for node in reversed(graph.nodes):
        if _has(test, found.get(node)):
            return node
        for edge in node.incoming:
            if _has(test, found.get(edge.source)) and _has(test, edge._vjp(found.get(node))):
                return node
    return None
