"""Writes an expression in Python's syntax, as a textbook would, or in LaTeX."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from wengert._explain.formulas import algebra
from wengert._explain.formulas.algebra import HALF, Expr, base_and_exponent, factors_of
from wengert._explain.formulas.primitives import OPPOSITES
from wengert._explain.text import latex
from wengert._explain.text.numbers import show_number, superscript
from wengert._explain.text.symbols import ATOM, COMPARISON, POWER, PRODUCT, SUM, Symbol


class Python:
    """`names` replaces the text of some names."""

    OVER = " / "

    def __init__(self, names: Mapping[str, Symbol] | None = None) -> None:
        self._names = names or {}

    def write(self, x: Expr) -> Symbol:
        if x.head == "name":
            return self._names.get(x.detail) or self.name(x.detail)
        if x.head == "+":
            return self._sum(x)
        if x.head in ("number", "*", "**"):
            return self._product(x)
        if x.head in OPPOSITES or x.head == "|":
            return self.condition(x)
        return self.call(x)

    def text(self, x: Expr) -> str:
        return self.write(x).text

    def within(self, x: Expr, precedence: int) -> str:
        return self._enclosed(self.write(x), precedence)

    def _enclosed(self, symbol: Symbol, precedence: int) -> str:
        return symbol.text if symbol.precedence >= precedence else self.bracket(symbol.text)

    def factor(self, x: Expr) -> str:
        """`x` as it stands in a product."""
        symbol = self.write(x)
        return self._enclosed(symbol, POWER if "/" in symbol.text else PRODUCT)

    def _sum(self, x: Expr) -> Symbol:
        text = self.within(x.args[0], SUM)
        for term in x.args[1:]:
            if factors_of(term)[0] < 0:
                text += " - " + self.within(algebra.negative(term), PRODUCT)
            else:
                text += " + " + self.within(term, PRODUCT)
        return Symbol(text, SUM)

    def _product(self, x: Expr) -> Symbol:
        coefficient, factors = factors_of(x)
        above, below = [], []
        top, bottom = max(coefficient, -coefficient), 1
        if isinstance(top, Fraction):
            top, bottom = Fraction(top.numerator), top.denominator
        for base, exponent in map(base_and_exponent, factors):
            if exponent.is_number and exponent.detail < 0:
                below.append((base, algebra.negative(exponent)))
            else:
                above.append((base, exponent))
        if top != 1 or not above:
            above.insert(0, (algebra.number(top), algebra.ONE))
        if bottom != 1:
            below.insert(0, (algebra.number(bottom), algebra.ONE))
        symbol = self.fraction(above, below) if below else self.factors(above)
        if coefficient < 0:
            return Symbol("-" + self._enclosed(symbol, PRODUCT), SUM)
        return symbol

    def factors(self, powers: list[tuple[Expr, Expr]]) -> Symbol:
        symbols = [self._factor(base, exponent) for base, exponent in powers]
        if len(symbols) == 1:
            return symbols[0]
        texts = [self._enclosed(symbol, POWER) for symbol in symbols]
        are_tensors = [not (base.is_single and exponent.is_single) for base, exponent in powers]
        if powers[-1][0].head in ("@", "outer") and not any(are_tensors[:-1]):
            texts[-1] = symbols[-1].text  # a number times a matrix product needs no brackets
        text = texts[0]
        for place in range(1, len(powers)):
            is_elementwise = are_tensors[place] and any(are_tensors[:place])
            is_coefficient = powers[place - 1][0].is_number and powers[place - 1][1] == algebra.ONE
            text += self.times(is_coefficient, is_elementwise, texts[place]) + texts[place]
        return Symbol(text, PRODUCT)

    def _factor(self, base: Expr, exponent: Expr) -> Symbol:
        if exponent == algebra.ONE:
            return self.number(float(base.detail)) if base.is_number else self.write(base)
        if exponent.is_number and exponent.detail == HALF:
            return self.root(base)
        return self.power(base, exponent)

    def fraction(self, above: list[tuple[Expr, Expr]], below: list[tuple[Expr, Expr]]) -> Symbol:
        top, bottom = self._enclosed(self.factors(above), PRODUCT), self.factors(below)
        return Symbol(top + self.OVER + self._enclosed(bottom, POWER), PRODUCT)

    # The notations differ in what follows.

    def name(self, text: str) -> Symbol:
        return Symbol(text)

    def number(self, value: float) -> Symbol:
        return Symbol(show_number(value).replace("NaN", "nan"))

    def bracket(self, text: str) -> str:
        return f"({text})"

    def times(self, is_coefficient: bool, is_elementwise: bool, after: str) -> str:
        return " * "

    def root(self, x: Expr) -> Symbol:
        return Symbol(f"sqrt({self.text(x)})")

    def power(self, base: Expr, exponent: Expr) -> Symbol:
        return Symbol(f"{self.within(base, ATOM)} ** {self._exponent(exponent)}", POWER)

    def _exponent(self, x: Expr) -> str:
        return self.number(float(x.detail)).text if x.is_number else self.within(x, ATOM)

    def condition(self, x: Expr) -> Symbol:
        left, right = (self.within(arg, SUM) for arg in x.args)
        return Symbol(f"{left} {x.head} {right}", COMPARISON)

    def call(self, x: Expr) -> Symbol:
        keywords = dict(x.detail)
        if x.head == "pi":
            return Symbol("pi")
        if x.head == "@":
            return Symbol(
                f"{self.within(x.args[0], PRODUCT)} @ {self.within(x.args[1], POWER)}", PRODUCT
            )
        if x.head in ("getitem", "permute", "reshape", "expand"):
            return Symbol(self.within(x.args[0], ATOM) + _postfix(x, keywords))
        return Symbol(f"{x.head}({', '.join([*map(self.text, x.args), *_settings(keywords)])})")


def _settings(keywords: Mapping[str, Any]) -> list[str]:
    return [f"{keyword}={value}" for keyword, value in keywords.items()]


def _is_transpose(x: Expr) -> bool:
    rank = len(x.shape)
    return x.head == "permute" and x.detail[0][1] == (*range(rank - 2), rank - 1, rank - 2)


def _postfix(x: Expr, keywords: Mapping[str, Any]) -> str:
    if x.head == "getitem":
        return str(keywords["key"])
    if _is_transpose(x):
        return ".T" if len(x.shape) == 2 else ".mT"
    if x.head == "reshape" and x.shape == (*x.args[0].shape, 1):
        return "[:, None]" if len(x.shape) == 2 else "[..., None]"
    (sizes,) = keywords.values()
    return f".{x.head}({', '.join(map(str, sizes)) or '()'})"


class Textbook(Python):
    """One line of plain text, such as 1/√(1-x²) or Wᵀ·grad."""

    SIGNS: Mapping[str, str] = {">=": "≥", "<=": "≤", "==": "=", "!=": "≠", "|": "or"}
    FUNCTIONS: Mapping[str, str] = {
        "log": "ln",
        "sigmoid": "σ",
        "maximum": "max",
        "minimum": "min",
        "amax": "max",
        "amin": "min",
        "digamma": "ψ",
        "ndtr": "Φ",
    }
    DOT, HADAMARD, TRANSPOSE, INVERSE, PI = "·", " ⊙ ", "ᵀ", "⁻¹", "π"
    OVER = "/"

    def name(self, text: str) -> Symbol:
        return Symbol(f"({text})" if text[:1].isdigit() else text)  # as 0.weight does

    def times(self, is_coefficient: bool, is_elementwise: bool, after: str) -> str:
        if is_elementwise:
            return self.HADAMARD
        if after.startswith("ln "):
            return " "
        # 2x and 2√x, but 2·loss, and not 2e1
        is_letter = re.match(r"[(√]|(?!e\d)[^\W\d_](?![A-Za-z_])", after)
        return "" if is_coefficient and is_letter else self.DOT

    def root(self, x: Expr) -> Symbol:
        return Symbol("√" + self._tight(x), POWER)

    def _tight(self, x: Expr) -> str:
        text = self.within(x, ATOM)
        return text.replace(" ", "") if text.count(" ") == 2 and x.head == "+" else text

    def power(self, base: Expr, exponent: Expr) -> Symbol:
        if not (exponent.is_number and exponent.detail % 1 == 0 and exponent.detail < 1000):
            is_decimal = exponent.is_number and isinstance(exponent.detail, float)
            raised = self._exponent(exponent) if is_decimal else self._tight(exponent)
            return Symbol(f"{self.within(base, ATOM)}^{raised}", POWER)
        raised = superscript(int(exponent.detail))
        if re.fullmatch("(sin|cos|tan)h?", base.head):
            return Symbol(f"{base.head}{raised}({self.text(base.args[0])})", POWER)
        return Symbol(self.within(base, ATOM) + raised, POWER)

    def condition(self, x: Expr) -> Symbol:
        """Iverson's bracket, which is 1 where it holds and 0 elsewhere."""
        left, right = (self.within(arg, SUM) for arg in x.args)
        return Symbol(f"[{left} {self.SIGNS.get(x.head, x.head)} {right}]")

    def call(self, x: Expr) -> Symbol:
        if x.head == "pi":
            return Symbol(self.PI)
        first = x.args[0]
        if x.head in ("@", "outer"):
            left = self.within(first, PRODUCT if first.head == "@" else POWER)
            if x.head == "@" and len(first.shape) == 1:
                return self._row_times(x)
            right = self._marked(x.args[1], self.TRANSPOSE) if x.head == "outer" else None
            return Symbol(left + self.DOT + (right or self.within(x.args[1], POWER)), PRODUCT)
        if _is_transpose(x) or x.head == "inverse":
            mark = self.INVERSE if x.head == "inverse" else self.TRANSPOSE
            return Symbol(self._marked(first, mark), POWER)
        if x.head == "abs":
            return Symbol(f"|{self.text(first)}|")
        if x.head == "log" and first.is_number:
            return Symbol(f"{self.function('ln')} {self.within(first, ATOM)}", POWER)
        keywords = {keyword: value for keyword, value in x.detail if keyword != "keepdim"}
        if x.head in ("getitem", "permute", "reshape", "expand"):
            return Symbol(self.within(first, ATOM) + self.code(_postfix(x, keywords)))
        arguments = ", ".join([*map(self.text, x.args), *map(self.code, _settings(keywords))])
        return Symbol(self.function(self.FUNCTIONS.get(x.head, x.head)) + self.bracket(arguments))

    def _row_times(self, x: Expr) -> Symbol:
        """A textbook's vectors are columns, so `grad @ W` is Wᵀ·grad."""
        vector, other = x.args
        if _is_transpose(other):
            left = self.within(other.args[0], POWER)
        else:
            left = self._marked(other, self.TRANSPOSE)
        return Symbol(left + self.DOT + self.within(vector, POWER), PRODUCT)

    def _marked(self, x: Expr, mark: str) -> str:
        return self.within(x, ATOM) + mark

    def function(self, name: str) -> str:
        return name

    def code(self, text: str) -> str:
        return text


