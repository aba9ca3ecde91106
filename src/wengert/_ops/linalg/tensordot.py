"""Products of tensors other than the matrix product."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from wengert._core import dtypes
from wengert._core.shapes import as_ints, broadcast, padded, wrap_dim, wrap_dims
from wengert._core.tensor import Tensor
from wengert._ops.linalg.einsum_plan import contract, plan_for
from wengert._ops.shape.cat import stack
from wengert._ops.shape.split import sizes_in
from wengert._ops.support.half import in_float32
from wengert._ops.support.registry import checked, function_and_method, shown_as

__all__ = ["chain_matmul", "cross", "inner", "kron", "tensordot"]


def _require_one_dtype(a: Tensor, b: Tensor, name: str) -> None:
    if a.dtype is not b.dtype:
        raise RuntimeError(
            f"{name}(): both inputs should have same dtype, but got {a.dtype} and {b.dtype}"
        )


def _paired_dims(a: Tensor, b: Tensor, dims: Any) -> tuple[Sequence[int], Sequence[int]]:
    if isinstance(dims, Tensor):
        dims = sizes_in(dims.reshape(()) if dims._numel == 1 else dims)
    if isinstance(dims, Sequence):
        if len(dims) != 2 or len(left := as_ints([dims[0]])) != len(right := as_ints([dims[1]])):
            raise RuntimeError(f"tensordot(): both dimension lists should have same length: {dims}")
        return wrap_dims(left, a.ndim), wrap_dims(right, b.ndim)
    if not 0 <= operator.index(dims) <= min(a.ndim, b.ndim):
        raise RuntimeError(
            f"tensordot expects dims >= 0 and no more than either input has, but got dims={dims} "
            f"for shapes {list(a._shape)} and {list(b._shape)}"
        )
    return range(a.ndim - dims, a.ndim), range(dims)


@checked
def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] | Tensor = 2) -> Tensor:
    """Sum products over the last `dims` dimensions of `a` and the first of `b`.

    Two lists instead name the dimensions of each. The result has a's others, and then b's.
    """
    _require_one_dtype(a, b, "tensordot")
    left, right = _paired_dims(a, b, dims)
    partner = dict(zip(right, left, strict=True))
    for second, first in partner.items():
        if 1 not in (sizes := (a._shape[first], b._shape[second])) and sizes[0] != sizes[1]:
            raise RuntimeError(
                f"contracted dimensions need to match, but dim {first} of shape {list(a._shape)} "
                f"and dim {second} of shape {list(b._shape)} do not"
            )
    labels = tuple(range(a.ndim)), tuple(partner.get(dim, a.ndim + dim) for dim in range(b.ndim))
    output = tuple(label for label in labels[0] + labels[1] if label not in left)
    return contract(plan_for(labels, output, (a._shape, b._shape)), (a, b), "tensordot")


@function_and_method
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last dimension of both. With a 0-d tensor, the plain product."""
    if not (input.ndim and other.ndim):
        return input * other
    if input._shape[-1] != other._shape[-1]:
        raise RuntimeError(
            "inner() the last dimension must match on both input tensors but got shapes "
            f"{list(input._shape)} and {list(other._shape)}"
        )
    return tensordot(input, other, ([-1], [-1]))


@checked
def chain_matmul(*matrices: Tensor) -> Tensor:
    """The product of the matrices, in an order that needs few operations."""
    shapes = tuple(matrix._shape for matrix in matrices)
    if (
        not shapes
        or any(len(shape) != 2 for shape in shapes)
        or any(a[1] != b[0] for a, b in itertools.pairwise(shapes))
    ):
        raise RuntimeError(
            "chain_matmul(): expected matrices that can be multiplied, not shapes "
            f"{list(map(list, shapes))}"
        )
    if len(matrices) == 1:
        return matrices[0].clone()
    labels = tuple((n, n + 1) for n in range(len(shapes)))
    return contract(plan_for(labels, (0, len(shapes)), shapes), matrices, "chain_matmul")


@function_and_method
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a block for each element of `input`, which is that times `other`."""
    rank = max(input.ndim, other.ndim)
    left, right = padded(input._shape, rank), padded(other._shape, rank)
    blocks = input.reshape([n for size in left for n in (size, 1)])
    product = blocks * other.reshape([n for size in right for n in (1, size)])
    merged = product.contiguous().reshape(list(map(operator.mul, left, right)))
    return shown_as(merged, "UnsafeViewBackward0")


def cross_along(a: Tensor, b: Tensor, dim: int) -> Tensor:
    _require_one_dtype(a, b, "cross")
    if a.dtype is dtypes.float16:
        return in_float32(cross_along, a, b, dim)
    shapes = f"shapes {list(a._shape)} and {list(b._shape)}"
    if a.ndim != b.ndim:
        raise RuntimeError(f"cross: inputs must have the same number of dimensions, not {shapes}")
    dim = wrap_dim(dim, a.ndim)
    if not a.ndim or a._shape[dim] != 3 or b._shape[dim] != 3:
        raise RuntimeError(f"cross: inputs dimension {dim} must have length 3, but got {shapes}")
    broadcast(a._shape, b._shape)
    (ax, ay, az), (bx, by, bz) = a.unbind(dim), b.unbind(dim)
    result = stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim)
    return shown_as(result, "LinalgCrossBackward0")


@function_and_method
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of the 3-vectors along `dim`: by default, the first one of size 3."""
    if dim is None and 3 not in input._shape:
        raise RuntimeError(f"no dimension of size 3 in input of shape {list(input._shape)}")
    return cross_along(input, other, input._shape.index(3) if dim is None else dim)
