"""Copies in another order, repeated or padded."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import Sizes, as_ints, as_shape, padded, wrap_dims
from wengert._core.tensor import Tensor
from wengert._ops.shape.reshape import expand, narrow, reshape, transpose
from wengert._ops.shape.split import sizes_in
from wengert._ops.shape.strides import existing_dim
from wengert._ops.support.promotion import Scalar
from wengert._ops.support.registry import checked, function_and_method, method, shown_as
from wengert._prims.indexing import gather_scatter
from wengert._prims.reduce import reductions
from wengert._prims.shape import copies

__all__ = [
    "constant_pad_nd",
    "flip",
    "fliplr",
    "flipud",
    "repeat_interleave",
    "roll",
    "rot90",
    "tile",
]


@function_and_method
def flip(input: Tensor, *along: Sizes, dims: Sequence[int] | None = None) -> Tensor:
    """A copy in reverse order along the given dimensions."""
    flipped = wrap_dims(as_ints(along if dims is None else [dims]), input.ndim)
    return apply(copies.flip, (input,), (flipped if input.ndim else (),))


def _flip_existing(x: Tensor, dim: int) -> Tensor:
    if x.ndim <= dim:
        raise RuntimeError(f"Input must be >= {dim + 1}-d, but has shape {list(x._shape)}")
    return flip(x, dim)


@function_and_method
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    return _flip_existing(input, 0)


@function_and_method
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    return _flip_existing(input, 1)


@function_and_method
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy, given `k` quarter turns from the first of `dims` towards the second."""
    if len(dims) != 2 or input.ndim < 2 or not all(-input.ndim <= d < input.ndim for d in dims):
        raise RuntimeError(
            f"rot90 expected 2 rotation dims of a tensor of shape {list(input._shape)}, "
            f"but got {list(dims)}"
        )
    first, second = wrap_dims(dims, input.ndim)
    turns = operator.index(k) % 4
    result = flip(input, [(), (second,), (first, second), (first,)][turns])
    return shown_as(transpose(result, first, second) if turns % 2 else result, "Rot90Backward0")


@function_and_method
def roll(input: Tensor, shifts: Sizes, dims: Sizes | None = None) -> Tensor:
    """A copy shifted round along `dims`, or without them as if it were flattened."""
    steps, along = as_ints([shifts]), () if dims is None else as_ints([dims])
    if len(steps) != (len(along) or 1):
        raise RuntimeError(
            f"shifts and dimensions must align. shifts: {len(steps)}, dims: {len(along)}"
        )
    result = input if along else reshape(input, input._numel)
    for step, dim in zip(steps, along or (0,), strict=True):
        dim = existing_dim(dim, result)
        cut = -step % (result._shape[dim] or 1)
        parts = result[copies.along(dim, cut, None)], result[copies.along(dim, 0, cut)]
        result = copies.joined(parts, dim)
    return shown_as(result if along else reshape(result, input._shape), "RollBackward0")


def _spread(x: Tensor, spaced: Sizes, grown: Sizes, merged: Sizes) -> Tensor:
    return reshape(apply(copies.contiguous, (expand(reshape(x, spaced), grown),)), merged)


@method
def repeat(self: Tensor, *counts: Sizes, repeats: Sequence[int] | None = None) -> Tensor:
    """A copy, tiled this many times along each dimension."""
    times = as_shape(counts if repeats is None else [repeats])
    if len(times) < self.ndim:
        raise RuntimeError(
            f"repeat() needs a count for each of the {self.ndim} dimensions, but got {list(times)}"
        )
    pairs = list(zip(times, padded(self._shape, len(times)), strict=True))
    spaced, grown = [n for _, size in pairs for n in (1, size)], [n for two in pairs for n in two]
    return shown_as(_spread(self, spaced, grown, [a * b for a, b in pairs]), "RepeatBackward0")


@function_and_method
def tile(input: Tensor, *counts: Sizes, dims: Sequence[int] | None = None) -> Tensor:
    """As `repeat`, but the leading dimensions may go without a count."""
    return repeat(input, padded(as_ints(counts if dims is None else [dims]), input.ndim))


