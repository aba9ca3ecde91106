"""Reading and writing variables and attributes, by Python's own rules."""

from __future__ import annotations

import collections
import functools
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards import data_frames, kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import DATA, Live, changes, plain, type_of
from wengert._compiler.guards.state import CELL
from wengert._compiler.interpreter import operations
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import pure
from wengert._compiler.tracing.handlers import handles, opaque
from wengert._core.state import process, thread
from wengert._core.tensor import Tensor

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer

# The compiled classes of these modules find attributes as `object` does, but for a few.
_GENERIC_MODULES = ("builtins", "collections", "functools", "itertools", "numpy", "operator")
_FIELDS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_TUPLE_FIELD = type(collections.namedtuple("Any", "field").field)  # type: ignore[attr-defined]
# The slots of a tensor that its guards cover.
_TENSOR_SLOTS = ("_level", "_node", "_requires_grad", "_tangent", "_view")

# Variables


@handles(operations.load_global)
def _load_global(t: Tracer, table: dict[str, Any], name: str) -> Any:
    state = t.state
    if kinds.in_library(table.get("__name__")) and name not in table.get("_GUARDED_GLOBALS", ()):
        return _library_global(t, t.real(operations.load_global, table, name), name)
    for scope in (table, operations.builtins_of(table)):
        state.scope(scope)
        if (found := state.lookup(scope, name)) is not ABSENT:
            return found
    return t.real(operations.load_global, {"__builtins__": {}}, name)


def _library_global(t: Tracer, value: Any, name: str) -> Any:
    """wengert's own globals are not guarded, but what the mutable ones hold is."""
    if type(value) not in (types.FunctionType, tuple, frozenset, *kinds.ATOMS):
        t.state.constant(value, name)
    return value


@handles(operations.make_cell)
def _make_cell(t: Tracer, value: object) -> types.CellType:
    return operations.make_cell(value)


@handles(operations.load_cell)
def _load_cell(t: Tracer, cell: types.CellType, name: str) -> Any:
    found = t.state.field(cell, CELL, name)
    return t.real(operations.load_cell, types.CellType(), name) if found is ABSENT else found


@handles(operations.store_cell)
def _store_cell(t: Tracer, value: object, cell: types.CellType) -> None:
    t.state.store_field(cell, CELL, ABSENT if value is operations.NULL else value)


@handles(operations.import_name)
def _import(t: Tracer, level: int, names: Any, table: dict[str, Any], name: str) -> Any:
    t.state.constant(sys.modules, "sys.modules")
    module = ABSENT if level else t.state.lookup(sys.modules, name)
    if module in (ABSENT, None) or any(each not in vars(module) for each in names or ()):
        raise GraphBreak(f"it imports {name}")
    return module if names else t.state.lookup(sys.modules, name.partition(".")[0])


# Reading attributes


@handles(getattr)
def get(t: Tracer, owner: Any, name: Any, default: Any = ABSENT) -> Any:
    name = plain(name)
    found = t.state.attributes.get((id(owner), name), ABSENT)
    if found is ABSENT:
        found = _search(t, owner, name) if default is ABSENT else find(t, owner, name)
    if found is ABSENT and default is ABSENT:
        what = f"'{type_of(owner).__name__}' object"
        if isinstance(owner, (type, types.ModuleType)):
            what = f"{'type object' if isinstance(owner, type) else 'module'} '{owner.__name__}'"
        raise t.expected(AttributeError(f"{what} has no attribute '{name}'", name=name, obj=owner))
    return default if found is ABSENT else found


@handles(hasattr)
def _hasattr(t: Tracer, owner: Any, name: Any) -> bool:
    return find(t, owner, plain(name)) is not ABSENT


def find(t: Tracer, owner: Any, name: str) -> Any:
    """The attribute, or ABSENT."""
    return _or_absent(t, _search, owner, name)


def _or_absent(t: Tracer, search: Callable[..., Any], *args: Any) -> Any:
    try:
        return t.nested(search, t, *args)
    except AttributeError as error:
        if not t.is_expected(error):
            raise
    return ABSENT


