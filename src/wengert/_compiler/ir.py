"""The functional graph that a recording becomes, and that the backend turns into native code.

A value is an immutable array. Its elements are numbered in row-major order of its shape, whatever
layout the backend gives it. Operands never broadcast or promote: views and casts are explicit.

===========  ==============================  ==========  ========================================
op           inputs                          params      result
===========  ==============================  ==========  ========================================
INPUT                                        Input       the memory of `Graph.inputs[position]`
CONSTANT                                     an array    that row-major array
VIEW         x                               Strided     element `i` is x's `offset + i . strides`
UPDATE       x, part                         Strided     x, with that view set to `part`
ELEMENTWISE  same shape and dtype                        as NumPy's function
WHERE        bool, a, b                                  a where true, else b
CAST         x                                           x in the result's dtype
REAL, IMAG   z                                           that part of a complex z
COMPLEX      re, im                                      the complex number with those parts
REDUCTIONS   x                               Axes        x without those axes
MATMUL       (*batch, m, k), (*batch, k, n)              (*batch, m, n)
CONCATENATE  parts                           Axes        the parts joined along that one axis
GATHER       x, *indices                                 `x[indices]`
SCATTER      x, part, *indices               Scatter     x, with `[indices]` set or added to
CALL         arrays                          Call        `function(*arrays)`, in Python
CUSTOM_CALL  arrays                          CustomCall  the same, in the generator's native code
BARRIER      x                                           x, but what reads it is computed anew
LOOP         carries, sequences, invariants  Loop        nothing by itself
RESULT       a loop                          Result      one of its last carries, or of its stacks
===========  ==============================  ==========  ========================================

Indices are int64 values of one shape that address the leading axes of x. They may be negative, and
one that is out of range fails the run. Of repeated indices in a plain scatter, the last wins. The
view of an update never overlaps itself. A call returns an array of the value's dtype, neither
changes nor keeps an argument, and fails the run by raising. A result of another shape counts as a
failed check, and so does a custom call that fails. Only calls with a `meaning` may be merged.

A graph with a barrier runs in the order of its making, so that checkpoints save memory.

A loop's body is a graph. Its inputs are the carries, a row of each sequence, and the invariants.
Its outputs are the next carries, and then rows to stack. With `reverse`, rows are read and stacked
from the last to the first. A loop without a length runs once for each row of its sequences, or if
it has none, while any element of its first carry is true. The first extent of its sequences and
stacks is `UNKNOWN`, and only loops of the same graph may read them. A loop that `is_counted` runs
only its first rows, as many as its last input says. Later rows of its sequences must be zero, and
those of its stacks will be.
"""

from __future__ import annotations

import copy
import itertools
import textwrap
from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum, StrEnum
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from wengert._core.shapes import Array, Shape, row_major_strides
from wengert._core.state import quiet

if TYPE_CHECKING:
    from wengert._compiler.backend.custom_calls import CodeGenerator

