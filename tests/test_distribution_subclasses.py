"""Subclasses as libraries write them. Each test also runs on PyTorch, unless it says why not."""

# ruff: noqa: RUF012

import pickle

import pytest

import wengert


def test_a_lazy_property_is_kept_and_has_gradients_under_no_grad(t):
    class Doubled:
        x = t.ones(1, requires_grad=True)

        @t.distributions.utils.lazy_property
        def twice(self):
            return 2 * self.x

    holder = Doubled()
    with t.no_grad():
        first = holder.twice
    assert holder.twice is first
    assert first.requires_grad
    assert isinstance(Doubled.twice, t.distributions.utils.lazy_property)


def test_expand_forgets_what_a_lazy_property_has_kept(t):
    class Precise(t.distributions.Normal):
        @t.distributions.utils.lazy_property
        def precision(self):
            return self.scale**-2

    law = Precise(t.zeros(2), 2.0)
    assert (law.precision.shape, law.expand((3, 2)).precision.shape) == ((2,), (3, 2))


def test_parameters_that_are_properties_are_checked_but_lazy_ones_are_not(t):
    d = t.distributions

    class Wrapper(d.Distribution):
        arg_constraints = {"rate": d.constraints.positive, "lazy": d.constraints.positive}
        rate = property(lambda self: self._rate)

        def __init__(self, rate):
            self._rate = rate
            super().__init__()

        @d.utils.lazy_property
        def lazy(self):
            return -self._rate

    assert repr(Wrapper(t.ones(()))) == "Wrapper()"
    with pytest.raises(ValueError, match="parameter rate"):
        Wrapper(-t.ones(()))


def test_super_finds_both_forms_of_a_parameter(t):
    class Mixed(t.distributions.OneHotCategorical):
        def both(self):
            assert self._categorical.mode == 0
            return super().probs, super().logits.exp()

    class Masked(t.distributions.Categorical):
        def both(self):
            assert self._num_events == 2
            return self._param, self.probs

    for law in (Mixed(t.ones(2)), Mixed(logits=t.ones(2)), Masked(t.ones(2))):
        assert t.stack(law.both()).flatten().tolist() == pytest.approx([0.5] * 4)


def test_shapes_may_be_properties(t):
    d = t.distributions

    class Shaped(d.Distribution):
        arg_constraints, support = {}, d.constraints.real
        batch_shape = property(lambda self: t.Size([3, 2]))

    assert d.Independent(Shaped(), 1).event_shape == (2,)
    assert d.TransformedDistribution(Shaped(), d.ExpTransform()).batch_shape == (3, 2)


def test_a_normal_that_skips_init_and_gives_its_own_factor(t):
    d, factor = t.distributions, t.tensor([[2.0, 0], [1, 3]])

    class Structured(d.MultivariateNormal):
        _unbroadcasted_scale_tril = property(lambda self: factor)

        def __init__(self):
            self.loc = d.utils._standard_normal((2,), t.float32, "cpu")
            super(d.MultivariateNormal, self).__init__(t.Size(), t.Size([2]), validate_args=False)

        @d.utils.lazy_property
        def covariance_matrix(self):
            return super().covariance_matrix

    law = Structured()
    plain = d.MultivariateNormal(law.loc, factor @ factor.T)
    for look in (lambda it: it.log_prob(factor), lambda it: it.covariance_matrix):
        t.testing.assert_close(look(law), look(plain))
    assert d.kl_divergence(law, plain).item() == pytest.approx(0, abs=1e-6)


def test_a_distribution_that_is_a_module_keeps_its_parameters_as_buffers(t):
    class Prior(t.distributions.MultivariateNormal, t.nn.Module):
        def __init__(self):
            t.nn.Module.__init__(self)
            super().__init__(t.zeros(1), t.eye(1))
            for name in ("loc", "_unbroadcasted_scale_tril"):
                value = getattr(self, name).clone()
                delattr(self, name)
                self.register_buffer(name, value)

    prior = Prior()
    prior.load_state_dict({"loc": t.ones(1), "_unbroadcasted_scale_tril": 3 * t.eye(1)})
    assert (prior.mean.item(), prior.variance.item()) == (1, 9)


