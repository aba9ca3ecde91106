"""What the page says of each step, node and path, as data for its script."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._explain.model import Edge, Node, factor
from wengert._explain.render.lettering import shortened
from wengert._explain.render.sweeps import Sweep, brief, shape_text, value_row
from wengert._explain.text.numbers import counted, show

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

Data = dict[str, Any]

MAX_TERMS = 6
MAX_PATHS = 8
MAX_PATH_NODES = 9  # named in a path's route
TIMES = "\N{MULTIPLICATION SIGN}"

OVERVIEW = [
    "Each card is a value, and each arrow a direct dependence with its local derivative.",
    "Press Play or → to watch the sweeps. Click a node for its details, an input for its paths.",
]
OVERVIEW_WITH_BOXES = [
    "A pile of cards is a module or a loop, and shows the numbers at its end.",
    "Click it for details, and again to open it. Press Play or → to watch the sweeps.",
]
_INTRODUCTIONS = {
    "forward": "Forward mode follows the arrows, and finds how one input moves every node. "
    "It takes one sweep for each input.",
    "reverse": "Reverse mode runs against the arrows, and finds how every node moves one output. "
    "This is backpropagation: one sweep serves all inputs.",
}


def evaluation(nodes: list[Node]) -> Data:
    steps = {}
    for node in nodes:
        worked = [{"symbols": node.expression, "numbers": node.worked}] if node.incoming else []
        says = f"{node.name} is given."
        if node.incoming:
            says = f"Work out {node.name} from {_listed([edge.source for edge in node.incoming])}."
        steps[node.index] = {
            **value_row(node)._asdict(),
            "says": says,
            "left": node.name,
            "terms": worked,
            "result": _result(node, node.value),
            "elements": _elements(node.value),
        }
    intro = ["Evaluation works out each value from those before it, and keeps a list of its steps."]
    return {"phase": "evaluate", "heading": "Evaluation", "intro": intro, "steps": steps}


def sweeping(sweep: Sweep, nodes: list[Node], boxed: set[int]) -> Data:
    """`boxed` has the indices of the nodes that stand for a box somewhere."""
    steps = {}
    for node in nodes:
        step = sweep.derivatives.step(node)
        steps[node.index] = sweep.row(node, node.index in boxed)._asdict()
        if not step.reached:
            continue
        hidden = len(step.terms) - MAX_TERMS
        steps[node.index] |= {
            "says": _explanation(sweep, node, len(step.terms)),
            "left": step.symbol,
            "terms": [_term(sweep, term) for term in step.terms[:MAX_TERMS]],
            "omitted": f"{hidden:,} more" if hidden > 0 else "",
            "result": _result(node, step.value),
            "elements": _elements(step.value),
        }
    return {
        "phase": sweep.phase,
        "name": sweep.name,
        "heading": sweep.derivatives.title,
        "intro": [_INTRODUCTIONS[sweep.phase]],
        "steps": steps,
    }


def _explanation(sweep: Sweep, node: Node, terms: int) -> str:
    if not terms:
        return f"The sweep starts at {node.name}, with its seed."
    arrows = f"into {node.name}" if sweep.phase == "forward" else f"out of {node.name}"
    if terms == 1:
        return f"One arrow {arrows} counts: apply its local derivative to what is at its far end."
    return f"{terms:,} arrows {arrows} count: apply the chain rule along each, and add up."


def _term(sweep: Sweep, term: Any) -> Data:
    edge: Edge = term.edge
    forward = sweep.phase == "forward"
    far = sweep.derivatives.step(edge.source if forward else edge.target)

    def product(local: str, carried: str, sign: str) -> str:
        return f"{local} {sign} {carried}" if forward else f"{carried} {sign} {local}"

    local = f"∂{edge.target.name}/∂{edge.source.name}"
    data = {"edge": edge.index, "symbols": product(local, far.symbol, "·")}
    if edge.source.shape or edge.target.shape:
        return data | {"numbers": brief(term.value)}
    numbers = product(factor(edge.derivative), factor(far.value), TIMES)
    return data | {"numbers": numbers, "carried": f"{numbers} = {show(term.value)}"}


def _result(node: Node, value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > 3:
        return f"{shape_text(node)} tensor, {brief(value)}"
    return brief(value)


def _elements(value: Any) -> list[str]:
    """The lines of an array's printed form, which for a large one is its corners."""
    if not isinstance(value, np.ndarray) or value.size <= 3:
        return []
    text = np.array2string(value, max_line_width=48, precision=3, threshold=24, edgeitems=2)
    lines = [line for line in text.splitlines() if line]
    return lines if len(lines) <= 12 else [*lines[:11], " …"]


def _listed(nodes: list[Node]) -> str:
    *names, last = dict.fromkeys(node.name for node in nodes)
    if len(names) > 3:
        return counted(len(names) + 1, "node")
    return f"{', '.join(names)} and {last}" if names else last


def details(node: Node, with_slopes: bool) -> Data:
    shape = f"shape {shape_text(node)}" if node.shape else "one number"
    facts = [node.op or node.kind, "output" if node.is_output else "", shape, node.dtype]
    edges = node.incoming[:MAX_TERMS] if with_slopes else []
    return {
        "index": node.index,
        "about": ", ".join(filter(None, [*facts, node.module and f"in {node.module}"])),
        "place": node.source and f"{node.source.file.rpartition('/')[2]}, line {node.source.line}",
        "code": node.source and shortened(node.source.text, 300),
        "slopes": [f"∂{node.name}/∂{edge.source.name} = {edge.label}" for edge in edges],
        "paths": [],
    }


def paths(graph: Graph, source: Node, target: Node, with_products: bool) -> Data:
    found = graph.paths(source, target, limit=MAX_PATHS)
    listed = [
        {
            "route": _route(path.nodes),
            "product": f"{_factors(path.edges)}{show(path.product)}" if with_products else "",
            "edges": [edge.index for edge in path.edges],
        }
        for path in (found if with_products else found._unweighed())
    ]
    largest = "" if found.complete else f"; the {len(listed)} largest"
    if with_products:
        terms = " + ".join(factor(path.product) for path in found)
        added = f"{terms} = " if found.complete and found.count > 1 else ""
        total = f"∂{target.name}/∂{source.name} = {added}{show(found.total)}"
    else:
        total = "The products are matrices, which g.paths(source, target) works out."
    return {
        "heading": f"{counted(found.count, 'path')} from {source.name} to {target.name}{largest}",
        "paths": listed,
        "total": total,
    }


def _route(nodes: list[Node]) -> str:
    names = [node.name for node in nodes]
    if len(names) > MAX_PATH_NODES:
        names[4:-4] = ["…"]
    return " → ".join(names)


def _factors(edges: list[Edge]) -> str:
    if not 1 < len(edges) < MAX_PATH_NODES:
        return ""
    return f" {TIMES} ".join(factor(edge.derivative) for edge in edges) + " = "
