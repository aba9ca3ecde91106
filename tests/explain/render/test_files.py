"""The files that a graph is saved as, and how large graphs are folded to fit them."""

import importlib.util
import math
import os
import re
import struct
import sys
from xml.etree import ElementTree

import pytest

import wengert
from wengert import nn
from wengert._explain.model import TooLarge
from wengert._explain.render import SUFFIXES, graphviz, layout, notebook_html, render
from wengert._explain.render.diagram import Diagram
from wengert._explain.render.lettering import width
from wengert._explain.render.page import MAX_CARDS
from wengert._explain.render.repeats import find_repeats
from wengert._explain.render.scene import Scene

from support.picture_graphs import (
    HOSTILE,
    Nested,
    Recurrent,
    Transformer,
    assigned,
    by_assignment,
    chain,
    named,
    network,
    stack,
    textbook,
    two_outputs,
    unused_root,
)

pygraphviz = pytest.importorskip("pygraphviz")


def picture(graph, **options):
    return ElementTree.fromstring(render(graph, ".svg", **options))


def texts(element):
    return [text.text or "" for text in element.findall(".//{*}text")]


def groups(svg, role):
    return svg.findall(f".//{{*}}g[@class='{role}']")


def cards(svg):
    return {card.find("{*}title").text: texts(card)[1:] for card in groups(svg, "card")}


def bars(svg):
    tooltips = (bar.find("{*}title").text.split(": ") for bar in groups(svg, "layer"))
    return {name: float(rest.split()[0]) for name, rest in tooltips}


@pytest.fixture
def handed(monkeypatch):
    """Collects the sources that Graphviz is given."""
    sources, run = [], graphviz.run
    layout._by_graphviz.cache_clear()
    monkeypatch.setattr(graphviz, "run", lambda text, kind: sources.append(text) or run(text, kind))
    return sources


def test_the_picture_has_values_local_derivatives_and_both_sweeps():
    svg = picture(textbook())
    assert cards(svg)["b"] == ["input", "value", "3", "∂b/∂b", "1", "∂e/∂b", "9"]
    assert cards(svg)["c"] == ["= a + b", "value", "5", "∂c/∂b", "1", "∂e/∂c", "4"]
    labels = {label.find("{*}title").text: texts(label)[0] for label in groups(svg, "label")}
    assert labels == {"c′(a)": "1", "c′(b)": "1", "d′(b)": "1", "e′(c)": "d = 4", "e′(d)": "c = 5"}
    assert sum(text.startswith("∂e/∂b = ") and text.endswith("= 9") for text in texts(svg)) == 2


def test_options_choose_the_sweeps():
    assert cards(picture(textbook(), mode="forward", wrt="a"))["e"][3:] == ["∂e/∂a", "4"]
    assert cards(picture(textbook(), mode="reverse"))["a"][3:] == ["∂e/∂a", "4"]
    assert cards(picture(two_outputs(), mode="reverse", output="y2"))["x2"][-1] == "10"
    assert cards(picture(two_outputs(), mode="reverse", seed=[10, 1]))["x2"][-1] == "30"


@pytest.mark.parametrize(
    ("suffix", "options", "message"),
    [
        (".jpg", {}, "suffix is one of"),
        (".svg", {"mode": "back"}, "mode must be"),
        (".svg", {"depth": -1}, "depth must be"),
        (".svg", {"mode": "reverse", "wrt": "a"}, "but mode is 'reverse'"),
        (".svg", {"mode": "forward", "seed": 2}, "but mode is 'forward'"),
    ],
)
def test_bad_options_are_refused(suffix, options, message):
    with pytest.raises(ValueError, match=message):
        render(textbook(), suffix, **options)


def test_an_operand_used_twice_has_two_arrows():
    svg = picture(wengert.explain(lambda x: x * x, x=3))
    assert [texts(label)[0] for label in groups(svg, "label")] == ["x = 3", "x = 3"]


def test_the_png_is_the_svg_at_twice_the_size():
    svg, png = picture(textbook()), render(textbook(), ".png")
    assert png.startswith(b"\x89PNG")
    expected = [2 * int(svg.get(side)) for side in ("width", "height")]
    assert list(struct.unpack(">II", png[16:24])) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("with_graphviz", [True, False])
