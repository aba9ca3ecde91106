"""Linear algebra, on float32, float64 and complex matrices.

The last two dimensions of a tensor are a matrix, and any before them are a batch.
"""

from wengert._ops.linalg.factorizations import (
    cholesky as cholesky,
    cholesky_ex as cholesky_ex,
    householder_product as householder_product,
    lu as lu,
    lu_factor as lu_factor,
    lu_factor_ex as lu_factor_ex,
    lu_solve as lu_solve,
    qr as qr,
)
from wengert._ops.linalg.matmul import matmul as matmul
from wengert._ops.linalg.matrix_functions import (
    matrix_exp as matrix_exp,
    matrix_power as matrix_power,
)
from wengert._ops.linalg.solve import (
    det as det,
    inv as inv,
    inv_ex as inv_ex,
    slogdet as slogdet,
    solve as solve,
    solve_ex as solve_ex,
    solve_triangular as solve_triangular,
)
from wengert._ops.linalg.svd import (
    lstsq as lstsq,
    matrix_rank as matrix_rank,
    pinv as pinv,
    svd as svd,
    svdvals as svdvals,
)
from wengert._prims.linalg.lapack import LinAlgError as LinAlgError
from wengert._support import exports as _exports
from wengert.linalg._eigen import eig as eig, eigh as eigh, eigvals as eigvals, eigvalsh as eigvalsh
from wengert.linalg._indefinite import (
    ldl_factor as ldl_factor,
    ldl_factor_ex as ldl_factor_ex,
    ldl_solve as ldl_solve,
)
from wengert.linalg._norms import (
    cond as cond,
    matrix_norm as matrix_norm,
    norm as norm,
    vector_norm as vector_norm,
)
from wengert.linalg._products import (
    cross as cross,
    diagonal as diagonal,
    multi_dot as multi_dot,
    tensorinv as tensorinv,
    tensorsolve as tensorsolve,
    vander as vander,
    vecdot as vecdot,
)

_exports.define_all(__name__)
_exports.publish(__name__)
