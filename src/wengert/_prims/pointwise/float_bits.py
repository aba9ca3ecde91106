"""Primitives on how a number is stored: sign bit, exponent, neighbours and integer factors."""

from __future__ import annotations

from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise
from wengert._prims.pointwise.arithmetic import flat, floor_divide, keep, sign, where

signbit = Elementwise(
    "signbit",
    np.signbit,
    decompose=lambda x: (copysign(1.0, x) if x.dtype.is_floating_point else x) < 0,
    x=None,
)
copysign: Op = Elementwise(
    "copysign",
    np.copysign,
    spares=("b",),
    a=lambda v, a, b: where(signbit(b), -v, v) * sign(a),
    b=flat,
)

nextafter = Elementwise("nextafter", np.nextafter, a=lambda v, a, b: keep(v, a != b), b=flat)

binary_exponent = Elementwise("binary_exponent", lambda x: np.frexp(x)[1], x=None)


def _ldexp(x: Array, exponent: Array) -> Any:
    # NumPy takes int32 on every platform, and no float survives a larger shift than this.
    return np.ldexp(x, exponent.astype(np.int64).clip(-4096, 4096).astype(np.int32))


# The exponent is an integer. The power of two itself is never formed, so it cannot overflow.
ldexp: Op = Elementwise("ldexp", _ldexp, x=lambda v, exponent: ldexp(v, exponent), exponent=None)

gcd = Elementwise("gcd", np.gcd, a=None, b=None)


def _lcm(a: Value, b: Value) -> Value:
    divisor = gcd(a, b)
    multiple = floor_divide(a, where(divisor == 0, 1, divisor)) * b
    return where((a < 0) != (b < 0), -multiple, multiple)


lcm = Elementwise("lcm", np.lcm, decompose=_lcm, a=None, b=None)
