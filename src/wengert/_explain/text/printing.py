"""Terminal tables. Everything in them is plain text to rich, and never markup."""

from __future__ import annotations

import io
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from wengert._explain.text.numbers import superscript

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderableType, RenderResult

Item = TypeVar("Item")

MOST_ROWS = 60
WIDTH = 80  # where no terminal tells
_REPEATED_PART = re.compile(r"\b(\w+)\.(?:\1\.){3,}")
# What a line may end after. The index of an element stays whole.
_WORD = re.compile(r"(?:\w\[[\d, ]+\]|[^ ·])+[ ·]*|[ ·]+")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹ᵀ", "-0123456789T")
_ASCII = str.maketrans(
    {"∂": "d", "·": "*", "×": "x", "→": "->", "…": "...", "─": "-", "′": "'", "⊙": "*"}
    | {"≥": ">=", "≤": "<=", "≠": "!=", "σ": "sigmoid", "π": "pi", "ψ": "digamma", "Φ": "ndtr"}
)


class Printable:
    """`str` gives its tables as plain text, and rich prints them with styles."""

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __str__(self) -> str:
        from rich.console import Console

        stream, width = io.StringIO(), shutil.get_terminal_size((WIDTH, 24)).columns
        Console(file=stream, width=width, color_system=None, force_jupyter=False).print(self)
        return encodable("\n".join(map(str.rstrip, stream.getvalue().splitlines())))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def encodable(text: str) -> str:
    """`text` as stdout can take it. A pipe on Windows, for one, takes no ∂."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = re.sub("[⁻⁰¹²³⁴-⁹ᵀ]+", lambda run: "^" + run[0].translate(_SUPERSCRIPTS), text)
        text = re.sub(r"√(\w+)", r"√(\1)", text).replace("√", "sqrt")
        return text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    return text


def line(text: str, style: str = "") -> RenderableType:
    from rich.text import Text

    if not text.isprintable():  # escape sequences would reach the terminal
        text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return Text(text, style)


def stacked(*parts: RenderableType, spaced: bool = False) -> RenderableType:
    from rich.console import Group

    return Group(*([each for part in parts for each in ("", part)][1:] if spaced else parts))


def _compact(cell: str) -> str:
    """Deep nesting would fill the table: "inner.inner.inner.inner.fc" becomes "inner⁴.fc"."""
    return _REPEATED_PART.sub(lambda run: f"{run[1]}{superscript(run[0].count('.'))}.", cell)


def table(
    title: str,
    headings: Sequence[str],
    items: Sequence[Item],
    row: Callable[[Item], Sequence[str]],
) -> RenderableType:
    """A row for each item, or for the first and last of many. Empty columns are left out."""
    hidden = len(items) - MOST_ROWS
    if hidden > 0:
        head, tail = items[: MOST_ROWS // 2], items[-MOST_ROWS // 2 :]
        gap = ["…"] + [""] * (len(headings) - 1)
        rows = [*map(row, head), gap, *map(row, tail)]
        title += f" ({MOST_ROWS} of {len(items):,} rows)"
    else:
        rows = [*map(row, items)]
    kept = [place for place in range(len(headings)) if any(cells[place] for cells in rows)]
    # Spelt out first, since "->" is wider than "→".
    columns = [[encodable(_compact(cells[place])) for cells in [headings, *rows]] for place in kept]
    return stacked(line(title, "bold"), *([_Grid(columns)] if rows else []))


class _Grid:
    """Wraps its cells between words and factors, where rich would cut a number in two."""

    def __init__(self, columns: list[list[str]]) -> None:
        self._columns = columns

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        from rich import box
        from rich.cells import cell_len
        from rich.table import Table

        words = [[_WORD.findall(cell) for cell in column] for column in self._columns]
        widths = [max(map(cell_len, column)) for column in self._columns]
        least = [
            max([1, *(cell_len(w.rstrip()) for cell in column for w in cell)]) for column in words
        ]
        for _ in range(sum(widths) + 2 * (len(widths) - 1) - options.max_width):
            roomy = [place for place, width in enumerate(widths) if width > least[place]]
            widest = max(roomy or range(len(widths)), key=widths.__getitem__)
            widths[widest] = max(1, widths[widest] - 1)

        def wrapped(cell: list[str], width: int) -> RenderableType:
            lines = [""]
            for word in cell:
                if lines[-1] and cell_len(lines[-1] + word.rstrip()) > width:
                    lines.append("")
                lines[-1] += word
            return line("\n".join(map(str.rstrip, lines)))

        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for column, width in zip(words, widths, strict=True):
            grid.add_column(wrapped(column[0], width), overflow="fold")
        for cells in list(zip(*words, strict=True))[1:]:
            grid.add_row(*map(wrapped, cells, widths))
        yield grid
