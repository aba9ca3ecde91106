"""`utils.benchmark`, on a clock that the timed statement moves."""

import importlib
import pickle

import pytest

import wengert
from wengert.utils.benchmark import Compare, Measurement, TaskSpec, Timer


class Clock:
    def __init__(self, *steps):
        self.now, self.steps, self.threads = 0, steps, []

    def run(self):
        self.now += self.steps[len(self.threads) % len(self.steps)]
        self.threads.append(wengert._ops.support.settings._requested.threads)


def timer(clock):
    code = "\n    assert torch.Tensor is kind\n    clock.run()\n"
    names = {"clock": clock, "kind": wengert.Tensor}
    return Timer(code, timer=lambda: clock.now, globals=names)


def test_a_block_is_timed_after_a_warm_up_with_one_thread():
    clock, threads = Clock(2), wengert.get_num_threads()
    assert timer(clock).timeit(5).times == [2]
    assert (clock.threads, wengert.get_num_threads()) == ([1] * 7, threads)


def test_blocks_grow_and_go_on_for_the_time_asked():
    seen = []
    found = timer(Clock(2**-14)).blocked_autorange(lambda *block: seen.append(block), 0.02)
    assert (found.number_per_run, found.mean, seen) == (100, 2**-14, [(100, 100 * 2**-14)] * 4)


def test_blocks_go_on_until_the_times_are_steady():
    assert len(timer(Clock(1)).adaptive_autorange().times) == 4
    assert sum(timer(Clock(1, 2)).adaptive_autorange(max_run_time=30).times) == 30


@pytest.mark.parametrize(
    ("times", "task"),
    [
        ([0.01], {}),
        ([0.01, 0.012, 0.02], {"setup": "import x"}),
        ([1, 1.1, 1.2, 2, 1.3], {"label": "L", "sub_label": "s", "description": "d"}),
        ([1e-5] * 4, {"stmt": "a\nb", "setup": "c\nd", "num_threads": 2}),
    ],
)
def test_a_measurement_reads_as_pytorchs(torch, times, task):
    def facts(t):
        module = importlib.import_module(f"{t.__name__}.utils.benchmark")
        spec = module.TaskSpec(**{"stmt": "a + b", "setup": "pass"} | task)
        found = pickle.loads(pickle.dumps(module.Measurement(10, times, spec)))
        lines = [line for line in repr(found).splitlines()[1:] if not line.startswith(" " * 9)]
        return lines, found.title, found.has_warnings, pytest.approx([found.median, found.iqr])

    ours, theirs = facts(wengert), facts(torch)
    assert (ours[:3], ours[3].expected) == (theirs[:3], theirs[3])


def test_a_comparison(capsys):
    def result(times, row, column, threads=1):
        return Measurement(1, times, TaskSpec("", "", "", "Sum", row, column, None, threads))

    table = Compare([result([0.1234], "one", "x", 2), result([0.002], "one", "x")])
    table.extend_results([result([0.004], "one", "x"), result([0.01], "second", "y")])
    table.print()
    assert capsys.readouterr().out.splitlines()[:9] == [
        "[------------ Sum ------------]",
        "              |    x    |   y  ",
        "1 threads: --------------------",
        "      one     |    3.0  |      ",
        "      second  |         |  10.0",
        "2 threads: --------------------",
        "      one     |  123.4  |      ",
        "",
        "Times are in milliseconds (ms).",
    ]
    table.trim_significant_figures()
    table.highlight_warnings()
    table.colorize()
    assert "\x1b[92m3 (! 33%)\x1b[0m" in str(table)
    with pytest.raises(ValueError, match="Measurement"):
        Compare([1.0])
