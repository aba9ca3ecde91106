"""Eager kernels that choose their method by size, on sizes at either side of each choice."""

import itertools

import mpmath
import numpy as np
import pytest

import wengert

from support.derivative_checks import array, assert_same
from support.optimizer_settings import each_setting

SHAPES = [
    (63, 3),
    (64, 2),
    (70, 31),
    (70, 64),
    (65, 512),
    (65, 513),
    (512, 5),
    (513, 5),
    (20_011, 3),
    (9, 17, 5),
    (3, 600, 2),
    (2, 3, 515),
    (70, 1, 9),
    (6, 5, 1, 12),
    (8, 3, 9, 10),
]
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "gaps": lambda x: np.repeat(x, 2, -1)[..., ::2],
}


def with_special_values(values):
    spoilt = values.copy()
    spoilt.flat[[1, values.size // 2, values.size - 2]] = np.nan, np.inf, -np.inf
    return spoilt


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions_over_every_choice_of_dims(shape, layout, dtype):
    # Small integers add up exactly, in whatever order.
    plain = np.random.RandomState(0).randint(-99, 100, shape).astype(dtype)
    counts = range(1, len(shape) + 1)
    choices = [dims for n in counts for dims in itertools.combinations(range(len(shape)), n)]
    for values in (plain, with_special_values(plain)):
        x = wengert.from_numpy(LAYOUTS[layout](values))
        for dims, keepdim, name in itertools.product(
            choices, (False, True), ("sum", "amax", "amin")
        ):
            with np.errstate(invalid="ignore"):
                wanted = getattr(np, name)(values, dims, keepdims=keepdim)
            got = getattr(x, name)(dims, keepdim)
            np.testing.assert_array_equal(got.numpy(), wanted, f"{name} {dims}", strict=True)


@pytest.mark.parametrize(
    ("shape", "dims"),
    [((1_000_003, 2), 0), ((2, 1_000_003), 1), ((2, 500_000, 2), 1), ((1000, 2, 1000), (0, 2))],
)
def test_long_float32_sums_keep_their_digits(shape, dims):
    """Added one by one, these terms would be off by a part in a hundred."""
    total = wengert.full(shape, 0.1).sum(dims)
    np.testing.assert_allclose(total.numpy(), 0.1 * np.prod(shape) / total.numel(), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(256, 256), (256, 258), (301, 257)], ids=str)
@pytest.mark.parametrize("factor_shape", [(), (1,), (1, 1, 1)], ids=str)
def test_gradient_of_a_single_factor(factor_shape, shape, layout, dtype):
    values, weights = np.random.RandomState(0).randint(-2, 3, (2, *shape)).astype(dtype)
    factor = wengert.from_numpy(np.ones(factor_shape, dtype)).requires_grad_()
    x = wengert.from_numpy(LAYOUTS[layout](values)).requires_grad_()
    for product in (factor * x, x * factor):
        seed = wengert.from_numpy(weights).view(product.shape)
        gradients = wengert.autograd.grad(product, (factor, x), seed)
        wanted = np.full(factor_shape, (values * weights).real.sum(dtype="f8"), dtype)
        np.testing.assert_array_equal(gradients[0].numpy(), wanted, strict=True)
        np.testing.assert_array_equal(gradients[1].numpy(), weights, strict=True)


def test_gradient_of_a_single_float32_factor_keeps_its_digits():
    factor, x = wengert.ones((), requires_grad=True), wengert.full((4_000_003,), 0.1)
    (factor * x).backward(wengert.ones_like(x))
    assert factor.grad.item() == pytest.approx(400_000.3, rel=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(64, 128), (65, 128)], ids=str)
def test_relu_matches_pytorch(torch, shape, layout, dtype):
    values = 3 * np.random.RandomState(0).randn(*shape)
    values = values if dtype == "int32" else with_special_values(values)
    values = LAYOUTS[layout](values.astype(dtype))
    got, wanted = (t.from_numpy(values).relu() for t in (wengert, torch))
    np.testing.assert_array_equal(got.numpy(), wanted.numpy(), strict=True)
    assert got.stride() == wanted.stride()


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "layer_norm"])
@pytest.mark.parametrize("shape", [(63, 5), (64, 5), (5, 20, 33), (70, 513)], ids=str)
def test_normalizing_many_rows_matches_pytorch(torch, name, shape):
    values, weights = np.random.RandomState(0).randn(2, *shape)
    results = []
    for t in (wengert, torch):
        x = t.tensor(values, requires_grad=True)
        if name == "layer_norm":
            y = t.nn.functional.layer_norm(x, shape[-1:])
        else:
            y = x.logsumexp(-1, True) if name == "logsumexp" else getattr(x, name)(-1)
        (y * t.tensor(weights)).sum().backward()
        results.append([array(y), array(x.grad)])
    assert_same(*results, 1e-12, 1e-12)


@pytest.mark.parametrize("compiled", [False, True])
def test_float32_gelu_is_within_its_stated_error(compiled):
    huge = np.geomspace(10, 3e38, 200)
    points = np.concatenate([np.linspace(-10, 10, 4001), huge, -huge, 1 / huge[:-20]]).astype("f")
    wanted = np.array([float(x * mpmath.ncdf(x)) for x in points.clip(-1e9).tolist()])

    def gelu(x):
        return wengert.nn.functional.gelu(x)

    function = wengert.compile(gelu, fullgraph=True) if compiled else gelu
    for _ in range(2):
        error = abs(function(wengert.tensor(points)).numpy() - wanted)
        assert (error <= 2e-7 * abs(points.astype("d"))).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gelu_of_several_blocks_matches_pytorch(torch, layout):
    values = LAYOUTS[layout](3 * np.random.RandomState(0).randn(301, 499).astype("f"))
    results = []
    for t in (wengert, torch):
        x = t.from_numpy(values).requires_grad_()
        y = t.nn.functional.gelu(x)
        y.sum().backward()
        results.append([array(y), array(x.grad)])
    assert_same(*results, 1e-6, 2e-6)


@each_setting
def test_parameters_of_several_blocks_move_as_in_pytorch(torch, name, options):
    results = []
    for t in (wengert, torch):
        random = np.random.RandomState(0)
        starts = [random.randn(*shape) for shape in [(70_001,), (301, 257), (2, 40_000)]]
        parameters = [t.tensor(start) for start in starts] + [t.tensor(starts[1]).t()]
        optimizer = getattr(t.optim, name)(parameters, **options)
        for _ in range(7):  # RAdam changes its formula in the sixth step
            for parameter in parameters:
                parameter.grad = t.tensor(random.randn(*parameter.shape))
            optimizer.step()
        states = [entry for each in parameters for entry in optimizer.state[each].values()]
        results.append([array(each) for each in parameters + states if each is not None])
    assert_same(*results, 1e-10, 1e-10)
