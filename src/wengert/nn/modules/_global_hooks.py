"""Hooks on all modules at once. They run before a module's own."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any, TypeVar

from wengert._core.hooks import RemovableHandle
from wengert.nn.modules import _hooks
from wengert.nn.modules._hookable import Hookable
from wengert.nn.modules._hooks import Hook

_Member = TypeVar("_Member")


class GlobalHandle(RemovableHandle):
    def remove(self) -> None:
        """Unregister the hook. A second call does nothing."""
        super().remove()
        Hookable._hears_backward = any(map(_hooks.shared.get, _hooks.CALL_TABLES))


def table(name: str) -> Any:
    return _hooks.shared.setdefault(name, OrderedDict())


def _on_calls(name: str, hook: Hook, **options: bool) -> RemovableHandle:
    handle = _hooks.add(_hooks.shared, name, hook, False, GlobalHandle, **options)
    Hookable._hears_backward = True
    return handle


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`register_forward_pre_hook`, for every module."""
    return _on_calls("_forward_pre_hooks", hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`register_forward_hook`, for every module."""
    return _on_calls("_forward_hooks", hook, with_kwargs=with_kwargs, always_called=always_call)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`register_full_backward_pre_hook`, for every module."""
    return _on_calls("_backward_pre_hooks", hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`register_full_backward_hook`, for every module."""
    return _on_calls("_backward_hooks", hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`register_backward_hook`, for every module."""
    return _on_calls("_backward_hooks", hook, of_old_style=True)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, param)` when a module gets a parameter. It may return another."""
    return _hooks.add(_hooks.shared, "_parameter_registration_hooks", hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` when a module gets a buffer. It may return another."""
    return _hooks.add(_hooks.shared, "_buffer_registration_hooks", hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` when a module gets a child. It may return another."""
    return _hooks.add(_hooks.shared, "_module_registration_hooks", hook)


def registered(hooks: dict[int, Hook], module: object, name: str, member: _Member) -> _Member:
    """What the registration hooks make of a new member."""
    for hook in list(hooks.values()):
        if (replacement := hook(module, name, member)) is not None:
            member = replacement
    return member
