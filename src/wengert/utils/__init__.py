"""Tools around training."""

from wengert.utils import checkpoint

__all__ = ["checkpoint"]
