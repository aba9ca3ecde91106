"""What `print(g)` shows."""

from __future__ import annotations

import collections
import os
from typing import TYPE_CHECKING

from wengert._core.shapes import Array
from wengert._explain.model import Edge, Node
from wengert._explain.text import printing
from wengert._explain.text.numbers import counted, show, show_shape

if TYPE_CHECKING:
    from rich.console import RenderableType

    from wengert._explain.graph import Graph

# Printing a larger graph runs no sweep.
MOST_SWEPT_NODES = 20_000


def whole(graph: Graph) -> RenderableType:
    parts = [printing.line(heading(graph), "bold"), evaluation(graph)]
    is_large = len(graph.nodes) > MOST_SWEPT_NODES
    if len(graph.nodes) > printing.MOST_ROWS:
        parts.append(_op_counts(graph))
    if is_large:
        advice = "g.reverse(), g.forward(wrt) and g.paths(source, target) give the derivatives."
        parts.append(printing.line(f"Above {MOST_SWEPT_NODES:,} nodes, this is all. {advice}"))
    elif len(graph.nodes) > printing.MOST_ROWS and graph.outputs:
        parts.append(_gradients(graph))
    elif graph.edges:
        parts += [local_derivatives(graph), graph.reverse()]
    if not is_large:
        parts += constants(graph)
    parts += map(printing.line, graph.notes)
    anomaly = graph._observed_anomaly if is_large else graph.anomaly
    if anomaly is not None:
        parts.append(printing.line(anomaly.message, "bold"))
    return printing.stacked(*parts, spaced=True)


def heading(graph: Graph) -> str:
    return (
        f"{graph.title}: {counted(len(graph.nodes), 'node')}, {counted(len(graph.edges), 'edge')}"
    )


def evaluation(graph: Graph) -> RenderableType:
    def row(node: Node) -> list[str]:
        how = node.expression or node.kind
        if node.op.endswith("_"):
            how += ", in place"
        source = node.source
        line = "" if source is None else f"{os.path.basename(source.file)}:{source.line}"
        return [node.name, how, show_shape(node.shape), show(node.value), node.module, line]

    headings = ["node", "computed as", "shape", "value", "module", "line"]
    return printing.table("Values", headings, graph.nodes, row)


def local_derivatives(graph: Graph) -> RenderableType:
    def row(edge: Edge) -> list[str]:
        source, target = edge.source.name, edge.target.name
        return [f"{source} → {target}", edge.symbol, edge.textbook, edge.summary]

    headings = ["edge", "derivative", "formula", "value"]
    return printing.table("Local derivatives", headings, graph.edges, row)


def constants(graph: Graph) -> list[RenderableType]:
    """A table of the tensors that steps read and that are no nodes, if there are any."""
    readers: dict[tuple[str, int], tuple[str, Array, Node]] = {}
    for node in graph.nodes:
        for name, value in node._constants.values():
            if name not in graph:
                readers.setdefault((name, id(value)), (name, value, node))

    def row(item: tuple[str, Array, Node]) -> list[str]:
        name, value, node = item
        return [name, show_shape(value.shape), show(value), node.name]

    headings = ["constant", "shape", "value", "read by"]
    items = list(readers.values())
    return [printing.table("Constants", headings, items, row)] if items else []


def _op_counts(graph: Graph) -> RenderableType:
    counts = collections.Counter(node.op or node.kind for node in graph.nodes).most_common()
    return printing.line("Nodes: " + ", ".join(f"{count:,} {op}" for op, count in counts))


def _gradients(graph: Graph) -> RenderableType:
    sweep = graph.reverse()

    def row(node: Node) -> list[str]:
        step = sweep.step(node)
        return [
            step.symbol,
            show_shape(node.shape),
            show(step.value) if step.reached else "no path",
        ]

    title = sweep.title.replace("every node", "the inputs")
    return printing.table(title, ["derivative", "shape", "value"], graph.inputs, row)
