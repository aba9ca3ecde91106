"""Writes the top view in Graphviz's DOT language, for people who want to restyle it."""

from __future__ import annotations

from html import escape

from wengert._explain.render.lettering import printable
from wengert._explain.render.scene import Scene
from wengert._explain.render.shapes import INKS
from wengert._explain.render.views import Card

_MARKS = {"value": "", "forward": "▶ ", "reverse": "◀ "}


def source(scene: Scene) -> str:
    view = scene.top
    lines = [
        f"graph [rankdir={'LR' if scene.graph.is_scalar else 'TB'} fontname=monospace labelloc=t "
        f"label=<{_text(scene.graph.title)}>]",
        f'node [shape=box style=rounded fontname=monospace fontsize=12 color="{_ink("line")}"]',
        f'edge [fontname=monospace fontsize=11 color="{_ink("line")}"]',
        *(f"n{key} [{_card(scene, card)}]" for key, card in enumerate(view.cards)),
    ]
    for link in view.links:
        label = scene.label(view, link)
        text = f"{link.edges[0].symbol} = {label}" if link.edges[0].is_scalar else label
        attributes = f" [label=<{_text(text)}>]" if label else ""
        lines.append(f"n{link.source} -> n{link.target}{attributes}")
    return "digraph wengert {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _card(scene: Scene, card: Card) -> str:
    wording = scene.wording(card)
    rows = [f'<td colspan="2"><b>{_text(wording.title)}</b> {_text(wording.subtitle)}</td>']
    for role, (row, *_) in wording.rows.items():
        ink = "text" if role == "value" else role
        rows.append(_cell(_MARKS[role] + row.name, ink, "left") + _cell(row.number, ink, "right"))
    if wording.trouble:
        rows.append(_cell(wording.trouble, "alarm", "left"))
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'label=<<table border="0">{table}</table>>' + (" peripheries=2" if card.box else "")


def _cell(text: str, ink: str, side: str) -> str:
    return f'<td align="{side}"><font color="{_ink(ink)}">{_text(text)}</font></td>'


def _ink(name: str) -> str:
    return INKS[name][0]


def _text(text: str) -> str:
    # Graphviz rejects an empty element, and expands \N and its kin even in these labels.
    return escape(printable(text) or " ").replace("\\", "\\\\")
