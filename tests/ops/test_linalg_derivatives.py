"""Derivatives of linear algebra where the op table does not reach: ties and singular matrices."""

import itertools
import math

import numpy as np
import pytest

import wengert
from wengert import func, linalg
from wengert._prims.linalg import elimination

from support.derivative_checks import (
    array,
    assert_same,
    check_forward,
    check_reverse,
    gradient_function,
    value_and_gradient,
)


def drawn(*shape, seed=0):
    return np.random.RandomState(seed).standard_normal(shape)


def gradient_at(function, a):
    x = wengert.tensor(a, requires_grad=True)
    function(x).backward()
    return array(x.grad)


def by_permutations(a):
    """The determinant as a polynomial."""
    rows, total = range(a.shape[-1]), 0
    for order in itertools.permutations(rows):
        swaps = sum(i > j for i, j in itertools.combinations(order, 2))
        total = total + (-1) ** swaps * math.prod(a[i, order[i]] for i in rows)
    return total


SINGULAR = {
    "a zero": np.zeros((1, 1)),
    "two equal rows": np.array([[1.0, 2], [1, 2]]),
    "zeros": np.zeros((3, 3)),
    "nilpotent": np.eye(4, k=1),
    "rank 3 up to rounding": drawn(4, 3) @ drawn(3, 4, seed=1),
    "rank 2": np.diag([2.0, 0, 3, 0]),
    "rank 1": np.ones((4, 4)),
    "nearly singular": np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 9 + 1e-13]]),
    "regular": drawn(4, 4),
}


@pytest.mark.parametrize("imaginary", [0, 0.5j])
@pytest.mark.parametrize("name", SINGULAR)
@pytest.mark.slow
def test_det_has_its_polynomials_derivatives_to_third_order(name, imaginary):
    def derivatives(det):
        def function(x):
            return wengert.real(det(x * (1 + imaginary)) * (2 + imaginary))

        x, direction = wengert.tensor(SINGULAR[name]), wengert.tensor(drawn(*SINGULAR[name].shape))
        second = gradient_function(func.grad(function))
        third = gradient_function(second)
        tangents = [func.jvp(f, (x,), (direction,))[1] for f in (function, lambda x: second(x)[0])]
        return [gradient_at(function, SINGULAR[name]), *second(x), *third(x), *tangents]

    assert_same(derivatives(linalg.det), derivatives(by_permutations), 1e-9, 1e-10)


def test_cofactors_in_a_batch_that_mixes_regular_singular_and_nan():
    batch = np.array([[[1.0, 2], [3, 4]], [[1, 2], [2, 4]], np.full((2, 2), np.nan)])
    wanted = np.array([[[4.0, -3], [-2, 1]], [[4, -2], [-2, 1]], np.full((2, 2), np.nan)])
    assert_same([gradient_at(lambda a: a.det().sum(), batch)], [wanted])


@pytest.mark.parametrize(
    "values",
    [
        linalg.eigvalsh,
        linalg.svdvals,
        lambda a: linalg.eigh(a).eigenvalues,
        lambda a: linalg.svd(a).S,
        lambda a: linalg.eig(a).eigenvalues.real,
    ],
)
def test_ties_do_not_spoil_the_derivative_of_the_values(values):
    def function(a):
        return values(a).square().sum()

    a = np.diag([2.0, 2, 0, 0])
    assert_same([gradient_at(function, a), func.grad(function)(wengert.tensor(a))], [2 * a] * 2)
    assert func.jvp(function, (wengert.tensor(a),), (wengert.ones(4, 4).double(),))[1] == 8


@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
def test_zero_singular_values_do_not_spoil_the_leading_vectors(shape):
    def leading(a):
        u, _, vh = linalg.svd(a)
        return u[:, :1] @ vh[:1]

    a = np.zeros(shape)
    a[1, 2] = 3
    check_reverse(leading, [a])
    check_forward(leading, [a])


def test_a_tie_spoils_only_the_eigenvectors_that_it_concerns():
    def projector(column):
        return lambda a: (v := linalg.eigh(a + a.T).eigenvectors[:, column]).outer(v)

    a = np.diag([1.0, 1, 2])
    check_reverse(projector(2), [a])
    check_forward(projector(2), [a])
    _, (gradient,) = value_and_gradient(wengert, projector(0), [a])
    assert not gradient.isfinite().all()


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_the_null_space_from_a_full_svd_has_its_derivative(imaginary):
    def projector(a):
        null = linalg.svd(a + imaginary * a.flip(1)).Vh[2:]
        return (null.mH @ null).abs()

    for function in (projector, gradient_function(projector)):
        check_reverse(function, [drawn(2, 4)])
        check_forward(function, [drawn(2, 4)])


