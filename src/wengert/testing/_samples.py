"""Random tensors to test with."""

from __future__ import annotations

import math
from typing import Any

from wengert._core import dtypes
from wengert._core.shapes import Shape, Sizes, as_shape
from wengert._core.tensor import Tensor
from wengert._ops.pointwise.complex import view_as_complex
from wengert._ops.random.sampling import randint
from wengert._ops.tensors.creation import empty, finished


def _interval(dtype: dtypes.dtype, low: float | None, high: float | None) -> tuple[float, float]:
    """The requested range, cut to what the dtype holds. Its upper end is left out."""
    limits: tuple[float, float]
    if dtype is dtypes.bool:
        usual = limits = 0, 2
    elif dtype._differentiable:
        usual, limits = (-9, 9), (-(top := dtypes.finfo(dtype.to_real()).max), top)
    else:
        held = dtypes.iinfo(dtype)
        usual, limits = (max(-9, held.min), 10), (held.min, min(held.max + 1, 2**63 - 1))
    low, high = usual[0] if low is None else low, usual[1] if high is None else high
    if not (low <= high if dtype._differentiable else low < high):
        raise ValueError(f"`low` must be less than `high`, but got {low} and {high}")
    if high < limits[0] or low >= limits[1]:
        raise ValueError(f"[{low}, {high}) is outside what {dtype} holds")
    return max(low, limits[0]), min(high, limits[1])


def _drawn(shape: Shape, dtype: dtypes.dtype, low: float, high: float) -> Tensor:
    if dtype.is_complex:
        return view_as_complex(_drawn((*shape, 2), dtype.to_real(), low, high)).clone()
    if not dtype.is_floating_point:
        return randint(math.ceil(low), math.ceil(high), shape).to(dtype)
    if high - low > dtypes.finfo(dtype).max:
        return _drawn(shape, dtype, low / 2, high / 2) * 2
    return empty(shape, dtype=dtype).uniform_(low, high)


def make_tensor(
    *shape: Sizes,
    dtype: dtypes.dtype,
    device: object,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """A tensor of values drawn evenly from `low` up to `high`: by default, from -9 to 9.

    A `noncontiguous` one has gaps in memory. `exclude_zero` puts the smallest normal number, or 1,
    in place of 0.
    """
    sizes = as_shape(shape)
    if requires_grad and not dtype._differentiable:
        raise ValueError(f"`requires_grad=True` is not supported for {dtype}")
    if noncontiguous and memory_format is not None:
        raise ValueError("`noncontiguous` and `memory_format` are mutually exclusive")
    spread_out = noncontiguous and math.prod(sizes) > 1
    if spread_out:
        sizes = (*sizes[:-1], 2 * sizes[-1])
    result = _drawn(sizes, dtype, *_interval(dtype, low, high))
    if exclude_zero:
        least = dtypes.finfo(dtype.to_real()).tiny if dtype._differentiable else 1
        result = result.masked_fill(result == 0, least)
    if spread_out:
        result = result[..., 1::2].detach()
    elif memory_format is not None:
        result = result.clone(memory_format=memory_format)
    return finished(result, device, requires_grad)
