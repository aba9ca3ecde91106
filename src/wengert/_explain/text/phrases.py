"""A step as the user wrote it. A write reads as a new value, made from the old one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._explain.analysis.rules import Recipe
from wengert._explain.capture.tape import Entry
from wengert._explain.capture.user_calls import Constant, UserCall
from wengert._explain.text import symbols
from wengert._explain.text.constants import Constants, by_shape, is_short
from wengert._explain.text.numbers import superscript
from wengert._explain.text.symbols import ATOM, UNKNOWN, Symbol
from wengert._prims.indexing.gather_scatter import gather, scatter
from wengert._prims.linalg import matmul
from wengert._prims.pointwise.math import power
from wengert._prims.shape.as_strided import as_strided, as_strided_scatter
from wengert._prims.shape.copies import concatenate
from wengert._prims.shape.views import subscript

# None for a value that is no node.
Naming = Callable[[Entry], Symbol | None]

_MOST_ITEMS = 6
_ATTRIBUTES = frozenset({"H", "T", "imag", "mH", "mT", "real"})
# The public functions that read as operators, and the reflected operators among the methods.
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "matmul": "@"}
_SIGNS |= {"floor_divide": "//", "remainder": "%"}
_REFLECTED = {"__radd__": "add", "__rmul__": "mul", "__rmatmul__": "matmul"}
_PUBLIC_NAMES = {
    concatenate: "cat",
    matmul.dot: "matmul",
    matmul.matrix_vector: "matmul",
    power: "pow",
    as_strided: "view",
    gather: "getitem",
    subscript: "getitem",
    scatter: "setitem",
    as_strided_scatter: "setitem",
}


def op_name(recipe: Recipe) -> str:
    call = _telling_call(recipe)
    if call is not None:
        name = _REFLECTED.get(call.name, call.name)
        return name.strip("_") if name[:1] == "_" else name
    ops = [entry.op for entry in recipe.entries if entry.op]
    op = next((op for op in reversed(ops) if not op.is_identity), ops[-1])
    return _PUBLIC_NAMES.get(op.primitive, op.name)


def _telling_call(recipe: Recipe) -> UserCall | None:
    """The step's call, unless its primitives say better what it is."""
    call, op = recipe.result.call, recipe.result.op
    if call is None or not call.name or call.name == "__iter__":
        return None
    # The pieces of `chunk` or `unbind` would all read alike.
    is_piece = op is not None and op.primitive is subscript and len(recipe.entries) == 1
    return None if is_piece and call.name != "__getitem__" else call


def typeset(expression: str) -> str:
    """With x² for `x ** 2`, and 2·x for `2 * x`."""
    raised = re.sub(r" \*\* (\d+)(?![\d.e]| \*\*)", lambda n: superscript(int(n[1])), expression)
    return raised.replace(" ** ", "^").replace(" * ", "·")


def expression(
    recipe: Recipe, naming: Naming, constants: Constants, with_numbers: bool = False
) -> str:
    """`naming` gives the operands their names, or `with_numbers` their values."""
    result, call = recipe.result, _telling_call(recipe)
    assert result.op is not None
    formatter = _Formatter(naming, constants, with_numbers)
    if call is not None and call.name == "__setitem__":
        target, key, value = call.args
        return f"{formatter.text(target)} with {formatter.key(key)} = {formatter.text(value)}"
    if result.op.primitive is as_strided_scatter:
        return _write_through_view(recipe, call, formatter)
    if result.op.primitive is as_strided and call is None and result.sources[0] is not None:
        base, key = (
            formatter.spelled_out(recipe)[result.sources[0]],
            symbols.view_key(*result.params),
        )
        return f"a view of {base.text}" if key is None else base.within(ATOM) + key
    symbol = formatter.spelled_out(recipe)[result] if call is None else formatter.call(call)
    if UNKNOWN.text not in symbol.text:
        return symbol.text
    return f"{op_name(recipe)}({formatter.items([operand.entry for operand in recipe.operands])})"


def _write_through_view(recipe: Recipe, call: UserCall | None, formatter: _Formatter) -> str:
    result = recipe.result
    whole, part = formatter.operands(result, formatter.spelled_out(recipe))
    key = symbols.view_key(result.params[0]) or "a part"
    base = "a constant" if result.sources[0] is None else whole.text
    written = "a constant" if result.sources[1] is None else part.text
    return f"{base} with {key} = {written if call is None else formatter.call(call).text}"


