"""Maps that know their inverse, and how much they stretch volume."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.shapes import Shape, Size, broadcast
from wengert._core.tensor import Tensor
from wengert._ops import arange, as_tensor, constant_pad_nd, eye, xlogy
from wengert._ops.support.promotion import floating
from wengert._support.exports import publish
from wengert.distributions import constraints
from wengert.distributions._transform import (
    CatTransform,
    ComposeTransform,
    IndependentTransform,
    StackTransform,
    Transform,
    _InverseTransform,
    _spanning,
    identity_transform,
)
from wengert.distributions.distribution import Distribution
from wengert.distributions.utils import (
    ArrayLike,
    Parameter,
    _sum_rightmost,
    _tril_size,
    tril_matrix_to_vec,
    vec_to_tril_matrix,
)
from wengert.linalg import cholesky
from wengert.nn.functional import logsigmoid, softplus

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "CatTransform",
    "ComposeTransform",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "ExpTransform",
    "IndependentTransform",
    "LowerCholeskyTransform",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


class AffineTransform(Transform):
    """`loc + scale * x`."""

    domain = codomain = constraints.dependent(is_discrete=False)
    bijective = True

    def __init__(
        self, loc: Parameter, scale: Parameter, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = _spanning(constraints.real, event_dim)

    @property
    def sign(self) -> Any:
        return (
            self.scale.sign()
            if isinstance(self.scale, Tensor)
            else (self.scale > 0) - (self.scale < 0)
        )

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        like = floating(y if isinstance(y, Tensor) else x)
        stretch = as_tensor(self.scale, dtype=like.dtype).abs().log()
        stretch = stretch.expand(self.forward_shape(like.shape))
        return _sum_rightmost(stretch, self.domain.event_dim)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return broadcast(
            tuple(shape), *[getattr(it, "_shape", ()) for it in (self.loc, self.scale)]
        )

    inverse_shape = forward_shape


class ExpTransform(Transform):
    """`exp(x)`."""

    domain, codomain = constraints.real, constraints.positive
    bijective = True
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """`x ** exponent`."""

    domain, codomain = constraints.positive, constraints.positive
    bijective = True

    def __init__(self, exponent: ArrayLike, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.exponent = as_tensor(exponent)
        self.sign = self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.exponent.abs().log() + xlogy(self.exponent - 1, abs(x))

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return broadcast(tuple(shape), self.exponent._shape)

    inverse_shape = forward_shape


def _inside_unit_interval(y: Tensor) -> Tensor:
    limits = dtypes.finfo(y.dtype)
    return y.clamp(limits.tiny, 1 - limits.eps)


class SigmoidTransform(Transform):
    """`sigmoid(x)`, kept a rounding error away from 0 and 1."""

    domain, codomain = constraints.real, constraints.unit_interval
    bijective = True
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return _inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return _inside_unit_interval(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)


class SoftplusTransform(Transform):
    """`log(1 + exp(x))`."""

    domain, codomain = constraints.real, constraints.positive
    bijective = True
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x)


def _log_tanh_slope(x: Tensor) -> Tensor:
    """`log(1 - tanh(x) ** 2)`."""
    return math.log(4) + logsigmoid(2.0 * x) + logsigmoid(-2.0 * x)


class TanhTransform(Transform):
    """`tanh(x)`. It saturates, so `cache_size=1` is advisable."""

    domain, codomain = constraints.real, constraints.interval(-1.0, 1.0)
    bijective = True
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _log_tanh_slope(x)


class AbsTransform(Transform):
    """`abs(x)`."""

    domain, codomain = constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class SoftmaxTransform(Transform):
    """The softmax along the last dimension. It is no bijection."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class LowerCholeskyTransform(Transform):
    """The lower triangle, with the exponential of the diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """The matrix whose Cholesky factor is the result of a `LowerCholeskyTransform`."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()._call(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform()._inverse(cholesky(y))


