"""Helpers for writing distributions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property as lazy_property
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops import broadcast_tensors, tensor
from wengert.distributions._arguments import naming_bad_arguments

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]

Parameter = Tensor | float
ArrayLike = Any  # whatever `as_tensor` takes


class _derived:
    """An attribute that is computed on each use, unless the instance has been given it."""

    def __init__(self, compute: Callable[[Any], Tensor]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Tensor:
        return self if instance is None else self._compute(instance)  # type: ignore[return-value]


def broadcast_all(*values: Parameter) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the first tensor's dtype, or else the default.

    A float never becomes an integer.
    """
    if not all(isinstance(each, (Tensor, int, float, np.number)) for each in values):
        raise ValueError("Input arguments must all be instances of numbers.Number or Tensor.")
    given = [each.dtype for each in values if isinstance(each, Tensor)]
    dtype = given[0] if given else dtypes.get_default_dtype()
    if not dtype._differentiable and any(isinstance(each, (float, np.floating)) for each in values):
        dtype = next((it for it in given if it._differentiable), dtypes.get_default_dtype())
    tensors = [each if isinstance(each, Tensor) else tensor(each, dtype=dtype) for each in values]
    return tuple(tensors if len({t.shape for t in tensors}) == 1 else broadcast_tensors(*tensors))


@naming_bad_arguments
def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities a rounding error away from 0 and 1."""
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


@naming_bad_arguments
def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """From log-odds if `is_binary`, else from log-probabilities along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


@naming_bad_arguments
def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of `logits_to_probs`, kept finite."""
    safe = clamp_probs(probs)
    return safe.log() - (-safe).log1p() if is_binary else safe.log()


def _shallow_copy(original: Any) -> Any:
    """`copy.copy` caches a name in the class, which a compiled step takes for a side effect."""
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    return twin


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value
