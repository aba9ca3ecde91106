"""Distributions that are made of others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from wengert._core.grad_mode import no_grad
from wengert._core.shapes import Shape, broadcast
from wengert._core.tensor import Tensor
from wengert._ops import maximum, where
from wengert.distributions import constraints
from wengert.distributions._choices import Categorical
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.transforms import ComposeTransform, Transform
from wengert.distributions.utils import _derived, _sum_rightmost

__all__ = ["Independent", "MixtureSameFamily", "TransformedDistribution"]


def _whole_shape(law: Distribution) -> Shape:
    """By the public properties, which a subclass may override."""
    return *law.batch_shape, *law.event_shape


class Independent(Distribution):
    """Takes the last batch dimensions as part of the event, so that `log_prob` sums over them."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist = base = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        split = len(base.batch_shape) - reinterpreted_batch_ndims
        if split < 0:
            raise ValueError(
                "Expected reinterpreted_batch_ndims <= len(base_distribution.batch_shape), actual "
                f"{reinterpreted_batch_ndims} vs {len(base.batch_shape)}"
            )
        shape = _whole_shape(base)
        super().__init__(shape[:split], shape[split:], validate_args)

    @_derived
    def has_rsample(self) -> bool:
        return self.base_dist.has_rsample

    @_derived
    def has_enumerate_support(self) -> bool:
        return self.base_dist.has_enumerate_support and not self.reinterpreted_batch_ndims

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        twin, moved = super().expand(batch_shape, _instance), self.reinterpreted_batch_ndims
        twin.base_dist = self.base_dist.expand((*batch_shape, *self._event_shape[:moved]))
        return twin

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    @property
    def stddev(self) -> Tensor:
        return self.base_dist.stddev

    def _outcomes(self) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise NotImplementedError("Enumeration over cartesian product is not implemented")
        return self.base_dist.enumerate_support(expand=False)

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamily(Distribution):
    """A sample of one component, chosen by a `Categorical`. They lie along the last batch dim."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        self.mixture_distribution = weights = mixture_distribution
        self.component_distribution = parts = component_distribution
        if (
            not isinstance(weights, Categorical)
            or parts.batch_shape[-1:] != weights.logits.shape[-1:]
        ):
            raise ValueError(
                "The mixture distribution must be a Categorical with a class for each component, "
                f"of which there are {list(parts.batch_shape[-1:])}"
            )
        batch = broadcast(weights.batch_shape, parts.batch_shape[:-1])
        self._dim = -1 - len(parts.event_shape)
        super().__init__(batch, parts.event_shape, validate_args)

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        twin, parts = super().expand(batch_shape, _instance), self.component_distribution
        twin.mixture_distribution = self.mixture_distribution.expand(batch_shape)
        twin.component_distribution = parts.expand((*batch_shape, parts.batch_shape[-1]))
        return twin

    def _pad(self, value: Tensor) -> Tensor:
        """With a dimension for the components."""
        return value.unsqueeze(self._dim)

    def _averaged(self, values: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        return (values * weights[(..., *[None] * len(self._event_shape))]).sum(self._dim)

    @constraints.dependent_property
    def support(self) -> Any:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    @property
    def mean(self) -> Tensor:
        return self._averaged(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._averaged(parts.variance + (parts.mean - self._pad(self.mean)) ** 2)

    @property
    def stddev(self) -> Tensor:
        parts = self.component_distribution
        spread, offset = parts.stddev, parts.mean - self._pad(self.mean)
        # In units of the largest term, no square leaves the dtype's range.
        unit = maximum(spread, offset.abs()).detach().amax(self._dim, keepdim=True)
        unit = where((unit > 0) & unit.isfinite(), unit, 1)
        variance = self._averaged((spread / unit) ** 2 + (offset / unit) ** 2)
        return variance.sqrt() * unit.squeeze(self._dim)

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        whole = self.expand(self._batch_shape)
        chosen = whole.mixture_distribution.sample(sample_shape)[(..., *[None] * -self._dim)]
        candidates = whole.component_distribution.sample(sample_shape)
        return candidates.take_along_dim(chosen, self._dim).squeeze(self._dim)

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(self._pad(value))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._averaged(self.component_distribution.cdf(self._pad(value)))

    def __repr__(self) -> str:
        return (
            f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
        )


class TransformedDistribution(Distribution):
    """The distribution of `base_distribution`'s samples after they have passed the transforms."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        if not all(isinstance(each, Transform) for each in self.transforms):
            raise ValueError("transforms must be a Transform or a list of Transforms")
        chain, base = ComposeTransform(self.transforms), base_distribution
        shape, events = chain.forward_shape(_whole_shape(base)), len(base.event_shape)
        # The transforms' parameters may widen the batch, and they may join batch dims into events.
        widened = chain.inverse_shape(shape)
        if widened != _whole_shape(base):
            base = base.expand(widened[: len(widened) - events])
        joined = max(chain.domain.event_dim - events, 0)
        self.base_dist = Independent(base, joined) if joined else base
        split = len(self.base_dist.batch_shape)
        super().__init__(shape[:split], shape[split:], validate_args)

    @_derived
    def has_rsample(self) -> bool:
        return self.base_dist.has_rsample

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        twin = super().expand(batch_shape, _instance)
        if "base_dist" in vars(self):  # or else it is derived from the parameters
            twin.base_dist = self.base_dist.expand(batch_shape)
        return twin

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        found = self.transforms[-1].codomain if self.transforms else self.base_dist.support
        extra = len(self._event_shape) - found.event_dim
        return constraints.independent(found, extra) if extra > 0 else found

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        with no_grad():
            return ComposeTransform(self.transforms)(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, events, stretches = self._checked(value), len(self._event_shape), []
        for transform in reversed(self.transforms):
            x, others = transform.inv(y), events - transform.codomain.event_dim
            stretches.append(transform._log_det(x, y, others))
            y, events = x, others + transform.domain.event_dim
        return self.base_dist.log_prob(y) - sum(stretches)

    def _oriented(self, probability: Tensor) -> Tensor:
        sign = ComposeTransform(self.transforms).sign
        if isinstance(sign, int) and sign == 1:
            return probability
        return sign * probability + (1 - sign) / 2  # type: ignore[no-any-return]

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.icdf(self._oriented(value)))


class ClosedForm(TransformedDistribution):
    """A transformed distribution with formulas of its own, which keep more digits.

    A subclass derives `base_dist` and `transforms` from its parameters.
    """

    has_rsample = True
    sample = Distribution.sample
