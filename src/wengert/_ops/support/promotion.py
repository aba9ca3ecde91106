"""Bringing an op's operands to one dtype."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply, binary_entry, unary_entry
from wengert._core.op import Op
from wengert._core.override_wrappers import foreign_result
from wengert._core.shapes import broadcast
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, from_python
from wengert._prims.shape.copies import cast

Number = bool | int | float
Scalar = bool | int | float | complex
Operand = Tensor | bool | int | float | complex


def is_pandas(value: object) -> bool:
    """Whether it is a Series, a DataFrame or an Index. Only a program that has one loads pandas."""
    pandas = sys.modules.get("pandas")
    return bool(pandas) and issubclass(type(value), (pandas.Series, pandas.DataFrame, pandas.Index))  # type: ignore[union-attr]


def as_operand(value: object) -> Operand | None:
    """A Tensor or a Python number, or None for anything that is neither and cannot be."""
    if isinstance(value, Tensor) or type(value) in (float, int, bool, complex):
        return value  # type: ignore[return-value]
    if isinstance(value, SymNumber):
        return value  # type: ignore[return-value]
    if isinstance(value, (np.inexact, np.integer, np.bool_)):
        return value.item()
    if isinstance(value, np.ndarray):
        dtypes.from_numpy_dtype(value.dtype)
        return from_python(np.array(value))
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    return as_operand(np.asarray(value)) if is_pandas(value) else None


def operand(value: object) -> Operand:
    found = as_operand(value)
    if found is None:
        raise TypeError(f"expected a Tensor or a number, but got {type(value).__name__}")
    return found


def scalar(value: object) -> Scalar:
    found = operand(value)
    return found.item() if isinstance(found, Tensor) else found


def number(value: object) -> Number:
    return _as_real(scalar(value))


def _as_real(value: Scalar) -> Number:
    if not isinstance(value, complex):
        return value
    if value.imag:
        raise RuntimeError(f"value cannot be converted to a real type without overflow: {value}")
    return value.real


def common_dtype(operands: Sequence[Operand]) -> dtypes.dtype:
    """0-d tensors, and after them numbers, count only where they are of a higher category."""
    ranks: list[dtypes.dtype | None] = [None, None, None]
    for each in operands:
        if isinstance(each, Tensor):
            rank, dtype = (0 if each._shape else 1), each.dtype
        else:
            rank, dtype = 2, dtypes.of_number(each)
        known = ranks[rank]
        ranks[rank] = dtype if known is None else dtypes.promote_types(known, dtype)
    result, *weaker = [dtype for dtype in ranks if dtype is not None]
    for dtype in weaker:
        if dtype._category > result._category:
            result = result.to_complex() if result.is_floating_point else dtype
    return result


def converted(value: Operand, dtype: dtypes.dtype) -> Any:
    """A tensor of `dtype`, or a Python number that NumPy will take as one."""
    if isinstance(value, Tensor):
        return value if value.dtype is dtype else cast(value, dtype._numpy)
    if isinstance(value, SymNumber):
        if dtype.is_floating_point:
            return value * 1.0
        if dtype is dtypes.int64 and isinstance(value, int):
            return value
        value = value.specialize()
    if dtype.is_complex:
        return complex(value)
    if isinstance(value, complex):
        value = bool(value) if dtype is dtypes.bool else _as_real(value)
    if dtype.is_floating_point:
        return float(value)
    if dtype is dtypes.bool or dtype is dtypes.int64:
        return dtype._numpy.type(value).item()
    return np.array(value, np.int64).astype(dtype._numpy).item()  # wraps around, as PyTorch does


def as_tensor_of(value: Operand, dtype: dtypes.dtype) -> Tensor:
    value = converted(value, dtype)
    if isinstance(value, SymNumber):
        value = value.as_operand(dtype._numpy)
    if isinstance(value, Tensor):
        return value
    with np.errstate(over="ignore"):
        return from_python(np.array(value, dtype._numpy))


def floating(x: Tensor) -> Tensor:
    """Integers as floats. A complex tensor stays as it is."""
    return x if x.dtype._differentiable else converted(x, dtypes.get_default_dtype())


def require_floating(x: Tensor, name: str) -> Tensor:
    if not x.dtype.is_floating_point:
        raise RuntimeError(
            f"{name}() needs a floating point tensor, but got {x.dtype}. Convert it with .float()."
        )
    return x


def refuse_complex(name: str, *operands: object) -> None:
    for each in operands:
        if isinstance(each, complex) or (isinstance(each, Tensor) and each.dtype.is_complex):
            kind = common_dtype([each])._legacy_name
            raise NotImplementedError(
                f"\"{name}\" not implemented for '{kind}': it is not supported for complex "
                "numbers. Apply it to .real, .imag or .abs()."
            )


def _agree(a: Operand, b: Operand, to_float: bool) -> bool:
    """A quick test for the usual pairs that need no conversion."""
    if not isinstance(a, Tensor):
        a, b = b, a
        if not isinstance(a, Tensor):
            return False
    dtype = a.dtype
    if isinstance(b, Tensor):
        return b.dtype is dtype and (dtype._differentiable or not to_float)
    if dtype.is_floating_point:
        return type(b) is float or type(b) is int
    return dtype is dtypes.int64 and type(b) is int and not to_float


def promoted(operands: Sequence[Operand], to_float: bool = False) -> list[Any]:
    """The operands in their common dtype, of which at least one is a tensor."""
    if len(operands) == 2 and _agree(operands[0], operands[1], to_float):
        return list(operands)
    dtype = common_dtype(operands)
    if to_float and not dtype._differentiable:
        dtype = dtypes.get_default_dtype()
    result = [converted(each, dtype) for each in operands]
    if not any(isinstance(each, Tensor) for each in result):
        result[0] = as_tensor_of(result[0], dtype)
    return result


def promoted_tensors(operands: Sequence[Operand], to_float: bool = False) -> list[Tensor]:
    result = promoted(operands, to_float)
    dtype = next(each.dtype for each in result if isinstance(each, Tensor))
    return [as_tensor_of(each, dtype) for each in result]


def broadcasting(op: Op, args: Sequence[Any]) -> Tensor:
    """Apply an elementwise op. Shapes are looked at only once NumPy has refused them."""
    if not getattr(op, "takes_complex", True):
        refuse_complex(op.name, *args)
    try:
        return apply(op, tuple(args))
    except ValueError as error:
        refusal = error
    broadcast(*[arg._shape for arg in args if isinstance(arg, Tensor)])
    raise refusal


def floating_unary(op: Op) -> Callable[[Tensor], Tensor]:
    """The entry of an op that takes integers as floats."""
    return unary_entry(op, lambda x: broadcasting(op, (floating(x),)))


def binary_operator(
    op: Op, to_float: bool = False, check: Callable[[Any, Any], None] | None = None
) -> Callable[[Any, Any], Any]:
    """The entry of an op on two operands. It gives NotImplemented for foreign types."""

    def general(a: Any, b: Any) -> Any:
        x, y = as_operand(a), as_operand(b)
        if x is None or y is None:
            return foreign_result(f"__{op.name}__".replace("__div", "__truediv"), a, b)
        if check is not None:
            check(x, y)
        return broadcasting(op, promoted((x, y), to_float))

    return binary_entry(op, general)


def definite(result: Any, a: object, b: object) -> Tensor:
    """An operator's result, for a function, which has nobody to pass foreign operands on to."""
    if result is NotImplemented:
        operand(a)
        operand(b)
    return result  # type: ignore[no-any-return]


def is_bool(value: Operand) -> bool:
    return value.dtype is dtypes.bool if isinstance(value, Tensor) else isinstance(value, bool)
