"""Orthogonal polynomials of degree `n`, which is rounded toward zero. Below 0 they are 0."""

from __future__ import annotations

from typing import Protocol

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops.support.promotion import (
    Operand,
    converted,
    operand,
    promoted_tensors,
    refuse_complex,
)
from wengert._ops.support.registry import checked
from wengert._prims.special.polynomials import orthogonal_polynomial


class Polynomial(Protocol):
    def __call__(self, x: Operand, n: Operand) -> Tensor: ...


def _polynomial(name: str, title: str) -> Polynomial:
    family = name.removeprefix("shifted_")

    def evaluate(x: Operand, n: Operand) -> Tensor:
        refuse_complex(name, x, n)
        points, degrees = promoted_tensors((operand(x), operand(n)), to_float=True)
        broadcast(points._shape, degrees._shape)
        args = points if name == family else 2 * points - 1, converted(degrees, dtypes.int64)
        return apply(orthogonal_polynomial, args, (family, 0))

    evaluate.__name__ = evaluate.__qualname__ = name
    evaluate.__doc__ = f"{title}, of degree `n`, at `{'x' if name == family else '2 * x - 1'}`."
    return checked(evaluate)


chebyshev_polynomial_t = _polynomial(
    "chebyshev_polynomial_t", "Chebyshev's polynomial of the first kind"
)
chebyshev_polynomial_u = _polynomial(
    "chebyshev_polynomial_u", "Chebyshev's polynomial of the second kind"
)
chebyshev_polynomial_v = _polynomial(
    "chebyshev_polynomial_v", "Chebyshev's polynomial of the third kind"
)
chebyshev_polynomial_w = _polynomial(
    "chebyshev_polynomial_w", "Chebyshev's polynomial of the fourth kind"
)
hermite_polynomial_h = _polynomial("hermite_polynomial_h", "The physicists' Hermite polynomial")
hermite_polynomial_he = _polynomial("hermite_polynomial_he", "The probabilists' Hermite polynomial")
laguerre_polynomial_l = _polynomial("laguerre_polynomial_l", "Laguerre's polynomial")
legendre_polynomial_p = _polynomial("legendre_polynomial_p", "Legendre's polynomial")
shifted_chebyshev_polynomial_t = _polynomial(
    "shifted_chebyshev_polynomial_t", "Chebyshev's polynomial of the first kind"
)
shifted_chebyshev_polynomial_u = _polynomial(
    "shifted_chebyshev_polynomial_u", "Chebyshev's polynomial of the second kind"
)
shifted_chebyshev_polynomial_v = _polynomial(
    "shifted_chebyshev_polynomial_v", "Chebyshev's polynomial of the third kind"
)
shifted_chebyshev_polynomial_w = _polynomial(
    "shifted_chebyshev_polynomial_w", "Chebyshev's polynomial of the fourth kind"
)
