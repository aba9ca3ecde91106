"""Pointwise functions in native code: exact where NumPy is, and else within a bound in ulp."""

import itertools

import mpmath as mp
import numpy as np
import pytest

import wengert

FLOATS = ["float32", "float64"]


def natively(function, *arrays):
    compiled, tensors = wengert.compile(function, fullgraph=True), list(map(wengert.tensor, arrays))
    for _ in range(2):
        result = compiled(*tensors)
    assert (compiled.report().replays, compiled.report().numpy_calls) == (1, 0)
    return result.numpy()


def eagerly(function, *arrays):
    return function(*map(wengert.tensor, arrays)).numpy()


def special(dtype):
    if np.dtype(dtype).kind != "f":
        info = np.iinfo(dtype)
        numbers = [1, 2, 3, 7, 8, 12, 31, 63, 64, 100, info.max]
        return np.array(numbers + [-x for x in numbers if info.min] + [info.min or 9], dtype)
    info = np.finfo(dtype)
    numbers = [0, 1, 0.1, 0.5, 3, 7.5, 1e10, np.inf, np.nan, info.max, info.smallest_subnormal]
    return np.array([*numbers, *np.negative(numbers)], dtype)


def all_pairs(x):
    return [each.ravel() for each in np.meshgrid(x, x)]


def assert_same_numbers(found, wanted):
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))


DIVISIONS = ["fmod", "remainder", "floor_divide"]
EXACT = [*itertools.product([*DIVISIONS, "copysign", "nextafter"], FLOATS)]
EXACT += itertools.product(
    [*DIVISIONS, "gcd", "bitwise_left_shift", "bitwise_right_shift"], ["uint8", "int16", "int64"]
)


@pytest.mark.parametrize(("name", "dtype"), EXACT)
def test_exact_functions(name, dtype):
    function, pairs = getattr(wengert, name), all_pairs(special(dtype))
    assert_same_numbers(natively(function, *pairs), eagerly(function, *pairs))


def test_lcm_and_signbit():
    pairs = all_pairs(np.arange(-12, 13))
    assert_same_numbers(natively(wengert.lcm, *pairs), np.lcm(*pairs))
    for x in (special("float32"), pairs[0]):
        assert np.array_equal(natively(wengert.signbit, x), np.signbit(x))


def test_a_replay_raises_on_an_integer_division_by_zero():
    compiled, x = wengert.compile(wengert.remainder), wengert.arange(1, 9)
    for _ in range(3):
        compiled(x, x)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(x, x - 1)


@pytest.mark.parametrize("dtype", FLOATS)
def test_logarithms_of_whole_powers_are_whole(dtype):
    exponents = np.arange(-120.0, 120)
    assert np.array_equal(natively(wengert.log2, (2**exponents).astype(dtype)), exponents)
    tens = np.array([float(f"1e{n}") for n in range(-30, 31)], dtype)
    assert np.array_equal(natively(wengert.log10, tens), np.arange(-30, 31))


def _ndtri(p):
    with mp.workprec(1200 if p < 1e-20 else 200):
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)


# The function, the true one, the largest argument, and the bound.
BOUNDED = {
    "asin": (wengert.asin, mp.asin, 1, 4),
    "acos": (wengert.acos, mp.acos, 1, 4),
    "atan": (wengert.atan, mp.atan, 1000, 4),
    "atan2": (lambda x: wengert.atan2(x, x.new_tensor(-0.75)), lambda y: mp.atan2(y, -0.75), 9, 4),
    "sinh": (wengert.sinh, mp.sinh, 89, 4),
    "cosh": (wengert.cosh, mp.cosh, 89, 4),
    "erfinv": (wengert.erfinv, mp.erfinv, 1, 8),
    "ndtri": (lambda x: wengert.special.ndtri(x.abs()), lambda p: _ndtri(abs(p)), 1, 8),
    "trigamma": (lambda x: wengert.polygamma(1, x), lambda x: mp.psi(1, x), 30, 8),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", BOUNDED)
def test_error_bounds_and_special_values(name, dtype):
    (function, true, top, bound), random = BOUNDED[name], np.random.default_rng(0)
    small = np.exp(random.uniform(-14, 0, 30))
    x = np.concatenate([random.uniform(0, 1, 60), small, 1 - small]) * top
    x = (x * random.choice([-1, 1], len(x))).astype(dtype)
    x = np.concatenate([x[x != np.rint(x)], special(dtype)])
    found, count = natively(function, x), len(x) - len(special(dtype))
    with mp.workprec(90):
        wanted = [true(mp.mpf(each)) for each in x[:count].tolist()]
        errors = np.array([float(abs(y - w)) for y, w in zip(found.tolist(), wanted, strict=False)])
    assert (errors / np.spacing(np.abs(np.array(wanted, dtype)))).max() <= bound
    np.testing.assert_allclose(
        found[count:], eagerly(function, x[count:]), 16 * np.finfo(dtype).eps, 1e-44
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_angles_on_the_axes_and_at_infinity(dtype):
    pairs = all_pairs(special(dtype))
    found, wanted = natively(wengert.atan2, *pairs), np.arctan2(*pairs)
    np.testing.assert_allclose(found, wanted, 4 * np.finfo(dtype).eps, np.finfo(dtype).tiny)
    is_number = wanted == wanted
    assert np.array_equal(np.signbit(found[is_number]), np.signbit(wanted[is_number]))
