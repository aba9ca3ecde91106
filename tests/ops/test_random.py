"""Random tensors: PyTorch's own numbers where that is promised, and the right law elsewhere."""

import numpy as np
import pytest
from scipy import stats

import wengert

SAME_NUMBERS = """
    T.rand(3, 7); T.rand(5, dtype=T.float64); T.randn(5); T.randn(4, 9)
    T.randn(40, dtype=T.float64); x.bernoulli_(x / 2)
    T.randint(3, 90, (9,)); T.randint(2**40, (3,)); T.randperm(30); T.rand_like(x); T.randn_like(x)
    T.randint_like(x, 7); x.uniform_(-2, 3); x.normal_(1, 2); x.T.normal_(); x.random_(10)
    x.exponential_(2); x.cauchy_(); x.log_normal_(); x.geometric_(0.3); T.bernoulli(x)
    T.normal(x, x); T.normal(0.0, 1.0, (20,)); T.multinomial(x, 3); T.multinomial(x, 9, True)
    T.randn(3, dtype=T.complex64); x.bernoulli_(0.3)
"""


@pytest.mark.parametrize("seed", [0, 2**33 + 1])
@pytest.mark.parametrize(
    "text", [each.strip() for each in SAME_NUMBERS.strip().replace("\n", ";").split(";")]
)
def test_the_same_seed_gives_pytorchs_numbers(text, seed, torch):
    def drawn(t):
        t.manual_seed(seed)
        first = eval(text, {"T": t, "x": t.linspace(0.1, 0.9, 20).view(4, 5)})
        return first.numpy(), t.rand(2).numpy()  # the stream must go on from the same place

    for got, wanted in zip(drawn(wengert), drawn(torch), strict=True):
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(got, wanted, 2e-5, 2e-6)


def full(value):
    return wengert.full((20_000,), value, dtype=wengert.float64)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda: wengert.poisson(full(0.7)), stats.poisson(0.7)),
        (lambda: wengert.poisson(full(40.0)), stats.poisson(40)),
        (lambda: wengert.binomial(full(30.0), full(0.2)), stats.binom(30, 0.2)),
        (lambda: wengert._standard_gamma(full(0.3)), stats.gamma(0.3)),
        (lambda: wengert._standard_gamma(full(6.0)), stats.gamma(6)),
    ],
)
def test_draws_by_rejection_follow_their_law_and_the_seed(draw, law):
    wengert.manual_seed(0)
    sample = draw().numpy()
    points = law.ppf([0.1, 0.3, 0.5, 0.7, 0.9])
    # 0.015 is four standard errors of a share of 20,000.
    np.testing.assert_allclose((sample[:, None] <= points).mean(0), law.cdf(points), atol=0.015)
    assert (draw().numpy() != sample).any()
    wengert.manual_seed(0)
    assert (draw().numpy() == sample).all()
