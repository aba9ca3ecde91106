"""Values and slopes of distributions over a dtype's whole range, beside mpmath's.

A row is an expression, and its textbook formula in as many bits as that needs. The names of the
variables say where they lie. WENGERT_TEST_POINTS=3 adds points, float64 and compiled runs. That
sweep is slow, as mpmath takes long over gamma functions in thousands of bits.
"""

# ruff: noqa: E501
# A row of a table is one line.

import math
import os
import re
import zlib

import mpmath as mp
import numpy as np
import pytest

import wengert

from support import exact

POINTS = int(os.environ.get("WENGERT_TEST_POINTS", "0"))

# Logarithms. They may be off by a rounding of 1, which is a relative error of the density.
LOGARITHMS = """
    Normal(m, s).log_prob(x) = -((x - m) / s) ** 2 / 2 - log(s * sqrt(2 * pi))
    Cauchy(m, s).log_prob(x) = -log(pi * s * (1 + ((x - m) / s) ** 2))
    Laplace(m, s).log_prob(x) = -abs(x - m) / s - log(2 * s)
    Gumbel(m, s).log_prob(x) = (m - x) / s - exp((m - x) / s) - log(s)
    StudentT(a, 0.0, s).log_prob(x) = -(a + 1) / 2 * log1p((x / s) ** 2 / a) - log(s * sqrt(a)) - lbeta(a / 2, 0.5)
    Exponential(s).log_prob(t) = log(s) - s * t
    Gamma(a, s).log_prob(t) = a * log(s * t) - s * t - lgamma(a) - log(t)
    InverseGamma(a, s).log_prob(t) = a * log(s / t) - s / t - lgamma(a) - log(t)
    FisherSnedecor(2 * a, 2 * b).log_prob(t) = a * log(a * t / b) - (a + b) * log1p(a * t / b) - lbeta(a, b) - log(t)
    Weibull(s, a).log_prob(t) = log(a / t) + a * log(t / s) - exp(a * log(t / s))
    Pareto(s.minimum(t), a).log_prob(s.maximum(t)) = log(a / max(s, t)) - a * abs(log(t / s))
    LogNormal(m, s).log_prob(t) = -((log(t) - m) / s) ** 2 / 2 - log(s * t * sqrt(2 * pi))
    HalfNormal(s).log_prob(t) = -(t / s) ** 2 / 2 - log(s * sqrt(pi / 2))
    HalfCauchy(s).log_prob(t) = -log(pi / 2 * s * (1 + (t / s) ** 2))
    Beta(a, b).log_prob(p) = (a - 1) * log(p) + (b - 1) * log1p(-p) - lbeta(a, b)
    Dirichlet(pair(a, b)).log_prob(T.tensor([0.25, 0.75])) = (a - 1) * log(0.25) + (b - 1) * log(0.75) - lbeta(a, b)
    GeneralizedPareto(0.0, s, a).log_prob(t) = -log(s) - (1 + 1 / a) * log1p(a * t / s)
    Kumaraswamy(a, b).log_prob(p) = log(a * b) + (a - 1) * log(p) + (b - 1) * log1mexp(a * log(p))
    ContinuousBernoulli(logits=x).log_prob(p) = x * p - log_exprel(x)
    VonMises(0.0, a).log_prob(p) = a * (cos(p) - 1) - log(2 * pi * ive(0, a))
    Wishart(a, scale_tril=s[:, None, None]).log_prob(t[:, None, None]) = a / 2 * log(t / s**2 / 2) - t / s**2 / 2 - lgamma(a / 2) - log(t)
    LKJCholesky(2, a).log_prob(T.tensor([[1, 0], [0.75, 0.5]])) = 2 * (a - 1) * log(0.5) - lbeta(a, 0.5)
    Bernoulli(p).log_prob(1.0) = log(p)
    Bernoulli(p).log_prob(0.0) = log1p(-p)
    Bernoulli(logits=x).log_prob(0.0) = -soft(x)
    Geometric(p).log_prob(k) = log(p) + k * log1p(-p)
    Geometric(logits=x).log_prob(k) = -soft(-x) - k * soft(x)
    Binomial(k + n, p).log_prob(k) = k * log(p) + n * log1p(-p) - lbeta(k + 1, n + 1) - log(k + n + 1)
    Binomial(k + n, logits=x).log_prob(k) = -k * soft(-x) - n * soft(x) - lbeta(k + 1, n + 1) - log(k + n + 1)
    NegativeBinomial(a, logits=x).log_prob(k) = -k * soft(-x) - a * soft(x) - lbeta(a, k + 1) - log(a + k)
    Poisson(s).log_prob(k) = k * log(s) - s - lgamma(k + 1)
    Categorical(pair(p, q)).log_prob(0) = log(p / (p + q))
    Categorical(logits=pair(x, m)).log_prob(0) = -soft(m - x)
    Multinomial(10**9, logits=pair(x, 0 * x)).log_prob(pair(k, n)) = -k * soft(-x) - n * soft(x) - lbeta(k + 1, n + 1) - log(k + n + 1)
    RelaxedBernoulli(s, logits=x).log_prob(p) = log(s / p / (1 - p)) - soft(x - s * logit(p)) - soft(s * logit(p) - x)
    MultivariateNormal(m[:, None], scale_tril=s[:, None, None]).log_prob(x[:, None]) = -((x - m) / s) ** 2 / 2 - log(s * sqrt(2 * pi))

    Normal(0.0, s).entropy() = log(2 * pi * e * s**2) / 2
    Cauchy(0.0, s).entropy() = log(4 * pi * s)
    Laplace(0.0, s).entropy() = log(2 * e * s)
    StudentT(a).entropy() = (a + 1) / 2 * (psi((a + 1) / 2) - psi(a / 2)) + log(a) / 2 + lbeta(a / 2, 0.5)
    Gamma(a, s).entropy() = a - log(s) + lgamma(a) + (1 - a) * psi(a)
    InverseGamma(a, s).entropy() = a + log(s) + lgamma(a) - (1 + a) * psi(a)
    Weibull(s, a).entropy() = euler * (1 - 1 / a) + log(s / a) + 1
    Pareto(s, a).entropy() = log(s / a) + 1 + 1 / a
    Beta(a, b).entropy() = beta_entropy(a, b)
    Kumaraswamy(a, b).entropy() = 1 - 1 / b + (1 - 1 / a) * (psi(b + 1) + euler) - log(a * b)
    ContinuousBernoulli(logits=x).entropy() = log_exprel(x) - x * tilted_mean(x)
    Wishart(a + 2, s[:, None, None] * T.eye(2)).entropy() = 3 * log(2 * s) + log(pi) / 2 + lgamma((a + 1) / 2) + lgamma(a / 2 + 1) - (a - 1) / 2 * (psi((a + 1) / 2) + psi(a / 2 + 1)) + a + 2
    Geometric(p).entropy() = -log(p) - (1 - p) / p * log1p(-p)
    Geometric(logits=x).entropy() = soft(-x) + exp(-x) * soft(x)
    Categorical(logits=pair(x, m)).entropy() = sigmoid(x - m) * soft(m - x) + sigmoid(m - x) * soft(x - m)
    Binomial(1, logits=x).entropy() = sigmoid(x) * soft(-x) + sigmoid(-x) * soft(x)
    Multinomial(1, logits=pair(x, 0 * x)).entropy() = sigmoid(x) * soft(-x) + sigmoid(-x) * soft(x)

    KL(Normal(m, s), Normal(0.0, t)) = log(t / s) + (s**2 + m**2) / t**2 / 2 - 0.5
    KL(Normal(m, s), Laplace(0.0, t)) = (s * sqrt(2 / pi) * exp(-(m / s) ** 2 / 2) + m * (1 - 2 * ncdf(-m / s))) / t + log(2 * t / s) - log(2 * pi * e) / 2
    KL(Laplace(m, s), Laplace(0.0, t)) = (abs(m) + s * exp(-abs(m) / s)) / t + log(t / s) - 1
    KL(Cauchy(m, s), Cauchy(0.0, t)) = log(((s + t) ** 2 + m**2) / (4 * s * t))
    KL(Gumbel(m, s), Gumbel(0.0, t)) = log(t / s) + euler * (s / t - 1) + m / t + exp(lgamma(1 + s / t) - m / t) - 1
    KL(Laplace(m, s), Normal(0.0, t)) = to_normal(m, 2 * s**2, t) - log(2 * e * s)
    KL(Gumbel(m, s), Normal(0.0, t)) = to_normal(m + euler * s, (pi * s) ** 2 / 6, t) - log(s) - euler - 1
    KL(Uniform(0.0, s), Normal(0.0, t)) = to_normal(s / 2, s**2 / 12, t) - log(s)
    KL(Exponential(s), Normal(0.0, t)) = to_normal(1 / s, 1 / s**2, t) + log(s) - 1
    KL(Gamma(a, 1.0), Normal(0.0, t)) = to_normal(a, a, t) - a - lgamma(a) - (1 - a) * psi(a)
    KL(Beta(a, b), Normal(0.0, 1.0)) = to_normal(a / (a + b), a * b / (a + b) ** 2 / (a + b + 1), 1) - beta_entropy(a, b)
    KL(Beta(a, b), Exponential(s)) = s * a / (a + b) - log(s) - beta_entropy(a, b)
    KL(Beta(a, b), Uniform(0.0, 1.0)) = -beta_entropy(a, b)
    KL(Uniform(0.0, s), Uniform(0.0, s + t)) = log1p(t / s)
    KL(Exponential(s), Exponential(t)) = log(s / t) + t / s - 1
    KL(Gamma(a, 1.0), Exponential(t)) = gamma_kl(a, 1, 1, t)
    KL(Gamma(a, s), Gamma(b, t)) = gamma_kl(a, s, b, t)
    KL(Pareto(s + t, a), Pareto(s, b)) = b * log1p(t / s) + b / a - log(b / a) - 1
    KL(Beta(a, b), Beta(s, t)) = lbeta(s, t) - lbeta(a, b) + (a - s) * psi(a) + (b - t) * psi(b) + (s + t - a - b) * psi(a + b)
    KL(ContinuousBernoulli(logits=x), ContinuousBernoulli(logits=m)) = (x - m) * tilted_mean(x) - log_exprel(x) + log_exprel(m)
    KL(Uniform(0.0, s), Gamma(a, t)) = t * s / 2 + lgamma(a) - a * log(t) - (a - 1) * (log(s) - 1) - log(s)
    KL(Uniform(0.0, s), Gumbel(m, t)) = (s / 2 - m) / t + exp(m / t + log_exprel(-s / t)) + log(t / s)
    KL(Normal(m, s), Gumbel(0.0, t)) = m / t + exp((s / t) ** 2 / 2 - m / t) + log(t / s) - log(2 * pi * e) / 2
    KL(Exponential(s), Gumbel(m, t)) = (1 / s - m) / t + exp(m / t - log1p(1 / s / t)) + log(s * t) - 1
    KL(Beta(a, b), Gamma(s, t)) = t * a / (a + b) + lgamma(s) - s * log(t) - (s - 1) * (psi(a) - psi(a + b)) - beta_entropy(a, b)
    KL(Pareto(s, a + 2), Gamma(b, t)) = t * s * (a + 2) / (a + 1) + lgamma(b) - b * log(t * s) - b / (a + 2) + log(a + 2) - 1
    KL(Poisson(s), Poisson(t)) = s * log(s / t) - s + t
    KL(Bernoulli(logits=x), Bernoulli(logits=m)) = coin_kl(x, m)
    KL(Bernoulli(p), Bernoulli(q)) = coin_kl(logit(p), logit(q))
    KL(Binomial(5, p), Binomial(5, logits=x)) = 5 * coin_kl(logit(p), x)
    KL(Geometric(p), Geometric(logits=x)) = coin_kl(logit(p), x) / p
    KL(Categorical(logits=pair(x, 0 * x)), Categorical(logits=pair(m, 0 * m))) = coin_kl(x, m)
    KL(Categorical(pair(p, q)), Categorical(pair(q, p))) = coin_kl(log(p / q), log(q / p))
    KL(*[MultivariateNormal(0 * m[:, None], scale_tril=v[:, None, None]) for v in (s, t)]) = log(t / s) + (s / t) ** 2 / 2 - 0.5

    stretch(AffineTransform(0.0, m), x) = log(abs(m))
    stretch(PowerTransform(m), t) = log(abs(m)) + (m - 1) * log(t)
    stretch(SigmoidTransform(), x) = -soft(x) - soft(-x)
    stretch(SoftplusTransform(), x) = -soft(-x)
    stretch(TanhTransform(), x) = log(4) - soft(2 * x) - soft(-2 * x)
    stretch(StickBreakingTransform(), pair(x, m)) = -soft(log(2) - x) - 2 * soft(x - log(2)) - soft(m) - soft(-m)
"""
OTHERS = """
    Bernoulli(logits=x).entropy() = sigmoid(x) * soft(-x) + sigmoid(-x) * soft(x)
    Bernoulli(p).entropy() = -p * log(p) - (1 - p) * log1p(-p)

    Normal(m, s).cdf(x) = ncdf((x - m) / s)
    Cauchy(m, s).cdf(x) = atan2(s, m - x) / pi
    Laplace(m, s).cdf(x) = exp((x - m) / s) / 2 if x < m else 1 - exp((m - x) / s) / 2
    Gumbel(m, s).cdf(x) = exp(-exp((m - x) / s))
    Uniform(0.0, s).cdf(t) = min(t / s, 1)
    Exponential(s).cdf(t) = -expm1(-s * t)
    Gamma(2.0, s).cdf(t) = -expm1(-s * t) - s * t * exp(-s * t)
    InverseGamma(1.0, s).cdf(t) = exp(-s / t)
    Weibull(s, a).cdf(t) = -expm1(-exp(a * log(t / s)))
    Pareto(s.minimum(t), a).cdf(s.maximum(t)) = -expm1(-a * abs(log(t / s)))
    LogNormal(m, s).cdf(t) = ncdf((log(t) - m) / s)
    HalfNormal(s).cdf(t) = 1 - 2 * ncdf(-t / s)
    GeneralizedPareto(0.0, s, a).cdf(t) = -expm1(-log1p(a * t / s) / a)
    Kumaraswamy(a, b).cdf(p) = -expm1(b * log1mexp(a * log(p)))
    ContinuousBernoulli(logits=x).cdf(p) = p * exp(log_exprel(x * p) - log_exprel(x))
    HalfCauchy(s).cdf(t) = atan(t / s) * 2 / pi
    TransformedDistribution(Laplace(0.0, 1.0), AffineTransform(0.0, T.ones_like(s))).cdf(-s) = exp(-s) / 2

    Normal(0.0, s).icdf(p) = s * ndtri(p)
    Cauchy(0.0, s).icdf(p) = -s * cot(pi * p)
    Laplace(0.0, s).icdf(p) = s * log(2 * p) if p < 0.5 else -s * log(2 - 2 * p)
    Gumbel(0.0, s).icdf(p) = -s * log(-log(p))
    Exponential(s).icdf(p) = -log1p(-p) / s
    Weibull(s, a).icdf(p) = s * exp(log(-log1p(-p)) / a)
    Pareto(s, a).icdf(p) = s * exp(-log1p(-p) / a)
    HalfNormal(s).icdf(p) = -s * ndtri((1 - p) / 2)
    GeneralizedPareto(0.0, s, m).icdf(p) = s * expm1(-m * log1p(-p)) / m
    Kumaraswamy(a, b).icdf(p) = exp(log1mexp(log1p(-p) / b) / a)
    ContinuousBernoulli(logits=x).icdf(p) = soft(x + logit(p)) / x + log1p(-p) / x
    HalfCauchy(s).icdf(p) = s * tan(pi * p / 2)

    Uniform(m, m + abs(m)).mean = m + abs(m) / 2
    Gamma(a, s).mean = a / s
    Weibull(s, a).mean = s * exp(lgamma(1 + 1 / a))
    Pareto(s, a + 2).mean = s * (a + 2) / (a + 1)
    LogNormal(m, s).mean = exp(m + s**2 / 2)
    Beta(a, b).mean = a / (a + b)
    Kumaraswamy(a, b).mean = b * exp(lbeta(1 + 1 / a, b))
    ContinuousBernoulli(logits=x).mean = tilted_mean(x)
    Geometric(logits=x).mean = exp(-x)
    NegativeBinomial(a, p).mean = a * p / (1 - p)
"""
# Each gives a row for `variance`, and one for `stddev`.
VARIANCES = """
    Laplace(0.0, s) = 2 * s**2
    Gumbel(0.0, s) = (pi * s) ** 2 / 6
    StudentT(a + 3, 0.0, s) = s**2 * (a + 3) / (a + 1)
    Uniform(0.0, s) = s**2 / 12
    Exponential(s) = 1 / s**2
    Gamma(a, s) = a / s**2
    InverseGamma(a + 3, s) = (s / (a + 2)) ** 2 / (a + 1)
    FisherSnedecor(a, b + 5) = 2 * (b + 5) ** 2 * (a + b + 3) / (a * (b + 3) ** 2 * (b + 1))
    Weibull(s, a) = s**2 * exp(2 * lgamma(1 + 1 / a)) * expm1(lgamma(1 + 2 / a) - 2 * lgamma(1 + 1 / a))
    Pareto(s, a + 3) = (s / (a + 2)) ** 2 * (a + 3) / (a + 1)
    LogNormal(m, s) = -expm1(-(s**2)) * exp(2 * m + 2 * s**2)
    HalfNormal(s) = s**2 * (1 - 2 / pi)
    Beta(a, b) = a * b / (a + b) ** 2 / (a + b + 1)
    Dirichlet(pair(a, b)) = [a * b / (a + b) ** 2 / (a + b + 1)] * 2
    Kumaraswamy(a, b) = b * exp(lbeta(1 + 2 / a, b)) - b**2 * exp(2 * lbeta(1 + 1 / a, b))
    ContinuousBernoulli(logits=x) = 1 / x**2 - exp(-abs(x)) / expm1(-abs(x)) ** 2
    GeneralizedPareto(0.0, s, -a) = (s / (1 + a)) ** 2 / (1 + 2 * a)
    VonMises(0.0, a) = 1 - ive(1, a) / ive(0, a)
    Wishart(a, scale_tril=s[:, None, None]) = [2 * a * s**4]
    Bernoulli(logits=x) = sigmoid(x) * sigmoid(-x)
    Binomial(n, p) = n * p * (1 - p)
    Geometric(p) = (1 - p) / p**2
    Geometric(logits=x) = sigmoid(-x) / sigmoid(x) ** 2
    NegativeBinomial(a, logits=x) = a * sigmoid(x) / sigmoid(-x) ** 2
    OneHotCategorical(pair(p, q)) = [p * q / (p + q) ** 2] * 2
    MultivariateNormal(0 * s[:, None], scale_tril=s[:, None, None]) = [s**2]
    Independent(Laplace(0.0, s[:, None]), 1) = [2 * s**2]
    MixtureSameFamily(Categorical(pair(s, s) ** 0), Normal(pair(m, -m), s[:, None])) = s**2 + m**2
"""
# Large terms that cancel, which random points seldom meet. n is a large power of 2, and h is about
# its square root, so the arguments are exact and no error is put down to their rounding.
NARROW = """
    Gamma(n, 2.0).log_prob((n + h) / 2) = (n - 1) * log(n + h) - n - h - lgamma(n) + log(2)
    InverseGamma(n, n + h).log_prob(1.0) = n * log(n + h) - n - h - lgamma(n)
    Poisson(n).log_prob(n + h) = (n + h) * log(n) - n - lgamma(n + h + 1)
    Beta(n, n + h).log_prob(0.5) = (2 - 2 * n - h) * log(2) - lbeta(n, n + h)
    Beta(3.0, n).log_prob(1 / n) = -2 * log(n) + (n - 1) * log1p(-1 / n) - lbeta(3, n)
    Dirichlet(pair(n, n + h)).log_prob(T.tensor([0.5, 0.5])) = (2 - 2 * n - h) * log(2) - lbeta(n, n + h)
    Binomial(2 * n, 0.5).log_prob(n + h) = -2 * n * log(2) - lbeta(n + h + 1, n - h + 1) - log(2 * n + 1)
    Multinomial(10**9, T.ones(2)).log_prob(pair(n + h, n - h)) = -2 * n * log(2) - lbeta(n + h + 1, n - h + 1) - log(2 * n + 1)
    NegativeBinomial(n, 0.5).log_prob(n + h) = -(2 * n + h) * log(2) - lbeta(n, n + h) - log(n + h)
    FisherSnedecor(2 * n, 2 * n).log_prob(1.0) = -2 * n * log(2) - lbeta(n, n)
    KL(Poisson(n + h), Poisson(n)) = (n + h) * log1p(h / n) - h
    KL(Gamma(n + h, 1.0), Gamma(n, 1.0)) = gamma_kl(n + h, 1, n, 1)
    KL(Beta(n + h, n), Beta(n, n)) = lbeta(n, n) - lbeta(n + h, n) + h * (psi(n + h) - psi(2 * n + h))
    KL(Normal(0.0, n + h), Normal(0.0, n)) = h / n + (h / n) ** 2 / 2 - log1p(h / n)
    LowRankMultivariateNormal(T.zeros(1), T.ones(1, 1), 1 / n[None]).log_prob(T.ones(1)) = -n / (1 + n) / 2 - log(2 * pi * (1 + 1 / n)) / 2
"""


