"""The still picture: the top view, with a legend, the sums at its forks and the layers' chart."""

from __future__ import annotations

import textwrap

from wengert._explain.render.chart import Chart
from wengert._explain.render.diagram import MARGIN, Diagram, pointer
from wengert._explain.render.lettering import shortened, width
from wengert._explain.render.scene import Scene
from wengert._explain.render.shapes import Drawing, Rectangle, Shape, Text
from wengert._explain.text.numbers import counted

MAX_SUMS = 3  # of each sweep
_PAD = 12
_LEFT = _PAD + MARGIN


def poster(scene: Scene) -> Drawing:
    graph = Diagram(scene, scene.top).drawing()
    shapes: list[Shape] = [graph.at(_PAD, 42)]
    right, bottom = _PAD + graph.width, 42 + graph.height
    if scene.layers.layers:
        chart = Chart(scene.layers).drawing()
        beside = graph.height > graph.width * 0.6
        x, y = (right + 24, 42 + MARGIN) if beside else (_LEFT, bottom + 10)
        shapes.append(chart.at(x, y))
        right, bottom = max(right, x + chart.width + MARGIN), max(bottom, y + chart.height + 8)
    columns = max(72, int((right - _LEFT - 30) / width("0", 12)))
    title = shortened(scene.graph.title, columns * 3 // 4)
    shapes.append(Text(_LEFT, 32, title, 15, bold=True))
    right = max(right, _LEFT + width(title, 15))
    for ink, heading, text in _footnotes(scene):
        if heading:
            bottom += 6
            if ink in ("forward", "reverse"):
                shapes.append(pointer(ink, _LEFT, bottom + 14))
        for line in textwrap.wrap(shortened(text, 4 * columns), columns):
            bottom += 18
            shapes.append(Text(_LEFT + 14, bottom, line, 12, ink if heading else "text"))
            right = max(right, _LEFT + 14 + width(line, 12) + MARGIN)
    w, h = round(right + _PAD), round(bottom + 20)
    return Drawing([Rectangle(0, 0, w, h, 0, "paper"), *shapes], w, h)


def _footnotes(scene: Scene) -> list[tuple[str, bool, str]]:
    """Each line's ink, whether it is a heading, and its text."""
    lines: list[tuple[str, bool, str]] = []
    plain = [card.face for card in scene.top.cards if card.face and not card.box]
    for sweep in scene.sweeps:
        lines.append((sweep.phase, True, sweep.heading))
        if scene.graph.is_scalar:
            steps = [sweep.derivatives.step(node) for node in plain]
            forks = [step for step in steps if len(step.terms) > 1]
            # The sums that end a sweep are its results.
            ending = forks[-MAX_SUMS:] if sweep.phase == "forward" else forks[:MAX_SUMS][::-1]
            lines += [(sweep.phase, False, step._equation()) for step in ending]
    if scene.graph.anomaly:
        first, *others = scene.graph.anomaly.message.splitlines()
        lines += [("alarm", True, first), *[("alarm", False, line) for line in others]]
    if any(scene.label(scene.top, link) for link in scene.top.links):
        lines.append(("muted", True, "Each arrow is labelled with its local derivative."))
    if boxes := sum(bool(card.box) for card in scene.top.cards):
        total = counted(len(scene.graph.nodes), "node")
        piles = counted(boxes, "pile")
        lines.append(("muted", True, f"{total} in all; {piles} of them shown by their last node."))
    return lines + [("muted", True, note) for note in scene.graph.notes]
