"""Runs the examples in README.md and docs/, and compares what they print with what is shown.

A page's blocks run in order, in one namespace and an empty directory:

- `python` blocks are executed. In `print(...)  # text`, the comment is what that line prints.
  Code that is not meant to run is fenced as `py`.
- In `console` blocks, each `$ wengert ...` is run and must print the lines below it. In `sh`
  blocks, each `wengert explain ...` must succeed.
- A `text` block right after a `python` block is that block's whole output.
- A block with `file=NAME` after its language is written to that file instead.

In any shown output, `...` stands for any text.
"""

import builtins
import contextlib
import io
import re
import shlex
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from wengert._cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^( *)```(\w*)(?: file=(\S+))?[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PROMISE = re.compile(r"\s*print\(.*?\)  # (.*)")


class Block(NamedTuple):
    language: str
    file: str | None
    text: str
    line: int
    output: str | None


def blocks_of(page):
    found = list(FENCED.finditer(page))
    for match, after in zip(found, [*found[1:], None], strict=False):
        adjacent = after and not page[match.end() : after.start()].strip()
        output = (
            textwrap.dedent(after[4]) if adjacent and after[2] == "text" and not after[3] else None
        )
        line = page.count("\n", 0, match.start()) + 1
        yield Block(match[2], match[3], textwrap.dedent(match[4]), line, output)


def check_shown(printed, shown, place):
    printed, shown = (
        re.sub(r" +$", "", s, flags=re.MULTILINE).strip("\n") for s in (printed, shown)
    )
    pattern = ".*".join(
        map(re.escape, re.sub(r"^ +\.\.\.$", "...", shown, flags=re.M).split("..."))
    )
    if not re.fullmatch(pattern, printed, re.DOTALL):
        assert printed == shown, place


def run_python(block, namespace, place):
    # A real file, since `explain` and the error messages quote source lines.
    source = Path(f"example_{block.line}.py").resolve()
    source.write_text(block.text, "utf-8")
    whole, by_line = io.StringIO(), defaultdict(io.StringIO)

    def noting_print(*values, **options):
        builtins.print(*values, **options)
        caller = sys._getframe(1)
        if caller.f_code.co_filename == str(source):
            builtins.print(*values, **options | {"file": by_line[caller.f_lineno]})

    promises = {
        number: promise[1]
        for number, line in enumerate(block.text.splitlines(), 1)
        if (promise := PROMISE.fullmatch(line))
    }
    namespace["print"] = noting_print if promises else builtins.print
    with contextlib.redirect_stdout(whole):
        exec(compile(block.text, str(source), "exec"), namespace)
    for number, shown in promises.items():
        check_shown(by_line[number].getvalue(), shown, f"{place}, its line {number}")
    if block.output is not None:
        check_shown(whole.getvalue(), block.output, place)


def run_command(command):
    """The exit status of `wengert ...`, and all that it printed."""
    program, *arguments = shlex.split(command, comments=True)
    assert program == "wengert"
    if arguments[:1] == ["run"]:  # it takes over the process
        done = subprocess.run(
            [sys.executable, "-m", "wengert", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        return done.returncode, done.stdout
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        return main(arguments), printed.getvalue()


def run_page(page, name):
    namespace = {"__name__": "__main__"}
    for block in blocks_of(page):
        place = f"the block at {name}:{block.line}"
        if block.file:
            Path(block.file).write_text(block.text, "utf-8")
        elif block.language == "python":
            run_python(block, namespace, place)
        elif block.language == "console":
            for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                check_shown(run_command(command)[1], shown, place)
        elif block.language == "sh":
            for command in re.findall(r"^(?:\S*/)?(wengert explain .*)", block.text, re.MULTILINE):
                status, printed = run_command(command)
                assert status == 0, f"{place}: {printed}"


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_they_say(page):
    run_page(page.read_text("utf-8"), page.name)


@pytest.mark.parametrize(
    ("page", "right", "wrong"),
    [
        ("```python\nx = 2\n```\ntext\n```python\nprint(1)\nprint(x)  # {}\n```", "2", "1"),
        ("```python\nif {}:\n    print(1)  # 1\n```", "True", "False"),
        ("```python\nprint(0.1234)  # {}\n```", "0.12...", "0.13..."),
        ("```python\nprint(1)\nprint(2)\n```\n\n```text\n{}\n```", "1\n2", "1"),
        ("1. Step\n\n   ```python\n   print(3)  # {}\n   ```", "3", "4"),
        (
            "```text file=a\n5\n```\n"
            "```python\nimport pathlib\nprint(pathlib.Path('a').read_text())  # {}\n```",
            "5",
            "6",
        ),
        ("```console\n$ wengert --version\n{}\n```", "wengert ...", "torch ..."),
    ],
)
def test_a_wrong_example_is_caught(page, right, wrong):
    run_page(page.format(right), "page")
    with pytest.raises(AssertionError):
        run_page(page.format(wrong), "page")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`.*?`", "", FENCED.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_code_that_contributing_quotes_is_in_the_source():
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    quotes = re.findall(r"^```\w+ from=(\S+)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert len(quotes) == page.count("```") // 2 > 0
    for path, code in quotes:
        assert code in (ROOT / path).read_text("utf-8"), path
