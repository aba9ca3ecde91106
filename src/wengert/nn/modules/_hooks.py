"""The call of a module that has hooks."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wengert._core.grad_mode import is_grad_enabled
from wengert._core.hooks import RemovableHandle
from wengert.nn.modules._backward_hooks import BackwardHooks, OldStyleBackwardHooks

if TYPE_CHECKING:
    from wengert.nn.modules.module import Module

# The hook, whether it takes keyword arguments, and whether it runs after an error too.
Entry = tuple[Callable[..., Any], bool, bool]


def add(hooks: dict[int, Entry], entry: Entry, prepend: bool) -> RemovableHandle:
    """Put `entry` last in `hooks`, or first."""
    if not callable(entry[0]):
        raise TypeError(f"a hook must be callable, but got {type(entry[0]).__name__}")
    handle = RemovableHandle(hooks)
    earlier = list(hooks)
    hooks[handle.id] = entry
    if prepend:
        for key in earlier:
            hooks[key] = hooks.pop(key)
    return handle


def listed(module: Module, table: str) -> list[Callable[..., Any]]:
    return [hook for hook, _, _ in getattr(module, table, {}).values()]


def _backward_hooks(module: Module) -> BackwardHooks | None:
    if not (module._hears_backward and is_grad_enabled()):
        return None
    before, after = listed(module, "_backward_pre_hooks"), listed(module, "_backward_hooks")
    kind = OldStyleBackwardHooks if module._has_old_style_hook else BackwardHooks
    return kind(module, before, after) if before or after else None


def call(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run the pre-hooks, `forward` and the hooks. A hook may remove itself meanwhile."""
    output, waiting = None, None
    try:
        for entry in list(module._forward_pre_hooks.values()):
            args, kwargs = _before(entry, module, args, kwargs)
        if backward_hooks := _backward_hooks(module):
            args = backward_hooks.on_inputs(args)
        output = module.forward(*args, **kwargs)
        waiting = list(module._forward_hooks.values())
        while waiting:
            output = _after(waiting.pop(0), module, args, kwargs, output)
        return backward_hooks.on_output(output) if backward_hooks else output
    except Exception:
        for entry in list(module._forward_hooks.values()) if waiting is None else waiting:
            _, _, always_call = entry
            try:
                output = _after(entry, module, args, kwargs, output) if always_call else output
            except Exception as error:  # must not hide the first error
                warnings.warn(f"an always_call forward hook raised {error!r}", stacklevel=3)
        raise


def _before(
    entry: Entry, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    hook, with_kwargs, _ = entry
    result = hook(module, args, kwargs) if with_kwargs else hook(module, args)
    if result is None:
        return args, kwargs
    if not with_kwargs:
        return result if isinstance(result, tuple) else (result,), kwargs
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(
            f"forward pre-hook must return None or a tuple (args, kwargs), but got {result!r}"
        )
    return result


def _after(
    entry: Entry, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any
) -> Any:
    hook, with_kwargs, _ = entry
    result = hook(module, args, kwargs, output) if with_kwargs else hook(module, args, output)
    return output if result is None else result
