"""The classes and functions that the user has allowed a checkpoint to name."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import inspect
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import FunctionType, SimpleNamespace
from typing import Any

from wengert._core.tensor import Tensor
from wengert._ops import public
from wengert._support import old_names
from wengert.nn import Module, functional

_BIT_GENERATOR = (
    "numpy.random._pickle.__bit_generator_ctor",
    "numpy.random.bit_generator.SeedSequence",
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
    "numpy.random._mt19937.MT19937",
    "numpy.random._pcg64.PCG64",
    "numpy.random._pcg64.PCG64DXSM",
    "numpy.random._philox.Philox",
    "numpy.random._sfc64.SFC64",
)
# Classes whose pickles name private helpers, which are allowed with them. The first is the one
# that makes the instance.
HELPERS = {
    "array.array": ("array._array_reconstructor",),
    "re.Pattern": ("re._compile",),
    "zoneinfo.ZoneInfo": ("zoneinfo.ZoneInfo._unpickle",),
    "numpy.ma.MaskedArray": ("numpy.ma.core._mareconstruct",),
    "numpy.random.Generator": ("numpy.random._pickle.__generator_ctor", *_BIT_GENERATOR),
    "numpy.random.RandomState": ("numpy.random._pickle.__randomstate_ctor", *_BIT_GENERATOR),
    "numpy.random.SeedSequence": ("numpy.random.bit_generator.__pyx_unpickle_SeedSequence",),
    **dict.fromkeys(_BIT_GENERATOR[3:], _BIT_GENERATOR),
}
ABSENT: Any = object()
_allows_models = ContextVar("allows_models", default=False)
_added: dict[str, Any] = {}
_helpers: dict[str, Any] = {}
_GUARDED_GLOBALS = ("_added", "_helpers")


def stored_name(thing: Any) -> str:
    """The dotted name under which a pickle holds a class or a function."""
    if isinstance(owner := getattr(thing, "__self__", None), type):  # a class method
        return f"{stored_name(owner)}.{thing.__name__}"
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", None)
    if name is None:
        raise TypeError(f"expected a class, a function or a dotted name, not {thing!r}")
    module = getattr(getattr(thing, "__objclass__", thing), "__module__", None)
    return f"{module}.{name}"


def _imported(name: str) -> Any:
    """What a dotted name stands for, if that is found without importing or running anything."""
    package, *path = name.split(".")
    found = sys.modules.get(package, ABSENT)
    for depth, part in enumerate(path, 2):
        module = sys.modules.get(".".join([package, *path][:depth]), ABSENT)
        found = inspect.getattr_static(found, part, module)
        if found is ABSENT:
            break
    return found


def find(name: str) -> Any:
    """What the user has allowed under this name or another of its names, or else `ABSENT`."""
    for table in (_added, _helpers):
        if name in table:
            return table[name]
    if is_allowed(found := _imported(name)):
        return found
    owner, _, member = name.rpartition(".")
    if isinstance(kind := _imported(owner), enum.EnumType) and is_allowed(kind):
        return kind.__members__.get(member, ABSENT)
    moved = old_names.find_dotted(name)
    return moved if moved is not None and is_allowed(moved) else ABSENT


def _is_part_of_a_model(thing: object) -> bool:
    if isinstance(thing, type):
        is_record = dataclasses.is_dataclass(thing) or thing in (Namespace, SimpleNamespace)
        return is_record or issubclass(thing, (Module, Tensor, enum.Enum, functools.partial))
    name = thing.__name__ if type(thing) is FunctionType else ""
    is_op = hasattr(Tensor, name) and thing is getattr(public, name, None)
    return is_op or thing is getattr(functional, name, ABSENT)


@contextlib.contextmanager
def allowing_models(allows: bool = True) -> Iterator[None]:
    """A block that allows the modules that the program has defined, and what they commonly hold."""
    token = _allows_models.set(allows)
    try:
        yield
    finally:
        _allows_models.reset(token)


def is_allowed(thing: object) -> bool:
    if _allows_models.get() and _is_part_of_a_model(thing):
        return True
    return any(thing is each for table in (_added, _helpers) for each in table.values())


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions, with arguments from the file.

    An item may be a dotted name such as "argparse.Namespace", which is imported. It may also be a
    pair, whose second part is the dotted name that the file uses.
    """
    if isinstance(safe_globals, (str, type)):
        raise TypeError(f"add_safe_globals() takes a list: pass [{safe_globals!r}]")
    for item in safe_globals:
        if isinstance(item, str):
            thing, name = pkgutil.resolve_name(item), item
        else:
            thing, name = item if isinstance(item, tuple) else (item, stored_name(item))
        _added[name] = thing
        for owner, helpers in HELPERS.items():
            if _imported(owner) is thing:
                _helpers.update({helper: pkgutil.resolve_name(helper) for helper in helpers})


def get_safe_globals() -> list[Any]:
    """What has been allowed with `add_safe_globals`."""
    return list(_added.values())


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _added.clear()
    _helpers.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals`, for a `with` block."""
    added, helpers = dict(_added), dict(_helpers)
    try:
        add_safe_globals(safe_globals)
        yield
    finally:
        clear_safe_globals()
        _added.update(added)
        _helpers.update(helpers)
