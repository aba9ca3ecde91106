"""A result that fits its dtype is not lost on the way, nor are its slopes.

For a wider sweep, with every row in every dtype and mode, set `WENGERT_TEST_POINTS=16`.
"""

import functools
import math
import os

import mpmath as mp
import numpy as np
import pytest

import wengert

from ops import extreme_rows
from ops.extreme_rows import COMPLEX, ROWS, function_of, inputs_of
from support.exact import faults

F = wengert.nn.functional
HALF, SINGLE, DOUBLE = wengert.float16, wengert.float32, wengert.float64
POINTS = int(os.environ.get("WENGERT_TEST_POINTS", "0"))

# These have decompositions with cases of their own for extreme inputs.
COMPILED = [
    *["x.asinh()", "t.atan2(x, y)", "t.lerp(x[:, 0], x[:, 1], y)", "F.softplus(x, 4, 1000)"],
    *["x.mean(1)", "x.std(1)", "x.norm(2, 1)", "F.layer_norm(x, (3,))"],
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.expression} to order {row.order}")
def test_sweep(row):
    for dtype in row.dtypes if POINTS or row not in COMPLEX else [SINGLE]:
        inputs = inputs_of(row, dtype, POINTS) if POINTS else spread_inputs(row, dtype)
        # mpmath takes long over float64's second slopes, which come from the same rules.
        order = row.order if POINTS or dtype is SINGLE else min(row.order, dtype is DOUBLE)
        for compiled in (False, True) if POINTS else (False,):
            options = {"order": order, "compiled": compiled, "beside": row.beside}
            assert not faults(function_of(row), row.formula, *inputs, **options)


def spread_inputs(row, dtype):
    """Of each input's points, the smallest and the largest, and in float32 two between."""
    ranks = [0, 10, 16, 19] if dtype is SINGLE else [0, 19]
    return [x[x.abs().reshape(20, -1).amax(1).argsort()[ranks]] for x in inputs_of(row, dtype, 20)]


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
@pytest.mark.parametrize("expression", COMPILED)
def test_compiled(expression, dtype):
    row = next(row for row in ROWS if row.expression == expression)
    options = {"order": 1, "compiled": True, "beside": row.beside}
    assert not faults(function_of(row), row.formula, *spread_inputs(row, dtype), **options)


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    def run(function, *inputs):
        if request.param == "eager":
            return function(*inputs)
        compiled = wengert.compile(function, fullgraph=True)
        return [compiled(*inputs) for _ in range(2)][-1]

    return run


def with_slope(function, x):
    x = x.detach().requires_grad_()
    y = function(x)
    return y.detach(), wengert.autograd.grad(y.sum(), x)[0]


def assert_near(got, wanted, rtol):
    np.testing.assert_allclose(got.double().numpy(), np.asarray(wanted), rtol=rtol, atol=0)


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
def test_long_rows_of_any_size_side_by_side(dtype, run):
    """Large arrays take other kernels, which redo only the rows that are out of range."""
    info, unit = wengert.finfo(dtype), 1 + np.arange(300) / 300
    sizes = np.resize([1, info.max / 64, 0, info.tiny * 4, info.max**0.6], 70)
    x = wengert.tensor(np.outer(sizes, unit), dtype=dtype)

    def statistics(x):
        columns = x.t().contiguous()
        return x.mean(1), x.std(1), x.norm(dim=1), columns.norm(dim=0), x.hypot(x)[:, 0]

    factors = unit.mean(), unit.std(ddof=1), *[np.linalg.norm(unit)] * 2, math.sqrt(2)
    for got, factor in zip(run(statistics, x), factors, strict=True):
        assert_near(got, sizes * factor, 16 * info.eps)


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
def test_means_of_squares_whose_sum_overflows(dtype, run):
    size = wengert.finfo(dtype).max ** 0.5
    x = wengert.tensor([2 * size, -2 * size] + [0] * 30, dtype=dtype)

    def means(x):
        running = wengert.zeros(2, 1, dtype=dtype)
        F.batch_norm(x[:, None], running[0], running[1], training=True, momentum=1.0)
        return x.var(), x.cov(), running[1, 0], F.mse_loss(x, x * 0)

    for got, count in zip(run(means, x), (31, 31, 31, 32), strict=True):
        assert_near(got, 8 / count * size * size, 1e-6)


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
@pytest.mark.parametrize("power", [0.75, -0.75])
def test_distances_between_many_points(dtype, power):
    size, points = wengert.finfo(dtype).max ** power, np.random.default_rng(0).random((2, 64, 5))
    near, others = wengert.tensor(points, dtype=dtype)
    wanted = with_slope(lambda x: wengert.cdist(x, others), near)
    got = with_slope(lambda x: wengert.cdist(x, others * size), near * size)
    assert_near(got[0], wanted[0].double() * size, 1e-5)
    np.testing.assert_allclose(got[1].numpy(), wanted[1].numpy(), atol=1e-4)


