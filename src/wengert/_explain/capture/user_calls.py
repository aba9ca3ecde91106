"""Which call of the user's a primitive belongs to. All that one call computes is one step."""

from __future__ import annotations

import inspect
from collections.abc import Container
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from wengert._control_flow import cond, scan, while_loop
from wengert._core.shapes import Array
from wengert._core.source_location import LIBRARY_ROOT, Site, SourceLine, declares
from wengert._core.sweep import Sweep
from wengert._explain.capture.names import Names
from wengert._explain.capture.tape import Entry
from wengert.integrate import odeint
from wengert.nn import Module, functional

_SWEEP = Sweep.run.__code__
_CONTROL_FLOW = {function.__code__ for function in (cond, odeint, scan, while_loop)}


class Constant(NamedTuple):
    """An argument that is no part of the graph. A tensor has a `value`, and perhaps no name."""

    name: str | None
    value: Array | None = None
    detached: Entry | None = None  # how it was computed from the graph's values


@dataclass(slots=True, eq=False)
class ControlCall:
    """One call of `scan` or its kin. It is drawn as a box."""

    name: str
    module: Module | None  # that it was called in


@dataclass(slots=True, eq=False, repr=False)
class UserCall:
    """Its arguments have entries in place of the tensors in the graph."""

    name: str  # empty where the library's frame does not tell
    caller: Site
    module: Module | None
    in_sweep: bool
    within: tuple[ControlCall, ...] = ()  # the outermost first
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    source: SourceLine | None = None  # in place of the site, for a formula
    result: Entry | None = None


def _calls_ops(frame: FrameType) -> bool:
    """The user's code does, and so does some of ours, whose variables mean nothing to a user."""
    if not frame.f_code.co_filename.startswith(LIBRARY_ROOT):
        return True
    return declares(frame.f_globals.get("__name__", ""), "_CALLS_OPS_AS_A_USER")


class Stack:
    """Follows the frames below `root`, and reads their variables whenever a new call begins."""

    def __init__(self, root: FrameType, names: Names) -> None:
        self._root = root
        self._names = names
        self._frames: list[FrameType] = []  # outermost first; kept, they outlive their calls
        self._modules: list[Module | None] = []
        self._within: list[tuple[ControlCall, ...]] = []
        self.library_frame: FrameType | None = None

    def advance(self, frame: FrameType | None) -> UserCall | None:
        """The call that `frame` is part of, or None if that is still the last one."""
        frames, called, in_sweep = self._walk(frame)
        if called is self.library_frame or called is None or not frames:
            return None
        self.library_frame = called
        self._move_to(frames)
        site = frames[-1].f_code, frames[-1].f_lasti
        return UserCall("", site, self._modules[-1], in_sweep, self._within[-1])

    def _walk(self, frame: FrameType | None) -> tuple[list[FrameType], FrameType | None, bool]:
        frames: list[FrameType] = []
        called, in_sweep = None, False
        while frame is not None:
            code = frame.f_code
            if code is _SWEEP:  # the user's code inside a sweep is part of that sweep
                frames, in_sweep = [], True
            if _calls_ops(frame):
                frames.append(frame)
            elif not frames:
                called = frame
            frame = None if frame is self._root else frame.f_back
        return frames[::-1], called, in_sweep

    def _move_to(self, frames: list[FrameType]) -> None:
        shared = 0
        for old, new in zip(self._frames, frames, strict=False):
            if old is not new:
                break
            shared += 1
        for depth in range(shared, len(self._frames)):
            self._read(self._frames[depth], depth)
        for depth in range(max(shared - 1, 0), len(frames)):
            self._read(frames[depth], depth)
        del self._modules[shared:], self._within[shared:]
        for frame in frames[shared:]:
            self._modules.append(self._module_in(frame))
            within = self._within[-1] if self._within else ()
            if frame.f_code in _CONTROL_FLOW:
                within += (ControlCall(frame.f_code.co_name, self._modules[-1]),)
            self._within.append(within)
        self._frames = frames

    def _read(self, frame: FrameType, depth: int) -> None:
        if not frame.f_code.co_filename.startswith(LIBRARY_ROOT):
            self._names.read(frame, depth)

    def _module_in(self, frame: FrameType) -> Module | None:
        if frame.f_code.co_name in ("forward", "__call__"):
            module = frame.f_locals.get("self")
            if isinstance(module, Module):
                self._names.meet(module)
                return module
        return self._modules[-1] if self._modules else None

    def search(self) -> None:
        """Read the latest frames once more, and look into their containers too."""
        for depth, frame in enumerate(self._frames or [self._root]):
            if not frame.f_code.co_filename.startswith(LIBRARY_ROOT):
                self._names.read(frame, depth)
                self._names.search(frame, depth)


def signature_of(frame: FrameType) -> tuple[str, list[Any], dict[str, Any]]:
    """The name of the function that runs in `frame`, and its arguments but for the defaults."""
    code, values = frame.f_code, frame.f_locals
    name = "" if "<" in code.co_qualname else code.co_name
    defaults = _defaults(code, frame.f_globals.get(code.co_name))

    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    count, by_position = code.co_argcount + code.co_kwonlyargcount, True
    for position, parameter in enumerate(code.co_varnames[:count]):
        value = values.get(parameter)
        if parameter == "_parts":  # of a wrapper that looks for `__torch_function__`
            continue
        if parameter in defaults and _is_default(value, defaults[parameter]):
            by_position = False
        elif position >= code.co_argcount or not by_position:
            kwargs[parameter] = value
        elif parameter in defaults and not hasattr(value, "requires_grad"):
            kwargs[parameter], by_position = value, False
        else:
            args.append(value)
    if code.co_flags & inspect.CO_VARARGS:
        rest, count = values.get(code.co_varnames[count], ()), count + 1
        args += rest if isinstance(rest, (tuple, list)) else [rest]
        # Modules pass `inplace` by position, and a wrapper's frame does not tell its default.
        if len(args) > 1 and args[-1] is False and "inplace" in _parameters_of(name):
            args.pop()
    if code.co_flags & inspect.CO_VARKEYWORDS:
        kwargs.update(values.get(code.co_varnames[count], {}))
    return name, args, kwargs


def _parameters_of(name: str) -> Container[str]:
    function = getattr(functional, name, None)
    return inspect.signature(function).parameters if inspect.isfunction(function) else ()


def _is_default(value: object, default: object) -> bool:
    simple = type(value) is type(default) and isinstance(value, (int, float, str))
    return value is default or (simple and value == default)


def _defaults(code: CodeType, function: Any) -> dict[str, Any]:
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if getattr(function, "__code__", None) is not code:
        return {}
    last_first = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(last_first, reversed(function.__defaults__ or ()), strict=False))
    return defaults | (function.__kwdefaults__ or {})
