"""The two layouts of a checkpoint: a zip archive, and the format of PyTorch before 1.6."""

from __future__ import annotations

import io
import pickle
import struct
import sys
import zipfile
from typing import IO, Any, NamedTuple

from wengert._core.shapes import Array

OLD_MAGIC = 0x1950A86A20F9469CFC6C
_OLD_VERSION = 1001
# PyTorch computes on a mapped file in place, with instructions that need this.
_ALIGNMENT = 64
_PADDING_HEADER = struct.Struct("<2sH")  # of an extra field in a zip entry: its id and its length
_BLOCK = 1 << 24


class StoredBytes(NamedTuple):
    key: str
    memory: Array
    length: int  # in elements


class _Appender:
    """Never seeks, which a compressed stream or a pipe cannot, nor asks more than `write`."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._position = stream, 0

    def write(self, content: Any) -> int:
        left = memoryview(content)
        size = len(left)
        while left:
            part = left[:_BLOCK]
            written = self._stream.write(part)
            # Only an unbuffered stream may take less than it is given.
            left = left[written if isinstance(self._stream, io.RawIOBase) else len(part) :]
        self._position += size
        return size

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        if hasattr(self._stream, "flush"):
            self._stream.flush()


def write_zip(
    stream: IO[bytes], program: bytes, storages: list[StoredBytes], with_byteorder: bool
) -> None:
    entries: dict[str, Any] = {"data.pkl": program}
    if with_byteorder:
        entries["byteorder"] = sys.byteorder.encode()
    entries |= {f"data/{each.key}": each.memory.data for each in storages}
    entries["version"] = b"3\n"
    output: Any = _Appender(stream)
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in entries.items():
            entry = zipfile.ZipInfo(f"archive/{name}")
            entry.CRC = 0
            is_large = len(content) > zipfile.ZIP64_LIMIT
            start = output.tell() + len(entry.FileHeader(is_large)) + _PADDING_HEADER.size
            padding = -start % _ALIGNMENT
            entry.extra = _PADDING_HEADER.pack(b"FB", padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=is_large) as part:
                part.write(content)
            entry.extra = b""  # or the directory at the end would repeat it


def write_old(
    stream: IO[bytes], program: bytes, storages: list[StoredBytes], protocol: int
) -> None:
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": _OLD_VERSION, "little_endian": True, "type_sizes": sizes}
    output = _Appender(stream)
    for header in (OLD_MAGIC, _OLD_VERSION, system):
        output.write(pickle.dumps(header, protocol))
    output.write(program)
    output.write(pickle.dumps([each.key for each in storages], protocol))
    for each in storages:
        output.write(each.length.to_bytes(8, "little"))
        output.write(each.memory.data)
    output.flush()
