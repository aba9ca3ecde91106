"""What a picture is made of, whichever format it is written in. The y axis points down."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

Point = tuple[float, float]

# Each ink in a light and a dark theme. Blue against orange survives every kind of colour
# blindness, and no meaning rests on an ink alone.
INKS = {
    "paper": ("#fbfbf9", "#12151b"),
    "card": ("#ffffff", "#1c212b"),
    "tint": ("#eef0f4", "#2a3140"),
    "rule": ("#d5d9e0", "#394252"),
    "line": ("#7d8696", "#7f8a9e"),
    "muted": ("#5b6472", "#a3adbd"),
    "text": ("#1a1f29", "#eceff4"),
    "forward": ("#0b62b8", "#72b7ff"),
    "forward-tint": ("#e6f1fc", "#182f4a"),
    "reverse": ("#a84a00", "#ffb066"),
    "reverse-tint": ("#fdf0e1", "#3d2a17"),
    "alarm": ("#b0125b", "#ff8fbd"),
    "alarm-tint": ("#fde9f1", "#451c2e"),
}


@dataclass(frozen=True)
class Rectangle:
    x: float
    y: float
    width: float
    height: float
    radius: float = 0
    fill: str | None = None
    stroke: str | None = None
    weight: float = 1
    dashed: bool = False
    role: str = ""  # a class by which the page finds it


@dataclass(frozen=True)
class Curve:
    """A first point, and then three points for each cubic Bézier segment."""

    points: list[Point]
    stroke: str
    weight: float = 1
    dashed: bool = False
    role: str = ""


@dataclass(frozen=True)
class Polygon:
    points: list[Point]
    fill: str
    role: str = ""


@dataclass(frozen=True)
class Text:
    """One line, whose baseline is at `y`."""

    x: float
    y: float
    text: str
    size: float = 12
    fill: str = "text"
    bold: bool = False
    anchor: Literal["start", "middle", "end"] = "start"
    role: str = ""


@dataclass
class Group:
    """Shapes that belong together, placed relative to `origin`."""

    shapes: list[Shape] = field(default_factory=list)
    origin: Point = (0, 0)
    role: str = ""
    key: int | None = None  # which card, link or layer it shows
    tooltip: str = ""

    def flattened(self, x: float = 0, y: float = 0) -> Iterator[tuple[Mark, Point]]:
        """Each mark in drawing order, with the origin that it is relative to."""
        x, y = x + self.origin[0], y + self.origin[1]
        for shape in self.shapes:
            if isinstance(shape, Group):
                yield from shape.flattened(x, y)
            else:
                yield shape, (x, y)


Mark = Rectangle | Curve | Polygon | Text
Shape = Mark | Group


@dataclass
class Drawing:
    shapes: list[Shape]
    width: float
    height: float

    def at(self, x: float, y: float) -> Group:
        return Group(self.shapes, (x, y))


def polyline(points: list[Point]) -> list[Point]:
    """Straight segments through `points`, in the form that `Curve` takes."""
    return [point for point in points for _ in range(3)][1:-1]


def arrowhead(tail: Point, tip: Point, length: float) -> list[Point]:
    """A triangle at `tip` that points away from `tail`."""
    angle = math.atan2(tip[1] - tail[1], tip[0] - tail[0])
    corners = [
        (tip[0] - length * math.cos(angle + turn), tip[1] - length * math.sin(angle + turn))
        for turn in (-0.42, 0.42)
    ]
    return [tip, *corners]