class CorrCholeskyTransform(Transform):
    """From n * (n - 1) / 2 numbers to the Cholesky factor of an n by n correlation matrix.

    Along each row, an element takes the share `tanh(x)` of the length that is still left.
    """

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        shares = vec_to_tril_matrix(x.tanh(), -1)
        log_left = vec_to_tril_matrix(_log_tanh_slope(x) / 2, -1).cumsum(-1)
        left = constant_pad_nd(log_left[..., :-1], (1, 0)).exp()
        return (shares + eye(shares.size(-1), dtype=shares.dtype)) * left

    def _inverse(self, y: Tensor) -> Tensor:
        # The sum of the later squares keeps digits that 1 minus the earlier ones would lose.
        later = y[..., 1:].square().flip(-1).cumsum(-1).flip(-1)
        later = tril_matrix_to_vec(constant_pad_nd(later, (0, 1)), -1)
        return (tril_matrix_to_vec(y, -1) / later.sqrt()).asinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        places = arange(_tril_size(x.size(-1), -1), dtype=x.dtype)
        between = tril_matrix_to_vec(places[:, None] - places - 1, -1)  # it and the diagonal
        return (_log_tanh_slope(x) * (1 + between / 2)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        if not shape:
            raise ValueError("Too few dimensions on input")
        size = _tril_size(shape[-1], -1)
        return *shape[:-1], size, size

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        if len(shape) < 2 or shape[-2] != shape[-1]:
            raise ValueError(f"Input is not square: {list(shape)}")
        return *shape[:-2], shape[-1] * (shape[-1] - 1) // 2


def _evenly(x: Tensor) -> Tensor:
    """The log-odds of the breaks that give equal shares."""
    return -arange(x.size(-1), 0, -1, dtype=x.dtype).log()


class StickBreakingTransform(Transform):
    """From n numbers to n + 1 shares: each breaks its part off what is left."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        odds = x + _evenly(x)
        taken, left = (_inside_unit_interval(each.sigmoid()) for each in (odds, -odds))
        return constant_pad_nd(taken, (0, 1), 1) * constant_pad_nd(left.cumprod(-1), (1, 0), 1)

    def _inverse(self, y: Tensor) -> Tensor:
        taken, left = y[..., :-1], y[..., 1:].flip(-1).cumsum(-1).flip(-1)
        return taken.log() - left.clamp_min(dtypes.finfo(y.dtype).tiny).log() - _evenly(taken)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        odds = x + _evenly(x)  # not by y, whose shares may have underflowed
        later_shares = arange(x.size(-1), 0, -1, dtype=x.dtype)
        return (logsigmoid(odds) + later_shares * logsigmoid(-odds)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return *shape[:-1], shape[-1] + 1

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return *shape[:-1], shape[-1] - 1


def _with_event(shape: Sequence[int], old: Size, new: Size) -> Shape:
    split = len(shape) - len(old)
    if split < 0 or tuple(shape[split:]) != old:
        raise ValueError(f"Shape mismatch: {list(shape)} does not end with {list(old)}")
    return *shape[:split], *new


class ReshapeTransform(Transform):
    """Gives the last dimensions, which are `in_shape`, the shape `out_shape`."""

    domain = codomain = constraints.dependent(is_discrete=False)
    bijective = True

    def __init__(
        self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError("in_shape, out_shape have different numbers of elements")
        self.domain = constraints.independent(constraints.real, len(in_shape))
        self.codomain = constraints.independent(constraints.real, len(out_shape))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.size()))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.size()))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_with_event(x.size(), self.in_shape, Size()))

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return _with_event(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return _with_event(shape, self.out_shape, self.in_shape)


class CumulativeDistributionTransform(Transform):
    """A distribution's `cdf`, which makes its samples uniform, as a copula needs."""

    codomain = constraints.unit_interval
    bijective = True
    sign = 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    @property
    def domain(self) -> Any:
        return self.distribution.support

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)


_Inverse = _InverseTransform  # its name in older pickles
publish(__name__, _InverseTransform)
