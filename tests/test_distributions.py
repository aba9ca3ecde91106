"""Distributions beside PyTorch's, and their samples against their own moments."""

import importlib.util
import math

import numpy as np
import pytest

import wengert

# These draw PyTorch's numbers after the same seed.
SAME_SAMPLES = """
    Normal(r, p); Cauchy(r, p); Laplace(r, p); Gumbel(r, p); Uniform(r - 3, p); Exponential(p)
    Weibull(p, p + 1); Pareto(p, p + 4); LogNormal(r, u); HalfNormal(p); HalfCauchy(p)
    Bernoulli(u); Bernoulli(logits=r); Geometric(u); Categorical(m * m); Categorical(logits=m)
    OneHotCategorical(logits=m); OneHotCategoricalStraightThrough(u); Multinomial(5, u)
    RelaxedBernoulli(p[0], u); RelaxedOneHotCategorical(p[0], logits=m)
    MultivariateNormal(r, s); MultivariateNormal(m, precision_matrix=s)
    MultivariateNormal(r, scale_tril=T.stack([s, 2 * s]).tril())
    LowRankMultivariateNormal(r, m.T, p); Independent(Normal(m, p), 1)
    MixtureSameFamily(Categorical(u.expand(2, 3)), Normal(m, p))
    MixtureSameFamily(Categorical(u[:2]), Independent(Laplace(m, p), 1))
    TransformedDistribution(Normal(r, u), [TanhTransform(1), AffineTransform(m, -2.0)])
    TransformedDistribution(Normal(r, u), [SoftplusTransform(), PowerTransform(p)])
    TransformedDistribution(Normal(m, u), StickBreakingTransform())
    TransformedDistribution(Uniform(0 * u, 1), [SigmoidTransform().inv, ExpTransform()])
    ContinuousBernoulli(u); ContinuousBernoulli(logits=5 * m); LogisticNormal(m, u)
    GeneralizedPareto(r, p, m); LogisticNormal(r[0], p[0]); ExpRelaxedCategorical(p[0], logits=m)
    TransformedDistribution(Normal(r, u), CatTransform([ExpTransform(), TanhTransform()], -1, [1, 2]))
    TransformedDistribution(Normal(m, u), [ReshapeTransform((2, 3), (3, 2)), ExpTransform()])
    TransformedDistribution(Normal(m, u), CorrCholeskyTransform())
    TransformedDistribution(Normal(r, u), CumulativeDistributionTransform(Laplace(r, p)))
"""
OTHER_SAMPLES = """
    StudentT(p + 6, r, p); Gamma(p, u); Chi2(p); InverseGamma(p + 7, u); Beta(p, u + 1)
    FisherSnedecor(p + 3, p + 15); Dirichlet(m.exp() + 1); Binomial(7, u); Poisson(p)
    NegativeBinomial(p + 1, logits=r); Wishart(p + 4, s + s.T); Wishart(5, precision_matrix=s)
    Wishart(p[0] + 6, scale_tril=T.stack([s, 2 * s]).tril())
"""
DIVERGENCES = """
    Normal(r, p), Normal(m, u); Normal(r, p), Laplace(m, u); Laplace(r, p), Normal(m, u)
    Laplace(r, p), Laplace(m, u); Cauchy(r, p), Cauchy(m, u); Gumbel(r, p), Gumbel(m, u)
    Uniform(r, r + p), Uniform(-1.0, 2.0); Uniform(r, r + p), Normal(m, u); Gamma(p, u), Gamma(u, p)
    Exponential(p), Exponential(u); Gamma(p, u), Exponential(p); Chi2(p), Normal(r, u)
    Beta(p, u), Beta(u, p); Beta(p, u), Uniform(-u, p); Dirichlet(p), Dirichlet(m.exp())
    Pareto(p, u), Pareto(u + 0.5, p); LogNormal(r, p), LogNormal(m, u); HalfNormal(p), HalfNormal(u)
    Bernoulli(u), Bernoulli(logits=r); Geometric(u), Geometric(u / 2); Poisson(p), Poisson(u)
    Binomial(4, u), Binomial(4, logits=r); Categorical(u), Categorical(logits=m)
    Categorical(T.tensor([[0, 1.0], [1, 1]]).to(u)), Categorical(u[:2] * T.tensor([0, 1]))
    OneHotCategorical(u), OneHotCategorical(p); MultivariateNormal(r, s), MultivariateNormal(m, s @ s)
    LowRankMultivariateNormal(r, m.T, p), MultivariateNormal(u, s)
    Independent(Normal(m, p), 2), Independent(Normal(m * 2, u), 2)
    TransformedDistribution(Normal(r, p), ExpTransform()), TransformedDistribution(Normal(m, u), ExpTransform())
    TransformedDistribution(Normal(r, p), ExpTransform()), LogNormal(m, u); HalfCauchy(p), HalfCauchy(u)
    InverseGamma(p, u), InverseGamma(u, p); LogisticNormal(r, p), LogisticNormal(m, u)
    Bernoulli(u), Poisson(p); Poisson(p), Bernoulli(u); Poisson(p), Binomial(3, u)
"""


