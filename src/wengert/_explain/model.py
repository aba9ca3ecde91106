"""The nodes and edges that the user sees. Their texts and derivatives are made on first use."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.shapes import Array, Shape
from wengert._core.source_location import SourceLine, line_of, source_text
from wengert._explain.analysis.rules import Recipe, TooLarge as TooLarge, matrix_of, real_size
from wengert._explain.capture.tape import Entry
from wengert._explain.text import formulas, phrases, printing, symbols
from wengert._explain.text.numbers import Value, counted, published, show, show_shape
from wengert._explain.text.symbols import Symbol
from wengert._prims.families import Elementwise

MOST_MATRIX_ENTRIES = 2**22
MOST_SWEEPS = 2048
_MOST_SHOWN_ENTRIES = 9


class Node:
    """One value of a computation: an input, a parameter, a constant, or the result of a step."""

    def __init__(self, index: int, entry: Entry, kind: str, find: Callable[[Entry], Node]) -> None:
        self.index = index
        self.kind = kind
        self.name = ""
        self.variable: str | None = None
        self.module = ""
        self.is_output = False
        self.incoming: list[Edge] = []
        self.outgoing: list[Edge] = []
        self._entry = entry
        self._find = find
        self._recipe: Recipe | None = None

    @property
    def shape(self) -> Shape:
        """The size of each dimension."""
        return self._entry.shape

    @property
    def dtype(self) -> str:
        """The type of the elements, such as "float64"."""
        return self._entry.dtype.name

    @property
    def value(self) -> Value:
        """As it was when it was computed: a float, a read-only array, or None if it is gone."""
        return published(self._entry.value)

    @property
    def is_scalar(self) -> bool:
        """Whether it is one real number."""
        return real_size(self._entry) == 1

    @functools.cached_property
    def op(self) -> str:
        """The name of the function or operator that made it; empty for an input."""
        return "" if self._recipe is None else phrases.op_name(self._recipe)

    @functools.cached_property
    def expression(self) -> str:
        """How it was computed from other nodes, such as "c * d"; empty for an input."""
        return "" if self._recipe is None else phrases.expression(self._recipe, self._name_of)

    @property
    def worked(self) -> str:
        """The expression with its numbers, such as "5 * 4"; empty unless all are scalars."""
        if self._recipe is None or not all(edge.is_scalar for edge in self.incoming):
            return ""
        plain = phrases.expression(self._recipe, self._name_of)
        worked = phrases.expression(self._recipe, self._number_of, with_numbers=True)
        return "" if "[" in plain else worked

    @functools.cached_property
    def source(self) -> SourceLine | None:
        """The line that computed it."""
        call, site = self._entry.call, self._entry.site
        if call is not None and call.source is not None:
            return call.source
        if site is None or self._recipe is None:
            return None
        return SourceLine(site[0].co_filename, line_of(site), source_text(site))

    @property
    def text(self) -> str:
        """The step of evaluation, such as "e = c * d = 20"."""
        return " = ".join(filter(None, [self.name, self.expression, show(self.value)]))

    def _name_of(self, entry: Entry) -> Symbol:
        return Symbol(self._find(entry).name)

    def _number_of(self, entry: Entry) -> Symbol:
        known = entry.value is not None and entry.value.size == 1
        return formulas.of_value(entry.value) if known else self._name_of(entry)

    def _filled(self, number: int) -> Array:
        return np.full(self.shape, number, self._entry.dtype)

    def __repr__(self) -> str:
        return printing.encodable(f"<Node {self.text}>")


class Edge:
    """One use of `source` by the step that makes `target`. It carries the local derivative."""

    def __init__(self, index: int, source: Node, target: Node, recipe: Recipe, number: int) -> None:
        self.index = index
        self.source = source
        self.target = target
        self._recipe = recipe
        self._number = number

    @property
    def is_scalar(self) -> bool:
        """Whether both ends are single real numbers."""
        return self.source.is_scalar and self.target.is_scalar

    @functools.cached_property
    def derivative(self) -> float | None:
        """The number, if both ends are scalars and the graph holds what the rule needs."""
        gradient = self._vjp_of_ones if self.is_scalar else None
        return None if gradient is None else float(gradient.item())

    @property
    def formula(self) -> str:
        """The rule in Python's syntax; empty if that would not be short.

        It is the derivative itself where the target is a scalar or the op is elementwise, and
        otherwise what the rule makes of the target's gradient `grad`.
        """
        return "" if self._symbol is None else self._symbol.text

    @functools.cached_property
    def summary(self) -> str:
        """The number, or for tensors a short description of the local Jacobian."""
        if self._recipe.is_gone:
            return "gone"
        if self.is_scalar:
            return show(self.derivative)
        rows, columns = real_size(self.target._entry), real_size(self.source._entry)
        if self._is_move and (passed := self._vjp_of_ones) is not None:
            count, size = np.count_nonzero(passed), passed.size
            share = f"{count} of {counted(size, 'element')}" if count < size else "every element"
            return f"1 for {share}" + (", 0 for the rest" if count < size else "")
        if self._is_diagonal:
            return f"elementwise: {show(self._vjp_of_ones)}"
        if self.target.is_scalar:
            return show(self._vjp_of_ones)
        size_text = f"{show_shape((rows, columns))} matrix"
        small = 0 < rows * columns <= _MOST_SHOWN_ENTRIES
        return f"{size_text} {show(self.jacobian())}" if small else size_text

    @property
    def label(self) -> str:
        """The formula and its value, such as "d = 4"."""
        if not self.formula or self.formula == self.summary or self._is_move:
            return self.summary
        return f"{self.formula}{' = ' if self.is_scalar else '; '}{self.summary}"

    def jacobian(self) -> Array | None:
        """The local derivative as a matrix, with a row for each element of the target."""
        source, target = self.source._entry, self.target._entry
        check_matrix(real_size(target), real_size(source), f"{self.target.name}'s local Jacobian")
        return matrix_of(source, target, self._jvp, self._vjp)

    def _vjp(self, vector: Array | None) -> Array | None:
        found = None if vector is None else self._recipe.vjp(vector, [self._number])
        return None if found is None else found[0]

    def _jvp(self, tangent: Array | None) -> Array | None:
        return None if tangent is None else self._recipe.jvp({self._number: tangent})

    @property
    def _vjp_of_ones(self) -> Array | None:
        return self._vjp(self.target._filled(1))

    @property
    def _ops(self) -> list[Any]:
        return [entry.op for entry in self._recipe.entries]

    @property
    def _is_move(self) -> bool:
        return not self.is_scalar and all(op.moves_elements or op.is_identity for op in self._ops)

    @property
    def _is_diagonal(self) -> bool:
        ends = self.source._entry, self.target._entry
        return (
            ends[0].shape == ends[1].shape
            and all(real_size(end) == math.prod(end.shape) for end in ends)
            and all(isinstance(op, Elementwise) or op.is_identity for op in self._ops)
        )

    @functools.cached_property
    def _symbol(self) -> Symbol | None:
        if self._recipe.is_custom and self._vjp_of_ones is None:
            return None
        seed = symbols.ONE if self.target.is_scalar or self._is_diagonal else Symbol("grad")
        return formulas.formula(self._recipe, self._number, self.target._name_of, seed)

    @property
    def _factor(self) -> str:
        """As it stands in a product."""
        if self.is_scalar and self._symbol is not None:
            return self._symbol.within(symbols.POWER)
        return partial(self.target.name, self.source.name)

    def __repr__(self) -> str:
        return printing.encodable(f"<Edge {self.source.name} → {self.target.name}: {self.label}>")


def partial(top: str, bottom: str) -> str:
    return f"∂{top}/∂{bottom}"


def factor(value: Value) -> str:
    """A value as it stands in a product."""
    text = show(value)
    return f"({text})" if text.startswith("-") else text


def check_matrix(rows: int, columns: int, what: str) -> None:
    if rows * columns > MOST_MATRIX_ENTRIES or min(rows, columns) > MOST_SWEEPS:
        raise TooLarge(
            f"{what} is {rows:,} by {columns:,}, and the limits are {MOST_MATRIX_ENTRIES:,} "
            f"entries and {MOST_SWEEPS:,} on the shorter side. Use reverse(seed) or forward(wrt)."
        )
