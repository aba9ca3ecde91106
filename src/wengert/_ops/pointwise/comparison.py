"""Comparisons, logic, and selection by masks."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any, overload

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert._ops.pointwise.arithmetic import attach_operator
from wengert._ops.support.promotion import (
    Operand,
    as_operand,
    binary_operator,
    broadcasting,
    common_dtype,
    converted,
    definite,
    floating,
    is_bool,
    operand,
    promoted,
)
from wengert._ops.support.registry import (
    also_named,
    attach,
    checked,
    function_and_method,
    method,
    shown_as,
    with_in_place,
    with_in_place_options,
)
from wengert._prims.pointwise import arithmetic

__all__ = [
    "allclose",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "eq",
    "equal",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "is_nonzero",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "masked_fill",
    "ne",
    "not_equal",
    "where",
]

_eq = binary_operator(arithmetic.eq)
_ne = binary_operator(arithmetic.ne)
_lt = binary_operator(arithmetic.lt)
_le = binary_operator(arithmetic.le)
_gt = binary_operator(arithmetic.gt)
_ge = binary_operator(arithmetic.ge)


@with_in_place
def eq(input: Tensor, other: Operand) -> Tensor:
    """`input == other`, element by element."""
    return definite(_eq(input, other), input, other)


@with_in_place
def ne(input: Tensor, other: Operand) -> Tensor:
    """`input != other`, element by element."""
    return definite(_ne(input, other), input, other)


@with_in_place
def lt(input: Tensor, other: Operand) -> Tensor:
    """`input < other`, element by element."""
    return definite(_lt(input, other), input, other)


@with_in_place
def le(input: Tensor, other: Operand) -> Tensor:
    """`input <= other`, element by element."""
    return definite(_le(input, other), input, other)


@with_in_place
def gt(input: Tensor, other: Operand) -> Tensor:
    """`input > other`, element by element."""
    return definite(_gt(input, other), input, other)


@with_in_place
def ge(input: Tensor, other: Operand) -> Tensor:
    """`input >= other`, element by element."""
    return definite(_ge(input, other), input, other)


@function_and_method
def isnan(input: Tensor) -> Tensor:
    """Which elements are NaN."""
    return input != input


@function_and_method
def isinf(input: Tensor) -> Tensor:
    """Which elements are infinite."""
    if input.dtype.is_complex:
        return isinf(input.real) | isinf(input.imag)
    return floating(input.detach()).abs() == math.inf


@function_and_method
def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither infinite nor NaN."""
    if input.dtype.is_complex:
        return isfinite(input.real) & isfinite(input.imag)
    return floating(input.detach()).abs() < math.inf


@function_and_method
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where the two are equal, or finite and within `atol + rtol * abs(other)` of each other."""
    if input.dtype is not other.dtype:
        raise RuntimeError(f"{input.dtype._legacy_name} did not match {other.dtype._legacy_name}")
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"rtol and atol must not be negative, but got {rtol} and {atol}")
    a, b = floating(input.detach()), floating(other.detach())
    gap = (a - b).abs()
    close = (input == other) | (isfinite(gap) & (gap <= atol + rtol * b.abs()))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


@function_and_method
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds for all elements."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@function_and_method
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape and values."""
    return input._shape == other._shape and bool((input == other).all())


@function_and_method
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is not zero."""
    return bool(input)


def _require_integers(*operands: Operand) -> None:
    if common_dtype(operands)._differentiable:
        raise TypeError("bitwise operations are for integer and bool tensors only")


def _bitwise(op: Op, takes_bool: bool = True) -> Callable[[Any, Any], Any]:
    def entry(a: Any, b: Any) -> Any:
        a, b = as_operand(a), as_operand(b)
        if a is None or b is None:
            return NotImplemented
        _require_integers(a, b)
        if not takes_bool and is_bool(a) and is_bool(b):
            raise NotImplementedError(f"{op.name} is not implemented for 'Bool'; use .long()")
        return broadcasting(op, promoted((a, b)))

    return entry


_and = _bitwise(arithmetic.bitwise_and)
_or = _bitwise(arithmetic.bitwise_or)
_xor = _bitwise(arithmetic.bitwise_xor)
_left_shift = _bitwise(arithmetic.left_shift, takes_bool=False)
_right_shift = _bitwise(arithmetic.right_shift, takes_bool=False)


@with_in_place
def bitwise_and(input: Tensor, other: Operand) -> Tensor:
    """`input & other`."""
    return definite(_and(input, other), input, other)


@with_in_place
def bitwise_or(input: Tensor, other: Operand) -> Tensor:
    """`input | other`."""
    return definite(_or(input, other), input, other)


@with_in_place
def bitwise_xor(input: Tensor, other: Operand) -> Tensor:
    """`input ^ other`."""
    return definite(_xor(input, other), input, other)


@with_in_place
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """`input << other`. A shift that is negative or past all bits gives 0."""
    return definite(_left_shift(input, other), input, other)


@with_in_place
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """`input >> other`, which keeps the sign."""
    return definite(_right_shift(input, other), input, other)


@with_in_place
def bitwise_not(input: Tensor) -> Tensor:
    """`~input`."""
    _require_integers(input)
    return apply(arithmetic.bitwise_not, (input,))


@with_in_place
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Where both are not zero."""
    return input.bool() & other.bool()


@with_in_place
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Where either is not zero."""
    return input.bool() | other.bool()


@with_in_place
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Where exactly one is not zero."""
    return input.bool() ^ other.bool()


@with_in_place
def logical_not(input: Tensor) -> Tensor:
    """Where `input` is zero."""
    return ~input.bool()


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
@checked
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """`input` where the condition holds, else `other`. Alone, the indices where it holds.

    Both branches are differentiated, so NaN or inf in the unused one's slope makes NaN.
    """
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if condition.dtype is dtypes.uint8:
        message = "where received a uint8 condition tensor. That is deprecated; use .bool()"
        warnings.warn(message, stacklevel=depth_of_user())
        condition = condition.bool()
    if condition.dtype is not dtypes.bool:
        raise RuntimeError(
            f"where expected condition to be a boolean tensor, but got one of {condition.dtype}"
        )
    return broadcasting(arithmetic.where, (condition, *promoted((operand(input), operand(other)))))


def _where_method(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, else `other`."""
    return where(condition, self, other)


@with_in_place_options(may_overlap=True)
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where the bool `mask` is true, else `input`."""
    value = operand(value)
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"masked_fill takes a 0-d value, not one of shape {list(value.shape)}")
    return shown_as(where(mask, converted(value, input.dtype), input), "MaskedFillBackward0")


@method
def __contains__(self: Tensor, element: Operand) -> bool:
    return bool(eq(self, element).any())


greater = also_named(gt, "greater")
greater_equal = also_named(ge, "greater_equal")
less = also_named(lt, "less")
less_equal = also_named(le, "less_equal")
not_equal = also_named(ne, "not_equal")

attach("where", _where_method)
attach("__eq__", _eq)
attach("__ne__", _ne)
attach("__lt__", _lt)
attach("__le__", _le)
attach("__gt__", _gt)
attach("__ge__", _ge)
attach("__invert__", bitwise_not)
attach_operator("and", _and, _and, "bitwise_and")
attach_operator("or", _or, _or, "bitwise_or")
attach_operator("xor", _xor, _xor, "bitwise_xor")
attach_operator("lshift", _left_shift, lambda a, b: _left_shift(b, a), "bitwise_left_shift")
attach_operator("rshift", _right_shift, lambda a, b: _right_shift(b, a), "bitwise_right_shift")
