"""Fourier transforms."""

from support.op_table import complex_rows, rows

SIGNALS = [[(3, 4)], [(2, 5)]]
WINDOW = "T.hann_window(4, dtype=x.real.dtype) + 0.1"

ROWS = [
    *complex_rows(
        "T.fft.fft(x), T.fft.ifft(x, 6, 0), T.fft.fft2(x, norm='ortho'), T.fft.ifftn(x, (2, -1));"
        "T.fft.irfft(x), T.fft.irfft(x, 5, norm='forward'), T.fft.irfft2(x, (4, 3));"
        "T.fft.hfft(x, 9, 0), T.fft.hfft2(x), T.fft.hfftn(x, dim=(1, 0), norm='ortho');"
        "T.fft.rfft(x.real), T.fft.rfft(x.imag, 3, 0, 'ortho'), T.fft.rfftn(x.real, (4, 6));"
        "T.fft.ihfft(x.real), T.fft.ihfft2(x.imag, norm='forward'), T.fft.fftn(x.real)",
        SIGNALS,
    ),
    *rows("T.fft.fftshift(x), T.fft.ifftshift(x, 1), T.fft.irfft(x)", SIGNALS, half=False),
    *complex_rows(
        f"x.real.stft(4, 2, window={WINDOW}, return_complex=True), x[0].stft(6, 3, 4, {WINDOW});"
        f"x.istft(4, 2, window={WINDOW}, length=15), x.istft(3, 1, 3, x[0, :3].abs() + 1)",
        [[(3, 9)]],
    ),
]
