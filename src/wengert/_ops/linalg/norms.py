"""Norms and distances. Where one has a kink at zero, its slope there counts as 0."""

from __future__ import annotations

import math

import numpy as np

from wengert._core import dtypes
from wengert._core.shapes import broadcast, wrap_dim
from wengert._core.tensor import Tensor, from_python
from wengert._ops.linalg.svd import svdvals
from wengert._ops.reduce.reductions import Dims, amax, amin, reduced_dims, require_inexact, sum
from wengert._ops.reduce.statistics import over_squares
from wengert._ops.support.half import half_as_float, widened
from wengert._ops.support.promotion import converted, number, require_floating
from wengert._ops.support.registry import checked, function_and_method, shown_as, with_in_place
from wengert._prims.families import kept_shape
from wengert._prims.pointwise import complex as complex_prims
from wengert._prims.reduce import distances, squares

__all__ = ["cdist", "dist", "norm", "pdist", "renorm"]

# Up to so many coordinates, or differences in all, `cdist` forms the differences.
_FEW_COORDINATES, _FEW_DIFFERENCES = 3, 1 << 14
_COMPUTE_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)


def in_norm_dtype(x: Tensor, dtype: dtypes.dtype | None, name: str) -> Tensor:
    wanted = dtypes.as_dtype(dtype, require_inexact(x, name).dtype)
    if wanted._category != x.dtype._category or wanted.itemsize < x.dtype.itemsize:
        raise RuntimeError(
            f"{name}(): the dtype of the input, {x.dtype}, should be convertible without narrowing "
            f"to the specified dtype, and both real or both complex, but got {wanted}"
        )
    return x.to(wanted)


def _power(x: Tensor, exponent: float) -> Tensor:
    """A power of magnitudes, with a slope of 0 at 0."""
    positive = x != 0
    return (x.where(positive, 1.0) ** exponent).where(positive, 0.0 if exponent > 0 else math.inf)


def _root_of_powers(sizes: Tensor, p: float, dim: Dims, keepdim: bool) -> Tensor:
    return _power(sum(sizes**p if p > 2 else _power(sizes, p), dim, keepdim), 1 / p)


def _norm_of_order(x: Tensor, p: float, dim: Dims, keepdim: bool) -> Tensor:
    if p == 2:
        return over_squares(squares.root_mean_square, x, reduced_dims(x, dim), keepdim, 1, 0.0)
    sizes = complex_prims.magnitude(x)
    if p == 0:
        return sum(sizes.sign().where(sizes == sizes, 1.0), dim, keepdim)
    if p == 1 or (p > 0 and not x._numel):
        return sum(sizes, dim, keepdim)
    extreme = amax if p > 0 else amin
    if math.isinf(p):
        return extreme(sizes, dim, keepdim)
    if abs(p) <= 1 or not x._numel:
        return _root_of_powers(sizes, p, dim, keepdim)
    # In units of the size that has the largest power, the sum of the powers is near 1.
    unit = extreme(sizes.detach(), dim, True)
    unit = unit.where((unit != 0) & (unit < math.inf), 1.0)
    root = _root_of_powers(sizes / unit, p, dim, keepdim)
    return root * unit.reshape(root._shape)


def vector_norm(
    x: Tensor,
    p: float,
    dim: Dims,
    keepdim: bool,
    dtype: dtypes.dtype | None = None,
    name: str = "norm",
) -> Tensor:
    """The p-norm of the elements along `dim`, taken as a vector."""
    x, p = in_norm_dtype(x, dtype, name), number(p)
    if (p < 0 or p == math.inf) and any(not x._shape[each] for each in reduced_dims(x, dim)):
        raise RuntimeError(
            f"{name}() cannot compute the {p} norm on an empty dimension of shape "
            f"{list(x._shape)}, because the operation does not have an identity"
        )
    result = converted(_norm_of_order(widened(x), p, dim, keepdim), x.dtype.to_real())
    return shown_as(result, "LinalgVectorNormBackward0")


