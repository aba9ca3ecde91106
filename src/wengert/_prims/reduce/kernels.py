"""Kernels that sum arrays or find their extremes.

NumPy's `reduce` pays for each run of adjacent elements, which is most of its time where runs are
short. So a row-major array is seen as a matrix, and folded by a routine that suits its shape.
"""

from __future__ import annotations

import cmath
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from wengert._core.shapes import Array, Shape

# NumPy sums pairwise only along memory. Across it, float32 loses digits beyond this many terms.
_LONG_SUM = 512
# A longer float32 sum across memory is taken this many terms at a time, and then in float64.
_BLOCK = 32
# With fewer runs than this, `reduce` is done before `einsum` has begun.
_MANY_RUNS = 64
# `argmax` uses vector instructions on rows of at least this many bytes.
_WIDE_ROW = 256
# By item size: a smaller sum may have lost digits to squares that underflowed.
SMALL_SQUARES = {4: 2.0**-96, 8: 2.0**-768}
_add_up: Any = np.add.reduce


class _Fold(NamedTuple):
    """An array seen as (before, count, after), of which the middle is folded."""

    before: int
    count: int  # type: ignore[assignment]
    after: int
    shapes: tuple[Shape, Shape]  # of the result, by `keepdim`


@functools.lru_cache(1024)
def _as_fold(shape: Shape, dims: Shape) -> _Fold | None:
    """None unless the dims are adjacent and there is something to fold."""
    if not dims or 0 in shape or dims[-1] - dims[0] >= len(dims):
        return None
    before, after = shape[: dims[0]], shape[dims[-1] + 1 :]
    shapes = (*before, *after), (*before, *[1] * len(dims), *after)
    return _Fold(math.prod(before), count_of(shape, dims), math.prod(after), shapes)


def _short_rows(x: Array, dims: Shape) -> _Fold | None:
    """The fold, if it is along many short rows of floats."""
    if x.size < 2 * _MANY_RUNS or x.dtype.char not in "fd" or not x.flags.c_contiguous:
        return None
    fold = _as_fold(x.shape, dims)
    if fold is None or fold.after > 1 or fold.before < _MANY_RUNS or fold.count > _LONG_SUM:
        return None
    return fold


def count_of(shape: Shape, dims: Shape) -> int:
    count = 1
    for dim in dims:
        count *= shape[dim]
    return count


def in_order(result: Any) -> Any:
    return result if result.ndim < 2 else np.asarray(result, order="C")


@functools.lru_cache(64)
def _ones(count: int, dtype: np.dtype[Any]) -> Array:
    return np.ones(count, dtype)


def _column_sums(matrix: Array) -> Any:
    """In float64, if the columns are long."""
    count, width = matrix.shape
    if count <= _LONG_SUM:
        return _ones(count, matrix.dtype).dot(matrix)
    whole = count - count % _BLOCK
    partial = _ones(_BLOCK, matrix.dtype).dot(matrix[:whole].reshape(_BLOCK, -1))
    sums = _column_sums(partial.reshape(-1, width).astype(np.float64, copy=False))
    if whole < count:
        sums += _column_sums(matrix[whole:])
    return sums


def _quick_sum(x: Array, dims: Shape, keepdim: bool) -> Any:
    """The sum of a row-major array of floats, or None where `reduce` does as well."""
    fold = _as_fold(x.shape, dims)
    if fold is None:
        if len(dims) < 2 or not x.size:
            return None
        # As for the bias of a convolution: the last adjacent dims first, and then the others.
        split = max(place for place in range(1, len(dims)) if dims[place] > dims[place - 1] + 1)
        sums = add_up(add_up(x, dims[split:], True), dims[:split], True)
        return sums if keepdim else sums.squeeze(dims)
    before, count, after, shapes = fold
    if before == 1 and after > 1:
        return _column_sums(x.reshape(count, after)).reshape(shapes[keepdim])
    if (
        count > _LONG_SUM
        or after > _LONG_SUM
        or x.size < _MANY_RUNS * (after if after > 1 else count)
    ):
        return None
    if after == 1:  # unlike BLAS, `einsum` gives equal rows equal sums
        return np.einsum("ij->i", x.reshape(before, count)).reshape(shapes[keepdim])
    return np.einsum("ijk->ik", x.reshape(before, count, after)).reshape(shapes[keepdim])


