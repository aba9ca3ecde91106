"""The operations on complex numbers that are not holomorphic, so each mode has its own rule.

A sweep holds a cotangent `v` so that the loss moves by `real(v * dz)`: the conjugate of `.grad`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._core.op import Op, Value
from wengert._core.shapes import Array
from wengert._prims.families import Elementwise, Linear, with_params
from wengert._prims.pointwise.arithmetic import absolute, keep, sign, where
from wengert._prims.shape.copies import is_complex, real, zeros

_unchanged = with_params(lambda size: ())

conjugate: Op = Linear("conj", np.conjugate, batch=_unchanged, x=lambda v: conjugate(v))


def conj(x: Value) -> Value:
    """The conjugate of a complex x; any other x itself."""
    return conjugate(x) if is_complex(x) else x


imaginary_part: Op = Linear(
    "imag",
    lambda x: np.array(x.imag, order="K"),
    batch=_unchanged,
    x=lambda v: from_parts(zeros(v, ()), -v),
)


def imag(x: Value) -> Value:
    """A copy of x's imaginary part, which for a real x is zero."""
    return imaginary_part(x) if is_complex(x) else zeros(x, x.shape)


def _from_parts(re: Array, im: Array) -> Array:
    # Unlike `re + 1j * im`, this keeps an infinite part from making the other NaN.
    shape = np.broadcast_shapes(re.shape, im.shape)
    result = np.empty(shape, np.promote_types(re.dtype, np.complex64))
    result.real, result.imag = re, im
    return result


def _parts_jvp(
    tangents: Sequence[Value], args: Sequence[Value], out: Value, params: Sequence[Any]
) -> Value:
    return from_parts(*[zeros(args[0], ()) if t is None else t for t in tangents])


# Both inputs are float32 or float64 arrays, and they broadcast.
from_parts: Op = Elementwise(
    "complex", _from_parts, jvp=_parts_jvp, re=lambda v: real(v), im=lambda v: -imag(v)
)


def _direction(x: Value, length: Value) -> Value:
    return keep(x / where(length == 0, 1.0, length), length != 0)


modulus: Op = Elementwise(
    "modulus",
    np.abs,
    node_name="AbsBackward0",
    spares=("out",),
    jvp=lambda tangents, args, out, params: real(tangents[0] * conj(_direction(args[0], out))),
    x=lambda v, x, out: v * conj(_direction(x, out)),
)


def magnitude(x: Value) -> Value:
    """The absolute value of a real or complex x, which is real."""
    return modulus(x) if is_complex(x) else absolute(x)


def squared_magnitude(x: Value) -> Value:
    """`magnitude(x) ** 2`, but smooth at zero."""
    return real(x * conj(x))


def sgn(x: Value) -> Value:
    """`x / magnitude(x)`, and zero at zero."""
    return _direction(x, modulus(x)) if is_complex(x) else sign(x)
