"""Copies, other dtypes, and the ways out: Python numbers and text."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes, memory_formats, meta
from wengert._core.copy_on_write import copy_spared
from wengert._core.devices import check_device
from wengert._core.dispatch import apply
from wengert._core.forward_mode import set_tangent
from wengert._core.levels import batch_levels, current, has_many_values, is_staged
from wengert._core.lost_gradient import warn_of_lost_gradient
from wengert._core.node import set_history
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import address
from wengert._core.source_location import depth_of_user
from wengert._core.state import has_modes, process, thread
from wengert._core.tensor import Tensor, alias, set_version
from wengert._core.tensor_repr import format_tensor
from wengert._core.torch_function import overrides
from wengert._core.writes import replace_memory
from wengert._ops.shape.strides import contiguous, copy_in_format
from wengert._ops.support.inplace import check_distinct_elements, overwrite
from wengert._ops.support.promotion import Operand, as_tensor_of, converted, number, operand
from wengert._ops.support.registry import (
    attach,
    checked,
    function_and_method,
    method,
    require_tensor,
)
from wengert._ops.tensors.creation import fitted
from wengert._prims.shape import copies, views

__all__ = ["clone", "detach", "is_floating_point", "is_inference", "is_signed"]


@function_and_method
def clone(input: Tensor, *, memory_format: memory_formats.Format = None) -> Tensor:
    """A copy in new memory. Gradients flow back through it."""
    if memory_format is not None and memory_format is not memory_formats.preserve_format:
        return copy_in_format(input, memory_format)
    stretched = 0 in input._data.strides if input._level is None else 0 in input._strides
    return (
        apply(copies.contiguous, (input,)) if stretched else apply(copies.clone, (input,), (None,))
    )


@function_and_method
def detach(input: Tensor) -> Tensor:
    """The same memory without history or tangent. Writes to it still count as writes to `input`."""
    if (process.modes and has_modes()) or input._level is not None:
        return apply(views.detach, (input,))
    return alias(input)


@method
def detach_(self: Tensor) -> Tensor:
    """Forget this tensor's history."""
    if self._view is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    set_history(self, None)
    set_tangent(self, None)
    return self


@checked
def is_inference(input: Tensor) -> builtins.bool:
    """Whether the tensor's memory was made under `inference_mode`."""
    return input.is_inference()


def _get_data(self: Tensor) -> Tensor:
    """As `detach()`, but writes to it go unnoticed by `backward`."""
    data = detach(self)
    if data._level is None:
        copy_spared(data)
        set_version(data, None)
    return data


def _set_data(self: Tensor, source: Tensor) -> None:
    require_tensor(source, "data", "value")
    if source.is_meta:
        return meta.drop_values(self, source._shape, source.dtype)
    if self.is_meta:
        meta.allocate(self)
    source = current(source)
    if self._level is not None or source._level is not None:
        raise RuntimeError("assigning .data is not supported inside a transform")
    if self.requires_grad and not source.dtype._differentiable:
        raise RuntimeError("data set to a tensor that requires gradients must be floating point")
    if not same_elements(self, source):  # `x.data -= y` ends by assigning x's own memory
        replace_memory(self, source)


def same_elements(first: Tensor, second: Tensor) -> builtins.bool:
    if not (first.layout is second.layout is memory_formats.strided):
        return False
    a, b = first._memory(), second._memory()
    if address(a) != address(b) or (a.shape, a.strides, a.dtype) != (b.shape, b.strides, b.dtype):
        return False
    if is_staged(first) or is_staged(second):  # their examples say nothing of other tensors
        return first._writes is second._writes and is_staged(first) is is_staged(second)
    recorder = thread.recorder
    if recorder is not None and not recorder.always_alias(first, second):
        recorder.graph_break("it copies between two tensors that share memory", "Pass a clone()")
    return True


@method
def copy_(self: Tensor, src: Operand, non_blocking: builtins.bool = False) -> Tensor:
    """Overwrite with `src`, broadcast and converted. On a CPU, every copy blocks."""
    check_distinct_elements(self)
    _warn_of_lost_part(src, self.dtype)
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
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """This tensor with the given dtype, or that of another tensor.

    The only device that computes is "cpu". On "meta", a tensor keeps only its shape and dtype.
    """
    flags = [target for target in targets if isinstance(target, builtins.bool)]
    copy = copy or flags[1:2] == [True]  # given by position, after `non_blocking`
    for target in targets[: len(targets) - len(flags)]:
        if isinstance(target, (Tensor, dtypes.dtype, type)):
            dtype = (
                target.dtype if isinstance(target, Tensor) else dtypes.as_dtype(target, self.dtype)
            )
        else:
            device = target
            check_device(None if meta.is_meta_device(target) else target)
    if meta.is_meta_device(device) or (device is None and self.is_meta):
        outline = meta.meta_tensor(self._shape, dtypes.as_dtype(dtype, self.dtype))
        return outline.requires_grad_(self.requires_grad and outline.dtype._differentiable)
    check_device(device)
    if self.is_meta:
        self._memory()  # raises
    result = _recast(self, dtypes.as_dtype(dtype, self.dtype), memory_format)
    return clone(self) if copy and result is self else result


def _recast(tensor: Tensor, dtype: dtypes.dtype, memory_format: memory_formats.Format) -> Tensor:
    _warn_of_lost_part(tensor, dtype)
    if tensor.is_meta:
        return to(tensor, dtype)
    result: Tensor = converted(tensor, dtype)
    if memory_format is None or memory_format is memory_formats.preserve_format:
        return result
    return contiguous(result, memory_format=memory_format)


