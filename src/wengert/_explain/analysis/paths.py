"""A derivative as a sum over paths, each the product of the local derivatives along it."""

from __future__ import annotations

import functools
import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._core.shapes import Array
from wengert._explain.analysis.rules import matrix_of, random_vector, real_shape, real_size
from wengert._explain.analysis.sweeps import forward_sweep, reverse_sweep
from wengert._explain.model import MOST_MATRIX_ENTRIES, Edge, Node, factor, partial
from wengert._explain.text import printing
from wengert._explain.text.numbers import Value, counted, norm, published, show

if TYPE_CHECKING:
    from rich.console import RenderableType

# Between tensors a product is a matrix, and each row or column of it costs a pass along the path.
MOST_PASSES = 64
_MOST_SHOWN = 12
# Logarithms that stand for 0 and for inf or NaN, and still add up to a number.
_TINY, _HUGE = -1e6, 1e12


class Path:
    """One way from the source to the target."""

    def __init__(self, source: Node, edges: list[Edge]) -> None:
        self.edges = edges
        self.nodes = [source, *[edge.target for edge in edges]]

    @functools.cached_property
    def product(self) -> Value:
        """Of the local derivatives. Between tensors, its shape is the target's and the source's."""
        if not all(node.is_scalar for node in self.nodes):
            return _derivative(self.nodes[0], self.nodes[-1], self._jvp, self._vjp)
        factors: list[Any] = [edge.derivative for edge in self.edges]
        return None if None in factors else _shaped(math.prod(factors, start=1.0), self.nodes)

    def _jvp(self, tangent: Array | None) -> Array | None:
        for edge in self.edges:
            tangent = edge._jvp(tangent)
        return tangent

    def _vjp(self, vector: Array | None) -> Array | None:
        for edge in reversed(self.edges):
            vector = edge._vjp(vector)
        return vector

    @property
    def text(self) -> str:
        """The nodes, the factors and the product, such as "b → c → e: 1·d = 4"."""
        return printing.encodable(f"{self._route()}: {self._in_symbols()} = {show(self.product)}")

    def _route(self) -> str:
        return _joined(" → ", self.nodes, lambda node: node.name)

    def _in_symbols(self) -> str:
        # Matrices do not commute: the last step's stands first.
        edges = self.edges if all(edge.is_scalar for edge in self.edges) else self.edges[::-1]
        return _joined("·", edges, lambda edge: edge._factor) or "1"

    def _in_numbers(self) -> str:
        if any(edge.derivative is None for edge in self.edges):
            return ""
        return _joined("·", self.edges, lambda edge: factor(edge.derivative))

    def __repr__(self) -> str:
        return f"<Path {self.text}>"


