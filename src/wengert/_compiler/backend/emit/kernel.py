"""What the emitters produce: descriptions of functions, and calls of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from wengert._compiler.backend.emit.code import Source
from wengert._compiler.backend.graph.memory import Address


class Kernel(Hashable, Protocol):
    """A function, described without any address. Equal kernels are compiled once."""

    def source(self) -> Source: ...


class Written(NamedTuple):
    """A kernel that is described by its own text."""

    text: Source

    def source(self) -> Source:
        return self.text


class Launch(NamedTuple):
    kernel: Kernel
    words: Sequence[int | Address]
    work: float  # roughly, in instructions; it decides how hard LLVM tries
