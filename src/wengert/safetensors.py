"""Tensors in the safetensors format, through the library of that name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from wengert._core.devices import check_device
from wengert._core.recorder import cannot_replay
from wengert._core.tensor import Tensor, wrap
from wengert._support.atomic_write import replacing
from wengert.serialization._storage import widen_bfloat16

__all__ = ["load", "load_file", "save", "save_file"]

_DTYPES = {"BOOL": "u1", "BF16": "<u2", "C64": "<c8"} | {
    f"{kind}{8 * width}": f"<{kind.lower()}{width}"
    for kind in "UIF"
    for width in (1, 2, 4, 8)
    if (kind, width) != ("F", 1)
}


def _tensor(name: str, entry: dict[str, Any]) -> Tensor:
    if (kind := entry["dtype"]) not in _DTYPES:
        raise RuntimeError(f"the tensor {name!r} has the dtype {kind}, which wengert lacks")
    stored = np.frombuffer(entry["data"], _DTYPES[kind])
    values = widen_bfloat16(stored) if kind == "BF16" else stored != 0 if kind == "BOOL" else stored
    return wrap(
        np.require(values, values.dtype.newbyteorder("="), ["A", "W"]).reshape(entry["shape"])
    )


def load(data: bytes) -> dict[str, Tensor]:
    """The tensors in the content of a file, by name. bfloat16 becomes float32."""
    entries = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    return {name: _tensor(name, entries[name]) for name in sorted(entries)}


def load_file(filename: str | os.PathLike[str], device: object = "cpu") -> dict[str, Tensor]:
    """The tensors in a file, by name. bfloat16 becomes float32."""
    cannot_replay("it loads a file")
    check_device(device)
    with open(filename, "rb") as stream:
        try:
            # This reads the header alone, so that a large foreign file is refused at once.
            safetensors.safe_open(filename, "numpy")
            return load(stream.read())
        except safetensors.SafetensorError as error:
            raise safetensors.SafetensorError(
                f"cannot load {os.fspath(filename)!r}: it is truncated, or not a safetensors file "
                f"({error})"
            ) from None


def save(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The content of a file. Tensors that share memory are each written out."""
    if not isinstance(tensors, Mapping):
        raise ValueError(f"Expected a dict of tensors by name, not {type(tensors).__name__}")
    for name, value in tensors.items():
        if not (isinstance(name, str) and isinstance(value, Tensor)):
            raise ValueError(
                f"Key {name!r} is invalid: expected a Tensor, not {type(value).__name__}"
            )
    if "__metadata__" in tensors:
        raise ValueError("Key '__metadata__' is invalid: the format keeps that name for itself")
    arrays = {name: np.asarray(each.numpy(force=True), order="C") for name, each in tensors.items()}
    return safetensors.numpy.save(arrays, metadata)


def save_file(
    tensors: Mapping[str, Tensor],
    filename: str | os.PathLike[str],
    metadata: dict[str, str] | None = None,
) -> None:
    """Write a file, which keeps its old content until the new one is complete."""
    content = save(tensors, metadata)
    with replacing(filename) as stream:
        stream.write(content)
