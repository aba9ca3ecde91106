"""What a graph and its parts show at the prompt, and how they act as containers."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

import wengert

from support.picture_graphs import textbook, two_outputs


# The graph is of e = c * d, with c = a + b and d = b + 1, at a = 2 and b = 3.
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("g", "<f: 5 nodes, 5 edges>"),
        ("g['c']", "<Node c = a + b = 5>"),
        ("g.edges[0]", "<Edge a → c: 1>"),
        ("g.reverse()", "<Reverse sweep: the derivative of e with respect to every node>"),
        ("g.reverse().step('b')", "<Step ∂e/∂b = ∂e/∂c·1 + ∂e/∂d·1 = 4·1 + 5·1 = 9>"),
        ("g.reverse().step('b').terms", "[<Term b → c: 4>, <Term b → d: 5>]"),
        ("g.paths('b')", "<2 paths from b to e>"),
        ("g.paths('b')[-1]", "<Path b → c → e: 1·d = 4>"),
        ("g.jacobian()", "<Jacobian, 1×2>"),
    ],
)
def test_repr(text, shown):
    assert repr(eval(text, {"g": textbook()})) == shown


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp932"])
def test_every_part_prints_to_a_narrow_stream(monkeypatch, encoding):
    g = wengert.explain(lambda θ, ŵ: (ŵ * θ).sum() * θ, θ=2.0, ŵ=[[1.0, 2.0]])
    sweeps, paths = [g.forward("θ"), g.reverse()], g.paths("θ")
    steps = [step for sweep in sweeps for step in sweep.steps]
    parts = [g, *g.nodes, *g.edges, *sweeps, *steps, paths, *paths, g.jacobian()]
    parts += [term for step in steps for term in step.terms]
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    print(parts, *parts, *[each.text for each in (*steps, *paths)])
    assert b"<Edge \\u0175 -> " in stream.buffer.getvalue()


def test_columns_stay_aligned_on_a_narrow_stream(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    heading, _, row, *_ = str(textbook()).partition("Local derivatives\n")[2].splitlines()
    assert heading.index("derivative") == row.index("c'(a)")


def test_a_sweep_has_its_seeds_and_an_entry_for_each_node():
    g = textbook()
    assert (g.reverse(2.0).seeds, g.forward("a").seeds) == ({"e": 2}, {"a": 1})
    assert len(g.reverse()) == 5


def test_a_jacobian_converts_to_an_array():
    # Of x1 * x2 and x1 + x2 * x2, at x1 = 2 and x2 = 5.
    assert np.asarray(two_outputs().jacobian()).tolist() == [[5, 2], [1, 10]]


def test_a_source_prints_as_file_and_line():
    file, _, line = str(textbook()["c"].source).rpartition(":")
    assert Path(file).read_text("utf-8").splitlines()[int(line) - 1].strip() == "c = a + b"


def test_an_anomaly_prints_where_it_arose():
    anomaly = wengert.explain(lambda x: (x - 1).sqrt(), x=0.0).anomaly
    assert "NaN first arose in `sqrt`, as sqrt(-1)" in str(anomaly)
