"""Writes a drawing as PNG.

Graphviz paints whatever a graph's `_background` describes in its xdot language. A graph with the
drawing's shapes as its background, and a pinned node for each text, thus gives the same picture as
the SVG, with no further library. Text in the background itself crashes some builds of Graphviz.
"""

from __future__ import annotations

import math

from wengert._explain.render import graphviz
from wengert._explain.render.lettering import printable
from wengert._explain.render.shapes import INKS, Curve, Drawing, Point, Polygon, Rectangle, Text

SHARPNESS = 2  # pixels to a unit of the drawing
MAX_PIXELS = 30_000_000
MAX_SIDE = 30_000  # Cairo's limit is just above
_BASELINE_TO_MIDDLE = 0.33  # in font sizes


def image(drawing: Drawing) -> bytes:
    w, h = drawing.width, drawing.height
    scale = min(SHARPNESS, math.sqrt(MAX_PIXELS / (w * h)), MAX_SIDE / max(w, h))
    marks = [(mark, (x, h - y)) for mark, (x, y) in drawing.at(0, 0).flattened()]
    shapes = [_operations(mark, origin) for mark, origin in marks if not isinstance(mark, Text)]
    # An empty label crashes Graphviz.
    texts = [_label(mark, at, w) for mark, at in marks if isinstance(mark, Text) and mark.text]
    # Older versions of Graphviz limit the length of one quoted string.
    background = " +\n".join(f'"{shape} "' for shape in shapes)
    nodes = "\n".join(f"{number} [{text}]" for number, text in enumerate(texts))
    source = (
        f"graph {{ pad=0; dpi={72 * scale:.3f}; _background={background};\n"
        f"node [shape=none margin=0 height=0]\n{nodes}\n"
        f'frame [style=invis shape=box label="" pos="{w / 2},{h / 2}" '
        f"width={w / 72:.3f} height={h / 72:.3f}] }}"
    )
    return graphviz.run(source, "png", placed=True)


def _label(mark: Text, origin: Point, page_width: float) -> str:
    """A node that reaches from the text's anchor to the edge of the page."""
    x = origin[0] + mark.x
    left, right, justified = {
        "start": (x, page_width, "\\l"),
        "middle": (x, x, ""),
        "end": (0, x, "\\r"),
    }[mark.anchor]
    y = origin[1] - mark.y + mark.size * _BASELINE_TO_MIDDLE
    text = printable(mark.text).replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"')
    return (
        f'label="{text}{justified}" pos="{(left + right) / 2:.1f},{y:.1f}" '
        f"width={(right - left) / 72:.3f} fontsize={mark.size:g} "
        f'fontname="monospace{" bold" * mark.bold}" fontcolor="{INKS[mark.fill][0]}"'
    )


def _operations(mark: Curve | Polygon | Rectangle, origin: Point) -> str:
    def placed(points: list[Point]) -> str:
        pairs = (f"{origin[0] + x:.1f} {origin[1] - y:.1f}" for x, y in points)
        return f"{len(points)} {' '.join(pairs)}"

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
