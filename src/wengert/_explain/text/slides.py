"""Sweeps and Jacobians in LaTeX, for notebooks and slides."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wengert._explain.formulas.notation import Latex
from wengert._explain.model import summed
from wengert._explain.text import latex
from wengert._explain.text.printing import MOST_ROWS

if TYPE_CHECKING:
    from wengert._explain.analysis.jacobian import Jacobian
    from wengert._explain.analysis.sweeps import Derivatives, Step, Term

_MOST_LINES = 10  # rows or columns of a matrix
_MOST_SYMBOLS = 4  # and of one whose entries are named too


def sweep(found: Derivatives) -> str:
    steps = found.steps
    if len(steps) > MOST_ROWS:
        half = MOST_ROWS // 2
        return _aligned([*map(_step, steps[:half]), r"&\vdots", *map(_step, steps[-half:])])
    return _aligned([*map(_step, steps)])


def _aligned(lines: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _derivative(found: Derivatives, name: str) -> str:
    ends = (name, found._subject) if found.mode == "forward" else (found._subject, name)
    return latex.derivative(*ends)


def _step(step: Step) -> str:
    found, terms = step._sweep, step._shown_terms
    seed = [latex.value(found._seeds[step.node])] if step.node in found._seeds and terms else []
    rest = [r"\cdots"] if len(step.terms) > len(terms) else []
    sums = [[_in_symbols(term, _derivative(found, term._other_end.name)) for term in terms]]
    if step._is_numeric:
        sums.append([*map(_in_numbers, terms)])
    sides = [summed([*seed, *products, *rest]) for products in sums if products]
    sides = [*dict.fromkeys([*sides, latex.value(step.value)])]
    return f"{_derivative(found, step.node.name)} &= {' = '.join(sides)}"


def _in_symbols(term: Term, arriving: str) -> str:
    edge = term.edge
    if carried := edge._carried(arriving, term._is_forward, Latex):
        return carried
    if edge.is_scalar and edge._formula is not None:
        return _product(term, Latex().factor(edge._formula), arriving)
    return _product(
        term, f"{{{latex.name(edge.target.name)}}}'({latex.name(edge.source.name)})", arriving
    )


def _in_numbers(term: Term) -> str:
    texts = [latex.value(np.asarray(x).item()) for x in (term.edge.derivative, term._arriving)]
    return _product(term, *[latex.bracket(x) if x.startswith("-") else x for x in texts])


def _product(term: Term, local: str, arriving: str) -> str:
    return rf"{local} \cdot {arriving}" if term._is_forward else rf"{arriving} \cdot {local}"


def jacobian(found: Jacobian) -> str:
    if not all(found.shape):
        return r"J = \left[\ \right]"
    numbers = _numbers(found.matrix)
    sides = [numbers]
    if max(found.shape) <= _MOST_SYMBOLS:
        rows, columns = found.rows, found.columns
        sides.insert(0, latex.matrix([[latex.derivative(y, x) for x in columns] for y in rows]))
    lines = ["J &= " + " = ".join(sides)]
    if found.shape[0] > 1 or found._seed is not None:
        weights, total = found._weights(found._seed)[None], found.weighted()[None]
        lines.append(rf"\text{{seed}} \cdot J &= {_numbers(weights)} {numbers} = {_numbers(total)}")
    return _aligned(lines)


def _numbers(matrix: np.ndarray) -> str:
    shown = matrix[:_MOST_LINES, :_MOST_LINES].tolist()
    rows = [
        [*map(latex.number, row), *[r"\cdots"] * (matrix.shape[1] > _MOST_LINES)] for row in shown
    ]
    if len(matrix) > _MOST_LINES:
        rows.append([r"\vdots"] * len(rows[0]))
    return latex.matrix(rows)
