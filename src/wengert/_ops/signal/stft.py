"""The short-time Fourier transform, and its inverse."""

from __future__ import annotations

import functools

import numpy as np

from wengert._core.tensor import Tensor, from_python
from wengert._ops.pointwise.complex import view_as_real
from wengert._ops.shape.flip_repeat import constant_pad_nd
from wengert._ops.signal import fft
from wengert._ops.support.registry import function_and_method
from wengert._prims.indexing.gather_scatter import require

__all__ = ["istft", "stft"]

_NUMPY_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_SMALLEST_OVERLAP = 1e-11


def _padded(x: Tensor, before: int, after: int) -> Tensor:
    """With zeros at both ends of the last dim."""
    return constant_pad_nd(x, (before, after)) if before or after else x


def _extended(x: Tensor, count: int, mode: str) -> Tensor:
    if mode == "constant":
        return _padded(x, count, count)
    if mode not in _NUMPY_PAD_MODES:
        raise NotImplementedError(f"Unrecognised padding mode {mode!r}")
    length = x._shape[-1]
    if not length or (mode != "replicate" and count > length - (mode == "reflect")):
        raise RuntimeError(
            f"Padding size should be less than the corresponding input dimension, but got {count} "
            f"for a signal of {length} samples"
        )
    places = np.pad(np.arange(length), count, _NUMPY_PAD_MODES[mode])  # type: ignore[call-overload]
    return x.index_select(-1, from_python(places))


def _framing(
    signal: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
) -> tuple[int, int, Tensor]:
    """The hop, the window's own length, and the window in the middle of `n_fft` samples."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    if hop <= 0:
        raise RuntimeError(f"expected hop_length > 0, but got hop_length={hop}")
    if not 0 < width <= n_fft:
        raise RuntimeError(f"expected 0 < win_length <= n_fft, but got {width} and {n_fft}")
    if window is None:
        window = from_python(np.ones(width, signal.dtype.to_real()._numpy))
    elif window._shape != (width,):
        raise RuntimeError(
            f"expected a 1D window tensor of size equal to win_length={width}, but got window "
            f"with size {list(window._shape)}"
        )
    return hop, width, _padded(window, (n_fft - width) // 2, (n_fft - width + 1) // 2)


@function_and_method
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The transforms of frames of `n_fft` samples, as `([batch,] frequency, frame)`.

    The frames start `hop_length` apart, and each is multiplied by `window`. With `center`, the
    signal is first padded so that frame t has its middle at sample `t * hop_length`.
    """
    if input.ndim not in (1, 2) or not input.dtype._differentiable:
        raise RuntimeError(
            "stft() expected a 1D or 2D tensor of floating point or complex values, but got "
            f"{list(input._shape)} of {input.dtype}"
        )
    hop, width, window = _framing(input, n_fft, hop_length, win_length, window)
    is_complex = input.dtype.is_complex or window.dtype.is_complex
    if return_complex is None and not is_complex:
        raise RuntimeError("stft requires the return_complex parameter be given for real inputs")
    if onesided and is_complex:
        raise RuntimeError("Cannot have onesided output if window or input is complex")
    if center and align_to_window is not None:
        raise RuntimeError("stft align_to_window should only be set when center = false")

    signal = _extended(input, n_fft // 2, pad_mode) if center else input
    if n_fft > signal._shape[-1]:
        raise RuntimeError(f"expected 0 < n_fft <= {signal._shape[-1]}, but got n_fft={n_fft}")
    if align_to_window:
        signal = _padded(signal, (n_fft - width) // 2, (n_fft - width + 1) // 2)
    frames = signal.unfold(-1, n_fft, hop) * window
    is_halved = not is_complex if onesided is None else onesided
    transform = fft.from_real if is_halved else fft.complex_transform
    spectra = transform(frames, None, -1, "ortho" if normalized else None, inverse=False).mT
    return view_as_real(spectra) if return_complex is False else spectra


def _overlap_added(frames: Tensor, hop: int) -> Tensor:
    *batch, count, n_fft = frames._shape
    places = from_python((np.arange(count)[:, None] * hop + np.arange(n_fft)).flatten())
    silence = frames.new_zeros(*batch, n_fft + hop * (count - 1))
    return silence.index_add(-1, places, frames.flatten(-2))


@function_and_method
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft`, with these arguments, is nearest to `input`.

    It is cut or padded to `length`. Every sample must lie under some window.
    """
    if not input.dtype.is_complex:
        raise RuntimeError("istft requires a complex-valued input tensor, as stft returns one")
    if input.ndim not in (2, 3) or not input._numel:
        raise RuntimeError(
            f"istft() expected 2 or 3 dimensions, none empty, but got {list(input._shape)}"
        )
    hop, width, window = _framing(input, n_fft, hop_length, win_length, window)
    if hop > width:
        raise RuntimeError(f"expected 0 < hop_length <= win_length, but got {hop} and {width}")
    bins, count = input._shape[-2:]
    is_halved = bins != n_fft if onesided is None else onesided
    if bins != (expected := n_fft // 2 + 1 if is_halved else n_fft):
        raise RuntimeError(f"expected the frequency dimension to be {expected}, but got {bins}")
    if return_complex and is_halved:
        raise RuntimeError("Cannot have onesided output if window or input is complex")
    if window.dtype.is_complex and not return_complex:
        raise RuntimeError("Complex windows are incompatible with return_complex=False")

    transform = fft.complex_transform if return_complex else fft.to_real
    frames = transform(input.mT, n_fft, -1, "ortho" if normalized else None, inverse=True)
    margin = n_fft // 2 if center else 0
    kept = slice(margin, (-margin or None) if length is None else margin + length)
    signal = _overlap_added(frames * window, hop)[..., kept]
    coverage = _overlap_added(window.square().expand(count, n_fft), hop)[kept]
    uncovered = functools.partial(
        RuntimeError, "istft(): window overlap add min: some samples lie under no window"
    )
    require(coverage.detach().abs() >= _SMALLEST_OVERLAP, uncovered)
    return fft.resized(signal / coverage, {} if length is None else {signal.ndim - 1: length})
