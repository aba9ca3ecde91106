"""Convolution and its two transposes, each a matrix product with patches.

Patches are made with the batch as their last dim, so that they are copied in long runs. They are
never saved, and eager kernels make them for a few samples at a time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from wengert._core.op import Op, Rule, Value
from wengert._core.shapes import Array
from wengert._prims.families import Bilinear, total
from wengert._prims.linalg.matmul import matmul
from wengert._prims.nn.patches import Sliding, overlap_add, patches
from wengert._prims.shape.copies import contiguous
from wengert._prims.shape.views import permute, reshape, swap_last

_PATCH_BYTES = 4 << 20
# With fewer samples as the last dim, NumPy's loops are too short. One at a time is faster.
_FEW_SAMPLES = 8


def _batch_last(x: Value) -> Value:
    return permute(x, (*range(1, x.ndim), 0))


def _batch_first(x: Value) -> Value:
    return permute(x, (x.ndim - 1, *range(x.ndim - 1)))


def _grouped(x: Value, groups: int, width: int) -> Value:
    """A matrix for each group, whose rows end with x's last `width` dims."""
    split = x.ndim - width
    return reshape(x, (groups, math.prod(x.shape[:split]) // groups, math.prod(x.shape[split:])))


def _columns(x: Value, sliding: Sliding, groups: int) -> Value:
    return _grouped(patches(_batch_last(x), sliding.with_last(x.shape[0])), groups, 1)


def _rows(y: Value, groups: int) -> Value:
    return _grouped(_batch_last(y), groups, y.ndim - 1)


def _convolve(x: Value, weight: Value, sliding: Sliding, groups: int) -> Value:
    product = matmul(_grouped(weight, groups, weight.ndim - 1), _columns(x, sliding, groups))
    return _batch_first(reshape(product, (weight.shape[0], *sliding.places, x.shape[0])))


def _spread(y: Value, weight: Value, sliding: Sliding, groups: int) -> Value:
    product = matmul(swap_last(_grouped(weight, groups, weight.ndim - 1)), _rows(y, groups))
    shape = (weight.shape[1] * groups, math.prod(sliding.kernel), product.shape[-1])
    return _batch_first(overlap_add(reshape(product, shape), sliding.with_last(y.shape[0])))


def _correlate(x: Value, y: Value, sliding: Sliding, groups: int) -> Value:
    # BLAS is quicker with the patches on the left, as they mostly have more rows.
    product = swap_last(matmul(_columns(x, sliding, groups), swap_last(_rows(y, groups))))
    product = contiguous(product)
    return reshape(product, (y.shape[1], x.shape[1] // groups, *sliding.kernel))


def _chunks(x: Array, sliding: Sliding) -> Iterator[slice]:
    """`x` is the convolution's input."""
    sample_bytes = x.itemsize * x.shape[1] * math.prod(sliding.kernel + sliding.places)
    step = min(len(x), _PATCH_BYTES // max(sample_bytes, 1))
    step = 1 if step < _FEW_SAMPLES else -(-len(x) // -(-len(x) // step))  # of equal sizes
    return (slice(start, start + step) for start in range(0, max(len(x), 1), step))


def _convolve_in_chunks(x: Array, weight: Array, sliding: Sliding, groups: int) -> Array:
    y = np.empty((len(x), len(weight), *sliding.places), x.dtype)
    for chunk in _chunks(x, sliding):
        y[chunk] = _convolve(x[chunk], weight, sliding, groups)
    return y


def _spread_in_chunks(y: Array, weight: Array, sliding: Sliding, groups: int) -> Array:
    x = np.empty((len(y), weight.shape[1] * groups, *sliding.size), y.dtype)
    for chunk in _chunks(x, sliding):
        x[chunk] = _spread(y[chunk], weight, sliding, groups)
    return x


def _correlate_in_chunks(x: Array, y: Array, sliding: Sliding, groups: int) -> Value:
    return total(_correlate(x[chunk], y[chunk], sliding, groups) for chunk in _chunks(x, sliding))


def _declared(name: str, kernel: Rule, formula: Rule, **rules: Rule) -> Op:
    return Bilinear(
        name,
        kernel,
        params=("sliding", "groups"),
        rest=None,
        node_name="ConvolutionBackward0",
        decompose=lambda *values: contiguous(formula(*values)),
        **rules,
    )


# x is (batch, channels, *size), y (batch, filters, *places), weight (filters, channels, *kernel).
# A filter sees the channels of its own group only.
convolve: Op = _declared(
    "convolve",
    _convolve_in_chunks,
    _convolve,
    x=lambda v, weight, sliding, groups: spread(v, weight, sliding, groups),
    weight=lambda v, x, sliding, groups: correlate(x, v, sliding, groups),
)

spread: Op = _declared(
    "convolve_transposed",
    _spread_in_chunks,
    _spread,
    y=lambda v, weight, sliding, groups: convolve(v, weight, sliding, groups),
    weight=lambda v, y, sliding, groups: correlate(v, y, sliding, groups),
)

correlate: Op = _declared(
    "correlate",
    _correlate_in_chunks,
    _correlate,
    x=lambda v, y, sliding, groups: spread(y, v, sliding, groups),
    y=lambda v, x, sliding, groups: convolve(x, v, sliding, groups),
)
