"""Nodes that run the user's code in a sweep, and so give all their inputs' gradients at once."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from wengert._core.engine_ops import SparseCotangent, engine_ops
from wengert._core.hooks import RemovableHandle, add_hook
from wengert._core.levels import current
from wengert._core.node import Gradients, Node, new_node
from wengert._core.op import Op, Value
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Shape
from wengert._core.sweep import (
    check_hook_result,
    check_saved,
    held_gradient,
    rule_values,
    shape_of,
    shown_gradient,
)
from wengert._core.tensor import Tensor


class OutputCotangents:
    """The gradient of a node with several outputs: one for each output that has been reached."""

    shape = ()

    def __init__(self, parts: dict[int, Value]) -> None:
        self.parts = parts

    def __add__(self, other: OutputCotangents) -> OutputCotangents:
        parts = dict(self.parts)
        for number, part in other.parts.items():
            parts[number] = parts[number] + part if number in parts else part
        return OutputCotangents(parts)


_output_op = Op(
    "output",
    lambda x, number: x,
    params=("number",),
    is_output_node=True,
    is_identity=True,
    x=lambda v, number: OutputCotangents({number: v}),
)
engine_ops.alias_op = Op("alias", lambda x: x, is_identity=True, x=lambda v: v)


def new_output_node(multi_output: Node, number: int, shape: Shape) -> Node:
    """The history of one output of `multi_output`."""
    output = new_node(
        _output_op.shown_as(multi_output.op.node_name), (multi_output,), (), (number,), shape
    )
    output.site = multi_output.site
    return output


def output_gradients(v: Value, count: int, on_tensors: bool) -> Gradients:
    parts = v.parts if isinstance(v, OutputCotangents) else {} if v is None else {0: v}
    return tuple(
        [shown_gradient(parts[n], on_tensors) if n in parts else None for n in range(count)]
    )


class _NodeHooks:
    """Stands as `vjp_all` in a node's own copy of its op."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.before: dict[int, Callable[..., Gradients | None]] = {}
        self.after: dict[int, Callable[..., Gradients | None]] = {}

    def __call__(self, node: Node, v: Value, wanted: list[bool], on_tensors: bool) -> list[Value]:
        outputs = output_gradients(v, self.op.output_count(node), on_tensors)
        for hook in list(self.before.values()):
            outputs = replaced(outputs, hook(outputs))
        held = {n: held_gradient(g, on_tensors) for n, g in enumerate(outputs) if g is not None}
        if not held:
            return [None] * len(wanted)
        v = OutputCotangents(held) if type(v) is OutputCotangents else held[0]
        parts = _input_gradients(self.op, node, v, wanted, on_tensors)
        inputs = tuple([None if p is None else shown_gradient(p, on_tensors) for p in parts])
        for hook in list(self.after.values()):
            inputs = replaced(inputs, hook(inputs, outputs))
        return [None if g is None else held_gradient(g, on_tensors) for g in inputs]


def _input_gradients(
    op: Op, node: Node, v: Value, wanted: list[bool], on_tensors: bool
) -> Sequence[Value]:
    if op.vjp_all is not None:
        return op.vjp_all(node, v, wanted, on_tensors)
    values, parts = rule_values(node, on_tensors), []
    for position, edge in enumerate(node.edges):
        part = None
        if wanted[position]:
            shape = shape_of(edge)
            vector = engine_ops.copy(v) if op.consumes_vector else v
            part = op.vjps[position](vector, values, position, shape)
            if type(part) is SparseCotangent:
                part = part.add(engine_ops.zeros(part.value, shape), part.value)
            part = part if part.shape == shape else engine_ops.sum_to_shape(part, shape)
        parts.append(part)
    return parts


def _call_node(node: Node, grad_outputs: Gradients) -> Any:
    cannot_replay("it calls a grad_fn")
    op = node.op.vjp_all.op if isinstance(node.op.vjp_all, _NodeHooks) else node.op
    count = op.output_count(node)
    if len(grad_outputs) != count:
        raise TypeError(f"expected {count} arguments, got {len(grad_outputs)} instead")
    if not all(each is None or isinstance(each, Tensor) for each in grad_outputs):
        raise TypeError(f"{op.node_name} takes a Tensor or None for each output")
    check_saved(node, [node])
    given = enumerate(grad_outputs)
    held = {n: held_gradient(current(g), True) for n, g in given if g is not None}
    parts: Sequence[Value] = [None] * len(node.edges)
    if held:
        v = OutputCotangents(held) if count > 1 else held[0]
        parts = _input_gradients(op, node, v, [edge is not None for edge in node.edges], True)
    inputs = tuple([None if part is None else shown_gradient(part, True) for part in parts])
    return inputs[0] if len(inputs) == 1 else inputs


def replaced(old: Gradients, new: object) -> Gradients:
    if new is None:
        return old
    if not isinstance(new, tuple) or len(new) != len(old):
        raise RuntimeError(f"a node's hook must return None or a tuple of {len(old)} gradients")
    for given, returned in zip(old, new, strict=True):
        if returned is not None:
            if not isinstance(given, Tensor):
                raise RuntimeError("a hook can't replace a None gradient with a non-None value")
            check_hook_result(returned, given)
    return new


def _hook_node(node: Node, hook: Callable[..., Any], before: bool) -> RemovableHandle:
    hooks = node.op.vjp_all
    if not isinstance(hooks, _NodeHooks):
        hooks, op = _NodeHooks(node.op), copy.copy(node.op)
        vars(op).update(vjp_all=hooks, irregular=True, sparse_vjp=lambda sparse, *params: None)
        op.runs_without_gradient = False
        node.op = op
        node.hooked()  # so that the sweep delivers what is complete first
    return add_hook(hooks.before if before else hooks.after, hook)


engine_ops.hook_node = _hook_node
Node._call = _call_node
