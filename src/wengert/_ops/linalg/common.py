"""What the functions of linear algebra share: checks of their arguments, and taking results apart.

Each check takes the caller's name, with which its message starts.
"""

from __future__ import annotations

import numpy as np

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import broadcast
from wengert._core.state import NO_GRAD, thread
from wengert._core.tensor import Tensor, from_python
from wengert._ops.support.registry import shown_as
from wengert._prims.shape.copies import contiguous

_LAPACK_DTYPES = frozenset({dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128})


def check_floating(caller: str, x: Tensor) -> None:
    if not x.dtype._differentiable:
        raise RuntimeError(
            f"{caller}: Expected a floating point or complex tensor as input. Got {x.dtype}. "
            "Convert it with .float()."
        )


def check_rank(caller: str, x: Tensor, name: str = "A") -> None:
    if len(x._shape) < 2:
        raise RuntimeError(
            f"{caller}: The input tensor {name} must have at least 2 dimensions, but its shape is "
            f"{list(x._shape)}."
        )


def check_matrix(caller: str, a: Tensor) -> None:
    if len(a._shape) < 2 or a.dtype not in _LAPACK_DTYPES:
        check_rank(caller, a)
        check_floating(caller, a)
        raise RuntimeError(
            f"{caller}: Low precision dtypes not supported. Got {a.dtype}. Use .float()."
        )


def check_square_shape(caller: str, a: Tensor) -> None:
    shape = a._shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        check_rank(caller, a)
        raise RuntimeError(
            f"{caller}: A must be batches of square matrices, but they are {shape[-2]} by "
            f"{shape[-1]} matrices"
        )


def check_square(caller: str, a: Tensor) -> None:
    check_square_shape(caller, a)
    check_matrix(caller, a)


def check_same_dtype(caller: str, a: Tensor, b: Tensor, names: str = "A and B") -> None:
    if a.dtype is not b.dtype:
        raise RuntimeError(
            f"{caller}: Expected {names} to have the same dtype, but found {a.dtype} and {b.dtype}"
        )


def check_system(caller: str, a: Tensor, b: Tensor, left: bool = True) -> None:
    """For `a X = b`, or else `X a = b`, with a square `a`."""
    check_square(caller, a)
    check_rank(caller, b, "B")
    check_same_dtype(caller, a, b)
    first, second = a._shape, b._shape
    if first[-1] != second[-2 if left else -1]:
        raise RuntimeError(
            f"{caller}: Incompatible shapes of A and B for the equation {'AX' if left else 'XA'} "
            f"= B ({first[-2]}x{first[-1]} and {second[-2]}x{second[-1]})"
        )
    if first[:-2] != second[:-2]:
        broadcast(first[:-2], second[:-2])


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """Whether a right-hand side `b` counts as one vector, or as one for each matrix of `a`."""
    return len(b._shape) == 1 or b._shape == a._shape[:-1]


def identity(rows: int, like: Tensor, columns: int | None = None) -> Tensor:
    return from_python(np.eye(rows, columns, dtype=like.dtype._numpy))


def separate(part: Tensor, node_name: str) -> Tensor:
    """A part of a primitive's result as a tensor of its own, which may be written to freely."""
    return apply(contiguous.shown_as(node_name), (part,))


def transposed(result: Tensor, node_name: str) -> Tensor:
    """The transpose of a temporary, which users see as one op's result."""
    return shown_as(result.mT, node_name)


def first_marked(marks: Tensor) -> Tensor:
    """LAPACK's `info`: the first true position along the last dim, from 1, and 0 for none."""
    before = (marks.cumsum(-1) == 0).sum(-1)
    return ((before + 1) * marks.any(-1)).to(dtypes.int32)


def may_be_differentiated(x: Tensor) -> bool:
    """Whether any mode, at any level of transform, follows what is computed from `x`."""
    while not (x.requires_grad and thread.grad_depth != NO_GRAD) and x._tangent is None:
        if x._level is None:
            return False
        if x._level.is_staged:
            break
        x = x._data
    return True
