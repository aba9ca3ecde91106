"""Forward mode: carrying a tangent through an op.

A plain tensor has a tangent while `forward_ad`'s one dual level is open, and a wrapper has one
if its level is `func.jvp`'s.

A tangent may be shared, so the first write to a part of a tensor copies the tensor's tangent. That
copy is a buffer, which later writes change in place. Only the tensor and its views may refer to a
buffer: whatever else would keep some of it gets a copy of that, or has the buffer released.
"""

from __future__ import annotations

import functools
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


def is_in_buffer(tensor: Tensor) -> bool:
    return tensor._writes is not None and tensor._writes.is_tangent_buffer


def release_buffer(tensor: Tensor) -> None:
    """The tensor's tangent is about to be shared, so the next write has to copy it."""
    if tensor._tangent is not None:
        tensor._tangent._versioned().is_tangent_buffer = False


def set_tangent(tensor: Tensor, tangent: Tensor | None) -> None:
    if tangent is not None and tensor._view is None and is_in_buffer(tangent):
        tangent = on_tangents(tensor._level, tangent.clone)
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
    """Compute with the tangents of `level`. Those in a list are the function's to keep."""
    if args:
        function = functools.partial(_with_copies, function, args)
    return muted(function) if level is None else function()


def _with_copies(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    return function(*[_out_of_buffers(arg) if type(arg) is list else arg for arg in args])


def _out_of_buffers(tangents: list[Any]) -> list[Any]:
    return [t.clone() if isinstance(t, Tensor) and is_in_buffer(t) else t for t in tangents]


def tangents_at(level: Level | None, args: Sequence[Any]) -> list[Tensor | None] | None:
    """Each argument's tangent, or None if no argument has one."""
    if level is None and (process.dual_level is None or thread.tangents_muted):
        return None
    # What a hook has packed outlasts writes, and keeps its tangent.
    if level is None and thread.saving_hooks is not None:
        for arg in args:
            if isinstance(arg, Tensor):
                release_buffer(arg)
    found = [a._tangent if isinstance(a, Tensor) and a._level is level else None for a in args]
    for tangent in found:  # `any` would cost a generator for each op
        if tangent is not None:
            return found
    return None


def output_tangent(
    op: Op, tangents: list[Tensor | None], args: Sequence[Any], params: Sequence[Any], out: Tensor
) -> Tensor:
    level = out._level
    if level is not None:
        args, out = [level.unwrap(arg) for arg in args], out._data

    def compute() -> Tensor:
        # Reverse mode may save what a rule computes with. Indexing saves none, and reads little.
        given = tangents if op.is_view or op.moves_elements else _out_of_buffers(tangents)
        tangent: Tensor = op.jvp(given, args, out, params)
        if tangent._shape != out._shape:
            return tangent.expand(out._shape).clone()
        return tangent.clone() if id(tangent) in map(id, tangents) else tangent

    return on_tangents(level, compute)  # type: ignore[no-any-return]
