"""The Python state outside a step: each read makes a guard, and each write waits for the end.

An *outside* object is one that a variable of the guards holds. All others were made by the step,
and it changes those for real.
"""

from __future__ import annotations

import collections
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from wengert._compiler.errors import GraphBreak, Unsupported
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import LIVES, PythonValues
from wengert._compiler.python_source import Guard, any_two_same, listed
from wengert._core.meta import Meta
from wengert._core.methods import TensorMethods
from wengert._core.state import tick
from wengert._core.tensor import Tensor

# Of a container that is read whole; and of one with only numbers or text, which is data.
MAX_ITEMS, MAX_ATOMS = 20_000, 2_000
MAX_GUARDS = 100_000
_MAX_PATH = 200
CELL = vars(types.CellType)["cell_contents"]


class Container:
    """What the step knows of an outside container, and has done to it."""

    def __init__(self, value: Any, name: str, path: str, of_attributes: bool) -> None:
        self.value, self.name, self.path, self.of_attributes = value, name, path, of_attributes
        self.base: Any = kinds.base_container(value)
        self.items: dict[Any, Any] = {}  # by key or index; ABSENT for a key that it lacks
        self.stored: dict[Any, None] = {}  # the keys among those that the step has set or deleted
        self.appended: list[Any] = []  # to a dict: pairs with live keys
        self.contents: Any = None  # once all of it was read, a copy that holds live values
        self.originals: dict[Any, Any] = {}  # those that were read before any write
        self.absences: Guard | None = None
        self.presences: dict[Any, Guard] = {}  # which the guards of the items replace
        self.is_truth_guarded = False

    @property
    def is_written(self) -> bool:
        return bool(self.stored or self.appended)

    def changed_keys(self) -> list[Any]:
        read = self.originals
        return [key for key in self.stored if key not in read or read[key] is not self.items[key]]

    def path_of(self, key: object) -> str:
        if self.of_attributes:
            return f"{self.path}.{key}" if self.path else str(key)
        return f"{self.path}[{key!r}]" if type(key) in kinds.ATOMS else f"{self.path}[...]"


