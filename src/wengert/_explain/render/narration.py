"""The nodes, edges, sweeps and paths as data, from which the page's script words each step."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._explain.analysis.sweeps import Term
from wengert._explain.capture.tape import Entry
from wengert._explain.export import encoded
from wengert._explain.formulas.notation import Textbook
from wengert._explain.model import Edge, Node, partial
from wengert._explain.render.lettering import shortened
from wengert._explain.render.sweeps import Sweep, shape_text
from wengert._explain.text.numbers import Value, counted, norm, show_number
from wengert._explain.text.phrases import typeset
from wengert._explain.text.symbols import Symbol

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

Data = dict[str, Any]

MAX_TERMS = 6
MAX_PATHS = 8
MAX_PATH_NODES = 9  # named in a path's route
_CORNER = 6  # rows and columns that are shown of a large tensor
_GAP = "\0"  # stands in a text where the script puts a number or a derivative's name


def quantity(value: Value) -> Data | None:
    """All the numbers of a small value, or the norm and a corner of a large one."""
    if value is None:
        return None
    array = np.asarray(value)
    found = {"shape": list(array.shape), "norm": encoded(norm(array))}
    if array.size <= _CORNER**2:
        return found | {"numbers": _listed(array.ravel())}
    rows = array[(0,) * (array.ndim - 2)] if array.ndim > 1 else array[None]
    return found | {"corner": [_listed(row[:_CORNER]) for row in rows[:_CORNER]]}


def _listed(numbers: Any) -> list[Any]:
    is_complex = numbers.dtype.kind == "c"
    return [show_number(x) if is_complex else encoded(float(x)) for x in numbers.tolist()]


def node_data(node: Node) -> Data:
    shape = f"shape {shape_text(node)}" if node.shape else "one number"
    facts = [node.op or node.kind, "output" if node.is_output else "", shape, node.dtype]
    # A parameter comes just before its first use, so that each box has one stretch of the steps.
    first_use = node.outgoing[0].target.index if node.outgoing and node.kind != "input" else 0
    detached = node._recipe is not None and any(any(e.detached) for e in node._recipe.entries)
    return {
        "name": node.name,
        "shape": list(node.shape),
        "order": node.index if node.incoming else first_use - 1 / (node.index + 2),
        "expression": typeset(node.expression),
        "worked": _worked(node),
        "from": _names([edge.source for edge in node.incoming]),
        "incoming": [edge.index for edge in node.incoming[:MAX_TERMS]],
        "about": ", ".join(filter(None, [*facts, node.module and f"in {node.module}"])),
        "constants": [[name, quantity(value)] for name, value in node.constants.items()],
        "detached": detached,
        "paths": [],
    }


def _worked(node: Node) -> list[str | int]:
    """The expression, with the index of each operand in place of its number."""

    def gap(entry: Entry) -> Symbol | None:
        source = node._scope.node_of.get(entry)
        is_number = source is not None and source.is_scalar
        return (
            Symbol(f"{_GAP}{source.index}{_GAP}")
            if source and is_number
            else node._symbol_of(entry)
        )

    if not node.incoming or not node._is_worked:
        return []
    text = node._phrase(gap, with_numbers=True).replace(" * ", " \N{MULTIPLICATION SIGN} ")
    parts = re.split(rf"{_GAP}(\d+){_GAP}", typeset(text))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _names(nodes: list[Node], noun: str = "node") -> str:
    names = [*dict.fromkeys(node.name for node in nodes)]
    if len(names) > 4:
        return counted(len(names), noun)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def edge_data(edge: Edge, with_formula: bool) -> Data:
    found = {
        "source": edge.source.index,
        "target": edge.target.index,
        "symbol": edge.symbol,
        "scalar": edge.is_scalar,
        "slope": encoded(edge.derivative),
    }
    if not with_formula:
        return found
    rules = {
        phase: carried.split(_GAP)
        for phase in ("forward", "reverse")
        if (carried := edge._carried(_GAP, phase == "forward", Textbook))
    }
    return found | {
        "formula": edge.textbook,
        "isBranch": edge._traced is not None and edge._traced.is_branch,
        "takesGradient": edge._takes_gradient,
        "summary": edge.summary,
        "moves": edge._is_move,
        "rules": rules,
    }


def recorded(sweep: Sweep, nodes: list[Node]) -> tuple[Data, list[Edge]]:
    """A sweep's steps at these nodes, and the edges that they name."""
    found, steps, edges = sweep.derivatives, {}, []
    for node in nodes:
        step = found.step(node)
        if step.reached:
            terms = step.terms[:MAX_TERMS]
            edges += [term.edge for term in terms]
            steps[node.index] = {
                "value": quantity(step.value),
                "seed": quantity(found._seeds.get(node)),
                "terms": [*map(_term, terms)],
                "count": len(step.terms),
            }
    data = {"phase": sweep.phase, "name": sweep.name, "heading": sweep.heading}
    return data | {"subject": found._subject, "steps": steps}, edges


def _term(term: Term) -> Data:
    near = term.edge.target if term._is_forward else term.edge.source
    is_listed = math.prod(near.shape) <= _CORNER
    return {
        "edge": term.edge.index,
        "arriving": quantity(term._arriving) if term.edge.is_scalar else None,
        "value": quantity(term.value) if is_listed else None,
    }


def paths(graph: Graph, source: Node, target: Node, with_products: bool) -> Data:
    found = graph.paths(source, target, limit=MAX_PATHS)
    listed = [
        {
            "route": _route(path.nodes),
            "edges": [edge.index for edge in path.edges],
            "slopes": encoded([edge.derivative for edge in path.edges[:MAX_PATH_NODES]]),
            "product": quantity(path.product) if with_products else None,
        }
        for path in (found if with_products else found._unweighed())
    ]
    return {
        "heading": f"{counted(found.count, 'path')} from {source.name} to {target.name}",
        "complete": found.complete,
        "source": source.index,
        "target": target.index,
        "symbol": partial(target.name, source.name),
        "paths": listed,
        "total": quantity(found.total) if with_products else None,
    }


def _route(nodes: list[Node]) -> str:
    names = [node.name for node in nodes]
    if len(names) > MAX_PATH_NODES:
        names[4:-4] = ["…"]
    return " → ".join(names)


def source_lines(nodes: list[Node]) -> tuple[list[Data], dict[int, int]]:
    """The lines that computed the nodes, and by each node's index which is its own."""
    own = {node.index: node.source for node in nodes if node.source and node.source.text}
    files = [*dict.fromkeys(source.file for source in own.values())]
    lines = sorted(
        dict.fromkeys(own.values()), key=lambda each: (files.index(each.file), each.line)
    )
    places = {line: place for place, line in enumerate(lines)}
    data = [
        {"file": re.split(r"[/\\]", file)[-1], "line": line, "text": shortened(text, 300)}
        for file, line, text in lines
    ]
    return data, {index: places[source] for index, source in own.items()}


def purpose(graph: Graph) -> str:
    """What the page is about."""
    if not (graph.outputs and graph.inputs):
        return ""
    outputs, inputs = _names(graph.outputs, "output"), _names(graph.inputs, "input")
    return f"derivatives of {outputs} with respect to {inputs}"