@pytest.fixture(autouse=True)
def in_float64():
    libraries = [__import__(n) for n in ("wengert", "torch") if importlib.util.find_spec(n)]
    for t in libraries:
        t.set_default_dtype(t.float64)
    yield
    for t in libraries:
        t.set_default_dtype(t.float32)


def rows(text):
    return [row.strip() for row in text.strip().replace("\n", ";").split(";")]


def in_submodules(t):
    d = t.distributions
    if t is wengert:
        return {}
    return {
        "ExpRelaxedCategorical": d.relaxed_categorical.ExpRelaxedCategorical,
        "LogitRelaxedBernoulli": d.relaxed_bernoulli.LogitRelaxedBernoulli,
    }


def made(t, text):
    values = {
        "r": [0.3, -0.5, 0.1],
        "p": [0.7, 1.6, 2.2],
        "u": [0.2, 0.6, 0.45],
        "m": [[0.4, -0.8, 1.1], [-0.2, 0.5, 0.9]],
        "s": [[2.0, 0.3, -0.4], [0.3, 1.0, 0.2], [-0.4, 0.2, 1.5]],
    }
    leaves = {n: t.tensor(it, dtype=t.float64, requires_grad=True) for n, it in values.items()}
    return eval(text, {**vars(t.distributions), **leaves, "T": t} | in_submodules(t)), list(
        leaves.values()
    )


def with_gradients(t, result, leaves):
    finite = result[result.isfinite()]
    found = [result]
    if result.requires_grad:
        total = (finite * t.arange(1, finite.numel() + 1)).sum()
        found += t.autograd.grad(total, leaves, retain_graph=True, materialize_grads=True)
    return [each.detach().numpy() for each in found]


def compare(torch, text, look):
    """Unless PyTorch does not have what `look` asks for."""
    theirs, leaves = made(torch, text)
    torch.manual_seed(0)
    try:
        wanted = with_gradients(torch, look(torch, theirs), leaves)
    except NotImplementedError:
        return
    ours, leaves = made(wengert, text)
    wengert.manual_seed(0)
    got = with_gradients(wengert, look(wengert, ours), leaves)
    assert (got[0].shape, got[0].dtype) == (wanted[0].shape, wanted[0].dtype)
    np.testing.assert_allclose(got[0], wanted[0], 1e-8, 1e-10)
    for a, b in zip(got[1:], wanted[1:], strict=False):
        np.testing.assert_allclose(a, np.where(np.isnan(b), a, b), 1e-7, 1e-9)


