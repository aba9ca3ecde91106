"""A float16 result or gradient that fits must not overflow, or stop growing, on the way.

A row is `expression | inputs`, with the gradient of the result last if it is not all ones.
`full(v, *shape)` is v throughout. `signs(v, *shape)` is v and then -v, so that its sum fits.
"""

import math

import numpy as np
import pytest

import wengert

from support.derivative_checks import array

TABLE = """
F.avg_pool2d(x, 2, 1, 1, count_include_pad=False) | full(4e4, 1, 4, 4), full(4e4, 1, 5, 5)
F.avg_pool2d(x, 260, ceil_mode=True) | full(1, 1, 260, 260), full(4e4, 1, 1, 1)
F.lp_pool1d(x, 2, 2) | full(400, 1, 4)
F.adaptive_avg_pool2d(x, 2) | full(4e4, 1, 5, 5)
F.max_pool1d(x, 7, 1) | T.eye(12)[6:7], signs(4e4, 1, 6)
x @ y | signs(4e4, 1, 8), full(2, 8, 2)
x @ y | full(1, 1, 2, 2), full(4, 8, 2, 2), signs(4e4, 8, 2, 2)
F.linear(x, y, z) | full(200, 2, 4, 2), full(200, 1, 2), full(-4e4, 1)
F.bilinear(x, y, z) | full(0.01, 1, 2), full(300, 1, 2), full(300, 1, 2, 2)
T.addmm(x, y, z) | full(-4e4, 1, 1), full(200, 1, 2), full(200, 2, 1)
T.baddbmm(x, y, z, alpha=0.01) | full(1, 1, 1, 1), full(2000, 1, 1, 2), full(200, 1, 2, 1)
T.einsum("ij,k->k", x, y) | full(4e4, 2, 2), full(0.01, 2)
T.linalg.cross(x, y) | full(300, 3), full(300, 3)
T.linalg.vecdot(x, y) | signs(4e4, 8), full(2, 8)
F.conv1d(x, y, z) | full(200, 1, 1, 2), full(200, 1, 1, 2), full(-4e4, 1)
F.conv1d(x, y) | full(1, 4, 1, 4), full(1, 1, 1, 1), signs(4e4, 4, 1, 4)
F.conv_transpose1d(x, y) | signs(4e4, 1, 1, 8), full(1, 1, 1, 8)
F.fold(x, (1, 15), (1, 8)) | signs(4e4, 8, 8)
F.scaled_dot_product_attention(x, x, y) | full(300, 1, 1, 2, 4), full(3, 1, 1, 2, 4)
T.nn.MultiheadAttention(2, 1, dtype=x.dtype)(x, x, x)[1] | full(4000, 2, 1, 2)
F.interpolate(x, 5001) | full(1, 1, 1, 2)
F.interpolate(x, 2, mode="area") | full(6e4, 1, 1, 5)
F.grid_sample(x, y, align_corners=True) | T.eye(70000, 1).view(1, 1, 1, -1), full(-1, 1, 1, 1, 2)
F.embedding_bag(first(5000), x, first(1)) | full(100, 2, 2)
F.embedding_bag(first(2)[None], x, mode="sum", per_sample_weights=y) | full(4e4,1,2), signs(2,1,2)
F.embedding(first(70000), x, scale_grad_by_freq=True) | full(1, 2, 1), full(4e4, 70000, 1)
x[first(8)] | full(1, 2), signs(4e4, 8)
x.gather(0, first(5000)) | full(1, 2)
x.index_add(0, first(8), y) | full(1, 2, 3), signs(4e4, 8, 3)
x.scatter_add(1, first(5000)[None], y) | full(1, 2, 2), full(1, 1, 5000)
x.scatter_reduce(0, first(4), y, "mean") | full(1, 2), full(4e4, 4)
x.scatter_reduce(0, first(4), y, "prod") | full(1, 2), T.tensor([300, 300, 0.01, 0.01])
x + y | full(1, 8, 1), full(1, 1), signs(4e4, 8, 1)
x.unfold(0, 8, 1) | full(1, 15), signs(4e4, 8, 8)
"""


def signs(value, *shape):
    count = math.prod(shape)
    return wengert.where(wengert.arange(count) < count // 2, value, -value).view(shape)


NAMES = {
    "T": wengert,
    "F": wengert.nn.functional,
    "full": lambda value, *shape: wengert.full(shape, float(value)),
    "signs": signs,
    "first": lambda count: wengert.zeros(count, dtype=wengert.int64),
}


def value_and_gradients(row, dtype):
    wengert.manual_seed(0)
    text, arguments = row.split(" | ")
    tensors = [each.half().to(dtype) for each in eval(f"[{arguments}]", NAMES)]
    names = [name for name in "xyz" if name in compile(text, "row", "eval").co_names]
    inputs = [each.requires_grad_() for each in tensors[: len(names)]]
    y = eval(text, NAMES | dict(zip(names, inputs, strict=True)))
    (seed,) = tensors[len(names) :] or [wengert.ones_like(y)]
    return [y, *wengert.autograd.grad(y, inputs, seed)]


@pytest.mark.parametrize("row", TABLE.strip().splitlines())
def test_what_fits_in_float16_is_found(row):
    got, wanted = (value_and_gradients(row, dtype) for dtype in (wengert.float16, wengert.float64))
    assert {each.dtype for each in got} == {wengert.float16}
    for a, b in zip(map(array, got), map(array, wanted), strict=True):
        fits = np.abs(b) < 65000
        np.testing.assert_allclose(a[fits], b[fits], rtol=5e-3, atol=1e-3)


def test_mixed_dtypes_are_still_refused():
    half, single = wengert.ones(1, 1, 2, dtype=wengert.float16), wengert.ones(1)
    with pytest.raises(RuntimeError, match="expected a bias"):
        wengert.nn.functional.conv1d(half, half, single)
    with pytest.raises(RuntimeError, match="same dtype"):
        wengert.addmm(half[0], half[0].T[:1], single.expand(1, 2))
