"""Errors that name an argument which should have been a Tensor, a distribution or the like."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from wengert._core.source_location import named
from wengert._core.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

_SEQUENCES, _NUMBERS = (list, tuple), (int, float, np.generic)
_ARRAYS = (*_SEQUENCES, np.ndarray)
# By a parameter's annotation: what it asks for, and what users pass by mistake.
_WANTED: dict[str, tuple[str, tuple[type, ...]]] = {
    "Tensor": ("Tensor", (*_ARRAYS, *_NUMBERS)),
    "Parameter": ("Tensor or a number", _ARRAYS),
    "Bound": ("Tensor or a number", _ARRAYS),
    **{
        name: (name, (*_ARRAYS, *_NUMBERS, Tensor))
        for name in ("Distribution", "Categorical", "Transform", "Constraint")
    },
}


def naming_bad_arguments(function: Function) -> Function:
    """Arrays and numbers serve in some formulas, so they are blamed only once the call has failed.

    Lists give wrong answers, since `2 * [1]` and `[0] == 0` do not fail. So they are refused after
    any call, unless it just hands them back.
    """
    annotations = {
        name: it.removesuffix(" | None") for name, it in function.__annotations__.items()
    }
    wanted = {name: _WANTED[it] for name, it in annotations.items() if it in _WANTED}
    wanted.pop("return", None)
    if not wanted:
        return function

    names = function.__code__.co_varnames[: function.__code__.co_argcount]

    def blame(args: tuple[Any, ...], kwargs: dict[str, Any], suspects: tuple[type, ...]) -> None:
        given = dict(zip(names, args, strict=False)) | kwargs
        for name, (kind, mistakes) in wanted.items():
            value = given.get(name)
            if isinstance(value, mistakes) and isinstance(value, suspects):
                is_special = function.__name__.startswith("__")
                callee = type(args[0]).__name__ if is_special else function.__name__
                advice = ". Convert it with wengert.tensor()." if "Tensor" in kind else ""
                raise ValueError(
                    f"The {name} argument to {callee} must be a {kind}, "
                    f"not {type(value).__name__}{advice}"
                ) from None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            is_of_kind = isinstance(error, (AttributeError, TypeError, ValueError))
            blame(args, kwargs, (object,) if is_of_kind else _SEQUENCES)
            raise
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) in _SEQUENCES and value is not result:
                blame(args, kwargs, _SEQUENCES)
        return result

    return cast(Function, named(call, function.__name__))


def name_bad_arguments(cls: type[object]) -> None:
    """Apply `naming_bad_arguments` to the public methods of a class and its present subclasses."""
    for name, member in list(vars(cls).items()):
        is_entry = not name.startswith("_") or name in ("__init__", "__call__")
        if is_entry and type(member) is FunctionType and not hasattr(member, "__wrapped__"):
            setattr(cls, name, naming_bad_arguments(member))
    for subclass in cls.__subclasses__():
        name_bad_arguments(subclass)
