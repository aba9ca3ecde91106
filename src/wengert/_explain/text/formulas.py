"""The formula of a local derivative, got by observing the engine's rule as it runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.sweep import Sweep
from wengert._core.tensor import Tensor, wrap
from wengert._core.writes import base_of
from wengert._explain.analysis.rules import Recipe, isolated
from wengert._explain.capture.recorder import constant
from wengert._explain.capture.tape import Entry
from wengert._explain.text import symbols
from wengert._explain.text.symbols import UNKNOWN, Symbol

_LONGEST = 72

Naming = Callable[[Entry], Symbol]


def of_value(value: Any, label: str | None = None) -> Symbol:
    """A saved input that is no part of the graph."""
    if value is None:
        return Symbol("?")
    if not isinstance(value, np.ndarray):
        return symbols.number(value)
    shown = constant(value, label)
    return Symbol(shown.text) if label or shown.number is None else symbols.number(shown.number)


def spelled_out(recipe: Recipe, naming: Naming) -> dict[Entry, Symbol]:
    """Each primitive of a step, written in terms of the step's operands."""
    found = {operand.entry: naming(operand.entry) for operand in recipe.operands}
    for entry in recipe.entries:
        assert entry.op is not None
        operands = operands_of(entry, found)
        first = entry.sources[0]
        shapes = entry.shape if first is None else first.shape, entry.shape
        found[entry] = symbols.applied(entry.op, operands, entry.params, shapes)
    return found


def operands_of(entry: Entry, known: dict[Entry, Symbol]) -> list[Symbol]:
    in_order = entry.op is not None and entry.op.vjp_all is None
    saved = dict(enumerate(entry.saved[:-1] if in_order else ()))
    labels = dict(enumerate(entry.labels))
    return [
        of_value(saved.get(position), labels.get(position)) if source is None else known[source]
        for position, source in enumerate(entry.sources)
    ]


class _FormulaObserver(Observer):
    """Knows a symbol for the memory of each tensor that the rules read or compute."""

    def __init__(self) -> None:
        self._symbols: dict[int, tuple[Any, Symbol]] = {}

    def note(self, memory: Any, symbol: Symbol) -> None:
        self._symbols[id(memory)] = memory, symbol  # kept alive, so that the id stays its own

    def symbol(self, value: Any) -> Symbol:
        if not isinstance(value, Tensor):
            return symbols.number(value)
        known = self._symbols.get(id(value._memory()))
        return of_value(value._memory()) if known is None else known[1]

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        operands = [self.symbol(arg) for arg in args]
        shapes = getattr(args[0], "_shape", ()), out._shape
        symbol = symbols.simplified(op, operands, params)
        self.note(out._memory(), symbol or symbols.applied(op, operands, params, shapes))

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        self.note(args[0]._memory(), UNKNOWN)
        self.note(base_of(args[0])._memory(), UNKNOWN)

    def created(self, tensor: Tensor, borrowed: bool) -> None:
        self.note(tensor._memory(), UNKNOWN)  # perhaps from NumPy code that nobody observes


def formula(recipe: Recipe, number: int, naming: Naming, seed: Symbol) -> Symbol | None:
    """What the rules make of the gradient `seed` on its way to an operand, if that is short."""
    if recipe.is_gone:
        return None
    observer, known = _FormulaObserver(), spelled_out(recipe, naming)
    known[recipe.result] = naming(recipe.result)
    for entry in recipe.entries:
        if entry.op is not None and entry.op.vjp_all is None:
            for value, symbol in zip(entry.saved[:-1], operands_of(entry, known), strict=False):
                observer.note(value, symbol)
    for entry, symbol in known.items():
        observer.note(entry.value, symbol)
    vector = wrap(np.ones(recipe.result.shape, recipe.result.dtype))
    observer.note(vector._data, seed)

    root, leaves = recipe.graph
    with isolated(), observer:
        found = Sweep([root], {leaves[number]}).run([vector], on_tensors=True)
    symbol = observer.symbol(found[leaves[number]]) if found else Symbol("0")
    unreadable = UNKNOWN.text in symbol.text or "const[" in symbol.text
    return None if unreadable or len(symbol.text) > _LONGEST else symbol
