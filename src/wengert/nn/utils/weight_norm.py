"""Weight normalization (Salimans and Kingma, 2016) as a hook, which is its older form."""

from __future__ import annotations

import warnings
from typing import TypeVar

from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert.linalg import vector_norm
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter
from wengert.nn.utils._recomputed import find_hook, initialized

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)


def _norm_except(v: Tensor, dim: int) -> Tensor:
    """As in PyTorch, a `dim` of -1 stands for none."""
    if dim == -1:
        return vector_norm(v)
    others = list(range(v.ndim))
    del others[dim]
    return vector_norm(v, dim=others, keepdim=True) if others else v.abs()


def _with_norm(g: Tensor, v: Tensor, dim: int) -> Tensor:
    return v * (g / _norm_except(v, dim))


class WeightNorm:
    """The forward pre-hook that computes the weight from `<name>_g` and `<name>_v`."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name = name
        self.dim = -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        """The direction of v, with the norm g."""
        g, v = getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v")
        return _with_norm(g, v, self.dim)

    @staticmethod
    def apply(module: Module, name: str, dim: int | None) -> WeightNorm:
        """Carry out `weight_norm`, and return the hook."""
        warnings.warn(
            "`nn.utils.weight_norm` is deprecated in favor of "
            "`nn.utils.parametrizations.weight_norm`.",
            FutureWarning,
            stacklevel=depth_of_user(),
        )
        if find_hook(module, WeightNorm, name) is not None:
            raise RuntimeError(
                f"Cannot register two weight_norm hooks on the same parameter {name}"
            )
        hook, weight = WeightNorm(name, dim), initialized(module, name).detach()
        module.register_parameter(f"{name}_g", Parameter(_norm_except(weight, hook.dim)))
        module.register_parameter(f"{name}_v", Parameter(weight))
        delattr(module, name)
        hook(module, ())
        module.register_forward_pre_hook(hook)
        return hook

    def remove(self, module: Module) -> None:
        """Make the present weight a parameter, in place of g and v."""
        weight = Parameter(self.compute_weight(module))
        for suffix in ("", "_g", "_v"):
            delattr(module, self.name + suffix)
        module.register_parameter(self.name, weight)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module))


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Learn a weight as `<name>_g`, its norm over all dims but `dim`, and `<name>_v`."""
    WeightNorm.apply(module, name, dim)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Undo `weight_norm`. The weight keeps its present value."""
    if (key := find_hook(module, WeightNorm, name)) is None:
        raise ValueError(f"weight_norm of '{name}' not found in {module}")
    module._forward_pre_hooks.pop(key).remove(module)  # type: ignore[attr-defined]
    return module
