"""Devices. Any can be named, so that programs which look for one run; only the CPU can be used."""

from __future__ import annotations

import re
from typing import Any, Self

_TYPES = ("cpu", "cuda", "hip", "hpu", "meta", "mps", "mtia", "xla", "xpu")


class device:
    """Where a tensor lives. wengert runs on the CPU only."""

    __slots__ = ("_index", "_type")
    _type: str
    _index: int | None

    def __new__(cls, type: str | int | device = "cpu", index: int | None = None) -> Self:
        if isinstance(type, int):  # the number of an accelerator
            check_device(type)
        if not isinstance(type, (str, device)):
            raise TypeError(f"device() takes a string such as 'cpu', not {type!r}")
        parts = re.fullmatch(r"(\w+)(?::(\d+))?", str(type) if index is None else f"{type}:{index}")
        if parts is None:
            raise RuntimeError(f"Invalid device string: {type!r}, with index {index}")
        if parts[1] not in _TYPES:
            raise RuntimeError(
                f"Expected one of {', '.join(_TYPES)} device type at start of device string: {type}"
            )
        self = super().__new__(cls)
        self._type, self._index = parts[1], None if parts[2] is None else int(parts[2])
        return self

    @property
    def type(self) -> str:
        """The kind of device, such as "cpu"."""
        return self._type

    @property
    def index(self) -> int | None:
        """Which one of its kind it is, if that was said."""
        return self._index

    def __enter__(self) -> Self:
        check_device(self)
        return self

    def __exit__(self, *exception: object) -> None:
        """A `with` block makes a device the default, which the CPU always is."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)

    def __str__(self) -> str:
        return self._type if self._index is None else f"{self._type}:{self._index}"

    def __repr__(self) -> str:
        index = "" if self._index is None else f", index={self._index}"
        return f"device(type={self._type!r}{index})"


def check_device(requested: object) -> None:
    if requested is None or str(requested) in ("cpu", "cpu:0"):
        return
    if str(requested) == "meta":
        raise RuntimeError(
            "wengert runs on the CPU only; only to(), empty() and the layers take the device "
            "'meta'. For a template, build the module on the CPU and call its to('meta')."
        )
    name = str(requested) if isinstance(requested, device) else requested
    raise RuntimeError(f"wengert runs on the CPU only; device {name!r} is not available")


CPU = device()


def get_default_device() -> device:
    """Always the CPU."""
    return CPU


def set_default_device(device: object) -> None:
    """Accept the CPU, and refuse any other device."""
    check_device(device)
