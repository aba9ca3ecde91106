"""Guarding attributes: each name that the step mentions, on each object that it can reach."""

from __future__ import annotations

import collections
import enum
import functools
import types
from collections.abc import Iterable, Iterator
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


class Scope:
    """Something that has attributes: an instance, a class, a module, a function or a tensor."""

    def __init__(
        self, owner: object, table: Any, expression: str, path: str, extent: Extent
    ) -> None:
        self.owner, self.table, self.expression, self.path = owner, table, expression, path
        self.extent = extent
        self.followed: set[str] = set()
        self.absent: set[str] = set()  # named by the step, and not there
        self.guards_absence = False  # whether a guard fails if one of those appears
        self.before: dict[str, object] | None = None  # a copy of an instance's table


class Attributes:
    def __init__(self, guards: Guards) -> None:
        self.source, self._guards = guards.source, guards
        self.user_names: set[str] = set()
        self.module_getattrs: set[types.CodeType | None] = set()  # which run when a lookup fails
        self._scopes: dict[int, list[Scope]] = {}  # by the id of their owner
        self._library_names: set[str] = set()  # what layers read; never looked up on modules
        self._reflective = self._minds_absence = False
        self._library_classes: set[type] = set()
        self._library_functions: set[tuple[types.ModuleType, str]] = set()

    # What the step is about to do

    def reach(self, names: Iterable[str], by_library: bool = False) -> None:
        known = self._library_names if by_library else self.user_names
        fresh = set(names) - known
        if fresh:
            known |= fresh
            self._follow_scopes()

    def reach_everything(self) -> None:
        """The step looks attributes up by names that it may compute."""
        if not self._reflective:
            self._reflective = self._minds_absence = True
            self._follow_scopes()

    def reach_absence(self) -> None:
        """The step goes on after a lookup failed, so it matters what is not there."""
        if not self._minds_absence:
            self._minds_absence = True
            self._follow_scopes()

    def reach_on(self, owner: object, names: set[str]) -> None:
        """Code that is not followed, and mentions these names, is given `owner`."""
        for scope in self._scopes.get(id(owner), ()):
            if scope.extent is Extent.NAMED and not isinstance(owner, Tensor):
                self._follow_names(scope, names)
                self._guards.drain()

    def reach_compared(self) -> None:
        """`==` reads all of two SimpleNamespaces that have the same names, and names none."""
        spaces = [s for s in self._all_scopes() if isinstance(s.owner, types.SimpleNamespace)]
        counts = collections.Counter(frozenset(scope.table) for scope in spaces)
        makes_one = self._guards.variable_of(types.SimpleNamespace) is not None
        for scope in spaces:
            if makes_one or counts[frozenset(scope.table)] > 1:
                self.reach_on(scope.owner, set(scope.table))

    def changed(self) -> Iterator[tuple[object, str]]:
        """The owner and the path of attributes that have changed, and have no watch."""
        for scope in self._all_scopes():
            table, before = scope.table, scope.before
            names = scope.absent & table.keys()
            if before is not None:  # code that is not followed may store under any name
                names |= {
                    name
                    for name in (before.keys() | table.keys()) - scope.followed
                    if not allowlist.is_same(table.get(name, ABSENT), before.get(name, ABSENT))
                }
            yield from ((scope.owner, f"{scope.path}.{name}") for name in sorted(names))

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
        scope = Scope(owner, table, expression, path, extent)
        scope.guards_absence = has_fixed_names
        if extent is not Extent.ADDED and not isinstance(owner, (type, types.ModuleType)):
            scope.before = {name: table[name] for name in table}
        self._scopes.setdefault(id(owner), []).append(scope)
        self._follow_scope(scope)

    # Following names

    def _all_scopes(self) -> list[Scope]:
        return [scope for scopes in self._scopes.values() for scope in scopes]

    def _follow_scopes(self) -> None:
        for scope in self._all_scopes():
            self._follow_scope(scope)
        self._guards.drain()

    def _follow_scope(self, scope: Scope) -> None:
        if isinstance(scope.owner, types.ModuleType):
            self._follow_names(scope, self._module_names(scope))
        elif scope.extent is Extent.ADDED:
            self._follow_names(scope, self._added_names(scope))
        else:
            self._follow_names(scope, self._object_names(scope))
        if self._minds_absence and not scope.guards_absence:
            scope.guards_absence = True
            absent = self.source.constant(scope.absent)  # which may yet grow
            self.source.fail_if(f"not {scope.expression}.keys().isdisjoint({absent})", scope.path)

    def _follow_names(self, scope: Scope, names: set[str]) -> None:
        fresh = names - scope.followed
        scope.followed |= fresh
        present = fresh & scope.table.keys()
        scope.absent |= fresh - present
        for name in sorted(present):
            path = f"{scope.path}.{name}"
            self._guards.follow(scope.owner, scope.table, scope.expression, name, path)
        if type(scope.owner) in _FIELDS and scope.extent is Extent.NAMED:
            for name in sorted(fresh & self.user_names & _FIELDS[type(scope.owner)]):
                self._guards.follow_field(scope.owner, name, f"{scope.path}.{name}")
        elif isinstance(scope.owner, Tensor) and "_grad" in fresh & self.user_names:
            self._guards.on_private_grad(scope.owner)
        elif present and scope.extent is Extent.ADDED and _is_tensor_class(scope.owner):
            self.reach_absence()  # a tensor's own attribute would come before the class's

    def _module_names(self, scope: Scope) -> set[str]:
        module = scope.table["__name__"]
        if allowlist.in_library(module):
            for name in self.user_names - scope.followed:
                hasattr(scope.owner, name)  # loads a lazy submodule now, and not in mid-step
            return self.user_names
        if self._reflective and module not in allowlist.PURE_MODULES:
            raise Unsupported(
                f"it uses both the module `{scope.path}` and getattr() or the like, so it may "
                "reach anything in that module",
                f"Import the names that it needs from {module}",
            )
        if "__getattr__" in scope.table:
            self.module_getattrs.add(getattr(scope.table["__getattr__"], "__code__", None))
        return self.user_names | {"__getattr__"}

    def _added_names(self, scope: Scope) -> set[str]:
        names, table = self.user_names - scope.followed, scope.table
        if not isinstance(scope.owner, (type, types.FunctionType)):
            names = {name for name in names if not name.startswith("_")}
        return {name for name in names if not allowlist.is_library_code(table.get(name))}

    def _object_names(self, scope: Scope) -> set[str]:
        names, table = self.user_names | self._library_names, scope.table
        if self._reflective or scope.extent is Extent.ALL:
            names |= {name for name in table if not _is_special(name)}
            if not scope.guards_absence:
                scope.guards_absence = True
                self._guard_names(scope.expression, table, scope.path)
        if isinstance(scope.owner, type):
            names |= {name for name, it in table.items() if allowlist.runs_unnamed(name, it)}
        return names - {"_hooks"} if isinstance(scope.owner, Tensor) else names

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
    if issubclass(cls, Tensor) or hasattr(cls, "_declare"):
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
