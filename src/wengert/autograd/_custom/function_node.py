"""The graph node of a Function: in a sweep, it calls the user's `backward`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from wengert._core.engine_ops import engine_ops
from wengert._core.forward_mode import set_tangent
from wengert._core.levels import current
from wengert._core.node import Edge, Node, SavedTensor, Siblings, new_node
from wengert._core.op import Op, Value
from wengert._core.saved_tensors import pack_saved
from wengert._core.shapes import Shape
from wengert._core.state import NO_GRAD, process, thread
from wengert._core.sweep import check_saved, held_gradient, restored, with_history
from wengert._core.tensor import Tensor, alias
from wengert._ops.support.promotion import converted
from wengert.autograd._custom.calls import FunctionCall, Spec, as_results, specs_of, zeros_or_none
from wengert.autograd._custom.context import FunctionCtx
from wengert.autograd._multi_output import new_output_node, output_gradients


class FunctionOp(Op):
    """Each call has its own, since it holds that call's `ctx`. Edges are those of the tensors."""

    irregular = differentiable = checks_saved = True
    input_names = param_names = rules = ()
    rest = None
    # In a graph that was rebuilt after a write: the error that reading `saved_tensors` raises.
    overwritten: str | None = None

    def __init__(self, call: FunctionCall, args: Sequence[Any]) -> None:
        self.name = call.function.__name__
        self.node_name = self.name + "Backward"
        self._variants = {}
        self._backward, self._ctx = call.function._backward_rule(), call.ctx
        self.runs_without_gradient = call.function._runs_without_gradient and (
            self._backward is not call.function._root().backward
        )
        self._kept_outputs = call.kept_outputs
        self._inputs, self._outputs = specs_of(args), specs_of(call.outputs)
        self._positions = [place for place, spec in enumerate(self._inputs) if spec is not None]
        # For each saved value that is an output with a history, the output's number.
        self._saved_outputs = [
            None if (n := source.output) is None or not call.differentiable[n] else n
            for source in call.saved
        ]

    def with_context(self, attributes: dict[str, Any]) -> FunctionOp:
        """A copy whose `ctx` holds just these."""
        op = copy.copy(self)
        op._ctx = FunctionCtx()
        vars(op._ctx).update(attributes)
        return op

    def saved_role(self, position: int) -> str:
        return f"its saved tensor {position}"

    def output_count(self, node: Node) -> int:
        return len(self._outputs)

    def node_attribute(self, node: Node, name: str) -> Any:
        if name == "_raw_saved_tensors":
            return tuple([SavedTensor(node, n) for n in range(len(self._saved_outputs))])
        return self._saved_tensors(node) if name == "saved_tensors" else getattr(self._ctx, name)

    def histories(self, node: Node, numbers: Sequence[int]) -> list[Node]:
        """Those of the outputs with these numbers."""
        if len(self._outputs) == 1:
            return [node] * len(numbers)
        outputs = [new_output_node(node, n, self._outputs[n].shape) for n in numbers]  # type: ignore[union-attr]
        siblings = Siblings()
        for output in outputs:
            output.siblings = siblings
        return outputs

    def _saved_tensors(self, node: Node) -> tuple[Tensor | None, ...]:
        if node.saved is None:
            raise RuntimeError(
                "saved_tensors have been freed by backward(); pass retain_graph=True"
            )
        if self.overwritten is not None:
            raise RuntimeError(self.overwritten)
        if process.last_write > node.time:
            check_saved(node, [node])
        tensors = [
            restored(value) if n is None else with_history(value, *self.histories(node, [n]))
            for value, n in zip(node.saved[:-1], self._saved_outputs, strict=True)
        ]
        return tuple([None if each is None else current(each, strict=False) for each in tensors])

    def vjp_all(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        ctx = self._ctx
        given = zeros_or_none(
            output_gradients(v, len(self._outputs), on_tensors), self._outputs, ctx
        )
        returned = self._call_backward(node, given)
        gradients = as_results(returned, len(self._inputs), f"function {self.node_name}")
        for position, (gradient, spec) in enumerate(zip(gradients, self._inputs, strict=True)):
            if gradient is not None and spec is None:
                raise RuntimeError(
                    f"function {self.node_name} returned a gradient different than None at "
                    f"position {position + 1}, but that input of forward was not a Tensor"
                )
        return [
            self._fitted(gradients[position], position, on_tensors) if is_wanted else None
            for position, is_wanted in zip(self._positions, wanted, strict=True)
        ]

    def _call_backward(self, node: Node, gradients: Sequence[Tensor | None]) -> Any:
        """Saved tensors are checked and unpacked only if `backward` reads them.

        Outputs that `ctx` holds have their history for this call alone, as that closes a cycle.
        """
        saved: list[tuple[Tensor | None, ...]] = []

        def read_saved() -> tuple[Tensor | None, ...]:
            if not saved:
                saved.append(self._saved_tensors(node))
            return saved[0]

        attributes, plain = vars(self._ctx), {}
        for name, number in self._kept_outputs.items():
            if thread.grad_depth != NO_GRAD and isinstance(value := attributes.get(name), Tensor):
                plain[name] = value
                attributes[name] = with_history(value, *self.histories(node, [number]))
        try:
            return self._ctx._holding(read_saved, self._backward, *gradients)
        finally:
            attributes.update(plain)

    def _fitted(self, gradient: Tensor | None, position: int, on_tensors: bool) -> Value:
        spec = self._inputs[position]
        if gradient is None or spec is None:
            return None
        gradient = current(gradient)
        if not _sums_to(gradient._shape, spec):
            raise RuntimeError(
                f"Function {self.node_name} returned an invalid gradient at index {position} - got "
                f"{list(gradient._shape)} but expected shape compatible with {list(spec.shape)}"
            )
        gradient = converted(gradient, spec.dtype)
        if gradient._shape != spec.shape:
            gradient = engine_ops.sum_to_shape(gradient, spec.shape)
        return held_gradient(gradient, on_tensors)


def _sums_to(shape: Shape, spec: Spec) -> bool:
    pairs = zip(reversed(shape), reversed(spec.shape), strict=False)
    return len(shape) >= len(spec.shape) and all(wanted in (1, got) for got, wanted in pairs)


def function_node(
    call: FunctionCall, args: Sequence[Any], edges: tuple[Edge | None, ...], tangents: Sequence[Any]
) -> tuple[Node, FunctionOp]:
    """`tangents` are those that the outputs will have."""
    op, saved = FunctionOp(call, args), []
    for source in call.saved:
        value = source.among(args, call.outputs)
        if source.output is not None:
            value = alias(value)  # the output itself would close a reference cycle
            set_tangent(value, tangents[source.output])
        elif value is not None:
            value._versioned()
        saved.append(value)
    kept = (*saved, None) if saved else ()
    shape = call.outputs[0]._shape if len(call.outputs) == 1 else ()
    return new_node(op, edges, pack_saved(kept) if process.packs_saved else kept, (), shape), op
