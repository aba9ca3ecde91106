"""Guarding attributes: each name that the step mentions, on each object that it can reach."""

from __future__ import annotations

import collections
import enum
import functools
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler.errors import Unsupported, opaque
from wengert._compiler.guards import allowlist
from wengert._compiler.guards.allowlist import ABSENT
from wengert._core.source_location import declares
from wengert._core.tensor import Tensor

if TYPE_CHECKING:
    from wengert._compiler.guards.builder import Guards

_PATCHABLE = ("wengert.nn", "wengert.optim", "wengert.distributions")
_PLAIN_CLASSES = (types.FunctionType, functools.partial, collections.OrderedDict)
# Attributes that no dict holds, and that count only where the step names them.
_FIELDS: dict[type, set[str]] = {
    types.FunctionType: {"__defaults__", "__doc__", "__kwdefaults__", "__name__", "__qualname__"},
    np.ndarray: {"base"},
}


class Extent(enum.Enum):
    """Which of an object's attributes are guarded."""

    NAMED = enum.auto()  # those that the step's code names
    ALL = enum.auto()  # for code that is not followed may read any
    ADDED = enum.auto()  # of one of wengert's classes or functions, those that a user put there


@dataclass(slots=True)
class Scope:
    """Something that has attributes: an instance, a class, a module, a function or a tensor."""

    owner: object
    table: Any
    expression: str
    path: str
    extent: Extent
    has_fixed_names: bool  # whether a guard fails if an attribute is added
    before: dict[str, object] | None  # a copy of an instance's table
    followed: set[str] = field(default_factory=set)


