"""Products of vectors and matrices."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.override_wrappers import foreign_result
from wengert._core.shapes import Shape, broadcast
from wengert._core.tensor import Tensor
from wengert._ops.support.half import in_float32
from wengert._ops.support.promotion import Scalar, as_operand, promoted_tensors
from wengert._ops.support.registry import (
    also_named,
    checked,
    function_and_method,
    method,
    shown_as,
    with_in_place,
)
from wengert._ops.tensors.creation import fitted
from wengert._prims.linalg import matmul as matmul_prims
from wengert._prims.pointwise.complex import conj

__all__ = [
    "addbmm",
    "addmm",
    "addmv",
    "addr",
    "baddbmm",
    "bmm",
    "dot",
    "ger",
    "matmul",
    "mm",
    "mv",
    "outer",
    "vdot",
]


def _check(a: Tensor, b: Tensor) -> None:
    left, right = a._shape, b._shape
    if not left or not right:
        raise RuntimeError(
            "both arguments to matmul need to be at least 1D, "
            f"but they are {len(left)}D and {len(right)}D"
        )
    if left[-1] != right[-2 if len(right) > 1 else 0]:
        shapes = " and ".join("x".join(map(str, shape)) for shape in (left, right))
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")
    if a.dtype is not b.dtype or a.dtype is dtypes.bool:
        raise RuntimeError(
            f"mat1 and mat2 must have the same dtype, other than bool, but got {a.dtype} and "
            f"{b.dtype}. Convert one with .float() or .double()."
        )


# A larger matrix takes a batch of columns in one product. It may be overwritten, as in a batch.
_SMALL_MATRIX, _SPARING_B = 256, matmul_prims.matmul.sparing("b")


@functools.lru_cache(256)
def _batched(left: Shape, left_strides: Shape, right: Shape, right_strides: Shape) -> Op:
    """PyTorch copies an operand whose batch dims it cannot merge, so that may be overwritten."""
    batch = broadcast(left[:-2], right[:-2])
    copied = [
        name
        for name, shape, strides in (("a", left, left_strides), ("b", right, right_strides))
        if shape[:-2] != batch or not _can_merge(batch, strides[:-2])
    ]
    return matmul_prims.matmul.shown_as("BmmBackward0").sparing(*copied)


def _can_merge(sizes: Shape, strides: Shape) -> bool:
    dims = [dim for dim in zip(sizes[::-1], strides[::-1], strict=False) if dim[0] != 1]
    return all(size * step == outer for (size, step), (_, outer) in itertools.pairwise(dims))


@function_and_method
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`input @ other`. Leading dimensions broadcast, and a vector is a row or a column."""
    try:
        _check(input, other)
    except AttributeError:
        if (result := foreign_result("matmul", input, other)) is NotImplemented:
            raise
        return result  # type: ignore[no-any-return]
    left, right = input._shape, other._shape
    if len(left) > 2 and len(right) <= 2:  # one large product beats many small ones
        rows = input.reshape(math.prod(left[:-1]), left[-1])
        return shown_as(matmul(rows, other).reshape(left[:-1] + right[1:]), "UnsafeViewBackward0")
    if len(right) == 1:
        op: Op = matmul_prims.dot if len(left) == 1 else matmul_prims.matrix_vector
        return apply(op, (input, other))
    if len(left) == 1:
        return shown_as(matmul(input[None], other).squeeze(-2), "SqueezeBackward4")
    if len(right) > 2:
        if left[:-2] != right[:-2] and input.dtype is dtypes.float16:
            return in_float32(matmul, input, other)  # a gradient is then a sum of products
        if len(left) == 2 and right[-1] == 1 and input._numel > _SMALL_MATRIX:
            rows = other.reshape(math.prod(right[:-2]), right[-2])
            product = apply(_SPARING_B, (rows, input.mT))
            return shown_as(product.reshape(*right[:-2], left[0], 1), "UnsafeViewBackward0")
        op = _batched(left, input._memory().strides, right, other._memory().strides)
        return apply(op, (input, other))
    return apply(matmul_prims.matmul, (input, other))


