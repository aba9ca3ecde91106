"""A layered layout, after Sugiyama, for where there is no Graphviz. No link passes behind a card.

Cards stand in the even layers and labels in the odd ones. A link has a slot in each layer that it
passes. Here the graph flows down, and `x` runs along a layer.
"""

from __future__ import annotations

import itertools
import statistics
from dataclasses import dataclass, field

from wengert._explain.render.geometry import ARROW, Connection, Layout, Route, Size
from wengert._explain.render.shapes import Point

_INSET = 10  # from a card's corner to a link
_ROUNDS = 8


@dataclass(eq=False)
class _Slot:
    layer: int
    size: Size
    x: float = 0
    above: list[_Slot] = field(default_factory=list)
    below: list[_Slot] = field(default_factory=list)


def layered(
    sizes: list[Size], connections: list[Connection], ranks: list[int], rightward: bool
) -> Layout:
    def turned(pair: Point) -> Point:
        return (pair[1], pair[0]) if rightward else pair

    cards = [_Slot(2 * rank, turned(size)) for rank, size in zip(ranks, sizes, strict=True)]
    chains = [_chain(cards[a], cards[b], label and turned(label)) for a, b, label in connections]
    layers: list[list[_Slot]] = [[] for _ in range(2 * max(ranks) + 1)]
    for slot in (*cards, *[slot for chain in chains for slot in chain[1:-1]]):
        layers[slot.layer].append(slot)
    _order(layers)
    width = _place(layers, 26 if rightward else 14)

    gap = 20 if rightward else 12
    depths = [max((slot.size[1] for slot in layer), default=0) for layer in layers]
    tops = [0, *itertools.accumulate(depth + gap for depth in depths)]

    def centre(slot: _Slot) -> Point:
        return slot.x, tops[slot.layer] + depths[slot.layer] / 2

    def port(card: _Slot, toward: _Slot, side: int) -> Point:
        reach = max(card.size[0] / 2 - _INSET, 0)
        x = min(max(toward.x, card.x - reach), card.x + reach)
        return x, centre(card)[1] + side * card.size[1] / 2

    routes = []
    for chain, connection in zip(chains, connections, strict=True):
        source, *between, target = chain
        start, tip = port(source, between[0], 1), port(target, between[-1], -1)
        points = [start, (start[0], tops[source.layer] + depths[source.layer])]
        for slot in between:
            points += [(slot.x, tops[slot.layer]), (slot.x, tops[slot.layer] + depths[slot.layer])]
        points += [(tip[0], tops[target.layer] - ARROW), (tip[0], tip[1] - ARROW)]
        label = connection.label and turned(centre(max(between, key=lambda slot: slot.size)))
        routes.append(Route([*map(turned, _smooth(points))], turned(tip), label))
    return Layout(*turned((width, tops[-1] - gap)), [turned(centre(c)) for c in cards], routes)


def _chain(source: _Slot, target: _Slot, label: Size | None) -> list[_Slot]:
    between = [_Slot(layer, (0, 0)) for layer in range(source.layer + 1, target.layer)]
    between[len(between) // 4 * 2].size = label or (0, 0)
    chain = [source, *between, target]
    for upper, lower in itertools.pairwise(chain):
        upper.below.append(lower)
        lower.above.append(upper)
    return chain


def _order(layers: list[list[_Slot]]) -> None:
    """Sort each layer by where its neighbours are, down and up in turn, and keep the best."""
    tried = []
    for downward in [True, False] * _ROUNDS:
        for layer in layers if downward else layers[::-1]:
            wanted = {slot: _among(slot, slot.above if downward else slot.below) for slot in layer}
            layer.sort(key=wanted.__getitem__)
            for place, slot in enumerate(layer):
                slot.x = (place + 0.5) / len(layer)
        tried.append((sum(map(_crossings, layers)), [list(layer) for layer in layers]))
    layers[:] = min(tried, key=lambda each: each[0])[1]


def _among(slot: _Slot, neighbours: list[_Slot]) -> float:
    return statistics.fmean(each.x for each in neighbours) if neighbours else slot.x


def _crossings(layer: list[_Slot]) -> int:
    links = [(slot.x, lower.x) for slot in layer for lower in slot.below]
    return sum((a - c) * (b - d) < 0 for (a, b), (c, d) in itertools.combinations(links, 2))


def _place(layers: list[list[_Slot]], spacing: float) -> float:
    """Move each slot as near its neighbours as its layer has room for, and give the width."""
    for downward in [True, False] * _ROUNDS:
        for layer in layers if downward else layers[::-1]:
            steps = ((a.size[0] + b.size[0]) / 2 + spacing for a, b in itertools.pairwise(layer))
            offsets = [0, *itertools.accumulate(steps)]
            # Slots that would overlap are pooled, and move as one.
            pools: list[list[float]] = []
            for slot, offset in zip(layer, offsets, strict=False):
                pools.append([_among(slot, slot.above + slot.below) - offset])
                while len(pools) > 1 and statistics.fmean(pools[-2]) > statistics.fmean(pools[-1]):
                    pools[-2:] = [pools[-2] + pools[-1]]
            shifts = [statistics.fmean(pool) for pool in pools for _ in pool]
            for slot, offset, shift in zip(layer, offsets, shifts, strict=False):
                slot.x = offset + shift
    slots = [slot for layer in layers for slot in layer]
    left = min(slot.x - slot.size[0] / 2 for slot in slots)
    for slot in slots:
        slot.x -= left
    return max(slot.x + slot.size[0] / 2 for slot in slots)


def _smooth(points: list[Point]) -> list[Point]:
    """A curve that runs straight down at each of the points."""
    curve = [points[0]]
    for (x, y), (next_x, next_y) in itertools.pairwise(points):
        middle = (y + next_y) / 2
        curve += [(x, middle), (next_x, middle), (next_x, next_y)]
    return curve
