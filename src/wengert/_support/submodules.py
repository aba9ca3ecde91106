"""Submodules that are loaded on first use, to keep the import of their package quick."""

from __future__ import annotations

import importlib
from collections.abc import Callable


def loader(package: str, submodules: str, **homes: str) -> Callable[[str], object]:
    """A package's `__getattr__`, for these submodules and for the names that live in them."""

    def load(name: str) -> object:
        if name in submodules.split():
            return importlib.import_module(f"{package}.{name}")
        if name in homes:
            return getattr(load(homes[name]), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
