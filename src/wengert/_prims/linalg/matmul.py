"""Matrix products. The vector forms and `linear` are primitives only for eager speed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Rule, Value, unchanged
from wengert._core.shapes import Array
from wengert._prims.families import Bilinear, aligned, total
from wengert._prims.reduce.reductions import sum_over
from wengert._prims.shape.views import reshape, swap_last


def _batch_matmul(call: Rule, batched: Sequence[bool], a: Value, b: Value) -> Value:
    if not batched[1] and b.ndim == 2:  # one product, which rounds as a plain batch of rows does
        rows = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
        return reshape(call(rows, b), (*a.shape[:-1], b.shape[1]))
    if not batched[0] and a.ndim == 2 and b.shape[-1] == 1:  # likewise, for a batch of columns
        rows = reshape(b, (math.prod(b.shape[:-2]), b.shape[-2]))
        return reshape(call(rows, swap_last(a)), (*b.shape[:-2], a.shape[0], 1))
    return call(*aligned((a, b), batched, core=2))


# Up to this many results, `dot` is the quicker call. Beyond, it is slowed by clearing them first.
_FEW_RESULTS = 1 << 14


def _matmul(a: Array, b: Array) -> Any:
    if a.ndim == 2 == b.ndim:
        if len(b) > 1:
            if len(a) * b.shape[1] <= _FEW_RESULTS:
                return a.dot(b)
        # `matmul` calls no BLAS for an outer product; `dot` takes a lone 0 times inf for 0.
        elif a.size > 1 and b.size > 1:
            return a.dot(b)
    return np.matmul(a, b, order="C")


# Both inputs have two dims or more, and the leading ones broadcast.
matmul: Op = Bilinear(
    "matmul",
    _matmul,
    symbol="@",
    node_name="MmBackward0",
    batch=_batch_matmul,
    a=lambda v, b: matmul(v, swap_last(b)),
    b=lambda v, a: matmul(swap_last(a), v),
)

matrix_vector: Op = Bilinear(
    "matrix_vector",
    np.matmul,
    symbol="@",
    node_name="MvBackward0",
    decompose=lambda a, b: reshape(matmul(a, b[:, None]), (a.shape[0],)),
    a=lambda v, b: v[:, None] * b,
    b=lambda v, a: matrix_vector(swap_last(a), v),
)

dot = Bilinear(
    "dot",
    np.matmul,
    symbol="@",
    decompose=lambda a, b: sum_over(a * b, (0,), False),
    a=lambda v, b: v * b,
    b=lambda v, a: v * a,
)


def _linear(bias: Array, x: Array, weight: Array) -> Array:
    result: Array = _matmul(x, weight.T)
    result += bias
    return result


def _linear_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    pairs = (tangents[1], args[2]), (args[1], tangents[2])
    terms = [matmul(x, swap_last(w)) for x, w in pairs if x is not None and w is not None]
    return total(terms if tangents[0] is None else [*terms, tangents[0]])


# x and weight are matrices. bias is a vector, and comes first, as in PyTorch's node.
linear = Op(
    "linear",
    _linear,
    node_name="AddmmBackward0",
    jvp=_linear_jvp,
    decompose=lambda bias, x, weight: matmul(x, swap_last(weight)) + bias,
    bias=unchanged,
    x=lambda v, weight: matmul(v, weight),
    weight=lambda v, x: matmul(swap_last(v), x),
)
