"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.shapes import wrap_dim
from wengert._core.tensor import Tensor
from wengert._ops.linalg import norms
from wengert._ops.linalg.common import check_floating, check_matrix, check_rank, check_square
from wengert._ops.linalg.solve import inv_ex
from wengert._ops.linalg.svd import svdvals
from wengert._ops.support.registry import checked

Dims = int | Sequence[int] | None
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


@checked
def vector_norm(
    input: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """`sum(abs(input) ** ord) ** (1 / ord)` over `dim`, or its limit where `ord` is infinite.

    With an `ord` of 0, it counts the elements that are not zero.
    """
    if isinstance(ord, str):
        raise TypeError("vector_norm(): argument 'ord' must be a number, not str")
    return norms.vector_norm(input, ord, dim, keepdim, dtype, "linalg.vector_norm")


@checked
def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """A norm of the matrices whose rows and columns run along the two dimensions `dim`.

    "fro" is the Euclidean norm of the elements, and "nuc" the sum of the singular values. The
    orders 2, 1 and inf are the largest singular value, absolute column sum and absolute row sum;
    their negatives are the smallest.
    """
    caller = "linalg.matrix_norm"
    check_rank(caller, input)
    check_floating(caller, input)
    if not isinstance(dim, Sequence) or len(dim) != 2:
        raise RuntimeError(f"{caller}: dim must be a 2-tuple. Got {dim}")
    dims = tuple(wrap_dim(each, input.ndim) for each in dim)
    if dims[0] == dims[1]:
        raise RuntimeError(f"{caller}: dims must be different. Got {tuple(dim)}")
    if ord not in _MATRIX_ORDERS:
        raise RuntimeError(f"{caller}: Order {ord} not supported.")
    if ord == "fro":
        return norms.vector_norm(input, 2, dims, keepdim, dtype, caller)

    matrices = input.movedim(dims, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(norms.in_norm_dtype(matrices, dtype, caller))
    else:
        sizes = norms.vector_norm(matrices, 1, -2 if ord in (1, -1) else -1, False, dtype, caller)
    if isinstance(ord, str) or (ord > 0 and not sizes._shape[-1]):
        result = sizes.sum(-1)
    else:
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    return result.unsqueeze(min(dims)).unsqueeze(max(dims)) if keepdim else result


@checked
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """`vector_norm` over one dimension, or `matrix_norm` over two.

    With neither `ord` nor `dim`, it is the Euclidean norm of all elements.
    """
    if dim is None:
        if ord is not None and input.ndim not in (1, 2):
            raise RuntimeError(
                "linalg.norm: If dim is not specified but ord is, the input must be 1D or 2D. "
                f"Got {input.ndim}D."
            )
        dims = tuple(range(input.ndim))
    else:
        dims = tuple(dim) if isinstance(dim, Sequence) else (dim,)
        if len(dims) not in (1, 2):
            raise RuntimeError(
                f"linalg.norm: If dim is specified, it must be of length 1 or 2. Got {list(dims)}"
            )
    if isinstance(ord, str) or (ord is not None and len(dims) == 2):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dims, keepdim, dtype=dtype)


@checked
def cond(input: Tensor, p: float | str | None = None) -> Tensor:
    """The condition number in one of the orders of `matrix_norm`; by default, in order 2.

    Orders other than 2 and -2 need a square matrix.
    """
    check_matrix("linalg.cond", input)
    if p is not None and p not in _MATRIX_ORDERS:
        raise RuntimeError(f"linalg.cond got an invalid norm type: {p}")
    if p is None or p in (2, -2):
        values = svdvals(input)
        if not values._shape[-1]:
            return values.sum(-1)
        largest, smallest = values[..., 0], values[..., -1]
        return smallest / largest if p == -2 else largest / smallest
    check_square(f"linalg.cond(ord={p})", input)
    if not input._shape[-1]:
        return matrix_norm(input)
    inverse, info = inv_ex(input)
    singular = info != 0
    # The SVD behind "nuc" would refuse what stands for a singular matrix's inverse.
    inverse = inverse.masked_fill(singular[..., None, None], 0)
    product = matrix_norm(input, p) * matrix_norm(inverse, p)
    return product.masked_fill(singular | product.isnan(), math.inf)
