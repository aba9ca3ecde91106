"""Complex arithmetic stays in native code, and gives eager mode's values and gradients."""

import mpmath
import numpy as np
import pytest

import wengert

FUNCTIONS = {
    "arithmetic": lambda z, w: (z * w - 2j * z + 1.5) / (w - 3) - z.conj(),
    "exp_and_log": lambda z, w: (z * 0.5j).exp() + w.log() * z.abs(),
    "parts": lambda z, w: wengert.complex(z.imag.sin(), w.real.T.T * z.angle()),
    "pairs": lambda z, w: wengert.view_as_complex(wengert.view_as_real(z * w).flip(-1) * 2),
    "products": lambda z, w: (z @ w.mH).mean(0) + (z @ w[0]) + w.sum(),
    "selection": lambda z, w: wengert.where(z.real > 0, z**2, 1 / w)[[0, 2, 2]].cumsum(1),
    "casts": lambda z, w: z.to(wengert.complex128) * w.real.double() + (z == w),
}


@pytest.mark.parametrize("dtype", [wengert.complex64, wengert.complex128])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(name, dtype):
    def step(z, w):
        y = FUNCTIONS[name](z, w)
        return y.detach(), *wengert.autograd.grad(
            (y.real * y.imag).sum(), (z, w), allow_unused=True
        )

    compiled, tolerance = wengert.compile(step, fullgraph=True), 300 * wengert.finfo(dtype).eps
    wengert.manual_seed(0)
    for _ in range(3):
        args = [wengert.randn(5, 19, dtype=dtype, requires_grad=True) for _ in range(2)]
        for found, wanted in zip(compiled(*args), step(*args), strict=True):
            assert (found - wanted).abs().max() <= tolerance * wanted.abs().max()
    assert compiled.report().numpy_calls == 0


@pytest.mark.parametrize("name", ["exp", "log", "abs", "reciprocal"])
def test_extreme_values(name):
    parts = [0, -0.0, 1, -1 - 1e-9, 1e-9, 1e-300, -1e300, 700.0, np.inf, -np.inf, np.nan]
    z = wengert.complex(*map(wengert.tensor, np.meshgrid(parts, parts)))
    compiled = wengert.compile(getattr(wengert, name), fullgraph=True)
    found, wanted = [compiled(z) for _ in range(2)][1], getattr(wengert, name)(z)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(found.numpy()), part(wanted.numpy()), 1e-14, 1e-323)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "fft2"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_transforms_agree_with_numpy(name, dtype):
    x = np.random.default_rng(0).standard_normal((70, 1001)).astype(dtype)
    found = getattr(wengert.fft, name)(wengert.tensor(x), norm="ortho").numpy()
    wanted = getattr(np.fft, name)(x, norm="ortho")
    assert found.dtype == wanted.dtype
    np.testing.assert_allclose(found, wanted, 0, 100 * np.finfo(dtype).eps)


def test_a_part_of_an_exponential_may_be_finite_where_its_modulus_is_not():
    """NumPy's own depends here on the C library."""
    z = [709.9 + 1j, 709.9 + 1e-9j, 709.9 - 1e-300j, 709.9 + 0j]
    compiled = wengert.compile(wengert.exp, fullgraph=True)
    found = [compiled(wengert.tensor(z, dtype=wengert.complex128)) for _ in range(2)][1].numpy()
    wanted = np.array([complex(mpmath.exp(each)) for each in z])
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(found), part(wanted), 1e-14)
