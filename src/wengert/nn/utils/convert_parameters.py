"""All of a model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from wengert._core.tensor import Tensor
from wengert._ops import cat
from wengert._ops.support.registry import checked

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters, flattened and joined."""
    return cat([parameter.reshape(-1) for parameter in parameters])


@checked
def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its part of `vec`."""
    listed = list(parameters)
    sizes = [parameter.numel() for parameter in listed]
    for parameter, part in zip(listed, vec[: sum(sizes)].split(sizes), strict=True):
        parameter.data = part.view(parameter.shape).data
