import math

import numpy as np
import pytest

from wengert._core.tensor_repr import format_tensor, set_printoptions

INF, NAN = math.inf, math.nan


@pytest.fixture(autouse=True)
def default_options():
    yield
    set_printoptions(profile="default")


def shown(values, *suffixes):
    return format_tensor(np.asarray(values), list(suffixes))


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (3.0, "tensor(3.)"),
        (NAN, "tensor(nan)"),
        ([], "tensor([])"),
        ([True, False], "tensor([ True, False])"),
        ([[1, -20], [300, 4]], "tensor([[  1, -20],\n        [300,   4]])"),
        ([1.0, 1000.0], "tensor([   1., 1000.])"),
        ([1.0, 1001.0], "tensor([1.0000e+00, 1.0010e+03])"),
        ([1e8], "tensor([100000000.])"),
        ([1.1e8], "tensor([1.1000e+08])"),
        ([9e-5], "tensor([9.0000e-05])"),
        ([0.0, -100.5], "tensor([   0.0000, -100.5000])"),
        ([-0.0, 1.0], "tensor([-0., 1.])"),
        ([NAN, -INF, 1.0], "tensor([nan, -inf, 1.])"),
        ([NAN, 1.5], "tensor([   nan, 1.5000])"),
        ([[[1]], [[2]]], "tensor([[[1]],\n\n        [[2]]])"),
        (range(2000), "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])"),
    ],
)
def test_values(values, text):
    assert shown(values) == text


def test_rows_and_suffixes_wrap():
    ones = ", ".join(["1."] * 18)
    assert shown(np.ones(19), "a=1") == f"tensor([{ones},\n        1.], a=1)"
    assert shown(np.ones(18), "a=1", "b=2") == f"tensor([{ones}],\n       a=1, b=2)"
    assert shown(np.ones((0, 3)), "size=(0, 3)") == "tensor([], size=(0, 3))"


def test_hidden_values_do_not_choose_the_notation():
    set_printoptions(threshold=2, edgeitems=1)
    values = np.arange(9.0).reshape(3, 3)
    values[1, 1] = 1e-9
    assert shown(values) == "tensor([[0.,  ..., 2.],\n        ...,\n        [6.,  ..., 8.]])"


def test_a_huge_broadcast_is_not_copied():
    assert shown(np.broadcast_to(7, (10**8, 10**8))).count("7") == 36


def test_options_persist_except_sci_mode():
    set_printoptions(precision=1, sci_mode=True)
    assert shown([0.25, 2.0]) == "tensor([2.5e-01, 2.0e+00])"
    set_printoptions(linewidth=100)
    assert shown([0.25, 2.0]) == "tensor([0.2, 2.0])"
    set_printoptions(profile="short")
    assert shown([0.25, 2.0]) == "tensor([0.25, 2.00])"
    set_printoptions(profile="full")
    assert "..." not in shown(range(2000))


@pytest.mark.parametrize("bad", [{"profile": "long"}, {"edgeitems": -1}, {"linewidth": -1}])
def test_refused_options_change_nothing(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        set_printoptions(precision=1, **bad)
    assert shown(0.5) == "tensor(0.5000)"


def random_array(rng):
    shape = tuple(rng.choice([1, 2, 3, 7, 12, 31], size=rng.integers(4)))
    if rng.random() < 0.1:
        shape = (2, *shape)
    dtype = np.dtype(rng.choice(["?", "u1", "i4", "i8", "f2", "f4", "f4", "f4", "f8", "f8"]))
    if dtype.kind != "f":
        return np.asarray(rng.integers(-9, 10 ** rng.integers(1, 12), shape)).astype(dtype)
    values = rng.uniform(rng.choice([-1, 0.5]), 1, shape) * 10.0 ** rng.integers(-6, 11)
    if rng.random() < 0.4:
        values = np.round(values)
    special = rng.choice([0.0, -0.0, INF, -INF, NAN], shape)
    with np.errstate(over="ignore"):
        return np.where(rng.random(shape) < rng.choice([0, 0.2, 1]), special, values).astype(dtype)


@pytest.mark.parametrize("seed", range(8))
def test_matches_torch(seed):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(seed)
    try:
        for _ in range(150):
            options = {"profile": "default"}
            if seed % 2:
                options |= {
                    "precision": int(rng.integers(9)),
                    "threshold": int(rng.choice([0, 5, 100])),
                    "edgeitems": int(rng.integers(5)),
                    "linewidth": int(rng.integers(5, 120)),
                    "sci_mode": rng.choice([None, True, False]),
                }
            set_printoptions(**options)
            torch.set_printoptions(**options)
            array = random_array(rng)
            tensor, suffixes = torch.from_numpy(array), []
            if array.dtype.name not in ("bool", "int64", "float32"):
                suffixes.append(f"dtype={tensor.dtype}")
            if array.dtype.kind == "f" and rng.random() < 0.5:
                tensor.requires_grad_()
                suffixes.append("requires_grad=True")
            assert format_tensor(array, suffixes) == repr(tensor), options
    finally:
        torch.set_printoptions(profile="default")
