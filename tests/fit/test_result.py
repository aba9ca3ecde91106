"""How the result of a fit prints, and the errors that it estimates only when asked."""

import math

import pytest

import wengert


def test_a_result_prints_its_outcome_and_each_parameter():
    measured = wengert.tensor([1.0, 2.0, 3.0], dtype=wengert.float64)
    result = wengert.fit.least_squares(lambda p: p["mean"] - measured, {"mean": 0.0})
    outcome, *rest = repr(result).splitlines()
    assert outcome.startswith("trf converged: ")
    assert rest == ["cost = 1", f"mean  2  +/- {1 / math.sqrt(3):.3f}"]


def test_the_errors_of_many_parameters_are_estimated_on_first_use():
    start = wengert.zeros(150, dtype=wengert.float64)
    result = wengert.fit.minimize(lambda x: 2 * (x - 1).square().sum(), start)
    assert "stderr" in dir(result)
    assert "stderr" not in result
    assert result.stderr.tolist() == pytest.approx([0.5] * 150)  # the Hessian is 4 I
    assert "stderr" in result
    assert not hasattr(result, "no_such_field")
