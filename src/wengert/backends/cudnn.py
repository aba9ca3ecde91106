"""The switches for cuDNN."""

import contextlib
from collections.abc import Iterator

from wengert.accelerator import is_available

__all__ = [
    "allow_tf32",
    "benchmark",
    "deterministic",
    "enabled",
    "flags",
    "is_available",
    "version",
]

enabled = allow_tf32 = True
benchmark = deterministic = False


def version() -> None:
    """None: there is no cuDNN."""


@contextlib.contextmanager
def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
) -> Iterator[None]:
    """Set the switches for a `with` block."""
    names = "enabled", "benchmark", "deterministic", "allow_tf32"
    before = {name: globals()[name] for name in names}
    globals().update(zip(names, (enabled, benchmark, deterministic, allow_tf32), strict=True))
    try:
        yield
    finally:
        globals().update(before)
