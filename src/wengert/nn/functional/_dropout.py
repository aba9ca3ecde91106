"""Dropout. Each kind draws its mask as PyTorch does, so the same seed drops the same elements."""

from __future__ import annotations

import math

from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import require_floating
from wengert._ops.support.registry import checked
from wengert._ops.tensors.creation import empty_like
from wengert.nn.functional._activations import SELU_ALPHA, SELU_SCALE


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")


def _kept(x: Tensor, p: float, leading: int | None) -> Tensor:
    """1 or 0 for each element, or for each index of the `leading` dimensions."""
    if leading is None:
        return empty_like(x).bernoulli_(1 - p)
    if x.ndim < leading:
        raise RuntimeError(f"Feature dropout requires at least {leading} dimensions in the input")
    return x.new_empty(*x._shape[:leading], *[1] * (x.ndim - leading)).bernoulli_(1 - p)


def _dropped(
    x: Tensor, p: float, training: bool, inplace: bool, leading: int | None, alpha: bool = False
) -> Tensor:
    check_probability(p)
    if not (training and p and x.numel()):
        return x
    if p == 1:
        return x.mul_(0) if inplace else x * 0
    kept = _kept(require_floating(x, "dropout"), p, leading)
    if not alpha:
        return x.mul_(kept / (1 - p)) if inplace else x * (kept / (1 - p))
    # A dropped element takes SELU's lowest value. Then mean 0 and variance 1 are restored.
    depth = SELU_ALPHA * SELU_SCALE
    scale = 1 / math.sqrt((1 - p) * (1 + p * depth**2))
    shift = (kept - (1 - p)) * (depth * scale)
    return x.mul_(kept * scale).add_(shift) if inplace else x * (kept * scale) + shift


@checked
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and divide the rest by `1 - p`."""
    return _dropped(input, p, training, inplace, None)


@checked
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of ([batch,] channels, length)."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: Expected 2D or 3D input, but got {input.ndim}D")
    return _dropped(input, p, training, inplace, input.ndim - 1)


@checked
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of (batch, channels, ...)."""
    return _dropped(input, p, training, inplace, 2)


@checked
def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of ([batch,] channels, depth, height, width)."""
    return _dropped(input, p, training, inplace, 2 if input.ndim == 5 else 1)


@checked
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """The dropout for `selu`, which keeps a standard normal input's mean and variance."""
    return _dropped(input, p, training, inplace, None, alpha=True)


@checked
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _dropped(input, p, training, inplace, 2, alpha=True)
