"""The handles that registering a hook returns, and hooks' place in pickles."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from wengert._core.hooks import RemovableHandle
from wengert._core.tensor import Tensor

__all__ = ["RemovableHandle", "unserializable_hook", "warn_if_has_hooks"]

_Hook = TypeVar("_Hook", bound=Callable[..., Any])


def unserializable_hook(f: _Hook) -> _Hook:
    """Mark a hook as one that `warn_if_has_hooks` passes over."""
    vars(f)["__torch_unserializable__"] = True
    return f


def warn_if_has_hooks(tensor: Tensor) -> None:
    """Warn of each hook on a leaf that a pickle of the leaf would lose."""
    for hook in (tensor._hooks or {}).values():
        if not hasattr(hook, "__torch_unserializable__"):
            warnings.warn(
                f"backward hook {hook!r} on tensor will not be serialized. To silence this, "
                "decorate it with @wengert.utils.hooks.unserializable_hook.",
                stacklevel=2,
            )
