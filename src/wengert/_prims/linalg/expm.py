"""The matrix exponential, by scaling and squaring a Padé approximant.

SciPy's `expm` loops over a batch in Python, and loses most digits on a triangular matrix with two
close diagonal entries, as a chain of reactions with similar rates has.
"""

from __future__ import annotations

import math

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.linalg.family import OnMatrices, stacked
from wengert._prims.pointwise.arithmetic import maximum
from wengert._prims.pointwise.complex import magnitude
from wengert._prims.reduce.reductions import amax
from wengert._prims.shape.copies import joined, zeros
from wengert._prims.shape.views import detach, swap_last

_DEGREE = 13
_COEFFICIENTS = [math.comb(_DEGREE, k) / math.perm(2 * _DEGREE, k) for k in range(_DEGREE + 1)]
# Up to this 1-norm, the approximant's error is below float64's rounding.
_REACH = 4.0


def _pade(a: Array) -> Array:
    square = a @ a
    fourth = square @ square
    sixth = fourth @ square
    identity = np.eye(a.shape[-1])

    def in_even_powers(c: list[float]) -> Array:
        low = c[0] * identity + c[1] * square + c[2] * fourth + c[3] * sixth
        high = c[4] * square + c[5] * fourth + c[6] * sixth
        return low + sixth @ high  # type: ignore[no-any-return]

    even, odd = in_even_powers(_COEFFICIENTS[::2]), a @ in_even_powers(_COEFFICIENTS[1::2])
    return identity + 2 * np.linalg.solve(even - odd, odd)  # type: ignore[no-any-return]


def _exponential(a: Array) -> Array:
    if a.shape[-1] < 2 or not a.size:
        return np.exp(a)
    wide = a.astype(np.promote_types(a.dtype, np.float64))
    norms = np.abs(wide).sum(-2, keepdims=True).max(-1, keepdims=True)
    finite = np.isfinite(norms)
    halvings = np.maximum(np.frexp(np.where(finite, norms, 0) / _REACH)[1], 0)
    result = _pade(np.where(finite, wide * 0.5**halvings, 0))
    for done in range(halvings.max()):
        result = np.where(done < halvings, result @ result, result)
    return np.where(finite, result, np.nan).astype(a.dtype, order="C", copy=False)


def _change(a: Value, direction: Value) -> Value:
    """The derivative along `direction` is a corner of the exponential of a block matrix."""
    size, last = a.shape[-1], direction.ndim - 1
    if not size:
        return direction
    # A large direction would cost more squarings, and with them digits.
    scale = maximum(amax(magnitude(detach(direction)), (last - 1, last), True), 1.0)
    block = stacked(joined([a, direction / scale], last), joined([zeros(a, a.shape), a], last))
    return exponential(block)[..., :size, size:] * scale


exponential: Op = OnMatrices(
    "matrix_exp",
    _exponential,
    node_name="LinalgMatrixExpBackward0",
    jvp=lambda tangents, args, out, params: _change(args[0], tangents[0]),
    a=lambda v, a: _change(swap_last(a), v),
)
