"""Applying a Function: run its `forward` below all transforms, then differentiate it at each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wengert._core.dispatch import edges_at
from wengert._core.forward_mode import on_tangents, set_tangent, tangents_at
from wengert._core.levels import BatchLevel, Level, current, deepest_level
from wengert._core.node import set_history
from wengert._core.state import thread
from wengert._core.tensor import Tensor, alias
from wengert._core.views import restrict_view
from wengert._core.writes import base_of, check_recordable, note_write, rewrite_history
from wengert._ops.support.promotion import converted
from wengert.autograd._custom.batched_function import run_batched
from wengert.autograd._custom.calls import (
    FunctionCall,
    as_results,
    run_forward,
    specs_of,
    zeros_or_none,
)
from wengert.autograd._custom.function_node import function_node

if TYPE_CHECKING:
    from wengert.autograd.function import Function

_MADE_BY_FUNCTION = "was created inside a custom Function, or is an input that one returned as-is"


def apply_function(function: type[Function], args: Sequence[Any]) -> Any:
    args = [current(arg) if isinstance(arg, Tensor) else arg for arg in args]
    return _apply(function, args, tuple(map(_needs_grad, args))).result()


def _needs_grad(value: object) -> bool:
    while isinstance(value, Tensor):
        if value._requires_grad:
            return True
        value = value._data
    return False


def _apply(function: type[Function], args: list[Any], needs: tuple[bool, ...]) -> FunctionCall:
    level, stage = deepest_level(args), thread.stage
    if stage is not None and stage.covers(level):
        level, args = stage, [*stage.lifted(args)]
    if isinstance(level, BatchLevel):
        return run_batched(function, args, needs, level)

    # Taken first, because `forward` may change an input in place.
    tensors = tuple([arg for arg in args if isinstance(arg, Tensor)])
    edges, needed = edges_at(tensors, level)
    records = needed > 0 and thread.grad_depth <= (0 if level is None else level.depth)
    given_tangents = tangents_at(level, args)

    if level is None:
        call = run_forward(function, args, needs)
        _detach_outputs(call, args)
    elif level is stage:
        call = run_forward(function, args, needs)
        if call.dirty:
            stage.refuse(f"{function.__name__} changes its input in place", "Return a new tensor")
        call.outputs = stage.function_applied_to(function, args, call.outputs)
    else:
        below = [level.unwrap(arg) for arg in args]
        call = _apply(function, [current(b) if isinstance(b, Tensor) else b for b in below], needs)
        call.outputs = [level.wrap(y) if isinstance(y, Tensor) else y for y in call.outputs]
    for number, position in call.dirty.items():
        target = call.outputs[number] = args[position]
        if records:
            check_recordable(target, base_of(target))
    for number, later in call.repeats.items():
        call.outputs[number] = call.outputs[later]

    tangents: list[Tensor | None] = [None] * len(call.outputs)
    if given_tangents is not None:
        tangents = on_tangents(level, _jvp, call, args, given_tangents, level)
    numbers = [n for n, differentiable in enumerate(call.differentiable) if differentiable]
    histories: Sequence[Any] = [None] * len(numbers)
    if records and numbers:
        node, op = function_node(call, args, edges, tangents)
        histories = op.histories(node, numbers)
    for number, history in zip(numbers, histories, strict=True):
        y = call.outputs[number]
        if number in call.dirty:
            rewrite_history(y, base_of(y), records, history, tangents[number])
            if y._view is not None:
                y._view.synced_at = -1  # its base's history has changed since the write
        else:
            set_history(y, history)
            set_tangent(y, tangents[number])
            if history is not None:
                _restrict_if_shared(y, tensors, call.outputs[:number])

    if level is None and thread.observers:
        outputs = [y for y in call.outputs if isinstance(y, Tensor)]
        for observer in thread.observers:
            observer.function_applied(function.__name__, tuple(args), outputs)
    return call


def _detach_outputs(call: FunctionCall, args: Sequence[Any]) -> None:
    """Each output becomes a tensor of its own, which can take a history."""
    for number, y in enumerate(call.outputs):
        if number in call.dirty:
            note_write(y)
        elif isinstance(y, Tensor):
            y = current(y, strict=False)
            if y._level is not None:
                raise RuntimeError(
                    f"{call.function.__name__}.forward uses a tensor of a transform that it did "
                    "not get as an argument. Pass that tensor to apply()."
                )
            call.outputs[number] = alias(y)


def _restrict_if_shared(y: Tensor, inputs: Sequence[Tensor], others: Sequence[Any]) -> None:
    """A write to memory that two histories describe would falsify one, so it is refused."""
    for each in (*inputs, *others):
        if isinstance(each, Tensor) and each is not y and _shares_memory(each, y):
            restrict_view(y, base_of(each), _MADE_BY_FUNCTION)
            return


def _shares_memory(a: Tensor, b: Tensor) -> bool:
    return a._writes is b._writes and a._level is b._level


def _jvp(
    call: FunctionCall, args: Sequence[Any], tangents: Sequence[Tensor | None], level: Level | None
) -> list[Tensor | None]:
    name, outputs = call.function.__name__, call.outputs
    if level is not None:
        args, outputs = [*map(level.unwrap, args)], [*map(level.unwrap, outputs)]
    saved = tuple([source.among(args, outputs) for source in call.saved_for_forward])
    given = zeros_or_none(tangents, specs_of(args), call.ctx)
    for position in call.dirty.values():  # `jvp` updates these in place, and they may be shared
        given[position] = None if given[position] is None else given[position].clone()
    returned = call.ctx._holding(lambda: saved, call.function.jvp, *given)
    results = as_results(returned, len(outputs), f"{name}.jvp")
    for number, (tangent, y) in enumerate(zip(results, outputs, strict=True)):
        if tangent is None or not call.differentiable[number]:
            results[number] = None
        elif tangent._shape != y._shape:
            raise RuntimeError(
                f"{name}.jvp returned a tangent of shape {list(tangent._shape)} for output "
                f"{number}, of shape {list(y._shape)}"
            )
        else:
            results[number] = converted(tangent, y.dtype).clone()
    return results