class Attributes:
    def __init__(self, guards: Guards) -> None:
        self.source, self._guards = guards.source, guards
        self.minds_absence = False  # whether the step may go on after a lookup has failed
        self.module_getattrs: set[types.CodeType | None] = set()  # which run when one fails
        self._scopes: list[Scope] = []
        self._user_names: set[str] = set()
        self._library_names: set[str] = set()  # what layers read; never looked up on modules
        self._reflective = False
        self._library_classes: set[type] = set()
        self._library_functions: set[tuple[types.ModuleType, str]] = set()

    # What the step is about to do

    def reach(self, names: Iterable[str], by_library: bool = False) -> None:
        known = self._library_names if by_library else self._user_names
        if fresh := set(names) - known:
            known |= fresh
            follow = self._follow_for_library if by_library else self._follow_for_user
            for scope in list(self._scopes):
                follow(scope, fresh)
            self._guards.drain()

    def reach_everything(self) -> None:
        """The step looks attributes up by names that it may compute."""
        if not self._reflective:
            self._reflective = self.minds_absence = True
            for scope in list(self._scopes):
                self._follow_all(scope)
            self._guards.drain()

    def reach_on(self, owner: object, names: set[str]) -> None:
        """Code that is not followed, and mentions these names, is given `owner`."""
        if not isinstance(owner, Tensor):
            for scope in [scope for scope in self._scopes if scope.owner is owner]:
                self._follow_for_library(scope, names)
            self._guards.drain()

    # Once the step is over

    def guard_compared(self) -> None:
        """`==` reads all of two SimpleNamespaces that have the same names, and names none."""
        spaces = [s for s in self._scopes if isinstance(s.owner, types.SimpleNamespace)]
        counts = collections.Counter(frozenset(scope.table) for scope in spaces)
        makes_one = self._guards.variable_of(types.SimpleNamespace) is not None
        for scope in spaces:
            if makes_one or counts[frozenset(scope.table)] > 1:
                self.reach_on(scope.owner, set(scope.table))

    def guard_absence(self) -> None:
        for scope in self._scopes if self.minds_absence else ():
            if not scope.has_fixed_names:
                absent = self.source.constant(self._user_names - scope.table.keys())
                condition = f"not {scope.expression}.keys().isdisjoint({absent})"
                self.source.fail_if(condition, scope.path)

    def changed(self) -> Iterator[tuple[object, str]]:
        """The owner and the path of attributes that have changed, which no watch may have seen."""
        for scope in self._scopes:
            table, before = scope.table, scope.before
            if before is None:
                names = (self._user_names & table.keys()) - scope.followed
            else:  # a store may come under any name, and before that name is followed
                names = {
                    name
                    for name in before.keys() | table.keys()
                    if not allowlist.is_same(table.get(name, ABSENT), before.get(name, ABSENT))
                }
            for name in sorted(names):
                yield scope.owner, f"{scope.path}.{name}"

    # What the guards have met

    def add_namespace(self, owner: Any, path: str) -> None:
        """A module or a class."""
        table = vars(owner)
        is_class = isinstance(owner, type)
        if is_class and not allowlist.is_python_class(owner):
            raise opaque(owner, path)
        for related in (*(owner.__bases__ if is_class else ()), type(owner)):
            self._add_class(related)
        if is_class:
            self._guard_size(owner, path)
        self.add_scope(owner, table, self.source.constant(table), path, has_fixed_names=is_class)

    def add_fixed(self, value: Any, path: str) -> None:
        if isinstance(value, type):
            self._add_library_class(value)
        elif allowlist.is_library_code(value):
            table = vars(value)
            self.add_scope(value, table, self.source.constant(table), path, Extent.ADDED)

    def _add_class(self, cls: type) -> None:
        self._add_library_class(cls)
        if not allowlist.is_fixed(cls) and self._guards.variable_of(cls) is None:
            self._guards.remember(cls, self.source.constant(cls))
            self.add_namespace(cls, cls.__name__)

    def _add_library_class(self, cls: type) -> None:
        """Layers and the like have settings in their classes, and users patch their methods."""
        for base in cls.__mro__:
            if base in self._library_classes or not allowlist.is_library_class(base):
                continue
            self._library_classes.add(base)
            table, name = self.source.constant(vars(base)), base.__name__
            if is_patchable := base.__module__.startswith(_PATCHABLE):
                members = self._guards.watch_items(base, name, vars(base).values)
                self.source.fail_if(f"[*{table}.values()] != {self.source.constant(members)}", name)
            elif base is Tensor:  # its methods are in a base class, so a patch adds a member
                self._guard_size(base, name)
            self.add_scope(base, vars(base), table, name, Extent.ADDED, is_patchable)

    def add_library_functions(self, module: types.ModuleType, names: Iterable[str]) -> None:
        """A layer calls these through their module, where a user may patch them."""
        table, constant = vars(module), self.source.constant
        for name in sorted(table.keys() & names):
            if (module, name) not in self._library_functions:
                self._library_functions.add((module, name))
                patched = f"{constant(table)}[{constant(name)}] is not {constant(table[name])}"
                self.source.fail_if(patched, f"{module.__name__}.{name}")

    def add_instance(self, variable: str, instance: Any, path: str) -> None:
        cls = type(instance)
        self._add_class(cls)
        extent = Extent.ADDED if allowlist.is_library_code(instance) else _extent_of(cls)
        if cls.__dictoffset__:
            table, expression = instance.__dict__, f"{variable}.__dict__"
            # The names of these matter only once a lookup fails, which saves most steps a guard.
            is_plain = extent is Extent.ADDED or cls in _PLAIN_CLASSES
            is_plain |= isinstance(instance, Tensor) and allowlist.is_library_class(cls)
            if not is_plain:
                expression = self.source.fetch(expression, path)
                self._guard_names(expression, table, path)
            self.add_scope(instance, table, expression, path, extent, not is_plain)
        elif cls in _FIELDS:
            self.add_scope(instance, {}, "{}", path, has_fixed_names=True)
        if (slots := _Slots(instance)).members:
            expression = f"{self.source.constant(_Slots)}({variable})"
            self._guard_names(expression, slots, path)
            self.add_scope(instance, slots, expression, path, extent, has_fixed_names=True)

    def add_scope(
        self,
        owner: object,
        table: Any,
        expression: str,
        path: str,
        extent: Extent = Extent.NAMED,
        has_fixed_names: bool = False,
    ) -> None:
        is_instance = not isinstance(owner, (type, types.ModuleType)) and extent is not Extent.ADDED
        before = {name: table[name] for name in table} if is_instance else None
        scope = Scope(owner, table, expression, path, extent, has_fixed_names, before)
        self._scopes.append(scope)
        self._follow_for_user(scope, self._user_names)
        self._follow_for_library(scope, self._library_names)
        if self._reflective or extent is Extent.ALL:
            self._follow_all(scope)
        if isinstance(owner, type) and extent is Extent.NAMED:
            self._follow(scope, {n for n, it in table.items() if allowlist.runs_unnamed(n, it)})
        elif isinstance(owner, types.ModuleType) and not allowlist.in_library(owner.__name__):
            self._follow(scope, {"__getattr__"})
            self.module_getattrs.add(getattr(table.get("__getattr__"), "__code__", None))

    # Following names

    def _follow_for_user(self, scope: Scope, names: set[str]) -> None:
        owner = scope.owner
        if scope.extent is Extent.ADDED:
            self._follow_added(scope, names & scope.table.keys())
            return
        if isinstance(owner, Tensor):
            if "_grad" in names:
                self._guards.on_private_grad(owner)
        elif type(owner) in _FIELDS:
            for name in sorted(names & _FIELDS[type(owner)]):
                self._guards.follow_field(owner, name, f"{scope.path}.{name}")
        elif isinstance(owner, types.ModuleType) and allowlist.in_library(owner.__name__):
            for name in names:
                hasattr(owner, name)  # loads a lazy submodule now, and not in mid-step
        self._follow(scope, names)

    def _follow_added(self, scope: Scope, names: set[str]) -> None:
        is_wrapper = not isinstance(scope.owner, (type, types.FunctionType))
        for name in sorted(names - scope.followed):
            if allowlist.is_library_code(scope.table[name]) or (is_wrapper and name[0] == "_"):
                scope.followed.add(name)
            else:
                self._follow(scope, {name})
                # A tensor's own attribute would come before its class's.
                self.minds_absence |= _is_tensor_class(scope.owner)

    def _follow_for_library(self, scope: Scope, names: set[str]) -> None:
        if scope.extent is not Extent.ADDED and not isinstance(scope.owner, types.ModuleType):
            self._follow(scope, names)

    def _follow_all(self, scope: Scope) -> None:
        if isinstance(scope.owner, types.ModuleType):
            module = scope.table["__name__"]
            if module not in allowlist.PURE_MODULES and not allowlist.in_library(module):
                raise Unsupported(
                    f"it uses both the module `{scope.path}` and getattr() or the like, so it may "
                    "reach anything in that module",
                    f"Import the names that it needs from {module}",
                )
        elif scope.extent is not Extent.ADDED:
            self._follow(scope, {name for name in scope.table if not _is_special(name)})
            if not scope.has_fixed_names:
                scope.has_fixed_names = True
                self._guard_names(scope.expression, scope.table, scope.path)

    def _follow(self, scope: Scope, names: set[str]) -> None:
        if present := scope.table.keys() & names:
            if isinstance(scope.owner, Tensor):
                present.discard("_hooks")  # which have guards of their own
            for name in sorted(present - scope.followed):
                scope.followed.add(name)
                path = f"{scope.path}.{name}"
                self._guards.follow(scope.owner, scope.table, scope.expression, name, path)

    def _guard_names(self, expression: str, table: Any, path: str) -> None:
        self.source.fail_if(f"[*{expression}] != {self.source.constant([*table])}", path)

    def _guard_size(self, cls: type, path: str) -> None:
        table = vars(cls)
        size = self._guards.watch_value(cls, path, table.__len__)
        self.source.fail_if(f"len({self.source.constant(table)}) != {size}", path)


