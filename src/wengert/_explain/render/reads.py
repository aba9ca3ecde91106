"""For pictures, all reads of one element are one node, which is named `x[0]` and not `v7`.

An output that was written piece by piece is `y`, and not `y#2`.
"""

from __future__ import annotations

import copy

from wengert._explain.graph import Graph
from wengert._explain.model import Edge, Node, Scope
from wengert._prims.shape.views import subscript

MAX_NODES = 600  # in a larger graph, the loops would no longer look alike


def merged(graph: Graph) -> Graph:
    """A graph with the same values and derivatives. Every old name still finds its node."""
    finals = {node: stem for node in graph.outputs if (stem := _final_name(node, graph))}
    if len(graph.nodes) > MAX_NODES or not (finals or any(map(_is_read, graph.nodes))):
        return graph
    old = graph._outline
    new = copy.copy(old)
    new.nodes, new.edges, new.node_of = [], [], {}
    scope = Scope(new.node_of, old._scope.variables)
    reads: dict[str, Node] = {}
    for node in old.nodes:
        twin = Node(len(new.nodes), node._entry, node.kind, scope)
        twin.name, twin.module, twin._recipe = (
            finals.get(node, node.name),
            node.module,
            node._recipe,
        )
        twin._within = node._within
        if _is_read(node) and twin.expression not in graph:
            twin.name = twin.expression
            first = reads.setdefault(twin.name, twin)
            if first is not twin:
                new.node_of[node._entry] = first
                continue
        new.nodes.append(twin)
        new.node_of[node._entry] = twin
        for edge in node.incoming:
            source = new.node_of[edge.source._entry]
            new.edges.append(Edge(len(new.edges), source, twin, edge._recipe, edge._number))
            twin.incoming.append(new.edges[-1])
            source.outgoing.append(new.edges[-1])
    new.other_names = {name: new.node_of[node._entry] for name, node in graph._by_name.items()}

    result = Graph(graph.title)
    result._finish(new, [new.node_of[node._entry] for node in graph.outputs], None)
    result.notes, result._escape, result.anomaly = graph.notes, graph._escape, graph.anomaly
    return result


def _final_name(node: Node, graph: Graph) -> str | None:
    stem = node.variable
    is_free = stem != node.name and all(other.name != stem for other in graph.inputs)
    return stem if stem and is_free and graph._by_name.get(stem) is node else None


def _is_read(node: Node) -> bool:
    if node._recipe is None or node.shape or node.variable or node.is_output:
        return False
    first, *others = node._recipe.entries
    is_plain = first.op is not None and first.op.primitive is subscript and not others
    return is_plain and node.op == "getitem" and not node.constants
