"""Makes `torch`, and each `torch.x.y`, another name for the same module of wengert."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# These link against PyTorch's own native code, so they must look absent even if installed.
NEED_PYTORCH = ("torchvision", "torchaudio", "torchtext")


def install() -> None:
    sys.meta_path.insert(0, _Aliases())
    sys.modules.update(dict.fromkeys(NEED_PYTORCH))  # type: ignore[arg-type]
    _alias_loaded_modules()


def _alias_loaded_modules() -> None:
    # Importing `torch.a.b` afresh would set `a.b` to the module, even where that is a function.
    for name, module in list(sys.modules.items()):
        package, dot, rest = name.partition(".")
        if package == "wengert" and "._" not in name:
            sys.modules[f"torch{dot}{rest}"] = module


def _real_name(alias: str) -> str:
    return "wengert" + alias.removeprefix("torch")


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("torch."):
            return None
        if "._" in name:  # our private modules are not PyTorch's, whatever their names
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        real = _real_name(name)
        found = real in sys.modules or importlib.util.find_spec(real)
        return ModuleSpec(name, self) if found else None

    def exec_module(self, module: ModuleType) -> None:
        # The import yields whatever is in sys.modules afterwards, not this blank module.
        importlib.import_module(_real_name(module.__name__))
        _alias_loaded_modules()
