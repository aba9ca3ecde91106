"""Names, numbers and arrays in LaTeX that MathJax, KaTeX and amsmath all take."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from wengert._explain.text.numbers import Value, show_number, show_shape

_MOST_LISTED = 16
# In math mode, unlike in \text, all three spell these alike.
_ESCAPES = {char: rf"\{char}" for char in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"\wedge ",
    "~": r"\sim ",
    "<": r"{<}",
    ">": r"{>}",
    " ": r"\ ",
    "'": r"\prime ",
}
_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
    tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""


def _greek(word: str) -> str | None:
    """The command for a Greek letter, which may be spelled out."""
    found = re.fullmatch(
        r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(word[:1] or "?", "")
    )
    if found and len(word) == 1:
        word = found[2].replace("LAMDA", "LAMBDA").lower()
        word = word.title() if found[1] == "CAPITAL" else word
    return f"\\{word} " if word in _GREEK.split() else None


def _escaped(words: str) -> str:
    return "".join(
        _ESCAPES.get(char) or _greek(char) or (char if char.isprintable() else "?")
        for char in words
    )


def text(words: str) -> str:
    return rf"\mathrm{{{_escaped(words)}}}"


def function(word: str) -> str:
    return _greek(word) or rf"\operatorname{{{_escaped(word)}}}"


def name(word: str) -> str:
    """x1, x_1 and x[1] get a subscript, and y#2 a mark of its own."""
    found = re.fullmatch(r"([^\W\d_]+)(?:_?(\d+))?(?:#(\d+))?(\[[\d, ]+\])?", word)
    if not found:
        return text(word)
    stem, number, version, index = found.groups()
    letter = _greek(stem) or (stem if len(stem) == 1 else text(stem))
    marks = (f"_{{{number}}}" if number else "") + (f"^{{({version})}}" if version else "")
    return f"{{{letter}{marks}{index or ''}}}" if marks or index else letter


def number(value: complex) -> str:
    if isinstance(value, complex):
        return bracket(f"{number(value.real)} + {number(value.imag)}i".replace("+ -", "- "))
    if not math.isfinite(value):
        return text("NaN") if math.isnan(value) else r"\infty" if value > 0 else r"-\infty"
    digits, _, exponent = show_number(value).partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


def bracket(inside: str) -> str:
    return rf"\left({inside}\right)"


def matrix(rows: Iterable[Sequence[str]]) -> str:
    cells = [list(row) for row in rows]
    body = r" \\ ".join("{" + "} & {".join(row) + "}" for row in cells)
    # Unlike bmatrix, an array takes any number of columns.
    return rf"\left[\begin{{array}}{{{'c' * len(cells[0])}}} {body} \end{{array}}\right]"


def value(given: Value) -> str:
    """A number, a small vector or matrix, or the shape of a tensor."""
    if given is None:
        return r"\text{gone}"
    array = np.asarray(given)
    if not array.ndim:
        return number(array.item())
    if array.ndim > 2 or not 0 < array.size <= _MOST_LISTED:
        return r"\text{a tensor of shape } " + show_shape(array.shape).replace("×", r" \times ")
    if array.ndim == 1:
        return r"\left[" + r",\ ".join(map(number, array.tolist())) + r"\right]"
    return matrix([[*map(number, row)] for row in array.tolist()])


def derivative(top: str, bottom: str) -> str:
    return rf"\frac{{\partial {name(top)}}}{{\partial {name(bottom)}}}"
