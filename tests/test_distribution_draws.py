"""Gamma, beta and Dirichlet draws: the slope that each one's value implies, and extreme shapes."""

import mpmath as mp
import numpy as np
import pytest

import wengert
from wengert import distributions, func
from wengert.distributions import Beta, Dirichlet, Gamma
from wengert.testing import assert_close


def draws_and_slopes(law, *parameters, count, dtype=wengert.float64):
    wengert.manual_seed(0)
    leaves = [wengert.full((count,), float(p), dtype=dtype, requires_grad=True) for p in parameters]
    draws = law(*leaves).rsample()
    return draws.detach(), *wengert.autograd.grad(draws.sum(), leaves)


@pytest.mark.parametrize("dtype", [wengert.float32, wengert.float64])
@pytest.mark.parametrize("a", [0.02, 2, 300])
def test_a_beta_draw_that_is_a_power_of_a_uniform_one(a, dtype):
    x, slope, _ = draws_and_slopes(Beta, a, 1, count=500, dtype=dtype)
    limits = wengert.finfo(dtype)
    assert_close(slope, -x * x.log() / a, rtol=1e-6, atol=limits.eps * 1e-3)
    x, _, slope = draws_and_slopes(Beta, 1, a, count=500, dtype=dtype)
    rounding_of_x = -limits.eps * np.log(limits.eps) / a
    assert_close(slope, (1 - x) * (-x).log1p() / a, rtol=1e-6, atol=rounding_of_x)


@pytest.mark.parametrize(("a", "b"), [(0.4, 0.7), (3, 8), (40, 25), (2.5, 9e4), (2.5, 1e6)])
def test_beta_slopes_keep_the_quantile(a, b):
    x, *slopes = draws_and_slopes(Beta, a, b, count=2)
    with mp.workdps(30):
        for draw, *got in zip(*[each.tolist() for each in (x, *slopes)], strict=True):
            density = mp.mpf(draw) ** (a - 1) * (1 - mp.mpf(draw)) ** (b - 1) / mp.beta(a, b)

            def cdf(a, b, draw=draw):
                return mp.betainc(a, b, 0, draw, regularized=True)

            wanted = [float(-mp.diff(cdf, (a, b), n) / density) for n in ((1, 0), (0, 1))]
            assert got == pytest.approx(wanted, rel=1e-5, abs=0)


@pytest.mark.parametrize("a", [1e-2, 0.5, 30, 9e4, 2e5])
def test_gamma_slopes_keep_the_quantile(a):
    x, slope, _ = draws_and_slopes(Gamma, a, 1, count=2)
    with mp.workdps(30):
        for draw, got in zip(x.tolist(), slope.tolist(), strict=True):
            change = mp.diff(lambda a, x=draw: mp.gammainc(a, x, regularized=True), a)
            density = mp.exp((a - 1) * mp.log(draw) - draw - mp.loggamma(a))
            assert got == pytest.approx(float(change / density), rel=1e-6, abs=0)


def test_dirichlet_slopes_are_pytorchs_at_the_same_draw(torch):
    wengert.manual_seed(0)
    alpha = wengert.tensor([[0.6, 2.0, 5.0]] * 20, dtype=wengert.float64, requires_grad=True)
    x, v = Dirichlet(alpha).rsample(), wengert.randn(20, 3, dtype=wengert.float64)
    (got,) = wengert.autograd.grad(x, alpha, v)
    theirs = [torch.tensor(each.detach().numpy()) for each in (x, alpha, v)]
    wanted = torch.distributions.dirichlet._Dirichlet_backward(*theirs)
    np.testing.assert_allclose(got, wanted, rtol=5e-3)  # PyTorch's is a fitted approximation


def seeded_draw(alpha):
    wengert.manual_seed(0)
    return Dirichlet(alpha).rsample()


def test_dirichlet_draws_agree_in_all_modes():
    alpha = wengert.tensor([[0.6, 2.0, 5.0], [1.0, 0.3, 0.2]], dtype=wengert.float64)
    v = alpha.cos()
    reverse = wengert.autograd.functional.jacobian(seeded_draw, alpha)
    assert_close(func.jvp(seeded_draw, (alpha,), (v,))[1], (reverse * v).sum((-2, -1)))
    wanted = (reverse * v[..., None, None]).sum((0, 1))

    def loss(alpha, v):
        return (Dirichlet(alpha).rsample() * v).sum()

    compiled = wengert.compile(func.grad(loss), fullgraph=True)
    for _ in range(2):
        wengert.manual_seed(0)
        assert_close(compiled(alpha, v), wanted)
    assert compiled.report().replays == 1


def test_draws_under_vmap_have_the_slopes_of_their_own_values():
    def draw(a):
        return Beta(a, 1.0).rsample()

    a = wengert.linspace(0.5, 4, 6, dtype=wengert.float64)
    slope, x = func.vmap(func.grad_and_value(draw), randomness="different")(a)
    assert_close(slope, -x * x.log() / a, rtol=1e-6, atol=0)


def test_a_slope_can_be_differentiated_in_all_but_the_concentration():
    a, weight = (wengert.tensor(2.0, requires_grad=True) for _ in range(2))
    (slope,) = wengert.autograd.grad(weight * Beta(a, 1.0).rsample(), a, create_graph=True)
    assert_close(wengert.autograd.grad(slope, weight, retain_graph=True)[0], slope / 2)
    with pytest.raises(NotImplementedError, match="second derivative"):
        wengert.autograd.grad(slope, a)


def test_tiny_concentrations_give_the_ends_in_proportion():
    x, *slopes = draws_and_slopes(Beta, 1e-5, 3e-5, count=2000)
    assert ((x > 0) & (x < 1)).all()
    assert (x > 0.99).double().mean().item() == pytest.approx(0.25, abs=0.04)  # 4 standard errors
    assert ((x > 0.01) & (x < 0.99)).sum() <= 2
    assert all(each.isfinite().all() for each in slopes)


def test_huge_concentrations_have_the_slopes_of_the_mean():
    _, in_a, in_b = draws_and_slopes(Beta, 1e30, 3e30, count=5, dtype=wengert.float32)
    np.testing.assert_allclose(wengert.stack([in_a, in_b], -1), [[3 / 16e30, -1 / 16e30]] * 5, 1e-5)


@pytest.mark.parametrize("name", ["InverseGamma", "FisherSnedecor", "StudentT"])
def test_a_quotient_of_gamma_draws_keeps_its_slope_in_float32(name):
    law = getattr(distributions, name)
    narrow, wide = (
        draws_and_slopes(law, 2**-5, 2**-5, count=300, dtype=dtype)
        for dtype in (wengert.float32, wengert.float64)
    )
    large = (narrow[0].abs() > 1e20) & (narrow[0].abs() < 1e33)
    assert large.sum() > 10
    assert narrow[1][large].isfinite().all()
    if name != "StudentT":  # whose normal draws differ by dtype
        assert_close(narrow[1][large], wide[1][large].float(), rtol=1e-4, atol=0)


def test_a_relaxed_bernoulli_draw_near_zero_keeps_its_slope():
    x, _, slope = draws_and_slopes(
        lambda t, logits: distributions.RelaxedBernoulli(t, logits=logits),
        1,
        -30,
        count=5,
        dtype=wengert.float32,
    )
    assert (x < 1e-9).all()
    assert_close(slope, x, rtol=1e-5, atol=0)
