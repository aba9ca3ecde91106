"""The native radix sort gives the stable order, exactly."""

import numpy as np
import pytest

import wengert


def awkward(shape, dtype):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "i":
        info = np.iinfo(dtype)
        values = [*random.integers(info.min, info.max, 40), info.min, info.max, 0, -1, 1]
    else:
        tiny = np.finfo(dtype).smallest_subnormal
        values = [*random.normal(size=40), 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, tiny, -tiny]
        values += [1.0, np.nextafter(np.ones((), dtype), 2)]
    return random.choice(np.array(values, dtype), shape)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("shape", "dim"), [((300,), 0), ((40, 500), 1), ((2, 130, 3), 1)])
def test_ties_keep_their_order(shape, dim, descending, dtype):
    x = awkward(shape, dtype)
    ranks = np.unique(x, return_inverse=True)[1].reshape(shape)  # NaNs are one rank, the last
    wanted = np.argsort(-ranks if descending else ranks, dim, stable=True)
    f = wengert.compile(lambda x: x.argsort(dim=dim, descending=descending), fullgraph=True)
    for _ in range(2):
        np.testing.assert_array_equal(f(wengert.tensor(x)).numpy(), wanted)
    assert f.report().numpy_calls == 0


def test_a_large_part_of_a_row_and_a_row_of_equal_keys():
    x = wengert.stack([wengert.randperm(200).float(), wengert.ones(200)])
    f = wengert.compile(lambda x: x.topk(60).indices, fullgraph=True)
    assert f(x).tolist() == f(x).tolist() == x.topk(60).indices.tolist()
    assert f.report().numpy_calls == 0
