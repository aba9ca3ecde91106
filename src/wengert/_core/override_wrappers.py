"""The wrappers that look for `__torch_function__`, which the first object that has one installs.

A program may hold a function by then, or have it as a key. So each function stays the same object
and gets new code, which calls a copy of the old.
"""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any

from wengert._core import torch_function
from wengert._core.methods import TensorMethods
from wengert._core.source_location import LIBRARY_ROOT
from wengert._core.state import thread
from wengert._core.tensor import Tensor
from wengert._core.torch_function import PLAIN_TYPES, overriding_arguments

_MODULES = ("_ops.public", "linalg", "fft", "special", "nn.functional")
_IGNORED = """
    tensor as_tensor asarray from_numpy from_dlpack frombuffer is_tensor is_storage result_type
    as_subclass __new__ __copy__ __deepcopy__ __reduce__ __array_ufunc__ __array_function__
    __array_wrap__
"""
_TENSOR_PROPERTIES = ("T", "mT", "H", "mH", "real", "imag", "data")
# PyTorch reports these operators as the methods of the same meaning.
_OPERATOR_METHODS = {
    **{f"__{name}__": name for name in "add sub mul matmul pow neg abs lt le gt ge".split()},  # noqa: SIM905
    "__radd__": "add",
    "__rmul__": "mul",
    "__truediv__": "div",
    "__mod__": "remainder",
}

_WRAPPER_LINE = sys._getframe().f_lineno  # so that tracebacks quote the text below
_WRAPPER = """
def outer({cells}):
    def wrapper(*args, _parts, **kwargs):
        if False:
            [{cells}]
        original, plain_types, thread, route = _parts
        for arg in args:
            if type(arg) not in plain_types:
                return route(args, kwargs)
        return route(args, kwargs) if kwargs or thread.function_modes else original(*args)
    return wrapper
"""

# The copy with the old code, for each function that has a wrapper. Empty until `install`.
ORIGINALS: dict[Callable[..., Any], FunctionType] = {}
_lock = threading.RLock()


def note_class(cls: type) -> None:
    """Call this when a tensor becomes an instance of `cls`."""
    if hasattr(cls, "__torch_dispatch__"):
        raise NotImplementedError(
            f"{cls.__name__} defines __torch_dispatch__, which wengert would not call. "
            "Use __torch_function__."
        )
    if torch_function.overrides(cls):
        install()


@functools.cache
def install() -> None:
    found = list(overridable())  # before the lock, as it imports
    with _lock:
        for owner, name, function, reported in found:
            if getattr(owner, function.__name__, None) is not function:
                function.__name__ = name  # handlers go by it, and a closure has a factory's
            if function not in ORIGINALS:
                _wrap(function, name, reported)


def overridable() -> Iterator[tuple[Any, str, FunctionType, Callable[..., Any]]]:
    """For each: its owner, its name there, itself, and what `__torch_function__` gets for it."""
    ignored = _IGNORED.split()
    package = importlib.import_module("wengert")
    for path in _MODULES:
        module = importlib.import_module(f"wengert.{path}")
        for name, value in list(vars(module).items()):
            if _is_ours(value) and name[0] != "_" and name not in ignored:
                yield package if path[0] == "_" else module, name, value, value
    autograd = importlib.import_module("wengert.autograd")
    for name in ("backward", "grad"):
        if _is_ours(value := getattr(autograd, name)):
            yield autograd, name, value, value
    for name, value in list(vars(TensorMethods).items()):
        is_public = name[0] != "_" or name.endswith("__")
        if _is_ours(value) and is_public and name not in ignored:
            yield Tensor, name, value, _reported(name)
        elif name in _TENSOR_PROPERTIES:
            yield Tensor, name, value.fget, value.__get__


def _is_ours(value: object) -> bool:
    """A program may have put a function of its own in the place of one."""
    return type(value) is FunctionType and value.__code__.co_filename.startswith(LIBRARY_ROOT)


