"""Finds the stretches of a sequence that repeat back to back, as a loop's iterations do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

# How many later occurrences of an item are tried as the start of the second iteration.
_TRIES = 24


class Repeat(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.times


def find_repeats(kinds: list[int], fewest: int) -> Iterator[Repeat]:
    """The outermost repeats of at least `fewest` iterations, from left to right."""
    following = [len(kinds)] * (len(kinds) + 1)  # where the same kind comes next
    seen: dict[int, int] = {}
    for position in reversed(range(len(kinds))):
        following[position] = seen.get(kinds[position], len(kinds))
        seen[kinds[position]] = position
    start = 0
    while start < len(kinds):
        best = Repeat(start, 1, 1)
        second = following[start]
        for _ in range(_TRIES):
            period = second - start
            if start + fewest * period > len(kinds):
                break
            found = Repeat(start, period, _times(kinds, start, period))
            if found.times >= fewest and found.end > best.end:
                best = found
                # An enclosing loop's second iteration can only start after this inner one.
                second = found.end - period
            second = following[second]
        if best.times > 1:
            yield best
        start = best.end


def _times(kinds: list[int], start: int, period: int) -> int:
    # Most candidates fail here, without the cost of a slice.
    if any(kinds[start + at] != kinds[start + period + at] for at in (period - 1, period // 2)):
        return 1
    body, times = kinds[start : start + period], 1
    while kinds[start + times * period : start + (times + 1) * period] == body:
        times += 1
    return times
