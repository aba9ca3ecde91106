"""Translating the bytecode of CPython 3.11 to 3.15 into a few instructions of a stack machine.

All that can touch an object becomes `APPLY` or `CALL` of a function. The stack is as deep as
CPython's between any two of its instructions, so its table of exception handlers still holds.
"""

from __future__ import annotations

import builtins
import dis
import functools
import inspect
import operator
import re
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from wengert._compiler.interpreter import operations as ops
from wengert._compiler.interpreter.operations import DONE, NULL

(
    LOAD,  # a local, which must be bound
    APPLY,  # a function, to so many values of the stack and then some constants
    CONST,
    STORE,
    CALL,  # what is on the stack, with so many arguments, the last ones under these keywords
    POP,
    JUMP_IF,  # the value that it pops is this object; or is not
    GLOBALS,
    COPY,
    NEXT,  # jump if an iterator gave DONE, and pop so many
    JUMP,
    PULL,  # move the value at this depth to the top
    SWAP,
    PACK,  # so many values into a tuple or a list
    SPREAD,  # a tuple onto the stack, its last item first
    RETURN,
    CALL_STAR,
    TAKE,  # a local, bound or not, which is then unbound
    YIELD,
    YIELD_FROM,
    START_GENERATOR,
    PUSH_EXCEPTION,
    POP_EXCEPTION,
    RERAISE,  # the value that it pops; or else the exception that is being handled
) = range(24)

Step = tuple[int, Any]

# Code that names one of these looks at its own frame, which the interpreter does not have.
_NEEDS_FRAME = frozenset({"breakpoint", "set_trace", "currentframe", "_getframe", "f_back"})
_FRAME_BUILTINS = frozenset({"locals", "eval", "exec"})
_ITERATOR_SLOTS = 1 + dis.stack_effect(
    dis.opmap["GET_ITER"], 0 if sys.version_info >= (3, 15) else None
)
_BINARY = {
    "+": "add", "&": "and", "//": "floordiv", "<<": "lshift", "@": "matmul", "*": "mul", "%": "mod",
    "|": "or", "**": "pow", ">>": "rshift", "-": "sub", "/": "truediv", "^": "xor",
}  # fmt: skip
_BINARY |= {f"{symbol}=": f"i{name}" for symbol, name in _BINARY.items()} | {"[]": "getitem"}
_COMPARISONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {1: str, 2: repr, 3: ascii}
_FUNCTION_PARTS = {
    1: "__defaults__", 2: "__kwdefaults__", 4: "__annotations__", 16: "__annotate__",
    8: "__closure__",
}  # fmt: skip


class UnknownBytecode(Exception):
    """Its text says what the code has or does that the interpreter cannot run."""


def _apply(function: Callable[..., Any], count: int, *constants: Any) -> Step:
    return APPLY, (function, count, constants)


_POP, _NULL = (POP, None), (CONST, NULL)
_IGNORED = """NOP RESUME PRECALL KW_NAMES EXTENDED_ARG COPY_FREE_VARS NOT_TAKEN CACHE
    SET_FUNCTION_ATTRIBUTE INTRINSIC_STOPITERATION_ERROR"""
