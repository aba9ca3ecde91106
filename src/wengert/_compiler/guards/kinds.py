"""The kinds of Python objects, by what a recording must know of them."""

from __future__ import annotations

import collections
import enum
import functools
import gc
import os
import sys
import types
import weakref
from typing import Any

import numpy as np

from wengert._compiler.guards.data_frames import is_data, is_pandas_code
from wengert._core.devices import device
from wengert._core.dtypes import dtype
from wengert._core.op import Op
from wengert._core.recorder import FOLLOWED_FUNCTIONS
from wengert._core.rng import default_generator
from wengert._core.source_location import LIBRARY_ROOT
from wengert._numpy.arguments import ArrayFunction
from wengert._support.exports import true_module

ABSENT = object()  # stands for a name that is not bound

# There are so few of these that each gets a recording of its own.
SINGLETONS = frozenset({type(None), type(...), type(NotImplemented), bool, np.bool_, dtype})
NUMPY_SCALARS = frozenset(each for each in np.sctypeDict.values() if issubclass(each, np.number))
# Immutable, and all there is to know about one is its value.
ATOMS = frozenset(
    {*SINGLETONS, *NUMPY_SCALARS, int, float, complex, str, bytes, range, device}
    | {type(np.dtype(each)) for each in (*NUMPY_SCALARS, bool)}
)
ARRAYS = frozenset({np.ndarray, np.memmap})
DICTS = (collections.OrderedDict, dict)
CONTAINERS = (*DICTS, list, tuple, collections.deque, set, frozenset)
COMPILED_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_CONSTRUCTORS = ("__new__", "__init__")
IMMUTABLE_TYPE = 1 << 8  # among a class's `__flags__`

# A step depends on the identity of these, and on nothing in them but attributes.
_CONSTANTS = (
    *(type, types.ModuleType, types.CodeType, enum.Enum, int, float, str, bytes, Op),
    *(types.GenericAlias, types.UnionType),
    *(np.ufunc, ArrayFunction, types.ClassMethodDescriptorType, *COMPILED_METHODS),
)

# The modules of wengert's that are interpreted like the user's, as they keep Python state.
_FOLLOWED = """
    nn.modules nn.parallel nn.utils optim distributions amp cuda accelerator
    utils.data.dataset utils.data._collating sparse
    _as_torch _cli overrides
    _core.hooks _core.grad_mode func._modules fit._steps fit._flatten fit._hessian
    _support.pytree _compiler.api _compiler.interpreter.operations _compiler.tracing.polyfills
"""
# Those that read only their arguments and run ops, which the recorder observes.
_OBSERVED = """
    _core _prims _ops nn autograd func linalg fft special signal utils.checkpoint fit._sweeps
    _numpy _control_flow integrate _compiler.replay.compiled_backward
"""
_WEAK_MODULES = ("weakref", "_weakrefset")


class Treatment(enum.Enum):
    FOLLOWED = enum.auto()
    OBSERVED = enum.auto()
    OPAQUE = enum.auto()


_CLASS_TREATMENTS: weakref.WeakKeyDictionary[type, Treatment] = weakref.WeakKeyDictionary()


def same_atom(a: Any, b: Any) -> bool:
    """Stricter than ==, for which 1, 1.0 and True are one, and so are 0.0 and -0.0."""
    if type(a) is not type(b):
        return False
    if isinstance(a, np.generic):
        return bool(a.tobytes() == b.tobytes())
    return bool(repr(a) == repr(b) if isinstance(a, (float, complex, range)) else a == b)


def acts_as_atom(cls: type) -> bool:
    """A subclass of a number or of text, such as an enum, with no special method of the user's."""
    members = [x for base in cls.__mro__ if base.__module__ != "enum" for x in vars(base).items()]
    special = [x for name, x in members if name.startswith("__") and name not in _CONSTRUCTORS]
    has_code = any(type(x) is types.FunctionType and x.__module__ != "enum" for x in special)
    return issubclass(cls, (int, float, str, bytes)) and not has_code


def holds_atoms(items: Any) -> bool:
    return ATOMS.issuperset(map(type, items))


def base_container(value: object) -> Any:
    """The built-in container that it is an instance of, or None."""
    return next((kind for kind in CONTAINERS if issubclass(type(value), kind)), None)


def mapping_behind(proxy: types.MappingProxyType[Any, Any]) -> Any:
    return gc.get_referents(proxy)[0]