def _warn_of_lost_part(source: Operand, dtype: dtypes.dtype) -> None:
    keeps_both = dtype.is_complex or dtype is dtypes.bool
    if not keeps_both and isinstance(source, Tensor) and source.dtype.is_complex:
        warnings.warn(
            "Casting complex values to real discards the imaginary part. Use .real for that.",
            stacklevel=depth_of_user(),
        )


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """This tensor with the dtype of `other`."""
    return to(self, dtype=other.dtype)


@method
def cpu(self: Tensor, memory_format: memory_formats.Format = None) -> Tensor:
    """This tensor, which is on the CPU already."""
    if self.is_meta:
        self._memory()  # raises
    return _recast(self, self.dtype, memory_format)


@method
def cuda(self: Tensor, device: object = None, non_blocking: builtins.bool = False) -> Tensor:
    """Refused: wengert runs on the CPU only."""
    return to(self, "cuda")


def _map_in_place(function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    if any(each.requires_grad for each in (target, *others)):
        raise RuntimeError("Can't call apply_() or map_() on Variable that requires grad.")
    columns = [each.expand_as(target).numpy().ravel().tolist() for each in (target, *others)]
    return copy_(target, target.new_tensor(list(map(function, *columns))).view(target._shape))


@method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element by `callable` of it, in a Python loop."""
    return _map_in_place(callable, self)


@method
def map_(self: Tensor, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Replace each element by `callable` of it and its partner in `tensor`, in a Python loop."""
    require_tensor(tensor, "map_", "tensor")
    return _map_in_place(callable, self, tensor)


@function_and_method
def is_floating_point(input: Tensor) -> builtins.bool:
    """Whether the dtype is a floating-point one."""
    return input.dtype.is_floating_point


@function_and_method
def is_signed(input: Tensor) -> builtins.bool:
    """Whether the dtype has negative numbers."""
    return input.dtype.is_signed


def _converter(dtype: dtypes.dtype) -> Callable[..., Tensor]:
    def convert(self: Tensor, *, memory_format: memory_formats.Format = None) -> Tensor:
        if self.dtype is dtype and memory_format is None:
            return self
        return _recast(self, dtypes.as_dtype(dtype, dtype), memory_format)

    convert.__doc__ = f"This tensor as {dtype._name}; itself, if it is that already."
    return convert


def bare_values(tensor: Tensor, how: str) -> Any:
    """The bare values, for Python to look at. Nothing can follow what it does with them."""
    cannot_replay(
        f"it reads a tensor's values with {how}",
        "Keep the value a tensor, and read it outside the compiled function",
    )
    return _looked_at(tensor, how)


def _looked_at(tensor: Tensor, how: str) -> Any:
    for observer in thread.observers:
        if (others := observer.will_read_values(tensor, how)) is not None:
            return others
    if tensor._level is None:
        return tensor._data
    if batch_levels(current(tensor, strict=False)):
        raise RuntimeError(
            f"vmap: {how} needs one value, but each sample has its own. Data-dependent control "
            "flow is not supported inside vmap; use `where`."
        )
    return tensor._memory()


def _only_element(
    tensor: Tensor, how: str, error: type[Exception], message: str, symbolic: bool = False
) -> Any:
    values = tensor._data
    if process.modes or tensor._level is not None:
        values = _looked_at(tensor, how)
    if values.size != 1:
        raise error(f"{message}; this one has shape {list(values.shape)}")
    if process.modes and thread.recorder is not None:
        return thread.recorder.reads(tensor, values.item(), how, symbolic)
    return values.item()


_NOT_A_SCALAR = "only one element tensors can be converted to Python scalars"


@method
def item(self: Tensor) -> Any:
    """The only element, as a Python number."""
    return _only_element(self, "item()", RuntimeError, _NOT_A_SCALAR, symbolic=True)


def item_for_float(tensor: Tensor) -> Any:
    """What `float()` converts, while a step is recorded."""
    warn_of_lost_gradient(tensor)
    return item(tensor)


@method
def __float__(self: Tensor) -> float:
    value = _only_element(self, "float()", ValueError, _NOT_A_SCALAR)
    warn_of_lost_gradient(self)
    return value if type(value) is float else float(number(value))


@method
def __complex__(self: Tensor) -> complex:
    value = _only_element(self, "complex()", ValueError, _NOT_A_SCALAR)
    warn_of_lost_gradient(self)
    return complex(value)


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
    recorder = thread.recorder
    if recorder is None or self._numel != 1 or has_many_values(self):
        return bool(_only_element(self, "`if`, `while` or bool()", RuntimeError, message))
    outcome = bool(self._memory())
    recorder.branched(self, outcome)
    return outcome


@method
def tolist(self: Tensor) -> Any:
    """The values, as nested Python lists."""
    values, recorder = _looked_at(self, "tolist()").tolist(), thread.recorder
    return values if recorder is None else recorder.reads(self, values, "tolist()", symbolic=True)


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
    name = type(self).__name__ if overrides(type(self)) else "tensor"
    text = format_tensor(memory, suffixes, name)
    return f"Parameter({text})" if "_is_param" in vars(self) else text


@method
def __format__(self: Tensor, format_spec: str) -> str:
    if self.ndim:
        return object.__format__(self, format_spec)
    return format(_only_element(self, "format()", ValueError, _NOT_A_SCALAR), format_spec)


attach("data", property(_get_data, _set_data))
attach("bfloat16", _converter(dtypes.bfloat16))
attach("cfloat", _converter(dtypes.complex64))
attach("cdouble", _converter(dtypes.complex128))
for _dtype in dtypes.LEGACY_DTYPES:
    attach(_dtype._legacy_name.lower(), _converter(_dtype))
