"""Linear algebra. Factors that are unique only up to sign or phase are seen through products."""

from support.op_table import FINITE, MATRIX, UNIT, complex_rows, rows

REGULAR = "(x + 3 * T.eye(x.shape[-1]))"
DEFINITE = "(x @ x.mH + T.eye(x.shape[-2]))"
HERMITIAN = "(x + x.mH)"
# Rank 2 wherever x and y move.
DEFICIENT = "(x @ y)"
# Eigenvalues near 1 + 4j, 1 - 4j and 6, so that LAPACK's order of them is steady.
ROTATING = "(x / 2 + T.tensor([[1.0, 4, 0], [-4, 1, 0], [0, 0, 6]]))"

SQUARE = [[(2, 3, 3)], [(0, 0)]]
OBLONG = [[(2, 4, 2)], [(2, 3)]]
SYSTEMS = [[(3, 3), (2, 3, 3)], [(2, 1, 2, 2), (3, 2, 2)]]


def with_result(call, names, text):
    return f"(lambda {names}: ({text}))(*{call})"


def real_and_complex(text, shapes):
    """The complex row takes the first shapes only, to save time."""
    return [*rows(text, shapes, UNIT, half=False), *complex_rows(text, shapes[:1], UNIT)]


ROWS = [
    # Products
    *rows(
        "x @ y",
        [
            [(3,), (3,)],
            [(2, 3), (3,)],
            [(3,), (3, 2)],
            [(2, 3), (3, 4)],
            [(2, 2, 3), (3,)],
            [(3,), (2, 3, 2)],
            [(2, 2, 3), (3, 2)],
            [(2, 3), (2, 3, 2)],
            [(2, 1, 2, 3), (3, 3, 2)],
            [(2, 0), (0, 3)],
        ],
    ),
    *rows(
        "x.mm(y); x.mv(y[0]); x[0].dot(y[1]); x[None].bmm(y[None]); x[0].outer(y[0])",
        [[(3, 3)] * 2],
    ),
    *rows(
        "T.addmm(z, x, y.T, beta=2, alpha=3); T.addmm(z, x, y.T, beta=0)", [[(2, 3), (4, 3), (4,)]]
    ),
    *rows(
        "T.einsum('ij,kj->ik', x, y), T.einsum('ii', x[:, :3]), T.einsum('...j,ij,ij', x, y, x);"
        "T.tensordot(x, y.T, 1), T.tensordot(x, y, ([0], [0])), x.inner(y)",
        [[(3, 4), (3, 4)]],
    ),
    *rows(
        "x.addbmm(y, y.mT, beta=2, alpha=3), x.baddbmm(y, y.mT, beta=0), x[0].vdot(x[1]),"
        "x[0].addmv(y[0], y[1, 0], alpha=3), x.addr(x[0], y[0, :, 0], beta=2)",
        [[(3, 3), (2, 3, 4)]],
    ),
    # Norms and distances
    *rows("x.norm(0.5, 1), x.norm(-1, 0), x.norm(-inf), x.renorm(2, 0, 2.0), T.pdist(x)", MATRIX),
    *rows("T.stack([x, y]).norm(0.5, 0), T.stack([x, y]).norm(3, 0)", [[(2,), (2,)]], edges=FINITE),
    *rows("x.dist(y[:3], 3), T.cdist(x, y), T.cdist(x, y, 1.5)", [[(2, 3, 2), (4, 2)]]),
    *rows("T.cdist(x, y)", [[(2, 8, 130), (9, 130)]]),
    # Solves and factorizations
    *real_and_complex(
        f"T.linalg.solve({REGULAR}, y), T.linalg.solve_ex({REGULAR}, y, left=False).result;"
        f"T.linalg.solve_triangular({REGULAR}, y, upper=True),"
        "T.linalg.solve_triangular(x, y, upper=False, left=False, unitriangular=True);"
        f"T.cholesky_solve(y, T.linalg.cholesky({DEFINITE}));"
        f"T.linalg.lu_solve(*T.linalg.lu_factor({REGULAR}.flip(-2)), y, adjoint=True)",
        SYSTEMS,
    ),
    *real_and_complex(
        f"T.linalg.inv({REGULAR}), *T.linalg.slogdet({REGULAR}.flip(-1)), {REGULAR}.logdet();"
        "T.linalg.det(x), T.linalg.matrix_exp(3 * x), x.matrix_power(0), x.matrix_power(5);"
        f"T.cholesky_inverse(T.linalg.cholesky({DEFINITE}, upper=True), True);"
        + with_result(f"T.linalg.eigh({HERMITIAN})", "w, v", "w, v * w[..., None, :].sin() @ v.mH"),
        SQUARE,
    ),
    *real_and_complex(
        with_result(f"T.linalg.eig({ROTATING})", "w, v", "w.abs().sum(), (v * w).abs().sum(-1)"),
        [[(3, 3)]],
    ),
    *real_and_complex(
        "*T.linalg.qr(x), *T.linalg.lu(x);"
        + with_result(
            "T.linalg.svd(x)",
            "u, s, vh",
            "s, u[..., :1] @ vh[..., :1, :], u[..., 1:2].abs(), vh[..., :2, :].abs()",
        ),
        OBLONG,
    ),
    *real_and_complex(
        f"T.linalg.pinv({DEFICIENT}, rtol=1e-4), "
        f"T.linalg.lstsq({DEFICIENT}, z, 1e-4, driver='gelsd').solution",
        [[(4, 2), (2, 3), (4, 2)], [(2, 3, 2), (2, 4), (2, 3)]],
    ),
    *real_and_complex(
        "T.linalg.householder_product(x, y), T.ormqr(x, y, z, False, True)",
        [[(4, 3), (3,), (2, 4)]],
    ),
    *rows(
        "T.func.vjp(T.func.grad(T.det), T.arange(1, 4).diag().to(x) + 1)[1](x)[0]",
        [[(3, 3)]],
        half=False,
    ),
    # The primitives that have no derivative.
    *rows(
        "T.linalg.qr((4 * x + 9 * T.eye(3, 2)).detach().round(), 'complete').Q.abs()",
        [[(3, 2)]],
        UNIT,
        half=False,
    ),
    *rows(
        "(lambda a: (T.linalg.eigvalsh(a), T.linalg.eigvals(a).abs().sum(), T.linalg.svdvals(a),"
        "*T.geqrf(a), T.linalg.ldl_solve(*T.linalg.ldl_factor(a), a)))"
        f"((4 * {REGULAR}).detach().round())",
        [[(3, 3)]],
        UNIT,
        half=False,
    ),
]
