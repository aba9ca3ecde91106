"""Whether arithmetic keeps the numbers between zero and the smallest normal float."""

from __future__ import annotations

import struct

from wengert._core.recorder import cannot_replay

# False in a thread that flushes, whichever library made it do so.
(SMALLEST,) = struct.unpack(">d", (1).to_bytes(8))


def set_flush_denormal(mode: bool, /) -> bool:
    """Treat subnormal floats as zero in this thread, or stop doing so. Some CPUs are slow on them.

    It holds for all of the thread's arithmetic, NumPy's and Python's too. Returns whether the
    setting exists here, as it does on x86-64.
    """
    if not isinstance(mode, bool):
        raise RuntimeError(f"flush_denormal expects a bool, but got {type(mode).__name__}")
    cannot_replay("it calls set_flush_denormal()", "Call that outside")
    try:
        from wengert._compiler.backend.runtime import float_mode
    except (ImportError, OSError):
        return False
    return float_mode.set_flushing(mode)
