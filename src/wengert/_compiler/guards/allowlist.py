"""The allowlist: which Python objects a step may use without anything happening unseen."""

from __future__ import annotations

import builtins
import collections
import dataclasses
import functools
import operator
import os
import sys
import sysconfig
import types
from typing import Any

import numpy as np

from wengert._core.devices import device
from wengert._core.dtypes import dtype
from wengert._core.op import Op
from wengert._core.rng import Generator
from wengert._core.source_location import LIBRARY_ROOT

_ATOMS = frozenset(
    {type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range}
    | {dtype, device}
)
ABSENT = object()  # stands for a name that is not bound
CONTAINERS = (collections.OrderedDict, dict, list, tuple, collections.deque)
ATOM_BASES = (int, float, str, bytes)

_PURE_BUILTINS = """
    abs all any ascii bin callable chr divmod format hash hex isinstance issubclass iter len max
    min next oct ord pow repr round sorted sum getattr hasattr setattr delattr vars __build_class__
"""
_PURE_NUMPY = """
    arange array asarray ascontiguousarray dtype empty eye finfo full identity iinfo indices
    isscalar ndarray ones promote_types tri zeros
"""
# NumPy's functions on arrays have a type of their own. Only those that save touch the world.
_ArrayFunction = type(np.sum)
_PURE = {
    id(each): each
    for each in (
        *[getattr(builtins, name) for name in _PURE_BUILTINS.split()],
        *[getattr(np, name) for name in _PURE_NUMPY.split()],
        functools.reduce,
        functools.partial,
    )
}
# Their compiled functions and types compute a result from their arguments, and no more.
PURE_MODULES = frozenset(
    {"math", "cmath", "itertools", "_operator", "operator", "_bisect", "_collections", "_heapq"}
)
_COMPILED_TYPE_MODULES = PURE_MODULES | {"builtins", "collections", "types"}
# Their classes hold no settings, and read only the objects that their methods are given.
_INTERFACE_MODULES = frozenset({"abc", "collections.abc", "enum", "numbers", "types", "typing"})
_IMMUTABLE_TYPE = 1 << 8  # among a class's `__flags__`
_DESCRIPTORS = (
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    type(collections.namedtuple("Any", "field").field),  # type: ignore[attr-defined]
)
_COMPILED_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_METHOD_WRAPPERS = (property, staticmethod, classmethod)

# With one of these, code can reach attributes that its bytecode does not name.
REFLECTIVE_NAMES = frozenset(
    {"getattr", "hasattr", "setattr", "delattr", "vars", "format", "format_map"}
    | {"__dict__", "__getattribute__", "__setattr__", "__delattr__"}
    | {"__dir__", "__getstate__", "__reduce__", "__reduce_ex__"}
)


def is_reflective(value: object) -> bool:
    """Whether it is compiled code of that kind, under whatever name the step knows it."""
    if isinstance(value, (types.BuiltinFunctionType, *_COMPILED_METHODS)):
        return value.__name__ in REFLECTIVE_NAMES
    return value is operator.attrgetter or value is operator.methodcaller


def is_atom(value: object) -> bool:
    """Immutable, and all there is to know about it is its value."""
    if type(value) is slice:
        return all(map(is_atom, (value.start, value.stop, value.step)))
    return type(value) in _ATOMS or isinstance(value, (np.number, np.bool_, np.dtype))


def is_record(value: object) -> bool:
    """Whether it is only its `__dict__`, so that a replay can make another like it."""
    kind = type(value)
    is_plain = all(base is object or dataclasses.is_dataclass(base) for base in kind.__mro__)
    if kind is object or hasattr(kind, "__slots__") or hasattr(kind, "__del__"):
        return False
    return is_plain or kind is types.SimpleNamespace


def can_be_live(key: str, value: object) -> bool:
    """Whether an optimizer's option can be an input. A momentum of 0 switches a part off."""
    if isinstance(value, tuple):
        return all(type(each) is float for each in value)
    return isinstance(value, (int, float)) and (key == "lr" or value != 0)


def same_atom(a: Any, b: Any) -> bool:
    """Stricter than ==, for which 1, 1.0 and True are one, and so are 0.0 and -0.0."""
    if type(a) is not type(b):
        return False
    if isinstance(a, np.generic):
        return bool(a.tobytes() == b.tobytes())
    return bool(repr(a) == repr(b) if isinstance(a, (float, complex, slice, range)) else a == b)


