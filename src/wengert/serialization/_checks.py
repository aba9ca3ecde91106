"""What `load` refuses in values that need no allowing. `save` asks the same, so as to warn."""

from __future__ import annotations

from typing import Any, TypeVar

from wengert.serialization._errors import Unreadable

_MAX_KEY_DEPTH = 1000
_MAX_KEY_PARTS = 100_000

T = TypeVar("T")


def expect(value: Any, kind: type[T] | tuple[type[T], ...]) -> T:
    """Duck typing would let a file supply the methods, or an endless tensor with a stride of 0."""
    if not isinstance(value, kind):
        raise Unreadable(f"it is corrupted: it has a {type(value).__name__} in the wrong place")
    return value


def checked_key(key: Any) -> Any:
    """Hashing a tuple recurses without a limit, and visits shared parts again and again."""
    if not isinstance(key, (tuple, slice)):
        return key
    level, count = [key], 0
    for _ in range(_MAX_KEY_DEPTH):
        groups = [(it.start, it.stop, it.step) if type(it) is slice else it for it in level]
        if (count := count + sum(map(len, groups))) > _MAX_KEY_PARTS:
            raise Unreadable(f"a key has more than {_MAX_KEY_PARTS:,} parts")
        level = [part for group in groups for part in group if isinstance(part, (tuple, slice))]
        if not level:
            return key
    raise Unreadable(f"a key has more than {_MAX_KEY_DEPTH:,} levels")


def is_plain_attribute(kind: type, name: Any, value: object) -> bool:
    """Whether a file may set this on a tensor or a state dict.

    It may not replace a method or the engine's own state, nor make up a protocol such as
    `__array_interface__`, which hands NumPy an address.
    """
    if type(name) is not str or name.startswith("__array"):
        return False
    return not (hasattr(kind, name) and (name.startswith("_") or callable(value)))
