"""Puts statements together: which are inputs, which are outputs, and what depends on what."""

import graphlib
import itertools
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wengert._cli.formulas.expressions import Known, Step, parse
from wengert._cli.formulas.functions import CONSTANTS, SPELLINGS
from wengert._cli.formulas.source import FormulaError, Source, Span
from wengert._cli.formulas.statements import Statement, split_statements
from wengert._cli.formulas.tokens import END, NAME, NUMBER, Token, tokenize

MAX_OPERATIONS = 2_000
MAX_INPUTS = MAX_OUTPUTS = 50


class Definition(NamedTuple):
    """A name and how to compute it. `span` is the name, or the whole of a bare expression."""

    name: str
    steps: list[Step]
    span: Span

    @property
    def uses(self) -> list[Step]:
        return [step for step in self.steps if step.kind == NAME]


@dataclass
class Program:
    """Inputs use no names, and each formula comes after those that it uses."""

    inputs: dict[str, Definition] = field(default_factory=dict)
    formulas: dict[str, Definition] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    notes: list[FormulaError] = field(default_factory=list)

    def input_named(self, text: str) -> str:
        """The input that `text` names, in any spelling that a formula may use."""
        tokens = _match_subscripts(tokenize(Source(text)), self.inputs)
        if len(tokens) != 2 or tokens[0].text not in self.inputs:
            raise FormulaError(f"{text!r} is not one of the inputs: {', '.join(self.inputs)}")
        return tokens[0].text


def read_program(formulas: Source, values: Source) -> Program:
    """Check and order `formulas`. The `values` add to, or replace, the values among them."""
    both = tokenize(formulas), tokenize(values)
    typed = {token.text for token in itertools.chain(*both) if not token.subscript}
    statements, given = (split_statements(_match_subscripts(tokens, typed)) for tokens in both)
    known = {s.target.text: s.parameters for s in given + statements if s.target}

    program = Program()
    bare = []
    for target, _, body in statements:
        # A plain number, such as 2e-3, means the same whatever names there are.
        names = known if any(token.kind == NAME for token in body) else {}
        steps = _with_constants(parse(body, names), known, program.notes)
        if target is None:
            bare.append(Definition("", steps, steps[-1].span))
        else:
            _define(program, Definition(target.text, steps, target.span))
    _add_values(program, given)
    _check_names([*program.formulas.values(), *bare], known)
    _choose_outputs(program, bare)
    _check_sizes(program)
    _sort(program)
    return program


def read_numbers(text: str) -> list[list[Step]]:
    """The constant expressions in a list such as `1,-2` or `[1, 1/2]`."""
    *tokens, end = tokenize(Source(text))
    if tokens and tokens[0].kind + tokens[-1].kind in ("[]", "()") and "," in text:
        tokens = tokens[1:-1]
    numbers, item = [], []
    for token in (*tokens, end):
        if token.kind not in (",", ";", END):
            item.append(token)
            continue
        found = split_statements([*item, end])
        if len(found) != 1 or found[0].target:
            raise FormulaError("expected numbers with commas between them", token.span)
        numbers.append(_constant(found[0].body))
        item = []
    return numbers


def _match_subscripts(tokens: list[Token], typed: Collection[str]) -> list[Token]:
    """x₁ is x1, or x_1 if that is how it is spelt elsewhere."""

    def matched(token: Token) -> Token:
        other = f"{token.text[: -token.subscript]}_{token.text[-token.subscript :]}"
        if other in typed and token.text in typed:
            message = f"{token.span.text} is ambiguous: it could be {token.text} or {other}"
            raise FormulaError(message, token.span)
        return token._replace(text=other) if other in typed else token

    return [matched(token) if token.subscript else token for token in tokens]


def _with_constants(steps: list[Step], known: Known, notes: list[FormulaError]) -> list[Step]:
    resolved = []
    for step in steps:
        if step.kind == NAME and step.text in CONSTANTS and step.text not in known:
            after = step.span.source.text[step.span.stop :].lstrip()
            if step.text == "e" and not after.startswith(("^", "**")) and not notes:
                message = "e has no value, so it is Euler's number"
                notes.append(FormulaError(message, step.span, caret=False))
            step = Step(NUMBER, step.span, text=repr(CONSTANTS[step.text]))
        resolved.append(step)
    return resolved


