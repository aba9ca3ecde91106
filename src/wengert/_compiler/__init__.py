"""`wengert.compile`: record a step, guard what it depends on, and replay it as native code."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from wengert._core.engine_ops import engine_ops


def _builder_in(module: str) -> Callable[..., Any]:
    """A small program never loads that module."""
    return lambda *request: import_module(f"{__name__}.eager.{module}").build(*request)


engine_ops.build_kernel, engine_ops.build_layer = _builder_in("kernels"), _builder_in("layers")
