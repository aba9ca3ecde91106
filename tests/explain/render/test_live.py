"""The page works its numbers out anew for other inputs and seeds, and they are the engine's."""

import json
import re
from importlib import resources

import numpy as np
import pytest

import wengert
from wengert._explain.render import live, render

from ops.rows import ROWS
from support.pages import card, cells, field, labels, numbers, press, written_sum
from support.picture_graphs import assigned, by_names, neuron, textbook, three_inputs

pytestmark = pytest.mark.slow

# Each node's value and both of its derivatives, as strings, which hold NaN too.
SWEEP = """(given) => {
    const [data, inputs, seeds] = JSON.parse(given);
    const model = new Model(data);
    const values = model.evaluate(new Map(inputs));
    const sweep = (phase) => model.sweep(phase, new Map(seeds[phase]), values).found;
    const [forward, reverse] = [sweep("forward"), sweep("reverse")];
    return JSON.stringify(values.map((value, node) =>
        [value, forward.get(node), reverse.get(node)].map((numbers) => numbers?.map(String))));
}"""


@pytest.fixture(scope="module")
def evaluator(browser):
    page, assets = browser.new_page(), resources.files("wengert._explain.render") / "assets"
    for name in ("numbers.js", "evaluator.js"):
        page.add_script_tag(content=(assets / name).read_text("utf-8"))
    return page


def explained(function, arrays):
    return wengert.explain(function, *map(wengert.tensor, arrays))


def check_against_engine(evaluator, graph, other):
    """Exports `graph`, and compares at the inputs of the `other`, unless they are locked."""
    model = live.Model(graph)
    moved = graph if model.lock else other
    random = np.random.RandomState(2)
    seeds = {node: random.randn(*node.shape) for node in moved.outputs}
    source = moved.inputs[0]
    direction = random.randn(*source.shape)

    def listed(values):
        return [(node.index, np.ravel(value).tolist()) for node, value in values.items()]

    data = model.data()
    if model.lock:
        data["nodes"] = [node | {"value": None} for node in data["nodes"]]
    inputs = listed({node: node.value for node in moved.inputs})
    given = [data, inputs, {"forward": listed({source: direction}), "reverse": listed(seeds)}]
    found = json.loads(evaluator.evaluate(SWEEP, json.dumps(given)))
    sweeps = moved.forward(source, direction), moved.reverse(seeds)
    for node, got in zip(moved.nodes, found, strict=True):
        if node.kind != "constant":
            for wanted, each in zip([node.value, *[s[node] for s in sweeps]], got, strict=True):
                tolerance = 1e-9 if {n.dtype for n in moved.nodes} <= {"float64"} else 1e-4
                mine = np.array(each or 0, float)
                np.testing.assert_allclose(mine, np.ravel(wanted), tolerance, tolerance)
    return model.lock


@pytest.mark.parametrize("row", [row for row in ROWS if not row.is_complex], ids=lambda r: r.name)
def test_the_evaluator_agrees_with_the_engine_at_other_points(evaluator, row):
    function, pairs = row.function(wengert), zip(row.samples(0), row.samples(1), strict=True)
    small = [pair for pair in pairs if 0 < sum(array.size for array in pair[0]) <= 100]
    for first, second in small[-1:]:
        graph = explained(function, first)
        if graph.inputs and not any("complex" in node.dtype for node in graph.nodes):
            check_against_engine(evaluator, graph, explained(function, second))


def in_place(x):
    y = x * 2
    y[1:] *= x[0]
    y[0] = 3.0
    return y.cumsum(0)


FOLLOWED = {
    "mask": lambda x: wengert.where(x > 0, x, 0.1 * x),
    "mask as a factor": lambda x: x * (x > x.mean()).double(),
    "detach": lambda x: x / x.detach().abs().max(),
    "data": lambda x: x * x.data,
    "straight through": lambda x: x + (x.round() - x).detach(),
    "writes": in_place,
    "layers": lambda x: wengert.nn.functional.layer_norm(x, (3,)).softmax(0),
    "loss": lambda x: wengert.nn.functional.cross_entropy(x, wengert.tensor(1)),
    "special": lambda x: x.erf() + wengert.nn.functional.gelu(x),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_what_comes_from_the_inputs_follows_them(evaluator, name):
    points = np.random.RandomState(0).uniform(-2, 2, (6, 1, 3))
    first, *others = (explained(FOLLOWED[name], point) for point in points)
    assert [check_against_engine(evaluator, first, other) for other in others] == [None] * 5


def test_the_check_notices_a_wrong_function(evaluator):
    evaluator.evaluate("() => { FUNCTIONS.cos = (x) => 1.001 * Math.cos(x); }")
    try:
        with pytest.raises(AssertionError):
            check_against_engine(evaluator, *[wengert.explain(wengert.sin, x) for x in (1, 2)])
    finally:
        evaluator.evaluate("() => { FUNCTIONS.cos = Math.cos; }")


def test_the_evaluator_has_the_functions_that_are_exported(evaluator):
    assert set(evaluator.evaluate("Object.keys(FUNCTIONS)")) == live.FUNCTIONS


class Cube(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad * ctx.saved_tensors[0] ** 2


def overwritten_copy(x):
    scale = x.detach().clone()
    scale[0] = 1.0
    return x * scale


def through_gradient(x):
    return x * wengert.autograd.grad(x.sin().sum(), x)[0]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x if x[0] > 0 else -x, r"Python branched on a value, at test_live.py:\d+"),
        (lambda x: x * x[0].item(), r"Python read a value with item\(\)"),
        (lambda x: x * wengert.tensor(x.detach().numpy()), r"read a value with numpy\(\)"),
        (lambda x: x * max(x), "branched"),
        (overwritten_copy, "written in place"),
        (through_gradient, "took gradients"),
        (Cube.apply, "custom Function Cube"),
        (lambda x: x[x > 0], "the page cannot work out out"),
        (lambda x: x.sort().values, "the page cannot work out"),
    ],
)
def test_what_cannot_be_followed_locks_the_inputs(evaluator, function, reason):
    graph = wengert.explain(function, [1.0, -2.0, 3.0])
    assert re.search(reason, check_against_engine(evaluator, graph, None))


