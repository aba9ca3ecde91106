"""Whole derivatives as lines of text, as a textbook writes them: ∂e/∂b = a + 2b + 1.

Importing this needs SymPy.
"""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from wengert._explain.graph import Graph
from wengert._explain.model import partial
from wengert._explain.scalar.symbolic import Equation
from wengert._explain.text.numbers import show_number
from wengert._explain.text.phrases import typeset

_SIGNS = {"sqrt": "√", "log": "ln", "Abs": "abs", "Max": "max", "Min": "min"}
_SHORT = 6  # operations in a formula that is written out in full
_MOST_ABBREVIATIONS = 6
_SIGMOID = sympy.Function("σ")


def lines(equations: Sequence[Equation], graph: Graph) -> list[tuple[str, str]]:
    """The two sides of each equation, and then those that name a long part which recurs."""
    lefts = [partial(output, name) for output, name, _ in equations]
    forms = [form.replace(_is_sigmoid, _as_sigmoid) for *_, form in equations]
    names = (name for number in itertools.count(1) if (name := f"u{number}") not in graph)
    for name in itertools.islice(names, _MOST_ABBREVIATIONS):
        if (part := _recurring(forms)) is None:
            break
        forms = [*[form.xreplace({part: sympy.Symbol(name)}) for form in forms], part]
        lefts.append(name)
    return [(left, _text(form)) for left, form in zip(lefts, forms, strict=True)]


def _is_sigmoid(x: Any) -> bool:
    is_reciprocal = x.is_Pow and x.exp.is_Integer and x.exp < 0
    return bool(is_reciprocal and x.base.is_Add and isinstance(x.base - 1, sympy.exp))


def _as_sigmoid(x: Any) -> Any:
    return _SIGMOID(-(x.base - 1).args[0]) ** -x.exp


def _recurring(forms: list[Any]) -> Any:
    """The argument of a function or a power whose name would save the most."""
    long = [form for form in forms if sympy.count_ops(form) > _SHORT]
    parts = (part for form in long for part in sympy.preorder_traversal(form))
    arguments = (arg for part in parts if part.is_Function or part.is_Pow for arg in part.args)
    counts = collections.Counter(arg for arg in arguments if isinstance(arg, sympy.Expr))
    savings = {part: (sympy.count_ops(part) - 1) * (count - 1) for part, count in counts.items()}
    best = max(savings, key=savings.__getitem__, default=None)
    return best if best is not None and savings[best] > 2 else None


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Piecewise(self, x: Any) -> str:
        cases = [
            self._print(value) + ("" if case is sympy.true else f" if {self._print(case)}")
            for value, case in x.args
        ]
        return f"({' else '.join(cases)})"

    def _print_Float(self, x: Any) -> str:
        return show_number(float(x))


def _text(form: Any) -> str:
    text = typeset(re.sub(r"\*+", r" \g<0> ", _Printer().doprint(form)))
    # A coefficient needs no sign before a letter, but 2·e1 is not 2e1.
    text = re.sub(r"(?<![\w.#\])^/])([\d.]+)·(?=(?!e\d)[^\W\d_](?![A-Za-z_]))", r"\1", text)
    for word, sign in _SIGNS.items():
        text = re.sub(rf"\b{word}(?=\()", sign, text)
    text = re.sub(r"√\((\w+)\)", r"√\1", re.sub(r"\bpi\b", "π", text))
    return text.replace(">=", "≥").replace("<=", "≤")
