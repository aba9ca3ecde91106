"""The command line's options and help."""

import argparse
import re
import textwrap
from typing import NoReturn

from wengert._cli.formulas.functions import ARITY

_WITH_VALUE = ("--mode", "--wrt", "--seed", "--output", "-o")
# Word processors turn hyphens into dashes, and two hyphens into one dash.
_OPTION = re.compile(r"[-‐‑–—−]{1,2}(mode|wrt|seed|output|json|symbolic|help|o|h)(=.*)?", re.DOTALL)

_EXAMPLES = """\
examples:
  wengert explain "c = a+b; d = b+1; e = c*d" a=2 b=3
  wengert explain "x^2 * sin(x)" x=-1.5 --mode forward
  wengert explain "y1 = a*b; y2 = a+b" a=2 b=3 --seed 1,-1
  wengert explain "(a+b)(b+1)" a=2 b=3 --symbolic
  wengert explain formulas.txt -o graph.html

functions:
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse(words: list[str], version: str) -> argparse.Namespace:
    """Like argparse, this ends with SystemExit after the help or a usage error."""
    parser = _Parser(
        prog="wengert", description="Automatic differentiation with PyTorch's API, on NumPy."
    )
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    _describe_explain(command("explain", "show how a formula is differentiated, step by step"))
    run = command("run", "run a PyTorch script unchanged, with `torch` meaning wengert")
    run.add_argument("--compile", action="store_true", help="run its training loops as native code")
    run.add_argument("script", help="a Python file")
    run.add_argument("arguments", nargs="*", default=[], help="passed to the script")
    command(
        "demo", "differentiate a small expression, then train a digit classifier in native code"
    )

    if words[:1] == ["explain"]:
        return parser.parse_args(["explain", *_options_first(words[1:])])
    if words[:1] == ["run"]:  # argparse must not see the script's own options
        end = 2
        while words[end - 1 : end] == ["--compile"]:
            end += 1
        arguments = parser.parse_args(words[:end])
        arguments.arguments = words[end:]
        return arguments
    return parser.parse_args(words or ["--help"])


def _describe_explain(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _EXAMPLES + textwrap.indent(textwrap.fill(" ".join(ARITY), 76), "  ")
    add = parser.add_argument
    add("formulas", help="formulas with ; between them, a file of them, or - for standard input")
    add("values", nargs="*", default=[], metavar="name=value", help="the value of each input")
    add("--mode", choices=("forward", "reverse", "both"), default="both", help="which sweeps")
    add("--wrt", metavar="INPUT", help="show the forward sweep and the paths of this input only")
    add("--seed", metavar="1,0", help="start one reverse sweep with a weight for each output")
    add("--symbolic", action="store_true", help="add each whole derivative as a formula (SymPy)")
    add("-o", "--output", metavar="FILE", help="write a .html, .svg, .png, .dot or .json file")
    add("--json", action="store_true", help="print one JSON object instead of tables")


def _options_first(words: list[str]) -> list[str]:
    """Sort the words, so that argparse does not take `-x^2` or `-1,1` for an option."""
    options: list[str] = []
    others: list[str] = []
    rest = iter(words)
    for word in rest:
        if match := _OPTION.fullmatch(word):
            word = "-" * min(len(match[1]), 2) + match[1] + (match[2] or "")
        if word == "--":
            others += rest
        elif word in _WITH_VALUE and (value := next(rest, None)) is not None:
            options.append(f"{word}={value}")
        elif match or re.match("--[a-z][a-z]", word):
            options.append(word)
        else:
            others.append(word)
    return [*options, "--", *others] if others else options
