"""Places cards and routes the links between them. Graphviz gets sizes only, never users' text."""

from __future__ import annotations

import functools
import json
import random
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from wengert._explain.render import graphviz
from wengert._explain.render.geometry import ARROW, Connection, Layout, Route, Size
from wengert._explain.render.layered import layered
from wengert._explain.render.shapes import Point

# Graphviz's time grows steeply with the number of ranks that links cross, summed over the links.
MAX_CROSSED_RANKS = 900
# For a small formula, Graphviz gets the links in several orders, and the tidiest layout wins.
MAX_RETRIED_CARDS, TRIES = 30, 10
_CLOSE, _DISORDER = 6, 40  # how near a card a link grazes it, and what inputs out of order cost


class Problem(NamedTuple):
    sizes: tuple[Size, ...]
    connections: tuple[Connection, ...]
    rightward: bool
    abreast: tuple[int, ...]


def arrange(
    sizes: list[Size], connections: list[Connection], rightward: bool, abreast: tuple[int, ...]
) -> Layout:
    """The cards `abreast`, between which no path runs, stand in one rank."""
    ranks = _ranks(sizes, connections)
    crossed = sum(ranks[target] - ranks[source] for source, target, _ in connections)
    if not connections or crossed > MAX_CROSSED_RANKS:
        return _in_ranks(sizes, connections, ranks, rightward)
    if not graphviz.available():
        late = _before_first_use(ranks, connections)
        ranks = [ranks[card] if card in abreast else late[card] for card in range(len(sizes))]
        return layered(sizes, connections, ranks, rightward)
    problem = Problem(tuple(sizes), tuple(connections), rightward, abreast)
    layouts = [_by_graphviz(problem, 0)]
    if len(sizes) > MAX_RETRIED_CARDS or not abreast:
        return layouts[0]
    while len(layouts) < TRIES and _grazing(layouts[-1], sizes, connections):
        layouts.append(_by_graphviz(problem, len(layouts)))

    def untidiness(layout: Layout) -> float:
        order = [layout.centres[card][rightward] for card in abreast]
        return _grazing(layout, sizes, connections) + _DISORDER * (order != sorted(order))

    return min(layouts, key=untidiness)


def _grazing(layout: Layout, sizes: list[Size], connections: list[Connection]) -> float:
    """For how long links run so close to other cards that they seem to belong to those."""
    t = np.linspace(0, 1, 12)[:, None]
    bernstein = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    centres, reaches = np.array(layout.centres), np.array(sizes) / 2 + _CLOSE
    length = 0.0
    for route, (source, target, _) in zip(layout.routes, connections, strict=True):
        starts = range(0, len(route.curve) - 1, 3)
        points = np.vstack([bernstein @ np.array(route.curve[at : at + 4]) for at in starts])
        is_close = (np.abs(points[1:, None] - centres) < reaches).all(2)
        is_close[:, [source, target]] = False
        length += np.hypot(*np.diff(points, axis=0).T)[is_close.any(1)].sum()
    return length


def flows_right(sizes: list[Size], connections: list[Connection]) -> bool:
    """As in textbooks, unless flowing down fits a screen much better."""
    ranks = _ranks(sizes, connections)
    across, down = (_in_ranks(sizes, connections, ranks, way) for way in (True, False))
    return _zoom(across) >= 0.85 * _zoom(down)


def _ranks(sizes: list[Size], connections: list[Connection]) -> list[int]:
    ranks = [0] * len(sizes)
    for source, target, _ in sorted(connections, key=lambda connection: connection.target):
        ranks[target] = max(ranks[target], ranks[source] + 1)
    return ranks


def _before_first_use(ranks: list[int], connections: list[Connection]) -> list[int]:
    """The ranks, with each input just before the first card that reads it."""
    first_use: dict[int, int] = {}
    for source, target, _ in connections:
        first_use[source] = min(ranks[target], first_use.get(source, ranks[target]))
    return [rank or first_use.get(card, 1) - 1 for card, rank in enumerate(ranks)]


def _zoom(layout: Layout) -> float:
    return min(1, 1000 / layout.width, 640 / layout.height)


