"""Splits tokens into statements, and reads the left side of each."""

from collections.abc import Iterator
from typing import NamedTuple

from wengert._cli.formulas.source import FormulaError, Span
from wengert._cli.formulas.tokens import END, NAME, NUMBER, Token

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERATORS = ("+", "-", "*", "/", "^", "=")


class Statement(NamedTuple):
    """`target(parameters) = body`. A bare expression has no target. The body ends with END."""

    target: Token | None
    parameters: tuple[str, ...] | None
    body: list[Token]


def split_statements(tokens: list[Token]) -> list[Statement]:
    statements = []
    for run in _runs(tokens):
        head = _head_length(run, 0)
        parameters = tuple(t.text for t in run[1:head] if t.kind == NAME) if head > 2 else None
        statements.append(Statement(run[0] if head else None, parameters, run[head:]))
    return statements


def decimal_comma(tokens: list[Token], at: int) -> FormulaError | None:
    """The error for the token `at`, if it is a comma with a digit directly on each side."""
    if tokens[at].kind != "," or not at:
        return None
    before, comma, after = tokens[at - 1 : at + 2]
    if before.kind != NUMBER or after.kind != NUMBER or comma.spaced or after.spaced:
        return None
    typed = f"{before.span.text},{after.span.text}"
    advice = f"write {typed.replace(',', '.')} for a decimal"
    if len(after.text) == 3:
        advice += f", or {typed.replace(',', '')}"
    return FormulaError(f"{typed} is ambiguous: {advice}", comma.span)


def _runs(tokens: list[Token]) -> Iterator[list[Token]]:
    """The tokens of each statement, with brackets matched and line breaks taken out."""
    run: list[Token] = []
    opened: list[Token] = []
    for at, token in enumerate(tokens):
        if token.kind == "\n":
            goes_on = opened or (run and run[-1].kind in _OPERATORS)
            if goes_on and not _head_length(tokens, at + 1):
                continue
            _refuse_leading_sign(tokens, at)
        elif token.kind == "," and not opened and (error := decimal_comma(tokens, at)):
            raise error
        ends = token.kind in ("\n", ";", END) or (token.kind == "," and not opened)
        # As in `a=2 b=3`.
        begins = token.spaced and run and run[-1].kind not in _OPERATORS and not opened
        if ends or (begins and _head_length(tokens, at)):
            if opened:
                raise FormulaError(f"this {opened[-1].text} is never closed", opened[-1].span)
            if run:
                last = run[-1].span
                yield [*run, Token(END, "", Span(last.source, last.stop, last.stop))]
            run = []
        if not ends:
            _match_bracket(token, opened)
            run.append(token)


def _match_bracket(token: Token, opened: list[Token]) -> None:
    if token.kind in CLOSERS:
        opened.append(token)
    elif token.kind in CLOSERS.values():
        if not opened:
            raise FormulaError(f"this {token.text} closes nothing", token.span)
        opener = opened.pop()
        if CLOSERS[opener.kind] != token.kind or opener.raised != token.raised:
            raise FormulaError(f"this does not close the {opener.text} before it", token.span)


def _refuse_leading_sign(tokens: list[Token], line_break: int) -> None:
    sign = tokens[line_break + 1]
    if sign.kind not in ("+", "-"):
        return
    earlier = (tokens[at].kind for at in range(line_break, -1, -1))
    if next((kind for kind in earlier if kind != "\n"), ";") not in (";", ","):
        raise FormulaError(
            f"a line that begins with {sign.text} is ambiguous: to continue a formula, end the "
            f"line above with the {sign.text}; to begin one, give it a name",
            sign.span,
        )


def _head_length(tokens: list[Token], start: int) -> int:
    """How many tokens from `start` make up `name =` or `name(x, y) =`; 0 if they do not."""
    if tokens[start].kind != NAME:
        return 0
    at = start + 1
    if tokens[at].kind == "(":
        while tokens[at].kind in ("(", ",") and tokens[at + 1].kind == NAME:
            at += 2
        if tokens[at].kind != ")":
            return 0
        at += 1
    return at + 1 - start if tokens[at].kind == "=" else 0
