"""Casts of floats to integers, with one answer on each processor for those that do not fit.

C leaves these undefined, so NumPy's `astype` can give an element one value in the vectorized part
of an array and another in its tail. On ARM, that makes -1.0 as uint8 now 255 and now 0.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

# ARM gives the nearest integer that fits, and 0 for NaN. x86 gives the lowest integer.
with np.errstate(invalid="ignore"):
    SATURATES = bool(np.array(np.inf).astype(np.int64) > 0)

_LOWEST, _HIGHEST = np.float64(-(2**31)), np.float64(2**31 - 1)


def astype(x: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`x.astype(dtype)`. Floats become int32, or for uint32 int64, and then lose the high bits."""
    if dtype.kind not in "iu" or dtype.itemsize == 8 or x.dtype.kind != "f":
        return x.astype(dtype)
    if dtype == np.uint32:
        return x.astype(np.int64).astype(dtype)
    if not SATURATES:  # x86 has no other way than through int32
        return x.astype(dtype)
    if x.dtype.itemsize == 8:  # ARM's vectors would go through int64
        x = np.minimum(np.maximum(x, _LOWEST), _HIGHEST)
    return x.astype(np.int32).astype(dtype, copy=False)
