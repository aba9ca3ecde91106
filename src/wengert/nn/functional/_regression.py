"""Losses between predicted and wanted numbers."""

from __future__ import annotations

import math
import warnings

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import broadcast
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert._ops import where
from wengert._ops.support.half import half_as_float
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.indexing.gather_scatter import demand
from wengert._prims.reduce.squares import mean_square, mean_squared_error
from wengert.nn.functional._reduction import chosen_reduction, reduced


def _errors(input: Tensor, target: Tensor) -> Tensor:
    if input._shape != target._shape:
        broadcast(input._shape, target._shape)
        warnings.warn(
            f"Using a target size ({list(target._shape)}) that is different to the input size "
            f"({list(input._shape)}). They broadcast, which is seldom meant; give both one shape.",
            stacklevel=depth_of_user(),
        )
    return input - (target.to(input.dtype) if target.dtype is dtypes.bool else target)


def _weighted(losses: Tensor, weight: Tensor | None, how: str, node_name: str) -> Tensor:
    if weight is None:
        return reduced(losses, how, node_name)
    if weight._shape != losses._shape:
        raise ValueError(
            f"Weights and input must have the same size, not {weight._shape} and {losses._shape}"
        )
    return (
        (losses * weight).sum() / weight.sum()
        if how == "mean"
        else reduced(losses * weight, how, node_name)
    )


@checked
@half_as_float
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared difference. With `weight`, the mean is a weighted one."""
    how = chosen_reduction(size_average, reduce, reduction)
    is_mean = how == "mean" and weight is None
    is_alike = input._shape == target._shape and input.dtype is target.dtype
    if is_mean and is_alike and input.dtype.is_floating_point:
        return apply(mean_squared_error, (input, target), (input._numel,))
    errors = _errors(input, target)
    if is_mean and errors.is_floating_point():
        loss = mean_square(errors, tuple(range(errors.ndim)), False, errors.numel())
        return shown_as(loss, "MseLossBackward0")
    return _weighted(errors**2, weight, how, "MseLossBackward0")


@checked
@half_as_float
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute difference. With `weight`, the mean is a weighted one."""
    how = chosen_reduction(size_average, reduce, reduction)
    return _weighted(_errors(input, target).abs(), weight, how, "L1LossBackward0")


def _huber(errors: Tensor, delta: float, curvature: float) -> Tensor:
    """A parabola up to `delta`, and from there its tangents."""
    sizes = errors.abs()
    near = sizes < delta
    small = where(near, errors, 0)
    return where(near, small * (curvature / 2) * small, (sizes - delta / 2) * (delta * curvature))


@checked
@half_as_float
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared difference up to `delta`, and from there on a straight line."""
    how = chosen_reduction(None, None, reduction)
    if delta <= 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    losses = _huber(_errors(input, target), delta, 1)
    return reduced(
        losses if weight is None else _weighted(losses, weight, "none", "MulBackward0"),
        how,
        "HuberLossBackward0",
    )


@checked
@half_as_float
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute difference, rounded off within `beta` of 0: `huber_loss / beta`."""
    how = chosen_reduction(size_average, reduce, reduction)
    if beta < 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    errors = _errors(input, target)
    losses = _huber(errors, beta, 1 / beta) if beta else errors.abs()
    return reduced(losses, how, "SmoothL1LossBackward0")


@checked
@half_as_float
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of counts. `full` adds Stirling's estimate of `log(target!)`."""
    how = chosen_reduction(size_average, reduce, reduction)
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        n = where(target > 1, target, 1)
        losses = losses + where(target > 1, n * n.log() - n + (2 * math.pi * n).log() / 2, 0)
    return reduced(losses, how, "MeanBackward0")


@checked
@half_as_float
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of `target` under normals of mean `input` and variance `var`.

    `var` counts as at least `eps`. `full` adds the constant term.
    """
    how = chosen_reduction(None, None, reduction)
    variance = var if isinstance(var, Tensor) else input.new_full((), var).expand_as(input)
    if input.ndim and variance._shape == input._shape[:-1]:
        variance = variance[..., None]
    if variance.ndim != input.ndim or broadcast(variance._shape, input._shape) != input._shape:
        raise ValueError(f"var is of incorrect size: {variance._shape} for input {input._shape}")
    demand(~(variance < 0), "var has negative entry/entries", ValueError)
    # The floor changes the value only: a variance below it still gets a gradient.
    variance = variance + (eps - variance.detach()).clamp_min(0)
    scores = (input - target) / variance.sqrt()
    losses = variance.log() / 2 + scores * (scores / 2)
    return reduced(losses + math.log(2 * math.pi) / 2 if full else losses, how, "MeanBackward0")
