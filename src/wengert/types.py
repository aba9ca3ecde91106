"""Aliases for annotations."""

import os
from typing import IO

from wengert._core.devices import device

__all__ = ["Device", "FileLike", "Number"]

Number = int | float | bool
Device = device | str | int | None
FileLike = str | os.PathLike[str] | IO[bytes]
