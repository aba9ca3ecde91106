"""Numbers and text that each replay has its own of.

A `Live` takes such a value's place while a step is recorded. Only its type is guarded, until
something needs the value itself and so *specializes* it. Numbers are `SymFloat`s and `SymInt`s,
which ops accept. They are no subclasses of `float`, which `math.exp` would read unseen.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from wengert._compiler.guards import kinds
from wengert._compiler.ir import DType, Value
from wengert._compiler.python_source import Guard, PythonSource
from wengert._core.shapes import Array
from wengert._core.sym_number import SymNumber
from wengert._support.pytree import tree_map


class Arithmetic(Protocol):
    def combine(self, function: Callable[..., Any], *operands: Any) -> Any: ...
    def specialize(self, live: Live) -> Any: ...
    def as_operand(self, number: SymScalar, dtype: DType) -> Any: ...


class Live:
    """Python computes it, and it has a `_variable`; or the graph does, and it has a `_term`."""

    __slots__ = (
        *("_changes", "_expression", "_guard", "_inputs", "_is_specialized", "_origin", "_owner"),
        *("_term", "_value", "_variable"),
    )

    def __init__(self, owner: Arithmetic, value: Any, origin: str, changes: bool) -> None:
        self._owner, self._value, self._origin = owner, value, origin
        self._changes = changes  # whether it has differed between calls, or is sure to
        self._is_specialized = False
        self._term: Value | None = None
        self._variable = self._expression = ""
        self._guard: Guard | None = None
        self._inputs: tuple[Live, ...] = ()  # if it is a function of those alone

    def specialize(self) -> Any:
        return self._owner.specialize(self)

    # A real dict calls these, for a field of one of its keys.

    def __hash__(self) -> int:
        return hash(self.specialize())

    def __eq__(self, other: object) -> Any:
        return self.specialize() == plain(other)


class SymScalar(Live, SymNumber):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # `isinstance` asks this
        return type(self._value)

    def as_param(self) -> Any:
        return float(self._value)

    def as_operand(self, dtype: DType) -> Any:
        return self._owner.as_operand(self, dtype)

    def __bool__(self) -> bool:
        return bool(self._owner.combine(operator.ne, self, 0))

    def __pos__(self) -> SymScalar:
        return self

    def __pow__(self, *others: Any) -> Any:
        return self._owner.combine(pow, self, *others)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"'{type(self._value).__name__}' object has no attribute '{name}'")
        return getattr(self.specialize(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.specialize(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        on_numbers = all(isinstance(each, (int, float)) for each in inputs)
        if on_numbers and method == "__call__" and not options:
            return self._owner.combine(ufunc, *inputs)
        return getattr(ufunc, method)(*specialized(inputs), **specialized(options))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return function(*specialized(args), **specialized(options))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self._value), (self.specialize(),)


class SymFloat(SymScalar):
    __slots__ = ()


class SymInt(SymScalar):
    __slots__ = ()

    def as_param(self) -> Any:
        return self.specialize()  # it may set a shape

    def __index__(self) -> int:
        return operator.index(self.specialize())


LIVES = frozenset({Live, SymFloat, SymInt})
SCALARS = kinds.ATOMS | LIVES
DATA = SCALARS | kinds.ARRAYS
_CLASSES: dict[type, type[Live]] = {float: SymFloat, np.float64: SymFloat, int: SymInt}


def new_live(owner: Arithmetic, value: Any, origin: str, changes: bool) -> Live:
    return _CLASSES.get(type(value), Live)(owner, value, origin, changes)


def type_of(value: Any) -> Any:
    return type(value._value) if type(value) in LIVES else type(value)


def changes(value: Any) -> bool:
    return type(value) in LIVES and value._changes and not value._is_specialized


def plain(value: Any) -> Any:
    return value.specialize() if type(value) in LIVES else value


def specialized(tree: Any) -> Any:
    return tree_map(plain, tree)


def _attach_methods() -> None:
    def forward(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: self._owner.combine(function, self, *others)

    def reflected(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, other: self._owner.combine(function, other, self)

    def specializing(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: function(self.specialize(), *others)

    binary = "add sub mul truediv floordiv mod and or xor lshift rshift"
    functions: dict[str, Any] = {name: getattr(operator, f"__{name}__") for name in binary.split()}
    functions["divmod"] = divmod
    for name, function in (functions | {"pow": pow}).items():
        setattr(SymScalar, f"__r{name}__", reflected(function))
    others = "eq ne lt le gt ge neg abs invert"
    functions |= {name: getattr(operator, name) for name in others.split()}
    functions |= {"round": round, "floor": math.floor, "ceil": math.ceil, "trunc": math.trunc}
    for name, function in functions.items():
        setattr(SymScalar, f"__{name}__", forward(function))
    conversions: tuple[Callable[..., Any], ...] = (float, int, complex, repr, str, format)
    for function in conversions:
        setattr(SymScalar, f"__{function.__name__}__", specializing(function))


_attach_methods()


class SeenValues:
    """For each place that a function's recordings have read, whether it has held several values."""

    def __init__(self) -> None:
        self._first: dict[str, object] = {}
        self._changing: set[str] = set()

    def changes(self, path: str, value: object) -> bool:
        first = self._first.setdefault(path, value)
        if first is not value and not kinds.same_atom(first, value):
            self._changing.add(path)
        return path in self._changing