class Paths(printing.Printable):
    """The paths between two nodes. It is a sequence of those that are listed, largest first."""

    def __init__(self, nodes: Sequence[Node], source: Node, target: Node, limit: int) -> None:
        self.source = source
        self.target = target
        self._limit = limit
        self._onward = _edges_toward(nodes[source.index : target.index + 1], source, target)
        self._between = [*reversed(self._onward)]
        self.count = self._count()

    def _count(self) -> int:
        counts = {self.target: 1}
        for node, edges in self._onward.items():
            if edges:
                counts[node] = sum(counts[edge.target] for edge in edges)
        return counts.get(self.source, 0)

    @property
    def complete(self) -> bool:
        """Whether every path is listed."""
        return self.count <= self._limit

    @functools.cached_property
    def total(self) -> Value:
        """The sum of the products of all paths, listed or not."""
        source, target = self.source, self.target
        if all(node.is_scalar for node in (source, target, *self._between)):
            return self._scalar_total()

        def jvp(tangent: Array) -> Array | None:
            return forward_sweep(self._between, {source: tangent}).get(target, target._filled(0))

        def vjp(vector: Array) -> Array | None:
            return reverse_sweep(self._between, {target: vector}).get(source, source._filled(0))

        return _derivative(source, target, jvp, vjp)

    def _scalar_total(self) -> Value:
        """Paths that share their end share its factors, so no path needs to be walked."""
        totals = {self.target: 1.0}
        for node, edges in self._onward.items():
            pairs: list[Any] = [(edge.derivative, totals[edge.target]) for edge in edges]
            if any(derivative is None for derivative, _ in pairs):
                return None
            if pairs:
                totals[node] = sum(derivative * rest for derivative, rest in pairs)
        return _shaped(totals.get(self.source, 0.0), [self.source, self.target])

    def _unweighed(self) -> list[Path]:
        """The listed paths, before any product is worked out."""
        routes = itertools.islice(self._largest_first(), len(self))
        return [Path(self.source, edges) for edges in routes]

    @functools.cached_property
    def _listed(self) -> list[Path]:
        paths = self._unweighed()
        if all(node.is_scalar for node in self._between):
            return paths
        return sorted(paths, key=lambda path: -_logarithm(norm(path.product)))

    def _weights(self) -> dict[Edge, float]:
        """For each edge, the logarithm of how much it scales a gradient that passes."""
        edges = [edge for onward in self._onward.values() for edge in onward]
        if all(node.is_scalar for node in self._between):
            return {edge: _logarithm(norm(edge.derivative)) for edge in edges}
        found = reverse_sweep(self._between, {self.target: random_vector(self.target._entry)})
        return {
            edge: _logarithm(norm(edge._vjp(found[edge.target])))
            - (_logarithm(size) if (size := norm(found[edge.target])) else 0)
            for edge in edges
        }

    def _largest_first(self) -> Iterator[list[Edge]]:
        """Each path is an earlier one up to some edge, and from there the best way on."""
        weights, best = self._weights(), {self.target: 0.0}
        choices: dict[Node, list[tuple[float, Edge]]] = {}
        for node, edges in self._onward.items():
            if edges:
                scores = [(weights[edge] + best[edge.target], edge) for edge in edges]
                scores.sort(key=lambda pair: -pair[0])
                best[node] = scores[0][0]
                choices[node] = [(best[node] - score, edge) for score, edge in scores]
        order = itertools.count()
        waiting: list[tuple[float, int, list[Edge], int, Edge | None]] = [(0.0, -1, [], 0, None)]
        while waiting:
            loss, _, earlier, shared, turn = heapq.heappop(waiting)
            route = [] if turn is None else [*earlier[:shared], turn]
            node = self.source if turn is None else turn.target
            while node is not self.target:
                (_, edge), *others = choices[node]
                for cost, other in others:
                    heapq.heappush(waiting, (loss + cost, next(order), route, len(route), other))
                route.append(edge)
                node = edge.target
            yield route

    def __len__(self) -> int:
        return min(self.count, self._limit)

    def __iter__(self) -> Iterator[Path]:
        return iter(self._listed)

    def __getitem__(self, index: int) -> Path:
        return self._listed[index]

    def _heading(self) -> str:
        return f"{counted(self.count, 'path')} from {self.source.name} to {self.target.name}"

    def __rich__(self) -> RenderableType:
        def row(path: Path) -> list[str]:
            product = "" if path.product is None else show(path.product)
            return [path._route(), path._in_symbols(), path._in_numbers(), product]

        title = self._heading() + ("" if self.complete else f"; the {len(self)} largest")
        listing = printing.table(title, ["path", "factors", "in numbers", "product"], [*self], row)
        sides = [partial(self.target.name, self.source.name), show(self.total)]
        if self.total is None and not _is_small(self.source, self.target):
            sides[1] = "a matrix too large to show. Choose a scalar target."
        elif self.complete and 1 < self.count <= _MOST_SHOWN and isinstance(self.total, float):
            sides.insert(1, " + ".join(factor(path.product) for path in self))
        return printing.stacked(listing, printing.line("Total: " + " = ".join(sides)))

    def __repr__(self) -> str:
        return printing.encodable(f"<{self._heading()}>")


def _edges_toward(nodes: Sequence[Node], source: Node, target: Node) -> dict[Node, list[Edge]]:
    """For each node on some path, latest first, the edges that lead on to the target."""
    reached = {source}
    for node in nodes:
        if any(edge.source in reached for edge in node.incoming):
            reached.add(node)
    onward: dict[Node, list[Edge]] = {}
    for node in reversed(nodes):
        edges = [edge for edge in node.outgoing if edge.target in onward]
        if node in reached and (edges or node is target):
            onward[node] = edges
    return onward


def passes_per_product(source: Node, target: Node) -> int:
    sizes = real_size(source._entry), real_size(target._entry)
    return min(sizes) if _is_small(source, target) else 0


def _is_small(source: Node, target: Node) -> bool:
    sizes = real_size(source._entry), real_size(target._entry)
    return min(sizes) <= 1 or (
        min(sizes) <= MOST_PASSES and math.prod(sizes) <= MOST_MATRIX_ENTRIES
    )


def _derivative(source: Node, target: Node, jvp: Any, vjp: Any) -> Value:
    if not _is_small(source, target):
        return None
    matrix = matrix_of(source._entry, target._entry, jvp, vjp)
    return None if matrix is None else _shaped(matrix, [source, target])


def _shaped(numbers: Any, ends: Sequence[Node]) -> Value:
    return published(np.reshape(numbers, real_shape(ends[-1]._entry) + real_shape(ends[0]._entry)))


def _logarithm(size: float) -> float:
    if not math.isfinite(size):
        return _HUGE
    return math.log(size) if size else _TINY


def _joined(sign: str, items: Sequence[Any], text: Any) -> str:
    if len(items) <= _MOST_SHOWN:
        return sign.join(map(text, items))
    half = _MOST_SHOWN // 3
    return sign.join([*map(text, items[:half]), "…", *map(text, items[-half:])])
