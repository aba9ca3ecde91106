"""Subnormal numbers are kept, unless `set_flush_denormal` says otherwise."""

import platform

import numpy as np
import pytest

import wengert

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="platform: only x86-64 has the setting"
)


@pytest.fixture(autouse=True)
def default_settings():
    threads = wengert.get_num_threads()
    yield
    wengert.set_flush_denormal(False)
    wengert.set_num_threads(threads)


def count_nonzero(tensor):
    """By bits, since a thread that flushes sees no difference from zero."""
    return np.count_nonzero(tensor.numpy().view(f"i{tensor.element_size()}"))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("dtype", [wengert.float32, wengert.float64])
def test_results_and_operands_follow_the_setting(dtype, compiled):
    smallest_normal = wengert.finfo(dtype).tiny
    normal = wengert.full((37,), smallest_normal, dtype=dtype)
    subnormal = normal / 4
    f = wengert.compile(lambda a, b: (a * 0.25, b * 8), fullgraph=True, disable=not compiled)
    for flush in (False, True, False, True):
        assert wengert.set_flush_denormal(flush) is True
        for _ in range(3):
            assert [*map(count_nonzero, f(normal, subnormal))] == [0 if flush else 37] * 2


@pytest.mark.parametrize("first", [False, True])
def test_constants_are_not_carried_from_one_setting_to_the_other(first):
    f = wengert.compile(lambda x: (x * 1e-40, x * (wengert.tensor(1e-30) * 1e-10)), fullgraph=True)
    x = wengert.full((5,), 1e30)
    for flush in (first, not first, first):
        wengert.set_flush_denormal(flush)
        for _ in range(3):
            for result in f(x):
                assert result.tolist() == pytest.approx([0 if flush else 1e-10] * 5, 1e-4, 0)
    report = f.report()
    assert (report.recordings, report.replays) == (2, 7)
    assert "set_flush_denormal()" in report.causes[1]


def test_workers_follow_the_thread_that_they_help():
    wengert.set_num_threads(2)
    f, x = wengert.compile(lambda x: x * 1e-10, fullgraph=True), wengert.full((500_000,), 1e-30)
    for flush in (False, True) * 50:
        wengert.set_flush_denormal(flush)
        assert count_nonzero(f(x)) == (0 if flush else 500_000)


def test_a_step_that_changes_the_setting_is_right():
    @wengert.compile
    def f(x):
        wengert.set_flush_denormal(True)
        y = x * 1e-10
        wengert.set_flush_denormal(False)
        return y

    assert [count_nonzero(f(wengert.full((3,), 1e-30))) for _ in range(3)] == [0, 0, 0]
    assert "set_flush_denormal" in f.report().graph_breaks[0]


@pytest.mark.parametrize("mode", [1, None, "on"])
def test_the_mode_must_be_a_bool(mode):
    with pytest.raises(RuntimeError, match="flush_denormal expects a bool"):
        wengert.set_flush_denormal(mode)
