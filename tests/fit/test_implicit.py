"""Derivatives of solutions, against closed forms and finite differences."""

import copy
import gc
import math
import pickle
import weakref

import numpy as np
import pytest
from scipy import optimize

import wengert
from wengert import fit, func, nn
from wengert.autograd import forward_ad, grad, gradcheck, gradgradcheck
from wengert.testing import assert_close

EAGER = {"compile": False}


def double(values, requires_grad=False):
    return wengert.tensor(values, dtype=wengert.float64, requires_grad=requires_grad)


def wave(*shape):
    return (wengert.arange(math.prod(shape), dtype=wengert.float64) ** 2).sin().reshape(shape)


# Each solution is the cube root of `a`, which the function closes over.
CUBE_ROOTS = {
    "root": lambda a: fit.root(lambda x: x**3 - a, a, **EAGER).x,
    "fixed_point": lambda a: fit.fixed_point(lambda x: (a / x).sqrt(), a, **EAGER).x,
    "minimize": lambda a: fit.minimize(lambda x: (x**4 / 4 - a * x).sum(), a, tol=1e-12, **EAGER).x,
    "least_squares": lambda a: fit.least_squares(lambda x: x**3 - a, a, **EAGER).x,
}
solvers = pytest.mark.parametrize("solve", CUBE_ROOTS.values(), ids=CUBE_ROOTS)


def by_autograd(f):
    def derivative(a):
        a = a if a.requires_grad else a.requires_grad_()
        return grad(f(a), a, create_graph=True)[0]

    return derivative


def by_dual(f):
    def derivative(a):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(f(forward_ad.make_dual(a, wengert.ones_like(a))))[1]

    return derivative


def of_sum(transform):
    return lambda f: transform(lambda a: f(a).sum())


MODES = {
    "a": of_sum(by_autograd),
    "d": by_dual,
    "g": of_sum(func.grad),
    "r": of_sum(func.jacrev),
    "f": of_sum(func.jacfwd),
}


@solvers
@pytest.mark.parametrize(
    "modes",
    ["a", "d", "g", "r", "f", "aa", "ad", "da", "ga", "ag", "rf", "fr", "ff", "aaaa", "gfg"],
)
def test_every_mode_and_order(solve, modes):
    def derivative(function):
        for mode in modes:
            function = MODES[mode](function)
        return function(double([2.0, 0.7], "a" in modes))

    assert_close(derivative(solve), derivative(lambda a: a ** (1 / 3)), rtol=1e-6, atol=0)


@solvers
def test_float32(solve):
    a = wengert.tensor([2.0, 0.7], requires_grad=True)
    x = solve(a)
    assert x.dtype == wengert.float32
    assert_close(grad(x.sum(), a)[0], a ** (-2 / 3) / 3, rtol=1e-3, atol=0)


