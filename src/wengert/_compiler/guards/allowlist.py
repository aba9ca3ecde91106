"""The allowlist: which Python objects a step may use without anything happening unseen."""

from __future__ import annotations

import builtins
import collections
import dataclasses
import enum
import functools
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

_ATOMS = frozenset(
    {type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range}
    | {dtype, device}
)
ABSENT = object()  # stands for a name that is not bound
CONTAINERS = (collections.OrderedDict, dict, list, tuple, collections.deque)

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
PURE_MODULES = frozenset({"math", "cmath", "itertools", "_operator", "operator"})
_PURE_TYPE_MODULES = PURE_MODULES.union(
    ("abc", "builtins", "collections", "collections.abc", "numbers", "types", "typing")
)
_DESCRIPTORS = (
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    type(collections.namedtuple("Any", "field").field),  # type: ignore[attr-defined]
)
_COMPILED_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)

# With one of these, code can reach attributes that its bytecode does not name.
REFLECTIVE_NAMES = frozenset(
    {"getattr", "hasattr", "setattr", "delattr", "vars", "attrgetter", "methodcaller", "format"}
    | {"__dict__", "__getattribute__", "__setattr__", "__delattr__"}
)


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


def _module_of(value: object) -> str:
    return str(getattr(value, "__module__", ""))


def in_library(name: str) -> bool:
    return name.partition(".")[0] == "wengert"


def is_fixed(value: object) -> bool:
    """Whether its identity is all that a step can depend on."""
    if id(value) in _PURE or type(value) is object:
        return True
    if type(value) is _ArrayFunction:
        return _module_of(value).startswith("numpy") and not value.__name__.startswith("save")
    if isinstance(value, enum.Enum):
        parts = value._value_ if type(value._value_) is tuple else (value._value_,)
        return all(map(is_atom, parts))
    if isinstance(value, (np.ufunc, Op, Generator, *_DESCRIPTORS)):
        # A ufunc from `frompyfunc` hides a Python function.
        return not isinstance(value, np.ufunc) or any("O" not in each for each in value.types)
    if isinstance(value, type):
        module = _module_of(value)
        return module in _PURE_TYPE_MODULES or in_library(module) or issubclass(value, np.generic)
    if isinstance(value, types.BuiltinFunctionType):
        owner = value.__self__
        return _module_of(value) in PURE_MODULES or (isinstance(owner, type) and is_fixed(owner))
    if isinstance(value, _COMPILED_METHODS):
        return is_fixed(value.__objclass__)
    if isinstance(value, types.FunctionType) and in_library(_module_of(value)):
        return getattr(sys.modules.get(value.__module__), value.__name__, None) is value
    return _module_of(type(value)) == "typing"


def is_python_class(cls: type) -> bool:
    """Whether all that its instances do is bytecode, or the work of a plain container."""
    return all(
        base in (object, type, collections.defaultdict, types.SimpleNamespace, *CONTAINERS)
        or issubclass(base, BaseException)
        or not any(
            isinstance(member, _COMPILED_METHODS) and member.__objclass__ is base
            for member in vars(base).values()
        )
        for base in cls.__mro__
    )


_OWN_PACKAGES = ("wengert", "numpy", "scipy", "threadpoolctl")
_PACKAGES = tuple({sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")})
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


def is_infrastructure(frame: types.FrameType) -> bool:
    """Code that kernels and the interpreter run for their own ends, and that is not the user's."""
    module, filename = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
    if module.partition(".")[0] in _OWN_PACKAGES or module.startswith("namedtuple_"):
        return True
    return filename.startswith(_STANDARD_LIBRARY) and not filename.startswith(_PACKAGES)
