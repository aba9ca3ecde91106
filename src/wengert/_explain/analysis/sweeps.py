"""The forward and the reverse sweep, one step for each node."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._core.shapes import Array
from wengert._core.state import quiet
from wengert._explain.formulas.notation import Textbook
from wengert._explain.model import Edge, Node, factor, partial, summed
from wengert._explain.text import printing, slides
from wengert._explain.text.numbers import Value, as_array, norm, published, show, show_shape

if TYPE_CHECKING:
    from rich.console import RenderableType

    from wengert._explain.graph import Graph, Key

_MOST_TERMS = 8

# A node that a sweep does not reach is absent, and one whose derivative is lost has None.
Found = dict[Node, Array | None]


def forward_sweep(nodes: Sequence[Node], seeds: Mapping[Node, Array]) -> Found:
    found: Found = dict(seeds)
    for node in nodes:
        tangents: dict[int, Any] = {
            edge._number: found[edge.source] for edge in node.incoming if edge.source in found
        }
        if tangents and node._recipe is not None and node not in seeds:
            is_lost = any(tangent is None for tangent in tangents.values())
            found[node] = None if is_lost else node._recipe.jvp(tangents)
    return found


def reverse_sweep(nodes: Sequence[Node], seeds: Mapping[Node, Array]) -> Found:
    return quiet().run(_reverse_sweep, nodes, dict(seeds))


def _reverse_sweep(nodes: Sequence[Node], found: Found) -> Found:
    for node in reversed(nodes):
        if node not in found or node._recipe is None:
            continue
        vector = found[node]
        parts = None if vector is None else node._recipe.vjp(vector, range(len(node.incoming)))
        for edge in node.incoming:
            part = None if parts is None else parts[edge._number]
            if edge.source in found:
                so_far = found[edge.source]
                part = None if so_far is None or part is None else np.asarray(so_far + part)
            found[edge.source] = part
    return found


def fitted(given: object, node: Node, what: str) -> Array:
    """A seed or a direction, with the node's shape and dtype."""
    dtype = node._entry.dtype
    try:
        array = as_array(given)
    except ValueError:  # ragged
        array = np.asarray(None)
    if array.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        raise TypeError(f"the {what} for {node.name} must be real numbers, not {given!r:.60}")
    if array.shape not in (node.shape, (np.prod(node.shape),)) and (
        array.ndim or not node.is_scalar
    ):
        raise ValueError(
            f"the {what} for {node.name} needs one number for each element, so the shape "
            f"{list(node.shape)}, but it has {list(array.shape)}"
        )
    return quiet().run(array.astype, dtype).reshape(node.shape)


def seeds_for(graph: Graph, outputs: Sequence[Node], seed: Any) -> dict[Node, Array]:
    """`seed` is None for ones, a dict by node, or holds an item for each output or element."""
    if isinstance(seed, Mapping):
        outputs, seed = [graph[key] for key in seed], list(seed.values())
    elif seed is None:
        seed = [output._filled(1) for output in outputs]
    elif len(outputs) == 1:
        seed = [seed]
    else:
        seed = _split(seed, outputs)
    if not outputs:
        raise ValueError("there is no output to differentiate")
    seeds: dict[Node, Array] = {}
    for output, given in zip(outputs, seed, strict=True):
        array = fitted(given, output, "seed")
        seeds[output] = np.asarray(seeds[output] + array) if output in seeds else array
    return seeds


def _split(seed: Any, outputs: Sequence[Node]) -> list[Any]:
    items = list(seed) if isinstance(seed, (list, tuple)) else [*np.atleast_1d(as_array(seed))]
    if len(items) == len(outputs):
        return items
    ends = np.cumsum([np.prod(output.shape, dtype=int) for output in outputs], dtype=int)
    if not outputs or len(items) != ends[-1]:
        names = ", ".join(output.name for output in outputs[:_MOST_TERMS])
        raise ValueError(
            f"the seed needs one item for each of the {len(outputs)} outputs ({names}), or one "
            f"number for each of their elements, but it has {len(items)}"
        )
    return np.split(np.array([as_array(item) for item in items]), ends[:-1])


def weighted_name(graph: Graph, mode: str) -> str:
    """What to call the weighted sum of the outputs, or the distance along a direction."""
    letter = "t" if mode == "forward" else "L"
    names = (f"{letter}{number or ''}" for number in itertools.count())
    return next(name for name in names if name not in graph)


class Term:
    """What one edge adds to the derivative at a node."""

    def __init__(self, sweep: Derivatives, edge: Edge) -> None:
        self.edge = edge
        self._is_forward = sweep.mode == "forward"
        self._other_end = edge.source if self._is_forward else edge.target
        self._arriving = sweep._found[self._other_end]

    @functools.cached_property
    def value(self) -> Value:
        """The derivative at the edge's other end, times the local derivative."""
        carry = self.edge._jvp if self._is_forward else self.edge._vjp
        return published(carry(self._arriving))

    def _product(self, local: str, arriving: str) -> str:
        return f"{local}·{arriving}" if self._is_forward else f"{arriving}·{local}"

    def _in_symbols(self, arriving: str) -> str:
        carried = self.edge._carried(arriving, self._is_forward, Textbook)
        return carried or self._product(self.edge._factor, arriving)

    def __repr__(self) -> str:
        route = f"{self.edge.source.name} → {self.edge.target.name}"
        return printing.encodable(f"<Term {route}: {show(self.value)}>")


