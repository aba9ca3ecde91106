"""The tensors that a module learns."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Sequence
from typing import Any, Self

from wengert._core.meta import Meta, meta_class
from wengert._core.recorder import cannot_replay
from wengert._core.tensor import Tensor
from wengert._core.torch_function import NO_OVERRIDE, overrides
from wengert._ops.support.registry import require_tensor
from wengert._ops.tensors.creation import empty

__all__ = [
    "Buffer",
    "Parameter",
    "UninitializedBuffer",
    "UninitializedParameter",
    "UninitializedTensorMixin",
    "is_lazy",
]


class _ParameterType(ABCMeta):
    """A subclass that overrides `__torch_function__` stays itself, and counts as a Parameter."""

    __instancecheck__ = type.__instancecheck__  # until there is one, as this is quicker
    __subclasscheck__ = type.__subclasscheck__


def _is_instance(cls: type, value: object) -> bool:
    is_marked = cls is Parameter and isinstance(value, Tensor) and "_is_param" in vars(value)
    return is_marked or issubclass(type(value), cls)


class Parameter(Tensor, metaclass=_ParameterType):
    """A leaf on the memory of `data`. A module lists it in `parameters()` once it is assigned."""

    __slots__ = ()
    __torch_function__ = NO_OVERRIDE

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        source = empty(0) if data is None else data
        require_tensor(source, "Parameter", "data")
        parameter = source.detach().requires_grad_(requires_grad)
        if isinstance(source, Meta):
            cls = meta_class(cls)
        elif cls is Parameter and overrides(type(source)):
            _ParameterType.__instancecheck__ = _is_instance  # type: ignore[method-assign, assignment]
            cls, vars(parameter)["_is_param"] = type(source), True  # type: ignore[assignment]
        parameter.__class__ = cls
        return parameter  # type: ignore[return-value]

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()


class UninitializedTensorMixin(Tensor):
    """A lazy layer's tensor, which has no shape until the layer has seen an input."""

    __slots__ = ()
    __torch_function__ = NO_OVERRIDE
    cls_to_become: type[Tensor]

    def materialize(self, shape: Sequence[int], device: Any = None, dtype: Any = None) -> None:
        """Become an ordinary tensor of this shape. An optimizer that holds it keeps working."""
        cannot_replay("it gives a lazy parameter its shape")
        self.data = empty(shape, device=device, dtype=dtype or self.dtype)
        vars(self).pop("persistent", None)  # the module has taken note of that
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape is not known yet."""

    __slots__ = ()
    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Self:
        return Parameter.__new__(cls, empty(0, device=device, dtype=dtype), requires_grad)


class Buffer(Tensor):
    """A tensor that a module registers as a buffer once it is assigned."""

    __slots__ = ()
    __torch_function__ = NO_OVERRIDE
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        source = empty(0) if data is None else data
        require_tensor(source, "Buffer", "data")
        buffer = source.detach().requires_grad_(source.requires_grad)
        buffer.__class__ = cls
        vars(buffer)["persistent"] = persistent
        return buffer  # type: ignore[return-value]


class UninitializedBuffer(UninitializedTensorMixin, Buffer):
    """A buffer whose shape is not known yet."""

    __slots__ = ()
    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> Self:
        data = empty(0, device=device, dtype=dtype, requires_grad=requires_grad)
        return Buffer.__new__(cls, data, persistent=persistent)


def is_lazy(param: object) -> bool:
    """Whether it is a parameter or a buffer whose shape is not known yet."""
    return isinstance(param, UninitializedTensorMixin)
