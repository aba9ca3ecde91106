"""Convolutions, and the patches that they are made of."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.tensor import Tensor
from wengert._ops.support.half import are_half, in_float32
from wengert._ops.support.registry import checked, shown_as
from wengert._prims.nn import convolution
from wengert._prims.nn.patches import Sliding, overlap_add, patches
from wengert.nn.functional._geometry import Sizes, has_batch, per_dim, sliding_over, spans


def _check_weight(x: Tensor, weight: Tensor, rank: int, groups: int, transposed: bool) -> None:
    has_batch(x, rank, f"conv{'_transpose' * transposed}{rank}d")
    sizes = list(weight._shape)
    if groups < 1:
        raise RuntimeError(f"non-positive groups is not supported, but got {groups}")
    if weight.ndim != rank + 2 or 0 in sizes[2:] or sizes[0] % groups:
        raise RuntimeError(
            f"Expected a weight of {rank + 2} dimensions, the first divisible by groups={groups}, "
            f"but got weight of size {sizes} for input {list(x._shape)}"
        )
    wanted, channels = sizes[0] if transposed else sizes[1] * groups, x._shape[-rank - 1]
    if channels != wanted:
        raise RuntimeError(
            f"Given groups={groups}, weight of size {sizes}, expected input{list(x._shape)} to "
            f"have {wanted} channels, but got {channels} channels instead"
        )
    if x.dtype is not weight.dtype:
        raise RuntimeError(
            f"Input type ({x.dtype}) and weight type ({weight.dtype}) should be the same"
        )


def _filtered(
    op: Op, x: Tensor, weight: Tensor, bias: Tensor | None, sliding: Sliding, groups: int
) -> Tensor:
    if x.dtype is dtypes.float16 and are_half(x, bias):
        return in_float32(_filtered, op, x, weight, bias, sliding, groups)
    batched = x.ndim == weight.ndim
    y = apply(op, (x if batched else x[None], weight), (sliding, groups))
    if bias is not None:
        if bias._shape != y._shape[1:2] or bias.dtype is not x.dtype:
            raise RuntimeError(
                f"Given weight of size {list(weight._shape)}, expected a bias of {y._shape[1]} "
                f"elements of {x.dtype}, but got size {list(bias._shape)} of {bias.dtype}"
            )
        y = y + bias.reshape(len(bias), *[1] * len(sliding.size))
    return shown_as(y if batched else y[0], "ConvolutionBackward0")


def _convolve(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    _check_weight(x, weight, rank, groups, False)
    op, size, kernel = convolution.convolve, x._shape[-rank:], weight._shape[2:]
    steps, gaps = per_dim(stride, rank, "stride"), per_dim(dilation, rank, "dilation")
    if not isinstance(padding, str) or padding == "valid":
        pads = per_dim(0 if isinstance(padding, str) else padding, rank, "padding", 0)
        sliding = sliding_over(size, kernel, steps, gaps, pads)
    elif padding != "same":
        raise RuntimeError(f"Invalid padding string: {padding!r}. Use 'same', 'valid' or numbers.")
    elif max(steps) > 1:
        raise RuntimeError("padding='same' is not supported for strided convolutions")
    else:
        before = tuple([(span - 1) // 2 for span in spans(kernel, gaps)])
        sliding = Sliding(size, kernel, steps, gaps, before, size)
        if any(span % 2 == 0 for span in spans(kernel, gaps)):
            op = op.sparing("x")  # PyTorch pads a copy
    return _filtered(op, x, weight, bias, sliding, groups)


def _convolve_transposed(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    _check_weight(x, weight, rank, groups, True)
    places, kernel = x._shape[-rank:], weight._shape[2:]
    steps, gaps = per_dim(stride, rank, "stride"), per_dim(dilation, rank, "dilation")
    pads = per_dim(padding, rank, "padding", 0)
    extras = per_dim(output_padding, rank, "output_padding", 0)
    if any(extra >= max(step, gap) for extra, step, gap in zip(extras, steps, gaps, strict=True)):
        raise RuntimeError(
            "output padding must be smaller than either stride or dilation, but got "
            f"output_padding={list(extras)}, stride={list(steps)} and dilation={list(gaps)}"
        )
    dims = zip(places, steps, spans(kernel, gaps), pads, extras, strict=True)
    size = tuple([(n - 1) * step + span - 2 * pad + extra for n, step, span, pad, extra in dims])
    if min(size) < 1:
        raise RuntimeError(f"Output size is too small: an input of {list(places)} gives {size}")
    sliding = Sliding(size, kernel, steps, gaps, pads, places)
    return _filtered(convolution.spread, x, weight, bias, sliding, groups)


@checked
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide the filters in `weight` over an input of ([batch,] channels, length)."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


@checked
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv1d`: each input element adds a scaled filter to the output."""
    return _convolve_transposed(
        1, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


@checked
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide the filters in `weight` over an input of ([batch,] channels, height, width)."""
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


@checked
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv2d`: each input element adds a scaled filter to the output."""
    return _convolve_transposed(
        2, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


@checked
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide the filters in `weight` over an input of ([batch,] channels, depth, height, width)."""
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


@checked
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv3d`: each input element adds a scaled filter to the output."""
    return _convolve_transposed(
        3, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


def _blocks(size: Sizes, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Sliding:
    return sliding_over(
        per_dim(size, 2, "the size"),
        per_dim(kernel, 2, "kernel_size"),
        per_dim(stride, 2, "stride"),
        per_dim(dilation, 2, "dilation"),
        per_dim(padding, 2, "padding", 0),
    )


@checked
def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Each window of an image as a column: ([batch,] channels * kernel elements, windows)."""
    has_batch(input, 2, "unfold")
    sliding = _blocks(input._shape[-2:], kernel_size, dilation, padding, stride)
    return shown_as(apply(patches, (input,), (sliding,)).flatten(-3, -2), "Im2ColBackward0")


@checked
def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Add columns, laid out as by `unfold`, into an image of `output_size`."""
    has_batch(input, 1, "fold")
    sliding = _blocks(output_size, kernel_size, dilation, padding, stride)
    (height, width), area = input._shape[-2:], math.prod(sliding.kernel)
    if height % area or width != math.prod(sliding.places):
        raise RuntimeError(
            f"fold() expected a multiple of {area} rows and {math.prod(sliding.places)} columns, "
            f"one for each sliding block, but got input of size {list(input._shape)}"
        )
    return apply(overlap_add, (input.unflatten(-2, (height // area, area)),), (sliding,))