def _search(t: Tracer, owner: Any, name: str) -> Any:
    cls, member = type(owner), t.state.member
    if cls in DATA:
        return _of_data(t, owner, name)
    if data_frames.is_data(owner):
        if type(function := member(cls, name)) is types.FunctionType:
            return types.MethodType(function, owner)
        return pure.evaluate(t, getattr, (owner, name), NO_KEYWORDS)
    if owner is thread or owner is process:
        return getattr(owner, name, ABSENT)  # the modes have guards of their own
    if cls.__dict__.get("_is_inert_when_recorded") and name == "is_watched":
        return False
    how, fallback = member(cls, "__getattribute__"), member(cls, "__getattr__")
    if fallback is ABSENT:
        return _get_by(t, how, owner, name)
    steps = t.steps
    if (found := _or_absent(t, _get_by, how, owner, name)) is not ABSENT:
        return found
    is_plain = t.steps == steps and getattr(fallback, "__qualname__", "") == "Module.__getattr__"
    if not is_plain or not kinds.is_library_function(fallback):
        return t.apply(bind(t, fallback, owner, cls), (name,), NO_KEYWORDS)
    return _cached(t, owner, name, t.call(fallback, owner, name))


def _cached(t: Tracer, owner: object, name: str, value: Any) -> Any:
    if t.is_outside(owner):
        t.state.attributes[id(owner), name] = value
    return value


def _of_data(t: Tracer, owner: Any, name: str) -> Any:
    cls = type_of(owner)
    member = t.state.member(cls, name)
    if member is ABSENT or name == "__class__":
        return ABSENT if member is ABSENT else cls
    if type(member) in (*kinds.COMPILED_METHODS, types.FunctionType):
        return types.MethodType(member, owner) if owner is not None else getattr(None, name)
    if name == "base" and not t.is_outside(owner):
        return owner.base
    return pure.evaluate(t, getattr, (owner, name), NO_KEYWORDS)


def _get_by(t: Tracer, how: Any, owner: Any, name: str) -> Any:
    if type(how) is not types.WrapperDescriptorType:
        return t.apply(bind(t, how, owner, type(owner)), (name,), NO_KEYWORDS)
    if how.__objclass__ is type:
        return _of_class(t, owner, name)
    if how.__objclass__ is super:
        cls, subject = owner.__self_class__, owner.__self__
        member = t.state.member(cls, name, after=owner.__thisclass__)
        return bind(t, member, ABSENT if subject is cls else subject, cls)
    if how.__objclass__ is types.ModuleType:
        return _of_module(t, owner, name)
    if how.__objclass__ is types.MethodType and t.state.member(types.MethodType, name) is ABSENT:
        return _search(t, _generic(t, owner, "__func__"), name)
    if how.__objclass__ is types.GenericAlias and name in ("__args__", "__origin__"):
        return _generic(t, owner, name)
    if how.__objclass__.__module__ in _GENERIC_MODULES or how.__objclass__ is types.SimpleNamespace:
        return _generic(t, owner, name)
    raise GraphBreak(f"it reads an attribute of a {type(owner).__name__}")


@handles(object.__getattribute__)
def _object_getattribute(t: Tracer, owner: Any, name: Any) -> Any:
    found = _generic(t, owner, plain(name))
    if found is ABSENT:
        raise t.expected(AttributeError(name))
    return found


def _is_data_descriptor(t: Tracer, member: object) -> bool:
    kind = type(member)
    if member is ABSENT or kind is types.FunctionType:
        return False
    return any(t.state.member(kind, name) is not ABSENT for name in ("__set__", "__delete__"))


def _has_precedence(t: Tracer, member: object) -> bool:
    """Whether a read finds it before the instance's own attribute."""
    return _is_data_descriptor(t, member) and t.state.member(type(member), "__get__") is not ABSENT


def _generic(t: Tracer, owner: Any, name: str) -> Any:
    cls, state = type(owner), t.state
    member = state.member(cls, name)
    if _has_precedence(t, member):
        return bind(t, member, owner, cls)
    # Nobody gives one tensor a method of its own, and each such guard would cost it a dict.
    is_op = (
        type(member) is types.FunctionType
        and issubclass(cls, Tensor)
        and name not in owner.__dict__
    )
    if (
        cls.__dictoffset__
        and not is_op
        and (found := state.lookup(state.table_of(owner), name)) is not ABSENT
    ):
        return _cached(t, owner, name, found)
    if type(member) is types.FunctionType:
        return _cached(t, owner, name, types.MethodType(member, owner))
    return bind(t, member, owner, cls)


