"""`assert_close` and `make_tensor`."""

from math import inf, nan

import numpy as np
import pytest

import wengert


def check(t, arguments):
    eval(
        f"t.testing.assert_close({arguments})",
        {"t": t, "T": t.tensor, "np": np, "nan": nan, "inf": inf},
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "T([100.0, inf]), T([100.0001, inf])",
        "T(1.0).half(), T(1.001).half()",
        "T(1j), T(1.000001j)",
        "T([nan]), T([nan]), equal_nan=True",
        "T([1.0]), T([1.000001]).double(), check_dtype=False",
        "t.nn.Parameter(T(1.0)), T(1.0)",
        "{'a': [1, np.ones(2), None]}, {'a': (1, np.ones(2), None)}",
        "np.float32(1), 1.0",
        "T([10]), T([11]), rtol=0.1, atol=0",
        "T([]), T([])",
    ],
)
def test_close_values_pass(t, arguments):
    check(t, arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "phrase"),
    [
        ("T([1.0, 100]), T([1.0, 100.0002])", AssertionError, r"1 / 2 \(50.0%\)\n.*index \(1,\)"),
        ("1.0, 1.000001", AssertionError, "Scalars are not close"),
        ("T([2**60]), T([2**60 + 1])", AssertionError, "Tensor-likes are not equal"),
        ("T([-128], dtype=t.int8), T([127], dtype=t.int8)", AssertionError, "difference: 255"),
        ("T([True]), T([False])", AssertionError, "not equal"),
        ("T([nan]), T([nan])", AssertionError, "not close"),
        ("T([1.0]), T([inf])", AssertionError, "not close"),
        ("T([1.0]), T([[1.0]])", AssertionError, "attribute 'shape'"),
        ("T([1.0]), T([1.0]).double()", AssertionError, "attribute 'dtype'"),
        ("t.eye(2), t.eye(2).T, check_stride=True", AssertionError, "attribute 'stride"),
        ("1, 1.0", AssertionError, "do not match"),
        ("[1], [1, 2]", AssertionError, "length of the sequences"),
        ("{'a': 1}, {'b': 1}", AssertionError, "keys of the mappings"),
        ("{'a': [T(1)]}, {'a': [T(2)]}", AssertionError, r"item \['a'\]\[0\]"),
        ("1, 2, msg='mine'", AssertionError, "^mine$"),
        ("1, 2, msg=lambda text: 'mine: ' + text", AssertionError, "^mine: Scalars"),
        ("T(1.0), 1.0", TypeError, "No comparison pair"),
        ("t.nn.Parameter(T(1.0)), T(1.0), allow_subclasses=False", TypeError, "No comparison pair"),
        ("1, 1, rtol=1", ValueError, "Both 'rtol' and 'atol'"),
    ],
)
def test_differences_are_named(t, arguments, error, phrase):
    with pytest.raises(error, match=phrase):
        check(t, arguments)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "options", [{}, {"low": 0, "high": 1.5, "exclude_zero": True}, {"noncontiguous": True}]
)
def test_make_tensor_gives_pytorchs_samples(torch, dtype, options):
    made = []
    for library in (wengert, torch):
        library.manual_seed(0)
        x = library.testing.make_tensor(
            2, 3, dtype=getattr(library, dtype), device="cpu", **options
        )
        made.append((x.numpy(), x.stride()))
    np.testing.assert_allclose(made[0][0], made[1][0], atol=1e-6, strict=True)
    assert made[0][1] == made[1][1]


def test_make_tensor_makes_leaves_and_checks_its_range(t):
    options = {"dtype": t.float32, "device": "cpu"}
    x = t.testing.make_tensor(
        (4,), low=-inf, high=inf, noncontiguous=True, requires_grad=True, **options
    )
    assert (x.is_leaf, x.requires_grad, bool(x.isfinite().all())) == (True, True, True)
    with pytest.raises(ValueError, match="must be less than"):
        t.testing.make_tensor(1, low=20, **options)
