"""The older name of `func.functional_call`."""

from __future__ import annotations

import warnings
from typing import Any

from wengert import func
from wengert._core.tensor import Tensor
from wengert.nn.modules.module import Module

__all__ = ["functional_call"]


def functional_call(
    module: Module,
    parameters_and_buffers: dict[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """`func.functional_call`, with a warning."""
    warnings.warn(
        "`nn.utils.stateless.functional_call` is deprecated: use `func.functional_call`.",
        FutureWarning,
        stacklevel=2,
    )
    return func.functional_call(
        module, parameters_and_buffers, args, kwargs, tie_weights=tie_weights, strict=strict
    )
