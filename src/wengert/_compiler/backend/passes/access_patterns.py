"""Access patterns: the orders in which strided loops visit memory, independent of any shape.

A pattern lists (extent, stride) pairs, outermost first, with neighbours merged wherever they can
be. So a reshape leaves a pattern as it is, and each order has one pattern. A *cut* is the number of
steps in an inner loop. Patterns can share a loop nest if their cuts divide each other.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from wengert._core.shapes import Array, row_major_strides

AccessPattern = tuple[tuple[int, int], ...]
Cuts = frozenset[int]


def merged(axes: Iterable[tuple[int, int]]) -> AccessPattern:
    result: list[tuple[int, int]] = []
    for extent, stride in axes:
        if extent == 1:
            continue
        if result and result[-1][1] == extent * stride:
            extent *= result.pop()[0]
        result.append((extent, stride))
    return tuple(result)


def dense(count: int) -> AccessPattern:
    return () if count == 1 else ((count, 1),)


def repeated(count: int) -> AccessPattern:
    return () if count == 1 else ((count, 0),)


def length(pattern: AccessPattern) -> int:
    count = 1
    for extent, _ in pattern:
        count *= extent
    return count


def visited(pattern: AccessPattern, offset: int = 0) -> Array:
    """The number of each element that the pattern visits."""
    found = np.array([offset], np.int64)
    for extent, stride in pattern:
        found = np.add.outer(found, np.arange(extent) * stride).reshape(-1)
    return found


def packed(extents: Sequence[int], kept: Sequence[bool]) -> AccessPattern:
    """The pattern of a row-major array that has only the kept axes, broadcast along the others."""
    shape = tuple([n if keep else 1 for n, keep in zip(extents, kept, strict=True)])
    strides = row_major_strides(shape)
    return merged((n, s if keep else 0) for n, s, keep in zip(extents, strides, kept, strict=True))


def without_repeats(pattern: AccessPattern) -> tuple[AccessPattern, AccessPattern]:
    """The pattern without its broadcast axes, and the pattern that broadcasts a copy back."""
    restoring = packed([extent for extent, _ in pattern], [stride != 0 for _, stride in pattern])
    return merged(axis for axis in pattern if axis[1]), restoring


@lru_cache(maxsize=4096)
def cuts_of(*patterns: AccessPattern) -> Cuts:
    return frozenset(length(each[axis:]) for each in patterns for axis in range(1, len(each)))


def nestable(cuts: Cuts) -> bool:
    return len(cuts) < 2 or all(outer % inner == 0 for inner, outer in pairwise(sorted(cuts)))


def extents_of(cuts: Cuts, count: int) -> tuple[int, ...]:
    """The fewest loops of `count` steps in all that have these cuts."""
    bounds = sorted({count, 1, *cuts}, reverse=True)
    return tuple(outer // inner for outer, inner in pairwise(bounds))


@lru_cache(maxsize=4096)
def strides_along(pattern: AccessPattern, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The pattern as one stride for each axis of `shape`, if there are such strides."""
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


def strides_of(pattern: AccessPattern, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Like `strides_along`, for a shape that is known to fit."""
    strides = strides_along(pattern, shape)
    assert strides is not None
    return strides


def compose(
    base: AccessPattern, view: AccessPattern, offset: int
) -> tuple[AccessPattern, int] | None:
    """The pattern and offset in memory of a view of the elements that `base` visits, or None.

    An element's number is written in digits, one for each axis of `base`. The view is strided in
    memory if none of its moves carries from one digit into the next.
    """
    if len(base) < 2:
        scale = base[0][1] if base else 0
        return (view, offset) if scale == 1 else (_scaled(view, scale), offset * scale)
    places = row_major_strides(tuple([extent for extent, _ in base]))

    def digits(number: int) -> list[int]:
        return [number // place % extent for place, (extent, _) in zip(places, base, strict=True)]

    def distance(number: int) -> int:
        return sum(digit * stride for digit, (_, stride) in zip(digits(number), base, strict=True))

    lowest, highest, axes = digits(offset), digits(offset), []
    for extent, stride in _split_at(view, places):
        sign, reached = (1, highest) if stride > 0 else (-1, lowest)
        for position, digit in enumerate(digits(abs(stride))):
            reached[position] += sign * digit * (extent - 1)
        axes.append((extent, sign * distance(abs(stride))))
    if min(lowest) < 0 or any(top >= n for top, (n, _) in zip(highest, base, strict=True)):
        return None
    return merged(axes), distance(offset)


def _scaled(pattern: AccessPattern, scale: int) -> AccessPattern:
    return merged((extent, stride * scale) for extent, stride in pattern)


def _split_at(view: AccessPattern, places: Sequence[int]) -> Iterable[tuple[int, int]]:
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
        if (reach := (extent - 1) * stride) < 0:
            low += reach
        else:
            high += reach
    return low, high


def disjoint(
    first: AccessPattern, first_offset: int, second: AccessPattern, second_offset: int
) -> bool:
    """True only if no element is shared: the ranges lie apart, overall or within every row."""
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
