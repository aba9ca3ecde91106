"""What instructions do, as functions, where Python has none for it."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable, Iterable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

NULL = object()  # an empty place on the stack or among the locals
DONE = object()  # what an exhausted iterator gives, or a lookup that finds nothing

_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22  # among a class's `__flags__`


def builtins_of(table: dict[str, Any]) -> dict[str, Any]:
    found = table.get("__builtins__", builtins)
    return vars(found) if isinstance(found, ModuleType) else found


def load_global(table: dict[str, Any], name: str) -> Any:
    for scope in (table, builtins_of(table)):
        if name in scope:
            return scope[name]
    raise NameError(f"name '{name}' is not defined", name=name)


def load_name(namespace: dict[str, Any], table: dict[str, Any], name: str) -> Any:
    return namespace[name] if name in namespace else load_global(table, name)


def load_name_or_cell(namespace: dict[str, Any], cell: CellType, name: str) -> Any:
    return namespace[name] if name in namespace else load_cell(cell, name)


def make_cell(value: object) -> CellType:
    return CellType() if value is NULL else CellType(value)


def load_cell(cell: CellType, name: str) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        pass
    reason = "where it is not associated with a value in enclosing scope"
    raise NameError(f"cannot access free variable '{name}' {reason}", name=name)


def store_cell(value: object, cell: CellType) -> None:
    if value is NULL:
        del cell.cell_contents
    else:
        cell.cell_contents = value


def unbound_local(name: str) -> UnboundLocalError:
    reason = "where it is not associated with a value"
    return UnboundLocalError(f"cannot access local variable '{name}' {reason}")


def special_method(owner: object, name: str) -> Any:
    for cls in type(owner).__mro__:
        if name in vars(cls):
            bind = getattr(type(member := vars(cls)[name]), "__get__", None)
            return member if bind is None else bind(member, owner, type(owner))
    kind = type(owner).__name__
    raise TypeError(f"'{kind}' object does not support the context manager protocol")


def make_function(
    parts: tuple[Any, ...], code: CodeType, table: dict[str, Any], names: tuple[str, ...]
) -> FunctionType:
    given = dict(zip(names, parts, strict=True))
    function = FunctionType(code, table, closure=given.pop("__closure__", None))
    for name, value in given.items():
        is_flat = name == "__annotations__" and isinstance(value, tuple)
        setattr(function, name, build_map(value) if is_flat else value)
    return function


def build_map(items: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(items[::2], items[1::2], strict=True))


def build_map_of_keys(values: tuple[Any, ...], keys: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def merge_keywords(keywords: dict[str, Any], more: Any) -> None:
    for name in more.keys():  # noqa: SIM118 (a mapping need not be iterable)
        if name in keywords:
            raise TypeError(f"got multiple values for keyword argument '{name}'")
        keywords[name] = more[name]


def concatenate(*parts: str) -> str:
    return "".join(parts)


@functools.cache
def _unpacker(before: int, after: int | None) -> Callable[[Any], tuple[Any, ...]]:
    names = [f"v{number}, " for number in range(before + (0 if after is None else after + 1))]
    targets = "".join("*" * (n == before) + name for n, name in enumerate(names))
    scope: dict[str, Any] = {}
    text = f"def unpack(items):\n [{targets}] = items\n return ({''.join(names)})"
    exec(compile(text, __file__ + ":unpack", "exec"), scope)
    return scope["unpack"]  # type: ignore[no-any-return]


def unpack(items: Iterable[Any], before: int, after: int | None) -> tuple[Any, ...]:
    """The values of the targets. Unless `after` is None, one of them has a star."""
    return _unpacker(before, after)(items)


def import_name(level: int, names: tuple[str, ...] | None, table: dict[str, Any], name: str) -> Any:
    return __import__(name, table, None, names, level)


def import_from(module: ModuleType, name: str) -> Any:
    found = getattr(module, name, DONE)
    if found is DONE:
        found = sys.modules.get(f"{module.__name__}.{name}", DONE)
    if found is DONE:
        raise ImportError(f"cannot import name '{name}' from '{module.__name__}'")
    return found


def throw(error: Any, *cause: Any) -> None:
    if cause:
        raise error from cause[0]
    raise error


def exit_arguments(error: BaseException) -> tuple[Any, ...]:
    return error.__traceback__, error, type(error)


def is_sequence(subject: object) -> bool:
    return bool(type(subject).__flags__ & _SEQUENCE)


def is_mapping(subject: object) -> bool:
    return bool(type(subject).__flags__ & _MAPPING)


def match_keys(subject: Any, keys: tuple[Any, ...]) -> tuple[Any, ...] | None:
    values = []
    for key in keys:
        values.append(subject.get(key, DONE))
        if values[-1] is DONE:
            return None
    return tuple(values)


def match_class(subject: object, cls: Any, names: tuple[str, ...], count: int) -> Any:
    if not isinstance(subject, cls):
        return None
    values: list[object] = []
    positional = getattr(cls, "__match_args__", None) if count else ()
    if positional is None and count == 1 and cls.__flags__ & _MATCHES_ITSELF:
        values.append(subject)
    elif len(positional or ()) < count:
        raise TypeError(f"{cls.__name__}() accepts fewer than {count} positional sub-patterns")
    for name in (*(positional or ())[:count], *names):
        values.append(getattr(subject, name, DONE))
        if values[-1] is DONE:
            return None
    return tuple(values)
