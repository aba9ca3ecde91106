"""`fit.root` and `fit.fixed_point` as solvers."""

import math

import numpy as np
import pytest
from scipy import optimize

import wengert
from wengert import fit, nn

DOTTIE = optimize.brentq(lambda x: math.cos(x) - x, 0, 1, xtol=1e-15)


@pytest.mark.parametrize("method", [None, "lm", "newton"])
def test_keplers_equation(method):
    mean, seen = wengert.linspace(0.1, 6, 12, dtype=wengert.float64), []
    found = fit.root(
        lambda x, e: x - e * x.sin() - mean, mean, (0.9,), method, callback=seen.append
    )
    x = found.x.numpy()
    assert found.success
    assert found.eager_reason is None
    np.testing.assert_allclose(x - 0.9 * np.sin(x), mean, 1e-12)
    assert abs(found.fun).max() < 1e-12
    np.testing.assert_allclose(seen[-1], x, 1e-6)
    assert "max |fun|" in repr(found)


@pytest.mark.parametrize("method", ["anderson", "iteration", "hybr", "newton"])
def test_a_fixed_point_keeps_its_structure(method):
    def step(p):
        return {"b": p["a"] * wengert.ones(2), "a": p["a"].cos()}

    found = fit.fixed_point(step, {"a": 1.0, "b": [0.0, 0.0]}, method=method, compile=False)
    assert found.success
    assert [found.x["a"].item(), *found.x["b"].tolist()] == pytest.approx([DOTTIE] * 3)


def test_anderson_takes_fewer_steps_than_iteration():
    fast, slow = (
        fit.fixed_point(wengert.cos, 1.0, method=method) for method in ("anderson", "iteration")
    )
    assert 3 * fast.nfev < slow.nfev


def test_many_unknowns():
    found = fit.root(lambda x: x - x.roll(1).cos(), np.zeros(20_000), compile=False)
    assert found.success
    assert found.method == "newton"
    np.testing.assert_allclose(found.x, DOTTIE, 1e-11)


def test_under_inference_mode():
    with wengert.inference_mode():
        shift = wengert.zeros(2)
        found = fit.fixed_point(lambda x: (x + shift).cos(), shift)
    assert found.x.tolist() == pytest.approx([DOTTIE] * 2, 1e-5)


@pytest.mark.parametrize("method", ["hybr", "lm", "newton"])
def test_a_least_residual_is_no_root(method):
    assert not fit.root(lambda x: x * x + 1, 0.7, method=method, compile=False).success


def test_an_iteration_that_diverges_says_so():
    found = fit.fixed_point(lambda x: x * x + 1, 2.0, method="iteration", compile=False)
    assert not found.success
    assert "diverged" in found.message


@pytest.mark.parametrize(
    ("act", "error", "phrase"),
    [
        (lambda x: fit.root(lambda x: x[:2], x), ValueError, "as many values as x has, 3"),
        (lambda x: fit.fixed_point(wengert.sum, x), ValueError, "as many values as x has, 3"),
        (lambda x: fit.root(wengert.log, x), ValueError, "not finite"),
        (lambda x: fit.root(wengert.ones_like, x), ValueError, "does not depend"),
        (lambda x: fit.root(wengert.sin, x, method="magic"), ValueError, "Unknown solver"),
        (lambda x: fit.root(wengert.sin, x, tol=-1), ValueError, "negative"),
        (lambda x: fit.fixed_point(wengert.sin, x, options={"x": 1}), ValueError, "the options"),
        (lambda x: fit.fixed_point(wengert.sin, nn.Linear(1, 1)), TypeError, "not a module"),
        (lambda x: fit.fixed_point(None, x), TypeError, "expected a function"),
    ],
)
def test_refusals_name_the_cause(act, error, phrase):
    with pytest.raises(error, match=phrase):
        act(wengert.zeros(3))