P = TypeVar("P")
DType = np.dtype[Any]
BOOL, INT32, INT64 = np.dtype("bool"), np.dtype("int32"), np.dtype("int64")
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
NATIVE_DTYPES = frozenset(
    map(np.dtype, ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"))
)

# The complex dtypes that can be taken apart, each with the dtype of its parts.
PARTS: dict[DType, DType] = {np.dtype("complex64"): FLOAT32, np.dtype("complex128"): FLOAT64}

# A StrEnum is hashed in C, where a plain Enum would slow every lookup in the sets below.
Opcode = StrEnum(
    "Opcode",
    """INPUT CONSTANT VIEW UPDATE CONCATENATE GATHER SCATTER WHERE CAST MATMUL CALL CUSTOM_CALL
    LOOP RESULT BARRIER
    ADD SUB MUL DIV NEG ABS SIGN MAXIMUM MINIMUM EQ NE LT LE GT GE FLOOR CEIL ROUND TRUNC
    POW SQRT EXP EXPM1 LOG LOG1P SIN COS TANH ERF BITWISE_AND BITWISE_OR BITWISE_XOR BITWISE_NOT
    LOG2 LOG10 ARCTAN2 COPYSIGN NEXTAFTER FMOD REMAINDER FLOOR_DIVIDE GCD LEFT_SHIFT RIGHT_SHIFT
    REAL IMAG COMPLEX SUM PROD AMAX AMIN ARGMAX ARGMIN""",
)

# `maximum` and `minimum` propagate NaN, `round` goes to even, and `sign` of NaN is 0.
# The bitwise operations are the logical ones on bool, where `add` is "or" and `mul` is "and".
COMPARISONS = frozenset({Opcode.EQ, Opcode.NE, Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE})
ROUNDINGS = frozenset({Opcode.FLOOR, Opcode.CEIL, Opcode.ROUND, Opcode.TRUNC})
ELEMENTARY = frozenset(
    {Opcode.EXP, Opcode.EXPM1, Opcode.LOG, Opcode.LOG1P, Opcode.SIN, Opcode.COS, Opcode.TANH}
    | {Opcode.LOG2, Opcode.LOG10, Opcode.ARCTAN2}
)
DIVISIONS = frozenset({Opcode.FMOD, Opcode.REMAINDER, Opcode.FLOOR_DIVIDE})
ON_DIGITS = frozenset({Opcode.GCD, Opcode.LEFT_SHIFT, Opcode.RIGHT_SHIFT})
ON_PARTS = frozenset({Opcode.REAL, Opcode.IMAG, Opcode.COMPLEX})
ANY_DTYPE = COMPARISONS | {Opcode.ADD, Opcode.MUL, Opcode.MAXIMUM, Opcode.MINIMUM}
NUMBERS_ONLY = DIVISIONS | ON_DIGITS | {Opcode.SUB, Opcode.NEG, Opcode.ABS, Opcode.SIGN}
FLOATS_ONLY = ROUNDINGS | ELEMENTARY | {Opcode.DIV, Opcode.POW, Opcode.SQRT, Opcode.ERF}
FLOATS_ONLY |= {Opcode.COPYSIGN, Opcode.NEXTAFTER}
INTEGERS_ONLY = {Opcode.BITWISE_AND, Opcode.BITWISE_OR, Opcode.BITWISE_XOR, Opcode.BITWISE_NOT}
INTEGERS_ONLY |= ON_DIGITS
ELEMENTWISE = ANY_DTYPE | NUMBERS_ONLY | FLOATS_ONLY | INTEGERS_ONLY

# The result has x's dtype, but for `argmax` and `argmin`: those take one axis, give int64, and
# find the first NaN or else the first extreme. Only `sum` and `prod` meet empty axes.
REDUCTIONS = {Opcode.SUM, Opcode.PROD, Opcode.AMAX, Opcode.AMIN, Opcode.ARGMAX, Opcode.ARGMIN}
INDEXED = frozenset({Opcode.GATHER, Opcode.SCATTER})


def is_native(op: Opcode, dtype: DType) -> bool:
    """Whether the backend computes this elementwise op or reduction on operands of `dtype`.

    Values of other dtypes may still be moved about, and passed to calls.
    """
    if dtype not in NATIVE_DTYPES:
        return False
    if op in FLOATS_ONLY:
        return dtype.kind == "f"
    if op in INTEGERS_ONLY and dtype.kind == "f":
        return False
    return op not in NUMBERS_ONLY or dtype.kind != "b"


class Input(NamedTuple):
    position: int


class Strided(NamedTuple):
    strides: Shape
    offset: int


class Axes(NamedTuple):
    axes: Shape  # sorted


class Scatter(NamedTuple):
    accumulate: bool


class Call(NamedTuple):
    name: str  # for the report
    function: Callable[..., Array]
    meaning: Hashable = None  # if any: equal for calls that give equal results from equal inputs


class CustomCall(NamedTuple):
    name: str
    function: Callable[..., Array]
    generator: CodeGenerator
    axis: int  # that the generator sees as the rows of matrices


class Loop(NamedTuple):
    body: Graph
    carries: int
    sequences: int
    length: int | None
    reverse: bool = False
    runs_once: bool = False  # at most, and perhaps seldom
    is_counted: bool = False

    def with_count(self, length: int) -> Loop:
        """A loop of at most `length` rows, which takes their count as one more invariant."""
        body = copy.copy(self.body)
        body.inputs = [*body.inputs, Layout((), (), INT64)]
        return self._replace(body=body, length=length, is_counted=True)

    @property
    def is_while(self) -> bool:
        return self.length is None and not self.sequences


class Result(NamedTuple):
    number: int


UNKNOWN = -1
Params = Input | Array | Strided | Axes | Scatter | Call | CustomCall | Loop | Result | None
_next_serial = itertools.count().__next__


class Value:
    """One array in the graph, and how it is computed. Compared by identity."""

    __slots__ = ("dtype", "exact", "inputs", "op", "params", "serial", "shape")
    exact: Any  # only of a constant from `filled`: its number before rounding

    def __init__(
        self, op: Opcode, inputs: tuple[Value, ...], params: Params, shape: Shape, dtype: DType
    ) -> None:
        self.op, self.inputs, self.params = op, inputs, params
        self.shape, self.dtype = shape, dtype
        self.serial = _next_serial()  # values in this order come after their inputs

    def params_as(self, kind: type[P]) -> P:
        assert isinstance(self.params, kind)
        return self.params


def input_value(position: int, shape: Shape, dtype: DType) -> Value:
    return Value(Opcode.INPUT, (), Input(position), shape, dtype)


def view(x: Value, shape: Shape, strides: Shape, offset: int = 0) -> Value:
    return Value(Opcode.VIEW, (x,), Strided(strides, offset), shape, x.dtype)


def reshaped(x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else view(x, shape, row_major_strides(shape))


def permuted(x: Value, order: Sequence[int]) -> Value:
    strides = row_major_strides(x.shape)
    return view(x, tuple(x.shape[dim] for dim in order), tuple(strides[dim] for dim in order))


def expanded(x: Value, shape: Shape) -> Value:
    if x.shape == shape:
        return x
    return Value(Opcode.VIEW, (x,), _broadcast(x.shape, len(shape)), shape, x.dtype)


@lru_cache(maxsize=1024)
def _broadcast(shape: Shape, rank: int) -> Strided:
    kept = zip(shape, row_major_strides(shape), strict=True)
    return Strided((*[0] * (rank - len(shape)), *[0 if n == 1 else step for n, step in kept]), 0)


def converted(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else Value(Opcode.CAST, (x,), None, x.shape, dtype)


def constant(array: Array) -> Value:
    return Value(Opcode.CONSTANT, (), array, array.shape, array.dtype)


def filled(number: Any, shape: Shape, dtype: DType) -> Value:
    value = constant(quiet().run(np.array, number, dtype))
    value.exact = number
    return expanded(value, shape)


def constant_like(array: Array) -> Value:
    """A copy of the array's values, or of only one if all are the same."""
    raw = array.tobytes()
    if array.size > 1 and raw == raw[: array.itemsize] * array.size:
        return filled(array.flat[0], array.shape, array.dtype)
    return constant(np.array(array, order="C"))


def constant_behind(value: Value) -> Array | None:
    """The array of the constant that the value is, or is a view of."""
    while value.op is Opcode.VIEW:
        value = value.inputs[0]
    return value.params if isinstance(value.params, np.ndarray) else None


def loop(params: Loop, inputs: Sequence[Value]) -> Value:
    return Value(Opcode.LOOP, tuple(inputs), params, (), BOOL)


def results_of(value: Value) -> list[Value]:
    body, carries, _, length, *_ = value.params_as(Loop)
    rows = (UNKNOWN if length is None else length,)
    return [
        Value(
            Opcode.RESULT, (value,), Result(n), y.shape if n < carries else rows + y.shape, y.dtype
        )
        for n, y in enumerate(body.outputs)
    ]


def call(
    kernel: Callable[..., Any],
    arguments: Sequence[Any],
    shape: Shape,
    dtype: DType,
    name: str,
    is_pure: bool = False,
) -> Value:
    """A call of `kernel`. The arguments that are values become inputs, and the others are fixed."""
    inputs = tuple(each for each in arguments if isinstance(each, Value))
    gaps = [position for position, each in enumerate(arguments) if isinstance(each, Value)]
    template = [None if isinstance(each, Value) else each for each in arguments]

    def function(*arrays: Array) -> Array:
        given = template.copy()
        for position, array in zip(gaps, arrays, strict=True):
            given[position] = array
        return np.asarray(quiet().run(kernel, *given))

    # Some options cannot be hashed, and some that are equal differ in type. Objects show their ids.
    meaning = (
        (kernel, repr(template))
        if is_pure and not any(isinstance(x, np.ndarray) for x in template)
        else None
    )
    return Value(Opcode.CALL, inputs, Call(name, function, meaning), shape, dtype)


class Layout(NamedTuple):
    """What an array passed for an input must look like. Strides count elements, and are >= 0.

    The input's value is the memory from the array's first element to its last: it has the array's
    shape if that is row-major, and is flat otherwise.
    """

    shape: Shape
    strides: Shape
    dtype: DType


class Graph:
    """A whole step. Inputs are read as they were on entry; writes happen only if all goes well."""

    def __init__(self) -> None:
        self.inputs: list[Layout] = []
        self.outputs: list[Value] = []
        self.writes: dict[int, Value] = {}  # the final value of each written input, by position
        self.checks: list[Value] = []  # bool values that must be true throughout
        self.fallible: list[Value] = []  # must succeed, even where nothing uses them

    def roots(self) -> list[Value]:
        return [*self.fallible, *self.checks, *self.outputs, *self.writes.values()]

    def live_values(self) -> list[Value]:
        """The roots and all that they need, in the order of their making."""
        seen = set(self.roots())
        values = list(seen)
        for value in values:  # grows as it goes
            for source in value.inputs:
                if source not in seen:
                    seen.add(source)
                    values.append(source)
        return sorted(values, key=attrgetter("serial"))

    def __str__(self) -> str:
        names = {value: f"v{number}" for number, value in enumerate(self.live_values())}
        lines = []
        for value, name in names.items():
            arguments = ", ".join([*map(names.__getitem__, value.inputs), *_shown(value.params)])
            lines.append(f"{name}: {value.dtype}{list(value.shape)} = {value.op}({arguments})")
            if isinstance(value.params, Loop):
                lines.append(textwrap.indent(str(value.params.body), "    "))
        lines += [f"check {names[value]}" for value in self.checks]
        lines += [f"write {names[value]} to input {i}" for i, value in self.writes.items()]
        return "\n".join([*lines, f"return {', '.join(names[value] for value in self.outputs)}"])


def _shown(params: Params) -> list[str]:
    if isinstance(params, np.ndarray):
        return [np.array2string(params.ravel(), threshold=6)]
    fields = params._asdict() if params else {}
    return [f"{key}={each}" for key, each in fields.items() if isinstance(each, (str, int, tuple))]


class Status(IntEnum):
    """How a run ended. With any status but DONE, no input has been written."""

    DONE = 0
    OTHER_LAYOUT = 1  # an input is not an aligned array of its layout, or is written but read-only
    OVERLAP = 2  # an input that is written shares memory with another
    CHECK_FAILED = 3
    OP_FAILED = 4  # an index out of range, or a call that raised
