"""Distributions whose log-density is linear in their parameters, up to its normalizer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import ones_like
from wengert.distributions.distribution import Distribution
from wengert.distributions.utils import _sum_rightmost
from wengert.func import vjp

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """The log-density is `dot(natural_params, statistics(x)) - log_normalizer + carrier(x)`.

    A subclass gives the tuple `_natural_params`, with the batch's shape in front of each, and the
    method `_log_normalizer(*natural_params)`. It then has a `kl_divergence` within its type.
    With `_mean_carrier_measure`, the expected value of `carrier(x)`, it also has an `entropy`.
    """

    _log_normalizer: Callable[..., Tensor]

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        raise self._lacks("_natural_params")

    @property
    def _mean_carrier_measure(self) -> Any:
        raise self._lacks("_mean_carrier_measure")

    def _tangent_plane(self, natural: Sequence[Tensor | float]) -> Tensor:
        """The log-normalizer's tangent at this distribution's parameters, evaluated at others.

        Its slopes are the expected values of the statistics.
        """
        own = self._natural_params
        height, pull_back = vjp(self._log_normalizer, *own)[:2]
        for slope, start, end in zip(pull_back(ones_like(height)), own, natural, strict=True):
            events = start.ndim - len(self.batch_shape)
            height = height + _sum_rightmost(slope * (end - start), events)
        return height  # type: ignore[no-any-return]

    def entropy(self) -> Tensor:
        """The expected value of `-log_prob`, from the slopes of the log-normalizer."""
        carrier = self._mean_carrier_measure
        return self._tangent_plane([0] * len(self._natural_params)) - carrier  # type: ignore[no-any-return]
