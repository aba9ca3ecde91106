"""Filling a tape from a graph that was made unwatched, with the values that it still holds."""

from __future__ import annotations

from types import FrameType

from wengert._core.tensor import Tensor
from wengert._explain.capture.names import Names, variables
from wengert._explain.capture.tape import Entry, Tape


def read_history(tensor: Tensor, frame: FrameType) -> tuple[Tape, Names, Entry]:
    """`frame` is the caller's, whose variables supply names and more values."""
    tape, names = Tape(start=0), Names()
    output = tape.of_tensor(tensor)
    names.read(frame, 0)
    names.search(frame, 0)
    for _, value in variables(frame):
        if issubclass(type(value), Tensor) and value._level is None and value._node is not None:
            time = value._node.time
            if time in tape.by_time and not _written_since(value, time):
                tape.of_tensor(value)
    for entry in tape.entries:
        for source in entry.sources:
            if source and source.tensor is not None and _written_since(source.tensor, entry.time):
                source.value = None
    return tape, names, output


def _written_since(tensor: Tensor, time: int) -> bool:
    return tensor._writes is not None and tensor._writes.written_at > time + 1