def _of_class(t: Tracer, cls: type, name: str) -> Any:
    meta = t.state.member(type(cls), name)
    if not _has_precedence(t, meta) and (member := t.state.member(cls, name)) is not ABSENT:
        return bind(t, member, ABSENT, cls)
    if cls not in t.state.new_classes:
        t.state.constant(cls, cls.__name__)
    return bind(t, meta, cls, type(cls))


def _of_module(t: Tracer, module: types.ModuleType, name: str) -> Any:
    t.state.constant(module, module.__name__)
    if kinds.in_library(module.__name__):
        hasattr(module, name)  # loads a lazy submodule
    found = _generic(t, module, name)
    if found is not ABSENT:
        return found
    fallback = t.state.lookup(t.state.table_of(module), "__getattr__")
    return ABSENT if fallback is ABSENT else t.apply(fallback, (name,), NO_KEYWORDS)


def bind(t: Tracer, member: Any, owner: Any, cls: type) -> Any:
    """What a member of `cls` gives for `owner`, or for the class itself if that is ABSENT."""
    kind = type(member)
    if kind is types.FunctionType or kind in kinds.COMPILED_METHODS:
        return member if owner is ABSENT else types.MethodType(member, owner)
    if kind is staticmethod:
        return _part(t, member, member.__func__)
    if kind is classmethod:
        return types.MethodType(_part(t, member, member.__func__), cls)
    if kind is types.ClassMethodDescriptorType:
        return member.__get__(None, cls)
    if member is ABSENT or (getter := t.state.member(kind, "__get__")) is ABSENT:
        return member
    if type(getter) is types.FunctionType:
        return t.apply(getter, (member, None if owner is ABSENT else owner, cls), NO_KEYWORDS)
    if owner is ABSENT:
        return member
    if isinstance(member, property) and member.fget is not None:
        return t.apply(_part(t, member, member.fget), (owner,), NO_KEYWORDS)
    if kind is _TUPLE_FIELD:
        return member.__get__(t.state.contents(owner))
    if kind in _FIELDS:
        return _field(t, member, owner)
    if type(member).__module__ == "functools":  # they bind as functions do
        return types.MethodType(member, owner)
    raise GraphBreak(f"it reads an attribute through a {kind.__name__}")


def _part(t: Tracer, wrapper: object, part: Any) -> Any:
    """What an immutable wrapper holds is as constant as the wrapper."""
    name = t.state.name_of(wrapper)
    if name is not None and name not in t.source.namespace:
        t.source.fail_if(f"{name} is not {t.source.constant(wrapper)}", t.state.path_of(wrapper))
    if name is not None:
        t.state.constant(part, t.state.path_of(wrapper))
    return part


def _field(t: Tracer, descriptor: Any, owner: Any) -> Any:
    name = descriptor.__name__
    if name == "__class__":
        return type(owner)
    if name == "__dict__" and not isinstance(owner, type):
        t.state.owners[id(table := t.state.table_of(owner))] = owner
        return table
    if descriptor.__objclass__ is Tensor:
        if name == "_grad":
            t.recorder.will_read_grad(owner)
        elif name not in _TENSOR_SLOTS:
            raise GraphBreak(f"it reads a tensor's `{name}`")
        return getattr(owner, name)
    if name == "__dict__":
        t.state.owners[id(members := vars(owner))] = owner
        t.hold(members)
        return members
    return t.state.field(owner, descriptor)


def special(t: Tracer, owner: Any, name: str) -> Any:
    """The bound special method, or ABSENT."""
    cls = type_of(owner)
    member = t.state.member(cls, name)
    if type(member) is types.FunctionType or type(member) in kinds.COMPILED_METHODS:
        return types.MethodType(member, owner) if owner is not None else getattr(None, name)
    return member if member is ABSENT else t.nested(bind, t, member, owner, cls)


