"""Determinants. A determinant is a polynomial, and its derivatives are right at any matrix."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import total
from wengert._prims.linalg.elimination import invert_by_lu, lu_diagonal
from wengert._prims.linalg.family import OnMatrices, on_diagonal, stacked
from wengert._prims.linalg.solves import inverse
from wengert._prims.pointwise.arithmetic import absolute, keep, sign, where
from wengert._prims.pointwise.complex import imag
from wengert._prims.pointwise.math import log
from wengert._prims.reduce.reductions import prod, sum_over
from wengert._prims.shape.copies import cast_like, count_up, is_complex, joined, real, zeros
from wengert._prims.shape.views import expand, swap_last


def _signed_pivots(factors: Array) -> Array:
    """U's diagonal, negated where two rows were exchanged."""
    diagonal = lu_diagonal(factors)
    return np.where(factors[..., -1, :] == np.arange(factors.shape[-1]), diagonal, -diagonal)


def _det(a: Array, factors: Array) -> Any:
    return _signed_pivots(factors).prod(-1) + 0  # adding turns -0 into 0


def _slogdet(a: Array, factors: Array) -> Array:
    pivots = _signed_pivots(factors)
    result = np.empty((*pivots.shape[:-1], 2), pivots.dtype)
    result[..., 0] = np.sign(pivots).prod(-1) + 0
    result[..., 1] = np.log(np.abs(pivots)).sum(-1)
    return result


def _slogdet_decomposition(a: Value, factors: Value) -> Value:
    both, last = factors[..., :-1, :], (factors.ndim - 2,)
    diagonal = sum_over(keep(both, on_diagonal(both)), (factors.ndim - 1,), False)
    unmoved = factors[..., -1, :] == cast_like(count_up(both, both.shape[-1]), both)
    signs = where(diagonal == diagonal, sign(where(unmoved, diagonal, -diagonal)), diagonal)
    parts = [prod(signs, last, True) + 0, sum_over(log(absolute(diagonal)), last, True)]
    return joined(parts, last[0])


def _adjugate_change(diagonal: Array, directions: Sequence[Array]) -> Array:
    """The mixed derivative of the adjugate along all directions, at a regular diagonal matrix.

    It follows from differentiating `adjugate(A) A = det(A) I` along one after the other.
    """

    @functools.cache
    def along(chosen: frozenset[int]) -> Any:
        terms = [along(chosen - {i}) @ directions[i] for i in chosen]
        change = np.trace(terms[0], 0, -2, -1) if terms else diagonal.prod(-1)
        identity = np.eye(diagonal.shape[-1], dtype=diagonal.dtype)
        return (change[..., None, None] * identity - sum(terms)) / diagonal[..., None, :]

    return along(frozenset(range(len(directions))))  # type: ignore[no-any-return]


def _cofactor_change(a: Array, directions: Sequence[Array]) -> Array:
    """The mixed derivative of the cofactor matrix, which with no directions is that matrix.

    In the bases of the SVD it is affine in each singular value. So it is the mean of what it is
    with the smallest values moved up and down, far enough to make dividing by them harmless.
    """
    size, moved = a.shape[-1], len(directions) + 1
    shape = np.broadcast_shapes(a.shape, *[each.shape for each in directions])
    if moved > size or 0 in shape:
        return np.zeros(shape, a.dtype)
    finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    turned = [u.mT.conj() @ each @ vh.mT.conj() for each in directions]
    # Each term of the result is a product of `size - moved` values.
    if moved == size:
        change = _adjugate_change(np.ones_like(s), turned)
    else:
        step = 2 * s[..., size - moved - 1, None]
        corners = itertools.product(*[(0,)] * (size - moved), *[(-1, 1)] * moved)
        diagonals = [s + step * np.array(corner, s.dtype) for corner in corners]
        change = total([_adjugate_change(each, turned) for each in diagonals]) / len(diagonals)
        change = np.where(step[..., None] == 0, 0, change)
    phase = np.sign(np.linalg.det(u @ vh))[..., None, None]
    return np.where(finite, phase * (u.conj() @ change.mT @ vh.conj()), np.nan)


def _cofactors(a: Array, factors: Array) -> Array:
    scale = np.asarray(_det(a, factors))
    result: Array = np.multiply(scale[..., None, None], invert_by_lu(factors).mT, order="C")
    singular = (scale == 0) | ~np.isfinite(result).all((-2, -1))
    if singular.any():
        result[singular] = _cofactor_change(a[singular], ())
    return result


def _unstacked(directions: Value) -> list[Value]:
    size = directions.shape[-1]
    starts = range(0, directions.shape[-2], size) if size else [0]
    return [directions[..., start : start + size, :] for start in starts]


def _change_along(a: Value, *directions: Value) -> Value:
    shape = np.broadcast_shapes(*[tuple(each.shape) for each in directions])
    return cofactor_change(a, stacked(*[expand(each, shape) for each in directions]))


def _with_each_replaced(a: Value, directions: Value, replacements: Sequence[Value]) -> list[Value]:
    given = _unstacked(directions)
    return [
        _change_along(a, *given[:i], replacements[i], *given[i + 1 :]) for i in range(len(given))
    ]


def _cofactor_change_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    (da, d_directions), (a, directions) = tangents, args
    terms = [] if da is None else [_change_along(a, *_unstacked(directions), da)]
    if d_directions is not None:
        terms += _with_each_replaced(a, directions, _unstacked(d_directions))
    return total(terms)


# The directions are stacked by rows. Mixed derivatives are symmetric, so a cotangent is one more.
cofactor_change: Op = OnMatrices(
    "cofactor_change",
    lambda a, directions: _cofactor_change(a, _unstacked(directions)),
    jvp=_cofactor_change_jvp,
    a=lambda v, a, directions: _change_along(a, *_unstacked(directions), v),
    directions=lambda v, a, directions: stacked(
        *_with_each_replaced(a, directions, [v] * len(_unstacked(directions)))
    ),
)

cofactors = OnMatrices(
    "cofactors",
    _cofactors,
    jvp=lambda tangents, args, out, params: cofactor_change(args[0], tangents[0]),
    a=lambda v, a: cofactor_change(a, v),
    factors=None,
)


def _sum_of_elements(x: Value) -> Value:
    return sum_over(x, (x.ndim - 2, x.ndim - 1), False)


det = OnMatrices(
    "det",
    _det,
    node_name="LinalgDetBackward0",
    jvp=lambda tangents, args, out, params: _sum_of_elements(cofactors(*args) * tangents[0]),
    a=lambda v, a, factors: v[..., None, None] * cofactors(a, factors),
    factors=None,
)


def _slogdet_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    change = _sum_of_elements(swap_last(inverse(*args)) * tangents[0])[..., None]
    turn = 1j * imag(change) * out[..., :1] if is_complex(out) else zeros(change, change.shape)
    return joined([turn, cast_like(real(change), out)], out.ndim - 1)


def _slogdet_vjp(v: Value, a: Value, factors: Value, out: Value) -> Value:
    scale = real(v[..., 1:])
    if is_complex(v):
        scale = scale + 1j * imag(v[..., :1] * out[..., :1])
    return scale[..., None] * swap_last(inverse(a, factors))


# The sign and the logarithm, along a last dim.
slogdet = OnMatrices(
    "slogdet",
    _slogdet,
    decompose=_slogdet_decomposition,
    jvp=_slogdet_jvp,
    a=_slogdet_vjp,
    factors=None,
)
