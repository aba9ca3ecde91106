"""Iterators, and the built-in functions that take or make them."""

from __future__ import annotations

import collections
import functools
import itertools
import math
import operator
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from wengert._compiler.capture.sym_numbers import NOT_LIVE
from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import DATA, SCALARS, changes, plain, type_of
from wengert._compiler.interpreter import operations
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import polyfills, pure
from wengert._compiler.tracing.attributes import call_special, special
from wengert._compiler.tracing.handlers import handles, opaque, refuse

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer


_DICTS: list[dict[Any, Any]] = [{}, collections.OrderedDict()]
_DICT_VIEWS: list[Any] = [view for x in _DICTS for view in (x.keys(), x.values(), x.items())]
VIEWS = frozenset(map(type, _DICT_VIEWS))
# They only move their arguments' items about. For each: how many arguments are iterables.
_MOVERS: dict[Any, int | None] = {
    **dict.fromkeys((zip, itertools.product, itertools.zip_longest)),
    **dict.fromkeys((enumerate, itertools.islice, itertools.pairwise, itertools.cycle), 1),
    **dict.fromkeys((itertools.combinations, itertools.permutations), 1),
    itertools.combinations_with_replacement: 1,
    **dict.fromkeys((itertools.count, itertools.repeat), 0),
}
_FILTERS = (filter, itertools.filterfalse, itertools.takewhile, itertools.dropwhile)
_CALLERS = (*_FILTERS, map, itertools.starmap, itertools.accumulate)
_EXAMPLES: list[Any] = [[], (), {}, set(), "", "é", b"", range(0), range(2**64), *_DICT_VIEWS]
_EXAMPLES.append(collections.deque())
_ITERATORS = frozenset(
    {type(iter(each)) for each in _EXAMPLES}
    | {type(reversed(each)) for each in _EXAMPLES if each != set()}
    | {*_MOVERS, *_CALLERS, types.GeneratorType, itertools.groupby}
    | {type(itertools.tee(())[0]), type(next(itertools.groupby(" "))[1])}
)


def is_new_iterator(t: Tracer, value: Any) -> bool:
    """Whether its items can be taken for real."""
    return type(value) in _ITERATORS and not t.is_outside(value)


@handles(iter)
def _iter(t: Tracer, value: Any, *sentinel: Any) -> Any:
    if sentinel:
        if t.can_break():  # the real one can outlive the segment
            raise opaque(iter)
        return t.apply(polyfills.until, (value, *sentinel), NO_KEYWORDS)
    if type(value) in _ITERATORS:
        return value
    if type(value) in SCALARS and not (changes(value) and type_of(value) is str):
        return t.real(iter, plain(value))
    if type(value) in DATA:
        return t.apply(polyfills.rows, (value,), NO_KEYWORDS)
    if (method := special(t, value, "__iter__")) is not ABSENT:
        return t.apply(method, (), NO_KEYWORDS)
    if t.state.member(type(value), "__getitem__") is ABSENT:
        raise opaque(iter)
    return t.apply(polyfills.by_index, (value,), NO_KEYWORDS)


def iterator(t: Tracer, value: Any) -> Iterator[Any]:
    """One that real code may advance, in a nested part of an operation."""
    found = t.call(iter, value)
    return found if is_new_iterator(t, found) else t.call(polyfills.drain, found)  # type: ignore[no-any-return]


def delegate(t: Tracer, items: Any) -> Iterator[Any]:
    """For `yield from`, which would pass `send`, `throw` and `close` on to it."""
    members = [t.state.member(type(items), name) for name in ("send", "throw", "close")]
    if type(items) is not types.GeneratorType and any(each is not ABSENT for each in members):
        t.nested(refuse, type(items))
    return iterator(t, items)


def elements(t: Tracer, value: Any, limit: int | None = None) -> list[Any]:
    if type(value) is tuple or type(value) is list:
        return list(t.state.contents(value))
    if type(value) in _ITERATORS and t.is_outside(value):
        raise GraphBreak("it advances an iterator from outside")
    return t.nested(t.real, list, itertools.islice(iterator(t, value), limit))  # type: ignore[no-any-return]


def lazily(t: Tracer, items: Any) -> Any:
    """For what takes items one by one, and must have added each before the next is made."""
    is_plain = type(items) in (list, tuple, collections.deque) or t.is_outside(items)
    return elements(t, items) if is_plain else iterator(t, items)


