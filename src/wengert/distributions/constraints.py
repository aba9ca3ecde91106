"""The sets that parameters and samples lie in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from wengert import _ops
from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert.linalg import cholesky_ex, eigvalsh, vector_norm

__all__ = [
    "Constraint",
    "MixtureSameFamilyConstraint",
    "boolean",
    "cat",
    "corr_cholesky",
    "dependent",
    "dependent_property",
    "greater_than",
    "greater_than_eq",
    "half_open_interval",
    "independent",
    "integer_interval",
    "interval",
    "is_dependent",
    "less_than",
    "lower_cholesky",
    "lower_triangular",
    "multinomial",
    "nonnegative",
    "nonnegative_integer",
    "one_hot",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_semidefinite",
    "real",
    "real_vector",
    "simplex",
    "square",
    "stack",
    "symmetric",
    "unit_interval",
]

Bound = Tensor | float


class Constraint:
    """A set of values, each of which takes up the last `event_dim` dimensions."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """For each event in `value`, whether it is in the set."""
        raise NotImplementedError

    def __repr__(self) -> str:
        name = "".join(word[:1].upper() + word[1:] for word in type(self).__name__.split("_"))
        shown = [f"{key}={it}" for key, it in vars(self).items() if key.endswith("_bound")]
        return f"{name}({', '.join(shown)})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """An instance of one of this module's private classes is still itself after pickling."""
        names = [name for name in __all__ if globals()[name] is self]
        return (
            names[0]
            if names and type(self).__name__.startswith("_")
            else super().__reduce_ex__(protocol)
        )


class _BoundedBelow(Constraint):
    def __init__(self, lower_bound: Bound) -> None:
        self.lower_bound = lower_bound


class greater_than(_BoundedBelow):
    """The numbers above a bound."""

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class greater_than_eq(_BoundedBelow):
    """The numbers from a bound on."""

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _IntegerGreaterThan(_BoundedBelow):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & _is_whole(value)


class less_than(Constraint):
    """The numbers below a bound."""

    def __init__(self, upper_bound: Bound) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Bounded(Constraint):
    def __init__(self, lower_bound: Bound, upper_bound: Bound) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound


class interval(_Bounded):
    """The numbers between two bounds, with those."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class half_open_interval(_Bounded):
    """An `interval` without its upper bound."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