@functools.cache
def public_names() -> dict[Callable[..., Any], str]:
    """The name in PyTorch of each function that a `__torch_function__` may get."""
    names: dict[Callable[..., Any], str] = {}
    for owner, name, function, reported in overridable():
        path = "torch.Tensor" if owner is Tensor else owner.__name__.replace("wengert", "torch")
        if reported is not function and name not in _OPERATOR_METHODS:
            names[reported] = f"{path}.{name}.__get__"
        elif reported is function and (name == function.__name__ or function not in names):
            names[function] = f"{path}.{name}"
    return names


def _reported(name: str) -> Any:
    return vars(TensorMethods)[_OPERATOR_METHODS.get(name, name)]


@functools.cache
def _wrapper_code(cell_count: int) -> CodeType:
    """New code for a function must have as many free variables as the old."""
    cells = ", ".join(f"cell{place}" for place in range(cell_count))
    namespace: dict[str, Any] = {}
    exec(compile("\n" * _WRAPPER_LINE + _WRAPPER.format(cells=cells), __file__, "exec"), namespace)
    return namespace["outer"](*range(cell_count)).__code__  # type: ignore[no-any-return]


def _wrap(function: FunctionType, name: str, reported: Callable[..., Any]) -> None:
    code = function.__code__
    original = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(original, function)
    del original.__wrapped__  # type: ignore[attr-defined]
    vars(original).update(vars(function))

    def route(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        found = overriding_arguments((*args, *kwargs.values()))
        if (found or torch_function.has_mode()) and not _is_internal(found):
            return _offer(name, reported, found, args, kwargs)
        return original(*args, **kwargs)

    ORIGINALS[function] = original
    function.__wrapped__ = original  # type: ignore[attr-defined]
    # The old code keeps working meanwhile, in case another thread calls it.
    parts = original, PLAIN_TYPES, thread, route
    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_parts": parts}
    function.__code__ = _wrapper_code(len(code.co_freevars)).replace(
        co_name=code.co_name, co_qualname=code.co_qualname
    )


def _is_internal(found: list[Any]) -> bool:
    """The engine computes with any Tensor by itself, but must ask other objects."""
    caller = sys._getframe(2).f_back
    is_engine = caller is not None and torch_function.is_engine(caller)
    return is_engine and all(issubclass(type(each), Tensor) for each in found)


def _offer(
    name: str, func: Any, found: list[Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if name == "__iter__":
        return iter(torch_function.offer(Tensor.unbind, found, args, kwargs))
    if name not in _OPERATOR_METHODS or len(args) != 2:
        return torch_function.offer(func, found, args, kwargs)
    if not (_is_operand(args[1]) or torch_function.overrides(type(args[1]))):
        return NotImplemented
    try:
        return torch_function.offer(func, found, args, kwargs)
    except torch_function.NoImplementation:
        return NotImplemented  # Python goes on to the reflected operator


def _is_operand(value: object) -> bool:
    return isinstance(value, (Tensor, int, float, complex)) or hasattr(value, "__array__")


def is_first_override(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """For a call that is about to fail. If so, it now has a wrapper, and can be made again.

    Nothing announces a class that has `__torch_function__` and is no Tensor.
    """
    found = [] if ORIGINALS else overriding_arguments((*args, *kwargs.values()))
    if all(isinstance(each, Tensor) for each in found):
        return False
    install()
    return True


def foreign_result(name: str, a: object, b: object) -> Any:
    """What a method or operator gives for an operand of a foreign type, or NotImplemented."""
    frame = sys._getframe(1)
    while frame.f_back is not None and torch_function.is_engine(frame.f_back):
        frame = frame.f_back
    # A top-level function has a wrapper, which makes the call again under the right name.
    is_method = "kwargs" not in frame.f_code.co_varnames
    if is_method and hasattr(Tensor, name) and is_first_override((a, b), {}):
        return getattr(a, name)(b) if isinstance(a, Tensor) else NotImplemented
    return NotImplemented