@handles(next)
def _next(t: Tracer, items: Any, *default: Any) -> Any:
    if is_new_iterator(t, items):
        return t.nested(t.real, next, items, *default)
    if type(t.state.member(type(items), "__next__")) is not types.FunctionType:
        raise GraphBreak("it advances an iterator from outside")
    if default:
        return t.apply(polyfills.next_or, (items, *default), NO_KEYWORDS)
    return call_special(t, items, "__next__")


def _mover(cls: Any, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    count = len(args) if _MOVERS[cls] is None else _MOVERS[cls]
    if any(type(each) in _ITERATORS and t.is_outside(each) for each in args):
        raise opaque(cls)
    kept = args[:1] if cls is itertools.repeat else [iterator(t, each) for each in args[:count]]
    options = {name: plain(each) for name, each in kwargs.items()}
    return t.nested(
        functools.partial(t.real, cls, **options), *kept, *map(plain, args[len(kept) :])
    )


@handles(reversed)
def _reversed(t: Tracer, value: Any) -> Any:
    if type(value) in SCALARS:
        return t.real(reversed, plain(value))
    if (method := special(t, value, "__reversed__")) is not ABSENT:
        return t.apply(method, (), NO_KEYWORDS)
    if type(value) is tuple:
        return reversed(t.state.contents(value))
    return t.apply(polyfills.rows, (value, -1), NO_KEYWORDS)


@handles(operations.unpack)
def _unpack(t: Tracer, value: Any, before: int, after: int | None) -> tuple[Any, ...]:
    items = elements(t, value, before + 1 if after is None else None)
    return t.real(operations.unpack, items, before, after)  # type: ignore[no-any-return]


def _polyfilled(function: Any, polyfill: Any, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    if function in (sum, min, max, any, all, math.prod) and kwargs.get("key") is None:
        found = pure.try_evaluate(t, function, args, kwargs)
        if found is not NOT_LIVE and (type(found) in DATA or function is sum):
            return found
    return t.apply(polyfill, args, kwargs)


GETTERS: dict[Any, Any] = {
    operator.itemgetter: polyfills.item_getter,
    operator.attrgetter: polyfills.attribute_getter,
    operator.methodcaller: polyfills.method_caller,
}


def _make_getter(cls: Any, t: Tracer, /, *keys: Any, **kwargs: Any) -> Any:
    if kwargs:
        raise opaque(cls)
    return t.real(cls, *(keys if cls is operator.itemgetter else (plain(keys[0]), *keys[1:])))


def call_getter(t: Tracer, getter: Any, owner: Any) -> Any:
    make, keys = getter.__reduce__()
    if t.is_outside(getter):
        t.state.constant(getter, "")
    if make is not type(getter) or (t.is_outside(getter) and not kinds.holds_atoms(keys)):
        raise opaque(getter)
    return t.apply(GETTERS[make], (keys, owner), NO_KEYWORDS)


def _with_function(cls: Any, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    """These call a function on items, and some ask for the truth of what it gives."""
    if cls is itertools.accumulate:
        given_function = args[1] if len(args) > 1 else kwargs.pop("func", None)
        args = operator.add if given_function is None else given_function, args[0]
    function, *iterables = args
    if any(type(each) in _ITERATORS and t.is_outside(each) for each in iterables):
        raise opaque(cls)

    def call(*items: Any) -> Any:
        items = tuple(elements(t, items[0])) if cls is itertools.starmap else items
        found = items[0] if function is None else t.call(function, *items)
        return t.call(bool, found) if cls in _FILTERS else found

    given = [iterator(t, each) for each in iterables]
    if cls is itertools.accumulate:
        return t.real(cls, *given, call, **kwargs)
    return t.real(map if cls is itertools.starmap else cls, call, *given, **kwargs)


@handles(itertools.tee)
def _tee(t: Tracer, items: Any, count: Any = 2) -> Any:
    return t.real(itertools.tee, iterator(t, items), plain(count))


@handles(itertools.groupby)
def _groupby(t: Tracer, iterable: Any, key: Any = None) -> Any:
    def key_of(item: Any) -> Any:
        return t.state.key(item if key is None else t.call(key, item))

    return itertools.groupby(iterator(t, iterable), key_of)


def _register() -> None:
    for cls in _MOVERS:
        handles(cls)(functools.partial(_mover, cls))
    for cls in _CALLERS:
        handles(cls)(functools.partial(_with_function, cls))
    for cls in GETTERS:
        handles(cls)(functools.partial(_make_getter, cls))
    for function, polyfill in (polyfills.POLYFILLS | {math.prod: polyfills.product}).items():
        handles(function)(functools.partial(_polyfilled, function, polyfill))


_register()