class _Formatter:
    def __init__(self, naming: Naming, constants: Constants, with_numbers: bool) -> None:
        self._naming = naming
        self._constants = constants
        self._with_numbers = with_numbers

    def spelled_out(self, recipe: Recipe) -> dict[Entry, Symbol]:
        """Each primitive of a step, written in terms of the step's operands."""
        found = {operand.entry: self.symbol(operand.entry) for operand in recipe.operands}
        for entry in recipe.entries:
            found[entry] = self._applied(entry, found)
        return found

    def _applied(self, entry: Entry, known: dict[Entry, Symbol]) -> Symbol:
        assert entry.op is not None
        first = entry.sources[0] or (entry.saved[0] if entry.complete else entry)
        shapes = getattr(first, "shape", ()), entry.shape
        return symbols.applied(entry.op, self.operands(entry, known), entry.params, shapes)

    def operands(self, entry: Entry, known: dict[Entry, Symbol]) -> list[Symbol]:
        in_order = entry.op is not None and entry.op.vjp_all is None
        saved = dict(enumerate(entry.saved[:-1] if in_order else ()))
        detached = dict(enumerate(entry.detached))
        return [
            self._constant(saved.get(position), detached.get(position))
            if source is None
            else known.get(source) or self.symbol(source)
            for position, source in enumerate(entry.sources)
        ]

    def _constant(self, value: Any, detached: Entry | None) -> Symbol:
        if not isinstance(value, np.ndarray):
            return Symbol("const") if value is None else symbols.number(value)
        is_number = value.size == 1 and detached is None
        if id(value) in self._constants and not (is_number and self._with_numbers):
            return Symbol(self._constants[id(value)][0])
        if is_number:
            return symbols.number(value.item())
        if detached is not None and is_short(value, detached, self._naming):
            return self._applied(detached, {})
        return Symbol(by_shape(value))

    def symbol(self, argument: Any) -> Symbol:
        if isinstance(argument, Entry):
            return self._naming(argument) or UNKNOWN
        if isinstance(argument, Constant):
            if argument.value is None:
                return Symbol(argument.name or "")
            return self._constant(argument.value, argument.detached)
        if isinstance(argument, list):
            return Symbol(f"[{self.items(argument)}]")
        if isinstance(argument, tuple):
            return Symbol(f"({self.items(argument)}{',' * (len(argument) == 1)})")
        if isinstance(argument, (int, float, complex)):
            return symbols.number(argument)
        return Symbol(repr(argument) if isinstance(argument, str) else symbols.index_text(argument))

    def text(self, argument: Any) -> str:
        return self.symbol(argument).text

    def items(self, arguments: Any) -> str:
        if len(arguments) <= _MOST_ITEMS:
            return ", ".join(map(self.text, arguments))
        return f"{self.items(arguments[:2])}, ..., {self.text(arguments[-1])}"

    def key(self, key: Any) -> str:
        items = key if type(key) is tuple else [key]
        return f"[{', '.join(map(self.text, items)) or '()'}]"

    def call(self, call: UserCall) -> Symbol:
        name, args = call.name.strip("_"), call.args
        if call.name in _REFLECTED:
            name, args = _REFLECTED[call.name], args[::-1]
        if name == "getitem":
            return Symbol(self.symbol(args[0]).within(ATOM) + self.key(args[1]))
        if name in _ATTRIBUTES and len(args) == 1:
            return Symbol(f"{self.symbol(args[0]).within(ATOM)}.{name}")
        # Such a method takes its arguments in another order than the function does.
        if name.endswith("_method") and not call.kwargs:
            method = symbols.called(name.removesuffix("_method"), [*map(self.text, args[1:])])
            return Symbol(f"{self.symbol(args[0]).within(ATOM)}.{method.text}")
        if name in _SIGNS and len(args) == 2 and not call.kwargs:
            return symbols.infix(_SIGNS[name], self.symbol(args[0]), self.symbol(args[1]))
        keywords = [f"{keyword}={self.text(value)}" for keyword, value in call.kwargs.items()]
        return symbols.called(name, [*map(self.text, args), *keywords])
