"""What the emitters produce: descriptions of functions, and calls of them."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from wengert._compiler.backend.codegen.builder import Code, FunctionBody
from wengert._compiler.backend.passes.buffers import Address

MAX_THREADS = MAX_PARTS = 16
# A part of less work than this, in instructions, does not repay handing it to another thread.
PART_WORK = 25_000
# A kernel that runs in parts gets this much memory of its thread's, in place of the arrays.
SCRATCH_BYTES = 2 << 20


class KernelSpec(Hashable, Protocol):
    def write(self, code: Code) -> None: ...


# A function, described without any address or else by its own text. Equal ones are compiled once.
Kernel = KernelSpec | FunctionBody
Words = list[int | Address]
# In a table of calls, this comes before each kernel's words.
CallHeader = enum.IntEnum("CallHeader", "KERNEL CASE LEAST_NANOSECONDS WORD_COUNT", start=0)
# Addresses that only the runtime knows.
Runtime = enum.Enum("Runtime", "POLL POLL_STATE REALLOC")
Word = int | Address | Runtime


class Launch(NamedTuple):
    """One call of a kernel. Its arguments are 64-bit *words*."""

    kernel: Kernel
    words: Sequence[Word]
    work: float  # roughly, in instructions; it decides how hard LLVM tries
    parts: int = 0  # if any, the words are those of so many calls, which threads share


def body_of(kernel: Kernel) -> FunctionBody:
    if isinstance(kernel, FunctionBody):
        return kernel
    code = Code()
    kernel.write(code)
    return code.finish()


def in_parts(kernel: Kernel, parts: list[Words], work: float) -> Launch:
    """Calls of the kernel that threads share, or a plain call if there is only one."""
    words = [word for part in parts for word in part]
    return Launch(kernel, words, work, len(parts) if len(parts) > 1 else 0)


def part_count(work: float) -> int:
    """A power of two, which the usual numbers of threads divide."""
    return 1 << max(1, min(MAX_PARTS, int(work // PART_WORK))).bit_length() - 1


def ranges(extent: int, count: int, unit: int = 1) -> list[range]:
    """Up to `count` ranges of whole units. The last has what is left over as well."""
    units = extent // unit
    count = max(1, min(count, units))
    starts = [units * i // count * unit for i in range(count)]
    return [range(*pair) for pair in pairwise([*starts, extent])]
