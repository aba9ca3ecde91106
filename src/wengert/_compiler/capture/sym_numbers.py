"""Python numbers that differ from call to call: changing arguments, and what `item()` gives.

A `SymFloat` or `SymInt` takes such a number's place while a step is recorded. Arithmetic on it
enters the graph, and a comparison becomes a check. Any other use *specializes* it: the recording
then holds for that value only. It is no subclass of `float`, which `math.exp` would read unseen.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.capture.graph_builder import GraphBuilder, specialized
from wengert._compiler.guards import allowlist
from wengert._compiler.ir import BOOL, FLOAT64, INT64, DType, Opcode, Value, converted, filled
from wengert._core.shapes import Array
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, wrap

DTYPES: dict[type, DType] = {float: FLOAT64, np.float64: FLOAT64, int: INT64}
# Below this, neither does a product of two ints overflow, nor does one round as a float.
_SMALL_INT = 2**31
# By the name of Python's function in `operator`.
_ARITHMETIC = {op.value: op for op in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, Opcode.ABS)}
_ARITHMETIC["truediv"] = Opcode.DIV
_COMPARISONS = {op.value: op for op in ir.COMPARISONS}


def can_be_symbolic(value: object) -> bool:
    return type(value) in DTYPES and (type(value) is not int or abs(value) < 2**63)


class Numbers:
    """The symbolic numbers of one recording. Once that is over, they act as their values."""

    def __init__(self, builder: GraphBuilder, on_specialize: Callable[[SymScalar], None]) -> None:
        self.builder: GraphBuilder | None = builder
        self._on_specialize: Callable[[SymScalar], None] | None = on_specialize

    def close(self) -> None:
        self.builder = self._on_specialize = None

    def new(self, value: Any, term: Value, origin: str) -> SymScalar:
        kind = SymInt if type(value) is int else SymFloat
        return kind(self, value, converted(term, DTYPES[type(value)]), origin)

    def specialize(self, number: SymScalar) -> None:
        if self._on_specialize is not None and not number._is_specialized:
            number._is_specialized = True
            self._on_specialize(number)

    def combine(self, function: Callable[..., Any], *operands: Any) -> Any:
        if any(isinstance(each, Tensor) for each in operands):
            return NotImplemented
        values = [each._value if isinstance(each, SymScalar) else each for each in operands]
        symbolic = [each for each in operands if isinstance(each, SymScalar) and each._is_symbolic]
        if not symbolic or not all(map(can_be_symbolic, values)):
            return function(*specialized(operands))
        try:
            result = function(*values)
        except (ArithmeticError, ValueError):
            specialized(operands)  # the step may catch it
            raise
        name = function.__name__
        if name in _COMPARISONS:
            if not self._guard_range(name, operands, values):
                return function(*specialized(operands))
            self._require(_COMPARISONS[name], operands, bool(result))
            return result
        if not can_be_symbolic(result):
            return function(*specialized(operands))
        terms, dtype = list(map(_term_of, operands)), DTYPES[type(result)]
        if name in _ARITHMETIC and self._guard_range(name, operands, values):
            inputs = tuple(converted(term, dtype) for term in terms)
            term = Value(_ARITHMETIC[name], inputs, None, (), dtype)
        else:
            assert self.builder is not None
            types = [*map(type, values)]
            in_python = functools.partial(_call_on_numbers, function, types, type(result))
            term = self.builder.call(in_python, terms, (), dtype, name)
        return self.new(result, term, symbolic[0]._origin)

    def _guard_range(self, name: str, operands: tuple[Any, ...], values: list[Any]) -> bool:
        """Whether machine arithmetic equals Python's here. If so, checks see that it still does."""
        if any(type(value) is int and abs(value) >= _SMALL_INT for value in values):
            return False
        if name == "truediv":
            if values[1] == 0:
                return False
            self._require(Opcode.NE, (operands[1], 0))
        for each in operands:
            if type(each) is SymInt:
                self._require(Opcode.LT, (each, _SMALL_INT))
                self._require(Opcode.GT, (each, -_SMALL_INT))
        return True

    def _require(self, comparison: Opcode, operands: tuple[Any, ...], outcome: bool = True) -> None:
        assert self.builder is not None
        terms = list(map(_term_of, operands))
        dtype = np.result_type(*[term.dtype for term in terms])
        holds = Value(comparison, tuple(converted(t, dtype) for t in terms), None, (), BOOL)
        self.builder.require_value(holds, outcome)


