"""Backward hooks: nodes on a module's inputs and outputs that pass gradients to the user's code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.node import Edge, Gradients, edges_behind, set_history
from wengert._core.state import tick
from wengert._core.tensor import Tensor
from wengert._core.views import lift_restriction
from wengert._support.pytree import leaves
from wengert.autograd.function import Function


class BackwardHookFunction(Function):
    _runs_without_gradient = False

    @staticmethod
    def forward(hook: Callable[[Gradients], Gradients], *tensors: Tensor) -> Any:
        return tensors

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.hook = inputs[0]
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        return None, *ctx.hook(gradients)


def _tracked(values: Sequence[Any]) -> list[int]:
    return [
        n for n, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]


def _with_hook(values: Sequence[Any], hook: Callable[[Gradients], Gradients]) -> tuple[Any, ...]:
    """`hook` sees an entry for each value, which is None if that has no gradient."""
    places, count = _tracked(values), len(values)

    def spread(gradients: Gradients) -> Gradients:
        given = dict(zip(places, gradients, strict=True))
        returned = hook(tuple(map(given.get, range(count))))
        return tuple([returned[place] for place in places])

    passed = BackwardHookFunction.apply(spread, *[values[p] for p in places]) if places else ()
    replaced = dict(zip(places, passed, strict=True))
    return tuple([replaced.get(place, value) for place, value in enumerate(values)])


def _replaced(gradients: Gradients, result: Any) -> Gradients:
    if result is not None and len(result) != len(gradients):
        raise RuntimeError(
            "Backward hook returned an invalid number of gradients: got "
            f"{len(result)}, but expected {len(gradients)}"
        )
    return gradients if result is None else tuple(result)


class BackwardHooks:
    """The hooks of one call."""

    def __init__(
        self, module: object, before: list[Callable[..., Any]], after: list[Callable[..., Any]]
    ) -> None:
        self._module, self._before, self._after = module, before, after
        self._grad_output: Gradients | None = None
        self._untracked_inputs: Gradients | None = None

    def on_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not _tracked(args):
            self._untracked_inputs = (None,) * len(args)
        passed = _with_hook(args, self._input_hook)
        for place in _tracked(args):
            if (node := passed[place]._node) is not None:
                node.hooked()  # so that the sweep fills the `.grad` of the module's weights first
        return passed

    def on_output(self, output: Any) -> Any:
        if not isinstance(output, tuple):
            return _with_hook([output], self._output_hook)[0]
        return getattr(type(output), "_make", tuple)(_with_hook(output, self._output_hook))

    def _output_hook(self, gradients: Gradients) -> Gradients:
        for hook in self._before:
            gradients = _replaced(gradients, hook(self._module, gradients))
        self._grad_output = gradients
        if self._untracked_inputs is not None:  # no sweep will come to the inputs
            self._input_hook(self._untracked_inputs)
        return gradients

    def _input_hook(self, gradients: Gradients) -> Gradients:
        grad_output, self._grad_output = self._grad_output, None
        for hook in self._after if grad_output is not None else ():
            gradients = _replaced(gradients, hook(self._module, gradients, grad_output))
        return gradients


class OldStyleBackwardHooks(BackwardHooks):
    """PyTorch puts these on the output's own node.

    So they allow writes to inputs and outputs, find a tensor in a dict or a list, and run even if
    the output does not depend on the inputs.
    """

    def on_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._started, self._count = tick(), len(args)
        passed = super().on_inputs(args)
        self._inputs: list[Edge | None] = [passed[place]._node for place in _tracked(args)]
        for place in _tracked(args):
            lift_restriction(passed[place])
        return passed

    def on_output(self, output: Any) -> Any:
        everything = leaves(output)
        tensors = [everything[place] for place in _tracked(everything)]
        behind = edges_behind([y._node or y for y in tensors], lambda n: n.time < self._started)
        if set(behind).isdisjoint(self._inputs):
            self._untracked_inputs = (None,) * self._count
        self._inputs = []  # their nodes refer to this object
        shown = output if isinstance(output, tuple) else tensors[:1]
        if not _tracked(shown):
            shown = tensors[:1]
        if any(shown[place]._node is None for place in _tracked(shown)):
            return super().on_output(output)  # a leaf cannot take a history
        passed = _with_hook(shown, self._output_hook)
        for place in _tracked(shown):
            set_history(shown[place], passed[place]._node)
        return output
