"""Variances, covariances, and sums that leave out NaN."""

from __future__ import annotations

import warnings

from wengert._core import dtypes
from wengert._core.op import Op
from wengert._core.shapes import Shape
from wengert._core.source_location import depth_of_user
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor
from wengert._ops.reduce.reductions import Dims, mean, reduced_dims, require_inexact, sum
from wengert._ops.support.half import half_as_float, widened
from wengert._ops.support.promotion import converted, floating, refuse_complex, require_floating
from wengert._ops.support.registry import checked, function_and_method, shown_as
from wengert._prims.indexing import gather_scatter
from wengert._prims.nn.normalization import half_deviations
from wengert._prims.pointwise import arithmetic, complex as complex_prims
from wengert._prims.reduce import squares
from wengert._prims.reduce.kernels import count_of, shrinking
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
    wide, shrink = widened(x), shrinking(count_of(x._shape, reduced_dims(x, dim)))
    count = sum(x == x, dim, keepdim, dtype=wide.dtype)
    return (nansum(wide * shrink, dim, keepdim) / (count * shrink)).to(x.dtype)


def over_squares(op: Op, x: Tensor, dims: Shape, keepdim: bool, *params: float) -> Tensor:
    """Apply an op of `squares`, to both parts of a complex x."""
    if not x.dtype.is_complex:
        return op(x, dims, bool(keepdim), *params)  # type: ignore[no-any-return]
    parts = [part[..., None] for part in (copies.real(x), complex_prims.imag(x))]
    result = over_squares(op, copies.joined(parts, x.ndim), (*dims, x.ndim), keepdim, *params)
    return result.squeeze(-1) if keepdim else result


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
) -> Tensor:
    """The variance or the standard deviation, as `name` says."""
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    elif unbiased is not None:
        raise TypeError("give either unbiased or correction, not both")
    dims = reduced_dims(require_inexact(x, name), dim)
    halves = half_deviations(widened(x), dims)
    count = count_of(x._shape, dims)
    freedom = _degrees_of_freedom(count, correction, name)
    if isinstance(freedom, SymNumber) and count:  # as a param, it would hold for one value only
        halves, freedom = halves * (count / freedom) ** 0.5, count
    divisor = float(freedom) / 4
    if name.startswith("std"):
        spread = over_squares(squares.root_mean_square, halves, dims, keepdim, divisor, 0.0)
    else:
        spread = over_squares(squares.mean_square, halves, dims, keepdim, divisor)
    node_name = name.title().replace("_", "") + "Backward0"
    return shown_as(converted(spread, x.dtype.to_real()), node_name)


def _with_mean(spread: Tensor, x: Tensor, dim: Dims, keepdim: bool) -> tuple[Tensor, Tensor]:
    centre = mean(x, None if isinstance(dim, bool) else dim, keepdim)
    return spread, shown_as(centre, "MeanBackward1")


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
    return _spread("var", input, dim, unbiased, keepdim, correction)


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
    return _spread("std", input, dim, unbiased, keepdim, correction)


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
    spread = _spread("var_mean", input, dim, unbiased, keepdim, correction)
    return _with_mean(spread, input, dim, keepdim)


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
    spread = _spread("std_mean", input, dim, unbiased, keepdim, correction)
    return _with_mean(spread, input, dim, keepdim)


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


def _variables(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise RuntimeError(f"cov(): expected two or fewer dimensions, not {list(input._shape)}")
    if input.dtype is dtypes.bool:
        raise RuntimeError("cov(): bool dtype is not supported for input")
    return input if input.ndim == 2 else input.reshape(1, input._numel)


@function_and_method
@half_as_float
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
    x = _variables(input)
    count = x._shape[1]
    weights = None if fweights is None else _weights(fweights, "fweights", dtypes.INTEGER, count)
    if aweights is not None:
        aweights = _weights(aweights, "aweights", dtypes.FLOATING, count)
        weights = aweights if weights is None else weights * aweights
    freedom: Tensor | float
    if weights is None:
        # The sum of the products may overflow where their mean does not.
        deviations, shrink = half_deviations(floating(x), (1,)), shrinking(count)
        weighted = deviations * shrink
        freedom = _degrees_of_freedom(count, correction, "cov") * shrink / 4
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
@half_as_float
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation matrix of variables in rows, whose observations are the columns."""
    # The variables' scales do not matter, so each gets one at which products are in range.
    halves = half_deviations(floating(_variables(input)), (1,))
    count = halves.size(1)
    scales = over_squares(squares.root_mean_square, halves.detach(), (1,), True, count, 0.0)
    covariance = cov(halves / scales)
    if not covariance.ndim:
        return covariance / covariance
    spread = covariance.diagonal().sqrt()
    ratios = covariance / spread[:, None] / spread
    if not ratios.dtype.is_complex:
        return ratios.clamp(-1, 1)  # rounding may pass the limits
    parts = copies.real(ratios), complex_prims.imag(ratios)
    return complex_prims.from_parts(*[part.clamp(-1, 1) for part in parts])  # type: ignore[no-any-return]
