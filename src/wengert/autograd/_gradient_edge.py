"""Places in the graph, which `backward` and `grad` take in place of tensors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wengert._core.dtypes import dtype, get_default_dtype
from wengert._core.levels import current
from wengert._core.node import AccumulateGrad, Node, output_number, set_history, shown_edge
from wengert._core.recorder import cannot_replay
from wengert._core.tensor import Tensor, wrap


class GradientEdge(NamedTuple):
    """Where a tensor's gradient enters the graph. It does not keep the tensor's values alive."""

    node: Node | AccumulateGrad
    output_nr: int
    ownership_token: Tensor | None = None  # has the tensor's history, shape and dtype


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """The edge of `tensor` as it is now. Later writes to the tensor do not move it."""
    cannot_replay("it takes a gradient edge")
    if not tensor.requires_grad:
        raise RuntimeError(
            "It is not possible to get the gradient edge for a Tensor that does not require "
            "gradients"
        )
    node = current(tensor)._node
    token = None if node is None else _without_values(node, tensor.dtype)
    return GradientEdge(shown_edge(node or tensor), output_number(node), token)


def _without_values(node: Node, kind: dtype) -> Tensor:
    tensor = wrap(np.broadcast_to(np.zeros((), kind._numpy), node.shape))
    set_history(tensor, node)
    vars(tensor)["_stands_for_edge"] = True
    return tensor


def stands_for_edge(tensor: Tensor) -> bool:
    return hasattr(tensor, "_stands_for_edge")


def tensor_at(edge: GradientEdge, is_output: bool) -> Tensor:
    """A tensor whose gradient is the one at `edge`."""
    if isinstance(edge.node, AccumulateGrad):
        return edge.node.variable
    if edge.ownership_token is not None:
        return edge.ownership_token
    # A node knows neither its dtype, which a seed needs, nor the nodes of its several outputs.
    if is_output or edge.node.op.output_count(edge.node) > 1:
        raise RuntimeError(f"make this edge of {edge.node.name()} with get_gradient_edge(tensor)")
    return _without_values(edge.node, get_default_dtype())
