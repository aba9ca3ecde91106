"""Small factorings and solves in native code, against LAPACK's in eager mode."""

import numpy as np
import pytest

import wengert
from wengert import linalg

from support.derivative_checks import assert_same


def definite(a):
    return a @ a.mT


SYSTEMS = {
    "inv": lambda a, b: linalg.inv(a) @ b,
    "solve": linalg.solve,
    "solve of a transpose": lambda a, b: linalg.solve(a.mT, b.flip(-2)),
    "solve from the right": lambda a, b: linalg.solve(a, b.mT, left=False),
    "slogdet": lambda a, b: wengert.stack(list(linalg.slogdet(a))) * b.sum(),
    "cholesky": lambda a, b: linalg.cholesky(definite(a)) @ b,
    "upper cholesky": lambda a, b: linalg.cholesky(definite(a).triu(), upper=True) @ b,
    "cholesky_solve": lambda a, b: wengert.cholesky_solve(b, linalg.cholesky(definite(a))),
    "upper": lambda a, b: linalg.solve_triangular(definite(a), b, upper=True),
    "lower": lambda a, b: linalg.solve_triangular(definite(a), b, upper=False),
    "unit": lambda a, b: linalg.solve_triangular(a / 9, b, upper=True, unitriangular=True),
}


def system(seed, batch, other_batch, size, columns, dtype):
    """Well conditioned, but only if rows are exchanged."""
    random = np.random.RandomState(seed)
    a = random.randn(*batch, size, size) / size + 5 * np.eye(size)
    order = random.rand(*batch, size, 1).argsort(-2)
    a, b = np.take_along_axis(a, order, -2), random.randn(*other_batch, size, columns)
    return [wengert.tensor(each.astype(dtype), requires_grad=True) for each in (a, b)]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-5)])
@pytest.mark.parametrize(
    "sizes",
    [
        ((), (), 1, 1),
        ((), (), 2, 3),
        ((), (), 16, 5),
        ((3, 1), (1, 2), 5, 1),
        ((900,), (900,), 3, 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", SYSTEMS)
@pytest.mark.slow
def test_value_and_gradients_are_native(name, sizes, dtype, tolerance):
    def step(a, b):
        x = SYSTEMS[name](a, b)
        return x.detach(), *wengert.autograd.grad(x.sin().mean(), (a, b))

    compiled = wengert.compile(step, fullgraph=True)
    for seed in range(3):
        given = system(seed, *sizes, dtype)
        assert_same(compiled(*given), step(*given), tolerance, tolerance)
    report = compiled.report()
    assert (report.replays, report.numpy_calls) == (2, 0)


def outcome(function, a):
    try:
        return [each.numpy().tobytes() for each in function(a)]
    except linalg.LinAlgError as error:
        return str(error)


def troublesome(dtype):
    """Singular in exact arithmetic, so that rounding decides what LAPACK says; or not finite."""
    random = np.random.RandomState(0)
    for _ in range(40):
        columns = random.randint(-9, 10, (4, 3)) * random.randint(0, 2, (4, 3))
        yield (columns @ columns.T).astype(dtype)
    for number in (np.nan, np.inf):
        for place in ((0, 0), (3, 1), (3, 3)):
            a = np.eye(4, dtype=dtype)
            a[place] = number
            yield a


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["inv", "inv_ex", "cholesky", "cholesky_ex"])
@pytest.mark.slow
def test_lapack_decides_on_singular_matrices(name, dtype):
    def step(a):
        result = factor(a)
        return list(result)[-1:] if name.endswith("_ex") else [result.isnan()]

    factor = getattr(linalg, name)
    for array in troublesome(dtype):
        compiled, a = wengert.compile(step, fullgraph=True), wengert.tensor(array)
        for _ in range(2):
            compiled(wengert.eye(4, dtype=a.dtype))
        assert (compiled.report().replays, compiled.report().numpy_calls) == (1, 0)
        assert outcome(compiled, a) == outcome(step, a)
        assert compiled.report().replays == 1


def test_one_more_recording_serves_all_nearly_singular_matrices():
    def step(matrices):
        return wengert.stack([linalg.inv(a) for a in matrices])

    compiled = wengert.compile(step, fullgraph=True)
    sound = wengert.eye(2, dtype=wengert.float64).repeat(4, 1, 1)
    compiled(sound)
    for position in (3, 2, 1, 0):
        matrices = sound.clone()
        matrices[position] = wengert.tensor([[1, 1], [1, 1 + 1e-12]], dtype=wengert.float64)
        assert_same([compiled(matrices)], [step(matrices)], 1e-15, 0)
    report = compiled.report()
    assert (report.recordings, report.replays, report.numpy_calls) == (2, 3, 4)


def test_an_unused_factoring_still_raises_before_later_writes():
    count = wengert.zeros(())

    @wengert.compile(fullgraph=True)
    def step(a):
        linalg.cholesky(a)
        count.add_(1)

    for _ in range(3):
        step(wengert.eye(3))
    with pytest.raises(linalg.LinAlgError, match="not positive-definite"):
        step(-wengert.eye(3))
    assert (count.item(), step.report().replays) == (3, 2)


@pytest.mark.parametrize("size", [3, 20])
def test_slogdet_of_a_singular_or_undefined_matrix(size):
    def step(a):
        return wengert.stack(list(linalg.slogdet(a)))

    compiled = wengert.compile(step, fullgraph=True)
    for number in (0.0, 0.0, np.nan, -2.0, np.inf):
        a = wengert.eye(size)
        a[-1, -1] = number
        assert_same([compiled(a)], [step(a)], 1e-6, 0)
    assert compiled.report().replays == 4


@pytest.mark.parametrize("shape", [(17, 17), (2, 40, 5), (131, 70), (12, 900)])
@pytest.mark.parametrize(("upper", "unit"), [(False, False), (True, False), (True, True)])
def test_large_triangular_solves_are_native(shape, upper, unit):
    def step(a, b):
        x = wengert.linalg.solve_triangular(a, b, upper=upper, unitriangular=unit)
        return x.detach(), *wengert.autograd.grad(x.sin().sum(), (a, b))

    compiled, rows = wengert.compile(step, fullgraph=True), shape[-2]
    for _ in range(3):
        a = wengert.randn(*shape[:-1], rows, dtype=wengert.float64) / rows + wengert.eye(rows)
        args = a.requires_grad_(), wengert.randn(shape, dtype=wengert.float64).requires_grad_()
        wengert.testing.assert_close(compiled(*args), step(*args), rtol=1e-11, atol=1e-11)
    assert not any("NumPy" in row[0] for row in compiled.report().times)
