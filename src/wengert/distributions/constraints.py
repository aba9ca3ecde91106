"""The sets that parameters and samples lie in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import isclose
from wengert.linalg import cholesky_ex

__all__ = [
    "Constraint",
    "boolean",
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
    "real",
    "real_vector",
    "simplex",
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
        name = type(self).__name__.title().replace("_", "")
        return f"{name}({', '.join(f'{key}={it}' for key, it in vars(self).items())})"


class _Named(Constraint):
    def __init__(
        self,
        name: str,
        test: Callable[[Tensor], Tensor],
        event_dim: int = 0,
        is_discrete: bool = False,
    ) -> None:
        self._name, self._test, self.event_dim, self.is_discrete = (
            name,
            test,
            event_dim,
            is_discrete,
        )

    def check(self, value: Tensor) -> Tensor:
        return self._test(value)

    def __reduce__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return self._name.title().replace("_", "") + "()"


class greater_than(Constraint):
    """The numbers above a bound."""

    def __init__(self, lower_bound: Bound) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class greater_than_eq(greater_than):
    """The numbers from a bound on."""

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class less_than(Constraint):
    """The numbers below a bound."""

    def __init__(self, upper_bound: Bound) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class interval(Constraint):
    """The numbers between two bounds, with those."""

    def __init__(self, lower_bound: Bound, upper_bound: Bound) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class half_open_interval(interval):
    """An `interval` without its upper bound."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


class integer_interval(interval):
    """The whole numbers in an `interval`."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return super().check(value) & _is_whole(value)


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

    def __reduce_ex__(self, protocol: Any) -> Any:
        return "dependent" if self is dependent else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return type(self).__name__.title().replace("_", "") + "()"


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


def _is_positive_definite(x: Tensor) -> Tensor:
    return isclose(x, x.mT, atol=1e-6).all((-2, -1)) & (cholesky_ex(x).info == 0)


dependent = _Dependent()
real = _Named("real", lambda x: x == x)
boolean = _Named("boolean", lambda x: (x == 0) | (x == 1), 0, True)
nonnegative_integer = _Named("nonnegative_integer", lambda x: (x >= 0) & _is_whole(x), 0, True)
positive_integer = _Named("positive_integer", lambda x: (x >= 1) & _is_whole(x), 0, True)
one_hot = _Named("one_hot", lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1), 1, True)
simplex = _Named("simplex", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6), 1)
lower_triangular = _Named("lower_triangular", lambda x: (x == x.tril()).all((-2, -1)), 2)
lower_cholesky = _Named(
    "lower_cholesky", lambda x: lower_triangular.check(x) & (x.diagonal(0, -2, -1) > 0).all(-1), 2
)
positive_definite = _Named("positive_definite", _is_positive_definite, 2)
positive, nonnegative, unit_interval = greater_than(0.0), greater_than_eq(0.0), interval(0.0, 1.0)
real_vector = independent(real, 1)