def _extent_of(cls: type) -> Extent:
    """All the attributes of wengert's own objects count, unless their code says which it reads."""
    if hasattr(cls, "_guarded_parts"):
        return Extent.ADDED
    if issubclass(cls, Tensor) or hasattr(cls, "_declares_reads"):
        return Extent.NAMED
    modules = [base.__module__ for base in cls.__mro__ if allowlist.in_library(base.__module__)]
    says_which = not modules or any(declares(each, "_READS_OWN_ATTRIBUTES") for each in modules)
    return Extent.NAMED if says_which else Extent.ALL


class _Slots:
    """An instance's `__slots__`, read like a dict. Those of Tensor have guards of their own."""

    def __init__(self, instance: object) -> None:
        self.instance = instance
        self.members = {
            name: member
            for cls in reversed(type(instance).__mro__)
            if "__slots__" in vars(cls) and cls is not Tensor
            for name, member in vars(cls).items()
            if isinstance(member, types.MemberDescriptorType)
        }

    def __getitem__(self, name: str) -> object:
        return self.members[name].__get__(self.instance)

    def __setitem__(self, name: str, value: object) -> None:
        self.members[name].__set__(self.instance, value)

    def get(self, name: str, default: object) -> object:
        try:
            return self[name]
        except (KeyError, AttributeError):
            return default

    def keys(self) -> set[str]:
        return set(self)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.members if self.get(name, ABSENT) is not ABSENT)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _is_special(name: str) -> bool:
    return name.startswith("__") or name == "_abc_impl"


def _is_tensor_class(owner: object) -> bool:
    return isinstance(owner, type) and issubclass(owner, Tensor)
