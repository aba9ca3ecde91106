"""`odeint` against closed forms and SciPy."""

import math
import re

import numpy as np
import pytest
import scipy.integrate

import wengert
from wengert import fit, func, nn
from wengert._prims.linalg import solves
from wengert.integrate import _methods, odeint
from wengert.testing import assert_close

ADAPTIVE = ["dopri5", "stiff"]
methods = pytest.mark.parametrize("method", [*ADAPTIVE, "rk4"])
LOOSE = {"rtol": 1e-5, "atol": 1e-5}


def double(values):
    return wengert.tensor(values, dtype=wengert.float64)


def compiled(f):
    return wengert.compile(f, fullgraph=True)


@pytest.mark.parametrize(("method", "order"), [("dopri5", 5), ("stiff", 4)])
def test_the_orders_of_a_step_its_estimate_and_its_polynomial(method, order):
    def field(t, y):
        return wengert.stack([y[1] * t.cos(), -y[0] * y[1] + t])

    def errors(h):
        t, y = double(0.3), double([1.0, 0.5])
        step = _methods.ADAPTIVE[method].step(field, t, y, [field(t, y)], double(h))
        exact = scipy.integrate.solve_ivp(
            lambda t, y: field(double(t), double(y)).numpy(),
            (0.3, 0.3 + h),
            y.numpy(),
            "DOP853",
            [0.3 + 0.4 * h, 0.3 + h],
            rtol=3e-14,
            atol=1e-16,
            max_step=h / 4,
        ).y.T
        p = [*step.polynomial, 0]
        inside = y + 0.4 * (p[0] + 0.6 * (p[1] + 0.4 * (p[2] + 0.6 * p[3])))
        found = step.y.numpy() - exact[1], step.error.numpy(), inside.numpy() - exact[0]
        return np.linalg.norm(found, axis=1)

    powers = np.log2(errors(0.04) / errors(0.02))
    assert (powers > np.array([order + 1, order, order]) - 0.25).all()


