"""Making a module whose starting values do not matter."""

from __future__ import annotations

from typing import Any, TypeVar

from wengert._core.rng import default_generator
from wengert.nn.modules.module import Module

__all__ = ["skip_init"]

_Module = TypeVar("_Module", bound=Module)


def skip_init(module_cls: type[_Module], *args: Any, **kwargs: Any) -> _Module:
    """`module_cls(*args, **kwargs)`, using up no random numbers. Fill its tensors afterwards."""
    if not issubclass(module_cls, Module):
        raise RuntimeError(f"Expected a Module; got {module_cls}")
    state = default_generator.get_state()
    try:
        return module_cls(*args, **kwargs)
    finally:
        default_generator.set_state(state)
