"""A large layer in eager mode as one node, with one native kernel for each direction."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core.copy_on_write import lazy_copy
from wengert._core.eager_kernels import LARGE, kernel_for
from wengert._core.engine_ops import engine_ops
from wengert._core.grad_mode import enable_grad, is_grad_enabled
from wengert._core.node import Node, edge_of, new_node, set_history
from wengert._core.op import Op, Value
from wengert._core.state import process, thread
from wengert._core.sweep import with_history
from wengert._core.tensor import Tensor, alias, wrap
from wengert._core.torch_function import is_overridden
from wengert.autograd._engine import grad
from wengert.autograd._multi_output import new_output_node

# From tensors or None, and then options, to tensors. It changes none of them.
Layer = Callable[..., Sequence[Tensor]]


def fused(
    layer: Layer, name: str, operands: Sequence[Any], weights: Sequence[Any], *options: Any
) -> Sequence[Tensor]:
    """`layer([*operands, *weights], *options)`, as one node of this name if it is large enough.

    The first operand tells its size. Until the backward pass, operands may be overwritten, and
    weights may not.
    """
    given = [*operands, *weights]
    if can_fuse(given):
        for x in given:
            if x is not None and x._view is not None:
                x._view.sync(x)
        edges = tuple([None if x is None or thread.grad_depth else edge_of(x) for x in given])
        tracked = tuple([edge is not None for edge in edges])
        values = [None if x is None else x._memory() for x in given]
        kernel = kernel_for(layer, values, (tracked, *options), engine_ops.build_layer)
        if kernel is not None and (arrays := kernel([x for x in values if x is not None])):
            results = list(map(wrap, arrays[: len(kernel.shapes)]))
            for result in results if thread.inferring else ():
                result._versioned().inference = True
            if any(tracked):
                saved = (*map(_kept, operands), *weights, *arrays[len(results) :], None)
                node = new_node(_FusedOp(name, layer, options, kernel), edges, saved, (), ())
                _give_history(results, node)
            return results
    return layer(given, *options)


def can_fuse(given: list[Any]) -> bool:
    """Transforms, observers, hooks and overrides all need the single ops."""
    if thread.levels or thread.observers or thread.saving_hooks or process.dual_level is not None:
        return False
    if given[0]._numel <= LARGE:
        return False
    tensors = [x for x in given if x is not None]
    if not all(isinstance(x, Tensor) and x._level is None for x in tensors):
        return False
    is_inference = any(x._writes is not None and x._writes.inference for x in tensors)
    return not is_overridden(tensors) and not (is_inference and is_grad_enabled())


def _kept(x: Tensor | None) -> Tensor | None:
    if x is None:
        return None
    base = x if x._view is None else x._view.base
    if base._requires_grad and base._node is None:  # an optimizer writes to it without notice
        return wrap(np.array(x._memory(), order="K"))
    return lazy_copy(x)


def _give_history(results: list[Tensor], node: Node) -> None:
    if len(results) == 1:
        node.shape = results[0]._shape
    for number, result in enumerate(results):
        own = node if len(results) == 1 else new_output_node(node, number, result._shape)
        set_history(result, own)


@functools.cache
def _op_name(node_name: str) -> str:
    """As the explainer shows it: NativeLayerNormBackward0 becomes layer_norm."""
    words = re.findall("[A-Z][a-z]*", re.sub("Native|Flash|ForCpu", "", node_name))
    return "_".join(words[:-1]).lower()


class _FusedOp(Op):
    """The op of one layer's node. That saves the layer's tensors, and then the residuals."""

    irregular = differentiable = True
    input_names = param_names = rules = ()
    rest = None

    def __init__(self, name: str, layer: Layer, options: tuple[Any, ...], kernel: Any) -> None:
        self.name, self.node_name, self._variants = _op_name(name), name, {}
        self._layer, self._options, self._kernel = layer, options, kernel

    def output_count(self, node: Node) -> int:
        return len(self._kernel.shapes)

    def saved_role(self, position: int) -> str:
        return "its weight"

    def vjp_all(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        assert node.saved is not None
        count, parts = len(node.edges), v.parts if self.output_count(node) > 1 else {0: v}
        given, found = node.saved[:count], None
        if not on_tensors:
            arrays = [x._memory() for x in given if x is not None]
            found = self._kernel.backward(arrays, parts, node.saved[count:-1])
        if found is None:
            found = self._by_single_ops(node, given, parts, on_tensors)
        gradients = iter(found)
        return [None if edge is None else next(gradients) for edge in node.edges]

    def _by_single_ops(
        self, node: Node, given: Sequence[Any], parts: dict[int, Value], on_tensors: bool
    ) -> list[Value]:
        """The layer runs again, so that its gradients can be differentiated or observed."""
        tensors, inputs = list(given), []
        for position, (x, edge) in enumerate(zip(given, node.edges, strict=True)):
            if edge is not None:
                twin = new_node(engine_ops.alias_op, (edge,), (), (), x._shape)
                tensors[position] = with_history(x, twin)
                inputs.append(tensors[position])
            elif x is not None:
                tensors[position] = alias(x)
        with enable_grad():
            results = self._layer(tensors, *self._options)
        seeds = [x if on_tensors else wrap(np.asarray(x)) for x in parts.values()]
        outputs = [results[number] for number in parts]
        found = grad(outputs, inputs, seeds, create_graph=is_grad_enabled(), allow_unused=True)
        return [x if x is None or on_tensors else x._memory() for x in found]
