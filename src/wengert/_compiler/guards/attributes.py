"""Guarding attributes: each name that the step mentions, on each object that it can reach."""

from __future__ import annotations

import types
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from wengert._compiler.errors import Unsupported, opaque
from wengert._compiler.guards import allowlist
from wengert._core.tensor import Tensor

if TYPE_CHECKING:
    from wengert._compiler.guards.builder import Guards

_PATCHABLE = ("wengert.nn", "wengert.optim", "wengert.distributions")


class Scope:
    """Something that has attributes: an instance, a class, a module, a function or a tensor."""

    def __init__(self, owner: object, table: Any, expression: str, path: str) -> None:
        self.owner, self.table, self.expression, self.path = owner, table, expression, path
        self.followed: set[str] = set()
        self.sealed = False  # whether its set of names is guarded and watched


class Attributes:
    def __init__(self, guards: Guards) -> None:
        self.source, self._guards = guards.source, guards
        self._scopes: list[Scope] = []
        self._user_names: set[str] = set()
        self._library_names: set[str] = set()  # what layers read; never looked up on modules
        self._reflective = False
        self._library_classes: set[type] = set()

    def reach(self, names: Iterable[str], by_library: bool = False) -> None:
        known = self._library_names if by_library else self._user_names
        fresh = set(names) - known
        if fresh:
            known |= fresh
            self._follow_scopes()

    def reach_everything(self) -> None:
        """The step looks attributes up by names that it may compute."""
        if not self._reflective:
            self._reflective = True
            self._follow_scopes()

    def add_namespace(self, owner: Any, path: str) -> None:
        """A module or a class."""
        if isinstance(owner, type):
            if not allowlist.is_python_class(owner):
                raise opaque(owner, path)
            for related in (*owner.__bases__, type(owner)):
                self._add_class(related)
        table = vars(owner)
        if isinstance(owner, type):
            size = self._guards.watch_value(owner, path, table.__len__)
            self.source.fail_if(f"len({self.source.constant(table)}) != {size}", path)
        self.add_scope(owner, table, self.source.constant(table), path)

    def guard_library_class(self, cls: type) -> None:
        """Layers and the like have settings in their classes, and users patch their methods."""
        for base in cls.__mro__:
            if base.__module__.startswith(_PATCHABLE) and base not in self._library_classes:
                self._library_classes.add(base)
                table, members = map(self.source.constant, (vars(base), [*vars(base).values()]))
                self.source.fail_if(f"[*{table}.values()] != {members}", base.__name__)

    def _add_class(self, cls: type) -> None:
        self.guard_library_class(cls)
        if not allowlist.is_fixed(cls) and self._guards.variable_of(cls) is None:
            self._guards.remember(cls, self.source.constant(cls))
            self.add_namespace(cls, cls.__name__)

    def add_instance(self, variable: str, instance: Any, path: str) -> None:
        cls = type(instance)
        self._add_class(cls)
        table = getattr(instance, "__dict__", None) if cls.__dictoffset__ else None
        if table is not None:
            expression = f"{variable}.__dict__"
            if not isinstance(instance, Tensor):
                expression = self.source.fetch(expression, path)
                self._guard_names(expression, table, path)
            self.add_scope(instance, table, expression, path)
        if not isinstance(instance, Tensor) and (slots := _Slots(instance)).names:
            expression = f"{self.source.constant(_Slots)}({variable})"
            self._guard_names(expression, slots, path)
            self.add_scope(instance, slots, expression, path)

    def add_scope(self, owner: object, table: Any, expression: str, path: str) -> None:
        scope = Scope(owner, table, expression, path)
        self._scopes.append(scope)
        self._follow_scope(scope)

    def _follow_scopes(self) -> None:
        for scope in list(self._scopes):
            self._follow_scope(scope)
        self._guards.drain()

    def _follow_scope(self, scope: Scope) -> None:
        is_module = isinstance(scope.owner, types.ModuleType)
        names = self._module_names(scope) if is_module else self._object_names(scope)
        for name in sorted(names - scope.followed):
            scope.followed.add(name)
            path = f"{scope.path}.{name}"
            self._guards.follow(scope.owner, scope.table, scope.expression, name, path)

    def _module_names(self, scope: Scope) -> set[str]:
        module = scope.table["__name__"]
        if allowlist.in_library(module):
            for name in self._user_names - scope.followed:
                hasattr(scope.owner, name)  # loads a lazy submodule now, and not in mid-step
            return self._user_names
        if self._reflective and module not in allowlist.PURE_MODULES:
            raise Unsupported(
                f"it uses both the module `{scope.path}` and getattr() or the like, so it may "
                "reach anything in that module",
                f"Import the names that it needs from {module}",
            )
        return self._user_names | {"__getattr__"}

    def _object_names(self, scope: Scope) -> set[str]:
        names, table = self._user_names | self._library_names, scope.table
        if self._reflective:
            names |= {name for name in table if not _is_special(name)}
            if not scope.sealed:
                scope.sealed = True
                self._guard_names(scope.expression, table, scope.path)
                self._guards.watch_value(scope.owner, scope.path, table.__len__)
        if isinstance(scope.owner, type):  # Python calls these without naming them
            names |= {name for name, it in table.items() if _is_special(name) and _runs(it)}
        return names - {"_hooks"} if isinstance(scope.owner, Tensor) else names

    def _guard_names(self, expression: str, table: Any, path: str) -> None:
        self.source.fail_if(f"[*{expression}] != {self.source.constant([*table])}", path)


class _Slots:
    """An instance's `__slots__`, read like a dict."""

    def __init__(self, instance: object) -> None:
        self.instance = instance
        self.names = {
            name: member
            for cls in reversed(type(instance).__mro__)
            if "__slots__" in vars(cls)
            for name, member in vars(cls).items()
            if isinstance(member, types.MemberDescriptorType)
        }

    def __getitem__(self, name: str) -> object:
        return self.names[name].__get__(self.instance)

    def get(self, name: str, default: object) -> object:
        try:
            return self[name]
        except (KeyError, AttributeError):
            return default

    def __iter__(self) -> Any:
        absent = allowlist.ABSENT
        return (name for name in self.names if self.get(name, absent) is not absent)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _is_special(name: str) -> bool:
    return name.startswith("__") or name == "_abc_impl"


def _runs(member: object) -> bool:
    return isinstance(member, (types.FunctionType, staticmethod, classmethod))
