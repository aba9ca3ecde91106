"""What NumPy's functions do with tensors: they differentiate or they raise.

A ufunc that has a twin here runs as that twin. Anything else sees the tensor through `numpy()`,
which refuses one that carries a derivative.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.shapes import Array
from wengert._core.tensor import Tensor, from_python
from wengert._core.writes import note_write
from wengert._ops.support.promotion import as_operand, promoted_tensors
from wengert._ops.support.registry import method

__all__: list[str] = []

# `array + tensor` and `np.float64(2) * tensor` arrive as these. Each has its operator and mirror.
_OPERATORS = {
    np.add: ("add", "radd"),
    np.subtract: ("sub", "rsub"),
    np.multiply: ("mul", "rmul"),
    np.divide: ("truediv", "rtruediv"),
    np.floor_divide: ("floordiv", "rfloordiv"),
    np.remainder: ("mod", "rmod"),
    np.power: ("pow", "rpow"),
    np.matmul: ("matmul", "rmatmul"),
    np.bitwise_and: ("and", "rand"),
    np.bitwise_or: ("or", "ror"),
    np.bitwise_xor: ("xor", "rxor"),
    np.left_shift: ("lshift", "rlshift"),
    np.right_shift: ("rshift", "rrshift"),
    np.equal: ("eq", "eq"),
    np.not_equal: ("ne", "ne"),
    np.less: ("lt", "gt"),
    np.less_equal: ("le", "ge"),
    np.greater: ("gt", "lt"),
    np.greater_equal: ("ge", "le"),
}
_SAME_NAME = """
    absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh ceil copysign cos cosh deg2rad
    exp exp2 expm1 floor fmax fmin fmod hypot isfinite isinf isnan log log10 log1p log2 logaddexp
    logaddexp2 maximum minimum negative positive rad2deg reciprocal signbit sin sinh sqrt square
    tan tanh trunc
"""
_METHODS = {getattr(np, name): name for name in _SAME_NAME.split()} | {
    np.conjugate: "conj",
    np.degrees: "rad2deg",
    np.radians: "deg2rad",
    np.rint: "round",
}
# NumPy would call the tensor's method of the same name, which means something else.
_MISLED = frozenset(
    {np.all, np.amax, np.amin, np.any, np.max, np.mean, np.min, np.nonzero, np.prod, np.std}
    | {np.sum, np.var}
)


def _as_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_arrays, value))
    return value.numpy() if isinstance(value, Tensor) else value


def _as_tensor(array: Any) -> Any:
    array = np.asarray(array)
    return from_python(array) if array.dtype in dtypes.BY_NUMPY else array


def _as_twin(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    if ufunc in _OPERATORS:
        is_mirrored = not isinstance(inputs[0], Tensor)
        tensor, other = inputs[::-1] if is_mirrored else inputs
        operator = getattr(tensor, f"__{_OPERATORS[ufunc][is_mirrored]}__")
        return operator(other if (found := as_operand(other)) is None else found)
    operands = [found for each in inputs if (found := as_operand(each)) is not None]
    if ufunc not in _METHODS or len(operands) < len(inputs):
        return NotImplemented
    first, *others = promoted_tensors(operands)
    # Of integers, NumPy's own result has more digits.
    return (
        getattr(first, _METHODS[ufunc])(*others) if first.dtype._differentiable else NotImplemented
    )


@method
def __array_ufunc__(self: Tensor, ufunc: Any, how: str, /, *inputs: Any, **kwargs: Any) -> Any:
    if how == "__call__" and not kwargs:
        result = _as_twin(ufunc, inputs)
        if result is not NotImplemented:
            return result
    outs = kwargs.get("out", (None,) * ufunc.nout)
    options = {name: _as_arrays(value) for name, value in kwargs.items()}
    result = getattr(ufunc, how)(*_as_arrays(inputs), **options)
    for written in inputs[:1] if how == "at" else outs:
        if isinstance(written, Tensor):
            note_write(written)
    if not isinstance(result, (np.ndarray, np.generic, tuple)):
        return result
    results = result if isinstance(result, tuple) else (result,)
    given = [
        _as_tensor(new) if out is None else out for new, out in zip(results, outs, strict=True)
    ]
    return tuple(given) if isinstance(result, tuple) else given[0]


@method
def __array_function__(
    self: Tensor,
    function: Callable[..., Any],
    types: Collection[Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    if not all(issubclass(each, (Tensor, np.ndarray)) for each in types):
        return NotImplemented
    if function is np.size:
        args = (np.broadcast_to(False, self._shape), *args[1:])
    elif function in _MISLED:
        args, kwargs = _as_arrays(args), {name: _as_arrays(value) for name, value in kwargs.items()}
    return getattr(function, "__wrapped__", function)(*args, **kwargs)


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    return np.array(self.numpy(), dtype, copy=copy)


@method
def __array_wrap__(self: Tensor, array: Array, context: Any = None, scalar: Any = False) -> Any:
    return _as_tensor(array)
