"""The names for how a tensor is arranged in memory."""

from __future__ import annotations

import enum

from wengert._core.shapes import Shape
from wengert._support import exports


class _Named(enum.Enum):
    def __repr__(self) -> str:
        return f"{exports.shown_name}.{self.name}"

    __str__ = __repr__


class layout(_Named):
    """How elements are stored. No tensor has one of the last two layouts, which are of blocks."""

    strided = "strided"
    sparse_coo = "sparse_coo"
    sparse_csr = "sparse_csr"
    sparse_csc = "sparse_csc"
    sparse_bsr = "sparse_bsr"
    sparse_bsc = "sparse_bsc"


class memory_format(_Named):
    """The order of a tensor's dimensions in memory."""

    contiguous_format = "contiguous_format"
    preserve_format = "preserve_format"
    channels_last = "channels_last"
    channels_last_3d = "channels_last_3d"


strided = layout.strided
sparse_coo = layout.sparse_coo
sparse_csr = layout.sparse_csr
sparse_csc = layout.sparse_csc
sparse_bsr = layout.sparse_bsr
sparse_bsc = layout.sparse_bsc
contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d

Format = memory_format | None
RANKS = {channels_last: 4, channels_last_3d: 5}


def order_in(wanted: memory_format, ndim: int) -> Shape:
    """The dimensions as `wanted` lays them out, from the outermost in."""
    if not isinstance(wanted, memory_format):
        raise TypeError(f"memory_format must be a wengert.memory_format, not {wanted!r}")
    if wanted is preserve_format:
        raise RuntimeError("preserve memory format is unsupported here; name a definite one")
    if wanted is contiguous_format:
        return tuple(range(ndim))
    if ndim != RANKS[wanted]:
        raise RuntimeError(f"required rank {RANKS[wanted]} tensor to use {wanted.name} format")
    return (0, *range(2, ndim), 1)


def order_of(strides: Shape) -> Shape:
    """The dimensions as these strides lay them out, from the outermost in."""
    return tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))


def strides_in(shape: Shape, order: Shape) -> Shape:
    """The strides that lay out the dimensions in `order`, without gaps."""
    strides, step = [0] * len(shape), 1
    for dim in reversed(order):
        strides[dim] = step
        step *= shape[dim] or 1
    return tuple(strides)