def _owners(repeats: Tensor, output_size: int | None) -> Tensor:
    """Each i, `repeats[i]` times."""
    if repeats.dtype not in (dtypes.int32, dtypes.int64):
        raise NotImplementedError(f"repeats must be int32 or int64, not {repeats.dtype}")
    gather_scatter.require(repeats >= 0, lambda: RuntimeError("repeats can not be negative"))
    count = sizes_in(repeats.sum()) if output_size is None else as_shape([output_size])[0]
    message = f"repeat_interleave: the repeats do not add up to the output_size {count}"
    gather_scatter.require(repeats.sum() == count, lambda: RuntimeError(message))
    ends = repeats.cumsum(0)
    steps = gather_scatter.scatter(ends.new_zeros(count + 1), ends.new_ones(len(ends)), ends, True)
    return steps[:count].cumsum(0)  # type: ignore[no-any-return]


@function_and_method
def repeat_interleave(
    input: Tensor,
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each slice along `dim`, or each element, repeated: all alike, or by a vector of counts.

    Given counts alone, each position i as often as its count says. `output_size` is the length of
    the result along `dim`, and lets `vmap` batch the counts.
    """
    if repeats is None:
        if input.ndim != 1 or dim is not None:
            raise RuntimeError("repeat_interleave of counts alone takes one vector, and no dim")
        return _owners(input, output_size).to(input.dtype)
    x = reshape(input, input._numel) if dim is None else input
    dim = existing_dim(dim or 0, x)
    before, size, after = x._shape[:dim], x._shape[dim], x._shape[dim + 1 :]
    if isinstance(repeats, Tensor):
        if repeats._shape not in ((), (1,), (size,)):
            raise RuntimeError(
                f"repeats must have the same size as input along dim {dim}, but got shapes "
                f"{list(repeats._shape)} and {list(x._shape)}"
            )
        return x.index_select(dim, _owners(expand(repeats, size), output_size))
    if operator.index(repeats) < 0:
        raise RuntimeError(f"Repeats must be non-negative, but got {repeats}")
    if output_size not in (None, size * repeats):
        raise RuntimeError(
            f"repeat_interleave: Invalid output_size, expected {size * repeats} but got "
            f"{output_size}"
        )
    shapes = [
        (*before, *middle, *after) for middle in ((size, 1), (size, repeats), (size * repeats,))
    ]
    return shown_as(_spread(x, *shapes), "ViewBackward0")


@checked
def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Scalar = 0) -> Tensor:
    """A copy with `value` before and after each dimension. Negative widths cut.

    `pad` lists those two widths for the last dimension, then for the one before it, and so on.
    """
    widths = as_ints([pad])
    if len(widths) % 2 or len(widths) > 2 * input.ndim:
        raise RuntimeError(
            "Length of pad must be even, and no more than twice the number of dimensions, but got "
            f"{list(widths)} for shape {list(input._shape)}"
        )
    shape, inside = list(input._shape), [slice(None)] * input.ndim
    for back, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True), 1):
        if before < 0 or after < 0:
            kept = shape[-back] + min(before, 0) + min(after, 0)
            if kept < 0:
                raise RuntimeError(
                    f"the padding {list(widths)} cuts more than there is of shape {shape}"
                )
            input = narrow(input, -back, max(-before, 0), kept)
        inside[-back] = slice(max(before, 0), max(before, 0) + input._shape[-back])
        shape[-back] += before + after
    result = input.new_full(shape, value)
    result[tuple(inside)] = input
    return shown_as(result, "ConstantPadNdBackward0")


@method
def sum_to_size(self: Tensor, *sizes: Sizes, size: Sequence[int] | None = None) -> Tensor:
    """Undo broadcasting: sum down to a shape that expands to this tensor's."""
    shape, own = as_ints(sizes if size is None else [size]), self._shape
    if len(shape) > len(own) or any(
        n not in (1, m) for n, m in zip(shape[::-1], own[::-1], strict=False)
    ):
        raise RuntimeError(f"size {list(shape)} is not expandable to size {list(own)}")
    if shape == own:
        return self if own else self.sum()
    terms = self if self.dtype._differentiable else self.long()
    return shown_as(reductions.sum_to_shape(terms, shape), "SumBackward1")
