"""`fit.jacobian` and `fit.hessian`: modes, sweeps, and sparse patterns that are never stale."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy import linalg, optimize, sparse

import wengert
from wengert import fit
from wengert._core.op import Op
from wengert._prims.families import Linear, with_params
from wengert._support.pytree import leaves
from wengert.fit._sparsity import pattern
from wengert.nn import functional as F

from ops.rows import ROWS
from support.primitives import PRIMITIVES


def point(size, seed=0):
    return wengert.tensor(np.random.RandomState(seed).uniform(0.5, 1.5, size))


def reference(function, x, *args):
    return wengert.autograd.functional.jacobian(lambda x: function(x, *args).reshape(-1), x).numpy()


def assert_right(jacobian, function, x, *args):
    found = jacobian(x, *args)
    dense = found.toarray() if sparse.issparse(found) else found.numpy()
    np.testing.assert_allclose(dense, reference(function, x, *args), 1e-12, 1e-14)
    return found


def stencil(x):
    y = wengert.zeros_like(x)
    y[1:-1] = x[:-2] - 2 * x[1:-1] ** 2 + x[2:].sin()
    y[0], y[-1] = x[0] * x[1], x[-2] / x[-1]
    return y


def test_the_mode_follows_the_sizes():
    for size, mode, sweeps in [(2, "forward", 2), (9, "reverse", 4)]:

        def function(x):
            return (x[:, None] * point(4)).sin().sum(0)

        jacobian = fit.jacobian(function)
        assert assert_right(jacobian, function, point(size)).shape == (4, size)
        assert (jacobian.mode, jacobian.sweeps) == (mode, sweeps)
    assert repr(jacobian) == "<dense Jacobian of function: reverse mode, sweeps: 4>"


def test_structures_are_flattened_in_order():
    def function(p, scale):
        return {"sum": p["a"].sum() * scale, "rest": [p["b"][0] * p["a"]]}

    p = {"a": wengert.tensor([1.0, 2.0]), "b": (wengert.tensor(3.0),)}
    wanted = [[5, 5, 0], [3, 0, 1], [0, 3, 2]]
    dense, compressed = fit.jacobian(function)(p, 5), fit.jacobian(function, sparse=True)(p, 5)
    assert (dense.tolist(), dense.dtype, dense.requires_grad) == (wanted, wengert.float32, False)
    assert (compressed.toarray().tolist(), compressed.nnz) == (wanted, 6)


def test_a_large_tridiagonal_jacobian_takes_three_sweeps_and_no_dense_matrix():
    size, jacobian = 10_000, fit.jacobian(stencil, sparse=True)
    tracemalloc.start()
    jacobian(point(size))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    x = point(size, 1)
    found, x = jacobian(x), x.numpy()
    assert isinstance(found, sparse.csr_array)
    assert (found.nnz, jacobian.sweeps, jacobian.eager_reason) == (3 * size - 2, 3, None)
    np.testing.assert_allclose(found.diagonal()[1:-1], -4 * x[1:-1])
    np.testing.assert_allclose(found.diagonal(1)[1:], np.cos(x[2:]))
    np.testing.assert_allclose(found.diagonal(-1)[:-1], 1)
    assert peak < size * size / 2  # half a byte for each element of a dense matrix


def looped(x):
    y = wengert.empty_like(x)
    for i in range(len(x)):
        y[i] = x[i] * x[i - 1]
    return y


def overwritten(x):
    y = x.sum() * x
    y[1:] = x[:-1]
    y.view(3, 4).t()[0].mul_(x[-1])
    return y


BAND = wengert.tensor(np.eye(12) + 2 * np.eye(12, k=1))
PAIRS = wengert.arange(12) // 2


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize(
    "function",
    [
        stencil,
        looped,
        overwritten,
        lambda x: x.view(3, 4).t().flip(0).exp() * x[:3],
        lambda x: wengert.cat([x[6:], point(2), x[:3] * x[3:6]]),
        lambda x: x.view(3, 4).logsumexp(1),
        lambda x: x.view(3, 4).softmax(1),
        lambda x: x.view(3, 2, 2).tril(),
        lambda x: x.unfold(0, 3, 2).prod(1),
        lambda x: x[PAIRS] * x,
        lambda x: wengert.zeros(6, dtype=x.dtype).index_add(0, PAIRS, x * x),
        lambda x: x.index_put((PAIRS[::2],), x[6:].sin()),
        lambda x: BAND @ x.sin(),
        lambda x: x @ BAND + x[0],
        lambda x: BAND[0] @ x,
        lambda x: x.view(2, 2, 3) @ BAND[:3, :2],
        lambda x: BAND[:4, :4].view(2, 2, 4)[..., :3] @ x.view(3, 4),
        lambda x: x[:6].view(2, 3) @ x[6:].view(3, 2),
        lambda x: wengert.nn.functional.linear(BAND[:2, :3], x[:6].view(2, 3), x[6:8]),
        lambda x: wengert.nn.functional.linear(x.view(4, 3), BAND[:2, :3], point(2)),
        lambda x: wengert.nn.functional.nll_loss(x.view(2, 6), PAIRS[1:3], reduction="none"),
        lambda x: x * x.flip(0).detach(),
        lambda x: x,
        lambda x: point(3),
    ],
)
def test_the_pattern_is_exact(function, mode):
    jacobian = fit.jacobian(function, sparse=True, mode=mode, compile=False)
    found = assert_right(jacobian, function, point(12))
    assert (found.data != 0).all()
    assert jacobian.mode == mode


def nonzeros_at_random_points(derivative, size):
    points = [point(size, seed) for seed in range(3)]
    return np.any([derivative(x).abs().numpy() > 1e-11 for x in points], 0)


def parts(x, *shapes):
    """Tensors of these shapes, from the first elements of x."""
    sizes = [math.prod(shape) for shape in shapes]
    return [p.view(s) for p, s in zip(x[: sum(sizes)].split(sizes), shapes, strict=True)]


def constant(*shape):
    return point(shape, 7)


LAPLACIAN = wengert.tensor([[0.0, 1, 0], [1, -4, 1], [0, 1, 0]]).double()[None, None]
# The shapes of the input and the weight, and the options.
CONVOLUTIONS = [
    (F.conv1d, (2, 4, 9), (6, 2, 3), {"stride": 2, "padding": 3, "dilation": 2, "groups": 2}),
    (F.conv2d, (1, 2, 5, 4), (3, 2, 2, 3), {"padding": "same", "dilation": (2, 1)}),
    (F.conv3d, (1, 2, 4, 3, 3), (2, 1, 2, 2, 1), {"stride": (3, 1, 2), "padding": 1, "groups": 2}),
    (F.conv_transpose1d, (2, 4, 4), (4, 3, 2), {"stride": 3, "output_padding": 1, "groups": 2}),
    (F.conv_transpose2d, (1, 2, 3, 3), (2, 2, 3, 2), {"stride": 2, "padding": 1, "dilation": 2}),
    (F.conv_transpose3d, (2, 1, 2, 2, 3), (1, 2, 2, 1, 2), {"stride": (1, 2, 1)}),
]


def convolved(convolution, shape, kernel, options):
    sparse_kernel = constant(*kernel) * (point(kernel, 8) > 1)
    yield lambda x: convolution(*parts(x, shape), constant(*kernel), **options)
    yield lambda x: convolution(*parts(x, shape), sparse_kernel, **options)
    yield lambda x: convolution(constant(*shape), *parts(x, kernel), **options)
    yield lambda x: convolution(*parts(x, shape, kernel), **options)


LAYERS = [
    *[function for case in CONVOLUTIONS for function in convolved(*case)],
    lambda x: F.conv2d(x.view(1, 9, 12), LAPLACIAN, padding=1),
    lambda x: F.avg_pool2d(x.view(2, 6, 9), 3, 2, 1, ceil_mode=True),
    lambda x: F.lp_pool1d(x.view(2, 54), 2, 4, 2),
    lambda x: F.adaptive_avg_pool2d(x.view(2, 6, 9), (4, 2)),
    lambda x: F.fold(x.view(1, 12, 9), (4, 4), 2),
    lambda x: F.layer_norm(*parts(x, (2, 3, 4)), (3, 4), x[-12:].view(3, 4)),
    lambda x: F.rms_norm(x.view(18, 6), (6,), constant(6)),
    lambda x: F.group_norm(*parts(x, (2, 4, 3)), 2, x[-4:], x[-8:-4]),
    lambda x: F.instance_norm(x.view(3, 4, 9)),
    lambda x: F.batch_norm(x.view(3, 4, 9), None, None, training=True),
    lambda x: F.batch_norm(*parts(x, (2, 4, 3)), constant(4), constant(4), x[-4:]),
    lambda x: F.local_response_norm(x.view(2, 9, 6), 3, alpha=1),
    lambda x: F.normalize(x.view(12, 9)),
    lambda x: x.view(3, 6, 6).cumsum(1),
    lambda x: x.view(18, 6).cumprod(1),
    lambda x: x.view(6, 18).logcumsumexp(0),
]


@pytest.mark.parametrize("layer", LAYERS)
def test_the_patterns_of_layers_and_of_their_hessians_are_exact(layer):
    def loss(x):
        y = layer(x)
        return (y.sin() * constant(*y.shape)).sum()

    for derivative, function in [(fit.jacobian, layer), (fit.hessian, loss)]:
        dense = derivative(function, compile=False)
        found = derivative(function, sparse=True, compile=False)(point(108))
        np.testing.assert_allclose(found.toarray(), dense(point(108)), 1e-10, 1e-11)
        found.data[:] = 1
        np.testing.assert_array_equal(found.toarray(), nonzeros_at_random_points(dense, 108))


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: F.max_pool2d(x.view(2, 4, 3), 2, 1, 1, dilation=(2, 1)),
        lambda x: F.max_pool1d(x.view(2, 12), 3, 2, ceil_mode=True),
        lambda x: F.adaptive_max_pool2d(x.view(2, 4, 3), (3, 2)),
    ],
)
def test_a_maximum_depends_on_all_of_its_window(pool):
    found = assert_right(fit.jacobian(pool, sparse=True, compile=False), pool, point(24))
    found.data[:] = 1
    winners = [pool(x).flatten() for x in wengert.eye(24)]
    np.testing.assert_array_equal(found.toarray(), wengert.stack(winners, 1))


def test_a_running_maximum_depends_on_the_record_holder():
    def function(x):
        return x.cummax(0).values

    jacobian = fit.jacobian(function, sparse=True)
    for seed in range(3):
        assert assert_right(jacobian, function, point(9, seed)).nnz == 9


def test_the_pattern_follows_the_zeros_of_a_kernel():
    kernel = LAPLACIAN.clone()

    def function(x):
        return F.conv2d(x.view(1, 6, 6), kernel)

    jacobian = fit.jacobian(function, sparse=True)
    for entries in (5, 5, 6):
        kernel[..., 0, 0] = entries - 5
        assert assert_right(jacobian, function, point(36)).nnz == 16 * entries
    assert jacobian.eager_reason is None


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def hierarchical(x):
    """One parameter is shared by all, and five by ten members each."""
    return ((x[6:].view(5, 10) - x[1:6, None]).square() / x[0]).sum()


@pytest.mark.parametrize(
    ("function", "sweeps"),
    [
        (rosenbrock, 3),
        (lambda x: (x * x[0]).sin().sum(), 2),
        (hierarchical, 3),
        (lambda x: (x[2:, None] * x[:2]).sum(), 2),
        (lambda x: (x * x.flip(0)).sum(), 1),
        (lambda x: x.view(14, 4).cumprod(1).sum(), 4),
        (lambda x: x.logsumexp(0), 56),
        (lambda x: 2 * x.sum(), 0),
        (lambda x: point(()), 0),
    ],
)
def test_a_sparse_hessian_is_exact_and_symmetric_and_takes_few_sweeps(function, sweeps):
    hessian, x = fit.hessian(function, sparse=True, compile=False), point(56)
    found, wanted = hessian(x), wengert.func.hessian(function)(x).numpy()
    np.testing.assert_allclose(found.toarray(), wanted, 1e-12)
    assert isinstance(found, sparse.csr_array)
    assert (found.nnz, (found != found.T).nnz) == (np.count_nonzero(wanted), 0)
    assert hessian.sweeps == sweeps


@pytest.mark.parametrize("seed", range(20))
def test_a_hessian_of_any_pattern_is_recovered(seed):
    random = np.random.RandomState(seed)
    popularity = random.rand(30) ** (seed % 5 + 1)
    matrix = random.randn(30, 30) * (random.rand(30, 30) < popularity / 2)
    factor = wengert.tensor(matrix)
    hessian = fit.hessian(lambda x: x @ (factor @ x), sparse=True, compile=False)
    np.testing.assert_allclose(hessian(point(30)).toarray(), matrix + matrix.T, 1e-12, 1e-14)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_hessian_compiles_and_takes_structures_and_arguments(is_sparse):
    def function(p, scale):
        return scale * rosenbrock(p["a"]) + p["b"] ** 3

    hessian, kind = fit.hessian(function, sparse=is_sparse), "sparse" if is_sparse else "dense"
    assert repr(hessian) == f"<{kind} Hessian of function: not called yet>"
    for seed in range(3):
        a, b = point(6, seed), point((), seed)
        found = hessian({"a": a, "b": b}, 2.0)
        wanted = linalg.block_diag(2 * optimize.rosen_hess(a.numpy()), 6 * b.item())
        np.testing.assert_allclose(found.toarray() if is_sparse else found, wanted, 1e-12)
    assert repr(hessian) == f"<{kind} Hessian of function: sweeps: {3 if is_sparse else 7}>"
    assert hessian.eager_reason is None
    with pytest.raises(ValueError, match="returns one number, not 3"):
        fit.hessian(wengert.sin, sparse=is_sparse)(point(3))


def test_a_hessian_is_right_past_a_graph_break():
    def function(x):
        y = x.sin()
        np.random.default_rng(0).random()
        return rosenbrock(y)

    hessian = fit.hessian(function, sparse=True)
    for seed in range(3):
        found, x = hessian(point(6, seed)), point(6, seed)
        np.testing.assert_allclose(found.toarray(), wengert.func.hessian(function)(x), 1e-12)
        assert found.nnz == 16
    assert "test_sparse_jacobians.py" in hessian.eager_reason


@pytest.mark.parametrize("start", range(0, len(ROWS), 50))
@pytest.mark.slow
def test_the_pattern_covers_every_op(start):
    for row in ROWS[start : start + 50]:
        op = row.function(wengert)

        def function(args, op=op):
            return [y for y in leaves(op(*args)) if y.dtype._differentiable] or args[0]

        for sample in row.samples():
            args = [wengert.tensor(each) for each in sample]
            if any(each.numel() for each in args):
                dense = fit.jacobian(function, mode="reverse", compile=False)(args)
                found = fit.jacobian(function, sparse=True, compile=False)(args)
                np.testing.assert_allclose(found.toarray(), dense, 1e-6, 1e-9, err_msg=row.name)


@pytest.mark.parametrize(
    ("function", "entries"),
    [
        (lambda x: x.relu() * x.flip(0), 8),
        (lambda x: wengert.where(x > 0, x, x.flip(0)), 8),
        (lambda x: x.view(2, 2).amax(1), 4),
    ],
)
def test_the_pattern_ignores_values_that_happen_to_be_zero(function, entries):
    jacobian = fit.jacobian(function, sparse=True)
    for values in ([0.0, -1, -2, -3], [1.0, 2, -3, 4], [-1.0, 2, 4, 3]):
        x = wengert.tensor(values, dtype=wengert.float64)
        assert assert_right(jacobian, function, x).nnz == entries


@pytest.mark.parametrize("compile", [True, False])
def test_the_pattern_follows_branches_indices_constants_and_shapes(compile):
    index, matrix, state = wengert.tensor([0, 1, 2, 3]), wengert.eye(4).double(), {"shift": 0}

    def function(x):
        y = x[:4].flip(0) if x[0] > 1 else x[:4]
        return (matrix @ y[index].square())[state["shift"] :] * x[x.argmax()[None]]

    changes = [
        lambda x: None,
        lambda x: x[0].fill_(1.01),
        lambda x: x[2].fill_(9),
        lambda x: index[0].fill_(3),
        lambda x: matrix[1, 2].fill_(5),
        lambda x: state.update(shift=1),
    ]
    jacobian, x = fit.jacobian(function, sparse=True, compile=compile), point(4) - 0.1
    patterns = set()
    for change in changes:
        change(x)
        for _ in range(2):
            patterns.add(tuple(assert_right(jacobian, function, x).indices))
    assert_right(jacobian, function, point(6))
    assert len(patterns) == len(changes)
    assert jacobian.eager_reason == (None if compile else "compile=False")


def test_a_result_can_be_changed_without_harm():
    jacobian = fit.jacobian(stencil, sparse=True)
    for _ in range(3):
        found = assert_right(jacobian, stencil, point(6))
        found.indices[:] = found.indptr[:] = 0


def test_a_random_function_is_evaluated_once_for_pattern_and_values():
    def shuffled(x):
        return x[wengert.randperm(6)].square()

    jacobian, x = fit.jacobian(shuffled, sparse=True), point(6)
    for _ in range(3):
        np.testing.assert_allclose(jacobian(x).sum(0), 2 * x.numpy())


def test_a_full_row_or_column_decides_the_mode():
    for function, mode in [
        (lambda x: wengert.cat([x * x, x.sum()[None]]), "reverse"),
        (lambda x: x * x[0], "forward"),
    ]:
        jacobian = fit.jacobian(function, sparse=True)
        assert_right(jacobian, function, point(50))
        assert (jacobian.mode, jacobian.sweeps) == (mode, 2)


def test_unknown_primitives_are_followed_by_family_and_traits_or_taken_as_dense():
    batch = with_params(lambda size: ())
    roll = Linear("roll", lambda x: np.roll(x, 1, -1), batch=batch, x=lambda v: back(v))
    back = Linear("back", lambda x: np.roll(x, -1, -1), batch=batch, x=lambda v: roll(v))
    mystery = Op("mystery", roll.kernel, batch=batch, x=lambda v: back(v))
    by_rows = Op("by_rows", roll.kernel, mixes=lambda: (1,), batch=batch, x=lambda v: back(v))
    moving = Op("moving", roll.kernel, moves_elements=True, batch=batch, x=lambda v: back(v))
    for function, entries in [
        (roll, 12),
        (lambda x: x.view(3, 4).cumsum(1), 3 * (1 + 2 + 3 + 4)),
        (mystery, 144),
        (lambda x: by_rows(x.view(3, 4)), 3 * 4 * 4),
        (lambda x: x.view(3, 4).cumprod(0), 4 * (1 + 2 + 3)),
        (lambda x: wengert.nn.functional.layer_norm(x.view(3, 4), [4]), 3 * 4 * 4),
        (moving, 12),
    ]:
        jacobian = fit.jacobian(function, sparse=True)
        assert assert_right(jacobian, function, point(12)).nnz == entries


# Every element of their results counts as depending on every element of their inputs.
DENSE = """
    complex_views.complex_as_strided complex_views.complex_as_strided_scatter
    determinants.cofactor_change determinants.cofactors determinants.det determinants.slogdet
    distances.distances eig_svd.eig eig_svd.eigh
    eig_svd.svd expm.exponential factorizations.cholesky factorizations.complement factorizations.lu
    factorizations.qr factorizations.qr_complement factorizations.reflectors
    factorizations.swap_rows ldl.ldl_factor ldl.ldl_solve scatter_reduce.combine
    solves.inverse solves.least_squares solves.solve solves.solve_cholesky solves.solve_triangular
    sparse.sddmm sparse.spmm squares.mean_squared_error