_FIXED: dict[str, list[Step]] = {name: [] for name in _IGNORED.split()} | {
    "POP_TOP": [_POP],
    "PUSH_NULL": [_NULL],
    "RETURN_VALUE": [(RETURN, None)],
    "RETURN_GENERATOR": [(START_GENERATOR, None)],
    "YIELD_VALUE": [(YIELD, None)],
    "CLEANUP_THROW": [(RERAISE, True)],  # never reached, as YIELD_FROM does all of the loop
    "END_SEND": [(SWAP, 2), _POP] * _ITERATOR_SLOTS,
    "GET_ITER": [_apply(iter, 1), *[_NULL] * (_ITERATOR_SLOTS - 1)],
    "GET_YIELD_FROM_ITER": [_apply(iter, 1)],
    "POP_ITER": [_POP] * _ITERATOR_SLOTS,
    "END_FOR": [_POP] * (2 if sys.version_info < (3, 13) else 1),
    "TO_BOOL": [_apply(bool, 1)],
    "UNARY_NOT": [_apply(operator.not_, 1)],
    "UNARY_NEGATIVE": [_apply(operator.neg, 1)],
    "UNARY_INVERT": [_apply(operator.invert, 1)],
    "UNARY_POSITIVE": [_apply(operator.pos, 1)],
    "INTRINSIC_UNARY_POSITIVE": [_apply(operator.pos, 1)],
    "LIST_TO_TUPLE": [_apply(tuple, 1)],
    "INTRINSIC_LIST_TO_TUPLE": [_apply(tuple, 1)],
    "BINARY_SUBSCR": [_apply(operator.getitem, 2)],
    "BINARY_SLICE": [_apply(slice, 2), _apply(operator.getitem, 2)],
    "STORE_SUBSCR": [(PULL, 3), _apply(operator.setitem, 3), _POP],
    "STORE_SLICE": [_apply(slice, 2), (PULL, 3), _apply(operator.setitem, 3), _POP],
    "DELETE_SUBSCR": [_apply(operator.delitem, 2), _POP],
    "FORMAT_SIMPLE": [_apply(format, 1)],
    "FORMAT_WITH_SPEC": [_apply(format, 2)],
    "LOAD_ASSERTION_ERROR": [(CONST, AssertionError)],
    "LOAD_BUILD_CLASS": [(CONST, builtins.__build_class__)],
    "PUSH_EXC_INFO": [(PUSH_EXCEPTION, None)],
    "POP_EXCEPT": [(POP_EXCEPTION, None)],
    "RERAISE": [(RERAISE, True)],
    "CHECK_EXC_MATCH": [(COPY, 2), (SWAP, 2), _apply(isinstance, 2)],
    "BEFORE_WITH": [
        *[(COPY, 1), _apply(ops.special_method, 1, "__exit__"), (SWAP, 2)],
        *[_apply(ops.special_method, 1, "__enter__"), _NULL, (CALL, (0, ()))],
    ],
    "WITH_EXCEPT_START": [
        *([(COPY, 4), _NULL] if sys.version_info < (3, 14) else [(COPY, 5), (COPY, 5)]),
        *[(COPY, 3), _apply(ops.exit_arguments, 1), (SPREAD, None), (CALL, (3, ()))],
    ],
    "GET_LEN": [(COPY, 1), _apply(len, 1)],
    "MATCH_SEQUENCE": [(COPY, 1), _apply(ops.is_sequence, 1)],
    "MATCH_MAPPING": [(COPY, 1), _apply(ops.is_mapping, 1)],
    "MATCH_KEYS": [(COPY, 2), (COPY, 2), _apply(ops.match_keys, 2)],
}
_ADD_TO_CONTAINER: dict[str, Callable[..., Any]] = {
    "LIST_APPEND": list.append,
    "LIST_EXTEND": list.extend,
    "SET_ADD": set.add,
    "SET_UPDATE": set.update,
    "DICT_UPDATE": dict.update,
    "DICT_MERGE": ops.merge_keywords,
}


