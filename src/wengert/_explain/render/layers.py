"""The size of the gradient at each layer of a network, and whether it vanishes or explodes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wengert._explain.analysis.rules import random_vector
from wengert._explain.analysis.sweeps import Derivatives
from wengert._explain.model import Node
from wengert._explain.render.boxes import Box, Nesting
from wengert._explain.render.sweeps import Sweep
from wengert._explain.text.numbers import show_briefly
from wengert._prims.families import Bilinear
from wengert._prims.linalg.matmul import linear

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

# A gradient this many times smaller or larger than the last layer's is vanishing or exploding.
FACTOR = 1e4
VANISHING, EXPLODING = "▼ vanishing", "▲ exploding"
NAN_GRADIENT, INFINITE_GRADIENT = "✕ NaN gradient", "✕ inf gradient"


@dataclass
class Layer:
    name: str
    node: Node
    gradient: float  # the norm of the gradient at `node`
    weights: float | None  # that of the gradient of the parameters that only this layer reads
    trouble: str = ""

    @property
    def in_prose(self) -> str:
        return f"layer {self.name}" if self.name[:1].isdigit() else self.name


class Layers:
    """`layers` in the order of evaluation, or none for a formula. `seed` says how they were swept.

    Only the outputs of the sweep that is shown count, and not its seed: ones cancel in a softmax.
    """

    def __init__(self, graph: Graph, nesting: Nesting, shown: Sweep | None) -> None:
        self.layers: list[Layer] = []
        self.reference: Layer | None = None
        self.seed = ""
        self._graph, self._ends = graph, _ends(graph.nodes, nesting)
        self._random: Sweep | None = None
        if shown is None or len(self._ends) < 2:
            return
        if shown.derivatives._is_plain:
            self._measure(shown, f"The sweep starts at {shown.derivatives._subject}.")
        else:
            outputs = list(shown.derivatives._seeds)
            self._random = _randomly_seeded(graph, outputs, shown.name)
            self._measure(
                self._random, f"The chart's seed at {shown.name} is random, so it cannot cancel."
            )
        if self.layers and (self.reference is None or self.verdict()[0] == VANISHING):
            self._measure_without_loss(shown)

    def _measure(self, sweep: Sweep, seed: str) -> None:
        self.layers, self.seed = _measured(self._ends, sweep), seed
        measurable = [layer for layer in self.layers if 0 < layer.gradient < math.inf]
        self.reference = measurable[-1] if measurable else None
        # Exactly 0 is no vanishing where a 0 was put in, unless it has dwindled on its way there.
        is_excused = any(layer.gradient == 0 for layer in self.layers) and _has_zeros(self._graph)
        for layer in reversed(self.layers):
            layer.trouble = self._diagnosis(layer)
            if layer.trouble == VANISHING:
                is_excused &= layer.gradient == 0
                layer.trouble = "" if is_excused else VANISHING

    def _measure_without_loss(self, shown: Sweep) -> None:
        """A loss at its minimum, or the sum of a softmax, has no gradient to pass on."""
        found, last = (self.layers, self.reference, self.seed), self.layers[-1]
        why = f"The gradient of {shown.name} is 0 or cancels, so a random seed starts at"
        self._measure(_randomly_seeded(self._graph, [last.node], ""), f"{why} {last.in_prose}.")
        is_sound = all(layer.gradient and not layer.trouble for layer in self.layers)
        if not (is_sound and len(self.layers) == len(found[0])):
            self.layers, self.reference, self.seed = found

    def in_place_of(self, ones: Sweep) -> Sweep | None:
        """The sweep to show if a seed of ones leaves only rounding errors."""
        if self._random is None or not self.layers:
            return None
        first = self.layers[0].node
        cancels = (ones.norm(first) or 0) * FACTOR < (self._random.norm(first) or 0)
        return self._random if cancels else None

    def verdict(self) -> tuple[str, str]:
        """The gravest trouble of any layer, if there is one, and a sentence on it."""
        for trouble, word in ((NAN_GRADIENT, "NaN"), (INFINITE_GRADIENT, "infinite")):
            if hit := [layer for layer in self.layers if layer.trouble == trouble]:
                share = f"{len(hit):,} of {len(self.layers):,} layers"
                return trouble, f"The gradient is {word} in {share}, from {hit[-1].in_prose} back."
        largest = max(self.layers, key=lambda layer: layer.gradient)
        smallest = min(reversed(self.layers), key=lambda layer: layer.gradient)
        if self.reference is not None:
            than = f"than at {self.reference.in_prose}."
            if largest.trouble == EXPLODING:
                times = _times(largest.gradient / self.reference.gradient)
                return EXPLODING, f"The gradient at {largest.in_prose} is {times} larger {than}"
            if smallest.trouble == VANISHING and smallest.gradient:
                times = _times(self.reference.gradient / smallest.gradient)
                return VANISHING, f"The gradient at {smallest.in_prose} is {times} smaller {than}"
        if smallest.gradient:
            span = f"{show_briefly(smallest.gradient)} and {show_briefly(largest.gradient)}"
            return "", f"The gradient's norm stays between {span}."
        cause = "" if smallest.trouble else " An input or a weight is all zeros."
        return smallest.trouble, f"The gradient at {smallest.in_prose} is exactly 0.{cause}"

    def _diagnosis(self, layer: Layer) -> str:
        if trouble := unless_finite(layer.gradient + (layer.weights or 0)):
            return trouble
        if self.reference is None or layer.gradient < self.reference.gradient / FACTOR:
            return VANISHING
        return EXPLODING if layer.gradient > self.reference.gradient * FACTOR else ""


def unless_finite(size: float | None) -> str:
    if size is None or math.isfinite(size):
        return ""
    return NAN_GRADIENT if math.isnan(size) else INFINITE_GRADIENT


def _times(ratio: float) -> str:
    return (
        f"{float(f'{ratio:.2g}'):,.0f} times"
        if ratio < 1e7
        else f"{ratio:.0e} times".replace("+", "")
    )


def _randomly_seeded(graph: Graph, nodes: list[Node], name: str) -> Sweep:
    seeds = {node: random_vector(node._entry) for node in nodes}
    remark = "The seed is random, since ones would cancel"
    return Sweep("reverse", name, Derivatives(graph, "reverse", seeds), remark)


def _has_zeros(graph: Graph) -> bool:
    """Whether an input, a weight or a constant is all zeros. A bias that is blocks nothing."""
    given = [node.value for node in graph.inputs if not node.name.endswith("bias")]
    given += [value for node in graph.nodes for value in node.constants.values()]
    return any(value is not None and np.size(value) and not np.any(value) for value in given)


def _ends(nodes: list[Node], nesting: Nesting) -> dict[Box | int, Node]:
    """A layer is a module's call, a loop's iteration or a lone step that reads weights."""
    ends: dict[Box | int, Node] = {}
    for node in nodes:
        if any(_is_weight(edge.source, node) for edge in node.incoming):
            box = nesting.home[node.index]
            ends[box if box.kind in ("module", "iteration") else node.index] = node
    # Parameters that are single numbers are those of a formula.
    is_network = any(math.prod(node.shape) > 1 or node.module for node in ends.values())
    return ends if is_network else {}


def _is_weight(node: Node, reader: Node) -> bool:
    """A parameter, or a matrix among the inputs that multiplies something."""
    if node.kind != "input" or len(node.shape) < 2 or reader._recipe is None:
        return node.kind == "parameter"
    ops = [entry.op for entry in reader._recipe.entries if entry.op]
    return any(isinstance(op, Bilinear) or op.primitive is linear for op in ops)


def _measured(ends: dict[Box | int, Node], sweep: Sweep) -> list[Layer]:
    layers = []
    for owner, node in sorted(ends.items(), key=lambda entry: entry[1].index):
        if (gradient := sweep.norm(node)) is None:
            continue
        if isinstance(owner, Box):
            name = _layer_name(owner)
            leaves = [leaf for leaf in owner.leaves if isinstance(leaf, Node)]
        else:
            name = node.name if node.variable else node.expression
            leaves = [edge.source for edge in node.incoming if len(edge.source.outgoing) == 1]
        weights = [leaf for leaf in leaves if _is_weight(leaf, node)]
        norms = [sweep.norm(leaf) or 0 for leaf in weights]
        layers.append(Layer(name, node, gradient, math.hypot(*norms) if norms else None))
    return layers if len(layers) > 1 else []


def _layer_name(box: Box) -> str:
    """A module that a loop calls again and again is told apart by the iteration."""
    parent = box.parent
    if box.kind == "module" and parent and parent.kind == "iteration" and parent.numbered:
        return f"{parent.title} {box.title}"
    return box.title
