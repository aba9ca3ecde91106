"""Tensors under `copy` and `pickle`."""

from __future__ import annotations

import copy
import copyreg
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.override_wrappers import note_class
from wengert._core.raw_memory import bytes_under, offset_in, typed_view
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array, address
from wengert._core.state import thread
from wengert._core.tensor import Tensor, Version, as_leaf, set_grad, set_version, wrap
from wengert._ops.support.registry import method
from wengert._support import exports

__all__: list[str] = []


@method
def __copy__(self: Tensor) -> Tensor:
    twin = as_leaf(self.detach(), self.requires_grad)
    twin.__class__ = type(self)
    _restore(twin, _user_state(self))
    return twin


@method
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError(
            "Only Tensors created explicitly by the user (graph leaves) support the deepcopy "
            "protocol. Use detach() first."
        )
    twin = memo[id(self)] = as_leaf(_copied_values(self, memo), self._requires_grad)
    twin.__class__ = type(self)
    set_grad(twin, copy.deepcopy(self.grad, memo))
    _restore(twin, copy.deepcopy(_user_state(self), memo))
    return twin


def _copied_values(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """Plain tensors that share memory have copies that do. A Parameter's copy shares with none."""
    is_plain = tensor._level is None and thread.recorder is None
    if not (is_plain and tensor._numel) or type(tensor) is not Tensor:
        return tensor.detach().clone()
    array = tensor._memory()
    memory = bytes_under(array)
    key = (Version, address(memory), memory.size)
    if key not in memo:
        memo[key] = memory.copy(), Version(), memory  # the last keeps the address from reuse
    copied, version, _ = memo[key]
    offset = offset_in(memory, array)
    twin = wrap(typed_view(copied, array.dtype, array.shape, tensor._strides, offset))
    set_version(twin, version)
    return twin


def _user_state(tensor: Tensor) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that the user has set, and the slots that a subclass has added."""
    if thread.recorder is not None and thread.recorder.is_outside(tensor):
        cannot_replay("it copies a tensor with its attributes", "Use clone()")
    attributes = {name: value for name, value in vars(tensor).items() if name not in _ENGINE_STATE}
    added = set(copyreg._slotnames(type(tensor))) - set(Tensor.__slots__)  # type: ignore[attr-defined]
    return attributes, {name: getattr(tensor, name) for name in added if hasattr(tensor, name)}


def _restore(tensor: Tensor, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    vars(tensor).update(state[0])
    for name, value in state[1].items():
        setattr(tensor, name, value)


@method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    arguments = (exports.picklable(type(self)), self.numpy(force=True), self.requires_grad)
    attributes, slots = _user_state(self)
    return _unpickle_tensor, arguments, (attributes, slots) if slots else attributes or None


def _unpickle_tensor(kind: type[Tensor], values: Array, requires_grad: bool) -> Tensor:
    """Stored pickles call this, as `wengert._unpickle_tensor`, so it must stay as it is."""
    native = values.dtype.newbyteorder("=")
    values = np.require(values, native, "W").view(dtypes.from_numpy_dtype(native)._numpy)
    note_class(kind)
    return as_leaf(wrap(values, kind), requires_grad)


# What the engine keeps in a tensor's `__dict__`, such as hooks, has its default on the class.
_ENGINE_STATE = frozenset(name for name in vars(Tensor) if name.startswith("_"))