def _constant(body: list[Token]) -> list[Step]:
    steps = _with_constants(parse(body, {}), {}, [])
    for step in steps:
        if step.kind == NAME:
            raise FormulaError(f"expected a number, not {step.span.text}", step.span)
    return steps


def _define(program: Program, definition: Definition) -> None:
    name = definition.name
    if name in program.inputs or name in program.formulas:
        raise FormulaError(f"{name} is defined twice: give each step a new name", definition.span)
    (program.formulas if definition.uses else program.inputs)[name] = definition


def _add_values(program: Program, given: list[Statement]) -> None:
    seen = set()
    for target, _, body in given:
        if target is None:
            message = "expected name=value; if this is part of the formula, put that in quotes"
            raise FormulaError(message, body[0].span.through(body[-1].span))
        name = target.text
        if name in program.formulas:
            message = f"{name} has both a value and a formula: give the result a new name"
            raise FormulaError(message, program.formulas[name].span)
        if name in seen:
            raise FormulaError(f"{name} is given two values", target.span)
        seen.add(name)
        program.inputs[name] = Definition(name, _constant(body), target.span)


def _check_names(definitions: list[Definition], known: Known) -> None:
    uses = [step for definition in definitions for step in definition.uses]
    missing = [step for step in uses if step.text not in known]
    if not missing:
        return
    for step in missing[:MAX_INPUTS]:
        if reading := _other_reading(step.text, known):
            message = f"{step.text} has no value: give it one, or write {reading}"
            raise FormulaError(message, step.span)
    names = list(dict.fromkeys(step.text for step in missing))
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
    message = (
        f"no value for {listed}: add {'each, as in' if names[1:] else 'one, as in'} {names[0]}=1"
    )
    mentioned = {step.text for step in uses} | {definition.name for definition in definitions}
    if unused := [name for name in known if name not in mentioned]:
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


def _choose_outputs(program: Program, bare: list[Definition]) -> None:
    """The outputs are the formulas that no other uses, and those named on their own."""
    wanted = set()
    unnamed = []
    for definition in bare:
        step, *others = definition.steps
        if not definition.uses:
            raise FormulaError("this has no variable to differentiate by", definition.span)
        if not others and step.text in program.formulas:
            wanted.add(step.text)
        else:
            unnamed.append(definition)
    for definition, name in zip(unnamed, _new_names(program, len(unnamed)), strict=False):
        program.formulas[name] = definition._replace(name=name)
    if not program.formulas:
        raise FormulaError('there is no formula to explain; try: wengert explain "x^2" x=3')

    used = {step.text for formula in program.formulas.values() for step in formula.uses}
    program.outputs = [name for name in program.formulas if name in wanted or name not in used]
    if unused := [name for name in program.inputs if name not in used]:
        program.notes.append(FormulaError(f"no formula uses {', '.join(unused)}"))


def _new_names(program: Program, count: int) -> Iterator[str]:
    numbered = (f"y{number}" for number in itertools.count(1))
    names = itertools.chain(("y", "f") if count == 1 else (), numbered)
    return (name for name in names if name not in program.inputs and name not in program.formulas)


def _check_sizes(program: Program) -> None:
    formulas = program.formulas.values()
    # A formula such as y = x has no operator, but is a node.
    operations = sum(max(1, sum(step.arity > 0 for step in f.steps)) for f in formulas)
    for what, count, limit in (
        ("operations", operations, MAX_OPERATIONS),
        ("inputs", len(program.inputs), MAX_INPUTS),
        ("outputs", len(program.outputs), MAX_OUTPUTS),
    ):
        if count > limit:
            raise FormulaError(f"{count:,} {what} are over the limit of {limit:,}")


def _sort(program: Program) -> None:
    """Order the formulas for evaluation, keeping the written order where that works."""
    formulas = program.formulas
    position = {name: at for at, name in enumerate(formulas)}
    needs = {name: [s.text for s in f.uses if s.text in formulas] for name, f in formulas.items()}
    if all(position[need] < position[name] for name in needs for need in needs[name]):
        return
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        name, *others = reversed(error.args[1][1:])
        through = f", through {', '.join(others[:5])}" if others else ""
        through += " and others" if others[5:] else ""
        message = f"{name} depends on itself{through}: give each step a new name"
        raise FormulaError(message, formulas[name].span) from None
    program.formulas = {name: formulas[name] for name in order}
