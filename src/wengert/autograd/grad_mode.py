"""The switches of reverse mode."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from wengert._core.grad_mode import decorate, enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "enable_grad",
    "inference_mode",
    "is_multithreading_enabled",
    "no_grad",
    "set_grad_enabled",
    "set_multithreading_enabled",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Multithreading(threading.local):
    enabled = True


_multithreading = _Multithreading()
_GUARDED_GLOBALS = ("_multithreading",)


def is_multithreading_enabled() -> bool:
    """What `set_multithreading_enabled` last said in this thread."""
    return _multithreading.enabled


class set_multithreading_enabled:
    """Allow or forbid a thread for each device in `backward`: at once, or for a block or function.

    With the CPU alone, `backward` runs in the calling thread either way, as in PyTorch.
    """

    def __init__(self, mode: bool) -> None:
        self.mode, self._previous = mode, _multithreading.enabled
        _multithreading.enabled = mode

    def __enter__(self) -> None:
        _multithreading.enabled = self.mode

    def __exit__(self, *exception: object) -> None:
        _multithreading.enabled = self._previous

    def __call__(self, function: _Function) -> _Function:
        self.__exit__()
        return decorate(lambda: set_multithreading_enabled(self.mode), function)
