"""The methods of sets, and of the views of dicts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from wengert._compiler.capture.sym_numbers import is_in_graph, value_of
from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards.live import LIVES
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import dicts, iteration, polyfills
from wengert._compiler.tracing.handlers import handles, opaque
from wengert._compiler.tracing.iteration import elements

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

CLASSES = (set, frozenset)


@handles(set)
def _set(t: Tracer, items: Any = ()) -> set[Any]:
    return set(as_keys(t, elements(t, items)))


def as_keys(t: Tracer, items: list[Any]) -> list[Any]:
    return t.nested(list, map(t.state.key, items))  # type: ignore[no-any-return]


def call_method(t: Tracer, method: Any, items: Any, *args: Any) -> Any:
    name, known, state = method.__name__, t.state.container(items), t.state
    if method.__objclass__ in iteration.VIEWS:
        if known is not None:
            raise GraphBreak("it reads a view of a dict from outside")
        if name == "__contains__" and "keys" not in type(items).__name__:
            return t.apply(polyfills.contains, (list(items), *args), NO_KEYWORDS)
        if args and "keys" not in type(items).__name__:
            raise opaque(method)
    if known is not None and name == "__contains__" and known.contents is None:
        if dicts.is_live_key(known, args[0]) and (type(args[0]) is tuple or is_in_graph(args[0])):
            raise opaque(method)
        key = args[0] if dicts.is_live_key(known, args[0]) else state.key(args[0])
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
        alike = (*CLASSES, *iteration.VIEWS) if method.__objclass__ in iteration.VIEWS else CLASSES
        if not all(issubclass(type(x), alike) for x in args):
            return NotImplemented
        others = [set(as_keys(t, elements(t, each))) for each in args]
    else:
        others = [map(state.key, iteration.lazily(t, each)) for each in args]
    return t.nested(t.real, method, state.contents(items), *others)
