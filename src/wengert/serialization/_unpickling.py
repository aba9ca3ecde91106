"""An interpreter for the data in a pickle.

Python's own, even with a restricted `find_class`, lets a file set attributes on what it names,
and allocate any amount of memory with a few bytes.
"""

from __future__ import annotations

import pickletools
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from wengert.serialization import _allowed
from wengert.serialization._allowed import checked_key
from wengert.serialization._errors import Unreadable

_LITERAL_NAMES = """
    INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT NONE STRING BINSTRING SHORT_BINSTRING
    UNICODE BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8
"""
_LITERALS = frozenset(_LITERAL_NAMES.split())
_FRESH: dict[str, Callable[[], Any]] = {
    "NEWTRUE": lambda: True,
    "NEWFALSE": bool,
    "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list,
    "EMPTY_DICT": dict,
    "EMPTY_SET": set,
}


class Unpickler:
    def __init__(self, persistent: Callable[[Any], Any]) -> None:
        self._persistent = persistent
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def load(self, stream: IO[bytes]) -> Any:
        for opcode, argument, _ in pickletools.genops(stream):
            name = opcode.name
            if name in _LITERALS:
                self._stack.append(argument)
            elif name in _FRESH:
                self._stack.append(_FRESH[name]())
            elif not (
                self._arranges(name, argument) or self._fills(name) or self._builds(name, argument)
            ):
                raise Unreadable(f"it has the pickle instruction {name}, which is not read")
        return self._stack.pop()

    def _take(self, count: int | None = None) -> list[Any]:
        """The last `count` values, or those since the last mark."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise Unreadable("its pickle is malformed")
        taken, self._stack[start:] = self._stack[start:], []
        return taken

    def _arranges(self, name: str, argument: Any) -> bool:
        stack = self._stack
        match name:
            case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._memo[argument])
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._take(int(name[5:]) if name[5:] else None)))
            case "POP" | "POP_MARK":
                self._take(1 if name == "POP" else None)
            case _:
                return name in ("PROTO", "FRAME", "STOP")
        return True

    def _container(self, kind: type) -> Any:
        target = self._stack[-1]
        if not isinstance(target, kind):
            raise Unreadable(
                f"it fills a {type(target).__name__} as if that were a {kind.__name__}"
            )
        return target

    def _fills(self, name: str) -> bool:
        match name:
            case "APPEND" | "APPENDS":
                items = self._take(1 if name == "APPEND" else None)
                self._container(list).extend(items)
            case "SETITEM" | "SETITEMS":
                items, target = self._take(2 if name == "SETITEM" else None), self._container(dict)
                for key, value in zip(items[::2], items[1::2], strict=True):
                    target[checked_key(key)] = value
            case "ADDITEMS":
                items = self._take()
                self._container(set).update(map(checked_key, items))
            case "FROZENSET":
                self._stack.append(frozenset(map(checked_key, self._take())))
            case "BUILD":
                state = self._stack.pop()
                _set_state(self._stack[-1], state)
            case _:
                return False
        return True

    def _builds(self, name: str, argument: Any) -> bool:
        match name:
            case "GLOBAL":
                built = _allowed.look_up(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                built = _allowed.look_up(*self._take(2))
            case "BINPERSID":
                built = self._persistent(self._stack.pop())
            case "REDUCE" | "NEWOBJ":
                built = _call(*self._take(2), only_allocate=name == "NEWOBJ")
            case _:
                return False
        self._stack.append(built)
        return True


def _call(maker: Any, arguments: Any, *, only_allocate: bool) -> Any:
    is_ours = any(maker is each for each in _allowed.MAKERS.values())
    if type(arguments) is not tuple or not (is_ours or _allowed.is_added(maker)):
        raise Unreadable(f"it calls a {type(maker).__name__}")
    return maker.__new__(maker, *arguments) if only_allocate and not is_ours else maker(*arguments)


def _set_state(target: Any, state: Any) -> None:
    if type(target) is np.ndarray:
        _allowed.fill_array(target, state)
    elif type(target) not in _allowed.TAKES_STATE and not _allowed.is_added(type(target)):
        raise Unreadable(f"it sets attributes on a {type(target).__name__}")
    elif hasattr(target, "__setstate__"):
        target.__setstate__(state)
    else:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        # A state dict has its `_metadata`. An attribute must not hide a method, such as `items`.
        for name, value in (attributes or {}).items():
            if not (type(target) in _allowed.TAKES_STATE and hasattr(type(target), name)):
                vars(target)[name] = value
        for name, value in slots.items() if _allowed.is_added(type(target)) else ():
            object.__setattr__(target, name, value)
