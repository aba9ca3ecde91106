"""The private modules that pickles from version 0.1 name, and where their contents are now."""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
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
    "wengert.autograd": "_core.modes autograd._anomaly autograd._reverse autograd._variable",
    "wengert": f"""{_OPS} _compiler.function _compiler.report _compiler.subnormals _core.devices
        _core.dtypes _core.generator _core.hooks _core.modes _core.printing _core.sizes _core.tensor
        _ops.results _explain.entry autograd._anomaly autograd._methods
        autograd._why _explain.capture.calls""",
    "wengert.autograd.function": "autograd._context",
    "wengert.autograd.graph": "_core.node",
    "wengert.distributed": "distributed._collectives distributed._group",
    "wengert.distributions": """distributions._bounded distributions._choices
        distributions._composite distributions._counts distributions._multivariate
        distributions._positive distributions._unbounded""",
    "wengert.fit": """fit._jacobian fit._least_squares fit._minimize fit._result fit._steps
        fit._sweeps""",
    "wengert.func": "func._batching func._forward func._jacobians func._modules func._reverse",
    "wengert.linalg": """_ops.matrices.factoring _ops.matrices.solving _ops.matrices.spectra
        linalg._eigen linalg._indefinite linalg._norms linalg._products""",
    "wengert.nn.functional": """nn.functional._activations nn.functional._adaptive
        nn.functional._alignment nn.functional._attention nn.functional._convolution
        nn.functional._dropout nn.functional._embedding nn.functional._entropies
        nn.functional._grids nn.functional._layers nn.functional._margins
        nn.functional._normalization nn.functional._pooling nn.functional._rearranging
        nn.functional._regression nn.functional._resampling""",
    "wengert.nn.modules": "nn.modules._compiled nn.modules._hookable nn.modules._loading",
    "wengert.optim": "optim._first_order",
    "wengert.optim.lr_scheduler": """optim.lr_scheduler._base optim.lr_scheduler._composite
        optim.lr_scheduler._cycles optim.lr_scheduler._decay optim.lr_scheduler._plateau""",
    "wengert.serialization": "serialization._allowed serialization._errors",
    "wengert.special": "special._functions special._polynomials",
    "wengert.testing": "testing._closeness testing._samples",
    "wengert.utils.data": "utils.data._collating utils.data._workers",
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
    paths = _RENAMED.get(qualname), qualname, f"_{qualname}", f"Tensor.{qualname}"
    for home in [home for old, home in _OLD_MODULES if old == module]:
        for path in filter(None, paths):
            with contextlib.suppress(AttributeError):
                found = attrgetter(path)(importlib.import_module(home))
                if isinstance(found, (type, FunctionType)) and found.__qualname__ == path:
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
