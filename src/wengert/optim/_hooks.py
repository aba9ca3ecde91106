"""Hooks around an optimizer's step."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from wengert._core.hooks import RemovableHandle, add_hook

Hook = Callable[..., Any]

before_all: OrderedDict[int, Hook] = OrderedDict()
after_all: OrderedDict[int, Hook] = OrderedDict()


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """`register_step_pre_hook`, for every optimizer. It runs before an optimizer's own."""
    return add_hook(before_all, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """`register_step_post_hook`, for every optimizer. It runs after an optimizer's own."""
    return add_hook(after_all, hook)


def owner_of_step(cls: type) -> type:
    return next(base for base in cls.__mro__ if "step" in vars(base))


def with_hooks(step: Callable[..., Any], owner: type) -> Callable[..., Any]:
    """Wrap the `step` of the class `owner`."""

    @functools.wraps(step)
    def hooked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._has_scheduler:  # other compiled steps are spared the store
            self._opt_called = True
        has_hooks = self._step_hooks or before_all or after_all
        # A step that a subclass calls through `super()` is between the hooks already.
        if not has_hooks or owner_of_step(type(self)) is not owner:
            return step(self, *args, **kwargs)
        (before, after), args = self._step_hooks or ({}, {}), (self, *args)
        for hook in [*before_all.values(), *before.values()]:
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        loss = step(*args, **kwargs)
        for hook in [*after.values(), *after_all.values()]:
            hook(self, args, kwargs)
        return loss

    return hooked
