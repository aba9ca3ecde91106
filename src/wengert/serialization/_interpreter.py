"""The stack machine that a pickle is a program for. Subclasses say what its names and calls do."""

from __future__ import annotations

import _compat_pickle
import abc
import pickletools
from collections.abc import Callable
from typing import IO, Any

from wengert.serialization._errors import Unreadable

_LITERAL_NAMES = """
    INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT NONE
    UNICODE BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8
"""
_LITERALS = frozenset(_LITERAL_NAMES.split())
_PUTS = frozenset(("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"))
_FRESH: dict[str, Callable[[], Any]] = {
    "NEWTRUE": lambda: True,
    "NEWFALSE": bool,
    "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list,
    "EMPTY_DICT": dict,
    "EMPTY_SET": set,
}


def _python3_name(module: str, name: str) -> str:
    """Protocols before 3 spell names as Python 2 did, such as `__builtin__.xrange` for `range`."""
    renamed = _compat_pickle.IMPORT_MAPPING.get(module, module), name
    return ".".join(_compat_pickle.NAME_MAPPING.get((module, name), renamed))


class Interpreter(abc.ABC):
    def __init__(self, decode: Callable[[bytes], Any] = bytes) -> None:
        """`decode` is for the strings of Python 2."""
        self._decode = decode
        self._protocol = 0
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    @abc.abstractmethod
    def find(self, name: str) -> Any:
        """What a dotted name stands for."""

    @abc.abstractmethod
    def recall(self, value: Any) -> Any:
        """What a further use of a value gives."""

    @abc.abstractmethod
    def storage(self, reference: Any) -> Any: ...

    @abc.abstractmethod
    def call(self, function: Any, arguments: Any) -> Any: ...

    @abc.abstractmethod
    def new(self, kind: Any, arguments: Any, keywords: Any) -> Any: ...

    @abc.abstractmethod
    def fill(self, target: Any, kind: type, items: list[Any]) -> Any:
        """Add items as to a list, a set or a dict, whose keys and values alternate."""

    @abc.abstractmethod
    def build(self, target: Any, state: Any) -> Any:
        """The target, once it has this state."""

    def run(self, stream: IO[bytes]) -> Any:
        stack, memo = self._stack, self._memo
        for opcode, argument, _ in pickletools.genops(stream):
            name = opcode.name
            if name in _LITERALS:
                stack.append(argument)
            elif name in _PUTS:
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif name == "MARK":
                self._marks.append(len(stack))
            elif name == "PROTO":
                self._protocol = argument  # type: ignore[assignment]
            elif name in ("POP", "POP_MARK"):
                self._take(1 if name == "POP" else None)
            elif name not in ("FRAME", "STOP"):
                stack.append(self._result(name, argument))
        return stack.pop()

    def _take(self, count: int | None = None) -> list[Any]:
        """The last `count` values, or those since the last mark."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise Unreadable("its pickle is malformed")
        taken, self._stack[start:] = self._stack[start:], []
        return taken

    def _fill(self, kind: type, count: int | None = None) -> Any:
        items = self._take(count)
        return self.fill(self._stack.pop(), kind, items)

    def _result(self, name: str, argument: Any) -> Any:
        match name:
            case "BINGET" | "LONG_BINGET" | "GET":
                return self.recall(self._memo[argument])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._take(int(name[5:]) if name[5:] else None))
            case "REDUCE":
                return self.call(*self._take(2))
            case "GLOBAL":
                parts = argument.split(" ", 1)
                return self.find(_python3_name(*parts) if self._protocol < 3 else ".".join(parts))
            case "STACK_GLOBAL":
                return self.find(".".join(self._take(2)))
            case "BINPERSID":
                return self.storage(self._stack.pop())
            case "APPEND" | "APPENDS":
                return self._fill(list, 1 if name == "APPEND" else None)
            case "SETITEM" | "SETITEMS":
                return self._fill(dict, 2 if name == "SETITEM" else None)
            case "ADDITEMS":
                return self._fill(set)
            case "FROZENSET":
                return frozenset(self.fill(set(), set, self._take()))
            case "NEWOBJ":
                kind, arguments = self._take(2)
                return self.new(kind, arguments, {})
            case "NEWOBJ_EX":
                return self.new(*self._take(3))
            case "BUILD":
                return self.build(*self._take(2))
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":
                return self._decode(argument.encode("latin1"))
        if name in _FRESH:
            return _FRESH[name]()
        raise Unreadable(f"it has the pickle instruction {name}, which is not read")
