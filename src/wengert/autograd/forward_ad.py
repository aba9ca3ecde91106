"""Forward mode on ordinary tensors: a dual tensor carries its tangent through every operation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from wengert._core.forward_mode import DualLevel, muted, release_buffer, set_tangent
from wengert._core.levels import current
from wengert._core.state import process
from wengert._core.tensor import Tensor
from wengert._ops.support.registry import require_tensor

__all__ = [
    "UnpackedDualTensor",
    "dual_level",
    "enter_dual_level",
    "exit_dual_level",
    "make_dual",
    "unpack_dual",
]


class UnpackedDualTensor(NamedTuple):
    """A dual tensor's value, and its tangent or None."""

    primal: Tensor
    tangent: Tensor | None


def enter_dual_level() -> int:
    """Open the level in which tangents live, and return its number. Prefer `dual_level`."""
    if process.dual_level is not None:
        raise RuntimeError(
            "Nested forward mode AD is not supported with dual_level(); wengert.func.jvp nests."
        )
    process.dual_level = DualLevel()
    process.modes.add(process.dual_level)
    return 0


def _open_level(number: int | None) -> DualLevel:
    level = process.dual_level
    if level is None or number not in (None, 0):
        raise RuntimeError("No such forward AD level exists: use `with dual_level():` first.")
    return level


def exit_dual_level(*, level: int | None = None) -> None:
    """Close the level, and drop every tangent."""
    closed = _open_level(level)
    closed.close()
    process.dual_level = None
    process.modes.discard(closed)


@contextmanager
def dual_level() -> Iterator[int]:
    """The block in which tensors can have tangents. They lose them at its end."""
    number, opened = enter_dual_level(), process.dual_level
    try:
        yield number
    finally:
        if process.dual_level is opened:  # a recording that was taken back has closed it
            exit_dual_level()


def _without_tangent(tensor: Tensor) -> Tensor:
    # Memory is shared only where there is no history for a write to either one to falsify.
    return muted(tensor.clone) if tensor.requires_grad else tensor.detach()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor with the value of `tensor` that carries `tangent`."""
    _open_level(level)
    for name, given in (("tensor", tensor), ("tangent", tangent)):
        require_tensor(given, "make_dual", name)
        if not given.dtype._differentiable:
            raise ValueError(f"Expected {name} to be floating point, but got: {given.dtype}")
    tensor = current(tensor)
    if tensor._level is not None:
        raise NotImplementedError("make_dual() on a tensor of a transform; use wengert.func.jvp")
    if tangent._shape != tensor._shape:
        raise RuntimeError(
            "Trying to set a forward gradient that has a different size than that of the "
            f"original Tensor: {list(tangent._shape)} against {list(tensor._shape)}"
        )
    if tensor._tangent is not None or tangent._tangent is not None:
        raise RuntimeError("make_dual() was given a tensor that has a tangent already")
    dual = _without_tangent(tensor)
    set_tangent(dual, tangent.to(tensor.dtype))
    return dual


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The value of `tensor` without its tangent, and that tangent or None."""
    require_tensor(tensor, "unpack_dual", "tensor")
    if level is not None:
        _open_level(level)
    tensor = current(tensor, strict=False)
    if tensor._level is not None and process.dual_level is not None:
        raise NotImplementedError("unpack_dual() on a tensor of a transform; use wengert.func.jvp")
    if tensor._tangent is None or tensor._level is not None:
        return UnpackedDualTensor(tensor, None)
    release_buffer(tensor)
    return UnpackedDualTensor(_without_tangent(tensor), tensor._tangent)
