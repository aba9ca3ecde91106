"""Writing the Python objects that outlive a segment, and its stores into outside ones.

The recorded call runs these lines too, so it leaves what a replay leaves, and no live value.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from wengert._compiler.capture.sym_numbers import is_in_graph, value_of
from wengert._compiler.errors import Restart, Unsupported
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import LIVES, Live
from wengert._compiler.guards.state import CELL, Container
from wengert._compiler.interpreter.machine import Unread
from wengert._compiler.python_source import listed
from wengert._compiler.segments import Break
from wengert._core.tensor import Tensor

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

_PICKLED_EXAMPLES: list[Any] = [[], (), range(0), range(2**64), "", "é"]
# Iterators that `__reduce__` describes in full.
_PICKLED = frozenset(
    {type(iter(each)) for each in _PICKLED_EXAMPLES}
    | {type(reversed([])), reversed, enumerate, zip, operator.itemgetter, operator.attrgetter}
)
_LAYOUTS = (*kinds.CONTAINERS, collections.defaultdict, types.SimpleNamespace, object)
_LITERALS: dict[type, str] = {list: "[]", dict: "{}"}
_FUNCTION_PARTS: tuple[str, ...] = (
    "__defaults__",
    "__kwdefaults__",
    "__qualname__",
    "__doc__",
    "__module__",
)
_FUNCTION_PARTS += ("__annotate__" if sys.version_info >= (3, 14) else "__annotations__",)


def atomically(
    lines: list[str], returned: str, is_break: bool, constant: Callable[[object], str]
) -> list[str]:
    """They set `result`. Ctrl-C waits until all are done, as each may be done twice."""
    ended = "" if is_break else f"result = {constant(Break)}(); "
    return [
        "interrupt, done = None, 0",
        "while True:",
        " try:",
        *[f"  {line}" for line in lines],
        f"  result = {returned}",
        "  break",
        " except (KeyboardInterrupt, SystemExit) as error: interrupt = error",
        f"if interrupt: {ended}result.interrupt = interrupt",
    ]


class ObjectWriter:
    def __init__(
        self, tracer: Tracer, tensor: Callable[[Tensor], str], number: Callable[[Live], str]
    ) -> None:
        self._tracer, self._state, self._source = tracer, tracer.state, tracer.source
        self._tensor, self._number, self._constant = tensor, number, tracer.source.constant
        self.lines: list[str] = []
        self.stores: list[str] = []
        self.computed: list[str] = []  # the variables of new tensors, and of their numbers
        self.names: dict[int, str] = {}
        self._values: dict[str, Any] = {}  # what the recorded call has in place of other lines
        self._held: list[Any] = []
        self._enclosing: list[Any] = []  # the objects that are being written
        self._memories: set[int] = set()

    def commit(self, returned: str, is_break: bool) -> tuple[Any, tuple[Any, ...]]:
        """Make the recorded call's stores. Returns its result, and all that it computed."""
        self._settle_closures()
        lives = self._state.values.by_expression.values()
        lines = atomically([*self.lines, *self.stores], returned, is_break, self._constant)
        scope = self._source.namespace | self._state.objects | self._values
        scope |= {live._variable: live._value for live in lives}
        try:
            exec(compile("\n".join(lines), __file__ + ":commit", "exec"), scope)
            return scope["result"], tuple([scope[name] for name in self.computed])
        finally:
            scope.clear()

    def _settle_closures(self) -> None:
        """The recorded call's graph may run one of the step's functions again, for `checkpoint`."""
        for function in self._tracer.new_objects:
            for cell in getattr(function, "__closure__", None) or ():
                if self._state.name_of(cell) is None:
                    with contextlib.suppress(ValueError):  # it is empty
                        cell.cell_contents = value_of(cell.cell_contents)

    def _let(self, value: object, expression: str) -> str:
        name = self.names[id(value)] = self._source.variable()
        self._held.append(value)
        self.lines.append(f"{name} = {expression}")
        return name

    def listed(self, values: Any) -> str:
        return listed(map(self.expression, values))

    def expression(self, value: Any) -> str:
        """One that gives `value` again, with the aliases among its parts."""
        kind = type(value)
        if kind in LIVES and not is_in_graph(value):
            return value._variable or self._constant(value._value)
        if kind in kinds.ATOMS:
            return self._constant(value)
        if (name := self._state.name_of(value) or self.names.get(id(value))) is not None:
            return name
        if id(value) in self._state.owners:
            owner = self.expression(self._state.owners[id(value)])
            return f"vars({owner})"
        if kind is Unread:
            name = self._source.fetch(value.expression, value.path)
            self._values[name] = value.value
        elif kind in LIVES:
            self._values[name := self._number(value)] = value._value
        elif issubclass(kind, Tensor):
            self._values[name := self._tensor(value)] = value
            self._fill_attributes(name, value)
        else:
            self._enclosing.append(value)
            name = self._rebuilt(value)
            self._enclosing.pop()
            return name
        self.names[id(value)] = name
        self.computed += [] if kind is Unread else [name]
        self._held.append(value)
        return name

    def _rebuilt(self, value: Any) -> str:
        kind, constant, tracer = type(value), self._constant, self._tracer
        if kind is tuple:
            return self._let(value, f"({self.listed(value)})")
        if kind is slice:
            return f"slice({self.listed((value.start, value.stop, value.step))})"
        if kind is types.MethodType:
            function, owner = self.expression(value.__func__), self.expression(value.__self__)
            if type(value.__func__) in kinds.COMPILED_METHODS:
                # Without the class, CPython crashes on some, such as those of a regex.
                return self._let(value, f"{function}.__get__({owner}, type({owner}))")
            return self._let(value, f"{constant(kind)}({function}, {owner})")
        if kind is types.CellType:
            name = self._let(value, f"{constant(kind)}()")
            if (held := self._state.field(value, CELL)) is not ABSENT:
                self.lines.append(f"{name}.cell_contents = {self.expression(held)}")
            return name
        if kind is types.FunctionType and value in tracer.new_objects:
            return self._function(value)
        if kind is functools.partial:
            parts = self.listed((value.func, *value.args))
            name = self._let(value, f"{constant(kind)}({parts}**{self.expression(value.keywords)})")
            self._fill_attributes(name, value)
            return name
        if kind is object and value in tracer.new_objects:
            return self._let(value, "object()")
        if kind in _PICKLED:
            make, args, *position = value.__reduce__()
            name = self._let(value, f"{constant(make)}({self.listed(args)})")
            self.lines += [f"{name}.__setstate__({x!r})" for x in position if x is not None]
            return name
        if kind is np.ndarray and self.is_alone_in_memory(value):
            return self._let(value, f"{constant(value.copy('K'))}.copy('K')")
        if self._is_constant(value):
            return constant(value)
        if self._can_be_rebuilt(kind):
            return self._instance(value)
        raise self._give_up_on(value)

    def _is_constant(self, value: Any) -> bool:
        if type(value) is types.FunctionType:
            return not (kinds.is_library_function(value) and kinds.is_library_closure(value))
        if isinstance(value, type):
            return value not in self._state.new_classes
        return kinds.is_constant(value)

    def is_alone_in_memory(self, array: Any) -> bool:
        memory, count = id(array if array.base is None else array.base), len(self._memories)
        self._memories.add(memory)
        return len(self._memories) > count and array.flags.writeable and not array.dtype.hasobject

    def _can_be_rebuilt(self, cls: type) -> bool:
        if cls is object or not self._state.new_classes.isdisjoint(cls.__mro__):
            return False
        compiled = [base for base in cls.__mro__ if base.__flags__ & kinds.IMMUTABLE_TYPE]
        compiled = [base for base in compiled if base.__module__ != "typing"]
        is_known = issubclass(cls, tuple) or not kinds.is_engine_class(cls)
        return is_known and all(base in _LAYOUTS for base in compiled)

    def _give_up_on(self, value: object) -> BaseException:
        """Python must make it, in an opaque call."""
        what = f"a {type(value).__name__} that it makes outlives its segment"
        for each in reversed(self._enclosing):
            path, at = self._tracer.births.get(id(each), (None, 0))
            if path is not None and (path, at) not in self._tracer.opaque:
                self._tracer.opaque[path, at] = what
                return Restart()
        return Unsupported(what, "Keep tensors and numbers, in tuples, lists, dicts or objects")

    def _function(self, function: types.FunctionType) -> str:
        cell_type, cells = self._constant(types.CellType), function.__closure__ or ()
        # Its cells may hold the function itself.
        new = [x for x in cells if id(x) not in self.names and not self._state.name_of(x)]
        for cell in new:
            self._let(cell, f"{cell_type}()")
        parts = map(self._constant, (function.__code__, function.__globals__, function.__name__))
        closure = f"({self.listed(cells)})" if cells else "None"
        name = self._let(
            function, f"{self._constant(type(function))}({listed(parts)}None, {closure})"
        )
        for cell in new:
            if (held := self._state.field(cell, CELL)) is not ABSENT:
                self.lines.append(f"{self.names[id(cell)]}.cell_contents = {self.expression(held)}")
        for part in _FUNCTION_PARTS:
            if (value := getattr(function, part)) is not None:
                self.lines.append(f"{name}.{part} = {self.expression(value)}")
        self._fill_attributes(name, function)
        return name

    def _instance(self, value: Any) -> str:
        cls, constant = type(value), self._constant
        base: Any = next(each for each in _LAYOUTS if issubclass(cls, each))
        if base in (tuple, frozenset):
            items = f"({self.listed(base.__iter__(value))})"
            name = self._let(value, f"{constant(base.__new__)}({constant(cls)}, {items})")
        else:
            new = _LITERALS.get(cls) or f"{constant(base.__new__)}({constant(cls)})"
            name = self._let(value, new)  # first, as it may hold itself
        if base in kinds.DICTS:
            for key, item in base.items(value):
                self.lines.append(self._item_store(name, cls, base, key, item))
        elif base in (list, set, collections.deque):
            bound = f", {value.maxlen}" if base is collections.deque else ""
            items = self.listed(base.__iter__(value))
            self.lines.append(f"{constant(base.__init__)}({name}, ({items}){bound})")
        for each in cls.__mro__:
            if "__slots__" in vars(each) or each is collections.defaultdict:
                self._fill_slots(name, value, each)
        self._fill_attributes(name, value)
        return name

    def _fill_slots(self, name: str, value: object, cls: type) -> None:
        for member in vars(cls).values():
            is_slot = type(member) is types.MemberDescriptorType
            if is_slot and (held := self._state.field(value, member)) is not ABSENT:
                store = self._constant(member.__set__)
                self.lines.append(f"{store}({name}, {self.expression(held)})")

    def _fill_attributes(self, name: str, value: object) -> None:
        if type(value).__dictoffset__ and (table := self._state.table_of(value)):
            pairs = listed(f"{self._constant(k)}: {self.expression(v)}" for k, v in table.items())
            self.lines.append(f"object.__getattribute__({name}, '__dict__').update({{{pairs}}})")

    def _item_store(self, name: str, cls: type, base: Any, key: Any, item: Any) -> str:
        place = self.expression(key)
        if item is ABSENT:
            return f"{self._constant(base.pop)}({name}, {place}, None)"
        if cls is base:
            return f"{name}[{place}] = {self.expression(item)}"
        return f"{self._constant(base.__setitem__)}({name}, {place}, {self.expression(item)})"

    def write_stores(self) -> None:
        for (owner, descriptor), name in self._state.stored_fields.items():
            value = self.expression(self._state.fields[owner, descriptor])
            if descriptor is CELL:
                self.stores.append(f"{name}.cell_contents = {value}")
            else:
                self.stores.append(f"{self._constant(descriptor.__set__)}({name}, {value})")
        for known in {id(each): each for each in self._state.containers.values()}.values():
            self._write_container(known)

    def _write_container(self, known: Container) -> None:
        pairs = [(key, known.items[key]) for key in known.changed_keys()]
        pairs += known.appended if known.base in kinds.DICTS else []
        for key, item in pairs:
            self.stores.append(
                self._item_store(known.name, type(known.value), known.base, key, item)
            )
        if known.appended and known.base not in kinds.DICTS:
            extend, turn = self._constant(known.base.extend), len(self.stores) + 1
            items = self.listed(known.appended)
            # After Ctrl-C these lines run again, and this is the one that must not.
            self.stores.append(
                f"if done < {turn}: done = {turn}; {extend}({known.name}, ({items}))"
            )
