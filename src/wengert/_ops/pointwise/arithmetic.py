"""Arithmetic, as functions, methods and operators."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply, apply_to, unary_entry
from wengert._core.op import Op
from wengert._core.source_location import named
from wengert._core.tensor import Tensor
from wengert._ops.support.half import (
    are_half,
    float_function,
    half_as_float,
    in_float32,
    with_wide_numbers,
)
from wengert._ops.support.promotion import (
    Operand,
    Scalar,
    as_operand,
    binary_operator,
    broadcasting,
    common_dtype,
    converted,
    definite,
    is_bool,
    operand,
    promoted,
    promoted_tensors,
    refuse_complex,
)
from wengert._ops.support.registry import (
    also_named,
    attach,
    function_and_method,
    shown_as,
    with_in_place,
    with_in_place_options,
)
from wengert._prims.pointwise import arithmetic, complex as complex_prims, math as math_prims
from wengert._prims.shape import copies

__all__ = [
    "abs",
    "absolute",
    "add",
    "addcdiv",
    "addcmul",
    "ceil",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "div",
    "divide",
    "floor",
    "floor_divide",
    "fmod",
    "lerp",
    "maximum",
    "minimum",
    "mul",
    "multiply",
    "neg",
    "negative",
    "pow",
    "reciprocal",
    "remainder",
    "result_type",
    "round",
    "sign",
    "square",
    "sub",
    "subtract",
    "true_divide",
    "trunc",
]


def _refuse_bool(*operands: Operand) -> None:
    if any(map(is_bool, operands)):
        raise RuntimeError(
            "Subtraction or negation, the `-` operator, with a bool tensor is not supported. "
            "To invert a mask, use `~`; for the difference of two, use `^`."
        )


def _refuse_all_bool(*operands: Operand) -> None:
    if all(map(is_bool, operands)):
        raise RuntimeError("this operation is not defined for bool tensors; convert with .long()")


def _negate(x: Tensor) -> Tensor:
    _refuse_bool(x)
    return apply(arithmetic.neg, (x,))


def _magnitude(x: Tensor) -> Tensor:
    _refuse_all_bool(x)
    return complex_prims.magnitude(x)  # type: ignore[no-any-return]


_add = binary_operator(arithmetic.add)
_sub = binary_operator(arithmetic.sub, check=_refuse_bool)
_rsub = binary_operator(arithmetic.sub.shown_as("RsubBackward1"), check=_refuse_bool)
_mul = with_wide_numbers(arithmetic.mul)
_div = with_wide_numbers(arithmetic.div, to_float=True)
# PyTorch takes the reciprocal of the tensor, and so lets that be overwritten.
_rdiv = with_wide_numbers(arithmetic.div.sparing("b"), to_float=True)
_floor_divide = binary_operator(arithmetic.floor_divide, check=_refuse_all_bool)
_remainder = binary_operator(arithmetic.remainder, check=_refuse_all_bool)
_fmod = binary_operator(arithmetic.fmod, check=_refuse_all_bool)
_neg = unary_entry(arithmetic.neg, _negate)
_abs = unary_entry(arithmetic.absolute, _magnitude)
_reciprocal = float_function(math_prims.reciprocal)


def _scaled(other: Any, alpha: Scalar, input: Any) -> Any:
    if type(alpha) is int and alpha == 1:
        return other
    other = operand(other)
    dtype = common_dtype((operand(input), other))
    if isinstance(alpha, complex) and not dtype.is_complex:
        raise RuntimeError("For non-complex input tensors, argument alpha must not be complex.")
    if isinstance(alpha, float) and not dtype._differentiable:
        raise RuntimeError("For integral input tensors, argument alpha must not be a float.")
    return converted(other, dtype) * converted(alpha, dtype)


@with_in_place_options(saves_input=False)
def add(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """`input + alpha * other`."""
    return definite(_add(input, _scaled(other, alpha, input)), input, other)


@with_in_place_options(saves_input=False)
def sub(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """`input - alpha * other`."""
    return definite(_sub(input, _scaled(other, alpha, input)), input, other)


@with_in_place
def mul(input: Operand, other: Operand) -> Tensor:
    """`input * other`."""
    return definite(_mul(input, other), input, other)


@with_in_place
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`input / other`; with `rounding_mode` "floor" or "trunc", rounded down or toward zero."""
    if rounding_mode is None:
        return definite(_div(input, other), input, other)
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode != "trunc":
        raise RuntimeError(
            "div expected rounding_mode to be one of None, 'trunc', or 'floor' "
            f"but found {rounding_mode!r}"
        )
    a, b = promoted_tensors((operand(input), operand(other)))
    if a.dtype._differentiable:
        return broadcasting(arithmetic.trunc_divide, (a, b))
    return floor_divide(a - fmod(a, b), b)


