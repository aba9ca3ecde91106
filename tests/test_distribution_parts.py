"""Constraints, transforms, and what a distribution offers besides its samples and moments."""

import pickle

import pytest
from scipy import stats

import wengert

from support.expressions import assert_as_in_pytorch, each_expression


def names(library):
    return {**vars(library.distributions), "C": library.distributions.constraints}


@each_expression("""
    Chi2(p).df; Chi2(p.detach()).cdf(u); Gamma(p.detach(), u).cdf(p); Bernoulli(u).perplexity()
    MultivariateNormal(v[:3], scale_tril=square.tril()).covariance_matrix
    MultivariateNormal(x.T, square @ square.T).precision_matrix
    LowRankMultivariateNormal(v, x.T, p[0]).precision_matrix
    Independent(Exponential(p), 1).support.check(T.cat([x, p]))
    MixtureSameFamily(Categorical(u), Exponential(p)).support.check(x)
    repr(Bernoulli(u[0, 0].item())), repr(Independent(Normal(x, p), 1)).replace(T.__name__, "")
    repr(MixtureSameFamily(Categorical(logits=u), Exponential(p))).replace(T.__name__, "")
    C.less_than(2).check(j); C.half_open_interval(2, 4).check(j); repr(C.independent(C.real, 1))
    AbsTransform()(x), AbsTransform().inv(p), repr(AbsTransform())
    SoftmaxTransform()(x), SoftmaxTransform().inv(u)
    LowerCholeskyTransform()(square), LowerCholeskyTransform().inv(square)
    [transform_to(c)(square) for c in (C.simplex, C.lower_cholesky, C.positive, C.less_than(2.0))]
""")
def test_an_expression_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, text, names)


def test_the_inverse_gammas_cdf_is_scipys():
    points = wengert.tensor([0.2, 1.0, 4.0], dtype=wengert.float64)
    law = wengert.distributions.InverseGamma(points.new_tensor(2.5), 1.5)
    wanted = stats.invgamma(2.5, scale=1.5).cdf(points.numpy())
    assert law.cdf(points).tolist() == pytest.approx(wanted, rel=1e-12)


@each_expression("""
    law.mean; law.mode; law.variance; law.entropy(); law.rsample(); law.log_prob(x); law.cdf(x)
    law.icdf(x); C.Constraint().check(x); AbsTransform().log_abs_det_jacobian(x, x)
""")
def test_what_a_class_does_not_define_raises(t, text):
    law = t.distributions.Distribution(validate_args=False)
    with pytest.raises(NotImplementedError):
        eval(text, {**names(t), "law": law, "x": t.ones(1)})


def test_a_cached_transform_inverts_its_last_result_exactly(t):
    x, plain = t.tensor([-1.0, 2.0]), t.distributions.AbsTransform()
    cached = plain.with_cache()
    assert cached.inv(cached(x)) is x
    assert plain.inv(plain(x)).tolist() == [1, 2]


def test_equal_transforms_are_one_key():
    d = wengert.distributions
    assert len({d.ExpTransform(), d.ExpTransform(), d.AbsTransform()}) == 2


def test_a_named_constraint_is_itself_after_pickling():
    simplex = wengert.distributions.constraints.simplex
    assert pickle.loads(pickle.dumps(simplex)) is simplex


def test_a_support_that_depends_on_a_parameter(t):
    constraints = t.distributions.constraints

    class Below(t.distributions.Distribution):
        arg_constraints = {}  # noqa: RUF012
        top = 2.0

        @constraints.dependent_property(is_discrete=False, event_dim=0)
        def support(self):
            return constraints.less_than(self.top)

    assert Below().support.check(t.tensor([1.0, 2.0])).tolist() == [True, False]
