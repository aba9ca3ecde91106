"""The Bunch-Kaufman factorization of symmetric indefinite matrices, which has no derivative."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core.shapes import Array
from wengert._prims.linalg.elimination import for_each
from wengert._prims.linalg.family import OnMatrices, underivable
from wengert._prims.linalg.lapack import routine

_REFUSAL = underivable("the derivative for 'ldl_factor' and 'ldl_solve' is not implemented.")


def _routine(step: str, x: Array, hermitian: bool) -> Any:
    return routine(("he" if hermitian and x.dtype.kind == "c" else "sy") + step, x.dtype)


def _factor(a: Array, hermitian: bool) -> Array:
    def one(a: Array) -> Array:
        factors, pivots, info = _routine("trf", a, hermitian)(a, lower=True)
        return np.vstack([np.tril(factors), pivots, np.full(len(a), info)]).astype(a.dtype)

    if not a.size:
        return np.zeros((*a.shape[:-2], a.shape[-2] + 2, a.shape[-1]), a.dtype)
    return for_each(one, a)


def _solve(factors: Array, b: Array, pivots: Array, hermitian: bool) -> Array:
    def one(factors: Array, b: Array, pivots: Array) -> Any:
        # LAPACK would reach outside the arrays. A 2 by 2 block has two equal negative pivots.
        places = np.flatnonzero(pivots[0] < 0)
        paired = len(places) % 2 == 0 and (places[::2] + 1 == places[1::2]).all()
        if not (paired and pivots.all() and np.abs(pivots).max() <= len(b)):
            raise RuntimeError("linalg.ldl_solve: these pivots are not a result of ldl_factor")
        return _routine("trs", b, hermitian)(factors, pivots[0], b, lower=True)[0]

    batch = np.broadcast_shapes(factors.shape[:-2], b.shape[:-2], pivots.shape[:-2])
    shape = batch + b.shape[-2:]
    return np.zeros(shape, b.dtype) if 0 in shape else for_each(one, factors, b, pivots)


# L and D in one matrix, above a row of LAPACK's pivots and a row that repeats its status.
ldl_factor = OnMatrices("ldl_factor", _factor, params=("hermitian",), **_REFUSAL)

ldl_solve = OnMatrices(
    "ldl_solve", _solve, params=("hermitian",), **_REFUSAL, b=_REFUSAL["a"], pivots=None
)
