"""Complex primitives restated on the real and imaginary parts, which the backend computes with."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.ir import Opcode
from wengert._core.op import Op, Value
from wengert._core.shapes import Array, Shape, element_strides
from wengert._core.tensor import Tensor
from wengert._prims.indexing.gather_scatter import scatter
from wengert._prims.linalg import matmul
from wengert._prims.pointwise import arithmetic, complex as parts, math as elementary
from wengert._prims.pointwise.arithmetic import absolute, maximum, minimum, where
from wengert._prims.reduce import cumulative, reductions
from wengert._prims.shape import copies


class _Pair(NamedTuple):
    re: Value
    im: Value


def _pair(x: Any, like: Tensor) -> _Pair:
    if isinstance(x, Tensor):
        return _Pair(copies.real(x), parts.imag(x))
    dtype = np.finfo(copies.numpy_dtype(like)).dtype
    return _Pair(*[copies.full(like, (), part, dtype) for part in (x.real, x.imag)])


def _product(multiply: Callable[[Value, Value], Value]) -> Callable[[_Pair, _Pair], _Pair]:
    return lambda a, b: _Pair(
        multiply(a.re, b.re) - multiply(a.im, b.im), multiply(a.re, b.im) + multiply(a.im, b.re)
    )


def _quotient(a: _Pair, b: _Pair) -> _Pair:
    """Smith's method, which forms no square that could overflow."""
    is_flat, is_zero = absolute(b.re) >= absolute(b.im), (b.re == 0) & (b.im == 0)
    major, minor = where(is_flat, b.re, b.im), where(is_flat, b.im, b.re)
    ratio = minor / major
    scale = 1 / (major + minor * ratio)
    re = where(is_flat, a.re + a.im * ratio, a.re * ratio + a.im) * scale
    im = where(is_flat, a.im - a.re * ratio, a.im * ratio - a.re) * scale
    return _Pair(where(is_zero, a.re * math.inf, re), where(is_zero, a.im * math.inf, im))


def _exp(z: _Pair) -> _Pair:
    root = elementary.exp(z.re * 0.5)  # the modulus may overflow where a part does not
    re, im = (root * wave(z.im) * root for wave in (elementary.cos, elementary.sin))
    vanishes = z.re == -math.inf
    re = where(vanishes & (re != re), 0.0, where((z.re == math.inf) & (re != re), math.inf, re))
    return _Pair(re, where(z.im == 0, z.im, where(vanishes & (im != im), 0.0, im)))


def _log(z: _Pair) -> _Pair:
    major, minor = (pick(absolute(z.re), absolute(z.im)) for pick in (maximum, minimum))
    near_circle = 0.5 * elementary.log1p((major - 1) * (major + 1) + minor * minor)
    ratio = where(major == minor, 1.0, minor / major)
    elsewhere = elementary.log(major) + 0.5 * elementary.log1p(ratio * ratio)
    re = where((major > 0.5) & (major < 2), near_circle, elsewhere)
    is_infinite = (absolute(z.re) == math.inf) | (absolute(z.im) == math.inf)
    return _Pair(where(is_infinite, math.inf, re), elementary.atan2(z.im, z.re))


# These take a pair for each operand.
_FORMULAS: dict[Op, Callable[..., Any]] = {
    arithmetic.mul: _product(arithmetic.mul),
    matmul.matmul: _product(matmul.matmul),
    arithmetic.div: _quotient,
    arithmetic.eq: lambda a, b: (a.re == b.re) & (a.im == b.im),
    arithmetic.ne: lambda a, b: (a.re != b.re) | (a.im != b.im),
    elementary.exp: _exp,
    elementary.log: _log,
    parts.conjugate: lambda z: _Pair(z.re, -z.im),
    parts.modulus: lambda z: elementary.hypot(z.re, z.im),
}
# These do the same to each part.
_LINEAR = {arithmetic.add, arithmetic.sub, arithmetic.neg, arithmetic.where, arithmetic.keep}
_LINEAR |= {reductions.sum_over, reductions.mean, cumulative.cumsum, scatter}
# The decompositions of these hold for complex numbers.
_DECOMPOSED = {elementary.power, elementary.reciprocal, elementary.sigmoid}
_DECOMPOSED |= {matmul.linear, matmul.dot, matmul.matrix_vector}


