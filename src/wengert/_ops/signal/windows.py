"""Window functions. A periodic window is a symmetric one that is longer by one, less its end."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from wengert._core import dtypes
from wengert._core.shapes import Array
from wengert._core.state import quiet
from wengert._core.tensor import Tensor
from wengert._ops.support.registry import checked
from wengert._ops.tensors.creation import DType, tensor

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


def _window(
    symmetric: Callable[[int], Array],
    length: int,
    periodic: bool,
    dtype: DType,
    device: object,
    requires_grad: bool,
) -> Tensor:
    chosen = dtypes.as_dtype(dtype, dtypes.get_default_dtype())
    if not chosen._differentiable:
        raise RuntimeError(f"a window expects floating point dtypes, got: {chosen}")
    if operator.index(length) < 0:
        raise RuntimeError(
            f"a window requires non-negative window_length, got window_length={length}"
        )
    values = (
        np.ones(length) if length < 2 else quiet().run(symmetric, length + bool(periodic))[:length]
    )
    return tensor(values, dtype=chosen, device=device, requires_grad=requires_grad)


@checked
def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The Hann window: one raised cosine."""
    return _window(np.hanning, window_length, periodic, dtype, device, requires_grad)


@checked
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The Hamming window, `alpha - beta * cos`."""

    def symmetric(length: int) -> Array:
        return alpha - beta * np.cos(np.linspace(0, 2 * np.pi, length))

    return _window(symmetric, window_length, periodic, dtype, device, requires_grad)


@checked
def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The Blackman window, of two cosines."""
    return _window(np.blackman, window_length, periodic, dtype, device, requires_grad)


@checked
def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The triangular window."""
    return _window(np.bartlett, window_length, periodic, dtype, device, requires_grad)


@checked
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The Kaiser window, which a greater `beta` makes narrower."""
    return _window(
        lambda length: np.kaiser(length, beta),
        window_length,
        periodic,
        dtype,
        device,
        requires_grad,
    )
