"""What all formats share: a graph's boxes, sweeps and health, and the words on cards and links."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from wengert._explain.model import Node
from wengert._explain.render.boxes import Nesting
from wengert._explain.render.health import Health
from wengert._explain.render.layers import Layers
from wengert._explain.render.lettering import shortened, shortened_path
from wengert._explain.render.sweeps import Row, Sweep, first_of, value_row
from wengert._explain.render.views import Card, Link, View
from wengert._explain.text.numbers import counted
from wengert._explain.text.phrases import typeset

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MAX_LABELLED_LINKS = 90
MAX_FORMULA, MAX_TENSOR_FORMULA = 20, 40  # characters on a label


class Wording(NamedTuple):
    """The text of a card."""

    title: str
    subtitle: str
    rows: dict[str, list[Row]]  # by role, what is shown first and then what the page may show
    trouble: str


class Scene:
    def __init__(
        self, graph: Graph, sweeps: list[Sweep], depth: int | None, is_seeded: bool
    ) -> None:
        """`is_seeded` tells that the user chose the reverse sweep's seed."""
        self.graph, self.sweeps = graph, sweeps
        self.nesting = Nesting(graph)
        self.top = View(self.nesting.root, depth)
        reverse = first_of(sweeps, "reverse")
        self.layers = Layers(graph, self.nesting, reverse)
        if reverse and not is_seeded and (better := self.layers.in_place_of(reverse)):
            self.sweeps = [better if sweep is reverse else sweep for sweep in sweeps]
        self.health = Health(graph, self.layers, first_of(self.sweeps, "reverse"))

    def wording(self, card: Card) -> Wording:
        rows: dict[str, list[Row]] = {}
        if card.face:
            rows["value"] = [value_row(card.face)]
            for sweep in self.sweeps:
                rows.setdefault(sweep.phase, []).append(sweep.row(card.face, bool(card.box)))
        if card.box:
            subtitle = card.box.subtitle or counted(len(card.nodes), "node")
        else:
            subtitle = _subtitle(card.face) if card.face else ""
        title = shortened_path(card.title, 26)
        if len(title) + len(subtitle) > 36 and card.face and card.face.incoming and not card.box:
            subtitle = f"= {card.face.op}(…)"
        return Wording(title, shortened(subtitle, 34), rows, self.health.trouble_in(card.nodes))

    def label(self, view: View, link: Link) -> str:
        """A link's local derivative: the number and its formula, or for tensors a short formula."""
        edge = link.edges[0]
        if len(view.links) > MAX_LABELLED_LINKS or not view.is_direct(link):
            return ""
        if edge.is_scalar:
            return edge.label if len(edge.textbook) <= MAX_FORMULA else edge.summary
        if edge._is_move:
            return edge.summary if edge.summary[0] == "[" and len(edge.summary) <= 12 else ""
        return edge.textbook if len(edge.textbook) <= MAX_TENSOR_FORMULA else ""


def _subtitle(node: Node) -> str:
    if not node.incoming:
        return "" if node.name == node.kind else node.kind
    if node.expression == node.name:
        return ""
    # The arrow shows which value a write changes.
    written = re.fullmatch(r"\w+(?:#\d+)? (with \[.*)", node.expression)
    return typeset(written[1] if written else f"= {node.expression}")
