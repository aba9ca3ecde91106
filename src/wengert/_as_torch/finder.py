"""Makes `torch`, and each `torch.x.y`, another name for the same module of wengert."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from wengert._as_torch.version import VERSION

# These are little but native code that links against PyTorch's, so they must look absent.
NEED_PYTORCH = ("torchaudio", "torchtext")
# Our other private modules are not PyTorch's, whatever their names.
_PRIVATE_ALIASES = ("torch.utils._pytree",)


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    sys.modules.update(dict.fromkeys(NEED_PYTORCH))  # type: ignore[arg-type]
    _alias_loaded_modules()


def real_name(alias: str) -> str:
    return "wengert" + alias.removeprefix("torch")


def is_alias(name: str) -> bool:
    if name.partition(".")[0] != "torch" or _is_private(name):
        return False
    real = real_name(name)
    try:
        importlib.import_module(real.rpartition(".")[0] or real)
        return real in sys.modules or importlib.util.find_spec(real) is not None
    except ModuleNotFoundError:
        return False


def _alias_loaded_modules() -> None:
    # Importing `torch.a.b` afresh would set `a.b` to the module, even where that is a function.
    for name, module in list(sys.modules.items()):
        package, dot, rest = name.partition(".")
        if package == "wengert" and not _is_private(alias := f"torch{dot}{rest}"):
            sys.modules[alias] = module


def _is_private(alias: str) -> bool:
    return "._" in alias and alias not in _PRIVATE_ALIASES


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.startswith("torch.") and _is_private(name):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return ModuleSpec(name, self) if is_alias(name) else None

    def exec_module(self, module: ModuleType) -> None:
        # The import yields whatever is in sys.modules afterwards, not this blank module.
        importlib.import_module(real_name(module.__name__))
        _alias_loaded_modules()

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """For `importlib.metadata.version("torch")`, with which libraries check their needs."""
        if getattr(context, "name", None) == "torch":
            from importlib.metadata import Distribution

            class Metadata(Distribution):
                def read_text(self, filename: str) -> str | None:
                    return f"Name: torch\nVersion: {VERSION}\n" if filename == "METADATA" else None

                def locate_file(self, path: str | os.PathLike[str]) -> Any:
                    return path

            yield Metadata()
