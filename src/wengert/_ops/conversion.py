"""Copies, other dtypes, and the ways out: Python numbers, NumPy arrays, text and pickles."""

from __future__ import annotations

import builtins
import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import check_device
from wengert._core.dispatch import apply
from wengert._core.levels import batch_levels, current
from wengert._core.printing import format_tensor
from wengert._core.recording import active_recorder, cannot_replay
from wengert._core.sizes import Array, address
from wengert._core.state import NO_GRAD, process, thread
from wengert._core.tensor import Tensor, alias, from_python, wrap
from wengert._ops.creation import fitted
from wengert._ops.inplace import check_distinct_elements, overwrite, replace_memory
from wengert._ops.promotion import Operand, as_tensor_of, converted, number, operand
from wengert._ops.registry import attach, function_and_method, method, require_tensor
from wengert._prims import copies, views

__all__ = ["clone", "detach", "is_floating_point"]


@function_and_method
def clone(input: Tensor) -> Tensor:
    """A copy in new memory. Gradients flow back through it."""
    stretched = 0 in input._data.strides if input._level is None else 0 in input._strides
    return (
        apply(copies.contiguous, (input,)) if stretched else apply(copies.clone, (input,), (None,))
    )


@function_and_method
def detach(input: Tensor) -> Tensor:
    """The same memory without history or tangent. Writes to it still count as writes to `input`."""
    if process.watchers or input._level is not None:
        return apply(views.detach, (input,))
    return alias(input)


@method
def detach_(self: Tensor) -> Tensor:
    """Forget this tensor's history."""
    if self._view is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    self._node, self._requires_grad, self._tangent = None, False, None
    return self


def _get_data(self: Tensor) -> Tensor:
    """As `detach()`, but writes to it go unnoticed by `backward`."""
    data = detach(self)
    if data._level is None:
        data._writes = None
    return data


def _set_data(self: Tensor, source: Tensor) -> None:
    require_tensor(source, "data", "value")
    source = current(source)
    if self._level is not None or source._level is not None:
        raise RuntimeError("assigning .data is not supported inside a transform")
    if self.requires_grad and not source.dtype._differentiable:
        raise RuntimeError("data set to a tensor that requires gradients must be floating point")
    if not same_elements(self, source):  # `x.data -= y` ends by assigning x's own memory
        replace_memory(self, source)


def same_elements(first: Tensor, second: Tensor) -> builtins.bool:
    a, b = first._memory(), second._memory()
    if address(a) != address(b) or (a.shape, a.strides, a.dtype) != (b.shape, b.strides, b.dtype):
        return False
    recorder = active_recorder()
    return recorder is None or recorder.always_alias(first, second)


@method
def copy_(self: Tensor, src: Operand, non_blocking: builtins.bool = False) -> Tensor:
    """Overwrite with `src`, broadcast and converted. On a CPU, every copy blocks."""
    check_distinct_elements(self)
    overwrite(self, as_tensor_of(operand(src), self.dtype))
    return self