class Step:
    """The derivative at one node, and the sum that gives it."""

    def __init__(self, sweep: Derivatives, node: Node) -> None:
        self.node = node
        self.reached = node in sweep._found
        self._sweep = sweep

    @property
    def value(self) -> Value:
        """It is zero if the sweep does not reach the node, and None if the graph has lost it."""
        return published(self._sweep._found[self.node] if self.reached else self.node._filled(0))

    @property
    def norm(self) -> float:
        """The Euclidean norm of the value."""
        return norm(self.value)

    @functools.cached_property
    def terms(self) -> list[Term]:
        """One for each edge by which the sweep arrives."""
        sweep = self._sweep
        if sweep.mode == "forward":
            return [Term(sweep, e) for e in self.node.incoming if e.source in sweep._found]
        return [Term(sweep, e) for e in self.node.outgoing if e.target in sweep._found]

    @property
    def symbol(self) -> str:
        """The derivative's name, such as "∂e/∂b"."""
        return self._sweep._symbol(self.node)

    @property
    def text(self) -> str:
        """The sum in symbols, then in numbers, and its value."""
        return printing.encodable(self._equation())

    def _equation(self) -> str:
        sides = [self.symbol, self._in_symbols(), self._in_numbers(), show(self.value)]
        return " = ".join(side for side in dict.fromkeys(sides) if side)

    @property
    def _shown_terms(self) -> list[Term]:
        return self.terms[:_MOST_TERMS]

    def _in_symbols(self) -> str:
        terms = self._shown_terms
        symbol = self._sweep._symbol
        return self._sum([term._in_symbols(symbol(term._other_end)) for term in terms], "seed")

    @property
    def _is_numeric(self) -> bool:
        """Whether each term is a product of two numbers that the graph still holds."""
        return all(
            term.edge.derivative is not None and term._arriving is not None
            for term in self._shown_terms
        )

    def _in_numbers(self) -> str:
        if not self._is_numeric:
            return ""
        products = [
            term._product(factor(term.edge.derivative), factor(np.asarray(term._arriving).item()))
            for term in self._shown_terms
        ]
        return self._sum(products, factor(published(self._sweep._seeds.get(self.node))))

    def _sum(self, products: list[str], seed: str) -> str:
        if products and self.node in self._sweep._seeds:
            products = [seed, *products]
        more = len(self.terms) - _MOST_TERMS
        return summed([*products, f"{more:,} more"] if more > 0 else products)

    def __repr__(self) -> str:
        return f"<Step {self.text}>"


class Derivatives(printing.Printable, Mapping[str, Value]):
    """The result of a sweep: a mapping from each node's name to its derivative, and the steps."""

    def __init__(self, graph: Graph, mode: str, seeds: dict[Node, Array]) -> None:
        self.mode = mode
        self._graph = graph
        self._seeds = seeds
        self._found = (forward_sweep if mode == "forward" else reverse_sweep)(graph.nodes, seeds)
        (node, seed), *others = seeds.items()
        self._is_plain = not others and node.is_scalar and seed.item() == 1
        self._subject = node.name if self._is_plain else weighted_name(graph, mode)

    @property
    def seeds(self) -> dict[str, Value]:
        """The derivatives that the sweep began from."""
        return {node.name: published(seed) for node, seed in self._seeds.items()}

    @property
    def title(self) -> str:
        """Which derivatives these are."""
        if self.mode == "forward":
            ((node, seed),) = self._seeds.items()
            moves = f", as {node.name} moves by {self._subject}·{_weights(seed)}"
            heading = f"Forward sweep: every node's derivative with respect to {self._subject}"
            return heading + ("" if self._is_plain else moves)
        terms = [_weighted(node, seed) for node, seed in list(self._seeds.items())[:_MOST_TERMS]]
        total = " + ".join(terms + ["…"] * (len(self._seeds) > _MOST_TERMS))
        subject = self._subject if self._is_plain else f"{self._subject} = {total}"
        return f"Reverse sweep: the derivative of {subject} with respect to every node"

    @functools.cached_property
    def steps(self) -> list[Step]:
        """One for each node, in the order of the sweep."""
        steps = [Step(self, node) for node in self._graph.nodes]
        return steps if self.mode == "forward" else steps[::-1]

    def step(self, node: Key) -> Step:
        """The step that finds this node's derivative."""
        index = self._graph[node].index
        return self.steps[index if self.mode == "forward" else -1 - index]

    def _symbol(self, node: Node) -> str:
        if self.mode == "forward":
            return partial(node.name, self._subject)
        return partial(self._subject, node.name)

    def __getitem__(self, node: Key) -> Value:
        return self.step(node).value

    def __iter__(self) -> Iterator[str]:
        return (step.node.name for step in self.steps)

    def __len__(self) -> int:
        return len(self._graph.nodes)

    def to_latex(self) -> str:
        """The steps as an `aligned` environment, for math mode. Of many, the first and the last."""
        return slides.sweep(self)

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def __rich__(self) -> RenderableType:
        def row(step: Step) -> list[str]:
            start = "the seed" if step.reached else "no path"
            return [step.symbol, step._in_symbols() or start, step._in_numbers(), show(step.value)]

        headings = ["derivative", "sum over edges", "in numbers", "value"]
        return printing.table(self.title, headings, self.steps, row)

    def __repr__(self) -> str:
        return printing.encodable(f"<{self.title}>")


def _weights(seed: Array) -> str:
    if seed.size > _MOST_TERMS:
        return f"{'ones' if (seed == 1).all() else 'seed'}[{show_shape(seed.shape)}]"
    return factor(seed)


def _weighted(node: Node, seed: Array) -> str:
    if not node.shape:
        return f"{_weights(seed)}·{node.name}"
    return f"sum({node.name})" if (seed == 1).all() else f"sum({_weights(seed)}·{node.name})"