def exp(x):
    """mpmath's would take long over a result that no dtype can tell from 0 or infinity."""
    return mp.exp(min(max(x, -1e5), 1e5))


def soft(x):
    return max(x, 0) + mp.log1p(exp(-abs(x)))


def sigmoid(x):
    return exp(-soft(-x))


def ncdf(x):
    return mp.ncdf(min(max(x, -100), 100))


def ndtri(p):
    from scipy import special

    x = mp.mpf(special.ndtri(float(p)) if p < 0.5 else -special.ndtri(float(1 - p)))
    for _ in range(mp.mp.prec.bit_length() - 4):  # Newton's method doubles the digits
        x -= (mp.ncdf(x) - p) / mp.npdf(x)
    return x


def lbeta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


FORMULA_NAMES = {
    **{
        name: getattr(mp, name)
        for name in [
            "log",
            "log1p",
            "sqrt",
            "pi",
            "e",
            "euler",
            "atan",
            "atan2",
            "tan",
            "cot",
            "cos",
        ]
    },
    **{each.__name__: each for each in (exp, soft, sigmoid, ncdf, ndtri, lbeta)},
    "log1mexp": lambda x: mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-exp(x)),
    "log_exprel": lambda x: max(x, 0) + mp.log((1 - exp(-abs(x))) / abs(x)),
    "tilted_mean": lambda x: 1 / (1 - exp(-x)) - 1 / x,
    "ive": lambda order, x: mp.besseli(order, x) * mp.exp(-x),
    "psi": mp.digamma,
    "lgamma": mp.loggamma,
    "expm1": lambda x: mp.expm1(x) if abs(x) < 1 else exp(x) - 1,
    "logit": lambda p: mp.log(p) - mp.log1p(-p),
    "coin_kl": lambda x, y: sigmoid(x) * (soft(-y) - soft(-x)) + sigmoid(-x) * (soft(y) - soft(x)),
    "to_normal": lambda mean, var, t: (mean**2 + var) / t**2 / 2 + mp.log(t * mp.sqrt(2 * mp.pi)),
    "beta_entropy": lambda a, b: (
        lbeta(a, b) - sum((c - 1) * (mp.digamma(c) - mp.digamma(a + b)) for c in (a, b))
    ),
    "gamma_kl": lambda a, s, b, t: (
        (a - b) * mp.digamma(a)
        - mp.loggamma(a)
        + mp.loggamma(b)
        + b * mp.log(s / t)
        + a * (t / s - 1)
    ),
}
NAMES = {
    **vars(wengert.distributions),
    "T": wengert,
    "KL": wengert.distributions.kl_divergence,
    "pair": lambda a, b: wengert.stack([a, b], -1),
    "stretch": lambda transform, x: transform.log_abs_det_jacobian(x, transform(x)),
}


