"""The call of a module that has hooks.

As in PyTorch, where other programs edit them, a module's tables map a handle's id to the hook. An
option is a further table of the ids that have it.
"""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wengert._core.grad_mode import is_grad_enabled
from wengert._core.hooks import RemovableHandle, add_hook
from wengert.nn.modules._backward_hooks import BackwardHooks, OldStyleBackwardHooks

if TYPE_CHECKING:
    from wengert.nn.modules.module import Module

Hook = Callable[..., Any]

CALL_TABLES = (
    *("_forward_pre_hooks", "_forward_pre_hooks_with_kwargs", "_forward_hooks"),
    *("_forward_hooks_with_kwargs", "_forward_hooks_always_called"),
    *("_backward_pre_hooks", "_backward_hooks", "_backward_hooks_of_old_style"),
)
TABLES = (
    *CALL_TABLES,
    *("_state_dict_pre_hooks", "_state_dict_hooks"),
    *("_load_state_dict_pre_hooks", "_load_state_dict_post_hooks"),
)
# The tables of the hooks that all modules have.
shared: dict[str, Any] = {}
_GUARDED_GLOBALS = ("shared",)


def add(
    tables: dict[str, Any],
    name: str,
    hook: Hook,
    prepend: bool = False,
    kind: type[RemovableHandle] = RemovableHandle,
    **options: bool,
) -> RemovableHandle:
    """Put `hook` last in the table of this name, or first. A table is made on demand."""
    if not callable(hook):
        raise TypeError(f"a hook must be callable, but got {type(hook).__name__}")
    names = [name, *[f"{name}_{option}" for option, is_set in options.items() if is_set]]
    hooks, *marks = [tables.setdefault(each, OrderedDict()) for each in names]
    return add_hook(hooks, hook, prepend, kind, marks)


def upgrade(tables: dict[str, Any]) -> None:
    """Version 0.1 kept each hook in a tuple with its options."""
    for name in TABLES:
        for key, entry in list(tables.get(name, {}).items()):
            if type(entry) is tuple:
                tables[name][key], with_kwargs, always_called = entry
                if with_kwargs:
                    tables.setdefault(f"{name}_with_kwargs", {})[key] = True
                if always_called:
                    tables.setdefault(f"{name}_always_called", {})[key] = True


def listed(module: Module, name: str) -> list[Hook]:
    """The module's own hooks of one table."""
    return list(vars(module).get(name, {}).values())


# A hook, whether it takes keyword arguments, and whether it runs after an error too.
Entry = tuple[Hook, bool, bool]


def _entries(owners: list[dict[str, Any]], name: str) -> list[Entry]:
    entries = []
    for tables in owners:
        if hooks := tables.get(name):
            with_kwargs = tables.get(name + "_with_kwargs", ())
            always = tables.get(name + "_always_called", ())
            for key, hook in hooks.items():
                entries.append((hook, key in with_kwargs, key in always))
    return entries


def _backward_hooks(module: Module, owners: list[dict[str, Any]]) -> BackwardHooks | None:
    if not (module._hears_backward and is_grad_enabled()):
        return None
    before = [hook for hook, _, _ in _entries(owners, "_backward_pre_hooks")]
    after = [hook for hook, _, _ in _entries(owners, "_backward_hooks")]
    is_old = module._has_old_style_hook or owners[0].get("_backward_hooks_of_old_style")
    kind = OldStyleBackwardHooks if is_old else BackwardHooks
    return kind(module, before, after) if before or after else None


def call(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run the pre-hooks, `forward` and the hooks. A hook may remove itself meanwhile."""
    owners = [vars(module)]
    if module._hears_backward and module._takes_shared_hooks:
        owners.insert(0, shared)
    output, waiting = None, None
    try:
        for entry in _entries(owners, "_forward_pre_hooks"):
            args, kwargs = _before(entry, module, args, kwargs)
        if backward_hooks := _backward_hooks(module, owners):
            args = backward_hooks.on_inputs(args)
        output = module.forward(*args, **kwargs)
        waiting = _entries(owners, "_forward_hooks")
        while waiting:
            output = _after(waiting.pop(0), module, args, kwargs, output)
        return backward_hooks.on_output(output) if backward_hooks else output
    except Exception:
        for entry in _entries(owners, "_forward_hooks") if waiting is None else waiting:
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
