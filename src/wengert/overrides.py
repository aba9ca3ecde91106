"""Tools for classes that define `__torch_function__`, and so take over calls that they are in."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from wengert._core import override_wrappers, torch_function
from wengert._core.observers import Observer
from wengert._core.recorder import cannot_replay
from wengert._core.state import thread
from wengert._core.tensor import Tensor

__all__ = [
    "DisableTorchFunction",
    "DisableTorchFunctionSubclass",
    "TorchFunctionMode",
    "get_default_nowrap_functions",
    "get_overridable_functions",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "resolve_name",
    "wrap_torch_function",
]


class DisableTorchFunctionSubclass:
    """A block in which subclasses of Tensor count as plain tensors."""

    _disabled = torch_function.SUBCLASSES

    def __enter__(self) -> None:
        self._outer = torch_function.disable(self._disabled)

    def __exit__(self, *exception: object) -> None:
        torch_function.restore(self._outer)


class DisableTorchFunction(DisableTorchFunctionSubclass):
    """A block in which no `__torch_function__` is called, not even that of a mode."""

    _disabled = torch_function.ALL


class TorchFunctionMode:
    """Inside a `with` block of a subclass, its `__torch_function__` gets each call of an op."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return func(*args, **(kwargs or {}))

    def __enter__(self) -> Self:
        cannot_replay("it enters a TorchFunctionMode")
        override_wrappers.install()
        _SeesEachOp().start()
        thread.function_modes = (*thread.function_modes, self)
        return self

    def __exit__(self, *exception: object) -> None:
        thread.function_modes = thread.function_modes[:-1]
        next(each for each in thread.observers if type(each) is _SeesEachOp).stop()


class _SeesEachOp(Observer):
    """Compiled functions run eagerly while there is an observer."""

    needs_slow_path = False


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether a mode, or one of these values, would take over a call."""
    return torch_function.is_overridden(tuple(relevant_args))


def has_torch_function_variadic(*args: Any) -> bool:
    """As `has_torch_function`, with the values as arguments."""
    return has_torch_function(args)


has_torch_function_unary = has_torch_function_variadic


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Hand a call of `public_api` to the modes, and to those of `relevant_args` that override."""
    found = torch_function.overriding_arguments(relevant_args)
    return torch_function.offer(public_api, found, args, kwargs)


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Any], Any]:
    """A decorator that lets a function be overridden by the values that `dispatcher` picks."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def overridable(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(overridable, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return overridable

    return decorate


def is_tensor_like(inp: object) -> bool:
    """Whether it is a Tensor, or has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def get_overridable_functions() -> dict[Any, list[Callable[..., Any]]]:
    """The functions that a `__torch_function__` may get, by their module or class."""
    found: dict[Any, list[Callable[..., Any]]] = {}
    for owner, _, _, reported in override_wrappers.overridable():
        found.setdefault(owner, []).append(reported)
    return found


def get_default_nowrap_functions() -> set[Callable[..., Any]]:
    """The getters whose results keep their own class. They are never handed over."""
    return {vars(Tensor)[name].__get__ for name in ("_base", "grad", "_grad")}


def is_tensor_method_or_property(func: Callable[..., Any]) -> bool:
    """Whether a `__torch_function__` got a method or a getter of Tensor."""
    return (resolve_name(func) or "").startswith("torch.Tensor.")


def resolve_name(f: Callable[..., Any]) -> str | None:
    """The name under which PyTorch has this function, such as "torch.Tensor.add"."""
    return override_wrappers.public_names().get(f)
