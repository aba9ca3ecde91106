"""A graph reduced to all that its Jacobian's pattern depends on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._core.node import Edge, Node
from wengert._core.op import Op
from wengert._core.shapes import Array, Shape
from wengert._core.state import thread
from wengert._core.sweep import rule_values, shape_of
from wengert._core.tensor import Tensor, from_python
from wengert._prims.families import Linear
from wengert._prims.linalg import matmul

PRODUCTS = (matmul.matmul, matmul.matrix_vector, matmul.dot, matmul.linear)


def identity(op: Op) -> tuple[str, Any]:
    """The same for all the `grad_fn` names that an op is shown under."""
    return op.name, op.kernel


_PRODUCTS = {identity(op) for op in PRODUCTS}


class Known:
    """An array that is compared by its values."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and np.array_equal(self.array, other.array)


class Step(NamedTuple):
    """One node. Steps are numbered from 1, and 0 stands for the vector of parameters."""

    op: Op | None  # None if the user's code has a hand in the derivative
    params: tuple[Any, ...]
    shape: Shape
    # For each input: the step that made it, unless it is constant; its shape, if that is known;
    # and for a constant, its values if they are indices, or where it is nonzero if it is a factor.
    sources: tuple[int | None, ...]
    shapes: tuple[Shape | None, ...]
    known: tuple[Known | None, ...]


def is_opaque(node: Node) -> bool:
    """Whether a custom Function or a hook takes part in its gradient."""
    return node.op.vjp_all is not None or bool(node.grad_hooks and node.grad_hooks.hooks)


def _indices(value: Tensor) -> Known:
    array = value._memory().copy()
    if thread.recorder is not None:
        bool((value == from_python(array)).all())  # a branch, which each replay checks
    return Known(array)


def _nonzeros(value: Tensor) -> Known | None:
    mask = value._memory() != 0
    if mask.all():
        return None
    if thread.recorder is not None:
        bool(((value == 0) | from_python(mask)).all())  # likewise
    return Known(mask)


def _known(node: Node, sources: Sequence[int | None]) -> list[Known | None]:
    known: list[Known | None] = [None] * len(sources)
    is_product = identity(node.op) in _PRODUCTS
    if node.saved and None in sources and (is_product or isinstance(node.op, Linear)):
        for position, value in enumerate(rule_values(node, True)[: len(sources)]):
            if sources[position] is None and isinstance(value, Tensor):
                if is_product:
                    known[position] = _nonzeros(value)
                elif not value.dtype._differentiable:
                    known[position] = _indices(value)
    return known


def describe(x: Tensor, nodes: Sequence[Node]) -> list[Step]:
    """The steps from the leaf `x`, for the nodes of a sweep to it.

    Where a step holds a tensor's values, a compiled caller replays only while they hold.
    """
    numbers: dict[Edge | None, int] = {x: 0}
    steps = []
    for node in reversed(nodes):
        sources = tuple(map(numbers.get, node.edges))
        shapes = tuple(None if edge is None else shape_of(edge) for edge in node.edges)
        if is_opaque(node):
            steps.append(Step(None, (), node.shape, sources, (), ()))
        else:
            known = tuple(_known(node, sources))
            steps.append(Step(node.op, node.params, node.shape, sources, shapes, known))
        numbers[node] = len(steps)
    return steps
