"""The gradient of a sparse tensor, which is that of its values."""

from __future__ import annotations

from typing import Any

from wengert import autograd
from wengert._core.tensor import Tensor
from wengert.sparse._layouts import grouped
from wengert.sparse._tensor import SparseTensor, implements, is_sparse, refuse


def _gradient_of(tensor: Any, gradient: Tensor | None) -> Any:
    """Values in one place have one gradient, which must count once."""
    if gradient is None or not is_sparse(tensor):
        return gradient
    if tensor._coalesced:
        return tensor._with_values(gradient)
    chosen, _ = grouped(tensor._coordinates, tensor._shape)
    return SparseTensor(tensor._coordinates[:, chosen], gradient[chosen], tensor._shape, True)


def _get_grad(self: SparseTensor) -> Any:
    return _gradient_of(self, self._entries.grad)


def _set_grad(self: SparseTensor, gradient: None) -> None:
    if gradient is not None:
        refuse("Assigning a gradient")
    self._entries.grad = None


@implements()
def requires_grad_(self: SparseTensor, requires_grad: bool = True) -> SparseTensor:
    self._entries.requires_grad_(requires_grad)
    return self


@implements()
def retain_grad(self: SparseTensor) -> None:
    self._entries.retain_grad()


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, (tuple, list)) else [given]


def _values_of(inputs: Any, others: list[Any]) -> list[Tensor]:
    for each in others:
        if any(map(is_sparse, _listed(each))):
            refuse("Starting a backward pass")
    return [each._entries if is_sparse(each) else each for each in _listed(inputs)]


@implements(is_method=False)
def grad(outputs: Any, inputs: Any, *args: Any, **options: Any) -> Any:
    values = _values_of(inputs, [outputs, *args, *options.values()])
    found = autograd.grad(outputs, values, *args, **options)
    return tuple(map(_gradient_of, _listed(inputs), found))


@implements()
def backward(tensors: Any, *args: Any, inputs: Any = None, **options: Any) -> None:
    values = _values_of(inputs, [tensors, *args, *options.values()])
    if "gradient" in options:  # the method's name for it
        options["grad_tensors"] = options.pop("gradient")
    autograd.backward(tensors, *args, inputs=values, **options)


_requires_grad = property(lambda self: self._entries.requires_grad, requires_grad_)  # type: ignore[arg-type]
SparseTensor.requires_grad = _requires_grad  # type: ignore[attr-defined]
SparseTensor.grad = property(_get_grad, _set_grad)  # type: ignore[attr-defined]
