"""`explain` and `record`: what they show, and that it is what the engine computes."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import wengert
from wengert import nn
from wengert._explain.capture import recorder
from wengert._explain.render import render

from support.picture_graphs import Nested, chain, textbook, two_outputs


def test_nodes_carry_names_ops_values_and_lines():
    g = textbook()
    assert [(n.name, n.kind, n.op, n.value) for n in g.nodes] == [
        ("a", "input", "", 2),
        ("b", "input", "", 3),
        ("c", "step", "add", 5),
        ("d", "step", "add", 4),
        ("e", "step", "mul", 20),
    ]
    assert g["e"].source.text == "e = c * d"
    assert g["e"].source.line == g["c"].source.line + 2
    assert (g["e"].text, g["e"].worked) == ("e = c * d = 20", "5 * 4")
    assert {(e.source.name, e.target.name): e.label for e in g.edges} == {
        ("a", "c"): "1",
        ("b", "c"): "1",
        ("b", "d"): "1",
        ("c", "e"): "d = 4",
        ("d", "e"): "c = 5",
    }
    with pytest.raises(KeyError, match="no node is named 'z'"):
        g["z"]


def test_both_sweeps_write_out_their_sums():
    g = textbook()
    assert dict(g.forward("b")) == {"a": 0, "b": 1, "c": 1, "d": 1, "e": 9}
    assert dict(g.reverse()) == {"a": 4, "b": 9, "c": 4, "d": 5, "e": 1}
    assert g.forward("b").step("e").text == "∂e/∂b = d·∂c/∂b + c·∂d/∂b = 4·1 + 5·1 = 9"
    assert g.reverse().step("b").text == "∂e/∂b = ∂e/∂c·1 + ∂e/∂d·1 = 4·1 + 5·1 = 9"
    assert [step.node.name for step in g.reverse().steps] == [*"edcba"]


def test_paths_add_up():
    paths = textbook().paths("b", "e")
    assert [path.text for path in paths] == ["b → d → e: 1·c = 5", "b → c → e: 1·d = 4"]
    assert (paths.count, paths.total, paths.complete) == (2, 9, True)
    assert textbook().paths("a", "d").count == 0


def test_forty_diamonds_are_counted_and_the_largest_shown():
    def diamonds(x):
        for _ in range(40):
            x = 2 * x + x / 2
        return x

    paths = wengert.explain(diamonds, 1.0).paths("x", limit=3)
    assert (paths.count, paths.complete) == (2**40, False)
    assert paths.total == pytest.approx(2.5**40)
    assert [path.product for path in paths] == [2.0**40, 2.0**38, 2.0**38]
    assert "1,099,511,627,776 paths" in str(paths)


def test_the_jacobian_its_seed_and_the_cheaper_mode():
    jacobian = two_outputs().jacobian([1, -1])
    assert jacobian.matrix.tolist() == [[5, 2], [1, 10]]
    assert (jacobian.rows, jacobian.columns) == (["y1", "y2"], ["x1", "x2"])
    assert jacobian.weighted([1, -1]).tolist() == [4, -8]
    assert [two_outputs().reverse([1, -1])[name] for name in ("x1", "x2")] == [4, -8]
    assert jacobian.cheaper == "either"
    wide = wengert.explain(lambda x: x.square().sum(), [1, 2, 3]).jacobian()
    tall = wengert.explain(lambda x: x * wengert.arange(3), 2).jacobian()
    assert (wide.cheaper, tall.cheaper) == ("reverse", "forward")
    assert "Forward mode needs 3 sweeps" in wide.reason
    with pytest.raises(ValueError, match="seed"):
        two_outputs().reverse([1, 2, 3])


def test_writes_and_views_read_as_new_values():
    def f(x):
        y = x * 2
        y[0] = x[1] ** 2
        tail = y[1:]
        tail.mul_(3)
        y += 1
        return y.sum()

    g = wengert.explain(f, [1.0, 2.0, 3.0])
    shown = {node.name: (node.expression, np.asarray(node.value).tolist()) for node in g.nodes}
    assert shown["y#1"] == ("x * 2", [2, 4, 6])
    assert shown["y#2"] == ("y#1 with [0] = v2", [4, 4, 6])
    assert shown["y#3"] == ("y#2 with [1:] = tail * 3", [4, 12, 18])
    assert shown["y#4"] == ("y#3 + 1", [5, 13, 19])
    assert "y#3 + 1, in place" in str(g)
    assert g["y#3"].incoming[0].formula == "3 * grad[1:]"
    assert g.reverse()["x"].tolist() == g.paths("x").total.tolist() == [0, 10, 6]


def test_a_module_shows_its_parameters_and_is_left_alone():
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4).eval(), nn.Tanh(), nn.Linear(4, 1))
    x = wengert.randn(5, 3)
    g = wengert.explain(net, x)
    assert all(p.grad is None for p in net.parameters())
    assert not x.requires_grad
    net(x).sum().backward()
    for name, parameter in net.named_parameters():
        assert g[parameter] is g[name]
        assert g[name].kind == "parameter"
        np.testing.assert_allclose(g.reverse()[name], parameter.grad.numpy(), 1e-5, 1e-6)


def test_record_follows_ordinary_code_and_changes_nothing():
    w = wengert.tensor(3.0, requires_grad=True)
    with wengert.record() as g:
        square = w * w
        loss = square + w
        loss.backward()
        with pytest.raises(RuntimeError, match="once its"):
            g.reverse()
    assert (g.reverse()["w"], g["square"].value, g.outputs[0].name) == (7, 9, "loss")
    assert w.grad.item() == 7


def test_a_tensor_shows_what_its_graph_still_holds():
    x = wengert.tensor(2.0, requires_grad=True)
    y = x.sin() * x
    g = wengert.explain(y)
    assert g.reverse()[x] == pytest.approx(math.sin(2) + 2 * math.cos(2))
    assert x.grad is None
    y.backward()  # explaining freed nothing
    assert "freed" in wengert.explain(y).notes[0]
    assert g.reverse()[x] == pytest.approx(x.grad.item())


def test_the_numbers_come_from_the_engines_rules(monkeypatch):
    from wengert._prims.pointwise import math as math_prims

    right = math_prims.sin.rules[0]
    for name in ("rules", "vjps"):
        monkeypatch.setattr(math_prims.sin, name, (lambda *values: right(*values) * 2,))
    g = wengert.explain(lambda x: x.sin(), 0.0)
    assert g.edges[0].derivative == g.reverse()["x"] == g.forward("x")["out"] == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: wengert.explain(3), TypeError, "a function, a module or a tensor"),
        (lambda: wengert.explain(lambda x: x.item(), 1.0), TypeError, "must return a tensor"),
        (lambda: wengert.explain(wengert.ones(1), 2), TypeError, "takes no inputs"),
        (lambda: textbook().save("graph.txt"), ValueError, "must end in"),
        (lambda: two_outputs().paths("x1"), ValueError, "needs a target"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_json_is_what_to_dict_gives(tmp_path):
    textbook().save(tmp_path / "graph.json")
    stored = json.loads((tmp_path / "graph.json").read_text())
    assert stored == textbook().to_dict()
    assert stored["jacobian"] == {"e": {"a": 4, "b": 9}}


def test_fifty_nested_modules_are_tabled(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    g = wengert.explain(Nested(50), wengert.randn(2, 8))
    assert g["inner." * 49 + "fc.weight"].module == "inner." * 49 + "fc"
    assert "inner⁴⁹.fc.weight" in str(g)
    assert len(str(g).splitlines()) < 400


@pytest.mark.slow
def test_a_huge_graph_gives_a_summary():
    g = chain(100_000)
    text = str(g)
    assert "100,001 nodes" in text
    assert len(text.splitlines()) < 200
    assert len(render(g, ".dot")) < 100_000
    with pytest.raises(ValueError, match="20,000"):
        g.to_dict()


def test_beyond_its_limit_explain_says_so(monkeypatch):
    monkeypatch.setattr(recorder, "MOST_ENTRIES", 100)
    with pytest.raises(ValueError, match="keeps at most 100 operations"):
        chain(200)


OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a - 2 * b,
    lambda a, b: a * b,
    lambda a, b: a / (b * b + 1),
    lambda a, b: a.sin(),
    lambda a, b: a.tanh() * b.sigmoid(),
    lambda a, b: wengert.maximum(a, b),
    lambda a, b: wengert.where(a > b, a * a, b),
    lambda a, b: (a * b).sum() + a,
    lambda a, b: wengert.stack([a, b]).logsumexp(0),
    lambda a, b: a.clone().mul_(b),
    lambda a, b: overwritten(a, b),
]


def overwritten(a, b):
    pair = wengert.stack([a, a * b])
    pair[0] = b.cos()
    return pair.sum(0)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 99), st.integers(0, 99)),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([(), (2,)]),
    st.integers(0, 2**31),
)
def test_forward_reverse_paths_and_backward_agree(steps, shape, seed):
    def f(a, b, c):
        values = [a, b, c]
        for operation, first, second in steps:
            values.append(operation(values[~(first % len(values))], values[second % len(values)]))
        out = values[-1].sum()
        return out

    random = np.random.RandomState(seed)
    inputs = [wengert.tensor(random.uniform(-1.5, 1.5, shape), requires_grad=True) for _ in "abc"]
    g = wengert.explain(f, *inputs)
    f(*inputs).backward()
    for name, x in zip("abc", inputs, strict=True):
        wanted = np.zeros(shape) if x.grad is None else x.grad.numpy()
        directions = np.eye(x.numel()).reshape(-1, *shape)
        forward = [g.forward(name, each)[g.outputs[0]] for each in directions]
        paths = g.paths(name, limit=10_000)
        assert paths.complete
        summed = sum((np.asarray(path.product) for path in paths), np.zeros(shape))
        for found in (np.reshape(forward, shape), g.reverse()[name], summed, paths.total):
            np.testing.assert_allclose(found, wanted, 1e-9, 1e-12)


def test_operands_stand_in_the_order_that_they_were_written_in():
    def f(x, k=3.0):
        return k * x, x * k, (k + 1) * x, x * (k + 1), 1 + x, x + 1

    wanted = ["3 * x", "x * 3", "4 * x", "x * 4", "1 + x", "x + 1"]
    assert [node.expression for node in wengert.explain(f, 2.0).outputs] == wanted


def test_a_masked_update_shows_the_ops_that_eager_mode_runs():
    def f(x):
        y = x.clone()
        y[y > 1] += 1
        return y

    steps = [node.op for node in wengert.explain(f, [1.0, 2.0]).nodes if node.incoming]
    assert steps == ["clone", "getitem", "add_", "setitem"]


def test_the_history_of_a_view_of_overlapping_windows_has_expressions():
    y = wengert.ones(4, requires_grad=True).unfold(0, 3, 1).unfold(1, 2, 1)
    assert wengert.explain(y).outputs[0].expression == "a view of v2"


def test_the_history_of_complex_values_between_real_ones():
    def f(x):
        z = wengert.complex(x, x * x)
        z.real.mul_(2)
        return z.angle().sum()

    x = wengert.tensor([1.0, 2.0], requires_grad=True)
    g = wengert.explain(f(x))
    assert "complex" in str(g)
    np.testing.assert_allclose(g.reverse()[x], wengert.autograd.grad(f(x), x)[0].numpy(), 1e-6)
