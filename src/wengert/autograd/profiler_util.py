"""What a profile holds: events, their averages, and both as tables and files.

Times are in microseconds, and memory in bytes.
"""

from __future__ import annotations

import enum
import gzip
import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from wengert._support.atomic_write import replacing

__all__ = ["DeviceType", "EventList", "FunctionEvent", "FunctionEventAvg", "Interval"]


class DeviceType(enum.Enum):
    """Where an event ran, which is always the CPU."""

    CPU = 0
    CUDA = 1


class Interval(NamedTuple):
    """When an event began and ended."""

    start: float
    end: float

    def elapsed_us(self) -> float:
        """Its length."""
        return self.end - self.start


class _OnCpu:
    device_type = DeviceType.CPU
    device_time = device_time_total = self_device_time_total = 0
    device_memory_usage = self_device_memory_usage = 0


class FunctionEvent(_OnCpu):
    """One op, one node of a backward pass, or one `record_function` block.

    The figures whose names start with "self" leave out those of its `cpu_children`.
    """

    count = 1

    def __init__(self, name: str, time_range: Interval) -> None:
        self.name = self.key = name
        self.time_range = time_range
        self.cpu_children: list[FunctionEvent] = []
        self.cpu_parent: FunctionEvent | None = None
        self.input_shapes: list[list[int]] = []
        self.stack: list[str] = []  # the innermost call first
        self.self_cpu_memory_usage = self.flops = 0

    @property
    def cpu_time_total(self) -> float:
        """The time from its start to its end."""
        return self.time_range.elapsed_us()

    cpu_time = cpu_time_total

    @property
    def self_cpu_time_total(self) -> float:
        """The time outside its children."""
        return self.cpu_time_total - sum(child.cpu_time_total for child in self.cpu_children)

    @property
    def cpu_memory_usage(self) -> int:
        """The size of the results that it and its children made."""
        return self.self_cpu_memory_usage + sum(each.cpu_memory_usage for each in self.cpu_children)

    def __repr__(self) -> str:
        return f"<FunctionEvent name={self.name} cpu_time={_time_text(self.cpu_time)}>"


class FunctionEventAvg(_OnCpu):
    """The sums over the events of one name. `cpu_time` is their mean time."""

    def __init__(self, key: str, events: Sequence[Any]) -> None:
        self.key = key
        self.input_shapes: list[list[int]] | str = ""
        self.stack: list[str] = []
        self.cpu_parent = events[0].cpu_parent if events else None
        self.count = sum(each.count for each in events)
        self.cpu_time_total = sum(each.cpu_time_total for each in events)
        self.self_cpu_time_total = sum(each.self_cpu_time_total for each in events)
        self.cpu_memory_usage = sum(each.cpu_memory_usage for each in events)
        self.self_cpu_memory_usage = sum(each.self_cpu_memory_usage for each in events)
        self.flops = sum(each.flops for each in events)
        self.cpu_time = self.cpu_time_total / max(self.count, 1)

    def __repr__(self) -> str:
        own = _time_text(self.self_cpu_time_total)
        return f"<FunctionEventAvg key={self.key} self_cpu_time={own} count={self.count}>"


_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_BYTES = {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10}
Column = tuple[str, Callable[[Any], str], int]  # its title, its text for an event, its most width


def _time_text(time: float, unit: str | None = None) -> str:
    unit = unit or next((name for name, size in _MICROSECONDS.items() if time >= size), "us")
    return f"{time / _MICROSECONDS[unit]:.3f}{unit}"


def _memory_text(size: int) -> str:
    unit = next((name for name, least in _BYTES.items() if size >= least), None)
    return f"{size} B" if unit is None else f"{size / _BYTES[unit]:.2f} {unit}"


def _figures(total: float, unit: str | None, has_memory: bool) -> dict[str, Callable[[Any], str]]:
    def share(time: float) -> str:
        return f"{time / total if total else 0:.2%}"

    figures: dict[str, Callable[[Any], str]] = {
        "Self CPU %": lambda event: share(event.self_cpu_time_total),
        "Self CPU": lambda event: _time_text(event.self_cpu_time_total, unit),
        "CPU total %": lambda event: share(event.cpu_time_total),
        "CPU total": lambda event: _time_text(event.cpu_time_total, unit),
        "CPU time avg": lambda event: _time_text(event.cpu_time, unit),
    }
    if has_memory:
        figures["CPU Mem"] = lambda event: _memory_text(event.cpu_memory_usage)
        figures["Self CPU Mem"] = lambda event: _memory_text(event.self_cpu_memory_usage)
    return figures | {"# of Calls": lambda event: str(event.count)}


