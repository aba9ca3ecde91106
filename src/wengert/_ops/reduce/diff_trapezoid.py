"""Differences and integrals of sampled values."""

from __future__ import annotations

from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.shapes import padded, wrap_dim, wrap_dims
from wengert._core.tensor import Tensor
from wengert._ops.reduce.reductions import Dims
from wengert._ops.shape.cat import cat
from wengert._ops.shape.strides import existing_dim
from wengert._ops.support.half import half_as_float
from wengert._ops.support.promotion import Operand, floating, operand, promoted
from wengert._ops.support.registry import checked, function_and_method
from wengert._prims.shape.copies import along

__all__ = ["cumulative_trapezoid", "diff", "gradient", "trapezoid", "trapz"]


def _neighbours(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return x[along(dim, None, -1)], x[along(dim, 1, None)]


def _steps(x: Tensor, dim: int) -> Tensor:
    before, after = _neighbours(x, dim)
    return after ^ before if x.dtype is dtypes.bool else after - before


def _lying_along(vector: Tensor, dim: int, ndim: int) -> Tensor:
    return vector.reshape([vector._numel if each == dim else 1 for each in range(ndim)])


@function_and_method
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `dim`, `n` times over. The ends join on first."""
    if not input.ndim:
        raise RuntimeError("diff expects input to be at least one-dimensional")
    if n < 0:
        raise RuntimeError(f"diff(): order must be non-negative but got {n}")
    dim, parts = wrap_dim(dim, input.ndim), [x for x in (prepend, input, append) if x is not None]
    if not n:
        return input.clone()
    result = cat(parts, dim) if len(parts) > 1 else input
    for _ in range(n):
        result = _steps(result, dim)
    return result


@half_as_float
def _derivative(f: Tensor, dim: int, spacing: Operand, edge_order: int) -> Tensor:
    first, last = along(dim, None, 1), along(dim, -1, None)
    if isinstance(spacing, Tensor) and spacing.ndim:
        if spacing._shape != (f._shape[dim],):
            raise RuntimeError(
                f"gradient() expected coordinates of one dimension and size {f._shape[dim]} for "
                f"dim {dim}, but got shape {list(spacing._shape)}"
            )
        widths = _steps(_lying_along(spacing, dim, f.ndim), dim)
        slopes = _steps(f, dim) / widths
        behind, ahead = _neighbours(widths, dim)
        bends = _steps(slopes, dim) / (behind + ahead)
        inner = slopes[along(dim, None, -1)] + behind * bends
        start, end = slopes[first], slopes[last]
        if edge_order == 2:
            start, end = start - widths[first] * bends[first], end + widths[last] * bends[last]
        return cat([start, inner, end], dim)
    inner = (f[along(dim, 2, None)] - f[along(dim, None, -2)]) / 2
    start, end = _steps(f[along(dim, None, 2)], dim), _steps(f[along(dim, -2, None)], dim)
    if edge_order == 2:
        start, end = 2 * start - inner[first], 2 * end - inner[last]
    return cat([start, inner, end], dim) / spacing


@checked
def gradient(
    input: Tensor,
    *,
    spacing: Operand | Sequence[Operand] | None = None,
    dim: Dims = None,
    edge_order: int = 1,
) -> tuple[Tensor, ...]:
    """An estimate of the samples' derivative along each of `dim`, by central differences.

    `spacing` is the step, or has a step or a vector of coordinates for each dimension. At the ends,
    the differences are one-sided, and of order 1 or 2.
    """
    if input.dtype in (dtypes.uint8, dtypes.bool):
        raise RuntimeError(f"gradient() does not support {input.dtype} input")
    if edge_order not in (1, 2):
        raise RuntimeError("gradient() only supports edge_order=1 and edge_order=2")
    dims = range(input.ndim) if dim is None else wrap_dims(dim, input.ndim)
    if not isinstance(spacing, Sequence):
        spacing = [1 if spacing is None else spacing] * len(dims)
    if len(spacing) != len(dims):
        raise RuntimeError(
            f"gradient() expected spacing to be a scalar, or a list of length {len(dims)}, "
            f"but got one of {len(spacing)}"
        )
    if any(input._shape[existing_dim(each, input)] <= edge_order for each in dims):
        raise RuntimeError(
            "gradient() expected each dimension size to be at least edge_order+1, "
            f"but got shape {list(input._shape)}"
        )
    pairs = zip(dims, map(operand, spacing), strict=True)
    return tuple(_derivative(floating(input), each, step, edge_order) for each, step in pairs)


def _areas(name: str, y: Tensor, x: Tensor | None, dx: Operand | None, dim: int) -> Tensor:
    if dtypes.bool in (y.dtype, x is not None and x.dtype):
        raise RuntimeError(f"{name}: received a bool input, but bool is not supported")
    if x is None:
        widths = 1 if dx is None else operand(dx)
    elif dx is not None:
        raise TypeError(f"{name}(): give either x or dx, not both")
    elif x.ndim == 1:
        if len(x) != y._shape[dim]:
            raise RuntimeError(
                f"{name}: There must be one `x` value for each sample point, but x has shape "
                f"{list(x._shape)} and y {list(y._shape)}"
            )
        widths = _steps(_lying_along(x, dim, y.ndim), dim)
    else:
        widths = _steps(x.reshape(padded(x._shape, y.ndim)), dim)
    y, widths = promoted((y, widths), to_float=True)
    before, after = _neighbours(y, dim)
    return (before + after) * (widths / 2)  # type: ignore[no-any-return]


@checked
@half_as_float
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Operand | None = None, dim: int = -1
) -> Tensor:
    """The integral along `dim` of samples at the points `x`, or `dx` apart, or else 1 apart."""
    dim = existing_dim(dim, y)
    return _areas("trapezoid", y, x, dx, dim).sum(dim)


@checked
@half_as_float
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Operand | None = None, dim: int = -1
) -> Tensor:
    """As `trapezoid`, but up to each sample after the first."""
    dim = existing_dim(dim, y)
    return _areas("cumulative_trapezoid", y, x, dx, dim).cumsum(dim)


trapz = trapezoid
