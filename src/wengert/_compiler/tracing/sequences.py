"""The methods of lists, tuples and deques."""

from __future__ import annotations

import collections
import functools
import operator
from typing import TYPE_CHECKING, Any

from wengert._compiler.capture.sym_numbers import NOT_LIVE, is_in_graph, value_of
from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import LIVES, plain
from wengert._compiler.guards.state import Container
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import attributes, dicts, iteration, polyfills, proxies, pure
from wengert._compiler.tracing.handlers import handles, opaque
from wengert._compiler.tracing.iteration import elements

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

CLASSES = (list, tuple, collections.deque)
# A longer list that gets an item set is not read whole for that.
_SHORT = 64


@handles(list)
def _list(t: Tracer, items: Any = ()) -> list[Any]:
    return elements(t, items)


@handles(tuple)
def _tuple(t: Tracer, items: Any = ()) -> tuple[Any, ...]:
    return items if type(items) is tuple else tuple(elements(t, items))


def call_method(t: Tracer, method: Any, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, cls, known = method.__name__, method.__objclass__, t.state.container(items)
    if name in ("__getitem__", "__setitem__", "__delitem__", "pop", "insert") and args:
        args = _index(t, args[0]), *args[1:]
    if known is not None and (found := _of_outside(t, known, name, args)) is not NOT_LIVE:
        return found
    match name, *args:
        case ("__getitem__", key):
            return t.real(method, t.state.contents(items), _plain_index(key))
        case ("copy",) if type(items) is collections.deque:
            return cls(t.state.contents(items), plain(attributes.get(t, items, "maxlen")))
        case ("__hash__",):
            return proxies.evaluate(t, method, (items,), lambda: [proxies.items_of(t, items)])
        case ("__len__" | "__iter__" | "__reversed__" | "copy",) if (
            cls is not collections.deque or name != "copy"
        ):
            return method(t.state.contents(items))
        case ("__add__", other) if cls is not collections.deque:
            if not issubclass(type(other), cls):
                return NotImplemented
            return cls([*t.state.contents(items), *t.state.contents(other)])
        case ("__mul__" | "__rmul__", count) if cls is not collections.deque:
            if t.state.member(type(value_of(count)), "__index__") is ABSENT:
                return NotImplemented
            return t.real(method, t.state.contents(items), plain(_index(t, count)))
        case ("__contains__" | "index" | "count", other):
            return proxies.compare(t, method, items, other)
        case ("__eq__" | "__ne__" | "__lt__" | "__le__" | "__gt__" | "__ge__", other):
            is_alike = issubclass(type(other), cls)
            return proxies.compare(t, method, items, other) if is_alike else NotImplemented
        case ("remove", other) if known is None:
            kept = proxies.items_of(t, items)
            t.nested(t.real, method, kept, proxies.Proxy(t, other))
            cls.clear(items)
            return cls.extend(items, map(proxies.value_behind, kept))
        case ("sort",) if known is None:
            return t.apply(polyfills.sort, (items,), kwargs)
        case ("extend" | "__iadd__" | "extendleft" | "__init__", other, *rest) if known is None:
            options = {key: plain(value) for key, value in kwargs.items()}
            return t.nested(
                functools.partial(t.real, method, **options),
                items,
                iteration.lazily(t, other),
                *map(plain, rest),
            )
        case ("__setitem__", key, value) if known is None:
            value = elements(t, value) if type(key) is slice else value
            return t.real(method, items, _plain_index(key), value)
        case ("append" | "appendleft", item) if known is None:
            return method(items, item)
        case ("insert", index, item) if known is None:
            return t.real(method, items, plain(index), item)
        case ("pop" | "popleft" | "clear" | "reverse" | "rotate" | "__delitem__" | "__init__", *_):
            if known is None:
                options = {key: plain(value) for key, value in kwargs.items()}
                return t.real(method, items, *map(_plain_index, args), **options)
    return pure.on_own_constants(t, method, (items, *args), kwargs)


def _index(t: Tracer, key: Any) -> Any:
    if type(key) is slice:
        return slice(*[_index(t, each) for each in (key.start, key.stop, key.step)])
    is_plain = type(key) in kinds.ATOMS or type(key) in LIVES
    return key if is_plain else t.call(operator.index, key)


def _plain_index(key: Any) -> Any:
    return slice(*map(plain, (key.start, key.stop, key.step))) if type(key) is slice else plain(key)


def _of_outside(t: Tracer, known: Container, name: str, args: tuple[Any, ...]) -> Any:
    """What needs only a part of an outside sequence; or NOT_LIVE."""
    state, is_list = t.state, known.base is list
    match name, *args:
        case ("append", item):
            return state.append(known, item)
        case ("extend" | "__iadd__", other):
            add = functools.partial(state.append, known)
            t.nested(t.real, list, map(add, iteration.lazily(t, other)))
            return None if name == "extend" else known.value
        case ("pop",) if known.appended and is_list:
            if known.contents is not None:
                known.contents.pop()
            return known.appended.pop()
        case ("__len__",) if known.contents is None and (is_list or not known.appended):
            length = dicts.length(t, known)
            return t.call(operator.add, length, len(known.appended)) if known.appended else length
        case ("__setitem__", key, value) if is_list and type(value_of(key)) is int:
            count = len(known.value)
            is_fixed = not (known.appended or dicts.is_live_key(known, key))
            if is_fixed and count <= _SHORT and -count <= value_of(key) < count:
                state.contents(known.value)
                return state.store(known.value, plain(key) % count, value)
        case ("__getitem__", key) if known.contents is None and known.base is not tuple:
            return _item(t, known, key)
        case ("__getitem__", key) if dicts.is_live_key(known, key) and not known.is_written:
            return _item(t, known, key)
    return NOT_LIVE


def _item(t: Tracer, known: Container, key: Any) -> Any:
    if known.appended:
        if known.base is not list or type(value_of(key)) is not int or plain(key) >= 0:
            raise GraphBreak(f"it reads `{known.path}`, which it has added to")
        if -plain(key) <= len(known.appended):
            return known.appended[plain(key)]
        key = plain(key) + len(known.appended)
    given = pure.Arguments(t, (key,), NO_KEYWORDS, exact=True)
    if any(map(is_in_graph, given.lives)):
        raise GraphBreak(f"it indexes `{known.path}` with a tensor's value")
    getter = known.base.__getitem__
    try:
        value = getter(known.value, *given.args)
    except (IndexError, TypeError):
        if known.appended:
            raise opaque(getter) from None
        return NOT_LIVE
    path = known.path_of(key)
    return t.state.read(f"{t.source.constant(getter)}({known.name}, {given.text()})", value, path)
