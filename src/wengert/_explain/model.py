"""The nodes and edges that the user sees. Their texts and derivatives are made on first use."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from wengert._core.shapes import Array, Shape
from wengert._core.source_location import SourceLine, source_line
from wengert._explain.analysis.rules import (
    Recipe,
    TooLarge as TooLarge,
    matrix_of,
    random_vector,
    real_size,
)
from wengert._explain.capture.tape import Entry
from wengert._explain.capture.user_calls import ControlCall
from wengert._explain.formulas import algebra, notation, tracing
from wengert._explain.formulas.algebra import Expr
from wengert._explain.text import phrases, printing, symbols
from wengert._explain.text.constants import Constants, constants_of
from wengert._explain.text.numbers import Value, counted, published, show, show_shape
from wengert._explain.text.symbols import Symbol
from wengert._prims.families import Elementwise

MOST_MATRIX_ENTRIES = 2**22
MOST_SWEEPS = 2048
_MOST_SHOWN_ENTRIES = 9


class Scope(NamedTuple):
    """What the nodes of one graph know of each other."""

    node_of: dict[Entry, Node]
    variables: set[str]


class Node:
    """One value of a computation: an input, a parameter, a constant, or the result of a step."""

    def __init__(self, index: int, entry: Entry, kind: str, scope: Scope) -> None:
        self.index = index
        self.kind = kind
        self.name = ""
        self.variable: str | None = None
        self.module = ""
        self._within: list[tuple[ControlCall, str]] = []  # each with the path of its module
        self.is_output = False
        self.incoming: list[Edge] = []
        self.outgoing: list[Edge] = []
        self._entry = entry
        self._scope = scope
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
        return self._phrase(self._symbol_of)

    @property
    def worked(self) -> str:
        """The expression with its numbers, such as "5 * 4"; empty unless all are scalars."""
        return self._phrase(self._number_of, with_numbers=True) if self._is_worked else ""

    @property
    def constants(self) -> dict[str, Value]:
        """The values of the tensors that the step reads and that are no nodes, by their names."""
        return {name: published(value) for name, value in self._constants.values()}

    @functools.cached_property
    def source(self) -> SourceLine | None:
        """The line that computed it."""
        call, site = self._entry.call, self._entry.site
        if call is not None and call.source is not None:
            return call.source
        if site is None or self._recipe is None:
            return None
        return source_line(site)

    @property
    def text(self) -> str:
        """The step of evaluation, such as "e = c * d = 20"."""
        return " = ".join(filter(None, [self.name, self.expression, show(self.value)]))

    @property
    def _is_worked(self) -> bool:
        return all(edge.is_scalar and edge.source.value is not None for edge in self.incoming) and (
            "[" not in self._phrase(lambda entry: Symbol("x"))
        )

    @functools.cached_property
    def _constants(self) -> Constants:
        if self._recipe is None:
            return {}
        return constants_of(self._recipe, self._name_of, self._scope.variables)

    def _phrase(self, naming: phrases.Naming, with_numbers: bool = False) -> str:
        if self._recipe is None:
            return ""
        return phrases.expression(self._recipe, naming, self._constants, with_numbers)

    def _name_of(self, entry: Entry) -> str | None:
        node = self._scope.node_of.get(entry)
        return None if node is None else node.name

    def _symbol_of(self, entry: Entry) -> Symbol | None:
        name = self._name_of(entry)
        return None if name is None else Symbol(name)

    def _number_of(self, entry: Entry) -> Symbol | None:
        if entry.value is None or entry.value.size != 1:
            return self._symbol_of(entry)
        return symbols.number(entry.value.item())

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
        """The rule in Python's syntax, such as "2 * x"; empty if that would not be short.

        It is the derivative itself where the target is a scalar or the op is elementwise, and
        otherwise what the rule makes of the target's gradient `grad`. Of a rule with branches, it
        is the one that applies at this point.
        """
        return "" if self._formula is None else notation.Python().text(self._formula)

    @functools.cached_property
    def textbook(self) -> str:
        """The formula as a textbook writes it, such as "2x" or "Wᵀ·grad"."""
        return "" if self._formula is None else notation.Textbook().text(self._formula)

    @property
    def symbol(self) -> str:
        """The local derivative's name: "e′(c)" for the edge from c to e."""
        return local(self.target.name, self.source.name)

    @functools.cached_property
    def summary(self) -> str:
        """The number, or for tensors a short description of the local Jacobian."""
        if self._recipe.is_gone:
            return "gone"
        if self.is_scalar:
            return show(self.derivative)
        rows, columns = real_size(self.target._entry), real_size(self.source._entry)
        size = f"{show_shape((rows, columns))} matrix"
        if self._is_diagonal:
            return f"elementwise: {show(self._vjp_of_ones)}"
        if rows * columns > _MOST_SHOWN_ENTRIES and (moved := self._moved(size)):
            return moved
        if self.target.is_scalar:
            return show(self._vjp_of_ones)
        if self.source.is_scalar and not self._recipe.is_custom:
            return show(self._jvp(self.source._filled(1)))
        small = 0 < rows * columns <= _MOST_SHOWN_ENTRIES
        return f"{size} {show(self.jacobian())}" if small else size

    def _moved(self, size: str) -> str | None:
        """What the matrix is, if each element of the target is at most one of the source's."""
        ends = self.source._entry, self.target._entry
        if not self._is_move or any(end.dtype.kind == "c" for end in ends):
            return None
        taken, given = self._jvp(self.source._filled(1)), self._vjp_of_ones
        if taken is None or given is None or (taken > 1).any():
            return None
        if not ((taken == 1).all() and (given == 1).all()):
            return f"{size} of zeros with {counted(int(np.count_nonzero(taken)), 'one')}"
        probe = random_vector(self.source._entry)
        is_identity = np.array_equal(np.asarray(self._jvp(probe)).ravel(), probe.ravel())
        return size.replace("matrix", "identity matrix" if is_identity else "permutation matrix")

    @property
    def label(self) -> str:
        """The textbook's formula and its value, such as "d = 4"."""
        if self.textbook in ("", self.summary):
            return self.summary
        return f"{self.textbook}{' = ' if self.is_scalar else '; '}{self.summary}"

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
        moves = all(op.moves_elements or op.is_identity for op in self._ops)
        return moves and not self._recipe.is_custom

    @property
    def _is_diagonal(self) -> bool:
        ends = self.source._entry, self.target._entry
        return (
            ends[0].shape == ends[1].shape
            and all(real_size(end) == math.prod(end.shape) for end in ends)
            and all(isinstance(op, Elementwise) or op.is_identity for op in self._ops)
        )

    @property
    def _takes_gradient(self) -> bool:
        """Whether the formula is one in `grad`."""
        return not (self.target.is_scalar or self._is_diagonal)

    @property
    def _formula(self) -> Expr | None:
        return None if self._traced is None else self._traced.expression

    @functools.cached_property
    def _traced(self) -> tracing.Formula | None:
        if self._recipe.is_custom and self._vjp_of_ones is None:
            return None
        target = self.target
        constants = {key: name for key, (name, _) in target._constants.items()}
        return tracing.formula(
            self._recipe, self._number, target._name_of, constants, self._takes_gradient
        )

    def _carried(self, arriving: str, forward: bool, style: type[notation.Textbook]) -> str | None:
        """What the edge makes of a tensor derivative of that name, if the formula tells."""
        formula = self._formula
        if formula is None or self.is_scalar or (forward and not self._is_diagonal):
            return None
        if not self._takes_gradient:
            vector = algebra.name(tracing.GRADIENT, np.broadcast_to(0.0, self.target.shape))
            formula = algebra.multiply(vector, formula)
        if math.prod(formula.shape) != math.prod(self.source.shape):
            return None
        return style({tracing.GRADIENT: Symbol(arriving, symbols.POWER)}).text(formula)

    @property
    def _factor(self) -> str:
        """As it stands in a product."""
        if self.is_scalar and self._formula is not None:
            return notation.Textbook().factor(self._formula)
        return self.symbol

    def __repr__(self) -> str:
        return printing.encodable(f"<Edge {self.source.name} → {self.target.name}: {self.label}>")


def partial(top: str, bottom: str) -> str:
    """The name of a derivative over all paths."""
    return f"∂{top}/∂{bottom}"


def local(target: str, source: str) -> str:
    """The name of a derivative along one edge."""
    return f"{target}′({source})"


def factor(value: Value) -> str:
    """A value as it stands in a product."""
    text = show(value)
    return f"({text})" if text.startswith("-") else text


def summed(terms: list[str]) -> str:
    return " + ".join(terms).replace(" + -", " - ")


def check_matrix(rows: int, columns: int, what: str) -> None:
    if rows * columns > MOST_MATRIX_ENTRIES or min(rows, columns) > MOST_SWEEPS:
        raise TooLarge(
            f"{what} is {rows:,} by {columns:,}, and the limits are {MOST_MATRIX_ENTRIES:,} "
            f"entries and {MOST_SWEEPS:,} on the shorter side. Use reverse(seed) or forward(wrt)."
        )
