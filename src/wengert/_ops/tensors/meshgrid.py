"""Tensors that lay others out side by side: grids, tuples and blocks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from wengert._core.tensor import Tensor, from_python
from wengert._ops.shape.cat import cat, stack
from wengert._ops.shape.flip_repeat import constant_pad_nd
from wengert._ops.shape.reshape import atleast_2d, tensors_of
from wengert._ops.support.registry import checked, shown_as
from wengert._ops.tensors.creation import zeros

__all__ = ["block_diag", "cartesian_prod", "combinations", "meshgrid"]


@checked
def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """Views of the vectors, each running along its own dimension of one grid.

    With `indexing` "ij", the default, vector i has dimension i. "xy" swaps the first two.
    """
    lines = tensors_of(tensors, "meshgrid")
    if not lines:
        raise RuntimeError("meshgrid expects a non-empty TensorList")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'meshgrid: indexing must be one of "xy" or "ij", not {indexing!r}')
    for line in lines:
        if line.ndim > 1:
            raise RuntimeError(
                f"meshgrid: Expected 0D or 1D tensors, not shape {list(line._shape)}"
            )
        if line.dtype is not lines[0].dtype:
            raise RuntimeError(
                f"meshgrid expects all tensors to have the same dtype, but got {lines[0].dtype} "
                f"and {line.dtype}"
            )
    dims = list(range(len(lines)))
    if indexing == "xy":
        dims[:2] = dims[1::-1]
    shape = [lines[dim]._numel for dim in dims]
    return tuple(
        line.reshape(line._numel, *[1] * (len(dims) - dim - 1)).expand(shape)
        for line, dim in zip(lines, dims, strict=True)
    )


def _require_vector(x: Tensor) -> None:
    if x.ndim != 1:
        raise RuntimeError(f"Expect a 1D vector, but got shape {list(x._shape)}")


@checked
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element of every vector. A single vector is left as it is."""
    for x in tensors_of([tensors], "cartesian_prod"):
        _require_vector(x)
    if len(tensors) == 1:
        return tensors[0]
    return shown_as(stack(meshgrid(*tensors), -1).flatten(0, -2), "StackBackward0")


@checked
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` of a vector's elements, in their order."""
    _require_vector(input)
    if r < 0:
        raise RuntimeError(f"Expect a non-negative number, but got {r}")
    if not r:
        return input.new_zeros(0)
    if r == 2:
        table = np.stack(
            np.triu_indices(len(input), 0 if with_replacement else 1), 1, dtype=np.int64
        )
    else:
        choose = (
            itertools.combinations_with_replacement if with_replacement else itertools.combinations
        )
        table = np.fromiter(itertools.chain.from_iterable(choose(range(len(input)), r)), np.int64)
    return input[from_python(table.reshape(-1, r))]


@checked
def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with these along its diagonal, and zeros elsewhere. A vector is one row."""
    if not tensors:
        return zeros(1, 0)
    blocks = atleast_2d(tensors)
    for position, block in enumerate(blocks):
        if block.ndim > 2:
            raise RuntimeError(
                f"block_diag: Input tensors must have 2 or fewer dimensions, but input {position} "
                f"has shape {list(block._shape)}"
            )
    edges = list(itertools.accumulate([block._shape[1] for block in blocks], initial=0))
    bands = [
        constant_pad_nd(block, (left, edges[-1] - right))
        for block, (left, right) in zip(blocks, itertools.pairwise(edges), strict=True)
    ]
    return shown_as(cat(bands), "BlockDiagBackward0")
