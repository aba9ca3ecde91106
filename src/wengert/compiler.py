"""PyTorch's hints to its compiler, as they apply to `wengert.compile`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from wengert._compiler.api import compile
from wengert._core.recorder import followed

__all__ = [
    "allow_in_graph",
    "assume_constant_result",
    "compile",
    "cudagraph_mark_step_begin",
    "disable",
    "is_compiling",
    "is_dynamo_compiling",
    "is_exporting",
    "reset",
]

_Function = TypeVar("_Function")


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """A decorator. A compiled function calls `fn` as plain Python, at a graph break."""
    if fn is None:
        return disable
    if isinstance(fn, type):
        fn.__call__ = disable(fn.__call__)  # type: ignore[method-assign]
        return fn

    @functools.wraps(fn, updated=())
    def eager(*args: Any, **kwargs: Any) -> Any:  # this module's functions are not followed
        return fn(*args, **kwargs)

    return eager


@followed
def is_compiling() -> bool:
    """Always False, so that a compiled function takes the same path as the eager one."""
    return False


def allow_in_graph(fn: _Function) -> _Function:
    """`fn` itself. The compiler follows any function, and guards what it reads."""
    return fn


@followed
def reset() -> None:
    """Nothing needs forgetting, since each replay checks that its recording still fits."""


is_dynamo_compiling = is_exporting = is_compiling
assume_constant_result = allow_in_graph
cudagraph_mark_step_begin: Callable[[], None] = reset
