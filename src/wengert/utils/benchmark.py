"""Timing a statement, and showing several timings side by side."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import sys
import textwrap
import timeit
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from wengert._ops import get_num_threads, set_num_threads

__all__ = ["Compare", "Measurement", "TaskSpec", "Timer", "select_unit"]

_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_BLOCK_SECONDS = 1e-3  # beside this, reading the clock costs nothing
_NOISY, _VERY_NOISY = 0.1, 0.25  # the interquartile range as a share of the median

Callback = Callable[[int, float], object]


def select_unit(t: float) -> tuple[str, float]:
    """The unit in which to show `t` seconds, and its length in seconds."""
    return next((unit for unit in _UNITS.items() if t >= unit[1]), ("ns", 1e-9))


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """What was timed, and what to call it."""

    stmt: str
    setup: str
    global_setup: str = ""
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        """The label, or else the statement, with the sub-label."""
        title = _captioned("stmt", self.stmt, "") if self.label is None else self.label
        return f"{title}: {self.sub_label}" if self.sub_label else title


def _captioned(name: str, code: str, inline: str) -> str:
    return f"{name}:\n{textwrap.indent(code, '  ')}" if "\n" in code else inline + code


@dataclasses.dataclass(repr=False)
class Measurement:
    """`raw_times` holds the seconds of each block of `number_per_run` runs.

    It has the attributes of its `task_spec` too.
    """

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec
    metadata: dict[Any, Any] | None = None

    def __getattr__(self, name: str) -> Any:
        if name != "title" and name not in TaskSpec.__dataclass_fields__:
            raise AttributeError(f"'Measurement' object has no attribute {name!r}")
        return getattr(self.task_spec, name)

    @property
    def times(self) -> list[float]:
        """The seconds of one run, for each block."""
        return [time / self.number_per_run for time in self.raw_times]

    @property
    def mean(self) -> float:
        """The mean of `times`."""
        return float(np.mean(self.times))

    @property
    def median(self) -> float:
        """The median of `times`."""
        return float(np.median(self.times))

    @property
    def iqr(self) -> float:
        """The interquartile range of `times`."""
        return float(np.ptp(np.percentile(self.times, [25, 75])))

    def meets_confidence(self, threshold: float = _NOISY) -> bool:
        """Whether `iqr` is less than this share of the median."""
        return self.iqr < threshold * self.median

    @property
    def has_warnings(self) -> bool:
        """Whether the times vary by a tenth or more."""
        return self.iqr > 0 and not self.meets_confidence()

    @property
    def significant_figures(self) -> int:
        """How many digits of the median the spread of the times leaves certain, from 1 to 4."""
        error = max(self.iqr / math.sqrt(len(self.raw_times)), self.median * 1e-4)
        return max(round(math.log10(self.median / error)), 1) if self.median else 1

    @staticmethod
    def merge(measurements: Iterable[Measurement]) -> list[Measurement]:
        """One measurement for each task, with the times of all."""
        times: dict[TaskSpec, list[float]] = {}
        for each in measurements:
            times.setdefault(each.task_spec, []).extend(each.times)
        return [Measurement(1, found, task) for task, found in times.items()]

    def __repr__(self) -> str:
        task, count = self.task_spec, len(self.raw_times)
        unit, scale = select_unit(self.median)
        lines = [object.__repr__(self), task.title + "\n" * ("\n" in task.title)]
        if task.description is not None:
            lines.append(task.description)
        if task.setup not in ("", "pass"):
            lines.append(_captioned("setup", task.setup, "setup: ") + "\n" * ("\n" in task.setup))
        lines.append(f"  {'Median: ' if count > 1 else ''}{self.median / scale:.2f} {unit}")
        if count >= 4:
            low, high = np.percentile(self.times, [25, 75]) / scale
            lines.append(f"  IQR:    {self.iqr / scale:.2f} {unit} ({low:.2f} to {high:.2f})")
        runs = f"{self.number_per_run} runs {'per measurement' if count > 1 else ''}"
        lines.append(f"  {_counted(count, 'measurement')}, {runs}, ")
        lines[-1] += _counted(task.num_threads, "thread")
        if self.has_warnings:
            share = self.iqr / self.median
            cause = "is busy with other work" if share >= _VERY_NOISY else "varies in speed"
            lines.append(
                f"  WARNING: Interquartile range is {share:.1%} of the median measurement."
            )
            lines.append(f"           Perhaps the machine {cause}.")
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Timer:
    """Times the Python code `stmt` after `setup`, with `num_threads` threads and a warm-up.

    The code sees `globals`, and wengert under the name `torch`. The labels are for `Compare`.
    """

    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timeit.default_timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
        language: str = "python",
    ) -> None:
        if not isinstance(stmt, str):
            raise ValueError("Currently only a `str` stmt is supported.")
        if language not in ("py", "python") or global_setup:
            raise ValueError("wengert times Python only, and global_setup is for C++")
        stmt, setup = (textwrap.dedent(code).strip("\n").rstrip() for code in (stmt, setup))
        names = {"torch": sys.modules["wengert"]} | (globals or {})
        self._timer = timeit.Timer(stmt, setup, timer, names)
        self._task = TaskSpec(stmt, setup, "", label, sub_label, description, env, num_threads)

    @contextlib.contextmanager
    def _threads(self) -> Iterator[None]:
        before = get_num_threads()
        set_num_threads(self._task.num_threads)
        try:
            yield
        finally:
            set_num_threads(before)

    def timeit(self, number: int = 1_000_000) -> Measurement:
        """One block of `number` runs."""
        with self._threads():
            self._timer.timeit(max(number // 100, 2))
            return Measurement(number, [self._timer.timeit(number)], self._task)

    def _blocks(
        self, is_enough: Callable[[Measurement], bool], callback: Callback | None
    ) -> Measurement:
        with self._threads():
            self._timer.timeit(1)  # a first run may compile, and would give blocks of one
            number = 1
            while self._timer.timeit(number) < _BLOCK_SECONDS:
                number *= 10
            found = Measurement(number, [], self._task)
            while not (found.raw_times and is_enough(found)):
                found.raw_times.append(self._timer.timeit(number))
                if callback is not None:
                    callback(number, found.raw_times[-1])
            return found

    def blocked_autorange(
        self, callback: Callback | None = None, min_run_time: float = 0.2
    ) -> Measurement:
        """Blocks of runs for `min_run_time` seconds. `callback` gets each one's size and time."""
        return self._blocks(lambda found: sum(found.raw_times) >= min_run_time, callback)

    def adaptive_autorange(
        self,
        threshold: float = 0.1,
        *,
        min_run_time: float = 0.01,
        max_run_time: float = 10.0,
        callback: Callback | None = None,
    ) -> Measurement:
        """Blocks of runs until their interquartile range is below `threshold` times the median."""

        def is_enough(found: Measurement) -> bool:
            total = sum(found.raw_times)
            is_steady = len(found.raw_times) >= 4 and found.meets_confidence(threshold)
            return total >= max_run_time or (total >= min_run_time and is_steady)

        return self._blocks(is_enough, callback)


