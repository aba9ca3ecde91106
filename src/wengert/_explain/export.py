"""A graph as strict JSON, and writing files."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._explain.analysis.jacobian import element_names
from wengert._explain.analysis.rules import real_size, unit_vectors
from wengert._explain.analysis.sweeps import forward_sweep, reverse_sweep
from wengert._explain.model import Edge, Node, TooLarge
from wengert._explain.text.numbers import Value, norm, published, show_count

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MOST_NODES = 20_000
MOST_ELEMENTS = 256  # that are written out for one value
MOST_STEPS = 100_000  # for one section: sweeps times nodes
MOST_PATHS = 100  # for one input and output

Json = dict[str, Any]


def encoded(value: Value) -> Any:
    """JSON has no NaN or inf. These strings are what Python and JavaScript both parse as them."""
    if isinstance(value, np.ndarray):
        if value.size > MOST_ELEMENTS:
            return {"shape": list(value.shape), "norm": encoded(norm(value))}
        return encoded(value.tolist())
    if isinstance(value, list):
        return [encoded(item) for item in value]
    if isinstance(value, complex):
        return {"real": encoded(value.real), "imag": encoded(value.imag)}
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def as_dict(graph: Graph) -> Json:
    if len(graph.nodes) > MOST_NODES:
        raise TooLarge(
            f"the graph has {len(graph.nodes):,} nodes, and the limit for JSON is {MOST_NODES:,}. "
            "Explain fewer steps, or use print(g) for a summary."
        )
    result: Json = {
        "title": graph.title,
        "inputs": [node.name for node in graph.inputs],
        "outputs": [node.name for node in graph.outputs],
        "values": {node.name: encoded(node.value) for node in graph.nodes},
        "nodes": [_node(node) for node in graph.nodes],
        "edges": [_edge(edge) for edge in graph.edges],
    }
    omitted = {}
    for name, section in _SECTIONS.items():
        try:
            result[name] = section(graph)
        except TooLarge as error:
            result[name], omitted[name] = {}, str(error)
    anomaly = graph.anomaly
    return result | {
        "omitted": omitted,
        "notes": list(graph.notes),
        "anomaly": None if anomaly is None else anomaly.message,
    }


def _node(node: Node) -> Json:
    return {
        "name": node.name,
        "kind": node.kind,
        "op": node.op,
        "expression": node.expression,
        "constants": {name: encoded(value) for name, value in node.constants.items()},
        "shape": list(node.shape),
        "dtype": node.dtype,
        "module": node.module,
        "source": node.source and node.source._asdict(),
    }


def _edge(edge: Edge) -> Json:
    entries = real_size(edge.source._entry) * real_size(edge.target._entry)
    is_matrix = not edge.is_scalar and entries <= MOST_ELEMENTS
    return {
        "from": edge.source.name,
        "to": edge.target.name,
        "derivative": encoded(edge.jacobian() if is_matrix else edge.derivative),
        "formula": edge.formula,
        "textbook": edge.textbook,
        "summary": edge.summary,
    }


def _check_cost(graph: Graph, sweeps: int) -> None:
    if sweeps * len(graph.nodes) > MOST_STEPS or (sweeps > MOST_ELEMENTS and not graph.is_scalar):
        raise TooLarge(f"it takes {sweeps:,} passes over {len(graph.nodes):,} nodes")


def _size(nodes: list[Node]) -> int:
    return sum(real_size(node._entry) for node in nodes)


def _sweeps(graph: Graph, starts: list[Node], sweep: Any) -> Json:
    _check_cost(graph, _size(starts))
    section = {}
    for start in starts:
        for name, unit in zip(element_names(start), unit_vectors(start._entry), strict=True):
            found = sweep(graph.nodes, {start: unit})
            section[name] = {
                node.name: encoded(published(found[node] if node in found else node._filled(0)))
                for node in graph.nodes
            }
    return section


def _by_ends(graph: Graph, describe: Any) -> Json:
    return {
        output.name: {
            source.name: describe(graph.paths(source, output, limit=MOST_PATHS))
            for source in graph.inputs
        }
        for output in graph.outputs
    }


def _paths(graph: Graph) -> Json:
    pairs = len(graph.inputs) * len(graph.outputs)
    _check_cost(graph, pairs if graph.is_scalar else _size(graph.inputs) * _size(graph.outputs))
    return _by_ends(
        graph,
        lambda paths: [
            {"nodes": [node.name for node in path.nodes], "product": encoded(path.product)}
            for path in paths
        ],
    )


def _path_counts(graph: Graph) -> Json:
    _check_cost(graph, len(graph.inputs) * len(graph.outputs))
    # Beyond 2**53, a JSON number is not exact in most readers.
    return _by_ends(
        graph, lambda paths: paths.count if paths.count <= 2**53 else show_count(paths.count)
    )


def _jacobian(graph: Graph) -> Json:
    jacobian = graph.jacobian()
    _check_cost(graph, min(jacobian.shape))
    if math.prod(jacobian.shape) > MOST_STEPS:
        raise TooLarge(f"it has {math.prod(jacobian.shape):,} entries")
    return {
        name: dict(zip(jacobian.columns, encoded(row), strict=True))
        for name, row in zip(jacobian.rows, jacobian.matrix.tolist(), strict=True)
    }


_SECTIONS: dict[str, Any] = {
    "forward": lambda graph: _sweeps(graph, graph.inputs, forward_sweep),
    "reverse": lambda graph: _sweeps(graph, graph.outputs, reverse_sweep),
    "paths": _paths,
    "path_counts": _path_counts,
    "jacobian": _jacobian,
}
