"""Divergences between families, beside quadrature and PyTorch."""

import math

import numpy as np
import pytest

import wengert
from wengert import distributions
from wengert.distributions import kl_divergence

# Two sets of parameters for each family. Under the second, some supports no longer fit.
AS_P = {
    "Beta": ([2.5, 1.2], [1.5, 3.0]),
    "ContinuousBernoulli": ([0.2, 0.95],),
    "Exponential": ([1.5, 0.7],),
    "Gamma": ([2.5, 1.2], [1.5, 3.0]),
    "Gumbel": ([0.3, -0.4], [0.7, 1.2]),
    "Laplace": ([0.3, -0.4], [0.7, 1.2]),
    "Normal": ([0.3, -0.4], [0.7, 1.2]),
    "Pareto": ([0.7, 1.1], [4.5, 0.8]),
    "Uniform": ([0.3, -0.4], [0.8, 1.2]),
}
AS_Q = AS_P | {
    "Beta": ([0.8, 2.0], [3.0, 1.1]),
    "ContinuousBernoulli": ([0.7, 0.4],),
    "Gamma": ([3.0, 0.6], [0.9, 2.0]),
    "Gumbel": ([-0.2, 0.5], [1.4, 0.9]),
    "Pareto": ([0.2, 1.5], [2.0, 3.0]),
    "Uniform": ([-0.5, 0.1], [1.5, 2.0]),
}


def pair(t, first, second):
    leaves = [
        [t.tensor(each, dtype=t.float64, requires_grad=True) for each in table[name]]
        for table, name in ((AS_P, first), (AS_Q, second))
    ]
    d = vars(t.distributions)
    return d[first](*leaves[0]), d[second](*leaves[1]), [*leaves[0], *leaves[1]]


def value_and_slopes(t, first, second):
    p, q, leaves = pair(t, first, second)
    found = t.distributions.kl_divergence(p, q)
    if not found[0].isfinite():
        return found.tolist(), []
    slopes = t.autograd.grad(found[0], leaves, materialize_grads=True)
    return found.tolist(), [each[0].item() for each in slopes]


@pytest.mark.parametrize("first", AS_P)
def test_every_pair_that_pytorch_has_matches(torch, first):
    answered = 0
    for second in AS_Q:
        try:
            wanted = value_and_slopes(torch, first, second)
        except NotImplementedError:
            continue
        answered += 1
        for a, b in zip(value_and_slopes(wengert, first, second), wanted, strict=True):
            # PyTorch's trigamma function has 9 digits.
            np.testing.assert_allclose(a, b, 1e-8, 1e-11, err_msg=second)
    assert answered >= 5


@pytest.mark.parametrize("first", AS_P)
def test_finite_divergences_are_the_integrals(first):
    def law(table, name):
        values = [wengert.tensor(each[0], dtype=wengert.float64) for each in table[name]]
        return getattr(distributions, name)(*values, validate_args=False)

    p, finite = law(AS_P, first), 0
    # The trapezoid rule in the log-odds of p's quantiles, where the integrand decays quickly.
    odds = wengert.linspace(-30, 30, 30_001, dtype=wengert.float64)
    x, weights = p.icdf(odds.sigmoid()), odds.sigmoid() * (-odds).sigmoid() / 500
    for second in AS_Q:
        q = law(AS_Q, second)
        try:
            got = kl_divergence(p, q).item()
        except NotImplementedError:
            continue
        if got == math.inf:
            assert not q.support.check(x).all(), second
        else:
            finite += 1
            wanted = (weights * (p.log_prob(x) - q.log_prob(x))).sum().item()
            assert got == pytest.approx(wanted, rel=1e-5, abs=1e-9), second
    assert finite >= 2


def test_the_divergence_between_wisharts_is_the_mean_over_samples():
    wengert.manual_seed(0)
    covariance = wengert.tensor([[2.0, 0.5], [0.5, 1.0]], dtype=wengert.float64)
    p = distributions.Wishart(covariance.new_tensor([4.0, 7.0]), covariance)
    q = distributions.Wishart(5.5, precision_matrix=covariance / 2)
    x = p.sample((20_000,))
    log_odds = p.log_prob(x) - q.log_prob(x)
    assert ((kl_divergence(p, q) - log_odds.mean(0)).abs() < 4 * log_odds.std(0) / 140).all()


@pytest.mark.parametrize(
    "text",
    [
        "Normal(a, b)",
        "Gamma(a, b)",
        "Beta(a, b)",
        "Dirichlet(wengert.stack([a, b], -1))",
        "Exponential(a)",
        "Poisson(a)",
        "Bernoulli(logits=a - b)",
        "ContinuousBernoulli(logits=a - b)",
        "Wishart(a + 1, b[:, None, None] * (wengert.eye(2) + 1))",
    ],
)
def test_natural_parameters_give_the_closed_forms_and_their_slopes(text):
    leaves = wengert.tensor([[0.7, 2.5], [1.8, 0.4]], dtype=wengert.float64, requires_grad=True)
    names = vars(distributions) | {"wengert": wengert}
    p, q = (eval(text, names | {"a": a, "b": b}) for a, b in (leaves, leaves.flip(0) * 1.5))
    found = []
    if type(p).__name__ != "Wishart":  # which has no other rule
        found.append((distributions.kl._exponential_family(p, q), kl_divergence(p, q)))
    if not text.startswith(("Beta", "Dirichlet", "Poisson")):  # their carriers are not constant
        found.append((distributions.ExponentialFamily.entropy(p), p.entropy()))
    for results in found:
        wengert.testing.assert_close(*results)
        slopes = [wengert.autograd.grad(it.sum(), leaves, retain_graph=True) for it in results]
        wengert.testing.assert_close(*slopes)


def test_different_exponential_families_have_no_general_rule(t):
    with pytest.raises(NotImplementedError):
        t.distributions.kl_divergence(t.distributions.Poisson(1.0), t.distributions.Normal(0, 1))