def _laid_out(columns: list[Column], events: Sequence[Any]) -> list[str]:
    """The lines of a table. A cell may have several, and is cut at its column's most width."""
    rows = [[[title] for title, _, _ in columns]]
    for event in events:
        rows.append([[_cut(s, most) for s in text(event).split("\n")] for _, text, most in columns])
    widths = [
        max(12, *[len(s) for cell in cells for s in cell]) for cells in zip(*rows, strict=True)
    ]
    rule = "".join("-" * width + "  " for width in widths)
    lines = [
        "".join(
            f"{cell[n] if n < len(cell) else '':>{width}}  "
            for cell, width in zip(row, widths, strict=True)
        )
        for row in rows
        for n in range(max(map(len, row)))
    ]
    return [rule, lines[0], rule, *lines[1:], rule]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 3, 0)] + "..."


class EventList(list[Any]):
    """Events in the order of their starts, or their averages."""

    def __init__(self, events: Iterable[Any] = (), *, profile_memory: bool = False) -> None:
        super().__init__(events)
        self._profile_memory = profile_memory

    @property
    def self_cpu_time_total(self) -> float:
        """The time that the events cover together."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """A row for each name, or also for each set of shapes or of n innermost calls."""
        groups: dict[tuple[Any, ...], list[FunctionEvent]] = {}
        for event in self:
            shapes = str(event.input_shapes) if group_by_input_shapes else None
            groups.setdefault((event.key, shapes, *event.stack[:group_by_stack_n]), []).append(
                event
            )
        averages = EventList(profile_memory=self._profile_memory)
        for (key, shapes, *stack), events in groups.items():
            averages.append(average := FunctionEventAvg(key, events))
            average.input_shapes = "" if shapes is None else events[0].input_shapes
            average.stack = stack
        return averages

    def total_average(self) -> FunctionEventAvg:
        """The sums over all events."""
        return FunctionEventAvg("Total", self)

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int = 75,
        max_name_column_width: int = 55,
        max_shapes_column_width: int = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The events as text, those with the largest attribute `sort_by` first.

        A `row_limit` of -1 shows all rows. `time_unit` is "s", "ms" or "us".
        """
        if time_unit is not None and time_unit not in _MICROSECONDS:
            raise ValueError(f"time_unit must be 's', 'ms' or 'us', not {time_unit!r}")
        if not self:
            return ""
        events = [each for each in self if each.cpu_parent is None or not top_level_events_only]
        if sort_by is not None:
            attribute = sort_by.replace("cuda", "device").replace("xpu", "device")
            events.sort(key=lambda event: getattr(event, attribute), reverse=True)
        total = self.self_cpu_time_total
        figures = _figures(total, time_unit, self._profile_memory)
        columns: list[Column] = [("Name", lambda event: event.key, max_name_column_width)]
        columns += [(title, text, 24) for title, text in figures.items()]
        if any(event.input_shapes for event in self):
            columns.append(("Input Shapes", lambda e: str(e.input_shapes), max_shapes_column_width))
        if any(event.stack for event in self):
            columns.append(("Source Location", lambda e: "\n".join(e.stack), max_src_column_width))
        if any(event.flops for event in self):
            columns.append(("Total FLOPs", lambda event: str(event.flops or "--"), 24))
        lines = _laid_out(columns, events if row_limit < 0 else events[:row_limit])
        if header is not None:
            lines = ["=" * len(lines[0]), header, *lines]
        return "\n".join([*lines, f"Self CPU time total: {_time_text(total, time_unit)}", ""])

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON that Perfetto and chrome://tracing show, zipped if `path` ends in .gz."""
        events = [
            {
                "name": event.name,
                "cat": "cpu_op" if event.name.startswith("aten::") else "user_annotation",
                "ph": "X",
                "ts": event.time_range.start,
                "dur": event.cpu_time_total,
                "pid": os.getpid(),
                "tid": 0,
                "args": {"Input Dims": event.input_shapes} if event.input_shapes else {},
            }
            for event in self
        ]
        text = json.dumps({"schemaVersion": 1, "traceEvents": events}).encode()
        with replacing(path) as stream:
            stream.write(gzip.compress(text) if os.fspath(path).endswith(".gz") else text)

    def export_stacks(self, path: str, metric: str = "self_cpu_time_total") -> None:
        """Write a flame graph's input: a line for each op, with its calls and then its time."""
        if metric != "self_cpu_time_total":
            raise ValueError(f"metric must be 'self_cpu_time_total', not {metric!r}")
        with replacing(path) as stream:
            for event in self:
                if event.stack:
                    calls = ";".join([*reversed(event.stack), event.key]).replace(" ", "_")
                    stream.write(f"{calls} {round(event.self_cpu_time_total)}\n".encode())