@pytest.mark.parametrize("model", [None, Transformer], ids=["formula", "transformer"])
def test_cards_do_not_overlap(model, with_graphviz, monkeypatch):
    monkeypatch.setattr(layout, "MAX_CROSSED_RANKS", 900 * with_graphviz)
    svg = picture(network(model(), 5, 4), depth=3) if model else picture(two_outputs())
    boxes = []
    for card in groups(svg, "card"):
        x, y = map(float, re.findall(r"-?[\d.]+", card.get("transform", "0 0")))
        frame = card.findall("{*}rect")[-1]
        boxes.append((x, y, x + float(frame.get("width")), y + float(frame.get("height"))))
    assert len(boxes) >= 5
    for number, one in enumerate(boxes):
        for other in boxes[:number]:
            apart = [one[axis + 2] < other[axis] or other[axis + 2] < one[axis] for axis in (0, 1)]
            assert any(apart)


def test_users_text_stays_text(capfd):
    names = [*HOSTILE, "nul\0 bell\a line\n", "lone\ud800 \uffff \u202e"]
    spelled = [*HOSTILE, r"nul\x00 bell\x07 line\n", r"lone\ud800 \uffff \u202e"]
    graph = named(*names, title=HOSTILE[0])
    svg = picture(graph)
    assert list(cards(svg)) == spelled
    assert not svg.findall(".//{*}script")
    drawn = pygraphviz.AGraph(string=render(graph, ".dot").decode()).draw(format="svg", prog="dot")
    shown = texts(ElementTree.fromstring(drawn))
    assert {name for name in spelled if len(name) < 26} | {HOSTILE[0]} <= set(shown)
    assert render(graph, ".png").startswith(b"\x89PNG")
    assert render(graph, ".html").count(b"</script>") == 2
    assert notebook_html(graph).count("<") == 5
    assert not re.search("Error|Warning|xdot", capfd.readouterr().err)


def test_wide_and_combining_characters_are_measured():
    assert width("变量", 10) == width("abcd", 10)
    assert width("e\N{COMBINING ACUTE ACCENT}", 10) == width("e", 10)


def test_without_graphviz_there_is_a_message_and_dot_still_works(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", "")
    for suffix in (".svg", ".png"):
        with pytest.raises(ImportError, match="pip install pygraphviz"):
            render(textbook(), suffix)
    assert render(textbook(), ".dot").count(b"->") == 5
    assert "pip install pygraphviz" in notebook_html(textbook())


@pytest.mark.skipif(os.name != "posix", reason="platform: the fake dot is a script")
def test_the_dot_program_serves_in_place_of_the_library(monkeypatch, tmp_path):
    expected = render(textbook(), ".svg")
    program = tmp_path / "dot"
    program.write_text(
        f"#!{sys.executable}\nimport sys, pygraphviz\n"
        "graph = pygraphviz.AGraph(string=sys.stdin.read())\n"
        "flags = {word[:2]: word[2:] for word in sys.argv[1:]}\n"
        "sys.stdout.buffer.write(graph.draw(format=flags['-T'], prog=flags['-K']))"
    )
    program.chmod(0o755)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    layout._by_graphviz.cache_clear()
    assert render(textbook(), ".svg") == expected
    program.write_text("#!/bin/sh\necho out of order >&2; exit 1")
    with pytest.raises(RuntimeError, match="out of order"):
        render(textbook(), ".png")


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("xabababy", [(1, 2, 3)]),
        ("abab", []),
        ("aaabccc", [(0, 1, 3), (4, 1, 3)]),
        (("ab" * 40 + "c") * 3, [(0, 81, 3)]),
        ("aabaabaabaa", [(0, 3, 3)]),
    ],
)
def test_repeats(kinds, expected):
    assert list(find_repeats([*map(ord, kinds)], fewest=3)) == expected


def test_modules_are_boxes_that_depth_opens():
    graph = network(Transformer(), 5, 4)
    assert {"embed", "blocks.0", "blocks.3", "head", "loss"} <= cards(picture(graph)).keys()
    assert {"embed", "blocks", "head"} <= cards(picture(graph, depth=0)).keys()
    assert {"blocks.2.attention.q.weight", "head.bias"} <= cards(picture(graph, depth=9)).keys()


