"""Pairing the values of two graphs, and fitting the numbers in which they differ to the length."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.ir import Opcode, Value

_INVERSES = {Opcode.MUL: operator.truediv, Opcode.DIV: operator.mul}
_LARGEST_CONSTANT = 50  # in the ops that compute it


class Mismatch(Exception):
    """The two recordings differ in a way that their lengths do not explain."""


def require(condition: object) -> None:
    if not condition:
        raise Mismatch


def quotient(a: int, b: int) -> int:
    require(b > 0 and a % b == 0)
    return a // b


class Affine(NamedTuple):
    """An integer that depends on the length."""

    slope: int
    intercept: int

    def at(self, length: int) -> int:
        return self.slope * length + self.intercept


def evaluated(numbers: Any, length: int) -> Any:
    """Nested tuples, with ints in place of the `Affine`s."""
    if type(numbers) is Affine:
        return numbers.at(length)
    return tuple([evaluated(each, length) for each in numbers])


class Count(NamedTuple):
    """A number that is `factor` times a count of elements, or divided by that."""

    factor: float
    elements: Affine
    op: Opcode


class Match:
    """`twins` gives, for each value of the second graph, that of the first."""

    def __init__(self, first: Sequence[Value], second: Sequence[Value]) -> None:
        self.twins = _paired(first, second)
        lengths = [
            (twin.params_as(ir.Loop).length, value.params.length)
            for value, twin in self.twins.items()
            if isinstance(value.params, ir.Loop)
        ]
        found = [(a, b) for a, b in lengths if a and b and a != b]
        require(found)
        self.lengths = found[0]
        self.shapes: dict[Value, tuple[Affine, ...]] = {
            value: self.fit(twin.shape, value.shape) for value, twin in self.twins.items()
        }
        self._counts = self._find_counts()

    def fit(self, first: Any, second: Any) -> Any:
        """The `Affine` for two ints, or the like for two nested tuples of them."""
        if isinstance(second, tuple):
            require(isinstance(first, tuple) and len(first) == len(second))
            return tuple(map(self.fit, first, second))
        require(not isinstance(first, tuple))
        slope, rest = divmod(second - first, self.lengths[1] - self.lengths[0])
        require(slope >= 0 and not rest)
        return Affine(slope, second - slope * self.lengths[1])

    def _find_counts(self) -> list[Affine]:
        """The extents that vary, and the degrees of freedom of a variance over them."""
        counts = [extent for shape in self.shapes.values() for extent in shape]
        for value, twin in self.twins.items():
            if value.op is Opcode.SUM:
                axes = value.params_as(ir.Axes).axes
                sizes = [math.prod(x.inputs[0].shape[a] for a in axes) for x in (twin, value)]
                counts.append(self.fit(sizes[0] - 1, sizes[1] - 1))
        return list({Fraction(x.intercept, x.slope): x for x in counts if x.slope}.values())

    def count_in(self, constant: Value) -> Count:
        """What a number is that differs between the graphs, such as the divisor of a mean."""
        numbers = [getattr(each, "exact", None) for each in (self.twins[constant], constant)]
        require(all(isinstance(each, (int, float)) for each in numbers))
        found = []
        for count in self._counts:
            sizes = [count.at(length) for length in self.lengths]
            for op, inverse in _INVERSES.items() if min(sizes) > 0 else ():
                a, b = map(inverse, numbers, sizes)
                if math.isclose(a, b, rel_tol=1e-15):
                    found.append(Count(b, count, op))
        require(len(found) == 1)
        return found[0]


def _paired(first: Sequence[Value], second: Sequence[Value]) -> dict[Value, Value]:
    """By their places behind the roots. Each value comes after its inputs."""
    require(len(first) == len(second))
    twins: dict[Value, Value] = {}
    pending = list(zip(first, second, strict=True))
    while pending:
        twin, value = pending.pop()
        if value in twins:
            require(twins[value] is twin or _are_alike(twins[value], twin))
            continue
        require(
            (twin.op, twin.dtype, len(twin.inputs)) == (value.op, value.dtype, len(value.inputs))
        )
        twins[value] = twin
        pending += zip(twin.inputs, value.inputs, strict=True)
    return dict(sorted(twins.items(), key=lambda pair: pair[0].serial))


def _are_alike(first: Value, second: Value) -> bool:
    """One graph may share a constant where the other has copies of it."""
    pairs = [(first, second)]
    for a, b in pairs:  # grows as it goes
        is_same = (a.op, a.shape, len(a.inputs)) == (b.op, b.shape, len(b.inputs))
        if len(pairs) > _LARGEST_CONSTANT or not (is_same and has_same_params(a, b)):
            return False
        pairs += [(x, y) for x, y in zip(a.inputs, b.inputs, strict=True) if x is not y]
    return True


def has_same_params(a: Value, b: Value) -> bool:
    first, second = a.params, b.params
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        # A number that depends on the length may round to the same float32 at two of them.
        exact = [repr(getattr(each, "exact", None)) for each in (a, b)]
        return (first.shape, first.tobytes(), exact[0]) == (
            second.shape,
            second.tobytes(),
            exact[1],
        )
    if isinstance(first, ir.Call) and isinstance(second, ir.Call):
        return (first.name, first.meaning) == (second.name, second.meaning)
    if isinstance(first, ir.CustomCall) and isinstance(second, ir.CustomCall):
        return (first.name, first.generator, first.axis) == (
            second.name,
            second.generator,
            second.axis,
        )
    if isinstance(first, ir.Loop) and isinstance(second, ir.Loop):
        twins = _paired(first.body.roots(), second.body.roots())
        is_same_body = all(x.shape == y.shape and has_same_params(x, y) for x, y in twins.items())
        return is_same_body and first._replace(body=second.body, length=second.length) == second
    return first == second
