"""Registering a module's hooks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wengert._core.hooks import RemovableHandle
from wengert.nn.modules import _hooks


class WithoutModule:
    """Calls a hook with all arguments but the first."""

    def __init__(self, hook: _hooks.Hook) -> None:
        self.hook = hook

    def __call__(self, module: object, *args: Any) -> Any:
        return self.hook(*args)


class Hookable:
    _forward_pre_hooks: dict[int, _hooks.Hook]
    _forward_hooks: dict[int, _hooks.Hook]
    # Whether a call must look for hooks beyond those two tables. It is set on this class while
    # there are global hooks, so that those cost nothing at other times.
    _hears_backward = False
    _has_old_style_hook = False
    _takes_shared_hooks = True

    def _add_hook(
        self, table: str, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        return _hooks.add(vars(self), table, hook, prepend)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. A result other than None replaces `args`.

        If `with_kwargs`, it is `hook(module, args, kwargs)` and may return `(args, kwargs)`.
        """
        return _hooks.add(vars(self), "_forward_pre_hooks", hook, prepend, with_kwargs=with_kwargs)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return another output.

        If `with_kwargs`, it is `hook(module, args, kwargs, output)`. If `always_call`, it runs
        even when the call raises.
        """
        return _hooks.add(
            vars(self),
            "_forward_hooks",
            hook,
            prepend,
            with_kwargs=with_kwargs,
            always_called=always_call,
        )

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` when the outputs' gradients are known.

        It may return a tuple to replace them.
        """
        self._hears_backward = True
        return self._add_hook("_backward_pre_hooks", hook, prepend)

    def register_full_backward_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when the inputs' gradients are known.

        It may return a tuple to replace `grad_input`, which covers the positional arguments.
        """
        self._hears_backward = True
        return self._add_hook("_backward_hooks", hook, prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """As `register_full_backward_hook`, but inputs and outputs may be changed in place.

        Of a dict or a list that the module returns, `grad_output` covers the first tensor.
        """
        vars(self)["_has_old_style_hook"] = True
        return self.register_full_backward_hook(hook)

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before `state_dict` reads this module."""
        return self._add_hook("_state_dict_pre_hooks", hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)`, which may edit the result."""
        return self._add_hook("_state_dict_hooks", hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, ...)` with the arguments of `_load_from_state_dict`, before that."""
        return self._add_hook("_load_state_dict_pre_hooks", hook)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. It may edit those lists."""
        return self._add_hook("_load_state_dict_post_hooks", hook)

    def _register_state_dict_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """As `register_state_dict_post_hook`. The hook may also return another state dict."""
        return self._add_hook("_state_dict_hooks", hook)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> RemovableHandle:
        return self.register_load_state_dict_pre_hook(hook if with_module else WithoutModule(hook))
