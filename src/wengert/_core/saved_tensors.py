"""Packing the tensors that nodes save, where hooks ask for it, and refusing inference tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from wengert._core.shapes import Shape
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor, wrap


class SavingHooks(NamedTuple):
    pack: Callable[[Tensor], Any]
    unpack: Callable[[Any], Tensor]
    # A hook may keep a copy, so as a rule a later write to the original does no harm.
    minds_writes: Callable[[Tensor], bool]


class PackedTensor(Tensor):
    """Stands in a node for a tensor that a hook has packed. Reading its memory unpacks it."""

    __slots__ = ("_leaf", "_packed", "_stored_shape", "_unpack")

    _leaf: Tensor | None
    _packed: Any
    _stored_shape: Shape
    _unpack: Callable[[Any], Tensor]

    @property
    def _shape(self) -> Shape:
        return self._stored_shape

    @property
    def _data(self) -> Any:
        return self.unpacked()._data

    def unpacked(self) -> Tensor:
        tensor = _without_hooks(self._unpack, self._packed)
        if not isinstance(tensor, Tensor):
            raise TypeError(
                "Output of saved tensor unpack_hook expected to be a Tensor but got result of "
                f"type {type(tensor).__name__}"
            )
        return wrap(tensor._memory())


def _without_hooks(function: Callable[[Any], Any], argument: Any) -> Any:
    outer = thread.saving_hooks, thread.grad_depth
    thread.saving_hooks, thread.grad_depth = None, NO_GRAD
    try:
        return function(argument)
    finally:
        thread.saving_hooks, thread.grad_depth = outer


def pack(tensor: Tensor, hooks: SavingHooks) -> PackedTensor:
    if tensor._level is not None:
        raise RuntimeError(
            "wengert.func's grad, vjp, jacrev and hessian take no saved tensor hooks"
        )
    version = tensor._versioned()
    packed = object.__new__(PackedTensor)
    packed._level = packed._view = packed._grad = None
    packed._node, packed._requires_grad = tensor._node, tensor._requires_grad
    packed._leaf = tensor if tensor._requires_grad and tensor._node is None else None
    packed._tangent, packed._stored_shape = tensor._tangent, tensor._shape
    packed._writes = version if hooks.minds_writes(tensor) else None
    count = version.count
    packed._packed, packed._unpack = _without_hooks(hooks.pack, tensor), hooks.unpack
    if version.count != count:
        raise RuntimeError("A saved tensor pack hook is modifying its input in place.")
    return packed


def pack_operands(saved: tuple[Any, ...]) -> tuple[Any, ...]:
    """For a primitive. Of two operands, hooks get the second first, as in PyTorch."""
    return pack_saved(saved[::-1])[::-1] if len(saved) == 3 else pack_saved(saved)


def pack_saved(saved: tuple[Any, ...]) -> tuple[Any, ...]:
    for value in saved:
        if isinstance(value, Tensor) and value._writes is not None and value._writes.inference:
            raise RuntimeError(
                "Inference tensors cannot be saved for backward. Use a clone() of the tensor that "
                "was made under inference_mode(), or make it under no_grad() instead."
            )
    hooks = thread.saving_hooks
    if hooks is None:
        return saved
    return tuple([pack(value, hooks) if isinstance(value, Tensor) else value for value in saved])
