"""Text in pictures: made harmless, measured and shortened."""

from __future__ import annotations

import itertools
import unicodedata

from wengert._explain.text.numbers import superscript

# A character of a monospaced font is this many font sizes wide. Pictures use no other font,
# so that their text can be measured without loading one.
ADVANCE = 0.602
# XML forbids most controls, UTF-8 has no lone surrogates, and the rest break or reorder a line.
_UNPRINTABLE_CATEGORIES = frozenset({"Cc", "Cs", "Zl", "Zp"})
_UNPRINTABLE = frozenset("\ufffe\uffff\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """`text` on one line, with each control character spelled as Python would spell it."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char in _UNPRINTABLE or unicodedata.category(char) in _UNPRINTABLE_CATEGORIES
        else char
        for char in text
    )


def _cells(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def width(text: str, size: float) -> float:
    """How wide `text` is drawn at a font size."""
    text = printable(text)
    return (len(text) if text.isascii() else sum(map(_cells, text))) * size * ADVANCE


def shortened(text: str, limit: int) -> str:
    """`text` with its middle left out, if it has more than `limit` characters."""
    if len(text) <= limit:
        return text
    head = (limit - 1) // 2
    return f"{text[:head]}…{text[head + 1 - limit :]}"


def shortened_path(path: str, limit: int) -> str:
    """A dotted name within `limit`: "inner.inner.inner.fc" is first made "inner³.fc"."""
    if len(path) <= limit:
        return path
    parts = []
    for part, run in itertools.groupby(path.split(".")):
        times = len(list(run))
        parts.append(part + superscript(times) if times > 1 else part)
    path = ".".join(parts)
    if len(path) <= limit:
        return path
    return "…" + (path[-limit:].partition(".")[2] or path[1 - limit :])
