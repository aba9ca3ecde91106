"""Pieces of formulas, in forms that neither overflow nor cancel where their result fits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.op import Op
from wengert._core.tensor import Tensor
from wengert._ops import where
from wengert._ops.support.promotion import binary_operator, broadcasting, floating, floating_unary
from wengert._prims.pointwise import ratios
from wengert._prims.pointwise.math import exp, polynomial
from wengert._prims.special import stirling
from wengert.distributions.utils import euler_constant
from wengert.nn.functional import logsigmoid

Binary = Callable[[Any, Any], Tensor]

EULER_GAMMA = euler_constant

ratio: Binary = binary_operator(ratios.ratio, to_float=True)
log_ratio: Binary = binary_operator(ratios.log_ratio, to_float=True)
log1p_square: Binary = binary_operator(ratios.log1p_square, to_float=True)
log_beta: Binary = binary_operator(stirling.log_beta, to_float=True)
# For a last step, whose result a program may overwrite before it calls `backward`.
final_exp = floating_unary(exp.sparing("out"))
clamp_certainty = floating_unary(ratios.clamp_certainty)


def log1p_ratio(a: Tensor | float, b: Tensor) -> Tensor:
    """`log(1 + a / b)`."""
    return -logsigmoid(log_ratio(b, a))


def above_tangent(a: Tensor, b: Tensor) -> Tensor:
    """`r - 1 - log(r)` for `r = a / b`."""
    return (a - b) / b - log_ratio(a, b)


def log1mexp(x: Tensor) -> Tensor:
    """`log(1 - exp(x))`."""
    is_near = x > -math.log(2)
    return where(is_near, (-x.expm1()).log(), (-where(is_near, -1, x).exp()).log1p())


def _even_bernoulli_terms(count: int) -> dict[int, float]:
    """The coefficients of the even powers in the series of `x / expm1(x)`, the highest first."""
    # Bernoulli's numbers times `scale` are whole, and ints are far quicker than fractions.
    scale = math.factorial(2 * count + 1)
    numbers = [scale]
    for n in range(1, 2 * count + 1):
        numbers.append(-sum(math.comb(n + 1, k) * it for k, it in enumerate(numbers)) // (n + 1))
    return {n: numbers[n] / (scale * math.factorial(n)) for n in range(2 * count, 0, -2)}


_TERMS = _even_bernoulli_terms(18)
_LOG_EXPREL_SERIES = (
    tuple(it / n for n, it in _TERMS.items()),
    tuple(_TERMS.values()),
    tuple(it * (n - 1) for n, it in _TERMS.items()),
)
SERIES_RADIUS = 2  # within which those terms give every digit


def log_exprel(x: Tensor, order: int = 0) -> Tensor:
    """`log(expm1(x) / x)`, or its first or second derivative, for x below `SERIES_RADIUS`."""
    is_small = x > -SERIES_RADIUS
    small, large = where(is_small, x, 0), where(is_small, -SERIES_RADIUS, x)
    series: Tensor = polynomial(small * small, _LOG_EXPREL_SERIES[order])
    rest = -large.expm1()
    if order == 0:
        return where(is_small, small * (0.5 + small * series), rest.log() - (-large).log())
    if order == 1:
        return where(is_small, 0.5 + small * series, -1 / large - large.exp() / rest)
    return where(is_small, series, large**-2.0 - large.exp() / rest**2)


def _product(k: Tensor, x: Tensor) -> Tensor:
    """`k * x`, in which 0 outweighs infinity."""
    return k * where((k == 0) & x.isinf(), 0, x)


def expm1_over(k: Tensor, x: Tensor) -> Tensor:
    """`expm1(k * x) / k`, which is x where k is 0."""
    product = _product(k, x)
    is_small = product.abs() < SERIES_RADIUS
    near = where(is_small, x, 0) * log_exprel(where(is_small, product, 0)).exp()
    return where(is_small, near, ratio(product.expm1(), where(is_small, 1, k)))


def log1p_over(k: Tensor, x: Tensor) -> Tensor:
    """`log1p(k * x) / k`, the inverse of `expm1_over`."""
    product = _product(k, x)
    is_huge = product > 1 / dtypes.finfo(product.dtype).eps  # it may even have overflowed
    factors = where(is_huge, k, 1).abs().log() + where(is_huge, x, 1).abs().log()
    logarithm = where(is_huge, factors, where(is_huge, 0, product).log1p())
    is_small = logarithm.abs() < SERIES_RADIUS
    near = where(is_small, x, 0) * (-log_exprel(where(is_small, logarithm, 0))).exp()
    return where(is_small, near, ratio(logarithm, where(is_small, 1, k)))


def exp_within_range(logarithm: Tensor, like: Tensor) -> Tensor:
    """The exponential of a float64 tensor, as a finite and positive number in another's dtype."""
    limits = dtypes.finfo(like.dtype)
    margin = 1e-9  # for the rounding of the logarithms
    inside = logarithm.clamp(math.log(limits.tiny) + margin, math.log(limits.max) - margin)
    return final_exp(inside).to(like.dtype)


def scaled_lgamma(x: Tensor) -> Tensor:
    """`lgamma(x) - x * log(x) + x`."""
    return apply(stirling.scaled_lgamma, (floating(x),), (0,))


def scaled_digamma(x: Tensor) -> Tensor:
    """`x * (digamma(x) - log(x))`, which lies between -1 and -1/2."""
    return apply(stirling.scaled_lgamma, (floating(x),), (1,))


def gamma_entropy(a: Tensor, power: float) -> Tensor:
    """`a + lgamma(a) + (power - a) * digamma(a)`."""
    return scaled_lgamma(a) + power * a.log() + ratio(power - a, a) * scaled_digamma(a)


def _refined(op: Op, textbook: Tensor, *others: Tensor) -> Tensor:
    return broadcasting(op, (textbook, *[each.detach().to(textbook.dtype) for each in others]))


def refine_gamma(textbook: Tensor, a: Tensor, x: Tensor, divisor: Tensor) -> Tensor:
    """`textbook`, the logarithm of `x**a * exp(-x) / gamma(a) / divisor`, with its lost digits."""
    return _refined(stirling.refine_gamma, textbook, a, x, divisor)


def refine_beta(textbook: Tensor, a: Tensor, b: Tensor, gap: Tensor, divisor: Tensor) -> Tensor:
    """The same for `p**a * q**b / beta(a, b) / divisor`. p + q is 1, and `gap` is b*p - a*q."""
    return _refined(stirling.refine_beta, textbook, a, b, gap, divisor)


def refine_dirichlet(textbook: Tensor, concentration: Tensor, x: Tensor) -> Tensor:
    """The same for a Dirichlet distribution's density. `textbook` keeps the last dim, of size 1."""
    return _refined(stirling.refine_dirichlet, textbook, concentration, x)


def _split_off_major(parts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Which part outweighs all the others along the last dim, if any; their sum; and the total."""
    total = parts.sum(-1, keepdim=True)
    is_major = parts > 0.75 * total
    return is_major, where(is_major, 0, parts).sum(-1, keepdim=True), total


def sum_of_others(parts: Tensor) -> Tensor:
    """`parts.sum(-1, keepdim=True) - parts`."""
    is_major, minors, total = _split_off_major(parts)
    return where(is_major, minors, total - parts)


def log_shares(parts: Tensor) -> Tensor:
    """`log(parts / parts.sum(-1, keepdim=True))`."""
    is_major, minors, total = _split_off_major(parts)
    return where(
        is_major, (-ratio(where(is_major, minors, 0), total)).log1p(), log_ratio(parts, total)
    )
