"""What weight norm, spectral norm and pruning share: a weight that is computed from others."""

from __future__ import annotations

from wengert._core.tensor import Tensor
from wengert.nn.modules.module import Module
from wengert.nn.parameter import is_lazy


def find_hook(module: Module, kind: type, name: str, field: str = "name") -> int | None:
    """The key of the forward pre-hook of this class that computes the attribute `name`."""
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, kind) and getattr(hook, field) == name:
            return key
    return None


def initialized(module: Module, name: str) -> Tensor:
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"Module '{module}' has no parameter or buffer with name '{name}'")
    if is_lazy(weight):
        raise ValueError(f"'{name}' is an uninitialized parameter. Call the module once first.")
    return weight