"""


def test_each_primitive_that_counts_as_dense_is_a_choice():
    differentiable = {name: op for name, op in PRIMITIVES.items() if op.differentiable}
    found = [name for name, op in differentiable.items() if pattern.rule_for(op) is pattern.dense]
    assert sorted(found) == DENSE.split()


class Reversed(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return wengert.tensor(x.detach().numpy()[::-1].copy())

    @staticmethod
    def backward(ctx, gradient):
        return wengert.tensor(gradient.detach().numpy()[::-1].copy())


def test_a_function_written_in_numpy_mixes_its_own_inputs_and_goes_in_reverse():
    def function(x):
        return wengert.cat([Reversed.apply(x[:3]), x * x])

    for is_sparse, sweeps in [(True, 4), (False, 8)]:
        jacobian = fit.jacobian(function, sparse=is_sparse)
        assert_right(jacobian, function, point(5))
        assert (jacobian.mode, jacobian.sweeps) == ("reverse", sweeps)
    with pytest.raises(NotImplementedError, match="custom Function"):
        fit.jacobian(function, mode="forward")(point(5))


def test_both_modes_treat_no_grad_as_a_constant():
    def function(x):
        with wengert.no_grad():
            constant = x.sum()
        return x * constant

    jacobian = fit.jacobian(function, sparse=True, mode="forward")
    assert assert_right(jacobian, function, point(5)).nnz == 5
