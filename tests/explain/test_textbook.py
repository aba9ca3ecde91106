"""Local and whole derivatives read as a textbook writes them."""

import importlib.util
import math
import re

import numpy as np
import pytest

import wengert
import wengert.nn.functional as F
from wengert._explain.model import TooLarge

from support.picture_graphs import (
    HOSTILE,
    assigned,
    chain,
    classifier,
    named,
    neuron,
    textbook,
    three_inputs,
)

sympy = pytest.importorskip("sympy")


def last_edges(text, dtype=wengert.float64, **inputs):
    function = eval(f"lambda {', '.join(inputs)}: {text}", {"T": wengert, "F": F})
    tensors = {name: wengert.tensor(value, dtype=dtype) for name, value in inputs.items()}
    return wengert.explain(function, **tensors).outputs[0].incoming


@pytest.mark.parametrize("dtype", [wengert.float32, wengert.float64], ids=str)
@pytest.mark.parametrize(
    ("text", "textbook", "python"),
    [
        ("x ** 2", "2x", "2 * x"),
        ("x ** x.new_tensor(2.0)", "2x", "2 * x"),
        ("x ** 3", "3x²", "3 * x ** 2"),
        ("1 / x", "-1/x²", "-1 / x ** 2"),
        ("x.sqrt()", "1/(2√x)", "1 / (2 * sqrt(x))"),
        ("x.asin()", "1/√(1-x²)", "1 / sqrt(1 - x ** 2)"),
        ("x.acosh()", "1/√(x²-1)", "1 / sqrt(x ** 2 - 1)"),
        ("x.atan()", "1/(1 + x²)", "1 / (1 + x ** 2)"),
        ("x.log2()", "1/(x ln 2)", "1 / (x * log(2))"),
        ("2 ** x", "2^x ln 2", "2 ** x * log(2)"),
        ("x.erf()", "2·exp(-x²)/√π", "2 * exp(-x ** 2) / sqrt(pi)"),
        ("x.tanh()", "1 - tanh²(x)", "1 - tanh(x) ** 2"),
        ("x.sigmoid()", "σ(x)·(1 - σ(x))", "sigmoid(x) * (1 - sigmoid(x))"),
        ("F.softplus(x)", "σ(x)", "sigmoid(x)"),
        ("x.relu()", "1", "1"),
        ("x.clamp(max=0)", "0", "0"),
        ("x / 3", "1/3", "1 / 3"),
        ("x * 0.1", "0.1", "0.1"),
    ],
)
def test_the_derivative_of_a_scalar(text, textbook, python, dtype):
    (edge,) = last_edges(text, dtype, x=1.5 if "acosh" in text else 0.5)
    assert (edge.textbook, edge.formula) == (textbook, python)


W, Z = [[1.0, 2.0], [3.0, -4.0], [5.0, 6.0]], [0.5, -0.4]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("W @ z", ["grad·zᵀ", "Wᵀ·grad"]),
        ("F.linear(z, W)", ["grad·zᵀ", "Wᵀ·grad"]),
        ("W @ T.ones_like(W).T", ["grad·const[2×3]ᵀ"]),
        ("W + z", ["1", "sum(grad, dim=0)"]),
        ("z.relu()", ["[z > 0]"]),
        ("z.norm()", ["z/√sum(z²)"]),
        ("W.mean()", ["1/6"]),
        ("z.logsumexp(0)", ["softmax(z)"]),
        ("F.cross_entropy(z, T.tensor(1))", ["softmax(z) - onehot(1)"]),
        ("F.mse_loss(W, T.zeros_like(W) + 1)", ["(W - const[3×2])/3"]),
    ],
)
def test_the_rule_of_a_tensor(text, wanted):
    assert [edge.textbook for edge in last_edges(text, W=W, z=Z)] == wanted


def test_a_classifier_reads_as_in_a_lecture():
    g = classifier()
    assert g["loss"].incoming[0].textbook == "(softmax(logits) - onehot(y))/5"
    assert g["v2"].expression == "relu(v1)"
    assert g.reverse().step("v1").text.startswith("∂loss/∂v1 = ∂loss/∂v2 ⊙ [v1 > 0] = ")


@pytest.mark.parametrize(
    ("text", "z", "summaries"),
    [
        ("T.stack([z, z + 1])", 2.0, ["[1, 0]", "[0, 1]"]),
        ("z.flip(0)", Z, ["2×2 matrix [[0, 1], [1, 0]]"]),
        ("z.T", W, ["6×6 permutation matrix"]),
        ("z.flatten()", W, ["6×6 identity matrix"]),
        ("z[1]", W, ["2×6 matrix of zeros with 2 ones"]),
    ],
)
def test_a_move_is_described_by_its_matrix(text, z, summaries):
    assert [edge.summary for edge in last_edges(text, z=z)] == summaries


def test_local_and_total_derivatives_have_different_symbols():
    step = wengert.explain(lambda b: b.cumprod(0), Z).forward("b").step("out")
    assert step.text.startswith("∂out/∂t = out′(b)·∂b/∂t = ")


def test_a_path_through_what_is_gone_has_no_question_marks_for_factors():
    x = wengert.tensor(2.0, requires_grad=True)
    y = x.sin() * 3
    y.backward()
    g = wengert.explain(y)
    assert not re.search(r"\?·|·\?", f"{g.paths(x)}{g.reverse()}")


