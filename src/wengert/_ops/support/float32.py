"""Computing in float32 for float16 tensors, whose sums and products overflow at 65504."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import converted
from wengert._ops.support.registry import shown_as


def are_half(*values: object) -> bool:
    """Whether the floating tensors among them are all float16, and there is one.

    Mixed dtypes are left to the caller, which may have to refuse them.
    """
    found = {value.dtype for value in values if isinstance(value, Tensor)}
    return {dtype for dtype in found if dtype._differentiable} == {dtypes.float16}


def in_float32(function: Callable[..., Tensor], *args: Any) -> Tensor:
    """Call `function` on float32 copies of the float16 arguments, and round its result once."""
    result = function(*[converted(arg, dtypes.float32) if are_half(arg) else arg for arg in args])
    rounded: Tensor = converted(result, dtypes.float16)
    return rounded if result._node is None else shown_as(rounded, result._node.op.node_name)