def test_a_loop_is_folded_into_its_iterations():
    wengert.manual_seed(0)
    svg = picture(network(Recurrent(), 40, 4))
    assert {"step 0 … 9", "step 30 … 39", "head"} <= cards(svg).keys()
    assert "▼ vanishing" in cards(svg)["step 0 … 9"]
    assert "▼ vanishing" not in cards(svg)["step 30 … 39"]


def test_fifty_nested_modules_fit_a_screen_and_each_has_a_bar():
    svg = picture(network(Nested(50), 4, 8))
    assert len(cards(svg)) <= 14
    assert len(bars(svg)) == 50


def test_the_bars_are_the_norms_that_backward_finds():
    model, x = stack(3, nn.Tanh), wengert.randn(4, 8)
    shown = bars(picture(wengert.explain(lambda x: model(x).square().sum(), x)))
    outputs = []
    for module in model:
        outputs.append(x := module(x))
    gradients = wengert.autograd.grad(x.square().sum(), outputs[::2])
    norms = [math.sqrt((gradient**2).sum().item()) for gradient in gradients]
    assert shown == pytest.approx(dict(zip("024", norms, strict=True)), rel=5e-3)  # three digits


@pytest.mark.parametrize(
    ("layers", "activation", "gain", "verdict"),
    [
        (3, nn.Tanh, None, "● no vanishing, exploding or NaN gradient"),
        (12, nn.Sigmoid, None, "▼ vanishing"),
        (12, nn.ReLU, 10, "▲ exploding"),
    ],
)
def test_the_chart_gives_a_verdict(layers, activation, gain, verdict):
    shown = texts(picture(network(stack(layers, activation, gain), 4, 8)))
    assert {text for text in shown if re.match("[●▼▲✕] ", text)} == {verdict}


def test_the_first_nan_is_told_from_those_that_follow():
    def f(x):
        root = x.sqrt()
        y = root * 2
        return y

    shown = cards(picture(wengert.explain(f, x=-1.0)))
    tags = [shown[name][-1] for name in ("x", "root", "y")]
    assert tags == ["✕ NaN gradient", "✕ first NaN", "✕ NaN"]


@pytest.mark.slow
def test_graphviz_gets_little_of_a_large_graph(handed):
    graph = chain(20_000)
    assert len(cards(picture(graph))) <= 14
    drawn = render(graph, ".html").count(b'class=\\"card')
    assert 14 < drawn <= MAX_CARDS + 400  # the last view may overshoot
    assert 0 < max(source.count("->") for source in handed) < 100
    with pytest.raises(TooLarge, match="more than 400"):
        render(graph, ".svg", depth=9)


def test_a_tangle_is_not_handed_to_graphviz(handed):
    def f(x):
        values = [x]
        for _ in range(20):
            values.append(wengert.stack(values).sum())
        return values[-1]

    assert len(groups(picture(wengert.explain(f, x=1.0), depth=9), "link")) == 230
    assert not handed


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.slow
def test_odd_graphs_can_be_drawn(suffix):
    x = wengert.tensor([1.0, 2.0], requires_grad=True)
    swept = (x.exp() * x).sum()
    swept.backward()
    graphs = [
        wengert.explain(swept),
        wengert.explain(x),
        wengert.explain(lambda x, unused: x * 2, x=1, unused=2),
        wengert.explain(lambda x: x.sum(), wengert.zeros(0)),
        wengert.explain(lambda *xs: wengert.stack(xs).sum(), *map(float, range(150))),
    ]
    assert len({render(graph, suffix) for graph in graphs}) == len(graphs)


def verdict_on(graph, **options):
    """The chart's heading and its sentences, or None where there is no chart."""
    svg = picture(graph, **options)
    shown = texts(svg)
    headings = [place for place, text in enumerate(shown) if re.match("[●▼▲✕] ", text)]
    assert ("▼" in "".join(shown)) == bool(headings and shown[headings[-1]][0] == "▼")
    return " ".join(shown[headings[-1] :][:6]) if groups(svg, "layer") else None


def ending_in(last, bias=True):
    wengert.manual_seed(0)
    layers = [nn.Linear(4, 8, bias), nn.ReLU(), nn.Linear(8, 8, bias), nn.ReLU(), nn.Linear(8, 4)]
    return nn.Sequential(*layers, last)


