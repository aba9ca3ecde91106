"""Modules that hold other modules, or parameters, as a list or a dict does."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import Any, Self, SupportsIndex, cast, overload

from wengert._core.tensor import Tensor
from wengert.nn.modules.module import Module

__all__ = ["ModuleDict", "ModuleList", "Sequential"]


def _position(index: SupportsIndex, length: int) -> int:
    position = operator.index(index)
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of range")
    return position % length


def _listed(values: Iterable[Any], method: str) -> list[Any]:
    if isinstance(values, Tensor) or not isinstance(values, Iterable):
        raise TypeError(
            f"{method} should be called with an iterable, but got {type(values).__name__}"
        )
    return list(values)


def _require_modules(modules: Iterable[object]) -> None:
    for module in modules:
        if not isinstance(module, Module | None):
            raise TypeError(f"{type(module).__name__} is not a Module subclass")


class _ModuleSequence(Module):
    """Children that are reached by position."""

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(cast("dict[str, Module]", self._modules).values())

    @overload
    def __getitem__(self, idx: slice) -> Self: ...
    @overload
    def __getitem__(self, idx: SupportsIndex) -> Module: ...
    def __getitem__(self, idx: SupportsIndex | slice) -> Module:
        if isinstance(idx, slice):
            return self._slice(idx)
        return list(self)[_position(idx, len(self))]

    def _slice(self, part: slice) -> Self:
        raise NotImplementedError

    def __setitem__(self, idx: SupportsIndex, module: Module) -> None:
        setattr(self, list(self._modules)[_position(idx, len(self))], module)

    def __delitem__(self, idx: SupportsIndex | slice) -> None:
        modules = list(self)
        del modules[idx if isinstance(idx, slice) else _position(idx, len(self))]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        """Add `module` at the end."""
        number = len(self)
        while str(number) in self._modules:  # a slice of a Sequential keeps its old numbers
            number += 1
        self.add_module(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add each of `modules` at the end."""
        added = _listed(modules, f"{type(self).__name__}.extend")
        _require_modules(added)
        for module in added:
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Put `module` before position `index`, and number the children afresh."""
        _require_modules([module])
        modules = list(self)
        if not -len(modules) <= index <= len(modules):
            raise IndexError(f"Index out of range: {index}")
        modules.insert(index, module)
        self._renumber(modules)
        return self

    def pop(self, key: int | slice) -> Module:
        """Remove and return the child, or the slice of children, at `key`."""
        removed = self[key]
        del self[key]
        return removed

    def _renumber(self, modules: list[Module]) -> None:
        self._modules.clear()
        self._modules.update((str(number), module) for number, module in enumerate(modules))


class Sequential(_ModuleSequence):
    """Feed the output of each module to the next. Pass one `OrderedDict` to name them."""

    def __init__(self, *args: Module | OrderedDict[str, Module]) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], OrderedDict):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self.extend(cast("tuple[Module, ...]", args))

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)  # type: ignore[misc]  # a child set to None is the user's error
        return input

    def _slice(self, part: slice) -> Self:
        return type(self)(OrderedDict(list(zip(self._modules, self, strict=True))[part]))

    def __add__(self, other: Sequential) -> Sequential:
        if not isinstance(other, Sequential):
            raise ValueError(f"add operator supports only Sequential, but got {type(other)}")
        return Sequential(*self, *other)

    def __mul__(self, other: int) -> Sequential:
        if operator.index(other) <= 0:
            raise ValueError(f"Non-positive multiplication factor {other} for Sequential")
        return Sequential(*list(self) * other)

    __rmul__ = __mul__

    def __imul__(self, other: int) -> Self:
        return self.extend((self * other)[len(self) :])


class ModuleList(_ModuleSequence):
    """A list whose modules are registered as children."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def _slice(self, part: slice) -> Self:
        return type(self)(list(self)[part])

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_reprs(self) -> list[str]:
        entries, start = [], 0
        for text, run in groupby(map(repr, self)):
            count = len(list(run))
            label = f"({start}):" if count == 1 else f"({start}-{start + count - 1}): {count} x"
            entries.append(f"{label} {text}")
            start += count
        return entries


class ModuleDict(Module):
    """A dict whose modules are registered as children, in order of insertion."""

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def __getitem__(self, key: str) -> Module:
        return cast(Module, self._modules[key])

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._modules.keys()

    def values(self) -> ValuesView[Module]:
        """Return the modules."""
        return cast("ValuesView[Module]", self._modules.values())

    def items(self) -> ItemsView[str, Module]:
        """Return the (name, module) pairs."""
        return cast("ItemsView[str, Module]", self._modules.items())

    def pop(self, key: str) -> Module:
        """Remove and return the module named `key`."""
        return cast(Module, self._modules.pop(key))

    def clear(self) -> None:
        """Remove every module."""
        self._modules.clear()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace modules, from a mapping or from (name, module) pairs."""
        pairs = modules.items() if isinstance(modules, Mapping | ModuleDict) else modules
        added = dict(_listed(pairs, "ModuleDict.update"))
        _require_modules(added.values())
        for name in added:
            self._check_name("module", name, "_modules")
        self._modules.update(added)
