"""Forward mode: carrying a tangent through an op.

A plain tensor has a tangent while `forward_ad`'s one dual level is open, and a wrapper has one
if its level is `func.jvp`'s.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from wengert._core.levels import Level
from wengert._core.state import process, thread
from wengert._core.tensor import Tensor

if TYPE_CHECKING:
    from wengert._core.op import Op


class DualLevel:
    """Knows the plain tensors that have a tangent, to take it from them at the end."""

    def __init__(self) -> None:
        self.carriers: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()

    def close(self) -> None:
        for tensor in list(self.carriers.values()):
            if tensor._level is None:
                tensor._tangent = None


def set_tangent(tensor: Tensor, tangent: Tensor | None) -> None:
    if tensor._level is None and tangent is not None:
        if process.dual_level is None:
            return
        process.dual_level.carriers[id(tensor)] = tensor
    tensor._tangent = tangent


def muted(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with the tangents of plain tensors ignored."""
    outer, thread.tangents_muted = thread.tangents_muted, True
    try:
        return function(*args)
    finally:
        thread.tangents_muted = outer


def on_tangents(level: Level | None, function: Callable[..., Any], *args: Any) -> Any:
    """Compute with the tangents of `level`."""
    return muted(function, *args) if level is None else function(*args)


def tangents_at(level: Level | None, args: Sequence[Any]) -> list[Tensor | None] | None:
    """Each argument's tangent, or None if no argument has one."""
    if level is None and (process.dual_level is None or thread.tangents_muted):
        return None
    found = [a._tangent if isinstance(a, Tensor) and a._level is level else None for a in args]
    return found if any(tangent is not None for tangent in found) else None


def output_tangent(
    op: Op, tangents: list[Tensor | None], args: Sequence[Any], params: Sequence[Any], out: Tensor
) -> Tensor:
    level = out._level
    if level is not None:
        args, out = [level.unwrap(arg) for arg in args], out._data

    def compute() -> Tensor:
        tangent: Tensor = op.jvp(tangents, args, out, params)
        if tangent._shape != out._shape:
            return tangent.expand(out._shape).clone()
        return tangent.clone() if any(tangent is given for given in tangents) else tangent

    return on_tangents(level, compute)  # type: ignore[no-any-return]
