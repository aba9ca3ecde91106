"""What all distributions share."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.grad_mode import no_grad
from wengert._core.shapes import Size, broadcast
from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import as_tensor_of, operand
from wengert._prims.indexing.gather_scatter import require
from wengert.distributions import constraints
from wengert.distributions.constraints import Constraint
from wengert.distributions.utils import Parameter, _shallow_copy, broadcast_all, lazy_property

__all__ = ["Distribution"]

SampleShape = Sequence[int]


def _complaint(subject: str, demand: str, constraint: object, owner: str) -> ValueError:
    return ValueError(
        f"Expected {subject} of distribution {owner} to {demand} {constraint}, "
        "but found invalid values"
    )


class Distribution:
    """A batch of distributions. A sample has the shape `sample_shape + batch_shape + event_shape`.

    Unless `validate_args` is False, parameters and the values given to `log_prob` are checked.
    """

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: Mapping[str, Constraint] = {}
    support: Any = None
    _validate_args = __debug__

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, value in self._given().items() if self._validate_args else ():
            if not constraints.is_dependent(constraint := self._stored[name]):
                self._require(constraint, value, f"parameter {name}", "satisfy the constraint")
        super().__init__()  # a subclass may also be a Module

    def _take(self, validate_args: bool | None, **parameters: Parameter) -> None:
        """Set up a distribution of numbers, whose parameters broadcast to its batch shape."""
        tensors = broadcast_all(*parameters.values())
        for name, value in zip(parameters, tensors, strict=True):
            setattr(self, name, value)
        Distribution.__init__(self, tensors[0].shape, (), validate_args)

    @property
    def _stored(self) -> Mapping[str, Constraint]:
        """The constraints of the parameters in the form that an instance holds them."""
        return self.arg_constraints

    def _held(self) -> dict[str, Any]:
        """The parameters that are plain attributes."""
        return {name: vars(self)[name] for name in self._stored if name in vars(self)}

    def _given(self) -> dict[str, Any]:
        """Also those that are properties or a Module's, but none that is derived from others."""
        found = self._held()
        for name in self._stored:
            if name not in found and not self._is_lazy(name) and hasattr(self, name):
                found[name] = getattr(self, name)
        return found

    def _is_lazy(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), lazy_property)

    def _require(self, constraint: Constraint, value: Tensor, subject: str, demand: str) -> None:
        # A tensor in the message would have to be read, which neither vmap nor compile can do.
        bounds = vars(constraint).values()
        shown = (
            type(constraint).__name__
            if any(isinstance(b, (Tensor, Constraint)) for b in bounds)
            else constraint
        )
        error = functools.partial(_complaint, subject, demand, shown, type(self).__name__)
        apply(require, (constraint.check(value.detach()),), (error,))

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError("The value argument to log_prob must be a Tensor")
        whole, events = (*self._batch_shape, *self._event_shape), len(self._event_shape)
        pairs = zip(reversed(value.shape), reversed(whole), strict=False)
        if value.shape[value.ndim - events :] != self._event_shape or any(
            a != b and 1 not in (a, b) for a, b in pairs
        ):
            raise ValueError(
                f"Value is not broadcastable with batch_shape+event_shape: {list(value.shape)} vs "
                f"{list(self._batch_shape)} + {list(self._event_shape)}."
            )
        if self.support is not None:
            self._require(self.support, value, "value argument", "be within the support")

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value if isinstance(value, Tensor) else self._as_tensor(value)

    def _as_tensor(self, value: object) -> Tensor:
        """A number takes the parameters' dtype, and an array counts as a constant."""
        found = operand(value)
        if isinstance(found, Tensor):
            return found
        own = [it.dtype for it in self._given().values() if it.is_floating_point()]
        return as_tensor_of(found, own[0] if own else dtypes.get_default_dtype())

    def _extended_shape(self, sample_shape: SampleShape = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their arguments unless told otherwise."""
        Distribution._validate_args = bool(value)

    @property
    def batch_shape(self) -> Size:
        """The shape over which parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one sample."""
        return self._event_shape

    def _get_checked_instance(self, cls: type, _instance: Self | None = None) -> Self:
        """The blank instance that a subclass's own `expand` fills in, as in PyTorch."""
        if _instance is None and type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(
                f"{type(self).__name__} has its own __init__, so it needs its own expand() too"
            )
        return object.__new__(type(self)) if _instance is None else _instance

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """The same distribution, with its parameters expanded to a larger batch."""
        if broadcast(self._batch_shape, tuple(batch_shape)) != tuple(batch_shape):
            raise RuntimeError(f"cannot expand {list(self._batch_shape)} to {list(batch_shape)}")
        twin: Self = _shallow_copy(self)
        for name in vars(self):  # what a lazy_property has kept would have the old shape
            if type(getattr(type(self), name, None)) is lazy_property:
                del vars(twin)[name]
        if _instance is not None:
            vars(_instance).update(vars(twin) | vars(_instance))
            twin = _instance
        twin._batch_shape = Size(batch_shape)
        for name, value in self._given().items():
            if isinstance(getattr(type(self), name, None), property):
                continue
            constraint = self._stored[name]
            if constraints.is_dependent(constraint):  # which need not know its event_dim
                events = value.shape[len(self._batch_shape) :]
            else:
                events = value.shape[value.ndim - constraint.event_dim :]
            vars(twin)[name] = value.expand((*batch_shape, *events))
        return twin

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}")

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The most probable value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        """Draw samples, through which no gradient flows."""
        with no_grad():
            return self.rsample(sample_shape)

    def sample_n(self, n: int) -> Tensor:
        """An older spelling of `sample((n,))`."""
        warnings.warn("sample_n(n) is deprecated. Use sample((n,)).", FutureWarning, stacklevel=2)
        return self.sample((n,))

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        """Draw samples that are differentiable functions of the parameters."""
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, at `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample that is at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The quantiles: the inverse of `cdf`."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The expected value of `-log_prob`."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """`exp(entropy())`."""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value along a new first dimension; if `expand`, for each of the batch."""
        values = self._outcomes()
        values = values.view(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape([len(values)])) if expand else values

    def _outcomes(self) -> Tensor:
        raise self._lacks("finite support")

    def __repr__(self) -> str:
        shown = [f"{n}: {it if it.numel() == 1 else it.shape}" for n, it in self._held().items()]
        return f"{type(self).__name__}({', '.join(shown)})"
