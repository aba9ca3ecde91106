"""Whether a function has changed Python state, which the staged body of a loop must not."""

from __future__ import annotations

import gc
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import LIVES
from wengert._compiler.guards.state import OutsideState
from wengert._core.state import tick
from wengert._core.tensor import Tensor

_LEAVES = (type, types.ModuleType, types.CodeType, types.BuiltinFunctionType, Tensor)


def watch(state: OutsideState, function: Any) -> Callable[[], bool]:
    """Stores to outside objects are noted as they happen. The step's own objects are compared."""
    started, watched = tick(), _own_objects(state, function)
    before = list(map(_contents, watched))

    def has_changed() -> bool:
        if state.last_write > started:
            return True
        return any(not _is_same(old, _contents(x)) for old, x in zip(before, watched, strict=True))

    return has_changed


def _own_objects(state: OutsideState, function: Any) -> list[Any]:
    """Those that the function can reach, also by way of what the step has stored outside."""
    pending = [function, *[state.fields[key] for key in state.stored_fields]]
    for container in state.containers.values():
        if container.is_written:
            pending += [*container.items.values(), *container.appended]
    found: dict[int, Any] = {}
    while pending:
        value = pending.pop()
        kind = type(value)
        if id(value) in found or kind in kinds.ATOMS or kind in LIVES or issubclass(kind, _LEAVES):
            continue
        if state.name_of(value) is None and not kinds.is_constant(value):
            found[id(value)] = value
            pending += _parts(value)
    return list(found.values())


def _parts(value: Any) -> list[Any]:
    if type(value) is types.FunctionType:
        return [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__]
    if isinstance(value, Iterator):  # a generator leads into the compiler's own objects
        return []
    # Reading an object's `__dict__` for the first time would change what it refers to.
    table = [vars(value)] if type(value).__dictoffset__ else []
    return [*table, *gc.get_referents(value)]


def _contents(value: Any) -> tuple[list[Any], object]:
    """The objects that it holds, and the rest of its state."""
    if isinstance(value, np.ndarray):
        return [], value.tobytes()
    if isinstance(value, Iterator):  # one that does not tell its length counts as changed
        left = operator.length_hint(value, -1)
        return [], object() if left < 0 else left
    return _parts(value), list(value) if isinstance(value, dict) else None


def _is_same(old: tuple[list[Any], object], new: tuple[list[Any], object]) -> bool:
    return (
        len(old[0]) == len(new[0]) and all(map(operator.is_, old[0], new[0])) and old[1] == new[1]
    )
