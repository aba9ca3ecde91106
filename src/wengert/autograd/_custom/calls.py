"""One call of a Function: its `forward`, and what is known of the results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wengert._core.dtypes import dtype
from wengert._core.recorder import call_back
from wengert._core.shapes import Shape
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor
from wengert._ops.tensors.creation import zeros
from wengert.autograd._custom.context import FunctionCtx

if TYPE_CHECKING:
    from wengert.autograd.function import Function


class SavedSource(NamedTuple):
    """What a saved tensor is. Inputs and outputs have a counterpart at each level."""

    output: int | None
    input: int | None
    other: Tensor | None

    def among(self, args: Sequence[Any], outputs: Sequence[Any]) -> Any:
        if self.output is not None:
            return outputs[self.output]
        return self.other if self.input is None else args[self.input]


class Spec(NamedTuple):
    shape: Shape
    dtype: dtype


def specs_of(values: Sequence[Any]) -> list[Spec | None]:
    return [Spec(x._shape, x.dtype) if isinstance(x, Tensor) else None for x in values]


def place_of(value: object, values: Sequence[Any]) -> int | None:
    """The last, if there are several."""
    found = None
    for place, each in enumerate(values):
        if each is value:
            found = place
    return found


class FunctionCall:
    """It takes the tensors out of `ctx`, so that the graph's reference to that makes no cycle."""

    def __init__(
        self, function: type[Function], ctx: FunctionCtx, args: Sequence[Any], result: Any
    ) -> None:
        self.function, self.ctx = function, ctx
        self.is_tuple = isinstance(result, tuple)
        self.outputs = outputs = list(result) if self.is_tuple else [result]

        # By the number of an output, the position of the input that it is.
        self.dirty: dict[int, int] = {}
        for tensor in ctx._dirty:
            number, position = place_of(tensor, outputs), place_of(tensor, args)
            if number is None or position is None:
                raise RuntimeError(
                    f"{function.__name__}.forward marked a tensor as dirty, which must then be "
                    "one of its inputs and be returned as an output."
                )
            self.dirty[number] = position
        # By the number of an output, that of a later one which is the same tensor.
        self.repeats: dict[int, int] = {}
        self.differentiable = [
            isinstance(y, Tensor)
            and y.dtype._differentiable
            and place_of(y, ctx._non_differentiable) is None
            for y in outputs
        ]
        if len(outputs) > 1:
            self._find_repeats(args)
        # By name, the attributes of `ctx` that are outputs with a history.
        self.kept_outputs: dict[str, int] = {}
        for name, value in vars(ctx).items():
            if isinstance(value, Tensor) and place_of(value, args) is None:
                number = place_of(value, outputs)
                if number is not None and self.differentiable[number]:
                    self.kept_outputs[name] = number
        self.saved = [self._source(each, args) for each in ctx._to_save]
        self.saved_for_forward = [self._source(each, args) for each in ctx._to_save_for_forward]
        ctx._to_save = ctx._to_save_for_forward = ctx._dirty = ctx._non_differentiable = ()

    def _find_repeats(self, args: Sequence[Any]) -> None:
        """A tensor that is returned twice stays one tensor, whose gradient goes to the last place.

        But an input comes back as a view each time, unless it was changed.
        """
        last = {id(y): number for number, y in enumerate(self.outputs) if isinstance(y, Tensor)}
        for number, y in enumerate(self.outputs):
            later = last.get(id(y), number)
            if later != number and (later in self.dirty or place_of(y, args) is None):
                self.repeats[number], self.differentiable[number] = later, False

    def _source(self, tensor: Tensor | None, args: Sequence[Any]) -> SavedSource:
        if tensor is None:
            return SavedSource(None, None, None)
        number, position = place_of(tensor, self.outputs), place_of(tensor, args)
        if number is not None and (position is None or number in self.dirty):
            return SavedSource(number, None, None)
        return SavedSource(None, position, tensor if position is None else None)

    def result(self) -> Any:
        return tuple(self.outputs) if self.is_tuple else self.outputs[0]


def undifferentiated(action: Any, *args: Any) -> Any:
    """Run a `forward` or `setup_context`: nothing in it gets a history or a tangent."""
    outer = thread.grad_depth, thread.tangents_muted, thread.in_function
    thread.grad_depth, thread.tangents_muted, thread.in_function = NO_GRAD, True, True
    try:
        return call_back(action, *args)
    finally:
        thread.grad_depth, thread.tangents_muted, thread.in_function = outer


def run_forward(
    function: type[Function], args: Sequence[Any], needs: tuple[bool, ...]
) -> FunctionCall:
    ctx = FunctionCtx()
    ctx.needs_input_grad = needs
    if function._sets_up_context():
        result = undifferentiated(function.forward, *args)
        undifferentiated(function.setup_context, ctx, tuple(args), result)
    else:
        result = undifferentiated(function.forward, ctx, *args)
    return FunctionCall(function, ctx, args, result)


def zeros_or_none(
    given: Sequence[Any], specs: Sequence[Spec | None], ctx: FunctionCtx
) -> list[Any]:
    return [
        zeros(spec.shape, dtype=spec.dtype)
        if value is None and spec and ctx._materializes
        else value
        for value, spec in zip(given, specs, strict=True)
    ]


def as_results(returned: Any, count: int, what: str) -> list[Tensor | None]:
    """What `backward` or `jvp` returned, as `count` items. More are fine if they are None."""
    results = list(returned) if isinstance(returned, tuple) else [returned]
    if len(results) < count or any(each is not None for each in results[count:]):
        raise RuntimeError(
            f"{what} returned an incorrect number of gradients (expected {count}, got "
            f"{len(results)}). Return one for each, with None for those that have none."
        )
    for each in results:
        if each is not None and not isinstance(each, Tensor):
            raise TypeError(f"{what} must return Tensors or None, not {type(each).__name__}")
    return results[:count]
