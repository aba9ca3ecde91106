"""The `__torch_function__` protocol: an argument's class, or a mode, takes over a public call."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType, MethodType
from typing import Any

from wengert._core.recorder import call_back, followed
from wengert._core.state import thread
from wengert._core.tensor import Tensor
from wengert._support import exports

# The values of `thread.overrides_disabled`, besides 0.
SUBCLASSES, ALL = 1, 2

PLAIN_TYPES = frozenset({Tensor, int, float, bool, str, slice, type(None)})

# What these packages call is a part of an op, and not a call of the user's.
_ENGINE_PACKAGES = """
    _core _prims _ops _numpy _control_flow _explain _compiler.capture _compiler.replay autograd
    func nn.functional nn.parameter linalg fft special serialization
"""
_ENGINE = tuple(f"wengert.{name}" for name in _ENGINE_PACKAGES.split())


def disabled_torch_function(
    func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
) -> Any:
    """A subclass that has this as its `__torch_function__` counts as a plain Tensor."""
    outer = disable(SUBCLASSES)
    try:
        return func(*args, **(kwargs or {}))
    finally:
        restore(outer)


class HiddenFromPyTorch:
    """The `__torch_function__` of a tensor that overrides nothing.

    Where PyTorch itself is loaded too, it would hand over each call that such a tensor is in.
    """

    def __init__(self, function: Any, is_class_method: bool = False) -> None:
        self._function, self._is_class_method = function, is_class_method

    @followed
    def __get__(self, instance: object, owner: type) -> Any:
        if instance is not None and _is_hidden(owner):
            raise AttributeError("__torch_function__")
        return MethodType(self._function, owner) if self._is_class_method else self._function


def _is_hidden(cls: type) -> bool:
    return "torch" in sys.modules and exports.shown_name != "torch" and not overrides(cls)


NO_OVERRIDE: Any = HiddenFromPyTorch(disabled_torch_function)


def disable(which: int) -> int:
    """Give what to `restore` afterwards."""
    outer = thread.overrides_disabled
    thread.overrides_disabled = max(outer, which)
    return outer


def restore(outer: int) -> None:
    thread.overrides_disabled = outer


def overrides(cls: type) -> bool:
    if cls in PLAIN_TYPES:
        return False
    found = getattr(cls, "__torch_function__", None)
    if found is None or found is disabled_torch_function:
        return False
    return all(base.__module__ != "torch._C" for base in cls.__mro__)  # PyTorch's own tensors


def is_engine(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_ENGINE)


def overriding_arguments(values: Iterable[Any]) -> list[Any]:
    """One value for each class that overrides: from left to right, but subclasses first."""
    found: list[Any] = []
    if thread.overrides_disabled == ALL:
        return found
    for value in values:
        for each in value if issubclass(type(value), (tuple, list)) else (value,):
            cls = type(each)
            if not overrides(cls) or cls in map(type, found):
                continue
            if not (thread.overrides_disabled and issubclass(cls, Tensor)):
                bases = [place for place, other in enumerate(found) if issubclass(cls, type(other))]
                found.insert(min(bases, default=len(found)), each)
    return found


def has_mode() -> bool:
    return bool(thread.function_modes) and thread.overrides_disabled != ALL


def is_overridden(values: Sequence[Any]) -> bool:
    return has_mode() or bool(overriding_arguments(values))


def offer(
    func: Callable[..., Any], found: list[Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Ask the innermost mode and then each value in `found`, until one gives a result."""
    types = tuple(map(type, found))
    if has_mode():
        modes = thread.function_modes
        thread.function_modes = modes[:-1]
        try:
            result = modes[-1].__torch_function__(func, types, tuple(args), dict(kwargs))
        finally:
            thread.function_modes = modes
        if result is not NotImplemented:
            return result
    for each in found:
        if thread.recorder is not None:
            thread.recorder.calls_methods(type(each), ("__torch_function__",))
        result = call_back(each.__torch_function__, func, types, tuple(args), dict(kwargs))
        if result is not NotImplemented:
            return result
    names = ", ".join(cls.__name__ for cls in types)
    raise NoImplementation(
        f"no implementation found for '{getattr(func, '__qualname__', func)}' on types that "
        f"implement __torch_function__: {names}"
    )


class NoImplementation(TypeError):
    """Every `__torch_function__` gave NotImplemented."""


def as_instances(result: Any, cls: type[Tensor]) -> Any:
    """`result`, with each tensor in it an instance of `cls`."""
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else result.as_subclass(cls)
    if not isinstance(result, (tuple, list)) or all(type(each) is int for each in result):
        return result
    items = [as_instances(each, cls) for each in result]
    return getattr(result, "_make", type(result))(items)
