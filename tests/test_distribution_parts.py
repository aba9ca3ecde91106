"""Constraints, transforms, and what a distribution offers besides its samples and moments."""

# ruff: noqa: E501
# A row of a table is one line.

import pickle

import pytest
from scipy import stats

import wengert

from support.expressions import assert_as_in_pytorch, each_expression


def there_and_back(transform, x):
    y = transform(x)
    shapes = tuple(transform.forward_shape(x.shape)), tuple(transform.inverse_shape(y.shape))
    checks = transform.domain.check(x).all(), transform.codomain.check(y).all()
    return y, transform.inv(y), transform.log_abs_det_jacobian(x, y), shapes, checks


def names(library):
    d = library.distributions
    return {**vars(d), "C": d.constraints, "U": d.utils, "there_and_back": there_and_back}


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
    [transform_to(c)(square) for c in (C.positive_definite, C.positive_semidefinite, C.corr_cholesky)]
    PositiveDefiniteTransform().inv(square @ square.T); [repr(biject_to(c)) for c in (C.unit_interval, C.positive)]
    repr(ExpTransform().inv), repr(biject_to(C.real_vector)), repr(biject_to(C.positive).inv)
    biject_to(C.positive).with_cache().inv(p), ExpTransform().inv.with_cache().inv._cache_size
    there_and_back(CorrCholeskyTransform(), cube.view(4, 6)); there_and_back(ReshapeTransform((3, 4), (12,)), cube)
    there_and_back(biject_to(C.cat([C.positive, C.real, C.unit_interval], -1, [1, 2, 1])), x)
    there_and_back(biject_to(C.stack([C.positive, C.real, C.less_than(1.0)], 1)), cube)
    CatTransform([IndependentTransform(ExpTransform(), 1), TanhTransform()], -1, [1, 3]).log_abs_det_jacobian(x, x)
    there_and_back(CatTransform([IndependentTransform(ExpTransform(), 1)] * 2), cube)
    there_and_back(CumulativeDistributionTransform(Normal(y, p)), x)
    CatTransform([ExpTransform(), AbsTransform()]).bijective, biject_to(C.positive).inv.bijective
    [Independent(Bernoulli(u), n).has_enumerate_support for n in (0, 1)], Weibull(p, u).concentration_reciprocal
    CatTransform([ExpTransform()] * 2, 0, [1, 3]).length, CumulativeDistributionTransform(Exponential(p)).domain.check(x)
    C.cat([C.positive, C.real], 1, [3, 1]).check(x), C.stack([C.positive, C.real], 0).check(cube)
    C.cat([C.boolean, C.real]).is_discrete, [C.stack([C.real, C.simplex], d).event_dim for d in (0, -1, -2)]
    [c.check(m) for c in (C.square, C.symmetric, C.positive_definite, C.positive_semidefinite) for m in (cube, square, square @ square.T, 0 * square, -square @ square.T)]
    [C.corr_cholesky.check(m) for m in (square.tril(), T.eye(3), CorrCholeskyTransform()(cube.view(4, 6)))]
    MixtureSameFamily(Categorical(u), Uniform(-p, u)).support.check(x[:, 0]), repr(MixtureSameFamily(Categorical(u), Exponential(p)).support)
    [repr(c) for c in (C.positive_integer, C.corr_cholesky, C.nonnegative, C.stack([C.real]))]
    isinstance(C.real, C._Real), isinstance(C.nonnegative, C._GreaterThan), isinstance(C.integer_interval(0, 1), C._Interval)
    [U.vec_to_tril_matrix(cube.view(4, 6), d) for d in (-2, -1, 0)], U.vec_to_tril_matrix(x.flatten()[:8], 1)
    [U.tril_matrix_to_vec(square, d) for d in (-1, 0, 1)]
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


@each_expression("""
    ReshapeTransform((2,), (3,)); ReshapeTransform((2,), (1, 2)).forward_shape((3,))
    CorrCholeskyTransform().forward_shape((4,)); CorrCholeskyTransform().inverse_shape((2, 3))
    U.tril_matrix_to_vec(T.ones(2, 2), 2); LKJCholesky(1); Wishart(0.5, T.eye(2), validate_args=False)
    Wishart(3.0, T.ones(2)); VonMises(0.0, -1.0); GeneralizedPareto(0.0, 1.0, -1.0).log_prob(T.tensor(2.0))
    LogNormal(0.0, -1.0); LogisticNormal(0.0, -1.0)
""")
def test_a_bad_argument_is_refused(t, text):
    with pytest.raises(ValueError):  # noqa: PT011
        eval(text, names(t) | {"T": t})


def test_the_slices_of_a_stack_keep_their_place_beside_an_event():
    """PyTorch stacks them in front, or fails."""
    d, x = wengert.distributions, wengert.arange(24.0).view(4, 2, 3)
    each = d.IndependentTransform(d.ExpTransform(), 1)
    transform = d.StackTransform([each, d.ExpTransform()], 1)
    assert transform.log_abs_det_jacobian(x, x.exp()).tolist() == x.sum(-1).tolist()
    assert transform.codomain.check(x).tolist() == (x > 0).all(-1).tolist()
    law = d.TransformedDistribution(d.Normal(x * 0, 1.0), d.StackTransform([each, each], -2))
    wanted = d.LogNormal(0.0, 1.0).log_prob(x + 1).sum((1, 2))
    wengert.testing.assert_close(law.log_prob(x + 1), wanted)


def test_modes_are_where_the_density_is_highest():
    d, grid = wengert.distributions, wengert.linspace(0, 0.5, 5001, dtype=wengert.float64)
    for law in (d.Kumaraswamy(2.0, 5.0), d.Kumaraswamy(1.0, 2.0), d.GeneralizedPareto(0, 1, -2.0)):
        assert law.mode.item() == pytest.approx(grid[law.log_prob(grid).argmax()].item(), abs=1e-4)


def test_singular_wishart_samples_are_drawn_again():
    wengert.manual_seed(0)
    law = wengert.distributions.Wishart(1.2, wengert.eye(2))
    with pytest.warns(UserWarning, match="Singular sample"):
        assert not law.support.check(law.rsample((200,), max_try_correction=0)).all()
    assert law.support.check(law.rsample((200,))).all()
