"""For each view op, a form that gives a contiguous copy instead."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, cast

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops.shape import as_strided, reshape, split
from wengert._ops.support.registry import Function, checked, method
from wengert._prims.shape import copies

__all__ = [
    "alias_copy",
    "as_strided_copy",
    "detach_copy",
    "diagonal_copy",
    "expand_copy",
    "narrow_copy",
    "permute_copy",
    "select_copy",
    "slice_copy",
    "split_copy",
    "split_with_sizes_copy",
    "squeeze_copy",
    "t_copy",
    "transpose_copy",
    "unbind_copy",
    "unfold_copy",
    "unsqueeze_copy",
    "view_copy",
]


def _copying(view_op: Function) -> Function:
    op = copies.contiguous.shown_as(view_op.__name__.title().replace("_", "") + "CopyBackward0")

    @functools.wraps(view_op, updated=())
    def function(*args: Any, **kwargs: Any) -> Any:
        found = view_op(*args, **kwargs)
        if isinstance(found, tuple):
            return tuple(apply(op, (each,)) for each in found)
        return apply(op, (found,))

    function.__name__ = function.__qualname__ = view_op.__name__ + "_copy"
    function.__doc__ = f"As `{view_op.__name__}`, but giving a contiguous copy for a view."
    return cast(Function, checked(function))


@checked
def alias_copy(input: Tensor) -> Tensor:
    """A contiguous copy."""
    return apply(copies.contiguous, (input,))


@checked
def detach_copy(input: Tensor) -> Tensor:
    """A contiguous copy without history."""
    return alias_copy(input.detach())


@checked
def view_copy(input: Tensor, size: Sequence[int] | dtypes.dtype) -> Tensor:
    """A contiguous copy in another shape, or of the same bytes as another dtype."""
    return alias_copy(input.contiguous().view(size))


@checked
def slice_copy(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A contiguous copy of the slice `start:end:step` along `dim`."""
    return alias_copy(reshape.sliced(input, dim, start, end, step))


as_strided_copy = _copying(as_strided.as_strided)
diagonal_copy = _copying(as_strided.diagonal)
expand_copy = _copying(reshape.expand)
narrow_copy = method(_copying(reshape.narrow))
permute_copy = _copying(reshape.permute)
select_copy = _copying(reshape.select)
split_copy = _copying(split.split)
split_with_sizes_copy = _copying(split.split_with_sizes)
squeeze_copy = _copying(reshape.squeeze)
t_copy = _copying(reshape.t)
transpose_copy = _copying(reshape.transpose)
unbind_copy = _copying(split.unbind)
unfold_copy = _copying(as_strided.unfold)
unsqueeze_copy = _copying(reshape.unsqueeze)
