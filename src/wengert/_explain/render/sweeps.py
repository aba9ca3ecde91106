"""Chooses the sweeps that a picture shows, and words what they found at each node."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from wengert._explain.model import Node, TooLarge
from wengert._explain.render.lettering import shortened
from wengert._explain.text.numbers import norm, show, show_briefly

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MODES = ("forward", "reverse", "both")
# The page offers a choice of inputs and outputs only while sweeping for each stays quick.
MAX_CHOICES = 12
MAX_SWEPT_NODES = 6_000
MAX_SYMBOL = 18


class Row(NamedTuple):
    """One line of numbers on a card."""

    name: str
    number: str


@dataclass
class Sweep:
    phase: Literal["forward", "reverse"]
    name: str  # of the input or output that it starts from
    derivatives: Any
    remark: str = ""

    @property
    def heading(self) -> str:
        return ". ".join(filter(None, [self.derivatives.title, self.remark]))

    def row(self, node: Node, in_box: bool = False) -> Row:
        step = self.derivatives.step(node)
        symbol = step.symbol
        if in_box or len(symbol) > MAX_SYMBOL:
            symbol = "tangent" if self.phase == "forward" else "gradient"
        return Row(symbol, brief(step.value))

    def norm(self, node: Node) -> float | None:
        """None where the sweep does not reach, or the graph no longer holds what it needs."""
        step = self.derivatives.step(node)
        return step.norm if step.reached and step.value is not None else None


def choose_sweeps(
    graph: Graph, mode: str | None, wrt: Any, seed: Any, output: Any, *, offer_choice: bool
) -> list[Sweep]:
    """The sweeps to show. Of each phase, the first is the one shown at the start."""
    is_forward_asked = mode is not None or wrt is not None
    if mode is None:
        is_network = any(node.kind == "parameter" for node in graph.inputs)
        mode = "reverse" if is_network and wrt is None else "both"
    if mode not in MODES:
        raise ValueError(f"mode must be 'forward', 'reverse' or 'both', not {mode!r}")
    if mode == "reverse" and wrt is not None:
        raise ValueError("wrt chooses the input of the forward sweep, but mode is 'reverse'")
    if mode == "forward" and (seed is not None or output is not None):
        raise ValueError("seed and output belong to the reverse sweep, but mode is 'forward'")
    most = min(MAX_CHOICES, MAX_SWEPT_NODES // len(graph.nodes) or 1) if offer_choice else 1
    sweeps = []
    if mode != "reverse" and graph.inputs:
        # An input that is used several times makes the best example.
        busiest = max(graph.inputs, key=lambda node: (node.kind == "input", len(node.outgoing)))
        first = busiest if wrt is None else graph[wrt]
        others = [node for node in graph.inputs if node is not first and graph.is_scalar]
        try:
            sweeps += [Sweep("forward", n.name, graph.forward(n)) for n in [first, *others][:most]]
        except TooLarge:  # for a custom Function
            if is_forward_asked:
                raise
    if mode == "forward" or not graph.outputs:
        return sweeps
    if seed is not None or output is not None:
        found = graph.reverse(seed, output)
        return [*sweeps, Sweep("reverse", ", ".join(found.seeds), found)]
    # A loss is a single number, so of a network's outputs those come first.
    for node in sorted(graph.outputs, key=lambda node: bool(node.shape))[:most]:
        sweeps.append(Sweep("reverse", node.name, graph.reverse(output=node)))
    return sweeps


def first_of(sweeps: list[Sweep], phase: str) -> Sweep | None:
    return next((sweep for sweep in sweeps if sweep.phase == phase), None)


def value_row(node: Node) -> Row:
    return Row(shape_text(node) if math.prod(node.shape) > 3 else "value", brief(node.value))


def shape_text(node: Node) -> str:
    return shortened("\N{MULTIPLICATION SIGN}".join(map(str, node.shape)), 24)


def brief(value: Any) -> str:
    """A number, a few numbers, or the norm of many."""
    if not isinstance(value, np.ndarray):
        return show(value)
    if value.size == 1:
        return show(value.item())
    if value.size <= 3:
        return f"[{', '.join(map(show_briefly, value.ravel().tolist()))}]"
    return f"norm {show_briefly(norm(value))}"
