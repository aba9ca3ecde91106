"""Computing with live values. What depends on a tensor enters the graph, and the rest the guards.

In the graph, arithmetic is native, a comparison is a check, and any other function is a call.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.capture.graph_builder import GraphBuilder
from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import (
    LIVES,
    Live,
    PythonValues,
    SeenValues,
    SymInt,
    SymScalar,
    new_live,
    plain,
)
from wengert._compiler.ir import BOOL, FLOAT64, INT64, DType, Opcode, Value, converted, filled
from wengert._compiler.python_source import PythonSource, listed
from wengert._core.shapes import Array
from wengert._core.state import tick
from wengert._core.tensor import Tensor, wrap

_NATIVE: dict[type, DType] = {float: FLOAT64, np.float64: FLOAT64, int: INT64}
DTYPES = _NATIVE | {np.float32: FLOAT64, np.int64: INT64, np.int32: INT64}
# Below this, neither does a product of two ints overflow, nor does one round as a float.
_SMALL_INT = 2**31
_ARITHMETIC: dict[Any, Opcode] = {
    **dict.fromkeys((operator.add, operator.iadd), Opcode.ADD),
    **dict.fromkeys((operator.sub, operator.isub), Opcode.SUB),
    **dict.fromkeys((operator.mul, operator.imul), Opcode.MUL),
    **dict.fromkeys((operator.truediv, operator.itruediv), Opcode.DIV),
    **dict.fromkeys((operator.abs, abs), Opcode.ABS),
    operator.neg: Opcode.NEG,
}
_COMPARISONS: dict[Any, Opcode] = {getattr(operator, op.value): op for op in ir.COMPARISONS}
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_SYMBOLS |= {f"i{name}": symbol for name, symbol in _SYMBOLS.items()}
_SYMBOLS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_INFIX = {getattr(operator, name): symbol for name, symbol in _SYMBOLS.items()}
NOT_LIVE = object()


def can_be_symbolic(value: Any) -> bool:
    return type(value) in DTYPES and (type(value) is not int or abs(value) < 2**63)


def is_in_graph(value: Any) -> bool:
    return type(value) in LIVES and not value._variable and not value._is_specialized


def value_of(value: Any) -> Any:
    return value._value if type(value) in LIVES else value


class Numbers:
    """The live values of one recording. Once that is over, they act as their values."""

    def __init__(
        self,
        source: PythonSource,
        builder: GraphBuilder,
        seen: SeenValues,
        on_specialize: Callable[[Live], None],
    ) -> None:
        self.source, self.builder, self._on_specialize = source, builder, on_specialize
        self.python = PythonValues(source, seen, self)
        self._is_open = True
        self.last_operand = 0  # when an op last took a live number

    def close(self) -> None:
        vars(self).clear()
        self._is_open = False

    def new(self, value: Any, term: Value, origin: str) -> Live:
        live = new_live(self, value, origin, changes=True)
        live._term = converted(term, DTYPES[type(value)])
        return live

    def specialize(self, live: Live) -> Any:
        if self._is_open and not live._is_specialized:
            if not live._changes:
                self.python.specialize_inputs(live)
                return live._value
            if live._variable:
                self.python.specialize(live)
            else:
                live._is_specialized = True
                term = self._term_of(live)
                self.builder.require_same(term, np.array(live._value, term.dtype))
            self._on_specialize(live)
        return live._value

    def expression(self, value: Any) -> str:
        """For an atom, or a live value that Python computes."""
        if type(value) in LIVES and not value._is_specialized:
            return value._variable  # type: ignore[no-any-return]
        return self.source.constant(value_of(value))

    def as_operand(self, number: SymScalar, dtype: DType) -> Any:
        is_whole = type(number._value) is int
        fits = dtype in ir.NATIVE_DTYPES and (dtype.kind == "f" or (is_whole and dtype == INT64))
        if not (self._is_open and fits and can_be_symbolic(number._value)):
            number.specialize()
        if not self._is_open or number._is_specialized:
            return number._value if is_whole else float(number._value)
        self.last_operand = tick()
        with np.errstate(over="ignore"):
            array = np.array(number._value, dtype)
        # NumPy takes an int to float32 by way of float64.
        term = self._term_of(number)
        term = converted(term, FLOAT64) if dtype.kind == "f" else term
        self.builder.bind(array, converted(term, dtype))
        return wrap(array)

    def combine(self, function: Callable[..., Any], *operands: Any) -> Any:
        """For the operators of symbolic numbers, which library code applies."""
        if any(isinstance(each, Tensor) for each in operands):
            return NotImplemented
        if self._is_open and kinds.holds_atoms(map(value_of, operands)):
            found = self.call(function, operands)
            if found is not NOT_LIVE:
                return plain(found) if type(found) is Live else found
        return function(*map(plain, operands))

    def call(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """A pure function of atoms and live values. NOT_LIVE if its result cannot be live."""
        lives = tuple([x for x in operands if type(x) in LIVES and not x._is_specialized])
        values = list(map(value_of, operands))
        try:
            result = function(*values)
        except Exception:
            list(map(plain, lives))  # the step may catch it
            raise
        if type(result) not in kinds.ATOMS:
            return NOT_LIVE
        if not lives:
            return result
        if any(map(is_in_graph, lives)):
            return self._call_in_graph(function, operands, values, result)
        texts = list(map(self.expression, operands))
        if function in _INFIX:
            text = f"({texts[0]} {_INFIX[function]} {texts[1]})"
        else:
            text = f"{self.source.constant(function)}({listed(texts)})"
        origin = next((each for each in lives if each._changes), lives[0])._origin
        return self.python.add(text, result, origin, lives)

    def _call_in_graph(
        self, function: Callable[..., Any], operands: Sequence[Any], values: list[Any], result: Any
    ) -> Any:
        if not all(type(x) not in LIVES or can_be_symbolic(x._value) for x in operands):
            return NOT_LIVE
        if type(result) not in (bool, np.bool_) and not can_be_symbolic(result):
            return NOT_LIVE
        term = self._native(function, operands, values, result)
        if term is None:
            places = [n for n, each in enumerate(operands) if type(each) in LIVES]
            in_python = functools.partial(_call_on_numbers, function, values, places, type(result))
            terms = [self._term_of(operands[n]) for n in places]
            name = getattr(function, "__name__", "python")
            term = self.builder.call(in_python, terms, (), DTYPES.get(type(result), BOOL), name)
        if term.dtype == BOOL:
            self.builder.require_value(term, bool(result))
            return result
        return self.new(result, term, next(filter(is_in_graph, operands))._origin)

    def _native(
        self, function: Any, operands: Sequence[Any], values: list[Any], result: Any
    ) -> Value | None:
        if not all(type(each) in _NATIVE and can_be_symbolic(each) for each in values):
            return None
        first = self._term_of(operands[0])
        if len(operands) == 1 and first.dtype == FLOAT64:
            if function is float:
                return first
            if function in (math.isnan, np.isnan):
                return self._compared(Opcode.NE, operands[0], operands[0])
            if function in (math.isfinite, np.isfinite, math.isinf, np.isinf):
                size = Value(Opcode.ABS, (first,), None, (), FLOAT64)
                test = Opcode.LT if function in (math.isfinite, np.isfinite) else Opcode.EQ
                return Value(test, (size, filled(math.inf, (), FLOAT64)), None, (), BOOL)
        if function is bool:
            return self._compared(Opcode.NE, operands[0], 0)
        if function in (min, max) and len(values) == 2 and type(values[0]) is type(values[1]):
            wins = self._compared(Opcode.LT if function is min else Opcode.GT, *operands[::-1])
            return Value(
                Opcode.WHERE, (wins, self._term_of(operands[1]), first), None, (), first.dtype
            )
        op = _ARITHMETIC.get(function) or _COMPARISONS.get(function)
        if op is None or not self._guard_range(op, operands, values):
            return None
        if op in ir.COMPARISONS:
            return self._compared(op, *operands)
        dtype = DTYPES[type(result)]
        return Value(
            op, tuple(converted(self._term_of(x), dtype) for x in operands), None, (), dtype
        )

    def _guard_range(self, op: Opcode, operands: Sequence[Any], values: list[Any]) -> bool:
        """Whether machine arithmetic equals Python's here. If so, checks see that it still does."""
        if any(type(value) is int and abs(value) >= _SMALL_INT for value in values):
            return False
        if op is Opcode.DIV:
            if values[1] == 0:
                return False
            self.builder.require_value(self._compared(Opcode.NE, operands[1], 0), True)
        for each in operands:
            if type(each) is SymInt:
                self.builder.require_value(self._compared(Opcode.LT, each, _SMALL_INT), True)
                self.builder.require_value(self._compared(Opcode.GT, each, -_SMALL_INT), True)
        return True

    def _compared(self, comparison: Opcode, *operands: Any) -> Value:
        terms = list(map(self._term_of, operands))
        dtype = np.result_type(*[term.dtype for term in terms])
        return Value(comparison, tuple(converted(t, dtype) for t in terms), None, (), BOOL)

    def _term_of(self, number: Any) -> Value:
        value = value_of(number)
        if number is value or (number._is_specialized and number._term is None):
            return filled(value, (), DTYPES[type(value)])
        if number._term is None:
            array, constant = np.array(value, DTYPES[type(value)]), self.source.constant
            expression = f"{constant(np.array)}({number._variable}, {constant(array.dtype)})"
            block = self.builder.add_input(array, self.source.fetch(expression, number._origin))
            number._term = self.builder.contents(block)
        return number._term  # type: ignore[no-any-return]


def _call_on_numbers(
    function: Callable[..., Any],
    recorded: list[Any],
    places: list[int],
    wanted: type,
    *arrays: Array,
) -> Array:
    values = list(recorded)
    for place, array in zip(places, arrays, strict=True):
        values[place] = type(recorded[place])(array[()])
    result = function(*values)
    if type(result) is not wanted:  # as when a negative number has a complex root
        raise TypeError
    return np.array(result, DTYPES.get(wanted, BOOL))
