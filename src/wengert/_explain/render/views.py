"""A view is what one picture shows: the inside of a box, with some of the boxes in it opened."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from wengert._explain.model import Edge, Node, TooLarge
from wengert._explain.render.boxes import Box, Item, end_of
from wengert._explain.text.numbers import counted

READABLE_STEPS = 12  # boxes are opened while no more steps than this are in sight
PLAIN_NODES = 48  # a formula of up to this many nodes is shown whole
FEW_NODES = 14  # and so is any graph of up to this many
MAX_CARDS = 400
MAX_NEIGHBOURS = 4  # on each side of an opened box


@dataclass(eq=False)
class Card:
    """A node or a closed box, in the view or just outside it."""

    title: str
    nodes: list[Node]
    face: Node | None  # the node whose numbers it shows
    box: Box | None = None
    outside: bool = False


@dataclass
class Link:
    source: int
    target: int
    edges: list[Edge] = field(default_factory=list)


class View:
    """Cards in an order that no link runs against, and the links between them."""

    def __init__(self, box: Box, depth: int | None = None) -> None:
        self.box = box
        items = _readable(box) if depth is None else _opened_to(box, depth)
        cards = [_card(item) for item in sorted(items, key=_order)]
        inside = {node.index: node for card in cards for node in card.nodes}
        entering = [edge for node in inside.values() for edge in node.incoming]
        leaving = [
            edge
            for node in inside.values()
            for edge in node.outgoing
            if edge.target.index not in inside
        ]
        before = [edge.source for edge in entering if edge.source.index not in inside]
        after = [edge.target for edge in leaving]
        self.cards = [*_neighbours(before), *cards, *_neighbours(after)]
        self.key = {node.index: key for key, card in enumerate(self.cards) for node in card.nodes}
        links: dict[tuple[int, int], Link] = {}
        for edge in entering + leaving:
            ends = self.key[edge.source.index], self.key[edge.target.index]
            if ends[0] != ends[1]:
                links.setdefault(ends, Link(*ends)).edges.append(edge)
        self.links = [part for link in links.values() for part in self._parted(link)]

    def is_direct(self, link: Link) -> bool:
        """Whether a link is one edge between two nodes, and so has a local derivative."""
        ends = self.cards[link.source], self.cards[link.target]
        return len(link.edges) == 1 and all(card.face and not card.box for card in ends)

    def abreast(self) -> tuple[int, ...]:
        """The keys of a formula's few inputs, or else of the elements that it reads from them."""
        nodes = {
            key: card.face for key, card in enumerate(self.cards) if card.face and not card.box
        }
        inputs = [key for key, node in nodes.items() if node.kind == "input" and node.is_scalar]
        reads = [
            key
            for key, node in nodes.items()
            if node.name == node.expression and node.incoming[0].source.kind == "input"
        ]
        found = inputs or reads
        return tuple(found) if len(found) <= MAX_NEIGHBOURS else ()

    def _parted(self, link: Link) -> list[Link]:
        """`x * x` has two edges from one node, and a learner should see both."""
        single = [Link(link.source, link.target, [edge]) for edge in link.edges[:4]]
        return single if len(single) < 4 and self.is_direct(single[0]) else [link]


def _order(item: Item) -> tuple[bool, int]:
    last = end_of(item)
    return bool(last.incoming), last.index


def _card(item: Item) -> Card:
    if isinstance(item, Node):
        return Card(item.name, [item], item)
    return Card(item.title, item.nodes(), end_of(item) if item.steps else None, item)


def _neighbours(nodes: list[Node]) -> list[Card]:
    distinct = sorted({node.index: node for node in nodes}.values(), key=lambda node: -node.index)
    shown = len(distinct) if len(distinct) <= MAX_NEIGHBOURS else MAX_NEIGHBOURS - 1
    cards = [Card(node.name, [node], node, outside=True) for node in distinct[:shown]]
    if rest := distinct[shown:]:
        cards.append(Card(counted(len(rest), "more node"), rest, None, outside=True))
    return cards[::-1]


def _opened(items: list[Item], boxes: list[Box]) -> list[Item]:
    closed = [item for item in items if not isinstance(item, Box) or item not in boxes]
    return closed + [item for box in boxes for item in box.items]


def _opened_to(box: Box, depth: int) -> list[Item]:
    items = box.items
    while depth and (boxes := [item for item in items if isinstance(item, Box)]):
        items = _opened(items, boxes)
        if len(items) > MAX_CARDS:
            raise TooLarge(
                f"that depth would draw more than {MAX_CARDS} nodes and boxes; choose a smaller "
                "one, or save as .html and open the boxes there"
            )
        depth -= 1
    return items


def _readable(box: Box) -> list[Item]:
    """Open the outermost boxes first, and boxes of one pattern all together or not at all."""
    nodes = box.nodes()
    is_formula = not any(math.prod(node.shape) > 4 or node.module for node in nodes)
    most = PLAIN_NODES if is_formula else FEW_NODES if box.parent is None else 0
    if len(nodes) <= most and not any(x.kind == "call" for x in box.boxes() if x is not box):
        return list(nodes)
    items = box.items
    while True:
        alike: dict[tuple[int, int], list[Box]] = defaultdict(list)
        steps = [item for item in items if end_of(item).incoming]
        for item in steps:
            if isinstance(item, Box) and (len(steps) == 1 or not _is_layer(item)):
                alike[item.level, item.pattern].append(item)
        for _, boxes in sorted(alike.items()):
            more = _opened(items, boxes)
            count = sum(bool(end_of(item).incoming) for item in more)
            if len(steps) == 1 or (count <= READABLE_STEPS and len(more) <= 2 * READABLE_STEPS):
                items = more
                break
        else:
            return items


def _is_layer(box: Box) -> bool:
    """Whether a box reads better closed, as a `scan` does, or a module with no module inside."""
    holds_module = any(inner.kind == "module" for inner in box.boxes() if inner is not box)
    return box.kind == "call" or (box.kind == "module" and not holds_module)
