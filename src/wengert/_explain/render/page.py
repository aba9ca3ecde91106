"""Writes the interactive page: one file, with its drawings, data, style and script inside.

A browser has no Graphviz, so the inside of each box is laid out here, as a view of its own.
"""

from __future__ import annotations

import heapq
import itertools
import json
from importlib import resources
from string import Template
from typing import Any

from wengert._explain.analysis.paths import passes_per_product
from wengert._explain.model import Node
from wengert._explain.render import graphviz, narration, svg
from wengert._explain.render.boxes import Box
from wengert._explain.render.chart import Chart
from wengert._explain.render.diagram import Diagram
from wengert._explain.render.layers import FIRST_NAN
from wengert._explain.render.lettering import printable, shortened_path
from wengert._explain.render.narration import Data
from wengert._explain.render.scene import Scene
from wengert._explain.render.shapes import INKS
from wengert._explain.render.sweeps import MAX_SWEPT_NODES, brief, first_of
from wengert._explain.render.views import Card, View
from wengert._explain.text.numbers import counted

MAX_VIEWS = 120
MAX_CARDS = 800  # in all views together
MAX_SLOPES = 200  # nodes whose local derivatives are described; those of tensors are costly
MAX_MATRIX_STEPS = 8_000  # nodes passed, for all products of paths that are matrices
_SCRIPTS = ("camera.js", "panels.js", "board.js", "page.js")


