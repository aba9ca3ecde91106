"""Windows of `M` samples, computed by SciPy: symmetric, or with `sym=False` periodic.

The options are those of a factory: `dtype`, `device` and `requires_grad`.
"""

from __future__ import annotations

from collections.abc import Iterable as _Iterable
from typing import Any as _Any

from wengert._core import dtypes as _dtypes
from wengert._core.tensor import Tensor
from wengert._ops.tensors.creation import tensor as _tensor

__all__ = [
    "bartlett",
    "blackman",
    "cosine",
    "exponential",
    "gaussian",
    "general_cosine",
    "general_hamming",
    "hamming",
    "hann",
    "kaiser",
    "nuttall",
]


def _window(name: str, length: int, options: dict[str, _Any], **params: _Any) -> Tensor:
    from scipy.signal import windows

    dtype = _dtypes.as_dtype(options.pop("dtype", None), _dtypes.get_default_dtype())
    if dtype not in (_dtypes.float32, _dtypes.float64):
        raise ValueError(f"{name} expects float32 or float64 dtypes, got: {dtype}")
    return _tensor(getattr(windows, name)(length, **params), dtype=dtype, **options)


def _positive(value: float, name: str) -> float:
    if value <= 0:
        raise ValueError(f"{name} must be positive, got: {value} instead.")
    return value


def bartlett(M: int, *, sym: bool = True, **options: _Any) -> Tensor:
    """The triangular window."""
    return _window("bartlett", M, options, sym=sym)


def blackman(M: int, *, sym: bool = True, **options: _Any) -> Tensor:
    """The Blackman window, of two cosines."""
    return _window("blackman", M, options, sym=sym)


def cosine(M: int, *, sym: bool = True, **options: _Any) -> Tensor:
    """Half a period of a sine."""
    return _window("cosine", M, options, sym=sym)


def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: _Any
) -> Tensor:
    """A window that decays by a factor e for each `tau` from `center`, by default the middle."""
    return _window("exponential", M, options, center=center, tau=_positive(tau, "Tau"), sym=sym)


def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: _Any) -> Tensor:
    """A bell curve with its peak at 1."""
    return _window("gaussian", M, options, std=_positive(std, "Standard deviation"), sym=sym)


def general_cosine(M: int, *, a: _Iterable[float], sym: bool = True, **options: _Any) -> Tensor:
    """A sum of cosines with the weights `a`, whose signs alternate."""
    return _window("general_cosine", M, options, a=list(a), sym=sym)


def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: _Any) -> Tensor:
    """`alpha - (1 - alpha) * cos`."""
    return _window("general_hamming", M, options, alpha=alpha, sym=sym)


def hamming(M: int, *, sym: bool = True, **options: _Any) -> Tensor:
    """The Hamming window: `general_hamming` at 0.54."""
    return _window("hamming", M, options, sym=sym)


def hann(M: int, *, sym: bool = True, **options: _Any) -> Tensor:
    """The Hann window: one raised cosine."""
    return _window("hann", M, options, sym=sym)


def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: _Any) -> Tensor:
    """The Kaiser window, which a greater `beta` makes narrower."""
    return _window("kaiser", M, options, beta=beta, sym=sym)


def nuttall(M: int, *, sym: bool = True, **options: _Any) -> Tensor:
    """Nuttall's window of four terms, which has very low side lobes."""
    return _window("nuttall", M, options, sym=sym)
