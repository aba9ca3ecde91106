"""Scans, statistics, norms, sorting and counting, where the op table does not reach."""

import pickle
import tracemalloc
from math import inf, nan

import numpy as np
import pytest

import wengert
from wengert._support.pytree import leaves

from support.derivative_checks import array, assert_same, value_and_gradient


def names(library):
    """Values with ties, NaN, and every kind of emptiness."""
    random = np.random.RandomState(0)
    arrays = {
        "ties": random.randint(0, 4, (3, 9)),
        "long": random.randint(-99, 99, (2, 700)),
        "gaps": np.array([[1, nan, 3, nan, 2], [nan] * 5, [2, 2, inf, -inf, 2]]),
        "f": np.array([1, 2, 4], np.float32),
        "one": np.array(2.0),
        "none": np.zeros((0, 3)),
    }
    return {"t": library, "inf": inf, **{k: library.tensor(v) for k, v in arrays.items()}}


SAME = """
long.topk(9).values, long.float().topk(9, largest=False).values, long.kthvalue(300).values
long.median(1), long.T.float().median(0), long.median(), ties.nanmedian(0), ties.mode()
gaps.median(1), gaps[::2].nanmedian(1), gaps.nanmedian(1)[0], gaps.median(), gaps.nanmedian()
gaps.sort(stable=True, descending=True), ties.sort(0), (ties > 1).sort(), gaps.topk(2).values
none.median(), none.long().median(), none.median(1), none.mode(1), none.topk(0, 0), none.cummax(0)
one.median(0), one.mode(), one.kthvalue(1), one.topk(1), one.quantile(0.5, 0), one.cummin(-1)
gaps.nanquantile(0.4, 1), gaps.quantile(0.4, 0), f.quantile(f / 4, keepdim=True)
[long.double().quantile(0.37, 1, interpolation=k) for k in ("lower", "higher", "nearest")]
ties.cumprod(1), (ties > 0).cumsum(0), ties.int().cumsum_(1), (ties > 1).cummax(1), ties.cummin(1)
ties.nansum(0), gaps.nanmean(1), gaps[0].nansum(dtype=t.int64), f.nanmean(dtype=t.float64)
ties.aminmax(keepdim=True), gaps.aminmax(dim=0), gaps.count_nonzero(()), t.max(f, other=5 - f)
gaps.norm(0, 1), none.norm(3, 0), none.norm(inf, 1), f.norm(dtype=t.float64), (f * 99).half().norm()
(f * 100).half().var(), t.std_mean(f, False), t.cdist(none.T, none.T, inf), t.cdist(none, none)
ties.diff(2), (ties > 1).diff(), f.diff(5), f.diff(0, append=f), t.gradient(ties, spacing=[2, 3])
t.trapezoid(ties, ties), t.trapezoid(none, dim=0), t.cumulative_trapezoid(ties, f, dim=0)
ties.cov(), f.cov(), f.corrcoef(), ties.cov(fweights=ties[0]), f.cov(correction=0, aweights=f)
ties.unique(return_inverse=True, return_counts=True), gaps.unique(), one.unique(return_inverse=True)
[(ties // 2).unique(return_inverse=True, return_counts=True, dim=d) for d in (0, 1)]
ties.unique_consecutive(True, True), (ties > 0).unique_consecutive(True, True, 1)
none.unique(return_counts=True), none.unique(return_inverse=True, dim=0), (ties > 1).unique()
t.searchsorted(ties, ties, sorter=ties.argsort(), side="right"), t.searchsorted(f, gaps)
t.searchsorted(ties[0].msort(), 1.5), t.bucketize(2, f, out_int32=True), t.searchsorted(f[:0], f)
t.isin(gaps, gaps[0]), t.isin(2, f), t.isin(ties, 1.0, invert=True), t.isin(f, none)
ties[0].bincount(), ties[0].byte().bincount(ties[1], 6)
ties[:, 0].bincount(f), ties[0, :0].bincount()
[(long.float().histc(n), long.double().histogram(n)) for n in (1, 7, 70)]
[(long / 10).histc(n, -3, 4) for n in (1, 7, 70)]
one.histc(3), one.histogram(2), none.histc(2), none.histogram(2), gaps.histc(2, 0, 2)
f.histogram(f, density=True), f.histogram(2, range=(0, 2), weight=f)
t.histogramdd(ties.T.double(), [2, 3, 1], density=True)
t.histogramdd(ties.T[:, :2].float(), [f, f])
t.histogramdd(ties.T[:, :2].double(), 2, [0, 2, 1, 3], ties[0].double())
"""


@pytest.mark.parametrize("text", SAME.strip().splitlines())
def test_results_are_pytorchs(torch, text):
    got, wanted = (leaves(eval(text, names(library))) for library in (wengert, torch))
    assert_same(got, wanted, 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("text", "error", "phrase"),
    [
        ("f.topk(4)", RuntimeError, "k out of range"),
        ("f.kthvalue(0)", RuntimeError, "k out of range"),
        ("none.median(0)", IndexError, "non-zero size"),
        ("none.mode(0)", IndexError, "non-zero size"),
        ("none.amax([])", RuntimeError, "reduction dim to be specified"),
        ("(f * 1j).sort()", RuntimeError, "complex"),
        ("(f * 1j).max()", NotImplementedError, "not implemented for 'ComplexFloat'"),
        ("ties.int().cumsum_(0, dtype=t.int64)", RuntimeError, "Bad in-place call"),
        ("f.quantile(1.5)", RuntimeError, "in the range"),
        ("f.quantile(f)", RuntimeError, "in the range"),
        ("f.quantile(0.5, interpolation='cubic')", RuntimeError, "must be one of"),
        ("f.cov(aweights=-f)", RuntimeError, "cannot be negative"),
        ("f.cov(aweights=f * 0)", RuntimeError, "sum to zero"),
        ("none.norm(-1)", RuntimeError, "identity"),
        ("one.norm(dtype=t.float32)", RuntimeError, "without narrowing"),
        ("gaps[None].norm('nuc')", RuntimeError, "2-tuple"),
        ("t.cdist(gaps, gaps.T)", RuntimeError, "same number of columns"),
        ("t.trapezoid(f, f[:2])", RuntimeError, "one `x` value for each"),
        ("t.gradient(f[:2], edge_order=2)", RuntimeError, "at least edge_order"),
        ("t.searchsorted(ties, f)", RuntimeError, "first N-1 dimensions"),
        ("t.searchsorted(f, f, sorter=f.long())", RuntimeError, "out of range"),
        ("long[0].bincount()", RuntimeError, "non-negative"),
        ("gaps.histc()", RuntimeError, "not finite"),
        ("f.histogram(0)", RuntimeError, "bins must be > 0"),
    ],
)
def test_bad_arguments_raise(t, text, error, phrase):
    with pytest.raises(error, match=phrase):
        eval(text, names(t))