def call_special(t: Tracer, owner: Any, name: str, *args: Any) -> Any:
    if (method := special(t, owner, name)) is ABSENT:
        raise GraphBreak(f"it needs {name} of a {type_of(owner).__name__}")
    return t.apply(method, args, NO_KEYWORDS)


@handles(operations.special_method)
def _special_method(t: Tracer, owner: Any, name: str) -> Any:
    if (found := special(t, owner, name)) is ABSENT:
        raise opaque(owner)
    return found


@handles(vars)
def _vars(t: Tracer, owner: Any) -> Any:
    if not type(owner).__dictoffset__:
        raise opaque(vars)
    return get(t, owner, "__dict__")


# Writing attributes


@handles(setattr)
def _setattr(t: Tracer, owner: Any, name: Any, value: Any) -> Any:
    if owner is thread or owner is process:
        return setattr(owner, name, plain(value))
    return t.apply(special(t, owner, "__setattr__"), (plain(name), value), NO_KEYWORDS)


@handles(delattr)
def _delattr(t: Tracer, owner: Any, name: Any) -> Any:
    return t.apply(special(t, owner, "__delattr__"), (plain(name),), NO_KEYWORDS)


_WRITABLE = (object, BaseException, functools.partial, types.SimpleNamespace, types.ModuleType)


@handles(
    *[
        vars(cls)[f"__{x}attr__"]
        for cls in _WRITABLE
        for x in ("set", "del")
        if "__setattr__" in vars(cls)
    ]
)
def _store(t: Tracer, owner: Any, name: Any, value: Any = ABSENT) -> Any:
    cls, name, state = type(owner), plain(name), t.state
    member = state.member(cls, name)
    values = () if value is ABSENT else (value,)
    if _is_setting(owner) or cls in DATA:
        raise GraphBreak("it changes one of wengert's settings")
    if kinds.is_engine_class(cls) and not issubclass(cls, Tensor):
        if t.is_outside(owner):
            raise GraphBreak(f"it changes a {cls.__name__}")
        is_symbol = changes(value) and type(value) is not Live
        value = value if is_symbol else plain(value)  # it may be kept for a later backward pass
    if name == "__class__" and issubclass(cls, Tensor):
        raise GraphBreak(f"it sets `{name}` of a {cls.__name__}")
    if not _is_data_descriptor(t, member):
        if not cls.__dictoffset__ or (value is ABSENT and _generic(t, owner, name) is member):
            raise opaque(setattr)
        if value is ABSENT and state.lookup(state.table_of(owner), name) is ABSENT:
            raise opaque(delattr)
        return state.store(state.table_of(owner), name, value)
    if isinstance(member, property):
        if (function := member.fset if values else member.fdel) is None:
            raise opaque(setattr)
        return t.apply(_part(t, member, function), (owner, *values), NO_KEYWORDS)
    if type(member) not in _FIELDS:
        method = special(t, member, "__set__" if values else "__delete__")
        return t.apply(method, (owner, *values), NO_KEYWORDS)
    if member.__objclass__ is Tensor and name == "_grad":
        t.recorder.will_set_grad(owner)
        return t.real(setattr, owner, name, value)
    is_slot = "__slots__" in vars(member.__objclass__) and member.__objclass__ is not Tensor
    if name in ("__class__", "__dict__") or (t.is_outside(owner) and not is_slot):
        raise GraphBreak(f"it sets `{name}` of a {cls.__name__}")
    return t.real(state.store_field, owner, member, value if is_slot else plain(value))


def _is_setting(owner: object) -> bool:
    """Whether library code that is not followed may read it, and so miss a waiting write."""
    if isinstance(owner, types.ModuleType):
        return kinds.in_library(owner.__name__)
    module = sys.modules.get(type(owner).__module__)
    return kinds.in_library(type(owner).__module__) and "_GUARDED_GLOBALS" in vars(module)


@handles(operations.make_function)
def _make_function(t: Tracer, parts: tuple[Any, ...], *rest: Any) -> types.FunctionType:
    function = operations.make_function(parts, *rest)
    t.new_objects.add(function)
    return function
