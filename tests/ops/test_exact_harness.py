"""`support.exact` finds planted faults, and allows what a problem's condition explains."""

import mpmath as mp
import pytest

import wengert

from support.exact import DTYPES, faults, points

SINGLE = wengert.float32


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_points_reach_both_ends_of_the_range_and_keep_to_their_bounds(dtype):
    info, sizes = wengert.finfo(dtype), points(dtype, 40).abs()
    assert sizes.min() < 8 * info.tiny
    assert sizes.max() > info.max / 4
    inside = points(dtype, 40, low=0, high=1)
    assert 0 < inside.min() < 0.01
    assert 0.99 < inside.max() < 1


def test_an_overflow_on_the_way_is_found():
    x = points(SINGLE, 20, width=2)
    assert faults(lambda x: (x * x).sum(1).sqrt(), mp.norm, x, order=0)
    assert not faults(lambda x: wengert.hypot(x[:, 0], x[:, 1]), mp.norm, x, order=1)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_a_small_error_is_found_at_its_order(order):
    def planted(x):
        return x.exp() + 1e-4 * (x - x.detach()) ** order

    found = faults(planted, mp.exp, wengert.tensor([0.5, 1.0]))
    assert {fault.order for fault in found} == {order}


def test_an_ill_conditioned_result_may_lose_digits_but_a_well_conditioned_one_may_not():
    assert not faults(lambda x: x * x - 1, lambda x: x * x - 1, wengert.tensor([1.0001]))
    tiny = wengert.tensor([1e-4])
    assert faults(lambda x: x.exp() - 1, mp.expm1, tiny)
    assert not faults(lambda x: x.exp() - 1, mp.expm1, tiny, beside=1)


def test_the_slope_in_a_tiny_term_beside_a_huge_one_is_seen():
    x = wengert.tensor([[1e-300, 1e300]], dtype=wengert.float64)
    assert not faults(lambda x: x.sum(1), mp.fsum, x)
