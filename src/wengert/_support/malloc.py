"""Keeps the C library from handing a step's temporaries back to the system after every step."""

from __future__ import annotations

import contextlib

import numpy as np

# Just under the largest block by which glibc still adjusts itself.
_LARGE_BLOCK = 31 << 20


def expect_large_arrays() -> None:
    """glibc keeps twice the size of the largest block yet freed, and returns what exceeds that.

    A graph of many middling arrays would thus have its pages mapped afresh in each step, which can
    cost more than the arithmetic. Freeing one large block, never touched, is what any program with
    a large array does. It sets no option, and `MALLOC_TRIM_THRESHOLD_` and its kin still rule.
    """
    with contextlib.suppress(MemoryError):
        np.empty(_LARGE_BLOCK, np.uint8)
