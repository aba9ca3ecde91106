"""The affine and bilinear layers, and the layer that does nothing."""

import math
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import empty
from wengert.nn import functional as F, init
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter

__all__ = ["Bilinear", "Identity", "Linear"]


def draw_by_fan_in(weight: Tensor, bias: Tensor | None) -> None:
    """Uniformly from ±1/sqrt(the number of inputs that feed one output)."""
    init.kaiming_uniform_(weight, a=math.sqrt(5))  # that bound, rounded as it is in PyTorch
    if bias is not None:
        inputs = math.prod(weight.shape[1:])
        limit = 1 / math.sqrt(inputs) if inputs else 0.0
        init.uniform_(bias, -limit, limit)


class Identity(Module):
    """Return the input. It accepts any constructor arguments, to stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Module):
    """Compute `input @ weight.T + bias`, with `weight` of shape (out_features, in_features)."""

    weight: Parameter
    bias: Parameter | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self.weight = Parameter(empty(out_features, in_features, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(empty(out_features, device=device, dtype=dtype)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from ±1/sqrt(in_features)."""
        draw_by_fan_in(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class NonDynamicallyQuantizableLinear(Linear):
    """A `Linear`, under the name that PyTorch prints for attention's output projection."""


class Bilinear(Module):
    """Compute `input1 @ weight[o] @ input2 + bias[o]` for each output o."""

    bias: Parameter | None

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in1_features = in1_features
        self.in2_features = in2_features
        self.out_features = out_features
        self.weight = Parameter(
            empty(out_features, in1_features, in2_features, device=device, dtype=dtype)
        )
        self.register_parameter(
            "bias", Parameter(self.weight.new_empty(out_features)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from ±1/sqrt(in1_features)."""
        limit = 1 / math.sqrt(self.in1_features)
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -limit, limit)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in1_features={self.in1_features}, in2_features={self.in2_features}"
        return f"{sizes}, out_features={self.out_features}, bias={self.bias is not None}"