def page(scene: Scene) -> str:
    data = json.dumps(
        _printable(_Contents(scene).data()), ensure_ascii=False, separators=(",", ":")
    )
    return Template(_asset("page.html")).substitute(
        title=svg.as_text(scene.graph.title),
        style=_themes() + _asset("page.css"),
        # With no "<" in it, nothing in the data can end its element.
        data=data.replace("<", "\\u003c"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )


class _Contents:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._views = [scene.top]
        self._parents: list[int | None] = [None]
        self._opened: dict[Box, int] = {}
        self._open_boxes()

    def data(self) -> Data:
        scene = self._scene
        cards = [card for view in self._views for card in view.cards]
        nodes = list({card.face.index: card.face for card in cards if card.face}.values())
        boxed = {card.face.index for card in cards if card.face and card.box}
        details = {
            node.index: narration.details(node, position < MAX_SLOPES or not node.shape)
            for position, node in enumerate(nodes)
        }
        passes_left = MAX_MATRIX_STEPS // len(scene.graph.nodes)
        for source, target in self._path_ends(nodes):
            passes = passes_per_product(source, target)
            passes_left -= passes * (passes > 1)
            found = narration.paths(scene.graph, source, target, passes <= max(passes_left, 1))
            details[source.index]["paths"].append(found)
        sweeps = [narration.sweeping(sweep, nodes, boxed) for sweep in scene.sweeps]
        return {
            "intro": narration.OVERVIEW_WITH_BOXES if self._opened else narration.OVERVIEW,
            "views": [self._view(index) for index in range(len(self._views))],
            "nodes": details,
            "runs": [narration.evaluation(nodes), *sweeps],
            "notes": self._notes(),
            **self._chart(),
        }

    def _open_boxes(self) -> None:
        """Give boxes their views while there is room: the way to a NaN, then the outermost."""
        pending: list[tuple[bool, int, int, int, Box]] = []
        order = itertools.count()
        room, depth = MAX_CARDS, 0
        while True:
            room -= len(self._views[-1].cards)
            for card in self._views[-1].cards:
                if card.box:
                    sound = self._scene.health.trouble_in(card.nodes) != FIRST_NAN
                    entry = sound, depth + 1, next(order), len(self._views) - 1, card.box
                    heapq.heappush(pending, entry)
            if not pending or room <= 0 or len(self._views) == MAX_VIEWS:
                return
            _, depth, _, parent, box = heapq.heappop(pending)
            self._opened[box] = len(self._views)
            self._views.append(View(box))
            self._parents.append(parent)

    def _view(self, index: int) -> Data:
        view = self._views[index]
        diagram = Diagram(self._scene, view, live=True)
        drawing = diagram.drawing()
        cards = [
            {
                "title": card.title,
                "node": card.face and card.face.index,
                "box": bool(card.box),
                "outside": card.outside,
                "opens": self._opened.get(card.box) if card.box else None,
                "remarks": self._remarks(card),
                "bounds": [round(number) for number in diagram.bounds(key)],
            }
            for key, card in enumerate(view.cards)
        ]
        links = [
            {
                "source": link.source,
                "target": link.target,
                "edges": [edge.index for edge in link.edges[:50]],
                "label": diagram.below_label(key),
            }
            for key, link in enumerate(view.links)
        ]
        return {
            "title": shortened_path(view.box.title, 24) if index else "whole graph",
            "parent": self._parents[index],
            "svg": svg.markup(drawing),
            "size": [round(drawing.width), round(drawing.height)],
            "cards": cards,
            "links": links,
        }

    def _remarks(self, card: Card) -> list[str]:
        remarks = [self._scene.health.trouble_in(card.nodes)]
        if card.box:
            remarks.append(
                ", ".join(filter(None, [card.box.subtitle, counted(len(card.nodes), "node")]))
            )
            if sweep := first_of(self._scene.sweeps, "reverse"):
                remarks += [
                    f"Gradient of {leaf.name}: {brief(sweep.derivatives[leaf])}"
                    for leaf in card.box.leaves
                    if isinstance(leaf, Node) and leaf.kind == "parameter"
                ]
            if card.box not in self._opened:
                remarks.append("The page has no room for its inside. Explain this part by itself.")
            if card.face:
                remarks.append(f"It ends with {card.face.name}:")
        return list(filter(None, remarks))

    def _path_ends(self, nodes: list[Node]) -> list[tuple[Node, Node]]:
        graph = self._scene.graph
        sources = [node for node in nodes if node.kind in ("input", "parameter")]
        pairs = itertools.product(sources, graph.outputs)
        return list(itertools.islice(pairs, 4 * MAX_SWEPT_NODES // len(graph.nodes)))

    def _chart(self) -> Data:
        """The chart, and for each of its bars the innermost view and card that hold that layer."""
        if not self._scene.health.layers:
            return {}
        chart = Chart(self._scene.health)
        drawing = chart.drawing()
        return {
            "chart": {"svg": svg.markup(drawing), "size": [drawing.width, drawing.height]},
            "layers": [self._whereabouts(layer.node) for layer in chart.layers],
        }

    def _whereabouts(self, node: Node) -> tuple[int, int]:
        index = 0
        while True:
            key = self._views[index].key[node.index]
            box = self._views[index].cards[key].box
            if box not in self._opened or box is self._scene.nesting.home[node.index]:
                return index, key
            index = self._opened[box]

    def _notes(self) -> list[str]:
        graph = self._scene.graph
        notes = [graph.anomaly.message] if graph.anomaly else []
        if not graphviz.available():
            notes.append(f"Graphviz would lay this out more tidily: {graphviz.HOW_TO_INSTALL}.")
        return notes + graph.notes


def _printable(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _printable(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_printable(value) for value in data]
    return printable(data) if isinstance(data, str) else data


def _themes() -> str:
    light, dark = (
        f"color-scheme:{name};" + "".join(f"--{ink}:{pair[side]};" for ink, pair in INKS.items())
        for side, name in enumerate(["light", "dark"])
    )
    return (
        f":root{{--mono:{svg.FONTS};{light}}}\n"
        f":root[data-theme=dark]{{{dark}}}\n"
        f"@media (prefers-color-scheme: dark){{:root:not([data-theme=light]){{{dark}}}}}\n"
        f"{svg.ink_rules({ink: f'var(--{ink})' for ink in INKS})}\n"
    )


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")