class Compare:
    """Medians in a table for each label, with a row per sub-label and a column per description."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results: list[Measurement] = []
        self._trims = self._marks_noise = False
        self._is_rowwise: bool | None = None  # None for no colours
        self.extend_results(results)

    def extend_results(self, results: Iterable[Measurement]) -> None:
        """Add measurements."""
        results = list(results)
        if not all(isinstance(each, Measurement) for each in results):
            raise ValueError("Expected an instance of `Measurement` for each result")
        self._results += results

    def trim_significant_figures(self) -> None:
        """Show each median's significant figures only."""
        self._trims = True

    def colorize(self, rowwise: bool = False) -> None:
        """Show the best of each column or row in green, and twice its time or more in red."""
        self._is_rowwise = rowwise

    def highlight_warnings(self) -> None:
        """Add to each noisy time its interquartile range."""
        self._marks_noise = True

    def print(self) -> None:
        """Print the tables."""
        print(self)

    def __str__(self) -> str:
        groups: dict[str, list[Measurement]] = {}
        for each in Measurement.merge(self._results):
            groups.setdefault(each.label or each.stmt, []).append(each)
        return "\n".join(self._table(title, group) for title, group in groups.items())

    def _cell(self, result: Measurement, scale: float) -> str:
        value, decimals = result.median / scale, 1
        if self._trims and value:
            decimals = result.significant_figures - 1 - math.floor(math.log10(value))
        text = f"{round(value, decimals):.{max(decimals, 0)}f}"
        is_marked = self._marks_noise and result.has_warnings
        return f"{text} (! {result.iqr / result.median:.0%})" if is_marked else text

    def _coloured(self, text: str, result: Measurement, results: list[Measurement]) -> str:
        if self._is_rowwise is None:
            return text
        line = _row_of if self._is_rowwise else lambda x: (x.num_threads, x.description)
        best = min(each.median for each in results if line(each) == line(result))
        colour = 92 if result.median == best else 91 if result.median >= 2 * best else None
        return text if colour is None else f"\x1b[{colour}m{text}\x1b[0m"

    def _table(self, title: str, results: list[Measurement]) -> str:
        unit, scale = select_unit(min(each.median for each in results))
        by_place = {(_row_of(each), each.description or ""): each for each in results}
        texts = {place: self._cell(each, scale) for place, each in by_place.items()}
        rows = sorted(dict.fromkeys(row for row, _ in by_place), key=lambda row: row[0])
        name_width = max(len(name) for _, name in rows)
        widths: dict[str, int] = {}
        for (_, column), text in texts.items():
            widths[column] = max(widths.get(column, len(column)), len(text))

        def line(name: str, cells: Iterable[str]) -> str:
            return "  |  ".join([f"      {name:{name_width}}", *cells])

        def cell(place: tuple[tuple[int, str], str]) -> str:
            text = texts.get(place, "").rjust(widths[place[1]])
            return self._coloured(text, by_place[place], results) if place in texts else text

        header = line("", [column.center(width) for column, width in widths.items()])
        lines, threads = [f"[{f' {title} ':-^{len(header) - 2}}]", header], None
        for row in rows:
            if row[0] != threads:
                threads = row[0]
                lines.append(f"{threads} threads: ".ljust(len(header), "-"))
            lines.append(line(row[1], [cell((row, column)) for column in widths]))
        return "\n".join([*lines, "", f"Times are in {_UNIT_NAMES[unit]} ({unit}).", ""])


def _row_of(result: Measurement) -> tuple[int, str]:
    name = result.sub_label or result.stmt
    return result.num_threads, name if result.env is None else f"({result.env})  {name}"