def table(text):
    return [line.strip().split(" = ") for line in text.splitlines() if line.strip()]


ROWS = [(*row, 1) for row in table(LOGARITHMS)] + [(*row, 0) for row in table(OTHERS)]
for law, variance in table(VARIANCES):
    root = f"[sqrt(v) for v in {variance}]" if variance[0] == "[" else f"sqrt({variance})"
    ROWS += [(f"{law}.variance", variance, 0), (f"{law}.stddev", root, 0)]


def column(name, dtype, extreme, seed):
    """m and x are real, p and q probabilities, k and n counts, and the others positive."""
    low, high = -math.inf if name in "mx" else 0, 1 if name in "pq" else math.inf
    count = len(extreme)
    wide = exact.points(dtype, 2 * count + 8, low=low, high=high, seed=seed)
    wide = wide[wide.abs() < wengert.finfo(dtype).max / 64]  # sums of the arguments must fit
    plain = np.random.default_rng(seed).uniform(max(low + 0.1, -3), min(high - 0.1, 3), count)
    values = wengert.where(extreme, wide[:count], wengert.tensor(plain, dtype=dtype))
    return values.ceil() if name in "kn" else values


def inputs(names, dtype, count, together=False, seed=0):
    """In each row one variable is extreme, or else all are."""
    turn = wengert.arange(count * len(names)) % len(names)
    return [
        column(name, dtype, (turn == place) | together, seed + place)
        for place, name in enumerate(names)
    ]