def test_too_few_observations_warn(t):
    with pytest.warns(UserWarning, match="degrees of freedom is <= 0"):
        assert t.ones(1).var().isnan()


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", [wengert.uint8, wengert.int64, wengert.float32])
def test_selecting_from_long_rows_breaks_ties_as_sorting_does(dtype, largest):
    x = (names(wengert)["long"].T + 99).to(dtype)
    assert x.topk(30, 0, largest).indices.equal(x.argsort(0, largest)[:30])
    assert x.kthvalue(123, 0).indices.equal(x.argsort(0)[122])


def test_searching_puts_nan_last_in_every_form():
    sequence = wengert.tensor([1.0, 2.0, 2.0, inf, nan])
    for right, wanted in [(False, [0, 1, 1, 3, 4]), (True, [1, 3, 3, 4, 5])]:
        assert wengert.searchsorted(sequence, sequence, right=right).tolist() == wanted
        assert wengert.searchsorted(sequence[None], sequence[None], right=right).tolist() == [
            wanted
        ]


@pytest.mark.parametrize("point", [[2, 0, 3, 0, 5], [0, 0, 0, 4, 1], [2, 3, 0, 1, 7]])
def test_products_are_right_at_zeros_to_third_order(point):
    def by_hand(x):
        products = [x[0]]
        for factor in x[1:]:
            products.append(products[-1] * factor)
        return wengert.stack([*products, products[-1]])

    def built_in(x):
        return wengert.cat([x.cumprod(0), x.prod()[None]])

    x = wengert.tensor(point, dtype=wengert.float64)
    for transform in (wengert.func.jacrev, wengert.func.jacfwd, wengert.func.jacrev):
        by_hand, built_in = transform(by_hand), transform(built_in)
        assert built_in(x).equal(by_hand(x))


def test_logcumsumexp_ignores_masked_entries_and_does_not_overflow():
    x = wengert.tensor([-inf, -inf, 1000.0, 1000.0, -1000.0], dtype=wengert.float64)
    wanted = np.array([[0, 0, 1, 0, 0], [0, 0, 0.5, 0.5, 0], [0, 0, 0.5, 0.5, 0]])
    for transform in (wengert.func.jacrev, wengert.func.jacfwd):
        assert_same([transform(lambda x: x.logcumsumexp(0)[2:])(x)], [wanted])


def test_cdist_is_exact_for_close_points_far_from_the_rest():
    points = np.random.RandomState(0).normal(size=(40, 30)) * 1e3
    others = np.concatenate([points, points + 1e-6, np.full((1, 30), nan)])
    wanted = np.sqrt(((points[:, None] - others) ** 2).sum(-1))
    assert_same([wengert.cdist(wengert.tensor(points), wengert.tensor(others))], [wanted], 1e-11, 0)


@pytest.mark.parametrize("width", [2, 30])
def test_zero_distances_pass_no_gradient(torch, width):
    points = [np.random.RandomState(0).normal(size=(40, width))]
    mode = "donot_use_mm_for_euclid_dist"
    got, wanted = (
        value_and_gradient(T, lambda x, T=T: T.cdist(x, x, 2, mode), points)
        for T in (wengert, torch)
    )
    assert_same(got[0] + got[1], wanted[0] + wanted[1])


def test_cdist_forms_no_array_of_all_differences():
    x = wengert.randn(100, 400, requires_grad=True)
    tracemalloc.start()
    try:
        wengert.cdist(x, x).sum().backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100 * 100 * 400 * 4 / 3


def test_bincount_compiles_while_minlength_suffices():
    count = wengert.compile(lambda x, weights: x.bincount(weights, 3), fullgraph=True)
    weights = wengert.tensor([1.0, 2.0], requires_grad=True)
    assert count(wengert.tensor([0, 0]), weights.detach()).tolist() == [3, 0, 0]
    assert count(wengert.tensor([2, 1]), weights.detach()).tolist() == [0, 2, 1]
    assert count.report().replays == 1
    wengert.tensor([1, 0]).bincount(weights).backward(wengert.tensor([5.0, 7.0]))
    assert array(weights.grad).tolist() == [7, 5]


@pytest.mark.parametrize("name", ["max", "sort", "cummin", "median", "mode", "frexp", "aminmax"])
def test_results_have_pytorchs_types(t, name):
    result = getattr(t, name)(t.ones(2), *([] if name in ("frexp", "aminmax") else [0]))
    assert type(result) is getattr(t.return_types, name)
    assert repr(result).startswith(f"{t.__name__}.return_types.{name}(\n")
    assert type(pickle.loads(pickle.dumps(result))) is type(result)
