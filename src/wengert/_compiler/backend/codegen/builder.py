"""Writes one function of LLVM IR as text, which is many times faster than building objects."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from wengert._compiler.ir import DType

# Every function has this signature. `words` are its arguments, and it returns an `ir.Status`.
# Only a function that holds several kernels reads `case`, which chooses one.
SIGNATURE = "(ptr %words, ptr %arrays, i64 %case)"
WORD_BYTES = 8
FLOAT_TYPES = {"float": np.float32, "double": np.float64}
_INTRINSIC_SUFFIXES = {"float": "f32", "double": "f64"}
_LOCAL_NAME, _LABEL = re.compile("%(?!words|arrays)"), re.compile(r"^(?=\w+:)", re.MULTILINE)


class FunctionBody(NamedTuple):
    text: str
    declarations: frozenset[str]


def register_type(dtype: DType) -> str:
    """Numbers that the backend cannot compute with are integers of the same size."""
    if dtype.kind == "b":
        return "i1"
    return {"f": "float", "d": "double"}.get(dtype.char) or f"i{8 * dtype.itemsize}"


class Term:
    """A scalar or vector in a register. Operators emit instructions; integers are signed."""

    __slots__ = ("code", "element", "lanes", "name", "type")

    def __init__(self, code: Code, element: str, lanes: int, name: str) -> None:
        self.code = code
        self.element = element
        self.lanes = lanes
        self.type = element if lanes == 1 else f"<{lanes} x {element}>"
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def is_float(self) -> bool:
        return self.element in FLOAT_TYPES

    def like(self, other: Term | float) -> Term:
        if isinstance(other, Term):
            return other
        return self.code.literal(self.element, self.lanes, other)

    def binary(self, instruction: str, other: Term | float) -> Term:
        text = f"{instruction} {self.type} {self.name}, {self.like(other).name}"
        return self.code.let(self.element, self.lanes, text)

    def compare(self, predicate: str, other: Term | float) -> Term:
        instruction = "fcmp" if self.is_float else "icmp"
        text = f"{instruction} {predicate} {self}, {self.like(other).name}"
        return self.code.let("i1", self.lanes, text)

    def select(self, chosen: Term, otherwise: Term | float) -> Term:
        text = f"select {self}, {chosen}, {chosen.like(otherwise)}"
        return self.code.let(chosen.element, self.lanes, text)

    def convert(self, instruction: str, element: str) -> Term:
        if element == self.element:
            return self
        result = element if self.lanes == 1 else f"<{self.lanes} x {element}>"
        return self.code.let(element, self.lanes, f"{instruction} {self} to {result}")

    def convert_saturating(self, element: str) -> Term:
        """A float as the nearest signed integer toward zero that fits. NaN gives 0."""
        result = Term(self.code, element, self.lanes, "")
        function = f"{result.type} @llvm.fptosi.sat.{result._suffix()}.{self._suffix()}"
        self.code.declarations.add(f"declare {function}({self.type})")
        return self.code.let(element, self.lanes, f"call {function}({self})")

    def intrinsic(self, name: str, *others: Term | float) -> Term:
        return self.call(f"llvm.{name}.{self._suffix()}", *others)

    def _suffix(self) -> str:
        """The type, as the names of intrinsics spell it."""
        width = "" if self.lanes == 1 else f"v{self.lanes}"
        return width + _INTRINSIC_SUFFIXES.get(self.element, self.element)

    def call(self, function: str, *others: Term | float) -> Term:
        types = ", ".join([self.type] * (1 + len(others)))
        self.code.declarations.add(f"declare {self.type} @{function}({types})")
        arguments = ", ".join(str(self.like(term)) for term in (self, *others))
        return self.code.let(self.element, self.lanes, f"call {self.type} @{function}({arguments})")

    def multiply_add(self, factor: Term | float, addend: Term | float) -> Term:
        """Fused where the CPU can."""
        return self.intrinsic("fmuladd", factor, addend)

    def lane(self, lane: Term | int) -> Term:
        if self.lanes == 1:
            return self
        return self.code.let(self.element, 1, f"extractelement {self}, {self.code.integer(lane)}")

    def with_lane(self, lane: Term | int, scalar: Term) -> Term:
        if self.lanes == 1:
            return scalar
        text = f"insertelement {self}, {scalar}, {self.code.integer(lane)}"
        return self.code.let(self.element, self.lanes, text)

    def shuffle(self, lanes: Sequence[int], other: Term | float = 0) -> Term:
        """Lanes are numbered through this vector and on through the other."""
        if len(lanes) == 1:
            return self.lane(lanes[0])
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {self}, {self.like(other)}, <{len(lanes)} x i32> <{mask}>"
        return self.code.let(self.element, len(lanes), text)

    def splat(self, lanes: int) -> Term:
        if lanes == 1:
            return self
        vector = Term(self.code, self.element, lanes, "poison")
        return vector.with_lane(0, self).shuffle([0] * lanes)

    def resized(self, lanes: int, keep: int, padding: float = 0) -> Term:
        """The first `keep` lanes, padded to `lanes`."""
        if lanes == keep == self.lanes:
            return self
        if self.lanes == 1:
            return self.code.literal(self.element, lanes, padding).with_lane(0, self)
        return self.shuffle([*range(keep), *[self.lanes] * (lanes - keep)], padding)

    def __add__(self, other: Term | float) -> Term:
        return self.binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self.binary("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Term | float) -> Term:
        return self.binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.binary("fdiv", other)

    def __neg__(self) -> Term:
        if self.is_float:
            return self.code.let(self.element, self.lanes, f"fneg {self}")
        return self.like(0) - self

    def __and__(self, other: Term | int) -> Term:
        return self.binary("and", other)

    def __or__(self, other: Term | int) -> Term:
        return self.binary("or", other)

    def __xor__(self, other: Term | int) -> Term:
        return self.binary("xor", other)

    def __invert__(self) -> Term:
        return self ^ -1

    def __lshift__(self, other: int) -> Term:
        return self.binary("shl", other)

    def __lt__(self, other: Term | float) -> Term:
        return self.compare("olt" if self.is_float else "slt", other)

    def __gt__(self, other: Term | float) -> Term:
        return self.compare("ogt" if self.is_float else "sgt", other)

    def blocks_of(self, size: int) -> Term:
        """How many blocks cover this count."""
        return (self + (size - 1)).binary("udiv", size)

    def at_most(self, limit: Term | float) -> Term:
        """NaN stays."""
        return (self > limit).select(self.like(limit), self)

    def at_least(self, limit: Term | float) -> Term:
        return (self < limit).select(self.like(limit), self)


class Variable:
    """A term that a loop or a branch may replace."""

    def __init__(self, value: Term) -> None:
        self.value = value


class Code:
    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self._block = "entry"
        self._exits: dict[str, str] = {}  # the block for each early return, by what it returns

    def finish(self, result: Term | int = 0) -> FunctionBody:
        self.lines.append(f"ret {self.integer(result)}")
        return FunctionBody("\n".join(self.lines), frozenset(self.declarations))

    def let(self, element: str, lanes: int, instruction: str) -> Term:
        name = f"%{len(self.lines)}"  # numbers are parsed faster than names
        self.lines.append(f"{name} = {instruction}")
        return Term(self, element, lanes, name)

    def literal(self, element: str, lanes: int, number: float) -> Term:
        if element in FLOAT_TYPES:
            # LLVM wants the bits of the equal double, also for a float.
            text = "0x" + struct.pack(">d", FLOAT_TYPES[element](number)).hex()
        else:
            text = str(int(number))
        return Term(self, element, lanes, text if lanes == 1 else f"splat ({element} {text})")

    def integer(self, number: Term | int) -> Term:
        return number if isinstance(number, Term) else self.literal("i64", 1, number)

    def lane_numbers(self, lanes: int) -> Term:
        return Term(self, "i32", lanes, f"<{', '.join(f'i32 {lane}' for lane in range(lanes))}>")

    def argument(self, name: str) -> Term:
        return Term(self, "ptr", 1, f"%{name}")

    def word(self, position: int, element: str = "i64") -> Term:
        return self.load_field(self.argument("words"), position, element)

    def field(self, record: Term, position: Term | int) -> Term:
        """The address of one word of a record."""
        return self.advance(record, position, WORD_BYTES)

    def load_field(self, record: Term, position: Term | int, element: str = "i64") -> Term:
        return self.load(self.field(record, position), element)

    def advance(self, pointer: Term, steps: Term | int, step_bytes: int = 1) -> Term:
        if steps == 0 or step_bytes == 0:
            return pointer
        if not isinstance(steps, Term):
            return self.let("ptr", 1, f"getelementptr i8, {pointer}, i64 {steps * step_bytes}")
        if step_bytes < 0:
            steps, step_bytes = -steps, -step_bytes
        return self.let("ptr", 1, f"getelementptr [{step_bytes} x i8], {pointer}, {steps}")

    def rows(self, first: Term, step_bytes: Term, count: int) -> list[Term]:
        pointers = [first]
        while len(pointers) < count:
            pointers.append(self.advance(pointers[-1], step_bytes))
        return pointers

    def load(self, pointer: Term, element: str, lanes: int = 1) -> Term:
        if element == "i1":
            return self.load(pointer, "i8", lanes).compare("ne", 0)
        loaded = element if lanes == 1 else f"<{lanes} x {element}>"
        return self.let(element, lanes, f"load {loaded}, {pointer}, align {_alignment(element)}")

    def store(self, pointer: Term, value: Term) -> None:
        if value.element == "i1":
            value = value.convert("zext", "i8")
        self.lines.append(f"store {value}, {pointer}, align {_alignment(value.element)}")

    def call(self, function: Term, element: str, *arguments: Term) -> Term:
        listed = ", ".join(map(str, arguments))
        return self.let(element, 1, f"call {element} {function.name}({listed})")

    def call_void(self, function: Term, *arguments: Term) -> None:
        self.lines.append(f"call void {function.name}({', '.join(map(str, arguments))})")

    def _label(self, prefix: str) -> str:
        return f"{prefix}{len(self.lines)}"

    def _enter(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self._block = block

    def return_unless(self, condition: Term, status: Term | int) -> None:
        """Each block costs LLVM time, so equal returns share one."""
        value, new, passed = str(self.integer(status)), self._label("failed"), self._label("passed")
        failed = self._exits.setdefault(value, new)
        self.lines.append(f"br {condition}, label %{passed}, label %{failed}")
        if failed == new:
            self.lines.append(f"{failed}:\nret {value}")
        self._enter(passed)

    @contextmanager
    def only_if(
        self, condition: Term, variables: Sequence[Variable] = (), is_rare: bool = False
    ) -> Iterator[None]:
        before, then, after = self._block, self._label("then"), self._label("after")
        skipped = [variable.value for variable in variables]
        odds = ', !prof !{!"branch_weights", i32 1, i32 10000}' if is_rare else ""
        self.lines.append(f"br {condition}, label %{then}, label %{after}{odds}")
        self._enter(then)
        yield
        last = self._block
        self.lines.append(f"br label %{after}")
        self._enter(after)
        for variable, old in zip(variables, skipped, strict=True):
            merge = f"phi {old.type} [{old.name}, %{before}], [{variable.value.name}, %{last}]"
            variable.value = self.let(old.element, old.lanes, merge)

    @contextmanager
    def loop(
        self, trips: Term | int | Callable[[], Term], variables: Sequence[Variable] = ()
    ) -> Iterator[Term]:
        """Counts from 0. The body runs at least once. A function says whether to run it again."""
        before, body, after = self._block, self._label("loop"), self._label("done")
        self.lines.append(f"br label %{body}")
        self._enter(body)
        counter, first_line = Variable(self.integer(0)), len(self.lines)
        variables = [counter, *variables]
        for variable in variables:
            old = variable.value
            merge = f"phi {old.type} [{old.name}, %{before}]"
            variable.value = self.let(old.element, old.lanes, merge)
        yield counter.value
        counter.value = counter.value.binary("add nuw nsw", 1)
        again = trips() if callable(trips) else counter.value.compare("ne", trips)
        for line, variable in enumerate(variables, first_line):
            self.lines[line] += f", [{variable.value.name}, %{self._block}]"
        self.lines.append(f"br {again}, label %{body}, label %{after}")
        self._enter(after)

    @contextmanager
    def loop_while(self, condition: Callable[[], Term]) -> Iterator[None]:
        test, body, after = self._label("test"), self._label("while"), self._label("ended")
        self.lines.append(f"br label %{test}")
        self._enter(test)
        self.lines.append(f"br {condition()}, label %{body}, label %{after}")
        self._enter(body)
        yield
        self.lines.append(f"br label %{test}")
        self._enter(after)

    @contextmanager
    def tiles(self, extent: Term, size: int) -> Iterator[Term]:
        """Loops over the starts of tiles. The last is moved back to end with the extent."""
        with self.loop(extent.blocks_of(size)) as tile:
            yield (tile * size).at_most(extent - size)

    @contextmanager
    def loop_if_any(self, trips: Term, variables: Sequence[Variable] = ()) -> Iterator[Term]:
        with self.only_if(trips > 0, variables), self.loop(trips, variables) as counter:
            yield counter


def switch(bodies: Sequence[FunctionBody]) -> FunctionBody:
    """One function that runs the body with the number `case`."""
    if len(bodies) == 1:
        return bodies[0]
    cases = " ".join(f"i64 {case}, label %k{case}.entry" for case in range(len(bodies)))
    texts = [f"switch i64 %case, label %never [{cases}]\nnever:\nunreachable"]
    for case, body in enumerate(bodies):
        text = _LOCAL_NAME.sub(f"%k{case}.", body.text)
        texts.append(_LABEL.sub(f"k{case}.", text))
    declarations = frozenset[str]().union(*(body.declarations for body in bodies))
    return FunctionBody("\n".join(texts), declarations)


def _alignment(element: str) -> int:
    """Integers may stand for complex numbers, which NumPy aligns only to half their size."""
    return {"float": 4, "double": 8, "ptr": 8, "i8": 1, "i16": 2}.get(element, 4)