class PythonValues:
    """The live values that the guards read, or compute from others."""

    def __init__(self, source: PythonSource, seen: SeenValues, owner: Arithmetic) -> None:
        self.source, self.seen, self._owner = source, seen, owner
        self.by_expression: dict[str, Live] = {}

    def add(self, expression: str, value: Any, path: str, inputs: tuple[Live, ...] = ()) -> Any:
        """A live value, or the plain one if its type has only a few."""
        live = self.add_live(expression, value, path, inputs)
        if type(value) in kinds.SINGLETONS and not live._is_specialized:
            self.specialize(live)
        return live._value if live._is_specialized else live

    def add_live(
        self, expression: str, value: Any, path: str, inputs: tuple[Live, ...] = ()
    ) -> Live:
        live = self.by_expression.get(expression)
        if live is None:
            changes = any(x._changes for x in inputs) if inputs else self.seen.changes(path, value)
            live = self.by_expression[expression] = new_live(self._owner, value, path, changes)
            live._variable, live._expression = self.source.variable(), expression
            live._inputs, kind = inputs, self.source.constant(type(value))
            test = f"type({live._variable} := {expression}) is not {kind}"
            live._guard = self.source.fail_if(test, path)
        return live

    def specialize(self, live: Live) -> None:
        assert live._guard is not None
        live._is_specialized, value, name = True, live._value, live._variable
        constant = self.source.constant
        live._guard.text = f"({name} := {live._expression}) is not {constant(value)}"
        if type(value) in (int, str) or (type(value) is float and abs(value) > 0):
            kind = constant(type(value))
            live._guard.text += f" and (type({name}) is not {kind} or {name} != {constant(value)})"
        elif type(value) not in kinds.SINGLETONS:
            live._guard.text += f" and not {constant(kinds.same_atom)}({name}, {constant(value)})"

    def specialize_inputs(self, live: Live) -> None:
        """Guard what it is computed from instead, which saves each replay the computing."""
        waiting = [live]
        while waiting:
            each = waiting.pop()
            if each._inputs:
                each._is_specialized = True
                waiting += [x for x in each._inputs if not x._is_specialized]
            elif not each._is_specialized:
                self.specialize(each)

    def fold_constants(self) -> None:
        for live in self.by_expression.values():
            if live._guard and live._inputs and all(x._is_specialized for x in live._inputs):
                live._is_specialized, live._guard.text = True, ""
                self.source.namespace[live._variable] = live._value