def test_cholesky_solve_has_the_right_gradient_whatever_the_unread_half_holds():
    factor, b = drawn(3, 3) + 3 * np.eye(3), wengert.tensor(drawn(3, 2))
    given, masked = (
        gradient_at(lambda x, part=part: wengert.cholesky_solve(b, part(x)).sum(), factor)
        for part in (wengert.clone, wengert.tril)
    )
    assert_same([np.tril(given)], [masked])


def test_the_gradient_of_matrix_exp_is_accurate_for_a_huge_cotangent():
    small, huge = (
        gradient_at(lambda a, scale=scale: a.matrix_exp()[0, 1] * scale, drawn(3, 3))
        for scale in (1, 1e30)
    )
    assert_same([huge / 1e30], [small], 1e-13, 0)


@pytest.mark.parametrize(
    "function", [linalg.inv, linalg.det, wengert.logdet, lambda a: linalg.solve(a, a[0])]
)
def test_the_backward_pass_does_not_factor_the_matrix_again(function, monkeypatch):
    calls, factor = [], elimination._one_lu
    monkeypatch.setattr(elimination, "_one_lu", lambda a: calls.append(a) or factor(a))
    gradient_at(lambda a: function(a).sum(), drawn(3, 3) + 3 * np.eye(3))
    assert len(calls) == 1


def test_values_alone_are_differentiated_through_every_kind_of_level():
    a = wengert.tensor(np.array([np.diag([3.0, 1]), np.diag([1.0, 3])]))
    wanted = (a == 3).double()

    def largest(a):
        return wengert.vmap(linalg.svdvals)(a)[:, 0].sum()

    with wengert.no_grad():
        assert_same([func.grad(largest)(a)], [wanted])
    assert_same([gradient_at(largest, array(a))], [wanted])
    assert func.jvp(largest, (a,), (wanted,))[1] == 2
    with wengert.autograd.forward_ad.dual_level(), wengert.no_grad():
        dual = wengert.autograd.forward_ad.make_dual(a, wanted)
        assert wengert.autograd.forward_ad.unpack_dual(linalg.svdvals(dual[0])).tangent[0] == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda a: wengert.cholesky_inverse(a.tril()),
        lambda a: wengert.triangular_solve(a[:, :2], a).solution,
    ],
)
def test_forward_mode_is_right_where_pytorchs_disagrees_with_its_own_reverse_mode(function):
    check_forward(function, [drawn(3, 3) + 3 * np.eye(3)])


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("shape", [(301, 301), (2, 130, 130)])
def test_the_rule_of_a_large_cholesky_factor_works_on_blocks(shape, dtype, torch):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape)) / 20
    start, found = (real + 1j * imaginary if dtype == "c16" else real), []
    for t in (wengert, torch):
        a = t.tensor(start, requires_grad=True)
        factor = t.linalg.cholesky(a @ a.mH + t.eye(shape[-1]))
        (slope,) = t.autograd.grad((factor * a).real.sum(), a, create_graph=True)
        found.append([slope.detach().numpy(), t.autograd.grad(slope.real.sum(), a)[0].numpy()])
    np.testing.assert_allclose(*found, atol=1e-10)


def test_one_matrix_times_a_batch_of_columns(t):
    random = np.random.default_rng(0)
    matrix, columns = random.normal(size=(30, 20)), random.normal(size=(3, 4, 20, 1))
    a, x = (t.tensor(each, requires_grad=True) for each in (matrix, columns))
    for product in (a @ x, t.vmap(t.vmap(lambda x: a @ x[:, 0]))(x)[..., None]):
        np.testing.assert_allclose(product.detach().numpy(), matrix @ columns)
        by_a, by_x = t.autograd.grad(product.sum(), (a, x))
        np.testing.assert_allclose(by_a.numpy(), np.ones((30, 1)) * columns.sum((0, 1)).T)
        np.testing.assert_allclose(by_x[1, 2, :, 0].numpy(), matrix.sum(0))
