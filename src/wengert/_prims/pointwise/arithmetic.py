"""Arithmetic, comparisons and selection, element by element."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import BoundRule, Op, Value, unchanged
from wengert._core.shapes import Array, Shape
from wengert._prims.families import Elementwise, Holomorphic
from wengert._prims.reduce.kernels import all_finite, long_dot
from wengert._prims.shape.copies import zeros


def flat(v: Value) -> Value:
    """The rule of a function that is constant between its steps."""
    return zeros(v, v.shape)


# From this many elements, the gradient of a single factor is summed without the product in memory.
_LARGE = 1 << 16


class _Product(Holomorphic):
    def family_vjp(self, rule: BoundRule) -> BoundRule:
        return _product_vjp


def _product_vjp(v: Value, values: Sequence[Any], position: int, shape: Shape) -> Value:
    other = values[1 - position]
    if type(v) is np.ndarray and v.size > _LARGE and math.prod(shape) == 1:
        is_plain = v.dtype.char in "fd" and v.flags.c_contiguous and other.flags.c_contiguous
        if is_plain:
            return long_dot(v, other).reshape(shape)
    return v * other


# Python's operators take NumPy's short way on scalars, which its functions do not.
add = Holomorphic("add", operator.add, symbol="+", a=unchanged, b=unchanged)
sub = Holomorphic("sub", operator.sub, symbol="-", a=unchanged, b=lambda v: -v)
mul = _Product("mul", operator.mul, symbol="*", a=lambda v, b: v * b, b=lambda v, a: v * a)
# Dividing twice keeps b * b from overflowing.
div = Holomorphic(
    "div", operator.truediv, symbol="/", a=lambda v, b: v / b, b=lambda v, a, b: -v * (a / b / b)
)
neg = Holomorphic("neg", operator.neg, symbol="-", x=lambda v: -v)

eq = Holomorphic("eq", operator.eq, symbol="==", a=None, b=None)
ne = Holomorphic("ne", operator.ne, symbol="!=", a=None, b=None)
lt = Elementwise("lt", operator.lt, symbol="<", a=None, b=None)
le = Elementwise("le", operator.le, symbol="<=", a=None, b=None)
gt = Elementwise("gt", operator.gt, symbol=">", a=None, b=None)
ge = Elementwise("ge", operator.ge, symbol=">=", a=None, b=None)

bitwise_and = Elementwise("bitwise_and", np.bitwise_and, symbol="&", a=None, b=None)
bitwise_or = Elementwise("bitwise_or", np.bitwise_or, symbol="|", a=None, b=None)
bitwise_xor = Elementwise("bitwise_xor", np.bitwise_xor, a=None, b=None)
left_shift = Elementwise("left_shift", np.left_shift, a=None, b=None)
right_shift = Elementwise("right_shift", np.right_shift, a=None, b=None)
bitwise_not = Elementwise("bitwise_not", np.invert, symbol="~", x=None)

where = Holomorphic(
    "where",
    np.where,
    condition=None,
    a=lambda v, condition: keep(v, condition),
    b=lambda v, condition: keep(v, ~condition),
)


def _by_halves(start: Value, end: Value, weight: Value) -> Value:
    return (end * 0.5 - start * 0.5) * (weight * 2)


def _part_of_span(start: Any, end: Any, weight: Any) -> Any:
    result = (end - start) * weight
    return result if all_finite(result) else _by_halves(start, end, weight)


# `(end - start) * weight`, even where the difference overflows.
part_of_span: Op = Holomorphic(
    "part_of_span",
    _part_of_span,
    node_name="MulBackward0",
    decompose=_by_halves,
    spares=("start", "end"),
    start=lambda v, weight: -v * weight,
    end=lambda v, weight: v * weight,
    weight=lambda v, start, end: part_of_span(start, end, v),
)

_SAME_SIZE_INTEGER = {2: np.int16, 4: np.int32, 8: np.int64}


def _keep(x: Array, mask: Array) -> Array:
    if x.itemsize == 16:
        return np.where(mask, x, 0)
    # Multiplying the bits by 0 or 1 has no branch to mispredict, and turns even NaN into 0.
    return (x.view(_SAME_SIZE_INTEGER[x.itemsize]) * mask).view(x.dtype)  # type: ignore[no-any-return]


# A floating-point or complex x where the mask is true, and 0 elsewhere.
keep: Op = Holomorphic(
    "keep",
    _keep,
    node_name="WhereBackward0",
    decompose=lambda x, mask: where(mask, x, 0.0),
    x=lambda v, mask: keep(v, mask),
    mask=None,
)


def _sign(x: Array) -> Any:
    return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)  # NaN gives 0, as in PyTorch


sign = Elementwise("sign", _sign, is_step=True, x=flat)
absolute = Elementwise("abs", operator.abs, x=lambda v, x: v * sign(x))
floor = Elementwise("floor", np.floor, is_step=True, x=flat)
ceil = Elementwise("ceil", np.ceil, is_step=True, x=flat)
rint = Elementwise("round", np.rint, is_step=True, x=flat)
trunc = Elementwise("trunc", np.trunc, is_step=True, x=flat)


def _share(v: Value, tied: Value, beaten: Value) -> Value:
    return keep(where(tied, v / 2, v), ~beaten)


maximum = Elementwise(
    "maximum",
    np.maximum,
    a=lambda v, a, b: _share(v, a == b, a < b),
    b=lambda v, a, b: _share(v, a == b, b < a),
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    a=lambda v, a, b: _share(v, a == b, a > b),
    b=lambda v, a, b: _share(v, a == b, b > a),
)

# Unlike `maximum` and `minimum`, these give all of a tie's gradient to x.
clamp_min = Elementwise(
    "clamp_min",
    np.maximum,
    decompose=lambda x, low: maximum(x, low),
    x=lambda v, x, low: keep(v, x >= low),
    low=lambda v, x, low: keep(v, x < low),
)
clamp_max = Elementwise(
    "clamp_max",
    np.minimum,
    decompose=lambda x, high: minimum(x, high),
    x=lambda v, x, high: keep(v, x <= high),
    high=lambda v, x, high: keep(v, x > high),
)


def _dividing(function: np.ufunc) -> Any:
    def kernel(a: Any, b: Any) -> Any:
        if np.result_type(a, b).kind != "f" and not np.all(b):
            raise RuntimeError("ZeroDivisionError: integer division or remainder by zero")
        return function(a, b)

    return kernel


floor_divide = Elementwise(
    "floor_divide",
    _dividing(np.floor_divide),
    symbol="//",
    node_name="DivBackward2",
    is_step=True,
    a=flat,
    b=flat,
)
trunc_divide = Elementwise(
    "trunc_divide",
    lambda a, b: np.trunc(a / b),
    node_name="DivBackward2",
    decompose=lambda a, b: trunc(a / b),
    is_step=True,
    a=flat,
    b=flat,
)
remainder = Elementwise(
    "remainder",
    _dividing(np.remainder),
    symbol="%",
    a=unchanged,
    b=lambda v, a, b: -v * floor_divide(a, b),
)
fmod = Elementwise(
    "fmod", _dividing(np.fmod), a=unchanged, b=lambda v, a, b: -v * trunc_divide(a, b)
)
