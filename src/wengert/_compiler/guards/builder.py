"""Guarding the Python state that a step can reach.

The walk starts at the function and its arguments. Containers are followed whole; globals, cells and
attributes only under names that the step's code mentions. A name is announced just before its line
first runs, so each value is seen as it was on entry. That gives a guard for later calls, and a
watch, which tells after this call whether the step changed the value.
"""

from __future__ import annotations

import enum
import functools
import operator
import types
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Set
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler.errors import Unsupported, opaque
from wengert._compiler.guards import allowlist
from wengert._compiler.guards.attributes import Attributes
from wengert._compiler.python_source import PythonSource
from wengert._core.shapes import Array
from wengert._core.source_location import LIBRARY_ROOT, Site
from wengert._core.tensor import Tensor

MAX_GUARDS = 20_000
MAX_ARRAY_BYTES = 1 << 20

_MANY_ATOMS = 16
_FEW_OBJECTS = 5
_ENUM_CACHES = ("._value2member_map_", "._inverted_")  # a Flag fills them as it goes
_COMPARED_BY_VALUE = frozenset(
    {*allowlist.CONTAINERS, defaultdict, set, frozenset, np.ndarray, types.MethodType}
    | {staticmethod, classmethod, property}
)


class Watch(NamedTuple):
    unchanged: Callable[[], bool]
    path: str
    site: Site
    owner: int  # the id of what holds the value
    restore: Callable[[], None] | None


