"""Checkpoints in PyTorch's format. Loading runs no code from the file."""

from __future__ import annotations

import io
import os
import warnings
from typing import IO, Any

from wengert._core.devices import check_device
from wengert._core.recorder import cannot_replay
from wengert._support import exports as _exports
from wengert._support.atomic_write import replacing
from wengert.serialization import _errors
from wengert.serialization._allowed import (
    add_safe_globals,
    clear_safe_globals,
    get_safe_globals,
    safe_globals,
)
from wengert.serialization._reading import read
from wengert.serialization._writing import Checkpoint

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]

File = str | os.PathLike[str] | IO[bytes]


def _require_stream(f: object, method: str) -> None:
    if not hasattr(f, method) or isinstance(f, io.TextIOBase):
        raise TypeError(f"f must be a path or a file open in binary mode, not {type(f).__name__}")


def save(obj: object, f: File, *, pickle_protocol: int = 2) -> None:
    """Write tensors, and what holds them, so that both `load` and PyTorch can read them.

    A file that is given by its path keeps its old content until the new one is complete.
    """
    cannot_replay("it saves a file")
    checkpoint = Checkpoint(obj, pickle_protocol)
    if isinstance(f, (str, os.PathLike)):
        with replacing(f) as stream:
            checkpoint.archive_to(stream)
    else:
        _require_stream(f, "write")
        checkpoint.archive_to(f)
    if foreign := sorted(checkpoint.foreign):
        warnings.warn(
            f"the checkpoint holds {', '.join(foreign)}, which load() refuses unless each is "
            "allowed with serialization.add_safe_globals(). Prefer state dicts and plain values.",
            stacklevel=2,
        )


def load(
    f: File, map_location: Any = None, *, weights_only: bool | None = None, mmap: bool | None = None
) -> Any:
    """Read what `save` or PyTorch wrote: tensors, numbers, strings and plain containers.

    Anything else is refused by name, whatever `weights_only` says. Every tensor is read into the
    CPU's memory, wherever it was saved from and whatever `mmap` says. bfloat16 becomes float32.
    """
    cannot_replay("it loads a file")
    if not callable(map_location):
        for target in map_location.values() if isinstance(map_location, dict) else [map_location]:
            check_device(target)
    if isinstance(f, (str, os.PathLike)):
        with open(f, "rb") as stream:
            return read(stream, repr(os.fspath(f)))
    _require_stream(f, "read")
    return read(f, "the stream")


_exports.publish(__name__, _errors.Unreadable)