@with_in_place
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """`input // other`: the quotient, rounded down."""
    return definite(_floor_divide(input, other), input, other)


@with_in_place
def remainder(input: Operand, other: Operand) -> Tensor:
    """`input % other`, which has the sign of `other`."""
    return definite(_remainder(input, other), input, other)


@with_in_place
def fmod(input: Tensor, other: Operand) -> Tensor:
    """The remainder that has the sign of `input`."""
    return definite(_fmod(input, other), input, other)


def _pow(base: Any, exponent: Any) -> Any:
    kind, dtype = type(exponent), base.dtype if isinstance(base, Tensor) else None
    if (kind is int or kind is float) and dtype is not None and dtype._differentiable:
        if dtype is dtypes.float16:
            return in_float32(_pow, base, exponent)
        return apply_to(math_prims.power, base, (exponent,))
    base, exponent = as_operand(base), as_operand(exponent)
    if base is None or exponent is None:
        return NotImplemented
    _refuse_all_bool(base, exponent)
    if isinstance(exponent, Tensor):
        operands = promoted_tensors((base, exponent))
        if operands[0].dtype is dtypes.float16:
            result = in_float32(_pow, *operands)
        else:
            result = broadcasting(math_prims.pow_tensor, operands)
        return result if isinstance(base, Tensor) else shown_as(result, "PowBackward2")
    if not common_dtype((base, exponent))._differentiable and exponent.real < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")
    base, exponent = promoted((base, exponent))
    return apply(math_prims.power, (base,), (exponent,))


