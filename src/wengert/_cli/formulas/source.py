"""The user's text, places in it, and messages that point at those places."""

import math
import re
import unicodedata
from typing import BinaryIO, NamedTuple

from rich.cells import cell_len

MAX_CHARACTERS = 100_000
LINE_BREAKS = "\n\v\f\x85\u2028\u2029"
_CONTEXT = 36  # characters quoted on each side of a place


class SourceText:
    """Text from the command line, or from the file `name`."""

    def __init__(self, text: str, name: str | None = None) -> None:
        if len(text) > MAX_CHARACTERS:
            raise _too_long(name)
        self.text = re.sub(f"\r*\n|[\r{LINE_BREAKS}]", "\n", text)
        self.name = name


class Span(NamedTuple):
    """A stretch of a source."""

    source: SourceText
    start: int
    stop: int

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.stop)

    @property
    def text(self) -> str:
        """What was typed there, on one line and cut short if need be."""
        return shorten(" ".join(self.source.text[self.start : self.stop].split()))

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    def underlined(self, encoding: str) -> str:
        """Two lines for a terminal with that encoding: the text around here, and carets."""
        text = self.source.text
        before = text[: self.start].rpartition("\n")[2]
        rest = text[self.start :].partition("\n")[0]
        width = min(self.stop - self.start, 2 * _CONTEXT)
        marked, after = rest[:width], rest[width:]
        if len(before) > _CONTEXT + 3:
            before = "..." + before[-_CONTEXT:]
        before, marked, after = (
            _as_shown(part, encoding) for part in (before, marked, shorten(after, _CONTEXT))
        )
        carets = "^" * max(1, cell_len(marked))
        return f"  {before}{marked}{after}".rstrip() + f"\n  {' ' * cell_len(before)}{carets}"


class FormulaError(Exception):
    """What is wrong with the input. Without `caret`, the message is clear alone."""

    def __init__(self, message: str, span: Span | None = None, *, caret: bool = True) -> None:
        super().__init__(message)
        self.message, self.span, self.caret = message, span, caret

    def render(self, encoding: str) -> str:
        span, text = self.span, self.message
        if span and span.source.name:
            text = f"{span.source.name}:{span.line}: {text}"
        text = _as_shown(text, encoding)
        return f"{text}\n{span.underlined(encoding)}" if span and self.caret else text


def shorten(text: str, length: int = 40) -> str:
    return text if len(text) <= length + 3 else text[:length] + "..."


def read_source(file: BinaryIO, name: str) -> SourceText:
    """Decode a file of formulas, reading no more of it than the limit allows."""
    from charset_normalizer import from_bytes

    most = 4 * (MAX_CHARACTERS + 1)
    data = file.read(most + 1)
    if len(data) > most:
        raise _too_long(name)
    # Most short files would pass for UTF-16 too: "a×b" and a line break are two Chinese characters.
    # So without a byte-order mark, it is tried only if the zeros beside ASCII characters are there.
    order = "le" if data[1::2].count(0) > data[::2].count(0) else "be"
    encodings = [f"utf_16_{order}"] if 0 in data else ["utf_8", "cp1252"]
    # Formulas look like noise to a detector of prose, so it samples one byte and rejects nothing
    # for its looks. Each encoding must still decode the whole file.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=[*encodings, "utf_16", "utf_32"],
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise FormulaError(f"{name} is not a text file; save the formulas as UTF-8")
    return SourceText(str(match).removesuffix("\x1a"), name)  # DOS ended files with Ctrl-Z


def _too_long(name: str | None) -> FormulaError:
    return FormulaError(f"{name or 'the input'} is over the limit of {MAX_CHARACTERS:,} characters")


def _as_shown(text: str, encoding: str) -> str:
    """`text` without anything that would move the cursor, and escaped where it cannot be sent."""
    replacements = {"Cc": " ", "Cf": "", "Cs": "?"}
    visible = "".join(replacements.get(unicodedata.category(c), c) for c in text)
    return visible.encode(encoding, "backslashreplace").decode(encoding)
