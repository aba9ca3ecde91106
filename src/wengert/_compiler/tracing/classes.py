"""Making instances and classes, and asking which class something has."""

from __future__ import annotations

import abc
import builtins
import functools
import operator
import types
from typing import TYPE_CHECKING, Any

from wengert._compiler.errors import GraphBreak
from wengert._compiler.guards import kinds
from wengert._compiler.guards.kinds import ABSENT
from wengert._compiler.guards.live import plain, type_of
from wengert._compiler.interpreter import operations
from wengert._compiler.interpreter.machine import NO_KEYWORDS
from wengert._compiler.tracing import polyfills, pure
from wengert._compiler.tracing.attributes import special
from wengert._compiler.tracing.handlers import handles, opaque, refuse
from wengert._compiler.tracing.operators import truth
from wengert._core.tensor import Tensor

if TYPE_CHECKING:
    from wengert._compiler.tracing.tracer import Tracer


@handles(type)
def _type(t: Tracer, value: Any, *rest: Any) -> Any:
    if not rest:
        return type_of(value)
    if t.can_break() or len(rest) != 2 or (type(rest[0]), type(rest[1])) != (tuple, dict):
        raise opaque(type)
    bases, namespace = map(t.state.contents, rest)
    if _has_hooks(t, bases):
        raise opaque(type)
    return _new_class(t, value, bases, namespace)


@handles(operator.call)
def _call(t: Tracer, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return t.apply(function, args, kwargs)


@handles(callable)
def _callable(t: Tracer, value: Any) -> bool:
    return t.state.member(type_of(value), "__call__") is not ABSENT


def _is_a(test: Any, hook: str, t: Tracer, value: Any, classes: Any) -> Any:
    if type(classes) is types.UnionType:
        classes = t.state.field(classes, vars(types.UnionType)["__args__"])
    if type(classes) is tuple:
        return any(_is_a(test, hook, t, value, each) for each in t.state.contents(classes))
    kind = Tensor if kinds.is_sparse_class(type(value)) else type_of(value)
    if test is isinstance and t.state.member(kind, "__class__") not in _CLASS:
        raise opaque(test)
    if type(classes) is type or t.state.member(type(classes), hook) in _PLAIN_CHECKS:
        found = t.real(issubclass, value if test is issubclass else kind, classes)
        found = found or (test is isinstance and classes is type(value))
        if isinstance(classes, abc.ABCMeta) and not found:  # `register` would change that
            token = f"{t.source.constant(abc.get_cache_token)}() != {abc.get_cache_token()}"
            t.source.fail_if(token, "the classes that are registered with abstract ones")
        return found
    return truth(t, t.call(special(t, classes, hook), value))


_CLASS = [vars(each)["__class__"] for each in (object, Tensor)]
_PLAIN_CHECKS = [
    vars(x)[f"__{y}check__"] for x in (type, abc.ABCMeta) for y in ("instance", "subclass")
]
handles(isinstance)(functools.partial(_is_a, isinstance, "__instancecheck__"))
handles(issubclass)(functools.partial(_is_a, issubclass, "__subclasscheck__"))


def _made_for_real(cls: Any, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    """These only hold their arguments."""
    if cls is functools.partial and type(args[0]) is cls and t.is_outside(args[0]):
        raise opaque(cls)  # it would look into that
    return t.real(cls, *args, **kwargs)


for _cls in (
    slice,
    super,
    staticmethod,
    classmethod,
    property,
    functools.partial,
    types.MethodType,
):
    handles(_cls)(functools.partial(_made_for_real, _cls))
handles(operations.exit_arguments)(functools.partial(_made_for_real, operations.exit_arguments))


@handles(object)
def _object(t: Tracer) -> object:
    t.new_objects.add(made := object())
    return made


def instantiate(t: Tracer, cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_error = issubclass(cls, BaseException)
    if cls is bytearray:
        return pure.on_own_constants(t, cls, args, kwargs)
    if is_error and cls.__flags__ & kinds.IMMUTABLE_TYPE:
        return t.real(cls, *map(plain, args), **kwargs)
    treatment = kinds.treatment_of_class(cls)
    if treatment is kinds.Treatment.OPAQUE:
        raise opaque(cls)
    if treatment is kinds.Treatment.OBSERVED and kinds.in_library(cls.__module__):
        return t.library.call(cls, args, kwargs)
    is_compiled = cls.__flags__ & kinds.IMMUTABLE_TYPE and not issubclass(cls, kinds.CONTAINERS)
    has_finalizer = t.state.member(cls, "__del__") is not ABSENT
    if (is_compiled and cls is not types.SimpleNamespace) or has_finalizer:
        raise opaque(cls)
    return t.apply(polyfills.instantiate, (cls, *args), kwargs)


@handles(operations.throw)
def _throw(t: Tracer, error: Any, *cause: Any) -> Any:
    error = t.call(error) if isinstance(error, type) else error
    if t.is_outside(error) or not isinstance(error, BaseException):
        raise GraphBreak("it raises an exception from outside")
    if cause:
        error.__cause__ = t.call(cause[0]) if isinstance(cause[0], type) else cause[0]
    raise t.expected(error)


@handles(builtins.__build_class__)
def _build_class(t: Tracer, body: Any, name: str, /, *bases: Any, **options: Any) -> Any:
    if options or _has_hooks(t, bases):
        raise opaque(builtins.__build_class__)
    namespace: dict[str, Any] = {}
    frame = t.new_frame(body, (), NO_KEYWORDS)
    frame.locals[-1] = namespace
    t.nested(t.enter, frame)
    return _new_class(t, name, bases, namespace)


def _has_hooks(t: Tracer, bases: tuple[Any, ...]) -> bool:
    hooks = [t.state.member(x, "__init_subclass__") for x in bases if type(x) is type]
    return len(hooks) < len(bases) or any(isinstance(x, classmethod) for x in hooks)


def _new_class(t: Tracer, name: Any, bases: tuple[Any, ...], namespace: dict[str, Any]) -> Any:
    names = [t.state.member(type(each), "__set_name__") for each in namespace.values()]
    if any(type(each) is types.FunctionType for each in names):
        t.nested(refuse, builtins.__build_class__)
    module = t.frame and t.frame.globals.get("__name__")
    cls = t.real(type, plain(name), bases, {"__module__": module} | namespace)
    t.state.new_classes.add(cls)
    return cls
