"""Writes a drawing as SVG."""

from __future__ import annotations

from html import escape

from wengert._explain.render.lettering import printable
from wengert._explain.render.shapes import (
    INKS,
    Curve,
    Drawing,
    Group,
    Point,
    Polygon,
    Rectangle,
    Shape,
)

FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


def document(drawing: Drawing, title: str) -> str:
    """A file that follows the reader's theme, and is light in programs that know no CSS."""
    width, height = f"{drawing.width:.0f}", f"{drawing.height:.0f}"
    dark = ink_rules({ink: colours[1] for ink, colours in INKS.items()})
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="wengert" role="img" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}" font-family="{FONTS}">\n'
        f"<title>{as_text(title)}</title>\n"
        f"<style>@media (prefers-color-scheme: dark) {{{dark}}}</style>\n"
        f"{markup(drawing)}\n</svg>\n"
    )


def markup(drawing: Drawing) -> str:
    """The elements that go inside an `<svg>`."""
    return "".join(map(_element, drawing.shapes))


def ink_rules(colours: dict[str, str]) -> str:
    """CSS that gives each ink a colour."""
    return "".join(
        f".wengert .f-{ink}{{fill:{colour}}}.wengert .s-{ink}{{stroke:{colour}}}"
        for ink, colour in colours.items()
    )


def as_text(text: str) -> str:
    return escape(printable(text))


def _element(shape: Shape) -> str:
    if isinstance(shape, Group):
        attributes = f' class="{shape.role}"' if shape.role else ""
        if shape.key is not None:
            attributes += f' data-key="{shape.key}"'
        if shape.origin != (0, 0):
            attributes += f' transform="translate({_points([shape.origin])})"'
        tooltip = f"<title>{as_text(shape.tooltip)}</title>" if shape.tooltip else ""
        return f"<g{attributes}>{tooltip}{''.join(map(_element, shape.shapes))}</g>"
    if isinstance(shape, Rectangle):
        return (
            f'<rect x="{_number(shape.x)}" y="{_number(shape.y)}" width="{_number(shape.width)}" '
            f'height="{_number(shape.height)}" rx="{_number(shape.radius)}" '
            f"{_paint(shape.role, shape.fill, shape.stroke)}{_pen(shape)}/>"
        )
    if isinstance(shape, Curve):
        route = f"M{_points(shape.points[:1])}C{_points(shape.points[1:])}"
        return f'<path d="{route}" {_paint(shape.role, None, shape.stroke)}{_pen(shape)}/>'
    if isinstance(shape, Polygon):
        return f'<polygon points="{_points(shape.points)}" {_paint(shape.role, shape.fill)}/>'
    weight = ' font-weight="bold"' if shape.bold else ""
    anchor = f' text-anchor="{shape.anchor}"' if shape.anchor != "start" else ""
    return (
        f'<text x="{_number(shape.x)}" y="{_number(shape.y)}" font-size="{shape.size:g}"{weight}'
        f"{anchor} {_paint(shape.role, shape.fill)}>{as_text(shape.text)}</text>"
    )


def _paint(role: str, fill: str | None, stroke: str | None = None) -> str:
    classes = " ".join(filter(None, [role, fill and f"f-{fill}", stroke and f"s-{stroke}"]))
    paint = f'class="{classes}" fill="{INKS[fill][0] if fill else "none"}"'
    return f'{paint} stroke="{INKS[stroke][0]}"' if stroke else paint


def _pen(shape: Rectangle | Curve) -> str:
    weight = f' stroke-width="{_number(shape.weight)}"' if shape.weight != 1 else ""
    return weight + (' stroke-dasharray="4 3"' if shape.dashed else "")


def _number(number: float) -> str:
    return f"{number:.1f}".removesuffix(".0")


def _points(points: list[Point]) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)
