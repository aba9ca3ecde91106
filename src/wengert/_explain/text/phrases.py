"""A step as the user wrote it. A write reads as a new value, made from the old one."""

from __future__ import annotations

from typing import Any

from wengert._explain.analysis.rules import Recipe
from wengert._explain.capture.tape import Entry
from wengert._explain.capture.user_calls import Constant, UserCall
from wengert._explain.text import symbols
from wengert._explain.text.formulas import Naming, operands_of, spelled_out
from wengert._explain.text.symbols import ATOM, UNKNOWN, Symbol
from wengert._prims.indexing.gather_scatter import gather, scatter
from wengert._prims.linalg import matmul
from wengert._prims.pointwise.math import power
from wengert._prims.shape.as_strided import as_strided, as_strided_scatter
from wengert._prims.shape.copies import concatenate
from wengert._prims.shape.views import subscript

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


def expression(recipe: Recipe, naming: Naming, with_numbers: bool = False) -> str:
    """`naming` gives the operands their names, or `with_numbers` their values."""
    result, call = recipe.result, _telling_call(recipe)
    assert result.op is not None
    formatter = _CallFormatter(naming, with_numbers)
    if call is not None and call.name == "__setitem__":
        target, key, value = call.args
        return f"{formatter.text(target)} with {formatter.key(key)} = {formatter.text(value)}"
    if result.op.primitive is as_strided_scatter:
        return _write_through_view(recipe, call, formatter)
    if result.op.primitive is as_strided and call is None and result.sources[0] is not None:
        base, key = spelled_out(recipe, naming)[result.sources[0]], symbols.view_key(*result.params)
        return f"a view of {base.text}" if key is None else base.within(ATOM) + key
    symbol = spelled_out(recipe, naming)[result] if call is None else formatter.call(call)
    if UNKNOWN.text not in symbol.text:
        return symbol.text
    return f"{op_name(recipe)}({formatter.items([operand.entry for operand in recipe.operands])})"


def _write_through_view(recipe: Recipe, call: UserCall | None, formatter: _CallFormatter) -> str:
    result = recipe.result
    whole, part = operands_of(result, spelled_out(recipe, formatter.naming))
    key = symbols.view_key(result.params[0]) or "a part"
    base = "a constant" if result.sources[0] is None else whole.text
    written = "a constant" if result.sources[1] is None else part.text
    return f"{base} with {key} = {written if call is None else formatter.call(call).text}"


class _CallFormatter:
    def __init__(self, naming: Naming, with_numbers: bool) -> None:
        self.naming = naming
        self._with_numbers = with_numbers

    def symbol(self, argument: Any) -> Symbol:
        if isinstance(argument, Entry):
            return self.naming(argument)
        if isinstance(argument, Constant):
            is_number = argument.number is not None and (
                self._with_numbers or argument.text.startswith("-")
            )
            return symbols.number(argument.number or 0) if is_number else Symbol(argument.text)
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
        if name in _SIGNS and len(args) == 2 and not call.kwargs:
            return symbols.infix(_SIGNS[name], self.symbol(args[0]), self.symbol(args[1]))
        keywords = [f"{keyword}={self.text(value)}" for keyword, value in call.kwargs.items()]
        return symbols.called(name, [*map(self.text, args), *keywords])
