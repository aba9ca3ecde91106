"""Discrete Fourier transforms.

`n`, or `s` for several dimensions, is the length of the signal, which is cut or padded with zeros
to fit. Without `dim`, the forms that end in n take the last `len(s)` dimensions, or all. `norm`
says which direction divides by the length: "backward" (the default), "forward", or "ortho" for
both by its square root.
"""

from __future__ import annotations

import numpy as _np

from wengert._core import dtypes as _dtypes
from wengert._core.shapes import Array as _Array, as_ints as _as_ints, as_shape as _as_shape
from wengert._core.state import quiet as _quiet
from wengert._core.tensor import Tensor
from wengert._ops.signal import fft as _fourier
from wengert._ops.signal.fft import Ints as _Ints
from wengert._ops.support.registry import checked as _checked
from wengert._ops.tensors.creation import DType as _DType, tensor as _tensor

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Norm = str | None


@_checked
def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
    """The discrete Fourier transform."""
    return _fourier.complex_transform(input, _fourier.one_length(n), dim, norm, inverse=False)


@_checked
def fft2(input: Tensor, s: _Ints = None, dim: _Ints = (-2, -1), norm: _Norm = None) -> Tensor:
    """As `fft`, over two dimensions."""
    return _fourier.complex_transform(input, s, dim, norm, inverse=False)


@_checked
def fftn(input: Tensor, s: _Ints = None, dim: _Ints = None, norm: _Norm = None) -> Tensor:
    """As `fft`, over several dimensions."""
    return _fourier.complex_transform(input, s, dim, norm, inverse=False)


@_checked
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
    """The inverse of `fft`."""
    return _fourier.complex_transform(input, _fourier.one_length(n), dim, norm, inverse=True)


@_checked
def ifft2(input: Tensor, s: _Ints = None, dim: _Ints = (-2, -1), norm: _Norm = None) -> Tensor:
    """As `ifft`, over two dimensions."""
    return _fourier.complex_transform(input, s, dim, norm, inverse=True)


@_checked
def ifftn(input: Tensor, s: _Ints = None, dim: _Ints = None, norm: _Norm = None) -> Tensor:
    """As `ifft`, over several dimensions."""
    return _fourier.complex_transform(input, s, dim, norm, inverse=True)


@_checked
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
    """The transform of real numbers, without the negative frequencies."""
    return _fourier.from_real(input, _fourier.one_length(n), dim, norm, inverse=False)


@_checked
def rfft2(input: Tensor, s: _Ints = None, dim: _Ints = (-2, -1), norm: _Norm = None) -> Tensor:
    """As `rfft`, over two dimensions, of which only the last is halved."""
    return _fourier.from_real(input, s, dim, norm, inverse=False)


@_checked
def rfftn(input: Tensor, s: _Ints = None, dim: _Ints = None, norm: _Norm = None) -> Tensor:
    """As `rfft`, over several dimensions, of which only the last is halved."""
    return _fourier.from_real(input, s, dim, norm, inverse=False)


@_checked
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
    """The inverse of `rfft`. Give `n` to get back an odd length."""
    return _fourier.to_real(input, _fourier.one_length(n), dim, norm, inverse=True)


@_checked
def irfft2(input: Tensor, s: _Ints = None, dim: _Ints = (-2, -1), norm: _Norm = None) -> Tensor:
    """As `irfft`, over two dimensions, of which only the last is halved."""
    return _fourier.to_real(input, s, dim, norm, inverse=True)


@_checked
def irfftn(input: Tensor, s: _Ints = None, dim: _Ints = None, norm: _Norm = None) -> Tensor:
    """As `irfft`, over several dimensions, of which only the last is halved."""
    return _fourier.to_real(input, s, dim, norm, inverse=True)


@_checked
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
    """The transform, which is real, of a Hermitian signal that is given by its first half."""
    return _fourier.to_real(input, _fourier.one_length(n), dim, norm, inverse=False)


@_checked
def hfft2(input: Tensor, s: _Ints = None, dim: _Ints = (-2, -1), norm: _Norm = None) -> Tensor:
    """As `hfft`, over two dimensions, of which only the last is halved."""
    return _fourier.to_real(input, s, dim, norm, inverse=False)


@_checked
def hfftn(input: Tensor, s: _Ints = None, dim: _Ints = None, norm: _Norm = None) -> Tensor:
    """As `hfft`, over several dimensions, of which only the last is halved."""
    return _fourier.to_real(input, s, dim, norm, inverse=False)


@_checked
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None) -> Tensor:
    """The inverse of `hfft`."""
    return _fourier.from_real(input, _fourier.one_length(n), dim, norm, inverse=True)


@_checked
def ihfft2(input: Tensor, s: _Ints = None, dim: _Ints = (-2, -1), norm: _Norm = None) -> Tensor:
    """As `ihfft`, over two dimensions, of which only the last is halved."""
    return _fourier.from_real(input, s, dim, norm, inverse=True)


@_checked
def ihfftn(input: Tensor, s: _Ints = None, dim: _Ints = None, norm: _Norm = None) -> Tensor:
    """As `ihfft`, over several dimensions, of which only the last is halved."""
    return _fourier.from_real(input, s, dim, norm, inverse=True)


def _frequencies(
    cycles: _Array, duration: float, dtype: _DType, device: object, requires_grad: bool
) -> Tensor:
    chosen = _dtypes.as_dtype(dtype, _dtypes.get_default_dtype())
    if not chosen._differentiable:
        raise RuntimeError(f"fftfreq requires a floating point or complex dtype, not {chosen}")
    values = _quiet().run(_np.divide, cycles, float(duration))
    return _tensor(values, dtype=chosen, device=device, requires_grad=requires_grad)


@_checked
def fftfreq(
    n: int,
    d: float = 1.0,
    *,
    dtype: _DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    cycles = _np.arange(*_as_shape([n]))
    cycles[(n + 1) // 2 :] -= n
    return _frequencies(cycles, n * d, dtype, device, requires_grad)


@_checked
def rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    dtype: _DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(_np.arange(_as_shape([n])[0] // 2 + 1), n * d, dtype, device, requires_grad)


def _half_turned(x: Tensor, dim: _Ints, odd_extra: int) -> Tensor:
    dims = tuple(range(x.ndim)) if dim is None else _as_ints([dim])
    return x.roll([(x.size(each) + odd_extra) // 2 for each in dims], dims) if dims else x.clone()


@_checked
def fftshift(input: Tensor, dim: _Ints = None) -> Tensor:
    """Put the frequencies in rising order, with 0 in the middle, by default along every dim."""
    return _half_turned(input, dim, 0)


@_checked
def ifftshift(input: Tensor, dim: _Ints = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _half_turned(input, dim, 1)
