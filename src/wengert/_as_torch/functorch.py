"""functorch's older functions on modules, and what libraries ask about running transforms."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

from wengert import Tensor, func, nn
from wengert._core.levels import BatchLevel, GraphLevel, TangentLevel
from wengert._core.state import thread

TransformType = enum.Enum("TransformType", "Vmap Grad Jvp")
_TRANSFORM_TYPES = {
    BatchLevel: TransformType.Vmap,
    GraphLevel: TransformType.Grad,
    TangentLevel: TransformType.Jvp,
}


def is_in_transform() -> bool:
    return bool(thread.levels)


def is_wrapped(tensor: Tensor) -> bool:
    return tensor._level is not None


def is_batched(tensor: Tensor) -> bool:
    return isinstance(tensor._level, BatchLevel)


def unwrapped(tensor: Tensor) -> Tensor:
    """The tensor as it is outside of the innermost transform that wraps it."""
    if tensor._level is None:
        raise RuntimeError("No wrappers present!")
    return tensor._level.unwrap(tensor)  # type: ignore[no-any-return]


class Interpreter:
    """One running transform."""

    def __init__(self, kind: TransformType) -> None:
        self._kind = kind

    def key(self) -> TransformType:
        return self._kind


def interpreter_stack() -> list[Interpreter] | None:
    """The running transforms, from the outermost."""
    stack = [
        Interpreter(kind)
        for level in thread.levels
        for level_class, kind in _TRANSFORM_TYPES.items()
        if isinstance(level, level_class)
    ]
    return stack or None


def make_functional_with_buffers(
    model: nn.Module, disable_autograd_tracking: bool = False
) -> tuple[Callable[..., Any], tuple[Tensor, ...], tuple[Tensor, ...]]:
    """functorch's form of `functional_call`: a function, and copies of the module's state."""
    names = [name for name, _ in (*model.named_parameters(), *model.named_buffers())]
    parameters = tuple(
        nn.Parameter(each.clone(), each.requires_grad and not disable_autograd_tracking)
        for each in model.parameters()
    )

    def call(params: Any, buffers: Any, *args: Any, **kwargs: Any) -> Any:
        state = dict(zip(names, (*params, *buffers), strict=True))
        return func.functional_call(model, state, args, kwargs)

    return call, parameters, tuple(each.clone() for each in model.buffers())


def make_functional(
    model: nn.Module, disable_autograd_tracking: bool = False
) -> tuple[Callable[..., Any], tuple[Tensor, ...]]:
    call, parameters, buffers = make_functional_with_buffers(model, disable_autograd_tracking)
    if buffers:
        raise RuntimeError("the model has buffers; use make_functional_with_buffers(model)")
    return functools.partial(_without_buffers, call), parameters


def _without_buffers(call: Callable[..., Any], params: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call(params, (), *args, **kwargs)


def combine_state_for_ensemble(
    models: list[nn.Module],
) -> tuple[Callable[..., Any], tuple[Tensor, ...], tuple[Tensor, ...]]:
    parameters, buffers = func.stack_module_state(models)
    call = make_functional_with_buffers(models[0])[0]
    return call, tuple(parameters.values()), tuple(buffers.values())
