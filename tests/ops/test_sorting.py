"""Each way of sorting keeps ties in order, with NaN last and the two zeros equal."""

import numpy as np
import pytest

import wengert

DTYPES = ["float16", "float32", "float64", "int16", "int32", "int64", "uint8", "bool"]


def samples(dtype, shape, has_ties):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal]
        x = rng.standard_normal(shape)
        if has_ties:
            x = np.where(rng.random(shape) < 0.2, rng.choice(special, shape), x.round(1))
        return x.astype(dtype)
    if dtype == "bool":
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype)
    x = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return (
        rng.choice(np.array([limits.min, limits.max, *x.flat[:20]], dtype), shape)
        if has_ties
        else x
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("descending", [False, True])
def test_long_rows_are_in_pytorchs_stable_order(torch, dtype, has_ties, descending):
    x = samples(dtype, (7, 700), has_ties)
    for dim in (0, 1):
        wanted = torch.tensor(x).argsort(dim=dim, descending=descending, stable=True).numpy()
        assert np.array_equal(wengert.tensor(x).argsort(dim, descending), wanted)
    if dtype != "bool":
        assert np.array_equal(wengert.tensor(x).topk(9, largest=descending).indices, wanted[:, :9])
        if not descending:
            assert np.array_equal(wengert.tensor(x).kthvalue(300).indices, wanted[:, 299])