def in_library(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] == "wengert"


def is_library_class(cls: type) -> bool:
    """A class made by `type()` or a factory may name any module, so the module must hold it."""
    module = true_module(cls)
    return in_library(module) and getattr(sys.modules.get(module), cls.__qualname__, None) is cls


def is_sparse_class(cls: type) -> bool:
    """Its instances pass for tensors, but are followed objects that hold plain ones in slots."""
    return "_holds_tensors" in vars(cls) and is_library_class(cls)


def is_library_function(function: types.FunctionType) -> bool:
    return function.__code__.co_filename.startswith(LIBRARY_ROOT)


def is_array(value: object) -> bool:
    """One of NumPy's, or the data of pandas."""
    return type(value) in ARRAYS or is_data(value)


def is_library_closure(function: types.FunctionType) -> bool:
    """Whether it may hold something of the user's, as what `vmap` returns does."""
    module = str(function.__globals__.get("__name__"))
    is_op = _is_among(module, "_ops _prims _numpy nn.functional")
    return function.__closure__ is not None and not is_op and not _is_method(function.__code__)


def _is_method(code: types.CodeType) -> bool:
    return code.co_freevars == ("__class__",)


def _is_among(module: str, packages: str) -> bool:
    return module.removeprefix("wengert.").startswith(tuple(packages.split()))


@functools.cache
def treatment_of_module(name: str) -> Treatment:
    # A module with settings names them, and its functions are followed to see which they read.
    if _is_among(name, _FOLLOWED) or hasattr(sys.modules.get(name), "_GUARDED_GLOBALS"):
        return Treatment.FOLLOWED
    return Treatment.OBSERVED if _is_among(name, _OBSERVED) else Treatment.OPAQUE


def treatment_of(function: types.FunctionType) -> Treatment:
    if function.__globals__.get("__name__") in _WEAK_MODULES:  # they must see objects die in time
        return Treatment.OPAQUE
    if is_pandas_code(function):  # the guards read its objects, and would miss a write that waits
        return Treatment.OPAQUE
    if not is_library_function(function) or function.__code__ in FOLLOWED_FUNCTIONS:
        return Treatment.FOLLOWED
    return treatment_of_module(str(function.__globals__.get("__name__")))


def treatment_of_class(cls: type) -> Treatment:
    """Unless it is followed, only code of wengert's knows what its instances hold."""
    found = _CLASS_TREATMENTS.get(cls)
    if found is None:
        members = [each for base in cls.__mro__ for each in vars(base).values()]
        others = {treatment_of(x) for x in members if type(x) is types.FunctionType}
        others.discard(Treatment.FOLLOWED)
        found = _CLASS_TREATMENTS[cls] = others.pop() if others else Treatment.FOLLOWED
    return found


def is_engine_class(cls: type) -> bool:
    return treatment_of_class(cls) is not Treatment.FOLLOWED


def is_constant(value: Any) -> bool:
    kind = type(value)
    if kind is types.FunctionType:
        is_local = "<locals>" in value.__code__.co_qualname
        is_local = is_local and treatment_of(value) is Treatment.FOLLOWED
        return is_library_function(value) and not (is_local or is_library_closure(value))
    if kind is types.BuiltinFunctionType:
        return value.__self__ is None or isinstance(value.__self__, (types.ModuleType, type))
    is_known = kind is object or value is default_generator or kind.__module__ == "typing"
    return is_known or issubclass(kind, _CONSTANTS)


def uses_wengert(table: dict[str, Any]) -> bool:
    """Whether a module with these globals has imported anything of wengert's."""
    return any(
        in_library(each.__name__ if type(each) is types.ModuleType else each.__module__)
        for each in list(table.values())
        if issubclass(type(each), (type, types.FunctionType)) or type(each) is types.ModuleType
    )


_OWN_PACKAGES = ("wengert", "numpy", "scipy", "threadpoolctl")
_PACKAGES = os.sep + "site-packages" + os.sep  # which may lie in the standard library's folder
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


def is_infrastructure(frame: types.FrameType) -> bool:
    """Code that kernels and Python run for their own ends, and that is not the user's."""
    module, filename = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
    if module.partition(".")[0] in _OWN_PACKAGES or module.startswith("namedtuple_"):
        return True
    return filename.startswith(_STANDARD_LIBRARY) and _PACKAGES not in filename
