"""Lays a long chain out in two columns, cut at an arrow that all paths pass."""

from __future__ import annotations

from wengert._explain.render.geometry import ARROW, Connection, Layout, Route, Size
from wengert._explain.render.layout import arrange
from wengert._explain.render.shapes import Point

FEWEST_CARDS = 3  # in each column
_ROOM, _BEND = 22, 10  # for the arrow from one column to the other, and for its corners


def in_two_columns(sizes: list[Size], connections: list[Connection]) -> Layout | None:
    found = _cut(len(sizes), connections)
    if found is None:
        return None
    bridge, first = found
    parts = [sorted(first), [card for card in range(len(sizes)) if card not in first]]
    gutter = 2 * _ROOM + (bridge.label[0] if bridge.label else 0)
    centres: dict[int, Point] = {}
    routes: dict[int, Route] = {}
    x, edges, heights = 0.0, [], []
    for cards, y in zip(parts, (0, _ROOM), strict=True):
        key = {card: number for number, card in enumerate(cards)}
        inner = {
            number: Connection(key[source], key[target], label)
            for number, (source, target, label) in enumerate(connections)
            if source in key and target in key
        }
        layout = arrange([sizes[card] for card in cards], [*inner.values()], False, ())
        centres |= zip(cards, _moved(layout.centres, x, y), strict=True)
        for number, route in zip(inner, layout.routes, strict=True):
            tip, label = _moved([route.tip, route.label or route.tip], x, y)
            routes[number] = Route(_moved(route.curve, x, y), tip, route.label and label)
        edges.append(x + layout.width)
        heights.append(layout.height + _ROOM)
        x += layout.width + gutter

    (left, top), (right, bottom) = centres[bridge.source], centres[bridge.target]
    start = left, top + sizes[bridge.source][1] / 2
    tip = right, bottom - sizes[bridge.target][1] / 2
    middle, floor = edges[0] + gutter / 2, heights[0]
    corners = [(left, floor), (middle, floor), (middle, 0), (right, 0)]
    curve = _rounded([start, *corners, (right, tip[1] - ARROW)])
    routes[connections.index(bridge)] = Route(curve, tip, bridge.label and (middle, floor / 2))
    in_order = [centres[card] for card in range(len(sizes))]
    return Layout(edges[1], max(heights), in_order, [routes[n] for n in range(len(connections))])


def _cut(count: int, connections: list[Connection]) -> tuple[Connection, set[int]] | None:
    """The most central arrow that alone leaves the cards before it, and alone enters its card."""
    before = [{card} for card in range(count)]
    for source, target, _ in sorted(connections, key=lambda connection: connection.target):
        before[target] |= before[source]
    cuts = []
    for bridge in connections:
        first = before[bridge.source]
        rivals = (
            other
            for other in connections
            if other.target == bridge.target
            or (other.source in first and other.target not in first)
        )
        is_even = FEWEST_CARDS <= len(first) <= count - FEWEST_CARDS
        if is_even and all(other is bridge for other in rivals):
            cuts.append((bridge, first))
    return min(cuts, key=lambda cut: abs(2 * len(cut[1]) - count), default=None)


def _moved(points: list[Point], dx: float, dy: float) -> list[Point]:
    return [(x + dx, y + dy) for x, y in points]


def _rounded(points: list[Point]) -> list[Point]:
    """A curve along level and upright lines through `points`."""

    def short_of(corner: Point, other: Point) -> Point:
        dx, dy = (max(-_BEND, min(_BEND, b - a)) for a, b in zip(corner, other, strict=True))
        return corner[0] + dx, corner[1] + dy

    curve = [points[0]]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        entry = short_of(corner, before)
        curve += [curve[-1], entry, entry, corner, corner, short_of(corner, after)]
    return [*curve, curve[-1], points[-1], points[-1]]
