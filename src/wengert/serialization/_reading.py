"""Reading PyTorch's zip format, and the format of PyTorch before 1.6."""

from __future__ import annotations

import io
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from wengert.serialization._archive import OLD_MAGIC
from wengert.serialization._errors import Unreadable, refusal
from wengert.serialization._scanning import scan
from wengert.serialization._storage import Storage
from wengert.serialization._unpickling import Unpickler

# The number with which the old format starts, as the pickle protocols spell it.
_OLD_STARTS = pickle.dumps(OLD_MAGIC, 2)[2:], pickle.dumps(OLD_MAGIC, 1)
_BEST_COMPRESSION = 1032  # of deflate
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}

Decode = Callable[[bytes], Any]


def read(stream: IO[bytes], label: str, decode: Decode) -> Any:
    with _explained(label):
        stream, size, is_zip = _identified(stream)
        return (_read_zip if is_zip else _read_old)(stream, size, decode)


def refused_names(stream: IO[bytes], label: str) -> list[str]:
    with _explained(label):
        stream, size, is_zip = _identified(stream)
        if not is_zip:
            _skip_old_header(stream)
            return scan(stream)[0]
        with _first_archive(stream, size) as (archive, entries):
            return scan(io.BytesIO(archive.read(entries["data.pkl"])))[0]


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Unreadable(f"cannot load {label}: {error}") from error.__cause__
    except MemoryError:
        raise Unreadable(f"cannot load {label}: it asks for more memory than there is") from None
    except Exception as error:  # damage can make anything fail
        reason = f"it is truncated or corrupted ({type(error).__name__}: {error!s:.200})"
        raise Unreadable(f"cannot load {label}: {reason}") from None


def _identified(stream: IO[bytes]) -> tuple[IO[bytes], int, bool]:
    """A stream that can seek, the bytes that are left in it, and whether it is a zip archive."""
    if not (hasattr(stream, "seekable") and stream.seekable()):
        stream = io.BytesIO(stream.read())
    start, head = stream.tell(), stream.read(32)
    is_zip = head.startswith(b"PK")
    if not (is_zip or any(magic in head for magic in _OLD_STARTS)):
        raise Unreadable(_what_else(head))
    stream.seek(0, io.SEEK_END)
    size = stream.tell() - start
    stream.seek(start)
    return stream, size, is_zip


def _what_else(head: bytes) -> str:
    if not head:
        return "it is empty"
    if head[8:9] == b"{":
        return "it looks like a safetensors file. Use wengert.safetensors.load_file()"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Fetch the file with `git lfs pull`"
    for magic, module in _COMPRESSORS.items():
        if head.startswith(magic):
            return f"it is compressed. Use wengert.load({module}.open(path))"
    return f"it is not a PyTorch checkpoint, for it starts with {head[:12]!r}"


def _shared(
    storages: dict[str, Storage], make: Callable[[str, Any, Any], Storage]
) -> Callable[[Any], Storage]:
    def storage_for(reference: Any) -> Storage:
        kind, dtype, key, _, count, *view = (
            part.decode() if type(part) is bytes else part for part in reference
        )
        if kind != "storage" or type(key) is not str or any(view):
            raise Unreadable("it refers to something other than a whole storage")
        if key not in storages:
            storages[key] = make(key, dtype, count)
        if storages[key].dtype is not dtype and count:
            raise Unreadable("it uses one storage with two dtypes")
        return storages[key]

    return storage_for


@contextmanager
def _first_archive(
    stream: IO[bytes], size: int
) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    """The archive at the stream's position, and its entries. The stream ends up past it."""
    start, archive = stream.tell(), zipfile.ZipFile(stream)
    # An archive is read from its end, so of several that were saved in a row this finds the last.
    origin = start
    while (before := min([it.header_offset for it in archive.infolist()] or [0]) - origin) > 0:
        stream.seek(start)
        size, origin, archive = before, 0, zipfile.ZipFile(io.BytesIO(stream.read(before)))
    entries = {each.filename.partition("/")[2]: each for each in archive.infolist()}
    if "data.pkl" not in entries:
        raise Unreadable("it is a zip archive, but not a PyTorch checkpoint")
    if "constants.pkl" in entries:
        raise Unreadable("it is a TorchScript program. Save the model's state_dict() instead")
    ratios = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _BEST_COMPRESSION}
    if sum(each.file_size / ratios[each.compress_type] for each in entries.values()) > size:
        raise Unreadable("its entries claim more bytes than it has")
    if not any(each.CRC for each in entries.values()):  # PyTorch was told to compute none
        for each in entries.values():
            del each.CRC  # zipfile then checks none
    with archive:
        yield archive, entries
    stream.seek(start + size)


def _read_zip(stream: IO[bytes], size: int, decode: Decode) -> Any:
    with _first_archive(stream, size) as (archive, entries):
        program = io.BytesIO(archive.read(entries["data.pkl"]))
        is_big = "byteorder" in entries and archive.read(entries["byteorder"]) == b"big"

        def make(key: str, dtype: Any, count: Any) -> Storage:
            if (entry := entries.get(f"data/{key}")) is None:
                raise Unreadable(f"it lacks the storage {key!r}")
            storage = Storage(dtype, count, entry.file_size)
            with archive.open(entry) as content:
                storage.fill(content, "big" if is_big else "little")
            return storage

        return Unpickler(_shared({}, make), decode).run(program)


def _skip_old_header(stream: IO[bytes]) -> None:
    for _ in range(3):
        scan(stream)


def _read_old(stream: IO[bytes], size: int, decode: Decode) -> Any:
    """After the header come two pickles: the object, and a list of the storages that follow."""
    storages: dict[str, Storage] = {}

    def make(key: str, dtype: Any, count: Any) -> Storage:
        nonlocal size
        storage = Storage(dtype, count, size)
        size -= storage.nbytes
        return storage

    _skip_old_header(stream)
    start, storage_for = stream.tell(), _shared(storages, make)
    names, references = scan(stream)
    if names:
        raise refusal(names)
    for reference in references:
        storage_for(reference)
    keys = Unpickler(storage_for, bytes.decode).run(stream)
    if sorted(keys) != sorted(storages):
        raise Unreadable("its list of storages does not match its tensors")
    for key in keys:
        if int.from_bytes(stream.read(8), "little") != storages[key].count:
            raise Unreadable("it is truncated, or a storage has the wrong size")
        storages[key].fill(stream, "little")
    end = stream.tell()
    stream.seek(start)
    loaded = Unpickler(storage_for, decode).run(stream)
    stream.seek(end)
    return loaded
