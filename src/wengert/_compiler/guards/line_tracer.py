"""Following the Python code that a step runs, to announce each line's names before it does."""

from __future__ import annotations

import dis
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from wengert._compiler.errors import Unsupported
from wengert._compiler.guards import allowlist, bytecode
from wengert._compiler.guards.builder import Guards
from wengert._core.source_location import LIBRARY_ROOT, Site, declares

_BACK_DOORS = frozenset({"__globals__", "__closure__", "__builtins__", "__subclasses__", "tofile"})

TraceFunction = Callable[[FrameType, str, Any], Any]


class LineTracer:
    """`on_call` is for `sys.settrace`. It hands what goes wrong to `safely`, and never raises."""

    def __init__(self, guards: Guards, safely: Callable[..., Any]) -> None:
        self.stores: dict[str, Site] = {}
        self.asks_types = False  # then it could tell a symbolic number from a plain one
        self.augmented_reads: set[tuple[int, int]] = set()  # the id of the code, and the offset
        self._guards, self._safely = guards, safely
        self._tracers: dict[int, TraceFunction | None] = {}
        self._nested: set[int] = set()
        self._codes: list[CodeType] = []  # kept, so that their ids stay theirs

    def on_call(self, frame: FrameType, event: str, arg: object) -> TraceFunction | None:
        try:
            return self._tracers[id(frame.f_code)]
        except KeyError:
            return self._safely(self._first_call, frame)  # type: ignore[no-any-return]

    def _first_call(self, frame: FrameType) -> TraceFunction | None:
        code, tracer = frame.f_code, None
        if code.co_filename.startswith(LIBRARY_ROOT):
            # Layers and their kin read their own attributes. Most code reads only its arguments.
            if declares(frame.f_globals.get("__name__", ""), "_READS_OWN_ATTRIBUTES"):
                self._guards.attributes.reach(_strings_in(frame), by_library=True)
        elif id(code) in self._guards.functions or id(code) in self._nested:
            tracer = self._follow(frame)
        else:
            self._check_stranger(frame)
            return None
        self._codes.append(code)
        self._tracers[id(code)] = tracer
        return tracer

    def _check_stranger(self, frame: FrameType) -> None:
        """Code that the walk did not reach may run only on behalf of the infrastructure."""
        caller = frame.f_back
        if caller and id(caller.f_code) in self._tracers and not allowlist.is_infrastructure(frame):
            raise Unsupported(
                f"it runs {frame.f_code.co_qualname}(), which it did not get from an argument, "
                "a variable or an attribute"
            )

    def _follow(self, frame: FrameType) -> TraceFunction:
        code = frame.f_code
        self._nested.update(id(each) for each in code.co_consts if isinstance(each, CodeType))
        waiting: defaultdict[int | None, list[dis.Instruction]] = defaultdict(list)
        instructions = list(dis.get_instructions(code))
        self.augmented_reads.update((id(code), at) for at in bytecode.augmented_reads(instructions))
        for instruction in instructions:
            line = instruction.positions.lineno if instruction.positions else None
            waiting[code.co_firstlineno if line is None else line].append(instruction)
        self._guards.reach_cells(code, ("__defaults__", "__kwdefaults__"))
        self._announce(frame, waiting.pop(code.co_firstlineno, []))

        def on_line(frame: FrameType, event: str, arg: object) -> TraceFunction:
            if event == "line" and frame.f_lineno in waiting:
                self._safely(self._announce, frame, waiting.pop(frame.f_lineno))
            return on_line

        return on_line

    def _announce(self, frame: FrameType, instructions: list[dis.Instruction]) -> None:
        code, guards = frame.f_code, self._guards
        attributes, cells = [], []
        for position, instruction in enumerate(instructions):
            operation, name = instruction.opname, instruction.argval
            is_plain = operation in bytecode.PLAIN_OPS
            if is_plain and instruction.opcode in dis.hasconst:
                continue
            if operation.startswith(("STORE_", "DELETE_")) and isinstance(name, str):
                self.stores.setdefault(name, (code, instruction.offset))
            if is_plain and instruction.opcode not in dis.hasname:
                names = name if isinstance(name, tuple) else (name,)
                cells += [each for each in names if each in code.co_freevars]
                if operation == "MATCH_CLASS":
                    guards.attributes.reach_everything()
                continue
            if name in _BACK_DOORS:
                raise Unsupported(f"it uses `{name}`")
            if name in allowlist.REFLECTIVE_NAMES:
                guards.attributes.reach_everything()
            if operation in bytecode.VARIABLE_OPS:
                self.asks_types |= name == "type"
                guards.reach_global(frame, name)
            elif operation in bytecode.ATTRIBUTE_OPS:
                attributes.append(name)
            elif operation == "IMPORT_NAME":
                self._reach_import(frame, name, level=instructions[position - 2].argval)
            else:
                reason = f"it has the bytecode {operation}, which wengert does not know"
                raise Unsupported(reason, "Update wengert, or use an older Python")
        guards.reach_cells(code, cells)
        guards.attributes.reach(attributes)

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
