"""The LDL factorization of symmetric matrices that need not be positive definite."""

from __future__ import annotations

from typing import NamedTuple

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import check_square, check_system, separate
from wengert._ops.linalg.factorizations import check_pivots
from wengert._ops.support.registry import checked
from wengert._ops.support.return_types import named_result
from wengert._prims.indexing.gather_scatter import require
from wengert._prims.linalg import ldl
from wengert._prims.linalg.lapack import LinAlgError
from wengert._prims.shape.copies import real


@named_result("linalg_ldl_factor")
class PackedLDL(NamedTuple):
    """L and the block diagonal D in one lower triangle, and the pivots, as LAPACK has them."""

    LD: Tensor
    pivots: Tensor


@named_result("linalg_ldl_factor_ex")
class PackedLDLAndInfo(NamedTuple):
    """The results of `ldl_factor`, and the position of the first zero in D, or 0."""

    LD: Tensor
    pivots: Tensor
    info: Tensor


def _singular() -> LinAlgError:
    return LinAlgError("linalg.ldl_factor: D has a zero on its diagonal: the matrix is singular.")


@checked
def ldl_factor_ex(
    input: Tensor, *, hermitian: bool = False, check_errors: bool = False
) -> PackedLDLAndInfo:
    """As `ldl_factor`, but a zero in D shows in `info`, and raises only with `check_errors`."""
    check_square("linalg.ldl_factor", input)
    packed = apply(ldl.ldl_factor, (input,), (hermitian,))
    integers = real(packed.detach()[..., -2:, :]).to(dtypes.int32)
    info = integers[..., 1, :1].sum(-1, dtype=dtypes.int32)  # which is 0 for an empty matrix
    if check_errors:
        apply(require, (info == 0,), (_singular,))
    factors = separate(packed[..., :-2, :], ldl.ldl_factor.node_name)
    return PackedLDLAndInfo(factors, integers[..., 0, :].clone(), info)


@checked
def ldl_factor(input: Tensor, *, hermitian: bool = False) -> PackedLDL:
    """Factor a symmetric or `hermitian` matrix, from its lower half, for `ldl_solve`.

    A singular input raises. There is no derivative; `solve` has one.
    """
    return PackedLDL(*ldl_factor_ex(input, hermitian=hermitian, check_errors=True)[:2])


@checked
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """As `solve`, from the results of `ldl_factor`. There is no derivative."""
    check_system("linalg.ldl_solve", LD, B)
    if pivots.dtype is dtypes.int64:
        pivots = pivots.to(dtypes.int32)
    check_pivots("linalg.ldl_solve", LD, pivots)
    return apply(ldl.ldl_solve, (LD, B, pivots[..., None, :]), (hermitian,))