@with_in_place
def pow(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`."""
    return definite(_pow(input, exponent), input, exponent)


@with_in_place
def square(input: Tensor) -> Tensor:
    """`input ** 2`."""
    return pow(input, 2)


@with_in_place_options(saves_input=False)
def neg(input: Tensor) -> Tensor:
    """`-input`."""
    return _neg(input)


@with_in_place
def abs(input: Tensor) -> Tensor:
    """The absolute value. Its slope at 0 counts as 0."""
    return _abs(input)


@with_in_place
def reciprocal(input: Tensor) -> Tensor:
    """`1 / input`."""
    return _reciprocal(input)


@with_in_place
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1. NaN gives 0."""
    if input.dtype is dtypes.bool:
        return apply(copies.clone, (input,), (None,))
    if input.dtype.is_complex:
        raise NotImplementedError("sign() is not intended to support complex numbers; use sgn()")
    return apply(arithmetic.sign, (input,))


def _rounded(op: Op, x: Tensor) -> Tensor:
    _refuse_all_bool(x)
    refuse_complex(op.name, x)
    return apply(op, (x,)) if x.dtype.is_floating_point else apply(copies.clone, (x,), (None,))


@with_in_place
def floor(input: Tensor) -> Tensor:
    """Round down."""
    return _rounded(arithmetic.floor, input)


@with_in_place
def ceil(input: Tensor) -> Tensor:
    """Round up."""
    return _rounded(arithmetic.ceil, input)


@with_in_place
def trunc(input: Tensor) -> Tensor:
    """Round toward zero."""
    return _rounded(arithmetic.trunc, input)


@with_in_place
@half_as_float
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. Halves go to the even neighbour."""
    if not decimals:
        return _rounded(arithmetic.rint, input)
    if not input.dtype.is_floating_point:
        raise RuntimeError("round() with decimals needs a floating point tensor")
    if decimals < 0:
        return _rounded(arithmetic.rint, input / 10.0**-decimals) * 10.0**-decimals
    shifted = input * 10.0**decimals  # if this overflows, there was nothing to round
    rounded = _rounded(arithmetic.rint, shifted) / 10.0**decimals
    return shown_as(rounded.where(shifted.isfinite(), input.detach()), "RoundBackward1")


@function_and_method
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The greater of each pair. NaN wins, and a tie splits the gradient."""
    return broadcasting(arithmetic.maximum, promoted_tensors((input, operand(other))))


@function_and_method
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair. NaN wins, and a tie splits the gradient."""
    return broadcasting(arithmetic.minimum, promoted_tensors((input, operand(other))))


@with_in_place
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """Raise what is below `min` to it."""
    return broadcasting(arithmetic.clamp_min, promoted((input, operand(min))))


@with_in_place
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """Lower what is above `max` to it."""
    return broadcasting(arithmetic.clamp_max, promoted((input, operand(max))))


@with_in_place
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit to the range from `min` to `max`. At a limit itself, the gradient passes."""
    if min is None and max is None:
        raise RuntimeError("clamp: At least one of 'min' or 'max' must not be None")
    result = input if min is None else clamp_min(input, min)
    result = result if max is None else clamp_max(result, max)
    by_tensor = isinstance(min, Tensor) or isinstance(max, Tensor)
    return shown_as(result, "ClampBackward0" if by_tensor else "ClampBackward1")


@with_in_place
@half_as_float
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    a, b, c = promoted((input, tensor1, tensor2))
    return shown_as(a + _scaled(b, value, a) * c, "AddcmulBackward0")


@with_in_place
@half_as_float
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    a, b, c = promoted((input, tensor1, tensor2), to_float=True)
    return shown_as(a + _scaled(b, value, a) / c, "AddcdivBackward0")


@with_in_place
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """The point `weight` of the way from `input` to `end`, exact at 0 and at 1."""
    if input.dtype is dtypes.float16 and are_half(end, weight):
        return in_float32(lerp, input, end, weight)
    share: Any
    if type(weight) is float and input.dtype.is_floating_point:  # as below, but quicker
        (start, stop), share = promoted((input, operand(end))), weight
    else:
        start, stop, share = promoted((input, operand(end), operand(weight)))
    origin: Tensor
    if isinstance(share, Tensor):
        is_near = share.detach().abs() < 0.5
        origin = broadcasting(arithmetic.where, (is_near, start, stop))
        share = share.where(is_near, share - 1)
    else:
        origin, share = (start, share) if builtins.abs(share) < 0.5 else (stop, share - 1)
    return origin + broadcasting(arithmetic.part_of_span, (start, stop, share))


def result_type(tensor1: Operand, tensor2: Operand) -> dtypes.dtype:
    """The dtype of `tensor1 + tensor2`."""
    return common_dtype((operand(tensor1), operand(tensor2)))


absolute = also_named(abs, "absolute")
clip = also_named(clamp, "clip")
divide = true_divide = also_named(div, "divide", "true_divide")
multiply = also_named(mul, "multiply")
negative = also_named(neg, "negative")
subtract = also_named(sub, "subtract")


def attach_operator(
    symbol: str, entry: Callable[[Any, Any], Any], reflected: Callable[[Any, Any], Any], name: str
) -> None:
    """Attach `__op__`, `__rop__` and, from the in-place method `name_`, `__iop__`."""
    attach(f"__{symbol}__", entry)
    attach(f"__r{symbol}__", reflected)
    attach(f"__i{symbol}__", getattr(Tensor, name + "_"))


# These two keep the tensor first, as PyTorch does. Their names tell `explain` the written order.
attach_operator("add", _add, named(binary_operator(arithmetic.add), "__radd__"), "add")
attach_operator("mul", _mul, named(with_wide_numbers(arithmetic.mul), "__rmul__"), "mul")
attach_operator("sub", _sub, lambda self, other: _rsub(other, self), "sub")
attach_operator("truediv", _div, lambda self, other: _rdiv(other, self), "div")
attach_operator(
    "floordiv", _floor_divide, lambda self, other: _floor_divide(other, self), "floor_divide"
)
attach_operator("mod", _remainder, lambda self, other: _remainder(other, self), "remainder")
attach_operator("pow", _pow, lambda self, other: _pow(other, self), "pow")
attach("__neg__", _neg)
attach("__abs__", _abs)
attach("__pos__", lambda self: self)
