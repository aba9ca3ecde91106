"""Whether Apple's GPUs can be used."""

from wengert.accelerator import is_available
from wengert.backends.cuda import is_built

__all__ = ["is_available", "is_built"]
