"""Built-in functions in Python, which the tracer follows when they get more than plain data."""

from __future__ import annotations

import builtins
import collections
import functools
import itertools
import operator
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np

MISSING: Any = object()
POLYFILLS: dict[Any, Callable[..., Any]] = {}


def _replaces(function: object) -> Callable[[Any], Any]:
    return lambda polyfill: POLYFILLS.setdefault(function, polyfill)


def instantiate(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = cls.__new__(cls, *args, **kwargs)
    has_init = cls in type(made).__mro__ and type(made).__init__ is not object.__init__
    if has_init and (result := type(made).__init__(made, *args, **kwargs)) is not None:
        raise TypeError(f"__init__() should return None, not '{type(result).__name__}'")
    return made


def drain(iterator: Any) -> Generator[Any, None, Any]:
    while True:
        try:
            item = next(iterator)
        except StopIteration as end:
            return end.value
        yield item


def by_index(items: Any) -> Iterator[Any]:
    for index in itertools.count():
        try:
            item = items[index]
        except (IndexError, StopIteration):
            return
        yield item


def rows(items: Any, step: int = 1) -> Iterator[Any]:
    for index in range(len(items))[::step]:
        yield items[index]


def next_or(iterator: Any, default: Any) -> Any:
    try:
        return iterator.__next__()
    except StopIteration:
        return default


def until(function: Callable[[], Any], sentinel: Any) -> Iterator[Any]:
    while True:
        try:
            item = function()
        except StopIteration:
            return
        if sentinel is item or sentinel == item:
            return
        yield item


def contains(items: Iterable[Any], wanted: Any) -> bool:
    return any(item is wanted or item == wanted for item in items)


@_replaces(any)
def _any(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@_replaces(all)
def _all(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@_replaces(sum)
def _sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    """Python adds up floats more exactly than `+` does, so those are left to it."""
    if isinstance(start, (str, bytes)):
        sum((), start)  # it raises
    numbers: list[Any] | None = [] if type(start) is int or type(start) is float else None
    for item in items:
        if numbers is None:
            start = start + item
        elif type(item) is int or type(item) is float:
            numbers.append(item)
        else:
            start, numbers = sum(numbers, start) + item, None
    return start if numbers is None else sum([start, *numbers])


def _extreme(pick: Any, wins: Any, given: tuple[Any, ...], key: Any, default: Any) -> Any:
    best = best_key = MISSING
    for item in given[0] if len(given) == 1 else given:
        item_key = item if key is None else key(item)
        if best is MISSING:
            best, best_key = item, item_key
        elif key is None and type(item) is type(best) is float:
            best = best_key = pick(best, item)  # with no branch
        elif wins(item_key, best_key):
            best, best_key = item, item_key
    if best is MISSING:
        return pick(()) if default is MISSING else default
    return best


@_replaces(min)
def _min(*given: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _extreme(min, operator.lt, given, key, default)


@_replaces(max)
def _max(*given: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _extreme(max, operator.gt, given, key, default)


def sorting_order(keys: list[Any], reverse: bool) -> list[int]:
    return builtins.sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


@_replaces(sorted)
def _sorted(items: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(items)
    keys = items if key is None else [key(item) for item in items]
    return [items[index] for index in sorting_order(keys, reverse)]


def sort(items: list[Any], *, key: Any = None, reverse: bool = False) -> None:
    items[:] = sorted(items, key=key, reverse=reverse)


@_replaces(functools.reduce)
def _reduce(function: Any, items: Iterable[Any], /, initial: Any = MISSING) -> Any:
    for item in items:
        initial = item if initial is MISSING else function(initial, item)
    if initial is MISSING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial


@_replaces(collections._count_elements)  # type: ignore[attr-defined]
def _count_elements(counts: Any, items: Iterable[Any]) -> None:
    for item in items:
        counts[item] = counts.get(item, 0) + 1


@_replaces(itertools.compress)
def _compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    return (item for item, is_kept in zip(data, selectors, strict=False) if is_kept)


@_replaces(np.ndenumerate)
def _ndenumerate(arr: Any) -> Iterator[Any]:
    array = np.asarray(arr)
    return ((index, array[index]) for index in itertools.product(*map(range, array.shape)))


def error_text(error: BaseException) -> str:
    parts = error.args
    return str(parts[0] if len(parts) == 1 else parts or "")


def chained(iterables: Iterable[Any]) -> Iterator[Any]:
    for iterable in iterables:
        for item in iterable:  # noqa: UP028 (`yield from` would close it)
            yield item


@_replaces(itertools.chain)
def _chain(*iterables: Any) -> Iterator[Any]:
    return chained(iterables)


def from_keys(cls: Any, keys: Iterable[Any], value: Any = None) -> Any:
    made = cls()
    for key in keys:
        made[key] = value
    return made


def item_getter(keys: tuple[Any, ...], owner: Any) -> Any:
    found = tuple([owner[key] for key in keys])
    return found[0] if len(keys) == 1 else found


def attribute_getter(paths: tuple[str, ...], owner: Any) -> Any:
    found = tuple([functools.reduce(getattr, path.split("."), owner) for path in paths])
    return found[0] if len(paths) == 1 else found


def method_caller(parts: tuple[Any, ...], owner: Any) -> Any:
    return getattr(owner, parts[0])(*parts[1:])


def product(items: Iterable[Any], /, *, start: Any = 1) -> Any:
    return functools.reduce(operator.mul, items, start)