# Repeated layers pose the same problem again and again.
@functools.lru_cache(maxsize=64)
def _by_graphviz(problem: Problem, attempt: int) -> Layout:
    sizes, connections, rightward, abreast = problem
    result = json.loads(graphviz.run(_source(problem, attempt), "json0"))
    _, _, width, height = map(float, result["bb"].split(","))

    def placed(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x), height - float(y)

    # Graphviz is as glad to put x[2] first as x[0].
    spots = {node["name"]: placed(node["pos"]) for node in result["objects"] if "pos" in node}
    order = [spots[f"card{number}"][rightward] for number in abreast]
    is_mirrored = bool(order) and order[0] > order[-1]

    def point(text: str) -> Point:
        x, y = placed(text)
        if not is_mirrored:
            return x, y
        return (x, height - y) if rightward else (width - x, y)

    def points(edge: dict[str, Any]) -> list[Point]:
        return [point(text) for text in edge["pos"].split()]

    centres = {node["name"]: point(node["pos"]) for node in result["objects"] if "pos" in node}
    splines = {edge["id"]: points(edge) for edge in result["edges"]}
    routes = []
    for number, connection in enumerate(connections):
        tip, *curve = splines[f"in{number}"]
        if connection.label:
            lead = splines[f"out{number}"]
            curve = [*lead, lead[-1], curve[0], *curve]
        routes.append(Route(curve, tip, centres.get(f"label{number}")))
    return Layout(width, height, [centres[f"card{n}"] for n in range(len(sizes))], routes)


def _source(problem: Problem, attempt: int) -> str:
    sizes, connections, rightward, abreast = problem

    def box(name: str, size: Size) -> str:
        return f"{name} [width={size[0] / 72:.3f} height={size[1] / 72:.3f}]"

    labelled = any(connection.label for connection in connections)
    gap = (0.28 if rightward else 0.17) if labelled else (0.45 if rightward else 0.32)
    entry, leave = "we" if rightward else "ns"
    lines = [
        f"digraph {{ rankdir={'LR' if rightward else 'TB'} ranksep={gap}",
        f"nodesep={0.36 if rightward else 0.2}",  # below a label, the page shows what it carries
        "nslimit=20 nslimit1=20",
        'node [shape=box fixedsize=true label=""]',
        f"edge [arrowsize={ARROW / 11:.2f}]",
        *(box(f"card{number}", size) for number, size in enumerate(sizes)),
        f"{{ rank=same {' '.join(f'card{number}' for number in abreast)} }}",
    ]
    numbered = list(enumerate(connections))
    if attempt:
        random.Random(attempt).shuffle(numbered)
    for number, (source, target, label) in numbered:
        if label:
            # As a node, a label sits on its line. Graphviz's own labels stand beside theirs.
            lines += [
                box(f"label{number}", label),
                f"card{source} -> label{number}:{entry} [id=out{number} dir=none]",
                f"label{number}:{leave} -> card{target} [id=in{number}]",
            ]
        else:
            lines.append(f"card{source} -> card{target} [id=in{number} minlen={1 + labelled}]")
    return "\n".join([*lines, "}"])


def _in_ranks(
    sizes: list[Size], connections: list[Connection], ranks: list[int], rightward: bool
) -> Layout:
    """A plain layout that takes linear time, and lets links pass behind cards."""

    def turned(along: float, across: float) -> Point:
        return (along, across) if rightward else (across, along)

    members = defaultdict(list)
    for card, rank in enumerate(_before_first_use(ranks, connections)):
        members[rank].append(card)
    extents = [turned(*size) for size in sizes]
    labels = [turned(*label)[0] for _, _, label in connections if label]
    gap = max(labels, default=0) + (60 if rightward else 36)
    breadths = {
        rank: sum(extents[card][1] + 26 for card in cards) - 26 for rank, cards in members.items()
    }
    breadth = max(breadths.values())
    places = [(0.0, 0.0)] * len(sizes)
    along = 0.0
    for rank, cards in sorted(members.items()):
        length = max(extents[card][0] for card in cards)
        across = (breadth - breadths[rank]) / 2
        for card in cards:
            places[card] = (along + length / 2, across + extents[card][1] / 2)
            across += extents[card][1] + 26
        along += length + gap
    routes = []
    for source, target, label in connections:
        start, end = places[source], places[target]
        leave, reach = start[0] + extents[source][0] / 2, end[0] - extents[target][0] / 2
        # Links fan out over the sides of their cards, so that their labels part.
        lean = max(-14, min(14, (end[1] - start[1]) / 6))
        first, last, middle = start[1] + lean, end[1] - lean, (leave + reach) / 2
        curve = [(leave, first), (middle, first), (middle, last), (reach - ARROW, last)]
        centre = turned(middle, (first + last) / 2) if label else None
        routes.append(Route([turned(*point) for point in curve], turned(reach, last), centre))
    return Layout(*turned(along - gap, breadth), [turned(*place) for place in places], routes)