@pytest.mark.parametrize("name", ["LogNormal", "HalfNormal", "HalfCauchy"])
def test_a_write_to_the_base_distribution_counts(t, name):
    kind, x = getattr(t.distributions, name), t.tensor(0.7)
    law, wanted = (kind(*[0.0] * (name == "LogNormal"), scale) for scale in (1.0, 3.0))
    assert isinstance(law, t.distributions.TransformedDistribution)
    assert not hasattr(object.__new__(kind), "base_dist")  # as a `__setattr__` may ask
    law.base_dist.scale = t.tensor(3.0)
    assert (law.scale.item(), law.log_prob(x)) == (3, wanted.log_prob(x))


def test_a_parameter_of_the_base_can_be_set_and_pickled():
    """PyTorch refuses to set it."""
    law = wengert.distributions.LogNormal(0.0, 1.0)
    law.loc, law.scale = wengert.tensor([2.0, 3.0])
    base = pickle.loads(pickle.dumps(law)).base_dist
    assert (base.mean.item(), base.stddev.item()) == (2, 3)


def test_a_transform_that_is_a_module(t):
    d = t.distributions

    class Shift(d.Transform, t.nn.Module):
        __hash__ = t.nn.Module.__hash__

        def __init__(self):
            super().__init__(cache_size=1)
            self.offset = t.nn.Parameter(t.ones(1))

        def _call(self, x):
            return x + self.offset

    shift, x = Shift(), t.zeros(1)
    assert len(list(shift.parameters())) == 1
    assert isinstance(shift.inv, d.transforms._InverseTransform)
    assert shift.inv._inv is shift.inv.inv is shift.with_cache()
    chain = d.ComposeTransform([shift])  # which needs no domain until it is asked for one
    assert chain.inv(chain(x)) is x
    with pytest.raises(NotImplementedError):
        _ = shift.sign


def test_an_exponential_family_has_an_entropy_and_a_divergence(t):
    d = t.distributions

    class Waiting(d.ExponentialFamily):
        arg_constraints, _mean_carrier_measure = {}, 0
        _natural_params = property(lambda self: (-self.rate,))

        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

        def _log_normalizer(self, x):
            return -(-x).log()

    a, b = t.tensor([0.5, 2.0]), t.tensor([1.5, 1.0])
    t.testing.assert_close(Waiting(a).entropy(), d.Exponential(a).entropy())
    wanted = d.kl_divergence(d.Exponential(a), d.Exponential(b))
    t.testing.assert_close(d.kl_divergence(Waiting(a), Waiting(b)), wanted)
    with pytest.raises(NotImplementedError):
        d.Poisson(a).entropy()


def test_a_constraint_can_be_registered(t):
    d = t.distributions

    class Ordered(d.constraints.Constraint):
        pass

    own = d.constraint_registry.ConstraintRegistry()
    own.register(Ordered)(lambda constraint: d.ExpTransform())
    own.register(d.constraints.real, lambda constraint: d.TanhTransform())
    assert [own(Ordered()), own(d.constraints.real)] == [d.ExpTransform(), d.TanhTransform()]
    with pytest.raises(NotImplementedError, match="Cannot transform"):
        own(d.constraints.simplex)
    with pytest.raises(TypeError, match="Constraint"):
        own.register(3, print)


def test_a_compiled_step_follows_a_registration():
    d = wengert.distributions

    class Special(d.constraints.greater_than):
        pass

    constraint, x = Special(0.0), wengert.zeros(1)
    step = wengert.compile(lambda x: d.biject_to(constraint)(x), fullgraph=True)
    assert [step(x).item() for _ in range(2)] == [1, 1]
    d.biject_to.register(Special, lambda constraint: d.TanhTransform())
    try:
        assert step(x).item() == 0
    finally:
        del d.biject_to._registry[Special]
