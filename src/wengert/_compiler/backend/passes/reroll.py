"""Finds the stretches of a scalar block that repeat, with a fixed step for each operand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# LLVM's time grows faster than the size of a block.
LONGEST_BODY = 2000
STRAIGHT_ROWS = 500
# A shorter stretch saves less than a kernel of its own costs.
SHORTEST_STRETCH = 128
_PROBE_ROWS = 8
_PERIODS_TRIED = 48

Table = NDArray[np.int64]


class Stretch(NamedTuple):
    start: int
    period: int
    trips: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.trips


def stretches(rows: Table) -> Iterator[Stretch]:
    """They cover the rows in order. What does not repeat has one trip."""
    # Rows that differ only in their places get the same form.
    forms = np.zeros(len(rows), np.int64)
    for column in rows[:, [0, *range(1, rows.shape[1], 2)]].T:
        forms = np.unique(forms * (column.max() + 1) + column, return_inverse=True)[1]
    places = np.ascontiguousarray(rows[:, 2::2].T)  # one array for each operand
    done = probe = 0
    while probe < len(rows):
        found = _widest_at(forms, places, done, probe)
        if found is None:
            probe += max(_PROBE_ROWS, (probe - done) // 4)
            continue
        yield from _straight(done, found.start)
        yield found
        done = probe = found.end
    yield from _straight(done, len(rows))


def _straight(start: int, end: int) -> Iterator[Stretch]:
    for first in range(start, end, STRAIGHT_ROWS):
        yield Stretch(first, min(STRAIGHT_ROWS, end - first), 1)


def _widest_at(forms: Table, places: Table, earliest: int, probe: int) -> Stretch | None:
    periods = np.arange(1, min(LONGEST_BODY, (len(forms) - probe - _PROBE_ROWS) // 3) + 1)
    for row in range(probe, probe + _PROBE_ROWS if len(periods) else 0):
        periods = periods[_repeats(forms, places, row, row + periods, row + 2 * periods)]
    best, saving = None, SHORTEST_STRETCH
    for period in periods[:_PERIODS_TRIED].tolist():
        if best is not None and period % best.period == 0 and best.end >= probe + 3 * period:
            continue
        end = _first_break(forms, places, probe, period)
        if end < probe + period:
            continue
        before = np.arange(earliest, probe)
        breaks = before[~_repeats(forms, places, before, before + period, before + 2 * period)]
        start = int(breaks[-1]) + 1 if len(breaks) else earliest
        found = Stretch(start, period, (end - start) // period + 2)
        if period * (found.trips - 1) > saving:
            best, saving = found, period * (found.trips - 1)
    return best


def _first_break(forms: Table, places: Table, start: int, period: int) -> int:
    """The first row from `start` on that the next two periods do not repeat."""
    last, length = len(forms) - 2 * period, period
    while start < last:
        rows = np.arange(start, min(start + length, last))
        holds = _repeats(forms, places, rows, rows + period, rows + 2 * period)
        if not holds.all():
            return start + int(holds.argmin())
        start, length = start + length, 4 * length
    return last


def _repeats(
    forms: Table, places: Table, first: int | Table, second: Table, third: Table
) -> NDArray[np.bool_]:
    holds: NDArray[np.bool_] = (forms[first] == forms[second]) & (forms[second] == forms[third])
    for each in places:
        holds &= each[first] + each[third] == 2 * each[second]
    return holds
