"""A step as the user wrote it. A write reads as a new value, made from the old one."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType
from typing import Any

from wengert._explain.analysis.rules import Recipe
from wengert._explain.capture.calls import Call, Constant
from wengert._explain.capture.tape import Entry
from wengert._explain.text import symbols
from wengert._explain.text.formulas import Naming, operands_of, spelled_out
from wengert._explain.text.symbols import ATOM, UNKNOWN, Symbol

_MOST_ITEMS = 6
_ATTRIBUTES = frozenset({"H", "T", "imag", "mH", "mT", "real"})
_OP_NAMES = {
    "concatenate": "cat",
    "dot": "matmul",
    "gather": "getitem",
    "matrix_vector": "matmul",
    "power": "pow",
    "scatter": "setitem",
    "strided": "view",
    "subscript": "getitem",
    "write_window": "setitem",
}


def op_name(recipe: Recipe) -> str:
    call = _telling_call(recipe)
    if call is not None:
        name = call.name
        return name.strip("_").replace("rmatmul", "matmul") if name[:1] == "_" else name
    names = [entry.op.name for entry in recipe.entries if entry.op]
    name = next((name for name in reversed(names) if name not in symbols.PLUMBING), names[-1])
    return _OP_NAMES.get(name, name)


def _telling_call(recipe: Recipe) -> Call | None:
    """The step's call, unless its primitives say better what it is."""
    call, op = recipe.result.call, recipe.result.op
    if call is None or not call.name or call.name == "__iter__":
        return None
    # The pieces of `chunk` or `unbind` would all read alike.
    is_piece = op is not None and op.name == "subscript" and len(recipe.entries) == 1
    return None if is_piece and call.name != "__getitem__" else call


def expression(recipe: Recipe, naming: Naming, with_numbers: bool = False) -> str:
    """`naming` gives the operands their names, or `with_numbers` their values."""
    result, call = recipe.result, _telling_call(recipe)
    assert result.op is not None
    writer = _Writer(naming, with_numbers)
    if call is not None and call.name == "__setitem__":
        target, key, value = call.args
        return f"{writer.text(target)} with {writer.key(key)} = {writer.text(value)}"
    if result.op.name == "write_window":
        return _write_through_view(recipe, call, writer)
    if result.op.name == "strided" and call is None and result.sources[0] is not None:
        base, key = naming(result.sources[0]).text, symbols.view_key(result.params[0])
        return f"a view of {base}" if key is None else base + key
    symbol = _of_primitives(recipe, writer) if call is None else writer.call(call)
    if UNKNOWN.text not in symbol.text:
        return symbol.text
    return f"{op_name(recipe)}({writer.items([operand.entry for operand in recipe.operands])})"


def _write_through_view(recipe: Recipe, call: Call | None, writer: _Writer) -> str:
    result = recipe.result
    whole, part = operands_of(result, spelled_out(recipe, writer.naming))
    key = symbols.view_key(result.params[0]) or "a part"
    base = "a constant" if result.sources[0] is None else whole.text
    written = "a constant" if result.sources[1] is None else part.text
    return f"{base} with {key} = {written if call is None else writer.call(call).text}"


def _of_primitives(recipe: Recipe, writer: _Writer) -> Symbol:
    call, name = recipe.result.call, op_name(recipe)
    if call is not None and name in ("add", "mul") and len(call.args) == 2:
        a, b = call.args  # Python hands `2 * x` to the tensor as it does `x * 2`
        if isinstance(b, (int, float, complex)) and _ends_in_tensor(call, a, writer):
            a, b = b, a
        return symbols.infix(name, writer.symbol(a), writer.symbol(b))
    return spelled_out(recipe, writer.naming)[recipe.result]


def _ends_in_tensor(call: Call, tensor: Entry, writer: _Writer) -> bool:
    """Whether the operator's right operand, by the instruction before it, is no plain number."""
    code, offset = call.caller
    before = _before_operators(code).get(offset)
    if before is None or before.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return False
    if not before.opname.startswith("LOAD_"):
        return True
    loaded = before.argval[-1] if isinstance(before.argval, tuple) else before.argval
    return bool(loaded == writer.naming(tensor).text.split("#")[0].rpartition(".")[2])


@functools.lru_cache(maxsize=64)
def _before_operators(code: CodeType) -> dict[int, dis.Instruction]:
    pairs = itertools.pairwise(dis.get_instructions(code))
    return {after.offset: before for before, after in pairs if after.opname == "BINARY_OP"}


class _Writer:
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

    def call(self, call: Call) -> Symbol:
        name, args = call.name.strip("_"), call.args
        if name == "rmatmul":
            name, args = "matmul", args[::-1]
        if name == "getitem":
            return Symbol(self.symbol(args[0]).within(ATOM) + self.key(args[1]))
        if name in _ATTRIBUTES and len(args) == 1:
            return Symbol(f"{self.symbol(args[0]).within(ATOM)}.{name}")
        if name in symbols.OPERATORS and name != "dot" and len(args) == 2 and not call.kwargs:
            return symbols.infix(name, self.symbol(args[0]), self.symbol(args[1]))
        keywords = [f"{keyword}={self.text(value)}" for keyword, value in call.kwargs.items()]
        return symbols.called(name, [*map(self.text, args), *keywords])
