"""The leading singular values and vectors of a large matrix, from a random sketch of its range."""

from __future__ import annotations

from wengert._core.tensor import Tensor
from wengert._ops.linalg.common import check_matrix
from wengert._ops.linalg.factorizations import qr
from wengert._ops.linalg.svd import svd
from wengert._ops.random.sampling import randn
from wengert._ops.support.registry import checked

__all__ = ["pca_lowrank", "svd_lowrank"]


@checked
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimates of the first `q` columns of U, values S and columns of V, for `A - M`.

    Each of the `niter` rounds of power iteration sharpens them. It draws random numbers.
    """
    check_matrix("svd_lowrank", A)
    tall = A if M is None else A - M
    is_wide = tall._shape[-2] < tall._shape[-1]
    if is_wide:
        tall = tall.mH
    basis = qr(tall @ randn(tall._shape[-1], 6 if q is None else q, dtype=tall.dtype)).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(tall @ qr(tall.mH @ basis).Q).Q
    turn, values, right = svd(basis.mH @ tall, full_matrices=False)
    left, right = basis @ turn, right.mH
    return (right, values, left) if is_wide else (left, values, right)


@checked
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean. V's columns are the principal axes."""
    check_matrix("pca_lowrank", A)
    most = min(A._shape[-2:])
    if q is not None and not 0 <= q <= most:
        raise ValueError(
            f"q(={q}) must be non-negative integer and not greater than min(m, n)={most}"
        )
    if niter < 0:
        raise ValueError(f"niter(={niter}) must be non-negative integer")
    mean = A.mean(-2, keepdim=True) if center else None
    return svd_lowrank(A, min(6, most) if q is None else q, niter, mean)