@pytest.mark.filterwarnings("ignore:Singular sample")  # PyTorch says so of every Wishart sample
@pytest.mark.parametrize("text", rows(SAME_SAMPLES) + rows(OTHER_SAMPLES))
def test_formulas_match_pytorch(torch, text):
    ours, theirs = made(wengert, text)[0], made(torch, text)[0]
    for name in ("batch_shape", "event_shape", "has_rsample"):
        assert getattr(ours, name) == getattr(theirs, name)
    torch.manual_seed(1)
    points = theirs.sample((4,)).numpy()
    for look in (
        lambda t, d: d.mean,
        lambda t, d: d.variance,
        lambda t, d: d.stddev,
        lambda t, d: d.mode.detach().double(),
        lambda t, d: d.entropy(),
        lambda t, d: d.log_prob(t.tensor(points)),
        lambda t, d: d.expand((4, *d.batch_shape)).log_prob(t.tensor(points[0])),
        lambda t, d: d.cdf(t.tensor(points)),
        lambda t, d: d.icdf(t.tensor([0.2, 0.5, 0.7], dtype=t.float64)),
        lambda t, d: d.enumerate_support(),
    ):
        compare(torch, text, look)


@pytest.mark.parametrize("text", rows(SAME_SAMPLES))
def test_samples_match_pytorch(torch, text):
    compare(torch, text, lambda t, d: d.sample())
    compare(torch, text, lambda t, d: d.sample((7, 2)))
    compare(torch, text, lambda t, d: d.rsample((7,)))


@pytest.mark.parametrize("text", ["Kumaraswamy(p, m.exp())", "LogitRelaxedBernoulli(p[0], u)"])
def test_densities_and_samples_match_pytorch(torch, text):
    """PyTorch has no mode for the first, and does not say that the second has `rsample`."""
    compare(torch, text, lambda t, d: d.rsample((7,)))
    for name in ("log_prob", "cdf", "icdf"):
        compare(torch, text, lambda t, d, name=name: getattr(d, name)(t.tensor([0.2, 0.5, 0.9])))
    for look in (lambda t, d: d.mean, lambda t, d: d.variance, lambda t, d: d.entropy()):
        compare(torch, text, look)


def test_the_logarithms_of_both_tails_match_pytorch(torch):
    for look in (lambda t, d: d.log_cdf(d.mean), lambda t, d: d.log_survival_function(d.mean)):
        compare(torch, "GeneralizedPareto(r, p, u - 0.3)", look)


@pytest.mark.parametrize("text", ["VonMises(3 * m, p)", "VonMises(r, T.tensor([1e-7, 30, 1e4]))"])
def test_angles_match_pytorch(torch, text):
    compare(torch, text, lambda t, d: d.sample((20,)))
    ours, theirs = made(wengert, text)[0], made(torch, text)[0]
    for look in (lambda d: d.log_prob(d.mode + 1), lambda d: d.variance + d.mean):
        np.testing.assert_allclose(look(ours).detach(), look(theirs).detach(), 1e-6, 1e-6)


@pytest.mark.parametrize("text", ["LKJCholesky(2, p)", "LKJCholesky(5, p[0])", "LKJCholesky(3)"])
def test_correlation_factors_have_pytorchs_density_and_its_variance(torch, text):
    """PyTorch's own samples have too large a variance from the third row on."""
    wengert.manual_seed(0)
    law = made(wengert, text)[0]
    factors = law.sample((10_000,))
    assert law.support.check(factors).all()
    correlations = wengert.distributions.utils.tril_matrix_to_vec(factors @ factors.mT, -1)
    wanted = 1 / (2 * law.concentration.detach()[..., None] + law.dim - 1)
    np.testing.assert_allclose(correlations.square().mean(0) / wanted, 1, 0.06)
    compare(torch, text, lambda t, d: d.log_prob(t.tensor(factors[:3].numpy())))


@pytest.mark.parametrize(
    "text",
    rows("""
        Gumbel(r, p); Weibull(p, u); Pareto(p, u); InverseGamma(p, u); LogNormal(r, p)
        Kumaraswamy(p, u + 1); RelaxedBernoulli(p[0], u); RelaxedOneHotCategorical(p[0], u)
    """),
)
def test_a_closed_form_is_that_of_its_base_and_transforms(text):
    wengert.manual_seed(0)
    law = made(wengert, text)[0].expand((2, 3))
    generic = wengert.distributions.TransformedDistribution(law.base_dist, law.transforms)
    x = law.sample()
    wengert.testing.assert_close(generic.log_prob(x), law.log_prob(x))