class Program:
    """The instructions of one code object. Its locals are CPython's, and then a class's dict."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        self.names = (*code.co_varnames, *cells, *code.co_freevars, "the class's namespace")
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise UnknownBytecode("is asynchronous")
        for name in _NEEDS_FRAME.intersection(code.co_names):
            raise UnknownBytecode(f"uses `{name}`")
        texts = " ".join(each for each in code.co_consts if isinstance(each, str))
        for name in set(re.findall(r"@(\w+)", texts)).intersection(self.names):
            raise UnknownBytecode(f"has `@{name}` in a text, which pandas looks up in its frame")
        self._given = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        steps: list[Step] = []
        self.origins: list[dis.Instruction] = []
        starts: list[int] = []  # by offset in the bytecode
        for number, instruction in enumerate(self._given):
            starts += [len(steps)] * (instruction.offset + 1 - len(starts))
            steps += (added := self._translate(number, instruction))
            self.origins += [instruction] * len(added)
        starts += [len(steps)] * (len(code.co_code) + 1 - len(starts))
        self.steps: list[Step] = [
            (kind, (starts[arg[0]], *arg[1:]) if kind in (JUMP, JUMP_IF, NEXT) else arg)
            for kind, arg in steps
        ]
        # For each step that has one: where its handler starts, its depth, and a flag of CPython's.
        self.handlers: dict[int, tuple[int, int, bool]] = {}
        entries = code.co_exceptiontable and dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
        for entry in entries or ():
            for at in range(starts[entry.start], starts[entry.end]):
                self.handlers[at] = starts[entry.target], entry.depth, entry.lasti

    def is_compared_next(self, at: int) -> bool:
        return any(kind == JUMP_IF for kind, _ in self.steps[at : at + 6])

    def has_handler(self, at: int) -> bool:
        """One that does more than raise again, as the outermost of a generator does."""
        return at in self.handlers and self.steps[self.handlers[at][0]][0] != RERAISE

    def is_augmented_read(self, at: int) -> bool:
        """Whether this is the read in `x[key] op= y`, which first copies x and the key."""
        return self.steps[at - 2 : at] == [(COPY, 2), (COPY, 2)]

    @functools.cached_property
    def live_locals(self) -> list[int]:
        """For each step, a bit for each local that may be read from there on."""
        live = [0] * (len(self.steps) + 1)
        has_changed = True
        while has_changed:
            has_changed = False
            for at in reversed(range(len(self.steps))):
                kind, arg = self.steps[at]
                found = 0 if kind in (JUMP, RETURN, RERAISE) else live[at + 1]
                if kind in (JUMP, JUMP_IF, NEXT):
                    found |= live[arg[0]]
                elif kind == STORE:
                    found &= ~(1 << arg)
                elif kind in (LOAD, TAKE):
                    found |= 1 << arg
                if at in self.handlers:
                    found |= live[self.handlers[at][0]]
                has_changed |= found != live[at]
                live[at] = found
        return live

    def _translate(self, number: int, instruction: dis.Instruction) -> list[Step]:
        name, value, arg = instruction.opname, instruction.argval, instruction.arg or 0
        name = instruction.argrepr if name.startswith("CALL_INTRINSIC") else name
        if name in _FIXED:
            return _FIXED[name]
        if name in _ADD_TO_CONTAINER:
            return [(COPY, arg + 1), (SWAP, 2), _apply(_ADD_TO_CONTAINER[name], 2), _POP]
        if name.startswith(("LOAD_", "STORE_", "DELETE_")):
            return self._variable(name.replace("_BORROW", ""), arg, value)
        if "JUMP" in name:
            return _jump(name, value)
        match name:
            case "RETURN_CONST":
                return [(CONST, value), (RETURN, None)]
            case "COPY":
                return [(COPY, arg)]
            case "SWAP":
                return [(SWAP, arg)]
            case "MAKE_CELL":
                return [(TAKE, arg), _apply(ops.make_cell, 1), (STORE, arg)]
            case "BINARY_OP":
                return [_apply(getattr(operator, f"__{_BINARY[instruction.argrepr]}__"), 2)]
            case "COMPARE_OP":
                to_bool = [_apply(bool, 1)] if "bool" in instruction.argrepr else []
                return [_apply(getattr(operator, _COMPARISONS[value]), 2), *to_bool]
            case "IS_OP":
                return [_apply(operator.is_not if arg else operator.is_, 2)]
            case "CONTAINS_OP":
                return [(SWAP, 2), _apply(operator.contains, 2), *[_apply(operator.not_, 1)] * arg]
            case "FOR_ITER":
                popped = 2 if sys.version_info < (3, 12) else 0
                return [(COPY, _ITERATOR_SLOTS), _apply(next, 1, DONE), (NEXT, (value, popped))]
            case "SEND":
                end = _FIXED["END_SEND"] if sys.version_info < (3, 12) else []
                return [_POP, (COPY, _ITERATOR_SLOTS), (YIELD_FROM, None), *end, (JUMP, (value,))]
            case "UNPACK_SEQUENCE":
                return [_apply(ops.unpack, 1, arg, None), (SPREAD, None)]
            case "UNPACK_EX":
                return [_apply(ops.unpack, 1, arg & 255, arg >> 8), (SPREAD, None)]
            case "BUILD_TUPLE":
                return [(PACK, (tuple, arg))]
            case "BUILD_LIST":
                return [(PACK, (list, arg))]
            case "BUILD_SET":
                return [(PACK, (tuple, arg)), _apply(set, 1)]
            case "BUILD_MAP":
                return [(PACK, (tuple, 2 * arg)), _apply(ops.build_map, 1)]
            case "BUILD_CONST_KEY_MAP":
                values = [(PULL, arg + 1)] * arg
                return [*values, (PACK, (tuple, arg)), (SWAP, 2), _apply(ops.build_map_of_keys, 2)]
            case "BUILD_SLICE":
                return [_apply(slice, arg)]
            case "BUILD_STRING":
                return [_apply(ops.concatenate, arg)]
            case "MAP_ADD":
                return [(COPY, arg + 2), (PULL, 3), (PULL, 3), _apply(operator.setitem, 3), _POP]
            case "CONVERT_VALUE":
                return [_apply(_CONVERSIONS[arg], 1)]
            case "FORMAT_VALUE":
                spec = [] if arg & 4 else [(CONST, "")]
                converted = [_apply(_CONVERSIONS[arg & 3], 1)] if arg & 3 else []
                return [*spec, (SWAP, 2), *converted, (SWAP, 2), _apply(format, 2)]
            case "IMPORT_NAME":
                return [(GLOBALS, None), _apply(ops.import_name, 3, value)]
            case "IMPORT_FROM":
                return [(COPY, 1), _apply(ops.import_from, 1, value)]
            case "RAISE_VARARGS":
                return [_apply(ops.throw, arg)] if arg else [(RERAISE, False)]
            case "MATCH_CLASS":
                return [_apply(ops.match_class, 3, arg)]
            case "MAKE_FUNCTION":
                return self._make_function(number, arg)
            case "CALL":
                return self._call(number, arg)
            case "CALL_KW":
                return [_POP, (CALL, (arg, self._given[number - 1].argval))]
            case "CALL_FUNCTION_EX":
                keywords = [] if arg & 1 or sys.version_info >= (3, 14) else [_NULL]
                return [*keywords, (SWAP, 2), _apply(tuple, 1), (CALL_STAR, None)]
        raise UnknownBytecode(f"has the bytecode {name}, which wengert does not know")

    def _variable(self, name: str, arg: int, value: Any) -> list[Step]:
        namespace, table = (LOAD, len(self.names) - 1), (GLOBALS, None)
        match name:
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                return [(CONST, value)]
            case "LOAD_COMMON_CONSTANT":
                return [(CONST, dis._common_constants[arg])]  # type: ignore[attr-defined]
            case "LOAD_FAST" | "LOAD_FAST_CHECK" | "LOAD_CLOSURE":
                return [(LOAD, arg)]
            case "LOAD_FAST_AND_CLEAR":
                return [(TAKE, arg)]
            case "STORE_FAST":
                return [(STORE, arg)]
            case "DELETE_FAST":
                return [(LOAD, arg), _POP, _NULL, (STORE, arg)]
            case "LOAD_FAST_LOAD_FAST":
                return [(LOAD, arg >> 4), (LOAD, arg & 15)]
            case "STORE_FAST_LOAD_FAST":
                return [(STORE, arg >> 4), (LOAD, arg & 15)]
            case "STORE_FAST_STORE_FAST":
                return [(STORE, arg >> 4), (STORE, arg & 15)]
            case "LOAD_DEREF":
                return [(LOAD, arg), _apply(ops.load_cell, 1, value)]
            case "STORE_DEREF":
                return [(LOAD, arg), _apply(ops.store_cell, 2), _POP]
            case "DELETE_DEREF":
                check = [(LOAD, arg), _apply(ops.load_cell, 1, value), _POP]
                return [*check, _NULL, (LOAD, arg), _apply(ops.store_cell, 2), _POP]
            case "LOAD_GLOBAL" if value in _FRAME_BUILTINS:
                raise UnknownBytecode(f"uses `{value}`")
            case "LOAD_GLOBAL":
                load, null = [table, _apply(ops.load_global, 1, value)], [_NULL] * (arg & 1)
                return null + load if sys.version_info < (3, 13) else load + null
            case "STORE_GLOBAL" | "STORE_NAME":
                scope = table if name == "STORE_GLOBAL" else namespace
                return [scope, (CONST, value), *_FIXED["STORE_SUBSCR"]]
            case "DELETE_GLOBAL":
                check = [table, _apply(ops.load_global, 1, value), _POP]
                return [*check, table, _apply(operator.delitem, 1, value), _POP]
            case "LOAD_NAME":
                return [namespace, table, _apply(ops.load_name, 2, value)]
            case "LOAD_LOCALS":
                return [namespace]
            case "LOAD_CLASSDEREF":
                return [namespace, (LOAD, arg), _apply(ops.load_name_or_cell, 2, value)]
            case "LOAD_FROM_DICT_OR_DEREF":
                return [(LOAD, arg), _apply(ops.load_name_or_cell, 2, value)]
            case "LOAD_METHOD":
                return [_apply(getattr, 1, value), _NULL]
            case "LOAD_ATTR":
                is_method = sys.version_info >= (3, 12) and arg & 1
                return [_apply(getattr, 1, value), *[_NULL] * is_method]
            case "LOAD_SUPER_ATTR":
                return [(CALL, (1, ())), _apply(getattr, 1, value), *[_NULL] * (arg & 1)]
            case "LOAD_SPECIAL":
                return [_apply(ops.special_method, 1, ("__enter__", "__exit__")[arg]), _NULL]
            case "STORE_ATTR":
                return [(CONST, value), (PULL, 3), _apply(setattr, 3), _POP]
            case "DELETE_ATTR":
                return [_apply(delattr, 1, value), _POP]
        raise UnknownBytecode(f"has the bytecode {name}, which wengert does not know")

    def _make_function(self, number: int, flags: int) -> list[Step]:
        for following in self._given[number + 1 :]:
            if following.opname != "SET_FUNCTION_ATTRIBUTE":
                break
            flags |= following.arg or 0
        names = tuple(name for flag, name in _FUNCTION_PARTS.items() if flags & flag)
        parts = [*[(PULL, len(names) + 1)] * len(names), (PACK, (tuple, len(names))), (SWAP, 2)]
        return [*parts, (GLOBALS, None), _apply(ops.make_function, 3, names)]

    def _call(self, number: int, count: int) -> list[Step]:
        before = self._given[number - 1 - (self._given[number - 1].opname == "PRECALL")]
        if before.opname == "KW_NAMES":
            return [(CALL, (count, self.code.co_consts[before.arg or 0]))]
        callee = before.argval if before.opname == "LOAD_GLOBAL" and not count else None
        if callee in ("vars", "dir"):
            raise UnknownBytecode(f"uses `{callee}()`")
        if callee == "globals":
            return [_POP, _POP, (GLOBALS, None)]
        if callee == "super" and "__class__" in self.code.co_freevars:
            cls = self._variable("LOAD_DEREF", self.names.index("__class__"), "__class__")
            how = "LOAD_DEREF" if self.names[0] in self.code.co_cellvars else "LOAD_FAST"
            return [*cls, *self._variable(how, 0, self.names[0]), (CALL, (2, ()))]
        return [(CALL, (count, ()))]


def _jump(name: str, target: int) -> list[Step]:
    if "_IF_" not in name:
        return [(JUMP, (target,))]
    if name.endswith("NONE"):
        return [(JUMP_IF, (target, None, "NOT_NONE" not in name))]
    jump = JUMP_IF, (target, True, "TRUE" in name)
    if name.endswith("OR_POP"):
        return [(COPY, 1), _apply(bool, 1), jump, _POP]
    return [_apply(bool, 1), jump] if sys.version_info < (3, 13) else [jump]


@functools.lru_cache(2048)
def _program(code: CodeType, identity: int) -> Program:
    return Program(code)


def program_of(code: CodeType) -> Program:
    return _program(code, id(code))  # code objects of different files may be equal
