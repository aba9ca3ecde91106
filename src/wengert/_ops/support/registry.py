"""Publishing a function as `wengert.f`, the method `Tensor.f` and the in-place `Tensor.f_`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from wengert._core.methods import TensorMethods
from wengert._core.override_wrappers import is_first_override
from wengert._core.source_location import named
from wengert._core.tensor import Tensor
from wengert._core.views import forget_base
from wengert._ops.support.inplace import in_place_form
from wengert._ops.support.out_keyword import SHARED_KEYWORDS, call_into, respelled, takes_out
from wengert._ops.support.tensor_arguments import (
    is_from_library,
    require_tensor as require_tensor,
    require_tensors,
)

Function = TypeVar("Function", bound=Callable[..., Any])


def attach(name: str, member: object) -> None:
    if name in vars(TensorMethods) or name in vars(Tensor):
        raise RuntimeError(f"Tensor.{name} is defined twice")
    setattr(TensorMethods, name, member)


def method(function: Function) -> Function:
    attach(function.__name__, _as_method(function))
    return function


def checked(function: Function) -> Function:
    """Add the keywords that all functions share, such as `out=` and `axis=`.

    An argument that should be a Tensor and is not gives a TypeError that names it.
    """
    first_name, wants_tensor = _first_parameter(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        out = None
        if kwargs and not SHARED_KEYWORDS.isdisjoint(kwargs):
            kwargs = respelled(function, kwargs)
            out = None if takes_out(function) else kwargs.pop("out", None)
        if wants_tensor and not isinstance(args[0] if args else kwargs.get(first_name), Tensor):
            if is_first_override(args, kwargs):
                return _call_again(call, args, kwargs, out)
            _check_tensors(function, args, kwargs)
        try:
            if out is None:
                return function(*args, **kwargs)
            return call_into(out, function, args, kwargs)
        except Exception as error:
            if is_first_override(args, kwargs):
                return _call_again(call, args, kwargs, out)
            if is_from_library(error):
                _check_tensors(function, args, kwargs)
            raise

    return cast(Function, named(call, function.__name__))


def _call_again(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], out: object
) -> Any:
    return function(*args, **kwargs) if out is None else function(*args, **kwargs, out=out)


def _named_parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """`inspect.signature` on every op would slow the import."""
    code = inspect.unwrap(function).__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]  # type: ignore[no-any-return]


def _first_parameter(function: Callable[..., Any]) -> tuple[str, bool]:
    first_name = (*_named_parameters(function), "")[0]
    return first_name, function.__annotations__.get(first_name) == "Tensor"


def _as_method(function: Function) -> Function:
    """A method pays for a wrapper only if it has a parameter that a shared keyword concerns."""
    if {"dim", "device"}.isdisjoint(_named_parameters(function)):
        return function

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs and not SHARED_KEYWORDS.isdisjoint(kwargs):
            kwargs = respelled(function, kwargs)
        return function(*args, **kwargs)

    return cast(Function, named(call, function.__name__))


def _check_tensors(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    try:
        values = inspect.signature(function).bind(*args, **kwargs).arguments
    except TypeError:
        return  # the call itself says what is wrong
    require_tensors(function, function.__name__, values)


def function_and_method(function: Function) -> Function:
    return checked(method(function))


def with_in_place(function: Function, **options: bool) -> Function:
    """A function, a method and an in-place method. `options` are those of `in_place_form`."""
    attach(function.__name__ + "_", in_place_form(_as_method(function), **options))
    return function_and_method(function)


def with_in_place_options(**options: bool) -> Callable[[Function], Function]:
    return lambda function: with_in_place(function, **options)


def also_named(function: Function, *names: str) -> Function:
    """Publish the methods of `function` under other names too."""
    members = vars(TensorMethods)
    for name in names:
        for suffix in ("", "_"):
            if function.__name__ + suffix in members:
                attach(name + suffix, members[function.__name__ + suffix])
    return function


def shown_as(result: Tensor, node_name: str) -> Tensor:
    """Make the last step of a composite look like one op, with PyTorch's name for its node."""
    if result._view is not None:
        forget_base(result)
    if result._node is not None:
        result._node.op = result._node.op.shown_as(node_name)
    return result
