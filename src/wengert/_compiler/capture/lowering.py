"""Making values of the IR, from shapes, numbers and the primitives that it has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.ir import Value
from wengert._core.shapes import Array, Shape, row_major_strides
from wengert._core.state import quiet


def view(x: Value, shape: Shape, strides: Shape, offset: int = 0) -> Value:
    return Value("view", (x,), (strides, offset), shape, x.dtype)


def reshaped(x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else view(x, shape, row_major_strides(shape))


def expanded(x: Value, shape: Shape) -> Value:
    if x.shape == shape:
        return x
    kept = zip(x.shape, row_major_strides(x.shape), strict=True)
    strides = [0] * (len(shape) - len(x.shape)) + [0 if n == 1 else step for n, step in kept]
    return view(x, shape, tuple(strides))


def constant(array: Array) -> Value:
    return Value("constant", (), (array,), array.shape, array.dtype)


def filled(number: Any, shape: Shape, dtype: np.dtype[Any]) -> Value:
    return expanded(constant(quiet().run(np.array, number, dtype)), shape)


def concatenated(parts: Sequence[Value]) -> Value:
    """Flat values of one dtype, end to end."""
    size = sum(part.shape[0] for part in parts)
    return Value("concatenate", tuple(parts), (0,), (size,), parts[0].dtype)


def native_value(
    name: str, operands: list[Any], params: Sequence[Any], shape: Shape, dtype: np.dtype[Any]
) -> Value | None:
    """The op as one value of the IR, if the backend has it for these dtypes."""
    if name == "where":
        condition, *branches = operands
        inputs = (expanded(condition, shape), *_spread(branches, shape, dtype))
        return Value(name, inputs, (), shape, dtype) if dtype in ir.NATIVE_DTYPES else None
    operand_dtype = next(operand.dtype for operand in operands if isinstance(operand, Value))
    if name in ir.ELEMENTWISE and ir.is_native(name, operand_dtype):
        return Value(name, _spread(operands, shape, operand_dtype), (), shape, dtype)
    if name in ir.REDUCTIONS and ir.is_native(name, operand_dtype):
        (x,), dims = operands, params[0]
        remaining = tuple(size for dim, size in enumerate(x.shape) if dim not in dims)
        return reshaped(Value(name, (x,), (dims,), remaining, dtype) if dims else x, shape)
    if name in ir.SCANS and ir.is_native(name, operand_dtype):
        return Value(name, tuple(operands), tuple(params), shape, dtype)
    if name == "flip":
        return _flipped(operands[0], params[0])
    if name == "cast" and {operand_dtype, dtype} <= ir.NATIVE_DTYPES:
        return Value(name, tuple(operands), (), shape, dtype)
    if name == "matmul" and ir.is_native("div", dtype):
        inputs = tuple(expanded(x, shape[:-2] + x.shape[-2:]) for x in operands)
        return Value(name, inputs, (), shape, dtype)
    if name == "concatenate":
        return Value(name, tuple(operands), (params[0],), shape, dtype)
    if name == "gather" or (name == "scatter" and (dtype in ir.NATIVE_DTYPES or not params[0])):
        return Value(name, tuple(operands), tuple(params), shape, dtype)
    return None


def _flipped(x: Value, dims: Shape) -> Value:
    steps = row_major_strides(x.shape)
    strides = tuple(-step if dim in dims else step for dim, step in enumerate(steps))
    return view(x, x.shape, strides, sum((x.shape[dim] - 1) * steps[dim] for dim in dims))


def _spread(operands: list[Any], shape: Shape, dtype: np.dtype[Any]) -> tuple[Value, ...]:
    return tuple(
        [expanded(x, shape) if isinstance(x, Value) else filled(x, shape, dtype) for x in operands]
    )
