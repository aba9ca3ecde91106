"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops import empty
from wengert.nn import functional as F
from wengert.nn.functional._geometry import Sizes, per_dim, spans
from wengert.nn.modules.linear import draw_by_fan_in
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The weight and the bias of a convolution. Other programs subclass it as they do PyTorch's."""

    transposed = False
    bias: Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Shape,
        stride: Shape,
        padding: Shape | str,
        dilation: Shape,
        transposed: bool,
        output_padding: Shape,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"in_channels ({in_channels}) and out_channels ({out_channels}) must be divisible "
                f"by groups ({groups}), a positive integer"
            )
        if padding_mode not in _PADDING_MODES[: 1 if transposed else None]:
            raise ValueError(
                f"padding_mode must be one of {_PADDING_MODES}, and 'zeros' for a transposed "
                f"convolution, but got {padding_mode!r}"
            )
        if isinstance(padding, str) and (padding not in ("same", "valid") or transposed):
            raise ValueError(f"Invalid padding string {padding!r} for {type(self).__name__}")
        if padding == "same" and max(stride) > 1:
            raise ValueError("padding='same' is not supported for strided convolutions")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.transposed = transposed
        self.output_padding = output_padding
        self.groups = groups
        self.padding_mode = padding_mode
        self._reversed_padding_repeated_twice = self._widths()  # subclasses pad by it
        self.weight = Parameter(empty(self._weight_shape(), device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(self.weight.new_empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def _widths(self) -> list[int]:
        """The padding as `functional.pad` takes it."""
        if isinstance(self.padding, str):
            whole = spans(self.kernel_size, self.dilation)
            totals = [span - 1 if self.padding == "same" else 0 for span in whole]
        else:
            totals = [2 * width for width in self.padding]
        return [width for total in reversed(totals) for width in (total // 2, total - total // 2)]

    def _weight_shape(self) -> Shape:
        if self.transposed:
            return self.in_channels, self.out_channels // self.groups, *self.kernel_size
        return self.out_channels, self.in_channels // self.groups, *self.kernel_size

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from ±1/sqrt(the size of a filter)."""
        draw_by_fan_in(self.weight, self.bias)

    def extra_repr(self) -> str:
        ones, zeros = (1,) * len(self.kernel_size), (0,) * len(self.kernel_size)
        unusual = [
            f", {name}={value}"
            for name, value, usual in (
                ("padding", self.padding, zeros),
                ("dilation", self.dilation, ones),
                ("output_padding", self.output_padding, zeros),
                ("groups", self.groups, 1),
                ("bias", self.bias is not None, True),
                ("padding_mode", self.padding_mode, "zeros"),
            )
            if value != usual
        ]
        sizes = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        return f"{sizes}, stride={self.stride}{''.join(unusual)}"


def _windows(
    rank: int, kernel_size: Sizes, stride: Sizes, padding: Sizes | str, dilation: Sizes
) -> tuple[Shape, Shape, Shape | str, Shape]:
    return (
        per_dim(kernel_size, rank, "kernel_size"),
        per_dim(stride, rank, "stride"),
        padding if isinstance(padding, str) else per_dim(padding, rank, "padding", 0),
        per_dim(dilation, rank, "dilation"),
    )


class _Conv(_ConvNd):
    _rank: int
    _convolve: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        windows = _windows(self._rank, kernel_size, stride, padding, dilation)
        options = False, (0,) * self._rank, groups, bias, padding_mode, device, dtype
        super().__init__(in_channels, out_channels, *windows + options)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._widths(), self.padding_mode), 0
        return self._convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    transposed = True
    padding: Shape

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Shape,
        padding: Shape,
        kernel_size: Shape,
        num_spatial_dims: int,
        dilation: Shape | None = None,
    ) -> Sequence[int]:
        """The `output_padding` that gives an output of `output_size`."""
        if output_size is None:
            return self.output_padding
        rank = num_spatial_dims
        whole = spans(kernel_size, dilation or (1,) * rank)
        dims = zip(input.shape[-rank:], stride, whole, padding, strict=True)
        least = [(places - 1) * step + span - 2 * pad for places, step, span, pad in dims]
        extras = [size - low for size, low in zip(output_size[-rank:], least, strict=False)]
        fitting = all(0 <= extra < step for extra, step in zip(extras, stride, strict=False))
        if len(output_size) not in (rank, input.ndim) or not fitting:
            raise ValueError(
                f"requested an output size of {list(output_size)}, but valid sizes range from "
                f"{least} to less than a stride more"
            )
        return extras


class _ConvTranspose(_ConvTransposeNd):
    _rank: int
    _convolve: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        windows = _windows(self._rank, kernel_size, stride, padding, dilation)
        extras = per_dim(output_padding, self._rank, "output_padding", 0)
        options = True, extras, groups, bias, padding_mode, device, dtype
        super().__init__(in_channels, out_channels, *windows + options)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        windows = self.stride, self.padding, self.kernel_size, self._rank, self.dilation
        extras = self._output_padding(input, output_size, *windows)
        return self._convolve(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            extras,
            self.groups,
            self.dilation,
        )


class Conv1d(_Conv):
    """Slide learnt filters over sequences. `padding` may also be "same" or "valid"."""

    _rank, _convolve = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Slide learnt filters over images. `padding` may also be "same" or "valid"."""

    _rank, _convolve = 2, staticmethod(F.conv2d)


class Conv3d(_Conv):
    """Slide learnt filters over volumes. `padding` may also be "same" or "valid"."""

    _rank, _convolve = 3, staticmethod(F.conv3d)


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`, which enlarges sequences by `stride`."""

    _rank, _convolve = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`, which enlarges images by `stride`."""

    _rank, _convolve = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTranspose):
    """The transpose of `Conv3d`, which enlarges volumes by `stride`."""

    _rank, _convolve = 3, staticmethod(F.conv_transpose3d)
