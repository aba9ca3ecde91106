"""Products, and the systems of equations between tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import check_floating, check_same_dtype
from wengert._ops.linalg.solve import inv, solve
from wengert._ops.linalg.tensordot import chain_matmul, cross_along
from wengert._ops.shape.cat import cat
from wengert._ops.support.half import in_float32
from wengert._ops.support.registry import checked, require_tensor, shown_as
from wengert._prims.pointwise.complex import conj


@checked
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """As `wengert.diagonal`, but by default over the last two dimensions."""
    return A.diagonal(offset, dim1, dim2)


@checked
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The inner products of the vectors along `dim`, with `x` conjugated. The two broadcast."""
    check_floating("linalg.vecdot", x)
    check_same_dtype("linalg.vecdot", x, y, "x and y")
    if x.dtype is dtypes.float16:
        return in_float32(lambda a, b: vecdot(a, b, dim=dim), x, y)
    products: Tensor = conj(x) * y
    return products.sum(dim)


def _as_square(a: Tensor, count: int, name: str) -> Tensor:
    """The matrix whose rows run over the first `count` dims of `a`."""
    rows, columns = math.prod(a._shape[:count]), math.prod(a._shape[count:])
    if rows != columns:
        raise RuntimeError(
            f"Expected self to satisfy the requirement prod(self.shape[{name}:]) == "
            f"prod(self.shape[:{name}]), but got {columns} != {rows} for the shape {list(a._shape)}"
        )
    return a.reshape(rows, columns)


@checked
def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """The inverse for `tensordot` over `ind` dimensions. The first `ind` dimensions come last."""
    if ind <= 0:
        raise RuntimeError(f"Expected a strictly positive integer for 'ind', but got {ind}")
    return inv(_as_square(input, ind, "ind")).reshape(input._shape[ind:] + input._shape[:ind])


@checked
def tensorsolve(input: Tensor, other: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """The X with `tensordot(input, X, X.ndim) == other`, once `dims` of `input` are moved last."""
    if dims:
        input = input.movedim(tuple(dims), tuple(range(-len(dims), 0)))
    solution = solve(_as_square(input, other.ndim, "other.ndim"), other.flatten())
    return solution.reshape(input._shape[other.ndim :])


@checked
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the 3-vectors along `dim`. The other dimensions broadcast."""
    return cross_along(input, other, dim)


@checked
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of matrices, in an order that needs few operations. The ends may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"multi_dot(): expected at least 2 tensors but got {len(tensors)}")
    for position, tensor in enumerate(tensors):
        require_tensor(tensor, "multi_dot", "tensors")
        at_end = position in (0, len(tensors) - 1)
        if tensor.ndim != 2 and not (at_end and tensor.ndim == 1):
            ranks = "1D or 2D" if at_end else "2D"
            raise RuntimeError(
                f"multi_dot(): tensor {position} must be {ranks} but got {tensor.ndim}D"
            )
    first, *middle, last = tensors
    matrices = [first if first.ndim == 2 else first[None], *middle]
    matrices.append(last if last.ndim == 2 else last[:, None])
    for position, (a, b) in enumerate(itertools.pairwise(matrices)):
        check_same_dtype("multi_dot()", a, b, "all tensors")
        if a._shape[1] != b._shape[0]:
            raise RuntimeError(
                f"multi_dot(): tensors {position} and {position + 1} with shapes {list(a._shape)} "
                f"and {list(b._shape)} cannot be multiplied"
            )
    product = chain_matmul(*matrices).reshape(first._shape[:-1] + last._shape[1:])
    return shown_as(product, "ViewBackward0")


@checked
def vander(x: Tensor, N: int | None = None) -> Tensor:
    """The powers 0 to `N - 1` of each element, along a new last dimension. By default, square."""
    points = x if x.ndim else x[None]
    count = points._shape[-1] if N is None else N
    if count < 2:
        raise RuntimeError(f"linalg.vander: N must be greater than 1, but it is {count}.")
    powers = points[..., None].expand(*points._shape, count - 1).cumprod(-1)
    return cat([powers.new_ones((*points._shape, 1)), powers], -1)
