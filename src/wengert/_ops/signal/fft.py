"""The arguments of the Fourier transforms, and their three kinds over any number of dims."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from wengert._core import dtypes
from wengert._core.dispatch import apply
from wengert._core.shapes import Shape, as_ints
from wengert._core.tensor import Tensor
from wengert._ops.shape.strides import existing_dim
from wengert._ops.support.promotion import converted, floating
from wengert._prims import fft
from wengert._prims.shape import copies

Ints = int | Sequence[int] | None
Lengths = dict[int, int]  # by dim, in the order given


def _power(norm: str | None, inverse: bool) -> float:
    if norm not in (None, "backward", "forward", "ortho"):
        raise RuntimeError(
            f'Invalid normalization mode: "{norm}"; use "backward", "forward" or "ortho"'
        )
    return 0.5 if norm == "ortho" else float((norm == "forward") != inverse)


def _signal(x: Tensor) -> Tensor:
    if x.dtype is dtypes.float16:
        raise NotImplementedError("Unsupported dtype Half: convert it with .float()")
    return floating(x)


def one_length(n: int | None) -> Shape | None:
    if n is not None and operator.index(n) < 1:
        raise RuntimeError(f"Invalid number of data points ({n}) specified")
    return None if n is None else (n,)


def _lengths(x: Tensor, s: Ints, dim: Ints, last_is_halved: bool = False) -> Lengths:
    """How long the signal is along each dim. `s` may be None, or hold -1, for the input's own."""
    given = None if s is None else as_ints([s])
    if dim is not None:
        dims = [existing_dim(each, x) for each in as_ints([dim])]
    elif given is None or len(given) <= x.ndim:
        dims = list(range(0 if given is None else x.ndim - len(given), x.ndim))
    else:
        raise RuntimeError(
            f"Got shape with {len(given)} values but input has only {x.ndim} dimensions"
        )
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"FFT dims must be unique, but got {dim}")
    if given is not None and len(given) != len(dims):
        raise RuntimeError("When given, dim and shape arguments must have the same length")

    lengths = {}
    for each, length in zip(dims, given or [-1] * len(dims), strict=True):
        if length == -1:
            own = x._shape[each]
            length = 2 * (own - 1) if last_is_halved and each == dims[-1] else own
        one_length(length)
        lengths[each] = length
    return lengths


def resized(x: Tensor, lengths: Lengths) -> Tensor:
    """Cut each dim to its length, or pad its end with zeros."""
    for dim, length in lengths.items():
        shape = x._shape
        if length < shape[dim]:
            x = x.narrow(dim, 0, length)
        elif length > shape[dim]:
            padding = copies.zeros(x, (*shape[:dim], length - shape[dim], *shape[dim + 1 :]))
            x = copies.joined([x, padding], dim)
    return x


def _along(x: Tensor, dims: Sequence[int], inverse: bool, power: float) -> Tensor:
    return apply(fft.transform, (x,), (tuple(dims), inverse, power)) if dims else x


def _last_and_others(lengths: Lengths) -> tuple[int, list[int]]:
    if not lengths:
        raise RuntimeError("a real FFT must transform at least one axis")
    *others, last = lengths
    return last, others


def complex_transform(x: Tensor, s: Ints, dim: Ints, norm: str | None, inverse: bool) -> Tensor:
    x, lengths, power = _signal(x), _lengths(x, s, dim), _power(norm, inverse)
    x = converted(resized(x, lengths), x.dtype.to_complex())
    return _along(x, list(lengths), inverse, power) if lengths else x.clone()


def from_real(x: Tensor, s: Ints, dim: Ints, norm: str | None, inverse: bool) -> Tensor:
    """For real input, the inverse transform is the conjugate of the forward one."""
    if x.dtype.is_complex:
        raise RuntimeError(
            f"this transform expects a real input tensor, but got {x.dtype}; use fft"
        )
    x, lengths, power = _signal(x), _lengths(x, s, dim), _power(norm, inverse)
    last, others = _last_and_others(lengths)
    half = apply(fft.to_half_spectrum, (resized(x, lengths),), (last, lengths[last], power))
    spectrum = _along(half, others, False, power)
    return spectrum.conj() if inverse else spectrum


def to_real(x: Tensor, s: Ints, dim: Ints, norm: str | None, inverse: bool) -> Tensor:
    """For real output, the forward transform is the inverse one of the conjugate."""
    x, lengths, power = _signal(x), _lengths(x, s, dim, last_is_halved=True), _power(norm, inverse)
    last, others = _last_and_others(lengths)
    half = resized(x if inverse else x.conj(), lengths | {last: lengths[last] // 2 + 1})
    half = _along(converted(half, x.dtype.to_complex()), others, True, power)
    return apply(fft.from_half_spectrum, (half,), (last, lengths[last], power))
