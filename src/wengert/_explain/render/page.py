"""Writes the interactive page: one file, with its drawings, data, style and script inside.

A browser has no Graphviz, so the inside of each box is laid out here, as a view of its own, in
several ways. The script picks the layout that suits its window.
"""

from __future__ import annotations

import heapq
import itertools
import json
from importlib import resources
from string import Template
from typing import Any

from wengert._explain.analysis.paths import passes_per_product
from wengert._explain.analysis.sweeps import weighted_name
from wengert._explain.export import encoded
from wengert._explain.model import Edge, Node, TooLarge
from wengert._explain.render import graphviz, live, narration, svg
from wengert._explain.render.boxes import Box
from wengert._explain.render.chart import Chart
from wengert._explain.render.diagram import FONT, MARGIN, Diagram
from wengert._explain.render.geometry import Layout
from wengert._explain.render.health import CAUSES
from wengert._explain.render.lettering import ADVANCE, printable, shortened_path
from wengert._explain.render.narration import Data
from wengert._explain.render.scene import MAX_FORMULA, Scene
from wengert._explain.render.shapes import INKS, Drawing
from wengert._explain.render.sweeps import MAX_SWEPT_NODES, Sweep
from wengert._explain.render.views import Card, View
from wengert._explain.scalar import symbolic
from wengert._explain.text.numbers import counted

MAX_VIEWS = 120
MAX_CARDS = 800  # in all views together
MAX_FORMULAS = 400  # edges between tensors whose rules are described, which is costly
MAX_MATRIX_STEPS = 8_000  # nodes passed, for all products of paths that are matrices
# The whole derivatives: how many, their number times that of the nodes, and each one's operations.
MAX_SYMBOLIC, MAX_SYMBOLIC_STEPS, MAX_SYMBOLIC_LENGTH = 24, 1_000, 300
_SCRIPTS = "numbers evaluator sweeps camera board panels controls page keys"


def page(scene: Scene, model: live.Model | None) -> str:
    data = json.dumps(
        _printable(_Contents(scene, model).data()),
        ensure_ascii=False,
        separators=(",", ":"),
        allow_nan=False,
    )
    title, purpose = scene.graph.title, narration.purpose(scene.graph)
    return Template(_asset("page.html")).substitute(
        title=svg.as_text(title),
        purpose=svg.as_text(purpose),
        full_title=svg.as_text(": ".join(filter(None, [title, purpose]))),
        style=_themes() + _asset("page.css"),
        # With no "<" in it, nothing in the data can end its element.
        data=data.replace("<", "\\u003c"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split()),
    )


