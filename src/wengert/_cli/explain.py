"""`wengert explain`: from formulas to tables, JSON or a picture."""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from rich.console import Console, RenderableType

from wengert._cli.formulas.evaluation import build_graph, constant
from wengert._cli.formulas.program import Program, read_numbers, read_program
from wengert._cli.formulas.source import FormulaError, SourceText, read_source, shorten
from wengert._explain.graph import Graph
from wengert._explain.model import TooLarge
from wengert._explain.scalar import symbolic
from wengert._explain.scalar.symbolic import Equation
from wengert._explain.text import printing, tables

_BAD_INPUT = 2
_MOST_SHOWN = 4  # sweeps in each mode
_FILE_NAME = re.compile(r"[^=;()#]*\.(?!pi$|e$)[A-Za-z]+")


def run(arguments: argparse.Namespace) -> int:
    """Carry out the command, and return its exit status."""
    try:
        source = _formulas(arguments.formulas)
        program = read_program(source, _values(arguments.values))
        wrt = None if arguments.wrt is None else program.input_named(arguments.wrt)
        seed = None if arguments.seed is None else _seed(arguments.seed, program)
        graph = build_graph(program, source.name or shorten(" ".join(source.text.split()), 70))
        equations = _equations(graph) if arguments.symbolic else []
        if arguments.output is not None:
            _save(graph, arguments.output, mode=arguments.mode, wrt=wrt, seed=seed)
        if arguments.json:
            print(json.dumps(_as_dict(graph, equations), allow_nan=False))
        else:
            parts = (
                [] if arguments.output else [*_tables(graph, program, arguments.mode, wrt, seed)]
            )
            if equations:
                parts.append(_symbolic_table(graph, equations, wrt))
            console = Console()
            with console.capture() as captured:  # rich would hide a closed pipe from `main`
                console.print(printing.stacked(*parts, spaced=True))
            sys.stdout.write(printing.encodable(captured.get()))
    except FormulaError as error:
        _tell("error", error)
        return _BAD_INPUT
    sys.stdout.flush()
    for note in program.notes:
        _tell("note", note)
    return 0


def _tables(
    graph: Graph, program: Program, mode: str, wrt: str | None, seed: list[float] | None
) -> Iterator[RenderableType]:
    yield tables.evaluation(graph)
    if not graph.edges:
        return
    yield tables.local_derivatives(graph)
    inputs = [wrt] if wrt else [*program.inputs]
    outputs = [*program.outputs]
    if mode != "reverse":
        yield from map(graph.forward, inputs[:_MOST_SHOWN])
        if len(inputs) > _MOST_SHOWN:
            yield printing.line("--wrt INPUT shows the forward sweep of another input.")
    if mode != "forward" and seed is not None:
        yield graph.reverse(seed)
    elif mode != "forward":
        yield from (graph.reverse(output=name) for name in outputs[:_MOST_SHOWN])
        if len(outputs) > _MOST_SHOWN:
            yield printing.line("--seed with a single 1 shows the reverse sweep of another output.")
    if mode == "both":
        for output in outputs[:_MOST_SHOWN]:
            yield from (graph.paths(name, output) for name in inputs[:_MOST_SHOWN])
    yield graph.jacobian(seed)


def _equations(graph: Graph) -> list[Equation]:
    try:
        return symbolic.equations(graph)
    except (ImportError, NotImplementedError, TooLarge) as error:
        raise FormulaError(str(error)) from None


def _symbolic_table(graph: Graph, equations: list[Equation], wrt: str | None) -> RenderableType:
    from wengert._explain.text.equations import lines

    rows = lines([each for each in equations if wrt in (None, each[1])], graph)
    return printing.table("Whole derivatives", ["derivative", "formula"], rows, list)


def _as_dict(graph: Graph, equations: list[Equation]) -> dict[str, Any]:
    found = graph.to_dict()
    for output, name, expression in equations:
        found.setdefault("symbolic", {}).setdefault(output, {})[name] = str(expression)
    return found


def _tell(kind: str, message: FormulaError) -> None:
    print(f"{kind}: {message.render(sys.stderr.encoding or 'utf-8')}", file=sys.stderr)


def _formulas(word: str) -> SourceText:
    try:
        if word == "-":
            return read_source(sys.stdin.buffer, "standard input")
        if (os.path.exists(word) and not os.path.isdir(word)) or _FILE_NAME.fullmatch(word):
            with open(word, "rb") as file:
                return read_source(file, word)
    except OSError as error:
        raise FormulaError(f"cannot read {shorten(word, 200)}: {error.strerror}") from None
    return SourceText(word)


def _values(words: list[str]) -> SourceText:
    """Each word is a statement of its own, unless the shell split `a = 2` into three."""
    text = ""
    for word in words:
        joined = not text or text.endswith(("=", "＝")) or word.startswith(("=", "＝"))
        text += (" " if joined else "; ") + word
    return SourceText(text.lstrip())


def _seed(text: str, program: Program) -> list[float]:
    seed = [constant(postfix) for postfix in read_numbers(text)]
    if len(seed) != len(program.outputs):
        advice = "; a decimal takes a point" if len(seed) > len(program.outputs) else ""
        raise FormulaError(
            f"--seed needs one number for each output ({', '.join(program.outputs)}), "
            f"but has {len(seed)}{advice}"
        )
    return seed


def _save(graph: Graph, path: str, **options: object) -> None:
    holds_everything = path.lower().endswith(".json")
    try:
        graph.save(path, **({} if holds_everything else options))
    except OSError as error:
        raise FormulaError(f"cannot write {path}: {error.strerror}") from None
    except (ImportError, ValueError) as error:
        raise FormulaError(str(error)) from None
