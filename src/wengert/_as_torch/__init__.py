"""`install_as_torch`: what programs and libraries need to take wengert for PyTorch."""

from __future__ import annotations

import importlib
import os
import sys

import wengert
from wengert._as_torch import finder, table
from wengert._as_torch.version import VERSION
from wengert._support import exports, module_paths

_WORKERS = os.path.join(os.path.dirname(__file__), "workers")


def install_as_torch() -> None:
    """Make `import torch` give wengert, in this process and in the workers that it starts.

    Call it before anything imports PyTorch. It cannot be undone, and a second call does nothing.
    """
    present = sys.modules.get("torch")
    if present is wengert:
        return
    if present is not None:
        raise RuntimeError(
            "PyTorch is already imported, so `torch` cannot mean wengert. Call "
            "wengert.install_as_torch() before the first `import torch`, and before importing a "
            "library that uses PyTorch. In a notebook, restart the kernel first."
        )
    for path, names in table.names().items():
        vars(_module(path)).update(names)
    # Libraries tell the kind of an array by the package that its class names.
    exports.shown_name = "torch"
    exports.disguise(wengert.Tensor, "torch")
    exports.disguise(wengert.nn.Parameter, "torch.nn.parameter")
    wengert.__version__ = VERSION
    sys.path.insert(0 if sys.flags.safe_path else 1, _WORKERS)
    finder.install()


install_as_torch.__module__ = "wengert"  # which loads this package on its first use


def _module(path: str) -> object:
    """wengert's module of this name in PyTorch, or a new one if it has none."""
    if sys.modules.get(path) is not None:
        return sys.modules[path]
    parent, _, name = path.rpartition(".")
    if finder.is_alias(path):
        return importlib.import_module(finder.real_name(path))
    module = module_paths.new_module(path)
    if parent:
        vars(_module(parent)).setdefault(name, module)
    return module
