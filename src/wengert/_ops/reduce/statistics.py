"""Variances, covariances, and sums that leave out NaN."""

from __future__ import annotations

import math
import warnings

from wengert._core import dtypes
from wengert._core.source_location import depth_of_user
from wengert._core.tensor import Tensor
from wengert._ops.reduce.reductions import Dims, mean, reduced_dims, require_inexact, sum, widened
from wengert._ops.support.promotion import converted, floating, refuse_complex, require_floating
from wengert._ops.support.registry import checked, function_and_method, shown_as
from wengert._prims.indexing import gather_scatter
from wengert._prims.pointwise import arithmetic, complex as complex_prims
from wengert._prims.reduce import distances
from wengert._prims.shape import copies

__all__ = ["corrcoef", "cov", "nanmean", "nansum", "std", "std_mean", "var", "var_mean"]


@function_and_method
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The sum, leaving out NaN."""
    refuse_complex("nansum", input)
    numbers = arithmetic.keep(input, input == input) if input.dtype.is_floating_point else input
    return shown_as(sum(numbers, dim, keepdim, dtype=dtype), "NansumBackward0")


@function_and_method
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The mean, leaving out NaN."""
    x = require_floating(require_floating(input, "nanmean").to(dtype=dtype), "nanmean")
    return (nansum(widened(x), dim, keepdim) / sum(x == x, dim, keepdim)).to(x.dtype)


def _degrees_of_freedom(count: int, correction: float, name: str) -> float:
    if count > correction:
        return count - correction
    warnings.warn(
        f"{name}(): degrees of freedom is <= 0. The correction, {correction}, should be less than "
        f"the number of observations, {count}.",
        stacklevel=depth_of_user(),
    )
    return 0


def _spread(
    name: str, x: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: float | None
) -> tuple[Tensor, Tensor]:
    """The variance or the standard deviation, as `name` says, and the mean."""
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    elif unbiased is not None:
        raise TypeError("give either unbiased or correction, not both")
    wide = widened(require_inexact(x, name))
    count = math.prod(x._shape[each] for each in reduced_dims(x, dim))
    centre = mean(wide, dim, True)
    squares = sum(complex_prims.squared_magnitude(wide - centre), dim, keepdim)
    spread = squares / _degrees_of_freedom(count, correction, name)
    if name.startswith("std"):
        spread = distances.length(spread)
    node_name = name.title().replace("_", "") + "Backward0"
    return shown_as(converted(spread, x.dtype.to_real()), node_name), centre


def _with_mean(x: Tensor, spread: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
    return spread, shown_as(converted(centre, x.dtype).reshape(spread._shape), "MeanBackward1")


@function_and_method
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance, dividing by the count less `correction`: 1, or 0 if not `unbiased`."""
    return _spread("var", input, dim, unbiased, keepdim, correction)[0]


@function_and_method
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`. At 0, its slope counts as 0."""
    return _spread("std", input, dim, unbiased, keepdim, correction)[0]


@checked
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean`."""
    return _with_mean(input, *_spread("var_mean", input, dim, unbiased, keepdim, correction))


@checked
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean`."""
    return _with_mean(input, *_spread("std_mean", input, dim, unbiased, keepdim, correction))


def _weights(weights: Tensor, name: str, category: int, count: int) -> Tensor:
    if weights.ndim > 1 or weights._numel != count:
        raise RuntimeError(
            f"cov(): expected {name} to be a vector with the same numel as there are observations, "
            f"{count}, but got shape {list(weights._shape)}"
        )
    if weights.dtype._category != category:
        wanted = "integral" if category == dtypes.INTEGER else "floating point"
        raise RuntimeError(f"cov(): expected {name} to have {wanted} dtype, not {weights.dtype}")
    gather_scatter.require(weights >= 0, lambda: RuntimeError(f"cov(): {name} cannot be negative"))
    return weights


@function_and_method
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance matrix of variables in rows, whose observations are the columns.

    `fweights` count how often each observation was made, and `aweights` say how much it matters.
    """
    if input.ndim > 2:
        raise RuntimeError(f"cov(): expected two or fewer dimensions, not {list(input._shape)}")
    if input.dtype is dtypes.bool:
        raise RuntimeError("cov(): bool dtype is not supported for input")
    x = input if input.ndim == 2 else input.reshape(1, input._numel)
    count = x._shape[1]
    weights = None if fweights is None else _weights(fweights, "fweights", dtypes.INTEGER, count)
    if aweights is not None:
        aweights = _weights(aweights, "aweights", dtypes.FLOATING, count)
        weights = aweights if weights is None else weights * aweights
    freedom: Tensor | float
    if weights is None:
        weighted = deviations = floating(x) - mean(floating(x), 1, True)
        freedom = _degrees_of_freedom(count, correction, "cov")
    else:
        total = sum(weights)
        if count:
            message = "cov(): weights sum to zero, can't be normalized"
            gather_scatter.require(total != 0, lambda: RuntimeError(message))
        centre = sum(x * weights, 1, True) / total
        bias = 1 if aweights is None else sum(weights * aweights) / total
        freedom = (total - correction * bias).clamp_min(0)
        deviations = x - centre
        weighted = deviations * weights
    return (weighted @ complex_prims.conj(deviations).t() / freedom).squeeze()  # type: ignore[no-any-return]


@function_and_method
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation matrix of variables in rows, whose observations are the columns."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    spread = covariance.diagonal().sqrt()
    ratios = covariance / spread[:, None] / spread
    if not ratios.dtype.is_complex:
        return ratios.clamp(-1, 1)  # rounding may pass the limits
    parts = copies.real(ratios), complex_prims.imag(ratios)
    return complex_prims.from_parts(*[part.clamp(-1, 1) for part in parts])  # type: ignore[no-any-return]
