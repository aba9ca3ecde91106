"""Public names for what private modules define, so that a pickle outlives a move of a file.

A pickle stores a function or a class as its `__module__` and `__qualname__`.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import FunctionType
from typing import Any

from wengert._support.module_paths import add_paths

# The package's name in text such as `wengert.float32`. `install_as_torch` changes it.
shown_name = "wengert"
_true_paths: dict[type, str] = {}


def disguise(cls: type, module: str) -> None:
    """Make `cls` claim to be from another module."""
    _true_paths[cls] = f"{cls.__module__}:{cls.__qualname__}"
    cls.__module__ = module


def picklable(cls: type) -> object:
    """What to pickle for `cls`, so that a program in which it has no disguise finds it too."""
    return _ByPath(_true_paths[cls]) if cls in _true_paths else cls


def true_module(cls: type) -> str:
    return _true_paths[cls].partition(":")[0] if cls in _true_paths else cls.__module__


class _ByPath:
    def __init__(self, path: str) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        import pkgutil

        return pkgutil.resolve_name, (self.path,)


def define_all(package: str) -> list[str]:
    """Give `__all__` to a package that imports nothing but its public names."""
    namespace = vars(sys.modules[package])
    names = namespace["__all__"] = sorted(name for name in namespace if not name.startswith("_"))
    return names


def publish(module: str, *helpers: Any) -> None:
    """Make pickles name the public `module` for the functions and classes that it exports.

    Their private bases, and the private `helpers` that instances and results hold, become
    attributes of the module too, with an underscore in front. It also gets PyTorch's submodules.
    """
    namespace = vars(sys.modules[module])
    classes = list(helpers)
    for name in list(namespace.get("__all__", namespace)):  # another thread may import meanwhile
        value = namespace[name]
        if isinstance(value, (type, FunctionType)) and value.__qualname__ == name:
            if _is_private(value):
                value.__module__ = module
            if isinstance(value, type):
                classes.append(value)
    for cls in classes:
        for base in getattr(cls, "__mro__", [cls]):
            if _is_private(base):
                base.__module__, base.__qualname__ = module, "_" + base.__name__.lstrip("_")
                namespace[base.__qualname__] = base
            _publish_methods(cls, base)
    add_paths(module)


def _publish_methods(cls: type, base: type) -> None:
    for name, member in vars(base).items():
        method = member.__func__ if type(member) is staticmethod else member
        if type(method) is FunctionType and _is_private(method):
            # One that was attached later is left alone if a function of its name wraps it.
            is_attached = (
                getattr(sys.modules[method.__module__], method.__qualname__, None) is method
            )
            if is_attached or method.__qualname__.endswith(f"{base.__name__}.{name}"):
                owner = cls if is_attached else base
                method.__module__ = owner.__module__
                method.__qualname__ = f"{owner.__qualname__}.{name}"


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
