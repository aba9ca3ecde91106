"""Switching the recording of gradients on and off, per thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from wengert._core.state import NO_GRAD, modes_changed, process, thread

Function = TypeVar("Function", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Whether operations in this thread are recorded for `backward`."""
    return thread.grad_depth != NO_GRAD


def _switch(enabled: bool) -> int:
    previous = thread.grad_depth
    thread.grad_depth = thread.grad_floor if enabled else NO_GRAD
    return previous


Mode = Callable[[], Any]  # makes a context manager


def _drive(mode: Mode, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """The mode holds while the generator runs, and not while it waits."""
    resume: Callable[[Any], Any] = generator.send
    message = None
    while True:
        try:
            with mode():
                item = resume(message)
        except StopIteration as stop:
            return stop.value
        try:
            resume, message = generator.send, (yield item)
        except BaseException as error:
            resume, message = generator.throw, error


def decorate(mode: Mode, function: Function) -> Function:
    if inspect.isgeneratorfunction(function):

        def in_mode(*args: Any, **kwargs: Any) -> Any:
            return (yield from _drive(mode, function(*args, **kwargs)))

    else:

        def in_mode(*args: Any, **kwargs: Any) -> Any:
            with mode():
                return function(*args, **kwargs)

    return cast(Function, functools.wraps(function)(in_mode))


class _GradMode:
    _enabled: bool
    _previous: list[int]

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: Function) -> Function: ...  # type: ignore[misc]
    def __new__(cls, function: Any = None) -> Any:
        if function is not None:
            return decorate(cls, function)
        self = super().__new__(cls)
        self._previous = []
        return self

    def __enter__(self) -> None:
        self._previous.append(_switch(self._enabled))

    def __exit__(self, *exception: object) -> None:
        thread.grad_depth = self._previous.pop()

    def __call__(self, function: Function) -> Function:
        return decorate(type(self), function)


class no_grad(_GradMode):
    """A context manager or decorator under which results get no history. Tangents still flow."""

    _enabled = False


class enable_grad(_GradMode):
    """A context manager or decorator that records history again, inside `no_grad`."""

    _enabled = True


class set_grad_enabled:
    """Turn recording on or off: at once when called, or for a `with` block or a function."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled() takes a bool, not {type(mode).__name__}")
        self._enabled = mode
        self._previous = _switch(mode)

    def __enter__(self) -> None:
        _switch(self._enabled)

    def __exit__(self, *exception: object) -> None:
        thread.grad_depth = self._previous

    def __call__(self, function: Function) -> Function:
        self.__exit__()
        return decorate(enable_grad if self._enabled else no_grad, function)


def is_inference_mode_enabled() -> bool:
    """Whether this thread is under `inference_mode`."""
    return thread.inferring


class inference_mode:
    """As `no_grad`, but the tensors made under it can never be saved for `backward` or written to
    afterwards. It is no faster than `no_grad` here."""

    _mode: bool
    _previous: list[tuple[bool, int, int]]

    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    @overload
    def __new__(cls, mode: Function) -> Function: ...  # type: ignore[misc]
    def __new__(cls, mode: Any = True) -> Any:
        if callable(mode):
            return decorate(cls, mode)
        self = super().__new__(cls)
        self._mode, self._previous = bool(mode), []
        return self

    def __enter__(self) -> None:
        self._previous.append((thread.inferring, thread.grad_depth, thread.grad_floor))
        if self._mode or thread.inferring:
            thread.grad_floor = NO_GRAD if self._mode else 0
        thread.inferring, thread.grad_depth = self._mode, thread.grad_floor
        process.packs_saved = True
        modes_changed()

    def __exit__(self, *exception: object) -> None:
        thread.inferring, thread.grad_depth, thread.grad_floor = self._previous.pop()
        modes_changed()

    def __call__(self, function: Function) -> Function:
        return decorate(functools.partial(inference_mode, self._mode), function)