class _Contents:
    def __init__(self, scene: Scene, model: live.Model | None) -> None:
        self._scene, self._model = scene, model
        self._views = [scene.top]
        self._parents: list[int | None] = [None]
        self._opened: dict[Box, int] = {}
        self._open_boxes()

    def data(self) -> Data:
        graph = self._scene.graph
        cards = [card for view in self._views for card in view.cards]
        faces = [card.face for card in cards if card.face]
        weights = [leaf for card in cards if card.box for leaf in _weights(card.box)]
        nodes = list(dict.fromkeys([*faces, *weights, *(graph.nodes if self._model else ())]))
        edges = [edge for node in nodes for edge in node.incoming[: narration.MAX_TERMS]]
        sweeps = []
        for sweep in self._scene.sweeps:
            data, named = narration.recorded(sweep, [] if self._model else nodes)
            sweeps.append(data | (self._seeds(sweep) if self._model else {}))
            edges += graph.edges if self._model else named
        edges += [link.edges[0] for view in self._views for link in view.links]
        operands = [edge.source for node in nodes for edge in node.incoming if edge.is_scalar]
        lines, line_of = narration.source_lines(nodes)
        return {
            "font": [FONT, FONT * ADVANCE],
            "maxFormula": MAX_FORMULA,
            "maxSeed": live.MAX_SEED,
            "views": [self._view(index) for index in range(len(self._views))],
            "nodes": self._nodes(nodes, edges, line_of),
            "edges": _edges(edges),
            "values": {node.index: narration.quantity(node.value) for node in nodes + operands},
            "sweeps": sweeps,
            "model": self._model and self._model.data(),
            "cost": graph.jacobian().reason if graph.inputs and graph.outputs else "",
            "symbolic": self._symbolic(),
            "source": lines,
            "anomaly": self._anomaly(),
            "notes": self._notes(),
            **self._chart(),
        }

    def _nodes(self, nodes: list[Node], edges: list[Edge], line_of: dict[int, int]) -> Data:
        graph = self._scene.graph
        found: dict[Any, Data] = {
            end.index: {"name": end.name, "shape": list(end.shape)}
            for edge in edges
            for end in (edge.source, edge.target)
        }
        for node in nodes:
            found[node.index] = narration.node_data(node) | {"line": line_of.get(node.index)}
        passes_left = MAX_MATRIX_STEPS // len(graph.nodes)
        for source, target in self._path_ends(nodes):
            passes = passes_per_product(source, target)
            passes_left -= passes * (passes > 1)
            paths = narration.paths(graph, source, target, passes <= max(passes_left, 1))
            found[source.index]["paths"].append(paths)
        return found

    def _seeds(self, sweep: Sweep) -> Data:
        seeds = sweep.derivatives._seeds.items()
        return {
            "seeds": {node.index: encoded(seed.ravel().tolist()) for node, seed in seeds},
            "letter": weighted_name(self._scene.graph, sweep.phase),
        }

    def _symbolic(self) -> list[str]:
        graph = self._scene.graph
        steps = len(graph.nodes) * len(graph.inputs) * len(graph.outputs)
        count = live.size(graph.inputs) * live.size(graph.outputs)
        if count > MAX_SYMBOLIC or steps > MAX_SYMBOLIC_STEPS or not symbolic.available():
            return []
        try:
            equations = symbolic.equations(graph, MAX_SYMBOLIC_LENGTH)
        except TooLarge:
            return ["They are too long for this page. See g.symbolic(output, input)."]
        except NotImplementedError:
            return []
        from wengert._explain.text.equations import lines

        return [" = ".join(sides) for sides in lines(equations, graph)]

    def _anomaly(self) -> Data | None:
        anomaly = self._scene.graph.anomaly
        causes = [
            {"name": node.name, "what": what, "at": self._whereabouts(node)}
            for node, what in self._scene.health.causes.items()
        ]
        return anomaly and {"lines": anomaly.message.splitlines(), "causes": causes}

    def _open_boxes(self) -> None:
        """Give boxes their views while there is room: the way to a NaN, then the outermost."""
        pending: list[tuple[bool, int, int, int, Box]] = []
        order = itertools.count()
        room, depth = MAX_CARDS, 0
        while True:
            room -= len(self._views[-1].cards)
            for card in self._views[-1].cards:
                if card.box:
                    sound = self._scene.health.trouble_in(card.nodes) not in CAUSES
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
        cards = [
            {
                "title": card.title,
                "node": card.face and card.face.index,
                "box": bool(card.box),
                "outside": card.outside,
                "opens": self._opened.get(card.box) if card.box else None,
                "trouble": self._scene.health.trouble_in(card.nodes),
                "remarks": self._remarks(card.box, card) if card.box else [],
                "weights": [leaf.index for leaf in _weights(card.box)] if card.box else [],
                "size": list(size),
            }
            for card, size in zip(view.cards, diagram.sizes, strict=True)
        ]
        links = [
            {
                "source": link.source,
                "target": link.target,
                "edges": [edge.index for edge in link.edges[:50]],
                "label": self._scene.label(view, link),
            }
            for link in view.links
        ]
        return {
            "title": shortened_path(view.box.title, 24) if index else "whole graph",
            "parent": self._parents[index],
            "svg": svg.markup(Drawing([*diagram.cards()], 0, 0)),
            "layouts": [_layout(diagram, layout) for layout in diagram.layouts()],
            "cards": cards,
            "links": links,
        }

    def _remarks(self, box: Box, card: Card) -> list[str]:
        remarks = [", ".join(filter(None, [box.subtitle, counted(len(card.nodes), "node")]))]
        if box not in self._opened:
            remarks.append("The page has no room for its inside. Explain this part by itself.")
        return remarks

    def _path_ends(self, nodes: list[Node]) -> list[tuple[Node, Node]]:
        graph = self._scene.graph
        sources = [node for node in nodes if node.kind in ("input", "parameter")]
        pairs = itertools.product(sources, graph.outputs)
        return list(itertools.islice(pairs, 4 * MAX_SWEPT_NODES // len(graph.nodes)))

    def _chart(self) -> Data:
        """The chart, and for each of its bars the innermost view and card that hold that layer."""
        if not self._scene.layers.layers:
            return {}
        chart = Chart(self._scene.layers)
        drawing = chart.drawing()
        return {
            "chart": {"svg": svg.markup(drawing), "size": [drawing.width, drawing.height]},
            "layers": [self._whereabouts(layer.node, in_box=False) for layer in chart.layers],
        }

    def _whereabouts(self, node: Node, in_box: bool = True) -> tuple[int, int]:
        """The innermost view and card of a node, or not `in_box` of the box that holds it."""
        index = 0
        while True:
            key = self._views[index].key[node.index]
            box = self._views[index].cards[key].box
            if box not in self._opened or (
                not in_box and box is self._scene.nesting.home[node.index]
            ):
                return index, key
            index = self._opened[box]

    def _notes(self) -> list[str]:
        graph = self._scene.graph
        notes = []
        if self._model is None and live.editable(graph):
            notes.append(
                "The inputs are locked. The page can work out only small graphs of real numbers."
            )
        if self._model is None and live.size(graph.outputs) > 1:
            notes.append("For another seed, save the page again with the option seed.")
        if not graphviz.available():
            notes.append(f"Graphviz would lay this out more tidily: {graphviz.HOW_TO_INSTALL}.")
        return notes + graph.notes


def _weights(box: Box) -> list[Node]:
    return [leaf for leaf in box.leaves if isinstance(leaf, Node) and leaf.kind == "parameter"]


def _edges(edges: list[Edge]) -> dict[int, Data]:
    costly = itertools.count()
    return {
        edge.index: narration.edge_data(edge, edge.is_scalar or next(costly) < MAX_FORMULAS)
        for edge in dict.fromkeys(edges)
    }


def _layout(diagram: Diagram, layout: Layout) -> Data:
    return {
        "size": [round(layout.width), round(layout.height)],
        "margin": MARGIN,
        "corners": [[round(x), round(y)] for x, y in diagram.corners(layout)],
        "labels": [route.label and [round(x) for x in route.label] for route in layout.routes],
        "svg": svg.markup(Drawing([*diagram.links(layout)], 0, 0)),
    }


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
