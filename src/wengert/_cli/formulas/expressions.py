"""Parses an expression into postfix instructions, so that nothing later needs to recurse."""

import difflib
from collections.abc import Mapping
from typing import NamedTuple

from wengert._cli.formulas.functions import ARITY, CONSTANTS, SPELLINGS, function_named
from wengert._cli.formulas.source import FormulaError, Span
from wengert._cli.formulas.statements import CLOSERS, decimal_comma
from wengert._cli.formulas.tokens import END, NAME, NUMBER, Token

MAX_NESTING = 100

_BINARY = {"+": "add", "-": "sub", "*": "mul", "/": "div"}
_OPERAND_STARTS = (NAME, NUMBER, "√", "frac", *CLOSERS)

# Each name that has a value or a formula, with the parameters that its left side lists, if any.
Known = Mapping[str, tuple[str, ...] | None]


class Instruction(NamedTuple):
    """Push a NUMBER or a NAME, or replace the top `arity` values by the op `kind` of them."""

    kind: str
    span: Span
    arity: int = 0
    text: str = ""


def parse(tokens: list[Token], known: Known) -> list[Instruction]:
    """The instructions of the one expression in `tokens`, whose brackets are known to match."""
    parser = _Parser(tokens, known)
    parser.sum()
    parser.expect(END)
    return parser.postfix