def same_atoms(items: Any, recorded: tuple[Any, ...]) -> bool:
    items = tuple(items)
    return len(items) == len(recorded) and all(
        a is b or same_atom(a, b) for a, b in zip(items, recorded, strict=True)
    )


def is_same(now: object, before: object) -> bool:
    return now is before or (is_atom(before) and same_atom(now, before))


def _module_of(value: object) -> str:
    return str(getattr(value, "__module__", ""))


def in_library(name: str) -> bool:
    return name.partition(".")[0] == "wengert"


def is_public_module(module: types.ModuleType) -> bool:
    return in_library(module.__name__) and "._" not in module.__name__


def _is_exported(value: Any) -> bool:
    """Whether its module holds it. A class made by `type()` or a factory may name any module."""
    return getattr(sys.modules.get(_module_of(value)), value.__qualname__, None) is value


def is_library_class(cls: type) -> bool:
    return in_library(_module_of(cls)) and _is_exported(cls)


def is_library_code(member: object) -> bool:
    """Whether it is one of wengert's functions, methods or properties."""
    for part in ("fget", "__func__"):
        member = getattr(member, part, member) if isinstance(member, _METHOD_WRAPPERS) else member
    is_function = isinstance(member, types.FunctionType)
    return is_function and member.__code__.co_filename.startswith(LIBRARY_ROOT)  # type: ignore[attr-defined]


def is_fixed(value: object) -> bool:
    """Whether a step can depend on nothing but its identity, and attributes that a user adds."""
    if id(value) in _PURE or type(value) is object:
        return True
    if isinstance(value, type):
        module = _module_of(value)
        if value.__flags__ & _IMMUTABLE_TYPE and module in _COMPILED_TYPE_MODULES:
            return True
        is_known = module in _INTERFACE_MODULES or in_library(module)
        is_known |= module == "numpy" and issubclass(value, np.generic)
        return is_known and _is_exported(value)
    if type(value) is _ArrayFunction:
        return _module_of(value).startswith("numpy") and not value.__name__.startswith("save")
    if isinstance(value, (np.ufunc, Op, Generator, *_DESCRIPTORS)):
        # A ufunc from `frompyfunc` hides a Python function.
        return not isinstance(value, np.ufunc) or any("O" not in each for each in value.types)
    if isinstance(value, types.BuiltinFunctionType):
        owner = value.__self__
        return _module_of(value) in PURE_MODULES or (isinstance(owner, type) and is_fixed(owner))
    if isinstance(value, _COMPILED_METHODS):
        return is_fixed(value.__objclass__)
    if isinstance(value, types.FunctionType):
        return is_library_code(value) and _is_exported(value)
    return _module_of(type(value)) == "typing" and _is_exported(type(value))


def is_python_class(cls: type) -> bool:
    """Whether all that its instances do is bytecode, or the work of a plain container or atom."""
    return all(
        base in (object, type, collections.defaultdict, types.SimpleNamespace, *CONTAINERS)
        or base in (*ATOM_BASES, types.ModuleType)
        or issubclass(base, BaseException)
        or not any(
            isinstance(member, _COMPILED_METHODS) and member.__objclass__ is base
            for member in vars(base).values()
        )
        for base in cls.__mro__
    )


def runs_unnamed(name: str, member: object) -> bool:
    """Whether Python may call this member of a class where no bytecode names it."""
    if not name.startswith("__") or isinstance(member, (type, *_DESCRIPTORS, *_COMPILED_METHODS)):
        return False
    return callable(member) or hasattr(type(member), "__get__")


_OWN_PACKAGES = ("wengert", "numpy", "scipy", "threadpoolctl")
_PACKAGES = tuple({sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")})
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_HOOKED_MODULES = ("importlib._bootstrap", "_frozen_importlib", "warnings", "_py_warnings")


def is_infrastructure(frame: types.FrameType) -> bool:
    """Code that kernels and the interpreter run for their own ends, and that is not the user's."""
    module, filename = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
    if module.partition(".")[0] in _OWN_PACKAGES or module.startswith("namedtuple_"):
        return True
    return filename.startswith(_STANDARD_LIBRARY) and not filename.startswith(_PACKAGES)


def imports_or_warns(frame: types.FrameType) -> bool:
    """Such code runs anybody's hooks, and what it does is no part of the step."""
    return frame.f_globals.get("__name__") in _HOOKED_MODULES
