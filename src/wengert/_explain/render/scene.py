"""What all formats share: a graph's boxes, sweeps and health, and the words on cards and links."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from wengert._explain.render.boxes import Nesting
from wengert._explain.render.layers import Health
from wengert._explain.render.lettering import shortened, shortened_path
from wengert._explain.render.sweeps import Row, Sweep, first_of, value_row
from wengert._explain.render.views import Card, Link, View
from wengert._explain.text.numbers import counted

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MAX_LABELLED_LINKS = 90


class Wording(NamedTuple):
    """The text of a card."""

    title: str
    subtitle: str
    rows: dict[str, list[Row]]  # by role, what is shown first and then what the page may show
    trouble: str


class Scene:
    def __init__(self, graph: Graph, sweeps: list[Sweep], depth: int | None) -> None:
        self.graph, self.sweeps = graph, sweeps
        self.nesting = Nesting(graph)
        self.top = View(self.nesting.root, depth)
        self.health = Health(graph.nodes, self.nesting, first_of(sweeps, "reverse"))

    def wording(self, card: Card) -> Wording:
        rows: dict[str, list[Row]] = {}
        if card.face:
            rows["value"] = [value_row(card.face)]
            for sweep in self.sweeps:
                rows.setdefault(sweep.phase, []).append(sweep.row(card.face, bool(card.box)))
        if card.box:
            subtitle = card.box.subtitle or counted(len(card.nodes), "node")
        elif card.face:
            subtitle = f"= {card.face.expression}" if card.face.incoming else card.face.kind
        else:
            subtitle = ""
        title = shortened_path(card.title, 26)
        if len(title) + len(subtitle) > 34 and card.face and card.face.incoming and not card.box:
            subtitle = f"= {card.face.op}(…)"
        return Wording(title, shortened(subtitle, 28), rows, self.health.trouble_in(card.nodes))

    def label(self, view: View, link: Link) -> tuple[str, str] | None:
        """The symbol and the value of a link's local derivative, where that is one number."""
        edge = link.edges[0]
        if len(view.links) > MAX_LABELLED_LINKS or not view.is_direct(link):
            return None
        if edge.source.shape or edge.target.shape:
            return None
        symbol = f"∂{shortened(edge.target.name, 9)}/∂{shortened(edge.source.name, 9)}"
        return symbol, edge.label if len(edge.label) <= 24 else edge.summary
