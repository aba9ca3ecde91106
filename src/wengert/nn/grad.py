"""The gradients of convolutions by their inputs and weights, as functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.tensor import Tensor
from wengert.func import vjp
from wengert.nn import functional as F
from wengert.nn.functional._geometry import Sizes

__all__ = [
    "conv1d_input",
    "conv1d_weight",
    "conv2d_input",
    "conv2d_weight",
    "conv3d_input",
    "conv3d_weight",
]


def _transposed(linear: Callable[[Tensor], Tensor], size: Sequence[int], gradient: Tensor) -> Any:
    return vjp(linear, gradient.new_zeros(size))[1](gradient)[0]


def _by_input(name: str, convolve: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def gradient(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Any:
        """The gradient of the convolution's input, which has the shape `input_size`."""
        options = None, stride, padding, dilation, groups
        return _transposed(lambda x: convolve(x, weight, *options), input_size, grad_output)

    gradient.__name__ = gradient.__qualname__ = name
    return gradient


def _by_weight(name: str, convolve: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def gradient(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Any:
        """The gradient of the convolution's weight, which has the shape `weight_size`."""
        options = None, stride, padding, dilation, groups
        return _transposed(lambda w: convolve(input, w, *options), weight_size, grad_output)

    gradient.__name__ = gradient.__qualname__ = name
    return gradient


conv1d_input = _by_input("conv1d_input", F.conv1d)
conv2d_input = _by_input("conv2d_input", F.conv2d)
conv3d_input = _by_input("conv3d_input", F.conv3d)
conv1d_weight = _by_weight("conv1d_weight", F.conv1d)
conv2d_weight = _by_weight("conv2d_weight", F.conv2d)
conv3d_weight = _by_weight("conv3d_weight", F.conv3d)
