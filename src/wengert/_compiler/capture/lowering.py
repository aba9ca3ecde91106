"""Which primitives are ops of the IR. Structured ones are in `backend/custom_calls` instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert._compiler import ir
from wengert._compiler.backend.custom_calls import LOWERINGS
from wengert._compiler.capture.complex_numbers import part_value
from wengert._compiler.ir import DType, Opcode, Value, expanded, filled, reshaped, view
from wengert._core.op import Op
from wengert._core.shapes import Shape, row_major_strides
from wengert._prims.indexing import gather_scatter
from wengert._prims.linalg import matmul
from wengert._prims.pointwise import arithmetic, complex as parts, float_bits, math
from wengert._prims.reduce import reductions
from wengert._prims.shape import copies
from wengert._prims.special import gamma_erf

# The primitives that the IR has under the same meaning, for the dtypes of `ir.is_native`.
OPCODES: dict[Op, Opcode] = {
    arithmetic.add: Opcode.ADD,
    arithmetic.sub: Opcode.SUB,
    arithmetic.mul: Opcode.MUL,
    arithmetic.div: Opcode.DIV,
    arithmetic.neg: Opcode.NEG,
    arithmetic.absolute: Opcode.ABS,
    arithmetic.sign: Opcode.SIGN,
    arithmetic.maximum: Opcode.MAXIMUM,
    arithmetic.minimum: Opcode.MINIMUM,
    arithmetic.eq: Opcode.EQ,
    arithmetic.ne: Opcode.NE,
    arithmetic.lt: Opcode.LT,
    arithmetic.le: Opcode.LE,
    arithmetic.gt: Opcode.GT,
    arithmetic.ge: Opcode.GE,
    arithmetic.floor: Opcode.FLOOR,
    arithmetic.ceil: Opcode.CEIL,
    arithmetic.rint: Opcode.ROUND,
    arithmetic.trunc: Opcode.TRUNC,
    arithmetic.bitwise_and: Opcode.BITWISE_AND,
    arithmetic.bitwise_or: Opcode.BITWISE_OR,
    arithmetic.bitwise_xor: Opcode.BITWISE_XOR,
    arithmetic.bitwise_not: Opcode.BITWISE_NOT,
    arithmetic.left_shift: Opcode.LEFT_SHIFT,
    arithmetic.right_shift: Opcode.RIGHT_SHIFT,
    arithmetic.fmod: Opcode.FMOD,
    arithmetic.remainder: Opcode.REMAINDER,
    arithmetic.floor_divide: Opcode.FLOOR_DIVIDE,
    float_bits.gcd: Opcode.GCD,
    float_bits.copysign: Opcode.COPYSIGN,
    float_bits.nextafter: Opcode.NEXTAFTER,
    math.atan2: Opcode.ARCTAN2,
    math.log2: Opcode.LOG2,
    math.log10: Opcode.LOG10,
    math.pow_tensor: Opcode.POW,
    math.sqrt: Opcode.SQRT,
    math.exp: Opcode.EXP,
    math.expm1: Opcode.EXPM1,
    math.log: Opcode.LOG,
    math.log1p: Opcode.LOG1P,
    math.sin: Opcode.SIN,
    math.cos: Opcode.COS,
    math.tanh: Opcode.TANH,
    gamma_erf.erf: Opcode.ERF,
    reductions.sum_over: Opcode.SUM,
    reductions.prod: Opcode.PROD,
    reductions.amax: Opcode.AMAX,
    reductions.largest: Opcode.AMAX,
    reductions.amin: Opcode.AMIN,
    reductions.smallest: Opcode.AMIN,
    reductions.argmax: Opcode.ARGMAX,
    reductions.argmin: Opcode.ARGMIN,
}


# Those that `native_value` and the graph builder know by name.
_OTHERS = {arithmetic.where, matmul.matmul, parts.from_parts, parts.imaginary_part}
_OTHERS |= {parts.conjugate, parts.modulus, copies.float_cast, copies.integer_cast, copies.full}
_OTHERS |= {copies.flip, copies.concatenate, copies.clone, copies.contiguous}
_OTHERS |= {gather_scatter.gather, gather_scatter.scatter, gather_scatter.require}


def may_be_native(primitive: Op) -> bool:
    """False if it becomes a NumPy call whatever its operands are."""
    is_listed = primitive in OPCODES or primitive in _OTHERS or primitive in LOWERINGS
    return is_listed or primitive.decompose is not None


def concatenated(parts: Sequence[Value]) -> Value:
    """Flat values of one dtype, end to end."""
    size = sum(part.shape[0] for part in parts)
    return Value(Opcode.CONCATENATE, tuple(parts), ir.Axes((0,)), (size,), parts[0].dtype)


def native_value(
    primitive: Op, operands: list[Any], params: Sequence[Any], shape: Shape, dtype: DType
) -> Value | None:
    """The primitive as one value of the IR, if the backend has it for these dtypes."""
    x, is_native = operands[0], dtype in ir.NATIVE_DTYPES
    if op := OPCODES.get(primitive):
        operand_dtype = next(each.dtype for each in operands if isinstance(each, Value))
        if not ir.is_native(op, operand_dtype):
            return None
        if op in ir.ELEMENTWISE:
            return Value(op, _spread(operands, shape, operand_dtype), None, shape, dtype)
        dims = params[0]
        remaining = tuple(size for dim, size in enumerate(x.shape) if dim not in dims)
        return reshaped(Value(op, (x,), ir.Axes(dims), remaining, dtype) if dims else x, shape)
    if part := part_value(primitive, operands, shape, dtype):
        return part  # type: ignore[no-any-return]
    if primitive is arithmetic.where and is_native:
        inputs = (expanded(x, shape), *_spread(operands[1:], shape, dtype))
        return Value(Opcode.WHERE, inputs, None, shape, dtype)
    if primitive in (copies.float_cast, copies.integer_cast):
        return ir.converted(x, dtype) if is_native and x.dtype in ir.NATIVE_DTYPES else None
    if primitive is matmul.matmul and is_native and dtype.kind == "f":
        inputs = tuple(expanded(each, shape[:-2] + each.shape[-2:]) for each in operands)
        return Value(Opcode.MATMUL, inputs, None, shape, dtype)
    if primitive is copies.flip:
        return _flipped(x, params[0])
    if primitive is copies.concatenate:
        return Value(Opcode.CONCATENATE, tuple(operands), ir.Axes((params[0],)), shape, dtype)
    if primitive is gather_scatter.gather:
        return Value(Opcode.GATHER, tuple(operands), None, shape, dtype)
    if primitive is gather_scatter.scatter and (is_native or not params[0]):
        return Value(Opcode.SCATTER, tuple(operands), ir.Scatter(bool(params[0])), shape, dtype)
    return None


def _flipped(x: Value, dims: Shape) -> Value:
    steps = row_major_strides(x.shape)
    strides = tuple(-step if dim in dims else step for dim, step in enumerate(steps))
    return view(x, x.shape, strides, sum((x.shape[dim] - 1) * steps[dim] for dim in dims))


def _spread(operands: list[Any], shape: Shape, dtype: DType) -> tuple[Value, ...]:
    return tuple(
        [expanded(x, shape) if isinstance(x, Value) else filled(x, shape, dtype) for x in operands]
    )