def _term_of(number: Any) -> Value:
    if isinstance(number, SymScalar):
        return number._term
    return filled(number, (), DTYPES[type(number)])


def _call_on_numbers(
    function: Callable[..., Any], types: list[type], wanted: type, *arrays: Array
) -> Array:
    result = function(*[kind(array[()]) for kind, array in zip(types, arrays, strict=True)])
    if type(result) is not wanted:  # as when a negative number has a complex root
        raise TypeError
    return np.array(result, DTYPES[wanted])


def unwrapped(tree: Any) -> Any:
    """A step's result with plain numbers. Lists and dicts stay the objects that they are."""
    if isinstance(tree, SymScalar):
        return tree._value
    if isinstance(tree, (list, dict)):
        for key in range(len(tree)) if isinstance(tree, list) else list(tree):
            if (item := unwrapped(tree[key])) is not tree[key]:
                tree[key] = item
    elif allowlist.is_record(tree):
        unwrapped(vars(tree))
    elif isinstance(tree, tuple):
        items = list(map(unwrapped, tree))
        if any(map(operator.is_not, items, tree)):
            return getattr(type(tree), "_make", type(tree))(items)
    return tree


class SymScalar(SymNumber):
    __slots__ = ("_is_specialized", "_numbers", "_origin", "_term", "_value")

    def __init__(self, numbers: Numbers, value: Any, term: Value, origin: str) -> None:
        self._numbers, self._value, self._term, self._origin = numbers, value, term, origin
        self._is_specialized = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # `isinstance` asks this
        return type(self._value)

    @property
    def _is_symbolic(self) -> bool:
        return self._numbers.builder is not None and not self._is_specialized

    def specialize(self) -> Any:
        self._numbers.specialize(self)
        return self._value

    def as_param(self) -> Any:
        return self._value

    def as_operand(self, dtype: DType) -> Any:
        builder, is_whole = self._numbers.builder, type(self._value) is int
        fits = dtype in ir.NATIVE_DTYPES and (dtype.kind == "f" or (is_whole and dtype == INT64))
        if builder is None or self._is_specialized or not fits:
            value = self.specialize()
            return value if is_whole else float(value)
        with np.errstate(over="ignore"):
            array = np.array(self._value, dtype)
        # NumPy takes an int to float32 by way of float64.
        term = converted(self._term, FLOAT64) if dtype.kind == "f" else self._term
        builder.bind(array, converted(term, dtype))
        return wrap(array)

    def __bool__(self) -> bool:
        return bool(self._numbers.combine(operator.ne, self, 0))

    def __pos__(self) -> SymScalar:
        return self

    def __pow__(self, *others: Any) -> Any:
        return self._numbers.combine(pow, self, *others)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"'{type(self._value).__name__}' object has no attribute '{name}'")
        return getattr(self.specialize(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.specialize(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        on_numbers = all(isinstance(each, (int, float)) for each in inputs)
        if on_numbers and method == "__call__" and not options:
            return self._numbers.combine(ufunc, *inputs)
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


def _attach_methods() -> None:
    def forward(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: self._numbers.combine(function, self, *others)

    def reflected(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, other: self._numbers.combine(function, other, self)

    def specializing(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *others: function(self.specialize(), *others)

    binary = "add sub mul truediv floordiv mod and or xor lshift rshift"
    functions: dict[str, Any] = {name: getattr(operator, f"__{name}__") for name in binary.split()}
    functions["divmod"] = divmod
    for name, function in (functions | {"pow": pow}).items():
        setattr(SymScalar, f"__r{name}__", reflected(function))
    functions |= {name: getattr(operator, name) for name in (*_COMPARISONS, "neg", "abs", "invert")}
    functions |= {"round": round, "floor": math.floor, "ceil": math.ceil, "trunc": math.trunc}
    for name, function in functions.items():
        setattr(SymScalar, f"__{name}__", forward(function))
    conversions: tuple[Callable[..., Any], ...] = (float, int, complex, hash, repr, str, format)
    for function in conversions:
        setattr(SymScalar, f"__{function.__name__}__", specializing(function))


_attach_methods()
