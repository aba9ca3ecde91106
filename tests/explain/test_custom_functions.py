"""`explain` through an `autograd.Function`, whose rules are the user's."""

import math

import pytest

import wengert


class CubeInNumPy(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return wengert.tensor(x.detach().numpy() ** 3)

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        return wengert.tensor(gradient.detach().numpy() * 3 * x.detach().numpy() ** 2)


class SineAndSquare(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin(), x * x

    @staticmethod
    def backward(ctx, of_sine, of_square):
        (x,) = ctx.saved_tensors
        return of_sine * x.cos() + of_square * 2 * x


def test_a_function_in_numpy_is_one_step_in_both_sweeps():
    g = wengert.explain(lambda x: CubeInNumPy.apply(x).sum(), wengert.tensor([2.0, 4.0]))
    assert [node.op for node in g.nodes] == ["", "CubeInNumPy", "sum"]
    assert g.reverse()["x"].tolist() == [12, 48]
    assert g.forward("x")["out"] == 60


def test_each_output_of_a_function_is_a_step():
    g = wengert.explain(lambda x: wengert.add(*SineAndSquare.apply(x)), wengert.tensor(1.0))
    assert [node.op for node in g.nodes] == ["", "SineAndSquare", "SineAndSquare", "add"]
    assert g.reverse()["x"] == pytest.approx(math.cos(1) + 2)
    assert g.forward("x")["out"] == pytest.approx(math.cos(1) + 2)


def test_a_picture_leaves_out_the_forward_sweep_that_would_take_too_long(tmp_path):
    g = wengert.explain(lambda x: CubeInNumPy.apply(x).sum(), wengert.ones(5000))
    g.save(tmp_path / "g.dot")
    assert "▶" not in (tmp_path / "g.dot").read_text("utf-8")
    with pytest.raises(ValueError, match="Use reverse"):
        g.save(tmp_path / "g.dot", mode="both")
