"""Random numbers are the same whether native code or NumPy makes their words."""

import pytest

import wengert
from wengert._compiler.backend.runtime import twister
from wengert._core.engine_ops import engine_ops


@pytest.mark.parametrize("skipped", [0, 1, 623, 624])
def test_the_streams_are_the_same(monkeypatch, skipped):
    def draws(native):
        monkeypatch.setattr(engine_ops, "twister", native)
        wengert.manual_seed(3)
        found = [wengert.rand(skipped), wengert.rand(624 * 20), wengert.randn(9001)]
        found += [wengert.rand(5003, dtype=wengert.float64), wengert.randint(2**40, (6000,))]
        found += [wengert.nn.functional.dropout(wengert.ones(10_000)), wengert.randperm(9000)]
        return [*found, wengert.get_rng_state()]

    assert all(map(wengert.equal, draws(twister), draws(None)))
