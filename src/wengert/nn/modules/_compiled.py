"""What `compile(module)` returns."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from wengert._compiler.api import CompiledFunction, compile
from wengert.nn.modules import _hooks
from wengert.nn.modules.module import Module


class OptimizedModule(Module):
    """A module whose calls are compiled, and whose attributes are those of `_orig_mod`.

    As in PyTorch, the original is its only child, so the keys of `state_dict` start with that name.
    """

    _takes_shared_hooks = False  # they run for the original

    def __init__(self, module: Module, fullgraph: bool, disable: bool) -> None:
        super().__init__()
        del vars(self)["training"]
        self._modules["_orig_mod"] = module
        compiled = CompiledFunction(_call, fullgraph, disable)
        compiled._title = type(module).__name__
        vars(self)["_compiled"] = compiled

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(self._modules["_orig_mod"], *args, **kwargs)

    def report(self) -> Any:
        """How the calls so far went and why, and what a replay spends its time on."""
        return self._compiled.report()

    def __getattr__(self, name: str) -> Any:
        if name in _hooks.TABLES:
            return super().__getattr__(name)
        module = self._modules["_orig_mod"]
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("_orig_mod", "_hears_backward") or name in vars(self):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._orig_mod, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __getitem__(self, key: Any) -> Any:
        return self._orig_mod[key]

    def __iter__(self) -> Iterator[Any]:
        yield from self._orig_mod

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"fullgraph": self._compiled._fullgraph, "disable": self._compiled._disable}
        return functools.partial(compile, **options), (self._orig_mod,)


def _call(model: Module, /, *args: Any, **kwargs: Any) -> Any:
    return model(*args, **kwargs)
