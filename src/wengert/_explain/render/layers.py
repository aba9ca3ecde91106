"""The size of the gradient at each layer, and which layers and nodes are in trouble."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from wengert._explain.model import Node
from wengert._explain.render.boxes import Box, Nesting, end_of
from wengert._explain.render.sweeps import Sweep

# A gradient this many times smaller or larger than the last layer's is vanishing or exploding.
FACTOR = 1e4
VANISHING, EXPLODING = "▼ vanishing", "▲ exploding"
NAN_VALUE, FIRST_NAN, NAN_GRADIENT, INFINITE_GRADIENT = (
    "✕ NaN",
    "✕ first NaN",
    "✕ NaN gradient",
    "✕ inf gradient",
)
# A box that holds several kinds of trouble is labelled with the earliest of these.
GRAVITY = (FIRST_NAN, NAN_VALUE, NAN_GRADIENT, INFINITE_GRADIENT, EXPLODING, VANISHING)


@dataclass
class Layer:
    name: str
    node: Node
    gradient: float  # the norm of the gradient at `node`
    weights: float | None  # that of the gradient of the parameters that only this layer reads
    trouble: str = ""


class Health:
    """`layers` in the order of evaluation, and the `troubles` of nodes, by their index."""

    def __init__(self, nodes: list[Node], nesting: Nesting, sweep: Sweep | None) -> None:
        self.layers = _layers(nodes, nesting, sweep) if sweep else []
        measurable = [layer for layer in self.layers if 0 < layer.gradient < math.inf]
        self.reference = measurable[-1] if measurable else None
        self.troubles: dict[int, str] = {}
        for layer in self.layers:
            layer.trouble = self._diagnosis(layer)
            if layer.trouble:
                self.troubles[layer.node.index] = layer.trouble
        for node in nodes:
            if sweep and (trouble := _unless_finite(sweep.norm(node))):
                self.troubles[node.index] = trouble
        spoiled = [node for node in nodes if node.value is not None and np.isnan(node.value).any()]
        for position, node in enumerate(spoiled):
            self.troubles[node.index] = NAN_VALUE if position else FIRST_NAN

    def trouble_in(self, nodes: list[Node]) -> str:
        found = {self.troubles.get(node.index) for node in nodes}
        return next((trouble for trouble in GRAVITY if trouble in found), "")

    def verdict(self) -> tuple[str, str]:
        """The gravest trouble of any layer, if there is one, and a sentence on it."""
        count = len(self.layers)
        for trouble in (NAN_GRADIENT, INFINITE_GRADIENT):
            if hit := [layer for layer in self.layers if layer.trouble == trouble]:
                return trouble, f"in {len(hit):,} of {count:,} layers, from {hit[-1].name} back"
        if self.reference is None:
            return VANISHING, "the gradient is 0 at every layer"
        largest = max(self.layers, key=lambda layer: layer.gradient)
        smallest = min(reversed(self.layers), key=lambda layer: layer.gradient)
        for layer, trouble in ((largest, EXPLODING), (smallest, VANISHING)):
            if layer.trouble == trouble:
                ratio = layer.gradient / self.reference.gradient
                return trouble, f"{layer.name} gets {ratio:.2g} of {self.reference.name}'s gradient"
        return "", f"all between {smallest.gradient:.2g} and {largest.gradient:.2g}"

    def _diagnosis(self, layer: Layer) -> str:
        if trouble := _unless_finite(layer.gradient + (layer.weights or 0)):
            return trouble
        if self.reference is None or layer.gradient < self.reference.gradient / FACTOR:
            return VANISHING
        return EXPLODING if layer.gradient > self.reference.gradient * FACTOR else ""


def _unless_finite(size: float | None) -> str:
    if size is None or math.isfinite(size):
        return ""
    return NAN_GRADIENT if math.isnan(size) else INFINITE_GRADIENT


def _layers(nodes: list[Node], nesting: Nesting, sweep: Sweep) -> list[Layer]:
    """A layer is a module's call or a loop's iteration that reads weights, or else one step that
    does. Where that gives no series to compare, it is any iteration."""
    ends: dict[Box | int, Node] = {}
    for node in nodes:
        if any(_is_weight(edge.source) for edge in node.incoming):
            box = nesting.home[node.index]
            ends[box if box.kind in ("module", "iteration") else node.index] = node
    if len(ends) < 2:
        ends = {box: end_of(box) for box in nesting.root.boxes() if box.kind == "iteration"}
    layers = []
    for owner, node in sorted(ends.items(), key=lambda entry: entry[1].index):
        if (gradient := sweep.norm(node)) is None:
            continue
        if isinstance(owner, Box):
            name = _layer_name(owner)
            leaves = [leaf for leaf in owner.leaves if isinstance(leaf, Node)]
        else:
            name = node.name
            leaves = [edge.source for edge in node.incoming if len(edge.source.outgoing) == 1]
        norms = [sweep.norm(leaf) or 0 for leaf in leaves if _is_weight(leaf)]
        layers.append(Layer(name, node, gradient, math.hypot(*norms) if norms else None))
    return layers if len(layers) > 1 else []


def _is_weight(node: Node) -> bool:
    return node.kind == "parameter" or (node.kind == "input" and len(node.shape) > 1)


def _layer_name(box: Box) -> str:
    """A module that a loop calls again and again is told apart by the iteration."""
    parent = box.parent
    if box.kind == "module" and parent and parent.kind == "iteration" and parent.numbered:
        return f"{parent.title} {box.title}"
    return box.title
