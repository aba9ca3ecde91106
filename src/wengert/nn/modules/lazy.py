"""Layers that take their number of inputs from the first tensor that they are called on."""

from typing import Any

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops.support.tensor_arguments import require_tensor
from wengert.nn.modules import conv
from wengert.nn.modules.linear import Linear
from wengert.nn.modules.module import Module
from wengert.nn.parameter import UninitializedParameter

__all__ = [
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyLinear",
]


class _Lazy(Module):
    """Comes before a layer among a class's bases, and turns into that layer when first called."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)  # type: ignore[call-arg]
        for name, parameter in list(self.named_parameters()):
            setattr(self, name, UninitializedParameter(dtype=parameter.dtype))

    def reset_parameters(self) -> None:
        """Nothing can be drawn before the sizes are known."""

    def _fit_to(self, input: Tensor) -> tuple[Shape, Shape]:
        """Note the input's size, and give the shapes of the weight and the bias."""
        raise NotImplementedError

    def __call__(self, /, input: Tensor, *args: Any, **kwargs: Any) -> Any:
        require_tensor(input, f"{type(self).__name__}.forward", "input")
        shapes, was_loaded = (
            self._fit_to(input),
            not isinstance(self.weight, UninitializedParameter),
        )
        for parameter, shape in zip((self.weight, self.bias), shapes, strict=True):
            if isinstance(parameter, UninitializedParameter):
                parameter.materialize(shape)
        bases = type(self).__mro__
        self.__class__ = bases[bases.index(_Lazy) + 1]
        if not was_loaded:
            self.reset_parameters()
        return self(input, *args, **kwargs)


class LazyLinear(_Lazy, Linear):
    """A `Linear` without the argument `in_features`."""

    def _fit_to(self, input: Tensor) -> tuple[Shape, Shape]:
        self.in_features = input.size(-1)
        return (self.out_features, self.in_features), (self.out_features,)


class _LazyConv(_Lazy):
    def _fit_to(self, input: Tensor) -> tuple[Shape, Shape]:
        self.in_channels = input.size(-self._rank - 1)
        return self._weight_shape(), (self.out_channels,)


class LazyConv1d(_LazyConv, conv.Conv1d):
    """A `Conv1d` without the argument `in_channels`."""


class LazyConv2d(_LazyConv, conv.Conv2d):
    """A `Conv2d` without the argument `in_channels`."""


class LazyConv3d(_LazyConv, conv.Conv3d):
    """A `Conv3d` without the argument `in_channels`."""


class LazyConvTranspose1d(_LazyConv, conv.ConvTranspose1d):
    """A `ConvTranspose1d` without the argument `in_channels`."""


class LazyConvTranspose2d(_LazyConv, conv.ConvTranspose2d):
    """A `ConvTranspose2d` without the argument `in_channels`."""


class LazyConvTranspose3d(_LazyConv, conv.ConvTranspose3d):
    """A `ConvTranspose3d` without the argument `in_channels`."""
