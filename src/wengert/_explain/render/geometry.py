"""What a layout is given, and what it gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from wengert._explain.render.shapes import Point

Size = tuple[float, float]

ARROW = 8  # the room that a route leaves for its arrowhead


class Connection(NamedTuple):
    """A link to route. Cards are numbered so that `source < target`."""

    source: int
    target: int
    label: Size | None


@dataclass(frozen=True)
class Route:
    curve: list[Point]
    tip: Point
    label: Point | None


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    centres: list[Point]
    routes: list[Route]
