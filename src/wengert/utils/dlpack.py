"""Sharing memory with other libraries through DLPack."""

from wengert._ops.interchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
