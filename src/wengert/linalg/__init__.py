"""Linear algebra, on float32, float64 and complex matrices.

The last two dimensions of a tensor are a matrix, and any before them are a batch.
"""

from wengert._ops.linalg.factorizations import (
    cholesky,
    cholesky_ex,
    householder_product,
    lu,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    qr,
)
from wengert._ops.linalg.matmul import matmul
from wengert._ops.linalg.matrix_functions import matrix_exp, matrix_power
from wengert._ops.linalg.solve import (
    det,
    inv,
    inv_ex,
    slogdet,
    solve,
    solve_ex,
    solve_triangular,
)
from wengert._ops.linalg.svd import lstsq, matrix_rank, pinv, svd, svdvals
from wengert._prims.linalg.lapack import LinAlgError
from wengert.linalg._eigen import eig, eigh, eigvals, eigvalsh
from wengert.linalg._indefinite import ldl_factor, ldl_factor_ex, ldl_solve
from wengert.linalg._norms import cond, matrix_norm, norm, vector_norm
from wengert.linalg._products import (
    cross,
    diagonal,
    multi_dot,
    tensorinv,
    tensorsolve,
    vander,
    vecdot,
)

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "inv_ex",
    "ldl_factor",
    "ldl_factor_ex",
    "ldl_solve",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    "vander",
    "vecdot",
    "vector_norm",
]