def variables(text):
    return sorted(set(re.findall(r"(?<![\w.])[abkmnpqstx](?![\w(])", text)))


def lost(text, formula, floor, columns, compiled=False):
    """The harness's faults that lose more than a third of the digits.

    A slope counts by how much it says that the result changes when its variable doubles.
    """
    names = variables(text)
    function, wanted = (
        eval(f"lambda {', '.join(names)}: {source}", dict(space))
        for source, space in ((text, NAMES), (formula, FORMULA_NAMES))
    )
    info = wengert.finfo(columns[0].dtype)
    wanted = mp.extraprec(2 * int(math.log2(info.max)))(wanted)  # for the terms that cancel
    tolerance, found = info.eps ** (2 / 3), []
    for fault in exact.faults(function, wanted, *columns, order=1, compiled=compiled):
        size, unit = max(map(abs, fault.exact)), 1
        if fault.order:
            value = max(map(abs, np.ravel(wanted(*map(mp.mpf, fault.at)))))
            unit = abs(fault.at[int(fault.what[-1])])
            size = size * unit + value + info.tiny / tolerance
        errors = [abs(a - b) for a, b in zip(fault.got, fault.exact, strict=True)]
        if not all(error * mp.mpf(unit) <= tolerance * (size + floor) for error in errors):
            found.append(fault)
    return found


