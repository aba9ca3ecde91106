"""Public names for what private modules define, so that a pickle outlives a move of a file.

A pickle stores a function or a class as its `__module__` and `__qualname__`.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any


def define_all(package: str) -> list[str]:
    """Give `__all__` to a package that imports nothing but its public names."""
    namespace = vars(sys.modules[package])
    names = namespace["__all__"] = sorted(name for name in namespace if not name.startswith("_"))
    return names


def publish(package: str, *helpers: Any) -> None:
    """Make pickles name `package` for what it exports, unless that has a public module already.

    `helpers` are the private classes and functions that its results and instances hold.
    """
    namespace = vars(sys.modules[package])
    classes: set[type] = set()
    for name in namespace.get("__all__", namespace):
        value = namespace[name]
        if isinstance(value, type):
            classes.update(value.__mro__)
        elif isinstance(value, FunctionType) and value.__qualname__ == name and _is_private(value):
            value.__module__ = package
    for each in {*classes, *helpers}:
        if _is_private(each):
            _alias_module(package, each)
        prefix = f"{each.__qualname__}."
        for method in _functions(each):
            if method.__qualname__.startswith(prefix) and _is_private(method):
                method.__module__ = each.__module__


def publish_methods(name: str, cls: type) -> None:
    """Gather in a new module, `name`, the functions that modules attached to `cls` as methods."""
    module = sys.modules[name] = ModuleType(name)
    for base in cls.__mro__:
        for method in _functions(base):
            home = sys.modules[method.__module__]
            if home.__dict__.get(method.__qualname__) is method and _is_private(method):
                setattr(module, method.__qualname__, method)
                method.__module__ = name


def source_alias(package: str, name: str) -> str:
    """The public name of the module that defines the class or helper `name`."""
    return f"{package}.{name.lstrip('_')}_source"


def _alias_module(package: str, value: Any) -> None:
    # `inspect` and `typing` look for a class's source and annotations in the module that it names.
    # The package would not do, so the name is a second one for the module that defines it.
    alias = source_alias(package, value.__name__)
    sys.modules[alias] = sys.modules[value.__module__]
    line = vars(value).get("__firstlineno__")
    value.__module__ = alias
    if line is not None:  # Python 3.13 drops it when `__module__` is set
        value.__firstlineno__ = line


def _functions(owner: Any) -> list[FunctionType]:
    members = [it.__func__ if type(it) is staticmethod else it for it in vars(owner).values()]
    return [it for it in members if type(it) is FunctionType]


def _is_private(value: Any) -> bool:
    module = value.__module__ or ""
    return "._" in module and module.startswith("wengert.")


class OldModuleFinder:
    """The last finder in `sys.meta_path`. It supplies the modules that only old pickles name."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("wengert."):
            return None
        from wengert._support import old_names

        return old_names.module_spec(name)
