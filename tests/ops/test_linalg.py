"""Linear algebra against PyTorch: shapes, dtypes, options, errors and the larger kernels."""

import math
import pickle
import warnings

import numpy as np
import pytest

import wengert
from wengert import linalg
from wengert._prims.linalg import lapack

from support.derivative_checks import array, assert_same, outputs_of

DTYPES = ["float32", "float64", "complex64", "complex128"]


def drawn(shape, dtype="float64", seed=0):
    random = np.random.RandomState(seed)
    real, imaginary = random.standard_normal((2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def evaluate(library, text, **arrays):
    names = {name: library.tensor(value) for name, value in arrays.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is deprecated in favor", UserWarning)
        return eval(text, {"T": library, "L": library.linalg, "inf": math.inf, **names})


def assert_as_pytorch(torch, text, tolerance, **arrays):
    got, wanted = (outputs_of(lambda t=t: evaluate(t, text, **arrays)) for t in (wengert, torch))
    assert_same(got, [each.resolve_conj() for each in wanted], tolerance, tolerance)


ON_SQUARES = """
    L.solve(a, b); L.solve(a, b[..., 0]); L.solve(a, b.mT, left=False); L.solve_ex(a, b)
    L.inv(a); L.inv_ex(a); L.det(a / 4); L.slogdet(a); a.slogdet(); L.matrix_exp(a / 4)
    L.cholesky(p); L.cholesky_ex(p, upper=True); p.cholesky(True); p.logdet()
    T.cholesky_solve(b, p.cholesky()); b.cholesky_solve(p.cholesky(True), True)
    p.cholesky().cholesky_inverse(); L.matrix_power(a / 4, -3); a.inverse()
    L.solve_triangular(p, b, upper=False); L.solve_triangular(p.mT, b[..., :1], upper=True)
    L.solve_triangular(p, b[..., :1], upper=False); T.triangular_solve(b, p, False, True)
    L.solve_triangular(a / 9, b.mT, upper=True, left=False, unitriangular=True)
    L.lu_solve(*L.lu_factor(a), b); L.lu_solve(*L.lu_factor(a), b.mT, left=False)
    L.lu_solve(*L.lu_factor(a), b.mT, left=False, adjoint=True); b.lu_solve(*a.lu())
    L.eigvalsh(a); L.eigvalsh(a, 'U'); L.eigh(p).eigenvalues; L.eigvals(a).sum(-1)
    L.pinv(p, hermitian=True); L.matrix_rank(p, hermitian=True); L.cond(a); L.cond(a, 'nuc')
    L.cond(a, -1); L.ldl_solve(*L.ldl_factor(p, hermitian=True), b, hermitian=True)
    L.ldl_solve(*L.ldl_factor(a), b); L.ldl_factor_ex(p, hermitian=True)
"""
ON_OBLONGS = """
    L.lu(a); L.lu_factor(a); L.lu_factor_ex(a); a.lu(get_infos=True); T.lu_unpack(*a.lu())
    L.qr(a); L.qr(a, 'r'); L.qr(a, 'complete'); a.qr(False); a.geqrf(); L.svdvals(a)
    a.svd(compute_uv=False); L.pinv(a); a.pinverse(); L.matrix_rank(a)
    L.lstsq(a, b); L.lstsq(a, b[..., 0], driver='gelsd').solution; T.ormqr(*a.geqrf(), b)
    a.norm('nuc', (-1, -2), True)
    L.matrix_norm(a); L.matrix_norm(a, 'nuc', keepdim=True); L.matrix_norm(a, 2, (-1, -2))
"""


def texts(block):
    return [text.strip() for line in block.strip().splitlines() for text in line.split(";")]


def tolerance_of(dtype):
    return 2e-3 if dtype in ("float32", "complex64") else 1e-9


# The batch of 40 small matrices takes the kernels that work on all of them at once.
@pytest.mark.parametrize(
    "shape", [(1, 1), (40, 40), (2, 1, 4, 4), (40, 3, 3), (0, 3, 3), (2, 0, 0)]
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_of_square_matrices(torch, dtype, shape):
    size = shape[-1]
    a = (drawn(shape, dtype) / max(size, 1) ** 0.5 + 3 * np.eye(size)[::-1]).astype(dtype)
    p = (a @ a.mT.conj() + np.eye(size)).astype(dtype)
    b = drawn((*shape[:-1], 5), dtype, 1)
    for text in texts(ON_SQUARES):
        if size == 40 and "ldl_factor(a)" in text:
            continue  # a's lower half makes an ill-conditioned matrix
        assert_as_pytorch(torch, text, tolerance_of(dtype), a=a, b=b, p=p)


@pytest.mark.parametrize("shape", [(6, 3), (2, 3, 6), (40, 4, 2), (40, 2, 4), (0, 3, 2), (3, 0)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_of_oblong_matrices(torch, dtype, shape):
    a, b = drawn(shape, dtype), drawn((*shape[:-1], 5), dtype, 1)
    for text in texts(ON_OBLONGS):
        assert_as_pytorch(torch, text, tolerance_of(dtype), a=a, b=b)


@pytest.mark.parametrize("shape", [(5, 2), (2, 2, 5), (3, 3), (0, 2), (2, 0), (0, 3, 2)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_svd_gives_unitary_factors_of_its_input(t, dtype, shape):
    a, size, tolerance = drawn(shape, dtype), min(shape[-2:]), tolerance_of(dtype)
    u, s, vh = (array(each.resolve_conj()) for each in t.linalg.svd(t.tensor(a)))
    assert_same([u[..., :size] * s[..., None, :] @ vh[..., :size, :]], [a], 0, tolerance)
    for factor, side in zip((u, vh), shape[-2:], strict=True):
        identity = np.broadcast_to(np.eye(side, dtype=dtype), (*shape[:-2], side, side))
        assert_same([factor @ factor.mT.conj()], [identity], 0, tolerance)
    assert_same([t.tensor(a).svd().V.resolve_conj()], [vh[..., :size, :].mT.conj()], 0, tolerance)


@pytest.mark.parametrize(
    "text",
    texts("""
    L.lstsq(a, b, driver='gels'); L.lstsq(a, b[:, 0], driver='gelsd'); L.lstsq(a, b, -1)
    L.lstsq(a.T, b[:3], driver='gelss'); L.lstsq(a[None], b[None].expand(2, 5, 4)).solution
    L.lstsq(a * T.tensor([1, 1, 1e-3]), b, 0.01, driver='gelsd').solution
    L.matrix_rank(a, 2.0); L.matrix_rank(a, atol=2); L.matrix_rank(a[None], rtol=T.tensor([0.9]))
    L.matrix_rank(a, atol=T.tensor(2.0), rtol=T.tensor(0.1)); L.matrix_rank(a * 0, atol=-1.0)
    L.pinv(a, 0.6); L.pinv(a, atol=2.0); L.pinv(a * 0); L.pinv(T.stack([a, a]), T.tensor([0, 0.6]))
    L.norm(a); L.norm(a, -inf); L.norm(a, 3, 0, True); L.norm(a[0], 0); L.norm(a[None])
    L.norm(a, -2); L.norm(a.float(), 2, dtype=T.double).float(); L.vector_norm(a, -1, (0, 1))
    L.matrix_norm(a[None], 1, (2, 0), True); L.matrix_norm(a[:0], 1); L.matrix_norm(a[:, :0], 1)
    L.cond(a, -2); L.cond(a[:3] * 0, 1); L.cond(a[:3] * 0, 'fro'); L.cond(a[:0])
    L.multi_dot([b[:, 0], a, a.T, b, b[0]]); L.multi_dot([a.T, b]); L.multi_dot([a[0], a[1]])
    L.vander(a); L.vander(a[0].int(), N=4); L.vecdot(a * 1j, a[0] + 1j); L.vecdot(a, a, dim=0)
    L.cross(a, a[:1]); L.diagonal(a[None], offset=1); L.matmul(a.T, b); T.orgqr(*a.geqrf())
    L.tensorinv(b[:4].reshape(2, 2, 4)); L.tensorsolve(b[:4].reshape(4, 2, 2), b[:2, :2], (0,))
    (3 * a[:3]).long().matrix_power(3); (3 * a[:3]).long().matrix_power(0); (-(a.T @ a)).logdet()
    T.lu_unpack(*a.lu(), unpack_data=False); T.lu_unpack(*a.lu(), unpack_pivots=False)
    L.solve_triangular(a[:3], b[:3].float(), upper=True); L.solve(a[:3], b[:3].expand(2, 2, 3, 4))
    L.inv(a[:3], out=T.empty(0).double()); L.qr(a, out=(T.empty(0).double(), T.empty(0).double()))
    L.norm(a, axis=0, keepdims=True); L.solve(A=a[:3], B=b[:3]); L.pinv(input=a)
    """),
)
def test_options(torch, text):
    assert_as_pytorch(torch, text, 1e-9, a=drawn((5, 3)), b=drawn((5, 4), seed=1))


SPECIAL = {
    "e": np.eye(2),
    "s": np.array([[1.0, 2], [2, 4]]),
    "es": np.array([np.eye(2), [[1, 2], [2, 4]]]),
    "r": np.ones((2, 3)),
    "v": np.ones(2),
    "n": np.full((3, 3), np.nan),
}


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("L.inv(s)", "linalg.inv: The diagonal element 2 is zero, the inversion could not"),
        ("es.inverse()", r"\(Batch element 1\): The diagonal element 2 is zero"),
        ("L.inv(T.cat([e.expand(30, 2, 2), es]))", r"\(Batch element 31\): The diagonal element 2"),
        ("L.inv_ex(s, check_errors=True)", "input matrix is singular"),
        ("L.solve(s, v)", "The solver failed because the input matrix is singular"),
        ("L.solve_ex(s, v, check_errors=True)", "input matrix is singular"),
        ("L.matrix_power(s, -1)", "input matrix is singular"),
        ("L.cholesky(s)", r"not positive-definite \(the leading minor of order 2 is not"),
        ("L.cholesky(es)", r"\(Batch element 1\): The factorization could not be completed"),
        ("L.cholesky(n)", "leading minor of order 1"),
        ("L.cholesky(n[None])", "leading minor of order 1"),
        ("L.cholesky_ex(-e, check_errors=True)", "leading minor of order 1"),
        ("T.cholesky_inverse(0 * e)", "input matrix is singular"),
        ("L.svd(n)", "contained non-finite values"),
        ("L.svdvals(n)", "contained non-finite values"),
        ("L.pinv(n)", "contained non-finite values"),
        ("L.matrix_rank(n)", "contained non-finite values"),
        ("L.eigh(n)", "The algorithm failed to converge"),
        ("L.eigvalsh(n)", "The algorithm failed to converge"),
    ],
)
def test_values_that_raise(t, text, phrase):
    with pytest.raises(t.linalg.LinAlgError, match=phrase):
        evaluate(t, text, **SPECIAL)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("L.inv(r)", "must be batches of square matrices, but they are 2 by 3"),
        ("L.det(v)", "must have at least 2 dimensions"),
        ("L.qr(e.long())", "Expected a floating point or complex tensor"),
        ("L.inv(e.half())", "Low precision dtypes not supported"),
        ("L.solve(e, v.float())", "Expected A and B to have the same dtype"),
        (
            "L.solve(e, r.T)",
            r"Incompatible shapes of A and B for the equation AX = B \(2x2 and 3x2",
        ),
        ("L.solve(e, r, left=False)", r"for the equation XA = B \(2x2 and 2x3"),
        ("L.solve(es, r.expand(3, 2, 3))", "must match the size"),
        ("L.solve_triangular(e, v, upper=True)", "B must have at least 2 dimensions"),
        ("L.lu_factor(s)", r"U\[2,2\] is zero"),
        ("L.lu(e, pivot=False)", "LU without pivoting is not implemented"),
        ("L.lu_solve(e, v.long(), e)", "pivots should be a Tensor of"),
        ("L.lu_solve(e, 3 * v.int(), e)", "Did you properly pass the result of lu_factor"),
        ("L.lu_solve(e, 0 * v.int(), e)", "Did you properly pass the result of lu_factor"),
        ("L.eig(n)", "should not contain infs or NaNs"),
        ("L.eigh(e, 'x')", "Expected UPLO argument to be 'L' or 'U'"),
        ("L.qr(e, 'x')", "unrecognized mode 'x'"),
        ("L.qr(r.T.requires_grad_(), 'complete').Q.sum().backward()", "not differentiable when"),
        ("T.geqrf(e.requires_grad_()).a.sum().backward()", "derivative for 'geqrf'"),
        ("L.ldl_factor(e.requires_grad_()).LD.sum().backward()", "is not implemented"),
        ("L.svd(e, driver='gesvd')", "only supported on CUDA"),
        ("L.lstsq(r, v, driver='x')", "should be one of"),
        ("L.lstsq(r.T, v)", "should match other.size"),
        ("L.norm(es, 2)", "the input must be 1D or 2D"),
        ("L.norm(es, dim=(0, 1, 2))", "must be of length 1 or 2"),
        ("L.norm(e, 'fro', 0)", "dim must be a 2-tuple"),
        ("L.matrix_norm(e, 3)", "Order 3 not supported"),
        ("L.matrix_norm(e, dim=(0, -2))", "dims must be different"),
        ("L.cond(e, 3)", "invalid norm type"),
        ("L.cond(r, 1)", "batches of square matrices"),
        ("L.multi_dot([e])", "at least 2 tensors"),
        ("L.multi_dot([e, v, e])", "tensor 1 must be 2D"),
        ("L.multi_dot([r, e])", r"shapes \[2, 3\] and \[2, 2\] cannot be multiplied"),
        ("L.vander(v, N=1)", "N must be greater than 1"),
        ("L.tensorinv(r, 1)", "but got 3 != 2"),
        ("L.tensorinv(e, 0)", "strictly positive"),
        ("L.householder_product(r, v)", "must be greater than or equal to input.shape"),
        ("L.householder_product(e, r[0])", "must be greater than or equal to tau.shape"),
    ],
)
def test_arguments_that_raise(t, text, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        evaluate(t, text, **SPECIAL)


@pytest.mark.parametrize("pivots", [[0, 1], [1, 3], [-1, 1], [1, -1], [-3, -3]])
def test_ldl_solve_refuses_pivots_that_lapack_would_follow_out_of_bounds(pivots):
    with pytest.raises(RuntimeError, match="not a result of ldl_factor"):
        linalg.ldl_solve(wengert.eye(2), wengert.tensor(pivots), wengert.eye(2))


@pytest.mark.parametrize(
    "text",
    texts("""
    L.cholesky_ex(es).info; L.cholesky_ex(n).info; L.inv_ex(es).info; L.solve_ex(es, v).info
    L.lu_factor_ex(es); L.lu_factor_ex(T.cat([es] * 20)); L.lu_factor_ex(0 * r); L.lu(s); L.det(es)
    L.slogdet(es); L.slogdet(es * 1j); es.logdet(); L.ldl_factor_ex(es); L.inv(n); L.det(n)
    L.det(n.expand(30, 3, 3)); L.slogdet(n).logabsdet; L.solve(n, n); L.qr(n).Q; L.matrix_exp(n)
    L.matrix_exp(T.stack([e, e * inf])); L.solve_triangular(0 * e, s, upper=True).isfinite()
    L.eigvalsh(n.triu(1) + T.eye(3)); L.cholesky(n.triu(1) + T.eye(3)); L.cond(n, 1)
    """),
)
def test_values_that_do_not_raise(torch, text):
    assert_as_pytorch(torch, text, 1e-12, **SPECIAL)


@pytest.mark.parametrize("name", ["svd", "svdvals", "eigh", "eigvals", "pinv"])
def test_an_iteration_is_not_started_on_infinity(name):
    with pytest.raises(linalg.LinAlgError, match=r"non-finite|infs or NaNs"):
        getattr(linalg, name)(wengert.tensor([1, math.inf, 1]).diag())


@pytest.mark.parametrize(
    "text", texts("L.qr(a); L.svd(a); L.eigh(a); L.eig(a); L.lu(a); L.slogdet(a); a.svd()")
)
def test_results_are_tensors_of_their_own(text):
    a = wengert.tensor(drawn((3, 3)), requires_grad=True)
    *others, last = eval(text, {"L": linalg, "a": a})
    (wanted,) = wengert.autograd.grad(loss := last.abs().sum(), a, retain_graph=True)
    for other in others:
        assert other._base is None
        other.mul_(2)
    assert_same(wengert.autograd.grad(loss, a), [wanted])


def test_results_and_errors_have_pytorchs_names_and_can_be_pickled():
    result = pickle.loads(pickle.dumps(linalg.eigh(wengert.eye(2))))
    assert type(result) is wengert.return_types.linalg_eigh
    assert result.eigenvalues.tolist() == [1, 1]
    assert type(pickle.loads(pickle.dumps(linalg.LinAlgError("why")))) is linalg.LinAlgError


def test_every_name_of_pytorchs_linalg_is_there(torch):
    names = {name for name in dir(torch.linalg) if not name.startswith("_")} - {"common_notes"}
    assert set(linalg.__all__) == names
    assert all(getattr(linalg, name).__doc__ for name in names)


def test_a_compiled_step_raises_on_a_matrix_that_has_become_singular():
    step = wengert.compile(lambda a, b: linalg.solve(a * 2, b).sum(), fullgraph=True)
    for _ in range(3):
        assert step(wengert.eye(2), wengert.ones(2)).item() == 1
    assert step.report().replays == 2
    with pytest.raises(linalg.LinAlgError, match="singular"):
        step(wengert.ones(2, 2), wengert.ones(2))


def test_lstsq_leaves_a_small_residual_however_ill_conditioned():
    design = linalg.vander(wengert.linspace(0, 1, 60, dtype=wengert.float64), N=15)
    targets = design.sum(1)
    assert linalg.cond(design) > 1e10
    assert (design @ linalg.lstsq(design, targets).solution - targets).abs().max() < 1e-12


def test_matrix_exp_is_accurate_for_close_rates_and_for_a_batch_of_mixed_sizes():
    chain = wengert.tensor([[-10, 10], [0, -10 - 1e-13]], dtype=wengert.float64)
    assert linalg.matrix_exp(chain)[0, 1].item() == pytest.approx(10 * math.exp(-10), rel=1e-11)
    angles = np.array([0, 1e-9, 1, 3.99, 300])[:, None, None]
    turn = np.array([[0.0, -1], [1, 0]])
    wanted = np.cos(angles) * np.eye(2) + np.sin(angles) * turn
    assert_same([linalg.matrix_exp(wengert.tensor(angles * turn))], [wanted], 1e-12, 0)


def test_scipys_threads_rest_during_a_small_solve_and_are_given_back():
    library = lapack._scipys_own_blas()
    if library is None:
        pytest.skip("platform: SciPy shares NumPy's BLAS")
    before = library.get_num_threads()
    library.set_num_threads(2)
    try:
        seen = [lapack.serially(size, library.get_num_threads) for size in (100**2, 2000**2)]
        with pytest.raises(ZeroDivisionError):
            lapack.serially(100**2, divmod, 1, 0)
        assert [*seen, library.get_num_threads()] == [1, 2, 2]
    finally:
        library.set_num_threads(before)


@pytest.mark.parametrize("shape", [(12, 9), (2, 9, 12)])
@pytest.mark.parametrize(
    "call", texts("T.svd_lowrank(a); T.svd_lowrank(a, 3, 0, a * a); T.pca_lowrank(a, niter=1)")
)
def test_low_rank_estimates_are_pytorchs_after_the_same_seed(torch, call, shape):
    text = f"(lambda _, u, s, v: (s, u * s[..., None, :] @ v.mH))(T.manual_seed(0), *{call})"
    assert_as_pytorch(torch, text, 1e-9, a=drawn(shape))
