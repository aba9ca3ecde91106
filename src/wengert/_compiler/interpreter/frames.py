"""The interpreter's frames, and the real ones that stand for them in tracebacks and logs."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

from wengert._compiler.interpreter.bytecode import Program
from wengert._compiler.interpreter.operations import NULL
from wengert._core.source_location import LIBRARY_ROOT, Site

Trampoline = Callable[[Callable[..., Any], Sequence[Any], dict[str, Any]], Any]

_COMPILER_ROOT = os.path.join(LIBRARY_ROOT, "_compiler", "")


class CallPath:
    """A function, as called from one place in a caller, which is a call path too.

    It outlives a call, and so holds what recordings have found out about the function's steps.
    """

    def __init__(self, program: Program | None, caller: CallPath | None, called_at: int) -> None:
        self.program, self.caller, self.called_at = program, caller, called_at
        self.is_users = bool(program and not program.code.co_filename.startswith(LIBRARY_ROOT))
        self.opaque: dict[int, str] = {}  # the steps that always run as plain Python, and why
        self.specialized: set[int] = set()  # those that take no symbolic numbers
        self.gathers: set[int] = set()  # those that index by a copy, and not by a view
        self.ops = self.breaks = 0  # those that recordings have met in it, and in its callees
        self.has_graph = False  # whether one of those ops has made a node
        self.callees: dict[tuple[int, int], CallPath] = {}
        self.trampolines: dict[int, Any] = {}
        self.resumptions: dict[int, Any] = {}


class Frame:
    __slots__ = (
        *("at", "caller", "globals", "is_nested", "locals", "ops_before", "path", "program"),
        "stack",
    )

    def __init__(
        self, path: CallPath, table: dict[str, Any], slots: list[Any], caller: Frame | None
    ) -> None:
        assert path.program is not None
        self.path, self.program, self.caller = path, path.program, caller
        self.globals, self.locals = table, slots
        self.stack: list[Any] = []
        self.at = -1  # the step in progress
        self.is_nested = False  # whether a real frame lies between it and its callers
        self.ops_before = -1  # the tensor ops recorded when it began, if that was in this segment

    def trampoline(self) -> Trampoline:
        """It makes a call from a real frame with this one's file, name, globals and position."""
        found = self.path.trampolines.get(self.at)
        if found is None or found.__globals__ is not self.globals:
            code = _located(self.program.code, self.program.origins[max(self.at, 0)].positions)
            found = self.path.trampolines[self.at] = FunctionType(code, self.globals)
        return found

    def site(self) -> Site:
        """The user's line that is in progress."""
        frame = self.users()
        return frame.program.code, frame.program.origins[max(frame.at, 0)].offset

    def users(self) -> Frame:
        """The innermost frame, from this one outwards, that runs the user's code."""
        frame = self
        while not frame.path.is_users and frame.caller is not None:
            frame = frame.caller
        return frame


def call(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def call_through(
    trampolines: list[Trampoline], function: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """The traceback of an error starts at the last one, and gets the others as it unwinds."""
    for trampoline in reversed(trampolines):
        function, args, kwargs = trampoline, (function, args, kwargs), {}
    try:
        return function(*args)
    except BaseException as error:
        for _ in trampolines:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise


def _varint(number: int) -> Iterator[int]:
    while number >= 64:
        yield 64 | number & 63
        number >>= 6
    yield number


def _located(code: CodeType, positions: Any) -> CodeType:
    """The code of `call`, with every instruction at these positions of `code`."""
    line = positions.lineno or code.co_firstlineno
    columns = [0 if column is None else column + 1 for column in positions[2:]]
    fields = 0, (positions.end_lineno or line) - line, *columns
    entry = bytes([0xF0, *[byte for field in fields for byte in _varint(field)]])  # the long form
    return call.__code__.replace(
        co_filename=code.co_filename,
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=line,
        co_linetable=entry * (len(call.__code__.co_code) // 2),
    )


def hide_compiler_frames(error: BaseException) -> None:
    """They are emptied too, or they would keep the step's objects alive in a cycle with it."""
    entries, entry = [], error.__traceback__
    while entry is not None:
        code = entry.tb_frame.f_code
        if not (is_ours := code.co_filename.startswith(_COMPILER_ROOT)):
            entries.append(entry)
        is_trampoline = code.co_code == call.__code__.co_code
        if (is_ours or is_trampoline) and not code.co_flags & inspect.CO_GENERATOR:
            with contextlib.suppress(RuntimeError):  # it is still running
                entry.tb_frame.clear()
        entry = entry.tb_next
    for each in reversed(entries):  # relinked, since an entry with no line cannot be built anew
        each.tb_next, entry = entry, each
    error.__traceback__ = entry


def bind(program: Program, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any] | None:
    """The locals on entry, NULL where a default is needed; or None if the arguments do not fit."""
    code = program.code
    count, flags = code.co_argcount, code.co_flags
    named = place = count + code.co_kwonlyargcount
    slots = [*args[:count]]
    slots += [NULL] * (len(program.names) - len(slots))
    if flags & inspect.CO_VARARGS:
        slots[place] = tuple(args[count:])
        place += 1
    elif len(args) > count:
        return None
    if takes_any := flags & inspect.CO_VARKEYWORDS:
        slots[place] = {}
    for name, value in kwargs.items():
        if name in program.names[code.co_posonlyargcount : named]:
            slot = program.names.index(name)
            if slots[slot] is not NULL:
                return None
            slots[slot] = value
        elif takes_any:
            slots[place][name] = value
        else:
            return None
    return slots
