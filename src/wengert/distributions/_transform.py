"""What all transforms share, and the transforms that are made of others."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from wengert._core.shapes import Shape
from wengert._core.tensor import Tensor
from wengert._ops import cat, stack, zeros_like
from wengert.distributions import constraints
from wengert.distributions.utils import _derived, _shallow_copy, _sum_rightmost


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
    _cache_size = 0
    _unsummed_dims = 0  # of the event, which `log_abs_det_jacobian` keeps
    _last: tuple[Tensor | None, Tensor | None] = None, None

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError("cache_size must be 0 or 1")
        self._cache_size = cache_size
        super().__init__()  # a subclass may also be a Module

    @_derived
    def sign(self) -> Any:
        """1 or -1, for a monotonic map of numbers."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    @property
    def event_dim(self) -> int:
        """How many dimensions one argument, and one result, take up."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("Please use either .domain.event_dim or .codomain.event_dim")
        return self.domain.event_dim  # type: ignore[no-any-return]

    @property
    def inv(self) -> Transform:
        """The inverse map."""
        return _InverseTransform(self)

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same map, with that `cache_size`."""
        if cache_size == self._cache_size:
            return self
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

    def _log_det(self, x: Tensor, y: Tensor, extra_dims: int) -> Tensor:
        """`log_abs_det_jacobian` for events that have so many more dimensions than the domain's."""
        return _sum_rightmost(self.log_abs_det_jacobian(x, y), extra_dims + self._unsummed_dims)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        """The shape of the result for an argument of this shape."""
        return tuple(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        """The shape of the argument for a result of this shape."""
        return tuple(shape)

    def _settings(self) -> dict[str, Any]:
        incidental = "_cache_size", "_last", "domain", "codomain", "bijective"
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


class _InverseTransform(Transform):
    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._forward = transform

    @_derived
    def _inv(self) -> Transform:
        return self._forward

    @_derived
    def _unsummed_dims(self) -> int:
        return self._forward._unsummed_dims

    @_derived
    def bijective(self) -> bool:
        return self._forward.bijective

    @_derived
    def domain(self) -> Any:
        return self._forward.codomain

    @_derived
    def codomain(self) -> Any:
        return self._forward.domain

    @property
    def inv(self) -> Transform:
        return self._forward

    @property
    def sign(self) -> Any:
        return self._forward.sign

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._forward.with_cache(cache_size).inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    _call = __call__

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return self._forward.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self._forward.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._forward})"


