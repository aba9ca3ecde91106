"""The same formulas by finite differences, under `vmap` and compiled."""

import pytest

import wengert
from wengert import distributions
from wengert.autograd import gradcheck

from support.expressions import each_expression

# a and b are positive, and z holds 0, where several formulas have a removable singularity.
FORMULAS = each_expression("""
    everything(ContinuousBernoulli(logits=3 * z), share)
    everything(GeneralizedPareto(-a / 9, b, z / 4), share)
    everything(Kumaraswamy(a**4, b), share)
    VonMises(z, a**9).log_prob(z + share / 9) + VonMises(z, a**9).variance
    scores(Wishart(a[0] + 2, b.diag() + 1)) + KL(Wishart(a + 2, b.diag()), Wishart(4, a.diag()))
    LKJCholesky(3, a).log_prob(CorrCholeskyTransform()(z)) + LogisticNormal(z, a).rsample()[1:]
    KL(Uniform(share / 2, share), Beta(a, b)) + KL(Gamma(a, b), Gumbel(z, b))
    biject_to(constraints.cat([constraints.positive, constraints.real], 0, [1, 2]))(z)
    LogNormal(z, a).expand((2, 3)).log_prob(b) + HalfNormal(a).rsample()
""")


def everything(law, x):
    found = law.log_prob(x), law.cdf(x), law.icdf(x), law.mean, law.stddev, law.entropy()
    return wengert.stack([*found, law.rsample()])


def scores(law):
    return law.log_prob(law.mean + 1) + law.entropy() + law.stddev.sum()


def formula(text):
    names = {"everything": everything, "scores": scores, "KL": distributions.kl_divergence}
    return eval(f"lambda a, b, z, share: {text}", vars(distributions) | names)


def arguments():
    values = [0.8, 1.3, 2.2], [1.7, 0.6, 1.1], [0, -0.9, 0.5], [0.2, 0.55, 0.9]
    return [wengert.tensor(each, dtype=wengert.float64, requires_grad=True) for each in values]


@FORMULAS
def test_slopes_are_the_finite_differences(text):
    function = formula(text)

    def seeded(*tensors):
        wengert.manual_seed(0)
        return function(*tensors)

    assert gradcheck(seeded, arguments(), check_forward_ad=True, fast_mode=True)


@FORMULAS
def test_vmap_gives_the_same(text):
    function, tensors = formula(text), arguments()
    wengert.manual_seed(0)
    wanted = function(*tensors)
    wengert.manual_seed(0)
    got = wengert.vmap(function, randomness="same")(*[each.expand(2, 3) for each in tensors])
    wengert.testing.assert_close(got[1], wanted)


@pytest.mark.slow
@FORMULAS
def test_a_compiled_step_gives_the_same(text):
    function = formula(text)

    def step(*tensors):
        result = function(*tensors)
        return result.detach(), wengert.autograd.grad(result.sum(), tensors, materialize_grads=True)

    compiled = wengert.compile(step, fullgraph=True)
    for seed in range(2):
        results = [(wengert.manual_seed(seed), f(*arguments()))[1] for f in (compiled, step)]
        wengert.testing.assert_close(*results)
    assert compiled.report().replays == 1
