"""Draws the gradient's norm at each layer, as bars on a logarithmic scale."""

from __future__ import annotations

import math
import textwrap

from wengert._explain.render.layers import FACTOR, Layer, Layers
from wengert._explain.render.lettering import shortened, shortened_path
from wengert._explain.render.shapes import (
    Curve,
    Drawing,
    Group,
    Polygon,
    Rectangle,
    Shape,
    Text,
    polyline,
)
from wengert._explain.text.numbers import show_briefly

WIDTH = 370
MAX_BARS = 100
_LEFT, _RIGHT = 124, 300  # of the bars; names stand before them, and norms after
_LINE = 17


class Chart:
    """`layers` are those that have a bar, in the order of the bars' keys."""

    def __init__(self, series: Layers) -> None:
        self._series = series
        self.layers = _sampled(series.layers)
        sizes = [size for layer in self.layers for size in (layer.gradient, layer.weights)]
        powers = [math.log10(size) for size in sizes if size and math.isfinite(size)] or [0]
        self._low, self._high = math.floor(min(powers) - 0.3), math.ceil(max(powers))

    def drawing(self) -> Drawing:
        trouble, sentence = self._series.verdict()
        lines = textwrap.wrap(f"{shortened(sentence, 200)} {self._series.seed}".strip(), 51)
        heading = trouble or "● no vanishing, exploding or NaN gradient"
        shapes: list[Shape] = [Text(0, 13, heading, 13, "alarm" if trouble else "text", bold=True)]
        shapes += [Text(0, 32 + row * 16, line, 12, "muted") for row, line in enumerate(lines)]
        top = 50 + 16 * len(lines)
        pitch = min(_LINE + 3, 350 / len(self.layers))
        bottom = top + pitch * len(self.layers)
        shapes += self._axis(top, bottom)
        # Names are spread evenly, so that the first and the last layer have theirs.
        last = len(self.layers) - 1
        gaps = max(1, last // math.ceil(_LINE / pitch))
        named = {round(last * gap / gaps) for gap in range(gaps + 1)}
        for key, layer in enumerate(self.layers):
            bar = self._bar(layer, pitch, key in named)
            tooltip = f"{layer.name}: {layer.gradient:.3g} {layer.trouble}".strip()
            shapes.append(Group(bar, (0, top + key * pitch), "layer", key, tooltip))
        shapes += self._limits(top, bottom)
        shapes += self._legend(bottom + 34)
        return Drawing(shapes, WIDTH, bottom + 40)

    def _x(self, size: float) -> float:
        if not size:
            return _LEFT
        return _LEFT + (_RIGHT - _LEFT) * (math.log10(size) - self._low) / (self._high - self._low)

    def _axis(self, top: float, bottom: float) -> list[Shape]:
        shapes: list[Shape] = []
        for power in range(self._high, self._low - 1, -math.ceil((self._high - self._low) / 3)):
            x = _LEFT + (_RIGHT - _LEFT) * (power - self._low) / (self._high - self._low)
            label = f"{10.0**power:g}" if abs(power) < 3 else f"1e{power}"
            shapes.append(Curve(polyline([(x, top - 3), (x, bottom + 3)]), "rule"))
            shapes.append(Text(x, top - 8, label, 12, "muted", anchor="middle"))
        return shapes

    def _bar(self, layer: Layer, pitch: float, named: bool) -> list[Shape]:
        middle, thickness = pitch / 2, min(11, pitch * 0.72)
        ink = "alarm" if layer.trouble else "reverse"
        shapes: list[Shape] = [Rectangle(0, 0, WIDTH, pitch, role="column")]
        if math.isfinite(layer.gradient):
            length = max(1, self._x(layer.gradient) - _LEFT)
            shapes.append(Rectangle(_LEFT, middle - thickness / 2, length, thickness, 1, ink))
        else:
            across = polyline([(_LEFT, middle), (_RIGHT, middle)])
            shapes.append(Curve(across, ink, thickness, dashed=True))
        if layer.weights is not None and math.isfinite(layer.weights):
            shapes.append(_diamond(self._x(layer.weights), middle, max(2.5, thickness * 0.42)))
        if named:
            name = shortened_path(layer.in_prose, 16)
            number = layer.trouble[:1] + show_briefly(layer.gradient)
            shapes.append(Text(_LEFT - 8, middle + 4, name, 12, anchor="end"))
            fill = "alarm" if layer.trouble else "muted"
            shapes.append(Text(WIDTH, middle + 4, number, 12, fill, anchor="end"))
        return shapes

    def _limits(self, top: float, bottom: float) -> list[Shape]:
        shapes: list[Shape] = []
        reference = self._series.reference
        for factor, label in ((1 / FACTOR, "← vanishing"), (FACTOR, "exploding →")):
            if reference and _LEFT < (x := self._x(reference.gradient * factor)) < _RIGHT:
                shapes.append(Curve(polyline([(x, top), (x, bottom + 16)]), "text", dashed=True))
                if factor < 1:
                    shapes.append(Text(x - 5, bottom + 15, label, 12, anchor="end"))
                else:
                    shapes.append(Text(min(x + 5, WIDTH - 80), bottom + 15, label, 12))
        return shapes

    def _legend(self, y: float) -> list[Shape]:
        shapes: list[Shape] = [
            Rectangle(0, y - 8, 16, 8, 1, "reverse"),
            Text(22, y, "gradient norm at its output", 12, "muted"),
        ]
        if any(layer.weights is not None for layer in self.layers):
            shapes += [_diamond(250, y - 4, 4.5), Text(260, y, "of its weights", 12, "muted")]
        return shapes


def _diamond(x: float, y: float, radius: float) -> Polygon:
    return Polygon([(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)], "text")


def _sampled(layers: list[Layer]) -> list[Layer]:
    """At most `MAX_BARS` layers. Of neighbours that share a bar, one in trouble gets it."""
    size = math.ceil(len(layers) / MAX_BARS)
    shares = [layers[start : start + size] for start in range(0, len(layers), size)]
    return [
        max(share, key=lambda layer: (not math.isfinite(layer.gradient), bool(layer.trouble)))
        for share in shares
    ]