def _with_array(*operands: Any) -> Any:
    """An array may have another dtype, as a design matrix of integers does."""
    found = [each for each in map(as_operand, operands) if isinstance(each, Tensor)]
    if len(found) < 2:
        return foreign_result("__matmul__", *operands)
    return matmul(*promoted_tensors(found))


@method
def __matmul__(self: Tensor, other: Any) -> Tensor:
    return matmul(self, other) if isinstance(other, Tensor) else _with_array(self, other)


@method
def __rmatmul__(self: Tensor, other: Any) -> Tensor:
    return matmul(other, self) if isinstance(other, Tensor) else _with_array(other, self)


def _check_ranks(name: str, a: Tensor, b: Tensor, *ranks: int) -> None:
    if (a.ndim, b.ndim) != ranks or a._shape[:-2] != b._shape[:-2]:
        raise RuntimeError(
            f"{name}() takes a {ranks[0]}D and a {ranks[1]}D tensor and does not broadcast, but "
            f"got shapes {list(a._shape)} and {list(b._shape)}; see matmul()"
        )


def _of_ranks(name: str, a: Tensor, b: Tensor, *ranks: int) -> Tensor:
    _check_ranks(name, a, b, *ranks)
    return matmul(a, b)


@checked
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    return _of_ranks("dot", input, tensor, 1, 1)


@function_and_method
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """The inner product of two vectors, with the first conjugated."""
    return _of_ranks("vdot", conj(input), other, 1, 1)


@function_and_method
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector."""
    return _of_ranks("mv", input, vec, 2, 1)


@function_and_method
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return _of_ranks("mm", input, mat2, 2, 2)


@function_and_method
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""
    return _of_ranks("bmm", input, mat2, 3, 3)


@function_and_method
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of all products of two vectors' elements."""
    if input.ndim != 1 or vec2.ndim != 1:
        raise RuntimeError(
            f"outer() takes two vectors, not shapes {list(input._shape)} and {list(vec2._shape)}"
        )
    return input[:, None] * vec2


ger = also_named(outer, "ger")


def _added(
    name: str,
    multiply: Callable[[Tensor, Tensor], Tensor],
    input: Tensor,
    a: Tensor,
    b: Tensor,
    beta: Scalar,
    alpha: Scalar,
) -> Tensor:
    if input.dtype is dtypes.float16 and a.dtype is b.dtype is input.dtype:
        return in_float32(_added, name, multiply, input, a, b, beta, alpha)
    product = multiply(a, b)
    dtype = product.dtype
    if input.dtype is not dtype:
        raise RuntimeError(
            f"{name}(): the input and the product must have the same dtype, but got {input.dtype} "
            f"and {dtype}"
        )
    beta, alpha = fitted(beta, dtype), fitted(alpha, dtype)
    addend = input if input._shape == product._shape else input.expand_as(product)
    if beta != 1:
        addend = (
            addend * beta if beta else addend.masked_fill(input.new_ones((), dtype=dtypes.bool), 0)
        )
    result = addend + (product if alpha == 1 else product * alpha)
    return shown_as(result, name.title() + "Backward0")


@with_in_place
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`. With `beta` 0, even NaN in `input` is left out."""
    return _added("addmm", mm, input, mat1, mat2, beta, alpha)


@with_in_place
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """As `addmm`, with a matrix times a vector."""
    return _added("addmv", mv, input, mat, vec, beta, alpha)


@with_in_place
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """As `addmm`, with the products of two batches of matrices."""
    return _added("baddbmm", bmm, input, batch1, batch2, beta, alpha)


@with_in_place
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """As `addmm`, with the sum of the products of two batches of matrices."""
    _check_ranks("addbmm", batch1, batch2, 3, 3)
    _check(batch1, batch2)
    rows, columns = batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1)
    return _added("addbmm", matmul, input, rows, columns, beta, alpha)


@with_in_place
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """As `addmm`, with the outer product of two vectors."""
    dtype = functools.reduce(dtypes.promote_types, [x.dtype for x in (input, vec1, vec2)])
    if not dtype._differentiable and (isinstance(beta, float) or isinstance(alpha, float)):
        raise RuntimeError("For integral input tensors, beta and alpha must not be floating point")
    return _added("addr", outer, input.to(dtype), vec1.to(dtype), vec2.to(dtype), beta, alpha)