class Guards:
    def __init__(
        self,
        source: PythonSource,
        on_tensor: Callable[[Tensor, str, str], None],
        on_private_grad: Callable[[Tensor], None],
        site: Callable[[], Site],
    ) -> None:
        self.source = source
        self.watches: list[Watch] = []
        self.arrays: list[Array] = []
        self.functions: defaultdict[int, list[tuple[types.FunctionType, str, str]]]
        self.functions = defaultdict(list)  # by the id of their code
        self.attributes = Attributes(self)
        self.declared: set[int] = set()  # containers that the library fills on first use
        self.on_private_grad = on_private_grad
        self._on_tensor, self._site = on_tensor, site
        self._variables: dict[int, tuple[str, object]] = {}
        self._queue: deque[Callable[[], None]] = deque()
        self._globals: set[tuple[int, str]] = set()
        self._cell_names: defaultdict[int, set[str]] = defaultdict(set)
        self._live_keys: frozenset[str] = frozenset()
        self._declaring = False
        self._live_guards: list[Callable[[], None]] = []
        self._of_type: defaultdict[object, list[str]] = defaultdict(list)

    def variable_of(self, value: object) -> str | None:
        found = self._variables.get(id(value))
        return None if found is None else found[0]

    def remember(self, value: object, variable: str) -> None:
        self._variables[id(value)] = variable, value  # held, so that the id stays its own

    # What the step is about to do

    def reach(self, expression: str, value: object, path: str) -> None:
        self.later(expression, value, path)
        self.drain()

    def reach_arguments(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], names: Any, live: Set[int | str]
    ) -> dict[int | str, tuple[str, str]]:
        """Guards only the type of the positions and keywords in `live`, and names those."""
        source = self.source
        paths = [*names[: len(args)], *[f"args[{i}]" for i in range(len(names), len(args))]]
        variables = self._unpack("args", (), paths, "the number of arguments")
        if not kwargs:
            source.fail_if("kwargs", "the keyword arguments")
        else:
            source.fail_if(f"[*kwargs] != {source.constant([*kwargs])}", "the keywords")
            variables += self._unpack("kwargs.values()", (), [*kwargs], "the keywords")
        found = {}
        given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        for (place, value), variable, path in zip(given, variables, [*paths, *kwargs], strict=True):
            if place in live:
                source.fail_if(f"type({variable}) is not {source.constant(type(value))}", path)
                found[place] = variable, path
            else:
                self.later(variable, value, path)
        self.drain()
        return found

    def reach_global(self, frame: types.FrameType, name: str) -> None:
        table = frame.f_globals
        if (id(table), name) not in self._globals:
            self._globals.add((id(table), name))
            self.reach_entry(table, name, name)
            if name not in table and name in frame.f_builtins:
                self.reach_entry(frame.f_builtins, name, name)

    def reach_entry(self, table: dict[str, Any], name: str, path: str) -> None:
        constant = self.source.constant
        if name not in table:
            self.source.fail_if(f"{constant(name)} in {constant(table)}", path)
        self.follow(table, table, constant(table), name, path)
        self.drain()

    def reach_cells(self, code: types.CodeType, names: Iterable[str]) -> None:
        fresh = set(names) - self._cell_names[id(code)]
        self._cell_names[id(code)] |= fresh
        for function, variable, _ in list(self.functions.get(id(code), ())):
            self._follow_cells(function, variable, fresh)
        self.drain()

    def declare(self, owner: object, name: str, live_keys: frozenset[str] | None) -> None:
        variable = self.variable_of(owner)
        if variable is None or id(value := getattr(owner, name)) in self.declared:
            return
        self._declaring, self._live_keys = True, live_keys or frozenset()
        try:
            self.declared.add(id(value))
            self.reach(f"{variable}.{name}", value, f"{type(owner).__name__}.{name}")
        finally:
            self._declaring, self._live_keys = False, frozenset()

    # Once the step is over

    def changes(self) -> list[Watch]:
        """The Python state that the step has changed."""
        changed = [watch for watch in self.watches if not watch.unchanged()]
        for owner, path in self.attributes.changed():
            changed.append(Watch(lambda: False, path, self._site(), id(owner), None))
        return [watch for watch in changed if not watch.path.endswith(_ENUM_CACHES)]

    def guard_distinctness(self, containers_too: bool) -> None:
        """Objects that were two may not be one, for then `is`, `in` and dicts would answer anew."""
        for kind, variables in self._of_type.items():
            if len(variables) == 1 or (kind in _COMPARED_BY_VALUE and not containers_too):
                continue
            if len(variables) > _FEW_OBJECTS:
                ids = ", ".join(f"id({variable})" for variable in variables)
                condition = f"len({{{ids}}}) != {len(variables)}"
            else:
                condition = " or ".join(f"{a} is {b}" for a, b in combinations(variables, 2))
            self.source.fail_if(condition, "which objects are one and the same")

    # The walk

    def later(self, expression: str, value: object, path: str) -> None:
        self._queue.append(lambda: self._visit(expression, value, path))

    def drain(self) -> None:
        while self._queue:
            self._queue.popleft()()
            if len(self.source.guards) > MAX_GUARDS:
                raise Unsupported(
                    "it can reach too many Python objects to check them on each call",
                    "Pass it only the tensors that it needs",
                )

    def watch(
        self,
        owner: object,
        path: str,
        unchanged: Callable[[], bool],
        restore: Callable[[], None] | None = None,
    ) -> None:
        self.watches.append(Watch(unchanged, path, self._site(), id(owner), restore))

    def watch_value(
        self,
        owner: object,
        path: str,
        read: Callable[[], object],
        write: Callable[[object], None] | None = None,
    ) -> object:
        value = read()
        can_restore = write is not None and value is not allowlist.ABSENT
        restore = functools.partial(write, value) if write and can_restore else None
        self.watch(owner, path, lambda: allowlist.is_same(read(), value), restore)
        return value

    def watch_items(
        self, owner: object, path: str, read: Callable[[], Iterable[object]]
    ) -> list[object]:
        items = list(read())
        self.watch(owner, path, lambda: _all_same(read(), items))
        return items

    def follow(self, owner: object, table: Any, expression: str, name: str, path: str) -> None:
        store = type.__setattr__ if isinstance(owner, type) else operator.setitem
        write = functools.partial(store, owner if isinstance(owner, type) else table, name)
        value = self.watch_value(owner, path, lambda: table.get(name, allowlist.ABSENT), write)
        if value is not allowlist.ABSENT:
            self.later(f"{expression}[{self.source.constant(name)}]", value, path)

    def follow_field(self, owner: object, name: str, path: str) -> None:
        """An attribute that no dict holds."""
        read, write = (functools.partial(each, owner, name) for each in (getattr, setattr))
        value = self.watch_value(owner, path, read, write)
        self.later(f"{self.variable_of(owner)}.{name}", value, path)

    def _visit(self, expression: str, value: Any, path: str) -> None:
        source = self.source
        if allowlist.is_atom(value):
            self.guard_atom(expression, value, path)
            return
        if self._declaring:
            self.declared.add(id(value))
        elif id(value) in self.declared and not isinstance(value, Tensor):
            while self._live_guards:  # the user's code can read these numbers too
                self._live_guards.pop()()
        if (known := self.variable_of(value)) is not None:
            if type(value) is not tuple or not all(map(allowlist.is_atom, value)):
                source.fail_if(f"{expression} is not {known}", path)
                return
        elif (is_fixed := allowlist.is_fixed(value)) or isinstance(value, (type, types.ModuleType)):
            self.remember(value, source.constant(value))
            source.fail_if(f"{expression} is not {source.constant(value)}", path)
            if not is_fixed:
                self.attributes.add_namespace(value, path)
            elif allowlist.is_reflective(value):
                self.attributes.reach_everything()
            else:
                self.attributes.add_fixed(value, path)
            return

        variable, kind = source.fetch(expression, path), type(value)
        self.remember(value, variable)
        if isinstance(value, (enum.Enum, *allowlist.ATOM_BASES)):  # it has a value besides
            source.fail_if(f"{variable} is not {source.constant(value)}", path)
        else:
            source.fail_if(f"type({variable}) is not {source.constant(kind)}", path)
            if not isinstance(value, Tensor) and kind is not tuple:
                is_function = kind is types.FunctionType  # those with other code cannot be one
                self._of_type[value.__code__ if is_function else kind].append(variable)
        self._visit_contents(variable, value, path)
        if kind not in (dict, list, tuple):
            self.attributes.add_instance(variable, value, path)

    def _visit_contents(self, variable: str, value: Any, path: str) -> None:
        """All that an object holds besides its attributes."""
        if isinstance(value, Tensor):
            self._on_tensor(value, variable, path)
        elif isinstance(value, types.FunctionType):
            self._visit_function(variable, value, path)
        elif type(value) is np.ndarray:
            self._visit_array(variable, value, path)
        elif type(value) in (set, frozenset) and all(map(allowlist.is_atom, value)):
            self._guard_atoms(variable, value, path)
        elif (parts := _parts_of(value)) is not None:
            for part in parts:
                self.follow_field(value, part, path)
        elif not allowlist.is_python_class(type(value)):
            raise opaque(value, path)
        elif isinstance(value, allowlist.CONTAINERS):
            self._visit_container(variable, value, path)
        elif isinstance(value, BaseException):
            self.follow_field(value, "args", path)

    def guard_atom(self, expression: str, value: object, path: str) -> None:
        source, recorded = self.source, self.source.constant(value)
        if value is None or type(value) is bool:
            source.fail_if(f"{expression} is not {recorded}", path)
        else:
            variable, same = source.fetch(expression, path), source.constant(allowlist.same_atom)
            source.fail_if(
                f"{variable} is not {recorded} and not {same}({variable}, {recorded})", path
            )

    def _guard_atoms(self, variable: str, items: Any, path: str) -> None:
        constant, recorded = self.source.constant, tuple(items)
        condition = f"not {constant(allowlist.same_atoms)}({variable}, {constant(recorded)})"
        if type(items) is tuple:
            condition = f"{variable} is not {constant(items)} and {condition}"
        else:
            refill = functools.partial(_refill, type(items), items, recorded)
            self.watch(items, path, lambda: allowlist.same_atoms(items, recorded), refill)
        self.source.fail_if(condition, path)

    def _unpack(self, expression: str, items: Any, paths: list[str], path: str) -> list[str]:
        variables = [self.source.variable() for _ in paths]
        self.source.step(f"[{', '.join(variables)}] = {expression}", path)
        for variable, item, item_path in zip(variables, items, paths, strict=False):
            self.later(variable, item, item_path)
        return variables

    def _visit_container(self, variable: str, value: Any, path: str) -> None:
        source = self.source
        base: Any = next(kind for kind in allowlist.CONTAINERS if isinstance(value, kind))
        exact = type(value) in (base, defaultdict)
        if not issubclass(base, dict):
            items = list(base.__iter__(value))
            if base is deque:
                self.later(f"{variable}.maxlen", value.maxlen, path)
            if (
                exact
                and (base is tuple or len(items) > _MANY_ATOMS)
                and all(map(allowlist.is_atom, items))
            ):
                self._guard_atoms(variable, value, path)
                return
            refill = functools.partial(_refill, base, value, items)
            self.watch(value, path, lambda: _all_same(base.__iter__(value), items), refill)
            expression = variable if exact else f"{source.constant(base)}.__iter__({variable})"
            self._unpack(expression, items, [f"{path}[{i}]" for i in range(len(items))], path)
            return

        keys, items = list(base.keys(value)), list(base.values(value))
        self.watch(
            value,
            path,
            lambda: _all_same(base.keys(value), keys) and _all_same(base.values(value), items),
            functools.partial(_refill, base, value, [*zip(keys, items, strict=True)]),
        )
        if isinstance(value, defaultdict):
            self.follow_field(value, "default_factory", path)
        if not keys:
            source.fail_if(
                f"{source.constant(dict.__len__)}({variable})" if not exact else variable, path
            )
            return
        reader = source.constant(base)
        keys_now = variable if exact else f"{reader}.keys({variable})"
        if all(type(key) is str for key in keys):
            source.fail_if(f"[*{keys_now}] != {source.constant(keys)}", path)
        else:
            self._unpack(keys_now, keys, [f"a key of {path}"] * len(keys), path)
        variables = [source.variable() for _ in keys]
        source.step(f"[{', '.join(variables)}] = {reader}.values({variable})", path)
        for name, key, item in zip(variables, keys, items, strict=True):
            item_path = f"{path}[{key!r}]" if allowlist.is_atom(key) else f"{path}[...]"
            if type(key) is str and key in self._live_keys and allowlist.can_be_live(key, item):
                self._guard_live(name, key, item, item_path)
            else:
                self.later(name, item, item_path)

    def _guard_live(self, variable: str, key: str, value: Any, path: str) -> None:
        if isinstance(value, tuple):
            parts = [self.source.variable() for _ in value]
            self.source.step(f"[{', '.join(parts)}] = {variable}", path)
            condition = " or ".join(f"type({part}) is not float" for part in parts)
        else:
            condition = f"not isinstance({variable}, (int, float))"
            condition += "" if key == "lr" else f" or not {variable}"
        self.source.fail_if(condition, path)
        exact = self._guard_atoms if isinstance(value, tuple) else self.guard_atom
        self._live_guards.append(functools.partial(exact, variable, value, path))

    def _visit_array(self, variable: str, array: Array, path: str) -> None:
        if array.nbytes > MAX_ARRAY_BYTES or array.dtype.hasobject:
            raise Unsupported(
                f"it uses the NumPy array `{path}`, which is too large to compare on each call or "
                "holds objects",
                "Turn it into a tensor outside the compiled function",
            )
        recorded = _fingerprint(array)
        self.arrays.append(array)
        self.watch(array, path, lambda: _fingerprint(array) == recorded)
        constant = self.source.constant
        self.source.fail_if(f"{constant(_fingerprint)}({variable}) != {constant(recorded)}", path)

    def _visit_function(self, variable: str, function: types.FunctionType, path: str) -> None:
        constant, code = self.source.constant, function.__code__
        self.source.fail_if(
            f"{variable}.__code__ is not {constant(code)} "
            f"or {variable}.__globals__ is not {constant(function.__globals__)}",
            path,
        )
        self.functions[id(code)].append((function, variable, path))
        if code.co_filename.startswith(LIBRARY_ROOT):  # a wrapper, such as the one `vmap` returns
            self._follow_cells(function, variable, code.co_freevars)
        else:
            self._follow_cells(function, variable, self._cell_names[id(code)])

    def _follow_cells(self, function: Any, variable: str, names: Iterable[str]) -> None:
        for name in sorted(names):
            if name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name) is not None:
                    self.later(f"{variable}.{name}", getattr(function, name), "a default argument")
                continue
            position = function.__code__.co_freevars.index(name)
            cell = function.__closure__[position]
            write = functools.partial(setattr, cell, "cell_contents")
            value = self.watch_value(cell, name, functools.partial(_contents, cell), write)
            expression = f"{variable}.__closure__[{position}]"
            if value is allowlist.ABSENT:
                self.source.fail_if(
                    f"{expression} != {self.source.constant(types.CellType())}", name
                )
            else:
                self.later(f"{expression}.cell_contents", value, name)


def _parts_of(value: object) -> tuple[str, ...] | None:
    """The attributes that make up a wrapper of other callables."""
    if isinstance(value, types.MethodType):
        return ("__func__", "__self__")
    if isinstance(value, (staticmethod, classmethod)):
        return ("__func__",)
    if type(value) is property:
        return ("fget", "fset", "fdel")
    if type(value) is functools.partial:
        return ("func", "args", "keywords")
    if isinstance(value, types.BuiltinMethodType) and type(value.__self__) in allowlist.CONTAINERS:
        return ("__name__", "__self__")
    return getattr(type(value), "_guarded_parts", None)


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return allowlist.ABSENT


def _refill(base: Any, container: object, items: Iterable[object]) -> None:
    base.clear(container)
    (base.extend if base in (list, deque) else base.update)(container, items)


def _fingerprint(array: Array) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype, array.flags.writeable, array.tobytes()


def _all_same(now: Iterable[object], before: list[object]) -> bool:
    now = list(now)
    return len(now) == len(before) and all(map(allowlist.is_same, now, before))
