"""Computing in float32 for float16 tensors, whose sums and products overflow at 65504."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

from wengert._core.dispatch import binary_entry, unary_entry
from wengert._core.dtypes import float16, float32
from wengert._core.op import Op
from wengert._core.source_location import named
from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import (
    as_operand,
    binary_operator,
    broadcasting,
    common_dtype,
    converted,
    floating,
)
from wengert._ops.support.registry import Function, shown_as


def are_half(*values: object) -> bool:
    """Whether the floating tensors among them are all float16, and there is one.

    Mixed dtypes are left to the caller, which may have to refuse them.
    """
    found = {value.dtype for value in values if isinstance(value, Tensor)}
    return {dtype for dtype in found if dtype._differentiable} == {float16}


def in_float32(function: Callable[..., Tensor], *args: Any) -> Tensor:
    """Call `function` on float32 copies of the float16 arguments, and round its result once."""
    result = function(*[converted(arg, float32) if are_half(arg) else arg for arg in args])
    rounded: Tensor = converted(result, float16)
    return rounded if result._node is None else shown_as(rounded, result._node.op.node_name)


def widened(x: Tensor) -> Tensor:
    """float16 as float32, and any other dtype as it is."""
    return converted(x, float32) if x.dtype is float16 else x


def half_as_float(function: Function) -> Function:
    """Make `function` take float16 tensors through float32, and round only its result."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(value, Tensor):
                if value.dtype is float16:
                    return _call_widened(function, args, kwargs)
                break
        return function(*args, **kwargs)

    return cast(Function, named(call, function.__name__))


def _call_widened(function: Callable[..., Tensor], args: Any, kwargs: dict[str, Any]) -> Tensor:
    def by_position(*values: Any) -> Tensor:
        keywords = dict(zip(kwargs, values[len(args) :], strict=True))
        return function(*values[: len(args)], **keywords)

    values = *args, *kwargs.values()
    return in_float32(by_position, *values) if are_half(*values) else function(*args, **kwargs)


def float_function(op: Op) -> Callable[[Tensor], Tensor]:
    """The entry of a unary op that takes integers as floats, and float16 through float32."""

    def general(x: Tensor) -> Tensor:
        x = floating(x)
        return in_float32(general, x) if x.dtype is float16 else broadcasting(op, (x,))

    return unary_entry(op, general)


def with_wide_numbers(op: Op, to_float: bool = False) -> Callable[[Any, Any], Any]:
    """As `binary_operator`, but a number that scales float16 is not rounded to that first.

    1e-8 would become 0, and 65536 infinite. A 0-d tensor of another dtype counts as a number.
    """
    plain = binary_operator(op, to_float)

    def general(a: Any, b: Any) -> Any:
        return in_float32(plain, a, b) if _is_scaled(a, b) or _is_scaled(b, a) else plain(a, b)

    return binary_entry(op, general)


def _is_scaled(half: object, other: object) -> bool:
    if not isinstance(half, Tensor) or half.dtype is not float16:
        return False
    number = as_operand(other)
    if isinstance(number, Tensor) and (number.ndim or number.dtype is float16):
        return False
    return number is not None and common_dtype((half, number)) is float16
