"""Comparing tensors, arrays and numbers, also inside sequences and mappings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wengert._core.shapes import Array
from wengert._core.tensor import Tensor

# (rtol, atol) by NumPy's type character. Integers and bools must be equal.
_TOLERANCES = {
    "e": (1e-3, 1e-5),
    "f": (1.3e-6, 1e-5),
    "F": (1.3e-6, 1e-5),
    "d": (1e-7, 1e-7),
    "D": (1e-7, 1e-7),
}
_NUMBERS = (bool, int, float, complex)


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes))


def _values(value: Any) -> Array:
    return np.asarray(value.numpy(force=True) if isinstance(value, Tensor) else value)


def _kind(value: object) -> str:
    return next(kind.__name__ for kind in _NUMBERS if isinstance(value, kind))


def _gaps(actual: Array, expected: Array) -> Array:
    dtype = np.result_type(actual, expected)
    if dtype.kind in "fc":
        return np.abs(actual.astype(np.promote_types(dtype, np.float64)) - expected)  # type: ignore[no-any-return]
    # Subtracting first keeps large integers apart, and unsigned arithmetic cannot overflow.
    high, low = np.maximum(actual, expected), np.minimum(actual, expected)
    gaps: Array = high.astype(np.uint64) - low.astype(np.uint64)
    return gaps


@dataclass
class _Comparison:
    allow_subclasses: bool
    tolerances: tuple[float, float] | None
    equal_nan: bool
    check_dtype: bool
    check_stride: bool

    def faults(self, actual: Any, expected: Any, path: str) -> Iterator[tuple[str, str]]:
        """What differs, and at which item."""
        if _is_sequence(actual) and _is_sequence(expected):
            if len(actual) != len(expected):
                yield (
                    f"The length of the sequences mismatch: {len(actual)} != {len(expected)}",
                    path,
                )
            keys: Any = range(len(actual))
        elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
            if actual.keys() != expected.keys():
                missing = [key for key in expected if key not in actual]
                extra = [key for key in actual if key not in expected]
                text = f"Missing in actual: {missing}\nOnly in actual: {extra}"
                yield f"The keys of the mappings do not match:\n{text}", path
            keys = actual
        else:
            keys = ()
            if fault := self._leaf_fault(actual, expected, path):
                yield fault, path
        for key in keys:
            yield from self.faults(actual[key], expected[key], f"{path}[{key!r}]")

    def _leaf_fault(self, actual: Any, expected: Any, path: str) -> str | None:
        if actual is None or expected is None:
            return None if actual is expected else f"None mismatch: {actual} is not {expected}"
        pair = [
            each.item() if isinstance(each, np.generic) else each for each in (actual, expected)
        ]
        if all(isinstance(each, _NUMBERS) for each in pair):
            attributes = {"dtype": [_kind(each) for each in pair]} if self.check_dtype else {}
        else:
            self._check_types(actual, expected, path)
            attributes = self._attributes(actual, expected)
        for name, (first, second) in attributes.items():
            if first != second:
                return f"The values for attribute '{name}' do not match: {first} != {second}."
        with np.errstate(all="ignore"):
            return self._value_fault(_values(actual), _values(expected))

    def _check_types(self, actual: object, expected: object, path: str) -> None:
        a, b = type(actual), type(expected)
        related = issubclass(a, b) or issubclass(b, a) if self.allow_subclasses else a is b
        if not (related and isinstance(actual, (Tensor, np.ndarray))):
            raise TypeError(
                f"No comparison pair was able to handle inputs of type {a} and {b}"
                f"{path and ' at item ' + path}. Give two tensors, two arrays or two numbers."
            )

    def _attributes(self, *pair: Any) -> dict[str, list[Any]]:
        attributes = {"shape": [each.shape for each in pair]}
        if self.check_dtype:
            attributes["dtype"] = [each.dtype for each in pair]
        if self.check_stride:
            attributes["stride()"] = [
                x.stride() if isinstance(x, Tensor) else tuple(s // x.itemsize for s in x.strides)
                for x in pair
            ]
        return attributes

    def _value_fault(self, actual: Array, expected: Array) -> str | None:
        defaults = [_TOLERANCES.get(each.dtype.char, (0, 0)) for each in (actual, expected)]
        rtol, atol = self.tolerances or max(defaults)
        gaps, sizes = _gaps(actual, expected), np.abs(expected * np.float64(1))
        close = (actual == expected) | (np.isfinite(gaps) & (gaps <= atol + rtol * sizes))
        if self.equal_nan:
            close |= (actual != actual) & (expected != expected)
        if close.all():
            return None
        verdict = "close" if rtol or atol else "equal"
        measures = ("absolute", gaps, atol), ("relative", gaps / sizes, rtol)
        if not actual.ndim:
            lines = [f"Scalars are not {verdict}!\n", f"Expected {expected!s} but got {actual!s}."]
            for name, gap, limit in measures:
                lines.append(f"{name.title()} difference: {gap:.6g} (up to {limit} allowed)")
            return "\n".join(lines)
        count = np.count_nonzero(~close)
        lines = [
            f"Tensor-likes are not {verdict}!\n",
            f"Mismatched elements: {count} / {close.size} ({count / close.size:.1%})",
        ]
        for name, gap, limit in measures:
            at = tuple(map(int, np.unravel_index(np.where(close, -1.0, gap).argmax(), close.shape)))
            lines.append(
                f"Greatest {name} difference: {gap[at]:.6g} at index {at} (up to {limit} allowed), "
                f"where {expected[at]!s} was expected and {actual[at]!s} found"
            )
        return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `abs(actual - expected) <= atol + rtol * abs(expected)`.

    Takes tensors, NumPy arrays or numbers, and sequences and mappings of them. By default, rtol and
    atol are 1e-3 and 1e-5 for float16, 1.3e-6 and 1e-5 for float32, both 1e-7 for float64, and 0
    for integers. `msg` replaces the message, or is a function of it. All tensors have the same
    device and layout, so those checks always pass.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if (rtol is None) != (atol is None):
        raise ValueError("Both 'rtol' and 'atol' must be either specified or omitted.")
    tolerances = None if rtol is None or atol is None else (rtol, atol)
    if tolerances and min(tolerances) < 0:
        raise ValueError(f"rtol and atol must not be negative, but got {rtol} and {atol}")
    comparison = _Comparison(allow_subclasses, tolerances, equal_nan, check_dtype, check_stride)
    for fault, path in comparison.faults(actual, expected, ""):
        text = f"{fault}\n\nThe failure occurred for item {path}" if path else fault
        raise AssertionError(text if msg is None else msg(text) if callable(msg) else msg)
