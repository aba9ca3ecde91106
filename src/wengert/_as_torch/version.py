"""The version that libraries see."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import wengert


def _numbers(version: object) -> tuple[int, ...]:
    """The major, minor and patch numbers of text or of a tuple."""
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    found = re.match(r"(\d+)(?:\.(\d+))?(?:\.(\d+))?", text)
    return tuple(map(int, found.groups("0"))) if found else ()


def _by_numbers(name: str) -> Callable[[str, Any], Any]:
    def compare(self: str, other: Any) -> Any:
        if not _numbers(other):
            return getattr(str, name)(self, other)
        # The part after `+` makes it later than the plain release.
        is_local = ["+" in str(each) for each in (self, other)]
        return getattr((_numbers(self), is_local[0]), name)((_numbers(other), is_local[1]))

    return compare


class TorchVersion(str):
    """Text that is ordered as a version: above "2.9" and (2, 9), though "2.13" < "2.9"."""

    __lt__, __le__, __gt__, __ge__ = map(_by_numbers, ("__lt__", "__le__", "__gt__", "__ge__"))

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # checkpoints often hold it


VERSION = TorchVersion(f"2.13.0+wengert.{wengert.__version__}")
