"""Building the objects of a pickle, with no calls but to what is known or allowed.

Python's own unpickler, even with a restricted `find_class`, lets a file set attributes on what it
names, and allocate any amount of memory with a few bytes.
"""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter, OrderedDict
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import IO, Any

import numpy as np

from wengert.serialization import _allowed, _known, _numpy
from wengert.serialization._allowed import ABSENT, is_allowed, stored_name
from wengert.serialization._checks import checked_key, expect, is_plain_attribute
from wengert.serialization._errors import Unreadable, refusal
from wengert.serialization._interpreter import Interpreter
from wengert.serialization._known import MAKERS, NAMES
from wengert.serialization._scanning import GETATTR, NEW, TYPE, Name, is_common, is_singleton, scan

_CONTAINERS: dict[type, tuple[type, ...]] = {
    list: (list,),
    set: (set,),
    dict: (dict, OrderedDict, Counter),
}


@dataclasses.dataclass
class _New:
    """The `__new__` of a class, and what `partial` has bound to it."""

    owner: str
    arguments: tuple[Any, ...] = ()
    keywords: Any = dataclasses.field(default_factory=dict)

    def make(self, more: tuple[Any, ...]) -> Any:
        kind, *arguments = self.arguments + more
        bases = [base for base in expect(kind, type).__mro__ if stored_name(base) == self.owner]
        return _known.new(kind, tuple(arguments), self.keywords, *bases[:1])


def _unbound(function: Any) -> Any:
    if type(function) is functools.partial:
        return function.func
    return (
        function.__func__ if type(function) is MethodType and not is_allowed(function) else function
    )


def _run_allowed(owner: Any, function: Any, *arguments: Any) -> Any:
    """A class that has changed since the file was written may fail, and the file is then whole."""
    try:
        return function(*arguments)
    except Exception as error:
        reason = f"{owner!r} failed on what it holds ({type(error).__name__}: {error!s:.200})"
        raise Unreadable(reason) from error


class Unpickler(Interpreter):
    def __init__(self, storage_for: Callable[[Any], Any], decode: Callable[[bytes], Any]) -> None:
        super().__init__(decode)
        self._storage_for = storage_for
        self._is_scanned = False
        # These two are by `id`, and keep the objects alive.
        self._made_by_allowed: dict[int, Any] = {}
        self._replaced: dict[int, tuple[Any, Any]] = {}

    def run(self, stream: IO[bytes]) -> Any:
        self._stream, self._start = stream, stream.tell()
        return super().run(stream)

    def _refuse_unknown_names(self) -> None:
        """All of them in one error, and before any code of an allowed class has run."""
        self._is_scanned, position = True, self._stream.tell()
        self._stream.seek(self._start)
        if names := scan(self._stream)[0]:
            raise refusal(names)
        self._stream.seek(position)

    def find(self, name: str) -> Any:
        if not (self._is_scanned or is_common(name)):
            self._refuse_unknown_names()
        if name in NAMES:
            return NAMES[name]
        if (found := _allowed.find(name)) is not ABSENT:
            return found
        # The scan has shown that it only leads to something else, as an outer class does.
        return _New(name.removesuffix(NEW)) if name.endswith(NEW) else Name(name)

    def recall(self, value: Any) -> Any:
        return self._replaced[id(value)][1] if id(value) in self._replaced else value

    def storage(self, reference: Any) -> Any:
        return self._storage_for(expect(reference, tuple))

    def call(self, function: Any, arguments: Any) -> Any:
        expect(arguments, tuple)
        if maker := MAKERS.get(id(function)):
            return maker(*arguments)
        if len(arguments) == 1 and type(arguments[0]) is _New:  # by `partial`
            return _New(arguments[0].owner)
        if type(function) is _New:
            return function.make(arguments)
        if type(function) is Name:
            if function.dotted == GETATTR:
                return self._attribute(*arguments)
            if function.dotted == TYPE and len(arguments) == 1 and is_singleton(arguments[0]):
                return type(arguments[0])
        if not is_allowed(callee := _unbound(function)):
            raise Unreadable(f"it calls a {type(function).__name__} that is not allowed")
        made = _run_allowed(callee, function, *arguments)
        if not isinstance(made, (type, FunctionType, ModuleType)):
            self._made_by_allowed[id(made)] = made
        return made

    def _attribute(self, owner: Any, name: Any) -> Any:
        """A nested class or a method. It must be allowed itself, for a method can do anything."""
        expect(name, str)
        if type(owner) is Name:
            return self.find(f"{owner.dotted}.{name}")
        if isinstance(owner, type):
            return self.find(f"{stored_name(owner)}.{name}")
        method = _allowed.find(dotted := f"{stored_name(type(owner))}.{name}")
        if method is ABSENT:
            raise refusal([dotted])
        return method.__get__(owner)

    def new(self, kind: Any, arguments: Any, keywords: Any) -> Any:
        if id(kind) in MAKERS:
            return self.call(kind, arguments)
        return _known.new(kind, arguments, keywords)

    def _is_of_allowed_class(self, target: Any) -> bool:
        return id(target) in self._made_by_allowed or is_allowed(type(target))

    def fill(self, target: Any, kind: type, items: list[Any]) -> Any:
        if type(target) not in _CONTAINERS[kind] and not self._is_of_allowed_class(target):
            raise Unreadable(f"it fills a {type(target).__name__} like a {kind.__name__}")
        if kind is dict:
            for key, value in zip(items[::2], items[1::2], strict=True):
                target[checked_key(key)] = value
        elif kind is set:
            target.update(map(checked_key, items))
        elif hasattr(type(target), "extend"):
            target.extend(items)
        else:
            for item in items:
                target.append(item)
        return target

    def build(self, target: Any, state: Any) -> Any:
        kind = type(target)
        set_state = getattr(kind, "__setstate__", None)
        if isinstance(target, np.dtype):
            finished = _numpy.finish_dtype(target, state)
            self._replaced[id(target)] = target, finished
            return finished
        if set_state is np.ndarray.__setstate__:
            _numpy.fill_array(target, state)
        elif kind is _New:
            _, arguments, keywords, _ = expect(state, tuple)
            target.arguments, target.keywords = expect(arguments, tuple), keywords or {}
        elif kind is OrderedDict:  # a state dict has its `_metadata`
            attributes = expect(state, dict).items()
            vars(target).update(item for item in attributes if is_plain_attribute(kind, *item))
        elif not self._is_of_allowed_class(target):
            raise Unreadable(f"it sets attributes on a {kind.__name__}")
        elif set_state is not None:
            _run_allowed(kind, target.__setstate__, state)
        else:
            attributes, slots = state if isinstance(state, tuple) else (state, {})
            if attributes:
                vars(target).update(expect(attributes, dict))
            for name, value in expect(slots, dict).items():
                object.__setattr__(target, name, value)
        return target
