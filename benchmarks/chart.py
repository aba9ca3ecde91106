"""Draws each contender's time per step as a multiple of the workload's quickest."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

# Told apart by shape as well as by colour.
_MARKS = {
    "compiled": ("wengert, compiled", "o", "#0072b2"),
    "eager": ("wengert, eager", "s", "#56b4e9"),
    "JAX": ("JAX", "^", "#009e73"),
    "PyTorch": ("PyTorch, eager", "x", "#d55e00"),
    "torch.compile": ("torch.compile", "+", "#cc79a7"),
}


def draw(table: dict[str, dict[str, dict[str, float]]], contenders: list[str], path: Path) -> None:
    figure = Figure(figsize=(8, 1.4 + 0.3 * len(table)), layout="constrained")
    axes = figure.subplots()
    for who in contenders:
        rows = {place: row for place, row in enumerate(table.values()) if who in row}
        times = [row[who]["step"] / min(x["step"] for x in row.values()) for row in rows.values()]
        label, marker, colour = _MARKS[who]
        axes.scatter(times, list(rows), marker=marker, color=colour, label=label, zorder=2)
    axes.set(xscale="log", xlabel="Time per step, as a multiple of the quickest (less is better)")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.set_yticks(range(len(table)), list(table))
    axes.invert_yaxis()
    axes.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=len(contenders), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wengert"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
