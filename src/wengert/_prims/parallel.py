"""Threads for the kernels that call NumPy or SciPy."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from wengert._core.shapes import Array
from wengert._core.state import process
from wengert._support.cpu_count import default_thread_count

_default_count = functools.cache(default_thread_count)


def thread_count() -> int:
    return process.threads or _default_count()


def in_threads(function: Callable[[Array], Array], rows: Array, least_size: int) -> Array:
    """`function(rows)`, if it takes each row by itself. A thread gets `least_size` elements."""
    count = min(rows.size // least_size, len(rows), thread_count()) if rows.ndim > 1 else 1
    if count < 2:
        return function(rows)
    from concurrent.futures import ThreadPoolExecutor

    first, *others = np.array_split(rows, count)
    with ThreadPoolExecutor(count - 1) as pool:
        later = pool.map(function, others)
        return np.concatenate([function(first), *later])
