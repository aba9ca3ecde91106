"""Spectral normalization (Miyato et al., 2018) as a hook, which is its older form."""

from __future__ import annotations

from typing import TypeVar

from wengert._core.grad_mode import no_grad
from wengert._core.tensor import Tensor
from wengert._ops import vdot
from wengert.nn.functional import normalize
from wengert.nn.modules.conv import _ConvTransposeNd
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter
from wengert.nn.utils._recomputed import find_hook, initialized

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]

_Module = TypeVar("_Module", bound=Module)


def _output_dim(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def _checked_count(n_power_iterations: int) -> int:
    if n_power_iterations <= 0:
        raise ValueError(f"Expected n_power_iterations to be positive, got {n_power_iterations}")
    return n_power_iterations


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def _random_vectors(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses of the left and the right singular vector."""
    return [normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


def _power_iteration(matrix: Tensor, u: Tensor, v: Tensor, count: int, eps: float) -> None:
    """Move u and then v towards the leading singular vectors, in place."""
    with no_grad():
        for _ in range(count):
            u.copy_(normalize(matrix @ v, dim=0, eps=eps))
            v.copy_(normalize(matrix.mH @ u, dim=0, eps=eps))


def _singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    # Copies, since a second forward pass may move the vectors before the backward pass.
    return vdot(u.clone(), matrix @ v.clone())


class SpectralNorm:
    """The forward pre-hook that computes the weight from `<name>_orig`, `_u` and `_v`."""

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        self.name = name
        self.dim = dim
        self.n_power_iterations = _checked_count(n_power_iterations)
        self.eps = eps

    def reshape_weight_to_matrix(self, weight: Tensor) -> Tensor:
        """The weight with a row for each index of `dim`."""
        return _as_matrix(weight, self.dim)

    def compute_weight(self, module: Module, do_power_iteration: bool) -> Tensor:
        """The original weight over the estimate of its largest singular value."""
        weight, u, v = [getattr(module, self.name + suffix) for suffix in ("_orig", "_u", "_v")]
        matrix = self.reshape_weight_to_matrix(weight)
        if do_power_iteration:
            _power_iteration(matrix.mH, v, u, self.n_power_iterations, self.eps)
        return weight / _singular_value(matrix, u, v)  # type: ignore[no-any-return]

    @staticmethod
    def apply(
        module: Module, name: str, n_power_iterations: int, dim: int, eps: float
    ) -> SpectralNorm:
        """Carry out `spectral_norm`, and return the hook."""
        if find_hook(module, SpectralNorm, name) is not None:
            raise RuntimeError(
                f"Cannot register two spectral_norm hooks on the same parameter {name}"
            )
        hook, weight = SpectralNorm(name, n_power_iterations, dim, eps), initialized(module, name)
        u, v = _random_vectors(hook.reshape_weight_to_matrix(weight), eps)
        module.register_parameter(f"{name}_orig", weight)  # type: ignore[arg-type]
        module.register_buffer(f"{name}_u", u)
        module.register_buffer(f"{name}_v", v)
        delattr(module, name)
        setattr(module, name, weight.data)  # so that initializing it reaches the original
        module.register_forward_pre_hook(hook)
        return hook

    def remove(self, module: Module) -> None:
        """Make the present weight a parameter, in place of the original and the vectors."""
        weight = Parameter(self.compute_weight(module, do_power_iteration=False))
        for suffix in ("", "_orig", "_u", "_v"):
            delattr(module, self.name + suffix)
        module.register_parameter(self.name, weight)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divide a weight by its largest singular value, whose estimate each call in training refines.

    `dim` counts the outputs: by default 1 for a transposed convolution, and 0 for other layers.
    """
    SpectralNorm.apply(module, name, n_power_iterations, _output_dim(module, dim), eps)
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Undo `spectral_norm`. The weight keeps its present value."""
    if (key := find_hook(module, SpectralNorm, name)) is None:
        raise ValueError(f"spectral_norm of '{name}' not found in {module}")
    module._forward_pre_hooks.pop(key).remove(module)  # type: ignore[attr-defined]
    return module
