"""Reading PyTorch's zip format, and the format of PyTorch before 1.6."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from typing import IO, Any

from wengert.serialization._errors import Unreadable
from wengert.serialization._storage import Storage
from wengert.serialization._unpickling import Unpickler

# A pickle of the number with which the old format starts, from its third byte on.
_OLD_MAGIC = b"\x8a\x0a" + (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_BEST_COMPRESSION = 1032  # of deflate


def read(stream: IO[bytes], label: str) -> Any:
    try:
        stream = stream if stream.seekable() else io.BytesIO(stream.read())
        start, head = stream.tell(), stream.read(32)
        size = stream.seek(0, io.SEEK_END) - start
        stream.seek(start)
        if head.startswith(b"PK"):
            return _read_zip(stream, size)
        if head.startswith(b"\x80") and _OLD_MAGIC in head:
            return _read_old(stream, size)
        raise Unreadable(_what_else(head))
    except Unreadable as error:
        reason = str(error)
    except MemoryError:
        reason = "it asks for more memory than there is"
    except Exception as error:  # damage can make anything fail
        reason = f"it is truncated or corrupted ({type(error).__name__}: {error!s:.200})"
    raise Unreadable(f"cannot load {label}: {reason}")


def _what_else(head: bytes) -> str:
    if not head:
        return "it is empty"
    if head[8:9] == b"{":
        return "it looks like a safetensors file. Use wengert.safetensors.load_file()"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Fetch the file with `git lfs pull`"
    return f"it is not a PyTorch checkpoint, for it starts with {head[:12]!r}"


def _shared(storages: dict[str, Storage], make: Callable[[str, Any, Any], Storage]) -> Unpickler:
    def storage_for(reference: Any) -> Storage:
        kind, dtype, key, _, count, *view = reference
        if kind != "storage" or type(key) is not str or any(view):
            raise Unreadable("it refers to something other than a whole storage")
        if key not in storages:
            storages[key] = make(key, dtype, count)
        if storages[key].dtype is not dtype and count:
            raise Unreadable("it uses one storage with two dtypes")
        return storages[key]

    return Unpickler(storage_for)


def _read_zip(stream: IO[bytes], size: int) -> Any:
    with zipfile.ZipFile(stream) as archive:
        entries = {each.filename.partition("/")[2]: each for each in archive.infolist()}
        if "data.pkl" not in entries:
            raise Unreadable("it is a zip archive, but not a PyTorch checkpoint")
        if "constants.pkl" in entries:
            raise Unreadable("it is a TorchScript program. Save the model's state_dict() instead")
        ratios = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _BEST_COMPRESSION}
        if sum(each.file_size / ratios[each.compress_type] for each in entries.values()) > size:
            raise Unreadable("its entries claim more bytes than it has")
        is_big = "byteorder" in entries and archive.read(entries["byteorder"]) == b"big"

        def make(key: str, dtype: Any, count: Any) -> Storage:
            if (entry := entries.get(f"data/{key}")) is None:
                raise Unreadable(f"it lacks the storage {key!r}")
            storage = Storage(dtype, count, entry.file_size)
            with archive.open(entry) as content:
                storage.fill(content, "big" if is_big else "little")
            return storage

        return _shared({}, make).load(io.BytesIO(archive.read(entries["data.pkl"])))


def _read_old(stream: IO[bytes], size: int) -> Any:
    """Five pickles, of which the fourth is the object and the last lists the storages to follow."""
    storages: dict[str, Storage] = {}

    def make(key: str, dtype: Any, count: Any) -> Storage:
        return Storage(dtype, count, size - sum(each.nbytes for each in storages.values()))

    def pickles() -> list[Any]:
        stream.seek(start)
        return [_shared(storages, make).load(stream) for _ in range(5)]

    start = stream.tell()
    keys = pickles()[4]
    if sorted(keys) != sorted(storages):
        raise Unreadable("its list of storages does not match its tensors")
    for key in keys:
        if int.from_bytes(stream.read(8), "little") != storages[key].count:
            raise Unreadable("it is truncated, or a storage has the wrong size")
        storages[key].fill(stream, "little")
    # Only now can a tensor that is not just a view, such as a conjugate, get its values.
    end, loaded = stream.tell(), pickles()[3]
    stream.seek(end)
    return loaded