@method
def fill_(self: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`, a number or a 0-d tensor."""
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"fill_ takes a 0-d value, not one of shape {list(value.shape)}")
    value = value.clone() if isinstance(value, Tensor) else fitted(value, self.dtype)
    overwrite(self, as_tensor_of(value, self.dtype), "FillBackward2")
    return self


@method
def zero_(self: Tensor) -> Tensor:
    """Set every element to zero."""
    overwrite(self, as_tensor_of(0, self.dtype), "ZeroBackward0")
    return self


@method
def to(
    self: Tensor,
    *targets: Any,
    dtype: dtypes.dtype | None = None,
    device: object = None,
    non_blocking: builtins.bool = False,
    copy: builtins.bool = False,
) -> Tensor:
    """This tensor with the given dtype, or that of another tensor. The only device is "cpu"."""
    for target in targets:
        if isinstance(target, (Tensor, dtypes.dtype, type)):
            dtype = (
                target.dtype if isinstance(target, Tensor) else dtypes.as_dtype(target, self.dtype)
            )
        else:
            check_device(target)
    check_device(device)
    result: Tensor = converted(self, dtypes.as_dtype(dtype, self.dtype))
    return clone(self) if copy and result is self else result


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """This tensor with the dtype of `other`."""
    return to(self, dtype=other.dtype)


@method
def cpu(self: Tensor) -> Tensor:
    """This tensor, which is on the CPU already."""
    return self


@function_and_method
def is_floating_point(input: Tensor) -> builtins.bool:
    """Whether the dtype is a floating-point one."""
    return input.dtype.is_floating_point


def _converter(dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return converted(self, dtype)  # type: ignore[no-any-return]

    convert.__doc__ = f"This tensor as {dtype._numpy}; itself, if it is that already."
    return convert


def _values(tensor: Tensor, how: str) -> Any:
    """The bare values, for Python to look at. Nothing can follow what it does with them."""
    if process.watchers:
        cannot_replay(
            f"it reads a tensor's values with {how}",
            "Keep the value a tensor, and read it outside the compiled function",
        )
    if tensor._level is None:
        return tensor._data
    if batch_levels(current(tensor, strict=False)):
        raise RuntimeError(
            f"vmap: {how} needs one value, but each sample has its own. Data-dependent control "
            "flow is not supported inside vmap; use `where`."
        )
    return tensor._memory()


def _only_element(tensor: Tensor, how: str, error: type[Exception], message: str) -> Any:
    values = _values(tensor, how)
    if values.size != 1:
        raise error(f"{message}; this one has shape {list(values.shape)}")
    return values.item()


_NOT_A_SCALAR = "only one element tensors can be converted to Python scalars"


@method
def item(self: Tensor) -> Any:
    """The only element, as a Python number."""
    return _only_element(self, "item()", RuntimeError, _NOT_A_SCALAR)


@method
def __float__(self: Tensor) -> float:
    return float(number(_only_element(self, "float()", ValueError, _NOT_A_SCALAR)))


@method
def __complex__(self: Tensor) -> complex:
    return complex(_only_element(self, "complex()", ValueError, _NOT_A_SCALAR))


@method
def __int__(self: Tensor) -> int:
    return int(number(_only_element(self, "int()", ValueError, _NOT_A_SCALAR)))


@method
def __index__(self: Tensor) -> int:
    message = "only integer tensors of a single element can be converted to an index"
    if self.dtype._differentiable:
        raise TypeError(message)
    return int(_only_element(self, "an index", TypeError, message))


@method
def __bool__(self: Tensor) -> builtins.bool:
    count = "more than one value" if self._numel else "no values"
    message = f"Boolean value of Tensor with {count} is ambiguous: use .any() or .all()"
    recorder = active_recorder()
    if recorder is None or self._numel != 1 or batch_levels(self):
        return bool(_only_element(self, "`if`, `while` or bool()", RuntimeError, message))
    outcome = bool(self._memory())
    recorder.branched(self, outcome)
    return outcome


@method
def tolist(self: Tensor) -> Any:
    """The values, as nested Python lists."""
    return _values(self, "tolist()").tolist()


@method
def numpy(self: Tensor, *, force: builtins.bool = False) -> Array:
    """A NumPy array on the same memory. A tensor that requires grad needs `force`."""
    if not force and self.requires_grad and thread.grad_depth != NO_GRAD:
        raise RuntimeError(
            "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead."
        )
    if not force and (self._tangent is not None or current(self, False)._level is not None):
        raise RuntimeError(
            "Can't call numpy() on a dual tensor or inside a transform: NumPy would drop the "
            "derivative. Use numpy(force=True) if that is what you want."
        )
    _values(self, "numpy()")
    return self._memory().view()


@method
def __array__(self: Tensor, dtype: Any = None, copy: builtins.bool | None = None) -> Array:
    return np.array(numpy(self), dtype, copy=copy)


@method
def __array_wrap__(self: Tensor, array: Array, context: Any = None, scalar: Any = False) -> Tensor:
    dtypes.from_numpy_dtype(array.dtype)
    return from_python(np.asarray(array))


@method
def __repr__(self: Tensor) -> str:
    cannot_replay("it turns a tensor into text", "Return the tensor, and print it outside")
    memory, suffixes = self._memory(), []
    implied = [dtypes.get_default_dtype()]
    if memory.size:
        implied += [dtypes.int64, dtypes.bool, implied[0].to_complex()]
    elif memory.ndim != 1:
        suffixes.append(f"size={memory.shape}")
    if self.dtype not in implied:
        suffixes.append(f"dtype={self.dtype}")
    if self.grad_fn is not None:
        suffixes.append(f"grad_fn=<{self.grad_fn.name()}>")
    elif self.requires_grad:
        suffixes.append("requires_grad=True")
    if batch_dims := memory.ndim - self.ndim:
        suffixes.append(f"batch_dims={batch_dims}")
    return format_tensor(memory, suffixes)


@method
def __format__(self: Tensor, format_spec: str) -> str:
    if self.ndim:
        return object.__format__(self, format_spec)
    return format(_values(self, "format()").item(), format_spec)


def _check_copyable(tensor: Tensor, what: str) -> None:
    if not tensor.is_leaf:
        raise RuntimeError(
            f"Only Tensors created explicitly by the user (graph leaves) support {what}. "
            "Use detach() first."
        )


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    _check_copyable(self, "the deepcopy protocol")
    twin = memo[id(self)] = clone(detach(self))
    twin.__class__ = type(self)
    twin._requires_grad = self._requires_grad
    twin._grad = copy.deepcopy(self.grad, memo)
    vars(twin).update(copy.deepcopy(_user_attributes(self), memo))
    return twin


def _user_attributes(tensor: Tensor) -> dict[str, Any]:
    return {name: value for name, value in vars(tensor).items() if name != "_hooks"}


@method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    values = numpy(self, force=True)
    return (
        _unpickle_tensor,
        (type(self), values, self.requires_grad),
        _user_attributes(self) or None,
    )


def _unpickle_tensor(kind: type[Tensor], values: Array, requires_grad: builtins.bool) -> Tensor:
    """Stored pickles call this, as `wengert._unpickle_tensor`, so it must stay as it is."""
    native = values.dtype.newbyteorder("=")
    values = np.require(values, native, "W").view(dtypes.from_numpy_dtype(native)._numpy)
    tensor = wrap(values, kind)
    tensor._requires_grad = requires_grad
    return tensor


_unpickle_tensor.__module__ = Tensor.__module__ = "wengert"

attach("data", property(_get_data, _set_data))
attach("cfloat", _converter(dtypes.complex64))
attach("cdouble", _converter(dtypes.complex128))
for _dtype in dtypes.REAL_DTYPES:
    attach(_dtype._legacy_name.lower(), _converter(_dtype))
