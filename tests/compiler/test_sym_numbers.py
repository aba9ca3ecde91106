"""Python numbers that differ from call to call: arguments, and what `item()` gives."""

import json
import math
import warnings

import numpy as np
import pytest

import wengert
from wengert.nn import functional

from compiler.scenarios import data, network, run_compiled, training_step

SYMBOLIC = """
    x * p; p - x; x / p; x ** p; p ** x; x % p; x.clamp(-p, p); T.where(x > p, x, p); x * (x > p);
    x.masked_fill(x > 1, p); x.clone().fill_(p) * x; T.add(x, x, alpha=p); T.lerp(x, x * x, p);
    T.addcmul(x, x, x, value=p); x.clone().add_(x, alpha=-p); F.leaky_relu(x - 1, p); x * p**0.5;
    F.softplus(x, beta=p); F.softmax(x / p, 0); T.full((3,), p) * x; T.full_like(x, p) * x;
    T.tensor([p, 2 * p, 1.0]) * x; x * np.exp(p); x * min(p, 1.0); x * round(p, 1); x * abs(-p);
    F.huber_loss(x, x * x, delta=p); T.distributions.Normal(x, p).log_prob(x * x);
    F.pad(x, (1, 1), value=p); x * (p if p > 0.7 else 2 * p); x * (np.float64(3) * p);
    T.vmap(lambda each: each * p)(x); x * isinstance(p, float); x / x.sum().item();
    x + p * T.randn(3); x * x.tolist()[1]; x * (x.max().item() * p); x * x.var(correction=p);
    x * math.exp(p); x * float(p); x * int(p * 9); x * len(f"{p}"); x * float(x.sum().detach());
    x * (type(p) is float) * p; x * math.log(x.sum().item()); x * max(p, x[0].item())"""
SPECIALIZED = "F.dropout(x, p / 4); T.linspace(0, p, 3) * x; x * {p: 2}[p]"


def scenario_of(text):
    names = {"T": wengert, "F": functional, "np": np, "math": math}
    formula = eval(f"lambda x, p: {text}", names)

    def step(x, p):
        y = formula(x, p)
        return y.detach(), wengert.autograd.grad(y.pow(2).sum(), x)[0], p * 2

    def scenario(compile):
        f = compile(step)
        wengert.manual_seed(0)
        return [f((data(i, 3) + 1.25).requires_grad_(), 0.3 + 0.037 * i) for i in range(40)]

    return scenario


@pytest.mark.parametrize("text", [each.strip() for each in SYMBOLIC.split(";")])
def test_a_changing_number_becomes_an_input(text):
    assert run_compiled(scenario_of(text), fullgraph=True).recordings <= 4


@pytest.mark.parametrize("text", [each.strip() for each in SPECIALIZED.split(";")])
def test_a_number_that_python_needs_is_never_stale(text):
    """Once it has kept changing, the operation that needs it is a graph break."""
    report = run_compiled(scenario_of(text), fullgraph=True)
    assert "keeps changing" in report.graph_breaks[0]
    assert report.replays > 30


def test_a_number_that_python_needs_replays_while_it_has_few_values():
    def scenario(compile):
        f = compile(lambda x, p: x * {0.5: 2, 0.0: 3}[p])
        return [f(data(i, 2), [0.5, 0.0, -0.0][i % 3]) for i in range(12)]

    assert run_compiled(scenario, fullgraph=True)[:2] == (9, 3)


def test_a_step_counter_becomes_an_input():
    def scenario(compile):
        f = compile(lambda x, i: (x * (1 - 0.9**i) / i, i // 2, i % 2 == 0, i * 2**62))
        return [f(data(i, 2), i) for i in range(1, 5)]

    def counted(compile):
        f = compile(lambda x, i: (x * (1 - 0.9**i) / i, i // 2, i % 2 == 0))
        return [f(data(i, 2), i) for i in [*range(1, 50), 2**40]]

    run_compiled(scenario)
    assert run_compiled(counted, fullgraph=True).recordings <= 6


def test_an_int_that_picks_what_to_do_is_never_stale():
    def scenario(compile):
        f = compile(lambda x, n: (x[:n].sum(), x.topk(n).values, [x] * n, x[n], x.roll(n)))
        return [f(data(i, 8), 1 + i % 6) for i in range(18)]

    assert run_compiled(scenario, fullgraph=True).replays > 6


def test_python_arithmetic_raises_as_it_does_eagerly():
    f = wengert.compile(lambda x, p: x * (1 / p) * p**0.5, fullgraph=True)
    for p in (1.0, 2.0, 3.0):
        f(wengert.ones(1), p)
    with pytest.raises(ZeroDivisionError):
        f(wengert.ones(1), 0.0)
    assert f(wengert.ones(1), -4.0).item() == pytest.approx(-0.5j)
    assert f(wengert.ones(1), 4.0).item() == 0.5


def test_a_loss_is_returned_as_a_plain_float():
    def scenario(compile):
        net = network()
        step = training_step(net, wengert.optim.Adam(net.parameters(), lr=0.1))
        f = compile(lambda x: {"loss": step(x).item(), "count": (x > 0).sum().item() + 1})
        found = [f(data(i, 4, 3)) for i in range(8)]
        assert {type(value) for each in found for value in each.values()} == {float, int}
        return [json.loads(json.dumps(each), parse_float=lambda x: x[:8]) for each in found]

    assert run_compiled(scenario, fullgraph=True)[:3] == (6, 2, 0)


def test_branches_on_an_item():
    def scenario(compile):
        @compile
        def f(x, total):
            total += 1
            size = x.norm().item()
            return x if size < 1 else x / size

        total = wengert.zeros(())
        return [f(data(i, 2) * (i % 3), total) for i in range(12)], total

    assert run_compiled(scenario, fullgraph=True).recordings == 2


def test_a_symbolic_number_never_gets_out():
    log = []
    f = wengert.compile(lambda x, p: log.extend([p, x.sum().item()]))
    with warnings.catch_warnings(action="ignore", category=wengert.CompileWarning):
        for i in range(8):
            f(wengert.ones(1), i / 2)
    assert log == [each for i in range(8) for each in (i / 2, 1.0)]
    assert set(map(type, log)) == {float}


def test_a_mask_replays_while_it_selects_as_many():
    def scenario(compile):
        f = compile(lambda x: (x[x > 0].sum(), x.nonzero()))
        return [f(wengert.tensor([1.0, -2, 3]).roll(i) * (i + 1)) for i in range(6)]

    assert run_compiled(scenario, fullgraph=True)[:2] == (5, 1)
