"""Windows, frequencies, and the Fourier transforms that the op table leaves out."""

import pytest

from support.expressions import assert_as_in_pytorch, each_expression

WINDOWS = """
    bartlett(); blackman(); cosine(); hamming(); hann(); nuttall(); exponential(tau=2.0)
    gaussian(std=1.5); kaiser(beta=5.0); general_cosine(a=[0.5, 0.3, 0.2])
    general_hamming(alpha=0.6)
"""
PERIODIC_WINDOWS = """
    bartlett_window(); blackman_window(); hann_window(); hamming_window(alpha=0.6, beta=0.4)
    kaiser_window(beta=5.0)
"""
TRANSFORMS = """
    T.fft.rfft2(x), T.fft.rfft2(cube, (4, 3), norm="ortho"); T.fft.ifft2(T.complex(x, y))
    T.fft.irfftn(T.complex(x, y)), T.fft.irfftn(T.complex(x, y), (2, 5)); T.fft.ihfftn(cube)
    [f(n, 0.25, dtype=T.float64) for f in (T.fft.fftfreq, T.fft.rfftfreq) for n in (1, 4, 5)]
    T.stft(x.flatten(), 4, 2, window=p[0], return_complex=True)
    T.istft(T.complex(x, y), 4, 2, window=p[0])
"""


@pytest.mark.parametrize("length", [0, 1, 6, 7])
@each_expression(WINDOWS)
def test_a_window_matches_pytorch(torch, text, length):
    call = text.replace("(", f"({length}, sym=sym, dtype=T.float64, ")
    assert_as_in_pytorch(torch, f"[T.signal.windows.{call} for sym in (True, False)]")


@pytest.mark.parametrize("length", [0, 1, 6, 7])
@each_expression(PERIODIC_WINDOWS)
def test_a_window_for_stft_matches_pytorch(torch, text, length):
    call = text.replace("(", f"({length}, periodic, dtype=T.float64, ")
    assert_as_in_pytorch(torch, f"[T.{call} for periodic in (True, False)]")


@each_expression(TRANSFORMS)
def test_a_transform_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, text)
