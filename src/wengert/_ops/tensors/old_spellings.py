"""What older programs write, where newer ones have another name or need nothing."""

from __future__ import annotations

import math
import warnings
from typing import Any

from wengert._core import dtypes
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert._ops.pointwise.arithmetic import trunc
from wengert._ops.support.registry import also_named, attach, checked, method
from wengert._ops.tensors.creation import arange

__all__ = ["fix", "typename"]  # `from wengert import *` must not hide Python's `range`

fix = also_named(trunc, "fix")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=depth_of_user())


@checked
def range(
    start: float,
    end: float,
    step: float = 1,
    *,
    dtype: dtypes.dtype | None = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `arange`, but it includes `end`, and gives floats by default."""
    _warn("range is deprecated, since it includes the end, unlike Python's. Use arange.")
    if not step or (end - start) * step < 0:
        raise RuntimeError(f"a step of {step} does not lead from {start} to {end}")
    places = arange(math.floor((end - start) / step) + 1, dtype=dtypes.float64, device=device)
    values = (places * step + start).to(dtypes.as_dtype(dtype, dtypes.get_default_dtype()))
    return values.requires_grad_(requires_grad)


range.__module__ = "wengert"  # which supplies it on its first use


def typename(obj: Any, /) -> str:
    """`obj.type()` of a tensor. For anything else, the dotted name of it or of its class."""
    if isinstance(obj, Tensor):
        return obj.type()  # type: ignore[no-any-return]
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


@method
def pin_memory(self: Tensor, device: object = None) -> Tensor:
    """This tensor. Pinning speeds up copies to an accelerator, and there is none."""
    return self


@method
def resize(self: Tensor, *sizes: Any) -> Tensor:
    """As `reshape`."""
    _warn("non-inplace resize is deprecated. Use reshape.")
    return self.reshape(*sizes)


@method
def resize_as(self: Tensor, tensor: Tensor) -> Tensor:
    """As `reshape_as`."""
    return resize(self, tensor.shape)


def _volatile(self: Tensor, value: object = None) -> bool:
    """Always False, and setting it does nothing. Use `no_grad`."""
    _warn("volatile was removed and now has no effect. Use `with no_grad():` instead.")
    return False


attach("volatile", property(_volatile, _volatile))  # type: ignore[arg-type]
