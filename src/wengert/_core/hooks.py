"""Handles for callbacks that users register."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Self

_ids = itertools.count()


class RemovableHandle:
    """Names one entry, `hooks[handle.id]`, and removes it on request or after a `with` block.

    `extra_dict` is a dict, or a list of them, from which the same key is removed too.
    """

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        extra = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or ()
        tables = self._tables = (hooks_dict, *extra)
        self.id = next(_ids)
        while any(self.id in table for table in tables):  # an unpickled table has older ids
            self.id = next(_ids)

    def hooks_dict_ref(self) -> Any:
        """The dict that holds the hook."""
        return self._tables[0]

    def remove(self) -> None:
        """Unregister the hook. A second call does nothing."""
        for table in self._tables:
            table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(
    table: dict[int, Any],
    hook: Any,
    prepend: bool = False,
    kind: type[RemovableHandle] = RemovableHandle,
    marks: Sequence[dict[int, bool]] = (),
) -> RemovableHandle:
    """Put `hook` last in `table`, or first. The tables in `marks` note its id for as long."""
    handle = kind(table, extra_dict=marks)
    earlier = list(table) if prepend else ()
    table[handle.id] = hook
    for mark in marks:
        mark[handle.id] = True
    for key in earlier:
        table[key] = table.pop(key)
    return handle