def _nuclear_norm(x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    dims = reduced_dims(x, dim)
    if len(dims) != 2:
        raise RuntimeError(f"norm(): for p='nuc', dim must be a 2-tuple, but got {list(dims)}")
    total = sum(svdvals(x.movedim(dims, (-2, -1))), -1)
    return total.reshape(kept_shape(x._shape, dims)) if keepdim else total


@function_and_method
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The p-norm of the elements, taken as a vector. The default, "fro", is the Euclidean one.

    With `p="nuc"`, the sum of a matrix's singular values.
    """
    if not isinstance(p, str):
        return vector_norm(input, 2 if p is None else p, dim, keepdim, dtype)
    if p == "nuc":
        return _nuclear_norm(in_norm_dtype(input, dtype, "norm"), dim, keepdim)
    if p != "fro":
        raise RuntimeError(f"norm(): Order {p} not supported. Give a number, 'fro' or 'nuc'.")
    return vector_norm(input, 2, dim, keepdim, dtype)


@function_and_method
@half_as_float
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The p-norm of `input - other`."""
    return shown_as(vector_norm(input - other, p, None, False, name="dist"), "DistBackward0")


@with_in_place
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose p-norm is over `maxnorm`, to that norm."""
    if input.ndim < 2:
        raise RuntimeError(f"renorm: input needs at least 2 dimensions, got {input.ndim}")
    if not p > 0:
        raise RuntimeError(f"renorm: non-positive-norm not supported, but got p={p}")
    if not maxnorm >= 0:
        raise RuntimeError(f"renorm: expected maxnorm to be >= 0 but got {maxnorm}")
    others = [each for each in range(input.ndim) if each != wrap_dim(dim, input.ndim)]
    norms = vector_norm(widened(input), p, others, True, name="renorm")
    scale = maxnorm * (norms + 1e-7).reciprocal()  # the margin is PyTorch's
    scale = scale.where(norms > maxnorm, 1.0)
    return shown_as(converted(input * scale, input.dtype), "RenormBackward0")


def _check_points(points: Tensor, p: float, name: str) -> None:
    require_floating(points, name)
    if points.ndim < 2:
        raise RuntimeError(f"{name} only supports at least 2D tensors, not {list(points._shape)}")
    if not p >= 0:
        raise RuntimeError(f"{name} only supports non-negative p values, but got {p}")


def _distances(a: Tensor, b: Tensor, p: float) -> Tensor:
    batch, width = broadcast(a._shape[:-2], b._shape[:-2]), a._shape[-1]
    differences = math.prod(batch) * a._shape[-2] * b._shape[-2] * width
    wide_a, wide_b = widened(a), widened(b)
    if p == 2 and width > _FEW_COORDINATES and differences > _FEW_DIFFERENCES:
        points = [each.expand(*batch, -1, -1) for each in (wide_a, wide_b)]
        result = distances.distances(*points)
    else:
        result = _norm_of_order(wide_a.unsqueeze(-2) - wide_b.unsqueeze(-3), p, -1, False)
    return converted(result, a.dtype)  # type: ignore[no-any-return]


@checked
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The p-norm distance from each row of `x1` to each row of `x2`. Leading dims broadcast.

    Every `compute_mode` gives the same result, which is accurate for close points too.
    """
    if compute_mode not in _COMPUTE_MODES:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    _check_points(x1, p, "cdist")
    _check_points(x2, p, "cdist")
    if x1._shape[-1] != x2._shape[-1]:
        raise RuntimeError(
            "cdist(): X1 and X2 must have the same number of columns, but got shapes "
            f"{list(x1._shape)} and {list(x2._shape)}"
        )
    if x1.dtype is not x2.dtype:
        raise RuntimeError(f"cdist(): expected one dtype, but got {x1.dtype} and {x2.dtype}")
    return shown_as(_distances(x1, x2, p), "CdistBackward0")


@checked
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The p-norm distance of each pair of rows, in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    if input.ndim != 2:
        raise RuntimeError(f"pdist only supports 2D tensors, not {list(input._shape)}")
    _check_points(input, p, "pdist")
    pairs = [from_python(each.astype(np.int64)) for each in np.triu_indices(len(input), 1)]
    return shown_as(_distances(input, input, p)[tuple(pairs)], "PdistBackward0")