def _spanning(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


def _cached(parts: Sequence[Transform], cache_size: int) -> list[Transform]:
    if not all(isinstance(part, Transform) for part in parts):
        raise ValueError("transforms must be a Transform or a list of Transforms")
    return [part.with_cache(cache_size) if cache_size else part for part in parts]


class _Chain(Transform):
    """The transforms in `parts`, one after the other, on events of `_extra_dims` more dims."""

    parts: Sequence[Transform]
    _extra_dims = 0

    @_derived
    def bijective(self) -> bool:
        return all(part.bijective for part in self.parts)

    def _event_dims(self) -> tuple[int, int]:
        """Those of an argument and of a result."""
        needed = growth = 0
        for part in self.parts:
            needed = max(needed, part.domain.event_dim - growth)
            growth += part.codomain.event_dim - part.domain.event_dim
        return needed + self._extra_dims, needed + self._extra_dims + growth

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> constraints.Constraint:
        first = self.parts[0].domain if self.parts else constraints.real
        return _spanning(first, self._event_dims()[0])

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> constraints.Constraint:
        last = self.parts[-1].codomain if self.parts else constraints.real
        return _spanning(last, self._event_dims()[1])

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    def _call(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part(value), self.parts, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part.inv(value), self.parts[::-1], y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        events, terms = self._event_dims()[0], []
        for number, part in enumerate(self.parts, 1):
            image, others = (
                y if number == len(self.parts) else part(x),
                events - part.domain.event_dim,
            )
            terms.append(part._log_det(x, image, others))
            x, events = image, others + part.codomain.event_dim
        return sum(terms[1:], terms[0]) if terms else zeros_like(x)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return functools.reduce(lambda it, part: part.forward_shape(it), self.parts, tuple(shape))

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return functools.reduce(
            lambda it, part: part.inverse_shape(it), self.parts[::-1], tuple(shape)
        )


class ComposeTransform(_Chain):
    """The transforms in `parts`, one after the other."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        # A container is kept as it is, since a subclass that is a Module registers it.
        self.parts = _cached(parts, cache_size) if cache_size else parts

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def with_cache(self, cache_size: int = 1) -> Transform:
        if cache_size == self._cache_size:
            return self
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def _settings(self) -> dict[str, Any]:
        return {"parts": list(self.parts)}

    def __repr__(self) -> str:
        lines = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {lines}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(_Chain):
    """Takes more dimensions as part of the event, so that its log-determinant sums over them."""

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.parts = _cached([base_transform], cache_size)
        self.base_transform = self.parts[0]
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    @property
    def _extra_dims(self) -> int:  # type: ignore[override]
        return self.reinterpreted_batch_ndims

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform}, {self.reinterpreted_batch_ndims})"


class _Sliced(Transform):
    """A transform for each slice along `dim`."""

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _cached(tseq, cache_size), dim

    @_derived
    def bijective(self) -> bool:
        return all(each.bijective for each in self.transforms)

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _join(self, pieces: Sequence[Tensor]) -> Tensor:
        raise NotImplementedError

    def _call(self, x: Tensor) -> Tensor:
        pairs = zip(self.transforms, self._split(x), strict=True)
        return self._join([each(piece) for each, piece in pairs])

    def _inverse(self, y: Tensor) -> Tensor:
        pairs = zip(self.transforms, self._split(y), strict=True)
        return self._join([each.inv(piece) for each, piece in pairs])

    def _log_determinants(self, x: Tensor, y: Tensor) -> tuple[list[Tensor], int]:
        """Those of the slices, each over the dims of the largest event; and how many those are."""
        events = max(each.domain.event_dim for each in self.transforms)
        return [
            each._log_det(a, b, events - each.domain.event_dim)
            for each, a, b in zip(self.transforms, self._split(x), self._split(y), strict=True)
        ], events


class CatTransform(_Sliced):
    """A transform for each of the consecutive pieces along `dim`, which have these `lengths`."""

    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = constraints._lengths_of(self.transforms, lengths)

    @property
    def length(self) -> int:
        """The size of an argument along `dim`."""
        return sum(self.lengths)

    @constraints.dependent_property
    def domain(self) -> constraints.Constraint:
        return constraints.cat([each.domain for each in self.transforms], self.dim, self.lengths)

    @constraints.dependent_property
    def codomain(self) -> constraints.Constraint:
        return constraints.cat([each.codomain for each in self.transforms], self.dim, self.lengths)

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return value.split(self.lengths, self.dim)

    def _join(self, pieces: Sequence[Tensor]) -> Tensor:
        return cat(pieces, self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms, events = self._log_determinants(x, y)
        dim = self.dim % x.ndim
        return cat(terms, dim) if dim < x.ndim - events else sum(terms[1:], terms[0])


class StackTransform(_Sliced):
    """A transform for each slice along `dim`. The log-determinant has an entry for each too."""

    @constraints.dependent_property
    def domain(self) -> constraints.Constraint:
        return constraints.stack([each.domain for each in self.transforms], self.dim)

    @constraints.dependent_property
    def codomain(self) -> constraints.Constraint:
        return constraints.stack([each.codomain for each in self.transforms], self.dim)

    @_derived
    def _unsummed_dims(self) -> int:
        return int(self.dim < -max(each.domain.event_dim for each in self.transforms))

    def _split(self, value: Tensor) -> Sequence[Tensor]:
        return constraints._slices(value, self.dim, len(self.transforms))

    def _join(self, pieces: Sequence[Tensor]) -> Tensor:
        return stack(pieces, self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms, dim = self._log_determinants(x, y)[0], self.dim % x.ndim
        return stack(terms, dim) if dim <= terms[0].ndim else sum(terms[1:], terms[0])
