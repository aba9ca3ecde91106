"""Which factorings and solves are native: those that take less time than a call of LAPACK."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.capture.lowering import constant, expanded, view
from wengert._compiler.ir import Value
from wengert._core.op import Op
from wengert._core.shapes import Array, Shape, row_major_strides
from wengert._core.state import quiet

MAX_ROWS = 16
# Multiplications in one solve. With more, LAPACK's vectors repay the call.
_MAX_SOLVE_WORK = 8192
# A recording's pivots must be this much safer than a replay's, which rounds in its own way.
_MARGIN = 4


def _is_small(shape: Shape, dtype: np.dtype[Any]) -> bool:
    return dtype in ir.SAFE_PIVOT and 0 not in shape and shape[-2] <= MAX_ROWS


def native_solve(
    name: str, operands: list[Any], params: Sequence[Any], shape: Shape, dtype: np.dtype[Any]
) -> Value | None:
    if name not in ("solve_triangular", "cholesky_solve", "solve", "inverse"):
        return None
    rows, columns = shape[-2:]
    if not _is_small(shape, dtype) or rows * rows * columns > _MAX_SOLVE_WORK:
        return None

    def solved(op: str, a: Value, b: Value, *options: bool) -> Value:
        inputs = expanded(a, shape[:-2] + a.shape[-2:]), expanded(b, shape)
        return Value(op, inputs, options, shape, dtype)

    if name == "inverse":
        return solved("solve_by_lu", operands[1], constant(np.eye(rows, dtype=dtype)), False)
    a, b, *factors = operands
    if name == "solve":
        return solved("solve_by_lu", factors[0], b, *params)
    if name == "solve_triangular":
        return solved("substitute", a, b, *params)
    upper = view(a, a.shape, (*row_major_strides(a.shape)[:-2], 1, rows))
    return solved("substitute", upper, solved("substitute", a, b, True, False), False, False)


class Factorings:
    """Makes a step's small factorings native, unless one of its matrices is nearly singular.

    Whether such a matrix raises is a matter of rounding, so LAPACK must decide it as in eager mode.
    A replay that meets one fails a check, and the recording that follows leaves them all to LAPACK.
    """

    def __init__(self) -> None:
        self._calls: dict[Value, tuple[Any, ...]] = {}  # the params that each had as a call
        self._are_safe = True

    def consider(self, call: Value, op: Op, params: Sequence[Any], result: Array) -> None:
        """`call` is the op's call of LAPACK, which has given `result`."""
        shape = call.inputs[0].shape
        # The LU with a derivative shows its pivots, and rounding breaks ties between them.
        shows_pivots = op.name == "lu" and op.differentiable
        if shows_pivots or shape[-2] != shape[-1] or not _is_small(shape, call.dtype):
            return
        self._are_safe = self._are_safe and quiet().run(_has_safe_pivots, op.name, result)
        if self._are_safe:
            self._calls[call] = call.params
            call.op, call.params = op.name, () if op.name == "lu" else (params[0],)
            return
        for earlier, as_call in self._calls.items():
            earlier.op, earlier.params = "call", as_call
        self._calls.clear()


def _has_safe_pivots(name: str, result: Array) -> bool:
    terms = np.abs(np.tril(result[..., :-1, :])) if name == "lu" else result * np.abs(result)
    bounds = np.abs(terms).sum(-1) * (_MARGIN * ir.SAFE_PIVOT[result.dtype])
    return bool((terms.diagonal(0, -2, -1) > bounds).all())