@methods
@pytest.mark.parametrize("times", [np.linspace(0, 2, 41), np.linspace(1, -1, 41)])
def test_the_solution_and_its_derivatives_in_state_parameter_and_times(method, times):
    def solution(y0, rate, t):
        return odeint(lambda t, y: rate * t * y, y0, t, method=method)

    def exact(y0, rate, t):
        return y0 * (rate * (t * t - t[0] * t[0]) / 2).exp()[:, None]

    point = double([1.0, -2.0]), double(-0.7), double(times)
    assert_close(solution(*point), exact(*point), **LOOSE)
    wanted = func.jacrev(exact, (0, 1, 2))(*point)
    transform = func.jacfwd if times[0] else func.jacrev
    assert_close(compiled(transform(solution, (0, 1, 2)))(*point), wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_samples_take_their_own_steps(method):
    def end(rate):
        return odeint(lambda t, y: -rate * y, double([1.0]), [0, 1], method=method, rtol=1e-6)[1, 0]

    rates = double([0.1, 3.0])
    assert_close(func.vmap(end)(rates), wengert.stack([*map(end, rates)]), rtol=1e-12, atol=0)
    assert_close(compiled(func.vmap(func.grad(end)))(rates), -(-rates).exp(), **LOOSE)


def test_second_derivatives():
    def end(rate):
        return odeint(lambda t, y: -rate * y * y, double(1.0), [0, 2])[1]

    for second in (func.hessian(end), func.grad(func.grad(end))):
        assert_close(compiled(second)(double(0.5)), double(1.0), **LOOSE)


@methods
def test_a_module_and_containers(method):
    class Spring(nn.Module):
        def __init__(self):
            super().__init__()
            self.stiffness = nn.Parameter(wengert.tensor(4.0))

        def forward(self, t, state):
            return {"v": -self.stiffness * state["x"][0], "x": [state["v"]]}

    spring, t = Spring(), wengert.linspace(0, 1, 21)

    def step():
        y0 = {"x": [wengert.ones(2, 1)], "v": wengert.zeros(2, 1)}
        x = odeint(spring, y0, t, method=method)["x"][0]
        return x.detach(), wengert.autograd.grad(x[-1, 0, 0], spring.stiffness)[0]

    wanted = (2 * t).cos()[:, None, None].expand(21, 2, 1), wengert.tensor(-math.sin(2) / 4)
    assert_close(step(), wanted, rtol=1e-4, atol=1e-4)
    assert_close(compiled(step)(), wanted, rtol=1e-4, atol=1e-4)


def test_a_stiff_problem_takes_few_steps():
    def robertson(t, y, stack=wengert.stack):
        a, b, c = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return stack([b - a, a - b - c, c])

    times, start = [0, 1, 1e4, 1e9], [1.0, 0, 0]
    options = {"rtol": 1e-6, "atol": [1e-12, 1e-16, 1e-8], "max_steps": 1000}
    solve = compiled(lambda y0: odeint(robertson, y0, times, method="stiff", **options))
    wanted = scipy.integrate.solve_ivp(
        robertson, (0, 1e9), start, "LSODA", times, args=(np.array,), rtol=1e-11, atol=1e-20
    )
    assert_close(solve(double(start)), double(wanted.y.T), rtol=1e-4, atol=1e-16)
    assert solve.report().numpy_calls == 0
    with pytest.raises(RuntimeError, match=r't = 0\.0.*max_steps=50 .*method="stiff"'):
        odeint(robertson, double(start), times, max_steps=50)


@pytest.mark.parametrize("mode", [lambda f: f, compiled], ids=["eager", "compiled"])
def test_a_rejected_step_that_gave_nan_leaves_the_gradient_alone(mode):
    seen = []

    def end(rate, note=lambda y: y):
        def drain(t, y):
            return note(-rate * y.sqrt().square())

        return odeint(drain, double(1.0), [0, 0.5], rtol=1e-2, atol=1e-2)[1]

    rate = double(30.0)
    end(rate, lambda y: seen.append(bool(y.isnan())) or y)
    assert any(seen)
    assert_close(mode(func.grad(end))(rate), func.jacfwd(end)(rate))


def test_f_is_not_called_past_the_last_time():
    seen = []
    odeint(lambda t, y: seen.append(t.item()) or -y, double(1.0), [0, 0.3, 0.3, 0.7])
    assert max(seen) == pytest.approx(0.7, abs=1e-15)


def test_a_complex_state_and_a_single_time():
    y0 = wengert.tensor([1 + 0j], dtype=wengert.complex128)
    assert_close(odeint(lambda t, y: 1j * y, y0, [0, math.pi])[1], -y0, **LOOSE)
    assert_close(odeint(lambda t, y: y, y0, [2.0]), y0[None])


def test_it_works_inside_fit():
    t = wengert.linspace(0, 3, 12, dtype=wengert.float64)
    seen = 2 / (1 + (2 / 0.1 - 1) * (-1.5 * t).exp())

    def residuals(p):
        return odeint(lambda t, y: p[0] * y * (1 - y / p[1]), p[2], t) - seen

    found = fit.least_squares(residuals, [1.0, 1.0, 0.2])
    assert found.eager_reason is None
    assert_close(found.x, double([1.5, 2, 0.1]), **LOOSE)


@pytest.mark.parametrize("method", [*ADAPTIVE, "rk4"])
@pytest.mark.parametrize("how", ["eager", "compiled", "vmap"])
def test_a_solve_that_cannot_go_on_names_the_time(method, how):
    def solve(edge):
        t = wengert.linspace(0, 2, 9)
        return odeint(
            lambda t, y: (edge - t).sqrt() + 0 * y, double(1.0), t, method=method, rtol=1e-3
        )

    run = {"eager": solve, "compiled": wengert.compile(solve), "vmap": func.vmap(solve)}[how]
    shape = (2,) if how == "vmap" else ()
    for _ in range(2):
        run(double(3.0).expand(shape))
    with pytest.raises(RuntimeError, match=r"cannot go on at t = 1\.25: .* NaN"):
        run(double([3.0, 1.25] if shape else 1.25))


Y = wengert.ones(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "euler"}, "method must be 'dopri5', 'stiff' or 'rk4'"),
        ({"t": [0, 2, 1]}, "rise or fall throughout"),
        ({"t": [0, math.inf]}, "t must be finite"),
        ({"t": 1.0}, "t must be a vector"),
        ({"y0": [1.0, 2.0]}, "y0 must be a floating-point tensor"),
        ({"y0": Y.long()}, "y0 must be a floating-point tensor"),
        ({"f": lambda t, y: y[0]}, "has shape [] where y0 has a tensor of shape [2]"),
        ({"f": lambda t, y: [y[0], y[1]]}, "Join single slopes with wengert.stack()"),
        ({"f": lambda t, y: y[0], "y0": (Y, Y)}, "the result of f must be like y0"),
        ({"f": lambda t, y: y * 1j}, "is complex, so y0 must be too"),
        ({"y0": Y * 1j, "method": "stiff"}, "needs a real state"),
        ({"f": None}, "f must be a function or a module"),
        ({"atol": -1}, "atol must not be negative"),
        ({"max_steps": 0}, "max_steps must be an int"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        odeint(**{"f": lambda t, y: y, "y0": Y, "t": [0, 1]} | arguments)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["lm", "BFGS", "trust-exact", "newton"])
def test_a_fit_steps_back_from_a_trial_whose_solution_is_infinite(method):
    times = wengert.linspace(0, 1, 6, dtype=wengert.float64)

    def residuals(k):
        return odeint(lambda t, y: k * y * y, times[-1], times, max_steps=30, **LOOSE) - 1 / (
            1 - 0.9 * times
        )

    def run(start):
        if method == "newton":
            return fit.root(lambda k: residuals(k)[-1], start, method=method)
        if method == "lm":
            return fit.least_squares(residuals, start, method=method)
        return fit.minimize(lambda k: residuals(k).square().sum(), start, method=method)

    assert run(0.5).x.item() == pytest.approx(0.9, rel=1e-5)
    with pytest.raises(RuntimeError, match=r"t = 0\.6"):
        run(1.5)


@pytest.mark.parametrize("compile", [lambda f: f, wengert.compile], ids=["eager", "compiled"])
def test_the_stiff_method_factors_singular_matrices_without_an_error(compile):
    def solution(a, b):
        return solves.solve(a, b, solves.unchecked_lu(a), False)

    solve, b = compile(func.vmap(solution, (0, None))), double([[1.0], [2.0]])
    matrices = double([[[1.0, 2.0], [4.0, 3.0]], [[1.0, 2.0], [2.0, 4.0]]])
    for _ in range(3):
        regular, singular = solve(matrices, b)
        assert_close(regular, double([[0.2], [0.4]]))
        assert not singular.isfinite().any()
