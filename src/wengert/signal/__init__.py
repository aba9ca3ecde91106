"""Signal processing."""

from wengert.signal import windows

__all__ = ["windows"]
