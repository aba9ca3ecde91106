"""Lays out the words that the driver and the input check read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

import numpy as np
from numpy.typing import NDArray

from wengert._compiler import ir
from wengert._compiler.backend.passes.buffers import Address
from wengert._compiler.backend.runtime import check_inputs, driver


class Table:
    """Kernel calls, in segments. The first segment is open from the start."""

    def __init__(self, region_starts: Mapping[int, int]) -> None:
        self._region_starts = region_starts
        # What follows the input check, whose own words wait until all uses of arrays are known.
        self._words: list[int] = []
        self._uses: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._headers: list[int] = []  # where each later segment starts
        self._calls = [1]  # of each segment

    def begin_segment(self) -> int:
        """Returns the segment's number."""
        self._headers.append(len(self._words))
        self._words += [0] * len(driver.Header)
        self._calls.append(0)
        return len(self._headers)

    def add_call(self, kernel_address: int, words: Sequence[int | Address]) -> None:
        self._calls[-1] += 1
        self._words += driver.call(kernel_address, len(words))
        for word in words:
            if not isinstance(word, Address):
                self._words.append(word)
            elif word.region in self._region_starts:
                self._words.append(self._region_starts[word.region] + word.offset)
            else:
                self._uses[word.region].append((len(self._words), word.offset))
                self._words.append(0)

    def finish(
        self, layouts: Sequence[ir.Layout], input_count: int, written: Set[int]
    ) -> list[NDArray[np.int64]]:
        """For each segment, the table from its header on."""
        for start, calls in zip(self._headers, self._calls[1:], strict=True):
            self._words[start : start + len(driver.Header)] = driver.header(calls)
        expected = [
            check_inputs.Expected(x, i in written, self._uses[i]) for i, x in enumerate(layouts)
        ]
        words = check_inputs.words_for(expected, input_count)
        front = driver.header(self._calls[0]) + driver.call(
            driver.input_check_address(), len(words)
        )
        front += words
        table = np.array(front + self._words, np.int64)
        return [table, *(table[len(front) + start :] for start in self._headers)]