class OutsideState:
    # The tracer sets these.
    follow_key: Callable[[Any], None]
    can_break: Callable[[], bool]

    def __init__(self, values: PythonValues, on_tensor: Callable[[Tensor, str, str], None]) -> None:
        self.values, self.source = values, values.source
        self.objects: dict[str, object] = {}  # by variable
        self.containers: dict[int, Container] = {}
        self.fields: dict[tuple[int, Any], Any] = {}  # by the owner's id, and a descriptor
        self.stored_fields: dict[tuple[int, Any], str] = {}  # with the owner's variable
        self.attributes: dict[tuple[int, str], Any] = {}  # found since the last write
        self.new_classes: set[type] = set()
        self.last_write = 0
        self.stores = 0  # also those to the step's own objects
        self.owners: dict[int, object] = {}  # of the `__dict__`s that the step has made and taken
        self.keys_by_hash: dict[int, dict[int, Any]] = {}  # whose `__hash__` is Python code
        self.key_parts: set[int] = set()  # the ids of those keys, and of their `__dict__`s
        self._on_tensor = on_tensor
        self._names: dict[int, str] = {}
        self._paths: dict[int, str] = {}
        self._tables: dict[int, dict[str, Any]] = {}
        self._members: dict[tuple[type, str], Any] = {}
        self._lacking: dict[type, set[str]] = {}
        self._of_type: defaultdict[type, list[str]] = defaultdict(list)
        self._compared: defaultdict[type, set[str]] = defaultdict(set)  # with their constants
        # For each key that was written: the variables of what has been used under it since.
        self._users: dict[Any, dict[str, None]] = {}

    def name_of(self, value: object) -> str | None:
        return self._names.get(id(value))

    def path_of(self, value: object) -> str:
        return self._paths.get(id(value), "a value")

    def remember(self, value: object, name: str, path: str) -> str:
        self._names[id(value)], self._paths[id(value)] = name, path[-_MAX_PATH:]
        self.objects[name] = value  # held, so that the id stays its own
        return name

    def constant(self, value: object, path: str) -> str:
        """The name of an object that every replay shares."""
        shared, name = self.source.constant(value), self._names.get(id(value))
        if name not in (None, shared):
            self.source.fail_if(f"{name} is not {shared}", self.path_of(value))
        return name or self.remember(value, shared, path)

    def scope(self, table: dict[str, Any]) -> None:
        """Note the globals of a function, or the builtins."""
        if self.name_of(table) is None:
            self._of_type[dict].append(self.source.constant(table))
        self.constant(table, "")
        self.container(table, of_attributes=True)

    def read(self, expression: str, value: Any, path: str) -> Any:
        """What the step gets for `value`, which `expression` gives in a replay."""
        kind, source = type(value), self.source
        if len(source.guards) > MAX_GUARDS:
            reason = f"it reads more than {MAX_GUARDS:,} Python values, which each call must check"
            raise Unsupported(reason, "Keep the data in tensors or NumPy arrays")
        if kind in kinds.SINGLETONS:
            source.fail_if(f"{expression} is not {source.constant(value)}", path)
        elif kind in kinds.ATOMS:
            return self.values.add(expression, value, path)
        elif kind is tuple or kind is frozenset:
            return self._read_immutable(expression, value, path)
        elif id(value) in self._names or kinds.is_constant(value):
            self.pin(expression, value, path)
        elif kind is slice:
            name = source.fetch(expression, path)
            source.fail_if(f"type({name}) is not slice", path)
            parts = "start", "stop", "step"
            return slice(*[self.read(f"{name}.{x}", getattr(value, x), path) for x in parts])
        else:
            name = self.remember(value, source.variable(), path)
            source.fail_if(f"type({name} := {expression}) is not {source.constant(kind)}", path)
            if issubclass(kind, Meta):  # it has no memory for the native code to check
                outline = source.constant((value._outline, value._requires_grad))
                source.fail_if(f"({name}._outline, {name}._requires_grad) != {outline}", path)
            elif issubclass(kind, Tensor):
                self._on_tensor(value, name, path)
            else:
                self._of_type[kind].append(name)
            if kind in kinds.ARRAYS:
                source.fail_if(f"{name}.dtype.hasobject is not {value.dtype.hasobject}", path)
        return value

    def _read_immutable(self, expression: str, value: Any, path: str) -> Any:
        """The step gets a copy, as the same object may also be a literal in its code."""
        name, kind = self.source.variable(), type(value)
        test = f"type({name} := {expression}) is not {kind.__name__}"
        self.source.fail_if(test if value else f"{test} or {name}", path)
        if not value:
            return value
        copy = kind(iter(value))
        self.remember(copy, name, path)
        self.container(copy)
        self.objects[name] = value
        return copy

    def read_cell(self, expression: str, cell: types.CellType, path: str) -> types.CellType:
        if id(cell) in self._names:
            self.pin(expression, cell, path)
        else:
            self.remember(cell, self.source.fetch(expression, path), path)
        return cell

    def pin(self, expression: str, value: object, path: str) -> None:
        name = self._names.get(id(value)) or self.constant(value, path)
        self.source.fail_if(f"{expression} is not {name}", path)

    def compare(self, value: object) -> None:
        """The step depends on which objects of this type are one and the same."""
        constants, name = self._compared[type(value)], self._names.get(id(value))
        if name in self.source.namespace or (name is None and kinds.is_constant(value)):
            constants.add(self.source.constant(value))

    def finish(self) -> None:
        self.values.fold_constants()
        constant = self.source.constant
        for cls, names in self._lacking.items():
            lacks = constant(_dict_of(cls).keys().isdisjoint)
            self.source.fail_if(f"not {lacks}({constant(tuple(names))})", cls.__name__)
        groups = [
            [*self._of_type[kind], *constants]
            for kind, constants in self._compared.items()
            if self._of_type[kind]
        ]
        for group in {frozenset(each) for each in (*groups, *self._users.values())}:
            if len(group) > 1 and not group <= self.source.namespace.keys():
                self.source.fail_if(
                    any_two_same(sorted(group)), "which objects are one and the same"
                )

    def adds_keys(self) -> bool:
        """Whether the step has given a dict a key that it first found missing."""
        changes = [(each, key) for each in self.containers.values() for key in each.changed_keys()]
        return any(each.originals.get(key) is ABSENT for each, key in changes)

    # Classes

    def member(self, cls: type, name: str, after: type | None = None) -> Any:
        """What the class has or inherits under this name, or ABSENT."""
        if after is None and (cls, name) in self._members:
            return self._members[cls, name]
        order, found = cls.__mro__, ABSENT
        for base in order[order.index(after) + 1 :] if after else order:
            if (found := self.own_member(base, name)) is not ABSENT:
                break
        if after is None:
            self._members[cls, name] = found
        return found

    def own_member(self, cls: type, name: str) -> Any:
        value = vars(cls).get(name, ABSENT)
        if cls in self.new_classes or cls is TensorMethods or "_is_generated" in vars(cls):
            return value
        is_private = name[0] == "_" and name[-1] != "_" and kinds.is_library_class(cls)
        if cls.__flags__ & kinds.IMMUTABLE_TYPE or (is_private and _is_code(value)):
            return value
        if value is ABSENT:
            if not is_private and name != "__class__":
                self._lacking.setdefault(cls, set()).add(name)
            return value
        if (key := (id(cls), name)) not in self.fields:
            item = f"{self.source.constant(_dict_of(cls))}[{self.source.constant(name)}]"
            path = f"{cls.__name__}.{name}"
            if _is_code(value):
                self.pin(item, value, path)
            self.fields[key] = value if _is_code(value) else self.read(item, value, path)
        return self.fields[key]

    # Cells and slots

    def field(self, owner: Any, descriptor: Any, path: str = "") -> Any:
        """What a compiled descriptor gives, or ABSENT."""
        name, key = self._names.get(id(owner)), (id(owner), descriptor)
        if name is None:
            return _field_or_absent(descriptor, owner)
        if descriptor in self._users:
            self._users[descriptor][name] = None
        if key not in self.fields:
            path = path or f"{self.path_of(owner)}.{descriptor.__name__}"
            constant, value = self.source.constant, _field_or_absent(descriptor, owner)
            if value is ABSENT:
                expression = f"{constant(_field_or_absent)}({constant(descriptor)}, {name})"
            elif descriptor is CELL:
                expression = f"{name}.cell_contents"
            else:
                expression = f"{constant(descriptor.__get__)}({name})"
            self.fields[key] = self.read(expression, value, path)
        return self.fields[key]

    def store_field(self, owner: Any, descriptor: Any, value: Any) -> None:
        name = self._names.get(id(owner))
        self._will_store(owner)
        if value is ABSENT and (name is not None or self.field(owner, descriptor) is ABSENT):
            raise GraphBreak("it deletes a variable or an attribute")
        if name is None and value is ABSENT:
            descriptor.__delete__(owner)
        elif name is None:
            descriptor.__set__(owner, value)
        else:
            self._users.setdefault(descriptor, {})[name] = None
            self.fields[id(owner), descriptor], self.last_write = value, tick()
            self.stored_fields[id(owner), descriptor] = name

    def _will_store(self, target: object) -> None:
        if id(target) in self.key_parts:  # a replay would hash it anew, to rebuild a dict
            raise GraphBreak("it changes an object that it uses as a key")
        self.stores += 1
        self.attributes.clear()

    # Containers

    def container(self, value: object, of_attributes: bool = False) -> Container | None:
        """None if the step has made it."""
        found = self.containers.get(id(value))
        if found is None and (name := self._names.get(id(value))) is not None:
            found = Container(value, name, self.path_of(value), of_attributes)
            self.containers[id(value)] = found
        return found

    def table_of(self, owner: object) -> dict[str, Any]:
        """Its `__dict__`."""
        table = self._tables.get(id(owner))
        if table is None:
            table = object.__getattribute__(owner, "__dict__")
            if (name := self._names.get(id(owner))) is not None:
                self._tables[id(owner)], path = table, self.path_of(owner)
                expression = f"{name}.__dict__"
                if isinstance(type(owner).__getattribute__, types.FunctionType):
                    expression = f"object.__getattribute__({name}, '__dict__')"
                if name in self.source.namespace and isinstance(owner, types.ModuleType):
                    self.constant(table, path)
                elif id(table) in self._names:
                    self.pin(expression, table, path)
                else:
                    variable = self.source.fetch(expression, path)
                    self._of_type[dict].append(self.remember(table, variable, path))
                self.container(table, of_attributes=True)
        return table

    def lookup(self, table: Any, key: Any) -> Any:
        """A dict's item, or ABSENT."""
        known = self.container(table)
        if known is None:
            return dict.get(table, key, ABSENT)
        if known.appended:
            raise GraphBreak("it reads a dict that it has given a new key")
        if self._users and key in self._users:
            self._users[key][known.name] = None
        if key not in known.items:
            text = self.expression_of_key(key)
            if text is None and self.keys_by_hash:  # it may equal a key that the dict has
                return self.contents(table).get(key, ABSENT)
            known.items[key] = ABSENT if text is None else self.fetch_item(known, key, text)
            known.originals[key] = known.items[key]
        return known.items[key]

    def expression_of_key(self, key: Any) -> str | None:
        """None if the step has made it."""
        if type(key) in kinds.ATOMS:
            return self.source.constant(key)
        if (base := kinds.base_container(key)) is not None:  # a subclass is equal to the plain one
            parts = list(map(self.expression_of_key, base.__iter__(key)))
            return None if None in parts else f"{base.__name__}([{listed(parts)}])"
        return self.constant(key, "a key") if kinds.is_constant(key) else self.name_of(key)

    def fetch_item(self, known: Container, key: Any, text: str, path: str = "") -> Any:
        """What the dict had on entry under the key that `text` gives."""
        value, name = dict.get(known.value, key, ABSENT), known.name
        is_exact = type(known.value) in kinds.DICTS
        if value is not ABSENT:
            if not path and key in known.presences:
                known.presences[key].text = ""
            absent = "" if is_exact else self.source.constant(ABSENT)
            item = f"{name}[{text}]" if is_exact else f"dict.get({name}, {text}, {absent})"
            return self.read(item, value, path or known.path_of(key))
        test = f"{text} in {name}" if is_exact else f"dict.__contains__({name}, {text})"
        if type(key) is not str or path:
            self.source.fail_if(test, path or known.path_of(key))
        elif known.absences is None:
            known.absences = self.source.fail_if(test, known.path_of(key))
        else:  # one line for all its names
            known.absences.text += f" or {test}"
            known.absences.path = known.path or "the globals"
        return ABSENT

    def store(self, table: Any, key: Any, value: Any) -> None:
        """Set an item of a dict or a list. ABSENT deletes it."""
        self._will_store(table)
        known = self.container(table)
        if known is not None:
            was_deleted = key in known.stored and known.items[key] is ABSENT
            if known.appended or (was_deleted and known.originals.get(key) is not ABSENT):
                raise GraphBreak("it changes the order of a container's items")
            if was_deleted:
                del known.stored[key]
            self._note_write(known, key)
            self.last_write = tick()
            known.items[key], known.stored[key], table = value, None, known.contents
        if table is not None and value is ABSENT:
            kinds.base_container(table).__delitem__(table, key)
        elif table is not None:
            kinds.base_container(table).__setitem__(table, key, value)

    def append(self, known: Container, item: Any) -> None:
        self._will_store(known.value)
        if known.contents is not None and known.base is not list:
            raise GraphBreak("it adds to a container that it has read")
        self.compare(known.value)
        self.last_write = tick()
        known.appended.append(item)
        if known.contents is not None:
            known.contents.append(item)

    def _note_write(self, known: Container, key: Any) -> None:
        if known.base is list:
            self.compare(known.value)
        elif key not in self._users:  # an iterator may be at work on any dict that was read whole
            whole = [x for x in self.containers.values() if x.base in kinds.DICTS and x.contents]
            self._users[key] = dict.fromkeys([known.name, *[each.name for each in whole]])
        else:
            self._users[key][known.name] = None

    def note_whole_read(self, known: Container) -> None:
        for key, users in self._users.items() if known.base in kinds.DICTS else ():
            if not isinstance(key, (types.GetSetDescriptorType, types.MemberDescriptorType)):
                users[known.name] = None

    def contents(self, value: Any) -> Any:
        """A container that holds what `value` does, and that may be read for real."""
        known = self.container(value)
        if known is None:
            return value
        self.note_whole_read(known)
        if known.contents is None:
            count = known.base.__len__(value)
            is_long_data = count > MAX_ATOMS and kinds.holds_atoms(known.base.__iter__(value))
            is_long_data = is_long_data and self.can_break()
            if known.appended or count > MAX_ITEMS or is_long_data:
                raise GraphBreak(f"it reads all of `{known.path}`, which is long or growing")
            known.contents = self._read_whole(known)
            self._names[id(known.contents)] = known.name  # for an iterator that outlives a segment
            self.containers[id(known.contents)] = known
        return known.contents

    def _read_whole(self, known: Container) -> Any:
        source, base, path = self.source, known.base, known.path
        items = list(base.__iter__(known.value))
        whole = known.name
        if type(known.value) is not base:
            whole = f"{source.constant(base.__iter__)}({whole})"
        is_keyed = base not in (list, tuple, collections.deque)
        if is_keyed and all(type(key) is str for key in items):
            source.fail_if(f"[*{whole}] != {source.constant(items)}", path)
        else:
            names = [source.variable() for _ in items]
            source.step(f"[{listed(names)}] = {whole}", path)
            items = [
                self._read_item(name, item, known.path_of(number))
                for number, (name, item) in enumerate(zip(names, items, strict=True))
            ]
        if not is_keyed:
            return base(items)
        if base not in kinds.DICTS:  # a set, which only an opaque call can change
            list(map(self.key, items))
            return known.value
        keys = [*map(self.key, items), *known.stored]
        pairs = [(key, self.lookup(known.value, key)) for key in keys]
        return base([(key, value) for key, value in pairs if value is not ABSENT])

    def _read_item(self, name: str, item: Any, path: str) -> Any:
        """A bool among data may only be moved about, and need no recording of its own."""
        is_flag = type(item) is bool
        return self.values.add_live(name, item, path) if is_flag else self.read(name, item, path)

    def key(self, value: Any) -> Any:
        """`value`, in a form that dicts and sets can hash and compare for real."""
        kind = type(value)
        if kind is str or kind in kinds.ATOMS:
            return value
        if kind in LIVES:
            return value.specialize()
        hashed, compared = self.member(kind, "__hash__"), self.member(kind, "__eq__")
        for base in (tuple, frozenset):
            if hashed is base.__hash__ and compared is base.__eq__:
                return base.__new__(kind, map(self.key, self.contents(value)))
        by_identity = hashed is object.__hash__
        by_identity &= issubclass(kind, Tensor) or compared is object.__eq__
        if not by_identity and not kinds.is_constant(value):
            if type(hashed) is not types.FunctionType:
                raise GraphBreak(f"it uses a {kind.__name__} as a key")
            self.follow_key(value)
        self.compare(value)
        return value


_CODE = (
    *(types.FunctionType, property, staticmethod, classmethod, types.MemberDescriptorType),
    *(types.GetSetDescriptorType, type(collections.namedtuple("Any", "field").field)),  # type: ignore[attr-defined]
)


def _dict_of(cls: type) -> dict[str, Any]:
    """The dict behind `vars(cls)`, for guards to read: the proxy would double their time."""
    return kinds.mapping_behind(vars(cls))  # type: ignore[no-any-return]


def _is_code(member: object) -> bool:
    return type(member) in _CODE


def _field_or_absent(descriptor: Any, owner: object) -> Any:
    try:
        return descriptor.__get__(owner, type(owner))
    except (AttributeError, ValueError):  # the latter from an empty cell
        return ABSENT
