"""Expressions, whose constructors fold constants and gather like terms and factors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from wengert._core.shapes import Array, Shape

# A float is a decimal that the user wrote, or a number with no exact form.
Number = Fraction | float

HALF = Fraction(1, 2)


@dataclass(frozen=True)
class Expr:
    """`head` is "number", "name", one of Python's operators, or the name of a function.

    `detail` is the number, the name, or a function's further arguments as pairs. A product has
    its coefficient first. The value may lack dims of the tensor that it stands for, and broadcast.
    """

    head: str
    args: tuple[Expr, ...]
    detail: Any
    compute: Callable[..., Any] = field(compare=False, repr=False)

    @functools.cached_property
    def value(self) -> Array:
        return np.asarray(self.compute(*[arg.value for arg in self.args]))

    @functools.cached_property
    def shape(self) -> Shape:
        if self.head in ("+", "*", "**"):
            return np.broadcast_shapes(*[arg.shape for arg in self.args])
        return self.value.shape

    @functools.cached_property
    def length(self) -> int:
        return 1 + sum(arg.length for arg in self.args)

    @property
    def is_number(self) -> bool:
        return self.head == "number"

    @property
    def is_single(self) -> bool:
        return math.prod(self.shape) == 1

    @property
    def is_constant(self) -> bool:
        return all(part.head != "name" for part in self.parts())

    def parts(self) -> Iterator[Expr]:
        yield self
        for arg in self.args:
            yield from arg.parts()


def number(value: Number | int) -> Expr:
    exact = Fraction(value) if -1e6 < value < 1e6 and (16 * value) % 1 == 0 else value
    return Expr("number", (), exact, lambda: float(value))


ZERO, ONE = number(0), number(1)
PI = Expr("pi", (), (), lambda: math.pi)


def name(text: str, value: Array) -> Expr:
    return Expr("name", (), text, lambda: value)


def call(head: str, compute: Callable[..., Any], *args: Expr, **keywords: Any) -> Expr:
    return Expr(head, args, tuple(keywords.items()), compute)


def _real(value: Array) -> Array:
    """Masks and counts take part in arithmetic as floats."""
    return value if value.dtype.kind in "fc" else value.astype(np.float64)


def _folding(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: functools.reduce(function, map(_real, values))


def factors_of(x: Expr) -> tuple[Number, tuple[Expr, ...]]:
    """The coefficient, and the other factors."""
    parts = x.args if x.head == "*" else (x,)
    return (parts[0].detail, parts[1:]) if parts[0].is_number else (Fraction(1), parts)


def base_and_exponent(x: Expr) -> tuple[Expr, Expr]:
    return (x.args[0], x.args[1]) if x.head == "**" else (x, ONE)


def negative(x: Expr) -> Expr:
    return multiply(number(-1), x)


def subtract(a: Expr, b: Expr) -> Expr:
    return add(a, negative(b))


def divide(a: Expr, b: Expr) -> Expr:
    return multiply(a, power(b, number(-1)))


def add(*terms: Expr) -> Expr:
    weights: dict[tuple[Expr, ...], Number] = {}
    for term in terms:
        for part in term.args if term.head == "+" else (term,):
            coefficient, factors = factors_of(part)
            weights[factors] = weights.get(factors, 0) + coefficient
    weights = {factors: weight for factors, weight in weights.items() if weight != 0}
    parts = [multiply(number(weight), *factors) for factors, weight in weights.items()]
    if len(parts) < 2:
        return parts[0] if parts else ZERO

    # What all terms share goes in front: (p - y)/n, and not p/n - y/n.
    sizes = {max(weight, -weight) for weight in weights.values()}
    shared = [f for f in next(iter(weights)) if all(f in factors for factors in weights)]
    if len(sizes) == 1 and (size := sizes.pop()) != 1 and math.isfinite(size):
        shared.append(number(size))
    if shared:
        common = multiply(*shared)
        return multiply(common, add(*[divide(part, common) for part in parts]))

    signs = [weight > 0 for weight in weights.values()]
    if not any(signs):
        return _product(-1, [add(*map(negative, parts))])
    is_one_plus_power = parts[-1] == ONE and parts[0].head == "**"
    parts.insert(0, parts.pop(-1 if is_one_plus_power else signs.index(True)))
    return Expr("+", tuple(parts), (), _folding(operator.add))


def multiply(*factors: Expr) -> Expr:
    coefficient: Number = Fraction(1)
    exponents: dict[Expr, Expr] = {}
    for factor in factors:
        scale, parts = factors_of(factor)
        coefficient *= scale
        for base, exponent in map(base_and_exponent, parts):
            exponents[base] = add(exponents[base], exponent) if base in exponents else exponent
    _join_roots(exponents)
    powers = [power(base, exponent) for base, exponent in exponents.items() if exponent != ZERO]
    if any(each.head in ("*", "number") for each in powers):
        return multiply(number(coefficient), *powers)
    if coefficient < 0:  # b - a, and not -(a - b)
        for place, each in enumerate(powers):
            if each.head == "+" and any(factors_of(term)[0] < 0 for term in each.args):
                coefficient, powers[place] = -coefficient, add(*map(negative, each.args))
                break
    return _product(coefficient, sorted(powers, key=_place_in_product))


def _join_roots(exponents: dict[Expr, Expr]) -> None:
    """√(x - 1)·√(x + 1) becomes √(x² - 1)."""
    for base, exponent in list(exponents.items()):
        if base.head == "+" and len(base.args) == 2 and exponent in (number(0.5), number(-0.5)):
            other = subtract(*base.args)
            if base in exponents and exponents.get(other) == exponent:
                del exponents[base], exponents[other]
                exponents[subtract(*[power(term, number(2)) for term in base.args])] = exponent


def _product(coefficient: Number, factors: list[Expr]) -> Expr:
    if coefficient == 0 or not factors:
        return number(coefficient)
    if coefficient != 1:
        factors = [number(coefficient), *factors]
    if len(factors) == 1:
        return factors[0]
    return Expr("*", tuple(factors), (), _folding(operator.mul))


def _place_in_product(factor: Expr) -> int:
    """As in 2π·x·sin(x)·(1 - x)·ln 2."""
    base = base_and_exponent(factor)[0]
    if factor.is_constant:
        return 4 if base.head == "log" else 0
    return 1 if base.head == "name" else 3 if base.head == "+" else 2


def power(base: Expr, exponent: Expr) -> Expr:
    if exponent == ZERO or base == ONE:
        return ONE
    if exponent == ONE:
        return base
    if base.is_number and base.detail == math.e:
        return call("exp", np.exp, exponent)
    if exponent.is_number and exponent.detail % 1 == 0:
        if base.is_number and abs(exponent.detail) < 16 and 1e-9 < abs(base.detail) < 1e9:
            return number(base.detail ** int(exponent.detail))
        if base.head == "*":
            return multiply(*[power(factor, exponent) for factor in base.args])
        if base.head == "**":
            return power(base.args[0], multiply(base.args[1], exponent))
        if base.head == "abs" and exponent.detail % 2 == 0 and np.isrealobj(base.args[0].value):
            return power(base.args[0], exponent)
    return Expr("**", (base, exponent), (), _folding(np.power))


def square_root(x: Expr) -> Expr:
    return power(x, number(HALF))


def logarithm(x: Expr) -> Expr:
    if x.is_number and x.detail in (1, math.e):
        return ZERO if x.detail == 1 else ONE
    return call("log", np.log, x)


_KNOWN = [
    logarithm(number(2)),
    logarithm(number(10)),
    PI,
    square_root(PI),
    square_root(multiply(number(2), PI)),
]


def constant(value: float, precision: float = 1e-15) -> Expr:
    """A number by its name, if it is a simple fraction of a known one: 1.128379 is 2/√π."""

    def fraction(x: float, largest: int) -> Fraction | None:
        near = Fraction(x).limit_denominator(largest)
        is_close = abs(x - near) <= 4 * precision * abs(x)
        return near if is_close and abs(near.numerator) <= largest else None

    if not 1e-9 < abs(value) < 1e9:
        return number(value)
    if abs(value - (decimal := float(f"{value:.3g}"))) <= precision * abs(value):
        return number(decimal)
    if abs(value - math.e) <= precision * math.e:
        return number(math.e)
    if (simple := fraction(value, 24) or _unit_fraction(value, precision)) is not None:
        return number(simple)
    for known in _KNOWN:
        for form in (known, power(known, number(-1))):
            if (share := fraction(value / float(form.value), 4)) is not None:
                return multiply(number(share), form)
    for exponent in (HALF, -HALF):
        square = abs(value) ** float(1 / exponent)
        if 1 < square < 5000 and abs(square - round(square)) <= 8 * precision * square:
            root = power(number(round(square)), number(exponent))
            return root if value > 0 else negative(root)
    return number(value)


def _unit_fraction(value: float, precision: float) -> Fraction | None:
    count = round(1 / value)
    is_exact = 0 < abs(count) < 1e5 and abs(count * value - 1) <= 4 * precision
    return Fraction(1, count) if is_exact else None
