"""Direct convolution in native code gives the values and both gradients that patches give."""

import random

import pytest

import wengert
from wengert.nn import functional as F


def random_case(seed):
    pick = random.Random(seed)
    dims, groups = pick.choice([1, 2, 2, 2, 3]), pick.choice([1, 1, 2, 3])
    channels, filters = pick.choice([(8, 8), (3, 17), (16, 9), (9, 2), (1, 1)])
    options = {
        name: [pick.choice(choices) for _ in range(dims)]
        for name, choices in [
            ("stride", [1, 1, 2, 3]),
            ("dilation", [1, 1, 2]),
            ("padding", [0, 1, 3]),
        ]
    }
    kernel = [pick.choice([1, 2, 3, 4][: 6 - dims]) for _ in range(dims)]
    x = (pick.choice([1, 3]), channels * groups, *[pick.randint(7, 10) for _ in range(dims)])
    if seed % 3:
        return getattr(F, f"conv{dims}d"), x, (filters * groups, channels, *kernel), groups, options
    options["output_padding"] = [pick.randrange(stride) for stride in options["stride"]]
    weight = (channels * groups, filters, *kernel)
    return getattr(F, f"conv_transpose{dims}d"), x, weight, groups, options


@pytest.mark.parametrize("seed", range(24))
def test_it_agrees_with_patches(seed):
    function, x_shape, weight_shape, groups, options = random_case(seed)

    def step(x, weight):
        y = function(x, weight, groups=groups, **options)
        return y.detach(), *wengert.autograd.grad(y, (x, weight), y.detach().sin())

    wengert.manual_seed(seed)
    compiled = wengert.compile(step, fullgraph=True)
    for _ in range(3):
        args = [
            wengert.randn(s, dtype=wengert.float64).requires_grad_()
            for s in (x_shape, weight_shape)
        ]
        wengert.testing.assert_close(compiled(*args), step(*args), rtol=1e-10, atol=1e-10)


def test_it_holds_no_matrix_of_patches():
    x, weight = wengert.randn(4, 16, 24, 24), wengert.randn(16, 16, 5, 5)
    compiled = wengert.compile(lambda x, weight: F.conv2d(x, weight, padding=2), fullgraph=True)
    for _ in range(3):
        compiled(x, weight)
    kernels = [row[0] for row in compiled.report().times]
    assert "matmul 2304x400 @ 400x16" in kernels
    assert not any(str(2304 * 400) in each for each in kernels)