def test_the_constants_of_a_step_can_be_seen():
    weights = wengert.tensor([3.0, 4.0])
    g = wengert.explain(lambda x: wengert.where(x > 0, x * weights, wengert.ones(2)), Z)
    assert [node.expression for node in g.nodes[1:]] == [
        "x * weights",
        "where(x > 0, v1, const[2])",
    ]
    assert [node["constants"] for node in g.to_dict()["nodes"][1:]] == [
        {"weights": [3, 4]},
        {"const[2]": [1, 1]},
    ]
    assert re.search(r"weights +2 +\[3, 4\] +v1", str(g))
    first = assigned()["y#1"]
    assert (first.expression, first.constants["y#0"].tolist()) == ("y#0 with [0] = v8", [0, 0])


@pytest.mark.parametrize("graph", [assigned, classifier, neuron])
def test_tables_fit_eighty_columns_with_no_number_cut(graph, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    g = graph()
    parts = [g, g.forward(g.inputs[0]), g.paths(g.inputs[0]), g.jacobian()]
    narrow = "\n".join(map(str, parts))
    assert max(map(len, narrow.splitlines())) <= 80
    monkeypatch.setenv("COLUMNS", "400")
    wide = "\n".join(map(str, parts))
    assert sorted(re.findall(r"[\w.]+", narrow)) == sorted(re.findall(r"[\w.]+", wide))


def test_a_sweep_and_a_jacobian_in_latex():
    lines = textbook().reverse().to_latex().splitlines()
    assert lines[2] == (
        r"\frac{\partial e}{\partial d} &= \frac{\partial e}{\partial e} \cdot c = 1 \cdot 5 = 5 \\"
    )
    assert r"2 \, {x_{1}}" in three_inputs().forward("x1").to_latex()
    jacobian = three_inputs().jacobian([2, 2])
    assert r"{4} & {2} & {4} \\ {2} & {24} & {10}" in jacobian.to_latex()
    assert "{12} & {52} & {28}" in jacobian.to_latex()
    assert jacobian._repr_latex_() == f"$${jacobian.to_latex()}$$"
    assert chain(100).reverse()._repr_latex_().count(r"\\") == 60


def test_names_stay_text_in_latex():
    text = named(*HOSTILE, r"\input{x} 50% $").reverse().to_latex()
    assert not re.search(r"\\input|<script|(?<!\\)[$%#]", text)


def test_the_whole_derivative():
    a, b = sympy.symbols("a b")
    g = textbook()
    assert [g.symbolic("e", name) for name in "abce"] == [b + 1, a + 2 * b + 1, b + 1, 1]
    assert g.symbolic("d", "a") == 0
    x = sympy.symbols(["x[0]", "x[1]", "x[2]"])
    wanted = sympy.Matrix([[2 * x[0], 2, 4], [2, 6 * x[1], 2 * x[2]]])
    assert assigned().symbolic("y", "x") == wanted


@pytest.mark.parametrize(
    "text",
    [
        "x ** y + T.atan2(x, y) * x.log10()",
        "(x * y).relu() * x + T.maximum(x, y).exp()",
        "T.where(x > y, x * x, y.sin() * x)",
        "x * x.detach() + F.elu(x - y) + F.gelu(y * x)",
        "F.cross_entropy(T.stack([x, y, x * y]), T.tensor(2))",
        "T.stack([x, y, x + y]).norm() + T.stack([x, y]).var() + x.lgamma()",
    ],
)
def test_the_whole_derivative_is_the_engines_at_other_points(text):
    function = eval(f"lambda x, y: {text}", {"T": wengert, "F": F})
    derivative = wengert.explain(function, 0.7, 1.3).symbolic("out", "x")
    for x, y in np.random.RandomState(0).uniform(0.2, 2, (5, 2)).tolist():
        wanted = wengert.explain(function, x, y).reverse()["x"]
        assert float(derivative.subs({"x": x, "y": y})) == pytest.approx(wanted, rel=1e-12)


def test_known_constants_stay_exact():
    x = sympy.Symbol("x")
    g = wengert.explain(lambda x: x.erf() + math.pi * x + x.log2() / 3, 0.5)
    wanted = 2 * sympy.exp(-(x**2)) / sympy.sqrt(sympy.pi) + sympy.pi + 1 / (3 * x * sympy.log(2))
    assert g.symbolic("out", "x") == wanted


def test_what_has_no_symbolic_form_is_refused(monkeypatch):
    def forks(x):
        for _ in range(40):
            x = x.sin() + x.cos()
        return x

    g = wengert.explain(forks, 1.0)
    with pytest.raises(TooLarge, match="more than 20,000 operations"):
        g.symbolic(g.outputs[0], "x")
    with pytest.raises(TooLarge, match="more than 5,000 numbers"):
        wengert.explain(wengert.sum, wengert.ones(6000)).symbolic("out", "input")
    with pytest.raises(NotImplementedError, match="has no symbolic form: `argsort`"):
        wengert.explain(lambda x: x.sort().values, Z).symbolic("out", "x")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pip install sympy"):
        textbook().symbolic("e", "b")


def test_what_is_computed_without_history_is_spelled_out_or_listed():
    g = wengert.explain(lambda x: x[x.argsort()].where(x > x.detach().mean(), 0.0), Z)
    picked, masked = g.nodes[1:]
    assert (picked.expression, picked.constants["const[2]"].tolist()) == ("x[const[2]]", [1, 0])
    assert (masked.expression, masked.constants) == ("v1.where(x > mean(detach(x)), 0)", {})


def test_a_state_of_zeros_gives_a_formula_of_zero():
    g = wengert.explain(wengert.nn.RNNCell(2, 2), Z)
    assert g["weight_hh"].outgoing[0].formula == "0"
