"""Subclasses of Tensor: making an instance, and keeping the class in results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.tensor import Tensor
from wengert._core.torch_function import HiddenFromPyTorch, as_instances, disabled_torch_function
from wengert._ops.support.registry import attach, method, require_tensor

__all__: list[str] = []


def _check_class(cls: Any) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(f"cls must be a subclass of Tensor, not {cls!r}")


@method
def as_subclass(self: Tensor, cls: Any) -> Tensor:
    """A view of the whole tensor that is an instance of `cls`."""
    _check_class(cls)
    view = self[...]
    view.__class__ = cls
    return view


def _make_subclass(cls: Any, data: Tensor, require_grad: bool = False) -> Tensor:
    """A leaf of class `cls` on the memory of `data`."""
    _check_class(cls)
    require_tensor(data, "_make_subclass", "data")
    leaf = data.detach().requires_grad_(require_grad)
    leaf.__class__ = cls
    return leaf


def __torch_function__(
    cls: Any,
    func: Callable[..., Any],
    types: Sequence[type],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call `func` as for plain tensors, and make the results instances of this class."""
    if not all(issubclass(cls, each) for each in types):
        return NotImplemented
    return as_instances(disabled_torch_function(func, types, args, kwargs), cls)


attach("_make_subclass", staticmethod(_make_subclass))
attach("__torch_function__", HiddenFromPyTorch(__torch_function__, is_class_method=True))