def test_a_value_that_is_printed_at_the_end_locks_nothing():
    w = wengert.tensor(2.0, requires_grad=True)
    with wengert.record() as g:
        loss = w * w
        loss.backward()
        assert loss.item() == 4
    assert live.model_of(g).lock is None
    assert "explain(tensor)" in live.model_of(wengert.explain(w * w)).lock


@pytest.mark.parametrize(
    ("graph", "outputs", "inputs"),
    [
        (three_inputs, ["y1", "y2"], ["x1", "x2", "x3"]),
        (assigned, ["y[0]", "y[1]"], ["x[0]", "x[1]", "x[2]"]),
    ],
)
def test_the_reverse_sweep_follows_the_seed(visit, graph, outputs, inputs):
    page = visit(graph())
    rows = [["4", "2", "4"], ["2", "24", "10"]]
    assert [row[1:] for row in cells(page, "#jacobian")[1:]] == [*rows, ["6", "26", "14"]]
    assert "Forward mode needs 3 sweeps" in page.inner_text("#jacobian")
    for seed, wanted in [("22", ["12", "52", "28"]), ("10", rows[0]), ("01", rows[1])]:
        for name, weight in zip(outputs, seed, strict=True):
            field(page, f"Seed of {name}").fill(weight)
        assert cells(page, "#jacobian")[-1] == ["weighted sum", *wanted]
        assert [numbers(page, "reverse")[name] for name in inputs] == wanted


def test_the_forward_sweep_follows_the_direction(visit):
    page = visit(three_inputs())
    press(page, "w", "End")
    for name, weight in [("x1", "1"), ("x2", "0"), ("x3", "-2")]:
        field(page, f"Direction of {name}").fill(weight)
    assert [row[-1] for row in cells(page, "#jacobian")[2:]] == ["-4", "-18"]
    assert [numbers(page, "forward")[name] for name in ("y1", "y2")] == ["-4", "-18"]


def test_everything_follows_an_edited_input(visit):
    page = visit(textbook())
    press(page, "r", "End", "ArrowLeft")
    card(page, "b").click()
    field(page, "b").fill("-5")
    assert numbers(page, "value") == {"a": "2", "b": "-5", "c": "-3", "d": "-4", "e": "12"}
    assert labels(page)["e′(c)"] == "d = -4"
    assert written_sum(page).endswith("(-4) × 1 + ∂e/∂d · d′(b) (-3) × 1 = -7")
    assert page.inner_text("#details .total") == "∂e/∂b = (-3) + (-4) = -7"
    assert cells(page, "#nudge")[1] == ["e", "(-7) × 0.01 = -0.07", "-0.0699"]
    field(page, "b").fill("")
    assert numbers(page, "value")["e"] == "12"
    page.click("#reset")
    assert (field(page, "b").input_value(), numbers(page, "value")["e"]) == ("3", "20")


def test_a_dragged_input_gives_the_engines_numbers(visit):
    page = visit(three_inputs())
    track = field(page, "Drag x2").bounding_box()
    page.mouse.move(track["x"] + 0.75 * track["width"], track["y"] + track["height"] / 2)
    page.mouse.down()
    page.mouse.move(track["x"] + 0.3 * track["width"], track["y"] + track["height"] / 2, steps=3)
    page.mouse.up()
    x2 = float(field(page, "x2").input_value())
    assert x2 < 0
    wanted = wengert.explain(by_names, 2, x2, 5).reverse()["x2"]
    assert float(numbers(page, "reverse")["x2"]) == pytest.approx(wanted, rel=5e-3)
    press(page, "ArrowRight")
    assert page.get_attribute("body", "data-phase") == "evaluate"


def test_a_formula_goes_when_its_branch_no_longer_applies(visit):
    def f(x):
        y = wengert.nn.functional.elu(x)
        return y

    page = visit(wengert.explain(f, -1.0))
    field(page, "x").fill("-2")
    assert labels(page) == {"y′(x)": "exp(x) = 0.135"}
    field(page, "x").fill("2")
    assert labels(page) == {"y′(x)": "1"}


def test_locked_inputs_say_why_and_the_seed_still_works(visit):
    page = visit(wengert.explain(lambda x: x * x if x[0] > 0 else x, [3.0, 4.0]))
    assert "locked, because Python branched on a value" in page.inner_text("#lock")
    assert field(page, "x[0]").is_disabled()
    assert page.is_hidden("#nudge")
    field(page, "Seed of out[1]").fill("10")
    assert numbers(page, "reverse")["x"] == "[6, 80]"


def test_a_link_leads_back_to_the_step_with_its_inputs_and_seed(visit):
    page = visit(render(neuron(), ".html"))
    field(page, "b").fill("2")
    press(page, "Enter", "r", "ArrowRight", "ArrowRight", "ArrowRight")
    page.click("#link")
    link, shown = page.input_value("#address"), written_sum(page)
    page.goto("about:blank")
    page.goto(link)
    assert (written_sum(page), field(page, "b").input_value()) == (shown, "2")
    page.goto(link.partition("#")[0] + "#view=9&phase=up&step=-1&inputs=1,x&seed=__proto__")
    page.wait_for_selector("body[data-phase=overview]")
    assert field(page, "b").input_value() == "0.25"
