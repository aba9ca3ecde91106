"""Writes a drawing as PNG.

Graphviz paints whatever a graph's `_background` describes in its xdot language. An empty graph
with the drawing as its background thus gives the same picture as the SVG, with no further library.
"""

from __future__ import annotations

import math

from wengert._explain.pictures import graphviz
from wengert._explain.pictures.lettering import printable, width
from wengert._explain.pictures.shapes import (
    INKS,
    Curve,
    Drawing,
    Mark,
    Point,
    Polygon,
    Rectangle,
    Text,
)

SHARPNESS = 2  # pixels to a unit of the drawing
MAX_PIXELS = 30_000_000
MAX_SIDE = 30_000  # Cairo's limit is just above
_ANCHORS = {"start": -1, "middle": 0, "end": 1}


def image(drawing: Drawing) -> bytes:
    w, h = drawing.width, drawing.height
    scale = min(SHARPNESS, math.sqrt(MAX_PIXELS / (w * h)), MAX_SIDE / max(w, h))
    marks = drawing.at(0, 0).flattened()
    operations = [_operations(mark, (x, h - y)).replace('"', '\\"') for mark, (x, y) in marks]
    # Older versions of Graphviz limit the length of one quoted string.
    background = " +\n".join(f'"{operation} "' for operation in operations)
    source = (
        f"graph {{ pad=0; dpi={72 * scale:.3f}; _background={background};\n"
        f'frame [style=invis shape=box label="" width={w / 72:.3f} height={h / 72:.3f}] }}'
    )
    return graphviz.run(source, "png")


def _operations(mark: Mark, origin: Point) -> str:
    def placed(points: list[Point]) -> str:
        pairs = (f"{origin[0] + x:.1f} {origin[1] - y:.1f}" for x, y in points)
        return f"{len(points)} {' '.join(pairs)}"

    if isinstance(mark, Text):
        # DOT cannot quote a backslash that stands before a quote, so a zero-width space parts them.
        text = printable(mark.text).replace("\\", "\\\u200b")
        font = "monospace bold" if mark.bold else "monospace"
        return (
            f"F {mark.size:g} {_string(font)} c {_ink(mark.fill)} "
            f"T {origin[0] + mark.x:.1f} {origin[1] - mark.y:.1f} {_ANCHORS[mark.anchor]} "
            f"{width(text, mark.size):.1f} {_string(text)}"
        )
    if isinstance(mark, Polygon):
        return f"c {_ink(None)} C {_ink(mark.fill)} P {placed(mark.points)}"
    pen = (
        f"S {_string('dashed' if mark.dashed else 'solid')} "
        f"S {_string(f'setlinewidth({mark.weight:.1f})')} c {_ink(mark.stroke)}"
    )
    if isinstance(mark, Curve):
        return f"{pen} B {placed(mark.points)}"
    return f"{pen} C {_ink(mark.fill)} b {placed(_outline(mark))}"


def _outline(box: Rectangle) -> list[Point]:
    """A rounded rectangle as Bézier segments: a side and then a corner, four times."""
    left, top, right, bottom = box.x, box.y, box.x + box.width, box.y + box.height
    corners = [(right, top), (right, bottom), (left, bottom), (left, top)]
    headings = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    radius, handle = box.radius, box.radius * 0.448
    points = [(left + radius, top)]
    for (x, y), (dx, dy) in zip(corners, headings, strict=True):
        side_end = (x - dx * radius, y - dy * radius)
        points += [points[-1], side_end, side_end, (x - dx * handle, y - dy * handle)]
        points += [(x - dy * handle, y + dx * handle), (x - dy * radius, y + dx * radius)]
    return points


def _ink(ink: str | None) -> str:
    return _string(INKS[ink][0] if ink else "#ffffff00")


def _string(text: str) -> str:
    return f"{len(text.encode())} -{text}"