@pytest.fixture(autouse=True)
def without_validation():
    """A count that is differentiated, or large, need not be whole."""
    wengert.distributions.Distribution.set_default_validate_args(False)
    yield
    wengert.distributions.Distribution.set_default_validate_args(True)
    wengert.set_default_dtype(wengert.float32)


@pytest.mark.slow
@pytest.mark.parametrize(("text", "formula", "floor"), ROWS, ids=[row[0] for row in ROWS])
def test_one_extreme_argument_loses_nothing(text, formula, floor):
    """Only a wide sweep has float64, for which mpmath needs thousands of bits."""
    for dtype in (wengert.float32, wengert.float64) if POINTS else (wengert.float32,):
        wengert.set_default_dtype(dtype)
        columns = inputs(variables(text), dtype, POINTS or 1, seed=zlib.crc32(text.encode()))
        for compiled in (False, True) if POINTS else (False,):
            assert lost(text, formula, floor, columns, compiled) == []


@pytest.mark.parametrize(
    ("start", "points", "compiled"),
    [
        ("KL(Bernoulli(logits", [(25, 0), (-120, 0), (0, 25), (0, -120)], True),
        ("KL(Categorical(logits", [(-200, 0), (0, 200)], False),
        ("KL(Normal(m, s), Normal", [(0.5, 1e-30, 1e30), (0.5, 1e-25, 1)], True),
        ("StudentT(a, 0.0, s).log_prob", [(1e9, 1, 2), (3, 1e-20, 1e30)], True),
        ("Beta(a, b).entropy", [(1e9, 2), (1e-20, 1e20)], True),
        ("Bernoulli(p).log_prob(1", [(1e-30,)], False),
        ("Geometric(logits=x).log_prob", [(3, 30), (3, -120)], False),
        ("Normal(m, s).cdf", [(0.5, 1e-25, 1)], False),
        ("ContinuousBernoulli(logits=x).variance", [(1e-4,), (1.9,), (-2.1,), (200,)], False),
        ("ContinuousBernoulli(logits=x).icdf", [(0.3, 1e-4), (1e-9, 30), (0.9, 200)], False),
        ("GeneralizedPareto(0.0, s, a).log_prob", [(1e-9, 1, 2), (1e20, 1, 2)], False),
        ("VonMises(0.0, a).variance", [(499,), (501,), (1e20,)], False),
        ("Weibull(s, a).variance", [(15, 1), (17, 1), (1e4, 1)], False),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_chosen_points_lose_nothing(start, points, compiled):
    """A point has the row's variables in alphabetical order."""
    (row,) = (row for row in ROWS if row[0].startswith(start))
    columns = wengert.tensor(points, dtype=wengert.float32).T.contiguous().unbind()
    assert lost(*row, columns) == []
    assert not compiled or lost(*row, columns, compiled=True) == []


@pytest.mark.parametrize(("text", "formula"), table(NARROW), ids=lambda it: it[:30])
@pytest.mark.parametrize(
    ("dtype", "root"), [(wengert.float32, 2.0**10), (wengert.float64, 2.0**30)]
)
def test_large_terms_do_not_cancel(text, formula, dtype, root):
    wengert.set_default_dtype(dtype)
    got = eval(text, NAMES | {"n": wengert.tensor(root**2), "h": wengert.tensor(root)})
    with mp.workprec(256):
        wanted = eval(formula, FORMULA_NAMES | {"n": mp.mpf(root**2), "h": mp.mpf(root)})
    assert got.item() == pytest.approx(
        float(wanted), rel=4 * root * wengert.finfo(dtype).eps, abs=0
    )


@pytest.mark.parametrize(
    "text",
    """
    KL(Bernoulli(ends.repeat_interleave(3)), Bernoulli(ends.repeat(3))); Bernoulli(ends[:, None]).log_prob(ends.round())
    KL(Categorical(pair(ends, 1 - ends)[:, None]), Categorical(pair(ends, 1 - ends)))
    KL(Categorical(logits=pair(ends, 1 - ends).log()[:, None]), Categorical(logits=pair(ends, 1 - ends).log()))
    Categorical(pair(ends, 1 - ends)).logits; Bernoulli(ends).logits; Bernoulli(ends).entropy()
    Bernoulli(ends).stddev; Geometric(ends[1:]).entropy(); Geometric(ends[1:]).log_prob(ends[1:] * 0)
    Gamma(2 * ends[:, None] + 1, 2.0).log_prob(ends); Beta(ends[:, None] + 1, 1.0).log_prob(ends)
    Poisson(ends[:, None]).log_prob(2 * ends); Pareto(1.0, 2 * ends + 1).stddev
    Binomial(2, ends[:2, None]).log_prob(2 * ends).exp(); StudentT(2 * ends + 1).stddev
    NegativeBinomial(2 * ends[:, None], 0.3).log_prob(2 * ends); InverseGamma(2 * ends + 1, 1.0).stddev
    Laplace(0.0, 1.0).icdf(ends); HalfNormal(1.0).icdf(ends); Weibull(1.0, 2.0).icdf(ends)
    Multinomial(20, pair(ends, 1 - ends)).log_prob(20 * pair(ends, 1 - ends))
    """.strip()
    .replace("\n", ";")
    .split(";"),
    ids=str.strip,
)
def test_the_ends_are_as_in_pytorch(torch, text):
    def result(t):
        names = {"KL": t.distributions.kl_divergence, "pair": lambda a, b: t.stack([a, b], -1)}
        return eval(text.strip(), vars(t.distributions) | names | {"ends": t.tensor([0, 0.5, 1])})

    np.testing.assert_allclose(result(wengert), result(torch), 1e-5, 1e-5)


@pytest.mark.parametrize(
    "text",
    ["Geometric(logits=-1.0)", "NegativeBinomial(3.5, 0.3)", "Binomial(3, 0.3)", "Poisson(2.0)"],
)
def test_the_slope_in_a_count_is_pytorchs_at_zero_too(torch, text):
    def slope(t):
        law, counts = eval(text, dict(vars(t.distributions))), t.arange(3.0, requires_grad=True)
        return t.autograd.grad(law.log_prob(counts).sum(), counts)[0]

    np.testing.assert_allclose(slope(wengert), slope(torch), 1e-5)


@pytest.mark.parametrize("name", ["Gamma", "InverseGamma"])
def test_the_slope_of_a_narrow_cdf_is_the_density(name):
    law, x = NAMES[name](1e6, 1e6), wengert.tensor(1.001, requires_grad=True)
    (slope,) = wengert.autograd.grad(law.cdf(x), x)
    assert slope.item() == pytest.approx(law.log_prob(x).exp().item(), rel=1e-3)