class integer_interval(_Bounded):
    """The whole numbers in an `interval`."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound) & _is_whole(value)


class multinomial(Constraint):
    """Vectors of counts whose sum is at most a bound."""

    is_discrete, event_dim = True, 1

    def __init__(self, upper_bound: Bound) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class independent(Constraint):
    """Arrays, of so many more dimensions, whose members all meet another constraint."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        return self.base_constraint.is_discrete

    @property
    def event_dim(self) -> int:  # type: ignore[override]
        return self.base_constraint.event_dim + self.reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        found, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        if found.ndim < count:
            raise ValueError(f"Expected value.dim() >= {self.event_dim} but got {value.ndim}")
        return found.all(tuple(range(-count, 0))) if count else found

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """The values that every component of a mixture allows."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint
        self.is_discrete, self.event_dim = base_constraint.is_discrete, base_constraint.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint})"


class _Sliced(Constraint):
    """A constraint for each slice along `dim`."""

    def __init__(self, cseq: Sequence[Constraint], dim: int) -> None:
        self.cseq, self.dim = list(cseq), dim

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        return any(each.is_discrete for each in self.cseq)

    def _joined(self, found: Sequence[Tensor], ndim: int) -> Tensor:
        """The checks of slices that still have the dimension `dim`, as one."""
        batch = ndim - self.event_dim
        events = [it.flatten(batch).all(-1) if it.ndim > batch else it for it in found]
        dim = self.dim % ndim
        return _ops.cat(events, dim) if dim < batch else _ops.stack(events).all(0)


class cat(_Sliced):
    """Arrays whose consecutive pieces along `dim`, of these `lengths`, each meet a constraint."""

    def __init__(
        self, cseq: Sequence[Constraint], dim: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        super().__init__(cseq, dim)
        self.lengths = _lengths_of(self.cseq, lengths)

    @property
    def event_dim(self) -> int:  # type: ignore[override]
        return max(each.event_dim for each in self.cseq)

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return self._joined([each.check(piece) for each, piece in pairs], value.ndim)


class stack(_Sliced):
    """Arrays whose slices along `dim` each meet a constraint."""

    def __init__(self, cseq: Sequence[Constraint], dim: int = 0) -> None:
        super().__init__(cseq, dim)

    @property
    def event_dim(self) -> int:  # type: ignore[override]
        inner = max(each.event_dim for each in self.cseq)
        return inner + 1 if self.dim < -inner else inner

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, _slices(value, self.dim, len(self.cseq)), strict=True)
        found, dim = [each.check(piece) for each, piece in pairs], self.dim % value.ndim
        return self._joined([it.unsqueeze(min(dim, it.ndim)) for it in found], value.ndim)


def _lengths_of(parts: Sequence[object], lengths: Sequence[int] | None) -> list[int]:
    if lengths is not None and len(lengths) != len(parts):
        raise ValueError(f"There are {len(lengths)} lengths for {len(parts)} pieces")
    return [1] * len(parts) if lengths is None else list(lengths)


def _slices(value: Tensor, dim: int, count: int) -> tuple[Tensor, ...]:
    if value.size(dim) != count:
        raise ValueError(f"Expected {count} slices along dim {dim}, but got {value.size(dim)}")
    return value.unbind(dim)


class _Dependent(Constraint):
    """A set that depends on parameters. Calling it gives one of which more is known."""

    def __init__(self, *, is_discrete: bool | None = None, event_dim: int | None = None) -> None:
        self._is_discrete, self._event_dim = is_discrete, event_dim

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        if self._is_discrete is None:
            raise NotImplementedError(".is_discrete cannot be determined statically")
        return self._is_discrete

    @property
    def event_dim(self) -> int:  # type: ignore[override]
        if self._event_dim is None:
            raise NotImplementedError(".event_dim cannot be determined statically")
        return self._event_dim

    def __call__(self, *, is_discrete: bool | None = None, event_dim: int | None = None) -> Any:
        return _Dependent(
            is_discrete=self._is_discrete if is_discrete is None else is_discrete,
            event_dim=self._event_dim if event_dim is None else event_dim,
        )

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("Cannot determine validity of dependent constraint")


class dependent_property(property, _Dependent):
    """A `property` for a support that depends on the parameters.

    Read from the class, it is a constraint with the `is_discrete` and `event_dim` given here.
    """

    def __init__(
        self, fn: Any = None, *, is_discrete: bool | None = None, event_dim: int | None = None
    ) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, is_discrete=is_discrete, event_dim=event_dim)

    def __call__(self, fn: Any) -> Any:  # type: ignore[override]
        return dependent_property(fn, is_discrete=self._is_discrete, event_dim=self._event_dim)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self.fget,), vars(self)


def is_dependent(constraint: object) -> bool:
    """Whether it cannot be checked without knowing other parameters."""
    return isinstance(constraint, (_Dependent, property))


def _is_whole(x: Any) -> Tensor:
    if not isinstance(x, Tensor):  # a number or an array, as the other checks take too
        return x % 1 == 0  # type: ignore[no-any-return]
    return x == (x.floor() if x.is_floating_point() else x)


class _Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value == value


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _OneHot(Constraint):
    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-6)


class _LowerTriangular(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return (value == value.tril()).all((-2, -1))


class _LowerCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


class _CorrCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        is_factor = lower_cholesky.check(value)
        tolerance = 10 * value.size(-1) * dtypes.finfo(value.dtype).eps
        lengths: Tensor = vector_norm(value.detach(), dim=-1)
        is_unit: Tensor = (lengths - 1).abs() <= tolerance
        return is_factor & is_unit.all(-1)


class _Square(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        if value.size(-2) != value.size(-1):
            return _ops.zeros(value.shape[:-2], dtype=dtypes.bool)
        return self._check_square(value.detach())

    def _check_square(self, value: Tensor) -> Tensor:
        return _ops.ones(value.shape[:-2], dtype=dtypes.bool)


class _Symmetric(_Square):
    def _check_square(self, value: Tensor) -> Tensor:
        return _ops.isclose(value, value.mT, atol=1e-6).all((-2, -1))


class _PositiveSemidefinite(_Symmetric):
    def _check_square(self, value: Tensor) -> Tensor:
        is_symmetric = super()._check_square(value)  # and so without NaN, which eigvalsh refuses
        safe = _ops.where(is_symmetric[..., None, None], value, 0)
        return is_symmetric & (eigvalsh(safe) >= 0).all(-1)


class _PositiveDefinite(_Symmetric):
    def _check_square(self, value: Tensor) -> Tensor:
        return super()._check_square(value) & (cholesky_ex(value).info == 0)


dependent = _Dependent()
real, boolean, one_hot, simplex = _Real(), _Boolean(), _OneHot(), _Simplex()
nonnegative_integer, positive_integer = _IntegerGreaterThan(0), _IntegerGreaterThan(1)
positive, nonnegative, unit_interval = greater_than(0.0), greater_than_eq(0.0), interval(0.0, 1.0)
real_vector = independent(real, 1)
lower_triangular, lower_cholesky = _LowerTriangular(), _LowerCholesky()
square, symmetric, corr_cholesky = _Square(), _Symmetric(), _CorrCholesky()
positive_semidefinite, positive_definite = _PositiveSemidefinite(), _PositiveDefinite()

# PyTorch's names for the classes, which libraries use in `isinstance`.
_GreaterThan, _GreaterThanEq, _LessThan = greater_than, greater_than_eq, less_than
_Interval, _HalfOpenInterval, _IntegerInterval = interval, half_open_interval, integer_interval
_IndependentConstraint, _DependentProperty = independent, dependent_property
_Multinomial, _Cat, _Stack = multinomial, cat, stack