def test_coupled_equations_with_nested_arguments():
    def solve(matrix, shift):
        def equations(x, given):
            joined = wengert.cat([x["u"], x["v"][None]])
            return given["matrix"][0] @ joined + joined**3, -given["shift"]

        def residual(x, given):
            return sum(equations(x, given))

        given = {"matrix": [matrix], "shift": shift}
        x = fit.root(residual, {"u": [0.0, 0.0], "v": 0.0}, (given,), **EAGER).x
        return x["u"] * x["v"]

    inputs = (wave(3, 3) + 3 * wengert.eye(3)).requires_grad_(), double([1.0, 2.0, 3.0], True)
    assert gradcheck(solve, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(solve, inputs, check_fwd_over_rev=True, fast_mode=True)


def test_a_tensor_and_its_descendant_each_count_once_and_hooks_run_once():
    a, seen = double(2.0, True), []
    b = a * a
    b.register_hook(lambda g: seen.append(g.item()))
    a.register_hook(lambda g: 10 * g)
    start = double(1.0, True)
    fit.root(lambda x: x - a * b, start, **EAGER).x.backward()
    assert a.grad.item() == pytest.approx(120)
    assert seen == pytest.approx([2])
    assert start.grad is None


def test_the_function_is_not_called_again_after_its_closure_has_changed():
    a = scale = double(8.0, True)
    x = fit.root(lambda x: x**3 - scale, 1.0, **EAGER).x
    scale = None
    assert grad(grad(x, a, create_graph=True), a)[0].item() == pytest.approx(-1 / 144)


@pytest.mark.parametrize("batch", [2, 500], ids=["dense", "krylov"])
def test_a_deep_equilibrium_layer_has_the_gradient_of_its_unrolled_form(batch):
    wengert.manual_seed(0)
    layer, inputs = nn.Linear(8, 8).double(), wave(batch, 8).requires_grad_()
    wanted = [inputs, *layer.parameters()]

    def step(z):
        return (layer(z) + inputs).tanh()

    z = wengert.zeros_like(inputs)
    found = fit.fixed_point(step, z)
    assert found.success
    assert found.eager_reason is None
    for _ in range(100):
        z = step(z)
    assert_close(grad(found.x.square().sum(), wanted), grad(z.square().sum(), wanted))


def test_second_order_and_forward_mode_without_a_matrix():
    shift = wave(3500)

    def step(z, a):
        return (a * z.roll(1) + shift).tanh()

    def solved(a):
        return fit.fixed_point(step, 0 * shift, (a,), **EAGER).x.square().sum()

    def unrolled(a):
        z = shift
        for _ in range(30):
            z = step(z, a)
        return z.square().sum()

    assert_close(func.hessian(solved)(double(0.3)), func.hessian(unrolled)(double(0.3)))


def test_the_penalty_of_ridge_regression():
    x, y, penalty = wave(20, 4), wave(21)[1:], double(0.3, True)

    def loss(w):
        return (x @ w - y).square().sum() + penalty * w.square().sum()

    found = fit.minimize(loss, [0.0] * 4, tol=1e-10)
    exact = wengert.linalg.solve(x.T @ x + penalty * wengert.eye(4), x.T @ y)
    assert_close(grad(found.x[0], penalty), grad(exact[0], penalty, retain_graph=True))
    with pytest.raises(RuntimeError, match="no derivative"):
        found.stderr.sum().backward()


def test_sinkhorn_needs_its_gauge_fixed():
    cost = wave(4, 5).requires_grad_()

    def other(f):
        return -(f[:, None] - cost).logsumexp(0) - math.log(5)

    def step(f):
        return -(other(f) - cost).logsumexp(1) - math.log(4)

    def transport(f):
        return ((f[:, None] + other(f) - cost).exp() * cost).sum()

    f = start = double([0.0] * 4)
    for _ in range(60):
        f = step(f)
    centred = fit.fixed_point(lambda f: step(f) - step(f).mean(), start, **EAGER).x
    assert_close(grad(transport(centred), cost), grad(transport(f), cost))
    with pytest.raises(RuntimeError, match="singular"):
        transport(fit.fixed_point(step, start, **EAGER).x).backward()


def softened(z):
    return np.array([np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2])


@pytest.mark.parametrize("loss", ["linear", "soft_l1", "huber", "cauchy", "arctan", softened])
def test_least_squares_with_large_residuals(loss):
    t = wengert.linspace(0, 2, 8, dtype=wengert.float64)

    def solve(y, scale):
        found = fit.least_squares(
            lambda p: p[0] * (-p[1] * t).exp() - y, [2.0, 1.0], loss=loss, f_scale=scale, **EAGER
        )
        return wengert.cat([found.x, wengert.as_tensor(found.fun), double(0.0)[None] + found.cost])

    y, along = 2 * (-t).exp() + 0.4 * wave(8), wave(9)[1:]
    slope = func.jvp(solve, (y, double(0.3)), (along, double(1.0)))[1]
    ahead, behind = (solve(y + h * along, 0.3 + h) for h in (1e-3, -1e-3))
    assert_close(slope, (ahead - behind) / 2e-3, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("method", ["L-BFGS-B", "trust-constr", "trf"])
def test_an_active_bound_takes_over_the_derivative(method):
    target, top = double([2.0, 0.0], True), double(1.0, True)

    def residuals(x):
        return wengert.stack([x[0] - target[0], x[1] - target[1] - 2 * x[0]])

    if method == "trf":
        found = fit.least_squares(residuals, [0.0, 0.0], bounds=(-5, [top, 9]), **EAGER)
    else:
        bounds = [(-5, top), (None, 9)]
        found = fit.minimize(
            lambda x: residuals(x).square().sum(),
            [0.0, 0.0],
            (),
            method,
            bounds=bounds,
            **EAGER,
        )
    assert_close(grad(found.x.sum(), [target, top]), (double([0.0, 1.0]), double(3.0)))


def test_a_bound_that_is_near_but_not_reached_does_not():
    target = double([1e-5], True)
    found = fit.least_squares(lambda x: x - target, [1.0], bounds=(0, None), **EAGER)
    assert grad(found.x, target)[0].item() == pytest.approx(1)


def portfolio(returns, budget, risk):
    covariance = wave(4, 4) @ wave(4, 4).T / 4 + wengert.eye(4)
    constraints = [
        {"type": "eq", "fun": lambda w: w.sum() - budget},
        optimize.NonlinearConstraint(lambda w: w @ covariance @ w, -np.inf, risk),
        optimize.LinearConstraint(np.ones((1, 4)), -5, 5),
    ]
    return fit.minimize(
        lambda w: -returns @ w,
        [0.25] * 4,
        bounds=(0, 1),
        constraints=constraints,
        tol=1e-14,
        **EAGER,
    ).x


def test_a_constrained_portfolio():
    point = double([1.0, 1.2, 0.9, -2.0]), double(1.0), double(0.7)
    along = double([0.3, -0.2, 0.5, 1.0]), double(0.4), double(-0.6)
    weights, slope = func.jvp(portfolio, point, along)
    assert weights[3] < 1e-9 < weights[:3].min()
    ahead, behind = (
        portfolio(*[p + h * d for p, d in zip(point, along, strict=True)]) for h in (1e-3, -1e-3)
    )
    assert_close(slope, (ahead - behind) / 2e-3, rtol=1e-3, atol=1e-4)


def test_a_vertex_with_more_constraints_than_unknowns_stays_put():
    returns = double([3.0, 1.0, 0.0], True)
    budget = {"type": "eq", "fun": lambda w: w.sum() - 1}
    found = fit.minimize(
        lambda w: -returns @ w, [0.3] * 3, bounds=(0, 1), constraints=budget, **EAGER
    )
    assert grad(-found.x @ returns, returns)[0].tolist() == pytest.approx([-1, 0, 0])


def test_a_sparse_boundary_value_problem():
    def solve(heat):
        def residual(u):
            padded = nn.functional.pad(u, (1, 1))
            return (padded[2:] - 2 * u + padded[:-2]) * 4001**2 + heat * u.exp()

        return fit.root(residual, np.zeros(4000), sparse=True, **EAGER).x.max()

    slope = (solve(1.001) - solve(0.999)) / 0.002
    assert_close(by_autograd(solve)(double(1.0)), slope, rtol=1e-5, atol=0)


def test_a_solver_inside_a_solver():
    a = double(2.0, True)
    found = fit.root(lambda y: CUBE_ROOTS["root"](y) - a, 5.0, **EAGER)
    (slope,) = grad(found.x, a, create_graph=True)
    assert [slope.item(), grad(slope, a)[0].item()] == pytest.approx([12, 12])


def test_a_minimum_inside_a_minimum():
    def shrunk(penalty):
        return fit.minimize(lambda x: (x - 1) ** 2 + penalty * x * x, 0.0, tol=1e-10, **EAGER).x

    target = double(0.4, True)
    best = fit.minimize(lambda p: (shrunk(p) - target) ** 2, 1.0, tol=1e-10, **EAGER).x
    assert grad(best, target)[0].item() == pytest.approx(-1 / 0.4**2)


def test_a_tensor_kept_from_inside_the_function_is_refused():
    a, kept = double(2.0, True), []
    fit.root(lambda x: kept.append(2 * x) or x - a, 1.0, **EAGER)
    with pytest.raises(RuntimeError, match="kept from inside"):
        sum(kept).backward()


class NumpySquare(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.x = x.numpy().copy()
        return x * x

    @staticmethod
    def backward(ctx, g):
        return g * wengert.tensor(2 * ctx.x)


def blurred(x, a):
    return x - x.mean() + a * wave(len(x)).diff(append=double([0.0]))


@pytest.mark.parametrize(
    ("solve", "phrase"),
    [
        (lambda a: fit.root(lambda x: x * x - a, 1.0), "singular"),
        (lambda a: fit.root(lambda x: x * x + 1 + a, 1.3), "did not converge"),
        (lambda a: fit.root(blurred, np.zeros(3001), (a,)), "singular"),
        (lambda a: fit.minimize(lambda x: (x.sum() - a - 1) ** 2, [0.0, 0.0]), "singular"),
        (lambda a: fit.minimize(lambda x: (x - a) ** 4, 0.7), "singular|converge"),
        (lambda a: fit.minimize(lambda x: (x - a).cosh(), 5.0, options={"maxiter": 1}), "converge"),
        (lambda a: fit.minimize(lambda x: NumpySquare.apply(x - a) + x * x, 1.0), "custom"),
        (lambda a: fit.minimize(lambda x: (x.item() - a) ** 2, 1.0, (), "Powell"), "not depend"),
        (lambda a: fit.fixed_point(lambda x: x.cos() + a, 0.0, options={"maxiter": 2}), "converge"),
    ],
)
def test_a_derivative_that_is_not_defined_is_refused(solve, phrase):
    x = solve(double(0.0, True)).x
    with pytest.raises(RuntimeError, match=f"cannot differentiate the solution.*({phrase})"):
        x.sum().backward()


def test_vmap_over_problems_is_refused():
    with pytest.raises(RuntimeError, match="one problem at a time"):
        func.vmap(lambda a: fit.root(lambda x: x - a, 1.0).x)(double([1.0, 2.0]))


def test_a_write_to_an_input_before_backward_is_noticed():
    a = double(2.0, True)
    x = fit.root(lambda x: a * x - 1, 1.0, **EAGER).x
    with wengert.no_grad():
        a += 1
    with pytest.raises(RuntimeError, match=r"in-?place"):
        x.backward()


@pytest.mark.filterwarnings("ignore:.*(graph break|eagerly)")
@pytest.mark.parametrize("differentiate", [func.grad, by_autograd])
def test_inside_a_compiled_function(differentiate):
    step = wengert.compile(differentiate(lambda a: CUBE_ROOTS["root"](2 * a).square()))
    for a in (1.0, 2.0, 4.0, 0.5):
        assert step(double(a)).item() == pytest.approx(4 / 3 * (2 * a) ** (-1 / 3))


def test_a_fitted_module_has_its_differentiable_solution_beside_it():
    model, target = nn.Linear(1, 1, bias=False).double(), double(3.0, True)
    found = fit.least_squares(lambda m: m(double([2.0])) - target, model, **EAGER)
    assert found.x is model
    assert model.weight.is_leaf
    assert model.weight.item() == pytest.approx(1.5)
    func.functional_call(model, found.parameters, double([4.0])).backward()
    assert target.grad.item() == pytest.approx(2)


def test_a_history_that_nobody_asked_for_is_not_in_the_way():
    model = nn.Linear(2, 2).double()
    found = fit.minimize(lambda x: model(x).square().sum() + x @ x, [0.0, 0.0], **EAGER)
    x, values = found.x, found.x.tolist()
    assert x.requires_grad
    assert model.weight.grad is None
    assert x.numpy().tolist() == np.asarray(x).tolist() == [each.numpy() for each in x] == values
    assert (2 * x[0]).abs().numpy() == abs(2 * values[0])
    assert type(found.fun) is float
    assert round(x[0], 3) == round(values[0], 3)
    with pytest.raises(RuntimeError, match="requires grad"):
        (x + model.bias).numpy()
    assert np.isfinite(found.stderr.numpy()).all()
    for twin in (copy.deepcopy(found), pickle.loads(pickle.dumps(found))):
        assert type(twin.x) is wengert.Tensor
        assert twin.x.tolist() == values
    assert f"{found.fun:.10g}" in repr(found)
    for _ in range(2):
        x.requires_grad_().sum().backward()
    assert x.grad.tolist() == [2, 2]
    x[0] = 5
    x *= 2
    assert x.tolist() == [10, 2 * values[1]]


def test_without_a_gradient_the_results_are_plain():
    a = double(2.0, True)
    with wengert.no_grad():
        unrecorded = fit.minimize(lambda x: (x - a) ** 2, 0.0, **EAGER)
    for found in (unrecorded, fit.minimize(lambda x: (x - 2) ** 2, a, **EAGER)):
        assert type(found.x) is wengert.Tensor
        assert not found.x.requires_grad
        assert type(found.fun) is float


def test_a_solution_is_freed_without_the_collector():
    a = double(2.0, True)
    gc.disable()
    try:
        x = fit.root(lambda x, a: x**3 - a, 1.0, (a,), method="newton", **EAGER).x
        x.backward()
        watched = weakref.ref(a)
        del x, a
        assert watched() is None
    finally:
        gc.enable()
