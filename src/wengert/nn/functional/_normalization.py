"""Normalizations. They differ in the dimensions that their statistics run over."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.grad_mode import no_grad
from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops.shape.flip_repeat import constant_pad_nd
from wengert._ops.support.half import half_as_float, widened
from wengert._ops.support.promotion import require_floating
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.nn.normalization import centre, unit_rms
from wengert._prims.reduce.squares import mean_square
from wengert.autograd._fused import fused

_BATCH_NORM, _LAYER_NORM = "NativeBatchNormBackward0", "NativeLayerNormBackward0"


def _check_fit(name: str, x: Tensor, shape: Shape, *tensors: Tensor | None) -> None:
    for given in tensors:
        if given is not None and (given._shape != shape or given.dtype is not x.dtype):
            raise RuntimeError(
                f"{name}(): an input of shape {list(x._shape)} needs statistics and weights of "
                f"shape {list(shape)} and {x.dtype}, not {list(given._shape)} and {given.dtype}"
            )


def _scaled(x: Tensor, dims: Shape, eps: float, *affine: Tensor | None) -> Tensor:
    """With no weight or bias to follow, the caller gets this very result, and may overwrite it."""
    is_final = all(each is None for each in affine)
    return apply(unit_rms.sparing("out") if is_final else unit_rms, (x,), (dims, float(eps)))


def _centred(x: Tensor, dims: Shape) -> Tensor:
    return apply(centre, (widened(x),), (dims,))


def _per_channel(values: Tensor, x: Tensor) -> Tensor:
    return values if x.ndim == 2 else values.view(len(values), *[1] * (x.ndim - 2))


def _channelwise_affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * _per_channel(weight, x)
    return x if bias is None else x + _per_channel(bias, x)


def _standardized(tensors: list[Any], dims: Shape, eps: float, by_channel: bool) -> list[Tensor]:
    x, bias, weight = tensors
    y = _scaled(_centred(x, dims), dims, eps, weight, bias)
    if by_channel:
        return [_channelwise_affine(y, weight, bias)]
    y = y if weight is None else y * weight
    return [y if bias is None else y + bias]


def _by_statistics(tensors: list[Any], eps: float) -> list[Tensor]:
    x, mean, variance, bias, weight = tensors
    y, scale = widened(x) - _per_channel(mean, x), (widened(variance) + eps).rsqrt()
    return [_channelwise_affine(y, scale if weight is None else scale * weight, bias)]


def _moments(tensors: list[Tensor], dims: Shape) -> list[Tensor]:
    """Each channel's mean, and its variance about the means over `dims`."""
    (x,), count = tensors, math.prod(tensors[0]._shape[dim] for dim in dims)
    others, freedom = (0, *range(2, x.ndim)), (count - 1) * (1 if 0 in dims else len(x))
    return [x.mean(others), mean_square(_centred(x, dims), others, False, freedom)]


def _update_statistics(
    x: Tensor, dims: Shape, running: Sequence[Tensor | None], momentum: float | Tensor
) -> None:
    if math.prod(x._shape[dim] for dim in dims) == 1:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {list(x._shape)}"
        )
    if x.numel() and any(each is not None for each in running):
        with no_grad():
            for old, new in zip(running, fused(_moments, "", [x.detach()], [], dims), strict=True):
                if old is not None:
                    old.lerp_(new.to(old.dtype), momentum)


def _channel_norm(
    name: str,
    x: Tensor,
    dims: Shape | None,
    running: Sequence[Tensor | None],
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float | Tensor,
    eps: float,
) -> Tensor:
    """With `dims` of None, the running statistics are used."""
    if require_floating(x, name).ndim < 2 and not x.numel():
        return x.clone()
    statistics = running if name == "batch_norm" else [s if s is None else s.to(x) for s in running]
    _check_fit(name, x, (x.size(1),), *statistics, weight, bias)
    mean, variance = statistics
    if dims is not None:
        _update_statistics(x, dims, running, momentum)
        (y,) = fused(_standardized, _BATCH_NORM, (x, bias), (weight,), dims, eps, True)
    elif mean is None or variance is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    else:
        (y,) = fused(_by_statistics, _BATCH_NORM, (x, mean, variance, bias), (weight,), eps)
    return shown_as(y.to(x.dtype), _BATCH_NORM)


@checked
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each channel (dimension 1), then scale by `weight` and shift by `bias`.

    In training, the batch's own statistics are used, and move the running ones by `momentum`.
    """
    dims, running = (0, *range(2, input.ndim)) if training else None, (running_mean, running_var)
    return _channel_norm("batch_norm", input, dims, running, weight, bias, momentum, eps)


@checked
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """As `batch_norm`, but each sample has statistics of its own."""
    dims = tuple(range(2, input.ndim)) if use_input_stats else None
    running = running_mean, running_var
    return _channel_norm("instance_norm", input, dims, running, weight, bias, momentum, eps)


@checked
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each group of channels of each sample, then scale and shift each channel."""
    shape = require_floating(input, "group_norm")._shape
    if len(shape) < 2 or num_groups < 1 or shape[1] % num_groups:
        raise RuntimeError(
            "Expected number of channels in input to be divisible by num_groups, but got input of "
            f"shape {list(shape)} and num_groups={num_groups}"
        )
    _check_fit("group_norm", input, shape[1:2], weight, bias)
    groups = input.reshape(shape[0], num_groups, math.prod(shape[1:]) // num_groups)
    x = _scaled(_centred(groups, (2,)), (2,), eps, weight, bias).reshape(shape)
    x = _channelwise_affine(x, weight, bias)
    return shown_as(x.to(input.dtype), "NativeGroupNormBackward0")


def _trailing_dims(name: str, x: Tensor, sizes: Sequence[int], *weights: Tensor | None) -> Shape:
    shape = tuple(sizes)
    if not shape or require_floating(x, name)._shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with shape "
            f"[*, {', '.join(map(str, shape))}], but got input of size {list(x._shape)}"
        )
    _check_fit(name, x, shape, *weights)
    return tuple(range(x.ndim - len(shape), x.ndim))


@checked
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize over the last dimensions, whose sizes are given, then scale and shift."""
    dims = _trailing_dims("layer_norm", input, normalized_shape, weight, bias)
    (y,) = fused(_standardized, _LAYER_NORM, (input, bias), (weight,), dims, eps, False)
    return shown_as(y.to(input.dtype), _LAYER_NORM)


@checked
def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide by the root mean square over the last dimensions, then scale by `weight`."""
    dims, wide = _trailing_dims("rms_norm", input, normalized_shape, weight), widened(input)
    floor = dtypes.finfo(wide.dtype).eps if eps is None else eps
    x = _scaled(wide, dims, floor, weight).to(input.dtype)
    return x if weight is None else x * weight


@checked
@half_as_float
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`input / (k + alpha * m) ** beta`, where m is the mean square of `size` nearby channels."""
    if input.ndim < 3:
        raise ValueError(
            f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)"
        )
    if not input.numel():
        return input
    squares = constant_pad_nd(input.square().movedim(1, -1), (size // 2, (size - 1) // 2))
    return input / (k + alpha * squares.unfold(-1, size, 1).mean(-1).movedim(-1, 1)) ** beta


@checked
@half_as_float
def normalize(
    input: Tensor, p: float = 2.0, dim: int | Sequence[int] = 1, eps: float = 1e-12
) -> Tensor:
    """Divide by the p-norm along `dim`, or by `eps` if that is larger."""
    return input / input.norm(p, dim, keepdim=True).clamp_min(eps)
