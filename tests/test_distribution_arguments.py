"""Numbers, arrays and lists as arguments, and what can be read from a class."""

# ruff: noqa: E501
# A row of a table is one line.

import inspect
import pickle

import numpy as np
import pytest

import wengert
from wengert import distributions
from wengert.distributions import constraints

from support import picklable
from support.expressions import assert_as_in_pytorch, each_expression

FAMILIES = distributions.Distribution, distributions.Transform, constraints.Constraint
CLASSES = {
    name: value
    for name, value in (vars(distributions) | vars(constraints)).items()
    if isinstance(value, type) and issubclass(value, FAMILIES) and name[0] != "_"
}
METHODS = ["log_prob", "cdf", "icdf", "__call__", "inv", "log_abs_det_jacobian", "check"]
# These convert whatever `as_tensor` takes.
TAKE_LISTS = {"Gamma.log_prob", "Chi2.log_prob", "exponent", "temperature"}
# These hand their argument back.
TAKE_LISTS |= {"AbsTransform.inv", "ExpTransform.log_abs_det_jacobian"}


def outcome(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except (ValueError, NotImplementedError) as error:
        return error


def assert_asks_for_a_tensor(error, name):
    assert isinstance(error, ValueError)
    assert f"The {name} argument to " in str(error)
    assert "must be a Tensor" in str(error)


@pytest.mark.parametrize("cls", CLASSES.values(), ids=CLASSES)
def test_a_constructor_names_the_array_or_list(cls):
    usual, parameters = picklable._arguments(), inspect.signature(cls).parameters.values()
    required = [it.name for it in parameters if it.default is it.empty]
    arguments = {name: usual.get(name, wengert.ones(2)) for name in required}
    arguments |= picklable._options(cls, usual)
    for name, value in arguments.items():
        if isinstance(value, wengert.Tensor) and name not in TAKE_LISTS:
            assert_asks_for_a_tensor(outcome(cls, **arguments | {name: value.tolist()}), name)
            found = outcome(cls, **arguments | {name: value.numpy()})
            if issubclass(cls, distributions.Distribution):  # elsewhere it counts as a constant
                assert_asks_for_a_tensor(found, name)


@pytest.mark.parametrize("name", [name for name in CLASSES if name != "dependent_property"])
def test_a_method_names_the_array_or_list_or_else_gets_it_right(name):
    subject = picklable._build(CLASSES[name])
    is_law = isinstance(subject, distributions.Distribution)
    for method_name in filter(lambda each: hasattr(subject, each), METHODS):
        method = getattr(subject, method_name)
        parameters = list(inspect.signature(method).parameters)
        x = wengert.tensor([[0.25, 0.75]] * 2)
        if is_law and method_name != "icdf" and name not in ("Distribution", "ExponentialFamily"):
            x = subject.sample((2,))
        wanted = outcome(lambda: method(*[x] * len(parameters)))  # noqa: B023
        if isinstance(wanted, Exception) or name == "Transform":
            continue
        for given in (x.numpy(), x.tolist()):
            found = outcome(method, *[given] * len(parameters))
            if isinstance(found, Exception):
                assert_asks_for_a_tensor(found, parameters[0])
            else:
                assert isinstance(given, np.ndarray) or f"{name}.{method_name}" in TAKE_LISTS
                np.testing.assert_allclose(found, wanted, 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Chi2(array)", "The df argument to Chi2 must be a Tensor or a number, not ndarray"),
        ("Normal(0.0, 1.0).log_prob(0.5)", "The value argument to log_prob must be a Tensor"),
        ("Independent(array, 1)", "base_distribution argument to Independent must be a Distr"),
        ("constraints.simplex.check(array)", "The value argument to check must be a Tensor"),
        ("constraints.boolean.check([0, 1])", "must be a Tensor, not list. Convert it"),
        ("constraints.less_than([0, 1])", "The upper_bound argument to less_than"),
        ("utils.logits_to_probs(array)", "The logits argument to logits_to_probs"),
        ("Uniform(array[1], array[0])", "high - low"),
        ("Pareto(1.0, 1.0).cdf(0.5)", "within the support"),
    ],
)
def test_messages(text, message):
    with pytest.raises(ValueError, match=message):
        eval(text, vars(distributions) | {"array": np.array([0.25, 0.75])})


