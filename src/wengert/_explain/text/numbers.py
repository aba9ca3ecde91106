"""Numbers as results hold and show them: floats for 0-d values, else read-only arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from wengert._core.shapes import Array, Shape
from wengert._core.tensor import Tensor

# A float, a complex, an array, or None for what a graph no longer holds.
Value = Any

_MOST_LISTED = 9


def published(array: Array | None) -> Value:
    if array is None:
        return None
    if not array.ndim:
        return array.item()
    view = array.view()
    view.flags.writeable = False
    return view


def as_array(given: object) -> Array:
    return np.asarray(given._memory() if isinstance(given, Tensor) else given)


def real_pairs(array: Array) -> Array:
    """A complex array as a real one with a last dim of 2, in which derivatives are plain."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def norm(value: Value) -> float:
    """The Euclidean norm, which is NaN for a value that is gone."""
    if value is None:
        return math.nan
    sizes = np.abs(np.asarray(value)).astype(np.float64)
    largest = float(sizes.max(initial=0))
    if largest == 0 or not math.isfinite(largest):
        return largest
    with np.errstate(under="ignore"):  # scaled, since exploding gradients would overflow squared
        return largest * math.sqrt(np.square(sizes / largest).sum())


def show_number(number: complex) -> str:
    if isinstance(number, complex):
        return f"({number:.6g})"
    if isinstance(number, int):
        return str(number)
    return f"{number + 0.0:.6g}".replace("nan", "NaN")  # adding 0 drops the sign of -0


def show_briefly(number: complex) -> str:
    """With three digits, but 1277 and not 1.28e+03."""
    if isinstance(number, complex):
        return f"{number:.3g}"
    text = f"{number:.0f}" if 100 <= abs(number) < 1e6 else f"{number + 0.0:.3g}"
    return text.replace("nan", "NaN")


def show_shape(shape: Shape) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, shape))


def show(value: Value) -> str:
    """A number or a few in full, and more as their range and norm."""
    if value is None:
        return "?"
    array = np.asarray(value)
    if not array.size:
        return "empty"
    if array.size <= _MOST_LISTED:
        return _listed(array.tolist())
    finite = array[np.isfinite(array)]
    nans = int(np.isnan(array).sum())
    parts = [f"{nans} NaN"] * bool(nans)
    if infinite := array.size - finite.size - nans:
        parts.append(f"{infinite} inf")
    if finite.size and array.dtype.kind != "c":
        low, high = show_briefly(float(finite.min())), show_briefly(float(finite.max()))
        rest = "the rest" if parts else "all"
        parts.append(f"{rest} {low}" if finite.min() == finite.max() else f"{low} to {high}")
    if finite.size == array.size:
        parts.append(f"norm {show_briefly(norm(array))}")
    return ", ".join(parts)


def _listed(item: Any) -> str:
    return f"[{', '.join(map(_listed, item))}]" if isinstance(item, list) else show_number(item)


def show_count(count: int) -> str:
    if count < 10**18:
        return f"{count:,}"
    exponent, fraction = divmod(math.log10(count), 1)  # str() refuses very long integers
    return f"about {10**fraction:.2f}e{exponent:.0f}"


def counted(count: int, noun: str) -> str:
    return f"{show_count(count)} {noun}{'s' * (count != 1)}"


def superscript(number: int) -> str:
    return str(number).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
