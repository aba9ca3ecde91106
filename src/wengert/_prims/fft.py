"""Discrete Fourier transforms. Each divides by its length to the `power` 0, 0.5 or 1."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from wengert._core.eager_kernels import LARGE
from wengert._core.op import Op, Value
from wengert._core.shapes import Array, Shape
from wengert._core.state import process
from wengert._prims.families import Linear, shifted, with_params
from wengert._prims.pointwise.arithmetic import where
from wengert._prims.pointwise.complex import conjugate
from wengert._prims.shape.copies import count_up

_THREADED_SIZE = 1 << 16


def _norm(power: float, inverse: bool) -> Any:
    """NumPy names a scaling after the direction that divides by the length."""
    return "ortho" if power == 0.5 else "backward" if bool(power) == inverse else "forward"


def _along(name: str, x: Array, length: int | None, dim: int, norm: Any) -> Array:
    """SciPy's transforms take several rows at once, and use threads, but are slow to import."""
    if x.size <= LARGE:
        return getattr(np.fft, name)(x, length, dim, norm)  # type: ignore[no-any-return]
    import scipy.fft

    workers = 1 if x.size < _THREADED_SIZE else process.threads or _default_threads()
    return getattr(scipy.fft, name)(x, length, dim, norm, workers=workers)  # type: ignore[no-any-return]


@functools.cache
def _default_threads() -> int:
    from wengert._support.cpu_count import default_thread_count

    return default_thread_count()


def _transform(x: Array, dims: Shape, inverse: bool, power: float) -> Array:
    for dim in dims:
        x = _along("ifft" if inverse else "fft", x, None, dim, _norm(power, inverse))
    return x


# Complex to complex, over one dim or more. Its matrix is symmetric.
transform: Op = Linear(
    "fft",
    _transform,
    params=("dims", "inverse", "power"),
    node_name="FftC2CBackward0",
    batch=with_params(lambda size, dims, *rest: (shifted(dims), *rest)),
    x=lambda v, dims, inverse, power: transform(v, dims, inverse, power),
)


def _scale_mirrored(half: Value, dim: int, length: int, factor: float) -> Value:
    """Scale the frequencies that stand for their mirror images too: all but 0 and the highest."""
    frequencies = count_up(half, half.shape[dim]).reshape((-1, *[1] * (half.ndim - 1 - dim)))
    return where((frequencies == 0) | (2 * frequencies == length), half, half * factor)


_batch_along = with_params(lambda size, dim, *rest: (dim + 1, *rest))

# From `length` real numbers to the frequencies that are not negative.
to_half_spectrum: Op = Linear(
    "rfft",
    lambda x, dim, length, power: _along("rfft", x, length, dim, _norm(power, False)),
    params=("dim", "length", "power"),
    node_name="FftR2CBackward0",
    batch=_batch_along,
    x=lambda v, dim, length, power: from_half_spectrum(
        conjugate(_scale_mirrored(v, dim, length, 0.5)), dim, length, power
    ),
)

# The way back, from exactly `length // 2 + 1` frequencies.
from_half_spectrum: Op = Linear(
    "irfft",
    lambda x, dim, length, power: _along("irfft", x, length, dim, _norm(power, True)),
    params=("dim", "length", "power"),
    node_name="FftC2RBackward0",
    batch=_batch_along,
    x=lambda v, dim, length, power: _scale_mirrored(
        conjugate(to_half_spectrum(v, dim, length, power)), dim, length, 2.0
    ),
)
