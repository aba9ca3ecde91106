"""Continuous relaxations of choices, whose samples have gradients."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import as_tensor, rand
from wengert.distributions import constraints
from wengert.distributions._choices import _Classes
from wengert.distributions._composite import ClosedForm
from wengert.distributions._counts import Trials
from wengert.distributions._numerics import ratio
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.transforms import (
    ExpTransform,
    SigmoidTransform,
    Transform,
    _inside_unit_interval,
)
from wengert.distributions.utils import ArrayLike, Parameter, _derived, clamp_probs, probs_to_logits
from wengert.nn.functional import logsigmoid

__all__ = [
    "ExpRelaxedCategorical",
    "LogitRelaxedBernoulli",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
]


class _RelaxedTrial(Trials):
    def __init__(
        self,
        temperature: ArrayLike,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = as_tensor(temperature, dtype=self.probs.dtype)

    def _draw_logit(self, sample_shape: SampleShape) -> Tensor:
        logits = self.logits
        uniform = rand(self._extended_shape(sample_shape), dtype=logits.dtype)
        return ratio(logits + probs_to_logits(uniform, is_binary=True), self.temperature)

    def _logit_log_prob(self, logit: Tensor) -> Tensor:
        gap = self.logits - self.temperature * logit
        return self.temperature.log() + logsigmoid(gap) + logsigmoid(-gap)


class LogitRelaxedBernoulli(_RelaxedTrial):
    """The log-odds of a `RelaxedBernoulli`."""

    support = constraints.real
    has_rsample = True

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self._draw_logit(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._logit_log_prob(self._checked(value))


class RelaxedBernoulli(_RelaxedTrial, ClosedForm):
    """A number between 0 and 1, which becomes a `Bernoulli` as `temperature` falls to 0."""

    support = constraints.unit_interval

    @_derived
    def base_dist(self) -> Distribution:
        return LogitRelaxedBernoulli(self.temperature, logits=self.logits, validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        return [SigmoidTransform()]

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return _inside_unit_interval(self._draw_logit(sample_shape).sigmoid())

    def log_prob(self, value: Tensor) -> Tensor:
        x = _inside_unit_interval(self._checked(value))
        return self._logit_log_prob(x.log() - (-x).log1p()) - (x * (1 - x)).log()


class _RelaxedClasses(_Classes):
    has_rsample = True

    def __init__(
        self,
        temperature: ArrayLike,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = as_tensor(temperature, dtype=self.probs.dtype)

    def _draw_scores(self, sample_shape: SampleShape) -> Tensor:
        logits = self.logits
        uniform = clamp_probs(rand(self._extended_shape(sample_shape), dtype=logits.dtype))
        return ratio(logits - (-uniform.log()).log(), self.temperature)

    def _logarithms_log_prob(self, logarithms: Tensor) -> Tensor:
        scores = (self.logits - self.temperature * logarithms).log_softmax(-1)
        constant: Tensor = self.temperature.log() * (self._classes - 1) + math.lgamma(self._classes)
        return scores.sum(-1) + constant


class ExpRelaxedCategorical(_RelaxedClasses):
    """The logarithms of a `RelaxedOneHotCategorical`'s shares."""

    support = constraints.real_vector

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self._draw_scores(sample_shape).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._logarithms_log_prob(self._checked(value))


class RelaxedOneHotCategorical(_RelaxedClasses, ClosedForm):
    """Shares that become a `OneHotCategorical` as `temperature` falls to 0."""

    support = constraints.simplex

    @_derived
    def base_dist(self) -> Distribution:
        return ExpRelaxedCategorical(self.temperature, logits=self.logits, validate_args=False)

    @_derived
    def transforms(self) -> list[Transform]:
        return [ExpTransform()]

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        shares = self._draw_scores(sample_shape).softmax(-1)
        return shares.clamp_min(dtypes.finfo(shares.dtype).tiny)  # 0 has no density

    def log_prob(self, value: Tensor) -> Tensor:
        logarithms = self._checked(value).log()
        return self._logarithms_log_prob(logarithms) - logarithms.sum(-1)
