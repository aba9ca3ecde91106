"""The inline elementary functions against mpmath. `python -m compiler.backend.test_math N` prints
the largest errors over N arguments from each range."""

import sys

import fit_elementary
import mpmath as mp
import numpy as np
import pytest

from wengert._compiler.backend import build
from wengert._compiler.backend.codegen import coefficients
from wengert._compiler.backend.target import GENERIC

from compiler.backend.reference import Builder

FUNCTIONS = ["exp", "expm1", "log", "log1p", "log2", "log10", "tanh", "sin", "cos", "erf"]
DTYPES = [np.float32, np.float64]
TARGETS = {"host": None, "generic": GENERIC}


def compiled(name, x, target):
    """The backend's results, and NumPy's or SciPy's."""
    builder = Builder()
    builder.graph.outputs = [builder.op(name, builder.input(x))]
    status, (result,) = builder.run(build(builder.graph, target))
    assert status == 0
    return result, builder.known[builder.graph.outputs[0]]


def arguments(name, dtype, count):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    lowest, highest = np.log(float(info.smallest_subnormal)), np.log(float(info.max))
    ranges = [
        np.exp(random.uniform(lowest, highest, count)),
        np.exp(random.uniform(-20, 15, count)),
    ]
    ranges += [random.uniform(0, top, count) for top in (1, 2, 7, 40, -lowest)]
    if name in ("sin", "cos"):
        ranges.append(np.rint(np.exp(random.uniform(0, 14, count))) * (np.pi / 2))
    x = np.concatenate(ranges).astype(dtype)
    x = np.concatenate([x, 1 + x[count : 2 * count], -x])
    low = {"log": 0, "log2": 0, "log10": 0, "log1p": -1, "exp": -1e4, "expm1": -1e4}.get(
        name, -np.inf
    )
    return x[(x > low) & (x < (highest - 1e-4 if "exp" in name else np.inf))]


def largest_error(name, x, results):
    def error(argument, result):
        # mpmath takes long over an erf or tanh that is 1 to any precision.
        argument = max(-50, min(argument, 50)) if name in ("erf", "tanh") else argument
        true = mp.log(argument, 2) if name == "log2" else getattr(mp, name)(mp.mpf(argument))
        return abs(mp.mpf(result) - true) / float(np.spacing(x.dtype.type(abs(true))))

    assert np.isfinite(results).all()
    with mp.workprec(90):
        return float(max(map(error, x.tolist(), results.tolist())))


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
class TestFunction:
    @pytest.mark.slow
    def test_is_within_four_ulp(self, name, dtype, target):
        x = arguments(name, dtype, 250)
        assert largest_error(name, x, compiled(name, x, target)[0]) <= 4

    def test_special_values(self, name, dtype, target):
        info = np.finfo(dtype)
        x = [0, np.inf, np.nan, 1, info.max, info.tiny, info.smallest_subnormal, 1e-40, 1e6, 1e22]
        x = np.array([*x, 87, 88.5, 89, 103, 104.5, 200, 709.7, 710, 745, 746], dtype)
        found, wanted = compiled(name, np.concatenate([x, -x]), target)
        np.testing.assert_allclose(found, wanted, rtol=4 * info.eps, atol=info.smallest_subnormal)
        np.testing.assert_array_equal(
            np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0])
        )


def powers(x, y, target):
    builder = Builder()
    builder.graph.outputs = [builder.op("pow", builder.input(x), builder.input(y))]
    return builder.run(build(builder.graph, target))[1][0]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_float32_powers_are_rounded_correctly(target):
    random, info = np.random.default_rng(0), np.finfo(np.float32)
    special = [
        0,
        1,
        2,
        3,
        10,
        0.5,
        2.5,
        np.inf,
        np.nan,
        info.max,
        info.smallest_subnormal,
        2**24 - 1,
    ]
    grid = np.meshgrid(*[[*special, *np.negative(special)]] * 2)
    x = np.exp(random.uniform(-103, 88, 3000) * random.choice([1, 0.01, 1e-5], 3000))
    y = random.uniform(-104, 88, 3000) / np.log(x)
    x, y = (np.append(*pair).astype("f4") for pair in zip((x, y), grid, strict=True))
    found = powers(x, y, target)
    with mp.workprec(90), np.errstate(all="ignore"):
        wanted = np.array([*map(pow, x.astype("f8"), y.astype("f8"))]).astype("f4")
        wanted[:3000] = [
            float(mp.power(*pair)) for pair in zip(x[:3000].tolist(), y.tolist(), strict=False)
        ]
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(*(np.signbit(each[wanted == 0]) for each in (found, wanted)))


def largest_error_of_float64_powers(count, target):
    random = np.random.default_rng(0)
    y = random.uniform(-17, 17, 4 * count) * random.choice([1, 1, 0.1, 1e-5], 4 * count)
    logarithms = (random.uniform(-708, 709, 2 * count) / y[: 2 * count]).clip(-744, 709)
    x = np.concatenate([np.exp(logarithms), random.uniform(0, 4, count)])
    x = np.append(x, 1 + random.normal(size=count) * 10 ** random.uniform(-16, -1, count))
    with mp.workprec(90):
        wanted = map(mp.power, x.tolist(), y.tolist())
        pairs = zip(powers(x, y, target).tolist(), wanted, strict=True)
        return max(float(abs(found - true) / np.spacing(float(true))) for found, true in pairs)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
class TestFloat64Powers:
    def test_are_within_one_ulp(self, target):
        assert largest_error_of_float64_powers(1000, target) <= 1

    def test_are_exact_where_they_can_be(self, target):
        cases = [(b, n, b**n) for b in range(-300, 300) for n in range(20) if abs(b**n) < 2**53]
        cases += [(b * b, 1.5, b**3) for b in range(3000)]
        cases += [(2.0**n, -3, 2.0 ** (-3 * n)) for n in range(-340, 358)]
        x, y, wanted = (np.array(each, "f8") for each in zip(*cases, strict=True))
        np.testing.assert_array_equal(powers(x, y, target), wanted)

    def test_special_values(self, target):
        info = np.finfo("f8")
        special = [
            0,
            1,
            2,
            3,
            0.5,
            2.5,
            1e30,
            np.inf,
            np.nan,
            info.max,
            info.tiny,
            5e-324,
            2**53 - 1,
        ]
        x, y = (each.ravel() for each in np.meshgrid(*[[*special, *np.negative(special)]] * 2))
        with np.errstate(all="ignore"):
            found, wanted = powers(x, y, target), np.array([*map(pow, x, y)])
        np.testing.assert_allclose(found, wanted, rtol=info.eps, atol=0)
        np.testing.assert_array_equal(*(np.signbit(each[wanted == 0]) for each in (found, wanted)))


def test_coefficients_are_the_derived_ones():
    for name, table in fit_elementary.derive().items():
        assert getattr(coefficients, name) == table


if __name__ == "__main__":
    for name in FUNCTIONS:
        errors = []
        for dtype in DTYPES:
            x = arguments(name, dtype, int(sys.argv[1]))
            errors += [largest_error(name, x, compiled(name, x, t)[0]) for t in TARGETS.values()]
        print(f"| `{name}` |", " | ".join(f"{error:.2f}" for error in errors), "|", flush=True)
    errors = [largest_error_of_float64_powers(int(sys.argv[1]), t) for t in TARGETS.values()]
    print("float64 `pow`:", *(f"{error:.2f}" for error in errors))