def _loses_digits(x: Array, dims: Shape) -> bool:
    if x.dtype.char not in "fF":
        return x.dtype.char == "e"
    along_memory = x.flags.c_contiguous and dims == tuple(range(x.ndim - len(dims), x.ndim))
    return not along_memory and count_of(x.shape, dims) > _LONG_SUM


def all_finite(x: Any) -> bool:
    return cmath.isfinite(x) if not x.ndim else np.count_nonzero(np.isfinite(x)) == x.size


def out_of_range(squares: Any, small: bool) -> Any:
    """Where sums of squares are not finite or, if asked, too `small` to trust. None if nowhere."""
    least = SMALL_SQUARES[squares.itemsize] if small else 0.0
    if squares.ndim and squares.size:  # these two take half as long as `max` and `min`
        is_finite = squares.item(squares.argmax()) < math.inf
        if is_finite and (not small or squares.item(squares.argmin()) >= least):
            return None
    elif not squares.size or least <= squares < math.inf:
        return None
    return ~(squares < math.inf) | (squares < least)


def shrinking(count: int) -> float:
    """A factor for `count` terms that keeps their sum finite. As a power of two, it is exact."""
    return 0.5 ** count.bit_length()


def add_up(x: Any, dims: Shape, keepdim: bool, divisor: float | None = None) -> Any:
    dtype, result = x.dtype, None
    if dtype.char in "fd" and x.flags.c_contiguous:
        if len(dims) == x.ndim:
            result = _add_up(x, None, None, None, keepdim)
        elif x.size > _MANY_RUNS:
            result = _quick_sum(x, dims, keepdim)
    if result is None:
        widen = (x.size > _LONG_SUM or x.itemsize == 2) and _loses_digits(x, dims)
        wide = np.promote_types(dtype, np.float64) if widen else dtype
        result = in_order(_add_up(x, dims, wide, None, keepdim))
    if divisor is not None:
        result = result / divisor
    return result if result.dtype is dtype else result.astype(dtype, copy=False)


def average(x: Any, dims: Shape, keepdim: bool) -> Any:
    count = count_of(x.shape, dims)
    result = add_up(x, dims, keepdim, count)
    if all_finite(result) or x.dtype.kind == "c":
        return result
    shrink = shrinking(count)
    return add_up(x * shrink, dims, keepdim, count * shrink)


def add_up_products(a: Any, b: Any, dims: Shape, keepdim: bool) -> Any:
    """The sum of `a * b`, where that can be without the product in memory."""
    fold = _short_rows(a, dims) if a.shape == b.shape and b.flags.c_contiguous else None
    if fold is None:
        return add_up(a * b, dims, keepdim)
    matrix = fold.before, fold.count
    return np.einsum("ij,ij->i", a.reshape(matrix), b.reshape(matrix)).reshape(fold.shapes[keepdim])


def long_dot(a: Array, b: Array) -> Any:
    """The sum of all of `a * b`, for real row-major arrays. Unlike `dot`, it keeps its digits."""
    a, b, whole = a.reshape(-1), b.reshape(-1), a.size - a.size % _LONG_SUM
    sums = np.vecdot(a[:whole].reshape(-1, _LONG_SUM), b[:whole].reshape(-1, _LONG_SUM))
    return (_add_up(sums, 0, np.float64) + _add_up(a[whole:] * b[whole:])).astype(a.dtype)


def extreme(function: Any, x: Any, dims: Shape, keepdim: bool) -> Any:
    """`function` is `np.maximum` or `np.minimum`."""
    fold = _short_rows(x, dims)
    if fold is None:
        return in_order(function.reduce(x, dims, None, None, keepdim))
    rows = x.reshape(fold.before, fold.count)
    if fold.count * x.itemsize < _WIDE_ROW:
        found = function.reduce(rows.T.copy(), 0)
    else:
        places = rows.argmax(1) if function is np.maximum else rows.argmin(1)  # or of a NaN
        found = rows.take(places + np.arange(0, x.size, fold.count))
    return found.reshape(fold.shapes[keepdim])
