"""Turns text into tokens. Every other way to write a symbol is folded into its ASCII form here."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from wengert._cli.formulas.source import FormulaError, SourceText, Span

NAME, NUMBER, END = "name", "number", "end"
MAX_NAME = 100

_SPELLINGS = {
    "*": "×·∙⋅•∗✕✖⨯・･\N{INVISIBLE TIMES}",
    "/": "÷∕⁄➗",
    "-": "−‐‑‒–—―˗➖",
    "+": "➕",
    "^": "ˆ‸↑",
    "=": "≔",
    ",": "、،\N{INVISIBLE SEPARATOR}",
    ";": "؛",
    ".": "٫",
    "|": "∣",
}
_PLAIN = {other: plain for plain, others in _SPELLINGS.items() for other in others}
_WORDS = {"**": "^", ":=": "=", r"\cdot": "*", r"\times": "*", r"\div": "/", r"\frac": "frac"}

# Folded text holds these in place of a change of level. No input folds to them.
_RAISE, _UNRAISE, _SUBSCRIPT_END, _FRACTION = "\ue000", "\ue001", "\ue002", "\ue003"

_SKIPPED = re.compile(
    r"(?:[^\S\n]|#.*|\$|\\[ \t]*\n|\\[,;! ]|\\(?:left|right)(?![a-z])"
    r"|(?:np|numpy|math|torch|wengert)\.(?=[a-z]))+"
)
_NUMBER = re.compile(r"(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_SYMBOL = re.compile("|".join(map(re.escape, _WORDS)) + r"|==|//|[-+*/^=,;|√()\[\]{}\n]")
_BRACED_SUBSCRIPT = re.compile(r"\{(\w+)\}")
_ADVICE = {
    "==": "write one = to define a name",
    "//": "write / to divide, or # to begin a comment",
    "°": "angles are in radians: multiply by pi/180",
    "%": "write a percentage as a fraction, and a comment after #",
    ":": "write name = value",
    **dict.fromkeys("\"'`‘’“”′", "a formula has no quotes or primes inside it"),
}


class Token(NamedTuple):
    """`kind` is NAME, NUMBER, END or the symbol itself."""

    kind: str
    text: str
    span: Span
    spaced: bool = False  # whether space came before it
    raised: bool = False  # whether it stands for the start or end of a superscript
    subscript: int = 0  # how many of a name's last characters were written low


def tokenize(source: SourceText) -> list[Token]:
    """All the tokens, the last of which is END."""
    folded = list(_fold(source.text))
    text = "".join(character for character, _ in folded)
    places = [place for _, place in folded]

    def span(start: int, stop: int) -> Span:
        return Span(source, places[start], places[stop - 1] + 1)

    tokens: list[Token] = []
    at = 0
    while True:
        skipped = _SKIPPED.match(text, at)
        at = skipped.end() if skipped else at
        if at == len(text):
            end = len(source.text.rstrip())
            return [*tokens, Token(END, "", Span(source, end, end))]
        character, spaced, stop = text[at], skipped is not None, at + 1
        here = span(at, stop)
        if character == _RAISE:
            tokens += Token("^", "^", here, raised=True), Token("(", "(", here, raised=True)
        elif character == _UNRAISE:
            tokens.append(Token(")", ")", here, raised=True))
        elif character == _FRACTION:
            tokens.append(Token(NUMBER, repr(unicodedata.numeric(here.text)), here, spaced))
        elif match := _NUMBER.match(text, at):
            stop = match.end()
            tokens.append(_number(match[0], span(at, stop), spaced))
        elif (match := _SYMBOL.match(text, at)) and match[0] not in _ADVICE:
            stop, symbol = match.end(), _WORDS.get(match[0], match[0])
            tokens.append(Token(symbol, symbol, span(at, stop), spaced))
        elif text[at : at + 2].removeprefix("\\")[:1].isidentifier():
            name, stop = _name_at(text, at + (character == "\\"))
            tokens.append(_name(name, span(at, stop), spaced))
        else:
            raise _unexpected(match[0], span(at, match.end())) if match else _unexpected("", here)
        at = stop


def _fold(text: str) -> Iterator[tuple[str, int]]:
    """The plain form of each character, with the place that it came from."""
    level, last = "", 0
    for place, character in enumerate(text):
        plain, new_level = _plain_form(character)
        if not plain:
            continue
        if level == "<super>" and plain == "." and _plain_form(text[place + 1 :][:1])[1] == level:
            new_level = level  # there is no raised point
        if new_level != level:
            yield from _level_ends(level, last)
            if new_level == "<super>":
                yield _RAISE, place
        level, last = new_level, place
        for part in plain:
            yield part, place
    yield from _level_ends(level, last)


def _level_ends(level: str, place: int) -> list[tuple[str, int]]:
    return [(_UNRAISE if level == "<super>" else _SUBSCRIPT_END, place)] if level else []


def _plain_form(character: str) -> tuple[str, str]:
    """What a character stands for (nothing, if it is invisible), and its level, if any."""
    if character.isascii():
        return character, ""
    if character in _PLAIN:
        return _PLAIN[character], ""
    category = unicodedata.category(character)
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return "", ""
    tag = unicodedata.decomposition(character).partition(" ")[0]
    plain = "".join(_PLAIN.get(c, c) for c in unicodedata.normalize("NFKC", character))
    if tag == "<fraction>" and unicodedata.numeric(character, None) is not None:
        return _FRACTION, ""
    if tag in ("<super>", "<sub>") and len(plain) == 1 and character not in "ºª":
        return plain, tag
    # Circled digits and the like fold to digits too, but do not mean them.
    if category in ("Co", "No", "So") or character in "ºª":
        return "\N{REPLACEMENT CHARACTER}", ""
    return plain, ""


def _name_at(text: str, start: int) -> tuple[str, int]:
    """The name that begins at `start`, and where it ends."""
    stop = start
    while stop < len(text) and ("a" + text[stop]).isidentifier():
        stop += 1
        if stop - start > MAX_NAME:
            break
    name = text[start:stop]
    # π is a letter, but outside a Greek word it stands alone, as in 2πr.
    if (pi := re.search(r"π(?![\d_])", name)) and not re.search("[Ά-ορ-ώ]", name):
        name = name[: pi.start() or 1]
        return name, start + len(name)
    if name.endswith("_") and (braced := _BRACED_SUBSCRIPT.match(text, stop)):
        return name + braced[1], braced.end()
    return name, stop + text.startswith(_SUBSCRIPT_END, stop)


def _name(name: str, span: Span, spaced: bool) -> Token:
    if len(name) > MAX_NAME:
        message = f"the name {span.text} is over the limit of {MAX_NAME} characters"
        raise FormulaError(message, span, caret=False)
    typed = span.source.text[span.start : span.stop]
    low = sum(_plain_form(character)[1] == "<sub>" for character in typed)
    return Token(NAME, unicodedata.normalize("NFKC", name), span, spaced, subscript=low)


def _number(text: str, span: Span, spaced: bool) -> Token:
    if math.isinf(float(text)):
        raise FormulaError(f"{span.text} is too large for a float64", span)
    return Token(NUMBER, text, span, spaced)


def _unexpected(symbol: str, span: Span) -> FormulaError:
    typed = span.source.text[span.start : span.stop]
    advice = _ADVICE.get(symbol or typed)
    if not typed.isprintable() or not (typed.isascii() or advice):
        shown = f"{typed} " if typed.isprintable() else ""
        typed = f"{shown}(U+{ord(typed[0]):04X} {unicodedata.name(typed[0], 'with no name')})"
    return FormulaError(f"cannot read {typed}" + (f": {advice}" if advice else ""), span)
