"""Tools around training."""

from wengert.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]
