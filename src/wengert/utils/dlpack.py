"""Sharing memory with other libraries through DLPack."""

from wengert._ops.tensors.dlpack_numpy import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
