"""The methods of compiled classes: above all those of lists, dicts, sets and their kin."""

from __future__ import annotations

import collections
import functools
import gc
import operator
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler.capture.sym_numbers import NOT_LIVE, is_in_graph, value_of
from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import LIVES, changes, plain
from wengert._compiler.guards.state import Container
from wengert._compiler.interpreter import operations
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import attributes, iteration, operators, polyfills, proxies, pure
from wengert._compiler.tracing.handlers import handles, opaque
from wengert._compiler.tracing.iteration import elements
from wengert._core.hooks import RemovableHandle

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

_DICTS = (*kinds.DICTS, collections.defaultdict)
_DICT_ITERS = [each.__iter__ for each in kinds.DICTS]
_SEQUENCES = (list, tuple, collections.deque)
_SETS = (set, frozenset)
_IMPURE_ARRAY_METHODS = ("dump", "resize", "setflags", "tofile", "__setstate__")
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
_ALLOCATORS = (dict, list, set, collections.deque, types.SimpleNamespace)
# A longer list that gets an item set is not read whole for that.
_SHORT = 64


def call_method(t: Tracer, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    cls, name, owner = method.__objclass__, method.__name__, args[0]
    if cls in kinds.ATOMS or cls is np.ndarray or issubclass(cls, np.generic):
        if name in _IMPURE_ARRAY_METHODS:
            raise opaque(method)
        if name == "join" and len(args) == 2:
            return t.nested(pure.evaluate, t, method, (owner, elements(t, args[1])), kwargs)
        if method is str.format and t.nesting:
            return _format(t, *args, **kwargs)
        return pure.evaluate(t, method, args, kwargs, exact=False)
    if not issubclass(type(owner), cls):
        raise opaque(method)
    if cls in _DICTS:
        return _of_dict(t, method, *args, **kwargs)
    if cls in _SEQUENCES:
        return _of_sequence(t, method, *args, **kwargs)
    if cls in _SETS or cls in iteration.VIEWS:
        return _of_set(t, method, *args)
    if cls is object:
        return _of_object(t, method, *args)
    if cls is types.MappingProxyType:
        return _of_mapping_proxy(t, method, *args)
    if method is slice.indices:
        return pure.evaluate(t, method, args, kwargs)
    if name in ("__or__", "__ror__", "__repr__") and cls in (type, types.UnionType):
        return t.real(method, *args)
    if iteration.is_new_iterator(t, owner):
        return t.nested(t.real, method, *args)
    if name == "__init__" and not t.is_outside(owner):
        if cls is types.SimpleNamespace:
            return _update(t, vars(owner), *args[1:], **kwargs)
        if issubclass(cls, BaseException):
            return t.real(method, owner, *map(plain, args[1:]))
    if name in ("__str__", "__repr__") and issubclass(cls, BaseException):
        if not t.is_outside(owner):
            return pure.on_own_constants(t, lambda _: method(owner), (owner.args,), kwargs)
        if method is BaseException.__str__:
            return t.apply(polyfills.error_text, (owner,), kwargs)
    if name == "__call__" and cls in (types.FunctionType, types.MethodType):
        return t.apply(owner, args[1:], kwargs)
    if name == "__call__" and cls in iteration.GETTERS:
        return iteration.call_getter(t, *args)
    if cls is np.ufunc and name != "at" and pure.is_pure(owner):
        return pure.call(t, functools.partial(method, owner), args[1:], kwargs)
    if cls is bytearray:
        return pure.on_own_constants(t, method, args, kwargs)
    raise opaque(method)


def _format(t: Tracer, text: Any, /, *args: Any, **kwargs: Any) -> Any:
    found = pure.try_evaluate(t, str.format, (text, *args), kwargs, exact=False)
    if found is not NOT_LIVE:
        return found
    named = {name: proxies.Proxy(t, each) for name, each in kwargs.items()}
    return t.real(str.format, plain(text), *proxies.items_of(t, args), **named)


def call_bound(t: Tracer, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A compiled function, which may be a method with its `self`."""
    owner, name = function.__self__, function.__name__
    if isinstance(owner, type):
        if name == "__new__":
            return _allocate(t, function, *args, **kwargs)
        if name == "fromkeys":
            return t.apply(polyfills.from_keys, (owner, *args), kwargs)
        if owner in kinds.ATOMS:
            return pure.evaluate(t, function, args, kwargs)
        if name == "from_iterable":
            return t.apply(polyfills.chained, args, kwargs)
    elif getattr(function, "__module__", None) in ("_heapq", "_bisect"):
        return pure.on_own_constants(t, function, args, kwargs)
    elif kinds.base_container(owner) or type(owner) in kinds.ATOMS:
        for cls in type(owner).__mro__:
            method = vars(cls).get(name)
            if type(method) in kinds.COMPILED_METHODS and method.__get__(owner, cls) == function:  # type: ignore[union-attr]
                if (variable := t.state.name_of(function)) is not None:
                    path, bind = t.state.path_of(function), t.source.constant(method.__get__)  # type: ignore[union-attr]
                    owner = t.state.read(f"{variable}.__self__", owner, path)
                    bound = f"{bind}({variable}.__self__, {t.source.constant(cls)})"
                    t.source.fail_if(f"{variable} != {bound}", path)
                return t.apply(method, (owner, *args), kwargs)
    raise opaque(function)


def _allocate(t: Tracer, new: Any, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    base = new.__self__
    if base is object:
        return t.real(new, cls, *args, **kwargs)  # which may refuse the arguments
    if base in (tuple, frozenset):
        items = elements(t, *args) if args else []
        return t.real(new, cls, items if base is tuple else _keys(t, items))
    if issubclass(base, BaseException):
        return t.real(new, cls, *map(plain, args))  # they become its `args`
    if base in _ALLOCATORS:
        return t.real(new, cls)
    raise opaque(cls)


def _mapping_behind(proxy: Any) -> Any:
    return gc.get_referents(proxy)[0]


@handles(types.MappingProxyType)
def _mapping_proxy(t: Tracer, mapping: Any) -> Any:
    return t.real(types.MappingProxyType, mapping)


def _of_mapping_proxy(t: Tracer, method: Any, table: Any, *args: Any) -> Any:
    cls, name = t.state.owners.get(id(table)), method.__name__
    if not isinstance(cls, type):
        mapping = _mapping_behind(table)
        if (variable := t.state.name_of(table)) is not None:
            text = f"{t.source.constant(_mapping_behind)}({variable})"
            mapping = t.state.read(text, mapping, t.state.path_of(table))
        if type(mapping) not in _DICTS or name not in _MAPPING_METHODS:
            raise opaque(method)
        return t.apply(getattr(type(mapping), name), (mapping, *args), NO_KEYWORDS)
    if name not in ("__getitem__", "__contains__", "get"):  # the dict of a class
        raise opaque(method)
    key = plain(args[0])
    found = t.state.own_member(cls, key)
    if name == "__contains__" or found is ABSENT:
        return t.real(method, table, key, *args[1:])
    return found


def _of_object(t: Tracer, method: Any, owner: Any, *args: Any) -> Any:
    match method.__name__:
        case "__init__" if not args:
            return None
        case "__eq__":
            return t.call(operator.is_, owner, *args) or NotImplemented
        case "__ne__":
            equal = t.call(attributes.special(t, owner, "__eq__"), *args)
            return equal if equal is NotImplemented else not operators.truth(t, equal)
        case "__lt__" | "__le__" | "__gt__" | "__ge__":
            return NotImplemented
        case "__hash__" if (name := t.state.name_of(owner)) is not None:
            text = f"{t.source.constant(method)}({name})"
            return t.state.read(text, method(owner), f"hash({t.state.path_of(owner)})")
        case "__str__":
            return t.apply(repr, (owner,), NO_KEYWORDS)
        case "__format__" if args == ("",):
            return t.apply(str, (owner,), NO_KEYWORDS)
    raise opaque(method)


@handles(list)
def _list(t: Tracer, items: Any = ()) -> list[Any]:
    return elements(t, items)


@handles(tuple)
def _tuple(t: Tracer, items: Any = ()) -> tuple[Any, ...]:
    return items if type(items) is tuple else tuple(elements(t, items))


@handles(set)
def _set(t: Tracer, items: Any = ()) -> set[Any]:
    return set(_keys(t, elements(t, items)))


def _lazily(t: Tracer, items: Any) -> Any:
    """For what takes items one by one, and must have added each before the next is made."""
    is_plain = type(items) in _SEQUENCES or t.is_outside(items)
    return elements(t, items) if is_plain else iteration.iterator(t, items)


def _keys(t: Tracer, items: list[Any]) -> list[Any]:
    return t.nested(list, map(t.state.key, items))  # type: ignore[no-any-return]


@handles(RemovableHandle.remove)
def _remove_hook(t: Tracer, handle: RemovableHandle) -> None:
    """A sweep reads a tensor's hooks for real, and so would miss a write that waits."""
    tables = t.state.contents(attributes.get(t, handle, "_tables"))
    if any(map(t.is_outside, tables)):
        raise opaque(RemovableHandle.remove)
    for table in tables:
        t.call(dict.pop, table, attributes.get(t, handle, "id"), None)


# Dicts


@handles(dict)
def _dict(t: Tracer, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
    made: dict[Any, Any] = {}
    _update(t, made, *args, **kwargs)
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
    _update(t, keywords, found)


def _update(t: Tracer, table: Any, other: Any = (), /, **more: Any) -> None:
    def store(pair: Any) -> None:
        _store(t, table, *t.call(operations.unpack, pair, 2, None))

    if issubclass(type(other), dict) and t.state.member(type(other), "__iter__") in _DICT_ITERS:
        pairs: Any = [*t.state.contents(other).items()]
    elif (keys := attributes.find(t, other, "keys")) is not ABSENT:
        pairs = [(key, t.call(operator.getitem, other, key)) for key in elements(t, t.call(keys))]
    else:
        t.nested(t.real, list, map(store, _lazily(t, other)))
        pairs = []
    for key, value in (*pairs, *more.items()):
        t.nested(_store, t, table, key, value)


def _is_live_key(known: Container | None, key: Any) -> bool:
    parts = key if type(key) is tuple else (key,)
    return known is not None and any(map(changes, parts))


def _lookup(t: Tracer, table: Any, key: Any) -> Any:
    known = t.state.container(table)
    if known and _is_live_key(known, key):
        if known.is_written or type(key) is tuple or is_in_graph(key):
            raise GraphBreak(f"it reads `{known.path}` under a key that keeps changing")
        t.state.note_whole_read(known)
        return t.state.fetch_item(known, key._value, key._variable, f"{known.path}[...]")
    return t.state.lookup(table, t.state.key(key))


def _store(t: Tracer, table: Any, key: Any, value: Any) -> None:
    known = t.state.container(table)
    if known and _is_live_key(known, key):
        t.state.append(known, (key, value))
    else:
        t.state.store(table, t.state.key(key), value)


def _of_dict(t: Tracer, method: Any, table: Any, /, *args: Any, **kwargs: Any) -> Any:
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
                return _update(t, table, *rest[1:], **kwargs)
        case ("update" | "__init__" | "__ior__", *_):
            if type(table) in _DICTS or method.__objclass__ is dict:  # or it calls `__setitem__`
                _update(t, table, *args, **kwargs)
                return table if name == "__ior__" else None
        case ("__len__",) if (known := state.container(table)) and not known.is_written:
            return _length(t, known)
        case ("copy" | "__or__", *others) if type(table) in kinds.DICTS:
            if not all(issubclass(type(each), dict) for each in others):
                return NotImplemented
            made = state.contents(table).copy()
            _update(t, made, *others)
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
            return _compare(t, method, table, other)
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


def _length(t: Tracer, known: Container) -> Any:
    """That on entry."""
    t.state.note_whole_read(known)
    count = len if type(known.value) is known.base else known.base.__len__
    text = f"{t.source.constant(count)}({known.name})"
    return t.state.read(text, count(known.value), f"len({known.path})")


# Lists, tuples and deques


def _of_sequence(t: Tracer, method: Any, items: Any, /, *args: Any, **kwargs: Any) -> Any:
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
            return _compare(t, method, items, other)
        case ("__eq__" | "__ne__" | "__lt__" | "__le__" | "__gt__" | "__ge__", other):
            is_alike = issubclass(type(other), cls)
            return _compare(t, method, items, other) if is_alike else NotImplemented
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
                _lazily(t, other),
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
            t.nested(t.real, list, map(add, _lazily(t, other)))
            return None if name == "extend" else known.value
        case ("pop",) if known.appended and is_list:
            if known.contents is not None:
                known.contents.pop()
            return known.appended.pop()
        case ("__len__",) if known.contents is None and (is_list or not known.appended):
            length = _length(t, known)
            return t.call(operator.add, length, len(known.appended)) if known.appended else length
        case ("__setitem__", key, value) if is_list and type(value_of(key)) is int:
            count = len(known.value)
            is_fixed = not (known.appended or _is_live_key(known, key))
            if is_fixed and count <= _SHORT and -count <= value_of(key) < count:
                state.contents(known.value)
                return state.store(known.value, plain(key) % count, value)
        case ("__getitem__", key) if known.contents is None and known.base is not tuple:
            return _item(t, known, key)
        case ("__getitem__", key) if _is_live_key(known, key) and not known.is_written:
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


def _compare(t: Tracer, method: Any, items: Any, other: Any) -> Any:
    """With another container, or with an item to look for."""
    if (found := pure.try_evaluate(t, method, (items, other), NO_KEYWORDS)) is not NOT_LIVE:
        return found
    is_search = method.__name__ in ("__contains__", "index", "count")
    given = proxies.Proxy(t, other) if is_search else proxies.items_of(t, other)
    return t.nested(t.real, method, proxies.items_of(t, items), given)


# Sets, and the views of dicts


def _of_set(t: Tracer, method: Any, items: Any, *args: Any) -> Any:
    name, known, state = method.__name__, t.state.container(items), t.state
    if method.__objclass__ in iteration.VIEWS:
        if known is not None:
            raise GraphBreak("it reads a view of a dict from outside")
        if name == "__contains__" and "keys" not in type(items).__name__:
            return t.apply(polyfills.contains, (list(items), *args), NO_KEYWORDS)
        if args and "keys" not in type(items).__name__:
            raise opaque(method)
    if known is not None and name == "__contains__" and known.contents is None:
        if _is_live_key(known, args[0]) and (type(args[0]) is tuple or is_in_graph(args[0])):
            raise opaque(method)
        key = args[0] if _is_live_key(known, args[0]) else state.key(args[0])
        text = key._variable if type(key) in LIVES else state.expression_of_key(key)
        if text:
            found = method(items, value_of(key))
            text = f"{t.source.constant(method)}({known.name}, {text})"
            return state.read(text, found, known.path)
    may_do_nothing = known is not None and name in ("add", "discard")
    if may_do_nothing and t.call(set.__contains__, items, *args) is (name == "add"):
        return None
    if known is not None and (name not in vars(frozenset) or name.startswith("__new")):
        raise opaque(method)  # it changes the set
    if name in ("__repr__", "__reduce__", "__hash__"):
        raise opaque(method)
    if name in ("add", "discard", "remove", "__contains__"):
        others = [state.key(each) for each in args]
    elif name.startswith("__") and name != "__init__":
        alike = (*_SETS, *iteration.VIEWS) if method.__objclass__ in iteration.VIEWS else _SETS
        if not all(issubclass(type(x), alike) for x in args):
            return NotImplemented
        others = [set(_keys(t, elements(t, each))) for each in args]
    else:
        others = [map(state.key, _lazily(t, each)) for each in args]
    return t.nested(t.real, method, state.contents(items), *others)
