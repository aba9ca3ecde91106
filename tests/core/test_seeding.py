"""The default generator's seed, and setting its state aside."""

import pytest


def test_a_fresh_seed_is_reported_and_repeats_its_numbers(t):
    t.manual_seed(5)
    assert t.initial_seed() == 5
    seed = t.seed()
    assert t.initial_seed() == seed != 5
    drawn = t.rand(3).tolist()
    t.manual_seed(seed)
    assert t.rand(3).tolist() == drawn


@pytest.mark.parametrize("enabled", [True, False])
def test_fork_rng_undoes_the_draws_of_its_block(t, enabled):
    with t.random.fork_rng(devices=[], enabled=enabled):
        inside = t.rand(3).tolist()
    assert (t.rand(3).tolist() == inside) is enabled
