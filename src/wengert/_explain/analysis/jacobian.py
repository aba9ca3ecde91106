"""The matrix of every output's derivative with respect to every input."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._core.shapes import Array
from wengert._core.state import quiet
from wengert._explain.analysis.rules import real_size, unit_vectors
from wengert._explain.analysis.sweeps import forward_sweep, reverse_sweep, seeds_for
from wengert._explain.model import Node, TooLarge, check_matrix, factor
from wengert._explain.text import printing, slides
from wengert._explain.text.numbers import counted, published, real_pairs, show, show_shape

if TYPE_CHECKING:
    from rich.console import RenderableType

    from wengert._explain.graph import Graph

MOST_STEPS = 1_000_000  # sweeps times nodes
_MOST_COLUMNS = 8
_COLUMNS_WIDTH, _NUMBER_WIDTH = 60, 12  # in characters, so that a table fits a terminal
_MOST_PRINTED_STEPS = 50_000


def element_names(node: Node) -> list[str]:
    """One for each real number in the node's value."""
    names = [f"{node.name}{list(index) or ''}" for index in np.ndindex(node.shape)]
    if node._entry.dtype.kind != "c":
        return names
    return [f"{name}.{part}" for name in names for part in ("real", "imag")]


def short_names(node: Node) -> list[str]:
    """As `element_names`, but a tensor of one element goes by its own name."""
    return [node.name] if node.is_scalar else element_names(node)


def _flat(arrays: Sequence[Array]) -> Array:
    return np.concatenate([[], *[real_pairs(array).reshape(-1) for array in arrays]])


class Jacobian(printing.Printable):
    """It has a row for each element of the outputs, and a column for each of the inputs."""

    def __init__(self, graph: Graph, seed: Any) -> None:
        self._graph = graph
        self._seed = seed
        self.forward_sweeps = sum(real_size(node._entry) for node in graph.inputs)
        self.reverse_sweeps = sum(real_size(node._entry) for node in graph.outputs)
        if seed is not None:
            seeds_for(graph, graph.outputs, seed)  # so that a bad one is refused now

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.reverse_sweeps, self.forward_sweeps

    @functools.cached_property
    def rows(self) -> list[str]:
        """The names of the outputs' elements."""
        return [name for node in self._graph.outputs for name in element_names(node)]

    @functools.cached_property
    def columns(self) -> list[str]:
        """The names of the inputs' elements."""
        return [name for node in self._graph.inputs for name in element_names(node)]

    @property
    def cheaper(self) -> str:
        """The mode that needs fewer sweeps: "forward", "reverse" or "either"."""
        if self.forward_sweeps == self.reverse_sweeps:
            return "either"
        return "forward" if self.forward_sweeps < self.reverse_sweeps else "reverse"

    @property
    def reason(self) -> str:
        """Why that mode is cheaper."""
        verdict = f"{self.cheaper.title()} mode is cheaper here."
        return (
            f"Forward mode needs {counted(self.forward_sweeps, 'sweep')}, one for each input "
            f"(a column). Reverse mode needs {self.reverse_sweeps:,}, one for each output (a row). "
            + ("Neither is cheaper here." if self.cheaper == "either" else verdict)
        )

    @functools.cached_property
    def matrix(self) -> Array:
        """In float64, made by the cheaper mode. An entry that the graph has lost is NaN."""
        graph = self._graph
        if min(self.shape) > 1:
            check_matrix(*self.shape, "the Jacobian")
            if self._steps > MOST_STEPS:
                raise TooLarge(
                    f"the Jacobian takes {min(self.shape):,} sweeps of {len(graph.nodes):,} nodes, "
                    f"and the limit is {MOST_STEPS:,} steps. Use reverse(seed) or forward(wrt)."
                )
        matrix = np.empty(self.shape)
        forward = self.cheaper == "forward"
        starts, ends = (graph.inputs, graph.outputs) if forward else (graph.outputs, graph.inputs)
        sweep = forward_sweep if forward else reverse_sweep
        seeds = ({node: unit} for node in starts for unit in unit_vectors(node._entry))
        for line, seed in zip(matrix.T if forward else matrix, seeds, strict=True):
            line[:] = self._gathered(sweep(graph.nodes, seed), ends)
        return published(matrix)  # type: ignore[no-any-return]

    @property
    def _steps(self) -> int:
        return min(self.shape) * len(self._graph.nodes)

    @staticmethod
    def _gathered(found: dict[Node, Array | None], nodes: Sequence[Node]) -> Array:
        arrays = [found[node] if node in found else node._filled(0) for node in nodes]
        return _flat(
            [
                np.full(real_size(node._entry), np.nan) if array is None else array
                for node, array in zip(nodes, arrays, strict=True)
            ]
        )

    def _weights(self, seed: Any) -> Array:
        seeds = seeds_for(self._graph, self._graph.outputs, seed)
        # An output that is returned twice has its whole weight in its first rows.
        return _flat([seeds.pop(node, node._filled(0)) for node in self._graph.outputs])

    def weighted(self, seed: Any = None) -> Array:
        """The sum of the rows, each times its weight in `seed`: what `backward(seed)` computes."""
        weights = self._weights(self._seed if seed is None else seed)
        return quiet().run(np.matmul, weights, self.matrix)  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype, copy=copy)

    def to_latex(self) -> str:
        """The matrix and the weighted sum of its rows, for math mode. Of many, the first."""
        return slides.jacobian(self)

    def _repr_latex_(self) -> str | None:
        return None if self._is_too_large else f"$${self.to_latex()}$$"

    @property
    def _is_too_large(self) -> bool:
        """To show unasked."""
        return self._steps > _MOST_PRINTED_STEPS or not 0 < math.prod(self.shape) <= 10**6

    def __rich__(self) -> RenderableType:
        title, reason = f"Jacobian, {show_shape(self.shape)}", printing.line(self.reason)
        if self._is_too_large:
            return printing.stacked(printing.line(title, "bold"), reason)
        weights = self._weights(self._seed)
        is_weighted = len(weights) > 1 or self._seed is not None
        if self.forward_sweeps > _MOST_COLUMNS:
            title += f", first {_MOST_COLUMNS} columns"

        def row(shown: slice, place: int) -> list[str]:
            if place == len(weights):
                return ["weighted sum", "", *map(show, self.weighted()[shown])]
            weight = factor(weights[place]) if is_weighted else ""
            return [self.rows[place], weight, *map(show, self.matrix[place, shown])]

        headings = [f"∂/∂{name}" for name in self.columns[:_MOST_COLUMNS]]
        count = max(1, _COLUMNS_WIDTH // (2 + max(_NUMBER_WIDTH, *map(len, headings))))
        parts = []
        for start in range(0, len(headings), count):
            shown = slice(start, min(start + count, len(headings)))
            cells = functools.partial(row, shown)
            places = range(len(weights) + is_weighted)
            parts.append(printing.table(title, ["output", "seed", *headings[shown]], places, cells))
            title = "Further columns"
        if is_weighted:
            note = "backward(seed) computes that weighted sum of the rows, in one sweep."
            parts.append(printing.line(note))
        return printing.stacked(*parts, reason)

    def __repr__(self) -> str:
        return printing.encodable(f"<Jacobian, {show_shape(self.shape)}>")
