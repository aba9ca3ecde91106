"""Orthogonal polynomials, by their three-term recurrences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wengert._core.op import Op
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise

# For each k, the (a, b, c) in `p[k + 1] = (a x + b) p[k] - c p[k - 1]`, where `p[0] = 1`.
RECURRENCES: dict[str, Callable[[int], tuple[float, float, float]]] = {
    "chebyshev_polynomial_t": lambda k: (2 if k else 1, 0, 1),
    "chebyshev_polynomial_u": lambda k: (2, 0, 1),
    "chebyshev_polynomial_v": lambda k: (2, 0 if k else -1, 1),
    "chebyshev_polynomial_w": lambda k: (2, 0 if k else 1, 1),
    "hermite_polynomial_h": lambda k: (2, 0, 2 * k),
    "hermite_polynomial_he": lambda k: (1, 0, k),
    "laguerre_polynomial_l": lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)),
    "legendre_polynomial_p": lambda k: ((2 * k + 1) / (k + 1), 0, k / (k + 1)),
}


def _evaluate(x: Array, degree: Array, family: str, order: int) -> Array:
    shape = np.broadcast_shapes(x.shape, degree.shape)
    # A polynomial and its derivatives up to `order`, along the last dim.
    before, current = np.zeros((2, *shape, order + 1))
    current[..., 0] = 1
    wide, orders, result = x.astype(np.float64)[..., None], np.arange(1, order + 1), np.zeros(shape)
    for k in range(degree.max(initial=-1) + 1):
        np.copyto(result, current[..., order], where=degree == k)
        a, b, c = RECURRENCES[family](k)
        following = (a * wide + b) * current - c * before
        following[..., 1:] += a * orders * current[..., :-1]
        before, current = current, following
    return result.astype(x.dtype, copy=False)


# The derivative of the given order. A negative degree gives 0.
orthogonal_polynomial: Op = Elementwise(
    "orthogonal_polynomial",
    _evaluate,
    params=("family", "order"),
    x=lambda v, x, degree, family, order: v * orthogonal_polynomial(x, degree, family, order + 1),
    degree=None,
)
