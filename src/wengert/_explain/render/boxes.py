"""Sorts a graph's nodes into nested boxes: calls of modules and of `scan` and its kin, loops, and
parts of long stretches.

A box holds consecutive steps, so closing any choice of boxes leaves a graph with no cycle.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from wengert._explain.capture.user_calls import ControlCall
from wengert._explain.model import Node
from wengert._explain.render.repeats import find_repeats

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

MAX_STEPS = 24  # directly in one box
MAX_ITERATIONS = 10
MAX_LEAVES = 12


@dataclass(eq=False)
class Box:
    kind: Literal["graph", "module", "call", "loop", "iteration", "part", "leaves"]
    title: str
    subtitle: str = ""
    steps: list[Item] = field(default_factory=list)
    leaves: list[Item] = field(default_factory=list)  # the inputs that only this box reads
    parent: Box | None = None
    level: int = 0
    pattern: int = 0  # equal for boxes that do the same thing
    numbered: bool = False  # an iteration that has no name but its number

    @property
    def items(self) -> list[Item]:
        return self.leaves + self.steps

    def boxes(self) -> Iterator[Box]:
        """This box and all within it, each before its contents."""
        pending = [self]
        while pending:
            box = pending.pop()
            yield box
            pending += [item for item in reversed(box.items) if isinstance(item, Box)]

    def nodes(self) -> list[Node]:
        return [item for box in self.boxes() for item in box.items if isinstance(item, Node)]


Item = Node | Box


def end_of(item: Item) -> Node:
    """The last node in an item, which stands for its result."""
    while isinstance(item, Box):
        item = (item.steps or item.leaves)[-1]
    return item


class Nesting:
    """All the boxes of a graph, under `root`."""

    def __init__(self, graph: Graph) -> None:
        self.root = Box("graph", graph.title)
        self.home: dict[int, Box] = {}  # by a node's index, the box that holds it directly
        self._patterns: dict[Hashable, int] = {}
        self._gather_calls(graph)
        for box in reversed(list(self.root.boxes())):
            self._fold(box)
        self._adopt()
        self._place_leaves(graph)
        self._adopt()

    def _gather_calls(self, graph: Graph) -> None:
        boxes, calls = [self.root], list[str | ControlCall]()
        for node in graph.nodes:
            if not node.incoming:
                continue
            wanted = _calls_around(node)
            while calls != wanted[: len(calls)]:
                del boxes[-1], calls[-1]
            for call in wanted[len(calls) :]:
                if isinstance(call, str):
                    box = Box("module", call, graph.modules.get(call, ""))
                else:
                    box = Box("call", call.name)
                boxes[-1].steps.append(box)
                boxes.append(box)
                calls.append(call)
            boxes[-1].steps.append(node)

    def _pattern(self, item: Item) -> int:
        if isinstance(item, Box):
            return item.pattern
        return self._number((item.op, item.source and (item.source.file, item.source.line)))

    def _number(self, key: Hashable) -> int:
        return self._patterns.setdefault(key, len(self._patterns))

    def _fold(self, box: Box) -> Box:
        """Gather a box's repeated steps into loops, and what is still too long into parts."""
        steps: list[Item] = []
        done = 0
        patterns = [self._pattern(item) for item in box.steps]
        box.pattern = self._number((box.kind, tuple(patterns)))
        for repeat in find_repeats(patterns, fewest=3):
            starts = range(repeat.start, repeat.end, repeat.period)
            loop = self._loop([box.steps[at : at + repeat.period] for at in starts])
            steps += [*box.steps[done : repeat.start], loop]
            done = repeat.end
        steps += box.steps[done:]
        if box.kind == "call":
            loops = [each for each in steps if isinstance(each, Box) and each.kind == "loop"]
            box.subtitle = loops[0].subtitle if len(loops) == 1 else _lines(steps)
        box.steps = _in_parts(steps, MAX_STEPS, "part")
        return box

    def _loop(self, bodies: list[list[Item]]) -> Box:
        names = [
            [item.title for item in body if isinstance(item, Box) and _is_module(item)]
            for body in bodies
        ]
        stacked = names[0] != names[1]  # different modules of one design, not one used again
        classes = [item.subtitle for item in bodies[0] if isinstance(item, Box)]
        what = ", ".join(filter(None, classes)) if names[0] else _lines(bodies[0])
        iterations: list[Item] = []
        for number, body in enumerate(bodies):
            title = _span(names[number][0], names[number][-1]) if stacked else f"step {number}"
            iteration = Box("iteration", title, what, body, numbered=not stacked)
            iterations.append(body[0] if len(body) == 1 else self._fold(iteration))
        title = _span(names[0][0], names[-1][-1]) if stacked else "loop"
        loop = Box("loop", title, f"{len(bodies):,} \N{MULTIPLICATION SIGN} {what}")
        loop.pattern = self._number(("loop", self._pattern(iterations[0]), len(bodies)))
        loop.steps = _in_parts(iterations, MAX_ITERATIONS, "part")
        return loop

    def _place_leaves(self, graph: Graph) -> None:
        inputs = sum(node.kind == "input" for node in graph.inputs)
        for node in graph.nodes:
            if node.incoming:
                continue
            box = self.root
            if node.outgoing and (node.kind != "input" or inputs > MAX_LEAVES):
                readers = [edge.target.index for edge in node.outgoing]
                box = _common_box(self.home[min(readers)], self.home[max(readers)])
            box.leaves.append(node)
        for box in list(self.root.boxes()):
            box.leaves = _in_parts(box.leaves, MAX_LEAVES, "leaves")

    def _adopt(self) -> None:
        for box in self.root.boxes():
            for item in box.items:
                if isinstance(item, Box):
                    item.parent, item.level = box, box.level + 1
                else:
                    self.home[item.index] = box