def restated(primitive: Op, *values: Any) -> Tensor | None:
    """The primitive by way of real ones, if it has such a form. Some operand or its result is
    complex, and no other has a dtype that the backend lacks."""
    count = len(values) - len(primitive.param_names)
    args, params = values[:count], values[count:]
    if primitive in _DECOMPOSED:
        assert primitive.decompose is not None
        return primitive.decompose(*args, *params)  # type: ignore[no-any-return]
    if primitive is copies.float_cast:
        return _cast(args[0], params[0])  # type: ignore[no-any-return]
    like = next((x for x in args if isinstance(x, Tensor) and x.dtype.is_complex), None)
    if like is None or not all(isinstance(x, (Tensor, int, float, complex)) for x in args):
        return None
    if primitive in _FORMULAS:
        result = _FORMULAS[primitive](*[_pair(x, like) for x in args])
    elif primitive in _LINEAR:
        is_kept = [isinstance(x, Tensor) and not x.dtype.is_complex for x in args]
        pairs = [(x, x) if kept else _pair(x, like) for x, kept in zip(args, is_kept, strict=True)]
        result = _Pair(*[primitive(*operands, *params) for operands in zip(*pairs, strict=True)])
    else:
        return None
    return parts.from_parts(*result) if isinstance(result, _Pair) else result  # type: ignore[no-any-return]


def _cast(x: Tensor, dtype: ir.DType) -> Any:
    part = np.finfo(dtype).dtype
    re = copies.cast(copies.real(x), part)
    if dtype.kind != "c":
        return re
    im = copies.cast(parts.imag(x), part) if x.dtype.is_complex else copies.zeros(re, ())
    return parts.from_parts(re, im)


def part_value(primitive: Op, operands: list[Any], shape: Shape, dtype: ir.DType) -> Any:
    """The IR's own op, if the primitive takes a complex number apart or puts one together."""
    x = operands[0]
    if primitive is parts.from_parts and x.dtype in ir.NATIVE_DTYPES:
        inputs = tuple(ir.expanded(each, shape) for each in operands)
        return ir.Value(Opcode.COMPLEX, inputs, None, shape, dtype)
    if primitive in (parts.imaginary_part, copies.float_cast) and ir.PARTS.get(x.dtype) is dtype:
        op = Opcode.IMAG if primitive is parts.imaginary_part else Opcode.REAL
        return ir.Value(op, (x,), None, shape, dtype)
    return None


def retyped(memory: ir.Value, array: Array, offset: int) -> ir.Value | None:
    """A real view of complex memory, or the reverse. The offset is in bytes."""
    shape, strides = array.shape, element_strides(array)
    part = ir.PARTS.get(memory.dtype if array.dtype.kind == "f" else array.dtype)
    if part is None or not any(x is part for x in (memory.dtype, array.dtype)) or not array.size:
        return None
    start, misaligned = divmod(offset, part.itemsize)
    if misaligned or any(step % array.itemsize for step in array.strides):
        return None
    if array.dtype.kind == "c":
        doubled = tuple(2 * step for step in strides)
        inputs = tuple(ir.view(memory, shape, doubled, start + side) for side in (0, 1))
        return ir.Value(Opcode.COMPLEX, inputs, None, shape, array.dtype)
    sides = [ir.Value(op, (memory,), None, memory.shape, part) for op in (Opcode.REAL, Opcode.IMAG)]
    if not any(step % 2 for step in strides):
        return ir.view(sides[start % 2], shape, tuple(step // 2 for step in strides), start // 2)
    count = math.prod(memory.shape)
    columns = tuple(ir.reshaped(side, (count, 1)) for side in sides)
    pairs = ir.Value(Opcode.CONCATENATE, columns, ir.Axes((1,)), (count, 2), part)
    return ir.view(pairs, shape, strides, start)
