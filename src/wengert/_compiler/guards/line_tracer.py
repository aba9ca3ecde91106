"""Following the Python code that a step runs, to announce each line's names before it does."""

from __future__ import annotations

import dis
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType, ModuleType
from typing import Any

from wengert._compiler.errors import Unsupported
from wengert._compiler.guards import allowlist, bytecode, history
from wengert._compiler.guards.builder import Guards
from wengert._core.source_location import LIBRARY_ROOT, Site, declares

_BACK_DOORS = frozenset(
    {"__globals__", "__closure__", "__builtins__", "__subclasses__", "tofile"}
    | {"f_back", "f_globals", "f_locals"}
)
# A store to one of these changes an object in a way that no watch sees.
_UNWATCHED = frozenset({"__bases__", "__class__", "__code__"})
_DEFAULTS = ("__defaults__", "__kwdefaults__")

TraceFunction = Callable[[FrameType, str, Any], Any]


class LineTracer:
    """`on_call` is for `sys.settrace`. It hands what goes wrong to `safely`, and never raises.

    The Python code that runs is of three kinds. That which the guards have reached is followed.
    wengert's own says what it reads. Any other is a *stranger*, which makes the step opaque unless
    it works for NumPy or Python itself, and then what it names on its arguments is guarded.
    """

    def __init__(
        self,
        guards: Guards,
        safely: Callable[..., Any],
        on_history: Callable[[object, str], None],
    ) -> None:
        self.stores: dict[str, Site] = {}
        self.asks_types = False  # then it could tell a symbolic number from a plain one
        self.augmented_reads: set[tuple[int, int]] = set()  # the id of the code, and the offset
        self._guards, self._safely, self._on_history = guards, safely, on_history
        self._tracers: dict[int, TraceFunction | None] = {}
        self._nested: set[int] = set()
        self._codes: list[CodeType] = []  # kept, so that their ids stay theirs
        self._comparisons: set[str] = set()
        self._is_paused = False

    def on_call(self, frame: FrameType, event: str, arg: object) -> TraceFunction | None:
        try:
            return self._tracers[id(frame.f_code)]
        except KeyError:
            return self._safely(self._unknown_call, frame)  # type: ignore[no-any-return]

    def finish(self) -> None:
        """Adds the guards that depend on all that the step did."""
        self._guards.attributes.guard_absence()
        if self._comparisons - {"IS_OP"}:
            self._guards.attributes.guard_compared()
        self._guards.guard_distinctness(containers_too="IS_OP" in self._comparisons)

    def _unknown_call(self, frame: FrameType) -> TraceFunction | None:
        code, tracer = frame.f_code, None
        if self._is_paused:
            return None
        if id(code) in history.READERS:
            if frame.f_back and self._tracers.get(id(frame.f_back.f_code)):
                self._on_history(frame.f_locals[code.co_varnames[0]], code.co_name)
            return None
        if code.co_filename.startswith(LIBRARY_ROOT):
            self._reach_declared(frame)
        elif id(code) in self._guards.functions or id(code) in self._nested:
            tracer = self._follow(frame)
        else:
            return self._meet_stranger(frame)
        self._codes.append(code)
        self._tracers[id(code)] = tracer
        return tracer

    def _reach_declared(self, frame: FrameType) -> None:
        """Most of wengert's code reads only tensors. Layers and settings read more, and say so."""
        for name in frame.f_globals.get("_GUARDED_GLOBALS", ()):
            self._guards.reach_global(frame, name)
        if declares(frame.f_globals.get("__name__", ""), "_READS_OWN_ATTRIBUTES"):
            attributes, names = self._guards.attributes, frame.f_code.co_names
            attributes.reach(_strings_in(frame), by_library=True)
            for value in map(frame.f_globals.get, names):
                if isinstance(value, ModuleType) and allowlist.is_public_module(value):
                    attributes.add_library_functions(value, names)

    def _meet_stranger(self, frame: FrameType) -> TraceFunction | None:
        if allowlist.imports_or_warns(frame):
            self._is_paused, frame.f_trace_lines = True, False
            return self._resume_on_return
        if not allowlist.is_infrastructure(frame):
            raise Unsupported(
                f"it runs {frame.f_code.co_qualname}(), which it did not get from an argument, "
                "a variable or an attribute"
            )
        attributes = self._guards.attributes
        for argument in list(frame.f_locals.values()):
            if self._guards.variable_of(argument) is not None:
                attributes.reach_on(argument, _strings_in(frame))
        return None

    def _resume_on_return(self, frame: FrameType, event: str, arg: object) -> TraceFunction:
        self._is_paused = event != "return"
        return self._resume_on_return

    def _follow(self, frame: FrameType) -> TraceFunction:
        code = frame.f_code
        self._nested.update(id(each) for each in code.co_consts if isinstance(each, CodeType))
        waiting: defaultdict[int | None, list[dis.Instruction]] = defaultdict(list)
        instructions = list(dis.get_instructions(code))
        self.augmented_reads.update((id(code), at) for at in bytecode.augmented_reads(instructions))
        for instruction in instructions:
            line = instruction.positions.lineno if instruction.positions else None
            waiting[code.co_firstlineno if line is None else line].append(instruction)
        self._guards.reach_cells(code, _DEFAULTS)
        self._announce(frame, waiting.pop(code.co_firstlineno, []))
        if code in self._guards.attributes.module_getattrs:
            self._guards.attributes.minds_absence = True

        def on_line(frame: FrameType, event: str, arg: Any) -> TraceFunction:
            if event == "line":
                if frame.f_lineno in waiting:
                    self._safely(self._announce, frame, waiting.pop(frame.f_lineno))
            elif event == "exception":
                self._safely(self._note_error, arg[0])
            return on_line

        return on_line

    def _note_error(self, kind: type[BaseException]) -> None:
        """If the step catches it, the step depends on something's not being there."""
        if issubclass(kind, (AttributeError, ImportError)):
            self._guards.attributes.minds_absence = True
        elif issubclass(kind, TypeError):
            self._guards.attributes.reach(_DEFAULTS)

    def _announce(self, frame: FrameType, instructions: list[dis.Instruction]) -> None:
        code, guards = frame.f_code, self._guards
        attributes, cells, texts, is_reflective = [], [], [], False
        for position, instruction in enumerate(instructions):
            operation, name = instruction.opname, instruction.argval
            is_plain = operation in bytecode.PLAIN_OPS
            if is_plain and instruction.opcode in dis.hasconst:
                texts += [name] if isinstance(name, str) and name.isidentifier() else []
                continue
            is_comparison = operation in bytecode.COMPARISON_OPS
            if is_comparison and instructions[position - 1].opcode not in dis.hasconst:
                self._comparisons.add(operation)
            if operation.startswith(("STORE_", "DELETE_")) and isinstance(name, str):
                self.stores.setdefault(name, (code, instruction.offset))
            if is_plain and instruction.opcode not in dis.hasname:
                names = name if isinstance(name, tuple) else (name,)
                cells += [each for each in names if each in code.co_freevars]
                if operation == "MATCH_CLASS":
                    guards.attributes.reach_everything()
                continue
            if name in _BACK_DOORS or (name in _UNWATCHED and operation == "STORE_ATTR"):
                raise Unsupported(f"it uses `{name}`")
            if name in allowlist.REFLECTIVE_NAMES:
                guards.attributes.reach_everything()
                is_reflective = True
            if operation in bytecode.VARIABLE_OPS:
                self.asks_types |= name == "type"
                guards.reach_global(frame, name)
            elif operation in bytecode.ATTRIBUTE_OPS:
                attributes.append(name)
                if operation == "DELETE_ATTR":
                    guards.attributes.minds_absence = True
            elif operation == "IMPORT_NAME":
                self._reach_import(frame, name, level=instructions[position - 2].argval)
            else:
                reason = f"it has the bytecode {operation}, which wengert does not know"
                raise Unsupported(reason, "Update wengert, or use an older Python")
        guards.reach_cells(code, cells)
        guards.attributes.reach(attributes + texts if is_reflective else attributes)

    def _reach_import(self, frame: FrameType, name: str, level: int) -> None:
        name = importlib.util.resolve_name("." * level + name, frame.f_globals.get("__package__"))
        for module in {name, name.partition(".")[0]}:
            self._guards.reach_entry(sys.modules, module, module)
        self._guards.attributes.reach(name.split(".")[1:])
        if name not in sys.modules:
            raise Unsupported(
                f"it imports {name} for the first time", "Import it at the top of the file"
            )


def _strings_in(frame: FrameType) -> set[str]:
    """Every attribute name that a library function may use, directly or through a table."""
    code = frame.f_code
    values = [*code.co_names, *code.co_consts, *map(frame.f_globals.get, code.co_names)]
    values += [item for value in values if isinstance(value, tuple) for item in value]
    return {value for value in values if isinstance(value, str) and value.isidentifier()}
