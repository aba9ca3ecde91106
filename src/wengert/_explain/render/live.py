"""A small graph as expressions, from which the page's script works out every number anew."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

from wengert._explain.analysis.jacobian import short_names
from wengert._explain.export import encoded
from wengert._explain.model import Edge, Node, TooLarge
from wengert._explain.scalar.lowering import Unsupported
from wengert._explain.scalar.program import Program
from wengert._explain.scalar.steps import LoweredStep, as_matrix

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MAX_NODES = 600
MAX_NUMBERS = 5_000  # in all nodes together
MAX_FIELDS = 40  # numbers of the inputs that can be edited
MAX_SEED = 12  # elements of a seed that can be edited, and of an input in a network

# The elementwise primitives that evaluator.js has.
_NAMES = """add sub mul div neg pow power exp expm1 log log1p log2 log10 sqrt sin cos tan asin acos
    atan atan2 sinh cosh tanh asinh acosh atanh hypot erf abs sign floor ceil round trunc maximum
    minimum floor_divide remainder fmod signbit copysign eq ne lt le gt ge bitwise_and bitwise_or
    bitwise_not where"""
FUNCTIONS = frozenset(_NAMES.split())


def size(nodes: list[Node]) -> int:
    return sum(math.prod(node.shape) for node in nodes)


class Model:
    """`lock` says why the inputs cannot be changed, if so. The seeds always can."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._program = Program()
        self._values: dict[Node, list[int]] = {}
        self._rules: dict[Edge, tuple[list[int], list[int]]] = {}
        self.lock = graph._escape
        for node in graph.nodes:
            if node.incoming:
                self._add(node)

    def _add(self, node: Node) -> None:
        try:
            step = LoweredStep(node, self._program, FUNCTIONS)
            self._rules |= {edge: (step.vjp(edge), step.jvp(edge)) for edge in node.incoming}
            self._values[node] = step.value
        except Unsupported as error:
            self.lock = self.lock or f"the page cannot work out {node.name}: {error}"
            for edge in node.incoming:
                if (rules := as_matrix(edge, self._program)) is None:
                    raise
                self._rules[edge] = rules

    def data(self) -> dict[str, Any]:
        graph = self._graph
        return {
            "instructions": [encoded(list(each)) for each in self._program.instructions],
            "nodes": [
                {
                    "shape": list(node.shape),
                    "float32": node.dtype == "float32",
                    "numbers": _numbers(node),
                    "value": self._values.get(node),
                }
                for node in graph.nodes
            ],
            "edges": [
                {"source": edge.source.index, "target": edge.target.index, "vjp": vjp, "jvp": jvp}
                for edge, (vjp, jvp) in self._rules.items()
            ],
            "inputs": _elements(graph.inputs),
            "outputs": _elements(list(dict.fromkeys(graph.outputs))),
            "editable": [node.index for node in editable(graph)],
            "lock": self.lock,
        }


def _numbers(node: Node) -> Any:
    value = node._entry.value
    return None if value is None else encoded(value.astype(float).ravel().tolist())


def _elements(nodes: list[Node]) -> list[dict[str, Any]]:
    return [
        {"name": name, "node": node.index, "place": place}
        for node in nodes
        for place, name in enumerate(short_names(node))
    ]


def editable(graph: Graph) -> list[Node]:
    """All the inputs, or else the small ones that are no parameters."""
    small = [node for node in graph.inputs if node.kind == "input" and size([node]) <= MAX_SEED]
    return next((nodes for nodes in (graph.inputs, small) if size(nodes) <= MAX_FIELDS), [])


def model_of(graph: Graph) -> Model | None:
    """None if there is nothing to edit, or if the page could not follow."""
    is_small = len(graph.nodes) <= MAX_NODES and size(graph.nodes) <= MAX_NUMBERS
    is_real = not any(node.dtype.startswith("complex") for node in graph.nodes)
    has_fields = editable(graph) or 1 < size(graph.outputs) <= MAX_SEED
    if is_small and is_real and has_fields and size(graph.inputs) and size(graph.outputs):
        with contextlib.suppress(Unsupported, TooLarge):
            return Model(graph)
    return None
