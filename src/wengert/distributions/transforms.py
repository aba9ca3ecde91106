"""Maps that know their inverse, and how much they stretch volume."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.shapes import Shape, broadcast
from wengert._core.tensor import Tensor
from wengert._ops import arange, as_tensor, constant_pad_nd, xlogy, zeros_like
from wengert._ops.support.promotion import floating
from wengert.distributions import constraints
from wengert.distributions.utils import ArrayLike, Parameter, _shallow_copy, _sum_rightmost
from wengert.nn.functional import logsigmoid, softplus

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ComposeTransform",
    "ExpTransform",
    "IndependentTransform",
    "LowerCholeskyTransform",
    "PowerTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


def _equal(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.shape == b.shape and bool((a == b).all())
    return bool((a == b).all() if isinstance(a, Tensor) or isinstance(b, Tensor) else a == b)


class Transform:
    """A subclass sets `domain` and `codomain`, and implements `_call`, `_inverse` and
    `log_abs_det_jacobian`. With `cache_size=1`, the inverse of the last result is exact.
    """

    bijective = False
    domain: Any
    codomain: Any
    sign: Any  # 1 or -1, for a monotonic map of numbers
    _cache_size = 0
    _last: tuple[Tensor | None, Tensor | None] = None, None

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError("cache_size must be 0 or 1")
        self._cache_size = cache_size

    @property
    def event_dim(self) -> int:
        """How many dimensions one argument, and one result, take up."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("Please use either .domain.event_dim or .codomain.event_dim")
        return self.domain.event_dim  # type: ignore[no-any-return]

    @property
    def inv(self) -> Transform:
        """The inverse map."""
        return _Inverse(self)

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same map, with that `cache_size`."""
        twin: Transform = _shallow_copy(self)
        twin._cache_size, twin._last = cache_size, (None, None)
        return twin

    def __call__(self, x: Tensor) -> Tensor:
        y = self._last[1] if x is self._last[0] else None
        return self._remembered(x, self._call(x))[1] if y is None else y

    def _inv_call(self, y: Tensor) -> Tensor:
        x = self._last[0] if y is self._last[1] else None
        return self._remembered(self._inverse(y), y)[0] if x is None else x

    def _remembered(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self._cache_size:
            self._last = x, y
        return x, y

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log |det dy/dx|` at `x`, whose image is `y`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        """The shape of the result for an argument of this shape."""
        return tuple(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        """The shape of the argument for a result of this shape."""
        return tuple(shape)

    def _settings(self) -> dict[str, Any]:
        incidental = "_cache_size", "_last", "domain", "codomain"
        return {name: it for name, it in vars(self).items() if name not in incidental}

    def __eq__(self, other: Any) -> bool:
        if type(self) is not type(other):
            return False
        own, others = self._settings(), other._settings()
        return own.keys() == others.keys() and all(_equal(own[n], others[n]) for n in own)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Inverse(Transform):
    def __init__(self, transform: Transform) -> None:
        self._forward, self.bijective = transform, transform.bijective
        self.domain, self.codomain = transform.codomain, transform.domain

    @property
    def inv(self) -> Transform:
        return self._forward

    @property
    def sign(self) -> Any:
        return self._forward.sign

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return self._forward.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self._forward.forward_shape(shape)


def _spanning(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


class ComposeTransform(Transform):
    """The transforms in `parts`, one after the other."""

    domain = codomain = constraints.dependent(is_discrete=False)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]
        self.bijective = all(part.bijective for part in parts)
        needed = growth = 0
        for part in parts:
            needed = max(needed, part.domain.event_dim - growth)
            growth += part.codomain.event_dim - part.domain.event_dim
        self.domain = _spanning(parts[0].domain if parts else constraints.real, needed)
        self.codomain = _spanning(
            parts[-1].codomain if parts else constraints.real, needed + growth
        )

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    def _call(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part(value), self.parts, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part.inv(value), self.parts[::-1], y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        events, terms = self.domain.event_dim, []
        for number, part in enumerate(self.parts, 1):
            image, others = (
                y if number == len(self.parts) else part(x),
                events - part.domain.event_dim,
            )
            terms.append(_sum_rightmost(part.log_abs_det_jacobian(x, image), others))
            x, events = image, others + part.codomain.event_dim
        return sum(terms[1:], terms[0]) if terms else zeros_like(x)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return functools.reduce(lambda it, part: part.forward_shape(it), self.parts, tuple(shape))

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return functools.reduce(
            lambda it, part: part.inverse_shape(it), self.parts[::-1], tuple(shape)
        )


identity_transform = ComposeTransform([])


class IndependentTransform(ComposeTransform):
    """Takes more dimensions as part of the event, so that its log-determinant sums over them."""

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__([base_transform], cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = (
            self.parts[0],
            reinterpreted_batch_ndims,
        )
        self.domain = constraints.independent(self.domain, reinterpreted_batch_ndims)
        self.codomain = constraints.independent(self.codomain, reinterpreted_batch_ndims)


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
        return math.log(4) + logsigmoid(2.0 * x) + logsigmoid(-2.0 * x)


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
