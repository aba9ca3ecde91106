"""The gamma and error functions restated in ops that the compiler can fuse.

These run below autograd, so a branch that is not taken may hold NaN.
"""

from __future__ import annotations

import math

from wengert._core.op import Value
from wengert._prims.pointwise.arithmetic import absolute, floor, maximum, minimum, rint, where
from wengert._prims.pointwise.math import cos, exp, log, log1p, polynomial, sin
from wengert._prims.special import coefficients
from wengert._prims.special.coefficients import ERFCX_CENTRE, GAMMA_CENTRE, GAMMA_LIMIT

SQRT_HALF = math.sqrt(0.5)

# B2, B4, ...: as many as Stirling's series needs from GAMMA_LIMIT on, by item size.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_STIRLING = {4: _BERNOULLI[:3], 8: _BERNOULLI}


def _fitted(table: dict[int, tuple[float, ...]], y: Value, centre: float) -> Value:
    return polynomial(
        where(y == math.inf, 1.0, (y - centre) / (y + centre)), table[y.dtype.itemsize]
    )


def lgamma(x: Value) -> Value:
    size = absolute(x)
    small, logarithm = size < 1, log(size)
    # With the zeros at 1 and 2 factored out, the error near them stays relative.
    zeros = (size - 1) * where(small, size, size - 2)
    near = zeros * _fitted(coefficients.LGAMMA, where(small, size + 1, size), GAMMA_CENTRE)
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_STIRLING[x.dtype.itemsize], 1)]
    series = polynomial(1 / (size * size), terms[::-1]) / size
    far = (size - 0.5) * (logarithm - 1) + (series + (math.log(2 * math.pi) - 1) / 2)
    shifted = where(size < GAMMA_LIMIT, near, far)  # at size + 1 if small, else at size
    wave = absolute(sin(math.pi * (x - rint(x))))
    reflected = where(wave > 0, -log(wave * maximum(size, 1) / math.pi) - shifted, math.inf)
    return where(x < 0, reflected, where(small, shifted - logarithm, shifted))


def digamma(x: Value) -> Value:
    size = absolute(x)
    small, inverse = size < 1, 1 / x
    root, rest_of_root = coefficients.DIGAMMA_ROOT_PARTS
    from_root = where(small, size - (root - 1), size - root) - rest_of_root
    near = from_root * _fitted(coefficients.DIGAMMA, where(small, size + 1, size), GAMMA_CENTRE)
    terms = [b / (2 * k) for k, b in enumerate(_STIRLING[x.dtype.itemsize], 1)]
    square = inverse * inverse
    far = log(size) - (0.5 / size + square * polynomial(square, terms[::-1]))
    shifted = where(size < GAMMA_LIMIT, near, far)  # at size + 1 if small, else at size
    angle = math.pi * (x - rint(x))
    reflected = where(small, shifted, shifted - inverse) - math.pi * cos(angle) / sin(angle)
    reflected = where(angle == 0, math.nan, reflected)
    return where(x < 0, reflected, where(small, shifted - inverse, shifted))


def _scaled_tail(size: Value) -> Value:
    """`erfcx` from 0 up."""
    return _fitted(coefficients.ERFCX, size, ERFCX_CENTRE) / (size + 0.5)


def _exp_of_square(size: Value, scale: float) -> Value:
    """`exp` would magnify the rounding of a square, so most of it is taken from 12 bits."""
    size = minimum(size, 40.0)
    rough = floor(size * 64) / 64
    return exp(scale * (rough * rough)) * exp(scale * (size - rough) * (size + rough))


def erfcx(x: Value) -> Value:
    size = absolute(x)
    tail = _scaled_tail(size)
    return where(x < 0, 2 * _exp_of_square(size, 1) - tail, tail)


def erfc(x: Value) -> Value:
    size = absolute(x)
    tail = _scaled_tail(size) * _exp_of_square(size, -1)
    return where(x < 0, 2 - tail, tail)


def _normal_tail(x: Value) -> tuple[Value, Value]:
    """The probability beyond `abs(x)`, and the same without its exponential factor."""
    size = absolute(x)
    scaled = 0.5 * _scaled_tail(size * SQRT_HALF)
    return scaled * _exp_of_square(size, -0.5), scaled


def ndtr(x: Value) -> Value:
    tail, _ = _normal_tail(x)
    return where(x < 0, tail, 1 - tail)


def log_ndtr(x: Value) -> Value:
    tail, scaled = _normal_tail(x)
    return where(x < 0, log(scaled) - 0.5 * x * x, log1p(-tail))
