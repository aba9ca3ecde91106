"""Following values that come from the inputs but have no history, such as the mask `x > 0`.

To the engine they are constants. Whoever changes an input must compute them again.
"""

from __future__ import annotations

import os
import weakref
from typing import Any, cast

from wengert._core.op import Op
from wengert._core.source_location import line_of, user_site
from wengert._core.tensor import Tensor
from wengert._explain.capture.tape import Entry, Tape
from wengert._prims.shape import copies

MOST_ELEMENTS = 100_000  # of all these values together


class DetachedValues:
    """`escape` says where a value first could not be followed, after `escaped_at` entries."""

    def __init__(self, tape: Tape) -> None:
        self.escape: str | None = None
        self.escaped_at = 0
        self._tape = tape
        self._entries: dict[int, tuple[weakref.ref[Tensor], Entry]] = {}
        self._elements = 0

    def entry_of(self, value: Any) -> Entry | None:
        """The entry that says how a tensor without history was computed from the inputs."""
        tensor, entry = self._entries.get(id(value), (None, None))
        if tensor is None or entry is None or tensor() is not value:
            return None
        held = cast(Tensor, value)
        if held._requires_grad or self._tape.copy(held) is not entry.value:
            self.give_up("a detached value was changed")
            return None
        return entry

    def depends_on_inputs(self, value: Any) -> bool:
        return isinstance(value, Tensor) and (value._requires_grad or bool(self.entry_of(value)))

    def add(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        """Note an op that the engine records no node for."""
        if self.escape or op.primitive is copies.full or not any(map(self.depends_on_inputs, args)):
            return
        self._elements += sum(x._memory().size for x in (*args, out) if isinstance(x, Tensor))
        if self._elements > MOST_ELEMENTS:
            self.give_up("too many values were computed without history")
            return
        tape = self._tape
        sources = [
            tape.of_tensor(arg) if isinstance(arg, Tensor) and arg._requires_grad else None
            for arg in args
        ]
        saved = [tape.copy(arg) if isinstance(arg, Tensor) else arg for arg in args]
        value = tape.copy(out)
        entry = Entry(value.shape, op, tuple(sources), (*saved, value), params).with_value(value)
        entry.complete, entry.detached = True, tuple(map(self.entry_of, args))
        self._entries[id(out)] = weakref.ref(out), entry

    def give_up(self, what: str) -> None:
        if self.escape is None:
            site = user_site()
            self.escape = f"{what}, at {os.path.basename(site[0].co_filename)}:{line_of(site)}"
            self.escaped_at = len(self._tape.entries)
