"""What the explainer says of each edge is true, for every row of the op table."""

import math

import numpy as np
import pytest

import wengert

from ops.rows import ROWS
from support.formula_checks import check_formula, check_summary

MOST_ENTRIES = 1000  # of a local Jacobian


def explained(row, arrays):
    return wengert.explain(row.function(wengert), *map(wengert.tensor, arrays))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
@pytest.mark.slow
def test_formulas_and_summaries_agree_with_the_jacobian(row):
    for arrays in row.samples():
        graph = explained(row, arrays)
        for edge in graph.edges:
            if 0 < math.prod(edge.source.shape) * math.prod(edge.target.shape) <= MOST_ENTRIES:
                matrix = edge.jacobian()
                check_summary(edge, matrix)
                if edge.formula:
                    check_formula(edge, graph, matrix)


@pytest.mark.parametrize(
    ("attribute", "text", "check"),
    [
        ("formula", "2.001 * x", lambda edge, g: check_formula(edge, g, edge.jacobian())),
        ("summary", "elementwise: [2, 5]", lambda edge, g: check_summary(edge, edge.jacobian())),
        ("summary", "2×2 identity matrix", lambda edge, g: check_summary(edge, edge.jacobian())),
    ],
)
def test_the_checks_notice_a_false_statement(attribute, text, check, monkeypatch):
    graph = wengert.explain(lambda x: x**2, np.array([1.0, 2.0]))
    check(graph.edges[0], graph)
    monkeypatch.setattr(type(graph.edges[0]), attribute, property(lambda edge: text))
    with pytest.raises(AssertionError):
        check(graph.edges[0], graph)
