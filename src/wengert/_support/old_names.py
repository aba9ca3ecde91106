"""The private modules that pickles from version 0.1 name, and where their contents are now."""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
import itertools
import sys
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

_OPS = """
    _ops.analytic _ops.arithmetic _ops.calculus _ops.comparison _ops.complexes _ops.conversion
    _ops.creation _ops.digits _ops.duplication _ops.elementary _ops.equations _ops.grids
    _ops.histograms _ops.interchange _ops.joining _ops.layout _ops.legacy _ops.matrices.aliases
    _ops.matrices.low_rank _ops.matrices.powers _ops.moments _ops.multilinear _ops.norms
    _ops.numpy_protocols _ops.picking _ops.placing _ops.products _ops.random_fills _ops.rearranging
    _ops.reductions _ops.sampling _ops.scans _ops.scattering _ops.searching _ops.selection
    _ops.settings _ops.shapes _ops.short_time _ops.sorting _ops.splitting _ops.storage
    _ops.subscripts _ops.tapers _ops.transcendental _ops.triangles _ops.variates _ops.view_copies
    _ops.windows
"""
# Today's module, and the old ones whose names are looked up in it. The first that has a name wins.
_HOMES = {
    "wengert.autograd": "_core.modes autograd._anomaly autograd._reverse",
    "wengert": f"""{_OPS} _compiler.function _compiler.subnormals _core.generator _core.modes
        _core.printing _core.sizes _ops.results autograd._anomaly autograd._why
        _explain.capture.calls""",
    "wengert.autograd.function": "autograd._context",
    "wengert.linalg": "_ops.matrices.factoring _ops.matrices.solving _ops.matrices.spectra",
    "wengert.nn.functional": """nn.functional._alignment nn.functional._entropies
        nn.functional._grids nn.functional._layers nn.functional._resampling""",
}
# The old names whose path in that module is another.
_RENAMED = {
    "Source": "_SourceLine",
    "_get_state": "Generator.get_state",
    "_new": "Tensor.__new__",
    "_polygamma_method": "Tensor.polygamma",
    "_pow": "Tensor.__pow__",
    "_set_state": "Generator.set_state",
    "_split_method": "Tensor.split",
    "_type": "Tensor.type",
    "_where_method": "Tensor.where",
}
_OLD_MODULES = [(f"wengert.{old}", home) for home, olds in _HOMES.items() for old in olds.split()]


def find(module: str, qualname: str) -> Any:
    """The function or class that an old pickle means by these, or None."""
    is_in_place = module.startswith("wengert.") and type(sys.modules.get(module)) is ModuleType
    homes = [module] if is_in_place else [home for old, home in _OLD_MODULES if old == module]
    paths = _RENAMED.get(qualname), qualname, f"_{qualname}", f"Tensor.{qualname}"
    for home, path in itertools.product(homes, filter(None, paths)):
        with contextlib.suppress(AttributeError):
            found = attrgetter(path)(importlib.import_module(home))
            is_meant = path == (qualname if is_in_place else found.__qualname__)
            if is_meant and isinstance(found, (type, FunctionType)):
                return found
    return None


def find_dotted(name: str) -> Any:
    """`find`, for a name that does not say where its module ends."""
    parts = name.split(".") if name.startswith("wengert.") else []
    for split in range(len(parts) - 1, 0, -1):
        if found := find(".".join(parts[:split]), ".".join(parts[split:])):
            return found
    return None


def module_spec(name: str) -> ModuleSpec | None:
    """How to import `name`, if it is an old module or a package that held one."""
    is_old = any(old == name or old.startswith(f"{name}.") for old, _ in _OLD_MODULES)
    return ModuleSpec(name, _Loader(), is_package=True) if is_old else None


class _OldModule(ModuleType):
    # Not `__getattr__`, for Tensor's `__repr__` and the like must come before the module's own.
    def __getattribute__(self, name: str) -> Any:
        own = super().__getattribute__
        return find(own("__name__"), name) or own(name)


class _Loader(importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        module.__class__ = _OldModule
