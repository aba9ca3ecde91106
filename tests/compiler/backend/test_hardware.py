"""Where C leaves a result to the processor, a replay gives what eager mode gives."""

import numpy as np
import pytest

import wengert
from wengert._support import casts

from compiler.backend import reference
from compiler.backend.fuzzer import assert_same_bits

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
SIZES = [0, 0.5, 1.5, 300, 70_000, 2.0**31 - 1, 2.0**31, 3e9, 2.0**40 + 5, 2.0**63, 1e30, np.inf]
# An odd count, so that some fall into the tail of a vectorized loop.
FLOATS = np.array([*SIZES, *np.negative(SIZES), np.nan] * 3)


def check_replay(function, *arrays):
    inputs = [wengert.from_numpy(array) for array in arrays]
    compiled = wengert.compile(function, fullgraph=True)
    compiled(*inputs)
    for found, wanted in zip(compiled(*inputs), function(*inputs), strict=True):
        assert_same_bits(found.numpy(), wanted.numpy())
    assert compiled.report().replays == 1


@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
@pytest.mark.parametrize("name", [*INTEGERS, "uint16"])
def test_an_eager_cast_does_not_depend_on_the_place_in_the_array(source, name):
    with np.errstate(all="ignore"):
        x, dtype = FLOATS.astype(source), np.dtype(name)
        wanted = reference.cast(x.astype("f8"), dtype)
        assert_same_bits(casts.astype(x, dtype), wanted)
        assert_same_bits(casts.astype(x[::2], dtype), wanted[::2])
        assert [casts.astype(np.array(each), dtype) for each in x] == wanted.tolist()


def test_tensors_are_cast_by_the_rule_for_arm_where_that_holds(monkeypatch):
    monkeypatch.setattr(casts, "SATURATES", True)
    assert wengert.tensor([3e9] * 9, dtype=wengert.float64).int().tolist() == [2**31 - 1] * 9


@pytest.mark.parametrize("source", ["f4", "f8"])
@pytest.mark.parametrize("name", INTEGERS)
def test_every_way_to_cast(source, name):
    dtype = getattr(wengert, name)

    def function(x):
        copied, by_slice, by_element = wengert.zeros(3, len(x), dtype=dtype)
        copied.copy_(x)
        by_slice[::2] = x[::2]
        by_element[0] = x[14]
        constant = wengert.full_like(x, -300.0)[:5].to(dtype)
        singles = [x[place].to(dtype) for place in (11, 14, 23, 24)]
        converted = [x.to(dtype), x[::2].to(dtype), x.sum(dtype=dtype), x.cumsum(0, dtype=dtype)]
        return [copied, by_slice, by_element, constant, *singles, *converted]

    check_replay(function, FLOATS.astype(source))


@pytest.mark.parametrize("name", INTEGERS)
def test_shifts_and_integer_division(name):
    def function(a, b):
        divisor = wengert.where(b == 0, 1, b)
        quotients = [wengert.div(a, divisor, rounding_mode=mode) for mode in ("floor", "trunc")]
        return [a << b, a >> b, *quotients, a % divisor, a.fmod(divisor), a.abs(), -a, a * b]

    info = np.iinfo(name)
    values = np.array([0, 1, -1, 7, info.bits, 100, info.min, info.max]).astype(name)
    check_replay(function, *[grid.flatten() for grid in np.meshgrid(values, values)])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_zeros_and_nan_in_minima_and_maxima(dtype):
    def function(a, b):
        pairs = [f(a, b) for f in (wengert.maximum, wengert.minimum, wengert.fmax, wengert.fmin)]
        bounded = [a.clamp(min=b), a.clamp(max=b), a.clamp(0, 1), a.clamp(-1, 0), a.relu()]
        return [*pairs, *bounded, wengert.maximum(a[0], b[5]), wengert.minimum(a[1], b[0])]

    values = np.array([0.0, -0.0, 1, -np.inf, np.nan], dtype)
    check_replay(function, *[grid.flatten() for grid in np.meshgrid(values, values)])
