"""Draws a view: its cards, and the links between them with their local derivatives."""

from __future__ import annotations

import math
import re

from wengert._explain.render.columns import in_two_columns
from wengert._explain.render.geometry import ARROW, Connection, Layout, Route, Size
from wengert._explain.render.layout import arrange, flows_right
from wengert._explain.render.lettering import width
from wengert._explain.render.scene import Scene, Wording
from wengert._explain.render.shapes import (
    Curve,
    Drawing,
    Group,
    Point,
    Polygon,
    Rectangle,
    Shape,
    Text,
    arrowhead,
    polyline,
)
from wengert._explain.render.sweeps import Row
from wengert._explain.render.views import Card, View

MARGIN = 12
FONT = 12  # the size of all text, which the page's script knows too
_HEADER, _ROW, _PAD, _POINTER = 20, 17, 7, 10
_SHEETS = 6  # how far those behind a box stick out


class Diagram:
    """With `live`, it has the marks that only the page's script reveals, and one row for sweeps."""

    def __init__(self, scene: Scene, view: View, live: bool = False) -> None:
        self._shown, self._live = view, live
        self._wordings = [scene.wording(card) for card in view.cards]
        self._labels = [scene.label(view, link) for link in view.links]
        self.sizes = [self._card_size(wording) for wording in self._wordings]
        self._outlines = [
            (w + _SHEETS, h + _SHEETS) if card.box else (w, h)
            for card, (w, h) in zip(view.cards, self.sizes, strict=True)
        ]
        self._connections = [
            Connection(link.source, link.target, _label_size(label) if label else None)
            for link, label in zip(view.links, self._labels, strict=True)
        ]

    def layouts(self) -> list[Layout]:
        """Across, down, and in two columns if the graph can be cut so."""
        columns = in_two_columns(self._outlines, self._connections)
        return [self._layout(True), self._layout(False), *([columns] if columns else [])]

    def _layout(self, rightward: bool) -> Layout:
        return arrange(self._outlines, self._connections, rightward, self._shown.abreast())

    def drawing(self) -> Drawing:
        layout = self._layout(flows_right(self._outlines, self._connections))
        cards = self.cards()
        for card, corner in zip(cards, self.corners(layout), strict=True):
            card.origin = corner
        size = layout.width + 2 * MARGIN, layout.height + 2 * MARGIN
        return Drawing([Group([*self.links(layout), *cards], (MARGIN, MARGIN))], *size)

    def corners(self, layout: Layout) -> list[Point]:
        pairs = zip(layout.centres, self._outlines, strict=True)
        return [(x - w / 2, y - h / 2) for (x, y), (w, h) in pairs]

    def cards(self) -> list[Group]:
        return [self._card(key) for key in range(len(self._shown.cards))]

    def links(self, layout: Layout) -> list[Group]:
        return [self._link(key, route) for key, route in enumerate(layout.routes)]

    def _card_size(self, wording: Wording) -> Size:
        widths = [width(f"{wording.title} {wording.subtitle}", FONT), width(wording.trouble, FONT)]
        for role, rows in wording.rows.items():
            texts = [
                f"{row.name} {_widened(row.number) if self._live else row.number}" for row in rows
            ]
            widths += [width(text, FONT) + _POINTER * (role != "value") for text in texts]
        # Coarse widths line up better, and let like layers share a layout.
        spare = 0 if self._live else _PAD  # a still picture's font may be wider
        rounded = 6 * math.ceil((max(84, *widths) + 2 * _PAD + spare) / 6)
        count = min(len(wording.rows), 2) if self._live else len(wording.rows)
        count += bool(wording.trouble)
        return rounded, _HEADER + (count * _ROW + 3 if count else 0)

    def _card(self, key: int) -> Group:
        card, wording, (w, h) = self._shown.cards[key], self._wordings[key], self.sizes[key]
        shapes: list[Shape] = []
        if self._live:
            sheets = _SHEETS * bool(card.box)
            shapes.append(Rectangle(-3, -3, w + 6 + sheets, h + 6 + sheets, 10, role="halo"))
        shapes += _frame(card, wording, w, h)
        shapes.append(Text(_PAD, 14.3, wording.title, FONT, bold=True))
        after = _PAD + width(wording.title + " ", FONT)
        shapes.append(Text(after, 14.3, wording.subtitle, FONT, "muted"))
        for position, (role, rows) in enumerate(wording.rows.items()):
            origin = (0, _HEADER + 1 + (min(position, 1) if self._live else position) * _ROW)
            shapes.append(Group(_row(role, rows[0], w), origin, f"row {role}"))
        if wording.trouble:
            tag: list[Shape] = [
                Rectangle(3, 0.5, w - 6, _ROW - 1, 5, "alarm"),
                Text(w / 2, 12.8, wording.trouble, FONT, "card", bold=True, anchor="middle"),
            ]
            shapes.append(Group(tag, (0, h - _ROW - 2), "trouble"))
        return Group(shapes, role="card", key=key, tooltip=card.title)

    def _link(self, key: int, route: Route) -> Group:
        link, label = self._shown.links[key], self._labels[key]
        outside = self._shown.cards[link.source].outside or self._shown.cards[link.target].outside
        shapes: list[Shape] = [
            Curve(route.curve, "line", 1.4, dashed=outside, role="wire"),
            Polygon(arrowhead(route.curve[-1], route.tip, ARROW + 2), "line", "arrow"),
        ]
        if self._live:
            shapes.append(Polygon(_back_arrow(route), "line", "back-arrow"))
            stub = polyline([route.curve[-1], route.tip])
            shapes.append(Curve(stub, "line", 1.4, role="wire stub"))
        if label and route.label:
            w, h = _label_size(label)
            pill: list[Shape] = [
                Rectangle(-w / 2, -h / 2, w, h, 7, "paper", "rule"),
                Text(0, 4.2, label, FONT, bold=True, anchor="middle"),
            ]
            shapes.append(Group(pill, route.label, "label", tooltip=link.edges[0].symbol))
        return Group(shapes, role="link", key=key)


