"""Draws a view: its cards, and the links between them with their local derivatives."""

from __future__ import annotations

import math

from wengert._explain.render.layout import ARROW, Connection, Route, Size, arrange
from wengert._explain.render.lettering import width
from wengert._explain.render.scene import Scene, Wording
from wengert._explain.render.shapes import (
    Curve,
    Drawing,
    Group,
    Polygon,
    Rectangle,
    Shape,
    Text,
    arrowhead,
)
from wengert._explain.render.sweeps import Row
from wengert._explain.render.views import Card, View

MARGIN = 14  # for halos, tags and the sheets behind a box
_HEADER, _ROW, _PAD = 29, 21, 10


class Diagram:
    """With `live`, the drawing also has the marks that only the page's script reveals."""

    def __init__(self, scene: Scene, view: View, live: bool = False) -> None:
        self._shown, self._live = view, live
        self._wordings = [scene.wording(card) for card in view.cards]
        self._labels = [scene.label(view, link) for link in view.links]
        self._sizes = [_card_size(wording) for wording in self._wordings]
        connections = [
            Connection(link.source, link.target, label and _label_size(label))
            for link, label in zip(view.links, self._labels, strict=True)
        ]
        self._layout = arrange(self._sizes, connections)

    def drawing(self) -> Drawing:
        links = [self._link(key) for key in range(len(self._shown.links))]
        cards = [self._card(key) for key in range(len(self._shown.cards))]
        size = self._layout.width + 2 * MARGIN, self._layout.height + 2 * MARGIN
        return Drawing([Group([*links, *cards], (MARGIN, MARGIN))], *size)

    def bounds(self, key: int) -> tuple[float, float, float, float]:
        """A card's rectangle in the drawing, with a margin round it."""
        (x, y), (w, h) = self._layout.centres[key], self._sizes[key]
        return x - w / 2, y - h / 2, w + 2 * MARGIN, h + 2 * MARGIN

    def below_label(self, key: int) -> tuple[float, float] | None:
        """The middle of the lower edge of a link's label, in the drawing."""
        centre, label = self._layout.routes[key].label, self._labels[key]
        if not (centre and label):
            return None
        return centre[0] + MARGIN, centre[1] + MARGIN + _label_size(label)[1] / 2

    def _card(self, key: int) -> Group:
        card, wording = self._shown.cards[key], self._wordings[key]
        (x, y), (w, h) = self._layout.centres[key], self._sizes[key]
        shapes: list[Shape] = []
        if self._live:
            shapes.append(
                Rectangle(
                    -6,
                    -6,
                    w + 12 + 6 * bool(card.box),
                    h + 12 + 6 * bool(card.box),
                    13,
                    role="halo",
                )
            )
        shapes += _frame(card, wording, w, h)
        shapes.append(Text(_PAD, 19.5, wording.title, 14, bold=True))
        shapes.append(
            Text(_PAD + width(wording.title, 14) + 7, 19.5, wording.subtitle, 12, "muted")
        )
        for position, (role, rows) in enumerate(wording.rows.items()):
            origin = (0, _HEADER + 3 + position * _ROW)
            shapes.append(Group(_row(role, rows[0], w), origin, f"row {role}"))
        if wording.trouble:
            length = width(wording.trouble, 10.5) + 12
            tag: list[Shape] = [
                Rectangle(0, 0, length, 16, 8, "alarm"),
                Text(length / 2, 11.7, wording.trouble, 10.5, "card", bold=True, anchor="middle"),
            ]
            shapes.append(Group(tag, (w - length - 6, -11), "trouble"))
        return Group(shapes, (x - w / 2, y - h / 2), "card", key, card.title)

    def _link(self, key: int) -> Group:
        link, route, label = self._shown.links[key], self._layout.routes[key], self._labels[key]
        outside = self._shown.cards[link.source].outside or self._shown.cards[link.target].outside
        shapes: list[Shape] = [
            Curve(route.curve, "line", 1.4, dashed=outside, role="wire"),
            Polygon(arrowhead(route.curve[-1], route.tip, ARROW + 2), "line", "arrow"),
        ]
        if self._live:
            shapes.append(Polygon(_back_arrow(route), "line", "back-arrow"))
        if label and route.label:
            w, h = _label_size(label)
            pill: list[Shape] = [
                Rectangle(-w / 2, -h / 2, w, h, 7, "paper", "rule"),
                Text(0, -4, label[0], 10, "muted", anchor="middle"),
                Text(0, 11, label[1], 12.5, bold=True, anchor="middle"),
            ]
            shapes.append(Group(pill, route.label, "label"))
        return Group(shapes, role="link", key=key)


def _frame(card: Card, wording: Wording, w: float, h: float) -> list[Shape]:
    """A box looks like a pile of cards. An input has a plain header, an output a heavy outline."""
    is_output = any(node.is_output for node in card.nodes)
    ink = "alarm" if wording.trouble else "text" if is_output else "line"
    shapes: list[Shape] = []
    if card.box:
        shapes += [Rectangle(shift, shift, w, h, 8, "card", "line") for shift in (6, 3)]
    shapes.append(Rectangle(0, 0, w, h, 8, "paper" if card.outside else "card"))
    if wording.rows and card.face and card.face.incoming and not card.outside:
        shapes.append(Rectangle(0, 0, w, _HEADER, 8, "tint"))
        shapes.append(Rectangle(0, _HEADER - 9, w, 9, 0, "tint"))
    elif wording.rows:
        shapes.append(Rectangle(0, _HEADER - 1, w, 1, 0, "rule"))
    weight = 2 if is_output else 1
    return [*shapes, Rectangle(0, 0, w, h, 8, None, ink, weight, card.outside, "frame")]


def _row(role: str, row: Row, w: float) -> list[Shape]:
    if role == "value":
        return [
            Text(_PAD, 14.5, row.name, 12, "muted", role="name"),
            Text(w - _PAD, 14.5, row.number, 13, bold=True, anchor="end", role="number"),
        ]
    return [
        Rectangle(4, 1, w - 8, _ROW - 2, 5, f"{role}-tint"),
        pointer(role, _PAD, 10.5),
        Text(_PAD + 12, 14.5, row.name, 12, role, role="name"),
        Text(w - _PAD, 14.5, row.number, 13, role, bold=True, anchor="end", role="number"),
    ]


def pointer(phase: str, x: float, y: float) -> Polygon:
    """The triangle that tells the sweeps apart where their colours do not."""
    base, tip = (x, x + 7) if phase == "forward" else (x + 7, x)
    return Polygon([(base, y - 4), (base, y + 4), (tip, y)], phase)


def _card_size(wording: Wording) -> Size:
    widths = [
        width(wording.title, 14) + 7 + width(wording.subtitle, 12),
        width(wording.trouble, 10.5),
    ]
    for rows in wording.rows.values():
        widths += [26 + width(row.name, 12) + width(row.number, 13) for row in rows]
    # Coarse widths line up better, and let like layers share a layout.
    rounded = 12 * math.ceil((max(96, *widths) + 2 * _PAD) / 12)
    return rounded, _HEADER + (len(wording.rows) * _ROW + 7 if wording.rows else 0)


def _label_size(label: tuple[str, str]) -> Size:
    return round(max(width(label[0], 10), width(label[1], 12.5))) + 14, 34


def _back_arrow(route: Route) -> list[tuple[float, float]]:
    start = route.curve[0]
    ahead = next((point for point in route.curve if math.dist(point, start) > 4), route.tip)
    return arrowhead(ahead, start, ARROW + 4)
