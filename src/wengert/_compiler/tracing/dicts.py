"""The methods of dicts, and of the proxies that stand before them."""

from __future__ import annotations

import collections
import operator
import types
from typing import TYPE_CHECKING, Any

from wengert._compiler.capture.sym_numbers import is_in_graph
from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import changes, plain
from wengert._compiler.guards.state import Container
from wengert._compiler.interpreter import operations
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import attributes, iteration, proxies
from wengert._compiler.tracing.handlers import handles, opaque
from wengert._compiler.tracing.iteration import elements

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

CLASSES = (*kinds.DICTS, collections.defaultdict)
_DICT_ITERS = [each.__iter__ for each in kinds.DICTS]
_MAPPING_METHODS = (
    "__contains__",
    "__getitem__",
    "__iter__",
    "__len__",
    "get",
    "items",
    "keys",
    "values",
)


@handles(dict)
def _dict(t: Tracer, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
    made: dict[Any, Any] = {}
    update(t, made, *args, **kwargs)
    return made


@handles(operations.build_map)
def _build_map(t: Tracer, items: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(map(t.state.key, items[::2]), items[1::2], strict=True))


@handles(operations.build_map_of_keys)
def _build_map_of_keys(t: Tracer, values: tuple[Any, ...], keys: tuple[Any, ...]) -> Any:
    return operations.build_map_of_keys(values, keys)


@handles(operations.merge_keywords)
def _merge_keywords(t: Tracer, keywords: dict[str, Any], more: Any) -> None:
    t.real(operations.merge_keywords, t.state.contents(keywords).copy(), found := _dict(t, more))
    update(t, keywords, found)


def update(t: Tracer, table: Any, other: Any = (), /, **more: Any) -> None:
    def store(pair: Any) -> None:
        _store(t, table, *t.call(operations.unpack, pair, 2, None))

    if issubclass(type(other), dict) and t.state.member(type(other), "__iter__") in _DICT_ITERS:
        pairs: Any = [*t.state.contents(other).items()]
    elif (keys := attributes.find(t, other, "keys")) is not ABSENT:
        pairs = [(key, t.call(operator.getitem, other, key)) for key in elements(t, t.call(keys))]
    else:
        t.nested(t.real, list, map(store, iteration.lazily(t, other)))
        pairs = []
    for key, value in (*pairs, *more.items()):
        t.nested(_store, t, table, key, value)


def is_live_key(known: Container | None, key: Any) -> bool:
    parts = key if type(key) is tuple else (key,)
    return known is not None and any(map(changes, parts))


def _lookup(t: Tracer, table: Any, key: Any) -> Any:
    known = t.state.container(table)
    if known and is_live_key(known, key):
        if known.is_written or type(key) is tuple or is_in_graph(key):
            raise GraphBreak(f"it reads `{known.path}` under a key that keeps changing")
        t.state.note_whole_read(known)
        return t.state.fetch_item(known, key._value, key._variable, f"{known.path}[...]")
    return t.state.lookup(table, t.state.key(key))


def _store(t: Tracer, table: Any, key: Any, value: Any) -> None:
    known = t.state.container(table)
    if known and is_live_key(known, key):
        t.state.append(known, (key, value))
    else:
        t.state.store(table, t.state.key(key), value)


def call_method(t: Tracer, method: Any, table: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, state = method.__name__, t.state
    match name, *args:
        case "__getitem__", key:
            if (found := _lookup(t, table, key)) is not ABSENT:
                return found
            if (missing := attributes.special(t, table, "__missing__")) is not ABSENT:
                return t.apply(missing, (key,), NO_KEYWORDS)
            raise t.expected(KeyError(plain(key)))
        case "__contains__", key:
            return _has_key(t, table, key)
        case ("__setitem__", key, value):
            return _store(t, table, key, value)
        case ("get" | "setdefault", key, *default) if not kwargs and len(default) < 2:
            if (found := _lookup(t, table, key)) is ABSENT:
                found = default[0] if default else None
                if name == "setdefault" and method.__objclass__ is dict:
                    _store(t, table, key, found)
                elif name == "setdefault":
                    t.call(operator.setitem, table, key, found)
            return found
        case ("pop" | "__delitem__", key, *default) if not kwargs and len(default) < 2:
            if (found := state.lookup(table, key := state.key(key))) is not ABSENT:
                state.store(table, key, ABSENT)
            elif not default:
                raise t.expected(KeyError(key))
            return None if name != "pop" else default[0] if found is ABSENT else found
        case "__missing__", key:
            if (factory := attributes.get(t, table, "default_factory")) is None:
                raise t.expected(KeyError(plain(key)))
            t.call(operator.setitem, table, key, found := t.call(factory))
            return found
        case ("__init__", *rest) if method.__objclass__ is collections.defaultdict:
            if not t.is_outside(table):
                t.real(method, table, *rest[:1])
                return update(t, table, *rest[1:], **kwargs)
        case ("update" | "__init__" | "__ior__", *_):
            if type(table) in CLASSES or method.__objclass__ is dict:  # or it calls `__setitem__`
                update(t, table, *args, **kwargs)
                return table if name == "__ior__" else None
        case ("__len__",) if (known := state.container(table)) and not known.is_written:
            return length(t, known)
        case ("copy" | "__or__", *others) if type(table) in kinds.DICTS:
            if not all(issubclass(type(each), dict) for each in others):
                return NotImplemented
            made = state.contents(table).copy()
            update(t, made, *others)
            return made
        case ("copy",) if type(table) is collections.defaultdict:
            factory = attributes.get(t, table, "default_factory")
            return collections.defaultdict(factory, state.contents(table))
        case ("keys" | "values" | "items" | "__iter__" | "__reversed__" | "__len__",):
            found = state.contents(table)
            return getattr(kinds.base_container(found), name)(found)
        case ("clear" | "popitem" | "move_to_end", *_) if not t.is_outside(table):
            state.attributes.clear()
            return t.real(method, table, *map(state.key, args), **kwargs)
        case ("__eq__" | "__ne__", other):
            if not issubclass(type(other), dict):
                return NotImplemented
            return proxies.compare(t, method, table, other)
    raise opaque(method)


def _has_key(t: Tracer, table: Any, key: Any) -> bool:
    known = t.state.container(table)
    is_unread = known and type(key) is str and key not in known.items and not known.appended
    if not (known and is_unread and dict.__contains__(table, key)):
        return _lookup(t, table, key) is not ABSENT
    t.state.note_whole_read(known)  # its value may never be read, and so gets no guard yet
    text = f"{t.source.constant(key)} in {known.name}"
    if type(table) not in kinds.DICTS:
        text = f"dict.__contains__({known.name}, {t.source.constant(key)})"
    known.presences[key] = t.source.fail_if(f"not {text}", known.path_of(key))
    return True


def length(t: Tracer, known: Container) -> Any:
    """That on entry."""
    t.state.note_whole_read(known)
    count = len if type(known.value) is known.base else known.base.__len__
    text = f"{t.source.constant(count)}({known.name})"
    return t.state.read(text, count(known.value), f"len({known.path})")


@handles(types.MappingProxyType)
def _mapping_proxy(t: Tracer, mapping: Any) -> Any:
    return t.real(types.MappingProxyType, mapping)


def call_proxy_method(t: Tracer, method: Any, table: Any, *args: Any) -> Any:
    cls, name = t.state.owners.get(id(table)), method.__name__
    if not isinstance(cls, type):
        mapping = kinds.mapping_behind(table)
        if (variable := t.state.name_of(table)) is not None:
            text = f"{t.source.constant(kinds.mapping_behind)}({variable})"
            mapping = t.state.read(text, mapping, t.state.path_of(table))
        if type(mapping) not in CLASSES or name not in _MAPPING_METHODS:
            raise opaque(method)
        return t.apply(getattr(type(mapping), name), (mapping, *args), NO_KEYWORDS)
    if name not in ("__getitem__", "__contains__", "get"):  # the dict of a class
        raise opaque(method)
    key = plain(args[0])
    found = t.state.own_member(cls, key)
    if name == "__contains__" or found is ABSENT:
        return t.real(method, table, key, *args[1:])
    return found
