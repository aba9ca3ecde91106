"""Distributions of choices among classes."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.shapes import Size, broadcast
from wengert._core.tensor import Tensor
from wengert._ops import arange, eye, full_like, multinomial, ones_like, where
from wengert._ops.support.promotion import floating
from wengert._prims.special.stirling import LARGE
from wengert.distributions import constraints
from wengert.distributions._counts import Binomial, one_of
from wengert.distributions._numerics import clamp_certainty, refine_gamma, sum_of_others
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import Parameter, _derived
from wengert.nn.functional import one_hot

__all__ = [
    "Categorical",
    "Multinomial",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
]


class _Classes(Distribution):
    """`probs` or `logits` has an entry for each class in its last dimension, and is normalized."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _has_vector_events = True
    _classes: int

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        ((name, given),) = one_of(probs, logits).items()
        if not given.ndim:
            raise ValueError(f"`{name}` parameter must be at least one-dimensional.")
        is_log = name == "logits"
        normalized = floating(given).log_softmax(-1) if is_log else given / given.sum(-1, True)
        vars(self)[name], self._classes = normalized, given.shape[-1]
        events = [self._classes] if self._has_vector_events else []
        Distribution.__init__(self, given.shape[:-1], events, validate_args)

    @_derived
    def probs(self) -> Tensor:
        return vars(self)["logits"].softmax(-1)  # type: ignore[no-any-return]

    @_derived
    def logits(self) -> Tensor:
        return clamp_certainty(vars(self)["probs"]).log()

    @_derived
    def _param(self) -> Tensor:
        return self.probs if "probs" in vars(self) else self.logits

    @_derived
    def _num_events(self) -> int:
        return self._classes

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return Size((*self._batch_shape, self._classes))

    def _indicator_variance(self) -> Tensor:
        probs = self.probs
        return probs * sum_of_others(probs)

    def _choose(self, sample_shape: SampleShape) -> Tensor:
        rows = self.probs.detach().reshape(-1, self._classes)
        chosen = multinomial(rows, math.prod(sample_shape), replacement=True)
        return chosen.T.reshape((*sample_shape, *self._batch_shape))

    def _log_chance(self, chosen: Tensor) -> Tensor:
        batch = broadcast(chosen._shape, self._batch_shape)
        logits = self.logits.expand((*batch, self._classes))
        return logits.gather(-1, chosen.long().expand(batch)[..., None])[..., 0]

    def _entropy(self) -> Tensor:
        logits = self.logits
        return -(self.probs * logits.clamp_min(dtypes.finfo(logits.dtype).min)).sum(-1)


class Categorical(_Classes):
    """The index of one class."""

    has_enumerate_support = True
    _has_vector_events = False

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._classes - 1)

    @property
    def mean(self) -> Tensor:
        return full_like(self.probs[..., 0], math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self._choose(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._checked(value))

    def entropy(self) -> Tensor:
        return self._entropy()

    def _outcomes(self) -> Tensor:
        return arange(self._classes)


class OneHotCategorical(_Classes):
    """One class, as a vector with a 1 at its index."""

    support = constraints.one_hot
    has_enumerate_support = True

    @_derived
    def _categorical(self) -> Categorical:
        form = "probs" if "probs" in vars(self) else "logits"
        return Categorical(**{form: self._param}, validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return one_hot(self.probs.argmax(-1), self._classes).to(self.probs)

    @property
    def variance(self) -> Tensor:
        return self._indicator_variance()

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        return one_hot(self._choose(sample_shape), self._classes).to(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._checked(value).argmax(-1))

    def entropy(self) -> Tensor:
        return self._entropy()

    def _outcomes(self) -> Tensor:
        return eye(self._classes, dtype=self.probs.dtype)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose samples pass their gradient on to the probabilities."""

    has_rsample = True

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        probs = self.probs
        return self.sample(sample_shape) + (probs - probs.detach())


def _log_poisson(counts: Tensor, total: Tensor, share: Parameter, log_share: Parameter) -> Tensor:
    """The log-probability of Poisson counts with the mean `total * share`."""
    mean, log_mean = total * share, where(counts == 0, 0, total.clamp_min(1).log() + log_share)
    return refine_gamma(counts * log_mean - mean - (counts + 1).lgamma(), counts, mean, counts)


class Multinomial(_Classes):
    """How often each class comes up in `total_count` draws."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("inhomogeneous total_count is not supported")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self._indicator_variance()

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        chosen = self._choose([self.total_count, *sample_shape]).movedim(0, -1)
        counts = chosen.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, chosen, ones_like(chosen)).to(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        counts, logits = self._checked(value), self.logits
        if counts.shape[-1:] != self._event_shape:
            counts = counts.expand((*counts.shape[:-1], self._classes))
        if self.total_count >= LARGE:
            # Independent Poisson counts are multinomial, given their sum.
            total = counts.sum(-1, keepdim=True).to(logits.dtype)
            each = _log_poisson(counts, total, self.probs, logits)
            return (each.sum(-1, keepdim=True) - _log_poisson(total, total, 1, 0))[..., 0]
        each = counts * where(counts == 0, 0, logits) - (counts + 1).lgamma()
        return (counts.sum(-1) + 1).lgamma() + each.sum(-1)

    def entropy(self) -> Tensor:
        marginal = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginal.enumerate_support(expand=False)
        total = counts[-1].sum()
        each = _log_poisson(counts, total, self.probs, marginal._log_chance(1, 0))
        expected = (marginal.log_prob(counts).exp() * each).sum((0, -1))
        return _log_poisson(total, total, 1, 0) - expected