@pytest.mark.parametrize("text", rows(OTHER_SAMPLES))
def test_other_samples_have_the_right_moments_and_gradients(text):
    wengert.manual_seed(0)
    law, leaves = made(wengert, text)
    sample = law.rsample((40_000,)) if law.has_rsample else law.sample((40_000,))
    assert ((sample.mean(0) - law.mean).abs() < 5 * law.stddev / 200).all()
    np.testing.assert_allclose(sample.var(0).detach(), law.variance.detach(), 0.15)
    if law.has_rsample:
        got, wanted = (with_gradients(wengert, each, leaves) for each in (sample.mean(0), law.mean))
        for a, b in zip(got[1:], wanted[1:], strict=True):
            np.testing.assert_allclose(a, b, 0.05, 0.05)


@pytest.mark.parametrize("text", rows(SAME_SAMPLES)[:11] + rows(OTHER_SAMPLES)[:7])
def test_results_can_be_overwritten(text):
    def gradients(method, in_place):
        wengert.manual_seed(0)
        law, leaves = made(wengert, text)
        result = method(law)
        return with_gradients(wengert, result.mul_(2) if in_place else result * 2, leaves)

    for method in (lambda d: d.rsample(), lambda d: d.variance, lambda d: d.log_prob(d.sample())):
        np.testing.assert_equal(gradients(method, True), gradients(method, False))


@pytest.mark.parametrize("text", rows(DIVERGENCES))
def test_divergences_match_pytorch(torch, text):
    compare(torch, text, lambda t, pair: t.distributions.kl_divergence(*pair))


@pytest.mark.parametrize("name", ["positive", "unit_interval", "simplex", "real_vector"])
def test_biject_to_gives_pytorchs_maps(torch, name):
    def look(t, pair):
        transform, x = pair
        y = transform(x)
        return t.cat(
            [each.flatten() for each in (y, transform.inv(y), transform.log_abs_det_jacobian(x, y))]
        )

    compare(torch, f"biject_to(constraints.{name}), m", look)


@pytest.mark.parametrize(
    "text",
    rows("""
        Normal(r, -p); Bernoulli(p); Bernoulli(u, r); Uniform(p, u); Categorical(r); Normal([0], 1)
        MultivariateNormal(r, -s); Exponential(p).log_prob(r); Normal(r, p).log_prob(m.T)
        Categorical(u).log_prob(T.tensor(3)); Poisson(p).log_prob(u); Independent(Normal(r, p), 2)
    """),
)
def test_invalid_arguments_are_refused(t, text):
    with pytest.raises(ValueError):  # noqa: PT011
        made(t, text)


def test_a_subclass_and_its_divergence(t):
    class Point(t.distributions.Distribution):
        arg_constraints = {"at": t.distributions.constraints.real}  # noqa: RUF012

        def __init__(self, at):
            self.at = at
            super().__init__(at.shape)

    t.distributions.register_kl(Point, t.distributions.Normal)(lambda p, q: -q.log_prob(p.at))
    found = t.distributions.kl_divergence(Point(t.zeros(())), t.distributions.Normal(0.0, 1.0))
    assert found.item() == pytest.approx(math.log(2 * math.pi) / 2)


def test_compiled_steps_follow_an_outside_distribution_and_still_validate():
    prior = wengert.distributions.Normal(wengert.zeros(2), 1.0)

    def step(scale):
        posterior = wengert.distributions.Normal(wengert.ones(2), scale)
        return prior.log_prob(posterior.rsample()) + posterior.entropy()

    compiled = wengert.compile(step, fullgraph=True)
    for number in range(1, 5):
        prior.loc = wengert.full((2,), float(number))
        results = [(wengert.manual_seed(number), f(prior.loc))[1] for f in (compiled, step)]
        wengert.testing.assert_close(*results)
    assert compiled.report().replays == 3
    with pytest.raises(ValueError, match="parameter scale"):
        compiled(-prior.loc)
