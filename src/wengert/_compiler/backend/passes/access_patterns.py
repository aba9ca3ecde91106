"""Strided walks over memory, independent of any shape.

A pattern lists (extent, stride) pairs, outermost first, with neighbours merged wherever they can
be. A reshape therefore leaves a pattern as it is, and equal walks have equal patterns. A *cut* is
a number of steps after which a walk jumps: walks share a loop nest if their cuts divide each other.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

Pattern = tuple[tuple[int, int], ...]
Cuts = frozenset[int]


def merged(axes: Iterable[tuple[int, int]]) -> Pattern:
    result: list[tuple[int, int]] = []
    for extent, stride in axes:
        if extent == 1:
            continue
        if result and result[-1][1] == extent * stride:
            extent *= result.pop()[0]
        result.append((extent, stride))
    return tuple(result)


def dense(count: int) -> Pattern:
    return () if count == 1 else ((count, 1),)


def repeated(count: int) -> Pattern:
    return () if count == 1 else ((count, 0),)


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    return tuple(reversed(strides))


def length(pattern: Pattern) -> int:
    count = 1
    for extent, _ in pattern:
        count *= extent
    return count


def packed(extents: Sequence[int], kept: Sequence[bool]) -> Pattern:
    """The walk over a row-major array that has only the kept axes, and repeats along the others."""
    strides = row_major([extent if keep else 1 for extent, keep in zip(extents, kept, strict=True)])
    return merged((n, s if keep else 0) for n, s, keep in zip(extents, strides, kept, strict=True))


def without_repeats(pattern: Pattern) -> tuple[Pattern, Pattern]:
    """The walk without its broadcast axes, and the walk over a copy of that which restores them."""
    restoring = packed([extent for extent, _ in pattern], [stride != 0 for _, stride in pattern])
    return merged(axis for axis in pattern if axis[1]), restoring


@lru_cache(maxsize=4096)
def cuts_of(pattern: Pattern) -> Cuts:
    return frozenset(length(pattern[axis:]) for axis in range(1, len(pattern)))


def nestable(cuts: Cuts) -> bool:
    return len(cuts) < 2 or all(outer % inner == 0 for inner, outer in pairwise(sorted(cuts)))


def extents_of(cuts: Cuts, count: int) -> tuple[int, ...]:
    """The fewest loops of `count` steps in all that have these cuts."""
    bounds = sorted({count, 1, *cuts}, reverse=True)
    return tuple(outer // inner for outer, inner in pairwise(bounds))


@lru_cache(maxsize=4096)
def strides_along(pattern: Pattern, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The same walk as one stride for each axis of `shape`, if there are such strides."""
    axes, strides = list(pattern), []
    for wanted in reversed(shape):
        if wanted == 1:
            strides.append(0)
            continue
        extent, stride = axes.pop()
        if extent % wanted:
            return None
        strides.append(stride)
        if extent > wanted:
            axes.append((extent // wanted, stride * wanted))
    return tuple(reversed(strides))


def strides_of(pattern: Pattern, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Like `strides_along`, for a shape that is known to fit."""
    strides = strides_along(pattern, shape)
    assert strides is not None
    return strides


def compose(walk: Pattern, view: Pattern, offset: int) -> tuple[Pattern, int] | None:
    """The pattern and offset in memory of a view that counts steps of `walk`, if it has any.

    A step number is written in digits, one for each axis of the walk. The view is strided in memory
    if none of its moves carries from one digit into the next.
    """
    if len(walk) < 2:
        scale = walk[0][1] if walk else 0
        return (view, offset) if scale == 1 else (_scaled(view, scale), offset * scale)
    places = row_major([extent for extent, _ in walk])

    def digits(number: int) -> list[int]:
        return [number // place % extent for place, (extent, _) in zip(places, walk, strict=True)]

    def distance(number: int) -> int:
        return sum(digit * stride for digit, (_, stride) in zip(digits(number), walk, strict=True))

    lowest, highest, axes = digits(offset), digits(offset), []
    for extent, stride in _split_at(view, places):
        sign, reached = (1, highest) if stride > 0 else (-1, lowest)
        for position, digit in enumerate(digits(abs(stride))):
            reached[position] += sign * digit * (extent - 1)
        axes.append((extent, sign * distance(abs(stride))))
    if min(lowest) < 0 or any(top >= n for top, (n, _) in zip(highest, walk, strict=True)):
        return None
    return merged(axes), distance(offset)


def _scaled(pattern: Pattern, scale: int) -> Pattern:
    return merged((extent, stride * scale) for extent, stride in pattern)


def _split_at(view: Pattern, places: Sequence[int]) -> Iterable[tuple[int, int]]:
    for extent, stride in view:
        for place in places:
            inner = place // abs(stride) if stride and place % stride == 0 else 1
            if 1 < inner < extent and extent % inner == 0:
                yield extent // inner, stride * inner
                extent = inner
        yield extent, stride


def _bounds(axes: Iterable[tuple[int, int]], offset: int) -> tuple[int, int]:
    low = high = offset
    for extent, stride in axes:
        low += min(0, (extent - 1) * stride)
        high += max(0, (extent - 1) * stride)
    return low, high


def disjoint(first: Pattern, first_offset: int, second: Pattern, second_offset: int) -> bool:
    """True only if the walks share no element: they lie apart, or do so within every row."""
    low, high = _bounds(first, first_offset)
    other_low, other_high = _bounds(second, second_offset)
    if high < other_low or other_high < low:
        return True
    for row in {abs(stride) for _, stride in first + second if abs(stride) > 1}:
        low, high = _bounds((axis for axis in first if axis[1] % row), first_offset)
        other_low, other_high = _bounds((axis for axis in second if axis[1] % row), second_offset)
        gap = (other_low - low) % row
        if high - low < gap and gap + other_high - other_low < row:
            return True
    return False
