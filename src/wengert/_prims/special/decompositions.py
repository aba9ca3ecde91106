"""The gamma and error functions restated in ops that the compiler can fuse.

These run below autograd, so a branch that is not taken may hold NaN.
"""

from __future__ import annotations

import math

from wengert._core.op import Value
from wengert._prims.pointwise.arithmetic import absolute, floor, maximum, minimum, rint, where
from wengert._prims.pointwise.math import cos, exp, log, log1p, polynomial, sin, sqrt
from wengert._prims.special import coefficients
from wengert._prims.special.coefficients import ERFCX_CENTRE, GAMMA_CENTRE, GAMMA_LIMIT

SQRT_HALF = math.sqrt(0.5)

# B2, B4, ...: as many as Stirling's series needs from GAMMA_LIMIT on, by item size.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_STIRLING = {4: _BERNOULLI[:3], 8: _BERNOULLI}
_TRIGAMMA_SHIFT = 10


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
    angle = math.pi * (rint(x) - x)  # if it shared lgamma's sine, neither could skip that
    reflected = where(small, shifted, shifted - inverse) + math.pi * cos(angle) / sin(angle)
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


def _normal_quantile(tail: Value) -> Value:
    """The x from 0 up whose `_normal_tail` this is, by Halley's method on the logarithm."""
    target = log(tail)
    root = sqrt(-2 * target)
    x = root - log(math.sqrt(2 * math.pi) * root + 1) / root  # within 0.02 of it
    for _ in range(2 if tail.dtype.itemsize == 4 else 3):
        size = maximum(x, 0.0)
        scaled = 0.5 * _scaled_tail(size * SQRT_HALF)
        mills = scaled * math.sqrt(2 * math.pi)
        excess = log(scaled) - 0.5 * size * size - target
        x = size + excess * mills / (1 + 0.5 * excess * (1 - size * mills))
    return where(tail == 0, math.inf, x)


def _erfinv_series(terms: int) -> list[float]:
    """The coefficients of its odd powers, from the highest."""
    c = [1.0]
    for k in range(1, terms):
        c.append(sum(c[m] * c[k - 1 - m] / ((m + 1) * (2 * m + 1)) for m in range(k)))
    return [c[k] / (2 * k + 1) * (math.pi / 4) ** (k + 0.5) for k in reversed(range(terms))]


def _central_erfinv(y: Value) -> Value:
    """For `abs(y) <= 0.5`, where the tail has lost the digits of a small result."""
    return y * polynomial(y * y, _erfinv_series(11 if y.dtype.itemsize == 4 else 25))


def erfinv(y: Value) -> Value:
    far = _normal_quantile((1 - absolute(y)) * 0.5) * SQRT_HALF
    return where(absolute(y) <= 0.5, _central_erfinv(y), where(y < 0, -far, far))


def ndtri(p: Value) -> Value:
    far = _normal_quantile(minimum(p, 1 - p))
    near = _central_erfinv(2 * p - 1) * math.sqrt(2)
    return where(absolute(p - 0.5) <= 0.25, near, where(p < 0.5, -far, far))


def trigamma(x: Value) -> Value:
    """The recurrence takes the argument to where Stirling's series holds."""
    size = where(x < 0, 1 - x, x)
    inverse = 1 / (size + _TRIGAMMA_SHIFT)
    square = inverse * inverse
    result = inverse + square * (0.5 + inverse * polynomial(square, _BERNOULLI[::-1]))
    for step in reversed(range(_TRIGAMMA_SHIFT)):
        term = 1 / (size + step)
        result = result + term * term
    wave = math.pi / sin(math.pi * (x - rint(x)))
    return where(x < 0, where(x == -math.inf, math.inf, wave * wave - result), result)
