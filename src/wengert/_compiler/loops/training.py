"""Which loops train: those on the stack at a reverse sweep or an optimizer's step."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable
from types import CodeType, FrameType

from wengert._compiler.loops.loop import Loop
from wengert._core.node import Edge
from wengert._core.state import process, thread
from wengert._core.sweep import shape_of

_START_DIRECTORY = os.path.join(os.getcwd(), "")
# By the id of their code, which is slow to hash. It is kept here so that the id stays its own.
_loops: dict[int, tuple[CodeType, list[Loop]]] = {}


def watch(code: CodeType) -> None:
    """From now on, tell the loops among the constants of `code` of their training events."""
    if loops := [each for each in code.co_consts if type(each) is Loop]:
        _loops[id(code)] = code, sorted(loops, key=lambda loop: -loop.line)
        process.on_training = _note_event


def training_loops() -> list[Loop]:
    found = [loop for _, loops in _loops.values() for loop in loops if loop.has_own_events]
    return sorted(found, key=lambda loop: (loop.file, loop.line))


def summary(loops: Iterable[Loop], here: str = "") -> str:
    """A line for each loop, and below it the reasons. Lines of the file `here` go by number."""

    def place(loop: Loop) -> str:
        if loop.file == here:
            return f"line {loop.line}"
        return f"{loop.file.removeprefix(_START_DIRECTORY)}:{loop.line}"

    lines = []
    for loop in loops:
        replays, reasons = 0, [loop.obstacle or "it is too short to pay for compiling"]
        if loop.step is not None:
            report = loop.step.report()
            replays, reasons = report.replays, list(report.reasons)
        elif (outer := loop.covering_loop()) is not None:
            lines.append(f"wengert: {place(loop)}: counted as part of the loop at {place(outer)}")
            continue
        share = f"{replays:,} of {loop.iterations:,} iterations ran natively"
        lines.append(f"wengert: {place(loop)}: {share}")
        lines += [f"  {reason}" for reason in reasons]
    return "\n".join(lines) or "wengert: no training loop was found, so none was compiled"


def _note_event(edges: Iterable[Edge]) -> None:
    if thread.recorder is not None:
        return
    around: list[Loop] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if code is Loop.run.__code__:  # the choice has been made
            return
        if id(code) in _loops:
            line = frame.f_lineno
            around += [loop for loop in _loops[id(code)][1] if line in loop.body_lines]
        frame = frame.f_back
    if around:
        innermost, *outers = dict.fromkeys(around)  # a recursive function repeats its loops
        innermost.note_event(outers, sum(math.prod(shape_of(edge)) for edge in edges))