class _Parser:
    """Recursive descent, to a bounded depth. docs/command-line.md has the grammar."""

    def __init__(self, tokens: list[Token], known: Known) -> None:
        self.tokens, self.known = tokens, known
        self.at = 0
        self.depth = -1
        self.in_bars = False
        self.postfix: list[Instruction] = []

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    @property
    def last(self) -> Token:
        return self.tokens[self.at - 1]

    def take(self) -> Token:
        self.at += 1
        return self.last

    def since(self, first: Token) -> Span:
        return first.span.through(self.last.span)

    def emit(self, op: str, arity: int, first: Token) -> None:
        self.postfix.append(Instruction(op, self.since(first), arity))

    def expect(self, kind: str) -> None:
        token = self.next
        if token.kind == kind:
            self.take()
        elif token.kind == "=":
            raise FormulaError("only one name can stand to the left of =", token.span)
        elif kind == "|":
            raise FormulaError("a closing | is missing", token.span)
        else:
            error = decimal_comma(self.tokens, self.at)
            raise error or FormulaError(f"unexpected {token.span.text}", token.span)

    def sum(self) -> None:
        first = self.next
        self.product()
        while self.next.kind in ("+", "-"):
            symbol = self.take().kind
            self.product()
            self.emit(_BINARY[symbol], 2, first)

    def product(self) -> None:
        first = self.next
        self.signed_power()
        symbol = "*"
        while self.next.kind in ("*", "/") or self.operand_follows():
            if self.next.kind in ("*", "/"):
                symbol = self.take().kind
            else:
                self.check_side_by_side(after_division=symbol == "/")
            self.signed_power()
            self.emit(_BINARY[symbol], 2, first)

    def operand_follows(self) -> bool:
        return self.next.kind in _OPERAND_STARTS or (self.next.kind == "|" and not self.in_bars)

    def check_side_by_side(self, after_division: bool) -> None:
        """Two operands with nothing between them are a product, unless that is open to doubt."""
        token, last = self.next, self.last
        if token.kind == NUMBER:
            raise FormulaError(f"an operator is missing before {token.span.text}", token.span)
        if token.kind == "[" and last.kind == NAME and not token.spaced:
            message = f"there is no indexing: name each number, as in {last.text}1, or write *"
            raise FormulaError(message, token.span)
        if after_division:
            message = "this is ambiguous after a /: write (a/b)*c or a/(b*c)"
            raise FormulaError(message, token.span)

    def signed_power(self) -> None:
        first = self.next
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"the formula is nested past the limit of {MAX_NESTING} levels"
            raise FormulaError(message, first.span, caret=False)
        if first.kind in ("+", "-"):
            self.take()
            self.signed_power()
            if first.kind == "-":
                self.emit("neg", 1, first)
        else:
            self.operand()
            if self.next.kind == "^":
                self.exponent()
                self.emit("pow", 2, first)
        self.depth -= 1

    def exponent(self) -> None:
        if self.take().raised:
            self.operand()
            if self.next.kind == "^":
                message = "a power of a power is ambiguous: write (a^b)^c or a^(b^c)"
                raise FormulaError(message, self.next.span)
            return
        self.signed_power()
        token = self.next
        touches = token.kind == NAME and not token.spaced and self.last.kind in (NUMBER, NAME)
        if touches and not self.function_at(self.at):
            message = "this is ambiguous after a ^: write a^b * c or a^(b*c)"
            raise FormulaError(message, token.span)

    def operand(self) -> None:
        token = self.next
        if token.kind == NUMBER:
            self.postfix.append(Instruction(NUMBER, self.take().span, text=token.text))
        elif token.kind in CLOSERS or token.kind == "|":
            outer, self.in_bars = self.in_bars, self.take().kind == "|"
            self.sum()
            self.expect(CLOSERS.get(token.kind, "|"))
            if self.in_bars:
                self.emit("abs", 1, token)
            self.in_bars = outer
        elif token.kind == "frac":
            self.take()
            for _ in range(2):
                if self.next.kind != "{":
                    raise FormulaError(r"write \frac{a}{b}", self.next.span)
                self.operand()
            self.emit("div", 2, token)
        elif token.kind == "√":
            self.root()
        elif function := self.function_at(self.at):
            self.call(function)
        elif token.kind == NAME:
            self.name()
        else:
            where = "at the end" if token.kind == END else f"before {token.span.text}"
            raise FormulaError(f"a number or a name is missing {where}", token.span)

    def name(self) -> None:
        token = self.take()
        if self.next.kind == "(":
            if (parameters := self.known.get(token.text)) is not None:
                self.same_arguments(token, parameters)
            elif token.text not in self.known and token.text not in CONSTANTS:
                raise _unknown_function(token)
        self.postfix.append(Instruction(NAME, token.span, text=token.text))

    def same_arguments(self, name: Token, parameters: tuple[str, ...]) -> None:
        """After `f(x) = ...`, `f(x)` is that value. Anything else must not pass for a product."""
        wanted = ["(", *" , ".join(parameters).split(), ")"]
        if [token.text for token in self.tokens[self.at : self.at + len(wanted)]] != wanted:
            usage = name.text + "".join(wanted)
            message = f"{usage} names one value, and cannot be called with other arguments"
            raise FormulaError(message, name.span)
        self.at += len(wanted)

    def function_at(self, at: int) -> str | None:
        """The function that the token `at` names. The user's own names come first."""
        token = self.tokens[at]
        if token.kind != NAME:
            return None
        if token.text in self.known and (
            self.tokens[at + 1].kind != "(" or self.known[token.text] or len(token.text) == 1
        ):
            return None
        return function_named(token.text)

    def call(self, function: str) -> None:
        name = self.take()
        power = self.power_of_function(name, function) if self.next.kind == "^" else None
        if self.next.kind in CLOSERS:
            self.arguments(name, ARITY[function])
        elif self.next.kind == "|" and not self.in_bars and ARITY[function] == 1:
            self.operand()
        else:
            self.bare_argument(name, function)
        self.emit(function, ARITY[function], name)
        if power:
            self.postfix.append(Instruction(NUMBER, power.span, text=power.text))
            self.emit("pow", 2, name)

    def power_of_function(self, name: Token, function: str) -> Token:
        """The n of sinⁿ(x)."""
        caret = self.take()
        bracketed = self.next.kind in CLOSERS
        self.at += bracketed
        power = self.take()
        if power.kind != NUMBER or (bracketed and self.take().kind not in CLOSERS.values()):
            advice = f"write {name.text}(x)^n"
            if power.kind == "-" and f"a{function}" in ARITY:
                advice = f"write a{function}(x) or 1/{name.text}(x)"
            raise FormulaError(f"this power of {name.text} is ambiguous: {advice}", caret.span)
        return power

    def arguments(self, name: Token, arity: int) -> None:
        closer = CLOSERS[self.take().kind]
        outer, self.in_bars = self.in_bars, False
        self.sum()
        commas = []
        while self.next.kind == ",":
            commas.append(self.at)
            self.take()
            self.sum()
        self.expect(closer)
        self.in_bars = outer
        if (given := len(commas) + 1) != arity:
            decimal = next(filter(None, (decimal_comma(self.tokens, at) for at in commas)), None)
            wanted = "1 argument" if arity == 1 else f"{arity} arguments"
            message = f"{name.text} takes {wanted}, not {given}"
            raise decimal or FormulaError(message, self.since(name))

    def bare_argument(self, name: Token, function: str) -> None:
        """`sin x`, where what follows x cannot be part of the argument."""
        if ARITY[function] > 1 or not self.plain_operand_follows():
            example = "x" if ARITY[function] == 1 else "x, y"
            raise FormulaError(
                f"{name.text} is a function: write {name.text}({example})", name.span
            )
        self.operand()
        goes_on = self.operand_follows() or self.next.kind in ("*", "/", "^")
        if goes_on and not self.function_at(self.at + (self.next.kind in ("*", "/"))):
            message = f"where the argument of {name.text} ends is ambiguous: put it in brackets"
            raise FormulaError(message, self.next.span)

    def plain_operand_follows(self) -> bool:
        return self.next.kind in (NAME, NUMBER) and not self.function_at(self.at)

    def root(self) -> None:
        sign = self.take()
        bracketed = self.next.kind in CLOSERS
        if not bracketed and not self.plain_operand_follows():
            raise FormulaError("put what is under the root in brackets", sign.span)
        self.operand()
        goes_on = self.next.kind == "^" or (self.operand_follows() and self.next.kind != "√")
        if goes_on and not bracketed:
            message = "where the root ends is ambiguous: put what is under it in brackets"
            raise FormulaError(message, self.next.span)
        self.emit("sqrt", 1, sign)


def _unknown_function(name: Token) -> FormulaError:
    close = difflib.get_close_matches(name.text.lower(), SPELLINGS, 1, 0.65)
    advice = f"did you mean {close[0]}?" if close else "`wengert explain --help` lists them"
    if len(name.text) == 1:
        advice = f"if it is a factor, give it a value, as in {name.text}=1"
    return FormulaError(f"unknown function {name.text}: {advice}", name.span, caret=False)