def _frame(card: Card, wording: Wording, w: float, h: float) -> list[Shape]:
    """A box looks like a pile of cards. An input has a plain header, an output a heavy outline."""
    is_output = any(node.is_output for node in card.nodes)
    ink = "text" if is_output else "line"
    shapes: list[Shape] = []
    if card.box:
        shapes += [
            Rectangle(shift, shift, w, h, 7, "card", "line") for shift in (_SHEETS, _SHEETS / 2)
        ]
    shapes.append(Rectangle(0, 0, w, h, 7, "paper" if card.outside else "card"))
    if wording.rows and card.face and card.face.incoming and not card.outside:
        shapes.append(Rectangle(0, 0, w, _HEADER, 7, "tint"))
        shapes.append(Rectangle(0, _HEADER - 9, w, 9, 0, "tint"))
    elif wording.rows:
        shapes.append(Rectangle(0, _HEADER - 1, w, 1, 0, "rule"))
    weight = 2 if is_output else 1
    return [*shapes, Rectangle(0, 0, w, h, 7, None, ink, weight, card.outside, "frame")]


def _row(role: str, row: Row, w: float) -> list[Shape]:
    if role == "value":
        return [
            Text(_PAD, 12.8, row.name, FONT, "muted", role="name"),
            Text(w - _PAD, 12.8, row.number, FONT, bold=True, anchor="end", role="number"),
        ]
    return [
        Rectangle(3, 0.5, w - 6, _ROW - 1, 5, f"{role}-tint"),
        pointer(role, _PAD, 8.5),
        Text(_PAD + _POINTER, 12.8, row.name, FONT, role, role="name"),
        Text(w - _PAD, 12.8, row.number, FONT, role, bold=True, anchor="end", role="number"),
    ]


def pointer(phase: str, x: float, y: float) -> Polygon:
    """The triangle that tells the sweeps apart where their colours do not."""
    base, tip = (x, x + 7) if phase == "forward" else (x + 7, x)
    return Polygon([(base, y - 4), (base, y + 4), (tip, y)], phase)


def _widened(number: str) -> str:
    """On the page, a number that changes may need more digits."""
    return re.sub(r"[-.\d]+", lambda digits: digits[0].rjust(3 if "," in number else 4), number)


def _label_size(label: str) -> Size:
    return round(width(label, FONT)) + 10, 18


def _back_arrow(route: Route) -> list[tuple[float, float]]:
    start = route.curve[0]
    ahead = next((point for point in route.curve if math.dist(point, start) > 4), route.tip)
    return arrowhead(ahead, start, ARROW + 4)
