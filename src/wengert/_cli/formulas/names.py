"""What a name refers to, and what to say when that is in doubt."""

import re
import unicodedata
from collections.abc import Collection

from wengert._cli.formulas.expressions import Instruction, Known
from wengert._cli.formulas.functions import CONSTANTS, SPELLINGS
from wengert._cli.formulas.source import FormulaError
from wengert._cli.formulas.tokens import NAME, NUMBER, Token

_MOST_LISTED = 5


def match_subscripts(tokens: list[Token], typed: Collection[str]) -> list[Token]:
    """x₁ is x1, or x_1 if that is how it is spelt elsewhere."""

    def matched(token: Token) -> Token:
        other = f"{token.text[: -token.subscript]}_{token.text[-token.subscript :]}"
        if other in typed and token.text in typed:
            message = f"{token.span.text} is ambiguous: it could be {token.text} or {other}"
            raise FormulaError(message, token.span)
        return token._replace(text=other) if other in typed else token

    return [matched(token) if token.subscript else token for token in tokens]


def with_constants(
    postfix: list[Instruction], known: Known, notes: list[FormulaError]
) -> list[Instruction]:
    """Make numbers of pi and e, unless the user has given those names a meaning."""
    resolved = []
    for each in postfix:
        if each.kind == NAME and each.text in CONSTANTS and each.text not in known:
            after = each.span.source.text[each.span.stop :].lstrip()
            if each.text == "e" and not after.startswith(("^", "**")) and not notes:
                message = "e has no value, so it is Euler's number"
                notes.append(FormulaError(message, each.span, caret=False))
            each = Instruction(NUMBER, each.span, text=repr(CONSTANTS[each.text]))
        resolved.append(each)
    return resolved


def check_exponents(postfix: list[Instruction], names: Collection[str]) -> None:
    """In a formula, 2e-3 may mean 2*e - 3 once e is a name. Nobody writes 1e for 1*e, though."""
    if all(each.kind != NAME for each in postfix):
        return
    for each in postfix:
        match = re.fullmatch(r"(.*)([eE])([-+].*)", each.text)
        if match and match[2] in names and match[1] != "1":
            digits, letter, power = match.groups()
            raise FormulaError(
                f"{each.span.text} is ambiguous, since {letter} is a name here: "
                f"write {digits}*10^{power} or {digits}*{letter}{power}",
                each.span,
            )


def check_names(uses: list[Instruction], known: Known, inputs: Collection[str]) -> None:
    """Raise if any of `uses` has no value, with a guess at what was meant."""
    missing = [each for each in uses if each.text not in known]
    if not missing:
        return
    for each in missing[:_MOST_LISTED]:
        if reading := _other_reading(each.text, known):
            message = f"{each.text} has no value: give it one, or write {reading}"
            raise FormulaError(message, each.span)
    names = list(dict.fromkeys(each.text for each in missing))
    listed = ", ".join(names[:_MOST_LISTED]) + (" and others" if names[_MOST_LISTED:] else "")
    message = f"no value for {listed}: add {'each' if names[1:] else 'one'}, as in {names[0]}=1"
    used = {each.text for each in uses}
    if unused := [name for name in inputs if name not in used]:
        message += f" ({_told_apart(unused[0])} has a value but is not used)"
    raise FormulaError(message, missing[0].span, caret=False)


def _other_reading(name: str, known: Known) -> str | None:
    """`x*y` for `xy`, or `sin(x)` for `sinx`, if the parts are known."""
    products = {len(name): ""}
    for start in reversed(range(len(name))):
        for stop in list(products):
            if (part := name[start:stop]) in known or part in ("pi", "π"):
                products[start] = f"{part}*{products[stop]}".rstrip("*")
                break
    calls = (
        f"{function}({products[len(function)]})"
        for function in SPELLINGS
        if name.startswith(function) and products.get(len(function))
    )
    return next(calls, products.get(0))


def _told_apart(name: str) -> str:
    """A Cyrillic х looks just like a Latin x."""
    foreign = next((character for character in name if not character.isascii()), None)
    return f"{name}, with {unicodedata.name(foreign, 'no name')}," if foreign else name
