"""Ready-made parametrizations: orthogonal weights, weight norm and spectral norm."""

from __future__ import annotations

from functools import partial
from typing import Any

from wengert._core.dtypes import finfo
from wengert._core.tensor import Tensor
from wengert._ops import cat, eye, geqrf, randn, where, zeros_like
from wengert.linalg import householder_product, matrix_exp, qr, solve
from wengert.nn import functional as F
from wengert.nn.modules.module import Module
from wengert.nn.utils._recomputed import initialized
from wengert.nn.utils.parametrize import register_parametrization
from wengert.nn.utils.spectral_norm import (
    _as_matrix,
    _checked_count,
    _output_dim,
    _power_iteration,
    _random_vectors,
    _singular_value,
)
from wengert.nn.utils.weight_norm import _norm_except, _with_norm

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_ORTHOGONAL_MAPS = ("matrix_exp", "cayley", "householder")


def _identity_for(matrix: Tensor) -> Tensor:
    return eye(matrix.size(-1), dtype=matrix.dtype)


def _reflections(tall: Tensor) -> Tensor:
    """Householder vectors lie below the diagonal, and the columns' fixed signs on it."""
    vectors = tall.tril(-1)
    product = householder_product(vectors, 2 / (1 + vectors.square().sum(-2)))
    return product * tall.diagonal(0, -2, -1).int().unsqueeze(-2)


def _as_reflections(tall: Tensor) -> Tensor:
    packed, factors = geqrf(tall)
    signs = packed.diagonal(0, -2, -1).sign()
    # LAPACK skips a column that is done already, where `_reflections` turns it around.
    return packed.diagonal_scatter(where(factors == 0, -signs, signs), 0, -2, -1)


def _rotation(tall: Tensor, orthogonal_map: str) -> Tensor:
    """The first columns of the map of the skew-symmetric matrix with this lower triangle."""
    rows, columns = tall.shape[-2:]
    lower = F.pad(tall.tril(), (0, rows - columns))
    skew = lower - lower.mH
    if orthogonal_map == "matrix_exp":
        return matrix_exp(skew)[..., :columns]
    identity = _identity_for(skew)
    return solve(identity - skew / 2, identity + skew / 2)[..., :columns]


def _completed_basis(tall: Tensor) -> Tensor:
    """A square orthogonal matrix whose first columns are those of `tall`, made orthonormal."""
    *batch, rows, columns = tall.shape
    if rows > columns:
        tall = cat([tall, randn(*batch, rows, rows - columns, dtype=tall.dtype)], -1)
    elif (tall.mH @ tall).allclose(_identity_for(tall), atol=10 * rows * finfo(tall.dtype).eps):
        return tall.clone()
    q, r = qr(tall)
    return q * r.diagonal(0, -2, -1).sgn().unsqueeze(-2)


class _Orthogonal(Module):
    def __init__(
        self, weight: Tensor, orthogonal_map: str, *, use_trivialization: bool = True
    ) -> None:
        super().__init__()
        if orthogonal_map == "householder" and weight.is_complex():
            raise ValueError("The householder parametrization does not support complex tensors.")
        self.shape = weight.shape
        self.orthogonal_map = orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def forward(self, X: Tensor) -> Tensor:
        is_wide = X.size(-2) < X.size(-1)
        tall = X.mT if is_wide else X
        if self.orthogonal_map == "householder":
            columns = _reflections(tall)
        else:
            columns = _rotation(tall, self.orthogonal_map)
        if "base" in self._buffers:
            columns = self.base @ columns
        return columns.mT if is_wide else columns

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(
                f"Expected a matrix or batch of matrices of shape {self.shape}, not {Q.shape}"
            )
        is_wide = Q.size(-2) < Q.size(-1)
        tall = Q.mT if is_wide else Q
        if "base" in self._buffers:
            self.base = _completed_basis(tall)
            start = zeros_like(Q)
            start.diagonal(0, -2, -1).fill_(-1)  # which each map takes to the identity
            return start
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                "It is not possible to assign to the matrix exponential or the Cayley "
                "parametrizations when use_trivialization=False."
            )
        return _as_reflections(tall).mT if is_wide else _as_reflections(tall)


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Module:
    """Keep the columns of a weight orthonormal, or its rows if those are fewer.

    `orthogonal_map` is "matrix_exp", "cayley" or "householder": by default the first for a square
    or complex weight, and else the last. With `use_trivialization`, its result is multiplied by a
    fixed orthogonal matrix, so that training starts at the map's origin (Lezcano-Casado, 2019).
    """
    weight = initialized(module, name)
    if weight.ndim < 2:
        raise ValueError(f"Expected a matrix or batch of matrices, not {weight.ndim} dimensions")
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in _ORTHOGONAL_MAPS:
        raise ValueError(
            f"orthogonal_map has to be one of {_ORTHOGONAL_MAPS}, not {orthogonal_map!r}"
        )
    parametrization = _Orthogonal(weight, orthogonal_map, use_trivialization=use_trivialization)
    return register_parametrization(module, name, parametrization, unsafe=True)


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _with_norm(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norm_except(weight, self.dim), weight


def _rename_old_keys(name: str, state_dict: dict[str, Any], prefix: str, *rest: object) -> None:
    old = [f"{prefix}{name}_g", f"{prefix}{name}_v"]
    for number, key in enumerate(old if all(key in state_dict for key in old) else ()):
        state_dict[f"{prefix}parametrizations.{name}.original{number}"] = state_dict.pop(key)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Learn a weight as its norm over all dims but `dim`, and its direction.

    The module also loads the state dicts of the older `nn.utils.weight_norm`.
    """
    initialized(module, name)
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_old_keys, name))
    return module


class _SpectralNorm(Module):
    def __init__(
        self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__()
        self.n_power_iterations = _checked_count(n_power_iterations)
        self.dim = dim
        self.eps = eps
        if weight.ndim > 1:
            matrix = _as_matrix(weight, dim)
            u, v = _random_vectors(matrix, eps)
            _power_iteration(matrix, u, v, 15, eps)  # a good estimate from the first call on
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _as_matrix(weight, self.dim)
        if self.training:
            _power_iteration(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Divide a weight by its largest singular value, whose estimate each read in training refines.

    `dim` counts the outputs: by default 1 for a transposed convolution, and 0 for other layers.
    """
    weight, dim = initialized(module, name), _output_dim(module, dim)
    parametrization = _SpectralNorm(weight, n_power_iterations, dim, eps)
    return register_parametrization(module, name, parametrization)
