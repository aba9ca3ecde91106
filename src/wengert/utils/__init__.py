"""Tools around training."""

from wengert.utils import checkpoint, dlpack

__all__ = ["checkpoint", "dlpack"]
