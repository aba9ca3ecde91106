"""The instructions of each pointwise op, for scalars and vectors alike."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen import division, math as elementary
from wengert._compiler.backend.codegen.builder import Term, register_type
from wengert._compiler.backend.passes.ops import BackendOp, NodeOp
from wengert._compiler.ir import DType, Opcode
from wengert._support import casts

_ANY_NUMBER: dict[NodeOp, Callable[..., Term]] = {
    Opcode.ADD: operator.add,
    Opcode.SUB: operator.sub,
    Opcode.MUL: operator.mul,
    Opcode.DIV: operator.truediv,
    Opcode.NEG: operator.neg,
    Opcode.BITWISE_AND: operator.and_,
    Opcode.BITWISE_OR: operator.or_,
    Opcode.BITWISE_XOR: operator.xor,
    Opcode.BITWISE_NOT: operator.invert,
    Opcode.WHERE: Term.select,
    BackendOp.COPY: lambda x: x,
}
_ON_BOOL: dict[NodeOp, str] = {Opcode.ADD: "or", Opcode.MAXIMUM: "or"}
_ON_BOOL |= {Opcode.MUL: "and", Opcode.MINIMUM: "and"}
_INTRINSICS = {op: op.value for op in (Opcode.SQRT, Opcode.POW, Opcode.COPYSIGN, *ir.ROUNDINGS)}
_INTRINSICS[Opcode.ROUND] = "rint"  # LLVM's `round` does not go to even
# Of two zeros, NumPy's `maximum` gives the positive one on ARM, and the second one on x86.
_ORDERS_ZEROS = not np.signbit(np.maximum(0.0, -0.0)) and not np.signbit(np.maximum(-0.0, 0.0))


def apply(op: NodeOp, operands: Sequence[Term], source: DType, result: DType) -> Term:
    """`source` is the dtype of the last operand."""
    x = operands[0]
    if source.kind == "b" and op in _ON_BOOL:
        return x.binary(_ON_BOOL[op], operands[1])
    if op in _ANY_NUMBER:
        return _ANY_NUMBER[op](*operands)
    assert isinstance(op, Opcode)
    if op in ir.COMPARISONS:
        return _compare(op, x, operands[1], source)
    if op in division.FUNCTIONS:
        return division.FUNCTIONS[op](x, operands[1], source.kind != "u")
    if op in ir.ON_PARTS:
        return _joined(*operands) if op is Opcode.COMPLEX else _part(x, op is Opcode.IMAG, result)
    if op is Opcode.NEXTAFTER:
        return elementary.nextafter(*operands)
    if op is Opcode.POW and x.lanes > 1:
        return elementary.power(x, operands[1])
    if op in _INTRINSICS:
        return x.intrinsic(_INTRINSICS[op], *operands[1:])
    if op in (Opcode.MAXIMUM, Opcode.MINIMUM):
        if x.is_float and _ORDERS_ZEROS:
            return x.intrinsic(op.value, operands[1])
        chosen = _compare(Opcode.GT if op is Opcode.MAXIMUM else Opcode.LT, x, operands[1], source)
        extreme = chosen.select(x, operands[1])
        return x.compare("uno", x).select(x, extreme) if x.is_float else extreme
    if op is Opcode.CAST:
        return cast(x, source, result)
    if op is Opcode.ABS:
        if x.is_float:
            return x.intrinsic("fabs")
        return x if source.kind == "u" else (x < 0).select(-x, x)
    if op is Opcode.SIGN:
        negative = _compare(Opcode.LT, x, x.like(0), source).select(x.like(-1), 0)
        return _compare(Opcode.GT, x, x.like(0), source).select(x.like(1), negative)
    if x.lanes == 1:
        # One call to the C library compiles faster than the inline code, and runs as fast.
        return x.call(elementary.c_name(op.replace("arc", "a"), x), *operands[1:])
    return elementary.FUNCTIONS[op](*operands)


def _part(z: Term, is_imaginary: bool, dtype: DType) -> Term:
    """A complex number is held as an integer of its size."""
    element, lanes = register_type(dtype), 2 * z.lanes
    both = z.code.let(element, lanes, f"bitcast {z} to <{lanes} x {element}>")
    return both.shuffle(range(is_imaginary, lanes, 2))


def _joined(re: Term, im: Term) -> Term:
    if re.lanes == 1:
        both = re.splat(2).with_lane(1, im)
    else:
        both = re.shuffle([lane + side for lane in range(re.lanes) for side in (0, re.lanes)], im)
    result = Term(re.code, "i64" if re.element == "float" else "i128", re.lanes, "")
    return re.code.let(result.element, re.lanes, f"bitcast {both} to {result.type}")


def identity(op: NodeOp, dtype: DType) -> float:
    """The number that `op` leaves every other unchanged with."""
    if op in (Opcode.ADD, Opcode.MUL):
        return -0.0 if op is Opcode.ADD else 1
    if dtype.kind == "b":
        return op is Opcode.MINIMUM
    if dtype.kind == "f":
        return math.inf if op is Opcode.MINIMUM else -math.inf
    return np.iinfo(dtype).max if op is Opcode.MINIMUM else np.iinfo(dtype).min


def _compare(op: NodeOp, x: Term, y: Term, dtype: DType) -> Term:
    if dtype.kind == "f":
        return x.compare("une" if op is Opcode.NE else f"o{op}", y)
    signedness = "" if op in (Opcode.EQ, Opcode.NE) else "s" if dtype.kind == "i" else "u"
    return x.compare(signedness + op, y)


def cast(x: Term, source: DType, result: DType) -> Term:
    if source == result:
        return x
    element, wider = register_type(result), result.itemsize > source.itemsize
    if result.kind == "b":
        return _compare(Opcode.NE, x, x.like(0), source)
    if source.kind == result.kind == "f":
        return x.convert("fpext" if wider else "fptrunc", element)
    if result.kind == "f":
        return x.convert("sitofp" if source.kind == "i" else "uitofp", element)
    if source.kind == "f":
        return _to_integer(x, max(32, 8 * result.itemsize)).convert("trunc", element)
    if wider or source.kind == "b":
        return x.convert("sext" if source.kind == "i" else "zext", element)
    return x.convert("trunc", element)


def _to_integer(x: Term, bits: int) -> Term:
    """LLVM's plain conversion leaves NaN and overflow undefined. They get what eager mode gives."""
    if casts.SATURATES:
        return x.convert_saturating(f"i{bits}")
    fits = x.intrinsic("fabs") < 2.0 ** (bits - 1)
    return fits.select(x.convert("fptosi", f"i{bits}"), -(2 ** (bits - 1)))
