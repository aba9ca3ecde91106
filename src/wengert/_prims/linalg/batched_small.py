"""Elimination on many small matrices at once, where a LAPACK call for each would cost far more.

Arguments and results have one batch dim, in front. The work is done with it last in memory.
"""

from __future__ import annotations

import numpy as np

from wengert._core.shapes import Array


def is_crowd(count: int, rows: int, columns: int) -> bool:
    """A step here makes some ten NumPy calls, and there is one for each row."""
    return rows <= 8 and rows * columns <= 64 and count >= 8 * rows


def _batch_last(x: Array) -> Array:
    return np.array(np.moveaxis(x, 0, -1), order="C")


def lu(a: Array) -> Array:
    """As `elimination.lu`."""
    x = _batch_last(a)
    rows, columns, count = x.shape
    packed = np.zeros((count, columns + 1, rows), a.dtype)
    samples = np.arange(count)
    for j in range(columns):
        column = x[j:, j]
        # LAPACK measures a complex pivot in this way.
        pivots = j + (np.abs(column.real) + np.abs(column.imag)).argmax(0)
        chosen = x[pivots, :, samples]
        x[pivots, :, samples] = x[j].T
        x[j] = chosen.T
        packed[:, -1, j] = pivots
        x[j + 1 :, j] /= np.where(x[j, j] == 0, 1, x[j, j])
        x[j + 1 :, j + 1 :] -= x[j + 1 :, j, None] * x[j, j + 1 :]
    packed[:, :-1] = x.T
    return packed


def substitute(a: Array, b: Array, lower: bool, unit: bool) -> Array:
    """Solve triangular systems."""
    a, x = _batch_last(a), _batch_last(b)
    for i in range(len(a))[:: 1 if lower else -1]:
        if not unit:
            x[i] /= a[i, i]
        rest = slice(i + 1, None) if lower else slice(i)
        x[rest] -= a[rest, i, None] * x[i]
    return np.array(np.moveaxis(x, -1, 0), order="C")
