"""Checkpoints in PyTorch's format. Loading runs no code from the file."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
import pickle
import warnings
from collections.abc import Iterator
from typing import IO, Any

from wengert._core.devices import check_device
from wengert._core.recorder import cannot_replay
from wengert._support import exports as _exports
from wengert._support.atomic_write import replacing
from wengert.nn import Module as _Module
from wengert.serialization import _errors
from wengert.serialization._allowed import (
    add_safe_globals,
    allowing_models as _allowing_models,
    clear_safe_globals,
    get_safe_globals,
    safe_globals,
)
from wengert.serialization._archive import write_old, write_zip
from wengert.serialization._reading import read, refused_names
from wengert.serialization._writing import Checkpoint

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "get_unsafe_globals_in_checkpoint",
    "load",
    "safe_globals",
    "save",
]

DEFAULT_PROTOCOL = 2
File = str | os.PathLike[str] | IO[bytes]


def _stream(f: Any, method: str) -> Any:
    if not hasattr(f, method) or isinstance(f, io.TextIOBase):
        raise TypeError(f"f must be a path or a file open in binary mode, not {type(f).__name__}")
    return f


@contextlib.contextmanager
def _opened(f: File) -> Iterator[tuple[IO[bytes], str]]:
    """A stream to read, and what errors call it."""
    if isinstance(f, (str, os.PathLike)):
        with open(f, "rb") as stream:
            yield stream, repr(os.fspath(f))
    else:
        yield _stream(f, "read"), "the stream"


def _warn_if_unused(pickle_module: Any) -> None:
    if pickle_module not in (None, pickle):
        name = getattr(pickle_module, "__name__", pickle_module)
        message = f"pickle_module={name} is not used: checkpoints hold what `pickle` can write"
        warnings.warn(message, stacklevel=3)


def save(
    obj: object,
    f: File,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Write tensors, and what holds them, so that both `load` and PyTorch can read them.

    A file that is given by its path keeps its old content until the new one is complete. If `load`
    would not give everything back, a warning says what to do.
    """
    cannot_replay("it saves a file")
    is_path = isinstance(f, (str, os.PathLike))
    target = replacing(f) if is_path else contextlib.nullcontext(_stream(f, "write"))  # type: ignore[arg-type]
    # Who saves a whole module loads it with `weights_only=False`, as in PyTorch.
    with _allowing_models(isinstance(obj, _Module)):
        checkpoint = Checkpoint(obj, pickle_protocol, _use_new_zipfile_serialization)
        losses = checkpoint.losses()
    with target as stream:
        if _use_new_zipfile_serialization:
            write_zip(
                stream, checkpoint.program, checkpoint.storages, not _disable_byteorder_record
            )
        else:
            write_old(stream, checkpoint.program, checkpoint.storages, pickle_protocol)
    # Only now, for a warning may be set to raise.
    for loss in losses:
        warnings.warn(loss, stacklevel=2)
    _warn_if_unused(pickle_module)


def load(
    f: File,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
) -> Any:
    """Read what `save` or PyTorch wrote: tensors, NumPy's data, numbers, strings and containers.

    `weights_only=False` adds whole modules, dataclasses and namespaces, if their classes are
    imported. Anything else is refused by name until `add_safe_globals` allows it.

    Every tensor is read into the CPU's memory, wherever it was saved from and whatever `mmap`
    says. bfloat16 becomes float32. `encoding` and `errors` are for strings that Python 2 wrote.
    """
    cannot_replay("it loads a file")
    _warn_if_unused(pickle_module)
    if not callable(map_location):
        for target in map_location.values() if isinstance(map_location, dict) else [map_location]:
            check_device(target)
    if encoding != "bytes":
        codecs.lookup(encoding)  # a wrong name is not the file's fault

    def decode(text: bytes) -> str | bytes:
        try:
            return text if encoding == "bytes" else text.decode(encoding, errors)
        except UnicodeDecodeError:
            reason = f"it has strings of Python 2 that are not {encoding}. Pass encoding='latin1'"
            raise _errors.Unreadable(reason) from None

    with _opened(f) as (stream, label), _allowing_models(weights_only is False):
        return read(stream, label, decode)


def get_unsafe_globals_in_checkpoint(f: File) -> list[str]:
    """The names in a file that `load` refuses until they are allowed. Nothing is built."""
    with _opened(f) as (stream, label):
        return refused_names(stream, label)


_exports.publish(__name__, _errors.Unreadable)