@pytest.mark.parametrize(
    "model",
    [
        lambda: ending_in(nn.Softmax(1)),
        lambda: ending_in(nn.LayerNorm(4)),
        lambda: ending_in(nn.BatchNorm1d(4)),
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2),
    ],
    ids=["softmax", "layer norm", "batch norm", "encoder"],
)
def test_an_output_whose_sum_is_constant_is_no_alarm(model):
    net, x = model(), wengert.randn(5, 4)
    for options in ({}, {"seed": wengert.zeros(5, 4)}):
        verdict = verdict_on(wengert.explain(net, x), **options)
        assert re.match("● .* The chart's seed at out is random, so it cannot cancel", verdict)
    assert verdict_on(wengert.explain(lambda x: net(x).sum(), x)).startswith("●")
    assert "since ones would cancel" in " ".join(texts(picture(wengert.explain(net, x))))


def test_a_zero_that_was_put_in_is_no_alarm_but_dead_units_are():
    net = ending_in(nn.Identity(), bias=False)
    verdict = verdict_on(wengert.explain(net, wengert.zeros(5, 4)))
    assert re.match("● .* is exactly 0. An input or a weight is all zeros", verdict)
    net = ending_in(nn.Identity())
    x = wengert.randn(5, 4)
    at_minimum = wengert.explain(lambda x: (net(x) - net(x).detach()).square().sum(), x)
    assert verdict_on(at_minimum).startswith("●")
    nn.init.constant_(net[2].bias, -100)
    assert verdict_on(wengert.explain(net, x)).startswith("▼ vanishing The gradient at layer 2 is")


def test_a_verdict_is_a_sentence():
    verdict = verdict_on(network(stack(12, nn.Sigmoid), 4, 8))
    assert re.search(r"The gradient at layer 0 is \S+ times smaller than at layer 22\.", verdict)


def determinant(m):
    return m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0]


def squares(x):
    y = wengert.zeros(4)
    for index in range(4):
        y[index] = x[index] ** 2
    return y


@pytest.mark.parametrize(
    "graph",
    [
        lambda: chain(30),
        lambda: wengert.explain(determinant, [[1.0, 0.0], [0.0, 2.0]]),
        lambda: wengert.explain(squares, [0.0, 1.0, 2.0, 3.0]),
    ],
)
def test_a_formula_gets_no_chart(graph):
    assert verdict_on(graph()) is None


def test_reads_of_one_element_are_one_card():
    graph = assigned()
    shown = cards(picture(graph, mode="reverse"))
    assert [shown[f"x[{index}]"][-1] for index in range(3)] == ["6", "26", "14"]
    assert len(shown) == len(graph.nodes) - 3
    by_node = cards(picture(graph, wrt=graph["v9"], seed={graph.outputs[0]: [0, 1]}))
    assert by_node["x[0]"][-4:] == ["∂x[0]/∂x[0]", "1", "∂L/∂x[0]", "2"]


def test_a_diagnosis_is_set_out_in_lines():
    svg = picture(unused_root())
    assert cards(svg)["root"][-1] == "✕ made NaN gradient"
    assert "root = (x * x).sqrt()" in [text.strip() for text in texts(svg)]


def test_a_recording_is_drawn_with_the_seed_of_its_backward():
    x = wengert.tensor([2.0, 4.0, 5.0], requires_grad=True)
    with wengert.record() as g:
        y = by_assignment(x)
        y.backward(wengert.tensor([1.0, 10.0]))
    assert cards(picture(g))["x"][-1] == "[24, 242, 104]"


def test_a_card_with_no_subtitle_can_be_a_png():
    assert render(network(stack(12, nn.Sigmoid), 4, 8), ".png").startswith(b"\x89PNG")


@pytest.mark.parametrize("rightward", [True, False])
@pytest.mark.parametrize("graph", [assigned, two_outputs, lambda: network(Transformer(), 5, 4)])
def test_without_graphviz_no_arrow_passes_behind_a_card(graph, rightward, monkeypatch):
    monkeypatch.setattr(graphviz, "available", lambda: False)
    monkeypatch.setattr(layout, "_CLOSE", 0)
    graph = graph()
    scene = Scene(graph, [], 2, is_seeded=False)
    diagram = Diagram(scene, scene.top)
    placed = diagram._layout(rightward)
    assert layout._grazing(placed, diagram.sizes, diagram._connections) == 0
    assert len(set(placed.centres)) == len(scene.top.cards)
