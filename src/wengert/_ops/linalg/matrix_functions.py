"""Functions of a square matrix."""

from __future__ import annotations

import operator

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import check_floating, check_square_shape, identity
from wengert._ops.linalg.solve import inv
from wengert._ops.support.registry import function_and_method
from wengert._prims.linalg.expm import exponential

__all__ = ["matrix_exp", "matrix_power"]


@function_and_method
def matrix_exp(input: Tensor) -> Tensor:
    """The matrix exponential. It is NaN for a matrix that holds inf or NaN."""
    check_square_shape("linalg.matrix_exp", input)
    check_floating("linalg.matrix_exp", input)
    return apply(exponential, (input,))


@function_and_method
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of a matrix, or of its inverse if `n` is negative."""
    check_square_shape("linalg.matrix_power", input)
    n = operator.index(n)
    if n == 0:
        # Selecting keeps the result in the graph, with a gradient of zero.
        return input.where(
            input.new_zeros((), dtype=dtypes.bool), identity(input._shape[-1], input)
        )
    if n == 1:
        return input.clone()
    result = base = inv(input) if n < 0 else input
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return result
