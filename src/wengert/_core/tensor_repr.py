"""The text of a tensor's repr, character for character as PyTorch prints it."""

import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wengert._core.shapes import Array


class _Options(NamedTuple):
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _PROFILES["default"]
_GUARDED_GLOBALS = ("_options",)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print.

    Floats show `precision` decimals, and rows wrap at `linewidth`. A tensor with more than
    `threshold` elements shows only `edgeitems` entries at both ends of each axis. `profile`
    ("default", "short" or "full") resets those four before the other arguments apply.
    `sci_mode` forces exponents on or off; a call that omits it makes the choice automatic again.
    """
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be 'default', 'short' or 'full', but got {profile!r}")
    base = _options if profile is None else _PROFILES[profile]
    _options = _Options(
        precision=_count("precision", precision, base.precision),
        threshold=base.threshold if threshold is None else float(threshold),
        edgeitems=_count("edgeitems", edgeitems, base.edgeitems),
        linewidth=_count("linewidth", linewidth, base.linewidth),
        sci_mode=sci_mode,
    )


def _count(name: str, value: int | None, otherwise: int) -> int:
    if value is None:
        return otherwise
    if operator.index(value) < 0:
        raise ValueError(f"{name} cannot be negative, but got {value}")
    return operator.index(value)


def format_tensor(array: Array, suffixes: list[str], name: str = "tensor") -> str:
    """Return "tensor(...)" around the values of `array`, followed by `suffixes`."""
    options, opening = _options, name + "("
    if array.dtype.kind not in "biufc":
        raise TypeError(f"printing a tensor of dtype {array.dtype} is not supported")
    if array.size == 0:
        return _close([opening + "[]"], suffixes, len(opening))

    long_axes = [False] * array.ndim
    if array.size > options.threshold:
        long_axes = [length > 2 * options.edgeitems for length in array.shape]
    if options.edgeitems == 0:  # a summary would have no values left to show the shape
        suffixes = [f"size={array.shape}", *suffixes]
        if any(long_axes):
            return _close([opening + "[...]"], suffixes, len(opening))

    shown = _edges(array, long_axes, options.edgeitems)
    words, width = _spell(shown, options)
    cells = np.array(words, dtype=object).reshape(shown.shape)
    if array.ndim == 0:
        return _close([opening + cells.item()], suffixes, len(opening))
    # Every axis but the last takes a column for its bracket; a cell is followed by ", ".
    per_line = max(1, (options.linewidth - len(opening) - (array.ndim - 1)) // (width + 2))
    lines = _indent(opening, _block(cells, long_axes, per_line))
    return _close(lines, suffixes, len(opening))


def _edges(array: Array, long_axes: list[bool], count: int) -> Array:
    """Cut the middle out of each long axis, without copying what is cut."""
    if not any(long_axes):
        return array
    kept = [
        np.r_[:count, length - count : length] if is_long else np.arange(length)
        for length, is_long in zip(array.shape, long_axes, strict=True)
    ]
    return array[np.ix_(*kept)]


def _spell(array: Array, options: _Options) -> tuple[list[str], int]:
    """Return the padded text of each element, in one shared notation, and the width of a column."""
    if array.dtype.kind == "c":
        # Each part has its own notation, and only the real one is padded.
        (reals, width), (imaginaries, other_width) = (
            _spell(part, options) for part in (array.real, array.imag)
        )
        signed = [word if word[0] == "-" else "+" + word for word in map(str.lstrip, imaginaries)]
        words = [f"{a}{b}j" for a, b in zip(reals, signed, strict=True)]
        return words, width + other_width + 1
    values = array.ravel().tolist()
    if array.dtype.kind != "f":
        words = [str(value) for value in values]
        width = max(map(len, words))
        return [word.rjust(width) for word in words], width

    # Zeros, infinities and NaN have no say in the notation or the width.
    telling = [value for value in values if value and math.isfinite(value)]
    notation = _notation(telling, options)
    width = max((len(format(value, notation)) for value in telling), default=1)
    return [format(value, notation).rjust(width) for value in values], width


def _notation(values: list[float], options: _Options) -> str:
    """Pick the format specification that suits these finite, non-zero values."""
    whole = "#.0f"  # keeps the point: "3."
    if not values:
        return whole
    scientific = options.sci_mode
    if scientific is None:
        smallest, largest = min(map(abs, values)), max(map(abs, values))
        scientific = smallest < 1e-4 or largest > 1e8 or largest / smallest > 1000
    if scientific:
        return f".{options.precision}e"
    return whole if all(value.is_integer() for value in values) else f".{options.precision}f"


def _block(cells: Array, long_axes: list[bool], per_line: int) -> list[str]:
    """Return the lines of one pair of brackets."""
    if cells.ndim == 1:
        row = cells.tolist()
        if long_axes[0]:
            row.insert(len(row) // 2, " ...")
        parts = [[", ".join(row[at : at + per_line])] for at in range(0, len(row), per_line)]
    else:
        parts = [_block(inner, long_axes[1:], per_line) for inner in cells]
        if long_axes[0]:
            parts.insert(len(parts) // 2, ["..."])
    return _indent("[", list(_separate(parts, blank_lines=max(0, cells.ndim - 2))))


def _separate(parts: list[list[str]], blank_lines: int) -> Iterator[str]:
    """End each part with a comma and blank lines, and the last with the closing bracket."""
    for *body, last in parts[:-1]:
        yield from (*body, last + ",", *[""] * blank_lines)
    *body, last = parts[-1]
    yield from (*body, last + "]")


def _indent(opening: str, lines: list[str]) -> list[str]:
    margin = " " * len(opening)
    return [opening + lines[0], *(line and margin + line for line in lines[1:])]


def _close(lines: list[str], suffixes: list[str], indent: int) -> str:
    """Add the suffixes, each on the last line if it fits there, and the closing parenthesis."""
    linewidth = _options.linewidth
    room = linewidth - 2  # PyTorch stops two columns early on the line where the values end
    for suffix in suffixes:
        extended = f"{lines[-1]}, {suffix}"
        if len(extended) <= room:
            lines[-1] = extended
        else:
            lines[-1] += ","
            lines.append(" " * indent + suffix)
            room = linewidth
    return "\n".join(lines) + ")"
