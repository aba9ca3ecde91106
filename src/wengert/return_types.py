"""The types of the named tuples that ops return: `max` for `wengert.max`, and so on."""

import importlib as _importlib
import typing as _typing

from wengert._ops.support.return_types import RESULT_TYPES as _RESULT_TYPES


def __getattr__(name: str) -> type[_typing.Any]:
    if name.startswith("_") or (name not in _RESULT_TYPES and name not in __dir__()):
        raise AttributeError(f"module 'wengert.return_types' has no attribute {name!r}")
    return _RESULT_TYPES[name]


def __dir__() -> list[str]:
    _importlib.import_module("wengert.linalg")  # which declares its own
    return sorted(_RESULT_TYPES)
