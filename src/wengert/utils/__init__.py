"""Tools around training."""

import importlib as _importlib
import typing as _typing

from wengert.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]

_LAZY_MODULES = ("_pytree", "benchmark", "hooks", "model_zoo", "tensorboard")

if not _typing.TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'wengert.utils' has no attribute {name!r}")
        return _importlib.import_module(f"wengert.utils.{name}")
