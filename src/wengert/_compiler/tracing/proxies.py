"""Following the special methods that built-in code calls, such as `__lt__` in a sort.

The built-in runs for real, on proxies that hand each such call back to the tracer.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wengert._compiler.capture.sym_numbers import NOT_LIVE
from wengert._compiler.errors import MOVE_IT_OUT
from wengert._compiler.guards import kinds
from wengert._compiler.guards.live import plain
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import attributes, pure
from wengert._compiler.tracing.handlers import handles, opaque

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer


class Proxy:
    __slots__ = ("_proxied", "_tracer")

    def __init__(self, t: Tracer, value: Any) -> None:
        self._tracer, self._proxied = t, value

    def __eq__(self, other: Any) -> Any:
        """As a container compares its items."""
        return _is(self, other) or _equals(self, other)

    def __hash__(self) -> Any:
        t = self._tracer
        return plain(t.nested(attributes.call_special, t, self._proxied, "__hash__"))

    def __getattr__(self, name: str) -> Proxy:
        return Proxy(self._tracer, self._tracer.call(getattr, self._proxied, name))

    def __getitem__(self, key: Any) -> Proxy:
        return Proxy(self._tracer, self._tracer.call(operator.getitem, self._proxied, key))


def value_behind(value: Any) -> Any:
    return value._proxied if type(value) is Proxy else value


def _followed(function: Callable[..., Any], is_test: bool = False) -> Callable[..., Any]:
    def method(self: Proxy, *others: Any) -> Any:
        found = self._tracer.call(function, *map(value_behind, (self, *others)))
        return self._tracer.call(bool, found) if is_test else plain(found)

    return method


_is, _equals = _followed(operator.is_), _followed(operator.eq, is_test=True)
for _name in ("lt", "le", "gt", "ge"):
    setattr(Proxy, f"__{_name}__", _followed(getattr(operator, _name), is_test=True))
for _function in (repr, str, format, int, float, operator.index):
    setattr(Proxy, f"__{_function.__name__}__", _followed(_function))


def items_of(t: Tracer, container: Any) -> Any:
    """A container of its built-in class, with a proxy for each key and item."""
    base, found = kinds.base_container(container), t.state.contents(container)
    if base in kinds.DICTS:
        pairs = [(Proxy(t, key), Proxy(t, item)) for key, item in base.items(found)]
        return t.nested(t.real, base, pairs)
    return base([Proxy(t, item) for item in base.__iter__(found)])


def evaluate(
    t: Tracer,
    function: Any,
    args: tuple[Any, ...],
    proxies: Callable[[], Any],
    kwargs: dict[str, Any] = NO_KEYWORDS,
) -> Any:
    """A pure function of `args`, or else of what `proxies` gives in their place.

    That guards every outcome, so it is only for where a graph break would cost more.
    """
    found = pure.try_evaluate(t, function, args, kwargs, exact=False)
    if found is not NOT_LIVE:
        return found
    if t.can_break():
        raise opaque(function)
    named = {name: Proxy(t, each) for name, each in kwargs.items()}
    return t.nested(functools.partial(t.real, function, *proxies(), **named))


def compare(t: Tracer, method: Any, items: Any, other: Any) -> Any:
    """With another container, or with an item to look for."""
    if (found := pure.try_evaluate(t, method, (items, other), NO_KEYWORDS)) is not NOT_LIVE:
        return found
    is_search = method.__name__ in ("__contains__", "index", "count")
    given = Proxy(t, other) if is_search else items_of(t, other)
    return t.nested(t.real, method, items_of(t, items), given)


@handles(hash)
def _hash(t: Tracer, value: Any) -> Any:
    return evaluate(t, hash, (value,), lambda: [Proxy(t, value)])


def follow_key(t: Tracer, key: Any) -> None:
    """Guard all that its `__hash__` and `__eq__` read, so that a dict may call them for real."""
    state, since = t.state, t.state.stores
    code = t.nested(t.real, hash, Proxy(t, key))
    alike = state.keys_by_hash.setdefault(code, {})
    others = [each for each in alike.values() if each is not key]
    outcomes = [_equals(Proxy(t, each), key) for each in others]
    # The real calls must have no effects, and they miss any write that waits.
    is_pure = state.stores == since
    if not is_pure or hash(key) != code or outcomes != [bool(each == key) for each in others]:
        reason = f"it changes a {type(key).__name__} that it uses as a key"
        t.nested(t.graph_break, reason, MOVE_IT_OUT)
    alike[id(key)] = key
    state.key_parts |= {id(key), id(state.table_of(key) if type(key).__dictoffset__ else key)}