def _calls_around(node: Node) -> list[str | ControlCall]:
    """The paths of the modules and the control flow that a node is in, the outermost first."""
    calls: list[str | ControlCall] = []
    for call, path in (*node._within, (None, node.module)):
        parts = path.split(".") if path else []
        paths = [".".join(parts[: length + 1]) for length in range(len(parts))]
        calls += [each for each in paths if each not in calls]
        calls += [call] if call else []
    return calls


def _is_module(item: Item) -> bool:
    return isinstance(item, Box) and item.kind == "module"


def _common_box(one: Box, other: Box) -> Box:
    while one is not other:
        if one.level < other.level:
            one, other = other, one
        assert one.parent is not None
        one = one.parent
    return one


def _in_parts(items: list[Item], most: int, kind: Literal["part", "leaves"]) -> list[Item]:
    """`items` if they are few enough, or else at most ten boxes that hold them."""
    if len(items) <= most:
        return items
    size = 10 ** (math.ceil(math.log10(len(items))) - 1)
    parts: list[Item] = []
    for start in range(0, len(items), size):
        share = items[start : start + size]
        if len(share) == 1:
            parts += share
            continue
        part = Box(kind, _span(_name(share[0]), _name(share[-1])), pattern=-1)
        (part.steps if kind == "part" else part.leaves).extend(_in_parts(share, most, kind))
        parts.append(part)
    return parts


def _name(item: Item) -> str:
    return item.title if isinstance(item, Box) else item.name


def _span(first: str, last: str) -> str:
    """A name for everything from `first` to `last`, such as "layers.0 … 9"."""
    first, last = first.partition(" … ")[0], _last_of(last)
    if first == last:
        return first
    stem = first.rstrip("0123456789")
    same_stem = stem != first and stem == last.rstrip("0123456789") != last
    return f"{first} … {last.removeprefix(stem) if same_stem else last}"


def _last_of(span: str) -> str:
    first, dots, last = span.partition(" … ")
    if not dots:
        return first
    return first.rstrip("0123456789") + last if last.isdigit() else last


def _lines(body: list[Item]) -> str:
    """Where the body of a loop is written."""
    sources = [source for item in body if (source := end_of(item).source)]
    if not sources:
        return ", ".join(dict.fromkeys(end_of(item).op for item in body))
    lines = [source.line for source in sources if source.file == sources[0].file]
    span = f"{min(lines)}-{max(lines)}" if len(set(lines)) > 1 else lines[0]
    return f"{PurePath(sources[0].file).name}:{span}"