class Latex(Textbook):
    SIGNS: Mapping[str, str] = {
        ">=": r"\geq",
        "<=": r"\leq",
        "==": "=",
        "!=": r"\neq",
        "|": r"\lor",
    }
    DOT, HADAMARD, TRANSPOSE, INVERSE, PI = r" \cdot ", r" \odot ", r"^\top", "^{-1}", r"\pi"

    def name(self, text: str) -> Symbol:
        return Symbol(latex.name(text))

    def number(self, value: float) -> Symbol:
        text = latex.number(value)
        return Symbol(text, PRODUCT if r"\times" in text else ATOM)

    def bracket(self, text: str) -> str:
        return latex.bracket(text)

    def times(self, is_coefficient: bool, is_elementwise: bool, after: str) -> str:
        if is_elementwise:
            return self.HADAMARD
        return self.DOT if after[:1].isdigit() or after.startswith("[") else r" \, "

    def fraction(self, above: list[tuple[Expr, Expr]], below: list[tuple[Expr, Expr]]) -> Symbol:
        return Symbol(rf"\frac{{{self.factors(above).text}}}{{{self.factors(below).text}}}", POWER)

    def root(self, x: Expr) -> Symbol:
        return Symbol(rf"\sqrt{{{self.text(x)}}}", POWER)

    def power(self, base: Expr, exponent: Expr) -> Symbol:
        return Symbol(f"{self._marked(base, '')}^{{{self.text(exponent)}}}", POWER)

    def function(self, name: str) -> str:
        return latex.function(name)

    def code(self, text: str) -> str:
        return latex.text(text)
