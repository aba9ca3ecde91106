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
    from rich.console import RenderableType

Item = TypeVar("Item")

MOST_ROWS = 60
_REPEATED_PART = re.compile(r"\b(\w+)\.(?:\1\.){3,}")
_ASCII = str.maketrans({"∂": "d", "·": "*", "×": "x", "→": "->", "…": "...", "─": "-"})


class Printable:
    """`str` gives its tables as plain text, and rich prints them with styles."""

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __str__(self) -> str:
        from rich.console import Console

        stream, width = io.StringIO(), shutil.get_terminal_size((120, 24)).columns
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
    from rich import box
    from rich.table import Table

    hidden = len(items) - MOST_ROWS
    if hidden > 0:
        head, tail = items[: MOST_ROWS // 2], items[-MOST_ROWS // 2 :]
        gap = ["…"] + [""] * (len(headings) - 1)
        rows = [*map(row, head), gap, *map(row, tail)]
        title += f" ({MOST_ROWS} of {len(items):,} rows)"
    else:
        rows = [*map(row, items)]
    kept = [place for place in range(len(headings)) if any(cells[place] for cells in rows)]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place in kept:
        grid.add_column(line(headings[place]), overflow="fold")
    for cells in rows:  # spelt out first, since "->" is wider than "→"
        grid.add_row(*[line(encodable(_compact(cells[place]))) for place in kept])
    return stacked(line(title, "bold"), *[grid] * bool(rows))