def test_equal_elements_have_no_spread(run):
    x = wengert.tensor([[0.1], [1e30], [3e38]]).repeat(1, 7)
    assert not any(each.any() for each in run(lambda x: (x.var(1), x.std(1)), x))


def test_masked_scores_share_the_slope_of_logsumexp(run):
    x = wengert.tensor([[-1e9], [wengert.finfo(SINGLE).min], [1e4]]).repeat(1, 4)
    slope = run(functools.partial(with_slope, lambda x: x.logsumexp(1)), x)[1]
    assert slope.unique().tolist() == [0.25]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -F.logsigmoid(x),
        lambda x: F.softplus(x, threshold=50),
        lambda x: wengert.logaddexp(x, x.new_zeros(())),
        lambda x: F.binary_cross_entropy_with_logits(x, wengert.ones_like(x), reduction="none"),
    ],
)
def test_curvature_in_both_tails(function):
    x = wengert.tensor([-41.0, 0, 41], dtype=DOUBLE)
    curvature = wengert.func.hessian(lambda x: function(x).sum())(x).diagonal()
    assert_near(curvature, [math.exp(-41), 0.25, math.exp(-41)], 1e-12)


@pytest.mark.parametrize("pos_weight", [None, 3.0])
def test_the_small_loss_of_a_confident_logit(pos_weight, run):
    def loss(x):
        weight = pos_weight and wengert.tensor(pos_weight)
        return F.binary_cross_entropy_with_logits(
            x, (x > 0).float(), reduction="none", pos_weight=weight
        )

    value, slope = run(functools.partial(with_slope, loss), wengert.tensor([-30.0, 30.0]))
    wanted = math.exp(-30) * np.array([1, pos_weight or 1])
    assert_near(value, wanted, 1e-5)
    assert_near(slope, wanted * [1, -1], 1e-5)


def test_the_slope_of_a_scaled_bessel_function_far_out():
    x = wengert.tensor([30.0, 1e9], dtype=DOUBLE)
    slope = with_slope(wengert.special.scaled_modified_bessel_k0, x)[1]
    with mp.workdps(40):
        wanted = [float((mp.besselk(0, x) - mp.besselk(1, x)) * mp.exp(x)) for x in x.tolist()]
    assert_near(slope, wanted, 1e-14)


def test_the_airy_function_underflows_to_zero():
    assert not any(with_slope(wengert.special.airy_ai, wengert.tensor([1e10])))


MANY = 70_000  # float16 cannot count so far


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("x.logsumexp(0)", 1 + math.log(MANY)),
        ("x.log_softmax(0)[0]", -math.log(MANY)),
        ("x.softmax(0)[0] * 65536", 65536 / MANY),
        ("t.autograd.grad(x.mean() * 1024, x)[0][0]", 1024 / MANY),
        ("x.nanmean()", 1),
        ("F.cross_entropy(x[:, None].expand(-1, 2), t.zeros(len(x)).long())", math.log(2)),
        ("F.cross_entropy(x[None], t.tensor([0]), label_smoothing=0.1)", math.log(MANY)),
        ("F.l1_loss(x, x * 0, weight=x)", 1),
        ("F.kl_div(-x, x, reduction='batchmean')", 1),
        ("F.normalize(x * 1000, dim=0)[0]", MANY**-0.5),
        ("x[0] * 6e4 * 1e-8", 6e-4),
        ("(x / t.tensor(1e5) * 1e4)[0]", 0.1),
        ("(x[0] * 300) ** -2 * 9e4", 1),
        ("(x * 0).lerp(x * 6e4, 1e-8)[0]", 6e-4),
        ("(x[0] * -12).sigmoid() * 1e5", 1e5 / (1 + math.exp(12))),
    ],
)
def test_float16_is_rounded_only_at_the_end(expression, wanted):
    x = wengert.ones(MANY, dtype=HALF, requires_grad=True)
    result = eval(expression, extreme_rows.NAMES | {"x": x})
    assert result.dtype is HALF
    assert result.item() == pytest.approx(wanted, rel=5e-3)  # some are subnormal on the way


def test_cosine_similarity_promotes_an_integer_operand(t):
    cosine = t.nn.functional.cosine_similarity(t.tensor([3, 4]), t.tensor([1.0, 0.0]), dim=0)
    assert cosine.item() == pytest.approx(0.6)