def names(library):
    return {**vars(library.distributions), "C": library.distributions.constraints, "np": np}


@each_expression("""
    Gamma(p, u).log_prob(0.5), Chi2(p).log_prob(2), Gamma(p, u).log_prob([1.0, 2.0, 3.0, 4.0])
    [(law.cdf(5.0), law.icdf(0.3)) for law in (Gumbel(x, p), Weibull(p, u), Pareto(u, p))]
    Poisson(p, validate_args=False).log_prob(2), HalfCauchy(p, validate_args=False).log_prob(0.5)
    [law.cdf(T.zeros(())).detach() for law in (LogNormal(x, p), Weibull(p, u))]
    [(it.support.is_discrete, it.support.event_dim) for it in (Binomial, Categorical, Multinomial, Pareto, Uniform)]
    [C.is_dependent(it.support) and isinstance(it.support, C.Constraint) for it in (Independent, MixtureSameFamily)]
    TransformedDistribution.support.is_discrete, AffineTransform.domain.is_discrete
    C.dependent(event_dim=1)(is_discrete=True).event_dim, repr(C.dependent), repr(Uniform.support)
    C.dependent_property(is_discrete=True, event_dim=2)(len).event_dim, list(Chi2.arg_constraints)
    C.independent(C.dependent(event_dim=1), 1).event_dim, StickBreakingTransform().event_dim
    Independent(Bernoulli(u), 1).support.is_discrete
    tuple(Binomial(3, u).param_shape), tuple(Categorical(u).param_shape)
    Independent(Bernoulli(u), 0).enumerate_support(); transform_to(C.independent(C.simplex, 1))(x)
    AffineTransform(x, p).log_abs_det_jacobian(x, None); Chi2(p).expand((2, *p.shape)).df
    PowerTransform(p) == PowerTransform(p.clone()), AffineTransform(x, 2) == AffineTransform(-x, 2)
""")
def test_an_expression_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, text, names)


@each_expression("""
    C.dependent.is_discrete; Independent.support.event_dim
    Independent(Bernoulli(T.ones(2)), 1).enumerate_support()
""")
def test_what_depends_on_an_instance_is_not_guessed(t, text):
    with pytest.raises(NotImplementedError):
        eval(text, names(t) | {"T": t})


def test_dependent_constraints_cannot_be_checked_but_can_be_pickled():
    with pytest.raises(ValueError, match="Cannot determine validity"):
        distributions.Uniform.support.check(wengert.ones(1))
    assert pickle.loads(pickle.dumps(constraints.dependent)) is constraints.dependent
    assert pickle.loads(pickle.dumps(constraints.dependent(event_dim=2))).event_dim == 2


def test_a_float_beside_an_integer_tensor_is_not_cut():
    assert distributions.Binomial(wengert.tensor([3, 4]), 0.5).mean.tolist() == [1.5, 2]
    assert distributions.Normal(wengert.tensor(0), np.float32(0.5)).stddev.item() == 0.5


def test_sample_n_still_draws(t):
    with pytest.warns(FutureWarning):
        assert t.distributions.Normal(0.0, 1.0).sample_n(3).shape == (3,)


def test_a_subclass_expands_itself_as_pytorchs_do(t):
    d = t.distributions

    class Squashed(d.TransformedDistribution):
        def __init__(self, loc):
            super().__init__(d.Normal(loc, 1.0), [d.TanhTransform()])

        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Squashed, _instance)
            return super().expand(batch_shape, _instance=new)

    class Forgetful(Squashed):
        def __init__(self):
            super().__init__(0.0)

    law = Squashed(t.zeros(2)).expand((3, 2))
    assert (type(law), law.rsample().shape) == (Squashed, (3, 2))
    with pytest.raises(NotImplementedError, match="expand"):
        Forgetful().expand((3,))


def test_a_map_that_changes_nothing_hands_a_list_back():
    for unchanged in (distributions.identity_transform, distributions.AbsTransform().inv):
        assert unchanged([1.0, 2.0]) == [1.0, 2.0]
