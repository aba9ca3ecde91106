"""Puts statements together: which are inputs, which are outputs, and what depends on what."""

import graphlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wengert._cli.formulas.expressions import Instruction, parse
from wengert._cli.formulas.names import (
    check_exponents,
    check_names,
    match_subscripts,
    with_constants,
)
from wengert._cli.formulas.source import FormulaError, SourceText, Span
from wengert._cli.formulas.statements import Statement, split_statements
from wengert._cli.formulas.tokens import END, NAME, Token, tokenize

MAX_OPERATIONS = 2_000
MAX_INPUTS = MAX_OUTPUTS = 50


class Definition(NamedTuple):
    """A name and how to compute it. `span` is the name, or the whole of a bare expression."""

    name: str
    postfix: list[Instruction]
    span: Span

    @property
    def uses(self) -> list[Instruction]:
        return [each for each in self.postfix if each.kind == NAME]


@dataclass
class Program:
    """Inputs use no names, and each formula comes after those that it uses."""

    inputs: dict[str, Definition] = field(default_factory=dict)
    formulas: dict[str, Definition] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    notes: list[FormulaError] = field(default_factory=list)

    def input_named(self, text: str) -> str:
        """The input that `text` names, in any spelling that a formula may use."""
        tokens = match_subscripts(tokenize(SourceText(text)), self.inputs)
        if len(tokens) != 2 or tokens[0].text not in self.inputs:
            raise FormulaError(f"{text!r} is not one of the inputs: {', '.join(self.inputs)}")
        return tokens[0].text


def read_program(formulas: SourceText, values: SourceText) -> Program:
    """Check and order `formulas`. The `values` add to, or replace, the values among them."""
    both = tokenize(formulas), tokenize(values)
    typed = {token.text for token in itertools.chain(*both) if not token.subscript}
    statements, given = (split_statements(match_subscripts(tokens, typed)) for tokens in both)
    known = {s.target.text: s.parameters for s in given + statements if s.target}

    program = Program()
    bare = []
    earlier = {statement.target.text for statement in given if statement.target}
    for target, _, body in statements:
        postfix = with_constants(parse(body, known), known, program.notes)
        check_exponents(postfix, earlier)
        if target is None:
            bare.append(Definition("", postfix, postfix[-1].span))
        else:
            _define(program, Definition(target.text, postfix, target.span))
            earlier.add(target.text)
    _add_values(program, given)
    uses = [each for formula in (*program.formulas.values(), *bare) for each in formula.uses]
    check_names(uses, known, program.inputs)
    _choose_outputs(program, bare)
    _check_sizes(program)
    _sort(program)
    return program


def read_numbers(text: str) -> list[list[Instruction]]:
    """The constant expressions in a list such as `1,-2` or `[1, 1/2]`."""
    *tokens, end = tokenize(SourceText(text))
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


def _constant(body: list[Token]) -> list[Instruction]:
    postfix = with_constants(parse(body, {}), {}, [])
    for instruction in postfix:
        if instruction.kind == NAME:
            raise FormulaError(f"expected a number, not {instruction.span.text}", instruction.span)
    return postfix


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


def _choose_outputs(program: Program, bare: list[Definition]) -> None:
    """The outputs are the formulas that no other uses, and those named on their own."""
    wanted = set()
    unnamed = []
    for definition in bare:
        instruction, *others = definition.postfix
        if not definition.uses:
            raise FormulaError("this has no variable to differentiate by", definition.span)
        if not others and instruction.text in program.formulas:
            wanted.add(instruction.text)
        else:
            unnamed.append(definition)
    for definition, name in zip(unnamed, _new_names(program, len(unnamed)), strict=False):
        program.formulas[name] = definition._replace(name=name)
    if not program.formulas:
        raise FormulaError('there is no formula to explain; try: wengert explain "x^2" x=3')

    used = {each.text for formula in program.formulas.values() for each in formula.uses}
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
    operations = sum(max(1, sum(each.arity > 0 for each in f.postfix)) for f in formulas)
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
