"""The computations of layers that have weights."""

from __future__ import annotations

import math

from wengert._core import dtypes
from wengert._core.dispatch import apply, apply_to
from wengert._core.tensor import Tensor
from wengert._ops.support.half import are_half, in_float32
from wengert._ops.support.registry import checked, shown_as
from wengert._ops.tensors.creation import arange
from wengert._prims.indexing import gather_scatter
from wengert._prims.linalg import matmul
from wengert._prims.shape import views


@checked
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, over the last dimension of `input`."""
    shape, sizes = input._shape, weight._shape
    if bias is None:
        return input.matmul(weight.t())
    dtype = weight.dtype
    if bias.dtype is not dtype:
        raise RuntimeError(f"weight and bias must have one dtype, not {dtype}, {bias.dtype}")
    if dtype is dtypes.float16 and input.dtype is dtype:
        return in_float32(linear, input, weight, bias)
    if shape[-1:] != sizes[1:] or bias._shape != sizes[:1] or input.dtype is not dtype:
        return input.matmul(weight.t()) + bias  # an unusual shape, or an error to report
    if len(shape) == 2:
        return apply(matmul.linear, (bias, input, weight))
    rows = apply_to(views.reshape, input, ((math.prod(shape[:-1]), shape[-1]),))
    result = apply(matmul.linear, (bias, rows, weight))
    return shown_as(apply_to(views.reshape, result, ((*shape[:-1], sizes[0]),)), "ViewBackward0")


@checked
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[o] @ input2 + bias[o]` for each output o, over the last dimensions."""
    if are_half(input1, input2, weight, bias):
        return in_float32(bilinear, input1, input2, weight, bias)
    lead = input1._shape[:-1]
    if input2._shape[:-1] != lead or weight._shape[1:] != input1._shape[-1:] + input2._shape[-1:]:
        raise RuntimeError(
            f"bilinear(): inputs of sizes {list(input1._shape)} and {list(input2._shape)} do not "
            f"fit each other and a weight of size {list(weight._shape)}"
        )
    halves = linear(input2, weight.flatten(0, 1)).unflatten(-1, weight._shape[:2])
    result = (halves * input1[..., None, :]).sum(-1)
    return result if bias is None else result + bias


@checked
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension, with 1 at each class index and 0 elsewhere."""
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot is only applicable to int64 indices, not {tensor.dtype}")
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    message = f"Class values must be non-negative and smaller than num_classes, which is {count}."
    gather_scatter.demand((tensor >= 0) & (tensor < count), message)
    return (tensor[..., None] == arange(count)).long()
