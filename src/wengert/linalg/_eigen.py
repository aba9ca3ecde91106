"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import NamedTuple

from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import check_square, may_be_differentiated, separate
from wengert._ops.support.registry import checked
from wengert._ops.support.return_types import named_result
from wengert._prims.linalg import eig_svd
from wengert._prims.shape.copies import real

_EIGH_NODE, _EIG_NODE = "LinalgEighBackward0", "LinalgEigBackward0"


@named_result("linalg_eig")
class Eigenpairs(NamedTuple):
    """Eigenvalues, and their vectors as columns of length 1."""

    eigenvalues: Tensor
    eigenvectors: Tensor


@named_result("linalg_eigh")
class HermitianEigenpairs(Eigenpairs):
    """Real eigenvalues in ascending order, and their orthonormal vectors as columns."""


def _of_hermitian(op: Op, a: Tensor, half: str) -> Tensor:
    check_square("linalg.eigh", a)
    if half not in ("L", "U", "l", "u"):
        raise RuntimeError(f"Expected UPLO argument to be 'L' or 'U', but got {half}")
    return apply(op, (a,), (half.upper(),))


@checked
def eigh(input: Tensor, UPLO: str = "L") -> HermitianEigenpairs:
    """The eigenvalues and vectors of a symmetric or Hermitian matrix, from its "L" or "U" half.

    Vectors that belong to equal values are not unique, so a gradient that flows through them is
    not finite. The values and the other vectors are not affected.
    """
    packed = _of_hermitian(eig_svd.eigh, input, UPLO)
    values, vectors = real(packed[..., -1, :]), packed[..., :-1, :]
    return HermitianEigenpairs(separate(values, _EIGH_NODE), separate(vectors, _EIGH_NODE))


@checked
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` gives."""
    if may_be_differentiated(input):
        return eigh(input, UPLO).eigenvalues
    return _of_hermitian(eig_svd.eigvalsh, input, UPLO)


def _of_general(op: Op, a: Tensor) -> Tensor:
    check_square("linalg.eig", a)
    return apply(op, (a.to(a.dtype.to_complex()),), (not a.dtype.is_complex,))


@checked
def eig(input: Tensor) -> Eigenpairs:
    """The eigenvalues and vectors of a square matrix: always complex, and in no set order."""
    packed = _of_general(eig_svd.eig, input)
    values, vectors = packed[..., -1, :], packed[..., :-1, :]
    return Eigenpairs(separate(values, _EIG_NODE), separate(vectors, _EIG_NODE))


@checked
def eigvals(input: Tensor) -> Tensor:
    """The eigenvalues that `eig` gives."""
    if may_be_differentiated(input):
        return eig(input).eigenvalues
    return _of_general(eig_svd.eigvals, input)
