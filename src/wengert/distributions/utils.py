"""Helpers for writing distributions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from wengert._core import dtypes
from wengert._core.grad_mode import enable_grad
from wengert._core.tensor import Tensor
from wengert._ops import broadcast_tensors, empty, tensor, tril_indices
from wengert.distributions._arguments import naming_bad_arguments

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

Result = TypeVar("Result")
Parameter = Tensor | float
ArrayLike = Any  # whatever `as_tensor` takes


euler_constant = 0.5772156649015329


class lazy_property(Generic[Result]):
    """An attribute that is computed on first use and then kept.

    It is computed with gradients even under `no_grad`, since a later use may need them.
    """

    def __init__(self, func: Callable[[Any], Result]) -> None:
        self.wrapped, self.__doc__, self._name = func, func.__doc__, func.__name__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        if self._name in vars(instance):  # `super()` comes here without looking at the instance
            return vars(instance)[self._name]  # type: ignore[no-any-return]
        return self._compute(instance)

    if TYPE_CHECKING:  # an instance may be given the attribute

        def __set__(self, instance: object, value: Result) -> None: ...

    def _compute(self, instance: object) -> Result:
        with enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self._name, value)
        return value


class _derived(lazy_property[Result]):
    """An attribute that is computed on each use, unless the instance has been given it."""

    def _compute(self, instance: object) -> Result:
        return self.wrapped(instance)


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


def _tril_positions(size: int, diag: int) -> tuple[Tensor, ...]:
    if not -size <= diag < size:
        raise ValueError(f"diag ({diag}) provided is outside [{-size}, {size - 1}].")
    return tril_indices(size, size, diag).unbind()


def _tril_size(count: int, diag: int) -> int:
    """The size of the square matrix that has `count` elements on and below the diagonal `diag`."""
    # Above the main diagonal, the elements are a triangle with two of its corners cut off.
    whole = count + (diag * (diag + 1) if diag > 0 else 0)
    side = (math.isqrt(8 * whole + 1) - 1) // 2
    if side * (side + 1) != 2 * whole:
        raise ValueError(f"{count} numbers do not fill a lower triangle with diag={diag}")
    return side - diag


@naming_bad_arguments
def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below the diagonal `diag` of square matrices, row by row."""
    rows, columns = _tril_positions(mat.size(-1), diag)
    return mat[..., rows, columns]


@naming_bad_arguments
def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above the diagonal `diag`."""
    size = _tril_size(vec.size(-1), diag)
    rows, columns = _tril_positions(size, diag)
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    matrix[..., rows, columns] = vec
    return matrix


def _standard_normal(shape: Sequence[int], dtype: dtypes.dtype | None, device: Any) -> Tensor:
    return empty(shape, dtype=dtype, device=device).normal_()


def _shallow_copy(original: Any) -> Any:
    """`copy.copy` caches a name in the class, which a compiled step takes for a side effect."""
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    return twin


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value
